//! Pods that a controller wants and could not create.

use jiff::SignedDuration;

use super::describe;
use super::{Diagnosis, Facts};
use crate::analysis::explanation::{Cause, Evidence, EvidenceSource, Explanation};
use crate::analysis::quota::{Allowance, Refusal};
use crate::model::Message;
use crate::model::owners::Workload;
use crate::model::text::count;
use crate::model::{Action, Kind, Pod, PodSet};

pub const FAILED_CREATE: &str = "FailedCreate";
pub const SUCCESSFUL_CREATE: &str = "SuccessfulCreate";
/// A Deployment's status keeps this until it can make the ReplicaSet for its template.
const SET_REFUSED: &str = "ReplicaSetCreateError";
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
        Self {
            id: Workload::of(set.kind, meta),
            workload: Workload::controlling(kind, meta),
            wanted: Some(set.replicas),
            // A Deployment only copies that from a ReplicaSet, which speaks for itself.
            failure: condition(set, FAILED_CREATE, "True").filter(|_| set.kind != Kind::Deployment),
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

fn condition(set: &PodSet, reason: &str, status: &str) -> Option<Evidence> {
    let found = (set.conditions.iter()).find(|it| it.reason == reason && it.status == status)?;
    let source = EvidenceSource::Controller {
        condition: found.kind.clone(),
        reason: found.reason.clone(),
    };
    Some(Evidence::new(
        found.last_transition_time.get(),
        source,
        &found.message,
    ))
}

/// What a Deployment says if it cannot make a ReplicaSet, and so cannot start or roll out.
pub fn set_refusal(set: &PodSet) -> Option<Evidence> {
    condition(set, SET_REFUSED, "False")
}

/// What a controller is refused.
#[derive(Clone, Copy)]
pub(super) enum Lack {
    Pods(usize),
    ReplicaSet,
}

pub(super) fn explain(workload: &Workload, lack: Lack, said: Evidence, facts: &Facts) -> Diagnosis {
    let (missing, what, them) = match lack {
        Lack::Pods(pods) => (pods, count(pods, "pod"), "them"),
        Lack::ReplicaSet => (1, "the ReplicaSet for its new pods".to_owned(), "it"),
    };
    // A Deployment soon stops trying, where a controller of pods does not.
    let retry = match lack {
        Lack::Pods(_) => "the controller tries again within 17m",
        Lack::ReplicaSet => "any change to the Deployment makes it try again",
    };
    let lack = format!("{} cannot create {what}", workload.name);
    let quotas = facts.quotas.as_deref().unwrap_or_default();
    let Some(allowance) = Allowance::from_refusal(&said.message, &workload.namespace, quotas)
    else {
        let words = said
            .message
            .split_once("is forbidden: ")
            .map_or(&*said.message, |it| it.1);
        let brief = words.trim_start_matches("Error creating: ").to_owned();
        let summary = format!(
            "{lack}, because the API server refuses {them}: correct what its message names."
        );
        let explanation = Explanation::new(Cause::Rejected, summary)
            .shown_by([said])
            .advise(retry)
            .advise(Message::offer("see its template:", describe(workload)));
        return Diagnosis::new(explanation, brief);
    };
    let refusals = allowance.refusals(missing);
    let (why, remedy, brief) = match refusals.first() {
        Some(first @ Refusal::MustSpecify { quota, key, .. }) => (
            first.to_string(),
            "set it in the template, or give the namespace a LimitRange".to_owned(),
            format!("quota {quota} requires {key}"),
        ),
        Some(first @ Refusal::Exceeded { quota, key, .. }) => (
            first.to_string(),
            "free some of it, ask for less, or raise the quota".to_owned(),
            format!("quota {quota} is short of {key}"),
        ),
        None => (
            format!("a quota refused {them}"),
            format!("it has room again, and {retry}"),
            "a quota refused, and has room again".to_owned(),
        ),
    };
    let mut explanation =
        Explanation::new(Cause::Quota, format!("{lack}, because {why}: {remedy}."));
    explanation.advice.extend(
        refusals
            .iter()
            .skip(1)
            .map(|it| format!("also, {it}").into()),
    );
    let advice = quota_advice(&workload.namespace);
    Diagnosis {
        refusals,
        ..Diagnosis::new(explanation.shown_by([said]).advise(advice), brief)
    }
}

/// Pods are missing, and no controller of pods says why. The template can still be held against the
/// quotas, except for figures that it leaves to a LimitRange.
pub(super) fn unexplained(set: &PodSet, active: usize, facts: &Facts) -> Diagnosis {
    if let Some(said) = condition(set, FAILED_CREATE, "True") {
        // The word of a ReplicaSet that was not read, as its Deployment has copied it.
        let lack = Lack::Pods(set.replicas - active);
        return explain(&Workload::of(set.kind, &set.metadata), lack, said, facts);
    }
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
        .advise(Message::offer(
            "see its status:",
            describe(&Workload::of(set.kind, &set.metadata)),
        )),
    };
    let brief = match refusals.first() {
        Some(Refusal::Exceeded { quota, key, .. }) => {
            format!("probably quota {quota}, short of {key}")
        }
        _ => format!(
            "has {active} of {}, and nothing says why",
            count(set.replicas, "pod")
        ),
    };
    Diagnosis {
        refusals,
        ..Diagnosis::new(explanation, brief)
    }
}

fn quota_advice(namespace: &str) -> Message {
    Message::offer("see what holds the quota:", Action::quota(Some(namespace)))
}
