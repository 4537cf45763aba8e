//! The kills that a history holds, long after the pods and the events have gone.

use std::collections::HashSet;

use super::from_cluster::of_container;
use super::kill::Kill;
use super::same_kill::LOG_SKEW;
use crate::model::{Past, PastQuery, PastSubject, Pod};

pub(super) fn containers(past: &Past) -> impl Iterator<Item = Kill> {
    past.stays.iter().flat_map(|stay| {
        stay.runs.iter().filter_map(|run| {
            let (id, end) = (run.id.clone(), run.oom_kill()?);
            Some(of_container(&stay.pod, &run.container, id, end))
        })
    })
}

/// Asks for the pods that were on a node at these kills. A time in an assumed zone narrows nothing.
pub fn around<'a>(node: &str, kills: impl Iterator<Item = &'a Kill>) -> PastQuery {
    let times = kills.map(|kill| kill.time.filter(|_| kill.has_exact_time()));
    PastQuery {
        since: (times.min().flatten()).and_then(|it| it.checked_sub(LOG_SKEW).ok()),
        ..PastQuery::about(PastSubject::Node(node.to_owned()))
    }
}

/// Adds the recorded pods that the cluster no longer has.
pub fn add_deleted(past: Past, pods: &mut Vec<Pod>) {
    let known: HashSet<String> = pods.iter().map(|pod| pod.metadata.uid.clone()).collect();
    let deleted = (past.stays.into_iter()).filter(|it| it.gone && !known.contains(it.uid()));
    pods.extend(deleted.map(|stay| stay.pod));
}
