//! Everything that is wrong with some workloads, by workload and cause.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::pending::{self, Effort};
use super::pod_groups::{PodGroup, PodGroups, ReplicaCounts, seniority};
use super::uncreated::{self, Controllers, Lack, describe};
use super::{Diagnosis, Facts, SchedulerInputs, Symptom, explain};
use crate::analysis::explanation::{Cause, Evidence, Explanation};
use crate::analysis::note::Note;
use crate::analysis::quota::stuck::NodeState;
use crate::model::owners::{Owners, PodOwner, Workload};
use crate::model::text::count;
use crate::model::{Action, Job, Kind, Pod, PodSet};

/// Judging a pod looks at every node, so past this many the scheduler's message has to do.
const MAX_JUDGED: usize = 20;

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Trouble {
    pub workload: Workload,
    pub pods: usize,
    /// The pod that was looked at, if any was created.
    pub example: Option<String>,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    /// The command that explains it in full.
    pub next: Option<Action>,
    /// The nodes were read, but the pod was not checked against them.
    #[serde(skip)]
    is_passed_over: bool,
}

/// The worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    Uncreated,
    NodeLost,
    Pod(Symptom),
}

impl Trouble {
    pub fn cause(&self) -> Option<Cause> {
        self.diagnosis.explanation.cause
    }

    fn without_pod(workload: Workload, pods: usize, diagnosis: Diagnosis) -> Self {
        Self {
            next: Some(Action::why(&workload)),
            workload,
            pods,
            example: None,
            diagnosis,
            is_passed_over: false,
        }
    }

    fn of_pod(workload: Workload, pods: usize, example: &Pod, diagnosis: Diagnosis) -> Self {
        let meta = &example.metadata;
        Self {
            example: Some(meta.name.clone()),
            next: Some(Action::why_pod(&meta.namespace, &meta.name)),
            ..Self::without_pod(workload, pods, diagnosis)
        }
    }
}

/// In one workload or in all. `sets` are the workloads' own objects, as far as they were read.
pub fn find(
    only: Option<&Workload>,
    pods: &PodGroups,
    controllers: &Controllers,
    sets: &[PodSet],
    facts: &Facts,
) -> Vec<Trouble> {
    let (active, owners) = (pods.active(), &controllers.owners);
    let uncreated = |workload: Workload, pods, lack, evidence| {
        let diagnosis = uncreated::explain(&workload, lack, evidence, facts);
        let trouble = Trouble::without_pod(workload, pods, diagnosis);
        (Severity::Uncreated, trouble)
    };
    let stalled = sets.iter().filter_map(|set| {
        let evidence = uncreated::set_refusal(set)?;
        let id = Workload::of(set.kind, &set.metadata);
        Some(uncreated(id, set.replicas, Lack::ReplicaSet, evidence))
    });
    let creators =
        (controllers.creators.iter()).filter(|it| only.is_none_or(|id| it.belongs_to(id)));
    let refused = creators.filter_map(|it| {
        let (pods, evidence) = it.refusal(*active.get(&it.id).unwrap_or(&0), facts)?;
        let id = it.workload.clone();
        Some(uncreated(id, pods, Lack::Pods(pods), evidence))
    });
    let (waiting, mut placed): (Vec<_>, Vec<_>) =
        (pods.groups()).partition(|it| it.symptom == Symptom::Unscheduled);
    placed.sort_by_key(|group| (Reverse(group.pods), seniority(&group.example)));
    let placed = placed.iter().filter_map(|it| of_group(it, owners, facts));
    let waiting = unscheduled(waiting, owners, facts);

    let mut merged: BTreeMap<(Severity, Workload, Option<Cause>), Trouble> = BTreeMap::new();
    for (severity, trouble) in stalled.chain(refused).chain(waiting).chain(placed) {
        let same = merged.entry((severity, trouble.workload.clone(), trouble.cause()));
        same.and_modify(|known| known.pods += trouble.pods)
            .or_insert(trouble);
    }
    let mut ranked: Vec<_> = merged.into_iter().collect();
    ranked.sort_by_key(|((severity, ..), trouble)| (*severity, Reverse(trouble.pods)));
    ranked.into_iter().map(|(_, trouble)| trouble).collect()
}

/// The workloads that lack pods, where no pod and no refusal shows why.
pub fn unexplained(
    known: &[Trouble],
    sets: &[PodSet],
    counts: &ReplicaCounts,
    facts: &Facts,
) -> Vec<Trouble> {
    let explained: HashSet<&Workload> = known.iter().map(|it| &it.workload).collect();
    let trouble = |set: &PodSet| {
        let workload =
            Some(Workload::of(set.kind, &set.metadata)).filter(|it| !explained.contains(it))?;
        let missing = counts.missing(set)?;
        let diagnosis = uncreated::unexplained(set, set.replicas - missing, facts);
        Some(Trouble::without_pod(workload, missing, diagnosis))
    };
    sets.iter().filter_map(trouble).collect()
}

fn of_group(group: &PodGroup, owners: &Owners, facts: &Facts) -> Option<(Severity, Trouble)> {
    let (pod, now) = (&group.example, facts.clock.now);
    let is_lost = group.symptom.doubts_node() && NodeState::of(pod, &facts.nodes, now).is_some();
    let is_leaving_in_time =
        (pod.metadata.deletion_timestamp.get()).is_some_and(|deadline| now <= deadline);
    let severity = match is_lost {
        true => Severity::NodeLost,
        false if is_leaving_in_time => return None,
        false => Severity::Pod(group.symptom),
    };
    let (workload, _) = owners.workload(&PodOwner::of(pod));
    let trouble = Trouble::of_pod(workload, group.pods, pod, explain(pod, facts));
    Some((severity, trouble))
}

/// One pod stands for each workload's unscheduled pods.
fn unscheduled(groups: Vec<&PodGroup>, owners: &Owners, facts: &Facts) -> Vec<(Severity, Trouble)> {
    let mut by_workload: BTreeMap<Workload, (usize, &Pod)> = BTreeMap::new();
    for group in groups {
        let (workload, _) = owners.workload(&PodOwner::of(&group.example));
        let (pods, example) = by_workload.entry(workload).or_insert((0, &group.example));
        *pods += group.pods;
        if seniority(&group.example) < seniority(example) {
            *example = &group.example;
        }
    }
    let mut ranked: Vec<_> = by_workload.into_iter().collect();
    ranked.sort_by_key(|(_, (pods, _))| Reverse(*pods));
    let judge = |(at, (workload, (pods, pod))): (usize, (Workload, (usize, &Pod)))| {
        let effort = match at {
            ..MAX_JUDGED => Effort::Judge,
            _ => Effort::Quote,
        };
        let trouble = Trouble {
            is_passed_over: effort == Effort::Quote
                && matches!(facts.sight, SchedulerInputs::Cluster(_)),
            ..Trouble::of_pod(workload, pods, pod, pending::explain(pod, facts, effort))
        };
        (Severity::Pod(Symptom::Unscheduled), trouble)
    };
    ranked.into_iter().enumerate().map(judge).collect()
}

/// What limits the diagnoses of many workloads.
pub fn notes(troubles: &[Trouble]) -> Vec<Note> {
    let notes = troubles.iter().flat_map(|it| {
        (it.diagnosis.notes.iter()).map(|note| (it.workload.to_string(), note.clone()))
    });
    let mut notes = Note::by_workloads(notes);
    let passed_over = troubles.iter().filter(|it| it.is_passed_over).count();
    if passed_over > 0 {
        let judged = format!("the {MAX_JUDGED} workloads with the most Pending pods");
        let note = format!("the nodes are checked for {judged}, not for the other {passed_over}.");
        notes.push(note.into());
    }
    notes
}

/// The answer for one workload: its worst trouble. `set` is its object, if that was read.
/// `job` is read only for a Job without a trouble, which may have failed and left no pod.
pub fn of_workload(
    workload: &Workload,
    set: Option<&PodSet>,
    job: impl FnOnce() -> Option<Job>,
    troubles: &[Trouble],
    active: usize,
    facts: &Facts,
) -> Diagnosis {
    if let Some(worst) = troubles.first() {
        let mut diagnosis = worst.diagnosis.clone();
        let stuck = (troubles.iter()).find(|it| it.cause() == Some(Cause::NodeLost));
        if let Some(stuck) = stuck.filter(|_| !diagnosis.refusals.is_empty()) {
            let pods = count(stuck.pods, "pod");
            let advice = format!("it has {pods} on a lost node, which the quota may still count");
            diagnosis.explanation.advice.insert(0, advice.into());
        }
        return diagnosis;
    }
    if workload.is(Kind::Job)
        && let Some(failed) = job().and_then(|job| of_failed_job(&job, workload))
    {
        return failed;
    }
    let name = &workload.name;
    let is_short =
        |set: &&PodSet| set.replicas > active && !matches!(set.kind, Kind::Job | Kind::CronJob);
    let summary = match set.filter(is_short) {
        Some(set) => return uncreated::unexplained(set, active, facts),
        None if active == 0 => format!("{name} has no active pods, and none has failed lately."),
        None => format!("{name} is healthy, with {} running.", count(active, "pod")),
    };
    Diagnosis::new(Explanation::new(None, summary), "")
}

fn of_failed_job(job: &Job, id: &Workload) -> Option<Diagnosis> {
    let failed = (job.status.conditions.iter()).find(|it| it.kind == "Failed" && it.is_true())?;
    let summary = format!("{} has failed with reason {}.", id.name, failed.reason);
    let explanation = Explanation::new(Cause::Unknown, summary)
        .shown_by([Evidence::of_condition("job", failed)])
        .advise("it makes no more pods: correct it and create it again")
        .offer("see its events:", describe(id));
    Some(Diagnosis::new(explanation, ""))
}
