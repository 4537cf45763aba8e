//! What `why` knows besides the pods.

use super::events::Events;
use crate::analysis::quota::rules::QuotaClock;
use crate::analysis::quota::stuck::KnownNodes;
use crate::analysis::scheduler::{Cluster, Storage};
use crate::model::ResourceQuota;

/// A question reads only what the pods' symptoms call for.
pub struct Facts {
    pub clock: QuotaClock,
    pub events: Events,
    pub nodes: KnownNodes,
    /// `None` when they could not be read.
    pub quotas: Option<Vec<ResourceQuota>>,
    pub sight: SchedulerInputs,
}

/// How much of what the scheduler sees was read.
pub enum SchedulerInputs {
    Cluster(Box<Cluster>),
    /// The nodes were not read, so only claims can be judged.
    Storage(Box<Storage>),
}

impl SchedulerInputs {
    pub(super) fn storage(&self) -> &Storage {
        match self {
            Self::Cluster(cluster) => &cluster.storage,
            Self::Storage(storage) => storage,
        }
    }
}
