//! OOM kills, put together by the nodes or the workload that ran out of memory.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::episodes::occurrences;
use super::places::Places;
use super::pods::{Hit, ONE_WAVE, how_many};
use super::{Change, ChangeKind, chains};
use crate::analysis::departure::PastIndex;
use crate::model::text::count;
use crate::model::{Action, Event, Span};

/// A leak kills its container again and again, at leisure.
const ONE_LEAK: SignedDuration = SignedDuration::from_mins(60);
/// The kubelet reports the kernel's kill, and the runtime the container's end.
const ONE_KILL: SignedDuration = SignedDuration::from_secs(5);
/// From `pkg/kubelet/oom/oom_watcher_linux.go`, only when the whole node ran out.
const SYSTEM_OOM: &str = "SystemOOM";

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
pub fn changes<'a>(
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
    let from = wave[0].times[0];
    let to = wave.iter().flat_map(|it| &it.times).max().copied();
    let kills: usize = wave.iter().map(|it| it.kills).sum();
    let nodes = Vec::from_iter(BTreeSet::from_iter(wave.iter().map(|it| it.node)));
    let again = (kills > nodes.len()).then(|| format!(" {kills} times"));
    let victims = Vec::from_iter(wave.into_iter().flat_map(|it| it.victims));
    let cost =
        (!victims.is_empty()).then(|| format!("; the OOM killer hit {}", how_many(&victims)));
    let mut change = Change {
        to,
        next: Some(match nodes[..] {
            [only] => Action::oom_kills_on(Some(only)),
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
