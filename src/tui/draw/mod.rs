//! Paints one frame: a header, a table with its flags or else a page of text, and the keys.

mod bar;
mod names;
mod table;
mod text;

use clap::ValueEnum;
use jiff::Timestamp;
use ratatui::Frame;
use ratatui::style::{Color, Modifier, Style, Stylize};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use self::table::Columns;
use self::text::{Drawn, FLAGGED, fitted};
use super::content::Content;
use super::gather::USAGE_PERIOD;
use super::mirror::Mirror;
use super::place::{Ask, Place, Row};
use super::state::State;
use crate::analysis::finding::Finding;
use crate::model::text::printable;
use crate::model::{Message, units};
use crate::render::{CommandPrefix, Extent, Flow, TextRenderer, wrap};

const ALARM: Style = (Style::new().fg(Color::Red))
    .add_modifier(Modifier::BOLD)
    .add_modifier(Modifier::REVERSED);
const LATE_AFTER_PERIODS: u32 = 3;

type Lines = Vec<Line<'static>>;

/// All that a frame is made from, beside the reader's state.
pub struct Scene<'a> {
    pub mirror: &'a Mirror,
    pub content: &'a Content,
    pub now: Timestamp,
    pub has_colour: bool,
    pub prefix: &'a CommandPrefix,
}

/// Only here is the height known, so this also scrolls the state to keep its cursor in sight.
pub fn frame(frame: &mut Frame, scene: &Scene, state: &mut State) {
    let area = frame.area();
    let (width, height) = (usize::from(area.width), usize::from(area.height));
    let mut lines = vec![scene.header(state, width)];
    lines.extend(scene.staleness(state, width));
    let room = height.saturating_sub(lines.len() + 1);
    lines.extend(match &state.level.place {
        Place::Answer(_) => page(scene.answer(width), state, room),
        Place::Findings => page(scene.all_flags(width), state, room),
        Place::Help => page(scene.help(width), state, room),
        _ => scene.table(state, width, room),
    });
    lines.resize(height.saturating_sub(1), Line::default());
    lines.push(footer(state, &scene.content.rows, width));
    for (line, row) in lines.iter().zip(area.rows()) {
        frame.render_widget(line, row);
    }
    if !scene.has_colour {
        let plain = Style::new().fg(Color::Reset);
        frame.buffer_mut().set_style(area, plain);
    }
}

impl Scene<'_> {
    fn header(&self, state: &State, width: usize) -> Line<'static> {
        let heading = match &state.level.place {
            Place::Help => "keys and symbols".to_owned(),
            Place::Answer(Ask::Why(pod)) => format!("why {pod}"),
            Place::Answer(Ask::Troubles) => "troubles".to_owned(),
            Place::Answer(Ask::Drain(node)) => format!("if {node} were drained"),
            _ => self.content.heading.clone(),
        };
        let sort = state.sort.filter(|_| state.level.place.is_table());
        let sort = sort.and_then(|key| key.to_possible_value());
        let sort = sort.map_or(String::new(), |key| format!("  sort {}", key.get_name()));
        let freshness = match (&state.level.place, &self.mirror.answer) {
            _ if !self.mirror.is_live => "saved".to_owned(),
            (Place::Answer(_), Some(Ok(read))) => format!("{} ago", self.age(read.read_at)),
            _ if self.mirror.loss().is_some() => "stale".to_owned(),
            _ => "live".to_owned(),
        };
        let right = format!("{sort}  {freshness}");
        let (origin, room) = (
            self.mirror.origin.to_string(),
            width.saturating_sub(right.width()),
        );
        // Each is cut by itself, so that a long context keeps the cluster's name at its end.
        let kept = room.saturating_sub(heading.width() + 2).max(room / 3);
        let mut left = fitted(&origin, kept).trim_end().to_owned() + ", ";
        left += &fitted(&heading, room.saturating_sub(left.width()));
        Line::from(vec![left.bold(), right.into()])
    }

    fn age(&self, time: Timestamp) -> String {
        units::span(self.now.duration_since(time))
    }

    fn staleness(&self, state: &State, width: usize) -> Lines {
        let usage = self.mirror.usage_read_at(state.level.place.pods());
        let is_late = |read: &Timestamp| {
            let age = self.now.duration_since(*read).unsigned_abs();
            self.mirror.is_live
                && state.level.place.is_table()
                && age > LATE_AFTER_PERIODS * USAGE_PERIOD
        };
        let alarm = match (self.mirror.loss(), usage.filter(is_late)) {
            (Some(loss), _) => {
                let age = self.age(loss.since);
                format!("STALE for {age}, trying again: {}", loss.error)
            }
            (None, Some(read)) => format!("usage is {} old, reading it again", self.age(read)),
            (None, None) => return Vec::new(),
        };
        let lines = wrap(&printable(&alarm), width.max(1)).into_iter().take(2);
        (lines.map(|line| Line::styled(fitted(&line, width), ALARM))).collect()
    }

    fn table(&self, state: &mut State, width: usize, height: usize) -> Lines {
        let Content { rows, total, .. } = self.content;
        let (columns, level) = (Columns::new(self.content, width), &mut state.level);
        let mut lines = vec![columns.titles(self.content)];
        lines.extend(total.iter().map(|row| columns.row(row, false).bold()));

        // The flags get what the rows leave over, and a quarter of the screen if they need it.
        let room = height.saturating_sub(lines.len() + 2);
        let current = rows.get(level.cursor);
        let most = room.saturating_sub(rows.len()).max(room / 4);
        let flags = self.flags(current.map(|row| row.name.as_str()), width, most);
        state.page = if flags.is_empty() { room } else { room - most };
        let lowest = (level.cursor + 1).saturating_sub(state.page);
        level.offset =
            (level.offset.min(level.cursor).max(lowest)).min(rows.len().saturating_sub(state.page));

        let shown = rows.iter().enumerate().skip(level.offset).take(state.page);
        lines.extend(shown.map(|(at, row)| columns.row(row, at == level.cursor)));
        let legend = columns.has_bars().then(bar::legend).unwrap_or_default();
        lines.push(self.under_rows(legend, level.cursor, width));
        let detail = current.map_or("", |row| &row.detail);
        lines.push(fitted(detail, width).into());
        lines.extend(flags);
        lines
    }

    /// The legend, and where the cursor is.
    fn under_rows(&self, legend: Vec<Span<'static>>, cursor: usize, width: usize) -> Line<'static> {
        let place = match (self.content.rows.len(), self.content.hidden) {
            (0, 0) => "no rows".to_owned(),
            (0, _) => "no row matches".to_owned(),
            (rows, 0) => format!("{}/{rows}", cursor + 1),
            (rows, hidden) => format!("{}/{rows} of {}", cursor + 1, rows + hidden),
        };
        let mut line = Line::from_iter(["   ".into()].into_iter().chain(legend));
        if line.width() + place.len() >= width {
            line = Line::default();
        }
        let room = width - line.width();
        line.push_span(format!("{place:>room$}"));
        line
    }

    /// As many as fit: the notes, which limit every figure, then the flags of the current row.
    fn flags(&self, current: Option<&str>, width: usize, height: usize) -> Lines {
        let Content {
            findings, notes, ..
        } = self.content;
        let is_current = |finding: &&Finding| Some(finding.subject.as_str()) == current;
        let others = findings.iter().filter(|finding| !is_current(finding));
        let findings = findings.iter().filter(is_current).chain(others);
        let items = (notes
            .iter()
            .map(|note| self.note_lines(&note.message, width)))
        .chain(findings.map(|finding| self.flag_lines(finding, width)));
        let (mut lines, mut left) = (Vec::new(), notes.len() + self.content.findings.len());
        for item in items {
            if lines.len() + item.len() + usize::from(left > 1) > height {
                lines.push(flag_line(format!("{left} more, f shows them all")));
                break;
            }
            lines.extend(item);
            left -= 1;
        }
        lines.truncate(height);
        lines
    }

    fn all_flags(&self, width: usize) -> Lines {
        let notes = self.content.notes.iter();
        let findings = self.content.findings.iter();
        let lines: Lines = (notes.flat_map(|note| self.note_lines(&note.message, width)))
            .chain(findings.flat_map(|finding| self.flag_lines(finding, width)))
            .collect();
        if lines.is_empty() {
            return vec!["Nothing is flagged.".into()];
        }
        lines
    }

    fn drawn(&self, width: usize, draw: impl FnOnce(&TextRenderer, &mut Drawn)) -> Lines {
        let mut drawn = Drawn::default();
        draw(&TextRenderer::new(self.prefix, Some(width)), &mut drawn);
        drawn.lines
    }

    fn help(&self, width: usize) -> Lines {
        self.drawn(width, |renderer, drawn| {
            for line in include_str!("help.txt").lines() {
                renderer.text("", &line.into(), Flow::Line, drawn);
            }
        })
    }

    fn flag_lines(&self, finding: &Finding, width: usize) -> Lines {
        let message = finding.message.without_breaks();
        self.drawn(width, |renderer, drawn| {
            renderer.finding(&message, Flow::Line, drawn)
        })
    }

    fn note_lines(&self, note: &Message, width: usize) -> Lines {
        self.drawn(width, |renderer, drawn| renderer.note(note, drawn))
    }

    fn answer(&self, width: usize) -> Lines {
        self.drawn(width, |renderer, drawn| match &self.mirror.answer {
            None => renderer.text("", &"reading...".into(), Flow::Line, drawn),
            Some(Ok(read)) => {
                let mut document = read.answer.document(Extent {
                    scrolls: true,
                    ..Extent::default()
                });
                // The header says the same.
                document.headline = None;
                renderer.document(&document, drawn);
                for note in read.answer.notes() {
                    renderer.note(&note.message, drawn);
                }
            }
            Some(Err(error)) => error.lines().for_each(|line| renderer.note(&line, drawn)),
        })
    }
}

fn flag_line(text: String) -> Line<'static> {
    Line::from(vec![Span::styled("! ", FLAGGED), text.into()])
}

fn page(lines: Lines, state: &mut State, height: usize) -> Lines {
    let (all, offset) = (lines.len(), &mut state.level.offset);
    state.page = height.saturating_sub(usize::from(all > height));
    *offset = (*offset).min(all.saturating_sub(state.page));
    let mut shown: Lines = lines.into_iter().skip(*offset).take(state.page).collect();
    if all > height {
        let place = format!("lines {} to {} of {all}", *offset + 1, *offset + state.page);
        shown.push(Line::from(place).right_aligned());
    }
    shown
}

fn footer(state: &State, rows: &[Row], width: usize) -> Line<'static> {
    let (place, filter) = (&state.level.place, printable(&state.level.filter));
    if state.is_typing {
        let hint = "  Enter keeps the filter, Esc clears it";
        return Line::from(vec![format!("/{filter}_").bold(), hint.into()]);
    }
    let opens = match place {
        Place::Groups(_) => "nodes",
        Place::Nodes(_) => "pods",
        Place::Pods(_) => "why",
        _ => "choose",
    };
    let is_filtered = !filter.is_empty();
    let clear = format!("clear /{filter}");
    let keys = [
        ("Esc", clear.as_str(), is_filtered),
        ("Esc", "back", !is_filtered && !state.trail.is_empty()),
        ("Enter", opens, !place.is_text()),
        ("r", "again", matches!(place, Place::Answer(_))),
        ("t", "troubles", place.is_table()),
        ("d", "drain?", state.chosen_node(rows).is_some()),
        ("p", "pending", state.shows_nodes()),
        ("s", "sort", place.is_table()),
        ("/", "filter", !place.is_text() && !is_filtered),
        ("g", "group", state.shows_nodes()),
        ("f", "flags", place.is_table()),
        ("?", "help", true),
        ("q", "quit", true),
    ];
    let mut keys: Vec<_> = keys.into_iter().filter(|(.., works)| *works).collect();
    let length = |&(key, action, _): &(&str, &str, bool)| key.len() + action.width() + 3;
    // Help and quit are the last to go.
    while keys.len() > 2 && keys.iter().map(length).sum::<usize>() > width + 2 {
        keys.remove(keys.len() - 3);
    }
    let spans = |(key, action, _): (&'static str, &str, bool)| {
        [key.cyan().bold(), format!(" {action}  ").into()]
    };
    keys.into_iter().flat_map(spans).collect()
}
