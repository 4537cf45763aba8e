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
use crate::model::ending::{cannot_finish_by_itself, disruption};
use crate::model::owners::{REVISION_HASH_LABEL, keep_only_revision_labels};
use crate::model::{CLOCK_SKEW, Container, ContainerRun, Kind, Past, Pod, Span, Stay, UsageSample};
use crate::store::rows::{Json, Ms, query_all, query_one, resources};

/// Usage is sampled once a minute, so a shorter step would miss some nodes.
const MIN_STEP_MS: i64 = 120_000;
/// In rows.
const BATCH: usize = 256;

pub fn read(connection: &Connection, namespace: Option<&str>, asked: Span) -> Result<Past> {
    let (range, nodes) = (asked.widened(MAX_CAUSE_DELAY), node_names(connection)?);
    let (sender, batches) = mpsc::channel();
    let (past, stays) = thread::scope(|scope| {
        // The pods are decoded while the other queries run.
        let decoder = scope.spawn(|| {
            batches
                .into_iter()
                .flatten()
                .map(Found::decode)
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
    for stay in past.stays.iter().filter(|it| needs_stop_order(it)) {
        let own = events::of_pod(connection, stay)?.into_iter();
        past.events
            .extend(own.filter(|it| it.message.starts_with(events::STOPPING)));
    }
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

/// A stay that is yet to be decoded.
struct Found {
    row: StayRow,
    node: String,
    /// The pod is Succeeded.
    has_succeeded: bool,
    /// The kubelet gave no reason for the pod's end.
    has_no_reason: bool,
    oom_kills: Vec<ContainerRun>,
}

impl Found {
    /// A ReplicaSet has one revision. That of other controllers' pods is found without decoding them.
    fn template(&self) -> (Option<String>, Option<String>) {
        let after_key = self.row.pod.split_once(REVISION_HASH_LABEL).map(|it| it.1);
        let revision = after_key.and_then(|it| it.split('"').nth(2));
        let owner = self.row.owner.as_ref().map(|it| it.uid.clone() + &it.name);
        (owner, revision.map(str::to_owned))
    }

    fn decode(self) -> Result<Stay> {
        let stay = match self.outline() {
            Some(pod) => self.row.with(pod),
            None => self.row.decode()?,
        };
        Ok(Stay {
            runs: self.oom_kills,
            ..stay
        })
    }

    /// Most pods end as a Deployment's undisturbed replica or as a Job's success. Their metadata
    /// decides their cause, and comes first in their text, so the rest is left unread.
    fn outline(&self) -> Option<Pod> {
        let (row, owner) = (&self.row, self.row.owner.as_ref()?);
        let is_completed_job = owner.kind == Kind::Job.name() && self.has_succeeded;
        let is_undisturbed = self.has_no_reason && !row.pod.contains("DisruptionTarget");
        if !is_undisturbed || !(is_completed_job || owner.deployment.is_some()) {
            return None;
        }
        let text = row.pod.strip_prefix(r#"{"metadata":"#)?;
        let metadata = serde_json::Deserializer::from_str(text)
            .into_iter()
            .next()?
            .ok()?;
        let mut pod = Pod {
            metadata,
            ..Pod::default()
        };
        // A pod with no container is one whose spec is not known.
        (pod.spec.node_name, pod.spec.containers) = (self.node.clone(), vec![Container::default()]);
        keep_only_revision_labels(&mut pod);
        pod.metadata.owner_references.shrink_to_fit();
        if is_completed_job {
            let ended = Span::at(row.to.0?.0).widened(CLOCK_SKEW).to;
            if pod
                .metadata
                .deletion_asked()
                .is_some_and(|asked| asked <= ended)
            {
                return None;
            }
            (pod.status.phase, pod.metadata.deletion_timestamp) =
                ("Succeeded".into(), Default::default());
        }
        Some(pod)
    }
}

/// The kubelet's order to stop decides only whether a pod ended by itself, or was deleted unseen.
fn needs_stop_order(stay: &Stay) -> bool {
    let pod = &stay.pod;
    let was_asked = pod.metadata.is_deleting() || disruption(pod).is_some();
    stay.to_uncertain || (was_asked && pod.is_finished() && !cannot_finish_by_itself(pod))
}

/// Those that came, went or were OOM-killed, and of the others one for each controller and revision.
fn send_changed_stays(
    connection: &Connection,
    namespace: Option<&str>,
    range: Span,
    nodes: &[String],
    sender: Sender<Vec<Found>>,
) -> Result<()> {
    let mut kills = oom_kills(connection, range)?;
    // The inner query needs only an index, and the outer one then reads the table in its order.
    let mut statement = connection.prepare(&format!(
        "SELECT {COLUMNS}, node, phase = 'Succeeded', reason ISNULL, ifnull(from_ms >= ?1 OR to_ms <= ?2, 0)
        FROM stays WHERE +namespace = ifnull(?4, namespace) AND id IN (
            SELECT id FROM stays INDEXED BY stays_by_node
            WHERE node IN (SELECT value FROM json_each(?3))
                AND ifnull(to_ms, 9e18) >= ?1 AND from_ms <= ?2)"
    ))?;
    let own = statement.column_index("node")?;
    let mut rows = statement.query((Ms(range.from), Ms(range.to), Json(nodes), namespace))?;
    let (mut found, mut templates) = (Vec::new(), HashSet::new());
    while let Some(row) = rows.next()? {
        let stay = Found {
            row: StayRow::read(row)?,
            node: row.get(own)?,
            has_succeeded: row.get(own + 1)?,
            has_no_reason: row.get(own + 2)?,
            oom_kills: kills.remove(&row.get(0)?).unwrap_or_default(),
        };
        let has_changed = row.get(own + 3)?
            || !stay.has_no_reason
            || !stay.oom_kills.is_empty()
            || stay.row.pod.contains("deletionTimestamp");
        if has_changed || templates.insert(stay.template()) {
            found.push(stay);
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
