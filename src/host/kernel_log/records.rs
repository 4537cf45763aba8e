//! From the lines of a file to the kernel's messages, with wrapped lines put back together.

use super::json::{JsonEntry, JsonLine};
use super::prefix::{self, Prefix};
use crate::model::oom::OomLine;

/// No message is longer, so no more lines are joined to one of this size.
const MAX_JOINED_BYTES: usize = 2 << 10;

pub struct LogRecord {
    pub prefix: Prefix,
    pub message: OomLine,
}

#[derive(Default)]
pub struct RecordReader {
    entry: JsonEntry,
    /// Held back until the next line shows that it is whole.
    held: String,
    held_message: Option<OomLine>,
    held_is_stamped: bool,
}

impl RecordReader {
    pub fn push(&mut self, line: &str, emit: &mut impl FnMut(LogRecord)) {
        let line = prefix::without_colour(line);
        match self.entry.read(&line) {
            JsonLine::Partial => {}
            JsonLine::Last => {
                self.flush(emit);
                if let Some((prefix, text)) = self.entry.take()
                    && let Some(message) = OomLine::parse(&text)
                {
                    emit(LogRecord { prefix, message });
                }
            }
            JsonLine::NotJson => {
                let mut start = 0;
                for end in prefix::later_entries(&line).chain([line.len()]) {
                    self.push_text(&line[start..end], emit);
                    start = end;
                }
            }
        }
    }

    pub fn holds_message(&self) -> bool {
        self.held_message.is_some()
    }

    pub fn flush(&mut self, emit: &mut impl FnMut(LogRecord)) {
        if let Some(message) = self.held_message.take() {
            // Most of a report is its table, whose rows need no date.
            let prefix = match message {
                OomLine::TableRow { .. } => Prefix::without_clock(&self.held),
                _ => Prefix::parse(&self.held),
            };
            emit(LogRecord { prefix, message });
        }
        self.held.clear();
        self.held_is_stamped = false;
    }

    fn push_text(&mut self, line: &str, emit: &mut impl FnMut(LogRecord)) {
        let (message, is_stamped) = (OomLine::parse(line), prefix::is_stamped(line));
        if !is_stamped && self.is_continued_by(line, message.as_ref()) {
            self.held.push_str(line);
            self.held_message = OomLine::parse(&self.held).or(self.held_message.take());
        } else {
            self.flush(emit);
            self.held.push_str(line);
            (self.held_message, self.held_is_stamped) = (message, is_stamped);
        }
    }

    fn is_continued_by(&self, line: &str, message: Option<&OomLine>) -> bool {
        let is_junk = |c: char| c == char::REPLACEMENT_CHARACTER || c.is_control() && c != '\t';
        let is_elision = matches!(line.trim(), "..." | "…" | "[...]" | "--" | "```");
        let is_counter = ["swap: usage ", "memory+swap: usage ", "kmem: usage "]
            .iter()
            .any(|it| line.starts_with(it));
        if self.held.len() >= MAX_JOINED_BYTES || is_elision || is_counter || line.contains(is_junk)
        {
            return false;
        }
        match (&self.held_message, message) {
            (Some(_), Some(_)) | (_, Some(OomLine::TableRow { .. })) => false,
            (Some(OomLine::TableRow { .. }), None) => self.held_is_stamped,
            (Some(_), None) | (None, Some(_)) => true,
            // With no stamps at all, only the start of a message is worth waiting on.
            (None, None) => {
                self.held_is_stamped || self.held.contains("Task") || self.held.contains("emory")
            }
        }
    }
}
