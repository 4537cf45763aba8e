//! `kres --watch`.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use super::{Context, Outcome, pods, suggest_namespace, usage, why};
use crate::analysis::nodes::NodeUsage;
use crate::analysis::pods::PodUsage;
use crate::error::Result;
use crate::model::{Kind, ObjectKey};
use crate::render::Format;
use crate::source::{Query, Reading, Source, SourceSettings, Verbosity};
use crate::tui::{Explained, IfLate, Noted, Reads, Watch};
pub use crate::tui::{Options, Subject};

pub fn run(options: &Options, context: &Context) -> Result<Outcome> {
    let printer = &context.printer;
    let has_screen = printer.format == Format::Table
        && !printer.quiet
        && io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb");
    let mut context = context.clone();
    if has_screen && io::stderr().is_terminal() {
        if let SourceSettings::Live(live) = &mut context.source {
            live.verbosity = Verbosity::Quiet;
        }
        if let Some(prometheus) = &mut context.prometheus {
            prometheus.verbosity = Verbosity::Quiet;
        }
    }
    let reader = Arc::new(Reader {
        source: context.open()?,
        context,
    });
    let ended = start(options, &reader).and_then(|watch| match has_screen {
        true => watch.show(printer),
        false => watch.print(printer),
    });
    // A read that is still running keeps the source from being dropped.
    reader.source.close();
    ended.map(|()| Outcome::Answered)
}

fn start(options: &Options, reader: &Arc<Reader>) -> Result<Watch> {
    let Reader { source, context } = &**reader;
    let watch = Watch::start(source, reader.clone(), options.clone(), &context.printer);
    let watch = watch.map_err(|error| match context.namespace {
        Some(_) => error,
        None => suggest_namespace(error, source),
    })?;
    match &options.subject {
        Subject::Pods {
            node: Some(node), ..
        } if watch.is_empty() => Err(match watch.node_refusal() {
            Some(error) => error.clone(),
            None => pods::no_such_node(node, source),
        }),
        _ => Ok(watch),
    }
}

struct Reader {
    source: Source,
    context: Context,
}

impl Reader {
    fn wait<Samples: Clone + Default + Send + 'static>(
        &self,
        reading: Reading<Samples>,
        kind: Kind,
        if_late: IfLate,
    ) -> Result<Samples> {
        reading.wait_or_tell(&|error| if_late(self.noted::<Samples>(Err(error), kind).notes))
    }

    fn noted<Samples: Default>(&self, read: Result<Samples>, kind: Kind) -> Noted<Samples> {
        let mut notes = Vec::new();
        let samples = usage::or_note(read, kind, &self.source, &mut notes);
        Noted { samples, notes }
    }
}

impl Reads for Reader {
    fn node_usage(&self, if_late: IfLate) -> Noted<NodeUsage> {
        let read = self.wait(usage::of_nodes(&self.source), Kind::NodeMetrics, if_late);
        let no_samples = usage::if_no_samples(&read);
        let mut usage = self.noted(read, Kind::NodeMetrics);
        usage.notes.extend(no_samples);
        usage
    }

    fn pod_usage(&self, query: Query, if_late: IfLate) -> Noted<PodUsage> {
        let reading = pods::read_usage(&self.source, query);
        self.noted(
            self.wait(reading, Kind::PodMetrics, if_late),
            Kind::PodMetrics,
        )
    }

    fn why(&self, pod: &ObjectKey) -> Result<Explained> {
        why::of_pod(&self.source, pod, &self.context).map(|it| Explained {
            answer: Box::new(it),
            read_at: jiff::Timestamp::now(),
        })
    }
}
