//! Why a node is busy or unwell: where its cpu and memory go, what it reports, and what it would evict.

mod disk;
mod drain;
mod eviction;
mod facts;
mod figures;
mod findings;
mod next_step;
mod pods;
mod pressure;
mod status;
mod usage;
mod verdict;

use serde::Serialize;

pub use self::disk::DiskUse;
pub use self::facts::NodeFacts;
pub use self::figures::NodeFigures;
pub use self::pods::NodePod;
pub use self::status::{EventGroup, Kubelet, Utilization};
pub use self::usage::Split;
use super::explanation::Explanation;
use super::outside_pods::Coverage;
use super::report::Report;
use super::what_if::ShrinkVerdict;
use crate::model::Origin;

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct NodeHealth {
    pub node: String,
    #[serde(flatten)]
    pub explanation: Explanation,
    #[serde(flatten)]
    pub figures: NodeFigures,
    pub next: Option<next_step::NextStep>,
    /// Whether it could go. Null unless it is well and under half requested.
    #[serde(rename = "scaleDown")]
    pub scale_down: Option<ShrinkVerdict>,
    #[serde(skip)]
    pub is_mostly_empty: bool,
}

pub fn report(origin: Origin, facts: &NodeFacts) -> Report<NodeHealth> {
    let figures = NodeFigures::new(facts);
    let (explanation, next) = verdict::decide(facts, &figures);
    let mut findings = findings::of_node(facts, &figures);
    findings.extend(drain::kept_by_budgets(facts));
    let health = NodeHealth {
        node: facts.node.name().to_owned(),
        is_mostly_empty: facts.coverage != Coverage::Unread
            && ShrinkVerdict::is_worth_asking(facts.node, facts.pods),
        scale_down: None,
        explanation,
        figures,
        next: Some(next),
    };
    Report::new(origin, health).with(findings, None::<String>)
}
