//! The extra reads behind the flag for usage outside pods. A table never fails for want of them.

use std::cmp::Reverse;

use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::nodes::{Cluster, Nodes};
use crate::analysis::outside_pods::{self, Coverage, Samples};
use crate::analysis::pods::PodUsage;
use crate::analysis::report::Report;
use crate::model::ResourceName::{Cpu, Memory};
use crate::model::units::Share;
use crate::model::{Field, Node, NodeMetrics, ObjectKey, Pod, PodMetrics};
use crate::source::{Query, Reading, Source};

/// The metrics API is asked pod by pod, so the node table looks into only this many nodes.
const MOST_NODES: usize = 3;

pub fn coverage(source: &Source) -> Coverage {
    if source.missing_pod_notes(None).is_empty() {
        Coverage::Whole
    } else {
        Coverage::Doubtful
    }
}

pub fn read_node_usage(source: &Source, node: &str) -> Reading<Vec<NodeMetrics>> {
    source.list(Query::only([ObjectKey {
        namespace: String::new(),
        name: node.to_owned(),
    }]))
}

pub fn read_pods(source: &Source, node: &str) -> Reading<Vec<Pod>> {
    source.list(Query::active_pods().with(Field::NodeName, node))
}

pub fn read_samples<'a>(source: &Source, pods: impl Iterator<Item = &'a Pod>) -> Reading<Samples> {
    let query = Query::only(pods.map(|pod| pod.metadata.key()));
    source.fold(query, Samples::new(), |samples, sample: PodMetrics| {
        samples.insert(sample.metadata.key(), sample.usage());
    })
}

/// For `--pods NODE`, which has read the pods and their usage already.
pub fn of_node(
    node: &Node,
    node_usage: Reading<Vec<NodeMetrics>>,
    pods: &[Pod],
    usage: &PodUsage,
    source: &Source,
) -> Vec<Finding> {
    let samples: Samples = usage
        .iter()
        .map(|(key, it)| (key.clone(), it.usage()))
        .collect();
    // If pods lack samples there is nothing to wait for, and the metrics API may be hanging.
    let sample = outside_pods::of_all_pods(pods, &samples, &Cpu)
        .and_then(|_| node_usage.wait_briefly().ok()?.pop());
    sample.map_or_else(Vec::new, |sample| {
        outside_pods::flags(
            node,
            &sample.usage.rounded(),
            pods,
            &samples,
            coverage(source),
        )
    })
}

/// Reads nothing unless the table has flagged a node's usage.
pub fn add_to_table(report: &mut Report<Nodes>, cluster: &Cluster, source: &Source) {
    let is_busy = |flag: &Finding, node: &Node| {
        flag.kind == FindingKind::NodeUsageHigh && flag.subject == node.name()
    };
    let mut busy: Vec<&Node> = (cluster.nodes.iter())
        .filter(|node| report.findings.iter().any(|flag| is_busy(flag, node)))
        .collect();
    if busy.is_empty() {
        return;
    }
    busy.sort_by_cached_key(|node| {
        let (used, size) = (&cluster.usage[node.name()], node.allocatable());
        Reverse(
            [Cpu, Memory]
                .map(|it| Share::new(used.of(&it), size.of(&it)))
                .into_iter()
                .max(),
        )
    });
    if busy.len() > MOST_NODES {
        report.notes.push(format!(
            "usage outside pods was checked on the {MOST_NODES} busiest nodes, for others use --pods NODE.").into());
    }
    let readings: Vec<_> = (busy.into_iter().take(MOST_NODES))
        .map(|node| (node, read_pods(source, node.name())))
        .collect();
    let busy: Vec<_> = (readings.into_iter())
        .filter_map(|(node, pods)| Some((node, pods.wait_briefly().ok()?)))
        .collect();
    let samples = read_samples(source, busy.iter().flat_map(|(_, pods)| pods));
    let samples = samples.wait_briefly().unwrap_or_default();
    let coverage = coverage(source);
    for (node, pods) in busy {
        let flags =
            outside_pods::flags(node, &cluster.usage[node.name()], &pods, &samples, coverage);
        let last = report.findings.iter().rposition(|flag| is_busy(flag, node));
        let at = last.map_or(0, |last| last + 1);
        report.findings.splice(at..at, flags);
    }
}
