//! Why a workload does not fit, and what would.

use super::Answer;
use super::admission::Check;
use super::advice::{Miss, ask_for};
use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::scheduler::Reason;
use crate::model::owners::Workload;
use crate::model::text::{count, join_and, shell_word};

/// `prefix` tells one workload's flags from another's.
pub(super) fn of(answer: &Answer, prefix: &str, kubectl: &str) -> Vec<Finding> {
    let subject = (answer.workload.as_ref()).map_or(answer.namespace.clone(), Workload::to_string);
    let namespace = shell_word(&answer.namespace);
    let flag = |kind, line: &str| Finding::wrapped(kind, &subject, &format!("{prefix}{line}"));
    let goal = match (&answer.requests_that_fit, answer.wanted) {
        (Some(_), 2..) => format!("To fit {}", count(answer.wanted, "replica")),
        (None, 2..) => "To fit one".to_owned(),
        _ => "To fit".to_owned(),
    };
    // With no nearest miss to carry it, the size goes with the first refusal.
    let mut smaller = (answer.requests_that_fit.as_ref()).filter(|_| answer.nearest_miss.is_none());
    let mut flags = Vec::new();
    for refusal in &answer.refusals {
        let refused = match smaller.take() {
            Some(smaller) => flag(FindingKind::FitRefused, &format!("{}.", refusal.words))
                .then(format!("{goal}, {}", ask_for(smaller))),
            None => flag(FindingKind::FitRefused, &refusal.words),
        };
        flags.push(refused.see(&match refusal.by {
            Check::Validation => format!("{kubectl} explain pod.spec.containers.resources"),
            Check::LimitRange => format!("{kubectl} describe limitrange -n {namespace}"),
            Check::RuntimeClass => format!("{kubectl} describe runtimeclass"),
            Check::Quota => format!("kres quota -n {namespace}"),
        }));
    }
    if let Some(blocker) = answer.blocker.as_ref().filter(|_| !answer.fits) {
        let line = format!("no node is tried: {}", blocker.detail());
        let command = format!("{kubectl} {}", about_blocker(blocker, &namespace));
        flags.push(flag(FindingKind::FitNoRoom, &line).see(&command));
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
        let advice = Finding::wrapped(
            FindingKind::FitNoRoom,
            "",
            &format!("{goal}, {}", miss.change),
        );
        let missed =
            (advice.lines.into_iter()).fold(flag(FindingKind::FitNoRoom, &line), Finding::then);
        flags.push(missed.see(&about_node(miss, kubectl)));
    }
    flags
}

/// The arguments for kubectl.
fn about_blocker(blocker: &Reason, namespace: &str) -> String {
    match blocker {
        Reason::Gated(_) => "explain pod.spec.schedulingGates".to_owned(),
        Reason::NodeNamesConflict => "explain pod.spec.affinity.nodeAffinity".to_owned(),
        Reason::ClaimUnbound(claim)
        | Reason::ClaimDeleted(claim)
        | Reason::ClaimLost { claim, .. } => {
            format!("describe pvc -n {namespace} {}", shell_word(claim))
        }
        _ => format!("get pvc -n {namespace}"),
    }
}

fn about_node(miss: &Miss, kubectl: &str) -> String {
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
        true => format!("kres --pods {}", shell_word(&miss.node)),
        false => format!("{kubectl} describe node {}", shell_word(&miss.node)),
    }
}
