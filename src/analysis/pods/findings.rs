//! What is wrong with a pod's usage.

use super::PodRow;
use crate::analysis::finding::{Finding, FindingKind};
use crate::model::ResourceName::{self, Cpu, Memory};
use crate::model::requests;
use crate::model::units::{Share, amount};
use crate::model::{Action, Amount, Node, Pod};

const NEAR_LIMIT_PERCENT: Amount = 90;
const LARGE_PART_OF_NODE_PERCENT: Amount = 10;

pub fn of_pod(row: &PodRow, pod: &Pod, node: Option<&Node>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for resource in [Memory, Cpu] {
        findings.extend(over_request(row, &resource));
        findings.extend(node.and_then(|node| no_request(row, &resource, node)));
    }
    findings.extend(near_limits(row, pod));
    findings
}

fn over_request(row: &PodRow, resource: &ResourceName) -> Option<Finding> {
    let figures = row.figures.of(resource);
    let verb = figures.peak.verb();
    let used = figures
        .shown()
        .filter(|used| figures.requests > 0 && *used > 2 * figures.requests)?;
    let (name, used, request) = (
        &row.key.name,
        amount(resource, used),
        amount(resource, figures.requests),
    );
    let line = match resource {
        Cpu => format!("{name} {verb} {used} cpu against a {request} request"),
        _ => format!("{name} {verb} {used} against a {request} {resource} request"),
    };
    Some(Finding::new(FindingKind::PodOverRequest, &row.key, line).about(resource))
}

fn no_request(row: &PodRow, resource: &ResourceName, node: &Node) -> Option<Finding> {
    let figures = row.figures.of(resource);
    let verb = figures.peak.verb();
    let used = figures.shown().filter(|_| figures.requests == 0)?;
    let share = Share::new(used, node.allocatable().of(resource))?;
    share.reaches(LARGE_PART_OF_NODE_PERCENT).then(|| {
        let (name, used) = (&row.key.name, amount(resource, used));
        let line = format!(
            "{name} {verb} {used} {resource}, {}% of the node, and requests none",
            share.percent()
        );
        Finding::new(FindingKind::PodNoRequest, &row.key, line)
            .about(resource)
            .see(Action::why_node(node.name()))
    })
}

/// A container is killed at its own limit, so where containers are shown they are judged singly.
fn near_limits(row: &PodRow, pod: &Pod) -> Vec<Finding> {
    let verb = row.figures.memory.peak.verb();
    let flag = |who: &str, used: Option<Amount>, limit: Amount| {
        Share::new(used?, limit).filter(|share| share.reaches(NEAR_LIMIT_PERCENT))?;
        let (used, limit) = (amount(&Memory, used?), amount(&Memory, limit));
        let line = format!("{who} {verb} {used} of its {limit} memory limit, close to an OOM kill");
        let kills = Action::kres(&["oom"]).in_namespace(&row.key.namespace);
        Some(
            Finding::new(FindingKind::PodNearLimit, &row.key, line)
                .about(&Memory)
                .see(kills),
        )
    };
    let of_containers: Vec<_> = (row.containers.iter())
        .filter_map(|part| {
            let who = format!("container {} of {}", part.name.as_ref()?, row.key.name);
            flag(
                &who,
                part.figures.memory.shown(),
                part.figures.memory.limits,
            )
        })
        .collect();
    if !of_containers.is_empty() {
        return of_containers;
    }
    Vec::from_iter(
        requests::ceiling(pod, &Memory)
            .and_then(|limit| flag(&row.key.name, row.figures.memory.shown(), limit)),
    )
}
