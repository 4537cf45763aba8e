//! The metadata and conditions that all kinds of object share.

use std::collections::BTreeMap;
use std::fmt;

use jiff::{SignedDuration, Timestamp};

use super::Time;

use super::wire::wire;

pub type Labels = BTreeMap<String, String>;

/// The only annotations that are kept. None can hold a secret.
#[derive(Clone, Copy)]
pub enum Annotation {
    /// A static pod runs under this hash, and not under its mirror pod's UID.
    ConfigHash,
    Mirror,
    DeletionCost,
    SafeToEvict,
    SafeToEvictVolumes,
    ScaleDownDisabled,
    DoNotDisrupt,
    /// The node for which a claim's volume is being made.
    SelectedNode,
    DefaultClass,
}

/// In the order of [`Annotation`].
const ANNOTATIONS: [&str; 9] = [
    "kubernetes.io/config.hash",
    "kubernetes.io/config.mirror",
    "controller.kubernetes.io/pod-deletion-cost",
    "cluster-autoscaler.kubernetes.io/safe-to-evict",
    "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes",
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    "karpenter.sh/do-not-disrupt",
    "volume.kubernetes.io/selected-node",
    "storageclass.kubernetes.io/is-default-class",
];

wire! {
    pub struct ObjectMeta {
        pub name: String = 1,
        pub namespace: String = 3,
        pub uid: String = 5,
        pub resource_version: String = 6,
        pub creation_timestamp: Time = 8,
        pub deletion_timestamp: Time = 9,
        pub deletion_grace_period_seconds: Option<i64> = 10,
        pub labels: Labels = 11,
        /// After decoding, this holds only each [`Annotation`].
        pub annotations: Labels = 12,
        pub owner_references: Vec<OwnerReference> = 13,
        pub finalizers: Vec<String> = 14,
    }

    pub struct OwnerReference {
        pub kind: String = 1,
        pub name: String = 3,
        pub uid: String = 4,
        pub controller: bool = 6,
        /// Not an API field. A source that has lost a pod's labels names its ReplicaSet's Deployment
        /// here. prost cannot skip a field, so this has a tag that Kubernetes does not use.
        #[serde(skip)]
        pub deployment: Option<String> = 10_000,
    }

    /// A condition of a pod or a node.
    pub struct Condition {
        #[serde(rename = "type")]
        pub kind: String = 1,
        pub status: String = 2,
        pub last_transition_time: Time = 4,
        pub reason: String = 5,
        pub message: String = 6,
    }
}

impl ObjectMeta {
    pub fn key(&self) -> ObjectKey {
        ObjectKey {
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.get().is_some()
    }

    /// A deletion timestamp is a deadline, one grace period after the request.
    pub fn deletion_asked(&self) -> Option<Timestamp> {
        let grace = self.deletion_grace_period_seconds.unwrap_or(0).max(0);
        let deadline = self.deletion_timestamp.get()?;
        deadline.checked_sub(SignedDuration::from_secs(grace)).ok()
    }

    pub fn config_hash(&self) -> Option<&str> {
        self.annotation(Annotation::ConfigHash)
    }

    pub fn annotation(&self, name: Annotation) -> Option<&str> {
        (self.annotations.get(ANNOTATIONS[name as usize])).map(String::as_str)
    }

    /// Annotations can hold whole manifests, secrets included, so no other may travel further.
    pub(super) fn forget_annotations(&mut self) {
        let all = std::mem::take(&mut self.annotations).into_iter();
        self.annotations = all
            .filter(|(key, _)| ANNOTATIONS.contains(&key.as_str()))
            .collect();
    }
}

impl OwnerReference {
    /// For a pod that is rebuilt from events, metrics or the history file.
    pub fn controller(kind: &str, name: &str, uid: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            name: name.to_owned(),
            uid: uid.to_owned(),
            controller: true,
            deployment: None,
        }
    }
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    /// Whether a node is short of memory, disk or pids. Old kubelets report `OutOfDisk`.
    pub fn is_pressure(&self) -> bool {
        self.is_true() && (self.kind.ends_with("Pressure") || self.kind == "OutOfDisk")
    }

    pub(super) fn newest_change(conditions: &[Self]) -> Time {
        let changes = conditions.iter().map(|it| it.last_transition_time);
        changes.max().unwrap_or_default()
    }
}

/// Names one object of a known kind. The namespace is empty for cluster-wide kinds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ObjectKey {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.namespace.as_str() {
            "" => formatter.write_str(&self.name),
            namespace => write!(formatter, "{namespace}/{}", self.name),
        }
    }
}
