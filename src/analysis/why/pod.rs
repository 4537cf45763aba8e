//! One pod: picks the explanation that its symptom calls for.

use super::{Diagnosis, Facts, Symptom, ended, lost, pending, waiting};
use crate::analysis::explanation::{Cause, Evidence, Explanation};
use crate::analysis::oom::failure::failure;
use crate::model::Action;
use crate::model::Message;
use crate::model::Pod;

pub fn explain(pod: &Pod, facts: &Facts) -> Diagnosis {
    let symptom = Symptom::of(pod);
    if let Some(lost) = symptom
        .doubts_node()
        .then(|| lost::explain(pod, facts))
        .flatten()
    {
        return lost;
    }
    match symptom {
        Symptom::Unscheduled | Symptom::Gated => {
            pending::explain(pod, facts, pending::Effort::Judge)
        }
        Symptom::Blocked | Symptom::Starting => waiting::explain(pod, facts),
        Symptom::Failed | Symptom::Completed | Symptom::Deleting => ended::explain(pod, facts),
        Symptom::Down | Symptom::Unready => {
            failing(pod, facts).unwrap_or_else(|| unready(pod, facts))
        }
        Symptom::Restarted | Symptom::Healthy => {
            failing(pod, facts).unwrap_or_else(|| healthy(pod))
        }
    }
}

pub(super) fn failing(pod: &Pod, facts: &Facts) -> Option<Diagnosis> {
    let failure = failure(pod)?;
    let when = failure
        .time
        .map(|time| format!(" (last failure{})", facts.ago(Some(time))));
    let summary = format!(
        "In {}, {}{}.",
        pod.metadata.name,
        failure.summary,
        when.unwrap_or_default()
    );
    let explanation = Explanation {
        advice: failure.advice,
        ..Explanation::new(failure.cause, summary)
    };
    let explanation = explanation
        .shown_by(failure.evidence)
        .shown_by(probes(pod, facts));
    let brief = failure.summary.split(',').next().unwrap_or_default();
    Some(Diagnosis::new(explanation, brief))
}

fn probes(pod: &Pod, facts: &Facts) -> Option<Evidence> {
    let mut events = facts.events.of_pod(pod).into_iter();
    events
        .find(|event| event.reason == "Unhealthy")
        .map(Evidence::from)
}

fn unready(pod: &Pod, facts: &Facts) -> Diagnosis {
    let (name, probe) = (&pod.metadata.name, probes(pod, facts));
    let (why, brief) = match probe {
        Some(_) => (", and a probe is failing", "not ready, a probe fails"),
        None => ("", "not ready"),
    };
    let summary = format!(
        "{name} has started on {} but is not ready{why}.",
        pod.spec.node_name
    );
    let explanation = Explanation::new(Cause::Unknown, summary)
        .shown_by(
            pod.condition("Ready")
                .map(|it| Evidence::of_condition("pod", it)),
        )
        .shown_by(probe)
        .advise(Message::offer(
            "see what it logs:",
            Action::all_logs(&pod.metadata),
        ));
    Diagnosis::new(explanation, brief)
}

fn healthy(pod: &Pod) -> Diagnosis {
    let ready = pod.condition("Ready").map_or("", |_| " and ready");
    let (name, node) = (&pod.metadata.name, &pod.spec.node_name);
    let summary = format!("{name} is healthy: it is running{ready} on {node}.");
    Diagnosis::new(Explanation::new(None, summary), "healthy")
}
