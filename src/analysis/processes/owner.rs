//! The pod or service that a process belongs to.

use serde::Serialize;

use crate::model::names::Identity;
use crate::model::{PodUid, Process};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum OwnerKind {
    Pod,
    /// A container that belongs to no known pod.
    Container,
    Host,
    Kernel,
    /// The process's cgroup could not be read.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    pub kind: OwnerKind,
    /// `namespace/pod` or a systemd unit, or else an id or a cgroup.
    pub name: String,
    pub namespace: Option<String>,
    pub pod: Option<String>,
    pub pod_uid: Option<PodUid>,
}

impl Owner {
    pub(super) fn of(process: &Process, identity: &Identity, in_cgroup_namespace: bool) -> Self {
        let pod = identity.pod_label();
        let (kind, name) = match (pod, &identity.container_id, process.cgroup_path.as_deref()) {
            _ if process.is_kernel_thread => (OwnerKind::Kernel, "kernel threads".to_owned()),
            (Some(pod), ..) => (OwnerKind::Pod, pod),
            (_, Some(id), _) => (OwnerKind::Container, id.short().to_owned()),
            // Paths are relative to the reader's own cgroup, so that one has no name.
            (.., Some("/")) if in_cgroup_namespace => {
                (OwnerKind::Pod, "(this container)".to_owned())
            }
            (.., Some(path)) => {
                let unit = process.cgroup.unit.clone();
                (OwnerKind::Host, unit.unwrap_or_else(|| plain_cgroup(path)))
            }
            (.., None) => (OwnerKind::Unknown, "(unknown)".to_owned()),
        };
        Self {
            kind,
            name,
            namespace: identity.namespace.clone(),
            pod: identity.pod.clone(),
            pod_uid: identity.pod_uid.clone(),
        }
    }
}

/// For hosts without systemd, such as Talos with its `/podruntime/kubelet`.
fn plain_cgroup(path: &str) -> String {
    match path.trim_start_matches("/..") {
        "" | "/" => "(no unit)".to_owned(),
        path => path.to_owned(),
    }
}

crate::model::text::display_as_serialized!(OwnerKind);
