//! Draws a table as left-aligned columns within a width. No text is ever cut.
//!
//! A table that is too wide gives way in this order: its padding goes, its sentences wrap, a last
//! column of sentences moves below each row, long names move above it, and the other columns go on
//! in a second table.

use unicode_width::UnicodeWidthStr;

use super::canvas::Canvas;
use super::table::{Cell, Table};
use super::wrap::wrap;

const GAP: usize = 2;
/// A column of sentences is not made narrower than this.
const MIN_SENTENCE_WIDTH: usize = 24;
const BELOW_INDENT: usize = 4;

/// One column of a table, with the width of its text.
#[derive(Clone, Copy)]
struct Slot {
    column: usize,
    width: usize,
    /// The narrowest that it can be with no word broken.
    least: usize,
}

/// The columns that are drawn side by side.
struct Band<'a> {
    table: &'a Table,
    slots: Vec<Slot>,
    /// A column that is drawn under each row.
    below: Option<usize>,
    /// Whether each name has a line of its own, above its row.
    is_stacked: bool,
}

pub fn draw(table: &Table, width: usize, canvas: &mut impl Canvas) {
    let slots: Vec<Slot> = (0..table.columns.len())
        .map(|column| Slot::of(table, column))
        .collect();
    let pad = |slot: &Slot| Slot {
        width: (slot.width + GAP).max(table.columns[slot.column].least_width) - GAP,
        ..*slot
    };
    let band = |slots: &[Slot], below| Band {
        table,
        slots: slots.to_vec(),
        below,
        is_stacked: false,
    };
    let padded = band(&Vec::from_iter(slots.iter().map(pad)), None);
    let bands = match slots.split_last() {
        _ if padded.width() <= width => vec![padded],
        _ if band(&slots, None).narrowest() <= width => vec![band(&slots, None)],
        Some((last, rest)) if last.least < last.width && !rest.is_empty() => {
            band(rest, Some(last.column)).split(width)
        }
        _ => band(&slots, None).split(width),
    };
    for (at, mut band) in bands.into_iter().enumerate() {
        if at > 0 {
            canvas.end_line();
        }
        band.shrink(width);
        band.draw(width, canvas);
    }
}

impl Slot {
    fn of(table: &Table, column: usize) -> Self {
        let cells = table.rows.iter().filter_map(|row| row.get(column));
        let texts = cells.chain([&table.columns[column].title]);
        let widest = texts.clone().map(|cell| cell.text.width()).max();
        let width = widest.unwrap_or(0);
        let long = texts.filter(|cell| cell.text.len() > MIN_SENTENCE_WIDTH);
        let words = long.flat_map(|cell| cell.text.split(' ').map(str::width));
        Self {
            column,
            width,
            least: words.fold(MIN_SENTENCE_WIDTH, usize::max).min(width),
        }
    }
}

impl Band<'_> {
    /// A band that starts inside a group repeats its heading.
    fn group(&self, slot: &Slot) -> &Cell {
        let own = &self.table.columns[slot.column].group;
        let starts_band = self.slots.get(1).is_some_and(|it| it.column == slot.column);
        let groups = self.table.columns[1..=slot.column]
            .iter()
            .map(|it| &it.group);
        let mut headings = groups.filter(|it| starts_band && !it.text.is_empty());
        headings.next_back().unwrap_or(own)
    }

    /// Where each column starts, and where the widest line ends.
    fn starts(&self, width_of: fn(&Slot) -> usize) -> (Vec<usize>, usize) {
        let (mut starts, mut next, mut group_end) = (Vec::new(), 0, 0);
        for slot in &self.slots {
            if !self.group(slot).text.is_empty() {
                next = next.max(group_end);
                group_end = next + self.group(slot).text.width() + GAP;
            }
            starts.push(next);
            next += width_of(slot) + GAP;
        }
        (starts, next.max(group_end).saturating_sub(GAP))
    }

    fn width(&self) -> usize {
        self.starts(|slot| slot.width).1
    }

    fn narrowest(&self) -> usize {
        self.starts(|slot| slot.least).1
    }

    /// Each band starts with the first column, and keeps the columns of a group together if it can.
    fn split(mut self, width: usize) -> Vec<Self> {
        let widest = self.slots[1..].iter().map(|slot| slot.least).max();
        let room = widest.map(|it| width.saturating_sub(it + GAP).min(width / 2));
        if self.narrowest() > width && room.is_some_and(|room| self.slots[0].least > room) {
            (self.is_stacked, self.slots[0].width, self.slots[0].least) = (true, 0, 0);
        }
        let band = |slots: &[Slot]| Self {
            slots: [&self.slots[..1], slots].concat(),
            below: None,
            ..self
        };
        let (mut bands, mut rest) = (Vec::new(), &self.slots[1..]);
        while bands.is_empty() || !rest.is_empty() {
            let fits = |length: &usize| band(&rest[..*length]).narrowest() <= width;
            let most = (2..=rest.len()).take_while(fits).last();
            let most = most.unwrap_or(rest.len().min(1));
            let ends_a_group = |at: &usize| {
                rest.get(*at)
                    .is_none_or(|it| !self.group(it).text.is_empty())
            };
            let (own, later) = rest.split_at((1..=most).rfind(ends_a_group).unwrap_or(most));
            bands.push(band(own));
            rest = later;
        }
        if let Some(last) = bands.last_mut() {
            last.below = self.below;
        }
        bands
    }

    /// Narrows the sentences first, and breaks names only if that is not enough.
    fn shrink(&mut self, width: usize) {
        while self.width() > width {
            let slots = self.slots.iter_mut().filter(|slot| slot.width > 1);
            match slots.max_by_key(|slot| (slot.width > slot.least, slot.width)) {
                Some(widest) => widest.width -= 1,
                None => return,
            }
        }
    }

    fn draw(&self, width: usize, canvas: &mut impl Canvas) {
        let (starts, _) = self.starts(|slot| slot.width);
        let columns = &self.table.columns;
        let groups: Vec<&Cell> = self.slots.iter().map(|slot| self.group(slot)).collect();
        let titles: Vec<Cell> = columns.iter().map(|it| it.title.clone()).collect();
        let rows = self.table.rows.iter().filter(|row| !self.is_elsewhere(row));
        for (at, row) in [&titles].into_iter().chain(rows).enumerate() {
            if let Some(name) = row.first().filter(|_| self.is_stacked) {
                for line in wrap(&name.text, width) {
                    draw_line([(&*line, name.is_flagged)], &[0], canvas);
                }
            }
            if at == 0 && groups.iter().any(|group| !group.text.is_empty()) {
                let texts = groups.iter().map(|cell| (cell.text.as_str(), false));
                draw_line(texts, &starts, canvas);
            }
            self.draw_row(row, &starts, canvas);
            let below = self.below.and_then(|column| row.get(column));
            if let Some(cell) = below.filter(|cell| !cell.text.is_empty()) {
                for line in wrap(&cell.text, width - BELOW_INDENT) {
                    draw_line([(&*line, cell.is_flagged)], &[BELOW_INDENT], canvas);
                }
            }
        }
    }

    /// Whether all that a row says is in other bands.
    fn is_elsewhere(&self, row: &[Cell]) -> bool {
        let has_text = |column: usize| row.get(column).is_some_and(|it| !it.text.is_empty());
        let own = self.slots[1..].iter().map(|slot| slot.column);
        !own.chain(self.below).any(has_text) && (1..row.len()).any(has_text)
    }

    fn draw_row(&self, row: &[Cell], starts: &[usize], canvas: &mut impl Canvas) {
        let skipped = usize::from(self.is_stacked);
        let (slots, starts) = (&self.slots[skipped..], &starts[skipped..]);
        let cells = (slots.iter()).map_while(|slot| Some((row.get(slot.column)?, slot.width)));
        let wrapped: Vec<(Vec<String>, bool)> = cells
            .map(|(cell, width)| (wrap(&cell.text, width), cell.is_flagged))
            .collect();
        let height = wrapped.iter().map(|(lines, _)| lines.len()).max();
        for at in 0..height.unwrap_or(1) {
            let texts = (wrapped.iter())
                .map(|(lines, is_flagged)| (lines.get(at).map_or("", |it| it), *is_flagged));
            draw_line(texts, starts, canvas);
        }
    }
}

/// Pads before a cell and not after it, so that no line ends in spaces.
fn draw_line<'a>(
    texts: impl IntoIterator<Item = (&'a str, bool)>,
    starts: &[usize],
    canvas: &mut impl Canvas,
) {
    let mut written = 0;
    for ((text, is_flagged), start) in texts.into_iter().zip(starts) {
        if !text.is_empty() {
            canvas.put(&" ".repeat(start.saturating_sub(written)), false);
            canvas.put(text, is_flagged);
            written = start + text.width();
        }
    }
    canvas.end_line();
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::render::Column;

    fn drawn(columns: Vec<Column>, row: &[&str], width: usize) -> String {
        let (mut table, mut text) = (Table::new(columns), String::new());
        table.row(row.iter().map(Cell::from));
        draw(&table, width, &mut text);
        text
    }

    #[test]
    fn columns_make_room_for_wide_characters_and_long_group_headings() {
        let columns = vec![
            Column::new("A"),
            Column::new("b").under("LONG HEADING"),
            Column::new("c").under("D"),
        ];
        assert_eq!(
            drawn(columns, &["節點", "1", ""], usize::MAX),
            "      LONG HEADING  D\nA     b             c\n節點  1\n"
        );
    }

    #[test]
    fn a_sentence_wraps_in_its_column_or_else_moves_below_its_row() {
        let row = ["shop/web", "no suitable node has 2 cpu free now"];
        let at = |width| drawn(["POD", "WHY"].map(Column::new).into(), &row, width);
        assert_eq!(
            at(40),
            "POD       WHY\nshop/web  no suitable node has 2 cpu\n          free now\n"
        );
        assert_eq!(
            at(30),
            "POD\n    WHY\nshop/web\n    no suitable node has 2 cpu\n    free now\n"
        );
    }

    #[test]
    fn columns_that_do_not_fit_go_on_in_a_second_table_with_their_group() {
        let pair = |group| [Column::new("req").under(group), Column::new("used")];
        let columns = [Column::new("NODE")].into_iter().chain(pair("CPU"));
        let columns = columns.chain(pair("MEM")).collect();
        assert_eq!(
            drawn(columns, &["worker", "1", "2", "3", "4"], 24),
            "        CPU\nNODE    req  used\nworker  1    2\n\n        MEM\nNODE    req  used\nworker  3    4\n"
        );
    }

    #[test]
    fn a_long_name_stands_whole_above_its_figures() {
        let columns = || {
            vec![
                Column::new("NODE"),
                Column::new("req").under("CPU"),
                Column::new("used"),
            ]
        };
        let row = ["ip-10-0-0-1.ec2.internal", "1", "=================!=="];
        assert_eq!(
            drawn(columns(), &row, 30),
            "NODE\n  CPU\n  req  used\nip-10-0-0-1.ec2.internal\n  1    =================!==\n"
        );
        let second = "NODE\n  CPU\n  used\nip-10-0-0-1.ec2.internal\n  =================!==\n";
        assert!(drawn(columns(), &row, 24).ends_with(second));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_table_fits_and_loses_nothing(
            cells in prop::collection::vec("[ a節]{0,50}", 1..6),
            width in 20..90usize,
        ) {
            let row: Vec<&str> = ["KEY"].into_iter().chain(cells.iter().map(|it| &**it)).collect();
            let text = drawn(row.iter().map(|_| Column::new("T")).collect(), &row, width);
            prop_assert!(text.lines().all(|line| line.width() <= width), "{}", text);
            let letters = |text: &str| text.matches(['a', '節']).count();
            prop_assert_eq!(letters(&text), letters(&cells.concat()));
        }
    }
}
