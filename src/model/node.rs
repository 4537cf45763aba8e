//! A node.

use super::wire::wire;
use super::{Condition, Kind, Object, ObjectMeta, ResourceList, Resources, Time, legacy};

wire! {
    pub struct Node {
        #[prost(message, required, tag = 1)]
        pub metadata: ObjectMeta,
        #[prost(message, required, tag = 2)]
        pub spec: NodeSpec,
        #[prost(message, required, tag = 3)]
        pub status: NodeStatus,
    }

    pub struct NodeSpec {
        #[prost(bool, tag = 4)]
        pub unschedulable: bool,
        #[prost(message, repeated, tag = 5)]
        pub taints: Vec<Taint>,
    }

    pub struct Taint {
        #[prost(string, tag = 1)]
        pub key: String,
        #[prost(string, tag = 2)]
        pub value: String,
        #[prost(string, tag = 3)]
        pub effect: String,
        #[prost(message, required, tag = 4)]
        pub time_added: Time,
    }

    pub struct NodeStatus {
        #[prost(message, repeated, tag = 1)]
        pub capacity: ResourceList,
        #[prost(message, repeated, tag = 2)]
        pub allocatable: ResourceList,
        #[prost(message, repeated, tag = 4)]
        pub conditions: Vec<Condition>,
        #[prost(message, required, tag = 7)]
        pub node_info: NodeInfo,
    }

    pub struct NodeInfo {
        #[prost(string, tag = 7)]
        pub kubelet_version: String,
    }
}

impl Node {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn allocatable(&self) -> Resources {
        self.status.allocatable.rounded()
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.status
            .conditions
            .iter()
            .find(|condition| condition.kind == kind)
    }

    /// `None` when the node has never reported.
    pub fn is_ready(&self) -> Option<bool> {
        self.condition("Ready").map(Condition::is_true)
    }
}

impl Object for Node {
    const KIND: Kind = Kind::Node;

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn last_activity(&self) -> Time {
        let taints = self.spec.taints.iter().map(|taint| taint.time_added);
        taints.fold(Condition::newest_change(&self.status.conditions), Time::max)
    }

    fn normalize(&mut self) -> Result<(), String> {
        let version = &self.status.node_info.kubelet_version;
        if version.is_empty() || version.starts_with("v1.5.") {
            legacy::fill(&mut self.spec.taints, &self.metadata, legacy::TAINTS)?;
        }
        self.metadata.forget_annotations();
        if self.status.allocatable.is_empty() {
            self.status.allocatable = self.status.capacity.clone();
        }
        self.status
            .allocatable
            .refuse_negative("status.allocatable")
    }
}
