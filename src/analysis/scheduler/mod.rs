//! The default scheduler: its filters, in its order and with its words, its scores and its preemption.
//!
//! Fold pods into an [`Occupancy`], join it with the nodes in a [`Cluster`], and ask a
//! [`PodFilter`] for each node's verdict on one pod. The upstream files that these modules name are
//! under `pkg/scheduler/framework/plugins/`, unless their path starts with `pkg/`.

mod affinity;
mod arrival;
mod bounds;
mod budgets;
mod cache;
mod changes;
mod cluster;
mod domains;
mod filter;
mod index;
mod nearest;
mod node_rules;
mod occupancy;
mod packing;
mod ports;
mod preemption;
mod reason;
mod remedy;
mod score;
mod search;
mod spread;
mod storage;
mod term;
#[cfg(test)]
pub mod tests;
mod unchecked;
mod volumes;

pub use self::affinity::companions;
pub use self::arrival::Arrival;
pub use self::bounds::Bounds;
pub use self::budgets::Budgets;
pub use self::cluster::{Cluster, Fate};
pub use self::filter::{PodFilter, blocker};
pub use self::nearest::Miss;
pub use self::node_rules::{is_tolerated, patience_with_lost_node};
pub use self::occupancy::{Occupancy, PodId, Presence, Shape, named_claims};
pub use self::preemption::Preemption;
pub use self::reason::{Reason, Shortfall, group_by_verdict, summarize};
pub use self::remedy::RefusedBy;
pub use self::search::{Sample, Search};
pub use self::storage::Storage;
pub use self::unchecked::{ADDED_AFFINITY, Unchecked};
pub use self::volumes::stranded_volume;
