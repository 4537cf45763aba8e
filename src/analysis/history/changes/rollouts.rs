//! Rollouts, from the pods that they replaced and from the first pod of a new template.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};

use super::pods::Hit;
use super::{Change, ChangeKind, chains};
use crate::model::owners::{Workload, known_kind, revision};
use crate::model::text::count;
use crate::model::{Action, Span, Stay};

const ONE_ROLLOUT: SignedDuration = SignedDuration::from_mins(15);

/// An old pod's end, or with no hit the first pod of a new template.
type Step<'a> = (Timestamp, Option<Hit<'a>>);

/// `counts` says which of the `stays` the question is about. Of the `unexplained` ends, it takes
/// those that nobody saw and that a new template came before.
pub fn changes<'a>(
    replaced: Vec<Hit<'a>>,
    unexplained: &mut Vec<Hit<'a>>,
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
    let mut steps: BTreeMap<Workload, Vec<Step>> = BTreeMap::new();
    for hit in replaced {
        steps
            .entry(hit.workload())
            .or_default()
            .push((hit.time, Some(hit)));
    }
    let mut firsts = HashMap::new();
    for (workload, pods) in &mut pods {
        pods.sort_by_key(|it| it.created());
        let all = Vec::from_iter(starts(pods).filter(|it| it.created() <= within.to && counts(it)));
        let mut shown = &all[all.partition_point(|it| it.created() < within.from)..];
        // One that has long been unfinished is listed, so that a quiet day does not read as a good one.
        if shown.is_empty() && !steps.contains_key(workload) && is_mixed(pods, within.to) {
            shown = &all[all.len().saturating_sub(1)..];
        }
        for first in shown {
            steps
                .entry(workload.clone())
                .or_default()
                .push((first.created(), None));
        }
        firsts.insert(workload.clone(), shown.to_vec());
    }
    for hit in std::mem::take(unexplained) {
        let replaces = |first: &&&Stay| {
            (hit.stay.created()..=hit.time).contains(&first.created())
                && revision(&first.pod) != revision(&hit.stay.pod)
        };
        let workload = hit.workload();
        match firsts
            .get(&workload)
            .and_then(|it| it.iter().rfind(replaces))
            .filter(|_| hit.is_uncertain)
        {
            Some(first) => steps.entry(workload).or_default().push((
                first.created(),
                Some(Hit {
                    inferred: true,
                    ..hit
                }),
            )),
            None => unexplained.push(hit),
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
            changes.push(change(&workload, steps, is_mixed && at == last, within));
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

fn change(workload: &Workload, steps: Vec<Step>, is_unfinished: bool, within: Span) -> Change {
    let (from, latest) = (steps[0].0, steps[steps.len() - 1].0);
    let hits = Vec::from_iter(steps.into_iter().filter_map(|it| it.1));
    let change = Change::of_pods(ChangeKind::Rollout, from, &hits);
    let pods = count(hits.len(), "pod");
    let summary = match (is_unfinished, hits.is_empty()) {
        (true, true) => format!("{workload} began a rollout, which is not finished"),
        (true, false) => {
            format!("{workload} began a rollout, which has replaced {pods} and is not finished")
        }
        (false, true) => format!("{workload} began a rollout"),
        (false, false) => format!("{workload} rolled out, replacing {pods}"),
    };
    Change {
        summary,
        // Of the pods from before the question's start, only some are read.
        from_uncertain: from < within.from,
        to: change.to.filter(|_| !is_unfinished),
        ongoing: is_unfinished,
        is_stalled: is_unfinished && within.to.duration_since(latest) > ONE_ROLLOUT,
        inferred: hits.iter().all(|it| it.inferred),
        workloads: vec![workload.to_string()],
        next: known_kind(&workload.kind)
            .map(|_| Action::why(workload))
            .or(change.next.clone()),
        ..change
    }
}
