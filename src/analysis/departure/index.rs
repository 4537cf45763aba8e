//! The past, indexed so that each pod's evidence is found without a search.

use std::collections::HashMap;

use super::scalings::Scaling;
use super::workload_history::{WorkloadHistory, WorkloadPod};
use crate::model::owners::Workload;
use crate::model::{CLOCK_SKEW, Event, Kind, NodeChange, Past, Stay};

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
    workloads: HashMap<Workload, WorkloadHistory<'a>>,
}

impl<'a> PastIndex<'a> {
    pub fn new(past: &'a Past) -> Self {
        let mut index = Self {
            past,
            events: HashMap::with_capacity(past.stays.len()),
            owner_events: HashMap::new(),
            changes: HashMap::new(),
            creations: HashMap::with_capacity(past.stays.len()),
            workloads: HashMap::new(),
        };
        let mut events: Vec<&Event> = past.events.iter().collect();
        events.sort_by_cached_key(|event| event.order());
        for event in events {
            index.add_event(event);
        }
        for workload in index.workloads.values_mut() {
            workload.scalings.sort_by_key(|scaling| scaling.order);
        }
        let mut changes: Vec<&NodeChange> = past.node_changes.iter().collect();
        changes.sort_by_key(|change| change.time);
        for change in changes {
            let of_node = index.changes.entry(&change.node).or_default();
            of_node.push(change);
        }
        let mut pods: Vec<WorkloadPod> = past.stays.iter().map(WorkloadPod::new).collect();
        pods.sort_by_key(|pod| pod.created);
        for pod in pods {
            let creations = index.creations.entry(name_of(pod.stay)).or_default();
            creations.push(pod.created.as_second());
            let workload = Workload::inferred_from(&pod.stay.pod);
            index.workloads.entry(workload).or_default().pods.push(pod);
        }
        index
    }

    fn add_event(&mut self, event: &'a Event) {
        let object = &event.involved_object;
        let (kind, name) = (object.kind.as_str(), object.name.as_str());
        let is_node = object.is(Kind::Node);
        let namespace = if is_node { "" } else { &*object.namespace };
        if let Some(pod) = pod_created_or_deleted(event) {
            let of_pod = self.owner_events.entry((namespace, pod)).or_default();
            of_pod.push(event);
        } else if let Some(scaling) = Scaling::read(event) {
            let both = scaling.first_occurrence().into_iter().chain([scaling]);
            let workload = Workload::new(namespace, kind, name);
            let history = self.workloads.entry(workload).or_default();
            history.scalings.extend(both);
        } else {
            let of_object = self.events.entry((kind, namespace, name)).or_default();
            of_object.push(event);
        }
    }

    /// Oldest first.
    pub fn events_of_node<'s>(&'s self, node: &'s str) -> &'s [&'a Event] {
        let events = self.events.get(&(Kind::Node.name(), "", node));
        events.map_or(&[], Vec::as_slice)
    }

    /// Oldest first.
    pub fn changes_of(&self, node: &str) -> &[&'a NodeChange] {
        self.changes.get(node).map_or(&[], Vec::as_slice)
    }

    pub(super) fn workload_of(&self, stay: &Stay) -> &WorkloadHistory<'a> {
        let workload = self.workloads.get(&Workload::inferred_from(&stay.pod));
        workload.unwrap_or(WorkloadHistory::NONE)
    }

    /// A StatefulSet uses a name again, and some events carry no UID. Those are placed by time.
    pub(super) fn events_of(&self, stay: &'a Stay) -> Vec<&'a Event> {
        let meta = &stay.pod.metadata;
        let named = (self.events).get(&(Kind::Pod.name(), &meta.namespace, &meta.name));
        let is_its_own = |event: &&Event| match event.involved_object.uid.as_str() {
            uid if uid.is_empty() || meta.uid.is_empty() => self.had_name_during(stay, event),
            uid => uid == meta.uid || Some(uid) == meta.config_hash(),
        };
        let named = named.into_iter().flatten().copied();
        named.filter(is_its_own).collect()
    }

    /// The events with this reason in which the pod's controller names it. Oldest first.
    pub(super) fn owner_events_of(
        &self,
        stay: &'a Stay,
        reason: &'static str,
    ) -> impl DoubleEndedIterator<Item = &'a Event> {
        let owner = stay.pod.metadata.controller();
        let named = self.owner_events.get(&name_of(stay)).into_iter().flatten();
        named.copied().filter(move |event| {
            let about = &event.involved_object;
            event.reason == reason
                && owner.is_some_and(|it| it.kind == about.kind && it.name == about.name)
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
        let creations = self.creations.get(&name_of(stay));
        let creations = creations.map_or(&[][..], Vec::as_slice);
        // In the second in which a name is reused, an event that ends a pod is about the older pod.
        let first = start + i64::from(creations.first().is_some_and(|other| *other < start));
        let last = creations.get(creations.partition_point(|other| *other <= start));
        let times = [event.first_seen(), event.last_seen()];
        times.into_iter().flatten().any(|time| {
            (first..=last.copied().unwrap_or(i64::MAX)).contains(&time.as_second())
                && (stay.to.filter(|_| stay.gone))
                    .is_none_or(|to| time.duration_since(to) <= CLOCK_SKEW)
        })
    }
}

fn name_of(stay: &Stay) -> PodName<'_> {
    (&stay.pod.metadata.namespace, &stay.pod.metadata.name)
}

/// Whether a controller reports a pod that it created or deleted.
pub fn is_from_controller(event: &Event) -> bool {
    ["SuccessfulCreate", "SuccessfulDelete"].contains(&&*event.reason)
}

/// From `Deleted pod: web-1` in `pkg/controller/controller_utils.go`, or `create Pod db-0 in
/// StatefulSet db successful` in `pkg/controller/statefulset/stateful_pod_control.go`.
pub fn pod_created_or_deleted(event: &Event) -> Option<&str> {
    if !is_from_controller(event) {
        return None;
    }
    let mut words = event.message.split_whitespace();
    words.find(|word| matches!(*word, "pod:" | "Pod"))?;
    words.next()
}
