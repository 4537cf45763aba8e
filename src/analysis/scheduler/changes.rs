//! Changes a cluster, and puts it back.

use super::cluster::Fate;
use super::node_rules::{CORDON_TAINT, UNREACHABLE_TAINT};
use super::occupancy::{PodId, Presence, Resident, Shape};
use super::{Cluster, PodFilter};
use crate::model::{ObjectKey, Pod, Taint, Time};

const HOSTNAME: &str = "kubernetes.io/hostname";
/// The taints that come and go with a node's state, which a new node would not have.
const PASSING_TAINTS: [&str; 5] = [
    "node.kubernetes.io/",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
];

#[derive(Clone)]
pub(super) enum Undo {
    Bound,
    Presence(PodId, Presence),
    Node {
        node: usize,
        fate: Fate,
        unschedulable: bool,
        taints: usize,
    },
    Added,
    Assumed(ObjectKey),
}

/// A state that [`Cluster::restore`] can go back to.
#[must_use]
#[derive(Clone, Copy)]
pub struct Checkpoint(usize);

impl Cluster {
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.journal.len())
    }

    pub fn restore(&mut self, Checkpoint(length): Checkpoint) {
        let nodes = self.nodes.len();
        for undo in self.journal.drain(length..).rev() {
            match undo {
                Undo::Bound => self.occupancy.pop(),
                Undo::Presence(pod, old) => _ = self.occupancy.set_presence(pod, old),
                Undo::Node {
                    node,
                    fate,
                    unschedulable,
                    taints,
                } => {
                    let spec = &mut self.nodes[node].spec;
                    (self.places[node].fate, spec.unschedulable) = (fate, unschedulable);
                    spec.taints.truncate(taints);
                }
                Undo::Added => _ = self.nodes.pop(),
                Undo::Assumed(claim) => _ = self.storage.assumed.remove(&claim),
            }
        }
        if self.nodes.len() != nodes {
            self.index_nodes();
        }
    }

    /// Makes changes, and takes them back.
    pub fn trying<T>(&mut self, change: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.checkpoint();
        let outcome = change(self);
        self.restore(before);
        outcome
    }

    /// A copy without the emptied nodes, whose changes cannot be taken back.
    pub fn shrunk(&self) -> Self {
        let left = (0..self.nodes.len()).filter(|it| self.fate(*it) != Fate::Emptied);
        let nodes = left.map(|it| self.nodes[it].clone()).collect();
        let mut occupancy = self.occupancy.clone();
        for node in (0..self.nodes.len()).filter(|it| self.fate(*it) == Fate::Emptied) {
            self.pods_on(node)
                .for_each(|pod| _ = occupancy.set_presence(pod, Presence::Gone));
        }
        let mut copy = Self::new(nodes, occupancy);
        (copy.version, copy.namespaces) = (self.version, self.namespaces.clone());
        (copy.storage, copy.budgets) = (self.storage.clone(), self.budgets.clone());
        copy
    }

    /// For good. The new shape may differ only in its requests.
    pub fn resize(&mut self, pod: PodId, shape: Shape) {
        let presence = self.occupancy.set_presence(pod, Presence::Gone);
        self.occupancy.residents[pod.0].shape = shape;
        self.occupancy.set_presence(pod, presence);
    }

    /// Puts a pod on a node, and gives its unbound claims their volumes there.
    pub fn bind(&mut self, pod: &Pod, shape: &Shape, name: &str, node: usize) -> PodId {
        if pod.has_claims() {
            for (claim, binding) in PodFilter::new(self, pod).bindings(node) {
                self.storage.assumed.insert(claim.clone(), binding);
                self.journal.push(Undo::Assumed(claim));
            }
        }
        self.push(shape.clone(), name, node)
    }

    fn push(&mut self, shape: Shape, name: &str, node: usize) -> PodId {
        self.journal.push(Undo::Bound);
        self.occupancy.push(Resident {
            name: name.into(),
            slot: self.places[node].slot,
            shape,
            started: Time::default(),
            presence: Presence::Running,
        })
    }

    pub fn unbind(&mut self, pod: PodId) {
        self.set_presence(pod, Presence::Gone);
    }

    pub fn set_presence(&mut self, pod: PodId, presence: Presence) {
        let old = self.occupancy.set_presence(pod, presence);
        self.journal.push(Undo::Presence(pod, old));
    }

    /// Cordons or taints the node as its controller would. Its pods stay.
    pub fn set_fate(&mut self, node: usize, fate: Fate) {
        let spec = &mut self.nodes[node].spec;
        self.journal.push(Undo::Node {
            node,
            fate: std::mem::replace(&mut self.places[node].fate, fate),
            unschedulable: spec.unschedulable,
            taints: spec.taints.len(),
        });
        let taints: &[_] = match fate {
            Fate::Untouched | Fate::Emptied => &[],
            Fate::Drained => &[(CORDON_TAINT, "NoSchedule")],
            Fate::Lost | Fate::Removed => &[
                (UNREACHABLE_TAINT, "NoSchedule"),
                (UNREACHABLE_TAINT, "NoExecute"),
            ],
        };
        spec.unschedulable |= fate == Fate::Drained;
        spec.taints
            .extend(taints.iter().map(|&(key, effect)| Taint {
                key: key.to_owned(),
                effect: effect.to_owned(),
                ..Taint::default()
            }));
    }

    /// Adds healthy nodes with the size, labels and own taints of one, and with copies of these of
    /// its pods. Returns each copy with the pod that it is of.
    pub fn add_nodes(&mut self, like: usize, count: usize, pods: &[PodId]) -> Vec<(PodId, PodId)> {
        let (first, model) = (self.nodes.len(), self.nodes[like].clone());
        let earlier = self
            .journal
            .iter()
            .filter(|it| matches!(it, Undo::Added))
            .count();
        for number in earlier + 1..=earlier + count {
            let (mut node, name) = (model.clone(), format!("{}+{number}", model.name()));
            // A local volume or a pod is tied to a node by a label that holds its name.
            let hostname = model.metadata.labels.get(HOSTNAME);
            let values = node.metadata.labels.values_mut();
            (values.filter(|it| *it == model.name() || Some(&**it) == hostname))
                .for_each(|it| it.clone_from(&name));
            self.storage.copy_attach_limits(model.name(), &name);
            (node.metadata.name, node.spec.unschedulable) = (name, false);
            (node.spec.taints)
                .retain(|taint| !PASSING_TAINTS.iter().any(|it| taint.key.starts_with(it)));
            node.status.conditions.clear();
            self.nodes.push(node);
            self.journal.push(Undo::Added);
        }
        self.index_nodes();
        let places =
            (first..first + count).flat_map(|node| pods.iter().map(move |pod| (node, *pod)));
        let copy = |(node, pod)| {
            let Resident { name, shape, .. } = self.resident(pod).clone();
            (self.push(shape, &name, node), pod)
        };
        places.map(copy).collect()
    }
}
