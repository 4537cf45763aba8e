//! `kres why node/NAME`.

use crate::analysis::explanation::Cause;
use crate::analysis::node_health::{self, NodeFacts, NodeHealth};
use crate::analysis::outside_pods::{Coverage, Samples};
use crate::analysis::report::Report;
use crate::analysis::what_if::is_evicted_by_drain;
use crate::error::{Error, ErrorKind, Result};
use crate::model::kubelet::{Configz, KubeletPage, Summary};
use crate::model::text::count;
use crate::model::{Action, Event, Field, Kind, Message, Node, Origin, Pod, Resources};
use crate::questions::question::Question;
use crate::questions::what_if::verdict_on;
use crate::session::usage::UsageSources;
use crate::session::{Reader, Session, lookup};
use crate::source::{PodChoice, Query};

/// About the node of this name.
pub struct WhyNode(pub String);

impl Question for WhyNode {
    type Body = NodeHealth;

    /// A history has no pod's usage and no node's capacity, so it cannot stand in for the cluster.
    fn read(&self, session: &Session) -> Result<Report<NodeHealth>> {
        let name = &self.0;
        let has_past = session.settings.db.is_some() || session.settings.prometheus.is_some();
        let reader = match has_past {
            true => session.reader_if_configured(),
            false => Ok(session.reader()?),
        };
        let report = reader.and_then(|reader| {
            let mut report = explain(reader, name)?;
            // That needs every pod of the cluster, for which nobody should wait while a node is in trouble.
            let health = &mut report.body;
            if health.is_mostly_empty && health.explanation.cause.is_none() {
                health.scale_down = verdict_on(&health.node, reader);
            }
            Ok(report)
        });
        report.map_err(|error| {
            let lead = match error.kind {
                _ if has_past => "this needs the node as it is now. For its past, run:",
                ErrorKind::NotFound => "if it was deleted, see its past:",
                _ => return error,
            };
            let history = Action::kres(&["history"]).operand(name);
            error.hint(Message::offer(lead, history))
        })
    }
}

/// What takes the resource that a node is short of, if it is under pressure and that can be read.
pub fn pressure_verdict(reader: Reader, name: &str) -> Option<String> {
    let health = reader.noting(|reader| explain(reader, name)).0.ok()?.body;
    let is_pressed = health
        .figures
        .conditions
        .iter()
        .any(|it| it.kind.ends_with("Pressure") && it.status == "True");
    (is_pressed && health.explanation.cause == Some(Cause::Busy))
        .then_some(health.explanation.summary)
}

fn explain(reader: Reader, name: &str) -> Result<Report<NodeHealth>> {
    let node = reader.list::<Node>(Query::named(name));
    let pods = reader.active_pods_on(name);
    let about_node = Query::all().with(Field::InvolvedKind, Kind::Node.name());
    let events = reader.list::<Event>(about_node.with(Field::InvolvedName, name));
    let Some(node) = node.wait()?.pop() else {
        let pods = reader.unnoted(Kind::Pod, pods.wait());
        let bound = pods.map_or(0, |pods| pods.len());
        if bound == 0 {
            return explain(reader, &lookup::node_meant_by(reader, name)?);
        }
        let error = lookup::no_such_node(reader, name);
        let gone = format!("it is gone, with {} still bound to it", count(bound, "pod"));
        return Err(error.hint(Message::from(gone).see(Action::pods_on(name))));
    };
    // Only a name that the cluster has confirmed goes into a proxy path.
    let kubelet = reader.kubelet(name);
    let (summary, config) = (kubelet.read::<Summary>(), kubelet.read::<Configz>());

    let coverage = reader.note_pod_coverage(None);
    let left_out = |what| move |error: &Error| format!("the node's {what} are left out: {error}.");
    let pods = reader.optional(Kind::Pod, pods.wait(), left_out("pods"))?;
    let (pods, coverage) = pods.map_or((Vec::new(), Coverage::Unread), |pods| (pods, coverage));
    let events = reader.optional(Kind::Event, events.wait(), left_out("events"))?;
    let events = events.unwrap_or_default();
    let summary = kubelet.wait(summary).and_then(with_usage);
    let config = kubelet.wait(config);
    let notes = kubelet_notes(&summary, &config, name, reader);
    reader.account().notes(notes);
    let summary = summary.ok();
    let (usage, samples) = match &summary {
        Some(summary) => {
            let samples = summary.pods.iter().map(|pod| (pod.key(), pod.usage()));
            (summary.node.usage(), samples.collect())
        }
        None => sampled_usage(&node, &pods, reader)?,
    };

    let mut budgets = None;
    if node.spec.unschedulable && pods.iter().any(is_evicted_by_drain) {
        let unread = |error: &Error| format!("no budgets, which can hold up a drain: {error}.");
        let read = reader.list(Query::all()).wait();
        budgets = reader.best_effort(Kind::PodDisruptionBudget, read, unread);
    }

    let facts = NodeFacts {
        budgets: &budgets.unwrap_or_default(),
        now: reader.now(),
        node: &node,
        pods: &pods,
        coverage,
        events: &events,
        usage: &usage,
        samples: &samples,
        summary: summary.as_ref(),
        config: config.as_ref().ok().map(|it| &it.kubeletconfig),
    };
    Ok(node_health::report(reader.origin(), &facts))
}

/// A kubelet that has just started has no usage yet.
fn with_usage(summary: Summary) -> Result<Summary> {
    match summary.node.usage()[..] {
        [_, _] => Ok(summary),
        _ => Err(Error::unreadable("its answer has no usage of the node")),
    }
}

/// From the metrics API, or else from Prometheus. The node and its pods come from the same one,
/// since their difference is what is used outside pods.
fn sampled_usage(node: &Node, pods: &[Pod], reader: Reader) -> Result<(Resources, Samples)> {
    let keys: Vec<_> = pods.iter().map(|pod| pod.metadata.key()).collect();
    let usage = reader.node_usage(Some(node.name()));
    let samples = (!pods.is_empty()).then(|| reader.pod_totals(Query::only(keys.clone())));
    let no_sample = || Error::not_found("it has no sample");
    let usage = (usage.wait_briefly()).and_then(|it| it.of(node).cloned().ok_or_else(no_sample));
    if let (Err(error), Some(_)) = (&usage, &reader.session.settings.prometheus) {
        let sources = UsageSources::open(reader, None)?;
        let usage = sources.node_usage(Err(error.clone()))?;
        let samples = sources.pod_totals(Err(error.clone()), PodChoice::These(&keys))?;
        // A sum of pods would show nothing outside pods, whatever runs there.
        let usage = usage.of(node).filter(|_| !sources.sees_only_pods());
        return Ok((usage.cloned().unwrap_or_default(), samples));
    }
    let samples = samples.map_or_else(|| Ok(Samples::new()), |it| it.wait_briefly());
    let no_usage =
        |of| move |error: &Error| format!("no usage of {of} from the metrics API: {error}.");
    let usage = reader.best_effort(Kind::NodeMetrics, usage, no_usage("the node"));
    let samples = match usage {
        Some(_) => reader.best_effort(Kind::PodMetrics, samples, no_usage("the pods")),
        None => reader.unnoted(Kind::PodMetrics, samples),
    };
    Ok((usage.unwrap_or_default(), samples.unwrap_or_default()))
}

fn kubelet_notes(
    summary: &Result<Summary>,
    config: &Result<Configz>,
    node: &str,
    reader: Reader,
) -> Vec<Message> {
    const UNSEEN: &str = "kubelet, runtime, disk, pids and stalls are not shown";
    const ASSUMED: &str = "reserves and thresholds are assumed";
    let (path, error, effects) = match (summary, config) {
        (Err(error), Err(_)) => (Summary::PATH, error, format!("{UNSEEN}, and {ASSUMED}")),
        (Err(error), _) => (Summary::PATH, error, UNSEEN.to_owned()),
        (_, Err(error)) => (Configz::PATH, error, ASSUMED.to_owned()),
        _ => return Vec::new(),
    };
    let mut notes = vec![
        format!("no {path} from the kubelet: {error}.").into(),
        format!("so {effects}.").into(),
    ];
    if matches!(reader.origin(), Origin::Saved(_)) && error.kind == ErrorKind::NotFound {
        let address = format!("/api/v1/nodes/{node}/proxy/{path}");
        let get = Action::kubectl(&["get", "--raw"]).operand(address);
        notes.push(Message::offer("add with --from:", get));
    }
    notes
}
