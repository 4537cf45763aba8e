//! `kres --by namespace` and `kres --by workload`.

use std::collections::{HashMap, HashSet};

use super::sampled::Sampled;
use super::{Context, Outcome, suggest_namespace};
use crate::analysis::holders::{self, Held, Holder, Holdings};
use crate::analysis::listing::Listing;
use crate::analysis::sizing::{self, Ask};
use crate::error::Result;
use crate::model::owners::Owners;
use crate::model::sampled::Window;
use crate::model::text::count;
use crate::model::{Node, Pod, PodMetrics, ReplicaSet, Selector};
use crate::source::{PodChoice, Query, Reading, Source};

pub struct Options {
    pub by: Holder,
    /// Count only the pods on these nodes.
    pub selector: Option<Selector>,
    pub listing: Listing,
    pub peak: Option<Window>,
}

pub fn run(options: &Options, context: &Context) -> Result<Outcome> {
    let source = context.open()?;
    let namespace = context.namespace.as_deref();
    let mut notes = source.missing_pod_notes(namespace);
    let nodes = options
        .selector
        .as_ref()
        .map(|selector| selected_nodes(&source, selector))
        .transpose()?;
    if let Some(nodes) = &nodes {
        notes.push(format!(
            "this counts only the pods on {} that the selector matches.",
            count(nodes.len(), "node")
        ));
    }

    let is_sized = options.by == Holder::Workload && options.peak.is_some();
    let holdings = source.fold(
        Query::active_pods().in_namespace(namespace),
        (Holdings::default(), Vec::new()),
        move |(holdings, asks), pod: Pod| {
            if nodes
                .as_ref()
                .is_none_or(|nodes| nodes.contains(&pod.spec.node_name))
            {
                holdings.add(&pod);
                if is_sized {
                    asks.extend(Ask::all_in(&pod));
                }
            }
        },
    );
    let owners = (options.by == Holder::Workload).then(|| read_owners(&source, namespace));
    let usage = source.fold(
        Query::all().in_namespace(namespace),
        HashMap::new(),
        |usage, sample: PodMetrics| {
            usage.insert(sample.metadata.key(), sample.usage());
        },
    );
    let (holdings, asks) = holdings.wait().map_err(|error| {
        if namespace.is_some() {
            error
        } else {
            suggest_namespace(error, &source)
        }
    })?;
    // Without ReplicaSets the report infers their owners, and says so.
    let owners = owners
        .and_then(|owners| owners.wait().ok())
        .unwrap_or_default();
    let (sampled, choice) = (
        Sampled::open(context, &source, options.peak)?,
        PodChoice::Namespace(namespace),
    );
    let peaks = sampled.pod_peaks(choice, false)?;
    let usage = sampled.pod_totals(usage.wait_briefly(), choice, &mut notes)?;

    let held = Held {
        origin: source.origin(),
        namespace,
        holdings: &holdings,
        owners: &owners,
        usage: &usage,
        peaks: peaks.as_ref(),
    };
    let mut report = holders::report(&held, options.by, &options.listing);
    if is_sized && let Some(measured) = sampled.measurements(namespace)? {
        report
            .body
            .add_sizing(sizing::suggest(&asks, &measured, &owners));
        notes.extend(
            measured
                .is_partial
                .then(|| "no requests are suggested from a partial answer.".to_owned()),
        );
    }
    notes.extend(sampled.notes());
    context.answer(report, notes)
}

pub(super) fn read_owners(source: &Source, namespace: Option<&str>) -> Reading<Owners> {
    source.fold(
        Query::all().in_namespace(namespace),
        Owners::default(),
        |owners, set: ReplicaSet| owners.add(&set),
    )
}

fn selected_nodes(source: &Source, selector: &Selector) -> Result<HashSet<String>> {
    let nodes = source.list::<Node>(Query::all()).wait()?.into_iter();
    Ok(nodes
        .filter(|node| selector.matches(&node.metadata.labels))
        .map(|node| node.metadata.name)
        .collect())
}
