//! Why a node, or the scheduler as a whole, refuses a pod.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use super::ports::HostPort;
use crate::model::units::{need, room};
use crate::model::{Amount, ResourceName, Version};

/// Displays as the scheduler's own string; [`Reason::detail`] says what that leaves out.
/// Reasons sort in the order in which the scheduler checks them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    // These stop the pod before any node is looked at.
    Gated(Vec<String>),
    NodeNamesConflict,
    ClaimMissing(String),
    /// The claim of an ephemeral volume has not been made yet.
    ClaimAwaited(String),
    ClaimLost {
        claim: String,
        volume: String,
    },
    ClaimDeleted(String),
    ClaimUnbound(String),
    VolumeMissing(String),

    /// The pod's affinity names its nodes, and this is not one of them.
    NotNamed,
    Cordoned,
    /// Holds the pod's `nodeName`.
    OtherNode(String),
    Taint {
        key: String,
        value: String,
        effect: String,
        version: Version,
    },
    /// Holds what the node lacks, such as `disk=ssd`.
    Labels(String),
    Port(HostPort),
    Insufficient(Shortfall),
    ClaimInUse(String),
    /// Holds the CSI driver.
    AttachLimit(String),
    VolumeAffinity {
        volume: String,
        unmet: String,
        version: Version,
    },
    /// Holds a claim that waits for its pod, and can get no volume there.
    NoVolume(String),
    VolumeZone {
        volume: String,
        zones: String,
    },
    /// Holds the topology key that the node lacks.
    SpreadLabel(String),
    Spread {
        key: String,
        domain: String,
        skew: usize,
        max_skew: usize,
    },
    Affinity {
        key: String,
        selector: String,
    },
    AntiAffinity {
        key: String,
        selector: String,
    },
    /// A running pod in `namespace` has anti-affinity to this one.
    Repelled {
        key: String,
        selector: String,
        namespace: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Shortfall {
    pub resource: ResourceName,
    pub asked: Amount,
    /// Negative on an overcommitted node.
    pub free: Amount,
}

impl Shortfall {
    pub fn gap(&self) -> Amount {
        self.asked - self.free
    }

    pub fn is_of_pod_slots(&self) -> bool {
        self.resource == ResourceName::Pods
    }
}

/// One node's reasons, without what differs from node to node.
pub fn summarize(verdict: &[Reason]) -> String {
    Vec::from_iter(verdict.iter().map(Reason::summary)).join(", ")
}

/// Groups nodes that refuse a pod for the same reasons. The largest group is first.
pub fn group_by_verdict<'a, T>(
    nodes: impl IntoIterator<Item = T>,
    verdict: impl Fn(&T) -> &'a [Reason],
) -> Vec<Vec<T>> {
    let mut groups: BTreeMap<String, Vec<T>> = BTreeMap::new();
    for node in nodes {
        let key = summarize(verdict(&node));
        groups.entry(key).or_default().push(node);
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|nodes| Reverse(nodes.len()));
    groups
}

impl Reason {
    /// A taint that Kubernetes puts on a node in trouble, which a pod should not tolerate.
    pub fn is_node_trouble(&self) -> bool {
        matches!(self, Self::Taint { key, .. } if key.starts_with("node.kubernetes.io/"))
    }

    pub fn is_about_volumes(&self) -> bool {
        use Reason::*;
        matches!(
            self,
            ClaimMissing(_)
                | ClaimAwaited(_)
                | ClaimLost { .. }
                | ClaimDeleted(_)
                | ClaimUnbound(_)
                | VolumeMissing(_)
                | ClaimInUse(_)
                | AttachLimit(_)
                | VolumeAffinity { .. }
                | NoVolume(_)
                | VolumeZone { .. }
        )
    }

    /// Whether evicting pods from the node could end it.
    pub(super) fn is_about_other_pods(&self) -> bool {
        use Reason::*;
        matches!(
            self,
            Port(_)
                | Insufficient(_)
                | ClaimInUse(_)
                | AttachLimit(_)
                | Spread { .. }
                | AntiAffinity { .. }
                | Repelled { .. }
        )
    }

    /// `None` for pod slots too, since no smaller request makes up for those.
    pub fn shortfall(&self) -> Option<&Shortfall> {
        match self {
            Self::Insufficient(it) if !it.is_of_pod_slots() => Some(it),
            _ => None,
        }
    }

    /// A phrase such as `short of 300m cpu (200m free)` or `taint dedicated=db:NoSchedule`.
    pub fn detail(&self) -> String {
        match self {
            Self::Gated(gates) => format!("scheduling gate {}", gates.join(", ")),
            Self::NodeNamesConflict => "its node affinity wants two names at once".into(),
            Self::ClaimMissing(claim) => format!("claim {claim} does not exist"),
            Self::ClaimAwaited(claim) => format!("claim {claim} has not been made yet"),
            Self::ClaimLost { claim, volume } => format!("claim {claim} has lost volume {volume}"),
            Self::ClaimDeleted(claim) => format!("claim {claim} is being deleted"),
            Self::ClaimUnbound(claim) => format!("claim {claim} is not bound to a volume"),
            Self::VolumeMissing(volume) => format!("volume {volume} does not exist"),
            Self::NotNamed => "not named by its node affinity".into(),
            Self::Cordoned => "cordoned".into(),
            Self::OtherNode(name) => format!("nodeName is {name}"),
            Self::Taint {
                key, value, effect, ..
            } => match value.as_str() {
                "" => format!("taint {key}:{effect}"),
                _ => format!("taint {key}={value}:{effect}"),
            },
            Self::Labels(unmet) => format!("does not match {unmet}"),
            Self::Port(port) => format!("host port {port} is taken"),
            Self::Insufficient(it) if it.is_of_pod_slots() => "no pod slot is free".into(),
            Self::Insufficient(it @ Shortfall { resource, .. }) => {
                let (gap, free) = (need(resource, it.gap()), room(resource, it.free));
                format!("short of {gap} {resource} ({free} free)")
            }
            Self::ClaimInUse(claim) => format!("ReadWriteOncePod claim {claim} is in use"),
            Self::VolumeAffinity { volume, unmet, .. } => format!("volume {volume} needs {unmet}"),
            Self::AttachLimit(driver) => format!("no more volumes of {driver} can be attached"),
            Self::NoVolume(claim) => format!("claim {claim} can get no volume"),
            Self::VolumeZone { volume, zones } => format!("volume {volume} is in {zones}"),
            Self::SpreadLabel(key) => format!("no label {key} to spread over"),
            Self::Spread {
                key,
                domain,
                skew,
                max_skew,
            } => {
                let key = topology(key);
                format!("skew would be {skew} in {key} {domain}, maxSkew is {max_skew}")
            }
            Self::Affinity { key, selector } => {
                format!("affinity: no pod with {selector} {}", nearby(key))
            }
            Self::AntiAffinity { key, selector } => {
                format!("anti-affinity to a pod with {selector} {}", nearby(key))
            }
            Self::Repelled {
                key,
                selector,
                namespace,
            } => {
                let nearby = nearby(key);
                format!("a pod of namespace {namespace} {nearby} keeps out {selector}")
            }
        }
    }

    /// Like [`Self::detail`], without what differs from node to node, so that nodes group by it.
    pub fn summary(&self) -> String {
        match self {
            Self::Insufficient(it) if !it.is_of_pod_slots() => format!("short of {}", it.resource),
            Self::Spread { key, max_skew, .. } => {
                format!("spread over {} exceeds maxSkew {max_skew}", topology(key))
            }
            _ => self.detail(),
        }
    }
}

fn topology(key: &str) -> &str {
    match key {
        "kubernetes.io/hostname" => "node",
        _ => key.strip_prefix("topology.kubernetes.io/").unwrap_or(key),
    }
}

fn nearby(key: &str) -> String {
    match topology(key) {
        "node" => "on the node".to_owned(),
        domain => format!("in the same {domain}"),
    }
}

/// Each string is from the plugin that its filter follows.
impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const CLAIM: &str = "persistentvolumeclaim";
        let of_nodes = match self {
            Self::Gated(gates) => {
                return write!(out, "waiting for scheduling gates: [{}]", gates.join(" "));
            }
            Self::NodeNamesConflict => return write!(out, "pod affinity terms conflict"),
            Self::ClaimMissing(claim) => return write!(out, "{CLAIM} {claim:?} not found"),
            Self::ClaimAwaited(claim) => {
                let waiting = "waiting for ephemeral volume controller to create the";
                return write!(out, "{waiting} {CLAIM} {claim:?}");
            }
            Self::ClaimLost { claim, volume } => {
                let lost = "bound to non-existent persistentvolume";
                return write!(out, "{CLAIM} {claim:?} {lost} {volume:?}");
            }
            Self::ClaimDeleted(claim) => return write!(out, "{CLAIM} {claim:?} is being deleted"),
            Self::ClaimUnbound(_) => {
                return write!(out, "pod has unbound immediate PersistentVolumeClaims");
            }
            Self::VolumeMissing(volume) => {
                return write!(out, "persistentvolume {volume:?} not found");
            }
            Self::Insufficient(it) if it.is_of_pod_slots() => return write!(out, "Too many pods"),
            Self::Insufficient(it) => return write!(out, "Insufficient {}", it.resource),
            Self::Taint {
                key,
                value,
                version,
                ..
            } => &untolerated(key, value, *version),
            Self::NotNamed => "didn't satisfy plugin(s) [NodeAffinity]",
            Self::Cordoned => "were unschedulable",
            Self::OtherNode(_) => "didn't match the requested node name",
            Self::Labels(_) => "didn't match Pod's node affinity/selector",
            Self::Port(_) => "didn't have free ports for the requested pod ports",
            Self::ClaimInUse(_) => {
                "unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode \
                 already in-use by another pod"
            }
            Self::VolumeAffinity { version, .. } if *version < Version::new(1, 33, 0) => {
                "had volume node affinity conflict"
            }
            Self::VolumeAffinity { .. } => "didn't match PersistentVolume's node affinity",
            Self::AttachLimit(_) => "exceed max volume count",
            Self::NoVolume(_) => "didn't find available persistent volumes to bind",
            Self::VolumeZone { .. } => "had no available volume zone",
            Self::SpreadLabel(_) => {
                "didn't match pod topology spread constraints (missing required label)"
            }
            Self::Spread { .. } => "didn't match pod topology spread constraints",
            Self::Affinity { .. } => "didn't match pod affinity rules",
            Self::AntiAffinity { .. } => "didn't match pod anti-affinity rules",
            Self::Repelled { .. } => "didn't satisfy existing pods anti-affinity rules",
        };
        write!(out, "node(s) {of_nodes}")
    }
}

fn untolerated(key: &str, value: &str, version: Version) -> String {
    if version < Version::new(1, 24, 0) {
        format!("had taint {{{key}: {value}}}, that the pod didn't tolerate")
    } else if version < Version::new(1, 34, 3) {
        format!("had untolerated taint {{{key}: {value}}}")
    } else {
        "had untolerated taint(s)".to_owned()
    }
}
