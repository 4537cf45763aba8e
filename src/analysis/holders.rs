//! Requests and usage of pods, totalled by namespace, by workload or by a label.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::Serialize;

use super::finding::Finding;
use super::listing::{Footprint, Listing, PerResource, Sortable};
use super::nodes::groups::shown_value;
use super::nodes::{self, PodSum};
use super::report::Report;
use super::sizing::{Sizing, Suggestion};
use crate::model::money::{Money, Prices, Worth};
use crate::model::owners::{Basis, Owners, PodOwner, Workload};
use crate::model::sampled::{Peak, Peaks, PodUse, Window};
use crate::model::{
    Amount, Labels, Node, ObjectKey, Origin, Pod, ResourceName, Resources, requests,
};

const NO_LABEL: &str = "NoLabel";
const PRICED: [ResourceName; 2] = [ResourceName::Cpu, ResourceName::Memory];

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Holder {
    Namespace,
    Workload,
    PodLabel(#[serde(skip)] String),
    NamespaceLabel(#[serde(skip)] String),
}

impl Holder {
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Namespace => "namespace",
            Self::Workload => "workload",
            _ => "group",
        }
    }

    pub fn label(&self) -> Option<&String> {
        match self {
            Self::PodLabel(key) | Self::NamespaceLabel(key) => Some(key),
            _ => None,
        }
    }
}

/// Pods summed by their direct owner, and by their label if that is asked for. Of each pod it keeps
/// only what a sample is compared with.
#[derive(Clone, Debug, Default)]
pub struct Holdings {
    groups: HashMap<(PodOwner, Option<String>), ControllerPods>,
    nodes: HashSet<Arc<str>>,
}

#[derive(Clone, Debug, Default)]
struct ControllerPods {
    placed: PodSum,
    waiting: PodSum,
    /// Each pod's name, requests and node.
    placed_pods: Vec<(String, Resources, Arc<str>)>,
}

impl Holdings {
    pub fn add(&mut self, pod: &Pod, by: &Holder) {
        if !pod.awaits_node() && pod.node().is_none() {
            return;
        }
        let value = match by {
            Holder::PodLabel(key) => pod.metadata.labels.get(key).cloned(),
            _ => None,
        };
        let pods = self.groups.entry((PodOwner::of(pod), value)).or_default();
        let Some(node) = pod.node() else {
            return pods.waiting.add(pod);
        };
        let node = self.nodes.get(node).cloned().unwrap_or_else(|| node.into());
        self.nodes.insert(node.clone());
        pods.placed.add(pod);
        pods.placed_pods
            .push((pod.metadata.name.clone(), requests::held(pod), node));
    }

    pub fn has_pods_on(&self, node: &str) -> bool {
        self.nodes.contains(node)
    }
}

/// By node, what a month of one millicore and of one byte is worth.
pub struct UnitPrices(HashMap<String, [f64; 2]>);

impl UnitPrices {
    /// Half of a node's price is for its allocatable cpu, and half for its memory.
    pub fn new(prices: &Prices, nodes: &[Node]) -> Self {
        let of = |node: &Node| {
            let (Money(price), size) = (prices.of(node)?, node.allocatable());
            Some((
                node.name().to_owned(),
                PRICED.map(|it| price / 2.0 / size.of(&it).max(1) as f64),
            ))
        };
        Self(nodes.iter().filter_map(of).collect())
    }
}

/// All that the table is made from.
pub struct HolderInputs<'a> {
    pub origin: Origin,
    pub namespace: Option<&'a str>,
    pub holdings: &'a Holdings,
    pub owners: &'a Owners,
    pub usage: &'a HashMap<ObjectKey, Resources>,
    pub peaks: Option<&'a Peaks<ObjectKey, PodUse>>,
    pub sizing: Option<(Sizing, Vec<Finding>)>,
    /// Read only to total by one of their labels.
    pub namespaces: &'a HashMap<String, Labels>,
    pub prices: Option<UnitPrices>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Holders {
    #[cfg_attr(test, schemars(with = "String", extend("enum" = ["namespace", "workload", "pod-label", "namespace-label"])))]
    pub by: Holder,
    /// The key of `pod-label` or `namespace-label`.
    pub label: Option<String>,
    #[serde(skip)]
    pub is_priced: bool,
    pub namespace: Option<String>,
    pub groups: Vec<HolderRow>,
    /// What pods with no node ask for. They hold nothing yet.
    pub unscheduled: Vec<HolderRow>,
    pub omitted: usize,
    #[serde(skip)]
    pub omitted_unscheduled: usize,
    #[serde(rename = "peakSeconds", skip_serializing_if = "Option::is_none")]
    pub peak: Option<Window>,
    #[serde(flatten)]
    pub sizing: Option<Sizing>,
    #[serde(skip)]
    pub extras: BTreeSet<ResourceName>,
}

/// A namespace or a workload, with the sums over its pods.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct HolderRow {
    /// A namespace has the kind `Namespace`, a label's value `Label`, and the pods without one `NoLabel`.
    #[serde(flatten)]
    pub holder: Workload,
    #[serde(skip)]
    pub label: String,
    pub pods: usize,
    /// Pods that `used` and `idle` leave out.
    pub unsampled_pods: usize,
    /// Pods that `peak` leaves out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pods_without_peak: Option<usize>,
    #[serde(flatten)]
    pub figures: PerResource<HolderFigures>,
    /// Of the idle cpu and memory, where there are prices. With `--peak`, of what is idle at the peak.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_worth: Option<Worth>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HolderFigures {
    #[serde(flatten)]
    pub own: Footprint,
    /// The sampled pods' requests less their usage, at least 0.
    pub idle: Option<Amount>,
    /// Like `idle`, from the peaks.
    #[serde(rename = "idleAtPeak", skip_serializing_if = "Peak::is_unasked")]
    pub idle_at_peak: Peak,
    pub unlimited: bool,
}

/// Keeps the suggestions for the rows that are shown, in their order.
fn of_rows(mut sizing: Sizing, rows: &[HolderRow]) -> Sizing {
    let places: HashMap<_, usize> = rows.iter().map(|row| &row.label).zip(0..).collect();
    let place = |it: &Suggestion| places.get(&it.workload.to_string()).copied();
    sizing.suggestions.retain(|it| place(it).is_some());
    sizing.suggestions.sort_by_cached_key(place);
    sizing
}

impl HolderRow {
    /// The pods that the table's usage leaves out.
    pub fn unmeasured_pods(&self) -> usize {
        self.pods_without_peak.unwrap_or(self.unsampled_pods)
    }
}

impl Sortable for HolderRow {
    fn label(&self) -> String {
        self.label.clone()
    }

    fn footprint(&self, resource: &ResourceName) -> (Footprint, Option<Amount>) {
        (self.figures.of(resource).own, None)
    }

    fn idle(&self, resource: &ResourceName) -> Option<Amount> {
        let figures = self.figures.of(resource);
        figures.idle_at_peak.or_used(figures.idle)
    }
}

#[derive(Default)]
struct GroupSum {
    all: PodSum,
    latest: UsageSum,
    peak: UsageSum,
    idle_worth: IdleWorth,
}

/// A pod that uses more than it requests counts against the others, as it does in `idle`.
#[derive(Default)]
struct IdleWorth {
    sums: [f64; 2],
    counted: usize,
    unpriced: usize,
}

impl IdleWorth {
    fn add(&mut self, prices: Option<&[f64; 2]>, requests: &Resources, used: Option<&Resources>) {
        self.unpriced += usize::from(prices.is_none());
        let used = used.filter(|used| PRICED.iter().all(|it| used.get(it).is_some()));
        if let Some((prices, used)) = prices.zip(used) {
            self.counted += 1;
            for (at, resource) in PRICED.iter().enumerate() {
                self.sums[at] += (requests.of(resource) - used.of(resource)) as f64 * prices[at];
            }
        }
    }

    fn of(&self, pods: usize) -> Worth {
        let at_least =
            (self.counted > 0).then(|| Money(self.sums.iter().map(|it| it.max(0.0)).sum()));
        let monthly = at_least.filter(|_| self.counted == pods);
        Worth {
            monthly,
            at_least,
            unpriced: self.unpriced,
        }
    }
}

/// The usage of the pods that have some, and what those pods request.
#[derive(Default)]
struct UsageSum {
    requests: Resources,
    used: Resources,
}

impl UsageSum {
    fn add(&mut self, requests: &Resources, used: Option<&Resources>) {
        if let Some(used) = used {
            self.requests.add_all(requests);
            self.used.add_all(used);
        }
    }

    fn pods(&self) -> usize {
        self.requests.of(&ResourceName::Pods) as usize
    }

    fn idle(&self, resource: &ResourceName) -> Option<Amount> {
        Some((self.requests.of(resource) - self.used.get(resource)?).max(0))
    }
}

type GroupSums = BTreeMap<(String, Workload), GroupSum>;

pub fn report(inputs: HolderInputs, by: Holder, listing: &Listing) -> Report<Holders> {
    let (mut placed, mut waiting, mut bases) =
        (GroupSums::new(), GroupSums::new(), BTreeSet::new());
    for ((pod_owner, value), pods) in &inputs.holdings.groups {
        let (workload, basis) = inputs.owners.top_level(pod_owner);
        bases.extend((by == Holder::Workload).then_some(basis));
        let namespace = workload.namespace.clone();
        let key = match &by {
            Holder::Namespace => (
                namespace.clone(),
                Workload::new(&namespace, "Namespace", &namespace),
            ),
            Holder::Workload => (workload.to_string(), workload),
            Holder::PodLabel(_) => of_label(value.as_ref()),
            Holder::NamespaceLabel(key) => {
                of_label(inputs.namespaces.get(&namespace).and_then(|it| it.get(key)))
            }
        };
        let unscheduled = waiting.entry(key.clone()).or_default();
        unscheduled.all.merge(&pods.waiting);
        let sum = placed.entry(key).or_default();
        sum.all.merge(&pods.placed);
        for (name, requests, node) in &pods.placed_pods {
            let pod = ObjectKey {
                namespace: namespace.clone(),
                name: name.clone(),
            };
            let latest = inputs.usage.get(&pod);
            let peak = inputs.peaks.map(|peaks| Some(&peaks.of.get(&pod)?.whole));
            sum.latest.add(requests, latest);
            sum.peak.add(requests, peak.flatten());
            if let Some(prices) = &inputs.prices {
                sum.idle_worth
                    .add(prices.0.get(&**node), requests, peak.unwrap_or(latest));
            }
        }
    }

    let sums = placed.values().chain(waiting.values());
    let requested = sums.flat_map(|sum| &sum.all.requests);
    let mut extras = listing.resources.choose(requested.map(|entry| &entry.name));
    extras.remove(&ResourceName::Pods);
    let peak = inputs.peaks.map(|peaks| peaks.window);
    let [mut groups, mut unscheduled] = [(placed, inputs.prices.is_some()), (waiting, false)]
        .map(|(sums, is_priced)| rows(sums, &extras, listing, peak, is_priced));
    let pending = unscheduled.iter().map(|row| row.pods).sum();
    let (sizing, findings) = inputs.sizing.unzip();
    let mut findings = findings.unwrap_or_default();
    findings.extend(nodes::unscheduled(pending, inputs.namespace));
    let is_unlabelled = |it: &HolderRow| it.holder.kind == NO_LABEL;
    let absence = by
        .label()
        .filter(|_| groups.iter().chain(&unscheduled).all(is_unlabelled));
    let absence =
        absence.map(|key| format!("no pod is counted under the label {key}. Check its spelling."));
    let body = Holders {
        label: by.label().cloned(),
        is_priced: inputs.prices.is_some(),
        by,
        namespace: inputs.namespace.map(str::to_owned),
        omitted: listing.cut(&mut groups),
        omitted_unscheduled: listing.cut(&mut unscheduled),
        sizing: sizing.map(|sizing| of_rows(sizing, &groups)),
        groups,
        unscheduled,
        peak,
        extras,
    };
    Report::new(inputs.origin, body).with(
        findings,
        bases.into_iter().filter_map(Basis::note).chain(absence),
    )
}

fn of_label(value: Option<&String>) -> (String, Workload) {
    let holder = Workload::new(
        "",
        value.map_or(NO_LABEL, |_| "Label"),
        value.map_or("", String::as_str),
    );
    (shown_value(value.map(String::as_str)).to_owned(), holder)
}

fn rows(
    sums: GroupSums,
    extras: &BTreeSet<ResourceName>,
    listing: &Listing,
    peak: Option<Window>,
    is_priced: bool,
) -> Vec<HolderRow> {
    let row = |((label, holder), sum): ((String, Workload), GroupSum)| HolderRow {
        holder,
        label,
        pods: sum.all.pods(),
        unsampled_pods: sum.all.pods() - sum.latest.pods(),
        idle_worth: is_priced.then(|| sum.idle_worth.of(sum.all.pods())),
        pods_without_peak: peak.map(|_| sum.all.pods() - sum.peak.pods()),
        figures: PerResource::new(extras, |resource| HolderFigures {
            own: Footprint {
                requests: sum.all.requests.of(resource),
                limits: sum.all.limits.of(resource),
                used: sum.latest.used.get(resource),
                peak: Peak::new(peak, |_| sum.peak.used.get(resource)),
            },
            idle: sum.latest.idle(resource),
            idle_at_peak: Peak::new(peak, |_| sum.peak.idle(resource)),
            unlimited: sum.all.unlimited.of(resource) > 0,
        }),
    };
    let mut rows = Vec::from_iter(sums.into_iter().map(row).filter(|row| row.pods > 0));
    listing.sort(&mut rows);
    rows
}
