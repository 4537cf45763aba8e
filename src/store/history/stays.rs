//! Finds a subject's stays, each by an index.

use std::collections::BTreeMap;

use rusqlite::types::Type;
use rusqlite::{Connection, Result, Row, ToSql};

use crate::model::ending::stopped_between_runs;
use crate::model::{
    ContainerId, ContainerRun, Kind, OwnerReference, PastSubject, Pod, SiblingQuery, Span, Stay,
    Terminated,
};
use crate::store::rows::{Ms, query_all};

pub const COLUMNS: &str = "id, pod, from_ms, from_uncertain, to_ms, to_uncertain, gone_ms NOTNULL,
    owner_kind, owner_name, owner_uid, workload_kind, workload_name";
pub const RUN_COLUMNS: &str = "container, container_id, exit_code, reason, started_ms, finished_ms";
const OF_WORKLOAD: &str = "workload_name = ?3 AND workload_kind = ?4";
const OF_DEPLOYMENT: &str = "workload_name = ?3 AND workload_kind IN ('Deployment', 'Rollout')";
/// A range of the index that holds a CronJob's Jobs: the names that go on with a dash and a digit.
const OF_NUMBERED_JOB: &str =
    "workload_name > ?3 || '-0' AND workload_name < ?3 || '-:' AND workload_kind = 'Job'";

const OF_REPLICA_SET: &str =
    "workload_name IN (?3, ?4) AND owner_kind = 'ReplicaSet' AND owner_name = ?3";
const OOM_KILLED: &str = "id IN (SELECT stay FROM runs WHERE reason = 'OOMKilled')";

/// Which stays a range of time selects.
#[derive(Clone, Copy)]
pub enum RangeTest {
    Overlaps,
    Began,
}

/// A test in SQL and its values. `?1` and `?2` are the ends of the range.
struct Predicate(String, Vec<String>);

fn predicates(subject: &PastSubject) -> Vec<Predicate> {
    let predicate = |test: &str, values: &[&str]| {
        Predicate(test.into(), values.iter().map(|&it| it.into()).collect())
    };
    // The plus keeps SQLite from choosing the index of namespaces, which narrows far less.
    let within = |namespace: Option<&String>, Predicate(mut test, mut values): Predicate| {
        if let Some(namespace) = namespace {
            values.push(namespace.clone());
            test += &format!(" AND +namespace = ?{}", values.len() + 2);
        }
        Predicate(test, values)
    };
    let only = match subject {
        // The range already implies this test, which is here so that SQLite uses `stays_by_gone`.
        PastSubject::Everything | PastSubject::Changes(_) => {
            predicate("(gone_ms IS NULL OR gone_ms >= ?1)", &[])
        }
        PastSubject::OomKilled => predicate(OOM_KILLED, &[]),
        PastSubject::Node(node) => predicate("node = ?3", &[node]),
        PastSubject::Owner {
            namespace,
            kind,
            name,
        } => within(Some(namespace), predicate(OF_WORKLOAD, &[name, kind])),
        PastSubject::Pod { namespace, name } => {
            within(namespace.as_ref(), predicate("name = ?3", &[name]))
        }
        PastSubject::Workload {
            namespace,
            kind,
            name,
        } => {
            let deployment = name.rsplit_once('-').map_or("", |(start, _)| start);
            let found = match kind {
                Kind::Deployment => predicate(OF_DEPLOYMENT, &[name]),
                Kind::CronJob => predicate(OF_NUMBERED_JOB, &[name]),
                Kind::ReplicaSet => predicate(OF_REPLICA_SET, &[name, deployment]),
                _ => predicate(OF_WORKLOAD, &[name, kind.name()]),
            };
            within(namespace.as_ref(), found)
        }
        PastSubject::Ids { pods, containers } => {
            let by_uid = |uid: String| predicate("(uid = ?3 OR config_hash = ?3)", &[&uid]);
            let by_id = |id: &ContainerId| {
                let test = "id IN (SELECT stay FROM runs WHERE run = ?3
                    AND (instr(container_id, ?4) = 1 OR instr(?4, container_id) = 1))";
                predicate(test, &[id.short(), &id.to_string()])
            };
            let pods = pods.iter().map(ToString::to_string).map(by_uid);
            return pods.chain(containers.iter().map(by_id)).collect();
        }
    };
    vec![only]
}

fn statement(when: RangeTest, test: &str) -> String {
    let when = match when {
        RangeTest::Overlaps => "ifnull(to_ms, 9e18) >= ?1 AND from_ms <= ?2",
        RangeTest::Began => "from_ms BETWEEN ?1 AND ?2",
    };
    format!("SELECT {COLUMNS} FROM stays WHERE {when} AND {test}")
}

/// In order of arrival.
pub fn read(
    connection: &Connection,
    subject: &PastSubject,
    range: Span,
    when: RangeTest,
) -> Result<Vec<Stay>> {
    let mut stays = matching(connection, predicates(subject), range, when)?;
    if matches!(subject, PastSubject::Workload { .. }) {
        // SQL only narrows the search, so that the model alone says whose a pod is.
        stays.retain(|stay| subject.includes(&stay.pod));
    }
    Ok(stays)
}

/// The pods with a memory limit in which a run ended in `Error`, 137. Most such runs are the last
/// of a pod that outstayed its grace period, and those are left out.
pub fn sigkilled(connection: &Connection) -> Result<Vec<Stay>> {
    let test = "id IN (SELECT stay FROM runs JOIN stays ON stay = id
        WHERE exit_code = 137 AND runs.reason = 'Error' AND memory_limit > 0
            AND (gone_ms IS NULL OR finished_ms < gone_ms - 5000))";
    let only = vec![Predicate(test.to_owned(), Vec::new())];
    matching(connection, only, Span::ALL_TIME, RangeTest::Overlaps)
}

fn matching(
    connection: &Connection,
    predicates: Vec<Predicate>,
    range: Span,
    when: RangeTest,
) -> Result<Vec<Stay>> {
    let mut found = BTreeMap::new();
    let ends = [Ms(range.from), Ms(range.to)];
    for Predicate(test, values) in predicates {
        let ends = ends.iter().map(|end| end as &dyn ToSql);
        let values: Vec<_> = ends.chain(values.iter().map(|it| it as _)).collect();
        let query = statement(when, &test);
        found.extend(query_all(connection, &query, &*values, stay)?);
    }
    let mut runs =
        connection.prepare_cached(&format!("SELECT {RUN_COLUMNS} FROM runs WHERE stay = ?"))?;
    for (id, stay) in &mut found {
        stay.runs = runs.query_map([id], run)?.collect::<Result<_>>()?;
        let end = |run: &ContainerRun| run.ended.as_ref().map(|ended| ended.finished_at);
        stay.runs.sort_by_key(|run| (end(run).is_none(), end(run)));
    }
    let mut stays: Vec<Box<Stay>> = found.into_values().collect();
    stays.sort_by_key(|stay| stay.from);
    Ok(stays.into_iter().map(|stay| *stay).collect())
}

pub fn siblings(connection: &Connection, queries: &[SiblingQuery]) -> Result<Vec<Stay>> {
    // Whether another ReplicaSet created pods in the range. Indexes alone give both counts.
    let mut has_other_sets = connection.prepare_cached(
        "SELECT (SELECT count(*) FROM stays WHERE workload_name = ?3 AND from_ms BETWEEN ?1 AND ?2)
              > (SELECT count(*) FROM stays WHERE owner_uid = ?4 AND from_ms BETWEEN ?1 AND ?2)",
    )?;
    let mut wanted = BTreeMap::new();
    for query in queries {
        let (span, workload) = (query.span, &query.workload);
        let matters = match &query.unless_all_from {
            Some(set) => {
                let values = (Ms(span.from), Ms(span.to), &workload.name, set);
                has_other_sets.query_one(values, |row| row.get(0))?
            }
            None => true,
        };
        if matters {
            let (_, spans) = wanted.entry(workload).or_insert((&query.subject, vec![]));
            spans.push(span);
        }
    }
    let mut found = Vec::new();
    for (subject, spans) in wanted.into_values() {
        for span in Span::joined(spans) {
            found.extend(read(connection, subject, span, RangeTest::Began)?);
        }
    }
    Ok(found)
}

/// A row of [`COLUMNS`], whose pod is still text.
pub struct StayRow {
    id: i64,
    pub pod: String,
    from: (Ms, bool),
    pub to: (Option<Ms>, bool),
    gone: bool,
    pub owner: Option<OwnerReference>,
}

impl StayRow {
    pub fn read(row: &Row) -> Result<Self> {
        let (
            id,
            pod,
            from,
            from_uncertain,
            to,
            to_uncertain,
            gone,
            kind,
            name,
            uid,
            workload_kind,
            workload,
        ) = row.try_into()?;
        let is_deployed = String::as_str(&workload_kind) == Kind::Deployment.name();
        let owner = Option::zip(kind, name).map(|(kind, name)| OwnerReference {
            kind,
            name,
            uid: Option::unwrap_or_default(uid),
            controller: true,
            deployment: is_deployed.then_some(workload),
        });
        Ok(Self {
            id,
            pod,
            from: (from, from_uncertain),
            to: (to, to_uncertain),
            gone,
            owner,
        })
    }

    pub fn decode(self) -> Result<Stay> {
        let damaged =
            |error| rusqlite::Error::FromSqlConversionFailure(1, Type::Text, Box::new(error));
        let pod = serde_json::from_str(&self.pod).map_err(damaged)?;
        Ok(self.with(pod))
    }

    pub fn with(self, mut pod: Pod) -> Stay {
        // An orphaned pod's last state has lost its owner reference, which the columns still hold.
        if pod.metadata.controller().is_none() {
            pod.metadata.owner_references.extend(self.owner);
        }
        Stay {
            from: self.from.0.0,
            from_uncertain: self.from.1,
            // Files from kres 0.1 end the stay of a crash-looping pod at its last crash.
            to: self.to.0.map(|Ms(to)| to).max(stopped_between_runs(&pod)),
            to_uncertain: self.to.1,
            gone: self.gone,
            runs: Vec::new(),
            pod,
        }
    }
}

fn stay(row: &Row) -> Result<(i64, Box<Stay>)> {
    let row = StayRow::read(row)?;
    Ok((row.id, Box::new(row.decode()?)))
}

pub fn run(row: &Row) -> Result<ContainerRun> {
    type Text = Option<String>;
    let (container, id, exit_code, reason, started, finished): (_, Text, Option<_>, Text, _, _) =
        row.try_into()?;
    Ok(ContainerRun {
        container,
        id: id.as_deref().and_then(ContainerId::parse),
        ended: exit_code.map(|exit_code| Terminated {
            exit_code,
            reason: reason.unwrap_or_default(),
            started_at: Ms::time(started),
            finished_at: Ms::time(finished),
            container_id: id.unwrap_or_default(),
            ..Terminated::default()
        }),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::PodUid;
    use crate::store::schema;

    #[test]
    fn no_subject_reads_the_whole_table() {
        let mut connection = Connection::open_in_memory().unwrap();
        schema::migrate(&mut connection, schema::STEPS).unwrap();
        let (namespace, name) = (Some("shop".to_owned()), "web".to_owned());
        let workload = |kind| PastSubject::Workload {
            namespace: namespace.clone(),
            kind,
            name: name.clone(),
        };
        let pod = PastSubject::Pod {
            namespace: namespace.clone(),
            name: name.clone(),
        };
        let node = PastSubject::Node(name.clone());
        let by_uid = PastSubject::Ids {
            pods: PodUid::parse(&"a".repeat(32)).into_iter().collect(),
            containers: Vec::new(),
        };
        let by_id = PastSubject::Ids {
            pods: Vec::new(),
            containers: ContainerId::parse(&"a".repeat(12)).into_iter().collect(),
        };
        for (subject, index) in [
            (PastSubject::Everything, "stays_by_gone"),
            (PastSubject::OomKilled, "runs_oom_killed"),
            (node, "stays_by_node (node=? AND <expr>>?)"),
            (pod, "stays_by_name "),
            (workload(Kind::Deployment), "stays_by_workload"),
            (workload(Kind::ReplicaSet), "stays_by_workload"),
            (workload(Kind::CronJob), "stays_by_workload"),
            (by_uid, "stays_by_config_hash"),
            (by_id, "runs_by_id"),
        ] {
            let Predicate(test, values) = predicates(&subject).remove(0);
            let query = "EXPLAIN QUERY PLAN ".to_owned() + &statement(RangeTest::Overlaps, &test);
            let values = rusqlite::params_from_iter(vec![0; values.len() + 2]);
            let plan = query_all(&connection, &query, values, |row| row.get::<_, String>(3));
            let plan = plan.unwrap().join("\n");
            let is_indexed = plan.contains(index) && !plan.contains("SCAN stays");
            assert!(is_indexed, "{subject:?}: {plan}");
        }
    }
}
