//! The pod table: one node's pods, or one namespace's.

mod findings;

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use super::finding::Finding;
use super::listing::{Listing, PerResource, SortFigures, Sortable};
use super::outside_pods::{self, Coverage, Samples};
use super::report::Report;
use crate::model::requests::{self, QosClass, Role};
use crate::model::sampled::{Peak, Peaks, PodUse, Window};
use crate::model::{
    Action, Amount, Message, Node, ObjectKey, Origin, Phase, Pod, PodMetrics, ResourceName,
    Resources,
};

/// Samples by pod. A pod without one is absent.
pub type PodUsage = HashMap<ObjectKey, PodMetrics>;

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
    pub pods: &'a [Pod],
    pub usage: &'a PodUsage,
    pub peaks: Option<&'a Peaks<ObjectKey, PodUse>>,
}

impl PodTableInputs<'_> {
    fn outside_pods(&self) -> Option<Vec<Finding>> {
        let (node, usage, samples) = (self.node?, self.node_usage?, totals(self.usage));
        Some(outside_pods::findings(
            node,
            usage,
            self.pods,
            &samples,
            self.coverage,
        ))
    }

    /// A mistyped namespace reads like an empty one.
    fn absence(&self) -> Option<Message> {
        let namespace = self.scope.namespace.as_ref()?;
        (self.pods.is_empty() && self.scope.node.is_none()).then(|| {
            let absence = format!("no pod in namespace {namespace} holds any requests.");
            Message::offer(
                absence + " Check the name with:",
                Action::kubectl(&["get", "namespaces"]),
            )
        })
    }
}

pub fn totals(usage: &PodUsage) -> Samples {
    usage
        .iter()
        .map(|(key, it)| (key.clone(), it.usage()))
        .collect()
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

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PodRow {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub node: Option<String>,
    #[serde(flatten)]
    pub figures: PerResource<PodFigures>,
    pub phase: Phase,
    pub qos_class: QosClass,
    pub restarts: i64,
    pub age_seconds: Option<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<PartRow>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PodFigures {
    pub requests: Amount,
    pub limits: Amount,
    pub used: Option<Amount>,
    #[serde(skip_serializing_if = "Peak::is_unasked")]
    pub peak: Peak,
    /// Some container has no limit, so `limits` is not a ceiling.
    pub unlimited: bool,
}

/// A container, or another part of a pod's figure.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PartRow {
    pub name: Option<String>,
    pub role: Role,
    #[serde(flatten)]
    pub figures: PerResource<PartFigures>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PartFigures {
    pub requests: Amount,
    pub limits: Amount,
    pub used: Option<Amount>,
    #[serde(skip_serializing_if = "Peak::is_unasked")]
    pub peak: Peak,
    /// The counted requests add up to the pod's.
    pub counted: bool,
}

impl PodFigures {
    /// What the table shows as usage.
    pub fn shown(&self) -> Option<Amount> {
        self.peak.or_used(self.used)
    }
}

impl PartFigures {
    pub fn shown(&self) -> Option<Amount> {
        self.peak.or_used(self.used)
    }
}

impl PodRow {
    fn new(
        pod: &Pod,
        set: &PodTableInputs,
        extras: &BTreeSet<ResourceName>,
        detail: Detail,
    ) -> Self {
        let key = pod.metadata.key();
        let sample = set.usage.get(&key);
        let peak = set.peaks.map(|peaks| peaks.of.get(&key));
        let (held, limits, usage) = (
            requests::held(pod),
            requests::limits(pod).rounded(),
            sample.map(PodMetrics::usage),
        );
        Self {
            key,
            node: pod.node().map(str::to_owned),
            figures: PerResource::new(extras, |resource| PodFigures {
                requests: held.of(resource),
                limits: limits.of(resource),
                used: usage.as_ref().and_then(|usage| usage.get(resource)),
                peak: Peak::new(peak, |peak| peak?.whole.get(resource)),
                unlimited: requests::OVERCOMMITTABLE.contains(resource)
                    && requests::ceiling(pod, resource).is_none(),
            }),
            phase: pod.phase(),
            qos_class: requests::qos_class(pod),
            restarts: pod
                .container_statuses()
                .map(|status| i64::from(status.restart_count))
                .sum(),
            age_seconds: pod
                .metadata
                .creation_timestamp
                .get()
                .map(|made| set.now.duration_since(made).as_secs().max(0)),
            containers: if detail == Detail::Containers {
                part_rows(pod, sample, peak, extras)
            } else {
                Vec::new()
            },
        }
    }
}

fn part_rows(
    pod: &Pod,
    sample: Option<&PodMetrics>,
    peak: Option<Option<&PodUse>>,
    extras: &BTreeSet<ResourceName>,
) -> Vec<PartRow> {
    let parts = requests::parts(pod);
    let counted = PerResource::new(extras, |resource| requests::counted(&parts, resource));
    let row = |(at, part): (usize, &requests::RequestPart)| {
        let sample = sample.and_then(|pod| {
            pod.containers
                .iter()
                .find(|container| Some(container.name.as_str()) == part.name)
        });
        let figures = PerResource::new(extras, |resource| PartFigures {
            requests: resource.amount(part.requests.of(resource)),
            limits: resource.amount(part.limits.of(resource)),
            used: sample
                .and_then(|sample| sample.usage.get(resource))
                .map(|used| resource.amount(used)),
            peak: Peak::new(peak, |peak| peak?.containers.get(part.name?)?.get(resource)),
            counted: counted.of(resource)[at],
        });
        PartRow {
            name: part.name.map(str::to_owned),
            role: part.role,
            figures,
        }
    };
    parts.iter().enumerate().map(row).collect()
}

impl Sortable for (PodRow, &Pod) {
    fn label(&self) -> String {
        self.0.key.to_string()
    }

    fn rank(&self, resource: &ResourceName) -> SortFigures {
        let figures = self.0.figures.of(resource);
        SortFigures {
            requests: figures.requests,
            used: figures.shown(),
            allocatable: None,
        }
    }
}

pub fn report(set: &PodTableInputs, listing: &Listing, detail: Detail) -> Report<Pods> {
    let asked: Vec<_> = set.pods.iter().map(requests::requests).collect();
    let extras = listing
        .resources
        .choose(asked.iter().flatten().map(|entry| &entry.name));
    let mut rows: Vec<_> = set
        .pods
        .iter()
        .map(|pod| (PodRow::new(pod, set, &extras, detail), pod))
        .collect();
    listing.sort(&mut rows);

    let mut findings = set.outside_pods().unwrap_or_default();
    findings.extend(
        rows.iter()
            .flat_map(|(row, pod)| findings::of_pod(row, pod, set.node)),
    );
    let waiting = set.pods.iter().filter(|pod| pod.awaits_node()).count();
    findings.extend(super::nodes::unscheduled(
        waiting,
        set.scope.namespace.as_deref(),
    ));

    let mut notes = Vec::new();
    let omitted = listing.cut(&mut rows, "pod", &mut notes);
    let notes = set
        .absence()
        .into_iter()
        .chain(notes.into_iter().map(Message::from));
    let pods = rows.into_iter().map(|(row, _)| row).collect();
    Report::new(
        set.origin.clone(),
        Pods {
            scope: set.scope.clone(),
            peak: set.peaks.map(|peaks| peaks.window),
            pods,
            omitted,
            extras,
            detail,
        },
    )
    .with(findings, notes)
}
