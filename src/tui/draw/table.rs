//! The rows, in as many columns as the width allows.

use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::bar::bar;
use super::names::SharedWords;
use super::text::{FLAGGED, fitted};
use crate::model::text::printable;
use crate::model::units::{self, Share};
use crate::model::{Amount, ResourceName};
use crate::tui::content::{Content, RESOURCES};
use crate::tui::place::{Gauge, Row};

/// The cursor and the flag.
const MARGIN: usize = 3;
const GAP: &str = "  ";
const SHORTEST_NAME: usize = 12;
const SHORTEST_BAR: usize = 10;
const LONGEST_BAR: usize = 40;
const LONGEST_LAST: usize = 17;

/// How a figure is spelled.
#[derive(Clone, Copy)]
enum Notation {
    Share,
    Amount,
    Both,
}

pub struct Columns<'a> {
    name: usize,
    /// Empty where the names are sure to fit.
    shared: SharedWords<'a>,
    /// Zero where no row has one.
    remark: usize,
    bar: usize,
    last: usize,
    notation: Notation,
    /// Of the figures of each resource. `None` for rows that have no gauges.
    figures: Option<[usize; 2]>,
}

impl<'a> Columns<'a> {
    /// The widths come from every row, so that scrolling moves no column.
    pub fn new(content: &'a Content, width: usize) -> Self {
        if !content.has_shares {
            return Self::spelled(content, width, Notation::Amount).0;
        }
        match Self::spelled(content, width, Notation::Both) {
            (columns, true) => columns,
            _ => Self {
                shared: SharedWords::of(content.rows.iter().map(|row| row.name.as_str())),
                ..Self::spelled(content, width, Notation::Share).0
            },
        }
    }

    /// Also whether the names are whole and the bars long.
    fn spelled(content: &Content, width: usize, notation: Notation) -> (Self, bool) {
        let rows = || content.total.iter().chain(&content.rows);
        let widest = |title: &str, text: fn(&Row) -> &String| {
            (rows().map(|row| printable(text(row)).width())).fold(title.len(), usize::max)
        };
        let names = widest(content.titles[0], |row| &row.name);
        let last = widest(content.titles[1], |row| &row.last).min(LONGEST_LAST);
        let least = if content.has_shares { 4 } else { 5 };
        let figures = rows().any(|row| row.gauges.is_some()).then(|| {
            [0, 1].map(|at| {
                let gauges = rows().filter_map(|row| Some(row.gauges?[at]));
                let figures = gauges.flat_map(|gauge| notation.of(&RESOURCES[at], &gauge));
                figures.map(|text| text.len()).fold(least, usize::max)
            })
        });
        let of_figures = figures.map_or(0, |[cpu, memory]| 2 * (GAP.len() + 2 + cpu + memory));
        let room = width.saturating_sub(MARGIN + of_figures + GAP.len() + last);
        let remark = match rows().any(|row| !row.remark.is_empty()) {
            true => widest(content.remark_title, |row| &row.remark) + GAP.len(),
            false => 0,
        };
        let remark = remark.min(room.saturating_sub(names).max(room / 2));
        let room = room - remark;
        // A node is its bar, so its name gives way. A pod is its name, so its bar does.
        let kept = if content.has_shares { SHORTEST_BAR } else { 0 };
        let name = (names.min(room.saturating_sub(2 * kept))).max(names.min(SHORTEST_NAME));
        let bar = (room.saturating_sub(name) / 2).min(LONGEST_BAR);
        let columns = Self {
            name,
            shared: SharedWords::default(),
            remark,
            bar: if bar < "MEMORY".len() { 0 } else { bar },
            last,
            notation,
            figures,
        };
        (columns, name == names && bar >= 2 * SHORTEST_BAR)
    }

    pub fn has_bars(&self) -> bool {
        self.figures.is_some() && self.bar > 0
    }

    pub fn titles(&self, content: &Content) -> Line<'static> {
        let mut text = " ".repeat(MARGIN) + &fitted(content.titles[0], self.name);
        let titles = [("CPU", "CPU req"), ("MEMORY", "MEM req")];
        for ((long, short), width) in titles.into_iter().zip(self.figures.into_iter().flatten()) {
            text += &match self.bar {
                0 => format!("{short:>0$} {1:>width$}", GAP.len() + 1 + width, "used"),
                bar => format!("{GAP}{long:bar$} {:>width$} {:>width$}", "req", "used"),
            };
        }
        Line::from(text + &self.last(content.titles[1]) + &self.remark(content.remark_title)).bold()
    }

    pub fn row(&self, row: &Row, is_current: bool) -> Line<'static> {
        let name = Span::from(fitted(
            &self.shared.shortened(&row.name, self.name),
            self.name,
        ));
        let mut spans = vec![
            Span::from(if is_current { ">" } else { " " }).bold(),
            Span::styled(if row.is_flagged { "! " } else { "  " }, FLAGGED),
            name.style(match (is_current, row.is_flagged) {
                (true, _) => Style::new().reversed(),
                (false, true) => FLAGGED,
                (false, false) => Style::new(),
            }),
        ];
        let gauges = row.gauges.iter().flatten().zip(&RESOURCES);
        for ((gauge, resource), width) in gauges.zip(self.figures.into_iter().flatten()) {
            let [requests, used] = self.notation.of(resource, gauge);
            spans.push(GAP.into());
            spans.extend(bar(gauge, self.bar));
            spans.push(format!(" {requests:>width$} {used:>width$}").into());
        }
        spans.push(self.last(&row.last).into());
        let style = if row.gauges.is_some() {
            FLAGGED
        } else {
            Style::new()
        };
        spans.push(Span::styled(self.remark(&row.remark), style));
        Line::from(spans)
    }

    /// It is the last on its line, so the screen's edge cuts it.
    fn remark(&self, text: &str) -> String {
        match self.remark {
            0 => String::new(),
            _ => format!("{GAP}{}", printable(text)),
        }
    }

    fn last(&self, text: &str) -> String {
        format!("{GAP}{}", fitted(text, self.last))
    }
}

impl Notation {
    /// The requests and the usage.
    fn of(self, resource: &ResourceName, gauge: &Gauge) -> [String; 2] {
        let unknown = || "-".to_owned();
        let spell = |figure: Amount, mark: &str| {
            let amount = || units::amount(resource, figure);
            let share = Share::new(figure, gauge.whole);
            let share = || share.map_or_else(unknown, |share| format!("{}%", share.percent()));
            match self {
                Self::Share => share() + mark,
                Self::Amount => amount(),
                Self::Both => format!("{}{mark} {:>4}", amount(), share()),
            }
        };
        let requests = match (self, gauge.requests) {
            (Self::Amount, 0) => unknown(),
            (_, requests) => spell(requests, ""),
        };
        let mark = if gauge.is_partial { "+" } else { "" };
        let used = gauge.used.map(|used| spell(used, mark));
        [requests, used.unwrap_or_else(unknown)]
    }
}
