//! Pods whose deletion waits for a node that does not answer, and the ways out.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use super::rules::{self, Charge, ChargeLevel, Measure, QuotaClock};
use crate::analysis::scheduler::named_claims;
use crate::model::{Action, Message, Node, Pod, ResourceQuota, Resources, Version, units};

/// From here on the `out-of-service` taint works without a feature gate.
const OUT_OF_SERVICE: Version = Version::new(1, 26, 0);
const MAX_PODS_IN_A_COMMAND: usize = 5;
const RISK: &str = "None of these stops a container. If the node is in fact running, a stateful \
    pod and its replacement run at once and can corrupt their data, so power it off first.";

/// Nodes by name, or `None` when they could not be read. A node that is absent is gone.
pub type KnownNodes = Option<HashMap<String, Node>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum NodeState {
    NotReady,
    Gone,
    /// The node could not be read, so its loss is inferred from the pod.
    Unread,
}

impl NodeState {
    /// `None` while the pod's node answers, and the time of the loss where that is known.
    pub fn of(pod: &Pod, nodes: &KnownNodes, now: Timestamp) -> Option<(Self, Option<Timestamp>)> {
        let name = pod.node()?;
        let Some(nodes) = nodes else {
            return seems_lost(pod, now).then_some((Self::Unread, None));
        };
        let Some(node) = nodes.get(name) else {
            return Some((Self::Gone, None));
        };
        let ready = node.condition("Ready").filter(|ready| !ready.is_true())?;
        Some((Self::NotReady, ready.last_transition_time.get()))
    }

    /// What follows the node's name in a sentence.
    pub fn phrase(self, since: Option<Timestamp>, now: Timestamp) -> String {
        match (self, since.map(|it| units::span(now.duration_since(it)))) {
            (Self::NotReady, Some(span)) => format!("has been NotReady for {span}"),
            (Self::NotReady, None) => "is NotReady".into(),
            (Self::Gone, _) => "no longer exists".into(),
            (Self::Unread, _) => "seems lost (inferred from its pods)".into(),
        }
    }
}

/// Whether a stuck pod's replacement would need the same volume. An ephemeral one goes with its pod.
pub fn is_stuck_with_claim(pod: &Pod, nodes: &KnownNodes, now: Timestamp) -> bool {
    named_claims(pod).next().is_some() && StuckPod::of(pod, nodes, now).is_some()
}

/// A kubelet that answers has killed the containers by the deadline. Finalizers may keep the pod
/// after that, but then it has finished.
fn seems_lost(pod: &Pod, now: Timestamp) -> bool {
    let deadline = pod.metadata.deletion_timestamp.get();
    let is_overdue = deadline.is_some_and(|deadline| deadline < now);
    let is_expelled = (pod.condition("DisruptionTarget"))
        .is_some_and(|it| it.is_true() && it.reason == "DeletionByTaintManager");
    !pod.is_finished() && (is_overdue || is_expelled || pod.status.reason == "NodeLost")
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct StuckPod {
    pub namespace: String,
    pub name: String,
    pub node: String,
    pub node_state: NodeState,
    pub node_lost_at: Option<Timestamp>,
    /// When its deletion was asked for.
    pub since: Timestamp,
    /// `count/pods` is never released. It makes this true only if the pod counts for nothing else.
    pub holds_quota: bool,
    /// `None` when only the pod's removal releases it, or when it holds nothing.
    pub released_at: Option<Timestamp>,
    /// What it is charged now, by key.
    pub holds: Resources,
    /// What it was charged until `releasedAt`, once that has passed.
    pub released: Resources,
    /// It stays until these are gone too, whatever else is done.
    pub finalizers: Vec<String>,
    /// A volume of its own that no Ready node can reach, so that its replacement could not start.
    pub stranded_volume: Option<String>,
}

impl StuckPod {
    /// The pod apart from any quota, if it is stuck.
    pub fn of(pod: &Pod, nodes: &KnownNodes, now: Timestamp) -> Option<Self> {
        let deadline = pod.metadata.deletion_timestamp.get()?;
        let (node_state, node_lost_at) = NodeState::of(pod, nodes, now)?;
        let since = pod.metadata.deletion_asked();
        Some(Self {
            namespace: pod.metadata.namespace.clone(),
            name: pod.metadata.name.clone(),
            node: pod.spec.node_name.clone(),
            node_state,
            node_lost_at,
            since: since.unwrap_or(deadline),
            holds_quota: false,
            released_at: None,
            holds: Resources::default(),
            released: Resources::default(),
            finalizers: pod.metadata.finalizers.clone(),
            stranded_volume: None,
        })
    }

    pub fn why(&self) -> Action {
        Action::why_pod(&self.namespace, &self.name)
    }

    /// The same pod as one quota sees it, or `None` when it never counted there.
    pub fn under(&self, quota: &ResourceQuota, pod: &Pod, clock: &QuotaClock) -> Option<Self> {
        if !rules::covers(quota, pod) {
            return None;
        }
        let charge = Charge::of(pod);
        let cost = |level| -> Resources {
            (charge.against(quota, level).iter())
                .map(|it| (it.name.clone(), rules::rounded(&it.name, it.value)))
                .collect()
        };
        let (holds, mut releasable) = (cost(clock.charge_level(pod)), cost(ChargeLevel::of(pod)));
        releasable.retain(|entry| Measure::of(&entry.name) != Some(Measure::StoredPods));
        let is_released =
            !releasable.is_empty() && clock.charge_level(pod) == ChargeLevel::Released;
        let released_at = clock.release_time(pod).filter(|_| !releasable.is_empty());
        releasable.retain(|_| is_released);
        (!cost(ChargeLevel::Full).is_empty()).then(|| Self {
            holds_quota: !holds.is_empty() && !is_released,
            released_at,
            released: releasable,
            holds,
            ..self.clone()
        })
    }
}

/// Commands for the reader to run, to remove a node's stuck pods.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct WayOut {
    pub node: String,
    /// `nodeCommands`, then `podCommands`.
    pub commands: Vec<Message>,
    /// Any one of these is enough.
    pub node_commands: Vec<Message>,
    /// Instead of those, all of these.
    pub pod_commands: Vec<Message>,
    pub risk: &'static str,
}

impl WayOut {
    /// `pods` are on one node.
    pub fn new(pods: &[&StuckPod], clock: &QuotaClock) -> Option<Self> {
        let first = pods.first()?;
        let mut node_commands = Vec::new();
        if first.node_state != NodeState::Gone {
            if !clock.is_before(OUT_OF_SERVICE) {
                node_commands.push(Action::taint_out_of_service(&first.node).into());
            }
            let delete = Action::delete_node(&first.node);
            node_commands.push(delete.into());
        }
        let mut by_namespace: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for pod in pods {
            let names = by_namespace.entry(&pod.namespace).or_default();
            names.push(&pod.name);
        }
        let mut pod_commands = Vec::new();
        for (namespace, names) in by_namespace {
            let batches = names.chunks(MAX_PODS_IN_A_COMMAND);
            pod_commands.extend(batches.map(|names| Action::force_delete(namespace, names).into()));
        }
        Some(Self {
            node: first.node.clone(),
            commands: [&node_commands[..], &pod_commands].concat(),
            node_commands,
            pod_commands,
            risk: RISK,
        })
    }
}
