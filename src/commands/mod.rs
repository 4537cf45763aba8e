//! Each command says what it needs from a source, calls the analysis, and hands over the report.

pub mod completions;
mod fail_on;
pub mod fit;
pub mod history;
mod history_file;
pub mod holders;
mod lookup;
mod names;
pub mod nodes;
pub mod oom;
mod outside_pods;
mod past;
pub mod pods;
pub mod ps;
pub mod quota;
pub mod record;
mod sample_history;
mod sampled;
mod scheduling;
#[cfg(test)]
mod schema;
pub mod snapshot;
mod usage;
pub mod watch;
pub mod which;
pub mod why;

use std::path::PathBuf;

pub use self::fail_on::FailOn;
use crate::analysis::report::Report;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Action, Message};
use crate::render::{AnyReport, Layout, Printer};
use crate::source::{Prometheus, PrometheusSettings, Source, SourceSettings};

pub enum Command {
    History(history::Options),
    Completions(completions::Names),
    Nodes(nodes::Options),
    Pods(pods::Options),
    Ps(ps::Options),
    Watch(watch::Options),
    Which(which::Options),
    Holders(holders::Options),
    Why(why::Options),
    Oom(oom::Options),
    Fit(fit::Options),
    Quota,
    Record(record::Options),
    Snapshot(snapshot::Options),
}

/// The settings that mean the same for every command.
#[derive(Clone)]
pub struct Context {
    pub source: SourceSettings,
    /// The history file that `--db` or `KRES_DB` names.
    pub db: Option<PathBuf>,
    pub prometheus: Option<PrometheusSettings>,
    pub namespace: Option<String>,
    /// `-A`, which matters only where the context's namespace would be used.
    pub all_namespaces: bool,
    pub printer: Printer,
    pub fail_on: FailOn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Answered,
    /// An answer was printed, and a script should treat it as a no.
    No,
}

impl Command {
    pub fn run(&self, context: &Context) -> Result<Outcome> {
        let offer_history = |error| history_file::offer(error, context);
        match self {
            Self::History(options) => history::run(options, context).map_err(offer_history),
            Self::Completions(names) => completions::run(*names, context),
            Self::Nodes(options) => nodes::run(options, context),
            Self::Pods(options) => pods::run(options, context),
            Self::Ps(options) => ps::run(options, context),
            Self::Watch(options) => watch::run(options, context),
            Self::Which(options) => which::run(options, context),
            Self::Fit(options) => fit::run(options, context),
            Self::Holders(options) => holders::run(options, context),
            Self::Why(options) => why::run(options, context).map_err(offer_history),
            Self::Oom(options) => oom::run(options, context),
            Self::Quota => quota::run(context),
            Self::Record(options) => record::run(options, context),
            Self::Snapshot(options) => snapshot::run(options, context),
        }
    }
}

impl Context {
    fn open(&self) -> Result<Source> {
        Source::open(&self.source)
    }

    fn open_if_configured(&self) -> Result<Source> {
        Source::open_if_configured(&self.source)
    }

    fn prometheus(&self, source: Option<&Source>) -> Result<Option<Prometheus>> {
        let open = |settings| Prometheus::open(settings, &self.source, source);
        self.prometheus.as_ref().map(open).transpose()
    }

    /// The namespace that kubectl would work in. `None` is all of them.
    fn namespace_or_default(&self, source: &Source) -> Option<String> {
        let default = || source.default_namespace().filter(|_| !self.all_namespaces);
        self.namespace.clone().or_else(default)
    }

    /// Whether a Prometheus was named that answers with no cluster.
    fn has_prometheus_url(&self) -> bool {
        (self.prometheus.as_ref()).is_some_and(|it| !it.address.needs_cluster())
    }

    /// Prints the report, after adding notes about how it was read.
    fn answer<Body: Layout + Send>(
        &self,
        mut report: Report<Body>,
        notes: Vec<String>,
    ) -> Result<Outcome> {
        report.notes.splice(0..0, notes.into_iter().map(Into::into));
        let report: &dyn AnyReport = &report;
        self.printer.print(report)?;
        debug_assert!(
            (report.findings().iter()).all(|it| report.finding_kinds().contains(&it.kind))
        );
        if let Some(warning) = self.fail_on.warning(report.finding_kinds()) {
            self.printer.tell(&warning.into());
        }
        Ok(
            if report.is_no() || self.fail_on.matches(report.findings()) {
                Outcome::No
            } else {
                Outcome::Answered
            },
        )
    }
}

/// An account that may not read the whole cluster can often read its own namespace.
fn suggest_namespace(error: Error, source: &Source) -> Error {
    if error.kind != ErrorKind::Forbidden {
        return error;
    }
    let namespace = source
        .default_namespace()
        .filter(|namespace| namespace != "default");
    let narrower = Action::kres(&["-n"]).operand_or(namespace.as_deref(), "NAMESPACE");
    error.hint(Message::offer(
        "this view needs every namespace. With rights to one, run:",
        narrower,
    ))
}
