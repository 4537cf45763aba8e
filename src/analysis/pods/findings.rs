//! What is wrong with a pod's usage.

use super::rows::PodRow;
use crate::analysis::finding::{Finding, FindingKind};
use crate::model::ResourceName::{self, Cpu, Memory};
use crate::model::units::{Share, amount};
use crate::model::{Action, Amount, Node, Pod, requests};

const NEAR_LIMIT_PERCENT: Amount = 90;
const LARGE_PART_OF_NODE_PERCENT: Amount = 10;

pub fn of_pod(row: &PodRow, pod: &Pod, node: Option<&Node>) -> Vec<Finding> {
    let beyond =
        |resource: ResourceName| Some(beyond_request(row, &resource, node)?.about(&resource));
    let beyond = [Memory, Cpu].into_iter().filter_map(beyond);
    beyond.chain(near_limits(row, pod)).collect()
}

/// More than twice its request, or with no request a large part of its node.
fn beyond_request(row: &PodRow, resource: &ResourceName, node: Option<&Node>) -> Option<Finding> {
    let own = row.figures.of(resource).own;
    let used = own.shown().filter(|used| *used > 2 * own.requests)?;
    let uses = format!(
        "{} {} {}",
        row.key.name,
        own.peak.verb(),
        amount(resource, used)
    );
    if own.requests > 0 {
        let request = amount(resource, own.requests);
        let line = match resource {
            Cpu => format!("{uses} cpu against a {request} request"),
            _ => format!("{uses} against a {request} {resource} request"),
        };
        return Some(Finding::new(FindingKind::PodOverRequest, &row.key, line));
    }
    let share = Share::new(used, node?.allocatable().of(resource));
    let percent = share
        .filter(|it| it.reaches(LARGE_PART_OF_NODE_PERCENT))?
        .percent();
    let line = format!("{uses} {resource}, {percent}% of the node, and requests none");
    Some(
        Finding::new(FindingKind::PodNoRequest, &row.key, line).see(Action::why_node(node?.name())),
    )
}

/// A container is killed at its own limit, so where containers are shown they are judged singly.
fn near_limits(row: &PodRow, pod: &Pod) -> Vec<Finding> {
    let (name, memory) = (&row.key.name, row.figures.memory.own);
    let near = |who: &str, used: Option<Amount>, limit: Amount| {
        Share::new(used?, limit).filter(|share| share.reaches(NEAR_LIMIT_PERCENT))?;
        let (verb, used, limit) = (
            memory.peak.verb(),
            amount(&Memory, used?),
            amount(&Memory, limit),
        );
        let line = format!("{who} {verb} {used} of its {limit} memory limit, close to an OOM kill");
        let finding = Finding::new(FindingKind::PodNearLimit, &row.key, line).about(&Memory);
        Some(finding.see(Action::kres(&["oom"]).in_namespace(&row.key.namespace)))
    };
    let of_containers = Vec::from_iter(row.containers.iter().filter_map(|part| {
        let (container, own) = (part.name.as_ref()?, part.figures.memory.own);
        near(
            &format!("container {container} of {name}"),
            own.shown(),
            own.limits,
        )
    }));
    match requests::ceiling(pod, &Memory).filter(|_| of_containers.is_empty()) {
        Some(limit) => Vec::from_iter(near(name, memory.shown(), limit)),
        None => of_containers,
    }
}
