//! Objects that no server has seen yet. A namespace is empty where the manifest names none.

use super::owners::Workload;
use super::{
    Kind, LimitRange, ObjectMeta, PersistentVolumeClaim, Pod, PodSet, ResourceQuota, RuntimeClass,
};

#[derive(Default)]
pub struct Manifest {
    /// In the order of the text.
    pub workloads: Vec<ManifestWorkload>,
    pub claims: Vec<PersistentVolumeClaim>,
    pub limit_ranges: Vec<LimitRange>,
    pub quotas: Vec<ResourceQuota>,
    pub runtime_classes: Vec<RuntimeClass>,
    pub autoscalers: Vec<Autoscaler>,
    /// `Kind/name` of objects that have containers, but are of no kind that kres knows.
    pub unknown: Vec<String>,
}

/// A HorizontalPodAutoscaler.
pub struct Autoscaler {
    pub target: Workload,
    pub min_replicas: usize,
}

#[derive(Clone)]
pub enum ManifestWorkload {
    Pod(Box<Pod>),
    Set(Box<PodSet>),
}

impl ManifestWorkload {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Pod(_) => Kind::Pod,
            Self::Set(set) => set.kind,
        }
    }

    pub fn meta(&self) -> &ObjectMeta {
        match self {
            Self::Pod(pod) => &pod.metadata,
            Self::Set(set) => &set.metadata,
        }
    }

    pub fn is(&self, kind: &str, namespace: &str, name: &str) -> bool {
        let meta = self.meta();
        self.kind().name() == kind && meta.namespace == namespace && meta.name == name
    }
}

impl Manifest {
    /// Leaves out what another object here makes, as in the output of `kubectl get all`.
    pub fn top_level(&self) -> impl Iterator<Item = &ManifestWorkload> {
        self.workloads.iter().filter(|workload| {
            let (meta, mut all) = (workload.meta(), self.workloads.iter());
            (meta.controller())
                .is_none_or(|by| !all.any(|it| it.is(&by.kind, &meta.namespace, &by.name)))
        })
    }

    /// That of the workload's autoscaler, which is in `home` if it names no namespace.
    pub fn min_replicas(&self, workload: &Workload, home: &str) -> Option<usize> {
        let scales_it = |Autoscaler { target, .. }: &&Autoscaler| {
            let namespace = Some(target.namespace.as_str()).filter(|it| !it.is_empty());
            *workload == Workload::new(namespace.unwrap_or(home), &target.kind, &target.name)
        };
        Some(self.autoscalers.iter().find(scales_it)?.min_replicas)
    }
}
