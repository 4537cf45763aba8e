//! What every command answers with.

use jiff::Timestamp;
use serde::Serialize;

use super::finding::Finding;
use super::note::Note;
use crate::model::Origin;

const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Report<Body> {
    schema_version: u32,
    pub source: Origin,
    #[serde(flatten)]
    pub body: Body,
    /// What is wrong in the cluster: the `!` lines.
    pub findings: Vec<Finding>,
    /// What limits the answer itself, such as data that could not be read.
    pub notes: Vec<Note>,
}

/// A report as one of the series that `--watch` prints.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Dated<Body> {
    #[serde(flatten)]
    pub report: Report<Body>,
    /// When it was printed. For saved files, the newest time in them.
    pub time: Timestamp,
    /// Set while the connection is lost: nothing after this time has been seen.
    pub stale_since: Option<Timestamp>,
}

impl<Body> Report<Body> {
    pub fn new(source: Origin, body: Body) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            source,
            body,
            findings: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Puts the notes on how its data was read before its own.
    pub fn after_notes(mut self, notes: Vec<Note>) -> Self {
        self.notes.splice(0..0, notes);
        self
    }

    pub fn with(self, findings: Vec<Finding>, notes: impl IntoIterator<Item: Into<Note>>) -> Self {
        Self {
            findings,
            notes: notes.into_iter().map(Into::into).collect(),
            ..self
        }
    }
}
