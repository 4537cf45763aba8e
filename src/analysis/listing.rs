//! What the node, pod and group tables have in common: their columns, order and length.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::model::text::count;
use crate::model::units::Share;
use crate::model::{Amount, ResourceName};

#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub sort: Option<SortKey>,
    pub top: Option<usize>,
    pub resources: ExtraResources,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortKey {
    Cpu,
    Mem,
    Name,
    CpuUsed,
    MemUsed,
    CpuShare,
    MemShare,
}

impl SortKey {
    pub const ALL: [Self; 7] = [
        Self::Cpu,
        Self::Mem,
        Self::Name,
        Self::CpuUsed,
        Self::MemUsed,
        Self::CpuShare,
        Self::MemShare,
    ];
}

/// Resources to show beside cpu and memory.
#[derive(Clone, Debug, Default)]
pub struct ExtraResources {
    pub named: Vec<ResourceName>,
    pub all: bool,
}

impl ExtraResources {
    /// `present` is what the rows have, and is looked at only for `all`.
    pub fn choose<'a>(
        &self,
        present: impl Iterator<Item = &'a ResourceName>,
    ) -> BTreeSet<ResourceName> {
        let mut chosen: BTreeSet<_> = self.named.iter().cloned().collect();
        if self.all {
            chosen.extend(present.cloned());
        }
        chosen.retain(|name| !matches!(name, ResourceName::Cpu | ResourceName::Memory));
        chosen
    }
}

/// One figure for cpu, one for memory, and one for each other resource that was asked for.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PerResource<T> {
    pub cpu: T,
    pub memory: T,
    pub resources: BTreeMap<ResourceName, T>,
}

impl<T> PerResource<T> {
    pub fn new(extras: &BTreeSet<ResourceName>, figure: impl Fn(&ResourceName) -> T) -> Self {
        Self {
            cpu: figure(&ResourceName::Cpu),
            memory: figure(&ResourceName::Memory),
            resources: extras
                .iter()
                .map(|name| (name.clone(), figure(name)))
                .collect(),
        }
    }

    /// Cpu, memory, then the others.
    pub fn iter(&self) -> impl Iterator<Item = (&ResourceName, &T)> {
        [
            (&ResourceName::Cpu, &self.cpu),
            (&ResourceName::Memory, &self.memory),
        ]
        .into_iter()
        .chain(&self.resources)
    }

    /// Panics for a resource that the row was not built with.
    pub fn of(&self, resource: &ResourceName) -> &T {
        match resource {
            ResourceName::Cpu => &self.cpu,
            ResourceName::Memory => &self.memory,
            other => &self.resources[other],
        }
    }
}

/// The figures that a row can be sorted by.
pub struct SortFigures {
    pub requests: Amount,
    pub used: Option<Amount>,
    /// `None` for a row that has no size of its own. Such rows compare by amount.
    pub allocatable: Option<Amount>,
}

pub trait Sortable {
    fn label(&self) -> String;
    fn rank(&self, resource: &ResourceName) -> SortFigures;
}

impl Listing {
    /// Highest first and unknown last. Ties keep the source's order.
    pub fn sort<R: Sortable>(&self, rows: &mut [R]) {
        let Some(key) = self.sort else { return };
        let resource = match key {
            SortKey::Name => return rows.sort_by_cached_key(R::label),
            SortKey::Cpu | SortKey::CpuUsed | SortKey::CpuShare => ResourceName::Cpu,
            SortKey::Mem | SortKey::MemUsed | SortKey::MemShare => ResourceName::Memory,
        };
        rows.sort_by_cached_key(|row| {
            let SortFigures {
                requests,
                used,
                allocatable,
            } = row.rank(&resource);
            Reverse(match key {
                SortKey::CpuUsed | SortKey::MemUsed => used.and_then(|used| Share::new(used, 1)),
                SortKey::CpuShare | SortKey::MemShare => {
                    Share::new(requests, allocatable.unwrap_or(1))
                }
                _ => Share::new(requests, 1),
            })
        });
    }

    /// Applies `--top`, and returns how many rows that left out.
    pub fn cut<R>(&self, rows: &mut Vec<R>, noun: &str, notes: &mut Vec<String>) -> usize {
        let omitted = self.top.map_or(0, |top| rows.len().saturating_sub(top));
        rows.truncate(rows.len() - omitted);
        if omitted > 0 {
            notes.push(format!(
                "{} left out by --top.",
                count(omitted, &format!("more {noun}"))
            ));
        }
        omitted
    }
}
