//! What a reason and a message mean, in a pod's status, a condition or an event.

use super::eviction::{Eviction, Shortage, after, word};
use super::{Case, Departure};
use crate::analysis::explanation::Cause;
use crate::model::text::shell_word;
use crate::model::{Event, Stay};

const ADMISSION_REASONS: [&str; 9] = [
    "NodeAffinity",
    "MatchNodeSelector",
    "NodePorts",
    "NodeName",
    "TaintToleration",
    "UnexpectedAdmissionError",
    "TopologyAffinityError",
    "SysctlForbidden",
    "PodOSNotSupported",
];
const BUDGET: &str = "a PodDisruptionBudget limits how many replicas are evicted at once";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EndReason {
    Evicted(Eviction),
    /// The kubelet refused the pod, for want of this resource or for another reason.
    Rejected {
        short_of: Option<String>,
    },
    Shutdown {
        refused: bool,
    },
    /// By this pod's name or UID, where the message has one.
    Preempted {
        by: Option<String>,
    },
    Tainted,
    TaintCancelled,
    EvictionApi,
    /// An autoscaler took the node away.
    NodeScaledDown,
    /// Pod garbage collection, which clears up after a node that is gone.
    Orphaned,
    NodeLost,
    Deadline,
    NodeNotReady,
    Reclaiming(Shortage),
    OomKill {
        process: Option<String>,
    },
    KernelFault,
}

impl EndReason {
    pub fn of_event(event: &Event) -> Option<Self> {
        let reporter = event.reporter();
        match Self::read(&event.reason, &event.message)? {
            // Karpenter uses the kubelet's reason for evictions that it asks the API for.
            Self::Evicted(Eviction::Unexplained) if !["", "kubelet"].contains(&reporter) => {
                Some(Self::EvictionApi)
            }
            sign => Some(sign),
        }
    }

    pub fn read(reason: &str, message: &str) -> Option<Self> {
        let has = |words| message.contains(words);
        Some(match reason {
            "" | "Evicted" | "TerminationByKubelet" if Eviction::read(message).is_some() => {
                Self::Evicted(Eviction::read(message)?)
            }
            "Evicted" => Self::Evicted(Eviction::Unexplained),
            "NodeShutdown" => Self::Shutdown {
                refused: has("rejected"),
            },
            "Shutdown" => Self::Shutdown { refused: false },
            "Terminated" | "TerminationByKubelet" if has("shutdown") => {
                Self::Shutdown { refused: false }
            }
            "TerminationByKubelet" if has("Preempt") => Self::Preempted { by: None },
            "TerminationByKubelet" => Self::Evicted(Eviction::Unexplained),
            "Preempted" | "Preempting" | "PreemptionByScheduler" | "PreemptionByKubeScheduler" => {
                Self::Preempted {
                    by: preemptor(message),
                }
            }
            "TaintManagerEviction" if has("Cancelling") => Self::TaintCancelled,
            "TaintManagerEviction" | "DeletionByTaintManager" => Self::Tainted,
            "EvictionByEvictionAPI" | "EvictedByVPA" | "Descheduled" => Self::EvictionApi,
            "ScaleDown" if has("deleting pod") => Self::NodeScaledDown,
            "DeletionByPodGC" => Self::Orphaned,
            "NodeLost" | "NodeControllerEviction" => Self::NodeLost,
            "DeadlineExceeded" => Self::Deadline,
            "NodeNotReady" => Self::NodeNotReady,
            "EvictionThresholdMet" => {
                Self::Reclaiming(Shortage::named(word(after(message, "reclaim ")?)))
            }
            "SystemOOM" | "OOMKilling" => Self::OomKill {
                process: victim(message),
            },
            "KernelPanic" | "KernelOops" => Self::KernelFault,
            _ if reason.starts_with("OutOf") => Self::Rejected {
                short_of: after(reason, "OutOf").map(str::to_owned),
            },
            _ if ADMISSION_REASONS.contains(&reason) || has("Pod was rejected") => {
                Self::Rejected { short_of: None }
            }
            _ => return None,
        })
    }

    pub fn ends_a_pod(&self) -> bool {
        self.of_node().is_none() && *self != Self::TaintCancelled
    }

    pub(super) fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::Rejected { .. }
                | Self::Shutdown { refused: true }
                | Self::Evicted(Eviction::Refused(_))
        )
    }

    /// In plain words, if it tells of the node and not of one pod.
    pub fn of_node(&self) -> Option<String> {
        Some(match self {
            Self::NodeNotReady => "the node was not ready".to_owned(),
            Self::Reclaiming(shortage) => format!("the node was low on {}", shortage.words()),
            Self::OomKill { process } => {
                format!(
                    "the kernel OOM-killed {}",
                    process.as_deref().unwrap_or("a process")
                )
            }
            Self::KernelFault => "the kernel had a fault".to_owned(),
            _ => return None,
        })
    }

    pub(super) fn explain(self, case: &Case) -> Departure {
        match self {
            Self::Evicted(eviction) => eviction.explain().shown_by(case.node.pressure.clone()),
            Self::Rejected { short_of } => rejected(short_of, case.stay),
            Self::Shutdown { refused } => {
                let what = if refused {
                    "was refused"
                } else {
                    "was stopped"
                };
                Departure::new(
                    Cause::NodeShutdown,
                    format!("{what} because its node was shutting down"),
                )
                .advise(
                    "drain a node before it is shut down, and keep single replicas off spot nodes",
                )
            }
            Self::Preempted { .. } => preempted(case),
            Self::Tainted => case.node.tainted(),
            Self::EvictionApi => eviction_api(case),
            Self::NodeScaledDown => Departure::new(
                Cause::Drained,
                "was evicted by an autoscaler that was removing its node",
            )
            .detail("autoscaler")
            .advise(BUDGET),
            Self::Orphaned => case
                .node
                .was_lost("was removed because its node was gone or out of service"),
            Self::Deadline => {
                Departure::new(Cause::Crashed, "was stopped for running past its deadline")
                    .detail("deadline")
                    .advise("raise its activeDeadlineSeconds, or find out why it took so long")
            }
            Self::NodeLost | Self::NodeNotReady => case
                .node
                .was_lost("was given up because its node stopped answering"),
            Self::TaintCancelled
            | Self::Reclaiming(_)
            | Self::OomKill { .. }
            | Self::KernelFault => case.unknown(),
        }
    }
}

fn preemptor(message: &str) -> Option<String> {
    let marks = ["Preempted by pod ", "Preempted by ", "preemptor: "];
    let name = word(marks.into_iter().find_map(|mark| after(message, mark))?);
    (name != "a").then(|| name.to_owned())
}

fn victim(message: &str) -> Option<String> {
    let name = match after(message, "victim process: ") {
        Some(rest) => rest.split(", pid").next()?,
        None => after(after(message, "Killed process ")?, "(")?
            .split(')')
            .next()?,
    };
    Some(name.to_owned())
}

fn rejected(short_of: Option<String>, stay: &Stay) -> Departure {
    let reason = &stay.pod.status.reason;
    let (why, detail) = match short_of {
        Some(resource) => (
            format!(", which had too little {resource} left"),
            format!("no {resource} left"),
        ),
        None if reason.is_empty() => (String::new(), "at admission".to_owned()),
        None => (format!(" ({reason})"), reason.clone()),
    };
    Departure::new(
        Cause::Rejected,
        format!("was refused by its node's kubelet{why}"),
    )
    .detail(detail)
    .advise(
        "the scheduler and the kubelet disagreed; look for a nodeName that skips the scheduler, \
             a second scheduler, or a node that had just restarted",
    )
}

fn preempted(case: &Case) -> Departure {
    let related = (case.events.iter())
        .filter(|event| event.reason == "Preempted" && !event.related.name.is_empty())
        .map(|event| event.related.key().to_string());
    let named = case.signs().into_iter().filter_map(|(sign, _)| match sign {
        EndReason::Preempted { by } => by,
        _ => None,
    });
    let by = related.chain(named).next().map(|by| {
        let known = case.dossier.past.stays.iter().find(|stay| stay.uid() == by);
        known.map_or(by, |stay| stay.key().to_string())
    });
    let departure = match by {
        Some(by) => Departure::new(
            Cause::Preempted,
            format!("was preempted to make room for {by}, which has a higher priority"),
        )
        .detail(format!("by {by}")),
        None => Departure::new(
            Cause::Preempted,
            "was preempted to make room for a pod of higher priority",
        ),
    };
    departure.advise("give it a higher priorityClassName, or add room so that both fit")
}

fn eviction_api(case: &Case) -> Departure {
    match &case.node.cordon {
        Some(cordon) => Departure::new(Cause::Drained, "was evicted while its node was cordoned, as in a drain")
            .shown_by([cordon.clone()])
            .advise(BUDGET),
        None => Departure::new(Cause::Drained, "was evicted through the Eviction API")
            .detail("Eviction API")
            .advise(format!(
                "no cordon of {} was seen; besides kubectl drain, autoscalers and deschedulers use that API",
                shell_word(case.stay.node())
            ))
            .advise(BUDGET),
    }
}
