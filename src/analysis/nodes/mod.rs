//! The node table: requests against usage, per node.

mod findings;
pub mod groups;
mod tally;

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

pub use self::findings::unscheduled;
pub use self::tally::{PodSum, Tally};
use super::finding::Finding;
use super::listing::{Listing, PerResource, SortFigures, Sortable};
use super::node_state;
use super::outside_pods::{self, BusyNodes, Coverage, NodeUsage};
use super::report::Report;
use crate::model::sampled::{Peak, Peaks, Window};
use crate::model::text::{count, join_some};
use crate::model::units::Share;
use crate::model::{Amount, Message, Node, Origin, ResourceName, Resources, Selector};

/// All that the node table is made from.
pub struct NodeTableInputs<'a> {
    pub origin: Origin,
    pub nodes: &'a [Node],
    pub tally: &'a Tally,
    pub usage: &'a NodeUsage,
    pub peaks: Option<&'a Peaks<String, Resources>>,
    pub busy: &'a BusyNodes,
    pub coverage: Coverage,
}

impl NodeTableInputs<'_> {
    fn outside_pods(&self, name: &str) -> Option<Vec<Finding>> {
        let pods = self.busy.pods.get(name)?;
        let node = self.nodes.iter().find(|node| node.name() == name)?;
        let (usage, samples) = (self.usage.of(node)?, &self.busy.samples);
        Some(outside_pods::findings(
            node,
            usage,
            pods,
            samples,
            self.coverage,
        ))
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Nodes {
    pub nodes: Vec<NodeRow>,
    /// Over every selected node, those that `--top` left out included.
    pub total: Total,
    pub omitted: usize,
    #[serde(rename = "unscheduledPods")]
    pub unscheduled_pods: usize,
    #[serde(rename = "peakSeconds", skip_serializing_if = "Option::is_none")]
    pub peak: Option<Window>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NodeRow {
    pub name: String,
    #[serde(flatten)]
    pub figures: PerResource<Figures>,
    pub pod_slots: Slots,
    /// `None` when the node has never reported.
    pub ready: Option<bool>,
    pub cordoned: bool,
    /// The node's conditions that are true and should not be.
    pub pressure: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Total {
    pub node_count: usize,
    /// Nodes that `used` leaves out.
    pub unsampled_nodes: usize,
    #[serde(flatten)]
    pub figures: PerResource<Figures>,
    pub pod_slots: Slots,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Figures {
    pub allocatable: Amount,
    pub requests: Amount,
    pub limits: Amount,
    pub used: Option<Amount>,
    #[serde(skip_serializing_if = "Peak::is_unasked")]
    pub peak: Peak,
    pub free: Amount,
    /// Some container has no limit, so `limits` is not a ceiling.
    pub unlimited: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Slots {
    pub allocatable: Amount,
    pub used: Amount,
    pub free: Amount,
}

impl Figures {
    pub fn requested_share(&self) -> Option<Share> {
        Share::new(self.requests, self.allocatable)
    }

    /// What the table shows as usage.
    pub fn shown(&self) -> Option<Amount> {
        self.peak.or_used(self.used)
    }

    pub fn used_share(&self) -> Option<Share> {
        Share::new(self.shown()?, self.allocatable)
    }

    fn plus(self, other: &Self) -> Self {
        Self {
            allocatable: self.allocatable + other.allocatable,
            requests: self.requests + other.requests,
            limits: self.limits + other.limits,
            used: self
                .used
                .into_iter()
                .chain(other.used)
                .reduce(|sum, used| sum + used),
            peak: self.peak.plus(other.peak),
            free: self.free + other.free,
            unlimited: self.unlimited || other.unlimited,
        }
    }

    fn rank(&self) -> SortFigures {
        SortFigures {
            requests: self.requests,
            used: self.shown(),
            allocatable: Some(self.allocatable),
        }
    }
}

impl NodeRow {
    fn new(node: &Node, cluster: &NodeTableInputs, extras: &BTreeSet<ResourceName>) -> Self {
        let empty = PodSum::default();
        let sum = cluster.tally.by_node.get(node.name()).unwrap_or(&empty);
        let (offered, usage) = (node.allocatable(), cluster.usage.of(node));
        let figures = |resource: &ResourceName| Figures {
            allocatable: offered.of(resource),
            requests: sum.requests.of(resource),
            limits: sum.limits.of(resource),
            used: usage.and_then(|usage| usage.get(resource)),
            peak: Peak::new(cluster.peaks, |peaks| {
                peaks.of.get(node.name())?.get(resource)
            }),
            free: (offered.of(resource) - sum.requests.of(resource)).max(0),
            unlimited: sum.unlimited.of(resource) > 0,
        };
        let Figures {
            allocatable,
            requests,
            free,
            ..
        } = figures(&ResourceName::Pods);

        Self {
            name: node.name().to_owned(),
            figures: PerResource::new(extras, figures),
            pod_slots: Slots {
                allocatable,
                used: requests,
                free,
            },
            ready: node.is_ready(),
            cordoned: node.spec.unschedulable,
            pressure: node_state::faults(node),
        }
    }
}

impl Sortable for NodeRow {
    fn label(&self) -> String {
        self.name.clone()
    }

    fn rank(&self, resource: &ResourceName) -> SortFigures {
        self.figures.of(resource).rank()
    }
}

impl Total {
    fn new(rows: &[NodeRow], extras: &BTreeSet<ResourceName>) -> Self {
        let slots =
            |figure: fn(&Slots) -> Amount| rows.iter().map(|row| figure(&row.pod_slots)).sum();
        Self {
            node_count: rows.len(),
            unsampled_nodes: rows
                .iter()
                .filter(|row| row.figures.cpu.shown().is_none())
                .count(),
            figures: PerResource::new(extras, |resource| {
                rows.iter()
                    .map(|row| row.figures.of(resource))
                    .fold(Figures::default(), Figures::plus)
            }),
            pod_slots: Slots {
                allocatable: slots(|slots| slots.allocatable),
                used: slots(|slots| slots.used),
                free: slots(|slots| slots.free),
            },
        }
    }
}

pub fn report(cluster: &NodeTableInputs, selector: &Selector, listing: &Listing) -> Report<Nodes> {
    let selection = NodeSelection::new(cluster, selector, listing);
    let mut rows: Vec<_> = selection
        .nodes
        .iter()
        .map(|node| NodeRow::new(node, cluster, &selection.extras))
        .collect();
    listing.sort(&mut rows);
    let findings = findings::of_nodes(&rows, cluster.tally, |name| cluster.outside_pods(name));
    let total = Total::new(&rows, &selection.extras);
    let mut notes = selection.notes;
    let omitted = listing.cut(&mut rows, "node", &mut notes);
    let (_, unchecked) = outside_pods::busiest(cluster.nodes, cluster.usage, selector);
    let notes =
        (notes.into_iter().map(Message::from)).chain(unchecked.filter(|_| cluster.peaks.is_none()));
    let body = Nodes {
        nodes: rows,
        total,
        omitted,
        unscheduled_pods: cluster.tally.unscheduled,
        peak: cluster.peaks.map(|peaks| peaks.window),
    };
    Report::new(cluster.origin.clone(), body).with(findings, notes)
}

/// The nodes and resources that were asked for, and what there is to say about that choice.
struct NodeSelection<'a> {
    nodes: Vec<&'a Node>,
    extras: BTreeSet<ResourceName>,
    notes: Vec<String>,
}

impl<'a> NodeSelection<'a> {
    fn new(cluster: &NodeTableInputs<'a>, selector: &Selector, listing: &Listing) -> Self {
        let nodes: Vec<_> = cluster
            .nodes
            .iter()
            .filter(|node| selector.matches(&node.metadata.labels))
            .collect();
        let offered = nodes
            .iter()
            .flat_map(|node| &node.status.allocatable)
            .filter(|entry| entry.value.units() > 0);
        let sums = nodes
            .iter()
            .filter_map(|node| cluster.tally.by_node.get(node.name()));
        let requested = sums
            .flat_map(|sum| &sum.requests)
            .filter(|entry| entry.value > 0);
        let present: BTreeSet<_> = offered
            .map(|entry| &entry.name)
            .chain(requested.map(|entry| &entry.name))
            .collect();
        let extras = listing.resources.choose(present.iter().copied());

        let mut notes = Vec::from_iter(homeless_pods_note(cluster));
        if nodes.is_empty() && !cluster.nodes.is_empty() {
            notes.push(format!(
                "the selector matches none of the {}.",
                count(cluster.nodes.len(), "node")
            ));
        }
        for name in extras
            .iter()
            .filter(|name| !nodes.is_empty() && !present.contains(name))
        {
            let present: Vec<_> = present.iter().map(|name| name.as_str()).collect();
            notes.push(format!(
                "no node offers {name}. They offer {}.",
                join_some(&present, 12)
            ));
        }
        Self {
            nodes,
            extras,
            notes,
        }
    }
}

fn homeless_pods_note(cluster: &NodeTableInputs) -> Option<String> {
    let listed: HashSet<&str> = cluster.nodes.iter().map(Node::name).collect();
    let unlisted = cluster
        .tally
        .by_node
        .iter()
        .filter(|(name, _)| !listed.contains(name.as_str()));
    let (mut names, pods): (Vec<&String>, Vec<usize>) =
        unlisted.map(|(name, sum)| (name, sum.pods())).unzip();
    names.sort();
    (!names.is_empty()).then(|| {
        let pods = count(pods.iter().sum(), "pod");
        format!(
            "no row counts {pods} bound to {}, which the node list does not have.",
            join_some(&names, 3)
        )
    })
}
