//! The body of the report.

use serde::{Serialize, Serializer};

use super::rows::{Limit, NodeFit};
use super::subject::Standing;
use super::{Plan, Total};
use crate::analysis::scheduler::Preemption;
use crate::model::owners::Workload;
use crate::model::{Action, Kind, Resources, Selector};

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Fit {
    /// The workload that decides the answer: the first that does not fit, or else the last.
    #[serde(flatten)]
    pub deciding: FitAnswer,
    /// Every workload in the order of placement, when there are several.
    pub workloads: Workloads,
    /// What all the wanted pods ask for together.
    pub total: Total,
    /// The manifest's objects that may make pods, and that the answer leaves out.
    pub uncounted: Vec<Workload>,
    #[serde(skip)]
    pub among: Selector,
    /// Asks what the same manifest would do in place of what runs.
    #[serde(skip)]
    pub as_rollout: Action,
}

/// A row for each workload on each node would be millions. So the answers are held without those,
/// and the placement runs again as they are written.
#[derive(Default)]
#[cfg_attr(
    test,
    derive(schemars::JsonSchema),
    schemars(with = "Vec<FitAnswer>", inline)
)]
pub struct Workloads {
    pub without_nodes: Vec<FitAnswer>,
    pub(super) plan: Option<Box<Plan>>,
}

impl Workloads {
    pub fn with_nodes(&self) -> impl Iterator<Item = FitAnswer> {
        let placements = self.plan.iter().flat_map(|plan| plan.clone().placements());
        placements.map(|placed| placed.answer)
    }
}

impl Serialize for Workloads {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.plan {
            Some(_) => serializer.collect_seq(self.with_nodes()),
            // YAML writes `[]` only where it is told the length.
            None => self.without_nodes.serialize(serializer),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct FitAnswer {
    pub workload: Option<Workload>,
    pub namespace: String,
    /// Of one pod, after admission's defaults.
    pub requests: Resources,
    pub fits: bool,
    pub wanted: usize,
    /// How many would be admitted and find a node.
    pub replicas: usize,
    /// The order of placement could change `replicas`.
    pub estimate: bool,
    /// How many the nodes have room for, whatever admission says.
    pub room: usize,
    /// How many the namespace's quotas admit, if they set a limit.
    pub quota: Option<usize>,
    pub runs_out_first: Option<Limit>,
    /// Why the API server would refuse the pods.
    pub refusals: Vec<String>,
    /// The largest requests with which every replica fits, of those that have to shrink.
    pub requests_that_fit: Option<Resources>,
    pub nearest_miss: Option<NearestMiss>,
    /// What the scheduler would evict for the first replica that finds no room.
    pub preemption: Option<Preemption>,
    /// What could overturn `fits`. The notes have the less likely causes too.
    pub not_judged: Vec<String>,
    pub nodes: Vec<NodeFit>,
    #[serde(skip)]
    pub standing: Standing,
    /// The pods that a manifest's workload has already, which this answer is on top of.
    pub running_pods: usize,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NearestMiss {
    pub node: String,
    /// All that keeps the next replica off the node, and not only the first filter's reasons.
    pub obstacles: Vec<String>,
    pub change: String,
    /// The largest requests with which every replica fits, of those that have to shrink.
    pub requests_that_fit: Option<Resources>,
}

impl FitAnswer {
    /// `deployment/web`.
    pub fn label(&self) -> String {
        match &self.workload {
            Some(it) => format!("{}/{}", it.kind.to_lowercase(), it.name),
            None => "a pod".to_owned(),
        }
    }

    /// What its findings are about.
    pub(super) fn subject(&self) -> String {
        (self.workload.as_ref()).map_or(self.namespace.clone(), Workload::to_string)
    }

    pub fn is_daemon_set(&self) -> bool {
        (self.workload.as_ref()).is_some_and(|it| it.is(Kind::DaemonSet))
    }
}
