//! The scheduler's and the kubelets' part in a run.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::{Origin, Replica, Run, State};
use crate::analysis::scheduler::{PodFilter, Presence, Sample};
use crate::analysis::what_if::census::{Health, Member, ordinal};
use crate::analysis::what_if::scale_down::Marks;
use crate::model::Time;

/// Past this many preemptions no answer is certain, so the rest take the first victims that will do.
const MAX_WEIGHED: usize = 20;

impl Run<'_> {
    /// Creates and schedules what has not been tried yet. Returns whether any got further.
    pub fn place(&mut self) -> bool {
        let mut has_moved = false;
        while !self.queue.is_empty() {
            let (mut queue, mut pending) = (std::mem::take(&mut self.queue), Vec::new());
            queue.sort_unstable();
            queue.dedup();
            // Most of a large StatefulSet waits, which is found once for all of it.
            let mut lowest = HashMap::new();
            for replica in queue {
                let is_behind = self.ordinal_of(replica).is_some_and(|own| {
                    let team = self.template(replica).team;
                    let lowest = lowest
                        .entry(team)
                        .or_insert_with(|| self.lowest_down(team).map(ordinal));
                    lowest.is_some_and(|it| it < own)
                });
                has_moved |= !is_behind && self.create(replica);
                match self.replicas[replica].state {
                    State::Pending => pending.push(replica),
                    State::Uncreated => self.parked.push(replica),
                    _ => {}
                }
            }
            let key = |at: &usize| {
                let is_new = !matches!(self.replicas[*at].origin, Origin::Unbound(_));
                (
                    Reverse(self.template(*at).priority),
                    is_new,
                    self.replicas[*at].template,
                )
            };
            pending.sort_by_key(key);
            let alike = pending.chunk_by(|one, other| key(one) == key(other));
            for replicas in Vec::from_iter(alike) {
                has_moved |= self.schedule(replicas);
            }
        }
        has_moved
    }

    /// Takes replicas of one template.
    fn schedule(&mut self, replicas: &[usize]) -> bool {
        let (pod, mut left) = (self.template(replicas[0]).pod(), replicas);
        let before = self.born.len();
        while let [first, rest @ ..] = left {
            let pin = self.replicas[*first].pin;
            let mut nodes = match pin {
                Some(node) => {
                    Vec::from_iter(pin.filter(|_| PodFilter::new(self.cluster, pod).passes(node)))
                }
                None => self.search.nodes_for(self.cluster, pod, left.len()),
            };
            if nodes.is_empty() {
                nodes.extend(self.preempt(*first));
            }
            for (replica, node) in left.iter().zip(&nodes) {
                self.bind(*replica, *node);
            }
            left = match (nodes.len(), pin) {
                (0, Some(_)) => {
                    self.parked.push(*first);
                    rest
                }
                (0, None) => break,
                (bound, _) => &left[bound..],
            };
        }
        self.parked.extend(left);
        self.born.len() > before
    }

    /// Returns the node that it has cleared. A pod that was Pending has had its chance to.
    fn preempt(&mut self, replica: usize) -> Option<usize> {
        let Replica { origin, pin, .. } = self.replicas[replica];
        if matches!(origin, Origin::Unbound(_)) {
            return None;
        }
        let (pod, budgets, health) = (
            self.template(replica).pod(),
            &self.facts.budgets,
            &self.health,
        );
        let allowed = |at: usize| budgets[at].allows(health.get(&at).copied().unwrap_or(0));
        let sample = if self.preemptions.len() < MAX_WEIGHED {
            Sample::Scheduler
        } else {
            Sample::Few
        };
        let preemption = self.cluster.preempt(pod, pin, sample, &allowed)?;
        for victim in &preemption.victims {
            match self.cluster.presence(victim.id) {
                Presence::Running => self.evict(victim.id),
                _ => self.cluster.unbind(victim.id),
            }
        }
        let node = preemption.at;
        self.preemptions.push((replica, preemption));
        Some(node)
    }

    pub fn bind(&mut self, replica: usize, node: usize) {
        let (template, own) = (self.template(replica), &mut self.replicas[replica]);
        let pod = (self.cluster).bind(template.pod(), &template.shape, &own.name, node);
        own.state = State::Bound(pod);
        self.born.push(Member {
            template: own.template,
            health: Health::Starting,
            since: Time::default(),
            deletion_cost: 0,
            marks: Marks::default(),
        });
        self.replica_of.insert(pod, replica);
        self.starting.extend(own.will_be_ready.then_some(replica));
    }

    /// Lets these of the pods that have been placed become Ready. Returns whether any did.
    pub fn warm(&mut self, is_awaited: impl Fn(&Self, usize) -> bool) -> bool {
        let starting = std::mem::take(&mut self.starting).into_iter();
        let (due, later): (Vec<_>, _) = starting.partition(|it| is_awaited(self, *it));
        self.starting = later;
        for replica in &due {
            if let State::Bound(pod) = self.replicas[*replica].state {
                self.set_ready(pod, true);
            }
        }
        !due.is_empty()
    }

    /// Tries these of the replicas that wait once more. Returns whether any got further.
    pub fn retry(&mut self, is_awaited: impl Fn(&Self, usize) -> bool) -> bool {
        let parked = std::mem::take(&mut self.parked).into_iter();
        let (due, later): (Vec<_>, _) = parked.partition(|it| is_awaited(self, *it));
        self.parked = later;
        self.queue.extend(due);
        self.place()
    }

    pub fn settle(&mut self) {
        self.retry(|_, _| true);
        while self.warm(|_, _| true) | self.retry(|_, _| true) {}
    }
}
