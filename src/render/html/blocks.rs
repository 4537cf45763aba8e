//! Draws a [`Document`](crate::render::document::Document)'s blocks as HTML.

use maud::{Markup, html};

use crate::analysis::note::Note;
use crate::error::Error;
use crate::model::message::Part;
use crate::model::text::printable;
use crate::model::{Action, Message};
use crate::render::document::Block;
use crate::render::prefix::CommandPrefix;
use crate::render::table::{Cell, Column, NONE, TOTAL, Table};

/// The most nodes that Kubernetes supports.
const MAX_ROWS: usize = 5000;
const MAX_UNSCROLLED: usize = 15;
/// Of findings and notes. The rest are folded away.
const MAX_OPEN: usize = 4;
/// `page.css` prints this many rows of a table.
const PRINTED_ROWS: usize = 40;
/// A longer cell is a sentence, and its column may be broken into lines.
const MAX_UNBROKEN: usize = 32;

pub struct HtmlRenderer<'a> {
    pub prefix: &'a CommandPrefix,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Figures,
    Names,
    Sentences,
}

impl HtmlRenderer<'_> {
    pub fn blocks(&self, blocks: &[Block]) -> Markup {
        let is_finding = |it: &Block| matches!(it, Block::Finding(..));
        html! {
            @for run in blocks.chunk_by(|one, next| is_finding(one) && is_finding(next)) {
                @match &run[0] {
                    Block::Text { lead, text, .. } => {
                        p.indented[lead.starts_with(' ')] { (lead.trim_start()) (self.message(text)) }
                    }
                    Block::Table(it) => (table(it)),
                    Block::Finding(..) => (self.list("findings", run.iter().filter_map(|it| match it {
                        Block::Finding(message, _) => Some(message),
                        _ => None,
                    }))),
                    Block::Gap => {}
                }
            }
        }
    }

    pub fn notes(&self, notes: &[Note]) -> Markup {
        html! {
            @if !notes.is_empty() {
                aside { b { "Limits of this answer" } (self.list("notes", notes.iter().map(|it| &it.message))) }
            }
        }
    }

    pub fn error(&self, error: &Error) -> Markup {
        html! {
            aside.failure { b { "This could not be read" } (self.list("notes", Vec::from_iter(error.lines()).iter())) }
        }
    }

    pub fn command(&self, action: &Action) -> Markup {
        html! { code { (printable(&self.prefix.shell_words(action).join(" "))) } }
    }

    fn list<'m>(&self, class: &str, messages: impl Iterator<Item = &'m Message>) -> Markup {
        let all = Vec::from_iter(messages);
        let (open, folded) = all.split_at(if all.len() > MAX_OPEN + 1 {
            MAX_OPEN
        } else {
            all.len()
        });
        let items = |messages: &[&Message]| html! { ul class=(class) { @for it in messages { li { (self.message(it)) } } } };
        html! {
            (items(open))
            @if !folded.is_empty() {
                details { summary { "More " (class) } (items(folded)) }
            }
        }
    }

    fn message(&self, message: &Message) -> Markup {
        html! {
            @for part in message.parts() {
                @match part {
                    Part::Text(text) => (printable(text)),
                    Part::Break => " ",
                    Part::Command(lead, action) => {
                        @if let Some(lead) = lead { (lead) " " }
                        (self.command(action))
                    }
                }
            }
        }
    }
}

fn table(Table { columns, rows }: &Table) -> Markup {
    let (rows, total) = match rows.split_last() {
        Some((last, rest)) if last.first().is_some_and(|it| it.text == TOTAL) => (rest, Some(last)),
        _ => (&rows[..], None),
    };
    let shown = &rows[..rows.len().min(MAX_ROWS)];
    let is_subheading = |row: &[Cell]| row.len() == 1 && columns.len() > 1;
    let content = Vec::from_iter((0..columns.len()).map(|at| content(at, shown)));
    let class = |at: usize| match content.get(at) {
        Some(Content::Names) => Some("n"),
        Some(Content::Sentences) => Some("s"),
        _ => None,
    };
    // A group's heading reaches over the titles in small letters that follow it.
    let is_in_group = |_: &Column, next: &Column| {
        next.group.text.is_empty() && next.title.text.starts_with(char::is_lowercase)
    };
    let name = columns
        .first()
        .map_or("", |it| &it.title.text)
        .to_lowercase();
    let cells = |row: &[Cell]| html! { @for (at, it) in row.iter().enumerate() { td class=[class(at)] { (cell(it)) } } };
    html! {
        div.table.long[rows.len() > MAX_UNSCROLLED] tabindex="0" role="region" aria-label={ "Table by " (name) } {
            table {
                thead {
                    @if columns.iter().any(|it| !it.group.text.is_empty()) {
                        tr.groups {
                            @for group in columns.chunk_by(is_in_group) {
                                th colspan=(group.len()) scope="colgroup" { (group[0].group.text) }
                            }
                        }
                    }
                    tr { @for (at, it) in columns.iter().enumerate() { th scope="col" class=[class(at)] { (it.title.text) } } }
                }
                @for body in shown.chunk_by(|_, next| !is_subheading(next)) {
                    tbody {
                        @for row in body {
                            tr {
                                @if is_subheading(row) {
                                    th.n scope="rowgroup" colspan=(columns.len()) { (row[0].text) }
                                } @else {
                                    (cells(row))
                                }
                            }
                        }
                    }
                }
                @if let Some(total) = total { tfoot { tr { (cells(total)) } } }
            }
        }
        @if rows.len() > shown.len() {
            p { "These are the first " (shown.len()) " of " (rows.len()) " rows. The command below lists them all." }
        }
        @if rows.len() > PRINTED_ROWS {
            p.printed { "Only the first " (PRINTED_ROWS) " of " (rows.len()) " rows are printed." }
        }
    }
}

fn content(column: usize, rows: &[Vec<Cell>]) -> Content {
    let mut texts = rows
        .iter()
        .filter_map(|row| Some(row.get(column)?.text.as_str()));
    let is_figure = |it: &str| {
        it.is_empty()
            || it == NONE
            || it
                .trim_start_matches('~')
                .starts_with(|c: char| c.is_ascii_digit())
    };
    match texts
        .clone()
        .any(|it| it.len() > MAX_UNBROKEN && it.trim().contains(' '))
    {
        true => Content::Sentences,
        false if column > 0 && texts.all(is_figure) => Content::Figures,
        false => Content::Names,
    }
}

/// A share is set apart from the amount before it.
fn cell(Cell { text, is_flagged }: &Cell) -> Markup {
    let is_share = |it: &str| {
        it.strip_suffix('%')
            .is_some_and(|it| it.parse::<u32>().is_ok())
    };
    let content = match text.split_once(' ').filter(|(_, rest)| is_share(rest)) {
        Some((amount, share)) => html! { (amount) " " i { (share) } },
        None => html! { (text) },
    };
    html! { @if *is_flagged { mark { (content) } } @else { (content) } }
}
