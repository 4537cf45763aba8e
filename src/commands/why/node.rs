//! `kres why node/NAME`.

use std::slice;

use crate::analysis::node_health::{self, Facts};
use crate::analysis::outside_pods::{Coverage, Samples};
use crate::commands::outside_pods::{coverage, read_node_usage, read_pods, read_samples};
use crate::commands::pods::no_such_node;
use crate::commands::sampled::Sampled;
use crate::commands::{Context, Outcome};
use crate::error::{Error, ErrorKind, Result};
use crate::model::kubelet::{Configz, KubeletPage, Summary};
use crate::model::text::{count, shell_word};
use crate::model::{Action, Message};
use crate::model::{Event, Field, Node, Origin, Pod, Resources};
use crate::source::{PodChoice, Query, Source};

/// A history has no pod's usage and no node's capacity, so it cannot stand in for the cluster.
pub fn open_and_run(name: &str, context: &Context) -> Result<Outcome> {
    let has_past = context.db.is_some() || context.prometheus.is_some();
    let source = match has_past {
        true => context.open_if_configured(),
        false => Ok(context.open()?),
    };
    let outcome = source.and_then(|source| run(&source, name, context));
    outcome.map_err(|error| {
        let lead = match error.kind {
            _ if has_past => "this needs the node as it is now. For its past, run",
            ErrorKind::NotFound => "if it was deleted, see its past",
            _ => return error,
        };
        error.hint(Message::offer(
            format!("{lead}:"),
            Action::kres(&["history"]).operand(name),
        ))
    })
}

pub fn run(source: &Source, name: &str, context: &Context) -> Result<Outcome> {
    let node = source.list::<Node>(Query::named(name));
    let pods = read_pods(source, name);
    let about_node = Query::all().with(Field::InvolvedKind, "Node");
    let events = source.list::<Event>(about_node.with(Field::InvolvedName, name));
    let Some(node) = node.wait()?.pop() else {
        let error = no_such_node(name, source);
        return Err(match pods.wait().map_or(0, |pods| pods.len()) {
            0 => error,
            bound => {
                let gone = format!("it is gone, with {} still bound to it", count(bound, "pod"));
                error.hint(Message::from(gone).see(Action::pods_on(name)))
            }
        });
    };
    // Only a name that the cluster has confirmed goes into a proxy path.
    let kubelet = source.kubelet(name);
    let (summary, config) = (kubelet.read::<Summary>(), kubelet.read::<Configz>());

    let mut notes = source.missing_pod_notes(None);
    let (pods, coverage) = match optional(pods.wait(), "pods", &mut notes)? {
        Some(pods) => (pods, coverage(source)),
        None => (Vec::new(), Coverage::Unread),
    };
    let events = optional(events.wait(), "events", &mut notes)?.unwrap_or_default();
    let (summary, config) = (
        kubelet.wait(summary).and_then(with_usage),
        kubelet.wait(config),
    );
    notes.extend(kubelet_notes(&summary, &config, name, source));
    let summary = summary.ok();
    let (usage, samples) = match &summary {
        Some(summary) => (
            summary.node.usage(),
            summary
                .pods
                .iter()
                .map(|pod| (pod.key(), pod.usage()))
                .collect(),
        ),
        None => sampled_usage(&node, &pods, source, context, &mut notes)?,
    };

    let facts = Facts {
        now: source.now(),
        node: &node,
        pods: &pods,
        coverage,
        events: &events,
        usage: &usage,
        samples: &samples,
        summary: summary.as_ref(),
        config: config.as_ref().ok().map(|it| &it.kubeletconfig),
    };
    context.answer(node_health::report(source.origin(), &facts), notes)
}

/// What is forbidden or was never saved limits the answer. What is damaged ends it.
fn optional<T>(read: Result<T>, what: &str, notes: &mut Vec<String>) -> Result<Option<T>> {
    match read {
        Err(error) if error.is_withheld() => {
            notes.push(format!("the node's {what} are left out: {error}."));
            Ok(None)
        }
        read => read.map(Some),
    }
}

/// A kubelet that has just started has none yet.
fn with_usage(summary: Summary) -> Result<Summary> {
    match summary.node.usage()[..] {
        [_, _] => Ok(summary),
        _ => Err(Error::unreadable("its answer has no usage of the node")),
    }
}

/// From the metrics API, or else from Prometheus. The node and its pods come from the same one,
/// since their difference is what is used outside pods.
fn sampled_usage(
    node: &Node,
    pods: &[Pod],
    source: &Source,
    context: &Context,
    notes: &mut Vec<String>,
) -> Result<(Resources, Samples)> {
    let usage = read_node_usage(source, node.name());
    let samples = (!pods.is_empty()).then(|| read_samples(source, pods.iter()));
    let usage = usage.wait_briefly().and_then(|mut samples| {
        let sample = samples
            .pop()
            .ok_or_else(|| Error::not_found("it has no sample"))?;
        Ok(sample.usage.rounded())
    });
    if let (Err(error), Some(_)) = (&usage, &context.prometheus) {
        let sampled = Sampled::open(context, source, None)?;
        let keys: Vec<_> = pods.iter().map(|pod| pod.metadata.key()).collect();
        let mut usage = sampled.node_usage(Err(error.clone()), slice::from_ref(node), notes)?;
        let samples = sampled.pod_totals(Err(error.clone()), PodChoice::These(&keys), notes)?;
        notes.dedup();
        notes.extend(sampled.notes());
        return Ok((usage.remove(node.name()).unwrap_or_default(), samples));
    }
    let samples = samples.map_or_else(|| Ok(Samples::new()), |it| it.wait_briefly());
    let failure = match (&usage, &samples) {
        (Err(error), _) => Some(("the node", error)),
        (_, Err(error)) => Some(("the pods", error)),
        _ => None,
    };
    notes.extend(
        failure.map(|(of, error)| format!("no usage of {of} from the metrics API: {error}.")),
    );
    Ok((usage.unwrap_or_default(), samples.unwrap_or_default()))
}

fn kubelet_notes(
    summary: &Result<Summary>,
    config: &Result<Configz>,
    node: &str,
    source: &Source,
) -> Vec<String> {
    const UNSEEN: &str = "kubelet, runtime, disk, pids and stalls are not shown";
    const ASSUMED: &str = "reserves and thresholds are assumed";
    let (path, error, effects) = match (summary, config) {
        (Err(error), Err(_)) => (Summary::PATH, error, format!("{UNSEEN}, and {ASSUMED}")),
        (Err(error), _) => (Summary::PATH, error, UNSEEN.to_owned()),
        (_, Err(error)) => (Configz::PATH, error, ASSUMED.to_owned()),
        _ => return Vec::new(),
    };
    let mut notes = vec![
        format!("no {path} from the kubelet: {error}."),
        format!("so {effects}."),
    ];
    if matches!(source.origin(), Origin::Saved(_)) && error.kind == ErrorKind::NotFound {
        let address = format!("/api/v1/nodes/{node}/proxy/{path}");
        notes.push(format!(
            "add with --from: kubectl get --raw {}",
            shell_word(&address)
        ));
    }
    notes
}
