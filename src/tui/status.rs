//! A pod's state in the few words that a row has room for.

use std::cmp::Reverse;

use crate::model::{Phase, Pod};

/// As in `kubectl get pods`, except that a pod which serves nobody is not called Running.
pub fn status(pod: &Pod, is_node_down: bool) -> String {
    let mut waits = pod
        .container_statuses()
        .filter_map(|it| it.state.waiting.as_ref());
    let is_unready = pod.condition("Ready").is_some_and(|it| !it.is_true());
    match (waits.find(|wait| !wait.reason.is_empty()), pod.phase()) {
        _ if pod.metadata.is_deleting() => "Terminating".to_owned(),
        // Its status is what the kubelet said last.
        _ if is_node_down => "NodeNotReady".to_owned(),
        (Some(wait), _) => wait.reason.clone(),
        (None, Phase::Running) if is_unready => "NotReady".to_owned(),
        (None, phase) => format!("{phase:?}"),
    }
}

/// The scheduler sorts its reasons as text. Here the one that holds for most nodes comes first.
pub fn pending_reason(pod: &Pod) -> String {
    let Some(condition) = pod.condition("PodScheduled").filter(|it| !it.is_true()) else {
        return "nothing yet".to_owned();
    };
    let Some((_, reasons)) = condition.message.split_once(" nodes are available: ") else {
        return [&condition.message, &condition.reason]
            .into_iter()
            .find(|it| !it.is_empty())
            .cloned()
            .unwrap_or_default();
    };
    // The next sentence is about preemption.
    let reasons = reasons
        .split_once(". ")
        .map_or(reasons, |it| it.0)
        .trim_end_matches('.');
    let mut counted: Vec<(usize, String)> = Vec::new();
    for part in reasons.split(", ") {
        match (
            part.split(' ').next().and_then(|it| it.parse().ok()),
            counted.last_mut(),
        ) {
            (None, Some((_, last))) => *last += &format!(", {part}"),
            (nodes, _) => counted.push((nodes.unwrap_or(0), part.to_owned())),
        }
    }
    counted.sort_by_key(|it| Reverse(it.0));
    Vec::from_iter(counted.into_iter().map(|it| it.1)).join(", ")
}
