//! The cluster as it was read, which every scenario starts from.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use super::budgets::{self, Standing};
use super::census::{Census, Health, Role};
use super::zones::Zones;
use crate::analysis::scheduler::{Cluster, Fate, PodFilter, PodId, Presence};
use crate::model::{Pod, ResourceQuota};

/// After this, a pod that is unready is taken to be failing its probe, and one that is not gone to be stuck.
const OVERDUE: SignedDuration = SignedDuration::from_mins(5);
/// A full node's. `--each` places them once for every loss.
const MAX_STRANDED: usize = 110;

pub struct World {
    pub cluster: Cluster,
    pub(super) facts: Facts,
}

/// What a run reads and does not change.
pub(super) struct Facts {
    pub census: Census,
    pub now: Timestamp,
    /// By namespace.
    pub quotas: HashMap<String, Vec<ResourceQuota>>,
    /// By namespace with a quota: the teams that lack pods, and so may take what is freed of it.
    pub starved: HashMap<String, Vec<usize>>,
    pub budgets: Vec<Standing>,
    pub zones: Zones,
    /// For each pod that a dead node is yet to lose, its replacement's place in [`Census::unbound`].
    pub successors: HashMap<PodId, usize>,
    /// Says so, if those are too many to play.
    pub unplayed: Option<String>,
    /// The places in [`Census::unbound`] of the pods that the scheduler is about to place.
    pub about_to_fit: Vec<usize>,
}

impl World {
    pub fn new(
        mut cluster: Cluster,
        mut census: Census,
        quotas: Vec<ResourceQuota>,
        now: Timestamp,
    ) -> Self {
        let stranded = settle_present(&mut cluster, &mut census, now);
        let budgets = budgets::standings(&cluster, &census);
        let (mut successors, mut unplayed) = (HashMap::new(), None);
        if stranded.len() > MAX_STRANDED {
            unplayed = Some(format!(
                "the room that {} pods on NotReady nodes will need",
                stranded.len()
            ));
        }
        for pod in stranded.into_iter().filter(|_| unplayed.is_none()) {
            successors.insert(pod, census.unbound.len());
            census.unbound.push((
                cluster.name_of(pod).to_owned(),
                census.members[pod.0].template,
            ));
        }
        let mut by_namespace: HashMap<_, Vec<_>> = HashMap::new();
        for quota in quotas {
            let namespace = quota.metadata.namespace.clone();
            by_namespace.entry(namespace).or_default().push(quota);
        }
        let mut starved: HashMap<_, Vec<_>> = HashMap::new();
        for (at, team) in census.teams.iter().enumerate() {
            let namespace = &team.workload.namespace;
            if team.pods() < team.wanted() && by_namespace.contains_key(namespace) {
                starved.entry(namespace.clone()).or_default().push(at);
            }
        }
        let mut verdicts = HashMap::new();
        let fits = |at: &usize| {
            let template = census.unbound[*at].1;
            *verdicts.entry(template).or_insert_with(|| {
                PodFilter::new(&cluster, census.templates[template].pod()).passes_somewhere()
            })
        };
        let facts = Facts {
            now,
            starved,
            quotas: by_namespace,
            budgets,
            successors,
            unplayed,
            zones: Zones::of(cluster.nodes()),
            about_to_fit: (0..census.unbound.len()).filter(fits).collect(),
            census,
        };
        Self { cluster, facts }
    }

    /// Gives pods other requests, for good. `resized` is `None` for a pod that stays as it is.
    pub(super) fn resize(&mut self, resized: impl Fn(&Pod) -> Option<Pod>) {
        let census = &mut self.facts.census;
        for template in &mut census.templates {
            if let Some(pod) = resized(template.pod()) {
                let shape = self.cluster.shape_of(&pod);
                template.resize(pod, shape);
            }
        }
        for (at, member) in census.members.iter().enumerate() {
            self.cluster
                .resize(PodId(at), census.templates[member.template].shape.clone());
        }
        // The quotas' recorded use is of the old requests, and each new one was checked against them.
        self.facts.quotas.clear();
    }

    pub(super) fn pods_on(&self, nodes: &[usize]) -> usize {
        nodes
            .iter()
            .map(|it| self.cluster.pods_on(*it).count())
            .sum()
    }
}

/// Ends what is about to end. Returns the pods that dead nodes are yet to lose, and that will be replaced.
fn settle_present(cluster: &mut Cluster, census: &mut Census, now: Timestamp) -> Vec<PodId> {
    for node in 0..cluster.nodes().len() {
        if cluster.nodes()[node].is_ready() == Some(false) {
            cluster.set_fate(node, Fate::Lost);
        }
    }
    let mut stranded = Vec::new();
    for (at, member) in census.members.iter_mut().enumerate() {
        let (pod, template) = (PodId(at), &census.templates[member.template]);
        let is_dead = cluster.node_of(pod).is_none_or(|it| cluster.is_out(it));
        let is_overdue = member
            .since
            .get()
            .is_some_and(|it| now.duration_since(it) > OVERDUE);
        match cluster.presence(pod) {
            Presence::Gone => {}
            Presence::Terminating if is_dead || is_overdue => {
                census.teams[template.team].stuck.push(pod)
            }
            Presence::Terminating => cluster.unbind(pod),
            _ if is_dead => {
                let is_replaced = template.role == Role::Replica && template.patience.is_some();
                stranded.extend(is_replaced.then_some(pod));
            }
            _ if is_overdue && member.health == Health::Warming => {
                member.health = Health::Failing { is_running: true };
            }
            _ => {}
        }
    }
    stranded
}
