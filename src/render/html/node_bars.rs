//! Every node's requests beside its usage, by zone and pool.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::{legend, percent};
use crate::analysis::nodes::{Figures, NodeRow, Nodes};
use crate::model::Amount;
use crate::model::ResourceName::{self, Cpu, Memory};
use crate::model::text::{count, printable};
use crate::model::units::Share;

/// With more nodes than this, each is a column and not a row.
const MAX_ROWS: usize = 24;
/// All groups have the same scale, but a group is never squeezed to leave room for more columns than this.
const MAX_SHARED_SLOTS: usize = 200;
/// More columns than this are too thin to have gaps between them.
const MAX_SPACED: usize = 120;

pub fn draw(nodes: &Nodes) -> Markup {
    let mut groups: BTreeMap<_, Vec<&NodeRow>> = BTreeMap::new();
    for node in &nodes.nodes {
        groups
            .entry((&node.zone, &node.pool))
            .or_default()
            .push(node);
    }
    let mut keys = vec![
        ("requested", "Requested"),
        ("used", "Used"),
        ("track", "Allocatable"),
    ];
    keys.extend(
        nodes
            .nodes
            .iter()
            .any(is_down)
            .then_some(("hatched", "NotReady")),
    );
    let slots = groups
        .values()
        .map(Vec::len)
        .fold(0, usize::max)
        .clamp(MAX_ROWS / 2, MAX_SHARED_SLOTS);
    let is_many = nodes.nodes.len() > MAX_ROWS;
    html! {
        @if !groups.is_empty() {
            figure.nodes {
                (legend(&keys))
                div.row.titles aria-hidden="true" { span {} span { "CPU" } span { "Memory" } }
                @for ((zone, pool), members) in groups {
                    @let place = place(zone.as_deref(), pool.as_deref(), members.len());
                    @if is_many {
                        div.row.many {
                            span.name { (place) (down(&members)) }
                            (strip(&members, &Cpu, slots)) (strip(&members, &Memory, slots))
                        }
                    } @else {
                        p.place { (place) }
                        @for node in members { (row(node)) }
                    }
                }
                @if is_many { figcaption { "Each column is a node, the most requested first." } }
            }
        }
    }
}

fn place(zone: Option<&str>, pool: Option<&str>, nodes: usize) -> Markup {
    let nodes = count(nodes, "node");
    let (title, rest) = match (zone, pool) {
        (Some(zone), Some(pool)) => (zone.to_owned(), format!("pool {pool}, {nodes}")),
        (Some(zone), None) => (zone.to_owned(), nodes),
        (None, Some(pool)) => (format!("Pool {pool}"), nodes),
        (None, None) => ("No zone or pool".to_owned(), nodes),
    };
    html! { b { (printable(&title)) } " " small { (printable(&rest)) } }
}

fn is_down(node: &NodeRow) -> bool {
    node.ready == Some(false)
}

fn down(nodes: &[&NodeRow]) -> Markup {
    let number = nodes.iter().filter(|it| is_down(it)).count();
    html! { @if number > 0 { span.badge.trouble { (number) " NotReady" } } }
}

fn fraction(part: Amount, figures: Figures) -> f64 {
    (part as f64 / figures.allocatable.max(1) as f64).min(1.0)
}

/// Such as `45% requested, 31% used`. Usage is a share of the nodes that have a sample.
fn shares(nodes: &[&NodeRow], resource: &ResourceName) -> String {
    let share = |part: fn(&Figures) -> Option<Amount>| {
        let figures = nodes.iter().map(|it| it.figures.of(resource));
        let known = figures.filter_map(|it| Some((part(&it)?, it.allocatable)));
        let (part, whole) = known.fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        Share::new(part, whole).map(Share::percent)
    };
    let used =
        share(|it| it.own.used).map_or("usage unknown".to_owned(), |it| format!("{it}% used"));
    match share(|it| Some(it.own.requests)) {
        Some(requested) => format!("{requested}% requested, {used}"),
        None => "none allocatable".to_owned(),
    }
}

fn row(node: &NodeRow) -> Markup {
    html! {
        div.row data-node=(printable(&node.name)) {
            span.name {
                span { (printable(&node.name)) }
                @if is_down(node) { span.badge.trouble { "NotReady" } }
                @if node.cordoned { span.badge { "Cordoned" } }
                @for it in &node.pressure { span.badge.warning { (printable(it)) } }
            }
            @for resource in [&Cpu, &Memory] {
                @let figures = node.figures.of(resource);
                div.bar {
                    svg aria-hidden="true" {
                        rect.track width="100%" height="100%" {}
                        rect.requested width=(percent(fraction(figures.own.requests, figures))) height="100%" {}
                        @if let Some(used) = figures.own.used {
                            rect.used y="30%" width=(percent(fraction(used, figures))) height="40%" {}
                        }
                        @if is_down(node) { rect.hatched width="100%" height="100%" {} }
                    }
                    small { span.resource { (resource) " " } (shares(&[node], resource)) }
                }
            }
        }
    }
}

/// A column for each node. Those that are down come last, under one patch of hatching.
fn strip(nodes: &[&NodeRow], resource: &ResourceName, slots: usize) -> Markup {
    let mut columns = Vec::from_iter(nodes.iter().map(|it| (*it, it.figures.of(resource))));
    columns.sort_by_key(|(node, it)| {
        (
            is_down(node),
            std::cmp::Reverse((Share::new(it.own.requests, it.allocatable), it.own.used)),
        )
    });
    let (slots, is_spaced) = (columns.len().max(slots), slots <= MAX_SPACED);
    let path = |part: fn(Figures) -> Option<Amount>, inset: f64| {
        let column = |(at, (_, figures)): (usize, &(_, Figures))| {
            let height = fraction(part(*figures)?, *figures) * 100.0;
            Some(format!(
                "M{:.2} 100v-{height:.1}h{:.2}V100z",
                at as f64 + inset,
                1.0 - 2.0 * inset
            ))
        };
        String::from_iter(columns.iter().enumerate().filter_map(column))
    };
    let [wide, narrow] = if is_spaced { [0.06, 0.3] } else { [0.0, 0.0] };
    let up = columns.iter().filter(|it| !is_down(it.0)).count();
    let across = |number: usize| percent(number as f64 / slots as f64);
    html! {
        div.bar {
            svg aria-hidden="true" {
                svg viewBox={ "0 0 " (slots) " 100" } preserveAspectRatio="none" {
                    path.track d=(path(|it| Some(it.allocatable), wide)) {}
                    path.requested d=(path(|it| Some(it.own.requests), wide)) {}
                    path.used.dense[!is_spaced] d=(path(|it| it.own.used, narrow)) {}
                    @for (at, (node, _)) in columns.iter().enumerate() {
                        @let name = printable(&node.name);
                        rect.target x=(at) width="1" height="100" data-node=(name) {
                            title { (name) ": " (shares(&[node], resource)) }
                        }
                    }
                }
                @if up < columns.len() { rect.hatched x=(across(up)) width=(across(columns.len() - up)) height="100%" {} }
            }
            small { span.resource { (resource) " " } (shares(nodes, resource)) }
        }
    }
}
