//! Pod affinity and anti-affinity, in both directions.

use std::collections::BTreeMap;

use super::domains::Domains;
use super::occupancy::LabelSet;
use super::{Cluster, Reason};
use crate::model::placement::{LabelSelector, PodAffinityTerm};
use crate::model::{LabelTest, Pod, Requirement, Selector};

/// A required term, with its owner's namespace and labels filled in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Term {
    /// `None` matches no pod.
    selector: Option<Selector>,
    namespaces: Vec<String>,
    namespace_selector: Option<Selector>,
    key: String,
}

impl Term {
    pub fn attracting(pod: &Pod) -> Vec<Self> {
        let terms = pod.spec.affinity.iter();
        let terms = terms.flat_map(|affinity| &affinity.pod_affinity.required);
        terms.map(|term| Self::new(term, pod)).collect()
    }

    pub fn repelling(pod: &Pod) -> Vec<Self> {
        let terms = pod.spec.affinity.iter();
        let terms = terms.flat_map(|affinity| &affinity.pod_anti_affinity.required);
        terms.map(|term| Self::new(term, pod)).collect()
    }

    fn new(term: &PodAffinityTerm, owner: &Pod) -> Self {
        let (same, other) = (&term.match_label_keys, &term.mismatch_label_keys);
        let mut namespaces = term.namespaces.clone();
        if namespaces.is_empty() && term.namespace_selector.is_none() {
            namespaces.push(owner.metadata.namespace.clone());
        }
        Self {
            selector: narrowed(&term.label_selector, same, other, owner),
            namespaces,
            namespace_selector: (term.namespace_selector.as_ref())
                .and_then(LabelSelector::selector),
            key: term.topology_key.clone(),
        }
    }

    pub fn reads_namespace_labels(&self) -> bool {
        (self.namespace_selector.as_ref()).is_some_and(|selector| !selector.0.is_empty())
    }

    fn matches(&self, look: &LabelSet, cluster: &Cluster) -> bool {
        let selects_namespace = |selector| cluster.namespace_matches(&look.namespace, selector);
        (self.selector.as_ref()).is_some_and(|selector| look.matches(selector))
            && (self.namespaces.contains(&look.namespace)
                || (self.namespace_selector.as_ref()).is_some_and(selects_namespace))
    }

    /// As the pod's own anti-affinity.
    fn crowds(&self) -> Reason {
        let (key, selector) = (self.key.clone(), self.spelled());
        Reason::AntiAffinity { key, selector }
    }

    /// As the anti-affinity of a pod in `namespace`.
    fn repels(&self, namespace: &str) -> Reason {
        Reason::Repelled {
            key: self.key.clone(),
            selector: self.spelled(),
            namespace: namespace.to_owned(),
        }
    }

    fn spelled(&self) -> String {
        match &self.selector {
            None => "no selector".to_owned(),
            Some(selector) if selector.0.is_empty() => "any labels".to_owned(),
            Some(selector) => {
                let rules: Vec<String> = selector.0.iter().map(Requirement::abridged).collect();
                rules.join(",")
            }
        }
    }
}

/// The selector, narrowed to pods with the `same` or an `other` value of the owner's labels.
pub(super) fn narrowed(
    selector: &Option<LabelSelector>,
    same: &[String],
    other: &[String],
    owner: &Pod,
) -> Option<Selector> {
    let mut selector = selector.as_ref()?.selector()?;
    for key in same.iter().chain(other) {
        // The server does this to a pod as it stores it, and labels may have changed since.
        let is_done = !owner.metadata.uid.is_empty() && selector.0.iter().any(|r| r.key == *key);
        if let Some(value) = owner.metadata.labels.get(key).filter(|_| !is_done) {
            let test = match same.contains(key) {
                true => LabelTest::In(vec![value.clone()]),
                false => LabelTest::NotIn(vec![value.clone()]),
            };
            let key = key.clone();
            selector.0.push(Requirement { key, test });
        }
    }
    Some(selector)
}

/// One of the pod's own terms, with the domains that hold a pod it is about.
#[derive(Clone)]
struct Rule {
    term: Term,
    domains: Domains,
    occupied: Vec<bool>,
    matches_itself: bool,
    is_per_node: bool,
}

impl Rule {
    fn new(
        cluster: &Cluster,
        term: &Term,
        own: &LabelSet,
        test: impl Fn(&LabelSet) -> bool,
    ) -> Self {
        let domains = Domains::new(cluster.nodes(), &term.key);
        let mut rule = Self {
            term: term.clone(),
            occupied: vec![false; domains.count()],
            matches_itself: test(own),
            is_per_node: domains.are_single_nodes(),
            domains,
        };
        cluster.seats(test).for_each(|(node, _)| rule.occupy(node));
        rule
    }

    fn occupy(&mut self, node: usize) {
        if let Some(domain) = self.domains.of(node) {
            self.occupied[domain] = true;
        }
    }

    fn is_occupied(&self, node: usize) -> bool {
        (self.domains.of(node)).is_some_and(|domain| self.occupied[domain])
    }
}

/// A running pod's namespace, and its term.
type Blame<'a> = (&'a str, &'a Term);

#[derive(Clone, Default)]
pub(super) struct InterPod<'a> {
    attracting: Vec<Rule>,
    repelling: Vec<Rule>,
    /// No pod matches the affinity yet, but this one would, so it may go anywhere.
    starts_a_group: bool,
    /// For each topology key, a running pod's term that keeps this pod out of each domain.
    repelled: BTreeMap<&'a str, (Domains, Vec<Option<Blame<'a>>>)>,
    /// The nodes from which a nominee keeps this pod.
    promised: BTreeMap<usize, Reason>,
}

impl<'a> InterPod<'a> {
    pub fn new(cluster: &'a Cluster, pod: &Pod) -> Self {
        if pod.node().is_some() {
            return Self::default();
        }
        let own = LabelSet::of(pod);
        let wanted = Term::attracting(pod);
        let matches_all = |look: &LabelSet| wanted.iter().all(|term| term.matches(look, cluster));
        let attracting: Vec<Rule> = (wanted.iter())
            .map(|term| Rule::new(cluster, term, &own, matches_all))
            .collect();
        let is_first = |rule: &Rule| rule.matches_itself && !rule.occupied.contains(&true);
        let mut rules = Self {
            starts_a_group: !attracting.is_empty() && attracting.iter().all(is_first),
            attracting,
            repelling: (Term::repelling(pod).iter())
                .map(|term| Rule::new(cluster, term, &own, |look| term.matches(look, cluster)))
                .collect(),
            repelled: BTreeMap::new(),
            promised: BTreeMap::new(),
        };
        rules.find_repelled(cluster, &own);
        rules.find_promised(cluster, pod, &own);
        rules
    }

    fn find_promised(&mut self, cluster: &Cluster, pod: &Pod, own: &LabelSet) {
        for (node, other) in cluster.all_nominees(pod) {
            let labels = &cluster.nodes()[node].metadata.labels;
            let repels =
                |term: &Term, look| labels.contains_key(&term.key) && term.matches(look, cluster);
            let mut own_terms = self.repelling.iter().map(|rule| &rule.term);
            if let Some(term) = own_terms.find(|term| repels(term, &other.look)) {
                self.promised.insert(node, term.crowds());
            } else if let Some(term) = other.repels.iter().find(|term| repels(term, own)) {
                let reason = term.repels(&other.key.namespace);
                self.promised.entry(node).or_insert(reason);
            }
        }
    }

    fn find_repelled(&mut self, cluster: &'a Cluster, own: &LabelSet) {
        let mut against: Vec<_> = (cluster.occupancy.repellers.iter())
            .filter(|((_, term), _)| term.matches(own, cluster))
            .collect();
        // The same term is blamed on every run.
        against.sort_by_cached_key(|((namespace, term), _)| (namespace, term.spelled()));
        for ((namespace, term), seats) in against {
            let (domains, blamed) = self.repelled.entry(&term.key).or_insert_with(|| {
                let domains = Domains::new(cluster.nodes(), &term.key);
                let nobody = vec![None; domains.count()];
                (domains, nobody)
            });
            for domain in (cluster.on_nodes(seats)).filter_map(|(node, _)| domains.of(node)) {
                blamed[domain].get_or_insert((namespace, term));
            }
        }
    }

    fn unattracted(&self, node: usize) -> Option<&Rule> {
        self.attracting.iter().find(|rule| {
            rule.domains.of(node).is_none() || !(self.starts_a_group || rule.is_occupied(node))
        })
    }

    fn crowded(&self, node: usize) -> Option<&Rule> {
        self.repelling.iter().find(|rule| rule.is_occupied(node))
    }

    fn repelled(&self, node: usize) -> Option<(&str, &Term)> {
        (self.repelled.values()).find_map(|(domains, blamed)| blamed[domains.of(node)?])
    }

    pub fn allows(&self, node: usize) -> bool {
        self.unattracted(node).is_none()
            && self.crowded(node).is_none()
            && self.repelled(node).is_none()
            && !self.promised.contains_key(&node)
    }

    pub fn refusal(&self, node: usize) -> Option<Reason> {
        if let Some(Rule { term, .. }) = self.unattracted(node) {
            let (key, selector) = (term.key.clone(), term.spelled());
            return Some(Reason::Affinity { key, selector });
        }
        let crowded = self.crowded(node).map(|rule| rule.term.crowds());
        let repelled = (self.repelled(node)).map(|(namespace, term)| term.repels(namespace));
        let promised = self.promised.get(&node).cloned();
        [crowded, repelled, promised].into_iter().flatten().min()
    }

    pub fn starts_a_group(&self) -> bool {
        self.starts_a_group
    }

    fn repelling_itself(&self) -> impl Iterator<Item = &Rule> {
        self.repelling.iter().filter(|rule| rule.matches_itself)
    }

    pub fn is_one_to_a_node(&self, node: usize) -> bool {
        (self.repelling_itself()).any(|rule| rule.domains.of(node).is_some())
    }

    pub fn ties(&self) -> impl Iterator<Item = &Domains> {
        let wide = self.repelling_itself().filter(|rule| !rule.is_per_node);
        wide.map(|rule| &rule.domains)
    }

    pub fn place(&mut self, node: usize) {
        self.starts_a_group = false;
        let rules = self.attracting.iter_mut().chain(&mut self.repelling);
        for rule in rules.filter(|rule| rule.matches_itself) {
            rule.occupy(node);
        }
    }
}

/// For each pod, in order, those of the others that it could run beside. None if it needs none of
/// them, because it satisfies its required affinity itself or a running pod does.
pub fn companions(cluster: &Cluster, pods: &[&Pod]) -> Vec<Vec<usize>> {
    let looks: Vec<LabelSet> = pods.iter().map(|pod| LabelSet::of(pod)).collect();
    let of_pod = |(pod, own): (&&Pod, &LabelSet)| {
        let terms = Term::attracting(pod);
        let satisfies = |look: &LabelSet| terms.iter().all(|term| term.matches(look, cluster));
        if satisfies(own) || cluster.seats(satisfies).next().is_some() {
            return Vec::new();
        }
        (0..pods.len())
            .filter(|at| satisfies(&looks[*at]))
            .collect()
    };
    pods.iter().zip(&looks).map(of_pod).collect()
}
