//! Evictions and preemptions that no change to a node accounts for.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::{Change, ChangeKind, chains, were};
use crate::analysis::departure::Departure;
use crate::analysis::explanation::Cause;
use crate::model::Stay;
use crate::model::owners::Workload;
use crate::model::text::join_some;

pub const ONE_WAVE: SignedDuration = SignedDuration::from_mins(5);

/// Something that befell one pod.
pub struct Hit<'a> {
    pub stay: &'a Stay,
    pub time: Timestamp,
    pub cause: Cause,
    pub detail: Option<String>,
    /// It follows the pod's name.
    pub clause: String,
    pub inferred: bool,
    pub is_uncertain: bool,
}

impl<'a> Hit<'a> {
    /// `None` for a pod that is on its way out since nobody knows when.
    pub fn of(stay: &'a Stay, departure: Departure) -> Option<Self> {
        Some(Self {
            stay,
            time: departure.time.or(stay.to)?,
            is_uncertain: departure.time.is_none(),
            cause: departure.cause(),
            inferred: departure.inferred,
            detail: departure.detail,
            clause: departure.explanation.summary,
        })
    }

    pub fn oom_kills(stay: &'a Stay) -> impl Iterator<Item = Self> {
        stay.runs.iter().filter_map(move |run| {
            Some(Self {
                stay,
                time: run.oom_kill()?.finished_at.get()?,
                cause: Cause::OomKilled,
                detail: None,
                clause: format!("had its container {} OOM-killed", run.container),
                inferred: false,
                is_uncertain: false,
            })
        })
    }

    pub fn is_for_pressure(&self) -> bool {
        self.detail
            .as_ref()
            .is_some_and(|it| it.starts_with("node low on"))
    }

    pub fn workload(&self) -> Workload {
        Workload::inferred_from(&self.stay.pod)
    }
}

/// A pod's name, `3 pods of shop/deployment/web` or `12 pods of 4 workloads`.
pub fn how_many(hits: &[Hit]) -> String {
    let pods = BTreeSet::from_iter(hits.iter().map(|it| it.stay.key()));
    let workloads = BTreeSet::from_iter(hits.iter().map(Hit::workload));
    match (pods.first(), workloads.first()) {
        (Some(only), _) if pods.len() == 1 => only.to_string(),
        (_, Some(only)) if workloads.len() == 1 => format!("{} pods of {only}", pods.len()),
        _ => format!("{} pods of {} workloads", pods.len(), workloads.len()),
    }
}

pub fn disruptions(hits: Vec<Hit>) -> Vec<Change> {
    let mut alike: BTreeMap<_, Vec<Hit>> = BTreeMap::new();
    for hit in hits {
        // Each preemption names its own preemptor, and one shortage of room is behind them all.
        let detail = hit.detail.clone().filter(|_| hit.cause != Cause::Preempted);
        alike.entry((hit.cause, detail)).or_default().push(hit);
    }
    let waves = alike
        .into_values()
        .flat_map(|hits| chains(hits, |it| it.time, ONE_WAVE));
    waves.map(|hits| disruption(&hits)).collect()
}

fn disruption(hits: &[Hit]) -> Change {
    let first = &hits[0];
    let (kind, verb) = match first.cause {
        Cause::Preempted => (ChangeKind::Preemptions, "preempted"),
        Cause::NodeLost => (ChangeKind::Evictions, "lost"),
        Cause::NodeShutdown => (ChangeKind::Evictions, "stopped by a shutdown"),
        Cause::Rejected => (ChangeKind::Evictions, "refused by the kubelet"),
        Cause::Drained => (ChangeKind::Evictions, "drained"),
        _ => (ChangeKind::Evictions, "evicted"),
    };
    let mut change = Change::of_pods(kind, first.time, hits);
    let place = match &change.nodes[..] {
        [] => String::new(),
        [only] => format!(" on {only}"),
        several => format!(" on {} nodes", several.len()),
    };
    let details = Vec::from_iter(BTreeSet::from_iter(
        hits.iter().filter_map(|it| it.detail.as_ref()),
    ));
    let detail = (!details.is_empty()).then(|| format!(" ({})", join_some(&details, 1)));
    change.summary = match hits {
        [only] => format!("{}{place} {}", how_many(hits), only.clause),
        _ => format!(
            "{}{place} {} {verb}{}",
            how_many(hits),
            were(change.pods.len()),
            detail.unwrap_or_default()
        ),
    };
    change
}
