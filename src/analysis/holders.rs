//! Requests and usage of pods, totalled by namespace or by workload.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::listing::{Footprint, Listing, PerResource, Sortable};
use super::nodes::{self, PodSum};
use super::report::Report;
use super::sizing::{Sizing, Suggestion};
use crate::model::owners::{Basis, Owners, PodOwner, Workload};
use crate::model::sampled::{Peak, Peaks, PodUse, Window};
use crate::model::{Amount, ObjectKey, Origin, Pod, ResourceName, Resources, requests};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Holder {
    Namespace,
    Workload,
}

impl Holder {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Namespace => "namespace",
            Self::Workload => "workload",
        }
    }
}

/// Pods summed by their direct owner. Of each pod it keeps only what a sample is compared with.
#[derive(Clone, Debug, Default)]
pub struct Holdings(HashMap<PodOwner, ControllerPods>);

#[derive(Clone, Debug, Default)]
struct ControllerPods {
    placed: PodSum,
    waiting: PodSum,
    placed_pods: Vec<(String, Resources)>,
}

impl Holdings {
    pub fn add(&mut self, pod: &Pod) {
        if !pod.awaits_node() && pod.node().is_none() {
            return;
        }
        let pods = self.0.entry(PodOwner::of(pod)).or_default();
        if pod.awaits_node() {
            pods.waiting.add(pod);
        } else {
            pods.placed.add(pod);
            let name = pod.metadata.name.clone();
            pods.placed_pods.push((name, requests::held(pod)));
        }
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
    pub sizing: Option<Sizing>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Holders {
    pub by: Holder,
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
    /// A namespace has the kind `Namespace`.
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
}

#[derive(Default)]
struct GroupSum {
    all: PodSum,
    latest: UsageSum,
    peak: UsageSum,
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
    for (pod_owner, pods) in &inputs.holdings.0 {
        let (workload, basis) = inputs.owners.top_level(pod_owner);
        bases.extend((by == Holder::Workload).then_some(basis));
        let namespace = workload.namespace.clone();
        let key = match by {
            Holder::Namespace => (
                namespace.clone(),
                Workload::new(&namespace, "Namespace", &namespace),
            ),
            Holder::Workload => (workload.to_string(), workload),
        };
        let unscheduled = waiting.entry(key.clone()).or_default();
        unscheduled.all.merge(&pods.waiting);
        let sum = placed.entry(key).or_default();
        sum.all.merge(&pods.placed);
        for (name, requests) in &pods.placed_pods {
            let pod = ObjectKey {
                namespace: namespace.clone(),
                name: name.clone(),
            };
            sum.latest.add(requests, inputs.usage.get(&pod));
            let peak = inputs.peaks.and_then(|peaks| peaks.of.get(&pod));
            sum.peak.add(requests, peak.map(|it| &it.whole));
        }
    }

    let sums = placed.values().chain(waiting.values());
    let requested = sums.flat_map(|sum| &sum.all.requests);
    let mut extras = listing.resources.choose(requested.map(|entry| &entry.name));
    extras.remove(&ResourceName::Pods);
    let peak = inputs.peaks.map(|peaks| peaks.window);
    let [mut groups, mut unscheduled] =
        [placed, waiting].map(|it| rows(it, &extras, listing, peak));
    let pending = unscheduled.iter().map(|row| row.pods).sum();
    let findings = Vec::from_iter(nodes::unscheduled(pending, inputs.namespace));
    let body = Holders {
        by,
        namespace: inputs.namespace.map(str::to_owned),
        omitted: listing.cut(&mut groups),
        omitted_unscheduled: listing.cut(&mut unscheduled),
        sizing: inputs.sizing.map(|sizing| of_rows(sizing, &groups)),
        groups,
        unscheduled,
        peak,
        extras,
    };
    Report::new(inputs.origin, body).with(findings, bases.into_iter().filter_map(Basis::note))
}

fn rows(
    sums: GroupSums,
    extras: &BTreeSet<ResourceName>,
    listing: &Listing,
    peak: Option<Window>,
) -> Vec<HolderRow> {
    let row = |((label, holder), sum): ((String, Workload), GroupSum)| HolderRow {
        holder,
        label,
        pods: sum.all.pods(),
        unsampled_pods: sum.all.pods() - sum.latest.pods(),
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
