//! When the kubelet would start to evict for memory. Follows `pkg/kubelet/eviction/helpers.go`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::NodeFacts;
use super::usage::{DEFAULT_MEMORY_THRESHOLD, Split};
use crate::model::Amount;
use crate::model::kubelet::threshold;

const SIGNAL: &str = "memory.available";

#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct EvictionThreshold {
    /// The kubelet evicts when less memory than this is available. `None` if it never does.
    pub threshold: Option<Amount>,
    /// A soft threshold has to be crossed for a grace period first.
    pub soft: bool,
    /// How much more memory can be used until then.
    pub room: Option<Amount>,
}

/// Memory that the kubelet watches: the node's, or that of the cgroup of all pods.
#[derive(Clone, Copy)]
struct Pool {
    /// What a threshold in percent is taken of.
    capacity: Amount,
    available: Option<Amount>,
}

impl EvictionThreshold {
    /// The threshold that will be crossed first.
    pub(super) fn new(facts: &NodeFacts, memory: &Split) -> Self {
        let stated = |signals: &BTreeMap<String, String>, pool: Pool| {
            threshold(signals.get(SIGNAL)?, pool.capacity)
        };
        let hard = |pool: Pool| match facts.config {
            Some(config) => Some(Self::at(stated(&config.eviction_hard, pool)?, pool)),
            None => Some(Self::at(DEFAULT_MEMORY_THRESHOLD, pool)),
        };
        let soft = |pool: Pool| {
            Some(Self {
                soft: true,
                ..Self::at(stated(&facts.config?.eviction_soft, pool)?, pool)
            })
        };
        let node = Pool::of_node(facts, memory);
        // Only the hard threshold applies to the pods' cgroup too.
        let pods = Pool::of_pods(facts, memory).filter(|_| node.available.is_some());
        let all = [hard(node), pods.and_then(hard), soft(node)];
        let all = all.into_iter().flatten();
        let first = match node.available {
            Some(_) => all.min_by_key(|it| it.room),
            None => all.max_by_key(|it| (it.threshold, !it.soft)),
        };
        first.unwrap_or_default()
    }

    fn at(threshold: Amount, pool: Pool) -> Self {
        Self {
            threshold: Some(threshold),
            soft: false,
            room: (pool.available).map(|available| (available - threshold).max(0)),
        }
    }
}

impl Pool {
    fn of_node(facts: &NodeFacts, memory: &Split) -> Self {
        let stated = facts.summary.and_then(|it| it.node.memory.available_bytes);
        Self {
            capacity: memory.capacity,
            available: (stated.map(Amount::from))
                .or(memory.used.map(|used| memory.capacity - used)),
        }
    }

    /// Its limit leaves out what is reserved. `None` if it has no limit, or its usage is not known.
    fn of_pods(facts: &NodeFacts, memory: &Split) -> Option<Self> {
        let enforced = facts.config.map(|it| &it.enforce_node_allocatable);
        let is_limited = enforced.is_none_or(|all| all.iter().any(|it| it == "pods"));
        let used = memory.pods.filter(|_| is_limited)?;
        let stated = (facts.summary).and_then(|it| it.node.group("pods")?.memory.available_bytes);
        let available = stated.map_or(memory.capacity - memory.reserved - used, Amount::from);
        Some(Self {
            capacity: available + used,
            available: Some(available),
        })
    }
}
