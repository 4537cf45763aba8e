//! The body of the report.

use serde::Serialize;

use super::rows::{Limit, NodeFit};
use super::subject::Standing;
use crate::model::owners::Workload;
use crate::model::{Kind, Resources};

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Fit {
    /// The workload that decides the answer: the first that does not fit, or else the last.
    #[serde(flatten)]
    pub deciding: FitAnswer,
    /// Every workload in the order of placement, when there are several.
    pub workloads: Vec<FitAnswer>,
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
    pub nodes: Vec<NodeFit>,
    #[serde(skip)]
    pub standing: Standing,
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

    pub fn is_daemon_set(&self) -> bool {
        (self.workload.as_ref()).is_some_and(|it| it.is(Kind::DaemonSet))
    }
}
