//! What holds of pods that arrive together, in whatever order and whichever nodes they are given.
//!
//! Each answer is a proof: where one cannot be found, it is the cautious one. None allows for
//! preemption, so ask [`Bounds::may_preempt`] about a pod that is not sure to fit.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::arrival::{Arrival, Relations, relations};
use super::cluster::Fate;
use super::packing::{Item, Packing};
use super::{Cluster, PodFilter, spread};
use crate::model::{Amount, ResourceName, Resources};

/// Past these sizes the search through all packings is not begun.
const MAX_SEARCHED_NODES: usize = 32;
const MAX_SEARCHED_ARRIVALS: usize = 200;

/// What is asked of the nodes that some labels allow, or of all.
type Demand = (Option<Arc<Vec<bool>>>, Resources);

pub struct Bounds<'a> {
    cluster: &'a Cluster,
    arrivals: &'a [Arrival<'a>],
    relations: Vec<Relations>,
    /// Pods that are to go may still be there as their replacements are placed.
    is_staged: bool,
    /// For each resource that is asked for, the room that a node usually has.
    scale: Vec<(ResourceName, f64)>,
    /// Of all pods together, in such nodes.
    weight: f64,
    pods: usize,
    claims: usize,
    steps: Cell<usize>,
}

impl<'a> Bounds<'a> {
    /// `steps` limits the work that all its searches do.
    pub fn new(
        cluster: &'a Cluster,
        arrivals: &'a [Arrival<'a>],
        is_staged: bool,
        steps: usize,
    ) -> Self {
        let mut demand = Resources::default();
        for arrival in arrivals {
            (arrival.held().iter()).for_each(|it| demand.add_one(&it.name, it.value));
        }
        let nodes = cluster.nodes().len();
        let sample = (0..nodes)
            .step_by(nodes / 61 + 1)
            .filter(|it| cluster.fate(*it) == Fate::Untouched);
        let usual = |resource: &ResourceName| {
            let room = Vec::from_iter(
                sample
                    .clone()
                    .map(|it| cluster.free(it, resource))
                    .filter(|it| *it > 0),
            );
            (room.iter().sum::<Amount>() as f64 / room.len().max(1) as f64).max(1.0)
        };
        let mut bounds = Self {
            cluster,
            arrivals,
            relations: relations(cluster, arrivals),
            is_staged,
            scale: demand
                .iter()
                .map(|it| (it.name.clone(), usual(&it.name)))
                .collect(),
            weight: 0.0,
            pods: arrivals.iter().map(|it| it.count).sum(),
            claims: arrivals
                .iter()
                .map(|it| it.count * it.shape.footprint.claims.len())
                .sum(),
            steps: Cell::new(steps),
        };
        bounds.weight = arrivals
            .iter()
            .map(|it| bounds.weight_of(it) * it.count as f64)
            .sum();
        bounds
    }

    fn weight_of(&self, arrival: &Arrival) -> f64 {
        let shares = self
            .scale
            .iter()
            .map(|(name, usual)| arrival.held().of(name) as f64 / usual);
        shares.fold(0.0, f64::max).min(1.0)
    }

    /// Whether each of its pods is sure to find a node.
    pub fn all_fit(&self, at: usize) -> bool {
        let (arrival, relations) = (&self.arrivals[at], &self.relations[at]);
        let mut filter = PodFilter::new(self.cluster, arrival.pod);
        let is_open = |filter: &PodFilter, node| {
            self.cluster.fate(node) == Fate::Untouched && filter.passes(node)
        };
        if self.pods > 1
            && filter.volumes.has_waiting_claims()
            && !self.has_own_provisioned_claims(&filter, at)
            || arrival.count > 1 && filter.volumes.is_exclusive()
            || filter.inter_pod.starts_a_group() && (arrival.count > 1 || relations.needs_other)
            || relations.is_repelled_widely
        {
            return false;
        }
        if let Some(nodes) = arrival.nodes {
            return nodes.iter().all(|node| {
                filter.passes(*node) && !self.can_be_closed(&filter, at, [*node].into_iter())
            });
        }
        let all = 0..self.cluster.nodes().len();
        let is_moving = |it: &spread::Spread| {
            !it.domains.are_single_nodes()
                && (relations.shares_spread || arrival.count > 1 && it.tie().is_some())
        };
        let spreads = Vec::from_iter(filter.spread.extract_if(.., |it| is_moving(it)));
        let apart = Vec::from_iter(filter.inter_pod.ties().filter(|_| arrival.count > 1));
        let domains = match (&spreads[..], &apart[..]) {
            ([], []) => {
                return !self.can_be_closed(&filter, at, all.filter(|it| is_open(&filter, *it)));
            }
            ([only], []) => &*only.domains,
            ([], [only]) => only,
            _ => return false,
        };
        let stays_open = |domain| {
            let own = all
                .clone()
                .filter(|it| domains.of(*it) == Some(domain) && is_open(&filter, *it));
            !self.can_be_closed(&filter, at, own)
        };
        let open = Vec::from_iter((0..domains.count()).map(stays_open));
        let places = match spreads.first() {
            Some(spread) if spread.is_uneven() => Some(0),
            Some(spread) => spread.sure_places(&open),
            None => Some(open.iter().filter(|it| **it).count()),
        };
        match places {
            None => open.contains(&true),
            Some(places) => places >= arrival.count && !self.is_staged && !relations.shares_spread,
        }
    }

    /// Volumes that are made for one pod are taken from no other, and tie no other to its node.
    fn has_own_provisioned_claims(&self, filter: &PodFilter, at: usize) -> bool {
        let own = &self.arrivals[at].shape.footprint.claims;
        let shares = |other: &Arrival| {
            other
                .shape
                .footprint
                .claims
                .iter()
                .any(|it| own.contains(it))
        };
        let users: usize = self
            .arrivals
            .iter()
            .filter(|it| shares(it))
            .map(|it| it.count)
            .sum();
        users == 1 && filter.volumes.are_all_provisioned()
    }

    /// Whether the other pods could leave one of this arrival no place on any of these nodes.
    fn can_be_closed(
        &self,
        filter: &PodFilter,
        at: usize,
        nodes: impl Iterator<Item = usize>,
    ) -> bool {
        let (arrival, relations) = (&self.arrivals[at], &self.relations[at]);
        let rivals = |other: usize| match other == at {
            true if arrival.nodes.is_some() => 0,
            true => arrival.count - 1,
            false => self.arrivals[other].count,
        };
        let closing: usize = relations
            .excluding
            .union(&relations.crowding)
            .map(|it| rivals(*it))
            .sum();
        let needed = self.weight - self.weight_of(arrival) * (arrival.count - rivals(at)) as f64
            + closing as f64;
        let others_claims = (self.claims - arrival.shape.footprint.claims.len()) as isize;
        let can_attach = |node: &usize| {
            (filter.volumes.spare_attachments(self.cluster, *node))
                .is_none_or(|it| it.1 >= others_claims)
        };
        // A node is closed only by pods that weigh what it has to spare, and by at least one.
        let (mut spare, mut seen) = (0.0, Vec::new());
        for node in nodes.filter(can_attach) {
            let asked = self
                .scale
                .iter()
                .filter(|(name, _)| filter.asked().of(name) > 0);
            let shares = asked.map(|(name, usual)| {
                (filter.free(node, name) - filter.asked().of(name) + 1) as i64 as f64 / usual
            });
            spare += shares.fold(1.0, f64::min);
            seen.push(node);
            if spare > needed * (1.0 + 1e-9) || seen.len() >= self.pods {
                return false;
            }
        }
        let Some(mut packing) = self.packing(&seen).filter(|_| !seen.is_empty()) else {
            return true;
        };
        packing.items[at].count = rivals(at);
        let closes =
            |other| relations.excluding.contains(&other) || relations.crowding.contains(&other);
        packing.can_shut_out(at, &closes, &self.steps)
    }

    /// The most of its pods that can find a node, where they replace none.
    pub fn room_for(&self, at: usize) -> usize {
        let filter = PodFilter::new(self.cluster, self.arrivals[at].pod);
        if filter.passes_somewhere() {
            self.at_most(at)
        } else {
            0
        }
    }

    /// The most of its pods that can find a node.
    pub fn at_most(&self, at: usize) -> usize {
        let (arrival, relations) = (&self.arrivals[at], &self.relations[at]);
        let (strict, loose) = (PodFilter::new(self.cluster, arrival.pod), self.loose(at));
        if let Some(nodes) = arrival.nodes {
            return nodes.iter().filter(|node| loose.passes(**node)).count();
        }
        let (all, is_alone) = (
            0..self.cluster.nodes().len(),
            !relations.shares_spread
                && !relations.needs_other
                && relations.crowding.iter().all(|it| *it == at),
        );
        // The last replica comes when all the old ones have gone, as they have here.
        let is_shut = is_alone && !all.clone().any(|node| strict.passes(node));
        let limit = match strict.volumes.is_exclusive() {
            _ if is_shut => arrival.count - 1,
            true => 1,
            false => arrival.count,
        };
        let (apart, mut used) = (loose.inter_pod.ties().next(), BTreeSet::new());
        let mut room = 0;
        for node in all.filter(|node| loose.passes(*node)) {
            room += match apart.and_then(|it| it.of(node)) {
                Some(domain) => usize::from(used.insert(domain)),
                None => loose.capacity(node),
            };
            if room >= limit {
                break;
            }
        }
        room.min(limit)
    }

    /// Without the rules that other arrivals can come to satisfy.
    fn loose(&self, at: usize) -> PodFilter<'a> {
        let mut filter = PodFilter::new(self.cluster, self.arrivals[at].pod);
        filter.spread.clear();
        filter.inter_pod.drop_affinity();
        filter
    }

    /// Whether no placement has room for all of the first `required` arrivals.
    pub fn are_too_many(&self, required: usize) -> bool {
        if (0..required).any(|at| self.at_most(at) < self.arrivals[at].count) {
            return true;
        }
        // By the nodes that their labels allow. `None` stands for all arrivals on all nodes.
        let mut demands: HashMap<Option<*const Vec<bool>>, Demand> = HashMap::new();
        for arrival in &self.arrivals[..required] {
            let labelled = self.cluster.labelled_for(arrival.pod);
            for pool in [Some(None), labelled.map(Some)].into_iter().flatten() {
                let (_, demand) = demands
                    .entry(pool.as_ref().map(Arc::as_ptr))
                    .or_insert((pool, Resources::default()));
                (arrival.held().iter())
                    .for_each(|it| demand.add_one(&it.name, it.value * arrival.count as Amount));
            }
        }
        let all = (0..self.cluster.nodes().len()).filter(|it| self.cluster.takes_pods(*it));
        let filters = (self.arrivals.len() <= MAX_SEARCHED_ARRIVALS)
            .then(|| Vec::from_iter((0..required).map(|at| self.loose(at))));
        let usable = Vec::from_iter(all.filter(|node| {
            filters
                .as_ref()
                .is_none_or(|all| all.iter().any(|it| it.passes(*node)))
        }));
        let is_short = |(pool, demand): &Demand| {
            let nodes = usable
                .iter()
                .filter(|node| pool.as_ref().is_none_or(|it| it[**node]));
            let room = |resource| {
                nodes
                    .clone()
                    .map(|it| self.cluster.free(*it, resource).max(0))
                    .sum::<Amount>()
            };
            demand.iter().any(|it| it.value > room(&it.name))
        };
        demands.values().any(is_short)
            || self.packing(&usable).is_some_and(|mut packing| {
                packing.items[required..]
                    .iter_mut()
                    .for_each(|it| it.count = 0);
                !packing.can_hold_all(&self.steps)
            })
    }

    /// The arrivals and these nodes as plain numbers, if they are few enough to search.
    fn packing(&self, nodes: &[usize]) -> Option<Packing> {
        let cost = self.arrivals.len() * (nodes.len() + 20);
        if nodes.len() > MAX_SEARCHED_NODES
            || self.arrivals.len() > MAX_SEARCHED_ARRIVALS
            || self.steps.get() < cost
        {
            return None;
        }
        self.steps.update(|left| left - cost);
        let amounts = |of: &dyn Fn(&ResourceName) -> Amount| {
            self.scale.iter().map(|(name, _)| of(name)).collect()
        };
        let item = |(at, arrival): (usize, &Arrival)| {
            let filter = self.loose(at);
            let allows = |node: &usize| {
                filter.passes(*node) && arrival.nodes.is_none_or(|it| it.contains(node))
            };
            Item {
                size: amounts(&|name| arrival.held().of(name)),
                count: arrival.count,
                allowed: nodes.iter().map(allows).collect(),
                excluding: self.relations[at].excluding.clone(),
            }
        };
        // Room that is promised to a nominee is not counted on.
        let nominated = |node, name: &ResourceName| {
            self.cluster
                .load(node)
                .nominees
                .iter()
                .map(|it| it.held.of(name))
                .sum::<Amount>()
        };
        let room =
            |node: &usize| amounts(&|name| self.cluster.free(*node, name) - nominated(*node, name));
        Some(Packing {
            items: self.arrivals.iter().enumerate().map(item).collect(),
            bins: nodes.iter().map(room).collect(),
        })
    }

    /// Whether a pod that finds no room could take it from a lesser one.
    pub fn may_preempt(&self, at: usize) -> bool {
        let Arrival { pod, shape, .. } = &self.arrivals[at];
        if !self.cluster.is_outranked_by(pod) {
            return false;
        }
        let (filter, loose) = (PodFilter::new(self.cluster, pod), self.loose(at));
        let is_lesser = |other: &Arrival| other.shape.footprint.priority < shape.footprint.priority;
        let has_lesser_arrivals = self.arrivals.iter().any(is_lesser);
        (0..self.cluster.nodes().len())
            .any(|node| filter.may_be_cleared(node) || has_lesser_arrivals && loose.passes(node))
    }
}
