//! A table's headings and cells.

use crate::model::text::printable;

/// An unknown or absent figure.
pub const NONE: &str = "-";
/// The name of a last row that sums the others.
pub const TOTAL: &str = "TOTAL";

/// Its text is safe for a terminal.
#[derive(Clone, Default)]
pub struct Cell {
    pub(super) text: String,
    pub(super) is_flagged: bool,
}

impl Cell {
    pub fn flagged_if(self, is_flagged: bool) -> Self {
        Self { is_flagged, ..self }
    }
}

impl<Text: AsRef<str>> From<Text> for Cell {
    fn from(text: Text) -> Self {
        Self {
            text: printable(text.as_ref()).into_owned(),
            is_flagged: false,
        }
    }
}

pub struct Column {
    /// A second heading above the first, which may reach over the columns to its right.
    pub(super) group: Cell,
    pub(super) title: Cell,
    /// The gap to the next column included.
    pub(super) least_width: usize,
}

impl Column {
    pub fn new(title: &str) -> Self {
        Self {
            group: Cell::default(),
            title: title.into(),
            least_width: 0,
        }
    }

    pub fn under(self, group: &str) -> Self {
        Self {
            group: group.into(),
            ..self
        }
    }

    pub fn at_least(self, least_width: usize) -> Self {
        Self {
            least_width,
            ..self
        }
    }
}

/// The first column names the row.
pub struct Table {
    pub(super) columns: Vec<Column>,
    pub(super) rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self {
            columns: columns.into_iter().collect(),
            rows: Vec::new(),
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().collect());
    }
}

/// Builds a [`Table`] column by column, so that a title and its cells are stated together.
pub struct TableColumns<'a, Row> {
    rows: &'a [Row],
    table: Table,
}

impl<'a, Row> TableColumns<'a, Row> {
    pub fn of(rows: &'a [Row]) -> Self {
        let mut table = Table::new([]);
        table.rows.resize(rows.len(), Vec::new());
        Self { rows, table }
    }

    pub fn add<Text: Into<Cell>>(&mut self, column: Column, cell: impl Fn(&'a Row) -> Text) {
        self.table.columns.push(column);
        for (cells, row) in self.table.rows.iter_mut().zip(self.rows) {
            cells.push(cell(row).into());
        }
    }

    pub fn done(self) -> Table {
        self.table
    }
}
