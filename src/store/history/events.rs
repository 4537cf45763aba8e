//! Finds the events that bear on some stays.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, Result, Row};

use crate::model::owners::{Workload, scales_replica_sets};
use crate::model::{
    CLOCK_SKEW, Event, Kind, Object, OwnerReference, PastSubject, SCALED_UP, SCALING_REACH, Span,
    Stay,
};
use crate::store::rows::{Json, Ms, query_all};

/// How long before its effect a cause can be. A lost node's pods are evicted after five minutes.
pub const MAX_CAUSE_DELAY: SignedDuration = SignedDuration::from_mins(15);
/// A repeated scaling moves its event's `lastTimestamp` on, so the search goes this far past a
/// range.
const MAX_REPEAT_DELAY: SignedDuration = SignedDuration::from_hours(24);

/// How the kubelet starts its message when it stops a container for good.
pub const STOPPING: &str = "Stopping container";
const OF_OBJECT: &str =
    "object_name = ?1 AND object_kind = ?2 AND object_namespace = ifnull(?3, object_namespace)";

/// A name, a kind, and a namespace where one is known.
type InvolvedObject<'a> = (String, String, Option<&'a str>);

/// The times at which each object's events matter.
#[derive(Default)]
struct EventRanges<'a>(BTreeMap<InvolvedObject<'a>, Vec<Span>>);

impl<'a> EventRanges<'a> {
    fn add(&mut self, kind: &str, namespace: Option<&'a str>, name: &str, span: Span) {
        let about = (name.to_owned(), kind.to_owned(), namespace);
        self.0.entry(about).or_default().push(span);
    }

    fn read(self, connection: &Connection, events: &mut Vec<Event>) -> Result<()> {
        let between = |start: &str, end: &str| {
            connection.prepare_cached(&format!(
                "SELECT * FROM events WHERE {OF_OBJECT} AND last_ms BETWEEN {start} AND {end}"
            ))
        };
        // A slow rollout shrinks the old ReplicaSet any time after it has grown the new one.
        let mut of_deployment = between(
            &format!(
                "ifnull((SELECT last_ms FROM events WHERE {OF_OBJECT} AND last_ms < ?4
                AND instr(message, '{SCALED_UP}') ORDER BY last_ms DESC LIMIT 1), ?4)"
            ),
            &format!("?5 + {} AND first_ms <= ?5", MAX_REPEAT_DELAY.as_millis()),
        )?;
        let mut of_other = between("?4", "?5")?;
        for ((name, kind, namespace), spans) in self.0 {
            let statement = match scales_replica_sets(&kind) {
                true => &mut of_deployment,
                false => &mut of_other,
            };
            for Span { from, to } in Span::joined(spans) {
                let values = (&name, &kind, namespace, Ms(from), Ms(to));
                for found in statement.query_map(values, event)? {
                    events.push(found?);
                }
            }
        }
        Ok(())
    }
}

/// From the request for the pod's deletion, or its last sign of life, until it went.
pub fn time_of_departure(stay: &Stay) -> Option<Span> {
    let requested = stay.pod.metadata.deletion_asked();
    let last_alive = (stay.to_uncertain && requested.is_none())
        .then(|| stay.pod.last_activity().get().unwrap_or(stay.from));
    let times = [requested, last_alive, stay.to].into_iter().flatten();
    Span::union(times.map(Span::at))
}

pub fn of_oom_kills(connection: &Connection, range: Span) -> Result<Vec<Event>> {
    let query = "SELECT * FROM events WHERE last_ms >= ? AND first_ms <= ?
        AND reason IN ('SystemOOM', 'OOMKilling') ORDER BY last_ms";
    query_all(connection, query, [Ms(range.from), Ms(range.to)], event)
}

pub fn of_pod(connection: &Connection, stay: &Stay) -> Result<Vec<Event>> {
    let (meta, query) = (
        &stay.pod.metadata,
        format!("SELECT * FROM events WHERE {OF_OBJECT}"),
    );
    query_all(
        connection,
        &query,
        (&meta.name, Kind::Pod.name(), &meta.namespace),
        event,
    )
}

/// Oldest first. The search has no end time, because a stay can end and an event can repeat at any
/// time.
pub fn read(
    connection: &Connection,
    subject: &PastSubject,
    since: Timestamp,
    stays: &[Stay],
    nodes: &BTreeSet<&str>,
) -> Result<Vec<Event>> {
    let (mut wanted, mut events) = (EventRanges::default(), Vec::new());
    let (from, to) = (since, Span::ALL_TIME.to);
    let onwards = Span { from, to }.widened(MAX_CAUSE_DELAY);
    for node in nodes {
        wanted.add(Kind::Node.name(), None, node, onwards);
    }
    for stay in stays {
        let meta = &stay.pod.metadata;
        let namespace = Some(meta.namespace.as_str());
        wanted.add(Kind::Pod.name(), namespace, &meta.name, Span::ALL_TIME);
        let Some(owner) = meta.controller().filter(|it| it.kind != Kind::Node.name()) else {
            continue;
        };
        let workload = Workload::inferred_from(&stay.pod);
        // The events of all the owners of a node's pods are most of the file, so for a node only
        // those near a departure are read. A StatefulSet reuses names, so its events are merged and
        // few.
        if !matches!(subject, PastSubject::Node(_)) || owner.kind == Kind::StatefulSet.name() {
            wanted.add(&owner.kind, namespace, &owner.name, onwards);
            wanted.add(&workload.kind, namespace, &workload.name, onwards);
        } else if let Some(departure) = time_of_departure(stay) {
            events.extend(deletion(connection, stay, owner, departure)?);
            if scales_replica_sets(&workload.kind) {
                let span = departure.widened(SCALING_REACH + CLOCK_SKEW);
                wanted.add(&workload.kind, namespace, &workload.name, span);
            }
        }
    }
    match subject {
        PastSubject::Pod { namespace, name } => {
            wanted.add(Kind::Pod.name(), namespace.as_deref(), name, Span::ALL_TIME)
        }
        PastSubject::Workload {
            namespace,
            kind,
            name,
        } => wanted.add(kind.name(), namespace.as_deref(), name, onwards),
        _ => {}
    }
    wanted.read(connection, &mut events)?;
    let mut uids = HashSet::with_capacity(events.len());
    events.retain(|event| uids.insert(event.metadata.uid.clone()));
    events.sort_by_cached_key(Event::last_seen);
    Ok(events)
}

/// The event in which the owner says that it deleted this pod. It is sought backwards from the
/// pod's end, so that those about the other replicas are mostly not looked at.
fn deletion(
    connection: &Connection,
    stay: &Stay,
    owner: &OwnerReference,
    departure: Span,
) -> Result<Vec<Event>> {
    let query = "SELECT * FROM events
        WHERE object_name = ? AND last_ms BETWEEN ? AND ? AND reason = 'SuccessfulDelete'
            AND object_kind = ? AND object_namespace = ? AND instr(message || ' ', ' ' || ? || ' ')
        ORDER BY last_ms DESC LIMIT 1";
    let (namespace, name) = (&stay.pod.metadata.namespace, &stay.pod.metadata.name);
    let delay = match stay.gone {
        true => CLOCK_SKEW,
        false => MAX_CAUSE_DELAY,
    };
    let from = Ms(departure.widened(MAX_CAUSE_DELAY).from);
    let to = Ms(departure.widened(delay).to);
    let values = (&owner.name, from, to, &owner.kind, namespace, name);
    query_all(connection, query, values, event)
}

fn event(row: &Row) -> Result<Event> {
    let mut event = Event::default();
    let (meta, object) = (&mut event.metadata, &mut event.involved_object);
    let texts = [
        &mut meta.uid,
        &mut meta.namespace,
        &mut meta.name,
        &mut object.kind,
        &mut object.namespace,
        &mut object.name,
        &mut object.uid,
        &mut object.field_path,
        &mut event.severity,
        &mut event.reason,
        &mut event.message,
        &mut event.source.component,
        &mut event.source.host,
    ];
    let next = texts.len();
    for (column, text) in texts.into_iter().enumerate() {
        *text = row.get(column)?;
    }
    if let Some(Json(related)) = row.get(next)? {
        event.related = related;
    }
    event.count = row.get(next + 1)?;
    event.first_timestamp = Ms::time(row.get(next + 2)?);
    event.last_timestamp = Ms::time(row.get(next + 3)?);
    Ok(event)
}

/// For all the stays of a cluster at once, in no order. It leaves out the kubelets' orders to stop.
pub fn around(
    connection: &Connection,
    range: Span,
    namespace: Option<&str>,
    nodes: &[String],
) -> Result<Vec<Event>> {
    // What is left out is most of all events.
    let query = "SELECT * FROM events WHERE last_ms BETWEEN ?1 AND ?2
        AND object_kind NOT IN ('Node', 'Deployment', 'Rollout')
        AND object_namespace = ifnull(?3, object_namespace)
        AND reason NOT IN ('Scheduled', 'FailedScheduling', 'BackOff')
        AND NOT (reason = 'Killing' AND instr(message, ?4) = 1)
        AND NOT (reason = 'SuccessfulCreate' AND object_kind IN ('ReplicaSet', 'Job'))";
    let values = (Ms(range.from), Ms(range.to), namespace, STOPPING);
    let mut events = query_all(connection, query, values, event)?;
    let mut wanted = EventRanges::default();
    let onwards = Span {
        to: Span::ALL_TIME.to,
        ..range
    };
    nodes
        .iter()
        .for_each(|node| wanted.add(Kind::Node.name(), None, node, onwards));
    wanted.read(connection, &mut events)?;
    Ok(events)
}

/// The scalings of the workloads that these pods have left.
pub fn scalings(connection: &Connection, range: Span, stays: &[Stay]) -> Result<Vec<Event>> {
    let ended = stays
        .iter()
        .filter(|it| it.to.is_some() || it.pod.metadata.is_deleting());
    let mut sets = HashSet::new();
    let (mut wanted, mut events) = (EventRanges::default(), Vec::new());
    for Stay { pod, .. } in ended {
        let namespace = pod.metadata.namespace.as_str();
        if sets.insert((namespace, pod.metadata.controller().map(|it| &it.name))) {
            let workload = Workload::inferred_from(pod);
            if scales_replica_sets(&workload.kind) {
                wanted.add(&workload.kind, Some(namespace), &workload.name, range);
            }
        }
    }
    wanted.read(connection, &mut events)?;
    Ok(events)
}
