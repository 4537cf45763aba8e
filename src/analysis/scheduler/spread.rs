//! Topology spread constraints. Follows `podtopologyspread/filtering.go`.

use std::collections::BTreeMap;

use super::domains::Domains;
use super::term::{LabelSet, narrowed};
use super::{Cluster, Reason, node_rules};
use crate::model::placement::SpreadConstraint;
use crate::model::{Node, Pod};

/// One `DoNotSchedule` constraint, with the matching pods counted by domain.
#[derive(Clone)]
pub(super) struct Spread {
    domains: Domains,
    /// `None` for a domain in which no node counts.
    counts: Vec<Option<usize>>,
    /// Matching nominees, by node.
    nominated: BTreeMap<usize, usize>,
    max_skew: usize,
    matches_itself: bool,
    /// An empty selector matches the pod, yet counts no pods.
    counts_itself: bool,
    has_too_few_domains: bool,
    min_count: usize,
    domains_at_minimum: usize,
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
        let selector = narrowed(&rule.label_selector, &rule.match_label_keys, &[], pod);
        let is_counted = |label_set: &LabelSet| {
            label_set.namespace == pod.metadata.namespace
                && (selector.as_ref())
                    .is_some_and(|all| !all.0.is_empty() && label_set.matches(all))
        };
        let mut counts = vec![None; domains.count()];
        for domain in (0..counted.len()).filter_map(domain_of) {
            counts[domain] = Some(0);
        }
        for (node, bound) in cluster.bound_pods(is_counted) {
            if let Some(domain) = domain_of(node).filter(|_| !bound.terminating) {
                counts[domain] = counts[domain].map(|count| count + 1);
            }
        }
        let mut nominated = BTreeMap::new();
        for (node, other) in cluster.all_nominees(pod) {
            if domain_of(node).is_some() && is_counted(&other.label_set) {
                *nominated.entry(node).or_default() += 1;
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
            nominated,
            min_count: 0,
            domains_at_minimum: 0,
        };
        spread.find_minimum();
        spread
    }

    fn find_minimum(&mut self) {
        let counts = self.counts.iter().flatten();
        self.min_count = counts.clone().copied().min().unwrap_or(0);
        self.domains_at_minimum = counts.filter(|count| **count == self.min_count).count();
    }

    /// The skew that one more pod on this node of this domain would make.
    fn skew(&self, node: usize, domain: usize) -> usize {
        let nominated = self.nominated.get(&node).copied().unwrap_or(0);
        let count = self.counts[domain].unwrap_or(0) + nominated;
        let floor = match nominated {
            _ if self.has_too_few_domains => 0,
            0 => self.min_count,
            _ => {
                let others = (self.counts.iter().enumerate()).filter(|(at, _)| *at != domain);
                others.filter_map(|it| *it.1).fold(count, usize::min)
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
        self.counts_itself && !self.nominated.is_empty()
    }

    pub fn tie(&self) -> Option<&Domains> {
        self.counts_itself.then_some(&self.domains)
    }

    pub fn place(&mut self, node: usize, replicas: usize) {
        let domain = self.domains.of(node).filter(|_| self.counts_itself);
        let Some(count) = domain.and_then(|domain| self.counts[domain].as_mut()) else {
            return;
        };
        self.domains_at_minimum -= usize::from(*count == self.min_count);
        *count += replicas;
        if self.domains_at_minimum == 0 {
            self.find_minimum();
        }
    }
}

fn passes_policies(rule: &SpreadConstraint, pod: &Pod, node: &Node) -> bool {
    (rule.node_affinity_policy == "Ignore" || node_rules::unmet_labels(pod, node).is_none())
        && (rule.node_taints_policy != "Honor"
            || node_rules::untolerated(pod, node).next().is_none())
}
