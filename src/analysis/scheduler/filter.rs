//! Runs the filters for one pod, in the order of `pkg/scheduler/apis/config/v1/default_plugins.go`.

use std::sync::Arc;

use super::affinity::InterPod;
use super::domains::Domains;
use super::occupancy::{Size, size};
use super::ports::{HostPort, host_ports};
use super::spread::Spread;
use super::storage::Binding;
use super::volumes::Volumes;
use super::{Cluster, Reason, Shortfall, Storage, Unchecked, node_rules};
use crate::model::{Amount, ObjectKey, Pod, ResourceName, Resources, requests};

/// What stops a pod before any node is tried. Gates follow `schedulinggates/scheduling_gates.go`.
pub fn blocker(pod: &Pod, storage: &Storage) -> Option<Reason> {
    let gates = &pod.spec.scheduling_gates;
    if !gates.is_empty() {
        let names = gates.iter().map(|gate| gate.name.clone());
        Some(Reason::Gated(names.collect()))
    } else if node_rules::named_nodes(pod).is_some_and(|names| names.is_empty()) {
        Some(Reason::NodeNamesConflict)
    } else {
        Volumes::of(storage, pod).blocker
    }
}

/// One pod against a whole cluster. Nodes are named by their place in [`Cluster::nodes`].
///
/// Making one looks at the pods that its rules are about. After that, neither a verdict nor
/// placing a replica looks at other pods.
#[derive(Clone)]
pub struct PodFilter<'a> {
    pub cluster: &'a Cluster,
    pub pod: &'a Pod,
    /// In the order in which the scheduler lists shortages, and without zeros.
    asked: Resources,
    size: Size,
    ports: Vec<HostPort>,
    /// The only nodes that the pod's affinity names, if it names any.
    named: Option<Vec<&'a str>>,
    pub(super) labelled: Option<Arc<Vec<bool>>>,
    blocker: Option<Reason>,
    pub(super) volumes: Volumes<'a>,
    pub(super) spread: Vec<Spread>,
    pub(super) inter_pod: InterPod<'a>,
    /// Replicas placed so far, by node. It is empty until the first is.
    placed: Vec<usize>,
}

impl<'a> PodFilter<'a> {
    /// `pod` is as admission leaves it. It may be one of the cluster's own Pending pods.
    pub fn new(cluster: &'a Cluster, pod: &'a Pod) -> Self {
        let mut asked = requests::held(pod);
        asked.retain(|entry| entry.value > 0);
        asked.sort_by_key(|entry| (entry.name != ResourceName::Pods, entry.name.clone()));
        let labelled = cluster.labelled_for(pod);
        Self {
            cluster,
            pod,
            size: size(&asked),
            asked,
            ports: host_ports(pod).collect(),
            named: node_rules::named_nodes(pod),
            blocker: blocker(pod, &cluster.storage),
            volumes: Volumes::of(&cluster.storage, pod),
            spread: Spread::all(cluster, pod, labelled.as_ref().map(|it| &it[..])),
            labelled,
            inter_pod: InterPod::new(cluster, pod),
            placed: Vec::new(),
        }
    }

    /// What the pod needs of a node, its one pod slot included.
    pub fn asked(&self) -> &Resources {
        &self.asked
    }

    /// What stops the pod before any node is looked at. It is also every node's verdict.
    pub fn blocker(&self) -> Option<&Reason> {
        self.blocker.as_ref()
    }

    /// The reasons of the first filter that refuses the node, and none when the pod fits there.
    /// Only the resource filter gives more than one.
    pub fn verdict(&self, node: usize) -> Vec<Reason> {
        if let Some(reason) = self.before_resources(node).next() {
            return vec![reason];
        }
        let mut reasons = self.shortages(node);
        if reasons.is_empty() {
            reasons.extend(self.after_resources(node));
        }
        reasons
    }

    /// Whether the verdict is empty, on a node where the pod would run. The cheap tests come first.
    pub fn passes(&self, node: usize) -> bool {
        self.has_labels(node)
            && self.cluster.takes_pods(node)
            && !self.cluster.is_too_full(node, self.size)
            && self.topology_allows(node)
            && (self.asked.iter()).all(|it| it.value <= self.free(node, &it.name))
            && self.before_resources(node).next().is_none()
            && self.volume_refusal(node).is_none()
    }

    pub fn passes_somewhere(&self) -> bool {
        (0..self.cluster.nodes().len()).any(|node| self.passes(node))
    }

    /// Whether its volumes can be used from the node, or from an empty one like it.
    pub fn reaches_volumes(&self, node: usize) -> bool {
        self.volume_refusal(node)
            .is_none_or(|it| it.is_about_other_pods())
    }

    /// What would still refuse the node if it had room.
    pub fn apart_from_resources(&self, node: usize) -> Option<Reason> {
        self.before_resources(node)
            .next()
            .or_else(|| self.after_resources(node))
    }

    /// What every filter has against the node, where the scheduler stops at the first.
    pub(super) fn obstacles(&self, node: usize) -> Vec<Reason> {
        (self.before_resources(node).chain(self.shortages(node)))
            .chain(self.volume_refusal(node))
            .chain(self.spread.iter().filter_map(|spread| spread.refusal(node)))
            .chain(self.inter_pod.refusal(node))
            .collect()
    }

    /// The same filter for a pod of another size. Every amount must be positive.
    pub fn asking(&self, asked: Resources) -> Self {
        Self {
            size: size(&asked),
            asked,
            ..self.clone()
        }
    }

    /// `NodeShouldRunDaemonPod` in `pkg/controller/daemon/daemon_controller.go`.
    pub fn is_eligible(&self, at: usize) -> bool {
        let node = &self.cluster.nodes()[at];
        self.pod.node().is_none_or(|name| name == node.name())
            && node_rules::untolerated(self.pod, node).next().is_none()
            && self.has_labels(at)
    }

    /// Whether the node meets the pod's selector and node affinity.
    pub fn has_labels(&self, node: usize) -> bool {
        self.labelled.as_ref().is_none_or(|it| it[node])
    }

    /// The part of the selector or node affinity that no node matches.
    pub fn unmatched(&self) -> String {
        node_rules::unmatched(self.pod, self.cluster.nodes())
    }

    /// What is left of a resource for this pod. Negative on an overcommitted node.
    pub fn free(&self, node: usize, resource: &ResourceName) -> Amount {
        let nominees = self.cluster.nominees(node, self.pod);
        let nominated: Amount = nominees.map(|other| other.held.of(resource)).sum();
        let own = self.asked.of(resource) * self.placed(node) as Amount;
        self.cluster.free(node, resource) - nominated - own
    }

    /// How many more replicas the node takes, before the rules that tie it to other nodes.
    pub fn capacity(&self, node: usize) -> usize {
        if self.before_resources(node).next().is_some()
            || self.volume_refusal(node).is_some()
            || self.inter_pod.refusal(node).is_some()
        {
            return 0;
        }
        let by_room = self.asked.iter();
        let by_room = by_room.map(|entry| self.free(node, &entry.name).max(0) / entry.value);
        let by_room = by_room.min().unwrap_or(0).min(u32::MAX.into()) as usize;
        if self.ports.is_empty() && !self.inter_pod.is_one_to_a_node(node) {
            by_room
        } else {
            by_room.min(1)
        }
    }

    /// Whether the rules that tie nodes together let a replica on this one now. It is cheap.
    pub fn topology_allows(&self, node: usize) -> bool {
        !(self.has_placed() && self.volumes.is_exclusive())
            && self.spread.iter().all(|spread| spread.allows(node))
            && self.inter_pod.allows(node)
    }

    /// For each rule by which a replica on one node affects another node, its domains.
    pub fn ties(&self) -> Vec<&Domains> {
        let spread = self.spread.iter().filter_map(Spread::tie);
        spread.chain(self.inter_pod.ties()).collect()
    }

    /// Whether the order of placement can change the count. It cannot under one rule that treats a
    /// domain's nodes alike.
    pub fn order_matters(&self) -> bool {
        self.ties().len() > 1
            || self.inter_pod.starts_a_group()
            || self.spread.iter().any(Spread::is_uneven)
    }

    /// Whether a replica on one node changes the verdict on another.
    pub fn replicas_interact(&self) -> bool {
        !self.ties().is_empty() || self.inter_pod.starts_a_group() || self.volumes.is_exclusive()
    }

    /// Counts replicas as running on the node, for later verdicts of this filter.
    pub fn place(&mut self, node: usize, replicas: usize) {
        if replicas > 0 {
            self.placed.resize(self.cluster.nodes().len(), 0);
            self.placed[node] += replicas;
            for spread in &mut self.spread {
                spread.place(node, replicas);
            }
            self.inter_pod.place(node);
        }
    }

    pub fn placed(&self, node: usize) -> usize {
        self.placed.get(node).copied().unwrap_or(0)
    }

    fn has_placed(&self) -> bool {
        !self.placed.is_empty()
    }

    pub(super) fn bindings(&self, node: usize) -> Vec<(ObjectKey, Binding)> {
        self.volumes
            .bindings(self.cluster, node)
            .unwrap_or_default()
    }

    /// What the pod uses that kres cannot judge.
    pub fn unchecked(&self) -> Vec<Unchecked> {
        let own = Unchecked::all(self.cluster, self.pod);
        [own, self.volumes.unchecked.clone()].concat()
    }

    fn before_resources(&self, at: usize) -> impl Iterator<Item = Reason> {
        let node = &self.cluster.nodes()[at];
        let is_left_out = (self.named.as_ref()).is_some_and(|names| !names.contains(&node.name()));
        (self.blocker.iter().cloned())
            .chain(is_left_out.then_some(Reason::NotNamed))
            .chain(node_rules::refusals(
                self.pod,
                node,
                self.has_labels(at),
                self.cluster.version,
            ))
            .chain(self.taken_port(at).cloned().map(Reason::Port))
    }

    fn taken_port(&self, node: usize) -> Option<&HostPort> {
        self.ports.iter().find(|wanted| {
            let nominated = self.cluster.nominees(node, self.pod);
            let mut taken = (self.cluster.load(node).ports.iter())
                .chain(nominated.flat_map(|other| &other.ports));
            self.placed(node) > 0 || taken.any(|port| port.conflicts_with(wanted))
        })
    }

    /// Follows `fitsRequest` in `noderesources/fit.go`.
    fn shortages(&self, node: usize) -> Vec<Reason> {
        let shortages = self.asked.iter().filter_map(|entry| {
            let (asked, free) = (entry.value, self.free(node, &entry.name));
            (asked > free).then(|| Shortfall {
                resource: entry.name.clone(),
                asked,
                free,
            })
        });
        shortages.map(Reason::Insufficient).collect()
    }

    fn volume_refusal(&self, node: usize) -> Option<Reason> {
        self.volumes.refusal(self.cluster, node, self.has_placed())
    }

    fn after_resources(&self, node: usize) -> Option<Reason> {
        self.volume_refusal(node)
            .or_else(|| self.spread.iter().find_map(|spread| spread.refusal(node)))
            .or_else(|| self.inter_pod.refusal(node))
    }
}
