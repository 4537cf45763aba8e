//! `kres history`.

mod changes;
mod changes_layout;
mod layout;

use jiff::{SignedDuration, Timestamp};

pub use self::changes::WhatChanged;
use super::question::{Command, Question, examples};
use super::values::Named;
use crate::analysis::departure::PastIndex;
use crate::analysis::explanation::Cause;
use crate::analysis::history::row::StayRow;
use crate::analysis::history::{self, Selection, Timeline};
use crate::analysis::report::Report;
use crate::analysis::suggest;
use crate::error::{Error, Result};
use crate::model::moment::{Clock, Moment};

use crate::model::{Kind, Past, PastQuery, PastSubject, Selector, Span, Target};
use crate::render::{Answer, Format};
use crate::session::past::{self, PastSources};
use crate::session::{Session, history_file, lookup};

/// A month of one node's pods is no answer to a question that named no time.
const DEFAULT_SPAN: SignedDuration = SignedDuration::from_hours(24);
/// What happened this close to `--at` is shown with it.
const AROUND: SignedDuration = SignedDuration::from_mins(15);

/// Show what changed, what ran on a node, or where a workload ran
#[derive(clap::Args)]
#[command(
    after_help = "A TIME is 03:00, '2026-12-24 03:00', 2h (ago), RFC 3339 or epoch seconds. \
                        Times are read and shown in the local zone; TZ names another."
)]
#[command(after_long_help = examples(&[
    "{kres} history --since 2h",
    "{kres} history worker-1 --since 6h",
    "{kres} history worker-1 --at 03:00",
    "{kres} history deploy/web -n shop",
]))]
pub struct HistoryArgs {
    /// A node, a pod, or a workload such as deploy/NAME; without it, all that changed
    #[arg(value_name = "NODE|POD|KIND/NAME")]
    target: Option<String>,
    /// The name, after a kind that stands alone
    #[arg(hide = true)]
    name: Option<String>,
    /// Only what changed on the nodes with these labels
    #[arg(short = 'l', long, conflicts_with = "target")]
    selector: Option<Selector>,
    #[command(flatten)]
    when: When,
}

#[derive(clap::Args, Clone, Copy, Default)]
struct When {
    /// Start here [default for a cluster or a node: the last 24h that were recorded]
    #[arg(long, value_name = "TIME")]
    since: Option<Moment>,
    /// End here
    #[arg(long, value_name = "TIME")]
    until: Option<Moment>,
    /// Show the pods at this moment, with their summed requests beside the usage
    #[arg(long, value_name = "TIME", conflicts_with_all = ["since", "until"])]
    at: Option<Moment>,
}

struct StaysOf(Named, When);

/// `--since`, `--until` and `--at`, resolved.
#[derive(Clone, Copy)]
struct Times {
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    at: Option<Timestamp>,
}

impl Command for HistoryArgs {
    fn run(self, session: &Session, _: Format) -> Result<Answer> {
        let Self { selector, when, .. } = self;
        let answer = match &self.target {
            Some(first) => StaysOf(
                Named::parse(first, self.name.as_deref(), session.namespace())?,
                when,
            )
            .answer(session),
            None if when.at.is_some() => {
                let error =
                    Error::usage("--at shows the pods of a node or a workload, and none is named");
                return Err(error.hint("name one, or give --since and --until"));
            }
            None => WhatChanged { selector, when }.answer(session),
        };
        answer.map_err(|error| history_file::offer(error, session))
    }

    #[cfg(test)]
    fn publish() {
        let examples = ["history worker-2", "history deploy/app -n portal"];
        super::schema::publish::<Timeline>("history", &examples);
        super::schema::publish::<history::changes::Changes>("history-changes", &["history"]);
    }
}

impl Question for StaysOf {
    type Body = Timeline;

    fn read(&self, session: &Session) -> Result<Report<Timeline>> {
        let Self(named, when) = self;
        let reader = past::reader_unless_recorded(session)?;
        let mut sources = PastSources::open(session, reader)?;
        let times = when.times(&sources.clock)?;
        let (target, query, mut past) = find(named, times, &mut sources)?;
        let mut index = PastIndex::new(&past);
        let siblings = sources.siblings(&index)?;
        if !siblings.is_empty() {
            past.stays.extend(siblings);
            index = PastIndex::new(&past);
        }

        session.account.notes(sources.take_notes());
        if let Some(reader) = reader {
            reader.note_pod_coverage(session.namespace());
        }
        let recorded = sources.recorded()?;
        let is_cut = times.since.is_none() && query.since.is_some();
        let namespace = sources.namespace();
        let shown = target.namespace.as_ref().or(namespace.as_ref());
        let is_partial = (sources.recorded_namespace()).is_some_and(|it| Some(&it) != shown);
        let start = times.at.or(query.since);
        let starts_late = |recorded: Span| start.is_some_and(|it| it < recorded.from);
        let selection = Selection {
            label: target.to_string(),
            query: &query,
            namespace: namespace.as_deref(),
            at: times.at,
            clock: sources.clock.clone(),
        };
        let report = history::report(sources.origin(), &index, selection);
        let falls_short = match recorded {
            Some(recorded) => starts_late(recorded),
            None => sources.has_history() || needs_history(&report.body, &query.subject, start),
        };
        if is_cut || is_partial || falls_short {
            session.account.notes(sources.reach());
        }
        let more = "this is one day of it. For more, add --since 7d.";
        session.account.notes(is_cut.then_some(more));
        Ok(report)
    }
}

impl When {
    fn times(&self, clock: &Clock) -> Result<Times> {
        let refuse_future = |option: &str, time: Option<Timestamp>| match time {
            Some(time) if time.duration_since(clock.now).as_secs() > 0 => Err(Error::usage(
                format!("{option} is {}, which is yet to come", clock.full(time)),
            )
            .hint(format!("the latest time is {}", clock.full(clock.now)))),
            time => Ok(time),
        };
        if let Some(at) = refuse_future("--at", self.at.map(|it| clock.resolve(it)))? {
            let around = Span::at(at).widened(AROUND);
            let (since, until) = (Some(around.from), Some(around.to.min(clock.now).max(at)));
            return Ok(Times {
                since,
                until,
                at: Some(at),
            });
        }
        let since = refuse_future("--since", self.since.map(|it| clock.resolve(it)))?;
        let until = self.until.map(|until| match (since, self.since) {
            (Some(since), Some(Moment::TimeOfDay(_) | Moment::Local(_) | Moment::Exact(_))) => {
                clock.resolve_after(until, since)
            }
            _ => clock.resolve(until),
        });
        if let Some((since, until)) = since.zip(until).filter(|(since, until)| until < since) {
            let [since, until] = [since, until].map(|it| clock.full(it));
            let message = format!("--until is {until}, which is before --since, {since}");
            return Err(Error::usage(message));
        }
        let until = until.filter(|until| *until < clock.now);
        Ok(Times {
            since,
            until,
            at: None,
        })
    }
}

/// Whether the time asked for starts before the oldest event, or a row lacks what a history keeps.
fn needs_history(timeline: &Timeline, subject: &PastSubject, start: Option<Timestamp>) -> bool {
    let starts_earlier = match start.zip(timeline.covered) {
        Some((start, covered)) => start < covered.from,
        None => !matches!(subject, PastSubject::Pod { .. }),
    };
    let is_vague = |row: &StayRow| {
        row.to_uncertain || row.cpu.requests.is_none() || row.cause == Some(Cause::Unknown)
    };
    starts_earlier || timeline.stays.iter().any(is_vague)
}

fn find(
    named: &Named,
    times: Times,
    sources: &mut PastSources,
) -> Result<(Target, PastQuery, Past)> {
    let as_node = named.is_bare.then(|| Target {
        kind: Kind::Node,
        namespace: None,
        name: named.target.name.clone(),
    });
    for mut target in as_node.into_iter().chain([named.target.clone()]) {
        let query = query_for(&target, times, sources)?;
        let past = sources.gather(&query)?;
        let always = PastQuery::about(query.subject.clone());
        let exists = match &query.subject {
            _ if !past.stays.is_empty() => true,
            PastSubject::Node(node) => {
                !past.node_changes.is_empty() || sources.node_names(node).contains(node)
            }
            _ => always != query && !sources.gather(&always)?.stays.is_empty(),
        };
        if !exists {
            continue;
        }
        if target.kind != Kind::Node {
            let found = lookup::only_namespace(&target, &past.stays)?;
            target.namespace = target.namespace.or(found);
        }
        return Ok((target, query, past));
    }
    Err(not_found(named, sources))
}

fn query_for(target: &Target, times: Times, sources: &PastSources) -> Result<PastQuery> {
    let day_before = |end: Timestamp| end.checked_sub(DEFAULT_SPAN).ok();
    let default = match sources.recorded()? {
        _ if target.kind != Kind::Node => None,
        _ if sources.prometheus.is_some() => day_before(times.until.unwrap_or(sources.clock.now)),
        Some(Span { from, to }) => {
            day_before(times.until.unwrap_or(to).min(to)).filter(|start| *start > from)
        }
        None => None,
    };
    Ok(PastQuery {
        subject: PastSubject::of_target(target),
        since: times.since.or(default),
        until: times.until,
    })
}

fn not_found(named: &Named, sources: &PastSources) -> Error {
    let target = &named.target;
    let error = if named.is_bare || target.kind == Kind::Node {
        let names = sources.node_names(&target.name);
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let error = Error::not_found(suggest::no_such_node(&target.name, &names));
        match named.is_bare {
            true => {
                error.hint("no pod has that name either. A workload is written as deploy/NAME.")
            }
            false => error,
        }
    } else {
        Error::not_found(format!("no trace of {target}"))
    };
    sources.with_reach(error)
}
