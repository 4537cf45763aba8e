//! Moves pods off nodes by the scheduler's filters alone, which is quick to try and to take back.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::analysis::scheduler::{Cluster, Fate, PodFilter, PodId, Presence, Sample, Search};
use crate::analysis::what_if::census::{Role, Template};
use crate::analysis::what_if::run::Run;
use crate::model::ResourceName::{Cpu, Memory, Pods};
use crate::model::{Amount, Resources};

pub(super) struct Packer<'r, 'a> {
    pub run: &'r mut Run<'a>,
    search: Search,
    /// The template of each pod that it has bound. A number is used again once its pod is taken back.
    bound: HashMap<PodId, usize>,
}

impl<'r, 'a> Packer<'r, 'a> {
    pub fn new(run: &'r mut Run<'a>) -> Self {
        Self {
            run,
            search: Search::new(Sample::Few),
            bound: HashMap::new(),
        }
    }

    pub fn template(&self, pod: PodId) -> &'a Template {
        let at = self.bound.get(&pod).copied();
        &self.run.facts.census.templates[at.unwrap_or_else(|| self.run.member(pod).template)]
    }

    /// The pods that need another node if this one goes, the hardest to place first.
    pub fn movers(&self, node: usize) -> Vec<PodId> {
        let cluster = &*self.run.cluster;
        let moves = |pod: &PodId| {
            let role = self.template(*pod).role;
            cluster.presence(*pod) == Presence::Running && !role.stays() && role != Role::Bare
        };
        let mut pods = Vec::from_iter(cluster.pods_on(node).filter(moves));
        pods.sort_by_cached_key(|pod| {
            let shape = &self.template(*pod).shape;
            Reverse((
                shape.has_claims(),
                weight(shape.held(), cluster.allocatable(node)),
            ))
        });
        pods
    }

    /// Stops at the first pod that gets no node, and returns it. The caller takes the changes back.
    pub fn empty(&mut self, node: usize, pods: &[PodId]) -> Result<(), PodId> {
        self.run.cluster.set_fate(node, Fate::Emptied);
        for &pod in pods {
            self.run.cluster.unbind(pod);
            let (template, name) = (self.template(pod), self.run.cluster.name_of(pod).to_owned());
            let found = self
                .search
                .nodes_for(self.run.cluster, template.pod(), 1)
                .pop();
            let to = found
                .filter(|_| !self.run.team(template).is_pinned)
                .ok_or(pod)?;
            let at = self
                .bound
                .get(&pod)
                .copied()
                .unwrap_or_else(|| self.run.member(pod).template);
            let new = self
                .run
                .cluster
                .bind(template.pod(), &template.shape, &name, to);
            self.bound.insert(new, at);
        }
        Ok(())
    }

    /// Of these nodes, the easiest first, those that seem able to go together.
    pub fn propose(&mut self, order: &[usize]) -> Vec<usize> {
        let hopeful = Ledger::new(self).affordable(order);
        hopeful
            .iter()
            .for_each(|it| self.run.cluster.set_fate(*it, Fate::Emptied));
        let mut going = Vec::new();
        for (at, &node) in order.iter().enumerate() {
            loop {
                let before = self.run.cluster.checkpoint();
                let Err(pod) = self.empty(node, &self.movers(node)) else {
                    going.push(node);
                    break;
                };
                let later = hopeful.get(at + 1..).unwrap_or_default();
                let helper = helper(self.run.cluster, self.template(pod), later);
                self.run.cluster.restore(before);
                if self.run.cluster.fate(helper.unwrap_or(node)) == Fate::Emptied {
                    self.run
                        .cluster
                        .set_fate(helper.unwrap_or(node), Fate::Untouched);
                }
                if helper.is_none() {
                    break;
                }
            }
        }
        going
    }
}

/// The hardest of the nodes that were to go that would take the pod if it stayed.
fn helper(cluster: &Cluster, template: &Template, nodes: &[usize]) -> Option<usize> {
    let mut going = nodes
        .iter()
        .rev()
        .copied()
        .filter(|it| cluster.fate(*it) == Fate::Emptied)
        .peekable();
    going.peek()?;
    let filter = PodFilter::new(cluster, template.pod());
    going.find(|it| {
        filter.has_labels(*it)
            && cluster.nodes()[*it].is_ready() != Some(false)
            && filter.verdict(*it).is_empty()
    })
}

/// The largest share of a node's cpu or memory, in millionths.
pub(super) fn weight(held: &Resources, node: &Resources) -> Amount {
    let share = |resource| held.of(resource) * 1_000_000 / node.of(resource).max(1);
    share(&Cpu).max(share(&Memory))
}

/// Sums that no set of nodes can exceed and still go, wherever their pods are put.
pub(super) struct Ledger {
    pub room: [Amount; 3],
    /// By node: its own free room, and what its pods would take of the others'.
    costs: Vec<[Amount; 3]>,
}

impl Ledger {
    pub fn new(packer: &Packer) -> Self {
        let (cluster, mut room) = (&*packer.run.cluster, [0; 3]);
        let cost = |node: usize| {
            let is_open = cluster.stays(node) && !cluster.nodes()[node].spec.unschedulable;
            let pods = packer.movers(node);
            [(0, Cpu), (1, Memory), (2, Pods)].map(|(at, resource)| {
                let free = if is_open {
                    cluster.free(node, &resource).max(0)
                } else {
                    0
                };
                room[at] += free;
                let held = pods
                    .iter()
                    .map(|it| packer.template(*it).shape.held().of(&resource));
                free + held.sum::<Amount>()
            })
        };
        let costs = (0..cluster.nodes().len()).map(cost).collect();
        Self { room, costs }
    }

    /// What is left of `room` without this node, if that is enough.
    pub fn without(&self, room: [Amount; 3], node: usize) -> Option<[Amount; 3]> {
        let left = [0, 1, 2].map(|at| room[at] - self.costs[node][at]);
        left.iter().all(|it| *it >= 0).then_some(left)
    }

    /// The longest start of these that the room allows.
    fn affordable<'n>(&self, nodes: &'n [usize]) -> &'n [usize] {
        let spend =
            |room: &mut _, node: &usize| self.without(*room, *node).map(|left| *room = left);
        &nodes[..nodes.iter().scan(self.room, spend).count()]
    }
}
