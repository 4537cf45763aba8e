//! What the scheduler's message leaves out: which nodes refuse a pod, why, and by how much.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::analysis::scheduler::{Cluster, Miss, PodFilter, Reason};
use crate::model::requests;
use crate::model::units::{need, precise};
use crate::model::{Amount, Message, ObjectKey, Pod, ResourceName, Resources};

const MAX_NEIGHBOURS: usize = 5;

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    /// The nodes that would take the pod now.
    pub fits_on: Vec<String>,
    /// The other nodes, grouped by reason. The largest group is first.
    pub refused: Vec<Refused>,
    /// Of the nodes that lack nothing but room, the one that lacks the least.
    pub nearest: Option<Nearest>,
    /// The scheduler refused the pod for a reason that kres cannot test on `fits_on`.
    #[serde(skip)]
    pub is_in_doubt: bool,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Refused {
    /// The scheduler's own strings.
    pub reasons: Vec<String>,
    pub detail: String,
    /// The nearest miss first.
    pub nodes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Nearest {
    pub node: String,
    pub short: Vec<Shortage>,
    /// The pods there that request the most of the first short resource.
    pub largest: Vec<Neighbour>,
    /// The requests with which it would take the pod.
    #[serde(skip)]
    pub smaller: Option<Resources>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Shortage {
    pub resource: ResourceName,
    pub asked: Amount,
    /// Negative on an overcommitted node.
    pub free: Amount,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Neighbour {
    #[serde(flatten)]
    pub pod: ObjectKey,
    pub requests: Amount,
    pub used: Option<Amount>,
    pub idle: Option<Amount>,
}

fn shortages(verdict: &[Reason]) -> impl Iterator<Item = Shortage> {
    verdict.iter().filter_map(|reason| match reason {
        Reason::Short {
            resource,
            asked,
            free,
        } => Some(Shortage {
            resource: resource.clone(),
            asked: *asked,
            free: *free,
        }),
        _ => None,
    })
}

impl Placement {
    pub(super) fn new(cluster: &Cluster, attempt: &PodFilter) -> Self {
        let nodes = 0..cluster.nodes().len();
        let verdicts: Vec<Vec<Reason>> = nodes.map(|node| attempt.verdict(node)).collect();
        let misses: Vec<Miss> = (0..verdicts.len()).map(|node| attempt.miss(node)).collect();
        let name = |node: usize| cluster.nodes()[node].name().to_owned();
        let mut groups: BTreeMap<Vec<String>, Vec<usize>> = BTreeMap::new();
        for (node, verdict) in verdicts.iter().enumerate() {
            let key = verdict.iter().map(Reason::summary).collect();
            groups.entry(key).or_default().push(node);
        }
        let fitting = groups.remove(&Vec::new()).unwrap_or_default();
        let describe = |mut nodes: Vec<usize>| {
            nodes.sort_by_key(|node| misses[*node].rank());
            let group: Vec<&[Reason]> = nodes.iter().map(|node| &verdicts[*node][..]).collect();
            Refused {
                reasons: group[0].iter().map(Reason::to_string).collect(),
                detail: detail(&group),
                nodes: nodes.into_iter().map(name).collect(),
            }
        };
        let mut refused: Vec<Refused> = groups.into_values().map(describe).collect();
        refused.sort_by_key(|group| Reverse(group.nodes.len()));
        let lacks_only_room = |miss: &Miss| {
            fitting.is_empty()
                && (miss.obstacles.iter()).all(|it| matches!(it, Reason::Short { .. }))
        };
        let nearest = misses
            .into_iter()
            .filter(lacks_only_room)
            .min_by_key(Miss::rank);
        Self {
            nearest: nearest.map(|miss| Nearest {
                node: name(miss.node),
                short: shortages(&miss.obstacles).collect(),
                largest: Vec::new(),
                smaller: miss.smaller,
            }),
            is_in_doubt: false,
            fits_on: fitting.into_iter().map(name).collect(),
            refused,
        }
    }
}

/// The verdicts of a group have the same reasons in the same order, and differ in amounts.
fn detail(group: &[&[Reason]]) -> String {
    let describe = |(at, reason): (usize, &Reason)| match reason.gap() {
        Some((resource, _)) => {
            let gaps = group.iter().filter_map(|verdict| verdict[at].gap());
            let gaps: Vec<Amount> = gaps.map(|(_, gap)| gap).collect();
            let ends = [gaps.iter().min(), gaps.iter().max()].into_iter().flatten();
            let mut ends: Vec<String> = ends.map(|gap| need(resource, *gap)).collect();
            ends.dedup();
            format!("short of {resource} by {}", ends.join(" to "))
        }
        None => reason.summary(),
    };
    let parts: Vec<String> = group[0].iter().enumerate().map(describe).collect();
    parts.join(", ")
}

impl Nearest {
    /// The resource by which its pods are ranked. Every pod takes one slot, so that ranks none.
    pub fn resource(&self) -> Option<&ResourceName> {
        let mut resources = self.short.iter().map(|it| &it.resource);
        resources.find(|resource| **resource != ResourceName::Pods)
    }

    /// Takes the pods on the node.
    pub fn rank(&mut self, pods: &[Pod]) {
        let Some(resource) = self.resource() else {
            return;
        };
        let mut largest: Vec<Neighbour> = (pods.iter())
            .map(|pod| Neighbour {
                pod: pod.metadata.key(),
                requests: requests::held(pod).of(resource),
                used: None,
                idle: None,
            })
            .filter(|neighbour| neighbour.requests > 0)
            .collect();
        largest.sort_by_key(|neighbour| Reverse(neighbour.requests));
        largest.truncate(MAX_NEIGHBOURS);
        self.largest = largest;
    }

    /// Adds usage, and names a pod whose idle request alone would make the room.
    pub fn measure(&mut self, usage: &HashMap<ObjectKey, Resources>) -> Option<Message> {
        let resource = self.resource()?.clone();
        for neighbour in &mut self.largest {
            neighbour.used = usage
                .get(&neighbour.pod)
                .and_then(|used| used.get(&resource));
            neighbour.idle = neighbour
                .used
                .map(|used| (neighbour.requests - used).max(0));
        }
        let [only] = &self.short[..] else { return None };
        let gap = only.asked - only.free;
        let idlest = self.largest.iter().max_by_key(|neighbour| neighbour.idle)?;
        idlest.idle.filter(|idle| *idle >= gap).map(|idle| {
            let [idle, gap] = [idle, gap].map(|it| precise(&resource, it));
            Message::from(format!("{} leaves {idle} {resource} idle:", idlest.pod))
                .then(format!("if that is usual, {gap} of it makes the room"))
        })
    }
}
