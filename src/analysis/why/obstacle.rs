//! The words for what keeps a pod from a node.

use super::placement::{Nearest, Placement, Shortage};
use crate::analysis::scheduler::{Reason, Unchecked};
use crate::model::text::{join_and, join_some};
use crate::model::units::{at_most, precise, sizes};
use crate::model::{Pod, ResourceName};

/// Parts of the scheduler's reasons that kres can test again, given the data. Any other may still be true.
const TESTED_REASONS: [&str; 15] = [
    "Insufficient ",
    "Too many pods",
    "taint",
    "didn't tolerate",
    "unschedulable",
    "affinity",
    "Affinity",
    "node selector",
    "node name",
    "free ports",
    "topology spread",
    "volume zone",
    "PersistentVolumeClaim",
    "persistentvolumeclaim",
    "no nodes available",
];

/// What keeps the pod from a node, and what to do about it.
pub struct Obstacle {
    pub cause: String,
    pub remedy: String,
}

impl Obstacle {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            remedy: remedy.into(),
        }
    }
}

/// `3 Insufficient cpu` and its like, without what the scheduler says of preemption.
fn reasons_in(message: &str) -> impl Iterator<Item = &str> {
    let list = message
        .split_once("are available: ")
        .map_or(message, |it| it.1);
    let list = list
        .split(". ")
        .next()
        .unwrap_or(list)
        .trim_end_matches('.');
    list.split(", ")
}

fn unheard(pod: &Pod) -> Obstacle {
    let scheduler = match pod.spec.scheduler_name.as_str() {
        "" | "default-scheduler" => "the scheduler".to_owned(),
        name => format!("scheduler {name}"),
    };
    Obstacle::new(
        format!("{scheduler} has not looked at it"),
        "if that lasts, check that it runs",
    )
}

pub fn from_scheduler_message(pod: &Pod, message: Option<&str>) -> Obstacle {
    let Some(message) = message else {
        return unheard(pod);
    };
    let reasons: Vec<&str> = reasons_in(message).collect();
    let shortage = reasons.iter().find(|it| it.contains("Insufficient "));
    let remedy = shortage.map_or(
        "change the pod or the nodes to match",
        |_| "ask for less, or make room",
    );
    let named = shortage.map_or_else(|| join_some(&reasons, 2), |it| (*it).to_owned());
    Obstacle::new(format!("the scheduler found {named}"), remedy)
}

pub fn of_preemption(pod: &Pod) -> Option<Obstacle> {
    let node = &pod.status.nominated_node_name;
    (!node.is_empty()).then(|| {
        Obstacle::new(
            format!("the scheduler is clearing {node} for it"),
            "wait for the preempted pods to end",
        )
    })
}

/// The first of the scheduler's reasons that the filters here could not have found.
pub fn untested<'a>(message: &'a str, doubts: &[Unchecked]) -> Option<&'a str> {
    reasons_in(message).find(|reason| {
        !TESTED_REASONS.iter().any(|it| reason.contains(it))
            || doubts.iter().any(|doubt| doubt.covers(reason))
    })
}

/// The scheduler stopped at a claim that kres could not look into, so room is not the question.
pub fn of_unread_claim(message: &str, doubts: &[Unchecked]) -> Option<Obstacle> {
    let is_about_claim =
        |it: &&str| it.contains("has unbound") || it.starts_with("persistentvolume");
    let reason = reasons_in(message).find(is_about_claim)?;
    (doubts.iter().any(|doubt| doubt.covers(reason))).then(|| {
        Obstacle::new(
            format!("the scheduler says that {reason}"),
            "check its claims and their storage class",
        )
    })
}

pub fn despite_room(
    pod: &Pod,
    placement: &Placement,
    message: Option<&str>,
    doubts: &[Unchecked],
) -> Obstacle {
    let nodes = join_some(&placement.fits_on, 2);
    let Some(message) = message else {
        let Obstacle { cause, remedy } = unheard(pod);
        return Obstacle::new(cause, format!("it would fit on {nodes}, so {remedy}"));
    };
    match untested(message, doubts) {
        Some(reason) => Obstacle::new(
            format!("the scheduler found {reason}"),
            format!("kres cannot judge that, and finds nothing else in the way on {nodes}"),
        ),
        None => Obstacle::new(
            "the scheduler has not tried again",
            format!(
                "its message is stale and the pod would fit now on {nodes}, so check the scheduler if this lasts 5m"
            ),
        ),
    }
}

pub fn of_room(nearest: &Nearest) -> Obstacle {
    let wanted = |Shortage {
                      resource, asked, ..
                  }: &Shortage| match resource {
        ResourceName::Pods => "a pod slot".to_owned(),
        _ => format!("{} {resource}", precise(resource, *asked)),
    };
    let wanted: Vec<String> = nearest.short.iter().map(wanted).collect();
    let remedy = match &nearest.smaller {
        Some(smaller) => format!(
            "ask for {} or less, or make room on {}",
            sizes(smaller, at_most),
            nearest.node
        ),
        None => "make room, or add a node that has it".to_owned(),
    };
    Obstacle::new(
        format!("no suitable node has {} free", join_and(&wanted)),
        remedy,
    )
}

pub fn of_reason(reason: &Reason) -> Obstacle {
    let detail = reason.detail();
    let refused = format!("every node refuses it ({})", reason.summary());
    let (cause, remedy) = match reason {
        Reason::Gated(_) => (
            format!("it has {detail}"),
            "whatever set the gate must remove it",
        ),
        Reason::NodeNamesConflict => (detail, "correct its matchFields"),
        Reason::ClaimMissing(_) => (detail, "create it, or correct the name"),
        Reason::ClaimAwaited(_) => (detail, "if that lasts, check the quota for claims"),
        Reason::ClaimUnbound(_) => (detail, "check its storage class and provisioner"),
        Reason::ClaimLost { .. } | Reason::ClaimDeleted(_) | Reason::VolumeMissing(_) => {
            (detail, "restore the volume, or make a new claim")
        }
        Reason::ClaimInUse(_) => (detail, "end the pod that has it"),
        Reason::NotNamed | Reason::OtherNode(_) => (
            "the node that it names does not exist".into(),
            "name another, or delete the pod",
        ),
        Reason::Cordoned => ("the nodes that suit it are cordoned".into(), "uncordon one"),
        _ if reason.is_node_trouble() => (
            format!("the nodes that suit it have {detail}"),
            "repair one, or add a node",
        ),
        Reason::Taint { .. } => (
            format!("the nodes that suit it have {detail}"),
            "tolerate that, or add a node without it",
        ),
        Reason::Labels(unmet) => (
            format!("no node matches {unmet}"),
            "label one, or change the pod's selector or affinity",
        ),
        Reason::Port(_) => (
            format!("{detail} on every suitable node"),
            "use another, or add a node",
        ),
        Reason::VolumeAffinity { .. } | Reason::VolumeZone { .. } => (
            format!("{detail}, where no node suits it"),
            "add a node there",
        ),
        Reason::Short { .. } => (refused, "make room, or add a node"),
        Reason::SpreadLabel(_) => (refused, "label the nodes, or change the topologyKey"),
        Reason::Spread { .. } => (
            refused,
            "make room in the emptiest domain, or use ScheduleAnyway",
        ),
        Reason::Affinity { .. } => (refused, "start such a pod, or make the rule preferred"),
        Reason::AntiAffinity { .. } | Reason::Repelled { .. } => {
            (refused, "add a node, or make the rule preferred")
        }
    };
    Obstacle::new(cause, remedy)
}
