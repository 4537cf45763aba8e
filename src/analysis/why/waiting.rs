//! A pod that has a node, and whose containers have not started. Room is never the cause.

use super::symptom::blocked_container;
use super::{Diagnosis, Facts};
use crate::analysis::explanation::{Cause, Evidence, Explanation};
use crate::model::{Action, Event, Message, Pod};

const MAX_WARNINGS: usize = 3;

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
    let explanation = Explanation::new(Cause::Pending, summary)
        .shown_by(blocked.map(|(container, waiting)| {
            Evidence::new(
                None,
                format!("container {container} {}", waiting.reason),
                &waiting.message,
            )
        }))
        .shown_by(warnings.into_iter().take(MAX_WARNINGS).map(Evidence::from))
        .advise(Message::offer(
            "see all its events:",
            Action::describe_pod(&pod.metadata),
        ));
    Diagnosis::new(explanation, obstacle)
}

fn of_container(container: &str, reason: &str, message: &str) -> Wait {
    let image = quoted_after(message, "image ")
        .map_or(format!("the image of container {container}"), |it| {
            format!("image {it}")
        });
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
            (
                format!("container {container} is in {reason}"),
                "act on the kubelet's message",
            )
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
        "FailedMount" | "FailedMapVolume" => missing_object(&event.message).unwrap_or((
            format!("{volume} cannot be mounted"),
            "act on the kubelet's message",
        )),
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
    Some((
        format!("init container {} is still at work", running.name),
        "see its log",
    ))
}

fn of_silence(pod: &Pod) -> Wait {
    if pod.container_statuses().next().is_none() {
        (
            "the kubelet has not reported on it".to_owned(),
            "if that lasts, check the node",
        )
    } else {
        (
            "its containers are still being created".to_owned(),
            "a large image takes minutes",
        )
    }
}

fn missing_object(message: &str) -> Option<Wait> {
    if let Some((_, rest)) = message.split_once("couldn't find key ") {
        let (key, holder) = rest.split_once(" in ")?;
        return Some((
            format!("{holder} has no key {key}"),
            "add it, or correct the reference",
        ));
    }
    let kinds = [
        ("secret ", "Secret"),
        ("secrets ", "Secret"),
        ("configmap ", "ConfigMap"),
        ("configmaps ", "ConfigMap"),
    ];
    kinds.into_iter().find_map(|(word, kind)| {
        let name = quoted_after(message, word)?;
        let obstacle = (
            format!("{kind} {name} does not exist"),
            "create it, or correct the name",
        );
        message
            .contains(&format!("{name}\" not found"))
            .then_some(obstacle)
    })
}

/// `b` in `a "b"`, for the word `a `.
fn quoted_after<'a>(message: &'a str, word: &str) -> Option<&'a str> {
    let (_, rest) = message.split_once(&format!("{word}\""))?;
    Some(rest.split_once('"')?.0)
}
