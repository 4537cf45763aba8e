//! Rollouts, from the pods that they replaced and from the first pod of a new template.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};

use super::pods::Hit;
use super::{Change, ChangeKind, chains};
use crate::model::owners::{Workload, known_kind, revision};
use crate::model::text::count;
use crate::model::{Action, Span, Stay};

const ONE_ROLLOUT: SignedDuration = SignedDuration::from_mins(15);

/// `stays` are all that are known. `counts` says which of them the question is about.
pub fn changes(
    replaced: Vec<Hit>,
    stays: &[Stay],
    counts: impl Fn(&Stay) -> bool,
    within: Span,
) -> Vec<Change> {
    let mut pods: HashMap<Workload, Vec<&Stay>> = HashMap::new();
    for stay in stays.iter().filter(|it| revision(&it.pod).is_some()) {
        pods.entry(Workload::inferred_from(&stay.pod))
            .or_default()
            .push(stay);
    }
    // A step is an old pod's end, or with no hit a new template's start.
    let mut steps: BTreeMap<Workload, Vec<(Timestamp, Option<Hit>)>> = BTreeMap::new();
    for hit in replaced {
        steps
            .entry(hit.workload())
            .or_default()
            .push((hit.time, Some(hit)));
    }
    for (workload, pods) in &mut pods {
        pods.sort_by_key(|it| it.created());
        for first in starts(pods).filter(|it| within.contains(it.created()) && counts(it)) {
            steps
                .entry(workload.clone())
                .or_default()
                .push((first.created(), None));
        }
    }
    let mut changes = Vec::new();
    for (workload, steps) in steps {
        let rollouts = chains(steps, |it| it.0, ONE_ROLLOUT);
        let (last, is_mixed) = (
            rollouts.len() - 1,
            pods.get(&workload)
                .is_some_and(|it| is_mixed(it, within.to)),
        );
        for (at, steps) in rollouts.into_iter().enumerate() {
            let from = steps[0].0;
            let hits = Vec::from_iter(steps.into_iter().filter_map(|it| it.1));
            changes.push(change(&workload, from, &hits, is_mixed && at == last));
        }
    }
    changes
}

/// The pods that came while only other templates' pods ran. A rollout that stalls shows no more.
fn starts<'a>(by_age: &[&'a Stay]) -> impl Iterator<Item = &'a Stay> {
    let mut last_ends: HashMap<Option<&str>, Timestamp> = HashMap::new();
    by_age.iter().copied().filter(move |stay| {
        let (own, created) = (revision(&stay.pod), stay.created());
        last_ends.retain(|_, end| *end >= created);
        let is_start = !last_ends.is_empty() && !last_ends.contains_key(&own);
        let end = last_ends.entry(own).or_insert(created);
        *end = stay.to.unwrap_or(Timestamp::MAX).max(*end);
        is_start
    })
}

/// Whether pods of two templates were there at this time, and meant to stay.
fn is_mixed(pods: &[&Stay], time: Timestamp) -> bool {
    let is_there = |it: &&&Stay| {
        let end = it.pod.metadata.deletion_asked().or(it.to);
        it.created() <= time && end.is_none_or(|end| end > time)
    };
    let mut revisions = pods.iter().filter(is_there).map(|it| revision(&it.pod));
    revisions
        .next()
        .is_some_and(|first| revisions.any(|it| it != first))
}

fn change(workload: &Workload, from: Timestamp, hits: &[Hit], is_unfinished: bool) -> Change {
    let change = Change::of_pods(ChangeKind::Rollout, from, hits);
    let pods = count(hits.len(), "pod");
    let summary = match (is_unfinished, hits.is_empty()) {
        (true, true) => format!("{workload} began a rollout, which has replaced no pod yet"),
        (true, false) => {
            format!("{workload} began a rollout, which has replaced {pods} and is not finished")
        }
        (false, true) => format!("{workload} began a rollout"),
        (false, false) => format!("{workload} rolled out, replacing {pods}"),
    };
    Change {
        summary,
        to: change.to.filter(|_| !is_unfinished),
        ongoing: is_unfinished,
        inferred: hits.iter().all(|it| it.inferred),
        workloads: vec![workload.to_string()],
        next: known_kind(&workload.kind)
            .map(|_| Action::why(workload))
            .or(change.next.clone()),
        ..change
    }
}
