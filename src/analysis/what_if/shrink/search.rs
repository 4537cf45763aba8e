//! Finds the largest set of nodes whose drain, played whole, leaves no pod without a node.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::failure::{Failure, failure_of, lack_of_room, placed_late, rivals, usable_by};
use super::keepers::{Keeper, KeptBy};
use super::packing::{Ledger, Packer, weight};
use super::spare::Spare;
use crate::analysis::scheduler::Sample;
use crate::analysis::what_if::answer::{Addition, WhatIf};
use crate::analysis::what_if::drain::{Drain, Drained};
use crate::analysis::what_if::outcome::Detail;
use crate::analysis::what_if::run::Run;
use crate::analysis::what_if::world::World;
use crate::model::Amount;
use crate::model::money::Prices;
use crate::model::text::count;

/// In pods placed: what may be spent on widening a set that works, and again on each lesser question.
const EFFORT: usize = 20_000;
/// Sets that the sums rule out cost about this fraction of placing a pod.
const SETS_TO_A_POD: usize = 100;
/// A set that fails is narrowed by this many in a hundred, and then by twice as many.
const FIRST_STEP_PERCENT: usize = 1;

pub(super) struct Search<'a> {
    world: &'a mut World,
    added: &'a [Addition],
    drain: &'a Drain,
    spare: Option<&'a Spare>,
    /// By node, the weight of its largest pod.
    largest_pods: Vec<Amount>,
    effort: usize,
    /// How many of the pods that wait for a node would get one now.
    waiting_with_room: usize,
    /// Why the last narrowing was needed.
    last_failure: Option<Keeper>,
    /// A proof holds wherever the pods go, so its runs need not choose as the scheduler would.
    is_proving: bool,
}

impl<'a> Search<'a> {
    pub fn new(
        world: &'a mut World,
        added: &'a [Addition],
        drain: &'a Drain,
        spare: Option<&'a Spare>,
    ) -> Self {
        let waiting_with_room = world.play(added, Sample::Few, |run| {
            run.admit_unbound(0..run.facts.census.unbound.len());
            run.settle();
            placed_late(run)
        });
        Self {
            waiting_with_room,
            world,
            added,
            drain,
            spare,
            largest_pods: Vec::new(),
            effort: EFFORT,
            last_failure: None,
            is_proving: false,
        }
    }

    /// In the order of their drain.
    pub fn largest(&mut self, candidates: &[usize], prices: Option<&Prices>) -> Vec<usize> {
        let (order, ledger, proposed);
        (order, ledger, proposed, self.largest_pods) =
            self.world.play(self.added, Sample::Few, |run| {
                let mut packer = Packer::new(run);
                let (order, ledger) = (
                    easiest_first(&packer, candidates, prices),
                    Ledger::new(&packer),
                );
                let largest = |node| {
                    let size = packer
                        .run
                        .cluster
                        .allocatable(candidates.first().copied().unwrap_or(node));
                    let pods = packer.movers(node).into_iter();
                    pods.map(|it| weight(packer.template(it).shape.held(), size))
                        .max()
                        .unwrap_or(0)
                };
                let largest = (0..packer.run.cluster.nodes().len()).map(largest).collect();
                let proposed = packer.propose(&order);
                (order, ledger, proposed, largest)
            });
        let mut going = self.narrow(proposed);
        while let Some(wider) = self.widen(&going, &order, &ledger) {
            going = wider;
        }
        self.in_drain_order(&going)
    }

    /// Large pods go while there is most room.
    fn in_drain_order(&self, nodes: &[usize]) -> Vec<usize> {
        let mut order = nodes.to_vec();
        order.sort_by_key(|it| {
            (
                Reverse(self.largest_pods[*it]),
                self.world.cluster.nodes()[*it].name(),
            )
        });
        order
    }

    fn drain_of(&self, nodes: &[usize]) -> (Drain, Sample) {
        let drain = Drain {
            nodes: self.in_drain_order(nodes),
            ..self.drain.clone()
        };
        match self.is_proving {
            true => (drain, Sample::Few),
            false => (drain, Sample::for_pods(self.world.pods_on(nodes))),
        }
    }

    /// The whole answer for a set that works, and what `then` makes of the cluster that it leaves.
    pub fn judge<T>(
        &mut self,
        going: &[usize],
        then: impl FnOnce(&mut Run) -> T,
    ) -> (WhatIf<Drained>, T) {
        let (drain, sample) = self.drain_of(going);
        let ((mut answer, seen, _), rivals, made) = self.world.play(self.added, sample, |run| {
            (
                drain.play(run, &drain.nodes, Detail::Whole),
                rivals(run, going),
                then(run),
            )
        });
        drain.prove(self.world, self.added, &mut answer, seen);
        if rivals > 0 {
            let pods = count(rivals, "pod");
            answer.doubt([format!(
                "the room that is left must also hold {pods} yet to be placed"
            )]);
        }
        (answer, made)
    }

    /// Takes the easiest nodes first.
    fn trial(&mut self, going: &[usize]) -> Result<(), Failure> {
        if going.is_empty() {
            return Ok(());
        }
        let ((drain, sample), spare, waiting) =
            (self.drain_of(going), self.spare, self.waiting_with_room);
        self.world.play(self.added, sample, |run| {
            let (answer, ..) = drain.play(run, &drain.nodes, Detail::Verdict);
            failure_of(run, answer, going).map_or(Ok(()), Err)?;
            lack_of_room(run, waiting, going).map_or(Ok(()), Err)?;
            let Some((spare, loss)) =
                spare.and_then(|it| Some((it, it.worsened(&mut run.world())?)))
            else {
                return Ok(());
            };
            let mut helpers = usable_by(run, loss.homeless, going);
            let value = |at: &usize| {
                run.cluster.nodes()[*at]
                    .metadata
                    .labels
                    .get(spare.label.as_ref()?)
            };
            helpers.sort_by_key(|it| loss.homeless.is_some() == (value(it) == Some(&loss.subject)));
            let harm = match loss.homeless.map(|it| &run.facts.census.templates[it]) {
                Some(template) => format!("leave {} without room", run.team(template).workload),
                None => "do more harm".to_owned(),
            };
            let why = format!(
                "with fewer nodes, the loss of {} would {harm}",
                loss.subject
            );
            Err(Failure {
                keeper: Keeper::new(KeptBy::Spare, None, why),
                helpers: helpers.into(),
            })
        })
    }

    /// Whether the effort that is left pays for a trial of these nodes.
    fn pays_for(&mut self, nodes: &[usize]) -> bool {
        let all = self.world.facts.census.members.len();
        let pods = self.world.pods_on(nodes) + if self.spare.is_some() { all } else { 0 };
        // Scoring makes a pod dearer to place among many nodes.
        let cost = (pods + nodes.len()) * (1 + self.world.cluster.nodes().len().min(100) / 20);
        self.effort
            .checked_sub(cost)
            .map(|left| self.effort = left)
            .is_some()
    }

    /// Lets ever more nodes stay until the drain works, and then as few of the last as will do.
    fn narrow(&mut self, mut going: Vec<usize>) -> Vec<usize> {
        let precision = (going.len() * FIRST_STEP_PERCENT / 100).max(1);
        let without = |all: &[usize], staying: &[usize]| {
            let staying = HashSet::<_>::from_iter(staying);
            Vec::from_iter(all.iter().copied().filter(|it| !staying.contains(it)))
        };
        let (mut step, mut failed, mut staying) = (precision, Vec::new(), Vec::new());
        while let Err(Failure { keeper, helpers }) = self.trial(&going) {
            staying = Vec::from_iter(helpers.into_iter().take(step));
            (failed, going) = (going.clone(), without(&going, &staying));
            (step, self.last_failure) = (step * 2, Some(keeper));
        }
        let (mut too_few, mut enough) = (0, staying.len());
        while enough - too_few > 2 * precision {
            let middle = too_few.midpoint(enough);
            match self.trial(&without(&failed, &staying[..middle])) {
                Ok(()) => (enough, going) = (middle, without(&failed, &staying[..middle])),
                Err(_) => too_few = middle,
            }
        }
        going
    }

    /// A set with one more node: this one with another, or else any, as far as the effort goes.
    fn widen(&mut self, going: &[usize], order: &[usize], ledger: &Ledger) -> Option<Vec<usize>> {
        let room = going
            .iter()
            .try_fold(ledger.room, |room, it| ledger.without(room, *it));
        for &node in order.iter().filter(|it| !going.contains(it)) {
            if room.and_then(|room| ledger.without(room, node)).is_some() {
                let wider = [going, &[node]].concat();
                if self.pays_for(&wider).then(|| self.trial(&wider))?.is_ok() {
                    return Some(wider);
                }
            }
        }
        let (mut chosen, mut sets) = (Vec::new(), self.effort * SETS_TO_A_POD);
        // Each entry is a place in `order`, and the room without the nodes up to that one.
        let (mut path, mut next) = (Vec::<(usize, _)>::new(), 0);
        loop {
            sets = sets.checked_sub(1)?;
            if chosen.len() > going.len()
                && self.pays_for(&chosen).then(|| self.trial(&chosen))?.is_ok()
            {
                return Some(chosen);
            }
            if chosen.len() > going.len() || order.len() - next + chosen.len() <= going.len() {
                next = path.pop()?.0 + 1;
                chosen.pop();
                continue;
            }
            let room = path.last().map_or(ledger.room, |it| it.1);
            if let Some(left) = ledger.without(room, order[next]) {
                path.push((next, left));
                chosen.push(order[next]);
            }
            next += 1;
        }
    }

    /// For a node whose pods seem to fit elsewhere: why the drain fails with it.
    pub fn keeper_of(&mut self, node: usize, going: &[usize]) -> Keeper {
        let wider = [going, &[node]].concat();
        self.effort = self.effort.max(EFFORT / (1 + going.len()));
        let failure = self.pays_for(&wider).then(|| self.trial(&wider).err());
        let unsearched = || {
            Keeper::new(
                KeptBy::NoRoom,
                None,
                "little room is left, and the search stopped short of this node",
            )
        };
        match (failure, &self.last_failure) {
            (Some(Some(failure)), _) => failure.keeper,
            (None, Some(last)) if last.kind == KeptBy::Spare => last.clone(),
            _ => unsearched(),
        }
    }

    /// As many of these as are shown to work in any order. `None` if the effort does not reach.
    pub fn certain_part(mut self, going: &[usize]) -> Option<Vec<usize>> {
        let mut easiest = going.to_vec();
        easiest.sort_by_key(|it| (self.largest_pods[*it], self.world.pods_on(&[*it])));
        let (mut certain, mut doubtful) = (0, going.len());
        (self.effort, self.is_proving) = (2 * EFFORT, true);
        while doubtful - certain > 1 {
            let middle = certain.midpoint(doubtful);
            let part = &easiest[..middle];
            if !self.pays_for(part) {
                return (certain > 0).then(|| self.in_drain_order(&easiest[..certain]));
            }
            match self.trial(part).is_ok() && self.judge(part, |_| ()).0.certain {
                true => certain = middle,
                false => doubtful = middle,
            }
        }
        Some(self.in_drain_order(&easiest[..certain]))
    }
}

/// Empty nodes first and then small ones, since they cost least room, and of those the dearest.
/// Zones and pools take turns.
fn easiest_first(packer: &Packer, candidates: &[usize], prices: Option<&Prices>) -> Vec<usize> {
    let cluster = &*packer.run.cluster;
    let Some(unit) = candidates.first().map(|it| cluster.allocatable(*it)) else {
        return Vec::new();
    };
    let mut groups: HashMap<_, Vec<usize>> = HashMap::new();
    for &at in candidates {
        let node = &cluster.nodes()[at];
        groups
            .entry((node.zone(), node.pool()))
            .or_default()
            .push(at);
    }
    let mut ranked = Vec::new();
    for mut group in groups.into_values() {
        let load = |at: usize| weight(cluster.requested(at), cluster.allocatable(at));
        group.sort_by_cached_key(|at| (load(*at), *at));
        ranked.extend(group.iter().enumerate().map(|(rank, &at)| {
            let is_open = cluster.stays(at) && !cluster.nodes()[at].spec.unschedulable;
            // Nodes of one type differ by a few mebibytes, so sizes count in powers of two.
            let size = (weight(cluster.allocatable(at), unit) * 3 / 2)
                .max(1)
                .ilog2();
            let price = prices.and_then(|it| it.of(&cluster.nodes()[at]));
            (
                is_open,
                size,
                !packer.movers(at).is_empty(),
                Reverse(price.map(|it| it.0 as u64)),
                rank * 1000 / group.len(),
                load(at),
                at,
            )
        }));
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|it| it.6).collect()
}
