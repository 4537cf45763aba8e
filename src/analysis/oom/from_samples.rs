//! The kills that a monitoring system's samples tell of.

use super::kill::{Kill, KillSource, TimeBasis};
use crate::model::PodUid;
use crate::model::names::Identity;
use crate::model::sampled::SampledKill;

pub fn as_kill(sampled: SampledKill) -> Kill {
    let sources = [
        sampled.in_status.then_some(KillSource::KubeStateMetrics),
        sampled.in_cgroup_counter.then_some(KillSource::Cadvisor),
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
        seen_in: sources.into_iter().flatten().collect(),
        ..Kill::default()
    }
}
