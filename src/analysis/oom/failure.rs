//! Whether a pod's containers were OOM-killed or crashed, from their statuses.

use jiff::Timestamp;

use super::kill::memory;
use crate::analysis::explanation::{Cause, Evidence, Explanation};
use crate::model::ending::disruption;
use crate::model::text::count;
use crate::model::{Action, Amount, ContainerStatus, Pod, ResourceName, Terminated};

/// The kubelet lost track of the container, and made up the exit code: `pkg/kubelet/kubelet_pods.go`.
const NOT_OBSERVED: [&str; 2] = ["ContainerStatusUnknown", "Unknown"];
const SIGKILL: i32 = 128 + 9;
const SIGSEGV: i32 = 128 + 11;
const SIGTERM: i32 = 128 + 15;

#[derive(Clone, Debug)]
pub struct ContainerFailure {
    /// Its summary is a clause that names the container but not the pod.
    pub explanation: Explanation,
    /// The summary without the restarts since.
    pub brief: String,
    pub time: Option<Timestamp>,
}

/// The failure that matters most: a container that is still down, then an OOM kill, then the latest.
pub fn failure(pod: &Pod) -> Option<ContainerFailure> {
    let (status, end) = pod
        .container_statuses()
        .filter_map(|status| Some((status, latest_failure(pod, status)?)))
        .max_by_key(|(status, end)| {
            let is_down = status.state.running.is_none();
            (is_down, end.is_oom_kill(), end.finished_at)
        })?;
    let how = match end.is_oom_kill() {
        true => oom_kill(pod, status),
        false => crash(pod, status, end),
    };
    let brief = format!("container {} {}", status.name, how.summary);
    let explanation = how.worded(|_| format!("{brief}{}", since_then(status)));
    Some(ContainerFailure {
        explanation: explanation.shown_by(evidence(status)),
        brief,
        time: end.finished_at.get(),
    })
}

/// The container's own memory limit. During a resize its status has the one in force.
pub(super) fn memory_limit(pod: &Pod, container: &str) -> Option<Amount> {
    let spec = pod.containers().find(|spec| spec.name == container)?;
    let in_force = pod.status_of(spec).and_then(|it| it.resources.as_ref());
    let limits = &in_force.unwrap_or(&spec.resources).limits;
    Some(limits.of(&ResourceName::Memory).units()).filter(|limit| *limit > 0)
}

fn latest_failure<'a>(pod: &Pod, status: &'a ContainerStatus) -> Option<&'a Terminated> {
    let current = status.state.terminated.as_deref();
    // The exit code of a container that was told to stop is no sign of a crash.
    let is_stopping =
        pod.metadata.is_deleting() || !pod.status.reason.is_empty() || disruption(pod).is_some();
    let end = current.or(status.last_state.terminated.as_deref())?;
    // Prometheus knows the reason, and not the code.
    let crashed = (end.exit_code != 0 || end.reason == "Error")
        && !NOT_OBSERVED.contains(&end.reason.as_str())
        && !(is_stopping && current.is_some());
    (end.is_oom_kill() || crashed).then_some(end)
}

fn oom_kill(pod: &Pod, status: &ContainerStatus) -> Explanation {
    let of_pod = pod.spec.resources.limits.of(&ResourceName::Memory).units();
    let (limit, remedy) = match memory_limit(pod, &status.name) {
        Some(limit) => (
            format!("a {}", memory(limit)),
            "raise that limit, or find out why it grew",
        ),
        None if of_pod > 0 => (
            format!("a {} pod", memory(of_pod)),
            "raise the pod's limit, or find out which container grew",
        ),
        None => (
            "no".to_owned(),
            "so its node ran out: give it a memory request as large as what it uses",
        ),
    };
    let log = Action::read_kernel_log(pod.node());
    Explanation::new(
        Cause::OomKilled,
        format!("was OOM-killed with {limit} memory limit"),
    )
    .advise(remedy)
    .offer("the kernel's log says which limit was hit:", log)
}

fn crash(pod: &Pod, status: &ContainerStatus, end: &Terminated) -> Explanation {
    let meaning = match end.exit_code {
        SIGKILL => {
            Some("137 is SIGKILL, not proof of an OOM kill: a failed liveness probe gives it too")
        }
        SIGTERM => {
            Some("143 is SIGTERM: something asked it to stop, such as a failed liveness probe")
        }
        SIGSEGV => Some("139 is SIGSEGV, a bad memory access in the program"),
        126 | 127 => Some("a shell exits with 126 or 127 when it cannot run or find a command"),
        _ => None,
    };
    let what = match end.exit_code {
        0 => "exited with an error".to_owned(),
        code => format!("exited with code {code}"),
    };
    let crashed =
        (meaning.into_iter()).fold(Explanation::new(Cause::Crashed, what), Explanation::advise);
    let (pod, name) = (&pod.metadata, &status.name);
    match status.state.terminated {
        Some(_) => crashed.offer("see its logs:", Action::logs(pod, name)),
        None => crashed.offer("see its previous logs:", Action::previous_logs(pod, name)),
    }
}

fn since_then(status: &ContainerStatus) -> String {
    let restarts = count(status.restart_count.max(0) as usize, "restart");
    match (&status.state.running, &status.state.waiting) {
        (Some(_), _) => format!(", and runs again after {restarts}"),
        (_, Some(waiting)) if !waiting.reason.is_empty() => {
            format!(", and is in {} after {restarts}", waiting.reason)
        }
        _ if status.restart_count > 0 => format!(", after {restarts}"),
        _ => String::new(),
    }
}

fn evidence(status: &ContainerStatus) -> Vec<Evidence> {
    let states = [("last state", &status.last_state), ("state", &status.state)];
    let evidence = states.into_iter().filter_map(|(which, state)| {
        let (time, message) = match (&state.terminated, &state.waiting) {
            (Some(end), _) => (end.finished_at.get(), exit(end)),
            (_, Some(waiting)) => (None, format!("waiting, {}", waiting.reason)),
            _ => return None,
        };
        let source = format!("container {} {which}", status.name);
        Some(Evidence::new(time, source, message))
    });
    evidence.collect()
}

fn exit(end: &Terminated) -> String {
    match (end.reason.as_str(), end.exit_code) {
        ("Error", 0) => "Error".to_owned(),
        ("", code) => format!("terminated, exit code {code}"),
        (reason, code) => format!("{reason}, exit code {code}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::object;

    fn ended(reason: &str, code: i32) -> Value {
        json!({"terminated": {"reason": reason, "exitCode": code, "finishedAt": "2026-01-02T03:04:05Z"}})
    }

    fn pod(state: Value, last_state: Value) -> Pod {
        object(json!({
            "metadata": {"namespace": "shop", "name": "cart-0"},
            "spec": {"containers": [{"name": "app", "resources": {"limits": {"memory": "512Mi"}}}]},
            "status": {"containerStatuses": [
                {"name": "app", "restartCount": 2, "state": state, "lastState": last_state},
            ]},
        }))
    }

    #[test]
    fn only_the_reason_makes_an_oom_kill() {
        use Cause::{Crashed, OomKilled};
        let (running, none) = (json!({"running": {}}), json!({}));
        for (state, last_state, cause) in [
            (&running, &ended("OOMKilled", 137), Some(OomKilled)),
            (&ended("OOMKilled", 0), &none, Some(OomKilled)),
            (&running, &ended("Error", 137), Some(Crashed)),
            (&ended("Error", 1), &ended("OOMKilled", 137), Some(Crashed)),
            (&ended("Completed", 0), &ended("Error", 1), None),
            (&ended("ContainerStatusUnknown", 137), &none, None),
            (&running, &none, None),
        ] {
            let found = failure(&pod(state.clone(), last_state.clone()));
            let found = found.and_then(|it| it.explanation.cause);
            assert_eq!(found, cause, "{state} after {last_state}");
        }
    }

    #[test]
    fn the_summary_has_the_limit_and_the_restarts() {
        let waiting = json!({"waiting": {"reason": "CrashLoopBackOff"}});
        let found = failure(&pod(waiting, ended("OOMKilled", 137))).unwrap();
        assert_eq!(
            found.explanation.summary,
            "container app was OOM-killed with a 512Mi memory limit, and is in CrashLoopBackOff after 2 restarts"
        );
        let evidence = found.explanation.evidence;
        assert_eq!(evidence[0].message, "OOMKilled, exit code 137");
    }

    #[test]
    fn a_pod_that_was_told_to_stop_did_not_crash() {
        let mut evicted = pod(ended("Error", 137), json!({}));
        evicted.status.reason = "Evicted".into();
        assert!(failure(&evicted).is_none());
    }
}
