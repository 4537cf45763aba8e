//! Sorts pods by owner and symptom as they arrive. It keeps one pod of each group.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::Symptom;
use crate::analysis::oom::failure::failure;
use crate::model::owners::{Owners, PodOwner, Workload};
use crate::model::{Object, Pod, PodSet};

/// How long a container that runs again still counts as trouble.
const RECENT_RESTART: SignedDuration = SignedDuration::from_hours(1);
/// Failed pods stay until someone deletes them.
pub const RECENT_FAILURE: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone)]
pub struct Survey {
    now: Timestamp,
    groups: HashMap<(PodOwner, Symptom, Apart), Group>,
    members: HashMap<PodOwner, Members>,
}

/// What tells apart one owner's pods that have the same symptom.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Apart {
    /// Where a lost node may be the cause.
    Node(String),
    Reason(String),
}

#[derive(Clone)]
pub struct Group {
    pub symptom: Symptom,
    pub pods: usize,
    /// The oldest.
    pub example: Pod,
}

#[derive(Clone, Copy, Default)]
pub struct Members {
    /// Neither finished nor being deleted: what a controller counts.
    pub active: usize,
    /// Failed too long ago to be trouble.
    pub old_failures: usize,
}

impl Survey {
    pub fn new(now: Timestamp) -> Self {
        Self {
            now,
            groups: HashMap::new(),
            members: HashMap::new(),
        }
    }

    pub fn add(&mut self, pod: Pod) {
        let (symptom, pod_owner) = (Symptom::of(&pod), PodOwner::of(&pod));
        let is_recent = |time: Option<Timestamp>, span| {
            time.is_none_or(|time| self.now.duration_since(time) < span)
        };
        let is_trouble = match symptom {
            Symptom::Healthy | Symptom::Completed => false,
            Symptom::Restarted => is_recent(failure(&pod).and_then(|it| it.time), RECENT_RESTART),
            Symptom::Failed => is_recent(pod.last_activity().get(), RECENT_FAILURE),
            _ => true,
        };
        let members = self.members.entry(pod_owner.clone()).or_default();
        members.active += usize::from(symptom != Symptom::Deleting && !pod.is_finished());
        members.old_failures += usize::from(symptom == Symptom::Failed && !is_trouble);
        if is_trouble {
            let apart = match symptom {
                _ if symptom.doubts_node() => Apart::Node(pod.spec.node_name.clone()),
                _ => Apart::Reason(pod.status.reason.clone()),
            };
            let key = (pod_owner, symptom, apart);
            self.join(
                key,
                Group {
                    symptom,
                    pods: 1,
                    example: pod,
                },
            );
        }
    }

    fn join(&mut self, key: (PodOwner, Symptom, Apart), mut group: Group) {
        if let Some(known) = self.groups.remove(&key) {
            group.pods += known.pods;
            if seniority(&known.example) < seniority(&group.example) {
                group.example = known.example;
            }
        }
        self.groups.insert(key, group);
    }

    pub fn merge(&mut self, other: Self) {
        other
            .groups
            .into_iter()
            .for_each(|(key, group)| self.join(key, group));
        for (pod_owner, more) in other.members {
            self.members.entry(pod_owner).or_default().add(more);
        }
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&PodOwner) -> bool) {
        self.groups
            .retain(|(pod_owner, ..), _| is_wanted(pod_owner));
        self.members.retain(|pod_owner, _| is_wanted(pod_owner));
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.values()
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn total(&self) -> Members {
        let mut total = Members::default();
        self.members
            .values()
            .for_each(|members| total.add(*members));
        total
    }

    /// How many active pods each controller has.
    pub fn active(&self) -> HashMap<&Workload, usize> {
        let mut active = HashMap::new();
        for (pod_owner, members) in &self.members {
            *active.entry(pod_owner.controller()).or_default() += members.active;
        }
        active
    }
}

/// The active pods of each workload.
pub struct Census {
    active: HashMap<Workload, usize>,
    /// A controller may be waiting for one of its pods to start or to stop.
    unsettled: HashSet<Workload>,
}

impl Census {
    pub fn new(survey: &Survey, owners: &Owners) -> Self {
        let mut active = HashMap::new();
        for (pod_owner, members) in &survey.members {
            *active.entry(owners.workload(pod_owner).0).or_default() += members.active;
        }
        let troubled = survey.groups.keys().map(|(it, ..)| owners.workload(it).0);
        Self {
            active,
            unsettled: troubled.collect(),
        }
    }

    /// How many pods it lacks, if it lacks any and nothing that it has can be the reason.
    pub fn missing(&self, set: &PodSet) -> Option<usize> {
        let meta = &set.metadata;
        let id = Workload::of(set.kind, meta);
        let missing = set
            .replicas
            .saturating_sub(self.active.get(&id).copied().unwrap_or(0));
        // Its pods may have been left out of a dump, or have come since they were read.
        let agrees = i64::from(set.counted) < set.replicas as i64;
        (missing > 0 && agrees && !meta.is_deleting() && !self.unsettled.contains(&id))
            .then_some(missing)
    }
}

impl Members {
    fn add(&mut self, other: Self) {
        self.active += other.active;
        self.old_failures += other.old_failures;
    }
}

pub(super) fn seniority(pod: &Pod) -> impl Ord {
    (pod.metadata.creation_timestamp, &pod.metadata.name)
}
