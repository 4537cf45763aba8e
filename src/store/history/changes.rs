//! Reads what changed in a whole cluster. It scans by time, where the other reads look up each pod.

use std::collections::{HashMap, HashSet};
use std::panic::resume_unwind;
use std::sync::mpsc::{self, Sender};
use std::thread;

use jiff::Timestamp;
use rusqlite::{Connection, Result};

use super::events::{self, MAX_CAUSE_DELAY};
use super::stays::{self, COLUMNS, RUN_COLUMNS, StayRow};
use super::{covered, gaps, node_changes, node_names};
use crate::model::ending::cannot_finish_by_itself;
use crate::model::owners::keep_only_revision_labels;
use crate::model::{Container, ContainerRun, Past, Pod, Span, Stay, UsageSample};
use crate::store::rows::{Json, Ms, query_all, query_one, resources};

/// Usage is sampled once a minute, so a shorter step would miss some nodes.
const MIN_STEP_MS: i64 = 120_000;
/// In rows.
const BATCH: usize = 256;

pub fn read(connection: &Connection, namespace: Option<&str>, asked: Span) -> Result<Past> {
    let (range, nodes) = (asked.widened(MAX_CAUSE_DELAY), node_names(connection)?);
    let (sender, batches) = mpsc::channel();
    let (past, stays) = thread::scope(|scope| {
        // Decoding the pods takes as long as all the queries.
        let decoder = scope.spawn(|| {
            batches
                .into_iter()
                .flatten()
                .map(decode)
                .collect::<Result<Vec<_>>>()
        });
        let past = send_changed_stays(connection, namespace, range, &nodes, sender)
            .and_then(|()| all_but_stays(connection, namespace, asked, &nodes));
        (
            past,
            decoder.join().unwrap_or_else(|panic| resume_unwind(panic)),
        )
    });
    let mut past = Past {
        stays: stays?,
        ..past?
    };
    past.events
        .extend(events::scalings(connection, range, &past.stays)?);
    Ok(past)
}

fn all_but_stays(
    connection: &Connection,
    namespace: Option<&str>,
    asked: Span,
    nodes: &[String],
) -> Result<Past> {
    let (range, covered) = (asked.widened(MAX_CAUSE_DELAY), covered(connection)?);
    let mut changes = Vec::new();
    for node in nodes {
        changes.extend(node_changes(connection, node, range.from)?);
    }
    let sampled = covered.map(|it| Span {
        from: it.from.max(asked.from),
        to: it.to.min(asked.to),
    });
    Ok(Past {
        gaps: gaps(connection, asked)?,
        events: events::around(connection, range, namespace, nodes)?,
        node_changes: changes,
        usage: sampled.map_or(Ok(Vec::new()), |span| usage(connection, span))?,
        covered,
        ..Past::default()
    })
}

fn decode((row, runs): (StayRow, Vec<ContainerRun>)) -> Result<Stay> {
    let stay = row.decode()?;
    Ok(Stay {
        pod: outline(stay.pod),
        runs,
        ..stay
    })
}

/// Without most of its containers' fields, which matter only to a pod that may have failed by itself.
fn outline(mut pod: Pod) -> Pod {
    keep_only_revision_labels(&mut pod);
    let may_have_failed =
        pod.is_finished() && !(pod.metadata.is_deleting() && cannot_finish_by_itself(&pod));
    if !may_have_failed {
        let spec = &mut pod.spec;
        // One is left, since a pod with none is one whose spec is not known.
        (spec.containers, spec.init_containers) = (vec![Container::default()], Vec::new());
        (spec.affinity, spec.volumes) = (None, Vec::new());
    }
    if !pod.is_finished() {
        (
            pod.status.container_statuses,
            pod.status.init_container_statuses,
        ) = Default::default();
    }
    // A copy has no spare capacity, which is half of a decoded pod.
    pod.clone()
}

/// Those that came, went or were OOM-killed, and of the others one for each controller.
fn send_changed_stays(
    connection: &Connection,
    namespace: Option<&str>,
    range: Span,
    nodes: &[String],
    sender: Sender<Vec<(StayRow, Vec<ContainerRun>)>>,
) -> Result<()> {
    let mut kills = oom_kills(connection, range)?;
    // The inner query needs only an index, and the outer one then reads the table in its order.
    let mut statement = connection.prepare(&format!(
        "SELECT {COLUMNS}, ifnull(from_ms >= ?1 OR to_ms <= ?2 OR reason NOTNULL
            OR instr(pod, 'deletionTimestamp'), 0) AS has_changed
        FROM stays WHERE +namespace = ifnull(?4, namespace) AND id IN (
            SELECT id FROM stays INDEXED BY stays_by_node
            WHERE node IN (SELECT value FROM json_each(?3))
                AND ifnull(to_ms, 9e18) >= ?1 AND from_ms <= ?2)"
    ))?;
    let (has_changed, owner) = (
        statement.column_index("has_changed")?,
        statement.column_index("owner_uid")?,
    );
    let mut rows = statement.query((Ms(range.from), Ms(range.to), Json(nodes), namespace))?;
    let (mut found, mut owners) = (Vec::new(), HashSet::<Option<String>>::new());
    while let Some(row) = rows.next()? {
        let runs = kills.remove(&row.get(0)?).unwrap_or_default();
        if row.get(has_changed)? || !runs.is_empty() || owners.insert(row.get(owner)?) {
            found.push((StayRow::read(row)?, runs));
        }
        if found.len() == BATCH {
            // The decoder leaves only with an error, which the caller gets from it.
            let _ = sender.send(std::mem::take(&mut found));
        }
    }
    let _ = sender.send(found);
    Ok(())
}

/// By stay.
fn oom_kills(connection: &Connection, range: Span) -> Result<HashMap<i64, Vec<ContainerRun>>> {
    let query = format!(
        "SELECT {RUN_COLUMNS}, stay FROM runs INDEXED BY runs_oom_killed
        WHERE reason = 'OOMKilled' AND finished_ms BETWEEN ? AND ?"
    );
    let mut kills: HashMap<_, Vec<_>> = HashMap::new();
    query_all(connection, &query, [Ms(range.from), Ms(range.to)], |row| {
        kills
            .entry(row.get("stay")?)
            .or_default()
            .push(stays::run(row)?);
        Ok(())
    })?;
    Ok(kills)
}

/// Each node's last sample in each of some equal steps, dated by the step's end.
fn usage(connection: &Connection, span: Span) -> Result<Vec<UsageSample>> {
    let query = "SELECT id, name FROM nodes
        WHERE EXISTS (SELECT * FROM node_usage WHERE node = id AND time_ms BETWEEN ? AND ?)";
    let nodes: Vec<(i64, String)> =
        query_all(connection, query, [Ms(span.from), Ms(span.to)], |row| {
            row.try_into()
        })?;
    let [first, last] = [span.from, span.to].map(Timestamp::as_millisecond);
    let step = ((last - first) / UsageSample::points_for(nodes.len())).max(MIN_STEP_MS);
    let query = "SELECT ?3, cpu, memory FROM node_usage
        WHERE node = ?1 AND time_ms > ?2 AND time_ms <= ?3 ORDER BY time_ms DESC LIMIT 1";
    let mut samples = Vec::new();
    for (id, node) in nodes {
        for end in (0..=(last - first) / step).map(|back| last - back * step) {
            let found = query_one(connection, query, [id, end - step, end], |row| {
                row.try_into()
            })?;
            samples.extend(found.map(|(Ms(time), cpu, memory)| UsageSample {
                node: node.clone(),
                time,
                usage: resources([cpu, memory]),
            }));
        }
    }
    Ok(samples)
}
