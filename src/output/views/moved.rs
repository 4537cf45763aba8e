//! A `why`, then the pods that held the same place, when there are more than the two it names.

use super::history::{left, marked_time};
use crate::analysis::finding::FindingKind;
use crate::analysis::why::Why;
use crate::analysis::why::moved::Moved;
use crate::output::View;
use crate::output::page::Page;
use crate::output::sheet::Sheet;
use crate::output::table::{Cell, Column, NONE, Table};

const MOST_PODS: usize = 6;

impl View for Moved {
    const FLAGS: &[FindingKind] = Why::FLAGS;

    fn heading(&self) -> String {
        self.why.heading()
    }

    fn draw(&self, page: &mut Page) {
        self.why.draw(page);
        if self.succession.len() <= 2 {
            return;
        }
        let hidden = if page.is_wide() {
            0
        } else {
            self.succession.len().saturating_sub(MOST_PODS)
        };
        let from = self.clock.format(self.clock.now, "FROM (%Z)");
        let mut table = Table::new(["POD", "NODE", &from, "TO", "LEFT"].map(Column::new));
        let time =
            |time, is_uncertain| marked_time(&self.clock, time, self.clock.now, is_uncertain);
        for row in &self.succession[hidden..] {
            let to = row
                .to
                .map_or(NONE.to_owned(), |to| time(to, row.to_uncertain));
            let node = row.node.as_deref().unwrap_or(NONE);
            let from = time(row.from, row.from_uncertain);
            table.row([&row.pod, node, &from, &to, &left(row, true)].map(Cell::from));
        }
        page.line("");
        page.table(&table);
        if hidden > 0 {
            page.remark(&format!("and {hidden} earlier, -o wide lists them all"));
        }
    }

    fn sheet(&self) -> Sheet {
        self.why.sheet()
    }
}
