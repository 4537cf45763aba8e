//! For a workload that does not fit: the nearest miss, and the smallest change that would fit.

use super::answer::NearestMiss;
use super::placement::PlacedReplicas;
use super::resize::FitInputs;
use crate::analysis::scheduler::{Miss, Reason, RefusedBy};
use crate::model::text::join_and;
use crate::model::units::{at_most, sizes};
use crate::model::{Action, Resources};

/// The requests that would fit, and the nearest miss with the command that shows its node.
pub(super) fn advise(
    inputs: &FitInputs,
    full: &PlacedReplicas,
) -> (Option<Resources>, Option<(NearestMiss, Action)>) {
    let (targets, filter) = (inputs.targets, &full.filter);
    let misses: Vec<Miss> = (targets.nodes.iter())
        .filter(|node| full.replicas < targets.wanted && targets.has_place_left(filter, **node))
        .map(|node| filter.miss(*node))
        .collect();
    let smaller = inputs.largest_fitting(misses.iter().min_by_key(|miss| miss.rank()));
    // Several smaller replicas can share a node that has nothing left once it is full.
    let needs_more = |miss: &Miss| miss.obstacles.iter().any(|it| it.shortfall().is_none());
    let nearest = match smaller {
        Some(_) => misses.iter().min_by_key(|it| (needs_more(it), it.rank())),
        None => misses.iter().min_by_key(|it| it.distance),
    };
    let described = nearest.map(|miss| {
        let node = filter.cluster.nodes()[miss.node].name();
        let remedy = |it: &Reason| it.remedy(RefusedBy::Node(filter.cluster, miss.node));
        let remedies = || join_and(&Vec::from_iter(miss.obstacles.iter().map(remedy)));
        let nearest = NearestMiss {
            node: node.to_owned(),
            obstacles: miss.obstacles.iter().map(Reason::detail).collect(),
            change: smaller.as_ref().map_or_else(remedies, ask_for),
            requests_that_fit: smaller.clone(),
        };
        let action = match miss.obstacles.iter().any(is_about_pods) {
            true => Action::pods_on(node),
            false => Action::describe_node(node),
        };
        (nearest, action)
    });
    (smaller, described)
}

pub(super) fn ask_for(smaller: &Resources) -> String {
    format!("ask for {} or less", sizes(smaller, at_most))
}

fn is_about_pods(reason: &Reason) -> bool {
    use Reason::{Affinity, AntiAffinity, Insufficient, Port, Repelled, Spread};
    matches!(reason, Insufficient(_) | Port(_) | Spread { .. })
        || matches!(
            reason,
            Affinity { .. } | AntiAffinity { .. } | Repelled { .. }
        )
}
