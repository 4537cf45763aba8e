//! Who requested the cpu and the memory, and how much of it is idle.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::{legend, percent};
use crate::analysis::holders::{HolderRow, Holders};
use crate::model::text::{count, printable};
use crate::model::units::amount;
use crate::model::{Amount, ResourceName};

/// In pixels, as `page.css` draws it on a desktop. A narrower page squeezes it.
const WHOLE: Area = Area {
    x: 0.0,
    y: 0.0,
    width: 540.0,
    height: 400.0,
};
const TITLE_HEIGHT: f64 = 20.0;
const LETTER_WIDTH: f64 = 6.8;
const MARGIN: f64 = 2.0;
/// In square pixels. Smaller ones are added up into one.
const MIN_NAMESPACE: f64 = 1500.0;
const MIN_WORKLOAD: f64 = 1500.0;
/// However small they are, so that an even cluster is not one box.
const MIN_SHOWN: usize = 12;

#[derive(Clone, Copy, Debug)]
struct Area {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

/// What is neither busy nor idle has no sample.
#[derive(Clone, Default)]
struct Holding {
    name: String,
    full_name: String,
    requests: Amount,
    busy: Amount,
    idle: Amount,
    parts: Vec<Holding>,
}

pub fn draw(holders: &Holders) -> Markup {
    let mut keys = vec![("busy", "In use"), ("idle", "Idle")];
    keys.extend(
        holders
            .groups
            .iter()
            .any(|it| it.unsampled_pods > 0)
            .then_some(("hatched", "No usage sample")),
    );
    html! {
        @if !holders.groups.is_empty() {
            figure.treemaps {
                (legend(&keys))
                div.pair { (map(holders, &ResourceName::Cpu, "CPU")) (map(holders, &ResourceName::Memory, "Memory")) }
                figcaption { "A box is a workload, within its namespace. Its area is what it requests." }
            }
        }
    }
}

impl Holding {
    fn of(row: &HolderRow, resource: &ResourceName) -> Self {
        let figures = row.figures.of(resource);
        let (requests, idle) = (figures.own.requests, figures.idle.unwrap_or(0));
        Self {
            name: row.holder.name.clone(),
            full_name: row.label.clone(),
            requests,
            busy: figures.own.used.unwrap_or(0).min(requests - idle),
            idle,
            parts: Vec::new(),
        }
    }

    fn sum(name: String, parts: &[Self]) -> Self {
        let total = |of: fn(&Self) -> Amount| parts.iter().map(of).sum();
        let (requests, busy, idle) = (
            total(|it| it.requests),
            total(|it| it.busy),
            total(|it| it.idle),
        );
        Self {
            full_name: name.clone(),
            name,
            requests,
            busy,
            idle,
            parts: Vec::new(),
        }
    }

    fn words(&self, resource: &ResourceName) -> String {
        let requested = format!("{} requested", amount(resource, self.requests));
        match self.busy + self.idle {
            0 => requested,
            sampled => {
                let bound = if sampled < self.requests {
                    "at least "
                } else {
                    ""
                };
                format!("{requested}, {bound}{} idle", amount(resource, self.idle))
            }
        }
    }
}

fn map(holders: &Holders, resource: &ResourceName, title: &str) -> Markup {
    let mut namespaces: BTreeMap<&str, Vec<Holding>> = BTreeMap::new();
    for row in holders
        .groups
        .iter()
        .filter(|it| it.figures.of(resource).own.requests > 0)
    {
        namespaces
            .entry(&row.holder.namespace)
            .or_default()
            .push(Holding::of(row, resource));
    }
    let namespace = |(name, parts): (&str, Vec<Holding>)| Holding {
        parts: parts.clone(),
        ..Holding::sum(name.to_owned(), &parts)
    };
    let namespaces = Vec::from_iter(namespaces.into_iter().map(namespace));
    let all = Holding::sum(String::new(), &namespaces).words(resource);
    html! {
        div {
            p.place { b { (title) } small { (all) } }
            svg role="img" aria-label={ (title) " by workload: " (all) ". The table below has each figure." } {
                @for (namespace, area) in tiles(namespaces, WHOLE, (MIN_NAMESPACE, MIN_SHOWN), "namespace") {
                    (frame(namespace, area.inset(), resource))
                }
            }
        }
    }
}

fn frame(namespace: Holding, area: Area, resource: &ResourceName) -> Markup {
    let has_room = area.height > 2.5 * TITLE_HEIGHT && area.width > 3.0 * TITLE_HEIGHT;
    let inner = Area {
        y: area.y + TITLE_HEIGHT,
        height: area.height - TITLE_HEIGHT,
        ..area
    };
    let workloads = has_room.then(|| {
        tiles(
            namespace.parts.clone(),
            inner,
            (MIN_WORKLOAD, 1),
            "workload",
        )
    });
    let Some(workloads) = workloads.filter(|it| !it.is_empty()) else {
        return tile(&namespace, area, resource);
    };
    let name = printable(&namespace.name);
    html! {
        (Area { height: TITLE_HEIGHT, ..area }.holding(html! {
            title { (name) ": " (namespace.words(resource)) }
            rect.frame width="100%" height="100%" {}
            text.framed x="5" y="14" { (area.label(&namespace.name)) }
        }))
        @for (workload, area) in workloads { (tile(&workload, area, resource)) }
    }
}

/// It fills from the bottom: what is in use, what has no sample, and what is idle.
fn tile(holding: &Holding, area: Area, resource: &ResourceName) -> Markup {
    let part = |amount: Amount| percent(amount as f64 / holding.requests as f64);
    let unknown = holding.requests - holding.busy - holding.idle;
    area.holding(html! {
        title { (printable(&holding.full_name)) ": " (holding.words(resource)) }
        rect.idle width="100%" height="100%" {}
        rect.busy y=(part(holding.idle + unknown)) width="100%" height=(part(holding.busy)) {}
        @if unknown > 0 {
            rect.track y=(part(holding.idle)) width="100%" height=(part(unknown)) {}
            rect.hatched y=(part(holding.idle)) width="100%" height=(part(unknown)) {}
        }
        rect.edge width="100%" height="100%" {}
        @if area.width > 44.0 && area.height > 20.0 {
            text x="5" y="15" { (area.label(&holding.name)) }
            @if area.height > 36.0 { text.figure x="5" y="30" { (amount(resource, holding.requests)) } }
        }
    })
}

/// The largest first, and the small ones as one. `least` is an area, and a number that is exempt.
fn tiles(
    mut all: Vec<Holding>,
    area: Area,
    least: (f64, usize),
    noun: &str,
) -> Vec<(Holding, Area)> {
    all.sort_by_key(|it| std::cmp::Reverse(it.requests));
    let scale = area.width * area.height / all.iter().map(|it| it.requests).sum::<Amount>() as f64;
    let large = all
        .iter()
        .filter(|it| it.requests as f64 * scale >= least.0)
        .count()
        .max(least.1);
    if all.len() > large + 1 {
        let rest = all.split_off(large);
        let sum = Holding::sum(count(rest.len(), &format!("more {noun}")), &rest);
        all.push(Holding {
            name: format!("{} more", rest.len()),
            ..sum
        });
        all.sort_by_key(|it| std::cmp::Reverse(it.requests));
    }
    let sizes = Vec::from_iter(all.iter().map(|it| it.requests as f64 * scale));
    all.into_iter().zip(squarify(&sizes, area)).collect()
}

/// Bruls, Huizing and van Wijk's squarified layout: a row along the shorter side takes more boxes
/// for as long as that makes its worst one more like a square.
fn squarify(mut sizes: &[f64], mut free: Area) -> Vec<Area> {
    let mut areas = Vec::new();
    while !sizes.is_empty() {
        let side = free.width.min(free.height);
        let depth = |length: usize| sizes[..length].iter().sum::<f64>() / side;
        let worst = |length: usize| {
            let ratios = sizes[..length]
                .iter()
                .map(|size| size / depth(length).powi(2));
            ratios.map(|it| it.max(1.0 / it)).fold(0.0, f64::max)
        };
        let length = (1..sizes.len())
            .find(|it| worst(it + 1) > worst(*it))
            .unwrap_or(sizes.len());
        let (depth, is_column, mut along) = (depth(length), free.width >= free.height, 0.0);
        for reach in sizes[..length].iter().map(|size| size / depth) {
            areas.push(match is_column {
                true => Area {
                    y: free.y + along,
                    width: depth,
                    height: reach,
                    ..free
                },
                false => Area {
                    x: free.x + along,
                    width: reach,
                    height: depth,
                    ..free
                },
            });
            along += reach;
        }
        free = match is_column {
            true => Area {
                x: free.x + depth,
                width: free.width - depth,
                ..free
            },
            false => Area {
                y: free.y + depth,
                height: free.height - depth,
                ..free
            },
        };
        sizes = &sizes[length..];
    }
    areas
}

impl Area {
    fn inset(self) -> Self {
        let [across, down] = [self.width, self.height].map(|it| MARGIN.min(it / 4.0));
        Self {
            x: self.x + across,
            y: self.y + down,
            width: self.width - 2.0 * across,
            height: self.height - 2.0 * down,
        }
    }

    /// The box cuts off what a wide font or a narrow page still leaves too long.
    fn label(self, name: &str) -> String {
        let (name, most) = (printable(name), (self.width / LETTER_WIDTH) as usize);
        match name.chars().count() < most {
            true => name.into_owned(),
            false => name
                .chars()
                .take(most.saturating_sub(2))
                .chain(['…'])
                .collect(),
        }
    }

    /// A nested `svg` cuts off the text that does not fit it.
    fn holding(self, content: Markup) -> Markup {
        let [x, width] = [self.x, self.width].map(|it| percent(it / WHOLE.width));
        let [y, height] = [self.y, self.height].map(|it| percent(it / WHOLE.height));
        html! { svg x=(x) y=(y) width=(width) height=(height) { (content) } }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn boxes_have_their_share_of_the_area_and_do_not_overlap(requests in prop::collection::vec(1..100_000_i128, 1..60)) {
            let total: Amount = requests.iter().sum();
            let all = requests.into_iter().map(|requests| Holding { requests, ..Holding::default() });
            let tiles = tiles(all.collect(), WHOLE, (MIN_WORKLOAD, 1), "workload");
            prop_assert_eq!(tiles.iter().map(|it| it.0.requests).sum::<Amount>(), total);
            let overlap = |one: &Area, other: &Area| {
                let across = (one.x + one.width).min(other.x + other.width) - one.x.max(other.x);
                let down = (one.y + one.height).min(other.y + other.height) - one.y.max(other.y);
                across.max(0.0) * down.max(0.0)
            };
            for (at, (holding, area)) in tiles.iter().enumerate() {
                let share = holding.requests as f64 / total as f64 * WHOLE.width * WHOLE.height;
                prop_assert!((overlap(area, &WHOLE) - share).abs() < 0.01);
                prop_assert!(tiles[..at].iter().all(|other| overlap(area, &other.1) < 0.01));
            }
        }
    }
}
