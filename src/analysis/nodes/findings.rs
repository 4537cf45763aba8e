//! What is wrong with a node.

use super::{Figures, NodeRow, Tally};
use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::node_state;
use crate::analysis::outside_pods::HIGH_USAGE_PERCENT;
use crate::model::text::count;
use crate::model::units::{self, Share};
use crate::model::{Action, Amount, ResourceName};

const HIGH_REQUESTS_PERCENT: Amount = 90;

pub fn of_nodes(
    rows: &[NodeRow],
    tally: &Tally,
    outside_pods: impl Fn(&str) -> Option<Vec<Finding>>,
) -> Vec<Finding> {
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
        let busy = Vec::from_iter(
            sized().filter_map(|(resource, figures)| high_usage(&row.name, resource, figures)),
        );
        let outside = outside_pods(&row.name).filter(|_| !busy.is_empty());
        findings.extend(busy.into_iter().chain(outside.unwrap_or_default()));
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
    let explained = |finding: Finding| finding.see(Action::why_node(node));
    let not_ready = || {
        let bound = format!(
            ", with {} bound to it",
            count(row.pod_slots.used as usize, "pod")
        );
        match tally.by_node.get(node).map_or(0, |sum| sum.terminating) {
            0 => explained(node_state::not_ready(node, &bound)),
            stuck => node_state::not_ready(node, &(bound + ","))
                .then(format!("{stuck} of them stuck terminating"))
                .see(Action::quota(None)),
        }
    };
    let states = [
        (row.ready == Some(false)).then(not_ready),
        row.cordoned.then(|| explained(node_state::cordoned(node))),
        node_state::pressure(node, &row.pressure).map(explained),
    ];
    states.into_iter().flatten()
}
