//! What ran on a node, or where a workload ran, over a stretch of time or at one moment.

pub mod changes;
pub mod from_cluster;
pub mod node_log;
pub mod reconcile;
pub mod row;
pub mod wanted_pods;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use self::row::{Asked, StayRow};
use super::departure::PastIndex;
use super::explanation::Cause;
use super::finding::{Finding, FindingKind};
use super::report::Report;
use crate::model::moment::Clock;
use crate::model::text::count;
use crate::model::{
    Action, Amount, Gap, Origin, Past, PastQuery, PastSubject, ResourceName, Span, Stay,
};

/// Usage is sampled once a minute, so a sample this far off is about another moment.
const SAMPLE_REACH: SignedDuration = SignedDuration::from_mins(2);

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Timeline {
    /// Such as `node/worker-1` or `shop/deployment/web`.
    pub subject: String,
    /// The one namespace whose pods are listed and summed, if others are left out.
    pub namespace: Option<String>,
    #[serde(skip)]
    pub is_of_node: bool,
    #[serde(skip)]
    pub clock: Clock,
    #[serde(flatten)]
    pub span: Span,
    pub at: Option<PodsAt>,
    /// How far the evidence reaches, whatever was asked for.
    pub covered: Option<Span>,
    pub resolution_seconds: Option<i64>,
    pub stays: Vec<StayRow>,
    pub gaps: Vec<Gap>,
    pub events: Vec<node_log::Entry>,
    pub allocatable: Amounts,
    pub usage: Vec<Usage>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Amounts {
    pub cpu: Option<Amount>,
    pub memory: Option<Amount>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Usage {
    pub time: Timestamp,
    #[serde(flatten)]
    pub used: Amounts,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PodsAt {
    pub time: Timestamp,
    /// `None` where some pod's request is not known.
    pub requests: Amounts,
    pub usage: Option<Usage>,
}

pub struct Selection<'a> {
    pub label: String,
    pub query: &'a PastQuery,
    pub namespace: Option<&'a str>,
    pub at: Option<Timestamp>,
    pub clock: Clock,
}

impl Amounts {
    fn from_fn(amount: impl Fn(&ResourceName) -> Option<Amount>) -> Self {
        Self {
            cpu: amount(&ResourceName::Cpu),
            memory: amount(&ResourceName::Memory),
        }
    }

    pub fn of(&self, resource: &ResourceName) -> Option<Amount> {
        match resource {
            ResourceName::Cpu => self.cpu,
            _ => self.memory,
        }
    }
}

impl Timeline {
    /// The time that the heading names.
    pub fn context(&self) -> Span {
        (self.at.as_ref()).map_or(self.span, |at| Span::at(at.time))
    }
}

impl Selection<'_> {
    fn is_about(&self, stay: &Stay) -> bool {
        let is_then = match self.at {
            Some(at) => stay.from <= at && stay.to.is_none_or(|to| at <= to),
            None => stay.overlaps(self.query.since, self.query.until),
        };
        is_then
            && (stay.gone || stay.pod.node().is_some())
            && (self.namespace).is_none_or(|it| it == stay.pod.metadata.namespace)
            && self.query.subject.includes(&stay.pod)
    }

    /// With no start given, from the first thing that there is to see.
    fn span(&self, past: &Past, rows: &[StayRow]) -> Span {
        let to = self.query.until.unwrap_or(self.clock.now);
        let ends = rows.iter().filter_map(|row| row.to);
        let kills = rows.iter().flat_map(|row| &row.oom_kills).map(|it| it.time);
        let first = ends
            .chain(kills)
            .chain(past.covered.map(|it| it.from))
            .min();
        let first = (first.filter(|it| *it < to)).or(rows.iter().map(|row| row.from).min());
        Span {
            from: self.query.since.or(first).unwrap_or(to).min(to),
            to,
        }
    }
}

pub fn report(origin: Origin, index: &PastIndex, selection: Selection) -> Report<Timeline> {
    let past = index.past;
    let mut stays: Vec<StayRow> = (past.stays.iter())
        .filter(|stay| selection.is_about(stay))
        .map(|stay| StayRow::new(stay, index.departure(stay).as_ref()))
        .collect();
    stays.sort_by_cached_key(|row| (row.from, row.to.unwrap_or(Timestamp::MAX), row.label()));
    let span = selection.span(past, &stays);
    let node = match &selection.query.subject {
        PastSubject::Node(node) => Some(node.as_str()),
        _ => None,
    };
    let usage = usage(past, node, span);
    let states = index.changes_of(node.unwrap_or_default());
    let moment = selection.at.unwrap_or(span.to);
    let state = (states.iter().rfind(|it| it.time <= moment)).or(states.first());

    let timeline = Timeline {
        subject: selection.label,
        namespace: selection.namespace.map(str::to_owned),
        is_of_node: node.is_some(),
        span,
        at: selection.at.map(|at| snapshot(at, &stays, &usage, past)),
        covered: past.covered,
        resolution_seconds: past.resolution.map(|it| it.as_secs()),
        gaps: past.gaps_within(span),
        events: node.map_or_else(Vec::new, |node| node_log::entries(index, node, span)),
        allocatable: Amounts::from_fn(|resource| state?.allocatable.get(resource)),
        usage,
        stays,
        clock: selection.clock,
    };
    let (findings, notes) = (findings(&timeline), notes(&timeline));
    Report::new(origin, timeline).with(findings, notes)
}

fn usage(past: &Past, node: Option<&str>, span: Span) -> Vec<Usage> {
    let mut usage: Vec<Usage> = (past.usage.iter())
        .filter(|it| Some(it.node.as_str()) == node && span.contains(it.time))
        .map(|it| Usage {
            time: it.time,
            used: Amounts::from_fn(|resource| it.usage.get(resource)),
        })
        .collect();
    usage.sort_by_key(|it| it.time);
    usage
}

fn snapshot(time: Timestamp, stays: &[StayRow], usage: &[Usage], past: &Past) -> PodsAt {
    let sum = |asked: fn(&StayRow) -> Asked| stays.iter().map(|row| asked(row).requests).sum();
    let distance = |sample: &Usage| sample.time.duration_since(time).abs();
    let reach = past.resolution.unwrap_or_default().max(SAMPLE_REACH);
    let near = usage.iter().copied().filter(|it| distance(it) <= reach);
    PodsAt {
        time,
        requests: Amounts {
            cpu: sum(|row| row.cpu),
            memory: sum(|row| row.memory),
        },
        usage: near.min_by_key(distance),
    }
}

/// One line for each workload and way of going wrong, about the latest time that it did.
fn findings(timeline: &Timeline) -> Vec<Finding> {
    let mut groups: BTreeMap<_, Vec<(Timestamp, &StayRow, String)>> = BTreeMap::new();
    for row in &timeline.stays {
        for (cause, time, what) in disruptions(row, timeline) {
            groups
                .entry((&row.workload, cause))
                .or_default()
                .push((time, row, what));
        }
    }
    let finding = |group: &Vec<(Timestamp, &StayRow, String)>| {
        let (time, row, what) = group.iter().max_by_key(|(time, ..)| *time)?;
        let again =
            (group.len() > 1).then(|| format!(" (one of {} in this workload)", group.len()));
        let text = format!("{} {what}{}", row.label(), again.unwrap_or_default());
        let finding = Finding::new(FindingKind::PodDisrupted, row.label(), text);
        Some((
            *time,
            finding.see(Action::why_pod(&row.namespace, &row.pod)),
        ))
    };
    let mut latest: Vec<_> = groups.values().filter_map(finding).collect();
    latest.sort_by_key(|(time, _)| *time);
    latest.into_iter().rev().map(|(_, it)| it).collect()
}

/// The pod's end unless that was routine, and its OOM kills, each as a clause after its name.
fn disruptions(row: &StayRow, timeline: &Timeline) -> Vec<(Cause, Timestamp, String)> {
    use Cause::{Completed, Deleted, OomKilled, Rollout, ScaledDown, Unknown};
    let (span, mut found) = (timeline.span, Vec::new());
    if let Some((cause, summary)) = row.cause.zip(row.summary.clone())
        && !matches!(cause, Rollout | ScaledDown | Completed | Deleted | Unknown)
    {
        found.push((cause, row.to.unwrap_or(span.to), summary));
    }
    for kill in row
        .oom_kills
        .iter()
        .filter(|_| row.cause != Some(OomKilled))
    {
        let time = timeline.clock.brief(kill.time, timeline.context());
        let what = format!("had its container {} OOM-killed at {time}", kill.container);
        found.push((OomKilled, kill.time, what));
    }
    found.retain(|(_, time, _)| span.contains(*time));
    found
}

fn notes(timeline: &Timeline) -> Vec<String> {
    let Some(at) = timeline.at.as_ref().map(|at| at.time) else {
        return Vec::new();
    };
    let is_unseen = timeline.gaps.iter().any(|gap| gap.from < at && at < gap.to)
        || timeline.covered.is_none_or(|covered| at < covered.from);
    let unseen =
        "nothing was watching at that moment, so pods that have gone since may be missing.";
    let may_have_left = |row: &&StayRow| {
        let is_last_gap = |gap: &Gap| gap.from < at && row.to.is_some_and(|to| to <= gap.to);
        row.to_uncertain && timeline.gaps.iter().any(is_last_gap)
    };
    let doubtful = timeline.stays.iter().filter(may_have_left).count();
    let doubt = (doubtful > 0).then(|| {
        let pods = count(doubtful, "pod");
        format!("the sums count {pods} that may have left by then, so they may be too high.")
    });
    let unseen = is_unseen.then(|| unseen.to_owned());
    unseen.into_iter().chain(doubt).collect()
}
