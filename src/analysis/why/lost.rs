//! A pod whose node is gone or does not answer.

use super::{Diagnosis, Facts, status_evidence};
use crate::analysis::explanation::{Cause, Evidence, Explanation};
use crate::analysis::quota::stuck::{NodeState, StuckPod};
use crate::model::text::{join_and, join_some};
use crate::model::{Action, Message, Pod, units};

pub(super) fn explain(pod: &Pod, facts: &Facts) -> Option<Diagnosis> {
    let now = facts.clock.now;
    let (state, since) = NodeState::of(pod, &facts.nodes, now)?;
    let (name, node) = (&pod.metadata.name, &pod.spec.node_name);
    let loss = format!("{node} {}", state.phrase(since, now));
    let ready = (facts.nodes.as_ref()).and_then(|nodes| nodes.get(node)?.condition("Ready"));
    let explain = |summary| {
        Explanation::new(Cause::NodeLost, summary)
            .shown_by(ready.map(|ready| Evidence::of_condition("node", ready)))
            .shown_by(status_evidence(pod))
    };
    let Some(stuck) = StuckPod::of(pod, &facts.nodes, now) else {
        let advice = match state {
            NodeState::Gone => "the pod garbage collector should remove it within minutes".into(),
            _ => Message::offer("see what happened to the node:", Action::why_node(node)),
        };
        let explanation = explain(format!(
            "{name} may not be running, because its node {loss}."
        ));
        return Some(Diagnosis::new(explanation.advise(advice), loss));
    };
    let summary = format!(
        "{name} is stuck terminating, because its node {loss} and cannot confirm that it stopped."
    );
    let mut explanation = explain(summary).shown_by([Evidence::new(
        stuck.since,
        "pod metadata",
        "its deletion was asked for",
    )]);
    explanation
        .advice
        .extend(quota_advice(pod, &stuck, facts).map(Message::from));
    let namespace = pod.metadata.namespace.as_str();
    let when = match state {
        NodeState::Gone => format!("if the machine that was {node} is off"),
        _ => format!("once {node} is off"),
    };
    explanation = explanation
        .advise(Message::offer(
            format!("{when}, force it out:"),
            Action::force_delete(namespace, &[name]),
        ))
        .advise("that stops no container: a stateful pod that still runs can corrupt its data");
    if !stuck.finalizers.is_empty() {
        let finalizers = join_some(&stuck.finalizers, 3);
        let command = Action::remove_finalizers(&pod.metadata);
        explanation = explanation
            .advise(format!(
                "even then it stays until a controller removes finalizer {finalizers}"
            ))
            .advise(Message::offer(
                "if none does, skip that controller's clean-up:",
                command,
            ));
    }
    let explanation = explanation.advise(Message::offer(
        "see every stuck pod and way out:",
        Action::quota(Some(namespace)),
    ));
    Some(Diagnosis::new(
        explanation,
        format!("stuck terminating on {node}"),
    ))
}

fn quota_advice(pod: &Pod, stuck: &StuckPod, facts: &Facts) -> Option<String> {
    let held: Vec<(&str, StuckPod)> = (facts.quotas.as_ref()?.iter())
        .filter_map(|quota| {
            Some((
                quota.metadata.name.as_str(),
                stuck.under(quota, pod, &facts.clock)?,
            ))
        })
        .filter(|(_, stuck)| stuck.holds_quota)
        .collect();
    let last = held.iter().map(|(_, stuck)| stuck.released_at).min()?;
    let names: Vec<&str> = held.iter().map(|(name, _)| *name).collect();
    let until = last.map_or("until it is removed".to_owned(), |time| {
        format!(
            "for another {}",
            units::span(time.duration_since(facts.clock.now))
        )
    });
    Some(format!(
        "it counts against quota {} {until}",
        join_and(&names)
    ))
}
