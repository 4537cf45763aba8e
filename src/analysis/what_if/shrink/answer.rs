//! What a shrink answers with.

use std::collections::BTreeSet;

use serde::Serialize;

use super::keepers::{Keeper, KeptBy};
use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::what_if::answer::WhatIf;
use crate::analysis::what_if::drain::BlockerKind;
use crate::analysis::what_if::findings::Told;
use crate::analysis::what_if::scale_down::{Hold, HoldKind, THRESHOLD_PERCENT};
use crate::model::money::Worth;
use crate::model::text::{count, join_some};
use crate::model::units::Share;
use crate::model::{Action, Amount, Node, Pod, ResourceName, Resources, requests};

const MAX_NAMED: usize = 2;

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Shrunk {
    /// In the order in which to drain them, once all are cordoned.
    pub removable: Vec<String>,
    /// Those of them that can go whatever the scheduler chooses. Null where something was not
    /// judged, or too many pods move to search for that.
    pub certainly_removable: Option<Vec<String>>,
    /// With `--peak`: how many could go once the suggested requests are applied.
    pub removable_after_suggestions: Option<usize>,
    pub pools: Vec<Pool>,
    pub kept: Vec<Kept>,
    /// Why an autoscaler has not removed the removable nodes.
    pub autoscaler_holds: Vec<Hold>,
    /// The static pods outside kube-system, and the pods with a hostPath volume, on the removable nodes.
    pub lost_with_node: Vec<String>,
    /// From `--survive`. Null where no spare room is kept.
    pub survive: Option<String>,
    /// The losses that are not safe even now. The shrink makes none of them worse.
    pub losses_not_survived: Vec<String>,
    /// No room is kept for those that have none now.
    pub pending_pods: usize,
    /// Of the removable nodes. Null without prices.
    pub worth: Option<Worth>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Pool {
    /// Null for the nodes without the label.
    pub name: Option<String>,
    pub nodes: usize,
    pub removable: Vec<String>,
    pub before: Shares,
    pub after: Shares,
    pub worth: Option<Worth>,
}

/// Of the nodes that are Ready.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Shares {
    pub cpu: Requested,
    pub memory: Requested,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Requested {
    pub requests: Amount,
    pub allocatable: Amount,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Kept {
    pub node: String,
    pub pool: Option<String>,
    pub blockers: Vec<Keeper>,
}

/// Whether one mostly empty node could go.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    pub removable: bool,
    pub certain: bool,
    pub summary: String,
    pub blockers: Vec<Keeper>,
    pub autoscaler_holds: Vec<Hold>,
    pub not_judged: Vec<String>,
}

impl Shrunk {
    /// Those that were asked about.
    pub fn nodes(&self) -> usize {
        self.removable.len() + self.kept.len()
    }
}

impl Kept {
    pub fn lacks_room(&self) -> bool {
        self.blockers
            .iter()
            .all(|it| matches!(it.kind, KeptBy::NoRoom | KeptBy::Spare))
    }
}

impl Shares {
    pub(super) fn add(&mut self, requests: &Resources, allocatable: &Resources) {
        for (sum, resource) in [
            (&mut self.cpu, ResourceName::Cpu),
            (&mut self.memory, ResourceName::Memory),
        ] {
            sum.requests += requests.of(&resource);
            sum.allocatable += allocatable.of(&resource);
        }
    }
}

impl Requested {
    pub fn share(self) -> Option<Share> {
        Share::new(self.requests, self.allocatable)
    }
}

impl Hold {
    /// Such as `pod shop/web-1 has local storage (assumed)`.
    pub fn clause(&self) -> String {
        let pod = self.namespace.as_ref().zip(self.pod.as_ref());
        let pod = pod.map(|(namespace, pod)| format!("pod {namespace}/{pod} "));
        let assumed = if self.assumed {
            " (default settings assumed)"
        } else {
            ""
        };
        format!("{}{}{assumed}", pod.unwrap_or_default(), self.why)
    }
}

impl Verdict {
    /// By the threshold under which the cluster autoscaler would consider it.
    pub fn is_worth_asking(node: &Node, pods: &[Pod]) -> bool {
        let (mut requested, mut shares) = (Resources::default(), Shares::default());
        pods.iter()
            .for_each(|it| requested.add_all(&requests::held(it)));
        shares.add(&requested, &node.allocatable());
        let is_low = |it: Requested| it.share().is_some_and(|it| !it.reaches(THRESHOLD_PERCENT));
        is_low(shares.cpu) && is_low(shares.memory) && !node.is_control_plane()
    }

    /// Takes the shrink of one node.
    pub fn of(answer: WhatIf<Shrunk>) -> Self {
        let Shrunk {
            mut kept,
            autoscaler_holds,
            ..
        } = answer.own;
        let blockers = kept.pop().map(|it| it.blockers).unwrap_or_default();
        let could = match answer.certain && answer.not_judged.is_empty() {
            _ if answer.moves.is_empty() => {
                "mostly empty, and it has no pod that needs another node"
            }
            true => "mostly empty, and its pods fit elsewhere",
            false => "mostly empty, and its pods probably fit elsewhere",
        };
        let summary = match (blockers.first(), autoscaler_holds.first()) {
            (Some(keeper), _) => format!("mostly empty, but kept by {}", keeper.clause()),
            (_, Some(hold)) => format!(
                "{could}. What keeps {} from it: {}",
                hold.autoscaler,
                hold.clause()
            ),
            _ => could.to_owned(),
        };
        Self {
            removable: blockers.is_empty(),
            certain: answer.certain,
            summary,
            blockers,
            autoscaler_holds,
            not_judged: answer.not_judged,
        }
    }
}

impl Told for Shrunk {
    fn withdraw_certainty(&mut self) {
        self.certainly_removable = None;
    }
    fn note(&self) -> Option<String> {
        let pending = count(self.pending_pods, "Pending pod");
        (self.pending_pods > 0 && !self.removable.is_empty()).then(|| {
            format!("the cluster has {pending}, and this keeps no room for one that has none now.")
        })
    }

    fn findings(&self, command: &Action) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (kind, loss, option) in [
            (
                BlockerKind::EmptyDir,
                "emptyDir data",
                "--delete-emptydir-data",
            ),
            (
                BlockerKind::NoController,
                "pods that have no controller",
                "--force",
            ),
        ] {
            let is_only_that =
                |it: &&Kept| it.blockers.iter().all(|it| it.kind == KeptBy::Drain(kind));
            let nodes = Vec::from_iter(self.kept.iter().filter(is_only_that).map(|it| &it.node));
            findings.extend(nodes.first().map(|first| {
                let sentence = format!(
                    "{} may go too, if the loss of {loss} is accepted",
                    join_some(&nodes, MAX_NAMED)
                );
                Finding::new(FindingKind::DrainBlocked, first, sentence)
                    .see(command.clone().args(&[option]))
            }));
        }
        findings.extend(self.lost_with_node.first().map(|first| {
            let pods = join_some(&self.lost_with_node, MAX_NAMED);
            let sentence = format!(
                "a static pod, or what a hostPath volume holds, goes with its node. Check {pods}"
            );
            Finding::new(FindingKind::LostWithNode, first, sentence)
        }));
        let (held, mut seen) = (self.autoscaler_holds.iter(), BTreeSet::new());
        for hold in held.filter(|it| it.kind != HoldKind::Unknown && seen.insert(&it.node)) {
            let sentence = format!(
                "{} leaves {}: {}",
                hold.autoscaler,
                hold.node,
                hold.clause()
            );
            findings.push(Finding::new(
                FindingKind::ScaleDownHeld,
                &hold.node,
                sentence,
            ));
        }
        if let Some((each, first)) = self.survive.as_ref().zip(self.losses_not_survived.first()) {
            let losses = join_some(&self.losses_not_survived, MAX_NAMED);
            let sentence =
                format!("the loss of {losses} is not safe even now, and this makes it no worse");
            let ranking = Action::kres(&["what-if", "lose", "--each"]).operand(each);
            findings.push(Finding::new(FindingKind::LeftShort, first, sentence).see(ranking));
        }
        findings
    }
}
