//! The past, indexed so that each pod's evidence is found without a search.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use crate::analysis::owners::Workload;
use crate::model::{Event, NodeChange, Past, Stay};

/// The API keeps most times in whole seconds, and the clocks of a cluster differ a little.
pub(super) const SLACK: SignedDuration = SignedDuration::from_secs(2);

/// Kind, namespace and name.
type Subject<'a> = (&'a str, &'a str, &'a str);

pub struct Dossier<'a> {
    pub past: &'a Past,
    events: HashMap<String, Vec<&'a Event>>,
    changes: HashMap<&'a str, Vec<&'a NodeChange>>,
    workloads: HashMap<Workload, Vec<&'a Stay>>,
}

impl<'a> Dossier<'a> {
    pub fn new(past: &'a Past) -> Self {
        let mut dossier = Self {
            past,
            events: HashMap::new(),
            changes: HashMap::new(),
            workloads: HashMap::new(),
        };
        let mut events: Vec<&Event> = past.events.iter().collect();
        events.sort_by_cached_key(|event| order(event));
        for event in events {
            let about = &event.involved_object;
            let namespace = if about.kind == "Node" {
                ""
            } else {
                &about.namespace
            };
            let subject = (about.kind.as_str(), namespace, about.name.as_str());
            dossier.events.entry(key(subject)).or_default().push(event);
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
        for stay in &past.stays {
            let workload = Workload::guessed_from(&stay.pod);
            dossier.workloads.entry(workload).or_default().push(stay);
        }
        dossier
    }

    /// Oldest first.
    pub fn events_about(&self, subject: Subject) -> &[&'a Event] {
        self.events.get(&key(subject)).map_or(&[], Vec::as_slice)
    }

    /// Oldest first.
    pub fn changes_of(&self, node: &str) -> &[&'a NodeChange] {
        self.changes.get(node).map_or(&[], Vec::as_slice)
    }

    /// The other pods of its workload.
    pub(super) fn siblings(&self, stay: &'a Stay) -> impl Iterator<Item = &'a Stay> {
        let family = self.workloads.get(&Workload::guessed_from(&stay.pod));
        let family = family.into_iter().flatten().copied();
        family.filter(move |other| !std::ptr::eq(*other, stay))
    }

    /// A StatefulSet uses a name again, and some events carry no UID. Those are placed by time.
    pub(super) fn events_of(&self, stay: &'a Stay) -> Vec<&'a Event> {
        let meta = &stay.pod.metadata;
        let named = self.events_about(("Pod", &meta.namespace, &meta.name));
        let is_its_own = |event: &&Event| match event.involved_object.uid.as_str() {
            uid if uid.is_empty() || meta.uid.is_empty() => self.was_there_for(stay, event),
            uid => uid == meta.uid || Some(uid) == meta.config_hash(),
        };
        named.iter().copied().filter(is_its_own).collect()
    }

    /// The event in which the pod's controller says that it deleted the pod.
    pub(super) fn owner_deletion(&self, stay: &'a Stay) -> Option<&'a Event> {
        let meta = &stay.pod.metadata;
        let owner = meta.controller()?;
        let events = self.events_about((&owner.kind, &meta.namespace, &owner.name));
        events.iter().copied().rfind(|event| {
            event.reason == "SuccessfulDelete"
                && pod_named_in(event) == Some(&meta.name)
                && self.was_there_for(stay, event)
        })
    }

    /// Repeats of one event are merged, and only the first and the last keep their time.
    fn was_there_for(&self, stay: &'a Stay, event: &Event) -> bool {
        let start = born(stay).as_second();
        let is_namesake = |other: &&Stay| other.pod.metadata.name == stay.pod.metadata.name;
        let namesakes = || {
            self.siblings(stay)
                .filter(is_namesake)
                .map(|it| born(it).as_second())
        };
        // In the second in which a name passes on, what ends a pod is about the older one.
        let first = start + i64::from(namesakes().any(|other| other < start));
        let last = namesakes().filter(|other| *other > start).min();
        let times = [event.first_seen(), event.last_seen()];
        times.into_iter().flatten().any(|time| {
            (first..=last.unwrap_or(i64::MAX)).contains(&time.as_second())
                && (stay.to.filter(|_| stay.gone)).is_none_or(|to| time.duration_since(to) <= SLACK)
        })
    }
}

fn key((kind, namespace, name): Subject) -> String {
    [kind, namespace, name].join("/")
}

pub fn born(stay: &Stay) -> Timestamp {
    let created = stay.pod.metadata.creation_timestamp.get();
    created.unwrap_or(stay.from)
}

/// The second, then the nanosecond, which a controller puts in hex at the end of an event's name.
pub(super) fn order(event: &Event) -> (Option<i64>, i64) {
    const BILLION: i64 = 1_000_000_000;
    let second = event.last_seen().map(Timestamp::as_second);
    let suffix = event.metadata.name.rsplit('.').next().unwrap_or_default();
    let named = i64::from_str_radix(suffix, 16)
        .ok()
        .filter(|it| Some(it / BILLION) == second);
    (second, named.map_or(BILLION, |it| it % BILLION))
}

/// From `Deleted pod: web-1`, or `create Pod db-0 in StatefulSet db successful`.
pub fn pod_named_in(event: &Event) -> Option<&str> {
    let mut words = event.message.split_whitespace();
    words.find(|word| matches!(*word, "pod:" | "Pod"))?;
    words.next()
}
