//! The objects that own pods.
//!
//! Pods are tied to them by owner references. The selectors here only go into snapshots.

use super::placement::LabelSelector;
use super::pod::PodSpec;
use super::wire::wire;
use super::{Condition, Kind, Labels, Object, ObjectMeta, PersistentVolumeClaim, Time};

wire! {
    pub struct PodTemplate {
        #[prost(message, required, tag = 1)]
        pub metadata: ObjectMeta,
        #[prost(message, required, tag = 2)]
        pub spec: PodSpec,
    }

    /// The spec of a Deployment or a ReplicaSet.
    pub struct ReplicatedSpec {
        #[prost(int32, optional, tag = 1)]
        pub replicas: Option<i32>,
        #[prost(message, optional, tag = 2)]
        pub selector: Option<LabelSelector>,
        #[prost(message, required, tag = 3)]
        pub template: PodTemplate,
    }

    pub struct ReplicaSetStatus {
        #[prost(int32, tag = 1)]
        pub replicas: i32,
        #[prost(message, repeated, tag = 6)]
        pub conditions: Vec<ReplicaSetCondition>,
    }

    /// `ReplicaFailure` keeps the reason why pods cannot be created after its events have expired.
    pub struct ReplicaSetCondition {
        #[prost(string, tag = 1)]
        #[serde(rename = "type")]
        pub kind: String,
        #[prost(string, tag = 2)]
        pub status: String,
        #[prost(message, required, tag = 3)]
        pub last_transition_time: Time,
        #[prost(string, tag = 4)]
        pub reason: String,
        #[prost(string, tag = 5)]
        pub message: String,
    }

    pub struct Deployment {
        #[prost(message, required, tag = 1)]
        pub metadata: ObjectMeta,
        #[prost(message, required, tag = 2)]
        pub spec: ReplicatedSpec,
        #[prost(message, required, tag = 3)]
        pub status: DeploymentStatus,
    }

    pub struct DeploymentStatus {
        #[prost(int32, tag = 2)]
        pub replicas: i32,
        #[prost(message, repeated, tag = 6)]
        pub conditions: Vec<DeploymentCondition>,
    }

    pub struct DeploymentCondition {
        #[prost(string, tag = 1)]
        #[serde(rename = "type")]
        pub kind: String,
        #[prost(string, tag = 2)]
        pub status: String,
        #[prost(string, tag = 4)]
        pub reason: String,
        #[prost(string, tag = 5)]
        pub message: String,
        #[prost(message, required, tag = 7)]
        pub last_transition_time: Time,
    }

    pub struct ReplicaSet {
        #[prost(message, required, tag = 1)]
        pub metadata: ObjectMeta,
        #[prost(message, required, tag = 2)]
        pub spec: ReplicatedSpec,
        #[prost(message, required, tag = 3)]
        pub status: ReplicaSetStatus,
    }

    pub struct ReplicationController {
        #[prost(message, required, tag = 1)]
        pub metadata: ObjectMeta,
        #[prost(message, required, tag = 2)]
        pub spec: ReplicationControllerSpec,
        #[prost(message, required, tag = 3)]
        pub status: ReplicaSetStatus,
    }

    pub struct ReplicationControllerSpec {
        #[prost(int32, optional, tag = 1)]
        pub replicas: Option<i32>,
        #[prost(btree_map = "string, string", tag = 2)]
        pub selector: Labels,
        #[prost(message, required, tag = 3)]
        pub template: PodTemplate,
    }

    pub struct StatefulSet {
        #[prost(message, required, tag = 1)]
        pub metadata: ObjectMeta,
        #[prost(message, required, tag = 2)]
        pub spec: StatefulSetSpec,
        #[prost(message, required, tag = 3)]
        pub status: StatefulSetStatus,
    }

    pub struct StatefulSetStatus {
        #[prost(int32, tag = 2)]
        pub replicas: i32,
    }

    pub struct StatefulSetSpec {
        #[prost(int32, optional, tag = 1)]
        pub replicas: Option<i32>,
        #[prost(message, optional, tag = 2)]
        pub selector: Option<LabelSelector>,
        #[prost(message, required, tag = 3)]
        pub template: PodTemplate,
        #[prost(message, repeated, tag = 4)]
        pub volume_claim_templates: Vec<PersistentVolumeClaim>,
    }

    pub struct DaemonSet {
        #[prost(message, required, tag = 1)]
        pub metadata: ObjectMeta,
        #[prost(message, required, tag = 2)]
        pub spec: DaemonSetSpec,
        #[prost(message, required, tag = 3)]
        pub status: DaemonSetStatus,
    }

    pub struct DaemonSetSpec {
        #[prost(message, optional, tag = 1)]
        pub selector: Option<LabelSelector>,
        #[prost(message, required, tag = 2)]
        pub template: PodTemplate,
    }

    pub struct DaemonSetStatus {
        #[prost(int32, tag = 1)]
        pub current_number_scheduled: i32,
        #[prost(int32, tag = 3)]
        pub desired_number_scheduled: i32,
    }

    pub struct Job {
        #[prost(message, required, tag = 1)]
        pub metadata: ObjectMeta,
        #[prost(message, required, tag = 2)]
        pub spec: JobSpec,
        #[prost(message, required, tag = 3)]
        pub status: JobStatus,
    }

    pub struct JobStatus {
        #[prost(message, repeated, tag = 1)]
        pub conditions: Vec<Condition>,
    }

    pub struct JobSpec {
        #[prost(int32, optional, tag = 1)]
        pub parallelism: Option<i32>,
        #[prost(int32, optional, tag = 2)]
        pub completions: Option<i32>,
        #[prost(message, optional, tag = 4)]
        pub selector: Option<LabelSelector>,
        #[prost(message, required, tag = 6)]
        pub template: PodTemplate,
    }

    pub struct CronJob {
        #[prost(message, required, tag = 1)]
        pub metadata: ObjectMeta,
        #[prost(message, required, tag = 2)]
        pub spec: CronJobSpec,
    }

    pub struct CronJobSpec {
        #[prost(message, required, tag = 5)]
        pub job_template: JobTemplate,
    }

    pub struct JobTemplate {
        #[prost(message, required, tag = 2)]
        pub spec: JobSpec,
    }
}

/// What all kinds of workload have in common.
#[derive(Clone, Debug)]
pub struct PodSet {
    pub kind: Kind,
    pub metadata: ObjectMeta,
    /// How many pods it wants at once. For a DaemonSet, what its controller last worked out.
    pub replicas: usize,
    /// How many pods a Deployment, a StatefulSet or a DaemonSet says that it has.
    pub counted: i32,
    pub template: PodTemplate,
    pub claim_templates: Vec<PersistentVolumeClaim>,
    /// Only a Deployment, a ReplicaSet and a ReplicationController have these.
    pub conditions: Vec<ReplicaSetCondition>,
}

impl PodSet {
    fn new(kind: Kind, metadata: ObjectMeta, replicas: Option<i32>, template: PodTemplate) -> Self {
        Self {
            kind,
            metadata,
            replicas: usize::try_from(replicas.unwrap_or(1)).unwrap_or(0),
            counted: 0,
            template,
            claim_templates: Vec::new(),
            conditions: Vec::new(),
        }
    }

    fn replicated(kind: Kind, metadata: ObjectMeta, spec: ReplicatedSpec) -> Self {
        Self::new(kind, metadata, spec.replicas, spec.template)
    }

    fn batch(kind: Kind, metadata: ObjectMeta, spec: JobSpec) -> Self {
        let at_once = spec.parallelism.unwrap_or(1);
        let at_once = at_once.min(spec.completions.unwrap_or(at_once));
        Self::new(kind, metadata, Some(at_once), spec.template)
    }
}

impl From<Deployment> for PodSet {
    fn from(owner: Deployment) -> Self {
        let conditions = owner
            .status
            .conditions
            .into_iter()
            .map(|it| ReplicaSetCondition {
                kind: it.kind,
                status: it.status,
                last_transition_time: it.last_transition_time,
                reason: it.reason,
                message: it.message,
            });
        Self {
            conditions: conditions.collect(),
            counted: owner.status.replicas,
            ..Self::replicated(Kind::Deployment, owner.metadata, owner.spec)
        }
    }
}

impl From<ReplicaSet> for PodSet {
    fn from(owner: ReplicaSet) -> Self {
        Self {
            conditions: owner.status.conditions,
            ..Self::replicated(Kind::ReplicaSet, owner.metadata, owner.spec)
        }
    }
}

impl From<ReplicationController> for PodSet {
    fn from(owner: ReplicationController) -> Self {
        let (kind, spec) = (Kind::ReplicationController, owner.spec);
        Self {
            conditions: owner.status.conditions,
            ..Self::new(kind, owner.metadata, spec.replicas, spec.template)
        }
    }
}

impl From<StatefulSet> for PodSet {
    fn from(owner: StatefulSet) -> Self {
        let (kind, spec) = (Kind::StatefulSet, owner.spec);
        Self {
            claim_templates: spec.volume_claim_templates,
            counted: owner.status.replicas,
            ..Self::new(kind, owner.metadata, spec.replicas, spec.template)
        }
    }
}

impl From<DaemonSet> for PodSet {
    fn from(owner: DaemonSet) -> Self {
        let wanted = Some(owner.status.desired_number_scheduled);
        Self {
            counted: owner.status.current_number_scheduled,
            ..Self::new(Kind::DaemonSet, owner.metadata, wanted, owner.spec.template)
        }
    }
}

impl From<Job> for PodSet {
    fn from(owner: Job) -> Self {
        Self::batch(Kind::Job, owner.metadata, owner.spec)
    }
}

impl From<CronJob> for PodSet {
    fn from(owner: CronJob) -> Self {
        Self::batch(Kind::CronJob, owner.metadata, owner.spec.job_template.spec)
    }
}

/// Each row gives the path from a workload's spec to its pod template, and to any others.
macro_rules! workloads {
    ($dollar:tt $($kind:ident: $($step:ident).+ $(and $claims:ident)?;)*) => {
        $(impl Object for $kind {
            const KIND: Kind = Kind::$kind;

            fn meta(&self) -> &ObjectMeta {
                &self.metadata
            }

            fn normalize(&mut self) -> Result<(), String> {
                self.metadata.forget_annotations();
                $(self.spec.$claims.iter_mut().try_for_each(Object::normalize)?;)?
                let template = &mut self.spec.$($step).+;
                template.metadata.annotations.clear();
                template.spec.normalize()
            }
        })*

        /// `with_workload_type!(kind, T => expression)` is `Some` of the expression, with `T` as
        /// the model type, for the kinds that convert into a [`PodSet`].
        macro_rules! dispatch_workload {
            ($dollar value:expr, $dollar alias:ident => $dollar body:expr) => {
                match $dollar value {
                    $($crate::model::Kind::$kind => {
                        type $dollar alias = $crate::model::$kind;
                        Some($dollar body)
                    })*
                    _ => None,
                }
            };
        }
        pub(crate) use dispatch_workload as with_workload_type;
    };
}

workloads! { $
    Deployment: template;
    ReplicaSet: template;
    ReplicationController: template;
    StatefulSet: template and volume_claim_templates;
    DaemonSet: template;
    Job: template;
    CronJob: job_template.spec.template;
}
