//! What is wrong with a node.

use super::{Figures, NodeRow, Tally};
use crate::analysis::finding::{Finding, FindingKind};
use crate::model::text::{count, join_and};
use crate::model::units::{self, Share};
use crate::model::{Action, Amount, ResourceName};

const HIGH_REQUESTS_PERCENT: Amount = 90;
const HIGH_USAGE_PERCENT: Amount = 95;

pub fn of_nodes(rows: &[NodeRow], tally: &Tally) -> Vec<Finding> {
    let mut findings = Vec::new();
    for row in rows {
        let sized = || {
            row.figures
                .iter()
                .filter(|(resource, _)| **resource != ResourceName::Pods)
        };
        findings.extend(
            sized().filter_map(|(resource, figures)| high_requests(&row.name, resource, figures)),
        );
        findings.extend(few_slots(row));
        findings.extend(
            sized().filter_map(|(resource, figures)| high_usage(&row.name, resource, figures)),
        );
        findings.extend(of_state(row, tally));
    }
    findings.extend(unscheduled(tally.unscheduled, None));
    findings
}

/// One line for all the pods that wait, in a namespace or in the whole cluster.
pub fn unscheduled(pods: usize, namespace: Option<&str>) -> Option<Finding> {
    let line = format!(
        "{} {} Pending with no node",
        count(pods, "pod"),
        if pods == 1 { "is" } else { "are" }
    );
    (pods > 0).then(|| {
        Finding::new(
            FindingKind::PodsUnscheduled,
            namespace.unwrap_or("cluster"),
            line,
        )
        .see(Action::why_all(namespace))
    })
}

fn high_requests(node: &str, resource: &ResourceName, figures: &Figures) -> Option<Finding> {
    let flag = |line| Finding::new(FindingKind::NodeRequestsHigh, node, line).about(resource);
    let Some(share) = figures.requested_share() else {
        let requests = units::amount(resource, figures.requests);
        return (figures.requests > 0).then(|| {
            flag(format!(
                "{node} offers no {resource}, and its pods request {requests}"
            ))
            .see(Action::pods_on(node).with_resource(resource))
        });
    };
    // The manual breaks the line here.
    share.reaches(HIGH_REQUESTS_PERCENT).then(|| {
        flag(format!(
            "{node} has {}% of its {resource} requested, new pods",
            share.percent()
        ))
        .then(format!(
            "asking for more than {} will stay Pending there",
            units::room(resource, figures.free)
        ))
    })
}

fn few_slots(row: &NodeRow) -> Option<Finding> {
    let slots = row.pod_slots;
    Share::new(slots.used, slots.allocatable)?
        .reaches(HIGH_REQUESTS_PERCENT)
        .then(|| {
            let line = format!(
                "{} has {} of its {} pod slots taken, {} left",
                row.name, slots.used, slots.allocatable, slots.free
            );
            Finding::new(FindingKind::NodePodSlots, &row.name, line)
                .about(&ResourceName::Pods)
                .see(Action::pods_on(row.name.as_str()))
        })
}

fn high_usage(node: &str, resource: &ResourceName, figures: &Figures) -> Option<Finding> {
    let share = figures
        .used_share()
        .filter(|share| share.reaches(HIGH_USAGE_PERCENT))?;
    let risk = if *resource == ResourceName::Cpu {
        "its pods may be slowed"
    } else {
        "its pods may be evicted"
    };
    let line = format!(
        "{node} {} {}% of its {resource}, {risk}",
        figures.peak.verb(),
        share.percent()
    );
    Some(
        Finding::new(FindingKind::NodeUsageHigh, node, line)
            .about(resource)
            .see(Action::why_node(node)),
    )
}

fn of_state(row: &NodeRow, tally: &Tally) -> impl Iterator<Item = Finding> {
    let node = &row.name;
    let flag = |kind, state: String| Finding::new(kind, node, format!("{node} {state}"));
    let pods = count(row.pod_slots.used as usize, "pod");
    [
        (row.ready == Some(false)).then(|| {
            let state = format!("is NotReady, with {pods} bound to it");
            match tally.by_node.get(node).map_or(0, |sum| sum.terminating) {
                0 => flag(FindingKind::NodeNotReady, state).see(Action::why_node(node)),
                stuck => flag(FindingKind::NodeNotReady, state + ",")
                    .then(format!("{stuck} of them stuck terminating"))
                    .see(Action::quota(None)),
            }
        }),
        row.cordoned.then(|| {
            flag(
                FindingKind::NodeCordoned,
                "is cordoned, new pods will not go there".into(),
            )
            .see(Action::why_node(node))
        }),
        (!row.pressure.is_empty()).then(|| {
            flag(
                FindingKind::NodePressure,
                format!("reports {}", join_and(&row.pressure)),
            )
            .see(Action::why_node(node))
        }),
    ]
    .into_iter()
    .flatten()
}
