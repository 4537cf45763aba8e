//! `kres history` with nothing named.

use jiff::Timestamp;

use super::{DEFAULT_SPAN, When};
use crate::analysis::departure::PastIndex;
use crate::analysis::history::changes::{self, Changes, Scope};
use crate::analysis::report::Report;
use crate::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::{Action, Message, Node, PastQuery, PastSubject, Selector, Span};
use crate::questions::question::Question;
use crate::questions::values::refuse_no_match;
use crate::session::Session;
use crate::session::past::{self, PastSources};

pub struct WhatChanged {
    pub(super) selector: Option<Selector>,
    pub(super) when: When,
}

impl WhatChanged {
    pub fn since(since: Option<Moment>) -> Self {
        Self {
            selector: None,
            when: When {
                since,
                ..When::default()
            },
        }
    }
}

impl Question for WhatChanged {
    type Body = Changes;

    fn read(&self, session: &Session) -> Result<Report<Changes>> {
        let reader = past::reader_unless_recorded(session)?;
        let mut sources = PastSources::open(session, reader)?;
        let (times, now) = (self.when.times(&sources.clock)?, sources.clock.now);
        // A file alone ends where its recording does, which can be long ago.
        let is_file_alone = reader.is_none() && sources.prometheus.is_none();
        let last = sources
            .recorded()?
            .filter(|_| is_file_alone)
            .map(|it| it.to);
        let last = last.filter(|last| times.since.is_none_or(|since| since < *last));
        let to = times.until.unwrap_or(now);
        let end = last.map_or(to, |last| last.min(to));
        let from = times
            .since
            .unwrap_or(Span::at(end).widened(DEFAULT_SPAN).from);
        let (from, namespace) = (from.max(Timestamp::UNIX_EPOCH), sources.namespace());
        let past = sources.gather(&PastQuery {
            subject: PastSubject::Changes(namespace.clone()),
            since: Some(from),
            until: times.until,
        })?;
        session.account.notes(sources.take_notes());
        if let Some(reader) = reader {
            reader.note_pod_coverage(session.namespace());
        }

        if let Some(namespace) = namespace.as_ref().filter(|_| past.stays.is_empty()) {
            let absence = format!(
                "no pod of namespace {namespace} is known for this time. Check the name with:"
            );
            session.account.note(Message::offer(
                absence,
                Action::kubectl(&["get", "namespaces"]),
            ));
        }
        let index = PastIndex::new(&past);
        let nodes = changes::known_nodes(&index);
        if let Some(selector) = &self.selector {
            refuse_unmatched(nodes.values(), selector)?;
        }
        let scope = Scope {
            namespace: namespace.as_deref(),
            selector: self.selector.as_ref(),
            span: Span {
                from: from.min(to),
                to,
            },
            is_default: times.since.is_none(),
            end,
            clock: sources.clock.clone(),
        };
        let report = changes::report(sources.origin(), &index, &nodes, scope);
        let (recorded, shown) = (sources.recorded()?, report.body.span);
        let is_partial = sources
            .recorded_namespace()
            .is_some_and(|it| Some(it) != namespace);
        if is_partial || recorded.is_none_or(|it| shown.from < it.from || it.to < shown.from) {
            session.account.notes(sources.reach());
        } else if times.since.is_none() && recorded.is_some_and(|it| it.from < from) {
            session
                .account
                .note("this is one day of the history. For more, add --since 7d.");
        }
        // Freeing a day of pods takes a tenth of the time, and nobody needs to wait for it.
        drop((nodes, index));
        std::thread::spawn(move || drop(past));
        Ok(report)
    }
}

fn refuse_unmatched<'a>(nodes: impl Iterator<Item = &'a Node>, selector: &Selector) -> Result<()> {
    let labelled = Vec::from_iter(nodes.filter(|it| !it.metadata.labels.is_empty()).cloned());
    if labelled.is_empty() {
        let error = Error::not_found("-l needs the nodes' labels, and what was read has none");
        return Err(error.hint("name the cluster too, with --context or --from"));
    }
    refuse_no_match(&labelled, selector)
}
