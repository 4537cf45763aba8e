//! The zone, pool and type of a node, from the labels that clouds and autoscalers set.

use super::Node;

const ZONE_LABELS: [&str; 2] = [
    "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/zone",
];
const POOL_LABELS: [&str; 10] = [
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
    "lke.linode.com/pool-id",
    "pool",
];

const INSTANCE_TYPE_LABELS: [&str; 2] = [
    "node.kubernetes.io/instance-type",
    "beta.kubernetes.io/instance-type",
];
const CONTROL_PLANE_LABELS: [&str; 3] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/controlplane",
    "node-role.kubernetes.io/master",
];

impl Node {
    pub fn instance_type(&self) -> Option<&str> {
        self.first_label(&INSTANCE_TYPE_LABELS)
    }

    pub fn is_control_plane(&self) -> bool {
        self.first_label(&CONTROL_PLANE_LABELS).is_some()
    }

    pub fn zone(&self) -> Option<&str> {
        self.first_label(&ZONE_LABELS)
    }

    /// The key of the label that names its zone.
    pub fn zone_label(&self) -> Option<&'static str> {
        ZONE_LABELS
            .into_iter()
            .find(|key| self.metadata.labels.contains_key(*key))
    }

    pub fn pool(&self) -> Option<&str> {
        self.first_label(&POOL_LABELS)
    }

    fn first_label(&self, keys: &[&str]) -> Option<&str> {
        let value = keys.iter().find_map(|key| self.metadata.labels.get(*key));
        value.map(String::as_str)
    }
}
