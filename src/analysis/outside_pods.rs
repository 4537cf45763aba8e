//! What a node uses beyond what its pods do.

use std::collections::HashMap;

use super::finding::{Finding, FindingKind};
use crate::model::ResourceName::{self, Cpu, Memory};
use crate::model::units::{Share, amount};
use crate::model::{Action, Amount, Node, ObjectKey, Phase, Pod, Resources};

pub const LARGE_PERCENT: Amount = 50;

/// Usage by pod. A pod without a sample is absent.
pub type Samples = HashMap<ObjectKey, Resources>;

/// How many of a node's pods the source holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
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

pub fn flags(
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
