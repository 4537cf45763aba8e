//! Forgets what is older than the retention. SQLite reuses the room, so the file stops growing.

use jiff::Timestamp;
use rusqlite::Result;

use super::WriteBatch;
use super::rows::Ms;

/// The most rows that one statement deletes, so that a backlog never holds up the recording for
/// long.
const MAX_ROWS: u64 = 2000;

/// Each takes the cutoff and a number of rows. A pod that is still there is kept however old, as
/// are its containers' last runs and the state that a node had at the cutoff.
const DELETIONS: [&str; 6] = [
    "DELETE FROM stays WHERE id IN (SELECT id FROM stays WHERE gone_ms < ?1 LIMIT ?2)",
    "DELETE FROM runs WHERE (stay, container, run) IN (
        SELECT stay, container, run FROM stays CROSS JOIN runs AS old ON stay = id
        WHERE gone_ms IS NULL AND finished_ms < ?1 AND EXISTS (
            SELECT 1 FROM runs WHERE stay = old.stay AND container = old.container
                AND finished_ms > old.finished_ms)
        LIMIT ?2)",
    "DELETE FROM events WHERE rowid IN (SELECT rowid FROM events WHERE last_ms < ?1 LIMIT ?2)",
    "DELETE FROM node_usage WHERE (node, time_ms) IN (
        SELECT node, time_ms FROM nodes CROSS JOIN node_usage ON node = id
        WHERE time_ms < ?1 LIMIT ?2)",
    "DELETE FROM node_changes WHERE rowid IN (
        SELECT old.rowid FROM nodes CROSS JOIN node_changes AS old ON node = id
        WHERE time_ms < ?1 AND (gone OR EXISTS (
            SELECT 1 FROM node_changes WHERE node = old.node AND time_ms < ?1 AND rowid > old.rowid))
        LIMIT ?2)",
    "DELETE FROM gaps WHERE to_ms IN (SELECT to_ms FROM gaps WHERE to_ms < ?1 LIMIT ?2)",
];

impl WriteBatch<'_> {
    /// Returns whether there is more to forget.
    pub fn prune_before(&self, cutoff: Timestamp) -> Result<bool> {
        let mut has_more = false;
        for deletion in DELETIONS {
            self.execute(deletion, (Ms(cutoff), MAX_ROWS as i64))?;
            has_more |= self.0.changes() >= MAX_ROWS;
        }
        self.execute(
            "DELETE FROM nodes WHERE NOT EXISTS (SELECT 1 FROM node_changes WHERE node = id)
                AND NOT EXISTS (SELECT 1 FROM node_usage WHERE node = id)",
            [],
        )?;
        self.execute(
            "UPDATE recording SET first_ms = min(?1, last_ms) WHERE first_ms < ?1",
            [Ms(cutoff)],
        )?;
        Ok(has_more)
    }
}
