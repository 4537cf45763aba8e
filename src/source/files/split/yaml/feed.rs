//! Hands the YAML parser the lines of one document, and stops where other text starts.

use std::cell::Cell;
use std::collections::HashSet;
use std::io::Read;

use crate::source::decode::DecodeError;
use crate::source::decode::MAX_OBJECT_BYTES;
use crate::source::decode::json::Scanner;
use crate::source::files::split::lines::{Line, starts_json, yaml_key};
use crate::source::files::split::{BYTE_ORDER_MARK, EXCERPT_BYTES, Fault, LOOK_AHEAD};

const INTERRUPTED: &str = "this line interrupts the YAML, or the start of the YAML is missing";

/// Shared with the converter, since the parser between the two holds the feed.
#[derive(Default)]
pub struct Progress {
    /// Bytes fed since the converter last finished an object.
    pub object_bytes: Cell<usize>,
    pub reached_end: Cell<bool>,
}

pub struct Feed<'a, R> {
    scanner: &'a mut Scanner<R>,
    progress: &'a Progress,
    line: String,
    position: usize,
    /// The indentation of the first line, and whether that line opened a flow mapping.
    root: Option<(usize, bool)>,
    keys: HashSet<Vec<u8>>,
    done: bool,
    pub opening: Vec<u8>,
    pub fault: Option<Fault>,
}

enum Verdict {
    Inside,
    Last,
    Outside,
    Interrupted,
}

impl<'a, R: Read> Feed<'a, R> {
    pub fn new(scanner: &'a mut Scanner<R>, progress: &'a Progress) -> Self {
        Self {
            scanner,
            progress,
            line: String::new(),
            position: 0,
            root: None,
            keys: HashSet::new(),
            done: false,
            opening: Vec::new(),
            fault: None,
        }
    }

    /// Leaves the line empty once the document is over.
    fn load_line(&mut self) -> Result<(), DecodeError> {
        let ahead = self.scanner.ahead(LOOK_AHEAD)?;
        self.progress.reached_end.set(ahead.is_empty());
        let is_json = matches!(ahead, [b'{' | b'[', ..]) && starts_json(ahead);
        if ahead.is_empty() || is_json || ahead.starts_with(BYTE_ORDER_MARK) {
            return Ok(());
        }
        let length = self.scanner.line()?.len();
        match self.judge(length) {
            Verdict::Inside => {}
            Verdict::Last => self.done = true,
            Verdict::Outside => return Ok(()),
            Verdict::Interrupted => {
                self.fault = Some(
                    Fault::new(self.scanner.place(), INTERRUPTED).after(self.scanner.unread()),
                );
                return Ok(());
            }
        }
        self.progress.object_bytes.update(|bytes| bytes + length);
        if self.progress.object_bytes.get() > MAX_OBJECT_BYTES {
            return Err(DecodeError::TooLarge);
        }
        let line = &self.scanner.unread()[..length];
        if self.opening.len() < EXCERPT_BYTES {
            self.opening.extend_from_slice(line);
        }
        self.line.push_str(&String::from_utf8_lossy(line));
        self.scanner.consume(length);
        Ok(())
    }

    fn judge(&mut self, length: usize) -> Verdict {
        let (line, following) = self.scanner.unread().split_at(length);
        let (indent, text) = (indentation(line), line.trim_ascii());
        let (root, is_flow) = *self.root.get_or_insert((indent, text.starts_with(b"{")));
        match text {
            _ if line.contains(&0) => Verdict::Interrupted,
            [] | [b'#', ..] => Verdict::Inside,
            _ if indent > root => Verdict::Inside,
            [b'-', b'-', b'-', ..] | b"..." => Verdict::Outside,
            [.., b'}'] if is_flow => Verdict::Last,
            _ if is_flow => Verdict::Inside,
            _ if indent < root && matches!(Line::of(line), Line::Yaml) => Verdict::Interrupted,
            [b'-'] | [b'-', b' ', ..] | [b']' | b'}', ..] => Verdict::Inside,
            _ => match yaml_key(text) {
                // A key that comes again starts the next document, as after `>>` in a shell.
                Some(key) if !self.keys.insert(key.to_vec()) => Verdict::Outside,
                Some(_) => Verdict::Inside,
                None if matches!(Line::of(line), Line::LogStart { .. }) => Verdict::Outside,
                None if resumes(following, root) => Verdict::Interrupted,
                None => Verdict::Outside,
            },
        }
    }
}

fn indentation(line: &[u8]) -> usize {
    line.iter()
        .take_while(|byte| matches!(byte, b' ' | b'\t'))
        .count()
}

/// Whether the document goes on after some stray lines, so that ending it here would lose the rest.
fn resumes(following: &[u8], root: usize) -> bool {
    let mut lines = following.split(|byte| *byte == b'\n').take(20);
    let next = lines.find(|line| {
        line.starts_with(b"---") || starts_json(line) || !matches!(Line::of(line), Line::Text)
    });
    next.is_some_and(|line| {
        let text = line.trim_ascii();
        let starts_document = matches!(yaml_key(text), Some(b"apiVersion" | b"kind"));
        !starts_json(line)
            && matches!(Line::of(line), Line::Yaml)
            && (indentation(line) > root || !starts_document)
    })
}

impl<R: Read> Iterator for Feed<'_, R> {
    type Item = char;

    fn next(&mut self) -> Option<char> {
        if self.position == self.line.len() && !self.done {
            self.line.clear();
            self.position = 0;
            if let Err(error) = self.load_line() {
                self.fault = Some(Fault::of_scanner(self.scanner, error));
            }
            self.done |= self.line.is_empty();
        }
        let character = self.line[self.position..].chars().next()?;
        self.position += character.len_utf8();
        Some(character)
    }
}
