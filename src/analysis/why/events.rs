//! The latest event of each reason and reporter, for each object.

use std::collections::{BTreeMap, HashMap};

use crate::model::owners::Workload;
use crate::model::{Event, Kind, Pod};

/// Objects of any kind are named as workloads are: by namespace, kind and name.
#[derive(Clone, Default)]
pub struct Events(HashMap<Workload, BTreeMap<[String; 3], Event>>);

impl Events {
    pub fn add(&mut self, event: Event) {
        let about = &event.involved_object;
        let object = Workload::new(&about.namespace, &about.kind, &about.name);
        // Karpenter says `FailedScheduling` too, and must not displace the scheduler.
        let key = [&about.uid, &event.reason, event.reporter()].map(str::to_owned);
        let known = self.0.entry(object).or_default();
        if (known.get(&key)).is_none_or(|old| old.last_seen() <= event.last_seen()) {
            known.insert(key, event);
        }
    }

    /// The latest first.
    pub fn of(&self, object: &Workload) -> Vec<&Event> {
        let known = self.0.get(object).into_iter();
        let mut events: Vec<&Event> = known.flat_map(BTreeMap::values).collect();
        events.sort_by_key(|event| std::cmp::Reverse(event.last_seen()));
        events
    }

    /// Leaves out those of an earlier pod that had the same name.
    pub fn of_pod(&self, pod: &Pod) -> Vec<&Event> {
        let meta = &pod.metadata;
        let mut events = self.of(&Workload::of(Kind::Pod, meta));
        events.retain(|event| {
            let uid = &event.involved_object.uid;
            uid.is_empty() || meta.uid.is_empty() || *uid == meta.uid
        });
        events
    }

    pub fn latest(&self, object: &Workload, reason: &str) -> Option<&Event> {
        self.of(object).into_iter().find(|it| it.reason == reason)
    }

    /// The objects that have an event of this reason.
    pub fn subjects(&self, reason: &str) -> impl Iterator<Item = &Workload> {
        (self.0.keys()).filter(move |object| self.latest(object, reason).is_some())
    }
}
