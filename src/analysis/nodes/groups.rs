//! Nodes totalled by the value of a label: pools, zones or instance types.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{NodeRow, NodeSelection, NodeTableInputs, Total, findings};
use crate::analysis::listing::{Footprint, Listing, Sortable};
use crate::analysis::report::Report;
use crate::analysis::suggest;
use crate::model::sampled::Window;
use crate::model::text::join_and;
use crate::model::{Amount, Node, ResourceName, Selector};

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct NodeGroups {
    pub label: String,
    pub groups: Vec<NodeGroup>,
    pub total: Total,
    pub omitted: usize,
    #[serde(rename = "peakSeconds", skip_serializing_if = "Option::is_none")]
    pub peak: Option<Window>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NodeGroup {
    /// The label's value, or `None` for the nodes that lack the label.
    pub name: Option<String>,
    #[serde(flatten)]
    pub total: Total,
    /// `None` when no node of the group takes new pods.
    pub largest_pod: Option<LargestPod>,
}

/// Free room does not add up across nodes, and the most cpu and the most memory may be on two.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct LargestPod {
    pub by_cpu: Room,
    pub by_memory: Room,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Room {
    pub node: String,
    pub cpu: Amount,
    pub memory: Amount,
}

impl NodeGroup {
    pub fn shown_name(&self) -> &str {
        shown_value(self.name.as_deref())
    }
}

/// Of a label, which may be missing or empty.
pub fn shown_value(value: Option<&str>) -> &str {
    match value {
        None => "(no label)",
        Some("") => "(empty)",
        Some(name) => name,
    }
}

impl Sortable for NodeGroup {
    fn label(&self) -> String {
        self.name.clone().unwrap_or_default()
    }

    fn footprint(&self, resource: &ResourceName) -> (Footprint, Option<Amount>) {
        self.total.figures.of(resource).sized()
    }
}

pub fn report(
    cluster: &NodeTableInputs,
    label: &str,
    selector: &Selector,
    listing: &Listing,
) -> Report<NodeGroups> {
    let NodeSelection {
        nodes,
        rows,
        extras,
        mut notes,
    } = cluster.select(selector, listing);
    let mut members: BTreeMap<Option<&String>, Vec<NodeRow>> = BTreeMap::new();
    for (node, row) in nodes.iter().zip(&rows) {
        let value = node.metadata.labels.get(label);
        members.entry(value).or_default().push(row.clone());
    }
    if !nodes.is_empty() && members.keys().all(Option::is_none) {
        notes.push(no_such_label(label, &nodes).into());
    }
    let group = |(name, rows): (Option<&String>, Vec<NodeRow>)| NodeGroup {
        name: name.cloned(),
        total: Total::new(&rows, &extras),
        largest_pod: largest_pod(&rows),
    };
    let mut groups: Vec<_> = members.into_iter().map(group).collect();
    groups.sort_by_key(|group| group.name.is_none());
    listing.sort(&mut groups);
    let omitted = listing.cut(&mut groups);
    let body = NodeGroups {
        label: label.to_owned(),
        peak: cluster.peaks.map(|peaks| peaks.window),
        groups,
        total: Total::new(&rows, &extras),
        omitted,
    };
    Report::new(cluster.origin.clone(), body)
        .with(findings::of_nodes(&rows, cluster.tally, |_| None), notes)
}

fn largest_pod(rows: &[NodeRow]) -> Option<LargestPod> {
    let is_open =
        |row: &&NodeRow| row.ready != Some(false) && !row.cordoned && row.pod_slots.free > 0;
    let room = |row: &NodeRow| Room {
        node: row.name.clone(),
        cpu: row.figures.cpu.free,
        memory: row.figures.memory.free,
    };
    let open = || rows.iter().rev().filter(is_open).map(room);
    Some(LargestPod {
        by_cpu: open().max_by_key(|room| (room.cpu, room.memory))?,
        by_memory: open().max_by_key(|room| (room.memory, room.cpu))?,
    })
}

fn no_such_label(label: &str, nodes: &[&Node]) -> String {
    let keys = nodes.iter().flat_map(|node| node.metadata.labels.keys());
    let keys = Vec::from_iter(BTreeSet::from_iter(keys.map(String::as_str)));
    match suggest::closest(label, &keys) {
        closest if closest.is_empty() => format!("no node has the label {label}."),
        closest => format!(
            "no node has the label {label}. The closest are {}.",
            join_and(&closest)
        ),
    }
}
