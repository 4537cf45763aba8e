//! A report of any type, so that answers can be listed, combined and printed alike.

use std::io::{self, BufWriter, Write};

use serde::Serialize;

use super::csv::CsvTable;
use super::document::{Document, Extent, Layout};
use super::patches::Patches;
use super::prefix::CommandPrefix;
use crate::analysis::finding::{Finding, FindingKind};
use crate::analysis::note::Note;
use crate::analysis::report::Report;
use crate::error::{Error, Result};
use crate::model::text::escaped;

const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Wide,
    Json,
    Yaml,
    Csv,
    Patch,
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

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()>;

    fn encode(
        &self,
        encoding: Encoding,
        prefix: &CommandPrefix,
        out: &mut dyn Write,
    ) -> io::Result<()>;

    fn patches(&self) -> Option<Patches>;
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

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        CsvTable::write(self.body.csv_parts(), out)
    }

    fn encode(
        &self,
        encoding: Encoding,
        prefix: &CommandPrefix,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        encoding.write(self, prefix, out)
    }

    fn patches(&self) -> Option<Patches> {
        self.body.patches()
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
    pub fn text(self, value: &impl Serialize, prefix: &CommandPrefix) -> Result<String> {
        gathered(|out| self.write(value, prefix, out))
    }

    pub(super) fn write(
        self,
        value: &impl Serialize,
        prefix: &CommandPrefix,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, Escaping(out));
        prefix.serialize(|| match self {
            Self::Json => serde_json::to_writer_pretty(&mut out, value).map_err(io::Error::from),
            Self::JsonLine => serde_json::to_writer(&mut out, value).map_err(io::Error::from),
            Self::Yaml => serde_saphyr::to_io_writer(&mut out, value).map_err(io::Error::other),
        })?;
        if !matches!(self, Self::Yaml) {
            writeln!(out)?;
        }
        out.flush()
    }
}

pub(super) fn gathered(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<String> {
    let mut bytes = Vec::new();
    write(&mut bytes).map_err(Error::cannot_write)?;
    String::from_utf8(bytes).map_err(Error::cannot_write)
}

/// The encoders write whole characters, and a buffer passes on whole writes.
struct Escaping<'a>(&'a mut dyn Write);

impl Write for Escaping<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = str::from_utf8(bytes).map_err(io::Error::other)?;
        self.0.write_all(escaped(text).as_bytes())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
