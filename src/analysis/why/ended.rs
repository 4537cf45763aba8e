//! A pod that has finished, or is being deleted from a node that answers.

use super::{Diagnosis, Facts, pod::failing, status_evidence};
use crate::analysis::departure::PastIndex;
use crate::analysis::explanation::{Cause, Explanation};
use crate::analysis::history::remains::ClusterPast;
use crate::model::{Action, Event, Message, PastQuery, PastSubject, Phase, Pod};

pub(super) fn explain(pod: &Pod, facts: &Facts) -> Diagnosis {
    if let Some(diagnosis) = ended_by_others(pod, facts) {
        return diagnosis;
    }
    let (name, reason) = (&pod.metadata.name, &pod.status.reason);
    let (cause, what) = match (pod.metadata.deletion_timestamp.get(), pod.phase()) {
        (Some(deadline), _) if deadline < facts.clock.now => {
            let overdue = facts.span_since(deadline);
            (
                Cause::Deleted,
                format!("is being deleted, and is {overdue} overdue"),
            )
        }
        (Some(_), _) => (Cause::Deleted, "is being deleted".to_owned()),
        (None, Phase::Succeeded) => {
            let summary = format!("{name} ran to its end without a fault.");
            return Diagnosis::new(Explanation::new(Cause::Completed, summary), "completed");
        }
        _ if !reason.is_empty() => (Cause::Unknown, format!("failed with reason {reason}")),
        _ => match failing(pod, facts) {
            Some(diagnosis) => return diagnosis,
            None => (
                Cause::Unknown,
                "failed, and its status does not say why".to_owned(),
            ),
        },
    };
    let explanation = Explanation::new(cause, format!("{name} {what}."))
        .shown_by(status_evidence(pod))
        .advise(Message::offer(
            "see its events:",
            Action::describe_pod(&pod.metadata),
        ));
    Diagnosis::new(explanation, what)
}

/// An eviction, a preemption or the like, as far as the pod and its own events tell.
fn ended_by_others(pod: &Pod, facts: &Facts) -> Option<Diagnosis> {
    let events: Vec<Event> = facts.events.of_pod(pod).into_iter().cloned().collect();
    let remains = ClusterPast {
        pods: Some(vec![pod.clone()]),
        events: &events,
        now: facts.clock.now,
    };
    let past = remains.past(&PastQuery::about(PastSubject::Everything));
    let stay = past.stays.iter().find(|stay| !stay.gone)?;
    let departure = PastIndex::new(&past)
        .departure(stay)
        .filter(|it| it.is_by_others())?;
    let summary = format!("{} {}.", pod.metadata.name, departure.summary);
    let explanation = Explanation {
        evidence: departure.evidence,
        advice: departure.advice,
        ..Explanation::new(departure.cause, summary)
    };
    Some(Diagnosis::new(
        explanation,
        departure.detail.unwrap_or(departure.summary),
    ))
}
