//! Whether a pod's own controller removed it, and for a rollout or a scale-down.

use std::ops::RangeInclusive;

use jiff::Timestamp;

use super::dossier::{born, order};
use super::eviction::{after, word};
use super::{Case, Departure, pod_named_in};
use crate::analysis::cause::{Cause, Evidence};
use crate::analysis::owners::Workload;
use crate::model::{Event, Pod, Stay};

/// In seconds from a deletion: when the pod that a rollout puts in its place is created.
/// It comes first by default, and last under `Recreate` or in a StatefulSet.
const ROLLOUT: RangeInclusive<i64> = -600..=300;
/// A controller acts within this many seconds.
const AT_ONCE: RangeInclusive<i64> = -2..=2;

/// A Deployment's `Scaled up replica set web-5d9 from 0 to 3`.
struct Scaling<'a> {
    event: &'a Event,
    is_up: bool,
    set: &'a str,
    to: u32,
}

/// The controller says that it deleted this pod.
pub(super) fn stated(case: &Case) -> Option<Departure> {
    let deletion = case.dossier.owner_deletion(case.stay)?;
    let owner = case.stay.pod.metadata.controller()?;
    let departure = match owner.kind.as_str() {
        "Job" => Departure::new(
            Cause::Deleted,
            "was deleted by its Job, which was suspended, out of time or done",
        )
        .detail("by its Job"),
        "ReplicaSet" | "ReplicationController" => (by_scalings(case, &owner.name, deletion))
            .or_else(|| by_newer_pod(case))
            .unwrap_or_else(|| scaled_down().inferred()),
        _ => (by_newer_pod(case).or_else(|| by_recreation(case, deletion)))
            .unwrap_or_else(|| scaled_down().inferred()),
    };
    Some(departure.shown_by([deletion.into()]))
}

/// Events about single pods are the first to be dropped in a burst.
pub(super) fn inferred(case: &Case) -> Option<Departure> {
    let owner = case.stay.pod.metadata.controller()?;
    let is_replaced_in_kind = case.dossier.siblings(case.stay).any(|other| {
        revision(&other.pod) == revision(&case.stay.pod)
            && born(other) > born(case.stay)
            && is_near(case, born(other), &AT_ONCE)
    });
    if is_replaced_in_kind {
        return None;
    }
    let shrunk = scalings(case).into_iter().rfind(|it| {
        let time = it.event.last_seen();
        !it.is_up && it.set == owner.name && time.is_some_and(|it| is_near(case, it, &AT_ONCE))
    });
    (shrunk.and_then(|it| by_scalings(case, &owner.name, it.event)))
        .or_else(|| by_newer_pod(case))
        .map(Departure::inferred)
}

fn rollout() -> Departure {
    Departure::new(Cause::Rollout, "was replaced in a rollout")
}

fn scaled_down() -> Departure {
    Departure::new(
        Cause::ScaledDown,
        "was removed when its workload was scaled down",
    )
}

/// It is a rollout if the ReplicaSet that grows is another than the one that shrinks.
fn by_scalings(case: &Case, set: &str, deletion: &Event) -> Option<Departure> {
    let all = scalings(case);
    let at = behind(&all, set, deletion);
    let before = || all.partition_point(|it| order(it.event) <= order(deletion));
    let (earlier, later) = all.split_at(at.map_or_else(before, |at| at + 1));
    let shrunk = at.map(|at| &all[at]);
    let grown = earlier
        .iter()
        .rfind(|it| it.is_up)
        .filter(|it| it.set != set);
    let grown = grown.or_else(|| grown_in_its_place(case, shrunk?, later));
    let departure = if grown.is_some() {
        rollout()
    } else {
        shrunk.map(|_| scaled_down())?
    };
    Some(departure.shown_by(grown.into_iter().chain(shrunk).map(|it| it.event.into())))
}

/// Which scaling led to this deletion. Two controllers write the events, so either can be first.
fn behind(all: &[Scaling], set: &str, deletion: &Event) -> Option<usize> {
    let is_close = |it: &Scaling| {
        let apart = order(it.event)
            .0
            .zip(order(deletion).0)
            .map(|(one, other)| one - other);
        !it.is_up && it.set == set && apart.is_some_and(|apart| AT_ONCE.contains(&apart))
    };
    (all.iter()
        .rposition(|it| is_close(it) && order(it.event) <= order(deletion)))
    .or_else(|| all.iter().position(is_close))
}

/// With no surge the old set shrinks first. Then the new one makes up for it in full.
fn grown_in_its_place<'a>(
    case: &Case,
    shrunk: &Scaling,
    later: &'a [Scaling<'a>],
) -> Option<&'a Scaling<'a>> {
    let next = later
        .first()
        .filter(|it| it.is_up && it.set != shrunk.set)?;
    let patience = if shrunk.to == 0 { ROLLOUT } else { AT_ONCE };
    let is_over = later.iter().any(|it| it.set == shrunk.set && it.to == 0);
    let made_up = later
        .iter()
        .any(|it| it.set == next.set && it.to > shrunk.to);
    (is_near(case, next.event.last_seen()?, &patience) && (made_up || !is_over)).then_some(next)
}

fn by_newer_pod(case: &Case) -> Option<Departure> {
    let old = revision(&case.stay.pod)?;
    let newer = case.dossier.siblings(case.stay).find(|other| {
        revision(&other.pod).is_some_and(|new| new != old)
            && born(other) > born(case.stay)
            && is_near(case, born(other), &ROLLOUT)
    })?;
    Some(rollout().inferred().shown_by([Evidence {
        time: Some(born(newer)),
        source: format!("pod {}", newer.pod.metadata.name),
        message: "created from a newer template".to_owned(),
    }]))
}

/// A StatefulSet or DaemonSet deletes a running pod and makes it again only to update it.
fn by_recreation(case: &Case, deletion: &Event) -> Option<Departure> {
    let meta = &case.stay.pod.metadata;
    let owner = meta.controller()?;
    let is_in_its_place = |other: &Stay| match owner.kind.as_str() {
        "StatefulSet" => other.pod.metadata.name == meta.name,
        _ => other.node() == case.stay.node(),
    };
    let next = (case.dossier.siblings(case.stay))
        .filter(|other| is_in_its_place(other) && born(other) > born(case.stay))
        .min_by_key(|other| born(other));
    if let Some(next) = next {
        let is_unchanged =
            revision(&next.pod).is_some() && revision(&next.pod) == revision(&case.stay.pod);
        return (!is_unchanged && is_near(case, born(next), &ROLLOUT))
            .then(|| rollout().inferred());
    }
    let events = case
        .dossier
        .events_about((&owner.kind, &meta.namespace, &owner.name));
    let created = events.iter().find(|event| {
        event.reason == "SuccessfulCreate"
            && pod_named_in(event) == Some(&meta.name)
            && order(event) > order(deletion)
            && event
                .last_seen()
                .is_some_and(|time| is_near(case, time, &ROLLOUT))
    })?;
    Some(rollout().inferred().shown_by([(*created).into()]))
}

fn scalings<'a>(case: &Case<'a>) -> Vec<Scaling<'a>> {
    let workload = Workload::guessed_from(&case.stay.pod);
    let events = case
        .dossier
        .events_about((&workload.kind, &workload.namespace, &workload.name));
    let read = |event: &'a Event| {
        let rest = after(&event.message, " replica set ")?;
        Some(Scaling {
            event,
            is_up: event.message.contains("Scaled up"),
            set: word(rest),
            to: word(after(rest, " to ")?).parse().ok()?,
        })
    };
    events.iter().copied().filter_map(read).collect()
}

/// Which template the pod was made from.
pub(super) fn revision(pod: &Pod) -> Option<&str> {
    let labels = &pod.metadata.labels;
    let hash = labels.get("pod-template-hash");
    hash.or(labels.get("controller-revision-hash"))
        .map(String::as_str)
}

fn is_near(case: &Case, moment: Timestamp, seconds: &RangeInclusive<i64>) -> bool {
    (case.time).is_some_and(|time| seconds.contains(&(moment.as_second() - time.as_second())))
}
