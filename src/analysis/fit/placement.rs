//! Places replicas until no more fit.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::subject::Wanted;
use crate::analysis::scheduler::{Cluster, PodFilter};

/// Bounds the work when nodes claim absurd room. The largest real cluster needs a twentieth of it.
const MAX_STEPS: usize = 20_000_000;

/// The nodes that replicas may use, and how many each may take.
pub(super) struct Scope {
    pub nodes: Vec<usize>,
    per_node: usize,
    pub wanted: usize,
}

pub(super) struct Filled<'a> {
    /// With the replicas placed.
    pub attempt: PodFilter<'a>,
    pub replicas: usize,
    /// Another order of placement could give another count.
    pub is_estimate: bool,
}

impl Scope {
    pub fn new(cluster: &Cluster, attempt: &PodFilter, wanted: &Wanted) -> Self {
        let all = 0..cluster.nodes().len();
        match wanted {
            Wanted::Replicas(wanted) => Self {
                nodes: all.collect(),
                per_node: usize::MAX,
                wanted: *wanted,
            },
            Wanted::EachNode { except } => {
                let lacks_one = |node: &usize| {
                    attempt.is_eligible(*node) && !except.contains(cluster.nodes()[*node].name())
                };
                let nodes: Vec<usize> = all.filter(lacks_one).collect();
                Self {
                    wanted: nodes.len(),
                    nodes,
                    per_node: 1,
                }
            }
        }
    }

    pub fn includes(&self, node: usize) -> bool {
        self.nodes.binary_search(&node).is_ok()
    }

    /// False once a node has the one pod that a DaemonSet wants there.
    pub fn has_place_left(&self, attempt: &PodFilter, node: usize) -> bool {
        attempt.placed()[node] < self.per_node
    }

    /// Goes round the nodes, roomiest first, as the scheduler's default scoring tends to.
    pub fn fill<'a>(&self, start: &PodFilter<'a>, most: usize) -> Filled<'a> {
        let (mut attempt, mut open) = (start.clone(), self.open_nodes(start));
        let one_at_a_time = start.replicas_interact();
        let (mut replicas, mut steps) = (0, 0);
        while replicas < most && !open.is_empty() && steps < MAX_STEPS {
            let before = replicas;
            let share = ((most - replicas) / open.len()).max(1);
            for (node, left) in &mut open {
                if replicas < most && attempt.neighbours_allow(*node) {
                    let batch = if one_at_a_time { 1 } else { share.min(*left) };
                    attempt.place(*node, batch);
                    (*left, replicas) = (*left - batch, replicas + batch);
                }
            }
            steps += open.len();
            open.retain(|(_, left)| *left > 0 && replicas > before);
        }
        Filled {
            attempt,
            replicas,
            is_estimate: replicas > 0 && start.order_matters() || steps >= MAX_STEPS,
        }
    }

    /// Domains take turns in this order, so that a spread rule lets a whole round through.
    fn open_nodes(&self, attempt: &PodFilter) -> Vec<(usize, usize)> {
        let capacities = (self.nodes.iter()).map(|node| (*node, attempt.capacity(*node)));
        let mut open: Vec<_> = capacities.filter(|(_, room)| *room > 0).collect();
        open.sort_by_key(|(_, room)| Reverse(*room));
        if let Some(domains) = attempt.ties().into_iter().min_by_key(|it| it.count()) {
            let mut turns: HashMap<Option<usize>, usize> = HashMap::new();
            open.sort_by_cached_key(|(node, _)| {
                let turn = turns.entry(domains.of(*node)).or_default();
                *turn += 1;
                *turn
            });
        }
        let capped = |(node, room): (usize, usize)| (node, room.min(self.per_node));
        open.into_iter().map(capped).collect()
    }
}
