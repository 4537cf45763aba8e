//! The writes of one transaction.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use rusqlite::{Connection, Params, Result, named_params, params};

use super::boundary::{self, Boundary, Seen};
use super::rows::{Json, Ms, amounts, query_all, query_one, unless_empty};
use crate::model::owners::{Workload, known_kind};

use crate::model::{
    ContainerRun, Event, Kind, Node, NodeMetrics, ObjectMeta, Pod, requests, with_workload_type,
};

/// Every healthy pod start has these reasons. They are most of a cluster's events, and explain
/// nothing.
const ROUTINE_REASONS: [&str; 5] = ["Pulling", "Pulled", "Created", "Started", "AddedInterface"];
/// Events with these reasons are kept whatever their kind, since any controller can own pods.
const CONTROLLER_REASONS: [&str; 4] = [
    "SuccessfulCreate",
    "SuccessfulDelete",
    "FailedCreate",
    "ScalingReplicaSet",
];
/// When True, these conditions only repeat what `Ready` and the container states say.
const ROUTINE_CONDITIONS: [&str; 3] = [
    "PodReadyToStartContainers",
    "Initialized",
    "ContainersReady",
];

const ADD_NODE: &str = "INSERT OR IGNORE INTO nodes (name) VALUES (?)";

pub struct WriteBatch<'a>(pub(super) &'a Connection);

/// What is stored of a pod already.
struct StoredStay {
    from: Boundary,
    to: Option<Boundary>,
    gone: bool,
    version: String,
}

impl WriteBatch<'_> {
    /// The pod's UID, or its name where a file that was written by hand leaves the UID out.
    pub fn uid_of(pod: &Pod) -> String {
        uid_or_name(&pod.metadata)
    }

    pub fn put_pod(&self, pod: Pod, seen: Seen) -> Result<()> {
        self.store_pod(pod, seen, false)
    }

    /// Takes the pod's last state, which may be the only one that was ever seen.
    pub fn remove_pod(&self, pod: Pod, seen: Seen) -> Result<()> {
        self.store_pod(pod, seen, true)
    }

    /// Ends the stay of every pod that a list did not hold, in the namespaces that it held whole.
    /// Returns how many there were.
    pub fn remove_pods_except(
        &self,
        uids: &HashSet<String>,
        is_whole: impl Fn(&str) -> bool,
        at: Timestamp,
    ) -> Result<usize> {
        let query = "SELECT uid, namespace FROM stays WHERE gone_ms IS NULL";
        let mut vanished: Vec<(String, String)> =
            query_all(self.0, query, [], |row| row.try_into())?;
        let mut answers = HashMap::new();
        vanished.retain(|(uid, namespace)| {
            let answer = answers.entry(namespace.clone());
            !uids.contains(uid) && *answer.or_insert_with(|| is_whole(namespace))
        });
        for (uid, _) in &vanished {
            self.execute(
                "UPDATE stays SET gone_ms = max(?2, ifnull(to_ms, from_ms)),
                    to_ms = ifnull(to_ms, max(?2, from_ms)), to_uncertain = to_uncertain OR to_ms IS NULL
                 WHERE uid = ?1",
                (uid, Ms(at)),
            )?;
        }
        Ok(vanished.len())
    }

    fn store_pod(&self, mut pod: Pod, seen: Seen, gone: bool) -> Result<()> {
        if pod.node().is_none() {
            return Ok(());
        }
        pod.metadata.uid = Self::uid_of(&pod);
        let version = std::mem::take(&mut pod.metadata.resource_version);
        let known = self.stored_stay(&pod.metadata.uid)?;
        let is_same = |known: &StoredStay| (known.gone, &known.version) == (gone, &version);
        if !version.is_empty() && known.as_ref().is_some_and(is_same) {
            return Ok(());
        }
        let removed = gone.then(|| boundary::removal(&pod, seen));
        self.keep_first_deletion(&mut pod)?;
        let stored = known.map(|it| (it.from, it.to));
        let (mut from, mut to) = boundary::of_stay(&pod, stored, seen, removed);
        if seen.is_replayed() {
            let (old_from, old_to) = stored.unzip();
            let ends = [(Some(&mut from), old_from), (to.as_mut(), old_to.flatten())];
            for (end, old) in ends {
                if let Some(end) = end.filter(|end| Some(**end) != old) {
                    end.time = self.after_earlier_changes(&pod.spec.node_name, end.time)?;
                }
            }
        }
        let gone_at = to
            .zip(removed)
            .map(|(to, removed)| to.time.max(removed.time));
        let conditions = &mut pod.status.conditions;
        conditions.retain(|it| !(it.is_true() && ROUTINE_CONDITIONS.contains(&it.kind.as_str())));
        let stay = self.store_stay(&pod, (from, to), gone_at, &version)?;
        ContainerRun::all_in(&pod).try_for_each(|run| self.store_run(stay, &run))
    }

    /// The API states whole seconds, so pods that followed each other within one would seem to have
    /// been on the node together. A replay has their order, and each change gets a millisecond.
    fn after_earlier_changes(&self, node: &str, time: Timestamp) -> Result<Timestamp> {
        let query = "SELECT min(?4, max(?2, 1 + ifnull(max(iif(ifnull(to_ms, 9e18) <= ?4, to_ms, from_ms)), 0)))
            FROM stays WHERE node = ?1 AND ifnull(to_ms, 9e18) >= ?3 AND from_ms <= ?4";
        let second = boundary::second_of(time);
        let values = (node, Ms(time), Ms(second.from), Ms(second.to));
        let mut statement = self.0.prepare_cached(query)?;
        statement.query_one(values, |row| row.get(0).map(|Ms(time)| time))
    }

    /// The kubelet's final deletion moves the deadline to now, which hides when the first was asked
    /// for.
    fn keep_first_deletion(&self, pod: &mut Pod) -> Result<()> {
        let meta = &mut pod.metadata;
        if !meta.is_deleting() {
            return Ok(());
        }
        let query = "SELECT pod FROM stays WHERE uid = ?";
        let stored: Option<Json<Pod>> = query_one(self.0, query, [&meta.uid], |row| row.get(0))?;
        if let Some(Json(first)) = stored
            && first.metadata.is_deleting()
        {
            meta.deletion_timestamp = first.metadata.deletion_timestamp;
            meta.deletion_grace_period_seconds = first.metadata.deletion_grace_period_seconds;
        }
        Ok(())
    }

    fn stored_stay(&self, uid: &str) -> Result<Option<StoredStay>> {
        let query = "SELECT from_ms, from_uncertain, to_ms, to_uncertain, gone_ms IS NOT NULL,
            resource_version FROM stays WHERE uid = ?";
        query_one(self.0, query, [uid], |row| {
            let moment = |Ms(time), uncertain| Boundary { time, uncertain };
            let (to, to_uncertain) = (row.get::<_, Option<Ms>>(2)?, row.get(3)?);
            Ok(StoredStay {
                from: moment(row.get(0)?, row.get(1)?),
                to: to.map(|to| moment(to, to_uncertain)),
                gone: row.get(4)?,
                version: row.get(5)?,
            })
        })
    }

    fn store_stay(
        &self,
        pod: &Pod,
        (from, to): (Boundary, Option<Boundary>),
        gone: Option<Timestamp>,
        version: &str,
    ) -> Result<i64> {
        // A pod whose owner is deleted can be orphaned first, and should still be found under it.
        const UPSERT: &str = "
            INSERT INTO stays VALUES (NULL, :uid, :namespace, :name, :node, :from, :from_uncertain,
                :to, :to_uncertain, :gone, :owner_kind, :owner_name, :owner_uid, :workload_kind,
                :workload_name, :cpu_request, :memory_request, :cpu_limit, :memory_limit, :phase,
                :reason, :config_hash, :version, :pod)
            ON CONFLICT (uid) DO UPDATE SET from_ms = :from, from_uncertain = :from_uncertain,
                to_ms = :to, to_uncertain = :to_uncertain, gone_ms = :gone,
                cpu_request = :cpu_request, memory_request = :memory_request,
                cpu_limit = :cpu_limit, memory_limit = :memory_limit, phase = :phase,
                reason = :reason, resource_version = :version, pod = :pod
            RETURNING id, :owner_uid IS NOT NULL AND owner_uid IS NOT :owner_uid";
        const ADOPT: &str = "
            UPDATE stays SET owner_kind = ?, owner_name = ?, owner_uid = ?, workload_kind = ?,
                workload_name = ? WHERE id = ?";
        let (meta, owner) = (&pod.metadata, pod.metadata.controller());
        let workload = Workload::inferred_from(pod);
        let [cpu_request, memory_request] = amounts(&requests::held(pod));
        let [cpu_limit, memory_limit] = amounts(&requests::limits(pod).rounded());
        let values = named_params! {
            ":uid": meta.uid, ":namespace": meta.namespace, ":name": meta.name,
            ":node": pod.spec.node_name,
            ":from": Ms(from.time), ":from_uncertain": from.uncertain,
            ":to": to.map(|to| Ms(to.time)), ":to_uncertain": to.is_some_and(|to| to.uncertain),
            ":gone": gone.map(Ms),
            ":owner_kind": owner.map(|it| &it.kind), ":owner_name": owner.map(|it| &it.name),
            ":owner_uid": owner.map(|it| &it.uid),
            ":workload_kind": workload.kind, ":workload_name": workload.name,
            ":cpu_request": cpu_request, ":memory_request": memory_request,
            ":cpu_limit": cpu_limit, ":memory_limit": memory_limit,
            ":phase": pod.status.phase, ":reason": unless_empty(&pod.status.reason),
            ":config_hash": meta.config_hash(), ":version": version, ":pod": Json(pod),
        };
        let mut upsert = self.0.prepare_cached(UPSERT)?;
        let (id, adopted) = upsert.query_one(values, |row| Ok((row.get(0)?, row.get(1)?)))?;
        if let Some(owner) = owner.filter(|_| adopted) {
            let (kind, name) = (&workload.kind, &workload.name);
            let values = (&owner.kind, &owner.name, &owner.uid, kind, name, id);
            self.execute(ADOPT, values)?;
        }
        Ok(id)
    }

    fn store_run(&self, stay: i64, run: &ContainerRun) -> Result<()> {
        let ended = run.ended.as_ref();
        let finished = ended.and_then(|ended| Ms::of(ended.finished_at));
        let key = match (&run.id, finished) {
            (Some(id), _) => id.short().to_owned(),
            (None, Some(Ms(time))) => time.to_string(),
            (None, None) => String::new(),
        };
        self.execute(
            "INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE
             SET exit_code = ?5, reason = ?6, started_ms = ?7, finished_ms = ?8
             WHERE exit_code IS NULL AND ?5 IS NOT NULL",
            params![
                stay,
                run.container,
                key,
                run.id.as_ref().map(ToString::to_string),
                ended.map(|ended| ended.exit_code),
                ended.map(|ended| &ended.reason),
                ended.and_then(|ended| Ms::of(ended.started_at)),
                finished,
            ],
        )
    }

    /// Keeps the event if it can explain a pod's end. A repeat updates the count in its row.
    pub fn put_event(&self, event: &Event, seen: Seen) -> Result<()> {
        let (meta, object, reason) = (&event.metadata, &event.involved_object, &*event.reason);
        let explains = has_recorded_events(&object.kind) || CONTROLLER_REASONS.contains(&reason);
        if !explains || ROUTINE_REASONS.contains(&reason) {
            return Ok(());
        }
        let related = Some(&event.related).filter(|related| !related.name.is_empty());
        self.execute(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE
             SET message = excluded.message, count = excluded.count, last_ms = excluded.last_ms
             WHERE (message, count) != (excluded.message, excluded.count)",
            params![
                uid_or_name(meta),
                meta.namespace,
                meta.name,
                object.kind,
                object.namespace,
                object.name,
                object.uid,
                object.field_path,
                event.severity,
                reason,
                event.message,
                event.reporter(),
                event.source.host,
                related.map(Json),
                event.occurrences() as i64,
                Ms(event.first_seen().unwrap_or(seen.at)),
                Ms(event.last_seen().unwrap_or(seen.at)),
            ],
        )
    }

    /// Adds a row only if the node's labels, conditions, cordon, taints or size have changed.
    pub fn put_node(&self, node: &Node, at: Timestamp) -> Result<()> {
        self.store_node(node.name(), Some(state_of(node)), at)
    }

    pub fn remove_node(&self, name: &str, at: Timestamp) -> Result<()> {
        self.store_node(name, None, at)
    }

    pub fn remove_nodes_except(&self, names: &HashSet<String>, at: Timestamp) -> Result<()> {
        let known: Vec<String> = query_all(self.0, "SELECT name FROM nodes", [], |row| row.get(0))?;
        let mut vanished = known.iter().filter(|name| !names.contains(*name));
        vanished.try_for_each(|name| self.remove_node(name, at))
    }

    fn store_node(&self, name: &str, state: Option<Node>, at: Timestamp) -> Result<()> {
        let query = "SELECT state, gone, time_ms FROM node_changes JOIN nodes ON node = id
            WHERE name = ? ORDER BY time_ms DESC, node_changes.rowid DESC LIMIT 1";
        let last: Option<(Json<Node>, bool, Ms)> =
            query_one(self.0, query, [name], |row| row.try_into())?;
        let at = last.as_ref().map_or(at, |(.., Ms(time))| at.max(*time));
        let last = last.and_then(|(Json(last), gone, _)| (!gone).then_some(last));
        let gone = state.is_none();
        let state = match (state, last) {
            (Some(state), Some(last)) if is_same_state(&state, &last) => return Ok(()),
            (Some(state), _) | (None, Some(state)) => state,
            (None, None) => return Ok(()),
        };
        let [cpu, memory] = amounts(&state.allocatable());
        let (ready, cordoned, at) = (state.is_ready(), state.spec.unschedulable, Ms(at));
        let values = (at, ready, cordoned, gone, cpu, memory, Json(&state), name);
        self.execute(ADD_NODE, [name])?;
        self.execute(
            "INSERT INTO node_changes SELECT id, ?, ?, ?, ?, ?, ?, ? FROM nodes WHERE name = ?",
            values,
        )
    }

    /// A sample that the metrics API serves twice is stored once.
    pub fn put_usage(&self, sample: &NodeMetrics, at: Timestamp) -> Result<()> {
        let [cpu, memory] = amounts(&sample.usage.rounded());
        let time = Ms(sample.timestamp.get().unwrap_or(at));
        self.execute(ADD_NODE, [&sample.metadata.name])?;
        self.execute(
            "INSERT OR IGNORE INTO node_usage SELECT id, ?, ?, ? FROM nodes WHERE name = ?",
            (time, cpu, memory, &sample.metadata.name),
        )
    }

    pub fn last_seen(&self) -> Result<Option<Timestamp>> {
        let last = query_one(self.0, "SELECT last_ms FROM recording", [], |row| {
            row.get(0)
        })?;
        Ok(last.flatten().map(|Ms(time)| time))
    }

    /// Recording starts or resumes at this time. The time since it last ran becomes a gap.
    pub fn start_recording(&self, at: Timestamp) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO gaps SELECT last_ms, ?1 FROM recording WHERE last_ms < ?1",
            [Ms(at)],
        )?;
        self.execute(
            "UPDATE recording SET first_ms = ifnull(first_ms, ?1), last_ms = ?1",
            [Ms(at)],
        )
    }

    /// Sets the recording's end. A dead connection is noticed late, so it may move back, but never
    /// into a gap.
    pub fn recorded_until(&self, time: Timestamp) -> Result<()> {
        self.execute(
            "UPDATE recording SET last_ms = max(?, ifnull((SELECT max(to_ms) FROM gaps), 0), first_ms)",
            [Ms(time)],
        )
    }

    pub(super) fn execute(&self, statement: &str, values: impl Params) -> Result<()> {
        self.0.prepare_cached(statement)?.execute(values).map(drop)
    }
}

/// Pods, nodes, workloads and their autoscalers.
fn has_recorded_events(kind: &str) -> bool {
    known_kind(kind).map_or(kind == "HorizontalPodAutoscaler", |known| {
        matches!(known, Kind::Pod | Kind::Node) || with_workload_type!(known, _T => ()).is_some()
    })
}

fn uid_or_name(meta: &ObjectMeta) -> String {
    unless_empty(&meta.uid).map_or_else(|| meta.key().to_string(), str::to_owned)
}

fn state_of(node: &Node) -> Node {
    let mut state = Node::default();
    state.metadata.labels.clone_from(&node.metadata.labels);
    state.metadata.creation_timestamp = node.metadata.creation_timestamp;
    state.spec.unschedulable = node.spec.unschedulable;
    state.spec.taints.clone_from(&node.spec.taints);
    state.status.conditions.clone_from(&node.status.conditions);
    state.status.allocatable = node.status.allocatable.clone();
    state
}

/// Ignores the conditions' messages, since some hold a figure that changes with every heartbeat.
fn is_same_state(one: &Node, other: &Node) -> bool {
    let essentials = |node: &Node| {
        let mut conditions = node.status.conditions.clone();
        conditions.iter_mut().for_each(|it| it.message.clear());
        conditions.sort_by(|one, other| one.kind.cmp(&other.kind));
        let mut sizes = node.allocatable();
        sizes.sort_by(|one, other| one.name.cmp(&other.name));
        (conditions, sizes)
    };
    one.metadata == other.metadata && one.spec == other.spec && essentials(one) == essentials(other)
}
