//! Which pods the scheduler would evict for one that fits nowhere. Follows
//! `defaultpreemption/default_preemption.go` and `pkg/scheduler/framework/preemption/preemption.go`.

use std::cmp::Reverse;
use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;

use super::occupancy::{PodId, Presence};
use super::search::FEW;
use super::{Cluster, PodFilter, Reason, Sample};
use crate::model::text::join_some;
use crate::model::{ObjectKey, Pod};

/// The scheduler stops at this many nodes, or a tenth of those that it may try.
const MIN_CANDIDATES: usize = 100;
const MAX_NAMED: usize = 3;

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Preemption {
    pub node: String,
    pub victims: Vec<Victim>,
    /// False where a tie, or the scheduler's sample of nodes, could pick others.
    pub certain: bool,
    /// The PodDisruptionBudgets that it breaks, which the scheduler does only when it must.
    pub broken_budgets: Vec<String>,
    #[serde(skip)]
    pub at: usize,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Victim {
    pub namespace: String,
    pub pod: String,
    #[serde(skip)]
    pub id: PodId,
}

impl Preemption {
    /// `a/b and c/d on n1`, with what it breaks and whether others could be chosen.
    pub fn clause(&self) -> String {
        let names = Vec::from_iter(
            self.victims
                .iter()
                .map(|it| format!("{}/{}", it.namespace, it.pod)),
        );
        let mut clause = format!("{} on {}", join_some(&names, MAX_NAMED), self.node);
        if !self.broken_budgets.is_empty() {
            clause += &format!(
                ", against budget {}",
                join_some(&self.broken_budgets, MAX_NAMED)
            );
        }
        clause
            + if self.certain {
                ""
            } else {
                ", or others that tie with them"
            }
    }
}

struct Candidate {
    node: usize,
    /// The most important first.
    victims: Vec<PodId>,
    /// A budget for each victim that breaks one.
    broken: Vec<usize>,
    has_tie: bool,
}

impl Cluster {
    /// `allowed` gives the disruptions that each budget allows now. The cluster is left as it was.
    pub fn preempt(
        &mut self,
        pod: &Pod,
        only: Option<usize>,
        sample: Sample,
        allowed: &dyn Fn(usize) -> i64,
    ) -> Option<Preemption> {
        if !self.is_outranked_by(pod) {
            return None;
        }
        let nodes = {
            let filter = PodFilter::new(self, pod);
            let all = only.map_or(0..self.nodes().len(), |node| node..node + 1);
            let (most, start) = match sample {
                Sample::Scheduler => (usize::MAX, 0),
                Sample::Few => (FEW, self.journal.len() % all.len().max(1)),
            };
            let all = all.clone().skip(start).chain(all.take(start));
            Vec::from_iter(all.filter(|node| filter.may_be_cleared(*node)).take(most))
        };
        let (enough, mut candidates) = ((nodes.len() / 10).max(MIN_CANDIDATES), Vec::new());
        let (mut nodes, mut has_harmless) = (nodes.into_iter(), false);
        while (candidates.len() < enough || !has_harmless)
            && let Some(node) = nodes.next()
        {
            let found = self.trying(|cluster| cluster.victims_on(node, pod, allowed));
            has_harmless |= found.as_ref().is_some_and(|it| it.broken.is_empty());
            candidates.extend(found);
        }
        candidates.sort_by_cached_key(|it| self.harm(it));
        let is_tied =
            matches!(&candidates[..], [one, other, ..] if self.harm(one) == self.harm(other));
        let certain = sample == Sample::Scheduler
            && !is_tied
            && nodes.len() == 0
            && !candidates.iter().any(|it| it.has_tie);
        let Candidate {
            node,
            victims,
            mut broken,
            ..
        } = candidates.into_iter().next()?;
        broken.sort_unstable();
        broken.dedup();
        let victim = |id| {
            let ObjectKey { namespace, name } = self.key_of(id);
            Victim {
                namespace,
                pod: name,
                id,
            }
        };
        let budget = |at: usize| Some(self.budgets.as_ref()?.all[at].metadata.key().to_string());
        Some(Preemption {
            node: self.nodes()[node].name().to_owned(),
            victims: victims.into_iter().map(victim).collect(),
            certain,
            broken_budgets: broken.into_iter().filter_map(budget).collect(),
            at: node,
        })
    }

    /// With the budgets as their controller last recorded them.
    pub fn preempt_now(&mut self, pod: &Pod) -> Option<Preemption> {
        let budgets = self.budgets.iter().flat_map(|it| &it.all);
        let allowed = Vec::from_iter(budgets.map(|it| i64::from(it.status.disruptions_allowed)));
        self.preempt(pod, None, Sample::Scheduler, &|budget| allowed[budget])
    }

    pub(super) fn lesser_pods(&self, node: usize, pod: &Pod) -> impl Iterator<Item = PodId> {
        let priority = pod.spec.priority.unwrap_or(0);
        self.pods_on(node)
            .filter(move |it| self.importance(*it).0.0 < priority)
    }

    /// The higher priority first, and then the earlier start.
    fn importance(&self, pod: PodId) -> (Reverse<i32>, Timestamp) {
        let resident = self.resident(pod);
        let started = resident.started.get().unwrap_or(Timestamp::MAX);
        (Reverse(resident.shape.footprint.priority), started)
    }

    /// `pickOneNodeForPreemption`. The least is chosen.
    fn harm(&self, candidate: &Candidate) -> impl Ord + use<> {
        let priority = |pod: &PodId| i64::from(self.importance(*pod).0.0);
        let (victims, first) = (&candidate.victims, candidate.victims.first());
        let sum: i64 = victims.iter().map(|pod| priority(pod) + (1 << 31)).sum();
        let start = first.map(|pod| Reverse(self.importance(*pod).1));
        (
            candidate.broken.len(),
            first.map(priority),
            sum,
            victims.len(),
            start,
        )
    }

    /// `SelectVictimsOnNode`: takes every lesser pod off, and puts back each that can stay.
    fn victims_on(
        &mut self,
        node: usize,
        pod: &Pod,
        allowed: &dyn Fn(usize) -> i64,
    ) -> Option<Candidate> {
        let mut lesser = Vec::from_iter(
            self.lesser_pods(node, pod)
                .map(|it| (it, self.presence(it))),
        );
        lesser.sort_by_key(|(it, _)| self.importance(*it));
        lesser.iter().for_each(|(it, _)| self.unbind(*it));
        let fits = |cluster: &Self| PodFilter::new(cluster, pod).passes(node);
        if !fits(self) {
            return None;
        }
        let mut spent: HashMap<usize, i64> = HashMap::new();
        let mut breach = |pod: PodId| {
            let shape = &self.resident(pod).shape;
            let has_labels = self.labels_of(shape).iter().next().is_some();
            let budgets = self
                .budgets_of(shape)
                .filter(|(_, selector)| has_labels && !selector.0.is_empty());
            let broken = budgets.map(|it| it.0).filter(|budget| {
                *spent.entry(*budget).and_modify(|it| *it += 1).or_insert(1) > allowed(*budget)
            });
            broken.last()
        };
        let mut order: Vec<(PodId, Presence, _)> = lesser
            .iter()
            .map(|&(it, was)| (it, was, breach(it)))
            .collect();
        order.sort_by_key(|(.., broken)| broken.is_none());
        let (mut victims, mut broken) = (Vec::new(), Vec::new());
        for (other, presence, budget) in order {
            self.set_presence(other, presence);
            if !fits(self) {
                self.unbind(other);
                victims.push(other);
                broken.extend(budget);
            }
        }
        victims.sort_by_key(|it| self.importance(*it));
        let ties = |victim: &PodId| {
            lesser
                .iter()
                .any(|(it, _)| it != victim && self.importance(*it) == self.importance(*victim))
        };
        let has_tie = victims.len() < lesser.len() && victims.iter().any(ties);
        victims.first()?;
        Some(Candidate {
            node,
            victims,
            broken,
            has_tie,
        })
    }
}

impl PodFilter<'_> {
    /// Whether the node has lesser pods, refuses this one only for other pods, and would have the room.
    pub(super) fn may_be_cleared(&self, node: usize) -> bool {
        let cluster = self.cluster;
        let freed = |resource| {
            let lesser = cluster.lesser_pods(node, self.pod);
            lesser
                .map(|it| cluster.resident(it).shape.footprint.held.of(resource))
                .sum::<i128>()
        };
        self.has_labels(node)
            && cluster.takes_pods(node)
            && cluster.lesser_pods(node, self.pod).next().is_some()
            && (self.asked().iter())
                .all(|it| it.value <= self.free(node, &it.name) + freed(&it.name))
            && self.verdict(node).iter().all(Reason::is_about_other_pods)
    }
}
