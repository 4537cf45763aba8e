//! One way that things could go: controllers make pods, the scheduler places them, and they start.

mod placing;
mod waits;

use std::collections::{BTreeMap, HashMap};

use super::answer::Addition;
use super::census::{Health, Member, Role, Team, Template, ordinal};
use super::world::{Facts, World};
use crate::analysis::quota::rules::ChargeLevel;
use crate::analysis::quota::{self, Allowance};
use crate::analysis::scheduler::{Cluster, PodId, Preemption, Presence, Sample, Search};
use crate::model::ResourceQuota;

pub(super) struct Run<'a> {
    pub cluster: &'a mut Cluster,
    pub facts: &'a Facts,
    pub search: Search,
    pub replicas: Vec<Replica>,
    /// By team, for those that the run has touched.
    pub tallies: BTreeMap<usize, Tally>,
    /// Each with the replica that it made room for.
    pub preemptions: Vec<(usize, Preemption)>,
    replica_of: HashMap<PodId, usize>,
    /// The pods that were bound in this run. Their numbers follow the census's.
    born: Vec<Member>,
    readiness: HashMap<PodId, bool>,
    /// By budget, how many more healthy pods it has than at the start.
    health: HashMap<usize, i64>,
    /// Copies, for the namespaces that the run has touched.
    quotas: HashMap<&'a str, Vec<ResourceQuota>>,
    queue: Vec<usize>,
    /// Those that have been tried, and are not tried again until the run settles.
    parked: Vec<usize>,
    starting: Vec<usize>,
    /// The pods that the run has deleted from dead nodes, where they stay.
    unended: Vec<PodId>,
}

/// A place in a workload, and the pods that fill it in turn.
#[derive(Clone)]
pub(super) struct Replica {
    pub template: usize,
    pub name: String,
    pub state: State,
    pub origin: Origin,
    /// The only node that it can go to.
    pub pin: Option<usize>,
    pub will_be_ready: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// It had this pod, on this node.
    Bound(PodId, usize),
    /// It was Pending already. Holds its place among those.
    Unbound(usize),
    New,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Its pod is on a dead node, and has to be deleted by hand.
    Held,
    Uncreated,
    Pending,
    Bound(PodId),
    /// Nothing will fill it again.
    Gone,
}

/// In ready pods.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub now: usize,
    pub lowest: usize,
    pub replicas: Vec<usize>,
}

impl World {
    /// Plays a scenario on the cluster with these nodes added, and then puts the cluster back.
    pub(super) fn play<T>(
        &mut self,
        added: &[Addition],
        sample: Sample,
        scenario: impl FnOnce(&mut Run) -> T,
    ) -> T {
        let facts = &self.facts;
        self.cluster.trying(|cluster| {
            let mut run = Run {
                cluster,
                facts,
                search: Search::new(sample),
                replicas: Vec::new(),
                tallies: BTreeMap::new(),
                preemptions: Vec::new(),
                replica_of: HashMap::new(),
                born: Vec::new(),
                readiness: HashMap::new(),
                health: HashMap::new(),
                quotas: HashMap::new(),
                queue: Vec::new(),
                parked: Vec::new(),
                starting: Vec::new(),
                unended: Vec::new(),
            };
            added.iter().for_each(|it| run.add_nodes(it));
            scenario(&mut run)
        })
    }
}

impl<'a> Run<'a> {
    fn add_nodes(&mut self, addition: &Addition) {
        let own = self.living_on(addition.at).into_iter();
        let daemons = Vec::from_iter(own.filter(|it| self.template_of(*it).role == Role::Daemon));
        for (copy, original) in self
            .cluster
            .add_nodes(addition.at, addition.count, &daemons)
        {
            self.born.push(self.member(original));
            // They are no part of what was there before, so they are in no count of ready pods.
            self.readiness.insert(copy, false);
        }
    }

    /// Goes on in a copy, and leaves this run as it is.
    pub fn branch<T>(&mut self, go_on: impl FnOnce(&mut Run) -> T) -> T {
        self.cluster.trying(|cluster| {
            go_on(&mut Run {
                cluster,
                facts: self.facts,
                search: Search::new(Sample::Few),
                replicas: self.replicas.clone(),
                tallies: self.tallies.clone(),
                preemptions: self.preemptions.clone(),
                replica_of: self.replica_of.clone(),
                born: self.born.clone(),
                readiness: self.readiness.clone(),
                health: self.health.clone(),
                quotas: self.quotas.clone(),
                queue: self.queue.clone(),
                parked: self.parked.clone(),
                starting: self.starting.clone(),
                unended: self.unended.clone(),
            })
        })
    }

    /// The cluster as this run leaves it, without the nodes that it has emptied.
    pub fn world(&self) -> World {
        let (cluster, mut census) = (self.cluster.shrunk(), self.facts.census.clone());
        census.members.extend(&self.born);
        let mut kept = vec![true; census.unbound.len()];
        self.facts
            .successors
            .values()
            .for_each(|at| kept[*at] = false);
        for replica in self.replicas.iter().filter(|it| it.state != State::Pending) {
            if let Origin::Unbound(at) = replica.origin {
                kept[at] = false;
            }
        }
        let mut kept = kept.into_iter();
        census.unbound.retain(|_| kept.next() == Some(true));
        for team in &mut census.teams {
            (team.members, team.unbound, team.stuck, team.ready) = Default::default();
        }
        for (at, (_, template)) in census.unbound.iter().enumerate() {
            census.teams[census.templates[*template].team]
                .unbound
                .push(at);
        }
        for (at, member) in census.members.iter_mut().enumerate() {
            if cluster.presence(PodId(at)) == Presence::Running {
                let team = &mut census.teams[census.templates[member.template].team];
                team.members.push(PodId(at));
                if self.is_ready(PodId(at)) {
                    (member.health, team.ready) = (Health::Ready, team.ready + 1);
                }
            }
        }
        let of = |(name, own): (&'a String, _)| self.quotas.get(&**name).unwrap_or(own).clone();
        let quotas = self.facts.quotas.iter().flat_map(of).collect();
        World::new(cluster, census, quotas, self.facts.now)
    }

    pub fn ordinal_of(&self, replica: usize) -> Option<usize> {
        (self.template(replica).role == Role::Ordinal)
            .then(|| ordinal(&self.replicas[replica].name))
    }

    /// Lets pods that are Pending already compete for what room there comes to be.
    pub fn admit_unbound(&mut self, places: impl IntoIterator<Item = usize>) {
        for at in places {
            let (name, template) = &self.facts.census.unbound[at];
            let replica = self.push(*template, name, Origin::Unbound(at), State::Pending);
            self.queue.push(replica);
        }
    }

    pub fn member(&self, pod: PodId) -> Member {
        let members = &self.facts.census.members;
        *(members.get(pod.0)).unwrap_or_else(|| &self.born[pod.0 - members.len()])
    }

    pub fn template_of(&self, pod: PodId) -> &'a Template {
        &self.facts.census.templates[self.member(pod).template]
    }

    pub fn template(&self, replica: usize) -> &'a Template {
        &self.facts.census.templates[self.replicas[replica].template]
    }

    pub fn team(&self, template: &Template) -> &'a Team {
        &self.facts.census.teams[template.team]
    }

    /// Without those that are being deleted.
    pub fn living_on(&self, node: usize) -> Vec<PodId> {
        let all = self.cluster.pods_on(node);
        Vec::from_iter(all.filter(|it| self.cluster.presence(*it) == Presence::Running))
    }

    pub fn is_ready(&self, pod: PodId) -> bool {
        let changed = self.readiness.get(&pod).copied();
        changed.unwrap_or_else(|| self.member(pod).health == Health::Ready)
    }

    pub fn is_up(&self, replica: usize) -> bool {
        matches!(self.replicas[replica].state, State::Bound(pod) if self.is_ready(pod))
    }

    pub fn health_change(&self, budget: usize) -> i64 {
        self.health.get(&budget).copied().unwrap_or(0)
    }

    pub fn tally(&mut self, team: usize) -> &mut Tally {
        let ready = self.facts.census.teams[team].ready;
        self.tallies.entry(team).or_insert(Tally {
            now: ready,
            lowest: ready,
            replicas: Vec::new(),
        })
    }

    pub fn set_ready(&mut self, pod: PodId, is_ready: bool) {
        if self.is_ready(pod) == is_ready {
            return;
        }
        self.readiness.insert(pod, is_ready);
        let (template, change) = (self.template_of(pod), if is_ready { 1 } else { -1 });
        for (budget, _) in self.cluster.budgets_of(&template.shape) {
            *self.health.entry(budget).or_default() += change as i64;
        }
        let tally = self.tally(template.team);
        tally.now = tally.now.saturating_add_signed(change);
        tally.lowest = tally.lowest.min(tally.now);
    }

    fn push(&mut self, template: usize, name: &str, origin: Origin, state: State) -> usize {
        let at = self.replicas.len();
        self.replicas.push(Replica {
            template,
            name: name.to_owned(),
            state,
            origin,
            pin: None,
            will_be_ready: true,
        });
        self.tally(self.template(at).team).replicas.push(at);
        at
    }

    /// The replica that a bound pod fills.
    pub fn adopt(&mut self, pod: PodId) -> usize {
        if let Some(known) = self.replica_of.get(&pod) {
            return *known;
        }
        let (member, name) = (self.member(pod), self.cluster.name_of(pod).to_owned());
        let node = self.cluster.node_of(pod);
        let origin = node.map_or(Origin::New, |node| Origin::Bound(pod, node));
        let at = self.push(member.template, &name, origin, State::Bound(pod));
        self.replicas[at].will_be_ready = !member.health.is_failing();
        let template = self.template(at);
        self.replicas[at].pin =
            node.filter(|_| template.role.stays() || self.team(template).is_pinned);
        // The scenario now plays this pod's replacement itself.
        if let Some(place) = self.facts.successors.get(&pod) {
            let successors = self
                .replicas
                .iter_mut()
                .filter(|it| it.origin == Origin::Unbound(*place));
            successors.for_each(|it| it.state = State::Gone);
        }
        self.replica_of.insert(pod, at);
        at
    }

    /// Has a controller want one more pod.
    pub fn spawn(&mut self, template: usize, name: &str, pin: Option<usize>) -> usize {
        let at = self.push(template, name, Origin::New, State::Uncreated);
        self.replicas[at].pin = pin;
        self.queue.push(at);
        at
    }

    /// Deletes a replica's pod, if it has one, and makes no other.
    pub fn delete(&mut self, replica: usize) {
        match std::mem::replace(&mut self.replicas[replica].state, State::Gone) {
            State::Bound(pod) => {
                self.set_ready(pod, false);
                if self.is_stranded(pod) {
                    self.cluster.set_presence(pod, Presence::Terminating);
                    self.unended.push(pod);
                } else {
                    self.cluster.unbind(pod);
                }
            }
            State::Pending => {}
            _ => return,
        }
        self.release(replica, ChargeLevel::Full, None);
    }

    /// Has its controller, if there is one, fill the replica again.
    pub fn refill(&mut self, replica: usize) {
        self.replicas[replica].state = match self.template(replica).role {
            Role::Bare | Role::Static => State::Gone,
            _ => State::Uncreated,
        };
        self.queue.push(replica);
    }

    pub fn evict(&mut self, pod: PodId) {
        let replica = self.adopt(pod);
        self.delete(replica);
        self.refill(replica);
    }

    fn quotas_of(&mut self, template: &Template) -> Option<&mut Vec<ResourceQuota>> {
        let namespace = &self.team(template).workload.namespace;
        let own = self.facts.quotas.get(namespace)?;
        Some(self.quotas.entry(namespace).or_insert_with(|| own.clone()))
    }

    /// Lowers what a replica's pod is charged, to another level or to nothing.
    pub fn release(&mut self, replica: usize, from: ChargeLevel, to: Option<ChargeLevel>) {
        let template = self.template(replica);
        if let Some(quotas) = self.quotas_of(template) {
            quota::release(quotas, template.pod(), from, to);
        }
    }

    pub fn allowance(&mut self, replica: usize) -> Allowance {
        let template = self.template(replica);
        let quotas = self.quotas_of(template);
        quotas.map_or_else(Allowance::default, |it| Allowance::of(it, template.pod()))
    }

    /// Returns whether the quotas admit its pod.
    pub fn charge(&mut self, replica: usize) -> bool {
        let (is_admitted, template) = (
            self.allowance(replica).pods() != Some(0),
            self.template(replica),
        );
        if let Some(quotas) = self.quotas_of(template).filter(|_| is_admitted) {
            quota::charge(quotas, template.pod(), 1);
        }
        is_admitted
    }

    /// Returns whether it was uncreated, and now has a pod.
    pub fn create(&mut self, replica: usize) -> bool {
        let is_created = self.replicas[replica].state == State::Uncreated
            && self.awaited_by(replica).is_none()
            && self.charge(replica);
        if is_created {
            self.replicas[replica].state = State::Pending;
        }
        is_created
    }
}
