//! Finds the events that bear on some stays.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, Result, Row};

use super::{Range, all};
use crate::analysis::owners::Workload;
use crate::model::{Event, Stay, Subject};
use crate::store::rows::{Json, Ms};

/// How far apart a cause and its effect can be. A lost node's pods are evicted after five minutes.
const REACH: SignedDuration = SignedDuration::from_mins(10);

const ALWAYS: Range = Range {
    since: Timestamp::UNIX_EPOCH,
    until: Timestamp::MAX,
};

/// A name, a kind, and a namespace where one is known.
type Object<'a> = (String, String, Option<&'a str>);

/// The times at which each object's events matter.
#[derive(Default)]
struct Wanted<'a>(BTreeMap<Object<'a>, Vec<Range>>);

impl<'a> Wanted<'a> {
    fn add(&mut self, kind: &str, namespace: Option<&'a str>, name: &str, range: Range) {
        let object = (name.to_owned(), kind.to_owned(), namespace);
        self.0.entry(object).or_default().push(range);
    }

    fn add_owners(&mut self, stay: &'a Stay, range: Range) {
        let meta = &stay.pod.metadata;
        let Some(owner) = meta.controller().filter(|owner| owner.kind != "Node") else {
            return;
        };
        let workload = Workload::guessed_from(&stay.pod);
        let namespace = Some(meta.namespace.as_str());
        self.add(&owner.kind, namespace, &owner.name, range);
        self.add(&workload.kind, namespace, &workload.name, range);
    }
}

impl Range {
    fn widened(self) -> Self {
        Self {
            since: self.since.checked_sub(REACH).unwrap_or(self.since),
            until: self.until.checked_add(REACH).unwrap_or(self.until),
        }
    }

    /// From when the pod was told to go until it went.
    fn of_departure(stay: &Stay) -> Option<Self> {
        let told = stay.pod.metadata.deletion_asked();
        let ends = || told.into_iter().chain(stay.to);
        Some(Self {
            since: ends().min()?,
            until: ends().max()?,
        })
    }
}

fn joined(mut ranges: Vec<Range>) -> Vec<Range> {
    ranges.sort_by_key(|range| range.since);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.since <= kept.until;
        if overlaps {
            kept.until = kept.until.max(next.until);
        }
        overlaps
    });
    ranges
}

/// Oldest first.
pub fn read(
    connection: &Connection,
    subject: &Subject,
    range: Range,
    stays: &[Stay],
    nodes: &BTreeSet<&str>,
) -> Result<Vec<Event>> {
    if *subject == Subject::OomKilled {
        let query = "SELECT * FROM events WHERE last_ms >= ? AND first_ms <= ?
            AND reason IN ('SystemOOM', 'OOMKilling') ORDER BY last_ms";
        return all(connection, query, [Ms(range.since), Ms(range.until)], event);
    }
    let mut wanted = Wanted::default();
    // An event that repeats may have last been seen long after the range.
    let onwards = Range {
        until: ALWAYS.until,
        ..range.widened()
    };
    nodes
        .iter()
        .for_each(|node| wanted.add("Node", None, node, onwards));
    for stay in stays {
        let meta = &stay.pod.metadata;
        wanted.add("Pod", Some(&meta.namespace), &meta.name, ALWAYS);
        // One node's pods have owners whose events, taken whole, are most of the file.
        let matters = match subject {
            Subject::Node(_) => Range::of_departure(stay).map(Range::widened),
            _ => Some(onwards),
        };
        matters
            .into_iter()
            .for_each(|it| wanted.add_owners(stay, it));
    }
    match subject {
        Subject::Pod { namespace, name } => wanted.add("Pod", namespace.as_deref(), name, ALWAYS),
        Subject::Workload {
            namespace,
            kind,
            name,
        } => {
            wanted.add(kind.name(), namespace.as_deref(), name, onwards);
        }
        _ => {}
    }

    let query = "SELECT * FROM events
        WHERE object_name = ?1 AND last_ms BETWEEN ?4 AND ?5 AND first_ms <= ?6
            AND object_kind = ?2 AND object_namespace = ifnull(?3, object_namespace)";
    let (mut events, latest) = (Vec::new(), Ms(range.widened().until));
    for ((name, kind, namespace), ranges) in wanted.0 {
        // A pod's own events tell how it ended, even if that was after the range.
        let latest = if kind == "Pod" {
            Ms(ALWAYS.until)
        } else {
            latest
        };
        for Range { since, until } in joined(ranges) {
            let values = (&name, &kind, namespace, Ms(since), Ms(until), latest);
            events.extend(all(connection, query, values, event)?);
        }
    }
    let mut uids = HashSet::new();
    events.retain(|event| uids.insert(event.metadata.uid.clone()));
    events.sort_by_cached_key(Event::last_seen);
    Ok(events)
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
