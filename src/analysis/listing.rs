//! What the node, pod and group tables have in common: their columns, order and length.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::model::ResourceName::{Cpu, Memory};
use crate::model::sampled::Peak;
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
    CpuIdle,
    MemIdle,
    CpuShare,
    MemShare,
}

impl SortKey {
    pub const ALL: [Self; 9] = [
        Self::Cpu,
        Self::Mem,
        Self::Name,
        Self::CpuUsed,
        Self::MemUsed,
        Self::CpuIdle,
        Self::MemIdle,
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
    /// Whether a pod's own figure is needed, beyond its cpu, its memory and its slot.
    pub fn needs_specs(&self) -> bool {
        self.all || (self.named.iter()).any(|it| !matches!(it, Cpu | Memory | ResourceName::Pods))
    }

    /// `present` is what the rows have, and is looked at only for `all`.
    pub fn choose(
        &self,
        present: impl Iterator<Item: Borrow<ResourceName>>,
    ) -> BTreeSet<ResourceName> {
        let mut chosen: BTreeSet<_> = self.named.iter().cloned().collect();
        if self.all {
            chosen.extend(present.map(|name| name.borrow().clone()));
        }
        chosen.retain(|name| !matches!(name, Cpu | Memory));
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
        let others = extras.iter().map(|name| (name.clone(), figure(name)));
        Self {
            cpu: figure(&Cpu),
            memory: figure(&Memory),
            resources: others.collect(),
        }
    }

    /// Cpu, memory, then the others.
    pub fn iter(&self) -> impl Iterator<Item = (&ResourceName, &T)> {
        let usual = [(&Cpu, &self.cpu), (&Memory, &self.memory)];
        usual.into_iter().chain(&self.resources)
    }

    /// The default for a resource that the row was not built with.
    pub fn of(&self, resource: &ResourceName) -> T
    where
        T: Clone + Default,
    {
        match resource {
            Cpu => self.cpu.clone(),
            Memory => self.memory.clone(),
            other => self.resources.get(other).cloned().unwrap_or_default(),
        }
    }
}

/// What every table says of one resource.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Footprint {
    pub requests: Amount,
    pub limits: Amount,
    pub used: Option<Amount>,
    /// For several pods or nodes, the sum of their own peaks.
    #[serde(skip_serializing_if = "Peak::is_unasked")]
    pub peak: Peak,
}

impl Footprint {
    /// What a table shows as usage.
    pub fn shown(&self) -> Option<Amount> {
        self.peak.or_used(self.used)
    }
}

pub trait Sortable {
    fn label(&self) -> String;

    /// With the row's own size. Rows that have none compare by amount.
    fn footprint(&self, resource: &ResourceName) -> (Footprint, Option<Amount>);

    fn idle(&self, resource: &ResourceName) -> Option<Amount> {
        let (own, _) = self.footprint(resource);
        Some((own.requests - own.shown()?).max(0))
    }
}

/// A row's place in a sorted table.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Label(String),
    Share(Reverse<Option<Share>>),
}

impl Listing {
    /// Highest first and unknown last. Ties keep the source's order.
    pub fn sort<R: Sortable>(&self, rows: &mut [R]) {
        self.sort_as(rows, |row| self.rank(row));
    }

    /// For items from which a row is made, and dropped once it has been ranked.
    pub fn sort_as<T>(&self, items: &mut [T], rank: impl Fn(&T) -> Rank) {
        if self.sort.is_some() {
            items.sort_by_cached_key(rank);
        }
    }

    pub fn rank(&self, row: &impl Sortable) -> Rank {
        let (key, resource) = match self.sort {
            None | Some(SortKey::Name) => return Rank::Label(row.label()),
            Some(
                key @ (SortKey::Cpu | SortKey::CpuUsed | SortKey::CpuIdle | SortKey::CpuShare),
            ) => (key, Cpu),
            Some(
                key @ (SortKey::Mem | SortKey::MemUsed | SortKey::MemIdle | SortKey::MemShare),
            ) => (key, Memory),
        };
        let (own, size) = row.footprint(&resource);
        Rank::Share(Reverse(match key {
            SortKey::CpuUsed | SortKey::MemUsed => own.shown().and_then(|used| Share::new(used, 1)),
            SortKey::CpuIdle | SortKey::MemIdle => {
                row.idle(&resource).and_then(|it| Share::new(it, 1))
            }
            SortKey::CpuShare | SortKey::MemShare => Share::new(own.requests, size.unwrap_or(1)),
            _ => Share::new(own.requests, 1),
        }))
    }

    /// Keeps the first `top` rows, and returns how many that left out.
    pub fn cut<R>(&self, rows: &mut Vec<R>) -> usize {
        let omitted = self.top.map_or(0, |top| rows.len().saturating_sub(top));
        rows.truncate(rows.len() - omitted);
        omitted
    }
}
