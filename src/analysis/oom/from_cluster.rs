//! The kills that pod statuses and node events remember.

use super::failure::memory_limit;
use super::kill::{Kill, KillSource, LimitScope, TimeBasis};
use super::score::possible_scores;
use crate::model::names::Identity;
use crate::model::oom::{OomConstraint, SYSTEM_OOM, event_victim};
use crate::model::{ContainerId, Event, Kind, Pod, Terminated};

/// Exit code 137 is any SIGKILL, so only the reason counts.
pub fn of_pod(pod: &Pod) -> Vec<Kill> {
    let mut kills = Vec::new();
    for status in pod.container_statuses() {
        let states = [&status.last_state, &status.state].map(|it| it.terminated.as_deref());
        let mut ends = Vec::from_iter(states.into_iter().flatten().filter(|it| it.is_oom_kill()));
        // For a moment after it dies, a container is in both states.
        ends.dedup_by_key(|end| (end.container_id.clone(), end.finished_at));
        kills.extend(ends.into_iter().map(|end| {
            let id = ContainerId::parse(&end.container_id);
            of_container(pod, &status.name, id, end)
        }));
    }
    kills
}

pub(super) fn of_container(
    pod: &Pod,
    name: &str,
    id: Option<ContainerId>,
    end: &Terminated,
) -> Kill {
    let status = pod.container_statuses().find(|it| it.name == name);
    Kill {
        time: end.finished_at.get(),
        time_basis: end.finished_at.get().map(|_| TimeBasis::Stated),
        node: pod.node().map(str::to_owned),
        identity: Identity::of_container(pod, name, id),
        container_limit_bytes: memory_limit(pod, name),
        restarts: status.map(|it| it.restart_count),
        seen_in: vec![KillSource::PodStatus],
        possible_scores: Some(possible_scores(pod)),
        ..Kill::default()
    }
}

pub fn of_event(event: &Event) -> Kill {
    let (about, is_system) = (&event.involved_object, event.reason == SYSTEM_OOM);
    let node = match about.is(Kind::Node) {
        true => &about.name,
        false => &event.source.host,
    };
    let victim = event_victim(&event.reason, &event.message);
    let (pid, victim) = (victim.as_ref().map(|it| it.pid), victim.unwrap_or_default());
    let is_node_wide = is_system || victim.shortage == Some(OomConstraint::Machine);
    Kill {
        time: event.last_seen(),
        time_basis: event.last_seen().map(|_| TimeBasis::Stated),
        node: Some(node.clone()).filter(|node| !node.is_empty()),
        pid,
        process: victim.process,
        anon_rss_bytes: victim.anon_rss,
        oom_score_adj: victim.oom_score_adj,
        scope: is_node_wide.then_some(LimitScope::Node),
        seen_in: vec![match is_system {
            true => KillSource::SystemOomEvent,
            false => KillSource::OomKillingEvent,
        }],
        ..Kill::default()
    }
}
