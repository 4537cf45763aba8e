//! The `oom_score_adj` that the kubelet gives a container. Follows `pkg/kubelet/qos/policy.go`.

use std::ops::RangeInclusive;

use super::kill::memory;
use crate::model::requests::{self, QosClass};
use crate::model::{Amount, Container, Pod, ResourceName::Memory};

pub const PROTECTED: i32 = -997;
/// The sandbox's score, and a Guaranteed container's under old kubelets.
pub const FORMERLY_PROTECTED: i32 = -998;
const BEST_EFFORT: i32 = 1000;

/// The scores that the kubelet can give this pod's containers, on a node of any size.
pub fn possible_scores(pod: &Pod) -> RangeInclusive<i32> {
    match requests::qos_class(pod) {
        // Kubelets have differed on which critical pods they protect.
        _ if pod.spec.priority_class_name.starts_with("system-") => {
            FORMERLY_PROTECTED..=BEST_EFFORT
        }
        QosClass::Guaranteed => FORMERLY_PROTECTED..=PROTECTED,
        QosClass::Burstable => 2..=BEST_EFFORT - 1,
        QosClass::BestEffort => BEST_EFFORT..=BEST_EFFORT,
    }
}

/// The kubelet's `oom_score_adj`, and why. `None` for a node that does not state its size.
pub fn score(pod: &Pod, container: &Container, capacity: Amount) -> Option<(i32, String)> {
    let (score, reason) = match requests::qos_class(pod) {
        _ if pod.spec.priority_class_name == "system-node-critical" => {
            (PROTECTED, "it is node-critical".to_owned())
        }
        QosClass::Guaranteed => (PROTECTED, "it is Guaranteed".to_owned()),
        QosClass::BestEffort => (BEST_EFFORT, "it is BestEffort".to_owned()),
        QosClass::Burstable => {
            let request = counted_request(pod, container);
            let share = (1000 * request).checked_div(capacity)?;
            let [request, capacity] = [request, capacity].map(memory);
            let reason = format!("it requests {request} of the node's {capacity}");
            ((1000 - share).clamp(3, 999) as i32, reason)
        }
    };
    let reason = format!("{reason}, which gives oom_score_adj {score}");
    Some((score, reason))
}

/// A sidecar counts at least the smallest app's request, and all share a pod-level surplus.
fn counted_request(pod: &Pod, container: &Container) -> Amount {
    let request = |it: &Container| it.resources.requests.of(&Memory).units();
    let floor = (pod.spec.containers.iter().map(request).min()).filter(|_| container.is_sidecar());
    let of_pod = pod.spec.resources.requests.of(&Memory).units();
    let running = pod.sidecars().chain(&pod.spec.containers);
    let surplus = of_pod - running.map(request).sum::<Amount>();
    request(container).max(floor.unwrap_or(0)) + surplus.max(0) / pod.containers().count() as Amount
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::object;

    fn asking(memory: &str) -> Value {
        json!({"name": memory, "resources": {"requests": {"memory": memory}}})
    }

    #[test]
    fn scores_follow_the_kubelets_policy() {
        let both = json!({"cpu": "1", "memory": "1Gi"});
        let sidecar = json!({"name": "s", "restartPolicy": "Always", "resources": {"requests": {"memory": "1Mi"}}});
        let check = |spec: Value, expected: &[i32]| {
            let pod: Pod = object(json!({"spec": spec}));
            let of = |container| score(&pod, container, 16 << 30).unwrap().0;
            assert_eq!(Vec::from_iter(pod.containers().map(of)), expected, "{spec}");
        };
        let apps = |sizes: &[&str]| json!({"containers": Vec::from_iter(sizes.iter().copied().map(asking))});
        check(apps(&["2Gi", "1Mi", "20Gi"]), &[875, 999, 3]);
        check(apps(&["3000Mi"]), &[817]);
        check(json!({"containers": [{"name": "a"}]}), &[1000]);
        let guaranteed = json!({"containers": [{"resources": {"requests": both, "limits": both}}]});
        check(guaranteed, &[-997]);
        let critical =
            json!({"containers": [asking("1Gi")], "priorityClassName": "system-node-critical"});
        check(critical, &[-997]);
        let with_sidecar =
            json!({"initContainers": [sidecar], "containers": [asking("2Gi"), asking("4Gi")]});
        check(with_sidecar, &[875, 875, 750]);
        let pod_level = json!({"resources": {"requests": {"memory": "8Gi"}}, "containers": [asking("1Gi"), asking("3Gi")]});
        check(pod_level, &[813, 688]);
    }
}
