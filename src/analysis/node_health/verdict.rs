//! The cause, in one sentence, and the next thing to do.

use serde::Serialize;

use super::{NodeCondition, NodeFacts, NodeHealth, Split};
use crate::analysis::explanation::{Cause, Evidence, EvidenceSource};
use crate::analysis::node_state::NETWORK_UNAVAILABLE;
use crate::analysis::outside_pods::LARGE_PERCENT;
use crate::model::Action;
use crate::model::Amount;
use crate::model::Message;
use crate::model::ResourceName::{self, Cpu};
use crate::model::action::PS_IN_DEBUG_POD;
use crate::model::text::join_and;
use crate::model::units::{Share, amount, span};

const BUSY_PERCENT: Amount = 90;

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct NextStep {
    pub purpose: &'static str,
    pub command: Message,
    #[serde(flatten)]
    pub action: Action,
    /// For a command that must run on the node: how to get there.
    pub ways: Vec<Message>,
}

impl NextStep {
    fn new(purpose: &'static str, action: Action) -> Self {
        Self {
            purpose,
            command: action.clone().into(),
            action,
            ways: Vec::new(),
        }
    }

    fn way(mut self, way: impl Into<Message>) -> Self {
        self.ways.push(way.into());
        self
    }
}

/// The resource that the node is shortest of, if it is short of any or the host takes half of one.
pub fn busiest(health: &NodeHealth) -> Option<(&'static ResourceName, &Split)> {
    let is_busy = |(_, split): &(_, &Split)| {
        let outside = split
            .outside_pods
            .and_then(|it| Share::new(it, split.allocatable));
        split
            .share()
            .is_some_and(|share| share.reaches(BUSY_PERCENT))
            || outside.is_some_and(|share| share.reaches(LARGE_PERCENT))
    };
    health
        .splits()
        .into_iter()
        .filter(is_busy)
        .max_by_key(|(_, split)| split.share())
}

pub fn decide(health: &NodeHealth) -> (Option<Cause>, String, NextStep) {
    let name = &health.node;
    let not_ready = health.ready().filter(|ready| ready.status != "True");
    let pressures = health.pressures();
    let (cause, state, next) = match (not_ready, busiest(health)) {
        (Some(ready), _) if ready.status == "Unknown" => lost(health, ready),
        (Some(ready), _) if ready.message.contains("shutting down") => (
            Some(Cause::NodeShutdown),
            "is shutting down".to_owned(),
            pods_by(health, &Cpu),
        ),
        (_, Some((resource, split))) => busy(health, resource, split),
        _ if !pressures.is_empty() => {
            let state = format!(
                "reports {}, so its kubelet may evict pods",
                join_and(&pressures)
            );
            (Some(Cause::Busy), state, relieve(health, pressures[0]))
        }
        (Some(ready), _) => {
            let state = format!(
                "is NotReady, and its kubelet says: {}",
                ready.message.trim_end_matches('.')
            );
            (Some(Cause::Unknown), state, kubelet_log(name))
        }
        _ if health.lacks_network() => no_network(name),
        _ => calm(health),
    };
    (cause, format!("{name} {state}."), next)
}

type Verdict = (Option<Cause>, String, NextStep);

fn lost(health: &NodeHealth, ready: &NodeCondition) -> Verdict {
    let ago = ready
        .since
        .map(|since| format!(" {} ago", span(health.now.duration_since(since))));
    let state = format!(
        "stopped reporting{}: the machine is down, cut off or too starved to answer",
        ago.unwrap_or_default()
    );
    (Some(Cause::NodeLost), state, kubelet_log(&health.node))
}

fn busy(health: &NodeHealth, resource: &ResourceName, split: &Split) -> Verdict {
    let spell = |figure: Option<Amount>| amount(resource, figure.unwrap_or(0));
    let (used, pods) = (spell(split.used), spell(split.pods));
    let mostly_pods = 2 * split.pods.unwrap_or(0) >= split.used.unwrap_or(0);
    let blame = match split.outside_pods {
        _ if mostly_pods => format!(
            "mostly in pods: {pods} of {used}{}",
            heaviest(health, resource)
        ),
        Some(outside) => {
            let (outside, proviso) = (amount(resource, outside), health.coverage.proviso());
            format!("mostly outside pods: {outside} of {used}, while the pods use {pods}{proviso}")
        }
        None => {
            "and without a sample of every pod there is no telling whether pods or the host use it"
                .into()
        }
    };
    let percent = split.share().map_or(0, Share::percent);
    let state = format!("uses {percent}% of its {resource}, {blame}");
    let next = if mostly_pods { pods_by } else { processes_by };
    (Some(Cause::Busy), state, next(health, resource))
}

fn heaviest(health: &NodeHealth, resource: &ResourceName) -> String {
    let usage = (health.pods.iter()).filter_map(|pod| Some((pod.used(resource)?, &pod.key)));
    usage.max().map_or(String::new(), |(used, pod)| {
        format!(", led by {pod} with {}", amount(resource, used))
    })
}

fn no_network(node: &str) -> Verdict {
    let state =
        format!("reports {NETWORK_UNAVAILABLE}: its routes or its network plugin are not set up");
    let pods = Action::pods_on(node).wide();
    let next = NextStep::new("see whether the network plugin's pod runs there", pods);
    (Some(Cause::Unknown), state, next)
}

fn calm(health: &NodeHealth) -> Verdict {
    let state = match [&health.cpu, &health.memory].map(Split::share) {
        [Some(cpu), Some(memory)] => format!(
            "is not busy now, at {}% of its cpu and {}% of its memory",
            cpu.percent(),
            memory.percent()
        ),
        _ => "reports no pressure, and its usage is not known".to_owned(),
    };
    if health.timed_out_checks().is_empty() {
        return (None, state, pods_by(health, &Cpu));
    }
    let state = state + ". Its health checks have timed out, so it may have been starved then";
    (Some(Cause::Unknown), state, processes_by(health, &Cpu))
}

fn pods_by(health: &NodeHealth, resource: &ResourceName) -> NextStep {
    let is_measured = health.pods.iter().any(|pod| pod.used(resource).is_some());
    let pods = Action::pods_on(health.node.as_str());
    let pods = pods.sorted_by_usage(is_measured.then_some(resource));
    NextStep::new("compare each pod with its requests", pods)
}

fn processes_by(health: &NodeHealth, resource: &ResourceName) -> NextStep {
    let ps = Action::on_node(&health.node, Action::ps(resource));
    on_node(health, "find the process, while the node is busy", ps).way(PS_IN_DEBUG_POD)
}

fn relieve(health: &NodeHealth, pressure: &str) -> NextStep {
    match pressure {
        "MemoryPressure" => pods_by(health, &ResourceName::Memory),
        "PIDPressure" => processes_by(health, &Cpu),
        _ => on_node(
            health,
            "find what fills the disk",
            Action::find_disk_use(&health.node),
        )
        .way("in that pod, run chroot /host first"),
    }
}

fn on_node(health: &NodeHealth, purpose: &'static str, action: Action) -> NextStep {
    NextStep::new(purpose, action)
        .way("get to the node by ssh, or start a pod there and delete it afterwards:")
        .way(Action::debug_node(&health.node))
}

fn kubelet_log(node: &str) -> NextStep {
    NextStep::new(
        "read the end of the kubelet's log",
        Action::kubelet_log(node),
    )
    .way(format!(
        "on {node}: by ssh or its console, since no pod can start there"
    ))
}

pub fn evidence(health: &NodeHealth, facts: &NodeFacts) -> Vec<Evidence> {
    let usage = health.splits().into_iter().filter_map(|(resource, split)| {
        let parts = [
            ("the node uses", Some(split.used?)),
            ("pods", split.pods),
            ("outside pods", split.outside_pods),
            ("unattributed", split.unattributed),
        ];
        let parts = parts.map(|(who, used)| Some(format!("{who} {}", amount(resource, used?))));
        Some(Evidence {
            time: facts
                .summary
                .and_then(|summary| summary.node.cpu.time.get()),
            source: facts
                .summary
                .map_or("metrics API", |_| "kubelet summary")
                .into(),
            message: format!(
                "{resource}: {}",
                Vec::from_iter(parts.into_iter().flatten()).join(", ")
            ),
        })
    });
    let conditions = (health.conditions.iter())
        .filter_map(|it| facts.node.condition(&it.kind))
        .map(|it| Evidence::of_condition(None, it));
    let events = health.events.iter().map(|it| {
        Evidence::new(
            it.last,
            EvidenceSource::Event(it.reason.to_string()),
            &it.message,
        )
    });
    usage.chain(conditions).chain(events).collect()
}
