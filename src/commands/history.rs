//! `kres history`.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::past::{self, Places};
use super::{Context, Outcome};
use crate::analysis::departure::Dossier;
use crate::analysis::history::{self, Question, subject};
use crate::analysis::suggest;
use crate::error::{Error, Result};
use crate::model::moment::{Clock, Moment};
use crate::model::text::join_some;
use crate::model::{Kind, Past, PastQuery, Subject, Target};

/// A month of one node's pods is no answer to a question that named no time.
const DEFAULT_FOR_A_NODE: SignedDuration = SignedDuration::from_hours(24);
/// What happened this close to `--at` is shown with it.
const AROUND: SignedDuration = SignedDuration::from_mins(15);

pub struct Options {
    pub target: Target,
    /// A bare name is a node's, or failing that a pod's.
    pub may_be_node: bool,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    pub at: Option<Moment>,
}

#[derive(Clone, Copy)]
struct Times {
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    at: Option<Timestamp>,
}

pub fn run(options: &Options, context: &Context) -> Result<Outcome> {
    let mut notes = Vec::new();
    let source = past::source_unless_recorded(context, &mut notes)?;
    let mut places = Places::open(context, source.as_ref())?;
    let times = options.times(&places.clock)?;
    let (target, query, mut past) = find(options, times, &mut places)?;
    let mut dossier = Dossier::new(&past);
    let siblings = places.siblings(&dossier)?;
    if !siblings.is_empty() {
        past.stays.extend(siblings);
        dossier = Dossier::new(&past);
    }

    notes.extend(places.take_notes());
    notes.extend(
        source
            .iter()
            .flat_map(|it| it.missing_pod_notes(context.namespace.as_deref())),
    );
    let recorded = places.recorded()?;
    let is_cut = times.since.is_none() && query.since.is_some();
    let namespace = places.namespace();
    let shown = target.namespace.as_ref().or(namespace.as_ref());
    let is_partly_recorded = places
        .recorded_namespace()
        .is_some_and(|it| Some(&it) != shown);
    if is_cut
        || is_partly_recorded
        || recorded.is_none_or(|recorded| query.since.is_some_and(|since| since < recorded.from))
    {
        notes.extend(places.reach());
    }
    if is_cut {
        notes.push("this is one day of it. For more, add --since 7d.".to_owned());
    }
    let question = Question {
        label: target.to_string(),
        query: &query,
        namespace: namespace.as_deref(),
        at: times.at,
        clock: places.clock.clone(),
    };
    context.answer(history::report(places.origin(), &dossier, question), notes)
}

impl Options {
    fn times(&self, clock: &Clock) -> Result<Times> {
        let refuse_future = |option: &str, time: Option<Timestamp>| match time {
            Some(time) if time.duration_since(clock.now).as_secs() > 0 => Err(Error::usage(
                format!("{option} is {}, which is yet to come", clock.full(time)),
            )
            .hint(format!("the latest time is {}", clock.full(clock.now)))),
            time => Ok(time),
        };
        if let Some(at) = refuse_future("--at", self.at.map(|it| clock.resolve(it)))? {
            return Ok(Times {
                since: at.checked_sub(AROUND).ok(),
                until: at
                    .checked_add(AROUND)
                    .ok()
                    .map(|it| it.min(clock.now).max(at)),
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
            return Err(Error::usage(format!(
                "--until is {until}, which is before --since, {since}"
            )));
        }
        let until = until.filter(|until| *until < clock.now);
        Ok(Times {
            since,
            until,
            at: None,
        })
    }
}

fn find(options: &Options, times: Times, places: &mut Places) -> Result<(Target, PastQuery, Past)> {
    let as_node = options.may_be_node.then(|| Target {
        kind: Kind::Node,
        namespace: None,
        name: options.target.name.clone(),
    });
    for mut target in as_node.into_iter().chain([options.target.clone()]) {
        let query = query_for(&target, times, places)?;
        let past = places.gather(&query)?;
        let always = PastQuery::about(query.subject.clone());
        let exists = match &query.subject {
            _ if !past.stays.is_empty() => true,
            Subject::Node(node) => {
                !past.node_changes.is_empty() || places.node_names().contains(node)
            }
            _ => always != query && !places.gather(&always)?.stays.is_empty(),
        };
        if !exists {
            continue;
        }
        if target.kind != Kind::Node {
            settle_namespace(&mut target, &past)?;
        }
        return Ok((target, query, past));
    }
    Err(not_found(options, places))
}

fn query_for(target: &Target, times: Times, places: &Places) -> Result<PastQuery> {
    let recorded = places.recorded()?.filter(|_| target.kind == Kind::Node);
    let default = recorded.and_then(|recorded| {
        let end = times
            .until
            .map_or(recorded.to, |until| until.min(recorded.to));
        end.checked_sub(DEFAULT_FOR_A_NODE)
            .ok()
            .filter(|start| *start > recorded.from)
    });
    let is_sampled = places.prometheus.is_some() && target.kind == Kind::Node;
    let day_before = times
        .until
        .unwrap_or(places.clock.now)
        .checked_sub(DEFAULT_FOR_A_NODE)
        .ok();
    let default = if is_sampled { day_before } else { default };
    Ok(PastQuery {
        subject: subject::of_target(target),
        since: times.since.or(default),
        until: times.until,
    })
}

fn settle_namespace(target: &mut Target, past: &Past) -> Result<()> {
    let namespaces: BTreeSet<&String> = past
        .stays
        .iter()
        .map(|it| &it.pod.metadata.namespace)
        .collect();
    if namespaces.len() > 1 {
        let candidates: Vec<String> = namespaces
            .iter()
            .map(|it| format!("{it}/{target}"))
            .collect();
        let error = Error::not_found(format!("{target} is in {} namespaces", namespaces.len()));
        return Err(error.hint(format!("name one of {}", join_some(&candidates, 10))));
    }
    target.namespace = target
        .namespace
        .take()
        .or(namespaces.first().map(|it| it.to_string()));
    Ok(())
}

fn not_found(options: &Options, places: &Places) -> Error {
    let target = &options.target;
    let error = if options.may_be_node || target.kind == Kind::Node {
        let names = places.node_names();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let error = Error::not_found(suggest::no_such_node(&target.name, &names));
        match options.may_be_node {
            true => {
                error.hint("no pod has that name either. A workload is written as deploy/NAME.")
            }
            false => error,
        }
    } else {
        Error::not_found(format!("no trace of {target}"))
    };
    places.reach().into_iter().fold(error, Error::hint)
}
