//! A pod. Commands, arguments and environment values are left out on purpose.

use jiff::{SignedDuration, Timestamp};

use super::placement::{Affinity, ContainerPort, NamedEntry, SpreadConstraint, Toleration};
use super::storage::{Volume, VolumeSource};
use super::wire::{Boxed, Opaque, wire};
use super::{
    Condition, Field, Labels, Object, ObjectMeta, ResourceList, Time, Version, legacy, requests,
};

/// Of containers, of their statuses, and of the resources that they name. Sums compare each with
/// each, and etcd has no room for a pod of nearly so many.
const MAX_PARTS: usize = 5000;

wire! {
    pub struct Pod {
        pub metadata: ObjectMeta = 1,
        pub spec: PodSpec = 2,
        pub status: PodStatus = 3,
    }

    pub struct PodSpec {
        /// After decoding, only the volumes that can tie the pod to a node, and each emptyDir and hostPath.
        pub volumes: Vec<Volume> = 1,
        pub containers: Vec<Container> = 2,
        /// A server always sets it. Where it is empty, the source has not kept the probes either.
        pub restart_policy: String = 3,
        pub active_deadline_seconds: Option<i64> = 5,
        pub node_selector: Labels = 7,
        pub node_name: String = 10,
        pub host_network: bool = 11,
        pub affinity: Boxed<Affinity> = 18,
        pub scheduler_name: String = 19,
        pub init_containers: Vec<Container> = 20,
        pub tolerations: Vec<Toleration> = 22,
        pub priority_class_name: String = 24,
        pub priority: Option<i32> = 25,
        pub runtime_class_name: String = 29,
        pub preemption_policy: String = 31,
        pub overhead: ResourceList = 32,
        pub topology_spread_constraints: Vec<SpreadConstraint> = 33,
        pub scheduling_gates: Vec<NamedEntry> = 38,
        pub resource_claims: Vec<NamedEntry> = 39,
        pub resources: Requirements = 40,
        pub scheduling_group: Option<Opaque> = 43,
    }

    pub struct Container {
        pub name: String = 1,
        pub ports: Vec<ContainerPort> = 6,
        pub resources: Requirements = 8,
        pub liveness_probe: Option<Opaque> = 10,
        pub startup_probe: Option<Opaque> = 22,
        pub restart_policy: String = 24,
    }

    pub struct Requirements {
        pub limits: ResourceList = 1,
        pub requests: ResourceList = 2,
    }

    pub struct PodStatus {
        pub phase: String = 1,
        pub conditions: Vec<Condition> = 2,
        pub message: String = 3,
        pub reason: String = 4,
        pub start_time: Time = 7,
        pub container_statuses: Vec<ContainerStatus> = 8,
        pub qos_class: String = 9,
        pub init_container_statuses: Vec<ContainerStatus> = 10,
        pub nominated_node_name: String = 11,
        /// Present when a device claim supplies one of its extended resources.
        pub extended_resource_claim_status: Option<Opaque> = 18,
        pub allocated_resources: ResourceList = 19,
        /// What the pod as a whole really has, from 1.36.
        pub resources: Boxed<Requirements> = 20,
        /// Not an API field: [`requests::choose_rule`] sets it, from the server's version.
        #[serde(rename = "kresCountsLargestSum")]
        pub counts_largest_sum: bool = 10_000,
    }

    pub struct ContainerStatus {
        pub name: String = 1,
        pub state: ContainerState = 2,
        pub last_state: ContainerState = 3,
        pub ready: bool = 4,
        pub restart_count: i32 = 5,
        /// After decoding, only that of a container that waits.
        pub image: String = 6,
        #[serde(rename = "containerID")]
        pub container_id: String = 8,
        pub allocated_resources: ResourceList = 10,
        /// What the container really has, which differs from its spec during a resize.
        pub resources: Option<Requirements> = 11,
    }

    pub struct ContainerState {
        pub waiting: Boxed<ContainerStateWaiting> = 1,
        pub running: Option<ContainerStateRunning> = 2,
        pub terminated: Boxed<Terminated> = 3,
    }

    pub struct ContainerStateWaiting {
        pub reason: String = 1,
        pub message: String = 2,
    }

    pub struct ContainerStateRunning {
        pub started_at: Time = 1,
    }

    pub struct Terminated {
        pub exit_code: i32 = 1,
        pub reason: String = 3,
        /// After decoding, only why it could not be started. Any other can be the tail of its log.
        pub message: String = 4,
        pub started_at: Time = 5,
        pub finished_at: Time = 6,
        #[serde(rename = "containerID")]
        pub container_id: String = 7,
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

    /// Whether some volume of it comes from a claim.
    pub fn has_claims(&self) -> bool {
        self.spec.volumes.iter().any(|it| it.claim("").is_some())
    }

    pub fn sidecars(&self) -> impl Iterator<Item = &Container> {
        (self.spec.init_containers.iter()).filter(|init| init.is_sidecar())
    }

    /// A pod with no `Ready` condition has not said that it is not.
    pub fn is_ready(&self) -> bool {
        self.phase() == Phase::Running && self.condition("Ready").is_none_or(Condition::is_true)
    }

    /// `SystemCriticalPriority` in `pkg/apis/scheduling/types.go`.
    pub fn has_system_priority(&self) -> bool {
        self.spec.priority >= Some(2_000_000_000)
    }

    /// `kubectl describe node` gives a pod's sums, which are kept as one container with no name.
    pub fn is_only_sums(&self) -> bool {
        self.phase() == Phase::Unknown
            && matches!(&self.spec.containers[..], [only] if only.name.is_empty())
    }

    pub fn container(&self, name: &str) -> Option<&Container> {
        self.containers().find(|it| it.name == name)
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

    /// The runtime could not start the process. containerd and Docker each have a reason for it.
    pub fn is_start_error(&self) -> bool {
        matches!(self.reason.as_str(), "StartError" | "ContainerCannotRun")
    }

    /// How long the container ran, if both times are known.
    pub fn runtime(&self) -> Option<SignedDuration> {
        Some(
            self.finished_at
                .get()?
                .duration_since(self.started_at.get()?),
        )
    }
}

impl ContainerStatus {
    /// Its present end, or else the one before its present run.
    pub fn latest_end(&self) -> Option<&Terminated> {
        (self.state.terminated.as_deref()).or(self.last_state.terminated.as_deref())
    }

    fn normalize(&mut self) {
        if self.state.waiting.is_none() {
            self.image = String::new();
        }
        let ends = [&mut self.state.terminated, &mut self.last_state.terminated];
        for end in ends.into_iter().flatten().filter(|it| !it.is_start_error()) {
            end.message = String::new();
        }
    }
}

impl PodSpec {
    pub(super) fn normalize(&mut self) -> Result<(), String> {
        self.volumes
            .retain(|volume| volume.source != VolumeSource::default());
        self.volumes.shrink_to_fit();
        let containers = self.init_containers.iter().chain(&self.containers);
        refuse_too_many(containers.map(|it| it.resources.entries()))?;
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

/// Takes, for each container, how many resources it names.
fn refuse_too_many(containers: impl Iterator<Item = usize>) -> Result<(), String> {
    match containers.map(|resources| 1 + resources).sum::<usize>() {
        ..=MAX_PARTS => Ok(()),
        _ => Err(format!(
            "it has more than {MAX_PARTS} containers, requests and limits"
        )),
    }
}

impl Requirements {
    fn entries(&self) -> usize {
        self.requests.len() + self.limits.len()
    }

    fn refuse_negative(&self) -> Result<(), String> {
        self.requests.refuse_negative("resources.requests")?;
        self.limits.refuse_negative("resources.limits")
    }
}

impl Object for Pod {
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
        let status = &mut self.status;
        (status.init_container_statuses.iter_mut())
            .chain(&mut status.container_statuses)
            .for_each(ContainerStatus::normalize);
        spec.normalize()?;
        let actual = |it: &ContainerStatus| it.resources.as_ref().map_or(0, Requirements::entries);
        let statuses = self.container_statuses();
        refuse_too_many(statuses.map(|it| actual(it).max(it.allocated_resources.len())))
    }

    fn follow_server(&mut self, version: impl FnOnce() -> Option<Version>) {
        requests::choose_rule(self, version);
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
