//! One resource of a node, split by who uses it.

use serde::Serialize;

use super::NodeFacts;

use crate::analysis::outside_pods::{Coverage, is_running, of_all_pods};
use crate::model::units::Share;
use crate::model::{Amount, ObjectKey, ResourceName};

/// From `pkg/kubelet/eviction/defaults_linux.go`.
pub const DEFAULT_MEMORY_THRESHOLD: Amount = 100 << 20;

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Split {
    pub capacity: Amount,
    pub allocatable: Amount,
    /// Kept from pods for the kubelet and the system.
    pub reserved: Amount,
    pub used: Option<Amount>,
    /// With `unattributed`, only the pods that have a sample.
    pub pods: Option<Amount>,
    pub outside_pods: Option<Amount>,
    /// Used by pods without a sample, or outside pods: there is no telling which.
    pub unattributed: Option<Amount>,
    pub kubelet: Option<Amount>,
    pub runtime: Option<Amount>,
}

impl Split {
    pub(super) fn new(facts: &NodeFacts, resource: &ResourceName) -> Self {
        let group = |name| facts.summary?.node.group(name)?.usage().get(resource);
        let summed = || {
            of_all_pods(facts.pods, facts.samples, resource)
                .filter(|_| facts.coverage != Coverage::Unread)
        };
        // The cgroup that holds all pods misses none, sampled or not.
        let all_pods = group("pods").or_else(summed);
        let sampled = facts.samples.values().filter_map(|it| it.get(resource));
        let pods = all_pods.or_else(|| sampled.reduce(|sum, used| sum + used));
        let used = facts.usage.get(resource);
        // Samples are seconds apart, so the pods can seem to use more than their node.
        let rest = used.map(|used| (used - pods.unwrap_or(0)).max(0));
        let allocatable = facts.node.allocatable().of(resource);
        let capacity = facts.node.status.capacity.rounded().get(resource);
        let capacity = capacity.unwrap_or(allocatable);
        Self {
            capacity,
            allocatable,
            reserved: reserved(facts, resource, capacity - allocatable),
            used,
            pods: pods.filter(|_| used.is_some() || !facts.samples.is_empty()),
            outside_pods: rest.filter(|_| all_pods.is_some()),
            unattributed: rest.filter(|_| all_pods.is_none()),
            kubelet: group("kubelet"),
            // k3s runs both in one service, and then reports that service twice.
            runtime: group("runtime").filter(|runtime| {
                let memory = |name| facts.summary?.node.group(name)?.memory.working_set_bytes;
                Some(*runtime) != group("kubelet") || memory("runtime") != memory("kubelet")
            }),
        }
    }

    pub fn share(&self) -> Option<Share> {
        Share::new(self.used?, self.allocatable)
    }

    /// Outside pods, and neither the kubelet nor the runtime.
    pub fn other(&self) -> Option<Amount> {
        Some((self.outside_pods? - self.kubelet? - self.runtime.unwrap_or(0)).max(0))
    }
}

/// Allocatable memory also leaves out huge pages and the eviction threshold.
fn reserved(facts: &NodeFacts, resource: &ResourceName, withheld: Amount) -> Amount {
    match (facts.config, resource) {
        // This also covers reservedSystemCPUs, which overrides the stated amounts.
        (_, ResourceName::Cpu) => withheld.max(0),
        (Some(config), _) => config.reserved(resource),
        (None, _) => {
            let capacity = facts.node.status.capacity.rounded();
            let huge_pages = capacity.iter().filter(|entry| entry.name.is_hugepages());
            let huge_pages: Amount = huge_pages.map(|entry| entry.value).sum();
            (withheld - huge_pages - DEFAULT_MEMORY_THRESHOLD).max(0)
        }
    }
}

pub fn unsampled(facts: &NodeFacts) -> Vec<ObjectKey> {
    let running = facts.pods.iter().filter(|pod| is_running(pod));
    let keys = running.map(|pod| pod.metadata.key());
    keys.filter(|key| facts.samples.get(key).is_none_or(|usage| usage.len() < 2))
        .collect()
}
