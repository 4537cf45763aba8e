//! What one node went through, from its states and its events together.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::analysis::departure::PastIndex;
use crate::model::{Condition, Event, NodeChange, Past, REBOOTED, Span};

const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";
/// A kubelet reports a change within its ten seconds between status updates.
const REPORTING_DELAY: SignedDuration = SignedDuration::from_secs(15);
/// Two sources' times for one arrival or removal are no further apart than this.
const SAME_MOMENT: SignedDuration = SignedDuration::from_mins(2);
/// How long a drain may take after its notice.
const MAX_NOTICE: SignedDuration = SignedDuration::from_mins(30);
/// A new node is NotReady until its network is up.
const MAX_STARTUP: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    NotReady,
    /// By the condition's name.
    Pressure(String),
    Cordoned,
    Joined,
    Removed,
    Rebooted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Over(Timestamp),
    Removed(Timestamp),
    Ongoing,
    /// It held when the node was last seen, which was some time ago.
    Unseen,
}

#[derive(Clone, Debug)]
pub struct Episode<'a> {
    pub node: &'a str,
    pub aspect: Aspect,
    pub from: Timestamp,
    /// It was found so at `from`, and began earlier.
    pub from_uncertain: bool,
    pub end: End,
    /// It was found to be over at its end, and ended earlier.
    pub to_uncertain: bool,
    pub has_reboot: bool,
    /// Above 1 for a node that flapped, of which a merged event keeps only the first and the last time.
    pub times: usize,
    /// Who removed the node, and why.
    pub notice: Option<String>,
}

/// That an aspect held at some time, or did not.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Sighting {
    time: Timestamp,
    /// It did not change just then.
    is_undated: bool,
    holds: bool,
}

impl End {
    pub fn time(self) -> Option<Timestamp> {
        match self {
            Self::Over(time) | Self::Removed(time) => Some(time),
            Self::Ongoing | Self::Unseen => None,
        }
    }
}

impl<'a> Episode<'a> {
    fn at(node: &'a str, aspect: Aspect, time: Timestamp) -> Self {
        Self {
            node,
            aspect,
            from: time,
            from_uncertain: false,
            end: End::Over(time),
            to_uncertain: false,
            has_reboot: false,
            times: 1,
            notice: None,
        }
    }

    pub fn span(&self) -> Span {
        Span {
            from: self.from,
            to: self.end.time().unwrap_or(Timestamp::MAX),
        }
    }
}

pub fn of<'a>(index: &PastIndex, node: &'a str, now: Timestamp) -> Vec<Episode<'a>> {
    let (past, states, events) = (
        index.past,
        index.changes_of(node),
        index.events_of_node(node),
    );
    let times_of = |reasons: &[&str]| {
        let own = events
            .iter()
            .filter(|it| reasons.contains(&it.reason.as_str()));
        Vec::from_iter(own.flat_map(|it| occurrences(it)))
    };
    let gone = states.iter().filter(|it| it.gone).map(|it| it.time);
    let slack = past.resolution.unwrap_or_default() + REPORTING_DELAY;
    let removals = distinct(
        gone.chain(times_of(&["RemovingNode", "DeletingNode"])),
        slack,
    );
    let arrivals = distinct(arrivals(states, past), slack);
    let mut reboots = distinct(times_of(&[REBOOTED]), slack);

    let last_seen = states.last().map(|it| it.time);
    let is_lost_sight_of = |from| last_seen.is_none_or(|last| last <= from);
    let is_stale = last_seen.is_none()
        || past
            .gaps
            .iter()
            .any(|it| it.to >= now && is_lost_sight_of(it.from));
    let mut all = Vec::new();
    for (aspect, sightings) in sightings(states, events, past) {
        let end = if is_stale { End::Unseen } else { End::Ongoing };
        let mut own = collapse(
            &Episode {
                end,
                ..Episode::at(node, aspect.clone(), now)
            },
            sightings,
            &removals,
            slack,
        );
        for event in events
            .iter()
            .filter(|it| told_by(it) == Some((aspect.clone(), true)))
        {
            join_flaps(&mut own, event, slack);
        }
        all.extend(own);
    }
    let notice = |to| {
        index.notice_to(
            node,
            Span {
                from: Span::at(to).widened(MAX_NOTICE).from,
                to,
            },
        )
    };
    drop_routine(
        &mut all,
        (&arrivals, states),
        |time| notice(time).is_some(),
        now,
    );

    // An outage tells of the reboot or the removal that goes with it, so that they make one entry.
    for outage in all.iter_mut().filter(|it| it.aspect == Aspect::NotReady) {
        let around = outage.span().widened(SAME_MOMENT);
        outage.has_reboot = reboots.extract_if(.., |it| around.contains(*it)).count() > 0;
    }
    let is_told = |time: &Timestamp| all.iter().any(|it| it.end == End::Removed(*time));
    let removals = Vec::from_iter(removals.into_iter().filter(|it| !is_told(it)));
    for (aspect, times) in [
        (Aspect::Joined, arrivals),
        (Aspect::Removed, removals),
        (Aspect::Rebooted, reboots),
    ] {
        all.extend(times.into_iter().map(|time| Episode {
            from_uncertain: aspect == Aspect::Removed && !was_watched(past, time),
            ..Episode::at(node, aspect.clone(), time)
        }));
    }
    for episode in &mut all {
        match episode.end {
            End::Removed(time) if episode.aspect == Aspect::Cordoned => {
                episode.notice = notice(time)
            }
            _ if episode.aspect == Aspect::Removed => episode.notice = notice(episode.from),
            _ => {}
        }
    }
    all
}

/// Makes one episode of those that a repeated event spans, if it counts more than were seen.
fn join_flaps(episodes: &mut Vec<Episode>, event: &Event, slack: SignedDuration) {
    let Some(span) = Span::union(occurrences(event).map(Span::at)) else {
        return;
    };
    let first = episodes.partition_point(|it| it.span().to < span.from);
    let end = episodes.partition_point(|it| it.from <= span.widened(slack).to);
    if first + 2 <= end && end - first < event.occurrences() {
        let last = episodes.drain(first + 1..end).next_back();
        episodes[first] = Episode {
            from: episodes[first].from,
            times: event.occurrences(),
            ..last.unwrap_or(episodes[first].clone())
        };
    }
}

pub fn occurrences(event: &Event) -> impl Iterator<Item = Timestamp> + use<> {
    let (first, last) = (event.first_seen(), event.last_seen());
    first.filter(|_| first != last).into_iter().chain(last)
}

fn distinct(times: impl IntoIterator<Item = Timestamp>, slack: SignedDuration) -> Vec<Timestamp> {
    let mut times = Vec::from_iter(times);
    times.sort();
    times.dedup_by(|later, earlier| later.duration_since(*earlier) <= SAME_MOMENT + slack);
    times
}

/// Whether a source was watching just before and after, so that what it saw then was news.
fn was_watched(past: &Past, time: Timestamp) -> bool {
    let is_blind = |from, to| Span { from, to }.widened(REPORTING_DELAY).contains(time);
    past.covered
        .is_some_and(|it| !is_blind(Timestamp::MIN, it.from) && time < it.to)
        && !past.gaps.iter().any(|gap| is_blind(gap.from, gap.to))
}

/// A file from kres 0.1 has no creation times, so there a node came when it was first seen.
fn arrivals(states: &[&NodeChange], past: &Past) -> Vec<Timestamp> {
    let arrival = |(at, state): (usize, &&NodeChange)| {
        let is_first = at.checked_sub(1).is_none_or(|before| states[before].gone);
        let is_new = is_first && !state.is_sampled && !state.gone && was_watched(past, state.time);
        state.created.or(is_new.then_some(state.time))
    };
    states.iter().enumerate().filter_map(arrival).collect()
}

/// The reasons are from `pkg/kubelet/nodestatus/setters.go` and `pkg/kubelet/events/event.go`.
fn told_by(event: &Event) -> Option<(Aspect, bool)> {
    let pressure = |name: &str| Aspect::Pressure(name.to_owned());
    Some(match event.reason.as_str() {
        "NodeNotReady" => (Aspect::NotReady, true),
        "NodeReady" => (Aspect::NotReady, false),
        "NodeNotSchedulable" => (Aspect::Cordoned, true),
        "NodeSchedulable" => (Aspect::Cordoned, false),
        "NodeHasInsufficientMemory" => (pressure("MemoryPressure"), true),
        "NodeHasSufficientMemory" => (pressure("MemoryPressure"), false),
        "NodeHasDiskPressure" => (pressure("DiskPressure"), true),
        "NodeHasNoDiskPressure" => (pressure("DiskPressure"), false),
        "NodeHasInsufficientPID" => (pressure("PIDPressure"), true),
        "NodeHasSufficientPID" => (pressure("PIDPressure"), false),
        _ => return None,
    })
}

fn sightings(
    states: &[&NodeChange],
    events: &[&Event],
    past: &Past,
) -> BTreeMap<Aspect, Vec<Sighting>> {
    let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (event, (aspect, holds)) in events.iter().filter_map(|it| Some((it, told_by(it)?))) {
        let dated = |time| Sighting {
            time,
            is_undated: false,
            holds,
        };
        all.entry(aspect)
            .or_default()
            .extend(occurrences(event).map(dated));
    }
    let pressures = states
        .iter()
        .flat_map(|it| &it.conditions)
        .filter(|it| it.is_pressure());
    let pressures = pressures.map(|it| Aspect::Pressure(it.kind.clone()));
    for aspect in pressures.chain([Aspect::NotReady, Aspect::Cordoned]) {
        all.entry(aspect).or_default();
    }
    for (aspect, sightings) in &mut all {
        for (at, state) in states.iter().enumerate().filter(|(_, it)| !it.gone) {
            let Some((holds, since)) = in_state(aspect, state) else {
                continue;
            };
            // Metrics date a condition by the sample that first showed it.
            let since = since.filter(|it| *it <= state.time && !state.is_sampled);
            let is_undated = at == 0 || !was_watched(past, state.time);
            sightings.push(Sighting {
                time: state.time,
                is_undated,
                holds,
            });
            sightings.extend(since.map(|time| Sighting {
                time,
                is_undated: false,
                holds,
            }));
        }
    }
    all
}

/// Whether it holds, and since when. A lost node's other conditions are Unknown.
fn in_state(aspect: &Aspect, state: &NodeChange) -> Option<(bool, Option<Timestamp>)> {
    let condition = |kind: &str| state.conditions.iter().find(|it| it.kind == kind);
    let since = |it: &Condition| it.last_transition_time.get();
    match aspect {
        Aspect::NotReady => condition("Ready").map(|it| (!it.is_true(), since(it))),
        Aspect::Pressure(kind) => match condition(kind) {
            Some(it) => (it.status != "Unknown").then(|| (it.is_true(), since(it))),
            None => Some((false, None)),
        },
        _ => {
            let taint = state
                .taints
                .iter()
                .find(|it| it.key == CORDON_TAINT && state.cordoned);
            Some((state.cordoned, taint.and_then(|it| it.time_added.get())))
        }
    }
}

/// Sources date one change a little differently, so a break within `slack` is no break.
fn collapse<'a>(
    open: &Episode<'a>,
    mut sightings: Vec<Sighting>,
    removals: &[Timestamp],
    slack: SignedDuration,
) -> Vec<Episode<'a>> {
    sightings.sort();
    let (mut all, mut removals) = (Vec::<Episode>::new(), removals.iter().peekable());
    let close = |all: &mut Vec<Episode>, end, is_undated| {
        if let Some(last) = all.last_mut().filter(|it| it.end == open.end) {
            (last.end, last.to_uncertain) = (end, is_undated);
        }
    };
    let mut removed = None;
    for Sighting {
        time,
        is_undated,
        holds,
    } in sightings
    {
        while let Some(&removal) = removals.next_if(|it| **it < time) {
            close(&mut all, End::Removed(removal), false);
            removed = Some(removal);
        }
        let is_soon_after = |end: Timestamp| time.duration_since(end) <= slack;
        match all.last_mut().map(|it| &mut it.end) {
            _ if !holds => close(&mut all, End::Over(time), is_undated),
            _ if removed.is_some_and(is_soon_after) => {}
            Some(end) if *end == open.end || end.time().is_some_and(is_soon_after) => {
                *end = open.end
            }
            _ => all.push(Episode {
                from: time,
                from_uncertain: is_undated,
                ..open.clone()
            }),
        }
    }
    if let Some(&removal) = removals.next() {
        close(&mut all, End::Removed(removal), false);
    }
    all
}

/// A node is NotReady as it starts, and as it is shut down on purpose.
fn drop_routine(
    all: &mut Vec<Episode>,
    (arrivals, states): (&[Timestamp], &[&NodeChange]),
    was_announced: impl Fn(Timestamp) -> bool,
    now: Timestamp,
) {
    let cordons = all.iter().filter(|it| it.aspect == Aspect::Cordoned);
    let cordons = Vec::from_iter(cordons.map(|it| (it.from, it.end)));
    all.retain(|it| {
        let length = it.end.time().unwrap_or(now).duration_since(it.from);
        let is_new = arrivals.iter().any(|&arrival| {
            let was_ready = |state: &&NodeChange| {
                (arrival..=it.from).contains(&state.time)
                    && !state.is_sampled
                    && in_state(&Aspect::NotReady, state).is_some_and(|it| !it.0)
            };
            it.from.duration_since(arrival).abs() <= SAME_MOMENT && !states.iter().any(was_ready)
        });
        let is_starting = is_new
            && length
                <= if it.end.time().is_some() {
                    MAX_STARTUP
                } else {
                    SAME_MOMENT
                };
        let was_planned = matches!(it.end, End::Removed(_))
            && (was_announced(it.from)
                || cordons
                    .iter()
                    .any(|(from, end)| *from < it.from && *end == it.end));
        it.aspect != Aspect::NotReady || !(is_starting || was_planned)
    });
}
