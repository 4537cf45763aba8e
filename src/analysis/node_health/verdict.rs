//! The cause, in one sentence, and the next thing to do.

use jiff::SignedDuration;

use super::next_step::{NextStep, kubelet_log, pods_by, previous_boot, processes_by};
use super::{NodeFacts, NodeFigures, Split, pressure};
use crate::analysis::explanation::{Cause, Evidence, EvidenceSource, Explanation};
use crate::analysis::node_state::{self, NETWORK_UNAVAILABLE};
use crate::analysis::outside_pods::LARGE_PERCENT;
use crate::model::ResourceName::{self, Cpu};
use crate::model::text::join_and;
use crate::model::units::{Share, amount, span};
use crate::model::{Action, Amount};

const BUSY_PERCENT: Amount = 90;
/// A reboot is told for as long as a cluster keeps its event by default.
const RECENT_REBOOT: SignedDuration = SignedDuration::from_hours(1);
/// For this long a reboot explains a busy cpu: every container starts at once.
const STARTING_UP: SignedDuration = SignedDuration::from_mins(5);

/// The resource that the node is shortest of, if it is short of any or the host takes half of one.
pub fn busiest(figures: &NodeFigures) -> Option<(&'static ResourceName, &Split)> {
    let is_busy = |(_, split): &(_, &Split)| {
        let share = |used: Option<Amount>| Share::new(used?, split.allocatable);
        share(split.used).is_some_and(|it| it.reaches(BUSY_PERCENT))
            || share(split.outside_pods).is_some_and(|it| it.reaches(LARGE_PERCENT))
    };
    let busy = figures.splits().into_iter().filter(is_busy);
    busy.max_by_key(|(_, split)| split.share())
}

/// A cause, the words that follow the node's name, and the next step.
type Verdict = (Option<Cause>, String, NextStep);

pub fn decide(facts: &NodeFacts, figures: &NodeFigures) -> (Explanation, NextStep) {
    let node = facts.node.name();
    let not_ready = facts.node.condition("Ready").filter(|it| !it.is_true());
    let (network, pressures): (Vec<_>, Vec<_>) =
        (node_state::faults(facts.node).into_iter()).partition(|it| it == NETWORK_UNAVAILABLE);
    let problems = node_state::problems(facts.node);
    let uptime =
        (figures.rebooted.map(|it| facts.now.duration_since(it))).filter(|it| *it <= RECENT_REBOOT);
    let (cause, state, next) = match (not_ready, busiest(figures)) {
        (Some(ready), _) if ready.status == "Unknown" => {
            let since = ready.last_transition_time.get();
            let ago = since.map(|since| format!(" {} ago", span(facts.now.duration_since(since))));
            let why = "the machine is down, cut off or too starved to answer";
            let state = format!("stopped reporting{}: {why}", ago.unwrap_or_default());
            (Some(Cause::NodeLost), state, kubelet_log(node))
        }
        (Some(ready), _) if ready.message.contains("shutting down") => {
            let next = pods_by(node, figures, &Cpu);
            (Some(Cause::NodeShutdown), "is shutting down".into(), next)
        }
        _ if !pressures.is_empty() => {
            let (state, next) = pressure::explain(facts, figures, &pressures);
            (Some(Cause::Busy), state, next)
        }
        _ if !problems.is_empty() => {
            let state = format!(
                "reports {}: drain it, then repair or replace it",
                join_and(&problems)
            );
            (
                Some(Cause::Unknown),
                state,
                NextStep::new("see what its agent found", Action::describe_node(node)),
            )
        }
        (None, Some((Cpu, _))) if uptime.is_some_and(|it| it <= STARTING_UP) => {
            rebooted(node, figures)
        }
        (_, Some((resource, split))) => busy(facts, figures, resource, split),
        (Some(ready), _) => {
            let state = match ready.message.trim_end_matches('.') {
                "" => "is NotReady, and its kubelet gives no reason".to_owned(),
                message => format!("is NotReady, and its kubelet says: {message}"),
            };
            (Some(Cause::Unknown), state, kubelet_log(node))
        }
        _ if !network.is_empty() => no_network(node),
        _ if uptime.is_some() => rebooted(node, figures),
        _ => not_busy(node, figures),
    };
    let state = match uptime.map(span) {
        Some(ago) if cause == Some(Cause::NodeRebooted) => format!("rebooted {ago} ago, {state}"),
        Some(ago) => format!("{state}. It rebooted {ago} ago"),
        None => state,
    };
    let explanation = Explanation::new(cause, format!("{node} {state}."));
    (explanation.shown_by(evidence(facts, figures)), next)
}

fn busy(
    facts: &NodeFacts,
    figures: &NodeFigures,
    resource: &ResourceName,
    split: &Split,
) -> Verdict {
    let [used, pods] = [split.used, split.pods].map(|it| amount(resource, it.unwrap_or(0)));
    let mostly_pods = 2 * split.pods.unwrap_or(0) >= split.used.unwrap_or(0);
    let heaviest = heaviest(figures, resource);
    let proviso = facts.usage_coverage().proviso();
    let blame = match split.outside_pods.map(|it| amount(resource, it)) {
        _ if mostly_pods => format!("mostly in pods: {pods} of {used}{heaviest}"),
        Some(outside) => {
            format!("mostly outside pods: {outside} of {used}, while the pods use {pods}{proviso}")
        }
        None => {
            "and without a sample of every pod there is no telling whether pods or the host use it"
                .into()
        }
    };
    let percent = split.share().map_or(0, Share::percent);
    let state = format!("uses {percent}% of its {resource}, {blame}");
    let next = match mostly_pods {
        true => pods_by(facts.node.name(), figures, resource),
        false => processes_by(facts.node.name(), resource),
    };
    (Some(Cause::Busy), state, next)
}

pub fn heaviest(figures: &NodeFigures, resource: &ResourceName) -> String {
    let usage = (figures.pods.iter()).filter_map(|pod| Some((pod.used(resource)?, &pod.key)));
    let led_by = |(used, pod)| format!(", led by {pod} with {}", amount(resource, used));
    usage.max().map_or(String::new(), led_by)
}

fn rebooted(node: &str, figures: &NodeFigures) -> Verdict {
    let state = match figures.cpu.share().filter(|it| it.reaches(BUSY_PERCENT)) {
        Some(share) => format!("and uses {}% of its cpu", share.percent()),
        None => "and is Ready again".to_owned(),
    };
    (Some(Cause::NodeRebooted), state, previous_boot(node))
}

fn no_network(node: &str) -> Verdict {
    let state =
        format!("reports {NETWORK_UNAVAILABLE}: its routes or its network plugin are not set up");
    let pods = Action::pods_on(node).wide();
    let next = NextStep::new("see whether the network plugin's pod runs there", pods);
    (Some(Cause::Unknown), state, next)
}

fn not_busy(node: &str, figures: &NodeFigures) -> Verdict {
    let state = match [&figures.cpu, &figures.memory].map(|it| it.share().map(Share::percent)) {
        [Some(cpu), Some(memory)] => {
            format!("is not busy now, at {cpu}% of its cpu and {memory}% of its memory")
        }
        _ => "reports no pressure, and its usage is not known".to_owned(),
    };
    if figures.timed_out_checks().is_empty() {
        return (None, state, pods_by(node, figures, &Cpu));
    }
    let state = state + ". Its health checks have timed out, so it may have been starved then";
    (Some(Cause::Unknown), state, processes_by(node, &Cpu))
}

fn evidence(facts: &NodeFacts, figures: &NodeFigures) -> Vec<Evidence> {
    let time = facts.summary.and_then(|it| it.node.cpu.time.get());
    let source = facts.summary.map_or("metrics API", |_| "kubelet summary");
    let usage = figures.splits().map(|(resource, split)| {
        let parts = [
            ("the node uses", Some(split.used?)),
            ("pods", split.pods),
            ("outside pods", split.outside_pods),
            ("unattributed", split.unattributed),
        ];
        let parts = parts.map(|(who, used)| Some(format!("{who} {}", amount(resource, used?))));
        let parts = Vec::from_iter(parts.into_iter().flatten()).join(", ");
        Some(Evidence::new(time, source, format!("{resource}: {parts}")))
    });
    let conditions = figures.conditions.iter().map(|it| {
        let source = format!("condition {}={}", it.kind, it.status);
        Evidence::new(it.since, source, &it.message)
    });
    let events = figures.events.iter().filter(|it| !it.is_routine);
    let events = events.map(|it| {
        let source = EvidenceSource::Event(it.reason.clone());
        Evidence::new(it.last, source, &it.message)
    });
    Vec::from_iter(usage.into_iter().flatten().chain(conditions).chain(events))
}
