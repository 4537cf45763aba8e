//! Cuts text, as people save it, into Kubernetes objects, each as JSON.
//!
//! The text may mix JSON and YAML documents with prompts, warnings and container logs.

mod document;
mod json;
mod lines;
mod yaml;

use std::io::{self, Read};

pub use self::document::{Document, List, TypeMeta};
use self::lines::Line;
use crate::input;
use crate::source::decode::DecodeError;
use crate::source::decode::json::{Place, Scanner};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// Enough to see what follows an opening bracket, however it is indented.
const LOOK_AHEAD: usize = 1024;
const EXCERPT_BYTES: usize = 16 << 10;

/// An `Err` stops the reading, and becomes the cause of a [`Fault`].
pub trait Receiver {
    /// An object that stands alone, or an item of a list.
    fn object(&mut self, document: Document) -> Result<(), String>;

    /// Follows the items of a list or an array.
    fn list_end(&mut self, _list: &List) {}

    /// A line that is part of no document, with its line ending.
    fn text(&mut self, _line: &str) -> Result<(), String> {
        Ok(())
    }

    /// Asked between documents and between lines of text.
    fn wants_more(&self) -> bool {
        true
    }
}

/// Why the text could not be read to its end.
#[derive(Debug, thiserror::Error)]
#[error("line {}{}: {cause}", place.line, if place.column > 1 { format!(", column {}", place.column) } else { String::new() })]
pub struct Fault {
    place: Place,
    cause: String,
    /// Text from the broken document, to tell what it held. It may hold secrets: never print it.
    pub excerpt: String,
}

impl Fault {
    fn new(place: Place, cause: impl ToString) -> Self {
        Self {
            place,
            cause: cause.to_string(),
            excerpt: String::new(),
        }
    }

    fn on_line(line: usize, cause: impl ToString) -> Self {
        Self::new(Place { line, column: 1 }, cause)
    }

    fn of_scanner(scanner: &mut Scanner<impl Read>, error: DecodeError) -> Self {
        let place = match error {
            _ if error.is_cut() => scanner.end_place(),
            _ => scanner.place(),
        };
        Self::new(place, error)
    }

    /// Puts earlier text in front of the excerpt.
    fn after(mut self, text: &[u8]) -> Self {
        self.excerpt.insert_str(
            0,
            &String::from_utf8_lossy(&text[..text.len().min(EXCERPT_BYTES)]),
        );
        self
    }
}

pub fn split(reader: impl Read, receiver: &mut dyn Receiver) -> Result<(), Fault> {
    let mut scanner = Scanner::new(as_lines(reader).map_err(|error| Fault::on_line(1, error))?);
    while receiver.wants_more() {
        let line =
            next_line(&mut scanner).map_err(|error| Fault::of_scanner(&mut scanner, error))?;
        match line {
            None => break,
            Some(Line::Json) => json::read(&mut scanner, receiver)?,
            Some(Line::Yaml) => yaml::read(&mut scanner, receiver)?,
            Some(line) => pass_over(&mut scanner, line, receiver)?,
        }
    }
    Ok(())
}

/// Classifies the next line that is not blank, and leaves it unread.
fn next_line(scanner: &mut Scanner<impl Read>) -> Result<Option<Line>, DecodeError> {
    loop {
        let ahead = scanner.ahead(LOOK_AHEAD)?;
        let blank = ahead.len() - ahead.trim_ascii_start().len();
        if let Some(last) = memchr::memrchr(b'\n', &ahead[..blank]) {
            scanner.consume(last + 1);
        } else if ahead.starts_with(BYTE_ORDER_MARK) {
            scanner.consume(BYTE_ORDER_MARK.len());
        } else if ahead.is_empty() {
            return Ok(None);
        } else if blank == ahead.len() || blank > LOOK_AHEAD / 2 {
            scanner.consume(blank);
        } else if lines::starts_json(ahead) {
            // Not read as a line, which may be the whole file.
            return Ok(Some(Line::Json));
        } else if lines::is_binary(&ahead[..ahead.len().min(LOOK_AHEAD)]) {
            return Ok(Some(Line::Binary));
        } else {
            return Ok(Some(Line::of(scanner.line()?)));
        }
    }
}

fn pass_over(
    scanner: &mut Scanner<impl Read>,
    line: Line,
    receiver: &mut dyn Receiver,
) -> Result<(), Fault> {
    let place = scanner.place();
    match line {
        Line::Binary => Err(Fault::new(place, "this is binary data, not JSON or YAML")),
        Line::Fragment => Err(Fault::new(
            place,
            "this is the rest of a JSON document whose start is missing",
        )
        .after(scanner.unread())),
        Line::LogStart { end_marker } => match scanner.skip_past(&end_marker) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Fault::new(
                place,
                "the dump stops inside the log that starts here",
            )),
            Err(error) => Err(Fault::of_scanner(scanner, error)),
        },
        _ => {
            let text = scanner.line().map_err(|error| Fault::new(place, error))?;
            let length = text.len();
            receiver
                .text(&String::from_utf8_lossy(text))
                .map_err(|cause| Fault::new(place, cause))?;
            scanner.consume(length);
            Ok(())
        }
    }
}

/// Only a file that starts with bare carriage returns pays for having them replaced.
fn as_lines<'a>(reader: impl Read + 'a) -> io::Result<impl Read + 'a> {
    let (head, text) = input::as_utf8(reader)?;
    let returns = head
        .split_last()
        .is_some_and(|(_, rest)| rest.contains(&b'\r'));
    Ok(Lines {
        text,
        end_with_returns: returns && !head.contains(&b'\n'),
    })
}

struct Lines<R> {
    text: R,
    end_with_returns: bool,
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        if self.end_with_returns {
            let returns = buffer[..length].iter_mut().filter(|byte| **byte == b'\r');
            returns.for_each(|byte| *byte = b'\n');
        }
        Ok(length)
    }
}
