//! Everything that the filters read.

use std::collections::HashMap;
use std::sync::Arc;

use prost::Message;

use super::budgets::Budgets;
use super::cache::Cache;
use super::changes::Undo;
use super::domains::Domains;
use super::node_rules;
use super::occupancy::{Load, Nominee, Occupancy, PodId, Presence, Resident, Shape, Size, size};
use super::storage::Storage;
use super::term::{LabelSet, Term};
use crate::model::{
    Amount, Labels, Node, ObjectKey, Pod, ResourceName, Resources, Selector, Version,
};

/// Reasons are worded as in the newest release when nothing shows the cluster's own.
const NEWEST: Version = Version::new(u32::MAX, 0, 0);

/// It can be changed, and put back: see `changes.rs`.
#[derive(Clone)]
pub struct Cluster {
    pub(super) nodes: Vec<Node>,
    pub(super) places: Vec<Place>,
    node_of_slot: Vec<Option<usize>>,
    pub(super) occupancy: Occupancy,
    pub(super) journal: Vec<Undo>,
    domains: Cache<String, Domains>,
    /// By the encoding of a selector and a node affinity.
    labelled: Cache<Vec<u8>, Vec<bool>>,
    /// At first the newest kubelet's, since no kubelet may be newer than its control plane.
    pub version: Version,
    /// Each namespace's labels. `None` until they have been read.
    pub namespaces: Option<HashMap<String, Labels>>,
    pub storage: Storage,
    /// `None` until they have been read.
    pub budgets: Option<Budgets>,
}

/// What is worked out for each node.
#[derive(Clone)]
pub(super) struct Place {
    allocatable: Resources,
    size: Size,
    /// Its place in the occupancy.
    pub slot: usize,
    pub fate: Fate,
}

/// What a scenario has done to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Untouched,
    Drained,
    /// It is to be deleted, so it takes no pod, whatever that tolerates. This adds no taint.
    Emptied,
    Lost,
    Removed,
}

impl Cluster {
    pub fn new(nodes: Vec<Node>, occupancy: Occupancy) -> Self {
        let versions = (nodes.iter())
            .filter_map(|node| Version::parse(&node.status.node_info.kubelet_version));
        let mut cluster = Self {
            version: versions.max().unwrap_or(NEWEST),
            nodes,
            places: Vec::new(),
            node_of_slot: Vec::new(),
            occupancy,
            journal: Vec::new(),
            domains: Cache::default(),
            labelled: Cache::default(),
            namespaces: None,
            storage: Storage::default(),
            budgets: None,
        };
        cluster.index_nodes();
        cluster
    }

    /// Follows nodes that were added to the end of the list, or taken off it.
    pub(super) fn index_nodes(&mut self) {
        for place in self.places.drain(self.nodes.len().min(self.places.len())..) {
            self.node_of_slot[place.slot] = None;
        }
        for (at, node) in self.nodes.iter().enumerate().skip(self.places.len()) {
            let slot = self.occupancy.slot(node.name());
            self.node_of_slot.resize(self.occupancy.loads.len(), None);
            self.node_of_slot[slot] = Some(at);
            let (allocatable, fate) = (node.allocatable(), Fate::Untouched);
            self.places.push(Place {
                size: size(&allocatable),
                allocatable,
                slot,
                fate,
            });
        }
        (self.domains, self.labelled) = Default::default();
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn allocatable(&self, node: usize) -> &Resources {
        &self.places[node].allocatable
    }

    pub fn fate(&self, node: usize) -> Fate {
        self.places[node].fate
    }

    /// Whether a pod that is put there would never run.
    pub fn is_out(&self, node: usize) -> bool {
        matches!(self.fate(node), Fate::Lost | Fate::Removed)
    }

    pub(super) fn takes_pods(&self, node: usize) -> bool {
        matches!(self.fate(node), Fate::Untouched | Fate::Drained)
    }

    /// Whether no scenario has drained or lost it.
    pub fn stays(&self, node: usize) -> bool {
        self.fate(node) == Fate::Untouched
    }

    /// The pods that hold room on a node.
    pub fn pods_on(&self, node: usize) -> impl Iterator<Item = PodId> {
        let all = self.load(node).residents.iter().copied();
        all.filter(|pod| self.presence(*pod) != Presence::Gone)
    }

    /// `None` for a pod whose node has been deleted.
    pub fn node_of(&self, pod: PodId) -> Option<usize> {
        *self.node_of_slot.get(self.resident(pod).slot)?
    }

    pub fn presence(&self, pod: PodId) -> Presence {
        self.resident(pod).presence
    }

    pub fn name_of(&self, pod: PodId) -> &str {
        &self.resident(pod).name
    }

    pub fn key_of(&self, pod: PodId) -> ObjectKey {
        ObjectKey {
            namespace: self.labels_of(&self.resident(pod).shape).namespace.clone(),
            name: self.name_of(pod).to_owned(),
        }
    }

    pub fn shape_of(&mut self, pod: &Pod) -> Shape {
        self.occupancy.shape_of(pod)
    }

    /// Whether some bound pod has a lower priority, and this one may preempt it.
    pub fn is_outranked_by(&self, pod: &Pod) -> bool {
        pod.spec.preemption_policy != "Never"
            && pod.node().is_none()
            && (self.occupancy.lowest_priority)
                .is_some_and(|it| pod.spec.priority.unwrap_or(0) > it)
    }

    /// Whether judging this pod needs [`Self::namespaces`].
    pub fn needs_namespaces(&self, pod: &Pod) -> bool {
        let own = [Term::attracting(pod), Term::repelling(pod)].concat();
        self.occupancy.reads_namespace_labels || own.iter().any(Term::reads_namespace_labels)
    }

    pub(super) fn resident(&self, pod: PodId) -> &Resident {
        &self.occupancy.residents[pod.0]
    }

    pub(super) fn labels_of(&self, shape: &Shape) -> &LabelSet {
        &self.occupancy.groups.all[shape.group].labels
    }

    pub(super) fn load(&self, node: usize) -> &Load {
        &self.occupancy.loads[self.places[node].slot]
    }

    pub fn requested(&self, node: usize) -> &Resources {
        &self.load(node).requested
    }

    pub fn free(&self, node: usize, resource: &ResourceName) -> Amount {
        self.allocatable(node).of(resource) - self.load(node).requested.of(resource)
    }

    /// A quick test, since in a tight cluster a search passes over most nodes for each pod.
    pub(super) fn is_too_full(&self, node: usize, asked: Size) -> bool {
        let (offered, taken) = (&self.places[node].size, &self.load(node).size);
        (0..2).any(|at| asked[at] > 0 && asked[at] > offered[at] - taken[at])
    }

    pub(super) fn domains(&self, key: &str) -> Arc<Domains> {
        self.domains.get_or(key, || Domains::new(&self.nodes, key))
    }

    /// For each node, whether it meets the pod's selector and node affinity. `None` if it has neither.
    pub(super) fn labelled_for(&self, pod: &Pod) -> Option<Arc<Vec<bool>>> {
        let (selector, affinity) = (&pod.spec.node_selector, node_rules::required_affinity(pod));
        if selector.is_empty() && affinity.is_none() {
            return None;
        }
        let mut key = format!("{selector:?}{}", affinity.is_some()).into_bytes();
        key.extend(affinity.map(Message::encode_to_vec).unwrap_or_default());
        let meets = |node| node_rules::unmet_labels(pod, node).is_none();
        Some(
            self.labelled
                .get_or(&key, || self.nodes.iter().map(meets).collect()),
        )
    }

    /// The nominated pods that count against `pod`: see `pkg/scheduler/framework/runtime/framework.go`.
    pub(super) fn nominees(&self, node: usize, pod: &Pod) -> impl Iterator<Item = &Nominee> {
        let (meta, priority) = (&pod.metadata, pod.spec.priority.unwrap_or(0));
        self.load(node).nominees.iter().filter(move |other| {
            other.priority >= priority
                && (other.key.name != meta.name || other.key.namespace != meta.namespace)
        })
    }

    /// The scheduler counts a nominee only while it filters that nominee's node.
    pub(super) fn all_nominees(&self, pod: &Pod) -> impl Iterator<Item = (usize, &Nominee)> {
        let of_node = move |node| self.nominees(node, pod).map(move |other| (node, other));
        let slots = self.occupancy.nominated.iter();
        slots
            .filter_map(|slot| *self.node_of_slot.get(*slot)?)
            .flat_map(of_node)
    }

    /// The groups of pods that all of these terms select.
    pub(super) fn selected(&self, terms: &[Term]) -> Vec<usize> {
        let test = |other: &LabelSet| terms.iter().all(|term| self.selects(term, other));
        let selector = terms.first().and_then(|term| term.selector.as_ref());
        selector.map_or_else(Vec::new, |it| self.occupancy.groups.matching(it, test))
    }

    /// The groups of a namespace's pods that a spread rule counts. An empty selector counts none.
    pub(super) fn counted(&self, namespace: &str, selector: Option<&Selector>) -> Vec<usize> {
        let of = |selector| {
            let test = |other: &LabelSet| other.namespace == namespace && other.matches(selector);
            self.occupancy.groups.matching(selector, test)
        };
        selector
            .filter(|it| !it.0.is_empty())
            .map_or_else(Vec::new, of)
    }

    /// The node of each pod in these groups.
    pub(super) fn bound_pods(&self, groups: &[usize]) -> impl Iterator<Item = (usize, Presence)> {
        (groups.iter()).flat_map(|group| self.on_nodes(&self.occupancy.groups.all[*group].members))
    }

    /// Pods on deleted nodes are left out.
    pub(super) fn on_nodes(&self, pods: &[PodId]) -> impl Iterator<Item = (usize, Presence)> {
        let placed = pods
            .iter()
            .filter_map(|pod| Some((self.node_of(*pod)?, self.presence(*pod))));
        placed.filter(|(_, presence)| *presence != Presence::Gone)
    }

    pub(super) fn selects(&self, term: &Term, pod: &LabelSet) -> bool {
        let selects_namespace = |selector| self.namespace_matches(&pod.namespace, selector);
        (term.selector.as_ref()).is_some_and(|selector| pod.matches(selector))
            && (term.namespaces.contains(&pod.namespace)
                || (term.namespace_selector.as_ref()).is_some_and(selects_namespace))
    }

    fn namespace_matches(&self, namespace: &str, selector: &Selector) -> bool {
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
