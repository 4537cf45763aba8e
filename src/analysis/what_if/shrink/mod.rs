//! Which nodes could go together, and what keeps each of the others.
//!
//! `packing.rs` proposes a set quickly. `search.rs` has the drain judge it, and then narrows or widens
//! it. So no node is called removable unless a whole drain of the set has been played.

mod answer;
mod failure;
mod keepers;
mod packing;
mod search;
mod spare;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use self::answer::{Kept, Requested, Shrunk, Verdict};
use self::answer::{Pool, Shares};
use self::keepers::{Keeper, KeptBy};
use self::packing::Packer;
use self::search::Search;
use self::spare::Spare;
use super::advice::Scenario;
use super::answer::{Addition, WhatIf};
use super::drain::Drain;
use super::outcome::Detail;
use super::run::Run;
use super::scale_down::{self, Hold};
use super::world::World;
use crate::analysis::scheduler::Sample;
use crate::analysis::sizing::Sizing;
use crate::model::money::Prices;
use crate::model::{Node, ResourceName};

pub struct Shrink {
    /// The nodes that may go, and what kubectl is allowed to lose.
    pub drain: Drain,
    /// The label that names a pool. `None` is the cloud's usual ones.
    pub pool_label: Option<String>,
    /// The losses to keep room for: of each value of a label, or else of each node.
    pub survive: Option<Option<String>>,
    pub prices: Option<Prices>,
    /// Applying these changes the world for good.
    pub suggestions: Option<Sizing>,
}

/// The nodes that go, in the order of their drain, and what keeps each of the others.
struct Plan {
    going: Vec<usize>,
    kept: BTreeMap<usize, Vec<Keeper>>,
}

impl Scenario for Shrink {
    type Own = Shrunk;

    fn answer(&self, world: &mut World, added: &[Addition], _: Detail) -> WhatIf<Shrunk> {
        let spare = self.spare(world, added);
        let (free, mut kept) = self.candidates(world, added);
        let mut search = Search::new(world, added, &self.drain, spare.as_ref());
        let going = search.largest(&free, self.prices.as_ref());
        let staying = Vec::from_iter(free.into_iter().filter(|it| !going.contains(it)));
        let (answer, after) = search.judge(&going, |run| {
            let after = self.shares(run);
            let mut packer = Packer::new(run);
            let keepers = staying
                .iter()
                .map(|it| (*it, keepers::of(&mut packer, *it)));
            (after, Vec::from_iter(keepers))
        });
        for (node, keeper) in after.1 {
            kept.insert(
                node,
                vec![keeper.unwrap_or_else(|| search.keeper_of(node, &going))],
            );
        }
        let certainly = match answer.certain {
            true => Some(going.clone()),
            false => search.certain_part(&going),
        };
        let plan = Plan { going, kept };
        let has_autoscaler = scale_down::has_cluster_autoscaler(world);
        let (before, holds, lost) = world.play(added, Sample::Few, |run| {
            let holds = plan
                .going
                .iter()
                .flat_map(|it| scale_down::holds(run, *it, has_autoscaler));
            let lost = plan
                .going
                .iter()
                .flat_map(|it| scale_down::lost_with(run, *it));
            let lost = Vec::from_iter(lost.map(|it| run.cluster.key_of(it).to_string()));
            (self.shares(run), Vec::from_iter(holds), lost)
        });
        let after = if plan.going.is_empty() {
            before.clone()
        } else {
            after.0
        };
        let mut shrunk = self.shrunk(world, plan, [before, after], holds);
        shrunk.lost_with_node = lost;
        let name = |at: usize| world.cluster.nodes()[at].name().to_owned();
        shrunk.certainly_removable = certainly.map(|all| all.into_iter().map(name).collect());
        shrunk.losses_not_survived = spare.map(|it| it.not_survived()).unwrap_or_default();
        shrunk.removable_after_suggestions =
            (self.suggestions.as_ref()).map(|it| self.count_after(it, world, added));
        answer.with(shrunk)
    }
}

impl Shrink {
    fn spare(&self, world: &mut World, added: &[Addition]) -> Option<Spare> {
        let label = self.survive.clone()?;
        Some(Spare::new(
            &mut world.play(added, Sample::Few, |run| run.world()),
            label,
        ))
    }

    /// The nodes whose drain nothing stops but room, and what keeps the others.
    fn candidates(
        &self,
        world: &mut World,
        added: &[Addition],
    ) -> (Vec<usize>, BTreeMap<usize, Vec<Keeper>>) {
        world.play(added, Sample::Few, |run| {
            let (mut free, mut kept) = (Vec::new(), BTreeMap::new());
            for &node in &self.drain.nodes {
                let keepers = match run.cluster.nodes()[node].is_control_plane() {
                    true => vec![Keeper::new(
                        KeptBy::ControlPlane,
                        None,
                        "it runs the control plane",
                    )],
                    false => Vec::from_iter(
                        self.drain
                            .obstacles(run, node)
                            .into_iter()
                            .map(Keeper::from),
                    ),
                };
                match keepers.is_empty() {
                    true => free.push(node),
                    false => _ = kept.insert(node, keepers),
                }
            }
            (free, kept)
        })
    }

    fn count_after(&self, sizing: &Sizing, world: &mut World, added: &[Addition]) -> usize {
        world.resize(sizing.resizer());
        // A node that a larger request overfills has to give up pods first.
        let settled = world.play(added, Sample::Few, |run| {
            for node in 0..run.cluster.nodes().len() {
                for pod in super::drain::evicted_from(run, node) {
                    let is_over = |it: &ResourceName| run.cluster.free(node, it) < 0;
                    if [ResourceName::Cpu, ResourceName::Memory]
                        .iter()
                        .any(is_over)
                    {
                        run.evict(pod);
                    }
                }
            }
            run.settle();
            run.outcome(Detail::Verdict)
                .homeless
                .is_none()
                .then(|| run.world())
        });
        settled.map_or(0, |mut world| {
            let (spare, (free, _)) = (
                self.spare(&mut world, &[]),
                self.candidates(&mut world, &[]),
            );
            Search::new(&mut world, &[], &self.drain, spare.as_ref())
                .largest(&free, None)
                .len()
        })
    }

    fn pool_of<'a>(&self, node: &'a Node) -> Option<&'a str> {
        match &self.pool_label {
            Some(key) => node.metadata.labels.get(key).map(String::as_str),
            None => node.pool(),
        }
    }

    /// By pool, of the nodes that take pods.
    fn shares(&self, run: &Run) -> BTreeMap<Option<String>, Shares> {
        let mut all: BTreeMap<_, Shares> = BTreeMap::new();
        for (at, node) in run.cluster.nodes().iter().enumerate() {
            if run.cluster.stays(at) {
                let pool = all
                    .entry(self.pool_of(node).map(str::to_owned))
                    .or_default();
                pool.add(run.cluster.requested(at), run.cluster.allocatable(at));
            }
        }
        all
    }

    fn shrunk(
        &self,
        world: &World,
        plan: Plan,
        [before, after]: [BTreeMap<Option<String>, Shares>; 2],
        holds: Vec<Hold>,
    ) -> Shrunk {
        let nodes = world.cluster.nodes();
        let pool_of = |at: usize| self.pool_of(&nodes[at]).map(str::to_owned);
        let worth = |all: &[usize]| {
            let prices = self.prices.as_ref()?;
            Some(all.iter().map(|it| prices.of(&nodes[*it])).collect())
        };
        let names =
            |all: &[usize]| Vec::from_iter(all.iter().map(|it| nodes[*it].name().to_owned()));
        let mut members: BTreeMap<_, (usize, Vec<usize>)> = BTreeMap::new();
        (self.drain.nodes.iter()).for_each(|it| members.entry(pool_of(*it)).or_default().0 += 1);
        (plan.going.iter()).for_each(|it| members.entry(pool_of(*it)).or_default().1.push(*it));
        let pool = |(name, (nodes, going)): (Option<String>, (usize, Vec<usize>))| Pool {
            nodes,
            removable: names(&going),
            before: before.get(&name).copied().unwrap_or_default(),
            after: after.get(&name).copied().unwrap_or_default(),
            worth: worth(&going),
            name,
        };
        let kept = |(at, blockers): (usize, _)| Kept {
            node: nodes[at].name().to_owned(),
            pool: pool_of(at),
            blockers,
        };
        let mut kept = Vec::from_iter(plan.kept.into_iter().map(kept));
        kept.sort_by(|one, other| one.node.cmp(&other.node));
        Shrunk {
            removable: names(&plan.going),
            certainly_removable: None,
            removable_after_suggestions: None,
            pools: members.into_iter().map(pool).collect(),
            kept,
            autoscaler_holds: holds,
            lost_with_node: Vec::new(),
            survive: (self.survive.as_ref()).map(|it| {
                it.as_ref()
                    .map_or("node".into(), |key| format!("label:{key}"))
            }),
            losses_not_survived: Vec::new(),
            pending_pods: world.facts.census.unbound.len(),
            worth: worth(&plan.going),
        }
    }
}
