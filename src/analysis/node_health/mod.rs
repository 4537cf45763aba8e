//! Why a node is busy or unwell: where its cpu and memory go, what it reports, and what it would evict.

mod eviction;
mod findings;
mod pods;
mod signs;
mod usage;
mod verdict;

use jiff::Timestamp;
use serde::Serialize;

pub use self::eviction::EvictionThreshold;
pub use self::pods::NodePod;
pub use self::signs::{EventGroup, Kubelet, NodeCondition, Utilization};
pub use self::usage::Split;
pub use self::verdict::NextStep;
use super::explanation::Explanation;
use super::outside_pods::{Coverage, Samples};
use super::report::Report;
use crate::analysis::node_state::NETWORK_UNAVAILABLE;
use crate::model::ResourceName::{self, Cpu, Memory};
use crate::model::kubelet::{KubeletConfig, Summary};
use crate::model::{Event, Node, ObjectKey, Origin, Pod, Resources};

/// All that is known of one node.
pub struct NodeFacts<'a> {
    pub now: Timestamp,
    pub node: &'a Node,
    pub pods: &'a [Pod],
    pub coverage: Coverage,
    pub events: &'a [Event],
    /// From the summary if there is one, or else from the metrics API. So are the samples.
    pub usage: &'a Resources,
    pub samples: &'a Samples,
    pub summary: Option<&'a Summary>,
    pub config: Option<&'a KubeletConfig>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct NodeHealth {
    pub node: String,
    #[serde(flatten)]
    pub explanation: Explanation,
    pub cpu: Split,
    pub memory: Split,
    /// The kubelet's configuration could not be read, so reservations and thresholds are assumed.
    pub assumed: bool,
    /// Heaviest first.
    pub pods: Vec<NodePod>,
    #[serde(skip)]
    pub pods_were_read: bool,
    pub unsampled_pods: Vec<ObjectKey>,
    pub eviction: EvictionThreshold,
    /// `None` without the kubelet's summary.
    pub kubelet: Option<Kubelet>,
    pub cordoned: bool,
    pub conditions: Vec<NodeCondition>,
    pub events: Vec<EventGroup>,
    pub next: Option<NextStep>,

    #[serde(skip)]
    coverage: Coverage,
    #[serde(skip)]
    pub now: Timestamp,
}

impl NodeHealth {
    pub fn splits(&self) -> [(&'static ResourceName, &Split); 2] {
        [(&Cpu, &self.cpu), (&Memory, &self.memory)]
    }

    fn ready(&self) -> Option<&NodeCondition> {
        self.conditions.iter().find(|it| it.kind == "Ready")
    }

    fn pressures(&self) -> Vec<&str> {
        let holding = self.conditions.iter().filter(|it| it.is_pressure);
        holding.map(|it| it.kind.as_str()).collect()
    }

    fn lacks_network(&self) -> bool {
        (self.conditions.iter()).any(|it| it.kind == NETWORK_UNAVAILABLE && it.status == "True")
    }

    fn timed_out_checks(&self) -> Vec<&str> {
        let timeouts = self.events.iter().filter(|it| it.is_check_timeout);
        timeouts.map(|it| it.reason.as_str()).collect()
    }
}

pub fn report(origin: Origin, facts: &NodeFacts) -> Report<NodeHealth> {
    let (cpu, memory) = (Split::new(facts, &Cpu), Split::new(facts, &Memory));
    let mut health = NodeHealth {
        node: facts.node.name().to_owned(),
        explanation: Explanation::new(None, ""),
        pods: pods::rows(
            facts,
            if memory.share() > cpu.share() {
                &Memory
            } else {
                &Cpu
            },
        ),
        pods_were_read: facts.coverage != Coverage::Unread,
        unsampled_pods: usage::unsampled(facts),
        eviction: EvictionThreshold::new(facts, &memory),
        cpu,
        memory,
        assumed: facts.config.is_none(),
        kubelet: facts.summary.map(|summary| Kubelet::new(&summary.node)),
        cordoned: facts.node.spec.unschedulable,
        conditions: signs::conditions(facts.node),
        events: signs::event_groups(facts.events),
        next: None,
        // The cgroup of all pods leaves no doubt, whatever was saved.
        coverage: match facts.summary.and_then(|it| it.node.group("pods")) {
            Some(_) => Coverage::Whole,
            None => facts.coverage,
        },

        now: facts.now,
    };
    let (cause, summary, next) = verdict::decide(&health);
    health.explanation =
        Explanation::new(cause, summary).shown_by(verdict::evidence(&health, facts));
    health.next = Some(next);
    let findings = findings::of_node(&health, facts.node);
    Report::new(origin, health).with(findings, None::<String>)
}
