//! `kubectl drain --ignore-daemonsets`. Follows `pkg/drain/filters.go` in kubectl, and
//! `pkg/registry/core/pod/storage/eviction.go`.

mod doubts;

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::advice::Scenario;
use super::answer::{Addition, WhatIf};
use super::census::Role;
use super::outcome::Detail;
use super::proof::Seen;
use super::run::Run;
use super::world::World;
use crate::analysis::scheduler::{Fate, PodId, Presence, Sample};
use crate::model::Kind;
use crate::model::text::{display_as_serialized, join_and};

#[derive(Clone)]
pub struct Drain {
    pub nodes: Vec<usize>,
    pub force: bool,
    pub delete_empty_dir_data: bool,
    /// The nodes are then deleted, so a pod that tolerates the cordon needs room elsewhere too.
    pub is_for_good: bool,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Drained {
    pub completes: bool,
    pub blockers: Vec<Blocker>,
    /// The nodes that can be drained come first.
    pub order: Vec<String>,
    /// The pods that ask an autoscaler not to evict them, which kubectl does not heed.
    pub marked: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Blocker {
    pub kind: BlockerKind,
    pub node: String,
    pub namespace: String,
    pub pod: String,
    /// Its name, in the pod's namespace.
    pub budget: Option<String>,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum BlockerKind {
    NoController,
    EmptyDir,
    SeveralBudgets,
    Budget,
    NodeNotReady,
    PodStuck,
}

display_as_serialized!(BlockerKind);

impl BlockerKind {
    pub fn words(self) -> &'static str {
        match self {
            Self::NoController => "no controller",
            Self::EmptyDir => "emptyDir",
            Self::SeveralBudgets => "several budgets",
            Self::Budget => "budget",
            Self::PodStuck => "stuck pod",
            Self::NodeNotReady => "node not Ready",
        }
    }

    /// Whether kubectl waits for ever, rather than fail and go on to the next node.
    pub fn hangs(self) -> bool {
        matches!(self, Self::Budget | Self::NodeNotReady | Self::PodStuck)
    }
}

impl Scenario for Drain {
    type Own = Drained;

    fn answer(&self, world: &mut World, added: &[Addition], detail: Detail) -> WhatIf<Drained> {
        let sample = Sample::for_pods(world.pods_on(&self.nodes));
        let mut play =
            |order: &[usize]| world.play(added, sample, |run| self.play(run, order, detail));
        let mut order = self.nodes.clone();
        let (mut answer, mut seen, blocked) = play(&order);
        order.sort_by_key(|node| blocked.get(node).copied());
        if order != self.nodes {
            (answer, seen, _) = play(&order);
        }
        let is_refused = (answer.own.blockers.iter()).any(|it| it.kind != BlockerKind::Budget);
        if detail != Detail::Verdict && !is_refused {
            self.prove(world, added, &mut answer, seen);
        }
        answer
    }

    fn leaving(&self) -> &[usize] {
        &self.nodes
    }
}

impl Drain {
    pub(super) fn prove(
        &self,
        world: &mut World,
        added: &[Addition],
        answer: &mut WhatIf<Drained>,
        seen: Seen,
    ) {
        let doubts = world.play(added, Sample::Few, |run| self.doubts(run, answer, seen));
        answer.doubt(doubts);
    }

    fn cordon(&self, run: &mut Run) {
        for &node in &self.nodes {
            run.cluster.set_fate(node, Fate::Drained);
            if self.is_for_good {
                run.cluster.set_fate(node, Fate::Emptied);
            }
        }
        run.admit_unbound(0..run.facts.census.unbound.len());
    }

    /// Goes on past a node that hangs, as `--timeout` would, to find every blocker. Also returns, for
    /// each blocked node, whether it hangs.
    pub(super) fn play(
        &self,
        run: &mut Run,
        order: &[usize],
        detail: Detail,
    ) -> (WhatIf<Drained>, Seen, BTreeMap<usize, bool>) {
        self.cordon(run);
        let marked = order.iter().flat_map(|it| evicted_from(run, *it));
        let marked = marked.filter(|it| run.member(*it).marks.asks_to_stay());
        let marked = marked
            .map(|it| run.cluster.key_of(it).to_string())
            .collect();
        let (mut blockers, mut blocked) = (Vec::new(), BTreeMap::new());
        for &node in order {
            let own = self.drain(run, node);
            blocked.extend((!own.is_empty()).then(|| (node, own.iter().any(|it| it.kind.hangs()))));
            blockers.extend(own);
        }
        run.settle();
        let mut answer = run.outcome(detail);
        // Whoever passes --force has agreed to lose the pods that have no controller.
        let preempted = (answer.preemptions.iter()).flat_map(|it| &it.preemption.victims);
        let preempted: HashSet<_> = preempted.map(|it| (&it.namespace, &it.pod)).collect();
        answer.safe = blockers.is_empty()
            && answer.workloads.iter().all(|it| {
                let own = &it.workload;
                it.short == 0
                    || own.is(Kind::Pod) && !preempted.contains(&(&own.namespace, &own.name))
            });
        let seen = Seen::of(run, &answer);
        let name = |node: &usize| run.cluster.nodes()[*node].name().to_owned();
        let drained = Drained {
            completes: blockers.is_empty(),
            blockers,
            order: order.iter().map(name).collect(),
            marked,
        };
        (answer.with(drained), seen, blocked)
    }

    /// What stops the node's drain wherever its pods would go.
    pub(super) fn obstacles(&self, run: &Run, node: usize) -> Vec<Blocker> {
        let pods = evicted_from(run, node);
        let mut all = self.before_evicting(run, node, &pods);
        all.extend(stuck_on(run, node).filter(|_| !run.cluster.is_out(node)));
        let kept = pods.into_iter().filter(|pod| kept_by(run, *pod).is_some());
        all.extend(
            kept.filter(|_| !run.cluster.is_out(node))
                .map(|pod| budget_blocker(run, node, pod)),
        );
        all
    }

    fn before_evicting(&self, run: &Run, node: usize, pods: &[PodId]) -> Vec<Blocker> {
        let refused = Vec::from_iter(pods.iter().flat_map(|pod| self.refusals(run, node, *pod)));
        let is_dead = run.cluster.nodes()[node].is_ready() == Some(false);
        let mut unended = run
            .cluster
            .pods_on(node)
            .filter(|it| !run.template_of(*it).role.stays());
        let why = "the node is not Ready, so no kubelet ends the pods that kubectl waits for";
        match unended.next().filter(|_| is_dead && refused.is_empty()) {
            Some(pod) => vec![blocker(
                run,
                BlockerKind::NodeNotReady,
                node,
                pod,
                why.into(),
            )],
            None => refused,
        }
    }

    fn drain(&self, run: &mut Run, node: usize) -> Vec<Blocker> {
        let mut left = evicted_from(run, node);
        let refused = self.before_evicting(run, node, &left);
        if !refused.is_empty() {
            return refused;
        }
        loop {
            left.retain(|pod| run.cluster.presence(*pod) != Presence::Gone);
            left.retain(|pod| {
                let is_kept = kept_by(run, *pod).is_some();
                if !is_kept {
                    run.evict(*pod);
                }
                is_kept
            });
            run.place();
            // Only what is waited for becomes Ready, so that the lowest count is the worst case.
            let awaited: HashSet<usize> = left.iter().flat_map(|it| budgets_of(run, *it)).collect();
            let is_awaited = |run: &Run, replica| {
                let mut own = run.cluster.budgets_of(&run.template(replica).shape);
                own.any(|it| awaited.contains(&it.0))
            };
            if left.is_empty() || !(run.warm(is_awaited) || run.retry(is_awaited)) {
                break;
            }
        }
        stuck_on(run, node)
            .chain(left.into_iter().map(|pod| budget_blocker(run, node, pod)))
            .collect()
    }

    fn refusals(&self, run: &Run, node: usize, pod: PodId) -> Vec<Blocker> {
        let template = run.template_of(pod);
        let bare = (template.role == Role::Bare && !self.force).then_some((
            BlockerKind::NoController,
            "it would be lost, so kubectl refuses without --force",
        ));
        let local = (template.has_empty_dir && !self.delete_empty_dir_data).then_some((
            BlockerKind::EmptyDir,
            "its data would be lost, so kubectl refuses without --delete-emptydir-data",
        ));
        let all = bare.into_iter().chain(local);
        Vec::from_iter(all.map(|(kind, why)| blocker(run, kind, node, pod, why.into())))
    }
}

fn stuck_on(run: &Run, node: usize) -> impl Iterator<Item = Blocker> {
    let why = "it is long overdue for deletion, and kubectl waits until it is gone";
    let stuck = run.cluster.pods_on(node).filter(|it| {
        run.cluster.presence(*it) == Presence::Terminating && !run.template_of(*it).role.stays()
    });
    stuck.map(move |pod| blocker(run, BlockerKind::PodStuck, node, pod, why.into()))
}

pub(super) fn evicted_from(run: &Run, node: usize) -> Vec<PodId> {
    let mut pods = run.living_on(node);
    pods.retain(|pod| !run.template_of(*pod).role.stays());
    pods
}

fn budgets_of(run: &Run, pod: PodId) -> Vec<usize> {
    Vec::from_iter(
        run.cluster
            .budgets_of(&run.template_of(pod).shape)
            .map(|it| it.0),
    )
}

/// The budgets for which the server refuses to evict the pod now.
fn kept_by(run: &Run, pod: PodId) -> Option<Vec<usize>> {
    let budgets = budgets_of(run, pod);
    let is_free = match budgets[..] {
        _ if !run.is_ready(pod) && !run.member(pod).health.is_running() => true,
        [] => true,
        [only] => {
            let (standing, change) = (&run.facts.budgets[only], run.health_change(only));
            !run.is_ready(pod) && standing.lets_unready_go(change) || standing.allows(change) > 0
        }
        _ => false,
    };
    (!is_free).then_some(budgets)
}

/// Alone, and with its namespace.
fn budget_name(run: &Run, budget: usize) -> (String, String) {
    let key = run
        .cluster
        .budgets
        .as_ref()
        .map(|it| it.all[budget].metadata.key());
    key.map(|it| (it.name.clone(), it.to_string()))
        .unwrap_or_default()
}

fn blocker(run: &Run, kind: BlockerKind, node: usize, pod: PodId, why: String) -> Blocker {
    let key = run.cluster.key_of(pod);
    Blocker {
        kind,
        node: run.cluster.nodes()[node].name().to_owned(),
        namespace: key.namespace,
        pod: key.name,
        budget: None,
        why,
    }
}

fn budget_blocker(run: &Run, node: usize, pod: PodId) -> Blocker {
    let budgets = budgets_of(run, pod);
    let names = Vec::from_iter(budgets.iter().map(|it| budget_name(run, *it).0));
    let (kind, why) = match budgets[..] {
        [only] => (
            BlockerKind::Budget,
            run.facts.budgets[only].refusal(run.health_change(only)),
        ),
        _ => (
            BlockerKind::SeveralBudgets,
            format!(
                "{} each cover it, and the server evicts no such pod",
                join_and(&names)
            ),
        ),
    };
    Blocker {
        budget: names.into_iter().next(),
        ..blocker(run, kind, node, pod, why)
    }
}
