//! What a snapshot holds.

use crate::analysis::finding::FindingKind;
use crate::analysis::saved::Saved;
use crate::render::{Cell, Column, CsvTable, Layout, Page, Table};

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
