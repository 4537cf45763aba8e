//! What a pod alone shows to be wrong with it.

use crate::analysis::oom::failure::failure;
use crate::model::{ContainerStatus, Phase, Pod};

/// A container that waits for one of these reasons has no fault of its own to report.
const ORDINARY_WAITS: [&str; 4] = [
    "",
    "ContainerCreating",
    "PodInitializing",
    "CrashLoopBackOff",
];

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Symptom {
    Unscheduled,
    /// A container crashed or was OOM-killed, and is not running.
    Down,
    /// The kubelet cannot start a container, and says why.
    Blocked,
    Gated,
    /// It has a node, and has not started.
    Starting,
    Unready,
    /// A container failed, and runs again.
    Restarted,
    Failed,
    Deleting,
    Completed,
    Healthy,
}

impl Symptom {
    pub fn of(pod: &Pod) -> Self {
        let is_unready = pod.condition("Ready").is_some_and(|ready| !ready.is_true());
        match pod.phase() {
            _ if pod.metadata.is_deleting() => Self::Deleting,
            Phase::Succeeded => Self::Completed,
            Phase::Failed => Self::Failed,
            _ if pod.awaits_node() && pod.spec.scheduling_gates.is_empty() => Self::Unscheduled,
            _ if pod.awaits_node() => Self::Gated,
            _ if blocked_container(pod).is_some() => Self::Blocked,
            _ if pod.container_statuses().any(is_down) && failure(pod).is_some() => Self::Down,
            Phase::Pending => Self::Starting,
            Phase::Unknown => Self::Unready,
            _ if is_unready || pod.status.reason == "NodeLost" => Self::Unready,
            _ if failure(pod).is_some() => Self::Restarted,
            Phase::Running => Self::Healthy,
        }
    }

    /// Whether a lost node may be the real cause, since that leaves its pods' statuses as they were.
    pub fn doubts_node(self) -> bool {
        use Symptom::{Completed, Failed, Gated, Unscheduled};
        !matches!(self, Unscheduled | Gated | Failed | Completed)
    }
}

fn is_down(status: &ContainerStatus) -> bool {
    match &status.state.terminated {
        Some(end) => end.exit_code != 0,
        None => status.state.running.is_none() && status.last_state.terminated.is_some(),
    }
}

pub(super) fn blocked_container(pod: &Pod) -> Option<&ContainerStatus> {
    pod.container_statuses().find(|status| {
        (status.state.waiting.as_ref())
            .is_some_and(|it| !ORDINARY_WAITS.contains(&it.reason.as_str()))
    })
}
