//! What a snapshot or a recording holds.

use std::path::Path;

use serde::Serialize;

use crate::analysis::finding::FindingKind;
use crate::analysis::note::Note;
use crate::analysis::report::Report;
use crate::model::Kind;
use crate::render::{Answer, Cell, Column, CsvTable, Layout, Page, Table};
use crate::session::Reader;

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Saved {
    pub file: String,
    /// The only namespace that was read.
    pub namespace: Option<String>,
    pub kinds: Vec<SavedKind>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SavedKind {
    pub kind: &'static str,
    pub objects: usize,
}

impl Saved {
    /// `counts` has the number of objects of each kind.
    pub fn answer(
        reader: Reader,
        file: &Path,
        counts: impl IntoIterator<Item = (Kind, usize)>,
        notes: Vec<Note>,
    ) -> Answer {
        let row = |(kind, objects): (Kind, usize)| SavedKind {
            kind: kind.name(),
            objects,
        };
        let saved = Self {
            file: file.display().to_string(),
            namespace: reader.session.settings.namespace.clone(),
            kinds: counts.into_iter().map(row).collect(),
        };
        Box::new(Report::new(reader.origin(), saved).after_notes(notes))
    }
}

impl Layout for Saved {
    const FINDING_KINDS: &[FindingKind] = &[];

    fn heading(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("namespace {namespace}, saved to {}", self.file),
            None => format!("saved to {}", self.file),
        }
    }

    fn draw(&self, page: &mut Page) {
        let mut table = Table::new(["KIND", "OBJECTS"].map(Column::new));
        for row in &self.kinds {
            table.row([Cell::from(row.kind), row.objects.to_string().into()]);
        }
        page.table(table);
    }

    fn csv(&self) -> CsvTable {
        CsvTable::of(&self.kinds)
            .text("kind", |row| Some(row.kind))
            .text("objects", |row| Some(row.objects))
            .done()
    }
}

#[test]
fn the_published_schema_is_current() {
    crate::questions::schema::publish::<Saved>("snapshot", &["snapshot saved.json --force"]);
}
