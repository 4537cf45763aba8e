//! Kubernetes 1.5 kept some fields as JSON inside annotations.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{ObjectMeta, OwnerReference};

pub const INIT_CONTAINERS: [&str; 2] = [
    "pod.beta.kubernetes.io/init-containers",
    "pod.alpha.kubernetes.io/init-containers",
];
const CREATED_BY: &str = "kubernetes.io/created-by";
pub const TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/tolerations";
pub const AFFINITY: &str = "scheduler.alpha.kubernetes.io/affinity";
pub const TAINTS: &str = "scheduler.alpha.kubernetes.io/taints";

#[derive(Deserialize)]
struct CreatedBy {
    reference: OwnerReference,
}

/// The controller of a pod that has no owner references.
pub fn creator(meta: &ObjectMeta) -> Option<OwnerReference> {
    let mut created_by: CreatedBy = annotation(meta, CREATED_BY).ok()??;
    created_by.reference.controller = true;
    meta.owner_references
        .is_empty()
        .then_some(created_by.reference)
}

/// Sets a field that is still empty from its annotation.
pub fn fill<T: DeserializeOwned + Default + PartialEq>(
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
