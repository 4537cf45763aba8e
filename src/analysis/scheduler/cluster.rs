//! Everything that the filters read.

use std::collections::HashMap;

use super::affinity::Term;
use super::node_rules::HostPort;
use super::occupancy::{BoundPod, LabelSet, Nominee, Occupancy};
use super::volumes::Storage;
use crate::model::{Amount, Labels, Node, Pod, ResourceName, Resources, Selector, Version};

/// Reasons are worded as in the newest release when nothing shows the cluster's own.
const NEWEST: Version = Version::new(u32::MAX, 0, 0);

pub struct Cluster {
    nodes: Vec<Node>,
    allocatable: Vec<Resources>,
    /// For each node its slot in the occupancy, and the way back.
    slots: Vec<usize>,
    node_of_slot: Vec<Option<usize>>,
    pub(super) occupancy: Occupancy,
    /// At first the newest kubelet's, since no kubelet may be newer than its control plane.
    pub version: Version,
    /// Each namespace's labels. `None` until they have been read.
    pub namespaces: Option<HashMap<String, Labels>>,
    pub storage: Storage,
}

impl Cluster {
    pub fn new(nodes: Vec<Node>, mut occupancy: Occupancy) -> Self {
        let slots: Vec<usize> = (nodes.iter())
            .map(|node| occupancy.slot(node.name()))
            .collect();
        let mut node_of_slot = vec![None; occupancy.loads.len()];
        for (node, slot) in slots.iter().enumerate() {
            node_of_slot[*slot] = Some(node);
        }
        let versions = (nodes.iter())
            .filter_map(|node| Version::parse(&node.status.node_info.kubelet_version));
        Self {
            version: versions.max().unwrap_or(NEWEST),
            allocatable: nodes.iter().map(Node::allocatable).collect(),
            nodes,
            slots,
            node_of_slot,
            occupancy,
            namespaces: None,
            storage: Storage::default(),
        }
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn allocatable(&self, node: usize) -> &Resources {
        &self.allocatable[node]
    }

    /// Counts replicas of a pod as running on a node, for later attempts.
    pub fn bind(&mut self, pod: &Pod, node: usize, replicas: usize) {
        if replicas > 0 {
            self.occupancy.seat(pod, self.slots[node], replicas);
        }
    }

    /// Whether judging this pod needs [`Self::namespaces`].
    pub fn needs_namespaces(&self, pod: &Pod) -> bool {
        let own = [Term::attracting(pod), Term::repelling(pod)].concat();
        self.occupancy.reads_namespace_labels || own.iter().any(Term::reads_namespace_labels)
    }

    pub(super) fn free(&self, node: usize, resource: &ResourceName) -> Amount {
        let load = &self.occupancy.loads[self.slots[node]];
        self.allocatable[node].of(resource) - load.requested.of(resource)
    }

    pub(super) fn ports(&self, node: usize) -> &[HostPort] {
        &self.occupancy.loads[self.slots[node]].ports
    }

    /// The pods whose room on this node the scheduler keeps from `pod`.
    pub(super) fn nominees(&self, node: usize, pod: &Pod) -> impl Iterator<Item = &Nominee> {
        let (meta, priority) = (&pod.metadata, pod.spec.priority.unwrap_or(0));
        let nominees = self.occupancy.loads[self.slots[node]].nominees.iter();
        nominees.filter(move |other| {
            other.priority >= priority
                && (other.key.name != meta.name || other.key.namespace != meta.namespace)
        })
    }

    /// The scheduler counts a nominee only while it filters that nominee's node.
    pub(super) fn all_nominees(&self, pod: &Pod) -> impl Iterator<Item = (usize, &Nominee)> {
        let of_node = move |node| self.nominees(node, pod).map(move |other| (node, other));
        (0..self.nodes.len()).flat_map(of_node)
    }

    /// The node and seat of each pod whose look passes the test. Pods on deleted nodes have none.
    pub(super) fn seats(
        &self,
        test: impl Fn(&LabelSet) -> bool,
    ) -> impl Iterator<Item = (usize, BoundPod)> {
        let groups = self.occupancy.groups.iter();
        groups
            .filter(move |(look, _)| test(look))
            .flat_map(|(_, seats)| self.on_nodes(seats))
    }

    pub(super) fn on_nodes(&self, seats: &[BoundPod]) -> impl Iterator<Item = (usize, BoundPod)> {
        (seats.iter()).filter_map(|seat| Some((self.node_of_slot[seat.slot]?, *seat)))
    }

    pub(super) fn namespace_matches(&self, namespace: &str, selector: &Selector) -> bool {
        if selector.0.is_empty() {
            return true;
        }
        match self.namespaces.as_ref().and_then(|all| all.get(namespace)) {
            Some(labels) => selector.matches(labels),
            // The server gives every namespace this one label.
            None => {
                let name = ("kubernetes.io/metadata.name".into(), namespace.into());
                selector.matches(&Labels::from([name]))
            }
        }
    }
}
