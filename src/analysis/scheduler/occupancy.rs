//! What bound and nominated pods hold, like `NodeInfo` in `pkg/scheduler/framework/types.go`.
//! Of a pod itself it keeps the name, and shares the rest with its replicas.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::index::{Effect, Groups, HeldTerm, HeldTerms};
use super::ports::{HostPort, host_ports};
use super::term::{LabelSet, Term};
use super::unchecked::{self, ADDED_AFFINITY};
use crate::model::placement::Affinity;
use crate::model::{Amount, ObjectKey, Pod, ResourceName, Resources, Time, requests};

/// What a container that states no request counts as in a score: `pkg/scheduler/util/pod_resources.go`.
const ASSUMED: [(ResourceName, Amount); 2] =
    [(ResourceName::Cpu, 100), (ResourceName::Memory, 200 << 20)];

#[derive(Clone, Debug, Default)]
pub struct Occupancy {
    slots: HashMap<String, usize>,
    pub(super) loads: Vec<Load>,
    pub(super) residents: Vec<Resident>,
    pub(super) groups: Groups,
    pub(super) terms: HeldTerms,
    footprints: HashSet<Arc<Footprint>>,
    /// The latest pod's affinity and shape. Its next replica most likely has both.
    latest: Option<(Option<Box<Affinity>>, Shape)>,
    /// Whether any anti-affinity that a pod requires selects namespaces by label.
    pub(super) reads_namespace_labels: bool,
    pub(super) claims_in_use: HashMap<ObjectKey, usize>,
    /// Of every pod that is bound, or may come to be.
    pub(super) lowest_priority: Option<i32>,
    /// The slots that have nominees.
    pub(super) nominated: Vec<usize>,
    /// The extended resources of the pods that got one from a device claim.
    pub(super) from_devices: HashSet<ResourceName>,
    /// The schedulers that have told some pod of a node affinity of their own.
    pub(super) adding_affinity: HashSet<String>,
}

/// A pod that is bound, or has been.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodId(pub usize);

#[derive(Clone, Debug, Default)]
pub(super) struct Load {
    pub requested: Resources,
    /// A copy of two of those, which a search reads without following a pointer.
    pub size: Size,
    /// The cpu and memory that scores add for containers without requests.
    pub assumed: [Amount; 2],
    pub ports: Vec<HostPort>,
    pub residents: Vec<PodId>,
    pub nominees: Vec<Nominee>,
}

/// A Pending pod for which the scheduler is clearing this node.
#[derive(Clone, Debug)]
pub(super) struct Nominee {
    pub key: ObjectKey,
    pub priority: i32,
    pub held: Resources,
    pub ports: Vec<HostPort>,
    pub label_set: LabelSet,
    pub repels: Vec<Term>,
}

#[derive(Clone, Debug)]
pub(super) struct Resident {
    pub name: Box<str>,
    /// A place in `loads`.
    pub slot: usize,
    pub shape: Shape,
    /// Unset until it has started.
    pub started: Time,
    pub presence: Presence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Running,
    /// It holds its room, but no spread rule counts it.
    Terminating,
    Gone,
}

/// All of a pod that matters to other pods.
#[derive(Clone, Debug)]
pub struct Shape {
    pub(super) group: usize,
    pub(super) footprint: Arc<Footprint>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Footprint {
    pub held: Resources,
    pub assumed: [Amount; 2],
    pub ports: Vec<HostPort>,
    /// Places in [`HeldTerms::all`].
    pub terms: Vec<usize>,
    pub claims: Vec<ObjectKey>,
    pub priority: i32,
}

impl Shape {
    pub fn held(&self) -> &Resources {
        &self.footprint.held
    }

    pub fn has_claims(&self) -> bool {
        !self.footprint.claims.is_empty()
    }
}

impl Occupancy {
    /// Takes any pod, and ignores those that hold nothing. A bound one gets a number.
    pub fn add(&mut self, pod: &Pod) -> Option<PodId> {
        if pod.status.extended_resource_claim_status.is_some() {
            self.from_devices.extend(unchecked::extended_resources(pod));
        }
        let scheduled = pod.condition("PodScheduled");
        if scheduled.is_some_and(|it| it.message.contains(ADDED_AFFINITY)) {
            (self.adding_affinity).insert(unchecked::scheduler_of(pod).to_owned());
        }
        if pod.is_finished() {
            return None;
        }
        let Some(node) = pod.node() else {
            self.nominate(pod);
            return None;
        };
        let resident = Resident {
            name: pod.metadata.name.as_str().into(),
            slot: self.slot(node),
            shape: self.shape_of(pod),
            started: pod.status.start_time,
            presence: match pod.metadata.is_deleting() {
                true => Presence::Terminating,
                false => Presence::Running,
            },
        };
        Some(self.push(resident))
    }

    fn nominate(&mut self, pod: &Pod) {
        let node = &pod.status.nominated_node_name;
        if node.is_empty() {
            return;
        }
        let (slot, repels) = (self.slot(node), Term::repelling(pod));
        self.reads_namespace_labels |= repels.iter().any(Term::reads_namespace_labels);
        self.nominated
            .extend(self.loads[slot].nominees.is_empty().then_some(slot));
        self.loads[slot].nominees.push(Nominee {
            key: pod.metadata.key(),
            priority: pod.spec.priority.unwrap_or(0),
            held: requests::held(pod),
            ports: host_ports(pod).collect(),
            label_set: LabelSet::of(pod),
            repels,
        });
    }

    pub fn shape_of(&mut self, pod: &Pod) -> Shape {
        let (group, affinity) = (self.groups.number_of(pod), &pod.spec.affinity);
        let latest = self
            .latest
            .take()
            .filter(|it| it.1.group == group && it.0 == *affinity);
        let claim = |name| ObjectKey {
            namespace: pod.metadata.namespace.clone(),
            name,
        };
        let claims = pod
            .spec
            .volumes
            .iter()
            .filter_map(|it| it.claim(&pod.metadata.name));
        let footprint = Footprint {
            held: requests::held(pod),
            assumed: assumed(pod),
            ports: host_ports(pod).collect(),
            terms: match &latest {
                Some((_, shape)) => shape.footprint.terms.clone(),
                None => self.terms_of(pod),
            },
            claims: claims.map(claim).collect(),
            priority: pod.spec.priority.unwrap_or(0),
        };
        let priority = footprint.priority;
        self.lowest_priority = Some(self.lowest_priority.unwrap_or(priority).min(priority));
        let (affinity, known) = match latest {
            Some((affinity, shape)) => (
                affinity,
                Some(shape.footprint).filter(|it| **it == footprint),
            ),
            None => (affinity.clone(), None),
        };
        let known = known.or_else(|| self.footprints.get(&footprint).cloned());
        let footprint = known.unwrap_or_else(|| {
            let new = Arc::new(footprint);
            self.footprints.insert(new.clone());
            new
        });
        let shape = Shape { group, footprint };
        self.latest = Some((affinity, shape.clone()));
        shape
    }

    /// Required affinity draws the pods that it selects, with the default `hardPodAffinityWeight`.
    fn terms_of(&mut self, pod: &Pod) -> Vec<usize> {
        let repelling = Term::repelling(pod);
        self.reads_namespace_labels |= repelling.iter().any(Term::reads_namespace_labels);
        let weighing = Term::attracting(pod)
            .into_iter()
            .map(|it| (it, 1))
            .chain(Term::preferred(pod));
        let all = (repelling.into_iter().map(|it| (it, Effect::Repels)))
            .chain(weighing.map(|(term, weight)| (term, Effect::Weighs(weight))));
        let held = |(term, effect)| HeldTerm {
            namespace: pod.metadata.namespace.clone(),
            term,
            effect,
        };
        all.map(|it| self.terms.number_of(held(it))).collect()
    }

    pub(super) fn slot(&mut self, node: &str) -> usize {
        if let Some(slot) = self.slots.get(node) {
            return *slot;
        }
        self.slots.insert(node.to_owned(), self.loads.len());
        self.loads.push(Load::default());
        self.loads.len() - 1
    }

    pub(super) fn push(&mut self, resident: Resident) -> PodId {
        let (id, Shape { group, footprint }) = (PodId(self.residents.len()), &resident.shape);
        self.loads[resident.slot].residents.push(id);
        self.groups.all[*group].members.push(id);
        (footprint.terms.iter()).for_each(|term| self.terms.all[*term].1.push(id));

        self.residents.push(resident);
        self.count(id, 1);
        id
    }

    /// Undoes the latest [`Self::push`].
    pub(super) fn pop(&mut self) {
        self.set_presence(PodId(self.residents.len() - 1), Presence::Gone);
        if let Some(Resident { slot, shape, .. }) = self.residents.pop() {
            self.loads[slot].residents.pop();
            self.groups.all[shape.group].members.pop();
            (shape.footprint.terms.iter()).for_each(|term| _ = self.terms.all[*term].1.pop());
        }
    }

    /// Returns what it was.
    pub(super) fn set_presence(&mut self, pod: PodId, presence: Presence) -> Presence {
        let old = std::mem::replace(&mut self.residents[pod.0].presence, presence);
        match (old == Presence::Gone, presence == Presence::Gone) {
            (false, true) => self.count(pod, -1),
            (true, false) => self.count(pod, 1),
            _ => {}
        }
        old
    }

    /// Adds a pod to its node's sums, or with a sign of -1 takes it out.
    fn count(&mut self, pod: PodId, sign: isize) {
        let Resident { slot, shape, .. } = &self.residents[pod.0];
        let (load, footprint) = (&mut self.loads[*slot], &shape.footprint);
        for entry in &footprint.held {
            (load.requested).add_one(&entry.name, entry.value * sign as Amount);
        }
        load.size = size(&load.requested);
        for (sum, own) in load.assumed.iter_mut().zip(footprint.assumed) {
            *sum += own * sign as Amount;
        }
        for port in &footprint.ports {
            match load.ports.iter().position(|it| sign < 0 && it == port) {
                Some(at) => _ = load.ports.remove(at),
                None => load.ports.push(port.clone()),
            }
        }
        for claim in &footprint.claims {
            let users = self.claims_in_use.entry(claim.clone()).or_default();
            *users = users.saturating_add_signed(sign);
        }
    }
}

/// Cpu and memory.
pub(super) type Size = [Amount; 2];

pub(super) fn size(resources: &Resources) -> Size {
    [ResourceName::Cpu, ResourceName::Memory].map(|it| resources.of(&it))
}

pub(super) fn assumed(pod: &Pod) -> [Amount; 2] {
    ASSUMED.each_ref().map(|(resource, amount)| {
        let containers = pod.spec.containers.iter().chain(pod.sidecars());
        let silent = containers.filter(|it| it.resources.requests.get(resource).is_none());
        match pod.spec.resources.requests.get(resource) {
            Some(_) => 0,
            None => amount * silent.count() as Amount,
        }
    })
}

/// The claims that a pod mounts by name, which leaves out its ephemeral volumes.
pub fn named_claims(pod: &Pod) -> impl Iterator<Item = ObjectKey> {
    let sources = pod.spec.volumes.iter().map(|volume| &volume.source);
    let claims = sources.filter_map(|source| source.persistent_volume_claim.as_ref());
    claims.map(|claim| ObjectKey {
        namespace: pod.metadata.namespace.clone(),
        name: claim.claim_name.clone(),
    })
}
