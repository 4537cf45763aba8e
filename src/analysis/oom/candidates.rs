//! Which containers a process may belong to, from the score that the kubelet gave it.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};

use super::kill::{Candidate, Inference, Kill};
use super::{from_cluster, memory};
use crate::model::names::Identity;
use crate::model::requests::{self, QosClass};
use crate::model::{Amount, Container, Node, Pod, ResourceName};

const PROTECTED: i32 = -997;
/// The sandbox's score, and a Guaranteed container's under old kubelets.
const FORMERLY_PROTECTED: i32 = -998;
const BEST_EFFORT: i32 = 1000;
const SANDBOX: &str = "pause";
/// Allows for the clocks of the log and of the kubelet.
const SAME_KILL: SignedDuration = SignedDuration::from_secs(30);
/// How far out a time can be whose zone is assumed.
const ANY_ZONE: SignedDuration = SignedDuration::from_hours(26);

struct Scored<'a> {
    pod: &'a Pod,
    container: &'a Container,
    score: i32,
    reason: String,
}

/// The score of each container on one node.
pub struct Scores<'a>(Vec<Scored<'a>>);

/// Whether the pods of its node could say more about this kill.
pub fn could_help(kill: &Kill) -> bool {
    !kill.largest.is_empty() || kill.is_unplaced() && kill.oom_score_adj.is_some()
}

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

impl<'a> Scores<'a> {
    pub fn new(node: &Node, pods: &'a [Pod]) -> Self {
        let capacity = node.status.capacity.of(&ResourceName::Memory).units();
        let of_pod = |pod: &'a Pod| {
            pod.containers().filter_map(move |container| {
                let (score, reason) = score(pod, container, capacity)?;
                Some(Scored {
                    pod,
                    container,
                    score,
                    reason,
                })
            })
        };
        Self(pods.iter().flat_map(of_pod).collect())
    }

    /// Adds candidates. It never touches the kill's own pod.
    pub fn offer(&self, kill: &mut Kill) {
        let mut largest = std::mem::take(&mut kill.largest);
        for process in &mut largest {
            let fitting = self.fitting(&process.process, process.oom_score_adj, kill);
            process.candidates = fitting.map(|it| it.candidate(None)).collect();
        }
        kill.largest = largest;
        if let Some(score) = kill
            .oom_score_adj
            .filter(|_| kill.is_unplaced() && kill.inference.is_none())
        {
            let fitting = self.fitting(kill.process.as_deref().unwrap_or_default(), score, kill);
            let mut candidates: Vec<_> = fitting.map(|it| it.candidate(it.death(kill))).collect();
            candidates.sort_by_key(|it| std::cmp::Reverse(it.evidence.len()));
            kill.inference = Some(Inference { candidates });
        }
    }

    fn fitting(&self, process: &str, score: i32, kill: &Kill) -> impl Iterator<Item = &Scored<'a>> {
        let score = match score {
            FORMERLY_PROTECTED if process != SANDBOX => PROTECTED,
            score => score,
        };
        let slack = if kill.has_exact_time() {
            SAME_KILL
        } else {
            ANY_ZONE
        };
        let time = kill.time;
        (self.0.iter()).filter(move |it| {
            it.score == score && time.is_none_or(|time| it.may_have_run(time, slack))
        })
    }
}

impl Scored<'_> {
    fn may_have_run(&self, time: Timestamp, slack: SignedDuration) -> bool {
        let status = self.pod.status_of(self.container);
        let end = status.and_then(|status| status.state.terminated.as_ref()?.finished_at.get());
        let start = self.pod.status.start_time.get();
        start.is_none_or(|start| start.duration_since(time) <= slack)
            && end.is_none_or(|end| time.duration_since(end) <= slack)
    }

    fn candidate(&self, more: Option<String>) -> Candidate {
        Candidate {
            identity: Identity::of_container(self.pod, &self.container.name, None),
            evidence: [self.reason.clone()].into_iter().chain(more).collect(),
        }
    }

    /// What the container's own status adds.
    fn death(&self, kill: &Kill) -> Option<String> {
        let mut deaths = from_cluster::of_pod(self.pod).into_iter();
        deaths.find_map(|death| {
            let time = death
                .time
                .filter(|_| death.identity.container.as_deref() == Some(&self.container.name))?;
            match kill
                .time
                .map(|own| own.duration_since(time).abs() <= SAME_KILL)
            {
                Some(true) => Some("its status has an OOM kill at that time".to_owned()),
                Some(false) if kill.has_exact_time() => None,
                _ => Some(format!("its status has an OOM kill at {time:.0}")),
            }
        })
    }
}

/// The kubelet's `oom_score_adj`, and why. `None` for a node that does not state its size.
fn score(pod: &Pod, container: &Container, capacity: Amount) -> Option<(i32, String)> {
    let because = |reason: &str, score| {
        Some((
            score,
            format!("{reason}, which gives oom_score_adj {score}"),
        ))
    };
    match requests::qos_class(pod) {
        _ if pod.spec.priority_class_name == "system-node-critical" => {
            because("it is node-critical", PROTECTED)
        }
        QosClass::Guaranteed => because("it is Guaranteed", PROTECTED),
        QosClass::BestEffort => because("it is BestEffort", BEST_EFFORT),
        QosClass::Burstable => {
            let request = counted_request(pod, container);
            let share = (1000 * request).checked_div(capacity)?;
            let [request, capacity] = [request, capacity].map(memory);
            let reason = format!("it requests {request} of the node's {capacity}");
            because(&reason, (1000 - share).clamp(3, 999) as i32)
        }
    }
}

/// A sidecar counts at least the smallest app's request, and all share a pod-level surplus.
fn counted_request(pod: &Pod, container: &Container) -> Amount {
    let request = |it: &Container| it.resources.requests.of(&ResourceName::Memory).units();
    let floor = (pod.spec.containers.iter().map(request).min()).filter(|_| container.is_sidecar());
    let of_pod = pod
        .spec
        .resources
        .requests
        .of(&ResourceName::Memory)
        .units();
    let surplus = of_pod
        - pod
            .sidecars()
            .chain(&pod.spec.containers)
            .map(request)
            .sum::<Amount>();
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
        for (spec, expected) in [
            (
                json!({"containers": [asking("2Gi"), asking("1Mi"), asking("20Gi")]}),
                vec![875, 999, 3],
            ),
            (json!({"containers": [asking("3000Mi")]}), vec![817]),
            (json!({"containers": [{"name": "a"}]}), vec![1000]),
            (
                json!({"containers": [{"resources": {"requests": both, "limits": both}}]}),
                vec![-997],
            ),
            (
                json!({"containers": [asking("1Gi")], "priorityClassName": "system-node-critical"}),
                vec![-997],
            ),
            (
                json!({"initContainers": [sidecar], "containers": [asking("2Gi"), asking("4Gi")]}),
                vec![875, 875, 750],
            ),
            (
                json!({"resources": {"requests": {"memory": "8Gi"}}, "containers": [asking("1Gi"), asking("3Gi")]}),
                vec![813, 688],
            ),
        ] {
            let pod: Pod = object(json!({"spec": spec}));
            let scores: Vec<_> = pod
                .containers()
                .map(|it| score(&pod, it, 16 << 30).unwrap().0)
                .collect();
            assert_eq!(scores, expected, "{spec}");
        }
    }
}
