//! Turns a scenario into a report: what was not judged, what goes wrong, and what to do about it.

use std::collections::BTreeMap;

use super::advice::{Scenario, nodes_needed};
use super::answer::{Addition, WhatIf, WorkloadEffect};
use super::caveats;
use super::drain::BlockerKind;
use super::outcome::Detail;
use super::scale_down::NodeAutoscaler;
use super::{Applied, Drained, Losses, Lost, World};
use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::report::Report;
use crate::model::text::{count, join_some};
use crate::model::{Action, Kind, Origin};

const MAX_NAMED: usize = 2;

pub struct Asked {
    pub origin: Origin,
    pub added: Vec<Addition>,
    /// What could not be read.
    pub not_judged: Vec<String>,
    /// The question as it was put, to be put again with more options.
    pub command: Action,
}

/// The findings that only one kind of scenario has.
pub trait Told {
    fn findings(&self, command: &Action) -> Vec<Finding>;

    fn note(&self) -> Option<String> {
        None
    }

    /// Takes back what it has called certain, since something was not judged.
    fn withdraw_certainty(&mut self) {}

    /// Whether its own findings say what is short in this workload.
    fn covers(&self, _effect: &WorkloadEffect) -> bool {
        false
    }
}

pub fn report<S: Scenario<Own: Told>>(
    world: &mut World,
    scenario: &S,
    asked: Asked,
) -> Report<WhatIf<S::Own>> {
    let Asked {
        origin,
        added,
        not_judged,
        command,
    } = asked;
    let mut answer = scenario.answer(world, &added, Detail::Whole);
    let needed = (!answer.safe).then(|| nodes_needed(scenario, world, &added, &answer));
    let is_then_safe;
    (answer.nodes_needed, is_then_safe) = needed.flatten().unzip();
    let (unchecked, mut notes) = caveats::of_templates(world, &answer.templates);
    (answer.added, answer.not_judged) = (added, [not_judged, unchecked].concat());
    if !answer.not_judged.is_empty() {
        answer.own.withdraw_certainty();
    }
    (answer.workloads)
        .sort_by(|one, other| (one.rank(), &one.workload).cmp(&(other.rank(), &other.workload)));

    let mut findings = answer.own.findings(&command);
    for effect in &answer.workloads {
        findings.extend(left_short(effect).filter(|_| !answer.own.covers(effect)));
    }
    if let Some(Addition {
        count: nodes, like, ..
    }) = &answer.nodes_needed
    {
        let effect = match is_then_safe {
            Some(true) => "make it safe",
            _ => "have room for every pod",
        };
        let enough = format!("{} like {like} would {effect}", count(*nodes, "more node"));
        let again = command
            .clone()
            .args(&["--add"])
            .operand(format!("{nodes}:{like}"));
        findings.push(Finding::new(FindingKind::NodesNeeded, like, enough).see(again));
    }
    for one in &answer.preemptions {
        let pod = format!("{}/{}", one.namespace, one.pod);
        let takes = format!("{pod} would preempt {}", one.preemption.clause());
        findings.push(Finding::new(FindingKind::Preempts, pod, takes));
    }
    let (whole, short): (Vec<_>, Vec<_>) = answer.workloads.iter().partition(|it| it.short == 0);
    // A shortage has said the worst of its workload, and a script may still ask by these kinds.
    findings.extend(whole.into_iter().chain(short).flat_map(passing_harm));
    for what in &answer.not_judged {
        findings.push(Finding::new(
            FindingKind::NotJudged,
            "cluster",
            format!("not judged: {what}"),
        ));
    }
    notes.extend(answer.own.note());
    notes.extend(NodeAutoscaler::of_cluster(world).filter(|_| !answer.safe).map(|name| {
        format!("only nodes that exist are counted. This cluster has {name}, which may add some.")
    }));
    Report::new(origin, answer).with(findings, notes)
}

fn left_short(effect: &WorkloadEffect) -> Option<Finding> {
    let (workload, reason) = (&effect.workload, effect.reason.as_ref()?);
    let sentence = match effect.short {
        _ if workload.is(Kind::Pod) => format!("{workload} would be lost: {reason}"),
        0 => {
            format!("{workload} is failing already, and its next pod would not be placed: {reason}")
        }
        short => format!(
            "{workload} would stay {} short: {reason}",
            count(short, "pod")
        ),
    };
    Some(Finding::new(FindingKind::LeftShort, workload, sentence))
}

fn dark(effect: &WorkloadEffect) -> Option<Finding> {
    let workload = &effect.workload;
    let how_long = if effect.after > 0 { " for a time" } else { "" };
    let sentence = || format!("{workload} would have no ready pod{how_long}");
    effect
        .goes_dark()
        .then(|| Finding::new(FindingKind::GoesDark, workload, sentence()))
}

fn passing_harm(effect: &WorkloadEffect) -> impl Iterator<Item = Finding> {
    let (workload, pods) = (&effect.workload, count(effect.waiting, "pod"));
    let waits = format!(
        "{workload} would lack {pods} until somebody deletes the node, or taints it out-of-service"
    );
    let waits =
        (effect.waiting > 0).then(|| Finding::new(FindingKind::WaitsForHand, workload, waits));
    waits.into_iter().chain(dark(effect))
}

impl Told for Drained {
    fn note(&self) -> Option<String> {
        let pods = join_some(&self.marked, MAX_NAMED);
        let heed = "kubectl evicts such a pod, but an autoscaler's drain would wait for it";
        (!self.marked.is_empty()).then(|| format!("marked as not to be disrupted: {pods}. {heed}."))
    }

    fn findings(&self, command: &Action) -> Vec<Finding> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for it in &self.blockers {
            let budget = (it.budget.as_ref()).map(|name| format!("{}/{name}", it.namespace));
            let node = (it.kind == BlockerKind::NodeNotReady).then(|| it.node.clone());
            groups
                .entry((it.kind, budget.or(node)))
                .or_default()
                .push(it);
        }
        let finding = |((kind, cause), all): ((_, Option<String>), Vec<&super::Blocker>)| {
            let names = Vec::from_iter(all.iter().map(|it| format!("{}/{}", it.namespace, it.pod)));
            let (pods, first) = (join_some(&names, MAX_NAMED), all[0]);
            let subject = cause.unwrap_or_else(|| names[0].clone());
            let budgets =
                Action::kubectl(&["get", "poddisruptionbudgets"]).in_namespace(&first.namespace);
            let (sentence, next) = match kind {
                BlockerKind::NoController => (
                    format!("nothing would bring back {pods}. To accept that"),
                    command.clone().args(&["--force"]),
                ),
                BlockerKind::EmptyDir => (
                    format!("the emptyDir data of {pods} would be lost. To accept that"),
                    command.clone().args(&["--delete-emptydir-data"]),
                ),
                BlockerKind::SeveralBudgets => {
                    (format!("leave only one budget on {pods}"), budgets)
                }
                BlockerKind::Budget => (
                    format!(
                        "budget {subject} keeps {pods}, until it is loosened or has a ready pod to spare"
                    ),
                    budgets,
                ),
                BlockerKind::PodStuck => (
                    format!("kubectl would wait for {pods} to be deleted"),
                    Action::why_pod(&first.namespace, &first.pod),
                ),
                BlockerKind::NodeNotReady => (
                    format!("{subject} is not Ready, so its drain would not end"),
                    Action::why_node(&subject),
                ),
            };
            Finding::new(FindingKind::DrainBlocked, subject, sentence).see(next)
        };
        groups.into_iter().map(finding).collect()
    }
}

impl Told for Lost {
    fn findings(&self, _: &Action) -> Vec<Finding> {
        let held =
            "with so much of a zone down, Kubernetes suspects the network and evicts nothing";
        let held = (self.nodes.first().filter(|_| self.evictions_held))
            .map(|node| Finding::new(FindingKind::WaitsForHand, node, held));
        let delays = self.quota_delays.iter().map(|namespace| {
            let sentence = format!("dead pods would hold the quota of {namespace}, and delay their replacements by some minutes");
            Finding::new(FindingKind::QuotaHeld, namespace, sentence).see(Action::quota(Some(namespace)))
        });
        held.into_iter().chain(delays).collect()
    }
}

impl Told for Losses {
    fn findings(&self, _: &Action) -> Vec<Finding> {
        let (mut findings, command) = (Vec::new(), &self.one_loss);
        for loss in &self.losses {
            let subject = &loss.subject;
            let alone = match &self.label {
                Some(key) => command
                    .clone()
                    .args(&["-l"])
                    .operand(format!("{key}={subject}")),
                None => command.clone().operand(subject),
            };
            let mut tell = |kind, harm: &str, has_it: &dyn Fn(&WorkloadEffect) -> bool| {
                let all = loss.workloads.iter().filter(|it| has_it(it));
                let names = Vec::from_iter(all.map(|it| it.workload.to_string()));
                if !names.is_empty() {
                    let sentence = format!(
                        "without {subject}, {} would {harm}",
                        join_some(&names, MAX_NAMED)
                    );
                    findings.push(Finding::new(kind, subject, sentence).see(alone.clone()));
                }
            };
            tell(FindingKind::LeftShort, "stay short", &|it| it.short > 0);
            tell(FindingKind::GoesDark, "go dark", &WorkloadEffect::goes_dark);
            tell(
                FindingKind::WaitsForHand,
                "need pods deleted by hand",
                &|it| it.waiting > 0,
            );
        }
        findings.sort_by_key(|it| it.kind);
        findings
    }
}

impl Told for Applied {
    fn findings(&self, _: &Action) -> Vec<Finding> {
        let stalled = self.rollouts.iter().filter_map(|end| {
            let (workload, reason) = (&end.workload, end.reason.as_ref()?);
            let sentence = format!(
                "{workload} would stall at {} of {} updated: {reason}",
                end.updated, end.wanted
            );
            let finding = Finding::new(FindingKind::RolloutStalls, workload, sentence);
            let lead = |at| if at == 0 { "to free it," } else { "or" };
            let remedies = end.remedies.iter().enumerate();
            Some(remedies.fold(finding, |all, (at, it)| {
                all.then(format!("{} {it}", lead(at)))
            }))
        });
        stalled.collect()
    }

    fn covers(&self, effect: &WorkloadEffect) -> bool {
        self.rollouts
            .iter()
            .any(|it| it.workload == effect.workload)
    }
}
