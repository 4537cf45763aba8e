//! Where the reader is, and what each key does to that.

use clap::ValueEnum;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::held::Among;
use super::place::{Ask, Place, Row};
use super::subject::{Followed, WatchOptions};
use crate::analysis::listing::SortKey;
use crate::model::Selector;

/// A place, as the reader left it.
pub struct Level {
    pub place: Place,
    pub filter: String,
    pub cursor: usize,
    /// The first row or line on the screen.
    pub offset: usize,
    /// What the cursor's row opens, which tells that row from the others wherever it moves.
    /// Until a row is chosen the cursor rests on top, so a sorted table keeps showing its head.
    chosen: Option<Place>,
}

impl Level {
    fn new(place: Place) -> Self {
        Self {
            place,
            filter: String::new(),
            cursor: 0,
            offset: 0,
            chosen: None,
        }
    }

    /// Finds the chosen row again. If it has gone, the one in its place is chosen.
    pub fn follow(&mut self, rows: &[Row]) {
        if let Some(chosen) = &self.chosen {
            let found = rows.iter().position(|row| row.opens == *chosen);
            self.choose(found.unwrap_or(self.cursor), rows);
        }
    }

    fn choose(&mut self, at: usize, rows: &[Row]) {
        self.cursor = at.min(rows.len().saturating_sub(1));
        if let Some(row) = rows.get(self.cursor) {
            self.chosen = Some(row.opens.clone());
        }
    }

    fn step(&mut self, by: isize, rows: &[Row]) {
        if self.place.is_text() {
            self.offset = self.offset.saturating_add_signed(by);
        } else {
            self.choose(self.cursor.saturating_add_signed(by), rows);
        }
    }
}

/// What a key leaves to be done.
#[derive(Debug, PartialEq, Eq)]
pub enum Effect {
    Draw,
    /// The rows are no longer the right ones.
    Rebuild,
    Explain(Ask),
    Repaint,
    Suspend,
    Quit,
}

pub struct State {
    pub level: Level,
    /// Where Esc leads, nearest last.
    pub trail: Vec<Level>,
    pub sort: Option<SortKey>,
    /// From `-l`. `None` where only some pods are followed, so that no node can be shown.
    pub selector: Option<Selector>,
    pub is_typing: bool,
    /// How many rows the last frame had room for.
    pub page: usize,
}

impl State {
    pub fn new(options: &WatchOptions) -> Self {
        let (place, selector) = match options.subject.clone() {
            Followed::Nodes { selector, by_label } => (
                by_label.map_or(Place::Nodes(None), Place::Groups),
                Some(selector),
            ),
            Followed::Pods { node, .. } => {
                (Place::Pods(node.map_or(Among::All, Among::Node)), None)
            }
        };
        Self {
            level: Level::new(place),
            trail: Vec::new(),
            sort: options.sort,
            selector,
            is_typing: false,
            page: 1,
        }
    }

    /// The table on show, or the one that this page was opened from.
    pub fn table(&self) -> &Level {
        let mut levels = self.trail.iter().chain([&self.level]);
        let table = levels.rfind(|level| level.place.is_table());
        table.unwrap_or(&self.level)
    }

    /// Whether the keys that need the whole cluster work here.
    pub fn shows_nodes(&self) -> bool {
        matches!(self.level.place, Place::Nodes(_) | Place::Groups(_))
    }

    /// `rows` are those on the screen, so Enter opens what the reader saw.
    pub fn press(&mut self, key: KeyEvent, rows: &[Row]) -> Effect {
        let page = self.page.max(1) as isize;
        let step = match key.code {
            KeyCode::Char(letter) if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return control(letter);
            }
            KeyCode::Up => -1,
            KeyCode::Down => 1,
            KeyCode::PageUp => -page,
            KeyCode::PageDown => page,
            KeyCode::Home => isize::MIN,
            KeyCode::End => isize::MAX,
            code if self.is_typing => return self.edit_filter(code),
            KeyCode::Char('k') => -1,
            KeyCode::Char('j') => 1,
            KeyCode::Char(' ') => page,
            code => return self.command(code, rows),
        };
        self.level.step(step, rows);
        Effect::Draw
    }

    fn command(&mut self, code: KeyCode, rows: &[Row]) -> Effect {
        match (code, &self.level.place) {
            (KeyCode::Char('q'), _) => return Effect::Quit,
            (KeyCode::Enter | KeyCode::Right, _) => return self.open(rows),
            (KeyCode::Char('r'), Place::Answer(ask)) => return Effect::Explain(ask.clone()),
            (KeyCode::Char('t'), place) if place.is_table() => return self.ask(Ask::Troubles),
            (KeyCode::Char('d'), _) => {
                let Some(node) = self.chosen_node(rows) else {
                    return Effect::Draw;
                };
                self.level.choose(self.level.cursor, rows);
                return self.ask(Ask::Drain(node));
            }
            (KeyCode::Esc, _) if !self.level.filter.is_empty() => self.level.filter.clear(),
            (KeyCode::Esc | KeyCode::Left | KeyCode::Backspace, _)
            | (KeyCode::Char('?'), Place::Help)
            | (KeyCode::Char('f'), Place::Findings) => self.back(),
            (KeyCode::Char('?'), _) => self.enter(Place::Help),
            (KeyCode::Char('/'), place) if !place.is_text() => self.is_typing = true,
            (KeyCode::Char('f'), place) if place.is_table() => self.enter(Place::Findings),
            (KeyCode::Char('s'), place) if place.is_table() => self.turn_sort(1),
            (KeyCode::Char('S'), place) if place.is_table() => self.turn_sort(-1),
            (KeyCode::Char('g'), _) if self.shows_nodes() => self.enter(Place::Labels),
            (KeyCode::Char('p'), _) if self.shows_nodes() => {
                self.enter(Place::Pods(Among::Pending));
            }
            _ => return Effect::Draw,
        }
        Effect::Rebuild
    }

    fn edit_filter(&mut self, code: KeyCode) -> Effect {
        let filter = &mut self.level.filter;
        match code {
            KeyCode::Char(letter) => filter.push(letter),
            KeyCode::Backspace => drop(filter.pop()),
            KeyCode::Esc => filter.clear(),
            _ => {}
        }
        self.is_typing = !matches!(code, KeyCode::Enter | KeyCode::Esc);
        Effect::Rebuild
    }

    fn open(&mut self, rows: &[Row]) -> Effect {
        let Some(row) = rows.get(self.level.cursor) else {
            return Effect::Draw;
        };
        self.level.choose(self.level.cursor, rows);
        let regroups = self.level.place == Place::Labels;
        self.enter(row.opens.clone());
        if regroups {
            self.trail.clear();
        }
        match &row.opens {
            Place::Answer(ask) => Effect::Explain(ask.clone()),
            _ => Effect::Rebuild,
        }
    }

    fn ask(&mut self, ask: Ask) -> Effect {
        self.enter(Place::Answer(ask.clone()));
        Effect::Explain(ask)
    }

    /// The node under the cursor, or the one whose pods are on show.
    pub fn chosen_node(&self, rows: &[Row]) -> Option<String> {
        let place = match &self.level.place {
            Place::Nodes(_) => &rows.get(self.level.cursor)?.opens,
            place => place,
        };
        match place {
            Place::Pods(Among::Node(node)) => Some(node.clone()),
            _ => None,
        }
    }

    fn enter(&mut self, place: Place) {
        let left = std::mem::replace(&mut self.level, Level::new(place));
        self.trail.push(left);
    }

    fn back(&mut self) {
        if let Some(level) = self.trail.pop() {
            self.level = level;
        }
    }

    fn turn_sort(&mut self, by: isize) {
        let keys = SortKey::value_variants().iter().copied().map(Some);
        let orders: Vec<_> = [None].into_iter().chain(keys).collect();
        let at = orders.iter().position(|order| *order == self.sort);
        let next = (at.unwrap_or(0) as isize + by).rem_euclid(orders.len() as isize);
        self.sort = orders[next as usize];
    }
}

/// A terminal in raw mode sends these as keys, and not as signals.
fn control(letter: char) -> Effect {
    match letter {
        'c' => Effect::Quit,
        'l' => Effect::Repaint,
        'z' => Effect::Suspend,
        _ => Effect::Draw,
    }
}
