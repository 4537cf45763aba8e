//! The past, indexed so that each pod's evidence is found without a search.

use std::collections::HashMap;

use jiff::Timestamp;

use super::family::{WorkloadHistory, WorkloadPod};
use super::scalings::Scaling;
pub use crate::model::CLOCK_SKEW as SLACK;
use crate::model::owners::Workload;
use crate::model::{Event, NodeChange, Past, Stay};

/// The reasons with which a controller reports a pod that it created or deleted.
pub const CONTROLLER_REASONS: [&str; 2] = ["SuccessfulCreate", "SuccessfulDelete"];

/// Kind, namespace and name.
type EventTarget<'a> = (&'a str, &'a str, &'a str);
/// Namespace and name.
type PodName<'a> = (&'a str, &'a str);

pub struct PastIndex<'a> {
    pub past: &'a Past,
    events: HashMap<EventTarget<'a>, Vec<&'a Event>>,
    /// The events in which a controller reports that it created or deleted a pod of this name.
    owner_events: HashMap<PodName<'a>, Vec<&'a Event>>,
    changes: HashMap<&'a str, Vec<&'a NodeChange>>,
    /// The seconds in which pods of this name were created, in order.
    creations: HashMap<PodName<'a>, Vec<i64>>,
    families: HashMap<Workload, WorkloadHistory<'a>>,
}

impl<'a> PastIndex<'a> {
    pub fn new(past: &'a Past) -> Self {
        let mut dossier = Self {
            past,
            events: HashMap::with_capacity(past.stays.len()),
            owner_events: HashMap::new(),
            changes: HashMap::new(),
            creations: HashMap::with_capacity(past.stays.len()),
            families: HashMap::new(),
        };
        let mut events: Vec<&Event> = past.events.iter().collect();
        events.sort_by_cached_key(|event| event.order());
        for event in events {
            dossier.add_event(event);
        }
        for family in dossier.families.values_mut() {
            family.scalings.sort_by_key(|scaling| scaling.order);
        }
        let mut changes: Vec<&NodeChange> = past.node_changes.iter().collect();
        changes.sort_by_key(|change| change.time);
        for change in changes {
            let of_node = dossier.changes.entry(&change.node).or_default();
            of_node.push(change);
        }
        let mut pods: Vec<WorkloadPod> = past.stays.iter().map(WorkloadPod::new).collect();
        pods.sort_by_key(|pod| pod.created);
        for pod in pods {
            let creations = dossier.creations.entry(name_of(pod.stay)).or_default();
            creations.push(pod.created.as_second());
            let workload = Workload::inferred_from(&pod.stay.pod);
            dossier.families.entry(workload).or_default().pods.push(pod);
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
            let of_pod = self.owner_events.entry((namespace, pod)).or_default();
            of_pod.push(event);
        } else if let Some(scaling) = Scaling::read(event) {
            let both = scaling.first_occurrence().into_iter().chain([scaling]);
            let workload = Workload::new(namespace, kind, name);
            let family = self.families.entry(workload).or_default();
            family.scalings.extend(both);
        } else {
            let of_object = self.events.entry((kind, namespace, name)).or_default();
            of_object.push(event);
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

    pub(super) fn family_of(&self, stay: &Stay) -> &WorkloadHistory<'a> {
        let family = self.families.get(&Workload::inferred_from(&stay.pod));
        family.unwrap_or(WorkloadHistory::NONE)
    }

    /// A StatefulSet uses a name again, and some events carry no UID. Those are placed by time.
    pub(super) fn events_of(&self, stay: &'a Stay) -> Vec<&'a Event> {
        let meta = &stay.pod.metadata;
        let named = self
            .events
            .get(&("Pod", meta.namespace.as_str(), meta.name.as_str()));
        let is_its_own = |event: &&Event| match event.involved_object.uid.as_str() {
            uid if uid.is_empty() || meta.uid.is_empty() => self.had_name_during(stay, event),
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
    pub(super) fn owner_events_of(
        &self,
        stay: &'a Stay,
        reason: &'static str,
    ) -> impl DoubleEndedIterator<Item = &'a Event> {
        let owner = stay.pod.metadata.controller();
        let named = self.owner_events.get(&name_of(stay)).into_iter().flatten();
        named.copied().filter(move |event| {
            let speaker = &event.involved_object;
            event.reason == reason
                && owner.is_some_and(|it| it.kind == speaker.kind && it.name == speaker.name)
        })
    }

    /// The event in which the pod's controller says that it deleted the pod.
    pub(super) fn owner_deletion(&self, stay: &'a Stay) -> Option<&'a Event> {
        self.owner_events_of(stay, "SuccessfulDelete")
            .rfind(|event| self.had_name_during(stay, event))
    }

    /// Whether this pod held its name at the event's first or last occurrence, the only two with a
    /// time.
    fn had_name_during(&self, stay: &'a Stay, event: &Event) -> bool {
        let start = stay.created().as_second();
        let creations = self
            .creations
            .get(&name_of(stay))
            .map_or(&[][..], Vec::as_slice);
        // In the second in which a name is reused, an event that ends a pod is about the older pod.
        let first = start + i64::from(creations.first().is_some_and(|other| *other < start));
        let last = creations.get(creations.partition_point(|other| *other <= start));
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
    stay.created()
}

/// From `Deleted pod: web-1` in `pkg/controller/controller_utils.go`, or `create Pod db-0 in
/// StatefulSet db successful` in `pkg/controller/statefulset/stateful_pod_control.go`.
pub fn pod_made_or_deleted(event: &Event) -> Option<&str> {
    if !CONTROLLER_REASONS.contains(&event.reason.as_str()) {
        return None;
    }
    let mut words = event.message.split_whitespace();
    words.find(|word| matches!(*word, "pod:" | "Pod"))?;
    words.next()
}
