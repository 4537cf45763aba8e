//! Kubernetes 1.5 kept some fields as JSON inside annotations.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Node, ObjectMeta, OwnerReference, Pod};

const INIT_CONTAINERS: [&str; 2] = [
    "pod.beta.kubernetes.io/init-containers",
    "pod.alpha.kubernetes.io/init-containers",
];
const CREATED_BY: &str = "kubernetes.io/created-by";
const TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/tolerations";
const AFFINITY: &str = "scheduler.alpha.kubernetes.io/affinity";
const TAINTS: &str = "scheduler.alpha.kubernetes.io/taints";

#[derive(Deserialize)]
struct CreatedBy {
    reference: OwnerReference,
}

pub(super) fn upgrade_pod(pod: &mut Pod) -> Result<(), String> {
    if !predates_qos_class(pod) {
        return Ok(());
    }
    for key in INIT_CONTAINERS {
        fill(&mut pod.spec.init_containers, &pod.metadata, key)?;
    }
    fill(&mut pod.spec.tolerations, &pod.metadata, TOLERATIONS)?;
    fill(&mut pod.spec.affinity, &pod.metadata, AFFINITY)?;
    if pod.metadata.owner_references.is_empty()
        && let Ok(Some(CreatedBy { reference })) = annotation(&pod.metadata, CREATED_BY)
    {
        pod.metadata.owner_references.push(OwnerReference {
            controller: true,
            ..reference
        });
    }
    Ok(())
}

pub(super) fn upgrade_node(node: &mut Node) -> Result<(), String> {
    let version = &node.status.node_info.kubelet_version;
    if version.is_empty() || version.starts_with("v1.5.") {
        fill(&mut node.spec.taints, &node.metadata, TAINTS)?;
    }
    Ok(())
}

/// Every server that has the real fields also sets `qosClass`. Its scheduler ignores a leftover
/// annotation, so kres must too.
fn predates_qos_class(pod: &Pod) -> bool {
    pod.status.qos_class.is_empty()
}

/// Sets a field that is still empty from its annotation.
fn fill<T: DeserializeOwned + Default + PartialEq>(
    field: &mut T,
    meta: &ObjectMeta,
    key: &str,
) -> Result<(), String> {
    if let Some(value) = annotation(meta, key)?
        && *field == T::default()
    {
        *field = value;
    }
    Ok(())
}

fn annotation<T: DeserializeOwned>(meta: &ObjectMeta, key: &str) -> Result<Option<T>, String> {
    let Some(text) = meta.annotations.get(key).filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    // The parser's message can quote the annotation, which may hold environment values.
    serde_json::from_str(text).map_err(|_| format!("annotation {key} is not valid"))
}
