//! Nodes that went through the same thing at the same time, and the pods that it cost.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::{SignedDuration, Timestamp};

use super::episodes::{Aspect, End, Episode};
use super::places::Places;
use super::pods::{Hit, how_many};
use super::{Change, ChangeKind, chains, were};
use crate::analysis::explanation::Cause;
use crate::model::text::join_and;
use crate::model::units::span;
use crate::model::{Action, Span};

/// A pod's end and its node's state are dated by different clocks and controllers.
const NEAR: SignedDuration = SignedDuration::from_mins(2);
/// A drain comes before its node's removal, and pod garbage collection after it.
const NEAR_REMOVAL: SignedDuration = SignedDuration::from_mins(30);

/// By node, each episode with the pods that it cost.
pub struct NodeEpisodes<'a>(BTreeMap<&'a str, Vec<(Episode<'a>, Vec<Hit<'a>>)>>);

impl<'a> NodeEpisodes<'a> {
    pub fn new(episodes: impl Iterator<Item = Episode<'a>>) -> Self {
        let mut by_node: BTreeMap<_, Vec<_>> = BTreeMap::new();
        episodes.for_each(|it| by_node.entry(it.node).or_default().push((it, Vec::new())));
        Self(by_node)
    }

    /// Gives the pod back if nothing that its node went through explains it.
    pub fn take(&mut self, hit: Hit<'a>, resolution: SignedDuration) -> Option<Hit<'a>> {
        let explains = |episode: &Episode| {
            let removal = match episode.end {
                End::Removed(time) => Some(time),
                _ => (episode.aspect == Aspect::Removed).then_some(episode.from),
            };
            let reach = match (hit.cause, &episode.aspect) {
                // A recorder that was away finds the pod and its node gone at once.
                (Cause::Unknown, Aspect::NotReady | Aspect::Cordoned | Aspect::Removed) => {
                    return removal.is_some_and(|it| it.duration_since(hit.time).abs() <= NEAR);
                }
                (Cause::NodeLost | Cause::NodeShutdown, Aspect::NotReady | Aspect::Rebooted) => {
                    NEAR
                }
                (Cause::NodeLost | Cause::NodeShutdown, Aspect::Cordoned) if removal.is_some() => {
                    NEAR
                }
                (Cause::Drained, Aspect::Cordoned) => NEAR,
                (Cause::Evicted, Aspect::Pressure(_)) if hit.is_for_pressure() => NEAR,
                (Cause::NodeLost | Cause::NodeShutdown, Aspect::Removed) => NEAR_REMOVAL,
                (Cause::Drained, Aspect::NotReady | Aspect::Removed)
                    if removal.is_some() && hit.time <= episode.from =>
                {
                    NEAR_REMOVAL
                }
                _ => return false,
            };
            episode
                .span()
                .widened(reach + resolution)
                .contains(hit.time)
        };
        let episodes = self.0.get_mut(hit.stay.node()).into_iter().flatten();
        let found = episodes.filter(|it| explains(&it.0));
        match found.min_by_key(|it| !it.0.span().contains(hit.time)) {
            Some((_, hits)) => hits.push(hit),
            None => return Some(hit),
        }
        None
    }

    /// A node that has long been unwell is listed, so that a quiet day does not read as a good one.
    pub fn changes(self, within: Span, places: &Places) -> Vec<Change> {
        let is_news = |it: &Episode| match it.aspect {
            Aspect::Cordoned => {
                (within.contains(it.from) && !it.from_uncertain)
                    || it.end.time().is_some_and(|end| within.contains(end))
            }
            _ => it.from <= within.to && it.span().to >= within.from,
        };
        let mut alike: BTreeMap<_, Vec<(Episode, Vec<Hit>)>> = BTreeMap::new();
        let all = self.0.into_values().flatten();
        for (episode, hits) in all.filter(|(episode, hits)| !hits.is_empty() || is_news(episode)) {
            let key = (
                episode.aspect.clone(),
                episode.from_uncertain,
                episode.notice.clone(),
            );
            alike.entry(key).or_default().push((episode, hits));
        }
        let mut changes = Vec::new();
        for ((aspect, ..), episodes) in alike {
            let minutes = match aspect {
                Aspect::NotReady => 2,
                // An upgrade takes one node after another.
                Aspect::Cordoned => 15,
                _ => 5,
            };
            for group in chains(episodes, |it| it.0.from, SignedDuration::from_mins(minutes)) {
                let (episodes, hits): (Vec<_>, Vec<_>) = group.into_iter().unzip();
                changes.push(change(
                    &episodes,
                    &Vec::from_iter(hits.into_iter().flatten()),
                    places,
                ));
            }
        }
        changes
    }
}

fn change(episodes: &[Episode], hits: &[Hit], places: &Places) -> Change {
    let first = &episodes[0];
    let names = BTreeSet::from_iter(episodes.iter().map(|it| it.node));
    let was = were(names.len());
    let (kind, verb, fate) = match &first.aspect {
        Aspect::NotReady => (
            ChangeKind::NodesNotReady,
            "went NotReady".to_owned(),
            "lost",
        ),
        Aspect::Pressure(name) => (
            ChangeKind::NodePressure,
            format!("came under {name}"),
            "evicted",
        ),
        Aspect::Cordoned => (
            ChangeKind::NodesCordoned,
            format!("{was} cordoned"),
            if hits.iter().all(|it| it.cause == Cause::Drained) {
                "drained"
            } else {
                "displaced"
            },
        ),
        Aspect::Joined => (ChangeKind::NodesJoined, "joined".to_owned(), ""),
        Aspect::Removed => (
            ChangeKind::NodesRemoved,
            format!("{was} removed"),
            "displaced",
        ),
        Aspect::Rebooted => (ChangeKind::NodesRebooted, "rebooted".to_owned(), "stopped"),
    };
    let ends: Option<Vec<Timestamp>> = episodes.iter().map(|it| it.end.time()).collect();
    let mut change = Change {
        to: ends.and_then(|it| it.into_iter().max()),
        from_uncertain: first.from_uncertain,
        to_uncertain: episodes
            .iter()
            .any(|it| it.to_uncertain && it.end.time().is_some()),
        ongoing: episodes.iter().any(|it| it.end == End::Ongoing),
        nodes: names.into_iter().map(str::to_owned).collect(),
        // The nodes' part is seen, whatever is inferred about the pods.
        inferred: false,
        ..Change::of_pods(kind, first.from, hits)
    };
    places.locate(&mut change);
    let ending = match first.aspect {
        Aspect::Joined | Aspect::Removed | Aspect::Rebooted => String::new(),
        _ => ending(episodes, change.nodes.len()),
    };
    let mut details = BTreeSet::from_iter(hits.iter().map(|it| it.detail.as_deref()));
    let detail = details
        .pop_first()
        .flatten()
        .filter(|_| details.is_empty() && kind != ChangeKind::NodePressure);
    let [notice, detail] = [
        first.notice.as_deref(),
        detail.filter(|_| first.notice.is_none()),
    ]
    .map(|it| it.map(|it| format!(" ({it})")).unwrap_or_default());
    let cost = (!hits.is_empty()).then(|| {
        format!(
            "; {} {} {fate}{detail}",
            how_many(hits),
            were(change.pods.len())
        )
    });
    change.summary = format!(
        "{} {verb}{ending}{notice}{}",
        places.subject(&change),
        cost.unwrap_or_default()
    );
    let unwell = episodes
        .iter()
        .find(|it| it.end == End::Ongoing && it.aspect != Aspect::Cordoned);
    change.next = Some(match unwell {
        Some(episode) => Action::why_node(episode.node),
        None => Action::history_around(
            hits.first().map_or(first.node, |it| it.stay.node()),
            first.from,
        ),
    });
    change
}

/// What became of the nodes, by the last episode of each.
fn ending(episodes: &[Episode], nodes: usize) -> String {
    let last = HashMap::<_, _>::from_iter(episodes.iter().map(|it| (it.node, it.end)));
    let number = |test: fn(&End) -> bool| last.values().filter(|it| test(it)).count();
    let over = number(|it| matches!(it, End::Over(_)));
    let lengths = episodes
        .iter()
        .filter_map(|it| Some(it.end.time()?.duration_since(it.from)));
    let mut text = String::new();
    let times: usize = episodes.iter().map(|it| it.times).sum();
    if times > nodes {
        text += &format!(" {times} times");
    }
    if let Some(longest) = lengths
        .max()
        .filter(|_| over == nodes && times == episodes.len() && !episodes[0].from_uncertain)
    {
        let bound = if times > 1 || episodes[0].to_uncertain {
            "up to "
        } else {
            ""
        };
        text += &format!(" for {bound}{}", span(longest));
    }
    let still = |number| {
        if number == 1 {
            "still is".to_owned()
        } else {
            "still are".to_owned()
        }
    };
    let fates: [(usize, &dyn Fn(usize) -> String); 4] = [
        (
            episodes
                .iter()
                .filter(|it| it.has_reboot)
                .count()
                .min(nodes),
            &|_| "rebooted".to_owned(),
        ),
        (number(|it| matches!(it, End::Removed(_))), &|it| {
            format!("{} removed", were(it))
        }),
        (number(|it| *it == End::Ongoing), &still),
        (number(|it| *it == End::Unseen), &|it| {
            format!("still {} when last seen", were(it))
        }),
    ];
    let clause = |(number, words): &(usize, &dyn Fn(usize) -> String)| match *number {
        0 => None,
        all if all == nodes => Some(words(all)),
        some => Some(format!("{some} {}", words(some))),
    };
    let clauses = Vec::from_iter(fates.iter().filter_map(clause));
    match clauses.len() {
        0 => text,
        1 => format!("{text}, and {}", clauses[0]),
        _ => format!("{text}, {}", join_and(&clauses)),
    }
}
