//! What the nodes of one change have in common.

use std::collections::{BTreeMap, BTreeSet};

use super::Change;
use crate::model::Node;
use crate::model::text::{count, join_and};

const MAX_NAMED: usize = 2;

type PlaceOf = fn(&Node) -> Option<&str>;

pub struct Places<'a> {
    nodes: &'a BTreeMap<&'a str, Node>,
    zones: usize,
    pools: usize,
}

impl<'a> Places<'a> {
    pub fn new(nodes: &'a BTreeMap<&'a str, Node>) -> Self {
        let number = |of: PlaceOf| BTreeSet::from_iter(nodes.values().filter_map(of)).len();
        Self {
            nodes,
            zones: number(Node::zone),
            pools: number(Node::pool),
        }
    }

    fn shared(&self, names: &[String], of: PlaceOf) -> Option<String> {
        let mut places = names.iter().map(|it| of(self.nodes.get(it.as_str())?));
        let first = places.next()??;
        places.all(|it| it == Some(first)).then(|| first.to_owned())
    }

    /// Notes the zone and the pool that all of its nodes are in.
    pub fn locate(&self, change: &mut Change) {
        change.zone = self.shared(&change.nodes, Node::zone);
        change.pool = self.shared(&change.nodes, Node::pool);
    }

    /// The names, or such as `9 nodes in zone-b`. The only zone or pool goes without saying.
    pub fn subject(&self, change: &Change) -> String {
        if change.nodes.len() <= MAX_NAMED {
            return join_and(&change.nodes);
        }
        let pool = change
            .pool
            .iter()
            .filter(|_| self.pools > 1)
            .map(|it| format!(" of pool {it}"));
        let zone = change
            .zone
            .iter()
            .filter(|_| self.zones > 1)
            .map(|it| format!(" in {it}"));
        count(change.nodes.len(), "node") + &String::from_iter(pool.chain(zone))
    }
}
