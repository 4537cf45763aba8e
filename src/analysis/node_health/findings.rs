//! What is wrong with the node, beyond the verdict.

use super::NodeHealth;
use super::verdict::busiest;
use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::{node_state, outside_pods};
use crate::model::Node;
use crate::model::text::join_and;

pub fn of_node(health: &NodeHealth, node: &Node) -> Vec<Finding> {
    let name = node.name();

    let outside = (health.splits().into_iter()).filter_map(|(resource, split)| {
        outside_pods::flag(node, resource, split.outside_pods?, health.coverage)
    });

    let states = [
        check_timeouts(health),
        unreserved(health),
        (node.is_ready() == Some(false)).then(|| node_state::not_ready(name, "")),
        node_state::pressure(name, &node_state::faults(node)),
        health.cordoned.then(|| node_state::cordoned(name)),
    ];
    outside.chain(states.into_iter().flatten()).collect()
}

fn check_timeouts(health: &NodeHealth) -> Option<Finding> {
    let checks = health.timed_out_checks();
    (!checks.is_empty()).then(|| {
        let line = format!("{}: the health check ran out of time,", join_and(&checks));
        Finding::new(FindingKind::NodeCheckTimeout, &health.node, line).then(
            "which a starved node causes. It does not show that the kubelet or the runtime died",
        )
    })
}

/// Worth a flag only once the node is short of that resource.
fn unreserved(health: &NodeHealth) -> Option<Finding> {
    let (resource, _) = busiest(health).filter(|(_, split)| split.reserved == 0)?;
    let line = format!("no {resource} is reserved for the system, so pods can starve the kubelet:");
    let finding = Finding::new(FindingKind::NodeUnreserved, &health.node, line);
    Some(
        finding
            .then("set kubeReserved and systemReserved in its configuration")
            .about(resource),
    )
}
