//! Evictions, preemptions and OOM kills that no change to a node accounts for.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::episodes::occurrences;
use super::places::Places;
use super::{Change, ChangeKind, chains, were};
use crate::analysis::departure::{Departure, PastIndex};
use crate::analysis::explanation::Cause;
use crate::model::owners::Workload;
use crate::model::text::{count, join_some};
use crate::model::{Action, Event, Span, Stay};

const ONE_WAVE: SignedDuration = SignedDuration::from_mins(5);
/// A leak kills its container again and again, at leisure.
const ONE_LEAK: SignedDuration = SignedDuration::from_mins(60);
/// The kubelet reports the kernel's kill, and the runtime the container's end.
const ONE_KILL: SignedDuration = SignedDuration::from_secs(5);
/// From `pkg/kubelet/oom/oom_watcher_linux.go`, only when the whole node ran out.
const SYSTEM_OOM: &str = "SystemOOM";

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

/// A node out of memory, once or several times in a row.
struct Shortage<'a> {
    node: &'a str,
    /// A merged event keeps only its first and its last.
    times: Vec<Timestamp>,
    kills: usize,
    victims: Vec<Hit<'a>>,
}

fn shortages<'a>(node: &'a str, events: &[&Event], within: Span) -> Vec<Shortage<'a>> {
    let reports = events
        .iter()
        .filter(|it| it.reason == SYSTEM_OOM)
        .flat_map(|event| {
            let times = Vec::from_iter(occurrences(event));
            match event.occurrences() {
                kills @ 3.. => vec![(times, kills)],
                _ => times.into_iter().map(|it| (vec![it], 1)).collect(),
            }
        });
    let overlaps = |times: &[Timestamp]| {
        times.iter().any(|it| *it <= within.to) && times.iter().any(|it| *it >= within.from)
    };
    let waves = chains(
        reports.filter(|it| overlaps(&it.0)).collect(),
        |it| it.0[0],
        ONE_WAVE,
    );
    let shortage = |wave: Vec<(Vec<Timestamp>, usize)>| Shortage {
        node,
        kills: wave.iter().map(|it| it.1).sum(),
        times: wave.into_iter().flat_map(|it| it.0).collect(),
        victims: Vec::new(),
    };
    waves.into_iter().map(shortage).collect()
}

/// By time where the nodes themselves ran out of memory, and otherwise by workload.
pub fn oom_kills<'a>(
    kills: Vec<Hit<'a>>,
    index: &PastIndex,
    nodes: impl Iterator<Item = &'a str>,
    places: &Places,
    within: Span,
) -> Vec<Change> {
    let reach = ONE_KILL + index.past.resolution.unwrap_or_default();
    let mut shortages = BTreeMap::from_iter(
        nodes.map(|node| (node, shortages(node, index.events_of_node(node), within))),
    );
    let mut by_workload: BTreeMap<_, Vec<Hit>> = BTreeMap::new();
    for kill in kills {
        let is_near = |time: &Timestamp| time.duration_since(kill.time).abs() <= reach;
        let mut waves = shortages.get_mut(kill.stay.node()).into_iter().flatten();
        match waves.find(|it| it.times.iter().any(is_near)) {
            Some(shortage) => shortage.victims.push(kill),
            None => by_workload.entry(kill.workload()).or_default().push(kill),
        }
    }
    let shortages = shortages.into_values().flatten().collect();
    let of_nodes = chains(shortages, |it| it.times[0], ONE_WAVE)
        .into_iter()
        .map(|wave| out_of_memory(wave, places));
    let leaks = by_workload
        .into_values()
        .flat_map(|kills| chains(kills, |it| it.time, ONE_LEAK));
    let of_workloads = leaks.map(|kills| {
        let change = Change::of_pods(ChangeKind::OomKills, kills[0].time, &kills);
        let summary = match &kills[..] {
            [only] => format!("{} {}", how_many(&kills), only.clause),
            _ => format!(
                "{} had {}",
                how_many(&kills),
                count(kills.len(), "OOM kill")
            ),
        };
        Change { summary, ..change }
    });
    of_nodes.chain(of_workloads).collect()
}

fn out_of_memory(wave: Vec<Shortage>, places: &Places) -> Change {
    let (first, from) = (wave[0].node, wave[0].times[0]);
    let to = wave.iter().flat_map(|it| &it.times).max().copied();
    let kills: usize = wave.iter().map(|it| it.kills).sum();
    let nodes = BTreeSet::from_iter(wave.iter().map(|it| it.node));
    let again = (kills > nodes.len()).then(|| format!(" {kills} times"));
    let victims = Vec::from_iter(wave.into_iter().flat_map(|it| it.victims));
    let cost =
        (!victims.is_empty()).then(|| format!("; the OOM killer hit {}", how_many(&victims)));
    let mut change = Change {
        to,
        next: Some(match nodes.len() {
            1 => Action::oom_kills_on(Some(first)),
            _ => Action::kres(&["oom"]),
        }),
        nodes: nodes.into_iter().map(str::to_owned).collect(),
        ..Change::of_pods(ChangeKind::NodeOutOfMemory, from, &victims)
    };
    places.locate(&mut change);
    change.summary = format!(
        "{} ran out of memory{}{}",
        places.subject(&change),
        again.unwrap_or_default(),
        cost.unwrap_or_default()
    );
    change
}
