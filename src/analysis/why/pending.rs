//! A pod that has no node.

use super::obstacle::{
    Obstacle, despite_room, from_scheduler_message, of_preemption, of_reason, of_room,
    of_unread_claim, untested,
};
use super::placement::{Nearest, Placement};
use super::{Diagnosis, Facts, SchedulerInputs};
use crate::analysis::explanation::{Cause, Evidence, Explanation};
use crate::analysis::scheduler::{self, Cluster, PodFilter, Reason, Unchecked};
use crate::model::owners::Workload;
use crate::model::placement::Toleration;
use crate::model::{Action, Event, Message, Pod, ResourceName};

const MAX_QUOTED: usize = 2;
const AUTOSCALERS: [&str; 2] = ["cluster-autoscaler", "karpenter"];

/// Whether to run the filters, which looks at every node.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effort {
    Judge,
    Quote,
}

pub(super) fn explain(pod: &Pod, facts: &Facts, effort: Effort) -> Diagnosis {
    let events = facts.events.of_pod(pod);
    let said = scheduler_message(pod, &events);
    let message = said.as_ref().map(|said| said.message.as_str());
    let blocker = scheduler::blocker(pod, facts.sight.storage());
    let (obstacle, placement, doubts) = match (&blocker, &facts.sight, effort) {
        (Some(reason), ..) => (of_reason(reason), None, Vec::new()),
        (None, SchedulerInputs::Cluster(cluster), Effort::Judge) => judge(pod, cluster, message),
        (None, ..) => (from_scheduler_message(pod, message), None, Vec::new()),
    };
    let mut diagnosis = told(pod, of_preemption(pod).unwrap_or(obstacle), said);
    let explanation = &mut diagnosis.explanation;
    explanation.evidence.extend(autoscalers(&events));
    let nearest = placement.as_ref().and_then(|it| it.nearest.as_ref());
    match (&blocker, nearest) {
        (Some(Reason::ClaimUnbound(claim)), _) => add_claim(explanation, pod, claim, facts),
        (_, Some(nearest)) => explanation.advice.push(Message::offer(
            "see all that the nearest node holds:",
            Action::pods_on(nearest.node.as_str()),
        )),
        _ => (explanation.advice).push(Message::offer(
            "see all its events:",
            Action::describe_pod(&pod.metadata),
        )),
    }
    Diagnosis {
        placement,
        notes: doubts.iter().map(Unchecked::to_string).collect(),
        ..diagnosis
    }
}

fn judge(
    pod: &Pod,
    cluster: &Cluster,
    message: Option<&str>,
) -> (Obstacle, Option<Placement>, Vec<Unchecked>) {
    let attempt = PodFilter::new(cluster, pod);
    let doubts = attempt.doubts();
    if let Some(obstacle) = message.and_then(|it| of_unread_claim(it, &doubts)) {
        return (obstacle, None, doubts);
    }
    let mut placement = Placement::new(cluster, &attempt);
    placement.is_in_doubt = message.is_some_and(|it| untested(it, &doubts).is_some());
    let obstacle = match placement.fits_on[..] {
        [] => of_refusals(pod, cluster, &attempt, placement.nearest.as_ref()),
        _ => despite_room(pod, &placement, message, &doubts),
    };
    (obstacle, Some(placement), doubts)
}

fn told(pod: &Pod, Obstacle { cause, remedy }: Obstacle, said: Option<Evidence>) -> Diagnosis {
    let summary = format!(
        "{} is Pending because {cause}: {remedy}.",
        pod.metadata.name
    );
    Diagnosis::new(
        Explanation::new(Cause::Pending, summary).shown_by(said),
        cause,
    )
}

fn is_autoscalers(event: &Event) -> bool {
    AUTOSCALERS.iter().any(|it| event.reporter().contains(it))
}

fn autoscalers(events: &[&Event]) -> impl Iterator<Item = Evidence> {
    let theirs = events.iter().filter(|event| is_autoscalers(event));
    theirs.take(MAX_QUOTED).map(|event| {
        Evidence::from(*event).credited_to(format!("{} {}", event.reporter(), event.reason))
    })
}

fn add_claim(explanation: &mut Explanation, pod: &Pod, claim: &str, facts: &Facts) {
    let claim = Workload::new(&pod.metadata.namespace, "PersistentVolumeClaim", claim);
    let events = facts.events.of(&claim).into_iter().take(MAX_QUOTED);
    explanation.evidence.extend(events.map(Evidence::from));
    let command = Action::describe("pvc", &claim.namespace, &claim.name);
    explanation
        .advice
        .push(Message::offer("see the claim:", command));
}

fn of_refusals(
    pod: &Pod,
    cluster: &Cluster,
    attempt: &PodFilter,
    nearest: Option<&Nearest>,
) -> Obstacle {
    let reason = match nearest {
        Some(nearest) => only_on_closed_nodes(pod, cluster, attempt, nearest),
        None => telling_reason(pod, cluster, attempt),
    };
    match (reason, nearest) {
        (Some(reason), _) => of_reason(&reason),
        (None, Some(nearest)) => of_room(nearest),
        (None, None) => Obstacle::new("the cluster has no nodes", "add one"),
    }
}

/// The condition has the whole message, and an event the time at which it was last said.
fn scheduler_message(pod: &Pod, events: &[&Event]) -> Option<Evidence> {
    let event = events
        .iter()
        .find(|event| event.reason == "FailedScheduling" && !is_autoscalers(event));
    let condition = pod
        .condition("PodScheduled")
        .filter(|it| !it.message.is_empty());
    let Some(condition) = condition else {
        return event.map(|event| Evidence::from(*event));
    };
    let said = Evidence::of_condition("pod", condition);
    let time = said.time.max(event.and_then(|event| event.last_seen()));
    Some(said.at(time).credited_to("scheduler"))
}

/// The reason that the pod got furthest to meet, on the nodes that have its labels. When those that
/// it belongs on are tainted or cordoned, the others fail a later filter and hide that.
fn telling_reason(pod: &Pod, cluster: &Cluster, attempt: &PodFilter) -> Option<Reason> {
    let nodes = 0..cluster.nodes().len();
    let refusal = |node| attempt.apart_from_resources(node);
    let matching = nodes.clone().filter(|node| attempt.has_labels(*node));
    let Some(furthest) = matching.filter_map(refusal).max() else {
        return nodes
            .filter_map(refusal)
            .max()
            .map(|furthest| match furthest {
                Reason::NotNamed => furthest,
                _ => Reason::Labels(attempt.unmatched()),
            });
    };
    if !matches!(
        furthest,
        Reason::Taint { .. } | Reason::VolumeAffinity { .. } | Reason::VolumeZone { .. }
    ) {
        return Some(furthest);
    }
    let closed = closed_nodes(pod, cluster, attempt, |tolerant, node| {
        tolerant.apart_from_resources(node).is_none()
    });
    closed
        .into_iter()
        .min_by_key(is_control_plane)
        .or(Some(furthest))
}

/// The tainted or cordoned nodes that pass `test` for a copy of the pod that tolerates everything.
fn closed_nodes(
    pod: &Pod,
    cluster: &Cluster,
    attempt: &PodFilter,
    test: fn(&PodFilter, usize) -> bool,
) -> Vec<Reason> {
    let mut tolerant = pod.clone();
    tolerant.spec.tolerations.push(Toleration {
        operator: "Exists".into(),
        ..Toleration::default()
    });
    let tolerant = PodFilter::new(cluster, &tolerant);
    (0..cluster.nodes().len())
        .filter(|node| test(&tolerant, *node))
        .filter_map(|node| attempt.apart_from_resources(node))
        .collect()
}

fn is_control_plane(reason: &Reason) -> bool {
    matches!(reason, Reason::Taint { key, .. } if key.starts_with("node-role."))
}

/// When no open node has the resource at all, as with GPUs, what closes those that do is the cause.
fn only_on_closed_nodes(
    pod: &Pod,
    cluster: &Cluster,
    attempt: &PodFilter,
    nearest: &Nearest,
) -> Option<Reason> {
    let is_offered = |resource: &ResourceName| {
        (0..cluster.nodes().len()).any(|node| {
            cluster.allocatable(node).of(resource) > 0
                && attempt.apart_from_resources(node).is_none()
        })
    };
    if nearest
        .short
        .iter()
        .all(|short| is_offered(&short.resource))
    {
        return None;
    }
    let closed = closed_nodes(pod, cluster, attempt, |tolerant, node| {
        tolerant.verdict(node).is_empty()
    });
    closed.into_iter().min_by_key(is_control_plane)
}
