//! Pods that arrive together, and the rules by which they bear on each other.

use std::collections::{BTreeSet, HashMap};

use super::occupancy::Shape;
use super::term::{Term, narrowed};
use super::{Cluster, spread};
use crate::model::{Pod, Resources};

/// Pods of one template.
pub struct Arrival<'a> {
    pub pod: &'a Pod,
    pub shape: &'a Shape,
    pub count: usize,
    /// One on each of these nodes, as a DaemonSet's.
    pub nodes: Option<&'a [usize]>,
}

impl Arrival<'_> {
    pub(super) fn held(&self) -> &Resources {
        self.shape.held()
    }
}

/// How the other arrivals bear on one.
#[derive(Clone, Default)]
pub struct Relations {
    /// Those that it cannot share a node with.
    pub excluding: BTreeSet<usize>,
    /// Those of which one pod can close a node to it by a spread rule.
    pub crowding: BTreeSet<usize>,
    /// Anti-affinity between it and another can close a whole domain.
    pub is_repelled_widely: bool,
    /// Another counts in its spread over domains.
    pub shares_spread: bool,
    /// Another can meet its affinity.
    pub needs_other: bool,
}

pub fn relations(cluster: &Cluster, arrivals: &[Arrival]) -> Vec<Relations> {
    let mut by_group: HashMap<usize, Vec<usize>> = HashMap::new();
    for (at, arrival) in arrivals.iter().enumerate() {
        by_group.entry(arrival.shape.group).or_default().push(at);
    }
    let among = |groups: Vec<usize>| {
        Vec::from_iter(
            groups
                .iter()
                .filter_map(|it| by_group.get(it))
                .flatten()
                .copied(),
        )
    };
    let with_ports = Vec::from_iter(
        (0..arrivals.len()).filter(|at| !arrivals[*at].shape.footprint.ports.is_empty()),
    );
    let mut all = vec![Relations::default(); arrivals.len()];
    for (at, Arrival { pod, shape, .. }) in arrivals.iter().enumerate() {
        for term in Term::repelling(pod) {
            let is_per_node = cluster.domains(&term.key).are_single_nodes();
            for other in among(cluster.selected(std::slice::from_ref(&term))) {
                for (one, other) in [(at, other), (other, at)] {
                    all[one].excluding.extend(is_per_node.then_some(other));
                    all[one].is_repelled_widely |= !is_per_node && one != other;
                }
            }
        }
        all[at].needs_other = among(cluster.selected(&Term::attracting(pod)))
            .iter()
            .any(|it| *it != at);
        for rule in spread::required(pod) {
            let selector = narrowed(&rule.label_selector, &rule.match_label_keys, &[], pod);
            let counted = among(cluster.counted(&pod.metadata.namespace, selector.as_ref()));
            match cluster.domains(&rule.topology_key).are_single_nodes() {
                true => all[at].crowding.extend(counted),
                false => all[at].shares_spread |= counted.iter().any(|it| *it != at),
            }
        }
        for port in &shape.footprint.ports {
            let takes_it = |other: &&usize| {
                arrivals[**other]
                    .shape
                    .footprint
                    .ports
                    .iter()
                    .any(|it| it.conflicts_with(port))
            };
            all[at].excluding.extend(with_ports.iter().filter(takes_it));
        }
    }
    all
}
