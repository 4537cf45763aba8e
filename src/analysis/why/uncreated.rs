//! Pods that a controller wants and could not create.

use jiff::SignedDuration;

use super::{Diagnosis, Explanation, Facts};
use crate::analysis::cause::{Cause, Evidence};
use crate::analysis::owners::Workload;
use crate::analysis::quota::{Allowance, Refusal};
use crate::model::text::{count, shell_word};
use crate::model::{Pod, PodSet};

pub const FAILED_CREATE: &str = "FailedCreate";
pub const SUCCESSFUL_CREATE: &str = "SuccessfulCreate";
/// A controller that still fails says so again within its longest back-off, 1000 s.
const STILL_FAILING: SignedDuration = SignedDuration::from_mins(20);

/// A controller that makes pods.
#[derive(Clone)]
pub struct Creator {
    pub id: Workload,
    /// Its own controller, or else itself.
    pub workload: Workload,
    /// `None` when the controller could not be read.
    pub wanted: Option<usize>,
    /// What its status says of a failure. That outlives the events.
    pub failure: Option<Evidence>,
}

impl Creator {
    pub fn of(set: &PodSet) -> Self {
        let (kind, meta) = (set.kind.name(), &set.metadata);
        let failure =
            (set.conditions.iter()).find(|it| it.reason == FAILED_CREATE && it.status == "True");
        Self {
            id: Workload::new(&meta.namespace, kind, &meta.name),
            workload: Workload::controlling(kind, meta),
            wanted: Some(set.replicas),
            failure: failure.map(|failure| Evidence {
                time: failure.last_transition_time.get(),
                source: format!("condition {} {FAILED_CREATE}", failure.kind),
                message: failure.message.clone(),
            }),
        }
    }

    /// One that is known only from its events.
    pub fn unread(id: &Workload) -> Self {
        Self {
            id: id.clone(),
            workload: id.clone(),
            wanted: None,
            failure: None,
        }
    }

    /// How many pods it lacks and what it said, unless its failure is over. Events outlive that.
    pub(super) fn refusal(&self, active: usize, facts: &Facts) -> Option<(usize, Evidence)> {
        let event = facts.events.latest(&self.id, FAILED_CREATE);
        let said = event.map(Evidence::from).or(self.failure.clone())?;
        let success = facts.events.latest(&self.id, SUCCESSFUL_CREATE);
        let has_succeeded = success.is_some_and(|success| success.last_seen() > said.time);
        let is_fresh =
            (said.time).is_none_or(|time| facts.clock.now.duration_since(time) < STILL_FAILING);
        // A job that has finished has fewer pods than it wants, too.
        let is_batch = self.id.kind.ends_with("Job");
        let is_over = (is_batch || self.wanted.is_none()) && (has_succeeded || !is_fresh);
        let missing = self
            .wanted
            .map_or(1, |wanted| wanted.saturating_sub(active));
        (missing > 0 && !is_over).then_some((missing, said))
    }
}

pub(super) fn explain(
    workload: &Workload,
    missing: usize,
    said: Evidence,
    facts: &Facts,
) -> Diagnosis {
    let lack = format!("{} cannot create {}", workload.name, count(missing, "pod"));
    let quotas = facts.quotas.as_deref().unwrap_or_default();
    let Some(allowance) = Allowance::from_refusal(&said.message, &workload.namespace, quotas)
    else {
        let words = said
            .message
            .split_once("is forbidden: ")
            .map_or(&*said.message, |it| it.1);
        let brief = words.trim_start_matches("Error creating: ").to_owned();
        let summary =
            format!("{lack}, because the API server refuses them: correct what its message names.");
        let explanation = Explanation::new(Cause::Rejected, summary)
            .shown_by([said])
            .advise("the controller tries again by itself, at most 17m apart")
            .advise(format!("see its template: {}", facts.describe(workload)));
        return Diagnosis::new(explanation, brief);
    };
    let refusals = allowance.refusals(missing);
    let (why, remedy, brief) = match refusals.first() {
        Some(first @ Refusal::MustSpecify { quota, key, .. }) => (
            first.to_string(),
            "set it in the template, or give the namespace a LimitRange",
            format!("quota {quota} requires {key}"),
        ),
        Some(first @ Refusal::Exceeded { quota, key, .. }) => (
            first.to_string(),
            "free some of it, ask for less, or raise the quota",
            format!("quota {quota} is short of {key}"),
        ),
        None => (
            "a quota refused them".to_owned(),
            "it has room again, and the controller tries again within 17m",
            "a quota refused, and has room again".to_owned(),
        ),
    };
    let mut explanation =
        Explanation::new(Cause::Quota, format!("{lack}, because {why}: {remedy}."));
    explanation
        .advice
        .extend(refusals.iter().skip(1).map(|it| format!("also, {it}")));
    let advice = quota_advice(&workload.namespace);
    Diagnosis {
        refusals,
        ..Diagnosis::new(explanation.shown_by([said]).advise(advice), brief)
    }
}

/// Pods are missing, and no event or status says why. The template can still be held against the
/// quotas, except for figures that it leaves to a LimitRange.
pub(super) fn unexplained(set: &PodSet, active: usize, facts: &Facts) -> Diagnosis {
    let (name, namespace) = (&set.metadata.name, &set.metadata.namespace);
    let mut pod = Pod {
        spec: set.template.spec.clone(),
        ..Pod::default()
    };
    pod.metadata.namespace = namespace.clone();
    let allowance = Allowance::of(facts.quotas.as_deref().unwrap_or_default(), &pod);
    let mut refusals = allowance.refusals(set.replicas - active);
    refusals.retain(|it| matches!(it, Refusal::Exceeded { .. }));
    let lack = format!(
        "{name} wants {} and has {active}",
        count(set.replicas, "pod")
    );
    let explanation = match refusals.first() {
        Some(first) => Explanation::new(
            Cause::Quota,
            format!("{lack}, probably because {first}: this is inferred from its template."),
        )
        .advise(quota_advice(namespace)),
        None => Explanation::new(
            Cause::Unknown,
            format!("{lack}, and no event or status says why."),
        )
        .advise("if that lasts, check that it is not paused and that its controller runs")
        .advise(format!(
            "see its status: {}",
            facts.describe(&Creator::of(set).id)
        )),
    };
    Diagnosis {
        refusals,
        ..Diagnosis::new(explanation, "")
    }
}

fn quota_advice(namespace: &str) -> String {
    format!(
        "see what holds the quota: kres quota -n {}",
        shell_word(namespace)
    )
}
