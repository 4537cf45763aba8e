//! The kills that a monitoring system's samples tell of.

use super::kill::{Kill, TimeBasis, Witness};
use crate::model::PodUid;
use crate::model::names::Identity;
use crate::model::sampled::SampledKill;

/// Seconds by which a sample can come after a kill, beyond the resolution.
const DELAY: i64 = 120;

/// Adds those that are not known already, and keeps the oldest first.
pub fn merge(kills: &mut Vec<Kill>, sampled: Vec<SampledKill>, resolution_seconds: i64) {
    let known = kills.len();
    for new in sampled.into_iter().rev().map(as_kill) {
        let is_same = |old: &&mut Kill| {
            let (one, other) = (&old.identity, &new.identity);
            let lag = new
                .time
                .zip(old.time)
                .map(|(new, old)| new.duration_since(old).as_secs());
            let is_same_run = match one.container_id.as_ref().zip(other.container_id.as_ref()) {
                Some((one, other)) if new.restarts.is_some() => one.matches(other),
                _ => lag.is_some_and(|lag| lag.abs() <= 2 * resolution_seconds + DELAY),
            };
            is_same_run
                && (one.key(), &one.container) == (other.key(), &other.container)
                && !old.seen_in.iter().any(|it| new.seen_in.contains(it))
        };
        match kills[..known].iter_mut().rfind(is_same) {
            Some(old) => old.seen_in.extend(new.seen_in),
            None => kills.push(new),
        }
    }
    kills.sort_by_cached_key(|kill| (kill.time, kill.identity.key()));
}

fn as_kill(sampled: SampledKill) -> Kill {
    let witnesses = [
        sampled.in_status.then_some(Witness::KubeStateMetrics),
        sampled.in_cgroup_counter.then_some(Witness::Cadvisor),
    ];
    Kill {
        time: Some(sampled.time),
        time_basis: Some(match sampled.is_time_exact {
            true => TimeBasis::Stated,
            false => TimeBasis::Sampled,
        }),
        node: sampled.node,
        identity: Identity {
            pod_uid: PodUid::parse(&sampled.uid),
            container_id: sampled.container_id,
            namespace: Some(sampled.pod.namespace),
            pod: Some(sampled.pod.name),
            container: Some(sampled.container),
        },
        container_limit_bytes: sampled.limit,
        restarts: sampled.restarts,
        seen_in: witnesses.into_iter().flatten().collect(),
        ..Kill::default()
    }
}
