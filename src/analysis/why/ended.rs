//! Words the departure of a pod that has finished, or is being deleted from a node that answers.

use super::running::failing;
use super::{Diagnosis, Facts};
use crate::analysis::departure::{Departure, PastIndex};
use crate::analysis::explanation::{Cause, Evidence, Explanation};
use crate::analysis::history::from_cluster;
use crate::model::ending::disruption;
use crate::model::units::span;
use crate::model::{Action, Event, PastQuery, PastSubject, Pod};

pub(super) fn explain(pod: &Pod, facts: &Facts) -> Diagnosis {
    let (name, reason, now) = (&pod.metadata.name, &pod.status.reason, facts.clock.now);
    let departure = departure(pod, facts).filter(|it| it.cause() != Cause::Unknown);
    let (cause, what) = match (departure, pod.metadata.deletion_timestamp.get()) {
        (Some(it), _) if it.is_disruption() => return diagnosis(name, it),
        // Whatever else has ended it, what matters now is that the object is still there.
        (_, Some(deadline)) if deadline < now => {
            let overdue = span(now.duration_since(deadline));
            let what = format!("is being deleted, and is {overdue} overdue");
            (Cause::Deleted, what)
        }
        (_, Some(_)) => (Cause::Deleted, "is being deleted".to_owned()),
        (Some(it), _) if it.cause() == Cause::Completed => {
            let summary = format!("{name} ran to its end without a fault.");
            return Diagnosis::new(Explanation::new(it.cause(), summary), "completed");
        }
        (Some(it), _) => {
            // The same cause, with the failure's age and the failed probe.
            let fuller =
                failing(pod, facts).filter(|own| own.explanation.cause == Some(it.cause()));
            return fuller.unwrap_or_else(|| diagnosis(name, it));
        }
        (None, _) => {
            let verb = pod.status.phase.to_lowercase();
            let why = match reason.as_str() {
                "" => format!("{verb}, and its status does not say why"),
                reason => format!("{verb} with reason {reason}"),
            };
            (Cause::Unknown, why)
        }
    };
    let explanation = Explanation::new(cause, format!("{name} {what}."))
        .shown_by(status_evidence(pod))
        .offer("see its events:", Action::describe_pod(&pod.metadata));
    Diagnosis::new(explanation, what)
}

/// As far as the pod and its own events tell.
fn departure(pod: &Pod, facts: &Facts) -> Option<Departure> {
    let events: Vec<Event> = facts.events.of_pod(pod).into_iter().cloned().collect();
    let all = PastQuery::about(PastSubject::Everything);
    let past = from_cluster::past(Some(vec![pod.clone()]), &events, &all, facts.clock.now);
    PastIndex::new(&past).departure(past.stays.iter().find(|stay| !stay.gone)?)
}

fn diagnosis(name: &str, departure: Departure) -> Diagnosis {
    let clause = departure.explanation;
    let brief = departure.detail.unwrap_or_else(|| clause.summary.clone());
    Diagnosis::new(clause.worded(|what| format!("{name} {what}.")), brief)
}

/// What the pod's status says of its end.
pub(super) fn status_evidence(pod: &Pod) -> impl Iterator<Item = Evidence> {
    let (reason, message) = (&pod.status.reason, &pod.status.message);
    let source = format!("pod status {reason}");
    let has_words = !reason.is_empty() || !message.is_empty();
    let status = has_words.then(|| Evidence::new(None, source.trim_end(), message));
    let condition = disruption(pod).map(|it| Evidence::of_condition("pod", it));
    status.into_iter().chain(condition)
}
