//! Questions about the past, and which pods each is about.

use jiff::Timestamp;

use super::{ContainerRun, Span};
use crate::model::owners::{ARGO_ROLLOUT, PodOwner, Workload, known_kind};
use crate::model::{ContainerId, Kind, Pod, PodUid, Target};

#[derive(Clone, Debug, PartialEq)]
pub struct PastQuery {
    pub subject: PastSubject,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

/// Whose stays are wanted. No namespace means any.
#[derive(Clone, Debug, PartialEq)]
pub enum PastSubject {
    Everything,
    /// What changed, in one namespace or in all. Every node comes with it. Of the pods that only
    /// ran on, a source may keep just one for each controller and revision.
    Changes(Option<String>),
    Node(String),
    Pod {
        namespace: Option<String>,
        name: String,
    },
    /// The pods that it controls, itself or through its ReplicaSets or Jobs. Without its labels an
    /// Argo Rollout's pod passes for a Deployment's, so a Deployment stands for both.
    Workload {
        namespace: Option<String>,
        kind: Kind,
        name: String,
    },
    /// The pods of a controller whose kind kres does not know.
    Owner {
        namespace: String,
        kind: String,
        name: String,
    },
    /// The pods in which a container was OOM-killed. Every node's OOM events come with them.
    OomKilled,
    /// The pods with any of these. A UID can be a config hash, and an id can be shortened.
    Ids {
        pods: Vec<PodUid>,
        containers: Vec<ContainerId>,
    },
}

/// Asks for the other pods of a workload, whose creation can change the cause of one pod's end.
pub struct SiblingQuery {
    pub workload: Workload,
    pub subject: PastSubject,
    /// When the siblings reached their nodes.
    pub span: Span,
    /// The UID of the pod's ReplicaSet, if the siblings matter only where some came from another.
    pub unless_all_from: Option<String>,
}

impl PastQuery {
    /// With no limit of time.
    pub fn about(subject: PastSubject) -> Self {
        Self {
            subject,
            since: None,
            until: None,
        }
    }
}

impl PastSubject {
    pub fn of_target(target: &Target) -> Self {
        let (namespace, name) = (target.namespace.clone(), target.name.clone());
        match target.kind {
            Kind::Node => Self::Node(name),
            Kind::Pod => Self::Pod { namespace, name },
            kind => Self::Workload {
                namespace,
                kind,
                name,
            },
        }
    }

    /// The pods of this pod's workload, among which are its predecessor and its replacement.
    pub fn siblings_of(pod: &Pod) -> Self {
        let Workload {
            namespace,
            kind,
            name,
        } = Workload::inferred_from(pod);
        match known_kind(&kind) {
            Some(kind) => Self::of_target(&Target {
                kind,
                namespace: Some(namespace),
                name,
            }),
            None => Self::Owner {
                namespace,
                kind,
                name,
            },
        }
    }

    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Pod { namespace, .. } | Self::Workload { namespace, .. } => namespace.as_deref(),
            Self::Changes(namespace) => namespace.as_deref(),
            Self::Owner { namespace, .. } => Some(namespace),
            _ => None,
        }
    }

    pub fn includes(&self, pod: &Pod) -> bool {
        let meta = &pod.metadata;
        let belongs_to = |kind: &str, name: &str| {
            let mut lineage = PodOwner::of(pod).lineage();
            lineage.any(|owner| owner.kind == kind && owner.name == name)
        };
        let is_named = match self {
            Self::Everything | Self::Changes(_) => true,
            Self::OomKilled => ContainerRun::all_in(pod).any(|run| run.oom_kill().is_some()),
            Self::Node(node) => pod.spec.node_name == *node,
            Self::Pod { name, .. } => meta.name == *name,
            Self::Owner { kind, name, .. } => belongs_to(kind, name),
            Self::Workload { kind, name, .. } => {
                belongs_to(kind.name(), name)
                    || (*kind == Kind::Deployment && belongs_to(ARGO_ROLLOUT, name))
            }
            Self::Ids { pods, containers } => {
                let uids = [pod.uid_on_node(), PodUid::parse(&meta.uid)];
                let mut ids = ContainerRun::all_in(pod).filter_map(|run| run.id);
                uids.iter().flatten().any(|uid| pods.contains(uid))
                    || ids.any(|id| containers.iter().any(|it| it.matches(&id)))
            }
        };
        is_named && self.namespace().is_none_or(|it| it == meta.namespace)
    }
}
