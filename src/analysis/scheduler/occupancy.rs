//! What the pods in a cluster mean for the next one. The pods themselves are not kept.

use std::collections::{HashMap, HashSet};

use super::affinity::Term;
use super::node_rules::{HostPort, host_ports};
use crate::model::requests;
use crate::model::{Amount, ObjectKey, Pod, Resources, Selector};

#[derive(Clone, Debug, Default)]
pub struct Occupancy {
    slots: HashMap<String, usize>,
    pub(super) loads: Vec<Load>,
    /// Replicas look alike to every selector, so each look is kept, and matched, once.
    pub(super) groups: HashMap<LabelSet, Vec<BoundPod>>,
    /// The pods that have each anti-affinity term, by their namespace.
    pub(super) repellers: HashMap<(String, Term), Vec<BoundPod>>,
    /// Whether any of those terms, or a nominee's, selects namespaces by label.
    pub(super) reads_namespace_labels: bool,
    pub(super) claims_in_use: HashSet<ObjectKey>,
    pub(super) lowest_priority: Option<i32>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Load {
    pub requested: Resources,
    pub ports: Vec<HostPort>,
    pub nominees: Vec<Nominee>,
}

/// A Pending pod for which the scheduler is clearing this node.
#[derive(Clone, Debug)]
pub(super) struct Nominee {
    pub key: ObjectKey,
    pub priority: i32,
    pub held: Resources,
    pub ports: Vec<HostPort>,
    pub look: LabelSet,
    pub repels: Vec<Term>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct LabelSet {
    pub namespace: String,
    /// Sorted. A map takes several times the memory, and a StatefulSet's pods all differ.
    labels: Box<[(Box<str>, Box<str>)]>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct BoundPod {
    /// A place in `loads`.
    pub slot: usize,
    pub terminating: bool,
}

impl Occupancy {
    /// Takes any pod, and ignores those that hold nothing.
    pub fn add(&mut self, pod: &Pod) {
        let nominated = &pod.status.nominated_node_name;
        match pod.node() {
            _ if pod.is_finished() => {}
            Some(node) => {
                let slot = self.slot(node);
                self.seat(pod, slot, 1);
            }
            None if !nominated.is_empty() => {
                let slot = self.slot(nominated);
                let repels = self.terms_of(pod);
                self.loads[slot].nominees.push(Nominee {
                    key: pod.metadata.key(),
                    priority: pod.spec.priority.unwrap_or(0),
                    held: requests::held(pod),
                    ports: host_ports(pod).collect(),
                    look: LabelSet::of(pod),
                    repels,
                });
            }
            None => {}
        }
    }

    fn terms_of(&mut self, pod: &Pod) -> Vec<Term> {
        let terms = Term::repelling(pod);
        self.reads_namespace_labels |= terms.iter().any(Term::reads_namespace_labels);
        terms
    }

    pub(super) fn slot(&mut self, node: &str) -> usize {
        if let Some(slot) = self.slots.get(node) {
            return *slot;
        }
        self.slots.insert(node.to_owned(), self.loads.len());
        self.loads.push(Load::default());
        self.loads.len() - 1
    }

    pub(super) fn seat(&mut self, pod: &Pod, slot: usize, replicas: usize) {
        let load = &mut self.loads[slot];
        for entry in &requests::held(pod) {
            (load.requested).add_one(&entry.name, entry.value * replicas as Amount);
        }
        load.ports.extend(host_ports(pod));
        let terminating = pod.metadata.is_deleting();
        let seats = std::iter::repeat_n(BoundPod { slot, terminating }, replicas);
        for term in self.terms_of(pod) {
            let key = (pod.metadata.namespace.clone(), term);
            self.repellers.entry(key).or_default().extend(seats.clone());
        }
        self.groups
            .entry(LabelSet::of(pod))
            .or_default()
            .extend(seats);

        let claims = pod.spec.volumes.iter();
        let claims = claims.filter_map(|volume| volume.source.persistent_volume_claim.as_ref());
        self.claims_in_use.extend(claims.map(|claim| ObjectKey {
            namespace: pod.metadata.namespace.clone(),
            name: claim.claim_name.clone(),
        }));
        let priority = pod.spec.priority.unwrap_or(0);
        self.lowest_priority = Some(self.lowest_priority.unwrap_or(priority).min(priority));
    }
}

impl LabelSet {
    pub fn of(pod: &Pod) -> Self {
        let pairs = pod.metadata.labels.iter();
        Self {
            namespace: pod.metadata.namespace.clone(),
            labels: pairs
                .map(|(key, value)| (key.as_str().into(), value.as_str().into()))
                .collect(),
        }
    }

    pub fn matches(&self, selector: &Selector) -> bool {
        selector.0.iter().all(|requirement| {
            let label = (self.labels.iter()).find(|(key, _)| **key == requirement.key);
            requirement.test.passes(label.map(|(_, value)| &**value))
        })
    }
}
