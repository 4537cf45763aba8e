//! A pod that has a node, and whose containers have not started. Room is never the cause.
//! The reasons are from `pkg/kubelet/images/types.go` and `pkg/kubelet/events/event.go`.

use super::symptom::blocked_container;
use super::{Diagnosis, Facts};
use crate::analysis::explanation::{Cause, Evidence, Explanation};
use crate::model::{Action, Event, Pod};

const MAX_WARNINGS: usize = 3;
const READ_MESSAGE: &str = "act on the kubelet's message";

/// What is wrong, and what to do.
type Wait = (String, &'static str);

pub(super) fn explain(pod: &Pod, facts: &Facts) -> Diagnosis {
    let mut warnings = facts.events.of_pod(pod);
    warnings.retain(|event| event.severity == "Warning" && event.reason != "FailedScheduling");
    let blocked =
        blocked_container(pod).and_then(|it| Some((&it.name, it.state.waiting.as_ref()?)));
    let (obstacle, remedy) = match blocked {
        Some((container, waiting)) => of_container(container, &waiting.reason, &waiting.message),
        None => of_progress(pod)
            .or_else(|| warnings.iter().find_map(|event| of_event(event)))
            .unwrap_or_else(|| of_silence(pod)),
    };
    let (name, node) = (&pod.metadata.name, &pod.spec.node_name);
    let summary = format!("{name} is on {node}, and waits because {obstacle}: {remedy}.");
    let state = blocked.map(|(container, waiting)| {
        let source = format!("container {container} {}", waiting.reason);
        Evidence::new(None, source, &waiting.message)
    });
    let explanation = Explanation::new(Cause::Pending, summary)
        .shown_by(state)
        .shown_by(warnings.into_iter().take(MAX_WARNINGS).map(Evidence::from))
        .offer("see all its events:", Action::describe_pod(&pod.metadata));
    Diagnosis::new(explanation, obstacle)
}

fn of_container(container: &str, reason: &str, message: &str) -> Wait {
    let image = match quoted_after(message, "image ") {
        Some(image) => format!("image {image}"),
        None => format!("the image of container {container}"),
    };
    match reason {
        "ErrImagePull" | "ImagePullBackOff" | "RegistryUnavailable" => (
            format!("{image} cannot be pulled"),
            "check its name and tag, the pull secret and the registry",
        ),
        "InvalidImageName" => (format!("{image} has no valid name"), "correct it"),
        "ErrImageNeverPull" => (
            format!("{image} is not on the node"),
            "load it there, or change imagePullPolicy from Never",
        ),
        _ => missing_object(message).unwrap_or_else(|| {
            let obstacle = format!("container {container} is in {reason}");
            (obstacle, READ_MESSAGE)
        }),
    }
}

fn of_event(event: &Event) -> Option<Wait> {
    let volume = quoted_after(&event.message, "volume ")
        .map_or("a volume".to_owned(), |it| format!("volume {it}"));
    Some(match event.reason.as_str() {
        "FailedAttachVolume" if event.message.contains("Multi-Attach") => (
            format!("{volume} is still attached to another node"),
            "end the pod that has it there",
        ),
        "FailedAttachVolume" => (
            format!("{volume} cannot be attached"),
            "check its storage driver",
        ),
        "FailedMount" | "FailedMapVolume" => missing_object(&event.message)
            .unwrap_or((format!("{volume} cannot be mounted"), READ_MESSAGE)),
        "FailedCreatePodSandBox" | "NetworkNotReady" => (
            "its sandbox cannot be made".to_owned(),
            "check the node's network plugin and container runtime",
        ),
        _ => return None,
    })
}

/// A running container shows that the mounts and the sandbox are done, whatever older events say.
fn of_progress(pod: &Pod) -> Option<Wait> {
    let is_unfinished =
        |name: &String| (pod.containers()).any(|it| it.name == *name && !it.is_sidecar());
    let running = (pod.status.init_container_statuses.iter()).find(|status| {
        status.state.running.is_some() && (is_unfinished(&status.name) || !status.ready)
    })?;
    let obstacle = format!("init container {} is still at work", running.name);
    Some((obstacle, "see its log"))
}

fn of_silence(pod: &Pod) -> Wait {
    if pod.container_statuses().next().is_none() {
        let obstacle = "the kubelet has not reported on it";
        return (obstacle.to_owned(), "if that lasts, check the node");
    }
    let obstacle = "its containers are still being created";
    (obstacle.to_owned(), "a large image takes minutes")
}

fn missing_object(message: &str) -> Option<Wait> {
    if let Some((_, rest)) = message.split_once("couldn't find key ") {
        let (key, holder) = rest.split_once(" in ")?;
        let obstacle = format!("{holder} has no key {key}");
        return Some((obstacle, "add it, or correct the reference"));
    }
    ["Secret", "ConfigMap"].into_iter().find_map(|kind| {
        let named = |ending| quoted_after(message, &(kind.to_lowercase() + ending));
        let is_missing = |name: &&str| message.contains(&format!("{name}\" not found"));
        let name = [" ", "s "].into_iter().filter_map(named).find(is_missing)?;
        let obstacle = format!("{kind} {name} does not exist");
        Some((obstacle, "create it, or correct the name"))
    })
}

/// `b` in `a "b"`, for the word `a `.
fn quoted_after<'a>(message: &'a str, word: &str) -> Option<&'a str> {
    let (_, rest) = message.split_once(&format!("{word}\""))?;
    Some(rest.split_once('"')?.0)
}
