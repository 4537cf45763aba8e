//! A report of any type, so that answers can be listed, combined and printed alike.

use serde::Serialize;

use super::csv::CsvTable;
use super::document::{Document, Extent, Layout};
use super::prefix::CommandPrefix;
use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::note::Note;
use crate::analysis::report::Report;
use crate::error::{Error, Result};
use crate::model::text::escaped;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Wide,
    Json,
    Yaml,
    Csv,
}

impl Format {
    pub fn is_text(self) -> bool {
        matches!(self, Self::Table | Self::Wide)
    }
}

#[derive(Clone, Copy)]
pub enum Encoding {
    Json,
    /// On one line, for a series of reports.
    JsonLine,
    Yaml,
}

pub type Answer = Box<dyn AnyReport>;

pub trait AnyReport: Send {
    fn document(&self, extent: Extent) -> Document;

    fn csv(&self) -> CsvTable;

    fn encode(&self, encoding: Encoding, prefix: &CommandPrefix) -> Result<String>;

    fn findings(&self) -> &[Finding];

    fn notes(&self) -> &[Note];

    /// The kinds of finding that a report of this type can have.
    fn finding_kinds(&self) -> &'static [FindingKind];

    fn is_no(&self) -> bool;
}

impl<Body: Layout + Send> AnyReport for Report<Body> {
    fn document(&self, extent: Extent) -> Document {
        Document::of(self, extent)
    }

    fn csv(&self) -> CsvTable {
        self.body.csv()
    }

    fn encode(&self, encoding: Encoding, prefix: &CommandPrefix) -> Result<String> {
        encoding.write(self, prefix)
    }

    fn findings(&self) -> &[Finding] {
        &self.findings
    }

    fn notes(&self) -> &[Note] {
        &self.notes
    }

    fn finding_kinds(&self) -> &'static [FindingKind] {
        Body::FINDING_KINDS
    }

    fn is_no(&self) -> bool {
        self.body.is_no()
    }
}

impl Encoding {
    pub fn write(self, value: &impl Serialize, prefix: &CommandPrefix) -> Result<String> {
        let line = |json: serde_json::Result<String>| Ok(json.map_err(Error::cannot_write)? + "\n");
        let text = prefix.serialize(|| match self {
            Self::Json => line(serde_json::to_string_pretty(value)),
            Self::JsonLine => line(serde_json::to_string(value)),
            Self::Yaml => serde_saphyr::to_string(value).map_err(Error::cannot_write),
        })?;
        Ok(escaped(&text).into_owned())
    }
}
