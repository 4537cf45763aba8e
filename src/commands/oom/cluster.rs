//! The kills that the cluster, its history and Prometheus remember.

use jiff::{SignedDuration, Timestamp};

use super::{Found, Options, missing};
use crate::analysis::oom::kill::Kill;
use crate::analysis::oom::{from_cluster, from_history, from_samples};
use crate::analysis::suggest::no_such_node;
use crate::commands::Context;
use crate::commands::past::{self, Places};
use crate::error::{Error, ErrorKind, Result};
use crate::model::moment::{Clock, Moment};
use crate::model::sampled::LimitHits;
use crate::model::text::join_some;
use crate::model::{Event, Field, Node, PastQuery, Pod, Subject};
use crate::source::{Prometheus, Query, Reading, Source};
use crate::store::History;

/// Prometheus has to be given a start.
const DEFAULT_WITH_PROMETHEUS: Moment = Moment::Ago(SignedDuration::from_hours(7 * 24));
const SHORT_MEMORY: &str =
    "a container keeps only its last end, and events last about an hour. A node's log has more.";

pub(super) fn find(options: &Options, context: &Context) -> Result<Found> {
    let node = options.node.as_deref();
    let (namespace, mut notes) = (context.namespace.as_deref(), Vec::new());
    // Nothing shows whether a URL is about the current cluster, so that is read only if it is named.
    let source = match context.has_prometheus_url() {
        true => past::source_unless_recorded(context, &mut notes)?,
        false => past::source_if_it_answers(context, &mut notes)?,
    };
    let places = Places::open(context, source.as_ref())?;
    let mut recorded_nodes = places
        .history
        .as_ref()
        .map(History::node_names)
        .transpose()?
        .unwrap_or_default();
    if let Some(prometheus) = places.prometheus.as_ref().filter(|_| node.is_some()) {
        recorded_nodes.extend(prometheus.node_names()?);
    }
    let is_recorded = node.is_some_and(|node| recorded_nodes.iter().any(|it| it == node));
    let (mut containers, mut events) = match (&source, node) {
        (Some(source), _) => ask_source(source, node, is_recorded, context, &mut notes)?,
        (None, Some(node)) if !is_recorded => {
            let names: Vec<&str> = recorded_nodes.iter().map(String::as_str).collect();
            return Err(Error::not_found(no_such_node(node, &names)));
        }
        (None, _) => Default::default(),
    };
    if let Some(history) = &places.history {
        let past = history.read(&PastQuery::about(Subject::OomKilled))?;
        from_history::add(&past, &mut containers, &mut events);
    }
    for kills in [&mut containers, &mut events] {
        kills.retain(|kill| node.is_none_or(|node| kill.node.as_deref() == Some(node)));
    }
    let (mut kills, match_notes) = from_cluster::merge(containers, events);
    // An event that matches none of its containers says nothing about a namespace.
    kills.retain(|kill| namespace.is_none() || kill.identity.namespace.as_deref() == namespace);
    notes.extend(match_notes);
    let (mut since, mut limit_hits) = (options.since, None);
    if let Some(prometheus) = &places.prometheus {
        let clock = &places.clock;
        let start = clock.resolve(*since.get_or_insert(DEFAULT_WITH_PROMETHEUS));
        let hits = add_sampled(
            prometheus,
            &mut kills,
            (namespace, node),
            start,
            clock,
            &mut notes,
        )?;
        limit_hits = Some(hits);
    }
    if places.history.is_some() {
        notes.extend(places.reach());
    } else if places.prometheus.is_none() {
        notes.push(SHORT_MEMORY.to_owned());
    }
    Ok(Found {
        origin: places.origin(),
        node: options.node.clone(),
        kills,
        limit_hits,
        since,
        now: places.clock.now,
        notes,
    })
}

/// Returns the containers that only hit their limit.
fn add_sampled(
    prometheus: &Prometheus,
    kills: &mut Vec<Kill>,
    (namespace, node): (Option<&str>, Option<&str>),
    since: Timestamp,
    clock: &Clock,
    notes: &mut Vec<String>,
) -> Result<Vec<LimitHits>> {
    let evidence = prometheus.oom_evidence(namespace, node, since)?;
    let resolution = evidence.resolution_seconds;
    if evidence.kills.iter().any(|kill| !kill.is_time_exact) {
        notes.push(format!(
            "a time from Prometheus is when it first saw the kill, to {resolution} s."
        ));
    }
    from_samples::merge(kills, evidence.kills, resolution);
    let spans = evidence
        .gaps
        .iter()
        .map(|gap| format!("from {} to {}", clock.full(gap.from), clock.full(gap.to)));
    if !evidence.gaps.is_empty() {
        notes.push(format!(
            "Prometheus saw no container statuses {}.",
            join_some(&Vec::from_iter(spans), 3)
        ));
    }
    notes.extend(prometheus.take_notes());
    Ok(evidence.limit_hits)
}

/// The kills in pod statuses, and those in events. A node that was recorded may have gone since.
fn ask_source(
    source: &Source,
    node: Option<&str>,
    is_recorded: bool,
    context: &Context,
    notes: &mut Vec<String>,
) -> Result<(Vec<Kill>, Vec<Kill>)> {
    let namespace = context.namespace.as_deref();
    let pods = read_statuses(source, namespace, node);
    let events = from_cluster::EVENT_REASONS.map(|reason| {
        source.fold(
            Query::all().with(Field::Reason, reason),
            Vec::new(),
            |kills, event: Event| {
                kills.push(from_cluster::of_event(&event));
            },
        )
    });
    let (pods, mut containers) = pods.wait().map_err(|error| match error.kind {
        ErrorKind::Forbidden if namespace.is_none() => {
            error.hint("with rights to one namespace, add -n NAMESPACE")
        }
        _ => error,
    })?;
    if let Some(node) = node.filter(|_| pods == 0 && !is_recorded) {
        require_node(node, source)?;
    }

    notes.extend(source.missing_pod_notes(namespace));
    let events = events.into_iter().map(|events| events.wait());
    let events = events
        .collect::<Result<Vec<_>>>()
        .map(|lists| lists.concat())
        .unwrap_or_else(|error| {
            notes.push(format!(
                "kills that only a node's events tell of are missing: {error}"
            ));
            Vec::new()
        });
    // An event's process may belong to a container of another namespace that died at that moment.
    let is_matched = |own: &Kill| events.iter().any(|it| from_cluster::may_hold(own, it));
    if namespace.is_some() && containers.iter().any(is_matched) {
        match read_statuses(source, None, node).wait_briefly() {
            Ok((_, everywhere)) => containers = everywhere,
            Err(error) => notes.push(format!(
                "a process shown here may be that of another namespace's pod: {error}"
            )),
        }
    }
    Ok((containers, events))
}

/// The number of pods, and the kills in their statuses.
fn read_statuses(
    source: &Source,
    namespace: Option<&str>,
    node: Option<&str>,
) -> Reading<(usize, Vec<Kill>)> {
    let mut query = Query::all().in_namespace(namespace);
    if let Some(node) = node {
        query = query.with(Field::NodeName, node);
    }
    source.fold(query, (0, Vec::new()), |(pods, kills), pod: Pod| {
        *pods += 1;
        kills.extend(from_cluster::of_pod(&pod));
    })
}

/// A mistyped name must not read as a node with no kills.
fn require_node(name: &str, source: &Source) -> Result<()> {
    match source.list::<Node>(Query::all()).wait() {
        Ok(nodes) if !nodes.iter().any(|node| node.name() == name) => {
            Err(Error::not_found(missing(name, &nodes)))
        }
        _ => Ok(()),
    }
}
