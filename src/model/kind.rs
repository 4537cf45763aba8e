//! The kinds of object that kres reads, and where the API keeps each.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{ObjectMeta, Time, Version};

/// What every kind has. [`kinds!`] implements it.
pub trait OfKind: Serialize + DeserializeOwned {
    const KIND: Kind;

    fn meta(&self) -> &ObjectMeta;
}

/// An object that decodes from both protobuf and JSON.
pub trait Object: OfKind + prost::Message + Clone + Default + 'static {
    /// Runs once after decoding: moves old spellings to today's fields, forgets annotations, and
    /// refuses values that no server would have stored. The error names the field.
    fn normalize(&mut self) -> Result<(), String>;

    /// Adopts the rules of the server's version. Finding that out can cost a request.
    fn follow_server(&mut self, _version: impl FnOnce() -> Option<Version>) {}

    /// The newest moment, outside the metadata, that had passed when the object was read.
    fn last_activity(&self) -> Time {
        Time::default()
    }

    /// The value that a field selector tests, for fields outside the metadata.
    fn field(&self, _field: Field) -> &str {
        ""
    }
}

/// A field that the server can select on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Name,
    NodeName,
    Phase,
    InvolvedKind,
    InvolvedName,
    Reason,
}

impl Field {
    pub fn path(self) -> &'static str {
        match self {
            Self::Name => "metadata.name",
            Self::NodeName => "spec.nodeName",
            Self::Phase => "status.phase",
            Self::InvolvedKind => "involvedObject.kind",
            Self::InvolvedName => "involvedObject.name",
            Self::Reason => "reason",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ResourceScope {
    Cluster,
    Namespaced,
}

/// Each row names a model type, which has the name of its Kubernetes kind.
macro_rules! kinds {
    ($dollar:tt $($kind:ident, $api_version:literal, $plural:literal, $scope:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => stringify!($kind),)* }
            }

            pub fn api_version(self) -> &'static str {
                match self { $(Self::$kind => $api_version,)* }
            }

            pub fn plural(self) -> &'static str {
                match self { $(Self::$kind => $plural,)* }
            }

            pub fn is_namespaced(self) -> bool {
                ResourceScope::Namespaced == match self { $(Self::$kind => ResourceScope::$scope,)* }
            }
        }

        $(impl OfKind for super::$kind {
            const KIND: Kind = Kind::$kind;

            fn meta(&self) -> &ObjectMeta {
                &self.metadata
            }
        })*

        /// `with_object_type!(kind, T => expression)` evaluates the expression with `T` as the
        /// model type of a kind that is known only at run time.
        macro_rules! dispatch {
            ($dollar value:expr, $dollar alias:ident => $dollar body:expr) => {
                match $dollar value {
                    $($crate::model::Kind::$kind => {
                        type $dollar alias = $crate::model::$kind;
                        $dollar body
                    })*
                }
            };
        }
        pub(crate) use dispatch as with_object_type;
    };
}

kinds! { $
    Node, "v1", "nodes", Cluster;
    Pod, "v1", "pods", Namespaced;
    Namespace, "v1", "namespaces", Cluster;
    Event, "v1", "events", Namespaced;
    ResourceQuota, "v1", "resourcequotas", Namespaced;
    PersistentVolumeClaim, "v1", "persistentvolumeclaims", Namespaced;
    PersistentVolume, "v1", "persistentvolumes", Cluster;
    StorageClass, "storage.k8s.io/v1", "storageclasses", Cluster;
    LimitRange, "v1", "limitranges", Namespaced;
    RuntimeClass, "node.k8s.io/v1", "runtimeclasses", Cluster;
    PriorityClass, "scheduling.k8s.io/v1", "priorityclasses", Cluster;
    Deployment, "apps/v1", "deployments", Namespaced;
    ReplicaSet, "apps/v1", "replicasets", Namespaced;
    ReplicationController, "v1", "replicationcontrollers", Namespaced;
    StatefulSet, "apps/v1", "statefulsets", Namespaced;
    DaemonSet, "apps/v1", "daemonsets", Namespaced;
    Job, "batch/v1", "jobs", Namespaced;
    CronJob, "batch/v1", "cronjobs", Namespaced;
    PodDisruptionBudget, "policy/v1", "poddisruptionbudgets", Namespaced;
    HorizontalPodAutoscaler, "autoscaling/v2", "horizontalpodautoscalers", Namespaced;
    VerticalPodAutoscaler, "autoscaling.k8s.io/v1", "verticalpodautoscalers", Namespaced;
    CSINode, "storage.k8s.io/v1", "csinodes", Cluster;
    NodeMetrics, "metrics.k8s.io/v1beta1", "nodes", Cluster;
    PodMetrics, "metrics.k8s.io/v1beta1", "pods", Namespaced;
}

impl Kind {
    /// A cluster that does not serve such a kind has no objects of it.
    pub fn is_custom(self) -> bool {
        self == Self::VerticalPodAutoscaler
    }

    /// The API group, which is empty for the core kinds.
    pub fn group(self) -> &'static str {
        self.api_version()
            .split_once('/')
            .map_or("", |(group, _)| group)
    }
}

/// Implements [`Object`] for types that need nothing but their annotations forgotten.
/// `Kind at field` names the field that holds its last activity.
macro_rules! plain_objects {
    ($($kind:ident $(at $time:ident)?),*) => {$(
        impl $crate::model::Object for $kind {
            fn normalize(&mut self) -> Result<(), String> {
                self.metadata.forget_annotations();
                Ok(())
            }

            $(fn last_activity(&self) -> $crate::model::Time {
                self.$time
            })?
        }
    )*};
}
pub(super) use plain_objects;
