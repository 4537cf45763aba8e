//! Reads what changed in a whole cluster. It scans by time, where the other reads look up each pod.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use rusqlite::{Connection, Result};

use super::events::{self, MAX_CAUSE_DELAY};
use super::stays::{self, COLUMNS, RUN_COLUMNS};
use super::{covered, gaps, node_changes, node_names};
use crate::model::{ContainerRun, Past, Span, Stay, UsageSample};
use crate::store::rows::{Json, Ms, query_all, query_one, resources};

/// Usage is sampled once a minute, so a shorter step would miss some nodes.
const MIN_STEP_MS: i64 = 120_000;

pub fn read(connection: &Connection, namespace: Option<&str>, asked: Span) -> Result<Past> {
    let (range, nodes) = (asked.widened(MAX_CAUSE_DELAY), node_names(connection)?);
    let stays = changed_stays(connection, namespace, range, &nodes)?;
    let mut events = events::around(connection, range, namespace, &nodes)?;
    events.extend(events::scalings(connection, range, &stays)?);
    let mut changes = Vec::new();
    for node in &nodes {
        changes.extend(node_changes(connection, node, range.from)?);
    }
    let covered = covered(connection)?;
    let sampled = covered.map(|it| Span {
        from: it.from.max(asked.from),
        to: it.to.min(asked.to),
    });
    Ok(Past {
        stays,
        gaps: gaps(connection, asked)?,
        events,
        node_changes: changes,
        usage: sampled.map_or(Ok(Vec::new()), |span| usage(connection, span))?,
        covered,
        resolution: None,
    })
}

/// Those that came, went or were OOM-killed, and of the others one for each controller.
fn changed_stays(
    connection: &Connection,
    namespace: Option<&str>,
    range: Span,
    nodes: &[String],
) -> Result<Vec<Stay>> {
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
            found.push(Stay {
                runs,
                ..*stays::stay(row)?.1
            });
        }
    }
    Ok(found)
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
