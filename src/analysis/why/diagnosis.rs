//! An explanation, with the detail that `why` shows under it.

use std::collections::HashMap;

use serde::Serialize;

use super::placement::Placement;
use crate::analysis::explanation::Explanation;
use crate::analysis::quota::Refusal;
use crate::model::{ObjectKey, Pod, Resources};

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

    /// Adds the largest requests on the nearest node, and leads the advice with one that is idle.
    /// Which pods to read is known only here, so the caller supplies the two reads.
    pub fn with_neighbours(
        mut self,
        pods_on: impl FnOnce(&str) -> Option<Vec<Pod>>,
        usage_of: impl FnOnce(Vec<ObjectKey>) -> Option<HashMap<ObjectKey, Resources>>,
    ) -> Self {
        if let Some(nearest) = self.placement.as_mut().and_then(|it| it.nearest.as_mut()) {
            nearest.rank(&pods_on(&nearest.node).unwrap_or_default());
            let largest = Vec::from_iter(nearest.largest.iter().map(|it| it.pod.clone()));
            let usage = Some(largest).filter(|it| !it.is_empty()).and_then(usage_of);
            let idle = usage.and_then(|usage| nearest.measure(&usage));
            self.explanation.advice.splice(..0, idle);
        }
        self
    }
}
