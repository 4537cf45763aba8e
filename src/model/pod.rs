//! A pod. Commands, arguments and environment values are left out on purpose.

use jiff::Timestamp;

use super::placement::{Affinity, ContainerPort, NamedEntry, SpreadConstraint, Toleration};
use super::storage::{Volume, VolumeSource};
use super::wire::wire;
use super::{Condition, Field, Kind, Labels, Object, ObjectMeta, ResourceList, Time, legacy};

wire! {
    pub struct Pod {
        #[prost(message, required, tag = 1)]
        pub metadata: ObjectMeta,
        #[prost(message, required, tag = 2)]
        pub spec: PodSpec,
        #[prost(message, required, tag = 3)]
        pub status: PodStatus,
    }

    pub struct PodSpec {
        /// After decoding, only the volumes that can tie the pod to a node.
        #[prost(message, repeated, tag = 1)]
        pub volumes: Vec<Volume>,
        #[prost(message, repeated, tag = 2)]
        pub containers: Vec<Container>,
        #[prost(int64, optional, tag = 5)]
        pub active_deadline_seconds: Option<i64>,
        #[prost(btree_map = "string, string", tag = 7)]
        pub node_selector: Labels,
        #[prost(string, tag = 10)]
        pub node_name: String,
        #[prost(bool, tag = 11)]
        pub host_network: bool,
        #[prost(message, optional, boxed, tag = 18)]
        pub affinity: Option<Box<Affinity>>,
        #[prost(string, tag = 19)]
        pub scheduler_name: String,
        #[prost(message, repeated, tag = 20)]
        pub init_containers: Vec<Container>,
        #[prost(message, repeated, tag = 22)]
        pub tolerations: Vec<Toleration>,
        #[prost(string, tag = 24)]
        pub priority_class_name: String,
        #[prost(int32, optional, tag = 25)]
        pub priority: Option<i32>,
        #[prost(string, tag = 29)]
        pub runtime_class_name: String,
        #[prost(message, repeated, tag = 32)]
        pub overhead: ResourceList,
        #[prost(message, repeated, tag = 33)]
        pub topology_spread_constraints: Vec<SpreadConstraint>,
        #[prost(message, repeated, tag = 38)]
        pub scheduling_gates: Vec<NamedEntry>,
        #[prost(message, repeated, tag = 39)]
        pub resource_claims: Vec<NamedEntry>,
        #[prost(message, required, tag = 40)]
        pub resources: Requirements,
    }

    pub struct Container {
        #[prost(string, tag = 1)]
        pub name: String,
        #[prost(message, repeated, tag = 6)]
        pub ports: Vec<ContainerPort>,
        #[prost(message, required, tag = 8)]
        pub resources: Requirements,
        #[prost(string, tag = 24)]
        pub restart_policy: String,
    }

    pub struct Requirements {
        #[prost(message, repeated, tag = 1)]
        pub limits: ResourceList,
        #[prost(message, repeated, tag = 2)]
        pub requests: ResourceList,
    }

    pub struct PodStatus {
        #[prost(string, tag = 1)]
        pub phase: String,
        #[prost(message, repeated, tag = 2)]
        pub conditions: Vec<Condition>,
        #[prost(string, tag = 3)]
        pub message: String,
        #[prost(string, tag = 4)]
        pub reason: String,
        #[prost(message, required, tag = 7)]
        pub start_time: Time,
        #[prost(message, repeated, tag = 8)]
        pub container_statuses: Vec<ContainerStatus>,
        #[prost(string, tag = 9)]
        pub qos_class: String,
        #[prost(message, repeated, tag = 10)]
        pub init_container_statuses: Vec<ContainerStatus>,
        #[prost(string, tag = 11)]
        pub nominated_node_name: String,
    }

    pub struct ContainerStatus {
        #[prost(string, tag = 1)]
        pub name: String,
        #[prost(message, required, tag = 2)]
        pub state: ContainerState,
        #[prost(message, required, tag = 3)]
        pub last_state: ContainerState,
        #[prost(bool, tag = 4)]
        pub ready: bool,
        #[prost(int32, tag = 5)]
        pub restart_count: i32,
        #[prost(string, tag = 8)]
        #[serde(rename = "containerID")]
        pub container_id: String,
        #[prost(message, repeated, tag = 10)]
        pub allocated_resources: ResourceList,
        /// What the container really has, which differs from its spec during a resize.
        #[prost(message, optional, tag = 11)]
        pub resources: Option<Requirements>,
    }

    pub struct ContainerState {
        #[prost(message, optional, boxed, tag = 1)]
        pub waiting: Option<Box<ContainerStateWaiting>>,
        #[prost(message, optional, tag = 2)]
        pub running: Option<ContainerStateRunning>,
        #[prost(message, optional, boxed, tag = 3)]
        pub terminated: Option<Box<Terminated>>,
    }

    pub struct ContainerStateWaiting {
        #[prost(string, tag = 1)]
        pub reason: String,
        #[prost(string, tag = 2)]
        pub message: String,
    }

    pub struct ContainerStateRunning {
        #[prost(message, required, tag = 1)]
        pub started_at: Time,
    }

    /// Its message is left out: that can be the tail of the container's log.
    pub struct Terminated {
        #[prost(int32, tag = 1)]
        pub exit_code: i32,
        #[prost(string, tag = 3)]
        pub reason: String,
        #[prost(message, required, tag = 5)]
        pub started_at: Time,
        #[prost(message, required, tag = 6)]
        pub finished_at: Time,
        #[prost(string, tag = 7)]
        #[serde(rename = "containerID")]
        pub container_id: String,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
}

impl Pod {
    pub fn phase(&self) -> Phase {
        match self.status.phase.as_str() {
            "Pending" | "" => Phase::Pending,
            "Running" => Phase::Running,
            "Succeeded" => Phase::Succeeded,
            "Failed" => Phase::Failed,
            _ => Phase::Unknown,
        }
    }

    /// A Succeeded or Failed pod holds nothing on its node.
    pub fn is_finished(&self) -> bool {
        matches!(self.phase(), Phase::Succeeded | Phase::Failed)
    }

    /// When it was given to its node, if its status says.
    pub fn arrived(&self) -> Option<Timestamp> {
        let scheduled = self.condition("PodScheduled").filter(|it| it.is_true());
        (scheduled.and_then(|it| it.last_transition_time.get())).or(self.status.start_time.get())
    }

    pub fn node(&self) -> Option<&str> {
        Some(self.spec.node_name.as_str()).filter(|name| !name.is_empty())
    }

    /// Whether the pod is Pending with no node, and is not being deleted.
    pub fn awaits_node(&self) -> bool {
        self.node().is_none() && self.phase() == Phase::Pending && !self.metadata.is_deleting()
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.status
            .conditions
            .iter()
            .find(|condition| condition.kind == kind)
    }

    /// Init containers, then app containers.
    pub fn containers(&self) -> impl Iterator<Item = &Container> {
        self.spec
            .init_containers
            .iter()
            .chain(&self.spec.containers)
    }

    pub fn sidecars(&self) -> impl Iterator<Item = &Container> {
        (self.spec.init_containers.iter()).filter(|init| init.is_sidecar())
    }

    pub fn container_statuses(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.status
            .init_container_statuses
            .iter()
            .chain(&self.status.container_statuses)
    }

    pub fn status_of(&self, container: &Container) -> Option<&ContainerStatus> {
        self.container_statuses()
            .find(|status| status.name == container.name)
    }
}

impl Container {
    /// Whether an init container keeps running beside the app.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl Terminated {
    pub fn is_oom_kill(&self) -> bool {
        self.reason == "OOMKilled"
    }
}

impl PodSpec {
    pub(super) fn normalize(&mut self) -> Result<(), String> {
        self.volumes
            .retain(|volume| volume.source != VolumeSource::default());
        self.volumes.shrink_to_fit();
        for container in self.init_containers.iter().chain(&self.containers) {
            let name = &container.name;
            container
                .resources
                .refuse_negative()
                .map_err(|fault| format!("container {name}: {fault}"))?;
        }
        self.resources.refuse_negative()?;
        self.overhead.refuse_negative("spec.overhead")
    }
}

impl Requirements {
    fn refuse_negative(&self) -> Result<(), String> {
        self.requests.refuse_negative("resources.requests")?;
        self.limits.refuse_negative("resources.limits")
    }
}

impl Object for Pod {
    const KIND: Kind = Kind::Pod;

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn normalize(&mut self) -> Result<(), String> {
        let (meta, spec) = (&mut self.metadata, &mut self.spec);
        // Every server that has the real fields also sets `qosClass`. Its scheduler ignores a
        // leftover annotation, so kres must too.
        if self.status.qos_class.is_empty() {
            for key in legacy::INIT_CONTAINERS {
                legacy::fill(&mut spec.init_containers, meta, key)?;
            }
            legacy::fill(&mut spec.tolerations, meta, legacy::TOLERATIONS)?;
            legacy::fill(&mut spec.affinity, meta, legacy::AFFINITY)?;
            meta.owner_references.extend(legacy::creator(meta));
        }
        meta.forget_annotations();
        spec.normalize()
    }

    fn last_activity(&self) -> Time {
        let changed = Condition::newest_change(&self.status.conditions);
        let states = self
            .container_statuses()
            .flat_map(|status| [&status.state, &status.last_state]);
        let runs = states.filter_map(|state| match (&state.running, &state.terminated) {
            (Some(running), _) => Some(running.started_at),
            (_, ended) => ended.as_ref().map(|ended| ended.finished_at),
        });
        runs.fold(self.status.start_time.max(changed), Time::max)
    }

    fn field(&self, field: Field) -> &str {
        match field {
            Field::NodeName => &self.spec.node_name,
            Field::Phase => &self.status.phase,
            _ => "",
        }
    }
}
