//! The one place that writes answers, notes and errors.

use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};

use super::answer::{AnyReport, Encoding, Format, gathered};
use super::document::Extent;
use super::prefix::CommandPrefix;
use super::text::TextRenderer;
use crate::analysis::note::{Note, Topic};
use crate::error::{Error, Result};
use crate::model::Message;
use crate::model::text::count;

const MAX_WORKLOAD_NOTES: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Printer {
    pub format: Format,
    pub quiet: bool,
    pub colour: ColorChoice,
    pub prefix: CommandPrefix,
}

impl Printer {
    pub fn print(&self, report: &dyn AnyReport) -> Result<()> {
        // Only text has colours. The rest is streamed, since it can be a thousand times longer.
        let colour = if self.format.is_text() {
            self.colour
        } else {
            ColorChoice::AlwaysAnsi
        };
        let mut stdout = Stdout {
            stream: AutoStream::new(io::stdout().lock(), colour),
            failure: None,
        };
        let written = self
            .write_report(report, &mut stdout)
            .and_then(|()| stdout.flush());
        unless_reader_left(stdout.failure.map_or(written, Err))?;
        // A patch has no place for findings, and whoever applies it has to know them.
        for finding in report
            .findings()
            .iter()
            .filter(|_| self.format == Format::Patch)
        {
            self.note(finding.message.clone());
        }
        self.notes(report.notes());
        Ok(())
    }

    pub fn render(&self, report: &dyn AnyReport) -> Result<String> {
        gathered(|out| self.write_report(report, out))
    }

    fn write_report(&self, report: &dyn AnyReport, out: &mut dyn Write) -> io::Result<()> {
        match self.format {
            Format::Table | Format::Wide => {
                let document = report.document(Extent {
                    is_wide: self.format == Format::Wide,
                    is_quiet: self.quiet,
                    scrolls: false,
                });
                let mut text = String::new();
                self.renderer(&io::stdout()).document(&document, &mut text);
                out.write_all(text.as_bytes())
            }
            Format::Json => report.encode(Encoding::Json, &self.prefix, out),
            Format::Yaml => report.encode(Encoding::Yaml, &self.prefix, out),
            Format::Csv => report.write_csv(out),
            Format::Patch => report
                .patches()
                .unwrap_or_default()
                .write(&self.prefix, out),
        }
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

    /// Under text, the notes on single workloads are kept to a few.
    pub fn notes(&self, notes: &[Note]) {
        let is_of_workloads = |note: &Note| note.topic == Topic::Workloads && self.format.is_text();
        let (all, mut seen) = (notes.iter().filter(|it| is_of_workloads(it)).count(), 0);
        for note in notes {
            seen += usize::from(is_of_workloads(note));
            if !is_of_workloads(note) || seen <= MAX_WORKLOAD_NOTES {
                self.note(note.message.clone());
            } else if seen == all {
                let more = count(all - MAX_WORKLOAD_NOTES, "more note");
                self.note(format!(
                    "and {more} on single workloads, -o json lists them all."
                ));
            }
        }
    }

    pub fn note(&self, note: impl Into<Message>) {
        if !self.quiet {
            self.tell(&note.into());
        }
    }

    pub fn error(&self, error: &Error) {
        error.lines().for_each(|line| self.tell(&line));
    }

    /// Even `--quiet` lets this through.
    pub fn tell(&self, message: &Message) {
        let mut text = String::new();
        self.renderer(&io::stderr()).note(message, &mut text);
        // With stderr gone there is nowhere left to complain.
        let _ = io::stderr().write_all(text.as_bytes());
    }

    /// `COLUMNS` sets the width, or else the terminal does. A pipe has none.
    fn renderer(&self, stream: &impl IsTerminal) -> TextRenderer<'_> {
        let stated = std::env::var("COLUMNS").ok().and_then(|it| it.parse().ok());
        let of_terminal = || {
            let size = stream.is_terminal().then(terminal_size::terminal_size)??;
            Some(usize::from(size.0.0))
        };
        let width = stated.filter(|width| *width > 0).or_else(of_terminal);
        TextRenderer::new(&self.prefix, width)
    }
}

/// Keeps the error of a write, whose kind the encoders would hide.
struct Stdout {
    stream: AutoStream<io::StdoutLock<'static>>,
    failure: Option<io::Error>,
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write_all(bytes).map_err(|error| {
            let kind = error.kind();
            self.failure = Some(error);
            io::Error::from(kind)
        })?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

pub(super) fn unless_reader_left(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::cannot_write(error)),
        _ => Ok(()),
    }
}
