//! The pod table: one node's pods, or one namespace's.

mod by_node;
mod findings;
mod rows;
mod trim;

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Serialize;

pub use self::by_node::PodsByNode;
pub use self::rows::{PartRow, PodRow};
pub use self::trim::trimmed;
use super::finding::Finding;
use super::listing::Listing;
use super::nodes::unscheduled;
use super::outside_pods::{self, Coverage, Samples};
use super::report::Report;
use super::throttling::{self, Throttled};
use crate::model::cadvisor::CfsCounters;
use crate::model::sampled::{Peaks, PodUse, Window};
use crate::model::{
    Action, Message, Node, ObjectKey, Origin, Packed, Pod, PodSample, ResourceName, Resources,
    requests,
};

/// Samples by pod. A pod without one is absent.
pub type PodUsage = HashMap<ObjectKey, PodSample>;

/// Which pods the table holds.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PodScope {
    pub node: Option<String>,
    pub namespace: Option<String>,
}

/// All that the pod table is made from.
pub struct PodTableInputs<'a> {
    pub origin: Origin,
    pub now: Timestamp,
    pub scope: PodScope,
    /// The node that all the pods are on, where it could be read.
    pub node: Option<&'a Node>,
    /// That node's own usage, if `pods` are all that it has.
    pub node_usage: Option<&'a Resources>,
    pub coverage: Coverage,
    pub pods: &'a [Packed<Pod>],
    pub usage: &'a PodUsage,
    pub counters: &'a CfsCounters,
    pub peaks: Option<&'a Peaks<ObjectKey, PodUse>>,
}

impl PodTableInputs<'_> {
    fn outside_pods(&self) -> Option<Vec<Finding>> {
        let (node, usage, samples) = (self.node?, self.node_usage?, totals(self.usage));
        let pods = Vec::from_iter(self.pods.iter().map(Packed::unpack));
        let found = outside_pods::findings(node, usage, &pods, &samples, self.coverage);
        Some(found)
    }

    /// A mistyped namespace reads like an empty one.
    fn absence(&self) -> Option<Message> {
        let namespace = self.scope.namespace.as_ref()?;
        let absence =
            format!("no pod in namespace {namespace} holds any requests. Check the name with:");
        let note = Message::offer(absence, Action::kubectl(&["get", "namespaces"]));
        (self.pods.is_empty() && self.scope.node.is_none()).then_some(note)
    }
}

pub fn totals(usage: &PodUsage) -> Samples {
    Samples::from_iter(usage.iter().map(|(key, it)| (key.clone(), it.usage())))
}

pub fn node_is_gone(name: &str) -> String {
    format!("there is no node {name}, but these pods are still bound to it.")
}

pub fn node_is_unread(name: &str) -> String {
    format!("node {name} could not be read, so no pod is compared with its size.")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Pods,
    Containers,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Pods {
    #[serde(flatten)]
    pub scope: PodScope,
    pub pods: Vec<PodRow>,
    pub omitted: usize,
    #[serde(rename = "peakSeconds", skip_serializing_if = "Option::is_none")]
    pub peak: Option<Window>,
    #[serde(skip)]
    pub extras: BTreeSet<ResourceName>,
    #[serde(skip)]
    pub detail: Detail,
}

pub fn report(inputs: &PodTableInputs, listing: &Listing, detail: Detail) -> Report<Pods> {
    let asked = inputs
        .pods
        .iter()
        .map(|pod| requests::requests(&pod.unpack()));
    let names = asked
        .flat_map(|mut list| std::mem::take(&mut *list))
        .map(|entry| entry.name);
    let extras = listing.resources.choose(names);
    let row = |pod: &Pod| {
        let key = pod.metadata.key();
        let (sample, peak) = (
            inputs.usage.get(&key),
            inputs.peaks.map(|it| it.of.get(&key)),
        );
        let containers =
            (detail == Detail::Containers).then(|| PartRow::all(pod, sample, peak, &extras));
        PodRow {
            containers: containers.unwrap_or_default(),
            ..PodRow::new(pod, sample, peak, &extras, inputs.now)
        }
    };
    let mut pods = Vec::from_iter(inputs.pods);
    listing.sort_as(&mut pods, |pod| listing.rank(&row(&pod.unpack())));

    let mut findings = inputs.outside_pods().unwrap_or_default();
    let (mut rows, mut waiting) = (Vec::new(), 0);
    for pod in pods.into_iter().map(Packed::unpack) {
        let (row, pod) = (row(&pod), &pod);
        findings.extend(findings::of_pod(&row, pod, inputs.node));
        waiting += usize::from(pod.awaits_node());
        if listing.top.is_none_or(|top| rows.len() < top) {
            rows.push(row);
        }
        // Peaks are of the past, and throttling is judged from the present.
        if inputs.peaks.is_none() {
            let throttled = throttling::of_pod(pod, inputs.usage, inputs.counters);
            findings.extend(throttled.iter().map(Throttled::finding));
        }
    }

    findings.extend(unscheduled(waiting, inputs.scope.namespace.as_deref()));
    let body = Pods {
        scope: inputs.scope.clone(),
        peak: inputs.peaks.map(|peaks| peaks.window),
        omitted: inputs.pods.len() - rows.len(),
        pods: rows,
        extras,
        detail,
    };
    Report::new(inputs.origin.clone(), body).with(findings, inputs.absence())
}
