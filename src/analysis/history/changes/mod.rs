//! What changed in a whole cluster: one entry for each shared cause.

mod episodes;
mod nodes;
mod oom_kills;
mod places;
mod pods;
mod rollouts;

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use self::nodes::NodeEpisodes;
use self::places::Places;
use self::pods::Hit;
use super::Amounts;
use crate::analysis::departure::PastIndex;
use crate::analysis::explanation::Cause;
use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::report::Report;
use crate::model::moment::Clock;
use crate::model::text::{count, display_as_serialized};
use crate::model::{Action, Gap, Kind, Node, NodeChange, Origin, Resources, Selector, Span, Stay};

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    /// The one namespace whose pods are counted. Changes to nodes are listed all the same.
    pub namespace: Option<String>,
    /// From `-l`: only these nodes, and the pods on them.
    pub selector: Option<String>,
    #[serde(skip)]
    pub clock: Clock,
    #[serde(flatten)]
    pub span: Span,
    /// How far the evidence reaches, whatever was asked for.
    pub covered: Option<Span>,
    pub resolution_seconds: Option<i64>,
    pub gaps: Vec<Gap>,
    /// Oldest first.
    pub changes: Vec<Change>,
    /// By cause, the pods that left and are in no change.
    pub other_departures: BTreeMap<Cause, usize>,
    pub usage: Vec<ClusterUsage>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub kind: ChangeKind,
    pub from: Timestamp,
    /// Null if it has not been seen to end.
    pub to: Option<Timestamp>,
    /// It was noticed at `from`, and began earlier.
    pub from_uncertain: bool,
    /// It was found to be over at `to`, and ended earlier.
    pub to_uncertain: bool,
    /// For nodes, at the newest evidence. For a rollout, at the end of the time asked for.
    pub ongoing: bool,
    #[serde(skip)]
    is_stalled: bool,
    /// No event or status names the cause.
    pub inferred: bool,
    pub summary: String,
    pub nodes: Vec<String>,
    /// For a change to nodes, the zone that they are all in.
    pub zone: Option<String>,
    pub pool: Option<String>,
    pub workloads: Vec<String>,
    /// Those that left or were OOM-killed, as `namespace/name`.
    pub pods: Vec<String>,
    pub next: Option<Action>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    NodesNotReady,
    NodePressure,
    NodeOutOfMemory,
    NodesRebooted,
    OomKills,
    Evictions,
    Preemptions,
    NodesCordoned,
    NodesRemoved,
    NodesJoined,
    Rollout,
}

display_as_serialized!(ChangeKind);

/// Of the nodes that have a sample at that time.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ClusterUsage {
    pub time: Timestamp,
    pub nodes: usize,
    pub used: Amounts,
    pub allocatable: Amounts,
}

pub struct Scope<'a> {
    pub namespace: Option<&'a str>,
    pub selector: Option<&'a Selector>,
    pub span: Span,
    /// No start was asked for, so a stretch at the start that holds nothing is cut off.
    pub is_default: bool,
    /// Where the answer ends, unless a change is later: a recorder notes its own end only now and then.
    pub end: Timestamp,
    pub clock: Clock,
}

impl Changes {
    /// From when the sources saw most of the time. `None` if they saw less than half of what is left.
    pub fn watched_from(&self) -> Option<Timestamp> {
        let Span { from, to } = self.span;
        let start = self.covered?.from.max(from);
        let unseen = self
            .gaps
            .iter()
            .map(|it| it.to.min(to).duration_since(it.from.max(start)));
        (unseen.sum::<SignedDuration>() * 2 < to.duration_since(start)).then_some(start)
    }
}

impl ChangeKind {
    /// Whether it happens to a cluster, as opposed to being done to it.
    pub fn is_harm(self) -> bool {
        use ChangeKind::*;
        !matches!(self, NodesCordoned | NodesRemoved | NodesJoined | Rollout)
    }
}

impl Change {
    /// Without a summary.
    fn of_pods(kind: ChangeKind, from: Timestamp, hits: &[Hit]) -> Self {
        let all = |name: fn(&Hit) -> Option<String>| {
            Vec::from_iter(BTreeSet::from_iter(hits.iter().filter_map(name)))
        };
        let last = hits.iter().max_by_key(|it| it.time);
        Self {
            kind,
            from,
            to: Some(last.map_or(from, |it| it.time)),
            from_uncertain: hits.iter().any(|it| it.time == from && it.is_uncertain),
            to_uncertain: last.is_some_and(|it| it.is_uncertain),
            ongoing: false,
            is_stalled: false,
            inferred: last.is_some() && hits.iter().all(|it| it.inferred),
            summary: String::new(),
            nodes: all(|it| it.stay.pod.node().map(str::to_owned)),
            zone: None,
            pool: None,
            workloads: all(|it| Some(it.workload().to_string())),
            pods: all(|it| Some(it.stay.key().to_string())),
            next: last.map(|it| {
                Action::why_pod(&it.stay.pod.metadata.namespace, &it.stay.pod.metadata.name)
            }),
        }
    }

    /// The lower, the more it deserves a row where not all have one.
    pub fn rank(&self) -> impl Ord + use<> {
        let size = self.nodes.len() + self.pods.len();
        (
            !(self.ongoing && self.kind.is_harm()),
            !self.kind.is_harm(),
            !self.ongoing,
            std::cmp::Reverse((size, self.from)),
        )
    }

    fn finding(&self) -> Option<Finding> {
        use ChangeKind::*;
        let (kind, subject) = match self.kind {
            NodesNotReady | NodePressure | NodeOutOfMemory | NodesRebooted => {
                (FindingKind::NodeDisrupted, self.nodes.first()?)
            }
            Rollout => (
                FindingKind::RolloutStalls,
                self.workloads.first().filter(|_| self.is_stalled)?,
            ),
            _ => (FindingKind::PodDisrupted, self.pods.first()?),
        };
        Some(Finding::new(kind, subject, &self.summary).see(self.next.clone()?))
    }
}

/// Every node that the past tells of, with its labels where a source has them.
pub fn known_nodes<'a>(index: &PastIndex<'a>) -> BTreeMap<&'a str, Node> {
    let past = index.past;
    let objects = past.events.iter().map(|it| &it.involved_object);
    let names = objects
        .filter(|it| it.is(Kind::Node))
        .map(|it| it.name.as_str());
    let names = names.chain(past.node_changes.iter().map(|it| it.node.as_str()));
    let names = names.chain(past.stays.iter().filter_map(|it| it.pod.node()));
    let stub = |name: &'a str| {
        let has_labels = |it: &&&NodeChange| it.labels.len() > usize::from(it.is_spot);
        let mut node = Node::default();
        if let Some(state) = index.changes_of(name).iter().rfind(has_labels) {
            node.metadata.labels = (*state.labels).clone();
        }
        (name, node)
    };
    BTreeSet::from_iter(names).into_iter().map(stub).collect()
}

pub fn report(
    origin: Origin,
    index: &PastIndex,
    nodes: &BTreeMap<&str, Node>,
    scope: Scope,
) -> Report<Changes> {
    let (past, mut span) = (index.past, scope.span);
    let is_selected = |node: &Node| {
        scope
            .selector
            .is_none_or(|it| !node.metadata.labels.is_empty() && it.matches(&node.metadata.labels))
    };
    let selected = BTreeSet::from_iter(nodes.iter().filter(|it| is_selected(it.1)).map(|it| *it.0));
    let counts = |stay: &Stay| {
        scope
            .namespace
            .is_none_or(|it| it == stay.pod.metadata.namespace)
            && (scope.selector.is_none() || selected.contains(stay.node()))
    };
    let episodes = selected
        .iter()
        .flat_map(|it| episodes::of(index, it, scope.clock.now));
    let mut groups = NodeEpisodes::new(episodes);
    let (mut replaced, mut disrupted, mut kills) = (Vec::new(), Vec::new(), Vec::new());
    let (mut other_departures, mut unexplained) = (BTreeMap::new(), Vec::new());
    let resolution = past.resolution.unwrap_or_default();
    for stay in past
        .stays
        .iter()
        .filter(|it| counts(it) && (it.gone || it.pod.node().is_some()))
    {
        kills.extend(Hit::oom_kills(stay).filter(|it| span.contains(it.time)));
        let Some(departure) = index.departure(stay) else {
            continue;
        };
        let is_disruption = departure.is_disruption();
        let Some(hit) = Hit::of(stay, departure).filter(|it| span.contains(it.time)) else {
            continue;
        };
        match hit.cause {
            Cause::Rollout => replaced.push(hit),
            Cause::Unknown => unexplained.extend(groups.take(hit, resolution)),
            _ if is_disruption => disrupted.extend(groups.take(hit, resolution)),
            Cause::OomKilled if Hit::oom_kills(stay).next().is_some() => {}
            cause => *other_departures.entry(cause).or_default() += 1,
        }
    }
    let places = Places::new(nodes);
    let mut changes = groups.changes(span, &places);
    changes.extend(pods::disruptions(disrupted));
    changes.extend(oom_kills::changes(
        kills,
        index,
        selected.iter().copied(),
        &places,
        span,
    ));
    changes.extend(rollouts::changes(
        replaced,
        &mut unexplained,
        &past.stays,
        counts,
        span,
    ));
    other_departures
        .extend((!unexplained.is_empty()).then_some((Cause::Unknown, unexplained.len())));
    changes.sort_by(|one, other| {
        (one.from, one.kind, &one.summary).cmp(&(other.from, other.kind, &other.summary))
    });

    let times = changes.iter().map(|it| it.to.unwrap_or(it.from));
    span.to = times.fold(scope.end, Ord::max).min(span.to);
    if scope.is_default {
        let starts = changes
            .iter()
            .map(|it| it.from)
            .chain(past.covered.map(|it| it.from));
        span.from = starts
            .min()
            .filter(|it| *it < span.to)
            .unwrap_or(span.from)
            .max(span.from);
    }
    let mut ranked = Vec::from_iter(&changes);
    ranked.sort_by_key(|it| it.rank());
    let findings = ranked.into_iter().filter_map(Change::finding).collect();
    let unlabelled = nodes
        .values()
        .filter(|it| it.metadata.labels.is_empty())
        .count();
    let note = (scope.selector.is_some() && unlabelled > 0).then(|| {
        format!(
            "-l leaves out {} whose labels are not known.",
            count(unlabelled, "node")
        )
    });
    let body = Changes {
        namespace: scope.namespace.map(str::to_owned),
        selector: scope.selector.map(ToString::to_string),
        span,
        covered: past.covered,
        resolution_seconds: past.resolution.map(|it| it.as_secs()),
        gaps: past
            .gaps_within(span)
            .into_iter()
            .filter(|it| it.from < span.to)
            .collect(),
        changes,
        other_departures,
        usage: usage(index, &selected, span),
        clock: scope.clock,
    };
    Report::new(origin, body).with(findings, note)
}

/// Two sources sample at different times, and each has its own sums.
fn usage(index: &PastIndex, nodes: &BTreeSet<&str>, span: Span) -> Vec<ClusterUsage> {
    let mut sums: BTreeMap<Timestamp, (usize, Resources, Resources)> = BTreeMap::new();
    for sample in index
        .past
        .usage
        .iter()
        .filter(|it| span.contains(it.time) && nodes.contains(&*it.node))
    {
        let states = index.changes_of(&sample.node);
        let Some(state) = states
            .iter()
            .rfind(|it| it.time <= sample.time)
            .or(states.first())
        else {
            continue;
        };
        let (number, used, offered) = sums.entry(sample.time).or_default();
        *number += 1;
        for entry in sample
            .usage
            .iter()
            .filter(|it| state.allocatable.of(&it.name) > 0)
        {
            used.add_one(&entry.name, entry.value);
            offered.add_one(&entry.name, state.allocatable.of(&entry.name));
        }
    }
    let point = |(time, (nodes, used, offered)): (_, (_, Resources, Resources))| ClusterUsage {
        time,
        nodes,
        used: Amounts::from_fn(|it| used.get(it)),
        allocatable: Amounts::from_fn(|it| offered.get(it)),
    };
    sums.into_iter().map(point).collect()
}

/// In order of time, and split wherever one item follows the last by more than `pause`.
fn chains<T>(mut items: Vec<T>, time: fn(&T) -> Timestamp, pause: SignedDuration) -> Vec<Vec<T>> {
    items.sort_by_key(time);
    let mut all: Vec<Vec<T>> = Vec::new();
    for item in items {
        let follows = |chain: &&mut Vec<T>| {
            chain
                .last()
                .is_some_and(|it| time(&item).duration_since(time(it)) <= pause)
        };
        match all.last_mut().filter(follows) {
            Some(chain) => chain.push(item),
            None => all.push(vec![item]),
        }
    }
    all
}

fn were(number: usize) -> &'static str {
    if number == 1 { "was" } else { "were" }
}
