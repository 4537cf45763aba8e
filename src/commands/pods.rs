//! `kres --pods NODE` and `kres -n NAMESPACE`.

use super::sampled::Sampled;
use super::{Context, Outcome, outside_pods, suggest_namespace};
use crate::analysis::listing::Listing;
use crate::analysis::pods::{self, Detail, PodScope, PodSet, PodUsage};
use crate::analysis::{absent, suggest};
use crate::error::{Error, Result};
use crate::model::sampled::Window;
use crate::model::{Field, Node, Pod, PodMetrics};
use crate::source::{PodChoice, Query, Reading, Source};

pub struct Options {
    pub node: Option<String>,
    pub detail: Detail,
    pub listing: Listing,
    pub peak: Option<Window>,
}

pub fn run(options: &Options, context: &Context) -> Result<Outcome> {
    let source = context.open()?;
    let namespace = context.namespace.as_deref();
    let mut notes = source.missing_pod_notes(namespace);
    let query = Query::active_pods().in_namespace(namespace);
    let sample = |mut query: Query| {
        query.per_container = options.detail == Detail::Containers;
        read_usage(&source, query.in_namespace(namespace))
    };

    let (node, pods, usage) = match &options.node {
        Some(name) => {
            let node = source.list::<Node>(Query::named(name));
            let pods = source.list::<Pod>(query.with(Field::NodeName, name)).wait();
            let pods = pods.map_err(|error| {
                if namespace.is_some() {
                    error
                } else {
                    suggest_namespace(error, &source)
                }
            })?;
            let usage = (!pods.is_empty())
                .then(|| sample(Query::only(pods.iter().map(|pod| pod.metadata.key()))));
            (
                settle_node(name, node.wait(), &pods, &source, &mut notes)?,
                pods,
                usage,
            )
        }
        None => {
            let (pods, usage) = (source.list::<Pod>(query), sample(Query::all()));
            (None, pods.wait()?, Some(usage))
        }
    };

    let node_usage = (node
        .as_ref()
        .filter(|_| namespace.is_none() && options.peak.is_none()))
    .map(|node| outside_pods::read_node_usage(&source, node.name()));
    let usage = usage.map_or_else(|| Ok(PodUsage::new()), Reading::wait_briefly);
    let keys: Vec<_> = pods.iter().map(|pod| pod.metadata.key()).collect();
    let choice = match options.node {
        Some(_) => PodChoice::These(&keys),
        None => PodChoice::Namespace(namespace),
    };
    let sampled = Sampled::open(context, &source, options.peak)?;
    let peaks = sampled.pod_peaks(choice, options.detail == Detail::Containers)?;
    let usage = sampled.pod_usage(usage, choice, &mut notes)?;
    notes.extend(sampled.notes());

    let scope = PodScope {
        node: options.node.clone(),
        namespace: context.namespace.clone(),
    };
    let set = PodSet {
        origin: source.origin(),
        now: source.now(),
        scope,
        node: node.as_ref(),
        pods: &pods,
        usage: &usage,
        peaks: peaks.as_ref(),
    };
    let mut report = pods::report(&set, &options.listing, options.detail);
    if let Some((node, node_usage)) = node.as_ref().zip(node_usage) {
        let flags = outside_pods::of_node(node, node_usage, &pods, &usage, &source);
        report.findings.splice(0..0, flags);
    }
    if let Some(namespace) = namespace.filter(|_| pods.is_empty() && options.node.is_none()) {
        report.notes.insert(0, absent::no_pod_in(namespace).into());
    }
    context.answer(report, notes)
}

pub(super) fn read_usage(source: &Source, query: Query) -> Reading<PodUsage> {
    source.fold(query, PodUsage::new(), |usage, sample: PodMetrics| {
        usage.insert(sample.metadata.key(), sample);
    })
}

/// Pods that name the node are an answer even when the node itself is gone or cannot be read.
fn settle_node(
    name: &str,
    read: Result<Vec<Node>>,
    pods: &[Pod],
    source: &Source,
    notes: &mut Vec<String>,
) -> Result<Option<Node>> {
    match read.map(|mut nodes| nodes.pop()) {
        Ok(Some(node)) => return Ok(Some(node)),
        Ok(None) if pods.is_empty() => return Err(no_such_node(name, source)),
        Ok(None) => notes.push(absent::node_is_gone(name)),
        Err(error) if error.is_withheld() && !pods.is_empty() => {
            notes.push(absent::node_is_unread(name))
        }
        Err(error) => return Err(error),
    }
    Ok(None)
}

pub(super) fn no_such_node(name: &str, source: &Source) -> Error {
    match source.list::<Node>(Query::all()).wait() {
        Ok(nodes) => Error::not_found(suggest::no_such_node(
            name,
            &nodes.iter().map(Node::name).collect::<Vec<_>>(),
        )),
        Err(_) => Error::not_found(format!("no node {name}")),
    }
}
