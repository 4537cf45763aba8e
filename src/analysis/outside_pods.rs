//! What a node uses beyond what its pods do.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::finding::{Finding, FindingKind};
use crate::model::ResourceName::{self, Cpu, Memory};

use crate::model::units::{Share, amount};
use crate::model::{Action, Amount, Message, Node, ObjectKey, Phase, Pod, Resources, Selector};

pub const LARGE_PERCENT: Amount = 50;
pub const HIGH_USAGE_PERCENT: Amount = 95;
/// The metrics API is asked pod by pod, so the node table looks into only this many nodes.
const MAX_NODES: usize = 3;

/// Usage by pod. A pod without a sample is absent.
pub type Samples = HashMap<ObjectKey, Resources>;

/// Usage by node. A node without a sample is absent.
#[derive(Clone, Debug, Default)]
pub struct NodeUsage {
    pub by_name: HashMap<String, Resources>,
    /// Prometheus may know a node by its hostname label instead of its name.
    pub takes_hostnames: bool,
}

impl NodeUsage {
    pub fn of(&self, node: &Node) -> Option<&Resources> {
        let hostname = node.metadata.labels.get("kubernetes.io/hostname");
        let by_hostname = || self.by_name.get(hostname.filter(|_| self.takes_hostnames)?);
        self.by_name.get(node.name()).or_else(by_hostname)
    }
}

/// The pods of the nodes that [`busiest`] chose, with their usage.
#[derive(Clone, Default)]
pub struct BusyNodes {
    pub pods: HashMap<String, Vec<Pod>>,
    pub samples: Samples,
}

/// The nodes whose usage is high enough to look into, and a note if there are more.
pub fn busiest<'a>(
    nodes: &'a [Node],
    usage: &NodeUsage,
    selector: &Selector,
) -> (Vec<&'a Node>, Option<Message>) {
    let load = |node: &Node| {
        let (used, size) = (usage.of(node)?, node.allocatable());
        let shares = [Cpu, Memory].map(|it| Share::new(used.of(&it), size.of(&it)));
        shares
            .into_iter()
            .max()?
            .filter(|it| it.reaches(HIGH_USAGE_PERCENT))
    };
    let is_busy = |node: &&Node| selector.matches(&node.metadata.labels) && load(node).is_some();
    let mut busy: Vec<&Node> = nodes.iter().filter(is_busy).collect();
    busy.sort_by_cached_key(|node| Reverse(load(node)));
    let note = (busy.len() > MAX_NODES).then(|| {
        let checked = format!("usage outside pods was checked on the {MAX_NODES} busiest nodes");
        Message::offer(checked + ", for others run:", Action::pods_on(None))
    });
    busy.truncate(MAX_NODES);
    (busy, note)
}

/// How many of a node's pods the source holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Coverage {
    #[default]
    Whole,
    /// Saved files that may lack some.
    Doubtful,
    Unread,
}

impl Coverage {
    /// Ends any statement that puts usage outside the pods.
    pub fn proviso(self) -> &'static str {
        match self {
            Self::Doubtful => ", if all its pods were saved",
            _ => "",
        }
    }
}

/// A Pending pod counts too while an init container runs, and the metrics API never samples it.
pub fn is_running(pod: &Pod) -> bool {
    matches!(pod.phase(), Phase::Running | Phase::Unknown)
        || pod
            .container_statuses()
            .any(|status| status.state.running.is_some())
}

/// `None` unless every running pod has a sample: what is missing must not be put on the host.
pub fn of_all_pods(pods: &[Pod], samples: &Samples, resource: &ResourceName) -> Option<Amount> {
    let running = pods.iter().filter(|pod| is_running(pod));
    running
        .map(|pod| samples.get(&pod.metadata.key())?.get(resource))
        .sum()
}

pub fn findings(
    node: &Node,
    usage: &Resources,
    pods: &[Pod],
    samples: &Samples,
    coverage: Coverage,
) -> Vec<Finding> {
    let flag = |resource: ResourceName| {
        let outside = usage.get(&resource)? - of_all_pods(pods, samples, &resource)?;
        let finding = flag(node, &resource, outside, coverage)?;
        Some(finding.see(Action::why_node(node.name())))
    };
    [Cpu, Memory].into_iter().filter_map(flag).collect()
}

pub fn flag(
    node: &Node,
    resource: &ResourceName,
    outside: Amount,
    coverage: Coverage,
) -> Option<Finding> {
    let share = Share::new(outside, node.allocatable().of(resource))?;
    share.reaches(LARGE_PERCENT).then(|| {
        let (name, outside) = (node.name(), amount(resource, outside));
        let (percent, proviso) = (share.percent(), coverage.proviso());
        let line = format!(
            "{name} uses {outside} {resource} outside pods, {percent}% of allocatable{proviso}"
        );
        Finding::new(FindingKind::NodeOutsidePods, name, line).about(resource)
    })
}
