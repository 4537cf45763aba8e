//! The kills that the cluster, its history and Prometheus remember.

use jiff::{SignedDuration, Timestamp};

use crate::analysis::oom::kill::Kill;
use crate::analysis::oom::{self, Kills, from_cluster, from_history, from_samples};
use crate::analysis::report::Report;
use crate::analysis::suggest::no_such_node;
use crate::error::{Error, Result};
use crate::model::moment::{Clock, Moment};
use crate::model::sampled::LimitHits;
use crate::model::text::join_some;
use crate::model::{Event, Field, Kind, Node, PastQuery, PastSubject, Pod};
use crate::session::past::{self, PastSources};
use crate::session::{Reader, Session, lookup};
use crate::source::{PendingRead, Prometheus, Query};
use crate::store::History;

/// Prometheus has to be given a start.
const DEFAULT_WITH_PROMETHEUS: Moment = Moment::Ago(SignedDuration::from_hours(7 * 24));
const SHORT_MEMORY: &str =
    "a container keeps only its last end, and events last about an hour. A node's log has more.";

pub(super) fn read(
    session: &Session,
    node: Option<&str>,
    mut since: Option<Moment>,
) -> Result<Report<Kills>> {
    let namespace = session.namespace();
    // Nothing shows whether a URL is about the current cluster, so that is read only if it is named.
    let reader = match session.settings.has_prometheus_url() {
        true => past::reader_unless_recorded(session)?,
        false => past::reader_if_it_answers(session)?,
    };
    let sources = PastSources::open(session, reader)?;
    let mut recorded_nodes = sources
        .history
        .as_ref()
        .map(History::node_names)
        .transpose()?
        .unwrap_or_default();
    if let Some(prometheus) = sources.prometheus.as_ref().filter(|_| node.is_some()) {
        recorded_nodes.extend(prometheus.node_names()?);
    }
    let is_recorded = node.is_some_and(|node| recorded_nodes.iter().any(|it| it == node));
    let (mut containers, mut events) = match (reader, node) {
        (Some(reader), _) => ask_source(reader, node, is_recorded)?,
        (None, Some(node)) if !is_recorded => {
            let names: Vec<&str> = recorded_nodes.iter().map(String::as_str).collect();
            return Err(Error::not_found(no_such_node(node, &names)));
        }
        (None, _) => Default::default(),
    };
    if let Some(history) = &sources.history {
        let past = history.read(&PastQuery::about(PastSubject::OomKilled))?;
        from_history::add(&past, &mut containers, &mut events);
    }
    for kills in [&mut containers, &mut events] {
        kills.retain(|kill| node.is_none_or(|node| kill.node.as_deref() == Some(node)));
    }
    let (mut kills, match_notes) = from_cluster::merge(containers, events);
    // An event that matches none of its containers says nothing about a namespace.
    kills.retain(|kill| namespace.is_none() || kill.identity.namespace.as_deref() == namespace);
    session.account.notes(match_notes);
    let mut limit_hits = None;
    if let Some(prometheus) = &sources.prometheus {
        let clock = &sources.clock;
        let start = clock.resolve(*since.get_or_insert(DEFAULT_WITH_PROMETHEUS));
        let hits = add_sampled(
            prometheus,
            &mut kills,
            (namespace, node),
            start,
            clock,
            session,
        )?;
        limit_hits = Some(hits);
    }
    if sources.history.is_some() {
        session.account.notes(sources.reach());
    } else if sources.prometheus.is_none() {
        session.account.note(SHORT_MEMORY);
    }
    let kills = Kills {
        namespace: namespace.map(str::to_owned),
        node: node.map(str::to_owned),
        kills,
        since: since.map(|since| sources.clock.resolve(since)),
        limit_hits,
        clock: sources.clock.clone(),
    };
    Ok(oom::report(sources.origin(), kills))
}

/// Returns the containers that only hit their limit.
fn add_sampled(
    prometheus: &Prometheus,
    kills: &mut Vec<Kill>,
    (namespace, node): (Option<&str>, Option<&str>),
    since: Timestamp,
    clock: &Clock,
    session: &Session,
) -> Result<Vec<LimitHits>> {
    let evidence = prometheus.oom_evidence(namespace, node, since)?;
    let resolution = evidence.resolution_seconds;
    if evidence.kills.iter().any(|kill| !kill.is_time_exact) {
        session.account.note(format!(
            "a time from Prometheus is when it first saw the kill, to {resolution} s."
        ));
    }
    from_samples::merge(kills, evidence.kills, resolution);
    let spans = evidence
        .gaps
        .iter()
        .map(|gap| format!("from {} to {}", clock.full(gap.from), clock.full(gap.to)));
    if !evidence.gaps.is_empty() {
        session.account.note(format!(
            "Prometheus saw no container statuses {}.",
            join_some(&Vec::from_iter(spans), 3)
        ));
    }
    session.account.notes(prometheus.take_notes());
    Ok(evidence.limit_hits)
}

/// The kills in pod statuses, and those in events. A node that was recorded may have gone since.
fn ask_source(
    reader: Reader,
    node: Option<&str>,
    is_recorded: bool,
) -> Result<(Vec<Kill>, Vec<Kill>)> {
    let namespace = reader.session.namespace();
    let pods = read_statuses(reader, namespace, node);
    let events = from_cluster::EVENT_REASONS.map(|reason| {
        reader.fold(
            Query::all().with(Field::Reason, reason),
            Vec::new(),
            |kills, event: Event| {
                kills.push(from_cluster::of_event(&event));
            },
        )
    });
    let (pods, mut containers) = reader.needs(namespace, pods.wait())?;
    if let Some(node) = node.filter(|_| pods == 0 && !is_recorded) {
        require_node(node, reader)?;
    }

    reader.note_pod_coverage(namespace);
    let events = events.into_iter().map(|events| events.wait());
    let events = reader.best_effort(Kind::Event, events.collect::<Result<Vec<_>>>(), |error| {
        format!("kills that only a node's events tell of are missing: {error}")
    });
    let events = events.unwrap_or_default().concat();
    // An event's process may belong to a container of another namespace that died at that moment.
    let is_matched = |own: &Kill| events.iter().any(|it| from_cluster::may_hold(own, it));
    if namespace.is_some() && containers.iter().any(is_matched) {
        let everywhere = read_statuses(reader, None, node).wait_briefly();
        let everywhere = reader.best_effort(Kind::Pod, everywhere, |error| {
            format!("a process shown here may be that of another namespace's pod: {error}")
        });
        containers = everywhere.map_or(containers, |(_, kills)| kills);
    }
    Ok((containers, events))
}

/// The number of pods, and the kills in their statuses.
fn read_statuses(
    reader: Reader,
    namespace: Option<&str>,
    node: Option<&str>,
) -> PendingRead<(usize, Vec<Kill>)> {
    let mut query = Query::all().in_namespace(namespace);
    if let Some(node) = node {
        query = query.with(Field::NodeName, node);
    }
    reader.fold(query, (0, Vec::new()), |(pods, kills), pod: Pod| {
        *pods += 1;
        kills.extend(from_cluster::of_pod(&pod));
    })
}

/// A mistyped name must not read as a node with no kills.
fn require_node(name: &str, reader: Reader) -> Result<()> {
    match reader.list::<Node>(Query::all()).wait() {
        Ok(nodes) if !nodes.iter().any(|node| node.name() == name) => {
            Err(Error::not_found(lookup::not_among(name, &nodes)))
        }
        _ => Ok(()),
    }
}
