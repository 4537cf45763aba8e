//! Nodes that die. Follows `pkg/controller/tainteviction/taint_eviction.go` and `podgc/gc_controller.go`.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::advice::Scenario;
use super::answer::{Addition, WhatIf};
use super::census::Role;
use super::outcome::Detail;
use super::proof::{STEPS, Seen};
use super::run::{Origin, Run, State};
use super::world::World;
use crate::analysis::quota::rules::ChargeLevel;
use crate::analysis::scheduler::{Fate, Presence, Sample};
use crate::model::{Kind, Selector};

/// A deleted node's pods are in quarantine for 40 seconds, and are looked for every 20.
const COLLECTED_AFTER: i64 = 60;
/// `--each` has thousands of proofs to make.
const STEPS_FOR_EACH: usize = 20_000;

pub struct Lose {
    pub nodes: Vec<usize>,
    /// Added nodes that it matches are lost too, as those of a zone are.
    pub selector: Option<Selector>,
    /// The Node objects are deleted too.
    pub is_removed: bool,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Lost {
    pub nodes: Vec<String>,
    pub removed: bool,
    /// So many of a zone's nodes are down that Kubernetes evicts no pods from them.
    pub evictions_held: bool,
    /// The namespaces where dead pods hold the quota that their replacements need, for some minutes.
    pub quota_delays: Vec<String>,
}

/// The replicas whose pods were on the lost nodes.
#[derive(Default)]
struct Dead {
    /// Each with the seconds until it is replaced.
    replaced: Vec<(usize, i64)>,
    held: Vec<usize>,
    is_zone_held: bool,
}

impl Scenario for Lose {
    type Own = Lost;

    fn answer(&self, world: &mut World, added: &[Addition], detail: Detail) -> WhatIf<Lost> {
        let (sample, steps) = match detail {
            Detail::Workloads => (Sample::Few, STEPS_FOR_EACH),
            _ => (Sample::for_pods(world.pods_on(&self.nodes)), STEPS),
        };
        let (mut answer, seen) = world.play(added, sample, |run| self.play(run, added, detail));
        let is_bare_lost = (answer.workloads.iter())
            .any(|it| it.short > 0 && it.workload.is(Kind::Pod))
            && answer.preemptions.is_empty();
        if answer.own.evictions_held {
            answer
                .doubt(["nodes that fail a few seconds before the rest do lose their pods".into()]);
        } else if detail != Detail::Verdict && !is_bare_lost {
            let doubts = world.play(added, sample, |run| {
                let dead = self.kill(run, added);
                delete_by_hand(run, &dead.held);
                run.with_bounds(&run.arrivals(), steps, |proof| {
                    let about_room = proof.doubt_about_room(seen);
                    let others = proof.other_doubts().filter(|_| answer.safe);
                    Vec::from_iter(about_room.into_iter().chain(others))
                })
            });
            answer.doubt(doubts);
        }
        answer
    }

    fn leaving(&self) -> &[usize] {
        &self.nodes
    }

    fn can_copy_leaving(&self) -> bool {
        self.nodes.len() == 1
    }
}

impl Lose {
    /// The verdict as `--each` reaches it, without the proof.
    pub(super) fn at_once(&self, world: &mut World) -> WhatIf<Lost> {
        world
            .play(&[], Sample::Few, |run| self.play(run, &[], Detail::Verdict))
            .0
    }

    fn kill(&self, run: &mut Run, added: &[Addition]) -> Dead {
        match added {
            [] => run.admit_unbound(run.facts.about_to_fit.iter().copied()),
            _ => run.admit_unbound(0..run.facts.census.unbound.len()),
        }
        let like = Vec::from_iter(
            added
                .iter()
                .flat_map(|it| std::iter::repeat_n(it.at, it.count)),
        );
        let all = run.cluster.nodes();
        let is_selected = |at: &usize| {
            self.selector
                .as_ref()
                .is_some_and(|it| it.matches(&all[*at].metadata.labels))
        };
        let copies = (all.len() - like.len()..all.len()).filter(is_selected);
        let nodes = Vec::from_iter(self.nodes.iter().copied().chain(copies));
        let tainted = run.facts.zones.tainted_after(all, &nodes, &like);
        let mut dead = Dead::default();
        for (&node, tainted) in nodes.iter().zip(tainted) {
            let fate = if self.is_removed {
                Fate::Removed
            } else {
                Fate::Lost
            };
            run.cluster.set_fate(node, fate);
            for pod in Vec::from_iter(run.cluster.pods_on(node)) {
                let template = run.template_of(pod);
                // Of those that are being deleted, a ReplicaSet's have been replaced already.
                let is_awaited = matches!(template.role, Role::Ordinal | Role::Foreign);
                if template.role.stays()
                    || run.cluster.presence(pod) != Presence::Running && !is_awaited
                {
                    continue;
                }
                let replica = run.adopt(pod);
                run.set_ready(pod, false);
                if self.is_removed {
                    run.cluster.unbind(pod);
                    run.evict(pod);
                    dead.replaced.push((replica, COLLECTED_AFTER));
                    continue;
                }
                dead.is_zone_held |= tainted.is_none();
                let evicted = tainted
                    .zip(template.patience)
                    .map(|it| it.0.saturating_add(it.1));
                if evicted.is_some() {
                    run.cluster.set_presence(pod, Presence::Terminating);
                }
                match (template.role, evicted) {
                    (Role::Bare, _) => run.replicas[replica].state = State::Gone,
                    (Role::Replica, Some(after)) => {
                        run.refill(replica);
                        dead.replaced.push((replica, after));
                    }
                    _ => {
                        run.replicas[replica].state = State::Held;
                        dead.held.push(replica);
                    }
                }
            }
            if self.is_removed {
                Vec::from_iter(run.cluster.pods_on(node))
                    .into_iter()
                    .for_each(|it| run.cluster.unbind(it));
            }
        }
        dead
    }

    fn play(&self, run: &mut Run, added: &[Addition], detail: Detail) -> (WhatIf<Lost>, Seen) {
        let dead = self.kill(run, added);
        run.settle();
        let mut quota_delays = Vec::new();
        if !self.is_removed {
            let is_refused = |run: &Run, at: usize| run.replicas[at].state == State::Uncreated;
            let refused = Vec::from_iter(dead.replaced.iter().filter(|it| is_refused(run, it.0)));
            for (replica, _) in &dead.replaced {
                run.release(*replica, ChargeLevel::Full, Some(ChargeLevel::Released));
            }
            if !refused.is_empty() {
                run.settle();
            }
            let delayed = refused.into_iter().filter(|it| !is_refused(run, it.0));
            quota_delays
                .extend(delayed.map(|it| run.team(run.template(it.0)).workload.namespace.clone()));
            quota_delays.sort_unstable();
            quota_delays.dedup();
        }
        let mut by_itself = HashMap::new();
        for (team, tally) in &run.tallies {
            by_itself.insert(
                &run.facts.census.teams[*team].workload,
                (tally.now, 0, None),
            );
        }
        for (replica, after) in dead.replaced.iter().filter(|it| run.is_up(it.0)) {
            (by_itself.entry(&run.team(run.template(*replica)).workload))
                .and_modify(|it| it.2 = it.2.max(Some(*after)));
        }
        for replica in &dead.held {
            (by_itself.entry(&run.team(run.template(*replica)).workload))
                .and_modify(|it| it.1 += 1);
        }
        if !dead.held.is_empty() {
            delete_by_hand(run, &dead.held);
            run.settle();
        }
        let mut answer = run.outcome(detail);
        for effect in &mut answer.workloads {
            if let Some(own) = by_itself.get(&effect.workload) {
                (effect.after, effect.waiting, effect.back_after_seconds) = *own;
            }
        }
        let key = |at: &usize| {
            (
                &*run.team(run.template(*at)).workload.namespace,
                &*run.replicas[*at].name,
            )
        };
        let held = HashSet::<_>::from_iter(dead.held.iter().map(key));
        for one in answer
            .moves
            .iter_mut()
            .filter(|it| held.contains(&(&it.namespace, &it.pod)))
        {
            one.to = None;
            (one.reasons).insert(
                0,
                "it waits until its pod on the lost node is deleted".into(),
            );
        }
        answer.safe &= !dead.is_zone_held;
        let seen = Seen::of(run, &answer);
        let name = |node: &usize| run.cluster.nodes()[*node].name().to_owned();
        let lost = Lost {
            nodes: self.nodes.iter().map(name).collect(),
            removed: self.is_removed,
            evictions_held: dead.is_zone_held,
            quota_delays,
        };
        (answer.with(lost), seen)
    }
}

/// Whether these pods would then find a node is part of the verdict.
fn delete_by_hand(run: &mut Run, held: &[usize]) {
    for &replica in held {
        if let Origin::Bound(pod, _) = run.replicas[replica].origin {
            run.replicas[replica].state = State::Bound(pod);
            run.cluster.unbind(pod);
            run.evict(pod);
        }
    }
}
