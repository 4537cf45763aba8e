//! The past, indexed so that each pod's evidence is found without a search.

use std::collections::HashMap;

use jiff::Timestamp;

use super::family::{Family, Member};
use super::scalings::Scaling;
pub use crate::model::CLOCK_SKEW as SLACK;
use crate::model::owners::Workload;
use crate::model::{Event, NodeChange, Past, Stay};

/// With these a controller says that it made or deleted a pod.
pub const OWNERS_REASONS: [&str; 2] = ["SuccessfulCreate", "SuccessfulDelete"];

/// Kind, namespace and name.
type About<'a> = (&'a str, &'a str, &'a str);
/// Namespace and name.
type PodName<'a> = (&'a str, &'a str);

pub struct Dossier<'a> {
    pub past: &'a Past,
    events: HashMap<About<'a>, Vec<&'a Event>>,
    /// Those in which a controller says that it made or deleted a pod of this name.
    owners_words: HashMap<PodName<'a>, Vec<&'a Event>>,
    changes: HashMap<&'a str, Vec<&'a NodeChange>>,
    /// The seconds in which pods of this name were created, in order.
    births: HashMap<PodName<'a>, Vec<i64>>,
    families: HashMap<Workload, Family<'a>>,
}

impl<'a> Dossier<'a> {
    pub fn new(past: &'a Past) -> Self {
        let mut dossier = Self {
            past,
            events: HashMap::with_capacity(past.stays.len()),
            owners_words: HashMap::new(),
            changes: HashMap::new(),
            births: HashMap::with_capacity(past.stays.len()),
            families: HashMap::new(),
        };
        let mut events: Vec<&Event> = past.events.iter().collect();
        events.sort_by_cached_key(|event| order(event));
        events
            .into_iter()
            .for_each(|event| dossier.add_event(event));
        for family in dossier.families.values_mut() {
            family.scalings.sort_by_key(|scaling| scaling.order);
        }
        let mut changes: Vec<&NodeChange> = past.node_changes.iter().collect();
        changes.sort_by_key(|change| change.time);
        for change in changes {
            dossier
                .changes
                .entry(&change.node)
                .or_default()
                .push(change);
        }
        let mut members: Vec<Member> = past.stays.iter().map(Member::new).collect();
        members.sort_by_key(|member| member.born);
        for member in members {
            let births = dossier.births.entry(name_of(member.stay)).or_default();
            births.push(member.born.as_second());
            let workload = Workload::guessed_from(&member.stay.pod);
            dossier
                .families
                .entry(workload)
                .or_default()
                .members
                .push(member);
        }
        dossier
    }

    fn add_event(&mut self, event: &'a Event) {
        let object = &event.involved_object;
        let (kind, name) = (object.kind.as_str(), object.name.as_str());
        let namespace = if kind == "Node" {
            ""
        } else {
            &object.namespace
        };
        if let Some(pod) = pod_made_or_deleted(event) {
            self.owners_words
                .entry((namespace, pod))
                .or_default()
                .push(event);
        } else if let Some(scaling) = Scaling::read(event) {
            let both = scaling.first_of_several().into_iter().chain([scaling]);
            let workload = Workload::new(namespace, kind, name);
            self.families
                .entry(workload)
                .or_default()
                .scalings
                .extend(both);
        } else {
            self.events
                .entry((kind, namespace, name))
                .or_default()
                .push(event);
        }
    }

    /// Oldest first.
    pub fn events_of_node<'s>(&'s self, node: &'s str) -> &'s [&'a Event] {
        self.events
            .get(&("Node", "", node))
            .map_or(&[], Vec::as_slice)
    }

    /// Oldest first.
    pub fn changes_of(&self, node: &str) -> &[&'a NodeChange] {
        self.changes.get(node).map_or(&[], Vec::as_slice)
    }

    pub(super) fn family_of(&self, stay: &Stay) -> &Family<'a> {
        let family = self.families.get(&Workload::guessed_from(&stay.pod));
        family.unwrap_or(Family::NONE)
    }

    /// A StatefulSet uses a name again, and some events carry no UID. Those are placed by time.
    pub(super) fn events_of(&self, stay: &'a Stay) -> Vec<&'a Event> {
        let meta = &stay.pod.metadata;
        let named = self
            .events
            .get(&("Pod", meta.namespace.as_str(), meta.name.as_str()));
        let is_its_own = |event: &&Event| match event.involved_object.uid.as_str() {
            uid if uid.is_empty() || meta.uid.is_empty() => self.was_there_for(stay, event),
            uid => uid == meta.uid || Some(uid) == meta.config_hash(),
        };
        named
            .into_iter()
            .flatten()
            .copied()
            .filter(is_its_own)
            .collect()
    }

    /// What the pod's controller said, with this reason, of a pod of its name. Oldest first.
    pub(super) fn said_by_owner(
        &self,
        stay: &'a Stay,
        reason: &'static str,
    ) -> impl DoubleEndedIterator<Item = &'a Event> {
        let owner = stay.pod.metadata.controller();
        let named = self.owners_words.get(&name_of(stay)).into_iter().flatten();
        named.copied().filter(move |event| {
            let speaker = &event.involved_object;
            event.reason == reason
                && owner.is_some_and(|it| it.kind == speaker.kind && it.name == speaker.name)
        })
    }

    /// The event in which the pod's controller says that it deleted the pod.
    pub(super) fn owner_deletion(&self, stay: &'a Stay) -> Option<&'a Event> {
        (self.said_by_owner(stay, "SuccessfulDelete"))
            .rfind(|event| self.was_there_for(stay, event))
    }

    /// Repeats of one event are merged, and only the first and the last keep their time.
    fn was_there_for(&self, stay: &'a Stay, event: &Event) -> bool {
        let start = born(stay).as_second();
        let births = self
            .births
            .get(&name_of(stay))
            .map_or(&[][..], Vec::as_slice);
        // In the second in which a name passes on, what ends a pod is about the older one.
        let first = start + i64::from(births.first().is_some_and(|other| *other < start));
        let last = births.get(births.partition_point(|other| *other <= start));
        let times = [event.first_seen(), event.last_seen()];
        times.into_iter().flatten().any(|time| {
            (first..=last.copied().unwrap_or(i64::MAX)).contains(&time.as_second())
                && (stay.to.filter(|_| stay.gone)).is_none_or(|to| time.duration_since(to) <= SLACK)
        })
    }
}

fn name_of(stay: &Stay) -> PodName<'_> {
    (&stay.pod.metadata.namespace, &stay.pod.metadata.name)
}

pub fn born(stay: &Stay) -> Timestamp {
    let created = stay.pod.metadata.creation_timestamp.get();
    created.unwrap_or(stay.from)
}

/// The second, then the nanosecond, which a controller puts in hex at the end of an event's name.
pub(super) type Order = (Option<i64>, i64);

pub(super) fn order(event: &Event) -> Order {
    order_at(event, event.last_seen())
}

/// For one of the times at which an event came.
pub(super) fn order_at(event: &Event, time: Option<Timestamp>) -> Order {
    const BILLION: i64 = 1_000_000_000;
    let second = time.map(Timestamp::as_second);
    let suffix = event.metadata.name.rsplit('.').next().unwrap_or_default();
    let named = i64::from_str_radix(suffix, 16)
        .ok()
        .filter(|it| Some(it / BILLION) == second);
    (second, named.map_or(BILLION, |it| it % BILLION))
}

/// From `Deleted pod: web-1`, or `create Pod db-0 in StatefulSet db successful`.
pub fn pod_made_or_deleted(event: &Event) -> Option<&str> {
    if !OWNERS_REASONS.contains(&event.reason.as_str()) {
        return None;
    }
    let mut words = event.message.split_whitespace();
    words.find(|word| matches!(*word, "pod:" | "Pod"))?;
    words.next()
}
