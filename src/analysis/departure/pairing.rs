//! Which pod took which one's place. Kubernetes does not record that, so it is an inference.

use std::collections::HashMap;

use jiff::Timestamp;

use super::owner::revision;
use super::{Departure, Dossier, born};
use crate::analysis::cause::Cause;
use crate::analysis::owners::Workload;
use crate::model::{Gap, Object, Stay};

/// Seconds by which a replacement can seem to come first, since a kubelet has its own clock.
const SKEW: i64 = 5;
/// Seconds after which a new pod is more likely a scale-up than a late replacement.
const PATIENCE: i64 = 3600;

pub struct Life<'a> {
    pub stay: &'a Stay,
    pub departure: Option<Departure>,
    /// Places in the same list.
    pub successor: Option<usize>,
    pub predecessor: Option<usize>,
}

/// The seconds in which a pod's end was decided, at the earliest and at the latest.
type Window = (i64, i64);

/// Every pod in the dossier, oldest first.
pub fn lives<'a>(dossier: &Dossier<'a>) -> Vec<Life<'a>> {
    let mut stays: Vec<&Stay> = dossier.past.stays.iter().collect();
    stays.sort_by_cached_key(|stay| {
        let version: Option<u64> = stay.pod.metadata.resource_version.parse().ok();
        (
            born(stay).as_second(),
            stay.to.unwrap_or(Timestamp::MAX),
            stay.from,
            version,
        )
    });
    let life = |stay| Life {
        stay,
        departure: dossier.departure(stay),
        successor: None,
        predecessor: None,
    };
    let mut lives: Vec<Life> = stays.into_iter().map(life).collect();
    let mut families: HashMap<_, Vec<usize>> = HashMap::new();
    for (place, life) in lives.iter().enumerate() {
        families
            .entry(Workload::guessed_from(&life.stay.pod))
            .or_default()
            .push(place);
    }
    for family in families.values() {
        pair(&mut lives, family, &dossier.past.gaps);
    }
    lives
}

/// Known times choose before vague ones, and late ends before early ones, which keeps a chain of
/// replacements within one second in order.
fn pair(lives: &mut [Life], family: &[usize], gaps: &[Gap]) {
    let mut ends: Vec<(Window, usize)> = (family.iter())
        .filter_map(|&place| Some((window(&lives[place], gaps)?, place)))
        .collect();
    ends.sort_by_key(|&((first, last), place)| (first == last, last, place));
    for (window, old) in ends.into_iter().rev() {
        let free = family
            .iter()
            .copied()
            .filter(|new| *new != old && lives[*new].predecessor.is_none());
        let ranked = free.filter_map(|new| {
            let distance = distance(&lives[old], window, lives[new].stay, new > old)?;
            Some((distance, std::cmp::Reverse(new)))
        });
        if let Some((_, std::cmp::Reverse(new))) = ranked.min() {
            (lives[old].successor, lives[new].predecessor) = (Some(new), Some(old));
        }
    }
}

/// `None` for a pod that nobody replaces.
fn window(life: &Life, gaps: &[Gap]) -> Option<Window> {
    let departure = life.departure.as_ref()?;
    if matches!(departure.cause, Cause::ScaledDown | Cause::Completed) {
        return None;
    }
    if let Some(time) = departure.time {
        return Some((time.as_second(), time.as_second()));
    }
    let last = life.stay.to.unwrap_or(Timestamp::MAX);
    let unseen = gaps
        .iter()
        .find(|gap| gap.from <= last && last <= gap.to && life.stay.gone);
    let signs_of_life = [
        life.stay.pod.last_activity().get(),
        unseen.map(|gap| gap.from),
    ];
    let first = signs_of_life
        .into_iter()
        .flatten()
        .fold(born(life.stay), Timestamp::max);
    Some((
        first.as_second(),
        last.as_second().max(first.as_second() + 1),
    ))
}

/// How badly a new pod fits as the replacement. `None` if it cannot be.
fn distance(
    old: &Life,
    (first, last): Window,
    new: &Stay,
    is_younger: bool,
) -> Option<(bool, i64)> {
    let (was, is) = (&old.stay.pod.metadata, &new.pod.metadata);
    let created = born(new).as_second();
    let is_twin = created == born(old.stay).as_second();
    let is_rollout = old.departure.as_ref()?.cause == Cause::Rollout;
    let owner = was.controller().filter(|owner| owner.kind != "Node");
    let is_in_time = match owner.map(|owner| owner.kind.as_str()) {
        // These keep their name or their node, however long the replacement takes.
        None | Some("StatefulSet") => was.name == is.name,
        Some("DaemonSet") => old.stay.node() == new.node(),
        Some(_) if is_rollout => {
            revision(&old.stay.pod) != revision(&new.pod) && (created - last).abs() <= PATIENCE
        }
        Some(_) => {
            let is_same = owner.zip(is.controller()).is_some_and(|(one, other)| {
                one.name == other.name
                    && (one.uid == other.uid || one.uid.is_empty() || other.uid.is_empty())
            });
            let earliest = if is_twin { first } else { first - SKEW };
            is_same && (earliest..=last + PATIENCE).contains(&created)
        }
    };
    let is_early = !is_rollout && (created < first || (is_twin && first != last));
    (is_younger && is_in_time).then_some((is_early, (created - first).abs()))
}
