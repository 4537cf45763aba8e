//! What a snapshot holds.

use crate::analysis::finding::FindingKind;
use crate::analysis::saved::Saved;
use crate::output::View;
use crate::output::page::Page;
use crate::output::sheet::Sheet;
use crate::output::table::{Cell, Column, Table};

impl View for Saved {
    const FLAGS: &[FindingKind] = &[];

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
        page.table(&table);
    }

    fn sheet(&self) -> Sheet {
        Sheet::of(&self.kinds)
            .text("kind", |row| Some(row.kind))
            .text("objects", |row| Some(row.objects))
            .done()
    }
}
