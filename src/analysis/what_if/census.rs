//! Every pod, as the template that its replacement would be made from.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::scale_down::Marks;
use crate::analysis::scheduler::{Occupancy, PodId, Shape, patience_with_lost_node};
use crate::model::owners::{Workload, controller_kind};
use crate::model::{
    Annotation, Kind, ObjectMeta, Packed, Phase, Pod, PodSet, Resources, Strategy, Time, requests,
};

#[derive(Clone, Default)]
pub struct Census {
    pub(super) templates: Vec<Template>,
    known: HashMap<Arc<Packed<Pod>>, usize>,
    /// By [`PodId`].
    pub(super) members: Vec<Member>,
    /// The pods that wait for a node, or soon will, each with its template.
    pub(super) unbound: Vec<(String, usize)>,
    pub(super) teams: Vec<Team>,
    team_of: HashMap<Workload, usize>,
    /// Whether some pod mounts a claim, so that storage has to be read.
    pub has_claims: bool,
}

/// What replicas have in common.
#[derive(Clone)]
pub(super) struct Template {
    packed: Arc<Packed<Pod>>,
    /// Most scenarios move the pods of few templates.
    pod: OnceLock<Box<Pod>>,
    pub shape: Shape,
    pub team: usize,
    pub role: Role,
    pub priority: i32,
    /// Seconds on a node that does not answer. `None` is for ever.
    pub patience: Option<i64>,
    pub has_empty_dir: bool,
    pub has_ephemeral_claim: bool,
}

/// What a pod's controller does when the pod goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It makes another as soon as the pod is being deleted.
    Replica,
    /// It makes one of the same name, once the old one is gone.
    Ordinal,
    /// kres does not know the controller, and takes it to act as a StatefulSet's does.
    Foreign,
    Daemon,
    Static,
    Bare,
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub template: usize,
    pub health: Health,
    /// When it last became Ready, or not. For one that is being deleted, when it was due to be gone.
    pub since: Time,
    pub deletion_cost: i32,
    pub marks: Marks,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    Ready,
    /// Its phase is Pending, so no budget protects it.
    Starting,
    /// It runs and is not Ready, but only lately, or for its node's fault.
    Warming,
    /// It has failed to start or to keep running, as its replacement would.
    Failing {
        is_running: bool,
    },
}

/// A workload and its pods.
#[derive(Clone)]
pub(super) struct Team {
    pub workload: Workload,
    /// Those that are not being deleted.
    pub members: Vec<PodId>,
    /// Places in [`Census::unbound`].
    pub unbound: Vec<usize>,
    pub ready: usize,
    /// From its own object, if that was read.
    pub replicas: Option<usize>,
    pub is_ordered: bool,
    /// Its template has a `nodeName`.
    pub is_pinned: bool,
    /// Its strategy replaces no pod.
    pub is_paused: bool,
    /// Its template's.
    pub requests: Resources,
    pub containers: Vec<String>,
    /// Those that are being deleted, and that nothing will end.
    pub stuck: Vec<PodId>,
}

impl Template {
    /// A manifest's has its workload in place of a UID, since two may have the same pods.
    pub fn is_planned(&self) -> bool {
        !self.pod().metadata.uid.is_empty()
    }

    pub fn resize(&mut self, pod: Pod, shape: Shape) {
        (self.packed, self.shape) = (Arc::new(Packed::of(&pod)), shape);
        self.pod = Box::new(pod).into();
    }

    pub fn pod(&self) -> &Pod {
        self.pod.get_or_init(|| Box::new(self.packed.unpack()))
    }
}

impl Role {
    fn of(pod: &Pod) -> Self {
        match controller_kind(pod) {
            _ if pod.metadata.annotation(Annotation::Mirror).is_some() => Self::Static,
            Some(Kind::Node) => Self::Static,
            Some(Kind::DaemonSet) => Self::Daemon,
            Some(Kind::StatefulSet) => Self::Ordinal,
            Some(Kind::ReplicaSet | Kind::ReplicationController | Kind::Job) => Self::Replica,
            _ if pod.metadata.controller().is_some() => Self::Foreign,
            _ => Self::Bare,
        }
    }

    /// Whether its pods belong to their node, and so are not missed when the node is.
    pub fn stays(self) -> bool {
        matches!(self, Self::Daemon | Self::Static)
    }
}

impl Health {
    fn of(pod: &Pod) -> Self {
        let is_running = pod.phase() != Phase::Pending;
        let has_failed = pod.container_statuses().any(|it| {
            let waiting = it.state.waiting.as_ref();
            let is_starting = |reason| ["ContainerCreating", "PodInitializing"].contains(&reason);
            !it.ready
                && (it.restart_count > 0 || waiting.is_some_and(|it| !is_starting(&it.reason)))
        });
        match is_running {
            _ if pod.is_ready() && !pod.metadata.is_deleting() => Self::Ready,
            _ if has_failed => Self::Failing { is_running },
            true => Self::Warming,
            false => Self::Starting,
        }
    }

    pub fn is_running(self) -> bool {
        !matches!(self, Self::Starting | Self::Failing { is_running: false })
    }

    pub fn is_failing(self) -> bool {
        matches!(self, Self::Failing { .. })
    }
}

impl Team {
    pub fn pods(&self) -> usize {
        self.members.len() + self.unbound.len()
    }

    pub fn wanted(&self) -> usize {
        self.replicas.unwrap_or(self.pods())
    }
}

impl Census {
    pub fn add(&mut self, occupancy: &mut Occupancy, mut pod: Pod) {
        let id = occupancy.add(&pod);
        // The room of a nominated pod is counted already.
        let waits = pod.awaits_node() && pod.status.nominated_node_name.is_empty();
        if id.is_none() && !waits {
            return;
        }
        let (health, is_deleting) = (Health::of(&pod), pod.metadata.is_deleting());
        let cost = pod.metadata.annotation(Annotation::DeletionCost);
        let deletion_cost = cost.and_then(|it| it.parse().ok()).unwrap_or(0);
        let marks = Marks::of(&pod);
        let ready = pod.condition("Ready").map(|it| it.last_transition_time);
        let since = if is_deleting {
            pod.metadata.deletion_timestamp
        } else {
            ready.unwrap_or_default()
        };
        let role = Role::of(&pod);
        if role == Role::Daemon
            && let Some(affinity) = &mut pod.spec.affinity
            && id.is_some()
        {
            // The controller has put one node's name here.
            affinity.node_affinity.required = None;
        }
        let name = std::mem::take(&mut pod.metadata.name);
        let is_own_workload = matches!(role, Role::Bare | Role::Static);
        let old = std::mem::take(&mut pod.metadata);
        pod.metadata = ObjectMeta {
            name: if is_own_workload { &name } else { "" }.to_owned(),
            namespace: old.namespace,
            labels: old.labels,
            owner_references: old.owner_references,
            ..ObjectMeta::default()
        };
        (pod.status, pod.spec.node_name) = Default::default();
        let template = self.template(pod, role, Workload::inferred_from, |it| {
            occupancy.shape_of(it)
        });
        let team = &mut self.teams[self.templates[template].team];
        let Some(id) = id else {
            team.unbound.push(self.unbound.len());
            return self.unbound.push((name, template));
        };
        if !is_deleting {
            team.members.push(id);
            team.ready += usize::from(health == Health::Ready);
        }
        self.members.push(Member {
            template,
            health,
            since,
            deletion_cost,
            marks,
        });
    }

    pub(super) fn template(
        &mut self,
        mut pod: Pod,
        role: Role,
        workload: impl FnOnce(&Pod) -> Workload,
        shape: impl FnOnce(&Pod) -> Shape,
    ) -> usize {
        let key = Packed::of(&pod);
        if let Some(known) = self.known.get(&key) {
            return *known;
        }
        let (key, volumes) = (Arc::new(key), &mut pod.spec.volumes);
        self.known.insert(key.clone(), self.templates.len());
        // A new pod gets a new claim, from a template that kres does not keep.
        let ephemeral = volumes.extract_if(.., |it| it.source.ephemeral.is_some());
        let has_ephemeral_claim = ephemeral.count() > 0;
        self.has_claims |= pod.has_claims();
        let team = self.team(workload(&pod));
        self.templates.push(Template {
            packed: match has_ephemeral_claim {
                true => Arc::new(Packed::of(&pod)),
                false => key,
            },
            pod: OnceLock::new(),
            shape: shape(&pod),
            team,
            role,
            priority: pod.spec.priority.unwrap_or(0),
            patience: patience_with_lost_node(&pod),
            has_empty_dir: (pod.spec.volumes.iter()).any(|it| it.source.empty_dir.is_some()),
            has_ephemeral_claim,
        });
        self.templates.len() - 1
    }

    pub(super) fn team(&mut self, workload: Workload) -> usize {
        let teams = &mut self.teams;
        *self.team_of.entry(workload).or_insert_with_key(|workload| {
            teams.push(Team {
                workload: workload.clone(),
                members: Vec::new(),
                unbound: Vec::new(),
                ready: 0,
                replicas: None,
                is_ordered: workload.is(Kind::StatefulSet),
                is_pinned: false,
                is_paused: false,
                requests: Resources::default(),
                containers: Vec::new(),
                stuck: Vec::new(),
            });
            teams.len() - 1
        })
    }

    pub fn has_pods_of(&self, kind: Kind) -> bool {
        self.teams.iter().any(|it| it.workload.is(kind))
    }

    pub fn learn(&mut self, outline: Outline) {
        let team = self.team(outline.workload);
        let team = &mut self.teams[team];
        (team.replicas, team.is_ordered) = (Some(outline.replicas), outline.is_ordered);
        (team.is_pinned, team.is_paused) = (outline.is_pinned, outline.is_paused);
        (team.requests, team.containers) = (outline.requests, outline.containers);
    }
}

/// What only a workload's own object says.
#[derive(Clone)]
pub struct Outline {
    workload: Workload,
    replicas: usize,
    is_ordered: bool,
    is_pinned: bool,
    is_paused: bool,
    requests: Resources,
    containers: Vec<String>,
}

impl From<PodSet> for Outline {
    fn from(set: PodSet) -> Self {
        let pod = Pod {
            spec: set.template.spec,
            ..Pod::default()
        };
        Self {
            workload: Workload::of(set.kind, &set.metadata),
            replicas: set.replicas,
            is_ordered: set.is_ordered,
            is_pinned: pod.node().is_some(),
            is_paused: set.kind == Kind::Deployment && set.strategy == Strategy::OnDelete,
            requests: requests::requests(&pod).rounded(),
            containers: pod.containers().map(|it| it.name.clone()).collect(),
        }
    }
}

pub fn is_evicted_by_drain(pod: &Pod) -> bool {
    !Role::of(pod).stays()
}

/// The number that a StatefulSet's pod ends on.
pub(super) fn ordinal(name: &str) -> usize {
    let number = name.rsplit_once('-').and_then(|it| it.1.parse().ok());
    number.unwrap_or(0)
}
