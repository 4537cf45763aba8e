//! The pods that run now, with replicas that are alike held once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::model::owners::{Owners, PodOwner, Workload};
use crate::model::{ContainerRun, ObjectMeta, Packed, Pod, Time};

#[derive(Clone, Default)]
pub struct RunningPods {
    alike: HashMap<(PodOwner, Packed<Pod>), Alike>,
    /// Those that are not measured, but that a quota counts.
    others: HashMap<PodOwner, usize>,
}

#[derive(Clone, Default)]
pub(super) struct Alike {
    pub names: Vec<String>,
    oom_killed: BTreeSet<String>,
    created: Time,
}

/// By workload, the newest first.
pub(super) type ByWorkload = BTreeMap<Workload, Vec<(Packed<Pod>, Alike)>>;

/// One workload's pods.
pub(super) struct Replicas {
    /// Each with how many there are. The newest comes first, and there is at least one.
    pub variants: Vec<(Pod, usize)>,
    /// Its further pods, which have no node or one that was not asked about.
    pub others: usize,
    /// The containers whose status shows an OOM kill.
    pub oom_killed: BTreeSet<String>,
}

impl RunningPods {
    pub fn add_other(&mut self, pod: &Pod) {
        *self.others.entry(PodOwner::of(pod)).or_default() += 1;
    }

    pub(super) fn others_by_workload(&self, owners: &Owners) -> HashMap<Workload, usize> {
        let mut counts = HashMap::new();
        for (owner, pods) in &self.others {
            *counts.entry(owners.top_level(owner).0).or_default() += pods;
        }
        counts
    }

    pub fn add(&mut self, mut pod: Pod) {
        if pod.node().is_none() {
            return self.add_other(&pod);
        }
        let killed = ContainerRun::all_in(&pod).filter(|run| run.oom_kill().is_some());
        let (killed, owner) = (
            Vec::from_iter(killed.map(|run| run.container)),
            PodOwner::of(&pod),
        );
        let old = std::mem::take(&mut pod.metadata);
        pod.metadata = ObjectMeta {
            namespace: old.namespace,
            labels: old.labels,
            ..ObjectMeta::default()
        };
        (pod.status, pod.spec.node_name, pod.spec.volumes) = Default::default();
        let alike = self.alike.entry((owner, Packed::of(&pod))).or_default();
        alike.names.push(old.name);
        alike.oom_killed.extend(killed);
        alike.created = alike.created.max(old.creation_timestamp);
    }

    /// How many pods each workload has.
    pub fn counts(&self, owners: &Owners) -> HashMap<Workload, usize> {
        let mut counts = HashMap::new();
        for ((owner, _), alike) in &self.alike {
            *counts.entry(owners.top_level(owner).0).or_default() += alike.names.len();
        }
        counts
    }

    pub(super) fn by_workload(self, owners: &Owners) -> ByWorkload {
        let mut all = ByWorkload::new();
        for ((owner, pod), alike) in self.alike {
            all.entry(owners.top_level(&owner).0)
                .or_default()
                .push((pod, alike));
        }
        for own in all.values_mut() {
            own.sort_by_cached_key(|(_, it)| (Reverse(it.created), it.names[0].clone()));
        }
        all
    }
}

impl Replicas {
    pub fn unpack(all: &[(Packed<Pod>, Alike)], others: usize) -> Self {
        Self {
            others,
            variants: all
                .iter()
                .map(|(pod, it)| (pod.unpack(), it.names.len()))
                .collect(),
            oom_killed: all
                .iter()
                .flat_map(|(_, it)| it.oom_killed.clone())
                .collect(),
        }
    }

    pub fn newest(&self) -> &Pod {
        &self.variants[0].0
    }

    pub fn pods(&self) -> usize {
        self.variants.iter().map(|it| it.1).sum()
    }
}
