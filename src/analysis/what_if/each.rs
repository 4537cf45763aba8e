//! The loss of every node, or of every zone, in turn.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::advice::Scenario;
use super::answer::{Addition, WhatIf, WorkloadEffect};
use super::lose::Lose;
use super::outcome::Detail;
use super::world::World;
use crate::analysis::scheduler::Sample;
use crate::model::{Action, Node};

/// In nodes. Finding how many more are needed plays every loss several times.
const MAX_ADVISED: usize = 200;

pub struct Each {
    /// Each loss's name and nodes.
    pub groups: BTreeMap<String, Vec<usize>>,
    pub label: Option<String>,
    pub is_removed: bool,
    /// The command for one loss, without its nodes.
    pub one_loss: Action,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Losses {
    /// Null when each node is lost alone.
    pub label: Option<String>,
    pub removed: bool,
    /// The worst first.
    pub losses: Vec<Loss>,
    #[serde(skip)]
    pub(super) one_loss: Action,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Loss {
    /// A node's name, or a value of the label.
    pub subject: String,
    pub nodes: Vec<String>,
    pub safe: bool,
    pub certain: bool,
    pub evictions_held: bool,
    pub workloads: Vec<WorkloadEffect>,
}

impl Loss {
    /// In pods.
    pub fn short(&self) -> usize {
        self.workloads.iter().map(|it| it.short).sum()
    }

    /// In pods.
    pub fn waiting(&self) -> usize {
        self.workloads.iter().map(|it| it.waiting).sum()
    }

    /// In workloads.
    pub fn dark(&self) -> usize {
        self.workloads.iter().filter(|it| it.goes_dark()).count()
    }
}

/// Each loss's name and nodes. Nodes that lack the label are in none.
pub(super) fn groups(
    all: &[Node],
    among: &[usize],
    label: Option<&str>,
) -> BTreeMap<String, Vec<usize>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &at in among {
        let meta = &all[at].metadata;
        if let Some(name) = label.map_or(Some(&meta.name), |it| meta.labels.get(it)) {
            groups.entry(name.clone()).or_default().push(at);
        }
    }
    groups
}

impl Each {
    pub fn new(
        all: &[Node],
        among: &[usize],
        label: Option<String>,
        is_removed: bool,
        one_loss: Action,
    ) -> Self {
        Self {
            groups: groups(all, among, label.as_deref()),
            label,
            is_removed,
            one_loss,
        }
    }
}

impl Scenario for Each {
    type Own = Losses;

    fn answer(&self, world: &mut World, added: &[Addition], _: Detail) -> WhatIf<Losses> {
        let mut whole = world.play(&[], Sample::Few, |run| run.outcome(Detail::Verdict));
        let mut doubt = None;
        let is_advised = world.cluster.nodes().len() <= MAX_ADVISED;
        let (mut losses, mut templates) = (Vec::new(), BTreeSet::new());
        for (subject, nodes) in &self.groups {
            let selector =
                (self.label.as_ref()).and_then(|key| format!("{key}={subject}").parse().ok());
            let lose = Lose {
                nodes: nodes.clone(),
                selector,
                is_removed: self.is_removed,
            };
            let mut one = lose.answer(world, added, Detail::Workloads);
            templates.extend(one.templates);
            doubt = doubt.or(one
                .doubts
                .pop()
                .map(|it| format!("without {subject}, {it}")));
            whole.homeless = whole.homeless.or(one.homeless.filter(|_| is_advised));
            one.workloads.sort_by_key(WorkloadEffect::rank);
            losses.push(Loss {
                subject: subject.clone(),
                nodes: one.own.nodes,
                safe: one.safe,
                certain: one.certain,
                evictions_held: one.own.evictions_held,
                workloads: one.workloads,
            });
        }
        losses.sort_by_cached_key(|it| {
            (
                it.safe,
                Reverse((it.short(), it.dark(), it.waiting())),
                it.certain,
            )
        });
        whole.safe = losses.iter().all(|it| it.safe);
        whole.templates = templates.into_iter().collect();
        if !losses.iter().any(|it| it.certain && !it.safe) {
            whole.doubt(doubt);
        }
        whole.with(Losses {
            label: self.label.clone(),
            removed: self.is_removed,
            losses,
            one_loss: self.one_loss.clone(),
        })
    }
}
