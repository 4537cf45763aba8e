//! Kubernetes objects, cut down to the fields that kres reads. No I/O and no clock.

mod admission;
mod cgroup;
mod event;
mod ids;
mod kind;
pub mod kubelet;
mod legacy;
mod meta;
mod metrics;
pub mod moment;
mod node;
pub mod oom;
mod origin;
mod past;
pub mod placement;
mod pod;
mod process;
mod quantity;
mod quota;
mod resources;
pub mod sampled;
mod selector;
mod storage;
mod target;
pub mod text;
mod time;
pub mod units;
mod version;
mod wire;
mod workload;

pub use admission::{LimitRange, LimitRangeItem, RuntimeClass};
pub use cgroup::{Cgroup, CgroupLevel};
pub use event::Event;
pub use ids::{ContainerId, Ids, PodUid};
pub(crate) use kind::with_object_type;
pub use kind::{Field, Kind, Object};
pub use meta::{Condition, Labels, Namespace, ObjectKey, ObjectMeta, OwnerReference};
pub use metrics::{ContainerMetrics, NodeMetrics, PodMetrics};
pub use node::{Node, Taint};
pub use origin::Origin;
pub use past::{ContainerRun, Gap, NodeChange, Past, PastQuery, Span, Stay, Subject, UsageSample};
pub use pod::{Container, ContainerStatus, Phase, Pod, PodSpec, Requirements, Terminated};
pub use process::{CpuTicks, Machine, Pid, Process};
pub use quantity::Quantity;
pub use quota::ResourceQuota;
pub use resources::{Amount, ResourceList, ResourceName, Resources};
pub use selector::{LabelTest, Requirement, Selector};
pub use storage::{PersistentVolume, PersistentVolumeClaim, StorageClass};
pub use target::Target;
pub use time::Time;
pub use version::{ServerVersion, Version};
pub(crate) use workload::with_workload_type;
pub use workload::{
    CronJob, DaemonSet, Deployment, Job, PodSet, ReplicaSet, ReplicationController, StatefulSet,
};
