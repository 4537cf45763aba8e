//! Turns a report into bytes. Only this layer writes answers, notes and errors.

mod destination;
mod page;
mod sheet;
mod spelling;
mod table;
mod views;

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use serde::Serialize;

pub use self::destination::Destination;
use self::page::{PROSE_WIDTH, Page};
use self::sheet::Sheet;
pub use self::spelling::{Program, SameSource, Spelling};
use crate::analysis::finding::FindingKind;
use crate::analysis::report::Report;
use crate::error::{Error, Result};
use crate::model::text::{escaped, printable};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Wide,
    Json,
    Yaml,
    Csv,
}

/// How a report's body looks as text and as rows.
pub trait View: Serialize {
    /// Every kind of `!` line that it can have.
    const FLAGS: &[FindingKind];
    /// Past this many of a kind, the `!` lines are counted. `-o wide` shows as many as a table does.
    const MOST_FLAGS_OF_A_KIND: usize = page::MOST_FLAGS_OF_A_KIND;

    /// What follows the source in the header line, such as `3 nodes`.
    fn heading(&self) -> String;
    fn draw(&self, page: &mut Page);
    /// What follows the `!` lines, such as the next command to run.
    fn draw_ending(&self, _page: &mut Page) {}
    fn sheet(&self) -> Sheet;
}

#[derive(Clone, Debug, Default)]
pub struct Printer {
    pub format: Format,
    pub quiet: bool,
    pub colour: ColorChoice,
    pub spelling: Spelling,
}

impl Printer {
    pub fn print<Body: View>(&self, report: &Report<Body>) -> Result<()> {
        self.write(&self.render(report)?)?;
        report.notes.iter().for_each(|note| self.note(note));
        Ok(())
    }

    pub fn render<Body: View>(&self, report: &Report<Body>) -> Result<String> {
        Ok(match self.format {
            Format::Table | Format::Wide => {
                let page = Page::render(report, self.format, self.quiet, PROSE_WIDTH);
                self.spelling.apply(&page)
            }
            Format::Json => {
                escaped(&serde_json::to_string_pretty(report).map_err(cannot_write)?).into_owned()
                    + "\n"
            }
            Format::Yaml => yaml(report)?,
            Format::Csv => report.body.sheet().to_csv().map_err(cannot_write)?,
        })
    }

    /// Writes text that is already safe for a terminal. A reader that has left is no failure.
    pub fn write(&self, text: &str) -> Result<()> {
        self.write_unless_left(text).map(drop)
    }

    /// Returns whether there is still a reader.
    pub fn write_unless_left(&self, text: &str) -> Result<bool> {
        let mut stdout = AutoStream::new(io::stdout().lock(), self.colour);
        let written = (stdout.write_all(text.as_bytes())).and_then(|()| stdout.flush());
        let has_reader = written.is_ok();
        unless_reader_left(written).map(|()| has_reader)
    }

    pub fn has_colour(&self) -> bool {
        AutoStream::new(io::stdout(), self.colour).current_choice() != ColorChoice::Never
    }

    pub fn note(&self, note: &str) {
        if !self.quiet {
            self.tell(note);
        }
    }

    pub fn error(&self, error: &Error) {
        self.tell(&error.message);
        error.hints.iter().for_each(|hint| self.tell(hint));
    }

    /// Even `--quiet` lets this through.
    pub fn tell(&self, line: &str) {
        // With stderr gone there is nowhere left to complain.
        let _ = writeln!(
            io::stderr(),
            "kres: {}",
            self.spelling.apply(&printable(line))
        );
    }
}

/// A report's page with no colour, and with its prose broken to fit a screen.
pub fn plain_text<Body: View>(report: &Report<Body>, width: usize) -> String {
    let page = Page::render(report, Format::Table, false, width.min(PROSE_WIDTH));
    anstream::adapter::strip_str(&page).to_string()
}

pub fn json_line(value: &impl Serialize) -> Result<String> {
    Ok(escaped(&serde_json::to_string(value).map_err(cannot_write)?).into_owned() + "\n")
}

pub fn yaml(value: &impl Serialize) -> Result<String> {
    Ok(escaped(&serde_saphyr::to_string(value).map_err(cannot_write)?).into_owned())
}

fn unless_reader_left(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(cannot_write(error)),
        _ => Ok(()),
    }
}

fn cannot_write(cause: impl std::fmt::Display) -> Error {
    Error::unreadable(format!("cannot write the output: {cause}"))
}
