//! Why a set of nodes cannot go, and which of them could cure that by staying.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::keepers::{Keeper, KeptBy};
use crate::analysis::scheduler::PodFilter;
use crate::analysis::what_if::answer::WhatIf;
use crate::analysis::what_if::drain::Drained;
use crate::analysis::what_if::run::{Origin, Replica, Run, State};
use crate::model::ObjectKey;

pub(super) struct Failure {
    pub keeper: Keeper,
    /// The nodes of the set that could cure it by staying, the likeliest first.
    pub helpers: Box<[usize]>,
}

/// Stricter than a drain's verdict: even a pod that is failing must get a node, and none may preempt.
pub(super) fn failure_of(
    run: &mut Run,
    answer: WhatIf<Drained>,
    going: &[usize],
) -> Option<Failure> {
    let is_stuck = |at: &usize| {
        let replica = &run.replicas[*at];
        let has_preempted = run.preemptions.iter().any(|it| it.0 == *at);
        matches!(replica.origin, Origin::Bound(..))
            && (has_preempted || matches!(replica.state, State::Pending | State::Uncreated))
    };
    let mut stuck = Vec::from_iter((0..run.replicas.len()).filter(is_stuck));
    stuck.sort_by_key(|it| run.replicas[*it].state == State::Uncreated);
    let blockers = answer.own.blockers;
    let (keeper, template) = match stuck.first() {
        Some(&at) => {
            let kind = match run.replicas[at].state {
                State::Uncreated => KeptBy::NotReplaced,
                _ => KeptBy::NoRoom,
            };
            let why = run
                .stuck(at)
                .map_or("it would preempt other pods".into(), |it| it.summary());
            let namespace = run.team(run.template(at)).workload.namespace.clone();
            let pod = ObjectKey {
                namespace,
                name: run.replicas[at].name.clone(),
            };
            let keeper = Keeper::new(kind, Some(pod), format!("if this node went too: {why}"));
            (keeper, Some(run.replicas[at].template))
        }
        None => (Keeper::from(blockers.first()?.clone()), None),
    };
    let sources = stuck
        .iter()
        .filter_map(|it| match run.replicas[*it].origin {
            Origin::Bound(_, node) => Some(run.cluster.nodes()[node].name()),
            _ => None,
        });
    let sources = HashSet::<&str>::from_iter(sources.chain(blockers.iter().map(|it| &*it.node)));
    let helpers = usable_by(run, template, going);
    let own = going
        .iter()
        .rev()
        .filter(|it| sources.contains(run.cluster.nodes()[**it].name()));
    let mut seen = HashSet::new();
    let helpers = own
        .copied()
        .chain(helpers)
        .filter(|it| seen.insert(*it))
        .collect();
    Some(Failure { keeper, helpers })
}

/// How many pods that were waiting before the run have a node after it.
pub(super) fn placed_late(run: &Run) -> usize {
    run.replicas.iter().filter(is_placed_late).count()
}

/// Of those, the ones whose labels allow a node that goes, or one that a moved pod may use.
pub(super) fn rivals(run: &Run, going: &[usize]) -> usize {
    let filter =
        |template: usize| PodFilter::new(run.cluster, run.facts.census.templates[template].pod());
    let moved = run
        .replicas
        .iter()
        .filter(|it| matches!(it.origin, Origin::Bound(..)));
    let moved = BTreeSet::from_iter(moved.map(|it| it.template));
    let competes = |template: usize| {
        let own = filter(template);
        let nodes = Vec::from_iter((0..run.cluster.nodes().len()).filter(|it| own.has_labels(*it)));
        let shares_one = |other: PodFilter| nodes.iter().any(|it| other.has_labels(*it));
        going.iter().any(|it| own.has_labels(*it))
            || moved.iter().copied().map(filter).any(shares_one)
    };
    let mut known = HashMap::new();
    let late = run.replicas.iter().filter(is_placed_late);
    late.filter(|it| {
        *known
            .entry(it.template)
            .or_insert_with(|| competes(it.template))
    })
    .count()
}

fn is_placed_late(replica: &&Replica) -> bool {
    matches!(
        (replica.origin, replica.state),
        (Origin::Unbound(_), State::Bound(_))
    )
}

/// The pods that have a node are not the only ones that need one.
pub(super) fn lack_of_room(run: &Run, waiting: usize, going: &[usize]) -> Option<Failure> {
    let failure = |pod, why: &str, template| Failure {
        keeper: Keeper::new(KeptBy::NoRoom, pod, why),
        helpers: usable_by(run, template, going).into(),
    };
    if !(0..run.cluster.nodes().len()).any(|it| run.cluster.stays(it)) {
        return Some(failure(None, "no other node would be left", None));
    }
    let could_fit = |it: &&Replica| {
        let had_room = matches!(it.origin, Origin::Unbound(at) if run.facts.about_to_fit.binary_search(&at).is_ok());
        had_room && it.state == State::Pending
    };
    let left = (run.replicas.iter().find(could_fit)).filter(|_| placed_late(run) < waiting)?;
    let namespace = run
        .team(&run.facts.census.templates[left.template])
        .workload
        .namespace
        .clone();
    let pod = ObjectKey {
        namespace,
        name: left.name.clone(),
    };
    Some(failure(
        Some(pod),
        "it is yet to be placed, and would then find no room",
        Some(left.template),
    ))
}

/// Of the nodes that go, those that the template's labels allow, or else all. The hardest come first.
pub(super) fn usable_by(run: &Run, template: Option<usize>, going: &[usize]) -> Vec<usize> {
    let filter =
        template.map(|it| PodFilter::new(run.cluster, run.facts.census.templates[it].pod()));
    let all = going.iter().rev().copied();
    let usable = Vec::from_iter(
        all.clone()
            .filter(|node| filter.iter().all(|it| it.has_labels(*node))),
    );
    if usable.is_empty() {
        all.collect()
    } else {
        usable
    }
}
