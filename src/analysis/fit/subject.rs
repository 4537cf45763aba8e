//! What is to be placed, however it was named.

use std::collections::{BTreeMap, HashSet};

use super::admission;
use crate::model::owners::{PodOwner, REVISION_HASH_LABEL, TEMPLATE_HASH_LABEL, Workload};
use crate::model::requests;
use crate::model::text::{count, join_and};
use crate::model::{
    Container, Kind, ObjectMeta, Pod, PodSet, Requirements, ResourceList, Resources, Time,
};

/// The labels by which controllers tell one version of a template from the next.
const REVISION_LABELS: [(Kind, &str); 3] = [
    (Kind::Deployment, TEMPLATE_HASH_LABEL),
    (Kind::StatefulSet, REVISION_HASH_LABEL),
    (Kind::DaemonSet, REVISION_HASH_LABEL),
];

#[derive(Clone, Debug)]
pub struct FitSubject {
    /// `None` for a pod that is known only by its size.
    pub workload: Option<Workload>,
    pub pod: Pod,
    pub wanted: Wanted,
    pub standing: Standing,
    pub notes: Vec<String>,
    pub(super) limits: LimitsFrom,
    has_claim_templates: bool,
    /// The name and requests of the workload's newest pod.
    pub(super) precedent: Option<(String, Resources)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LimitsFrom {
    Author,
    /// Only a size was given, so the limits are whatever lets that size in.
    Requests,
}

#[derive(Clone, Debug)]
pub enum Wanted {
    Replicas(usize),
    /// One on each eligible node but these, which have theirs.
    EachNode {
        except: HashSet<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    New,
    /// The question is how many more.
    Running,
    /// The pod exists and has its quota, but no node.
    Pending,
}

impl FitSubject {
    fn new(workload: Option<Workload>, pod: Pod) -> Self {
        Self {
            workload,
            pod,
            wanted: Wanted::Replicas(1),
            standing: Standing::New,
            notes: Vec::new(),
            limits: LimitsFrom::Author,
            has_claim_templates: false,
            precedent: None,
        }
    }

    pub fn sized(namespace: &str, requests: ResourceList) -> Self {
        let mut pod = Pod::default();
        pod.metadata.namespace = namespace.to_owned();
        pod.spec.containers.push(Container {
            name: "app".into(),
            resources: Requirements {
                requests,
                ..Requirements::default()
            },
            ..Container::default()
        });
        Self {
            limits: LimitsFrom::Requests,
            ..Self::new(None, pod)
        }
    }

    /// A pod that has a status came from a cluster, so it stands for a copy that is free to go to
    /// any node.
    pub fn of_pod(mut pod: Pod) -> Self {
        let workload = Workload::of(Kind::Pod, &pod.metadata);
        if !pod.status.phase.is_empty() {
            pod.spec.node_name.clear();
        }
        pod.status = Default::default();
        pod.metadata.uid.clear();
        pod.metadata.deletion_timestamp = Time::default();
        Self::new(Some(workload), pod)
    }

    pub fn of_live_pod(pod: Pod) -> Self {
        if pod.awaits_node() {
            let standing = Standing::Pending;
            let itself = Self::new(Some(Workload::of(Kind::Pod, &pod.metadata)), pod);
            return Self { standing, ..itself };
        }
        let mut copy = Self::of_pod(pod);
        copy.standing = Standing::Running;
        copy
    }

    pub fn of_set(set: PodSet) -> Self {
        let mut pod = Pod {
            metadata: ObjectMeta {
                namespace: set.metadata.namespace.clone(),
                labels: set.template.metadata.labels,
                ..ObjectMeta::default()
            },
            spec: set.template.spec,
            ..Pod::default()
        };
        let labels = &mut pod.metadata.labels;
        for (_, key) in REVISION_LABELS.iter().filter(|(kind, _)| *kind == set.kind) {
            labels.insert((*key).to_owned(), "new".to_owned());
        }
        if set.kind == Kind::Job {
            for key in ["job-name", "batch.kubernetes.io/job-name"] {
                labels.insert(key.to_owned(), set.metadata.name.clone());
            }
        }
        let mut subject = Self::new(Some(Workload::of(set.kind, &set.metadata)), pod);
        subject.wanted = Wanted::Replicas(set.replicas);
        if set.kind == Kind::DaemonSet {
            admission::tolerate_as_daemon(&mut subject.pod);
            let except = HashSet::new();
            subject.wanted = Wanted::EachNode { except };
        }
        subject.has_claim_templates = !set.claim_templates.is_empty();
        for claim in set.claim_templates.iter().map(|claim| &claim.metadata.name) {
            (subject.pod.spec.volumes).retain(|volume| volume.name != *claim);
            subject.notes.push(format!(
                "not judged: where each replica's own claim {claim} is, or can be made."
            ));
        }
        subject
    }

    /// One more of a workload in the cluster. Its newest pod shows what webhooks add to a template.
    pub fn more_of(set: PodSet, running: Option<&RunningPods>) -> Self {
        let mut subject = Self::of_set(set);
        subject.standing = Standing::Running;
        match &mut subject.wanted {
            Wanted::Replicas(wanted) => *wanted = 1,
            Wanted::EachNode { except } => {
                except.extend(running.into_iter().flat_map(|it| it.nodes.clone()));
            }
        }
        match running {
            Some(running) => subject.copy_additions_from(&running.newest),
            None => subject.notes.push(WEBHOOKS.to_owned()),
        }
        subject
    }

    /// One more of a workload whose own object could not be read.
    pub fn more_like(workload: &Workload, running: &RunningPods) -> Self {
        let name = &running.newest.metadata.name;
        let mut subject = Self::of_pod(running.newest.clone());
        subject.workload = Some(workload.clone());
        subject.standing = Standing::Running;
        subject.pod.metadata.name.clear();
        if workload.kind == Kind::DaemonSet.name() {
            // The controller has replaced the template's node affinity with one node's name.
            if let Some(affinity) = &mut subject.pod.spec.affinity {
                affinity.node_affinity.required = None;
            }
            let except = running.nodes.clone();
            subject.wanted = Wanted::EachNode { except };
        }
        subject.notes.push(format!(
            "its template could not be read, so this copies pod {name}."
        ));
        subject
    }

    /// Copies the revision, the priority and any injected containers from a running pod.
    fn copy_additions_from(&mut self, live: &Pod) {
        self.precedent = Some((
            live.metadata.name.clone(),
            requests::requests(live).rounded(),
        ));
        for (_, key) in REVISION_LABELS {
            if let Some(revision) = live.metadata.labels.get(key) {
                (self.pod.metadata.labels).insert(key.to_owned(), revision.clone());
            }
        }
        let own: HashSet<String> = self.pod.containers().map(|it| it.name.clone()).collect();
        let is_added = |container: &&Container| !own.contains(&container.name);
        let spec = &mut self.pod.spec;
        (spec.containers).extend(live.spec.containers.iter().filter(is_added).cloned());
        let init = live.spec.init_containers.iter().filter(is_added);
        spec.init_containers.splice(0..0, init.cloned());
        if spec.priority_class_name == live.spec.priority_class_name {
            spec.priority = live.spec.priority;
        }
        let added: Vec<&str> = (live.containers().filter(is_added))
            .map(|container| container.name.as_str())
            .collect();
        if !added.is_empty() {
            self.notes.push(format!(
                "this counts {}, which pod {} has and the template lacks.",
                join_and(&added),
                live.metadata.name
            ));
        }
    }

    /// For a manifest whose workload is already there.
    pub fn note_overlap(&mut self, running: &RunningPods) {
        self.notes.push(format!(
            "it already has {} in the cluster, and this is counted on top.",
            count(running.pods, "pod")
        ));
    }

    /// A chart with an autoscaler leaves `replicas` out. At zero replicas, an autoscaler is off.
    pub fn scale_to_at_least(&mut self, least: usize) {
        if let Wanted::Replicas(wanted) = &mut self.wanted
            && (1..least).contains(wanted)
        {
            *wanted = least;
            self.notes.push(format!(
                "its HorizontalPodAutoscaler wants at least {least} replicas."
            ));
        }
    }

    /// Whether each replica gets a claim of its own.
    pub(super) fn makes_claims(&self) -> bool {
        let mut volumes = self.pod.spec.volumes.iter();
        self.has_claim_templates || volumes.any(|it| it.source.ephemeral.is_some())
    }

    /// `deployment/web`.
    pub fn label(&self) -> String {
        match &self.workload {
            Some(it) => format!("{}/{}", it.kind.to_lowercase(), it.name),
            None => "a pod".to_owned(),
        }
    }
}

pub const WEBHOOKS: &str =
    "not judged: admission webhooks, which may add containers or refuse a pod.";

/// The pods that one workload has now.
#[derive(Clone, Debug)]
pub struct RunningPods {
    pods: usize,
    nodes: HashSet<String>,
    pub newest: Pod,
}

/// Collects the pods of workloads with certain names, in every namespace.
#[derive(Clone, Debug)]
pub struct WorkloadPods {
    names: Vec<String>,
    pub seen: BTreeMap<Workload, RunningPods>,
}

impl WorkloadPods {
    pub fn new(names: Vec<String>) -> Self {
        let seen = BTreeMap::new();
        Self { names, seen }
    }

    pub fn add(&mut self, pod: Pod) {
        let meta = &pod.metadata;
        let controller = meta.controller();
        let may_be_wanted = |name: &String| {
            meta.name == *name || controller.is_some_and(|owner| owner.name.starts_with(name))
        };
        if !self.names.iter().any(may_be_wanted) {
            return;
        }
        let mut owners = Vec::from_iter(PodOwner::of(&pod).lineage());
        owners.push(Workload::of(Kind::Pod, meta));
        owners.dedup();
        owners.retain(|it| self.names.contains(&it.name));
        for owner in owners {
            let running = self.seen.entry(owner).or_insert_with(|| RunningPods {
                pods: 0,
                nodes: HashSet::new(),
                newest: pod.clone(),
            });
            running.pods += 1;
            running.nodes.extend(pod.node().map(str::to_owned));
            if meta.creation_timestamp > running.newest.metadata.creation_timestamp {
                running.newest = pod.clone();
            }
        }
    }
}
