//! When a pod stopped, by its own status.

use jiff::Timestamp;

use super::{Condition, Pod};

/// Reasons with which a kubelet refuses a pod, besides `OutOfRESOURCE`. Most reach the status
/// through `pkg/kubelet/lifecycle/predicate.go`.
pub const ADMISSION_REASONS: [&str; 9] = [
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

/// When a Failed or Succeeded pod stopped, if its status says.
pub fn finished(pod: &Pod) -> Option<Timestamp> {
    if !pod.is_finished() {
        return None;
    }
    let unready = pod.condition("Ready").filter(|ready| !ready.is_true());
    let conditions = disruption(pod).into_iter().chain(unready);
    let changes = conditions.filter_map(|condition| condition.last_transition_time.get());
    let created = pod.metadata.creation_timestamp.get();
    let arrival = pod.status.start_time.get().or(created);
    let refusal = arrival.filter(|_| failed_admission(pod));
    last_exit(pod).or(changes.max()).or(refusal)
}

/// When the last of its containers stopped, init containers included.
pub fn last_exit(pod: &Pod) -> Option<Timestamp> {
    let statuses = pod.container_statuses();
    let ends = statuses.filter_map(|status| status.state.terminated.as_ref()?.finished_at.get());
    ends.max()
}

/// A disruption that was called off leaves its condition behind, set to False.
pub fn disruption(pod: &Pod) -> Option<&Condition> {
    pod.condition("DisruptionTarget").filter(|it| it.is_true())
}

/// Whether the kubelet never let the pod start, so that it ended as it arrived.
fn failed_admission(pod: &Pod) -> bool {
    let reason = pod.status.reason.as_str();
    let says = |words| pod.status.message.contains(words);
    reason.starts_with("OutOf")
        || ADMISSION_REASONS.contains(&reason)
        || (reason == "NodeShutdown" && says("rejected"))
        || says("Pod was rejected")
        // From `pkg/kubelet/eviction/helpers.go`, for a node that was already under pressure.
        || says("The node had condition: ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::object;

    #[test]
    fn only_a_pod_that_failed_admission_ended_when_it_arrived() {
        for (reason, message, is_refused) in [
            ("OutOfcpu", "", true),
            ("NodeAffinity", "", true),
            ("AppArmor", "Pod was rejected: not enabled", true),
            ("Evicted", "The node had condition: [DiskPressure]. ", true),
            ("Evicted", "The node was low on resource: memory.", false),
            ("NodeShutdown", "Pod was terminated", false),
        ] {
            let pod = object(json!({"status": {
                "phase": "Failed", "reason": reason, "message": message, "startTime": "2026-01-01T00:00:00Z",
            }}));
            assert_eq!(finished(&pod).is_some(), is_refused, "{reason}: {message}");
        }
    }
}
