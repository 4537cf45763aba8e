//! The node table: requests against usage, per node.

mod findings;
pub mod groups;
mod rows;
mod tally;

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

pub use self::findings::unscheduled;
pub use self::rows::{Figures, NodeRow, Slots, Total};
pub use self::tally::{PodSum, Tally};
use super::finding::Finding;
use super::listing::Listing;
use super::outside_pods::{self, BusyNodes, Coverage, NodeUsage};
use super::report::Report;
use crate::model::sampled::{Peaks, Window};
use crate::model::text::{count, join_some};
use crate::model::{Message, Node, Origin, ResourceName, Resources, Selector};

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

pub fn report(inputs: &NodeTableInputs, selector: &Selector, listing: &Listing) -> Report<Nodes> {
    let NodeSelection {
        mut rows,
        extras,
        mut notes,
        ..
    } = inputs.select(selector, listing);
    listing.sort(&mut rows);
    let findings = findings::of_nodes(&rows, inputs.tally, |name| inputs.outside_pods(name));
    let (_, unchecked) = outside_pods::busiest(inputs.nodes, inputs.usage, selector);
    notes.extend(unchecked.filter(|_| inputs.peaks.is_none()));
    let body = Nodes {
        total: Total::new(&rows, &extras),
        omitted: listing.cut(&mut rows),
        nodes: rows,
        unscheduled_pods: inputs.tally.unscheduled,
        peak: inputs.peaks.map(|peaks| peaks.window),
    };
    Report::new(inputs.origin.clone(), body).with(findings, notes)
}

/// The nodes and resources that were asked for, and what there is to say about that choice.
struct NodeSelection<'a> {
    nodes: Vec<&'a Node>,
    rows: Vec<NodeRow>,
    extras: BTreeSet<ResourceName>,
    notes: Vec<Message>,
}

impl NodeTableInputs<'_> {
    fn select(&self, selector: &Selector, listing: &Listing) -> NodeSelection<'_> {
        let is_selected = |node: &&Node| selector.matches(&node.metadata.labels);
        let nodes: Vec<_> = self.nodes.iter().filter(is_selected).collect();
        let empty = PodSum::default();
        let sum = |node: &Node| self.tally.by_node.get(node.name()).unwrap_or(&empty);
        let mut present = BTreeSet::new();
        for node in &nodes {
            let (offered, requested) = (node.status.allocatable.iter(), sum(node).requests.iter());
            present.extend(offered.filter(|it| it.value.units() > 0).map(|it| &it.name));
            present.extend(requested.filter(|it| it.value > 0).map(|it| &it.name));
        }
        let extras = listing.resources.choose(present.iter().copied());
        let mut notes = Vec::from_iter(self.pods_of_unlisted_nodes());
        if nodes.is_empty() && !self.nodes.is_empty() {
            let all = count(self.nodes.len(), "node");
            notes.push(format!("the selector matches none of the {all}.").into());
        }
        let offered = join_some(&Vec::from_iter(present.iter().map(|it| it.as_str())), 12);
        for name in extras
            .iter()
            .filter(|it| !nodes.is_empty() && !present.contains(it))
        {
            notes.push(format!("no node offers {name}. They offer {offered}.").into());
        }
        let row = |node: &&Node| {
            let peak = self.peaks.map(|peaks| peaks.of.get(node.name()));
            NodeRow::new(node, sum(node), self.usage.of(node), peak, &extras)
        };
        NodeSelection {
            rows: nodes.iter().map(row).collect(),
            nodes,
            extras,
            notes,
        }
    }

    fn pods_of_unlisted_nodes(&self) -> Option<Message> {
        let listed: HashSet<&str> = self.nodes.iter().map(Node::name).collect();
        let sums = self.tally.by_node.iter();
        let unlisted = sums.filter(|(name, _)| !listed.contains(name.as_str()));
        let (mut names, pods): (Vec<_>, Vec<_>) =
            unlisted.map(|(name, sum)| (name, sum.pods())).unzip();
        names.sort();
        let (pods, nodes) = (count(pods.iter().sum(), "pod"), join_some(&names, 3));
        let note =
            format!("no row counts {pods} bound to {nodes}, which the node list does not have.");
        (!names.is_empty()).then(|| note.into())
    }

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
