//! The kills that a history holds, long after the pods and the events have gone.

use std::collections::HashSet;

use jiff::SignedDuration;

use super::from_cluster::{EVENT_REASONS, of_container, of_event};
use super::kill::Kill;
use crate::model::{Past, PastQuery, PastSubject, Pod, Stay};

/// Between the clocks of a node's log and of the cluster.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(30);

/// Adds to the kills from statuses and to those from events, where they lack one.
pub fn add(past: &Past, containers: &mut Vec<Kill>, events: &mut Vec<Kill>) {
    let said = past
        .events
        .iter()
        .filter(|it| EVENT_REASONS.contains(&it.reason.as_str()));
    add_new(containers, past.stays.iter().flat_map(of_stay));
    add_new(events, said.map(of_event));
}

/// Asks for the pods that were on a node at these kills. A time in an assumed zone narrows nothing.
pub fn around<'a>(node: &str, kills: impl Iterator<Item = &'a Kill>) -> PastQuery {
    let times = kills.map(|kill| kill.time.filter(|_| kill.has_exact_time()));
    PastQuery {
        since: times
            .min()
            .flatten()
            .and_then(|it| it.checked_sub(CLOCK_SKEW).ok()),
        ..PastQuery::about(PastSubject::Node(node.to_owned()))
    }
}

/// Adds the recorded pods that the cluster no longer has.
pub fn add_deleted(past: Past, pods: &mut Vec<Pod>) {
    let known: HashSet<String> = pods.iter().map(|pod| pod.metadata.uid.clone()).collect();
    let deleted = past
        .stays
        .into_iter()
        .filter(|it| it.gone && !known.contains(it.uid()));
    pods.extend(deleted.map(|stay| stay.pod));
}

fn add_new(kills: &mut Vec<Kill>, more: impl Iterator<Item = Kill>) {
    let identity = |kill: &Kill| {
        let victim = (
            kill.identity.key(),
            kill.identity.container.clone(),
            kill.pid,
        );
        (
            victim,
            kill.node.clone(),
            kill.time.map(|it| it.as_second()),
            kill.scope.is_some(),
        )
    };
    let known: HashSet<_> = kills.iter().map(identity).collect();
    kills.extend(more.filter(|kill| !known.contains(&identity(kill))));
}

fn of_stay(stay: &Stay) -> impl Iterator<Item = Kill> {
    stay.runs.iter().filter_map(|run| {
        Some(of_container(
            &stay.pod,
            &run.container,
            run.id.clone(),
            run.oom_kill()?,
        ))
    })
}
