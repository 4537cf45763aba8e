//! Reads a history, also while it is being recorded.

mod changes;
mod events;
mod stays;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::Connection;

use self::stays::RangeTest::Overlaps;
use super::file::{self, Access};
use super::rows::{Json, Ms, query_all, query_one, resources};
use super::{RecordedCluster, WriteBatch, WriteError, schema};
use crate::error::{Error, Result};
use crate::model::{
    Action, Event, Gap, Message, Node, NodeChange, Past, PastQuery, PastSubject, SiblingQuery,
    Span, Stay, UsageSample,
};

pub struct History {
    connection: Connection,
    path: PathBuf,
}

impl History {
    /// An older file is read as it is, since it may be read-only or in use by an older recorder.
    pub fn open(path: &Path) -> Result<Self> {
        let record = Action::kres_alone(&["record", "--db"]).path(path);
        let hint = Message::offer("start one with:", record);
        let absent = |what| Error::not_found(format!("{what} {}", path.display())).hint(hint);
        match file::inspect(path)? {
            None => return Err(absent("no history file")),
            Some(0) => return Err(absent("nothing is recorded in")),
            Some(_) => {}
        }
        let failed = |error| file::sqlite_error(Access::Read, path, error);
        let connection = connect(path).map_err(failed)?;
        file::checked_version(&connection, path)?;
        let path = path.into();
        Ok(Self { connection, path })
    }

    /// A history with no file, which `fill` writes, for a built-in sample.
    pub fn in_memory(fill: impl FnOnce(&WriteBatch) -> Result<(), WriteError>) -> Result<Self> {
        let path = PathBuf::from("the sample's history");
        let build = || {
            let mut connection = Connection::open_in_memory()?;
            schema::migrate(&mut connection, schema::STEPS)?;
            connection.execute("INSERT INTO recording (cluster_name) VALUES ('sample')", [])?;
            fill(&WriteBatch(&connection)).map(|()| connection)
        };
        let connection =
            build().map_err(|error| file::sqlite_error(Access::Write, &path, error))?;
        Ok(Self { connection, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whose history it is.
    pub fn cluster(&self) -> Result<Option<RecordedCluster>> {
        self.in_transaction(RecordedCluster::stored_in)
    }

    /// From the start of the recording to its end.
    pub fn covered(&self) -> Result<Option<Span>> {
        self.in_transaction(covered)
    }

    /// Every node that the history knows of, in order.
    pub fn node_names(&self) -> Result<Vec<String>> {
        self.in_transaction(node_names)
    }

    pub fn read(&self, query: &PastQuery) -> Result<Past> {
        self.in_transaction(|connection| read(connection, query))
    }

    /// All of a subject's stays, without the evidence that `read` gathers about them.
    pub fn stays(&self, subject: &PastSubject) -> Result<Vec<Stay>> {
        self.in_transaction(|connection| stays::read(connection, subject, Span::ALL_TIME, Overlaps))
    }

    /// The pods in which a SIGKILL may have been an OOM kill, each with the events under its name.
    pub fn sigkilled(&self) -> Result<Vec<(Stay, Vec<Event>)>> {
        self.in_transaction(|connection| {
            let with_events = |stay| events::of_pod(connection, &stay).map(|it| (stay, it));
            stays::sigkilled(connection)?
                .into_iter()
                .map(with_events)
                .collect()
        })
    }

    /// Reads no events, so it costs far less than `read`. A stay can be in the result twice.
    pub fn siblings(&self, queries: &[SiblingQuery]) -> Result<Vec<Stay>> {
        self.in_transaction(|connection| stays::siblings(connection, queries))
    }

    /// A recorder may be writing meanwhile, so several queries need one transaction to agree.
    fn in_transaction<T>(
        &self,
        read: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let transaction = self.connection.unchecked_transaction();
        let outcome = transaction.and_then(|it| read(&it));
        outcome.map_err(|error| file::sqlite_error(Access::Read, &self.path, error))
    }
}

/// Opens the file for reading, without changing it or leaving a write-ahead log beside it.
fn connect(path: &Path) -> rusqlite::Result<Connection> {
    if file::sidecar_path(path, "-wal").exists() {
        return file::connect(path, "mode=ro");
    }
    // Only a connection that may write removes the empty log that opening makes.
    let may_write = std::fs::OpenOptions::new().write(true).open(path).is_ok();
    let tidy = may_write.then(|| {
        let connection = file::connect(path, "mode=rw")?;
        connection.pragma_update(None, "query_only", true)?;
        schema::version(&connection).map(|_| connection)
    });
    match tidy {
        Some(Ok(connection)) => Ok(connection),
        // With no log no recorder is running, and only `immutable` keeps SQLite from needing to
        // create one.
        _ => file::connect(path, "mode=ro&immutable=1"),
    }
}

fn read(connection: &Connection, query: &PastQuery) -> rusqlite::Result<Past> {
    let range = Span {
        from: query.since.unwrap_or(Timestamp::UNIX_EPOCH),
        to: query.until.unwrap_or(Timestamp::MAX),
    };
    if let PastSubject::Changes(namespace) = &query.subject {
        return changes::read(connection, namespace.as_deref(), range);
    }
    let stays = stays::read(connection, &query.subject, range, Overlaps)?;
    // A stay's end can be decided before the time asked for, and can come long after it.
    let departures = stays.iter().filter_map(events::time_of_departure);
    let since = departures.fold(range.from, |since, it| since.min(it.from));
    let mut nodes: BTreeSet<&str> = stays.iter().map(Stay::node).collect();
    let mut samples = Vec::new();
    if let PastSubject::Node(node) = &query.subject {
        nodes.insert(node);
        samples = usage(connection, node, range)?;
    }
    let mut changes = Vec::new();
    for node in &nodes {
        changes.extend(node_changes(connection, node, since)?);
    }
    let events = match query.subject {
        PastSubject::OomKilled => events::of_oom_kills(connection, range)?,
        _ => events::read(connection, &query.subject, since, &stays, &nodes)?,
    };
    Ok(Past {
        events,
        gaps: gaps(connection, range)?,
        covered: covered(connection)?,
        node_changes: changes,
        usage: samples,
        resolution: None,
        stays,
    })
}

fn node_names(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    // Hops along the index from one name to the next, since it has an entry for every stay.
    let query = "
        WITH RECURSIVE used (name) AS (
            SELECT min(node) FROM stays UNION ALL
            SELECT (SELECT min(node) FROM stays WHERE node > used.name) FROM used WHERE name NOTNULL)
        SELECT name FROM used WHERE name NOTNULL UNION SELECT name FROM nodes ORDER BY 1";
    query_all(connection, query, [], |row| row.get(0))
}

fn covered(connection: &Connection) -> rusqlite::Result<Option<Span>> {
    let query = "SELECT first_ms, last_ms FROM recording WHERE first_ms NOTNULL";
    let ends = query_one(connection, query, [], |row| row.try_into())?;
    Ok(ends.map(|(Ms(from), Ms(to))| Span { from, to }))
}

fn gaps(connection: &Connection, range: Span) -> rusqlite::Result<Vec<Gap>> {
    let query = "SELECT from_ms, to_ms FROM gaps WHERE to_ms >= ? AND from_ms <= ? ORDER BY to_ms";
    query_all(connection, query, [Ms(range.from), Ms(range.to)], |row| {
        row.try_into().map(|(Ms(from), Ms(to))| Gap { from, to })
    })
}

fn node_changes(
    connection: &Connection,
    name: &str,
    since: Timestamp,
) -> rusqlite::Result<Vec<NodeChange>> {
    let query = "
        SELECT state, time_ms, gone FROM nodes JOIN node_changes ON node = id
        WHERE name = ?1 AND time_ms >=
            ifnull((SELECT max(time_ms) FROM node_changes WHERE node = id AND time_ms <= ?2), 0)
        ORDER BY time_ms, node_changes.rowid";
    query_all(connection, query, (name, Ms(since)), |row| {
        let (Json::<Node>(state), Ms(time), gone) = row.try_into()?;
        Ok(NodeChange {
            node: name.to_owned(),
            gone,
            ..NodeChange::new(&state, time)
        })
    })
}

fn usage(connection: &Connection, name: &str, range: Span) -> rusqlite::Result<Vec<UsageSample>> {
    let query = "SELECT time_ms, cpu, memory FROM nodes JOIN node_usage ON node = id
        WHERE name = ? AND time_ms BETWEEN ? AND ? ORDER BY time_ms";
    let values = (name, Ms(range.from), Ms(range.to));
    query_all(connection, query, values, |row| {
        let (Ms(time), cpu, memory) = row.try_into()?;
        let (node, usage) = (name.to_owned(), resources([cpu, memory]));
        Ok(UsageSample { node, time, usage })
    })
}
