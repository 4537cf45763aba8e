//! Everything that is wrong with some workloads, by workload and cause.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::describe;
use super::pending::Effort;
use super::survey::{Census, Group, Survey, seniority};
use super::uncreated::{self, Creator, Lack};
use super::{Diagnosis, Facts, SchedulerInputs, Symptom, explain, pending};
use crate::analysis::explanation::{Cause, Evidence, Explanation};

use crate::analysis::note::Note;
use crate::analysis::quota::stuck::NodeState;
use crate::model::owners::{Owners, PodOwner, Workload};
use crate::model::text::count;
use crate::model::{Action, Job, Kind, Message, Pod, PodSet};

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
    /// The command that tells the whole story.
    pub next: Option<Action>,
    /// The nodes were read, and the pod was not held against them.
    #[serde(skip)]
    is_passed_over: bool,
}

/// The worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Uncreated,
    NodeLost,
    Pod(Symptom),
}

impl Trouble {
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

/// `sets` are the workloads' own objects, as far as they were read.
pub fn find(
    survey: &Survey,
    creators: &[Creator],
    sets: &[PodSet],
    owners: &Owners,
    facts: &Facts,
) -> Vec<Trouble> {
    let active = survey.active();
    let refused = creators.iter().filter_map(|creator| {
        let (pods, said) = creator.refusal(active.get(&creator.id).copied().unwrap_or(0), facts)?;
        let diagnosis = uncreated::explain(&creator.workload, Lack::Pods(pods), said, facts);
        Some(Trouble::without_pod(
            creator.workload.clone(),
            pods,
            diagnosis,
        ))
    });
    let stalled = sets.iter().filter_map(|set| {
        let (said, workload) = (
            uncreated::set_refusal(set)?,
            Workload::of(set.kind, &set.metadata),
        );
        let diagnosis = uncreated::explain(&workload, Lack::ReplicaSet, said, facts);
        Some(Trouble::without_pod(workload, set.replicas, diagnosis))
    });
    let mut found: Vec<(Rank, Trouble)> = (stalled.chain(refused))
        .map(|it| (Rank::Uncreated, it))
        .collect();
    found.extend(unscheduled(survey, owners, facts));
    let mut placed: Vec<&Group> = survey
        .groups()
        .filter(|it| it.symptom != Symptom::Unscheduled)
        .collect();
    placed.sort_by_key(|group| (Reverse(group.pods), seniority(&group.example)));
    found.extend(
        placed
            .into_iter()
            .filter_map(|group| of_group(group, owners, facts)),
    );

    let mut merged: BTreeMap<(Rank, Workload, Option<Cause>), Trouble> = BTreeMap::new();
    for (rank, trouble) in found {
        let key = (
            rank,
            trouble.workload.clone(),
            trouble.diagnosis.explanation.cause,
        );
        let pods = trouble.pods;
        merged
            .entry(key)
            .and_modify(|known| known.pods += pods)
            .or_insert(trouble);
    }
    let mut ranked: Vec<_> = merged.into_iter().collect();
    ranked.sort_by_key(|((rank, ..), trouble)| (*rank, Reverse(trouble.pods)));
    ranked.into_iter().map(|(_, trouble)| trouble).collect()
}

/// The workloads that lack pods, where no pod and no refusal shows why.
pub fn unexplained(
    known: &[Trouble],
    sets: &[PodSet],
    census: &Census,
    facts: &Facts,
) -> Vec<Trouble> {
    let explained: HashSet<&Workload> = known.iter().map(|it| &it.workload).collect();
    let trouble = |set: &PodSet| {
        let workload =
            Some(Workload::of(set.kind, &set.metadata)).filter(|it| !explained.contains(it))?;
        let missing = census.missing(set)?;
        let diagnosis = uncreated::unexplained(set, set.replicas - missing, facts);
        Some(Trouble::without_pod(workload, missing, diagnosis))
    };
    sets.iter().filter_map(trouble).collect()
}

fn of_group(group: &Group, owners: &Owners, facts: &Facts) -> Option<(Rank, Trouble)> {
    let (pod, now) = (&group.example, facts.clock.now);
    let is_lost = group.symptom.doubts_node() && NodeState::of(pod, &facts.nodes, now).is_some();
    let is_leaving_in_time =
        (pod.metadata.deletion_timestamp.get()).is_some_and(|deadline| now <= deadline);
    let rank = if is_lost {
        Rank::NodeLost
    } else {
        Rank::Pod(group.symptom)
    };
    (is_lost || !is_leaving_in_time).then(|| {
        let (workload, _) = owners.workload(&PodOwner::of(pod));
        (
            rank,
            Trouble::of_pod(workload, group.pods, pod, explain(pod, facts)),
        )
    })
}

/// One pod stands for each workload's unscheduled pods.
fn unscheduled(survey: &Survey, owners: &Owners, facts: &Facts) -> Vec<(Rank, Trouble)> {
    let mut by_workload: BTreeMap<Workload, (usize, &Pod)> = BTreeMap::new();
    for group in survey
        .groups()
        .filter(|it| it.symptom == Symptom::Unscheduled)
    {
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
        let effort = if at < MAX_JUDGED {
            Effort::Judge
        } else {
            Effort::Quote
        };
        let trouble = Trouble {
            is_passed_over: effort == Effort::Quote
                && matches!(facts.sight, SchedulerInputs::Cluster(_)),
            ..Trouble::of_pod(workload, pods, pod, pending::explain(pod, facts, effort))
        };
        (Rank::Pod(Symptom::Unscheduled), trouble)
    };
    ranked.into_iter().enumerate().map(judge).collect()
}

/// The answer when nothing was named.
pub fn overall(troubles: &[Trouble], survey: &Survey) -> Diagnosis {
    let Some(worst) = troubles.first() else {
        let summary = format!(
            "Nothing is in trouble among {}.",
            count(survey.total().active, "pod")
        );
        return Diagnosis::new(Explanation::new(None, summary), "");
    };
    let mut workloads: Vec<&Workload> = troubles.iter().map(|it| &it.workload).collect();
    workloads.sort();
    workloads.dedup();
    let verb = if workloads.len() == 1 { "is" } else { "are" };
    let summary = format!("{} {verb} in trouble.", count(workloads.len(), "workload"));
    let advice =
        (worst.next.clone()).map(|it| Message::offer("for the whole story, name one:", it));
    let explanation = Explanation::new(worst.diagnosis.explanation.cause, summary);
    Diagnosis::new(
        advice.into_iter().fold(explanation, Explanation::advise),
        "",
    )
}

/// What limits the diagnoses of many workloads.
pub fn notes(troubles: &[Trouble]) -> Vec<Note> {
    let notes = troubles.iter().flat_map(|it| {
        (it.diagnosis.notes.iter()).map(|note| (it.workload.to_string(), note.clone()))
    });
    let mut notes = Note::by_workloads(notes);
    let passed_over = troubles.iter().filter(|it| it.is_passed_over).count();
    if passed_over > 0 {
        notes.push(format!(
            "the nodes are checked for the {MAX_JUDGED} workloads with the most Pending pods, not for the other {passed_over}."
).into());
    }
    notes
}

/// The answer for one workload: its worst trouble. `set` is its object, if that was read.
pub fn of_workload(
    workload: &Workload,
    set: Option<&PodSet>,
    troubles: &[Trouble],
    survey: &Survey,
    facts: &Facts,
) -> Diagnosis {
    if let Some(worst) = troubles.first() {
        let mut diagnosis = worst.diagnosis.clone();
        let is_stuck = |it: &&Trouble| it.diagnosis.explanation.cause == Some(Cause::NodeLost);
        if let Some(stuck) = troubles
            .iter()
            .find(is_stuck)
            .filter(|_| !diagnosis.refusals.is_empty())
        {
            let advice = format!(
                "it has {} on a lost node, which the quota may still count",
                count(stuck.pods, "pod")
            );
            diagnosis.explanation.advice.insert(0, advice.into());
        }
        return diagnosis;
    }
    let (name, active) = (&workload.name, survey.total().active);
    let is_short =
        |set: &&PodSet| set.replicas > active && !matches!(set.kind, Kind::Job | Kind::CronJob);
    let summary = match set.filter(is_short) {
        Some(set) => return uncreated::unexplained(set, active, facts),
        None if active == 0 => format!("{name} has no active pods, and none has failed lately."),
        None => format!("{name} is healthy, with {} running.", count(active, "pod")),
    };
    Diagnosis::new(Explanation::new(None, summary), "")
}

/// A job that has given up may have no pod left to show it.
pub fn of_failed_job(job: &Job) -> Option<Diagnosis> {
    let failed = (job.status.conditions.iter()).find(|it| it.kind == "Failed" && it.is_true())?;
    let summary = format!(
        "{} has failed with reason {}.",
        job.metadata.name, failed.reason
    );
    let id = Workload::of(Kind::Job, &job.metadata);
    let explanation = Explanation::new(Cause::Unknown, summary)
        .shown_by([Evidence::of_condition("job", failed)])
        .advise("it makes no more pods: correct it and create it again")
        .advise(Message::offer("see its events:", describe(&id)));
    Some(Diagnosis::new(explanation, ""))
}
