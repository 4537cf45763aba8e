//! For a no: the nearest miss, and the smallest change that would fit.

use serde::Serialize;

use super::Case;
use super::placement::Filled;
use crate::analysis::scheduler::{self, Cluster, Reason};
use crate::analysis::suggest;
use crate::model::text::join_and;
use crate::model::units::{at_most, need, precise, sizes};
use crate::model::{Amount, ResourceName, Resources};

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Miss {
    pub node: String,
    /// All that keeps the next replica off the node, and not only the first filter's reasons.
    pub obstacles: Vec<String>,
    pub change: String,
    /// The largest requests with which every replica fits, of those that have to shrink.
    pub requests_that_fit: Option<Resources>,
    #[serde(skip)]
    pub(super) reasons: Vec<Reason>,
}

/// The requests that would fit, and the nearest miss unless the nodes have room for all.
pub(super) fn advise(
    cluster: &Cluster,
    case: &Case,
    full: &Filled,
) -> (Option<Resources>, Option<Miss>) {
    let scope = case.scope;
    let misses: Vec<scheduler::Miss> = (scope.nodes.iter())
        .filter(|node| full.replicas < scope.wanted && scope.has_place_left(&full.attempt, **node))
        .map(|node| full.attempt.miss(*node))
        .collect();
    let smaller = case.largest_fitting(misses.iter().min_by_key(|miss| miss.rank()));
    // Several smaller replicas can share a node that has nothing left once it is full.
    let is_only_size = |miss: &scheduler::Miss| miss.obstacles.iter().all(|it| it.gap().is_some());
    let nearest = match smaller {
        Some(_) => misses
            .into_iter()
            .min_by_key(|miss| (!is_only_size(miss), miss.rank())),
        None => misses.into_iter().min_by_key(|miss| miss.distance),
    };
    let miss = nearest.map(
        |scheduler::Miss {
             node, obstacles, ..
         }| {
            let remedies = obstacles.iter().map(|it| remedy(cluster, node, it));
            Miss {
                node: cluster.nodes()[node].name().to_owned(),
                obstacles: obstacles.iter().map(Reason::detail).collect(),
                change: (smaller.as_ref())
                    .map_or_else(|| join_and(&remedies.collect::<Vec<_>>()), ask_for),
                requests_that_fit: smaller.clone(),
                reasons: obstacles,
            }
        },
    );
    (smaller, miss)
}

pub(super) fn ask_for(smaller: &Resources) -> String {
    format!("ask for {} or less", sizes(smaller, at_most))
}

fn remedy(cluster: &Cluster, node: usize, obstacle: &Reason) -> String {
    match obstacle {
        Reason::Cordoned => "uncordon it".into(),
        _ if obstacle.is_node_trouble() => "repair the node".into(),
        Reason::Taint { key, .. } => format!("tolerate {key}"),
        Reason::Labels(unmet) => format!("make it match {unmet} or drop that rule"),
        Reason::NotNamed | Reason::OtherNode(_) => "name another node".into(),
        Reason::Port(_) => "use another host port".into(),
        Reason::Short {
            resource, asked, ..
        } if cluster.allocatable(node).of(resource) < *asked => {
            missing_resource(cluster, resource, *asked)
        }
        Reason::Short {
            resource: ResourceName::Pods,
            ..
        } => "move a pod off it".into(),
        Reason::Short {
            resource,
            asked,
            free,
        } => {
            format!("free {} {resource} there", need(resource, asked - free))
        }
        Reason::ClaimInUse(_) => "give each pod its own claim".into(),
        Reason::VolumeAffinity { volume, .. } | Reason::VolumeZone { volume, .. } => {
            format!("add a node that can reach volume {volume}")
        }
        Reason::SpreadLabel(key) => format!("give it the label {key}"),
        Reason::Spread { skew, .. } => format!("raise maxSkew to {skew} or use ScheduleAnyway"),
        Reason::Affinity { selector, .. } => format!("start a pod with {selector} there first"),
        Reason::AntiAffinity { .. } => "make its anti-affinity preferred or add a node".into(),
        Reason::Repelled { selector, .. } => format!("label the pod so that it is not {selector}"),
        whole_pod => format!("see to this: {}", whole_pod.detail()),
    }
}

/// A resource that no node has is often one that was misspelled.
fn missing_resource(cluster: &Cluster, resource: &ResourceName, asked: Amount) -> String {
    let offered = (0..cluster.nodes().len()).flat_map(|node| cluster.allocatable(node));
    let mut names: Vec<&str> = (offered.filter(|it| it.value > 0))
        .map(|it| it.name.as_str())
        .collect();
    names.sort_unstable();
    names.dedup();
    let wanted = resource.as_str();
    let add = format!("add a node with {} {resource}", precise(resource, asked));
    match suggest::closest(wanted, &names).first() {
        Some(name)
            if *name != wanted
                && (name.contains(wanted)
                    || strsim::levenshtein(name, wanted) <= wanted.len() / 4) =>
        {
            format!("{add} (did you mean {name}?)")
        }
        _ => add,
    }
}
