//! The figures of one node, and their sum over several.

use std::collections::BTreeSet;

use serde::Serialize;

use super::tally::PodSum;
use crate::analysis::listing::{Footprint, PerResource, Sortable};
use crate::analysis::node_state;
use crate::model::sampled::Peak;
use crate::model::{Amount, Node, ResourceName, Resources};

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NodeRow {
    pub name: String,
    /// From the usual labels of clouds and autoscalers.
    pub zone: Option<String>,
    pub pool: Option<String>,
    #[serde(flatten)]
    pub figures: PerResource<Figures>,
    pub pod_slots: Slots,
    /// `None` when the node has never reported.
    pub ready: Option<bool>,
    pub cordoned: bool,
    /// The node's conditions that are true and should not be.
    pub pressure: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Total {
    pub node_count: usize,
    /// Nodes that `used` leaves out.
    pub unsampled_nodes: usize,
    #[serde(flatten)]
    pub figures: PerResource<Figures>,
    pub pod_slots: Slots,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Figures {
    pub allocatable: Amount,
    #[serde(flatten)]
    pub own: Footprint,
    pub free: Amount,
    /// Some container has no limit, so `limits` is not a ceiling.
    pub unlimited: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Slots {
    pub allocatable: Amount,
    pub used: Amount,
    pub free: Amount,
}

impl Figures {
    fn plus(self, other: Self) -> Self {
        let used = self.own.used.into_iter().chain(other.own.used);
        Self {
            allocatable: self.allocatable + other.allocatable,
            own: Footprint {
                requests: self.own.requests + other.own.requests,
                limits: self.own.limits + other.own.limits,
                used: used.reduce(|sum, used| sum + used),
                peak: self.own.peak.plus(other.own.peak),
            },
            free: self.free + other.free,
            unlimited: self.unlimited || other.unlimited,
        }
    }

    pub fn sized(self) -> (Footprint, Option<Amount>) {
        (self.own, Some(self.allocatable))
    }
}

impl NodeRow {
    /// `peak` is `None` unless peaks were asked for.
    pub(super) fn new(
        node: &Node,
        sum: &PodSum,
        usage: Option<&Resources>,
        peak: Option<Option<&Resources>>,
        extras: &BTreeSet<ResourceName>,
    ) -> Self {
        let offered = node.allocatable();
        let figures = |resource: &ResourceName| Figures {
            allocatable: offered.of(resource),
            own: Footprint {
                requests: sum.requests.of(resource),
                limits: sum.limits.of(resource),
                used: usage.and_then(|usage| usage.get(resource)),
                peak: Peak::new(peak, |peak| peak?.get(resource)),
            },
            free: (offered.of(resource) - sum.requests.of(resource)).max(0),
            unlimited: sum.unlimited.of(resource) > 0,
        };
        let slots = figures(&ResourceName::Pods);
        Self {
            name: node.name().to_owned(),
            zone: node.zone().map(str::to_owned),
            pool: node.pool().map(str::to_owned),
            figures: PerResource::new(extras, figures),
            pod_slots: Slots {
                allocatable: slots.allocatable,
                used: slots.own.requests,
                free: slots.free,
            },
            ready: node.is_ready(),
            cordoned: node.spec.unschedulable,
            pressure: node_state::faults(node),
        }
    }
}

impl Sortable for NodeRow {
    fn label(&self) -> String {
        self.name.clone()
    }

    fn footprint(&self, resource: &ResourceName) -> (Footprint, Option<Amount>) {
        self.figures.of(resource).sized()
    }
}

impl Total {
    pub(super) fn new(rows: &[NodeRow], extras: &BTreeSet<ResourceName>) -> Self {
        let slots = |of: fn(&Slots) -> Amount| rows.iter().map(|row| of(&row.pod_slots)).sum();
        let is_unsampled = |row: &&NodeRow| row.figures.cpu.own.shown().is_none();
        Self {
            node_count: rows.len(),
            unsampled_nodes: rows.iter().filter(is_unsampled).count(),
            figures: PerResource::new(extras, |resource| {
                let figures = rows.iter().map(|row| row.figures.of(resource));
                figures.fold(Figures::default(), Figures::plus)
            }),
            pod_slots: Slots {
                allocatable: slots(|slots| slots.allocatable),
                used: slots(|slots| slots.used),
                free: slots(|slots| slots.free),
            },
        }
    }
}
