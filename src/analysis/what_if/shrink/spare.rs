//! The room that `--survive` keeps: no loss may leave more pods short than it does now.

use std::collections::{BTreeMap, HashMap};

use crate::analysis::what_if::each::groups;
use crate::analysis::what_if::lose::Lose;
use crate::analysis::what_if::world::World;

pub(super) struct Spare {
    /// `None` where each node is lost alone.
    pub label: Option<String>,
    /// Only for the losses that do harm now.
    harm_now: HashMap<String, Harm>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Harm {
    pods_short: usize,
    are_evictions_held: bool,
}

/// A loss that a shrink makes worse.
pub(super) struct Worsened {
    pub subject: String,
    /// A template of which a pod gets no node.
    pub homeless: Option<usize>,
}

impl Spare {
    pub fn new(world: &mut World, label: Option<String>) -> Self {
        let mut spare = Self {
            label,
            harm_now: HashMap::new(),
        };
        for (subject, nodes) in spare.losses(world) {
            let (harm, _) = harm_of(world, nodes);
            spare
                .harm_now
                .extend((harm != Harm::default()).then_some((subject, harm)));
        }
        spare
    }

    pub fn not_survived(&self) -> Vec<String> {
        let mut all = Vec::from_iter(self.harm_now.keys().cloned());
        all.sort_unstable();
        all
    }

    pub fn worsened(&self, shrunk: &mut World) -> Option<Worsened> {
        self.losses(shrunk)
            .into_iter()
            .find_map(|(subject, nodes)| {
                let (harm, homeless) = harm_of(shrunk, nodes);
                let now = self.harm_now.get(&subject).copied().unwrap_or_default();
                let is_worse = harm.pods_short > now.pods_short
                    || harm.are_evictions_held && !now.are_evictions_held;
                is_worse.then_some(Worsened { subject, homeless })
            })
    }

    fn losses(&self, world: &World) -> BTreeMap<String, Vec<usize>> {
        let nodes = world.cluster.nodes();
        groups(
            nodes,
            &Vec::from_iter(0..nodes.len()),
            self.label.as_deref(),
        )
    }
}

fn harm_of(world: &mut World, nodes: Vec<usize>) -> (Harm, Option<usize>) {
    let lost = Lose {
        nodes,
        selector: None,
        is_removed: false,
    }
    .at_once(world);
    let harm = Harm {
        pods_short: lost.workloads.iter().map(|it| it.short).sum(),
        are_evictions_held: lost.own.evictions_held,
    };
    (harm, lost.homeless)
}
