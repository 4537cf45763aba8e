//! Why a workload does not fit, and what would.

use super::FitAnswer;
use super::admission::Check;
use super::advice::{Miss, ask_for};
use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::scheduler::Reason;
use crate::model::Action;
use crate::model::owners::Workload;
use crate::model::text::{count, join_and};

/// `prefix` tells one workload's flags from another's.
pub(super) fn of(answer: &FitAnswer, prefix: &str) -> Vec<Finding> {
    let subject = (answer.workload.as_ref()).map_or(answer.namespace.clone(), Workload::to_string);
    let namespace = answer.namespace.as_str();
    let flag = |kind, line: &str| Finding::new(kind, &subject, format!("{prefix}{line}"));
    let goal = match (&answer.requests_that_fit, answer.wanted) {
        (Some(_), 2..) => format!("To fit {}", count(answer.wanted, "replica")),
        (None, 2..) => "To fit one".to_owned(),
        _ => "To fit".to_owned(),
    };
    // With no nearest miss to carry it, the size goes with the first refusal.
    let mut smaller = (answer.requests_that_fit.as_ref()).filter(|_| answer.nearest_miss.is_none());
    let mut findings = Vec::new();
    for refusal in &answer.refusals {
        let refused = match smaller.take() {
            Some(smaller) => flag(FindingKind::FitRefused, &format!("{}.", refusal.words))
                .then(format!("{goal}, {}", ask_for(smaller))),
            None => flag(FindingKind::FitRefused, &refusal.words),
        };
        findings.push(refused.see(match refusal.by {
            Check::Validation => Action::kubectl(&["explain", "pod.spec.containers.resources"]),
            Check::LimitRange => {
                Action::kubectl(&["describe", "limitrange"]).in_namespace(namespace)
            }
            Check::RuntimeClass => Action::kubectl(&["describe", "runtimeclass"]),
            Check::Quota => Action::quota(Some(namespace)),
        }));
    }
    if let Some(blocker) = answer.blocker.as_ref().filter(|_| !answer.fits) {
        let line = format!("no node is tried: {}", blocker.detail());
        findings.push(flag(FindingKind::FitNoRoom, &line).see(about_blocker(blocker, namespace)));
    }
    if let Some(miss) = &answer.nearest_miss {
        let which = if answer.room == 0 {
            ""
        } else {
            " for the next"
        };
        let line = format!(
            "nearest miss{which} is {}: {}.",
            miss.node,
            join_and(&miss.obstacles)
        );
        let missed = flag(FindingKind::FitNoRoom, &line).then(format!("{goal}, {}", miss.change));
        findings.push(missed.see(about_node(miss)));
    }
    findings
}

fn about_blocker(blocker: &Reason, namespace: &str) -> Action {
    match blocker {
        Reason::Gated(_) => Action::kubectl(&["explain", "pod.spec.schedulingGates"]),
        Reason::NodeNamesConflict => {
            Action::kubectl(&["explain", "pod.spec.affinity.nodeAffinity"])
        }
        Reason::ClaimUnbound(claim)
        | Reason::ClaimDeleted(claim)
        | Reason::ClaimLost { claim, .. } => Action::describe("pvc", namespace, claim),
        _ => Action::kubectl(&["get", "pvc"]).in_namespace(namespace),
    }
}

fn about_node(miss: &Miss) -> Action {
    let is_about_pods = |reason: &Reason| {
        use Reason::{Affinity, AntiAffinity, Port, Repelled, Short, Spread};
        matches!(
            reason,
            Short { .. }
                | Port(_)
                | Spread { .. }
                | Affinity { .. }
                | AntiAffinity { .. }
                | Repelled { .. }
        )
    };
    match miss.reasons.iter().any(is_about_pods) {
        true => Action::pods_on(miss.node.as_str()),
        false => Action::kubectl(&["describe", "node"]).operand(&miss.node),
    }
}
