//! Topology spread constraints.

use std::collections::BTreeMap;

use super::domains::Domains;
use super::occupancy::LabelSet;
use super::{Cluster, Reason, affinity, node_rules};
use crate::model::placement::SpreadConstraint;
use crate::model::{Node, Pod};

/// One `DoNotSchedule` constraint, with the matching pods counted by domain.
#[derive(Clone)]
pub(super) struct Spread {
    domains: Domains,
    /// `None` for a domain in which no node counts.
    counts: Vec<Option<usize>>,
    /// Matching nominees, by node.
    promised: BTreeMap<usize, usize>,
    max_skew: usize,
    matches_itself: bool,
    /// An empty selector matches the pod, yet counts no pods.
    counts_itself: bool,
    has_too_few_domains: bool,
    least: usize,
    domains_at_least: usize,
}

impl Spread {
    pub fn all(cluster: &Cluster, pod: &Pod) -> Vec<Self> {
        let constraints: Vec<&SpreadConstraint> = (pod.spec.topology_spread_constraints.iter())
            .filter(|rule| rule.when_unsatisfiable != "ScheduleAnyway" && pod.node().is_none())
            .collect();
        let has_every_key = |node: &Node| {
            (constraints.iter()).all(|rule| node.metadata.labels.contains_key(&rule.topology_key))
        };
        let one = |rule: &&SpreadConstraint| {
            let counts = |node| has_every_key(node) && passes_policies(rule, pod, node);
            let counted: Vec<bool> = cluster.nodes().iter().map(counts).collect();
            Self::new(cluster, pod, rule, &counted)
        };
        constraints.iter().map(one).collect()
    }

    fn new(cluster: &Cluster, pod: &Pod, rule: &SpreadConstraint, counted: &[bool]) -> Self {
        let domains = Domains::new(cluster.nodes(), &rule.topology_key);
        let domain_of = |node: usize| domains.of(node).filter(|_| counted[node]);
        let selector = affinity::narrowed(&rule.label_selector, &rule.match_label_keys, &[], pod);
        let is_counted = |look: &LabelSet| {
            look.namespace == pod.metadata.namespace
                && (selector.as_ref()).is_some_and(|all| !all.0.is_empty() && look.matches(all))
        };
        let mut counts = vec![None; domains.count()];
        for domain in (0..counted.len()).filter_map(domain_of) {
            counts[domain] = Some(0);
        }
        for (node, seat) in cluster.seats(is_counted) {
            if let Some(domain) = domain_of(node).filter(|_| !seat.terminating) {
                counts[domain] = counts[domain].map(|count| count + 1);
            }
        }
        let mut promised = BTreeMap::new();
        for (node, other) in cluster.all_nominees(pod) {
            if domain_of(node).is_some() && is_counted(&other.look) {
                *promised.entry(node).or_default() += 1;
            }
        }
        let wanted_domains = usize::try_from(rule.min_domains.unwrap_or(1)).unwrap_or(0);
        let mut spread = Self {
            has_too_few_domains: counts.iter().flatten().count() < wanted_domains,
            max_skew: usize::try_from(rule.max_skew).unwrap_or(0),
            matches_itself: (selector.as_ref())
                .is_some_and(|all| all.matches(&pod.metadata.labels)),
            counts_itself: is_counted(&LabelSet::of(pod)),
            domains,
            counts,
            promised,
            least: 0,
            domains_at_least: 0,
        };
        spread.find_least();
        spread
    }

    fn find_least(&mut self) {
        let counts = self.counts.iter().flatten();
        self.least = counts.clone().copied().min().unwrap_or(0);
        self.domains_at_least = counts.filter(|count| **count == self.least).count();
    }

    /// The skew that one more pod on this node of this domain would make.
    fn skew(&self, node: usize, domain: usize) -> usize {
        let promised = self.promised.get(&node).copied().unwrap_or(0);
        let count = self.counts[domain].unwrap_or(0) + promised;
        let floor = match promised {
            _ if self.has_too_few_domains => 0,
            0 => self.least,
            _ => {
                let others = (self.counts.iter().enumerate()).filter(|(at, _)| *at != domain);
                others
                    .filter_map(|(_, count)| *count)
                    .fold(count, usize::min)
            }
        };
        (count + usize::from(self.matches_itself)).saturating_sub(floor)
    }

    pub fn allows(&self, node: usize) -> bool {
        (self.domains.of(node)).is_some_and(|domain| self.skew(node, domain) <= self.max_skew)
    }

    pub fn refusal(&self, node: usize) -> Option<Reason> {
        let key = || self.domains.key.clone();
        let Some(domain) = self.domains.of(node) else {
            return Some(Reason::SpreadLabel(key()));
        };
        (!self.allows(node)).then(|| Reason::Spread {
            key: key(),
            domain: self.domains.name(domain).to_owned(),
            skew: self.skew(node, domain),
            max_skew: self.max_skew,
        })
    }

    /// A nominee makes one node of a domain stricter than the others.
    pub fn is_uneven(&self) -> bool {
        self.counts_itself && !self.promised.is_empty()
    }

    pub fn tie(&self) -> Option<&Domains> {
        self.counts_itself.then_some(&self.domains)
    }

    pub fn place(&mut self, node: usize, replicas: usize) {
        let domain = self.domains.of(node).filter(|_| self.counts_itself);
        let Some(count) = domain.and_then(|domain| self.counts[domain].as_mut()) else {
            return;
        };
        self.domains_at_least -= usize::from(*count == self.least);
        *count += replicas;
        if self.domains_at_least == 0 {
            self.find_least();
        }
    }
}

fn passes_policies(rule: &SpreadConstraint, pod: &Pod, node: &Node) -> bool {
    (rule.node_affinity_policy == "Ignore" || node_rules::unmet_labels(pod, node).is_none())
        && (rule.node_taints_policy != "Honor"
            || node_rules::untolerated(pod, node).next().is_none())
}
