//! Why a pod or a workload is in trouble, and what to do about it.

mod ended;
mod events;
mod lost;
pub mod moved;
mod obstacle;
mod pending;
pub mod placement;
mod pod;
pub mod survey;
mod symptom;
pub mod troubles;
pub mod uncreated;
mod waiting;

use jiff::Timestamp;
use serde::Serialize;

pub use self::events::Events;
use self::placement::Placement;
pub use self::pod::explain;
pub use self::symptom::Symptom;
use self::troubles::Trouble;
use super::explanation::{Evidence, Explanation};
use super::finding::Finding;

use super::quota::Refusal;
use super::quota::rules::QuotaClock;
use super::quota::stuck::KnownNodes;

use super::scheduler::{Cluster, Storage};
use crate::model::owners::Workload;
use crate::model::{Action, Pod, ResourceQuota, units};

/// An explanation of one pod, or of pods that were never created.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Diagnosis {
    #[serde(flatten)]
    pub explanation: Explanation,
    /// A few words for a table.
    #[serde(skip)]
    pub brief: String,
    /// How the nodes answer a pod that has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refusals: Vec<Refusal>,
    /// What limits the diagnosis.
    #[serde(skip)]
    pub notes: Vec<String>,
}

impl Diagnosis {
    pub fn new(explanation: Explanation, brief: impl Into<String>) -> Self {
        Self {
            explanation,
            brief: brief.into(),
            placement: None,
            refusals: Vec::new(),
            notes: Vec::new(),
        }
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Why {
    /// `shop/pod/web-1`, `shop/deployment/web`, `namespace shop` or `all namespaces`.
    pub subject: String,
    pub time: Timestamp,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    /// By workload and cause, the worst first. Empty for a single pod.
    pub troubles: Vec<Trouble>,
}

impl Why {
    pub fn findings(&self) -> Vec<Finding> {
        self.diagnosis.explanation.findings(&self.subject)
    }
}

/// What was read besides the pods. A command reads only what their [`Symptom`]s call for.
pub struct Facts {
    pub clock: QuotaClock,
    pub events: Events,
    pub nodes: KnownNodes,
    /// `None` when they could not be read.
    pub quotas: Option<Vec<ResourceQuota>>,
    pub sight: SchedulerInputs,
}

/// How much of what the scheduler sees was read.
pub enum SchedulerInputs {
    Cluster(Box<Cluster>),
    /// Not the nodes and what they hold. This can still tell of claims.
    Storage(Box<Storage>),
}

impl SchedulerInputs {
    fn storage(&self) -> &Storage {
        match self {
            Self::Cluster(cluster) => &cluster.storage,
            Self::Storage(storage) => storage,
        }
    }
}

impl Facts {
    fn span_since(&self, time: Timestamp) -> String {
        units::span(self.clock.now.duration_since(time))
    }

    /// ` 5m ago`, or nothing for an unknown time.
    fn ago(&self, time: Option<Timestamp>) -> String {
        time.map_or(String::new(), |time| {
            format!(" {} ago", self.span_since(time))
        })
    }
}

fn describe(object: &Workload) -> Action {
    Action::describe(&object.kind, &object.namespace, &object.name)
}

/// What the pod's status says of its end.
fn status_evidence(pod: &Pod) -> impl Iterator<Item = Evidence> {
    let (reason, message) = (&pod.status.reason, &pod.status.message);
    let status = (!reason.is_empty() || !message.is_empty())
        .then(|| Evidence::new(None, format!("pod status {reason}").trim_end(), message));
    let disruption = pod.condition("DisruptionTarget").filter(|it| it.is_true());
    status
        .into_iter()
        .chain(disruption.map(|it| Evidence::of_condition("pod", it)))
}
