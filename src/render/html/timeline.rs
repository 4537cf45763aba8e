//! What changed, a lane for each kind, under the nodes' usage.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use maud::{Markup, html};

use super::percent;
use crate::analysis::history::changes::{Change, ChangeKind, Changes, ClusterUsage};
use crate::model::ResourceName::{self, Cpu, Memory};
use crate::model::text::printable;

const MAX_TICKS: i64 = 8;
/// In minutes.
const TICK_STEPS: [i64; 14] = [
    1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10_080,
];
/// More lines through the usage than this would hide it.
const MAX_GUIDES: usize = 12;
/// Changes that start and end within one such part of the time share a mark.
const SLOTS: f64 = 500.0;

struct Axis<'a>(&'a Changes);

pub fn draw(changes: &Changes) -> Markup {
    let axis = Axis(changes);
    let mut lanes: BTreeMap<ChangeKind, Vec<&Change>> = BTreeMap::new();
    changes
        .changes
        .iter()
        .for_each(|it| lanes.entry(it.kind).or_default().push(it));
    html! {
        @if !lanes.is_empty() || !changes.usage.is_empty() {
            figure.timeline {
                @if !changes.usage.is_empty() { (axis.usage()) }
                @for (kind, changes) in lanes {
                    span.lane { (title(kind)) " " small { (changes.len()) } }
                    svg.lane aria-hidden="true" { (axis.backdrop()) (axis.marks(&changes)) }
                }
                span {}
                svg.axis aria-hidden="true" {
                    @for (time, label) in axis.ticks() { text x=(percent(axis.at(time))) y="14" { (label) } }
                }
                @if changes.usage.is_empty() {
                    figcaption { "Usage over time needs kres record or Prometheus, and none was found for this time." }
                }
                @if !changes.gaps.is_empty() { figcaption { "Nothing was recorded in the hatched stretches." } }
            }
        }
    }
}

fn title(kind: ChangeKind) -> &'static str {
    match kind {
        ChangeKind::NodesNotReady => "Nodes NotReady",
        ChangeKind::NodePressure => "Node pressure",
        ChangeKind::NodeOutOfMemory => "Node out of memory",
        ChangeKind::NodesRebooted => "Reboots",
        ChangeKind::OomKills => "OOM kills",
        ChangeKind::Evictions => "Evictions",
        ChangeKind::Preemptions => "Preemptions",
        ChangeKind::NodesCordoned => "Cordons and drains",
        ChangeKind::NodesRemoved => "Nodes removed",
        ChangeKind::NodesJoined => "Nodes joined",
        ChangeKind::Rollout => "Rollouts",
    }
}

impl Axis<'_> {
    /// From 0 to 1.
    fn at(&self, time: Timestamp) -> f64 {
        let span = self.0.span;
        let [part, whole] = [time, span.to].map(|it| it.duration_since(span.from).as_secs_f64());
        (part / whole.max(1.0)).clamp(0.0, 1.0)
    }

    /// At round times of the reader's clock, and clear of the ends.
    fn ticks(&self) -> Vec<(Timestamp, String)> {
        let Changes { span, clock, .. } = self.0;
        let least = span.to.duration_since(span.from).as_mins() / MAX_TICKS;
        let minutes = TICK_STEPS
            .into_iter()
            .find(|it| *it > least)
            .unwrap_or((least / 1440 + 1) * 1440);
        let (step, offset) = (
            minutes * 60,
            i64::from(clock.zone.to_offset(span.from).seconds()),
        );
        let first = ((span.from.as_second() + offset) / step + 1) * step - offset;
        let seconds = (first..span.to.as_second()).step_by(step as usize);
        let times = seconds.filter_map(|it| Timestamp::from_second(it).ok());
        let format = if minutes >= 1440 { "%b %d" } else { "%R" };
        let times = times.filter(|it| (0.03..0.97).contains(&self.at(*it)));
        times.map(|it| (it, clock.format(it, format))).collect()
    }

    fn upright(&self, class: &str, time: Timestamp) -> Markup {
        let x = percent(self.at(time));
        html! { line class=(class) x1=(x) x2=(x) y2="100%" {} }
    }

    fn backdrop(&self) -> Markup {
        let stretches = self
            .0
            .gaps
            .iter()
            .map(|it| (self.at(it.from), self.at(it.to)));
        html! {
            @for (time, _) in self.ticks() { (self.upright("grid", time)) }
            @for (from, to) in stretches.filter(|(from, to)| to - from > 1.0 / SLOTS) {
                rect.hatched x=(percent(from)) width=(percent(to - from)) height="100%" {}
            }
        }
    }

    fn marks(&self, changes: &[&Change]) -> Markup {
        let mut taken = HashSet::new();
        html! {
            @for change in changes {
                @let (from, to) = (self.at(change.from), if change.ongoing { 1.0 } else { self.at(change.to.unwrap_or(change.from)) });
                @if taken.insert([from, to].map(|it| (it * SLOTS) as i64)) {
                    g class=(if change.kind.is_harm() { "harm" } else { "routine" }) {
                        title { (self.0.clock.brief(change.from, self.0.span)) " " (printable(&change.summary)) }
                        rect x=(percent(from)) y="35%" width=(percent(to - from)) height="30%" {}
                        circle cx=(percent(from)) cy="50%" r="5" {}
                    }
                }
            }
        }
    }

    fn usage(&self) -> Markup {
        let Changes { usage, changes, .. } = self.0;
        let harms = Vec::from_iter(changes.iter().filter(|it| it.kind.is_harm()));
        let sampled = || usage.iter().map(|it| it.nodes);
        let nodes = match (sampled().min().unwrap_or(0), sampled().max().unwrap_or(0)) {
            (1, 1) => "the 1 node".to_owned(),
            (least, most) if least == most => format!("the {most} nodes"),
            (least, most) => format!("the {least} to {most} nodes"),
        };
        html! {
            span.lane.usage {
                span { "Usage " small { "of " (nodes) " with samples" } }
                @for (resource, name) in [(&Cpu, "CPU"), (&Memory, "Memory")] {
                    @let peak = usage.iter().filter_map(|it| share(it, resource)).reduce(f64::max);
                    @if let Some(peak) = peak {
                        span.key {
                            svg aria-hidden="true" { line class=(resource) x2="100%" y1="50%" y2="50%" {} }
                            (name) " " small { (format!("peak {:.0}%", peak * 100.0)) }
                        }
                    }
                }
            }
            svg.usage role="img" aria-label="Usage of cpu and memory over time, as a share of what is allocatable" {
                (self.backdrop())
                @if harms.len() <= MAX_GUIDES { @for it in harms { (self.upright("guide", it.from)) } }
                svg viewBox="0 0 1000 100" preserveAspectRatio="none" {
                    @for resource in [&Cpu, &Memory] { path class=(resource) d=(self.curve(resource)) {} }
                }
                @for (y, label) in [("0%", "100%"), ("50%", "50%")] {
                    line.grid x2="100%" y1=(y) y2=(y) {}
                    text x="3" y=(y) dy="13" { (label) }
                }
            }
        }
    }

    /// It breaks at a gap in the record. A lone sample is a dot.
    fn curve(&self, resource: &ResourceName) -> String {
        let (mut path, mut last) = (String::new(), None);
        for sample in &self.0.usage {
            let Some(share) = share(sample, resource) else {
                continue;
            };
            let is_unbroken = |last: Timestamp| {
                let long = self
                    .0
                    .gaps
                    .iter()
                    .filter(|it| self.at(it.to) - self.at(it.from) > 0.05);
                long.into_iter()
                    .all(|gap| gap.to <= last || sample.time <= gap.from)
            };
            let point = format!(
                "{:.1} {:.1}",
                self.at(sample.time) * 1000.0,
                100.0 - share.min(1.0) * 100.0
            );
            path += &match last.replace(sample.time).is_some_and(is_unbroken) {
                true => format!("L{point}"),
                false => format!("M{point}h0"),
            };
        }
        path
    }
}

fn share(sample: &ClusterUsage, resource: &ResourceName) -> Option<f64> {
    Some(sample.used.of(resource)? as f64 / sample.allocatable.of(resource)? as f64)
}
