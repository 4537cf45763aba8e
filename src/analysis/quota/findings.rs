//! What is wrong with a quota.

use super::rules::{self, Measure, QuotaClock};
use super::stuck::{NodeState, StuckPod};
use super::{KeyFigures, QuotaRow};
use crate::analysis::finding::{Finding, FindingKind};
use crate::model::text::{count, join_some};
use crate::model::{Action, Amount, ResourceName, units};

const HIGH_PERCENT: Amount = 90;

pub fn of_quota(quota: &QuotaRow, clock: &QuotaClock) -> Vec<Finding> {
    let holders = Action::workloads_in(&quota.namespace);
    let recorded = Action::describe("quota", &quota.namespace, &quota.name);
    let high = quota.resources.iter().filter_map(|(key, figures)| {
        let is_of_pods = Measure::of(key).is_some();
        Some(high(quota, key, figures)?.see(if is_of_pods { &holders } else { &recorded }.clone()))
    });
    let stale = stale(quota).map(|flag| flag.see(recorded.clone()));
    high.chain(stale).chain(held(quota, clock)).collect()
}

fn high(quota: &QuotaRow, key: &ResourceName, figures: &KeyFigures) -> Option<Finding> {
    let (label, used) = (quota.label(), figures.recorded.or(figures.computed)?);
    let line = match figures.share() {
        Some(share) if share.reaches(HIGH_PERCENT) => format!(
            "{label} has {}% of its {key} taken, {} left",
            share.percent(),
            rules::unit(key).room(figures.hard - used)
        ),
        // A limit of zero is a ban, which is news only when it is broken.
        None if used > 0 => {
            format!(
                "{label} allows no {key}, and {} is taken",
                rules::spell(key, used)
            )
        }
        _ => return None,
    };
    Some(Finding::new(FindingKind::QuotaHigh, label, line).about(key))
}

fn stale(quota: &QuotaRow) -> Option<Finding> {
    let gaps: Vec<(&ResourceName, Amount)> = (quota.resources.iter())
        .filter_map(|(key, figures)| Some((key, figures.recorded? - figures.computed?)))
        .filter(|(_, gap)| *gap != 0)
        .collect();
    if gaps.is_empty() {
        return None;
    }
    let released = |key| -> Amount {
        quota
            .stuck_pods
            .iter()
            .map(|pod| pod.released.of(key))
            .sum()
    };
    let label = quota.label();
    let line = if gaps
        .iter()
        .all(|(key, gap)| (1..=released(key)).contains(gap))
    {
        format!("{label} still records stuck pods that are already released,")
    } else {
        let keys: Vec<&str> = gaps.iter().map(|(key, _)| key.as_str()).collect();
        format!(
            "{label} does not record what its pods hold of {},",
            join_some(&keys, 2)
        )
    };
    let wait = "and admission goes by that until the controller's resync, by default every 5m";
    Some(Finding::new(FindingKind::QuotaStale, label, line).then(wait))
}

fn held(quota: &QuotaRow, clock: &QuotaClock) -> Option<Finding> {
    let holding: Vec<&StuckPod> = quota
        .stuck_pods
        .iter()
        .filter(|pod| pod.holds_quota)
        .collect();
    let last = (holding.iter()).try_fold(clock.now, |last, pod| Some(last.max(pod.released_at?)));
    let label = quota.label();
    let line = format!("{label} is held by {}", count(holding.len(), "stuck pod"));
    let flag = |line| Finding::new(FindingKind::QuotaHeld, &label, line);
    let pointer = holding.first()?.why();
    let flag = match last {
        Some(last) => flag(format!(
            "{line} for another {}",
            units::span(last.duration_since(clock.now))
        )),
        None if clock.never_releases() => flag(line + ",")
            .then("and a server before 1.8 never releases the quota of a pod that still exists"),
        None => flag(line + " until removed"),
    };
    Some(flag.see(pointer))
}

/// `pods` are on one node, and there is at least one.
pub fn of_node(pods: &[&StuckPod], clock: &QuotaClock) -> Finding {
    let first = pods[0];
    let line = format!(
        "{} {}, with {} stuck terminating on it",
        first.node,
        first.node_state.phrase(first.node_lost_at, clock.now),
        count(pods.len(), "pod")
    );
    let flag = Finding::new(FindingKind::PodsStuck, &first.node, line);
    let held: Vec<&&StuckPod> = pods
        .iter()
        .filter(|pod| !pod.finalizers.is_empty())
        .collect();
    match held.first() {
        Some(pod) => flag
            .then(format!(
                "({} also held by a finalizer such as {})",
                held.len(),
                pod.finalizers[0]
            ))
            .see(pod.why()),
        // There is nothing to ask of a node that is gone or cannot be read.
        None if first.node_state != NodeState::NotReady => flag.see(first.why()),
        None => flag.see(Action::why_node(&first.node)),
    }
}

/// A kubelet is never newer than its server, so only an old one leaves any doubt.
pub fn version_note(clock: &QuotaClock) -> Option<String> {
    match clock.server {
        None => Some("the server's version is unknown. Release times assume 1.8 or later.".into()),
        Some(server) => (server.inferred && clock.never_releases()).then(|| {
            format!(
                "the server's version is inferred from the newest kubelet, {}.",
                server.version
            )
        }),
    }
}
