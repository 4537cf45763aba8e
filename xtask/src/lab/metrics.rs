//! The metrics API, served from two custom resource definitions.
//!
//! metrics-server needs kubelets. The real `kubectl top` reads these in its place; unlike
//! metrics-server, they answer only in JSON.

use anyhow::Result;

use super::Api;
use super::objects::METRICS_VERSION;

/// Makes the metrics API exist, with no samples. Add them as `node_metrics` and `pod_metrics` objects.
pub fn serve(api: &Api) -> Result<()> {
    let kinds = [
        ("nodes", "NodeMetrics", "Cluster"),
        ("pods", "PodMetrics", "Namespaced"),
    ];
    for (plural, kind, scope) in kinds {
        api.define(METRICS_VERSION, plural, kind, scope)?;
    }
    // `kubectl top` looks for the group here first.
    api.wait_until("/apis", |groups| {
        groups.to_string().contains(METRICS_VERSION)
    })
    .map(drop)
}

/// Waits until the server's cache has every sample written so far.
pub fn settle(api: &Api) -> Result<()> {
    for plural in ["nodes", "pods"] {
        api.wait_for_cache(&format!("/apis/{METRICS_VERSION}/{plural}"))?;
    }
    Ok(())
}
