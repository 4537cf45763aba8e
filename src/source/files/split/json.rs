//! One JSON document: an object, a list, or an array of either.
//!
//! A YAML document is converted to JSON a member at a time, and so shares [`DocumentBuilder`].

use std::io::Read;

use super::document::{RawList, RawObject, TypeMeta, Visitor};
use super::error::SplitError;
use crate::source::decode::json::JsonScanner;
use crate::source::decode::{DecodeError, MAX_DEPTH, MAX_OBJECT_BYTES};

pub fn read<R: Read>(
    scanner: &mut JsonScanner<R>,
    visitor: &mut dyn Visitor,
) -> Result<(), SplitError> {
    let mut reader = JsonSplitter {
        visitor,
        failure: None,
    };
    let outcome = reader.document(scanner, 0);
    outcome.map_err(|error| {
        reader
            .failure
            .unwrap_or_else(|| SplitError::of_scanner(scanner, error))
    })
}

/// Reads a list that is an item of another.
fn read_nested(json: &[u8], line: usize, visitor: &mut dyn Visitor) -> Result<(), SplitError> {
    read(&mut JsonScanner::new(json), visitor)
        .map_err(|failure| SplitError::on_line(line, failure.cause).after(json))
}

struct JsonSplitter<'a> {
    visitor: &'a mut dyn Visitor,
    /// The real error, while a placeholder passes up through the scanner's callbacks.
    failure: Option<SplitError>,
}

impl JsonSplitter<'_> {
    fn document<R: Read>(
        &mut self,
        scanner: &mut JsonScanner<R>,
        depth: usize,
    ) -> Result<(), DecodeError> {
        let first = scanner.peek()?;
        let mut builder = DocumentBuilder::new(scanner.place().line);
        let outcome = match first {
            Some(b'[') if depth == MAX_DEPTH => Err(DecodeError::TooDeep),
            Some(b'[') => {
                builder.is_list = true;
                scanner.elements(|scanner| {
                    builder.has_items = true;
                    self.document(scanner, depth + 1)
                })
            }
            Some(b'{') => scanner.members(|scanner, key| self.member(scanner, key, &mut builder)),
            _ => return scanner.value().map(drop),
        };
        if let Err(error) = outcome {
            let own = || SplitError::of_scanner(scanner, error).after(scanner.unread());
            let failure = self.failure.take().unwrap_or_else(own);
            return self.keep(Err(failure.after(b",").after(&builder.json)));
        }
        let outcome = builder.finish(false, self.visitor);
        self.keep(outcome)
    }

    fn member<R: Read>(
        &mut self,
        scanner: &mut JsonScanner<R>,
        key: &str,
        builder: &mut DocumentBuilder,
    ) -> Result<(), DecodeError> {
        if !builder.holds_items(key) {
            return builder.member(key, scanner.value()?);
        }
        builder.is_list = true;
        scanner.elements(|scanner| {
            scanner.peek()?;
            let line = scanner.place().line;
            let outcome = builder.item(scanner.value()?, line, false, self.visitor);
            self.keep(outcome)
        })
    }

    fn keep(&mut self, outcome: Result<(), SplitError>) -> Result<(), DecodeError> {
        outcome.map_err(|failure| {
            self.failure = Some(failure);
            DecodeError::Expected("an object")
        })
    }
}

/// Gathers the members of one document, but passes the items of a list straight on.
pub struct DocumentBuilder {
    pub declared: TypeMeta,
    pub json: Vec<u8>,
    pub is_list: bool,
    pub has_items: bool,
    line: usize,
}

impl DocumentBuilder {
    pub fn new(line: usize) -> Self {
        Self {
            declared: TypeMeta::default(),
            json: b"{".to_vec(),
            is_list: false,
            has_items: false,
            line,
        }
    }

    pub fn holds_items(&self, key: &str) -> bool {
        let kind = &self.declared.kind;
        key == "items" && (kind.is_empty() || kind.ends_with("List"))
    }

    pub fn member(&mut self, key: &str, value: &[u8]) -> Result<(), DecodeError> {
        if self.json.len() + key.len() + value.len() > MAX_OBJECT_BYTES {
            return Err(DecodeError::TooLarge);
        }
        let key = serde_json::Value::from(key).to_string();
        self.declared.learn(key.as_bytes(), value);
        let comma: &[u8] = if self.json.len() > 1 { b"," } else { b"" };
        for part in [comma, key.as_bytes(), b":", value] {
            self.json.extend_from_slice(part);
        }
        Ok(())
    }

    pub fn item(
        &mut self,
        json: &[u8],
        line: usize,
        open_ended: bool,
        visitor: &mut dyn Visitor,
    ) -> Result<(), SplitError> {
        self.has_items = true;
        let inherited = self.declared.of_items();
        // The API leaves the kind out of a typed list's items, and looking for it costs a pass.
        let starts_with_metadata = json
            .get(1..)
            .is_some_and(|rest| rest.trim_ascii_start().starts_with(br#""metadata""#));
        let declared = (inherited.kind.is_empty() || !starts_with_metadata)
            .then(|| TypeMeta::of(json))
            .filter(|own| !own.kind.is_empty())
            .unwrap_or(inherited);
        if declared.kind.ends_with("List") {
            return read_nested(json, line, visitor);
        }
        let object = RawObject {
            json,
            declared,
            line,
            in_list: true,
            open_ended,
        };
        deliver(object, visitor)
    }

    pub fn finish(mut self, open_ended: bool, visitor: &mut dyn Visitor) -> Result<(), SplitError> {
        self.json.push(b'}');
        let (json, line) = (&self.json[..], self.line);
        if self.is_list || self.declared.kind.ends_with("List") {
            visitor.list_end(&RawList {
                item_type: self.declared.of_items(),
                is_empty: !self.has_items,
                json,
            });
            return Ok(());
        }
        let object = RawObject {
            json,
            declared: self.declared,
            line,
            in_list: false,
            open_ended,
        };
        deliver(object, visitor)
    }
}

fn deliver(object: RawObject, visitor: &mut dyn Visitor) -> Result<(), SplitError> {
    let RawObject { json, line, .. } = object;
    let outcome = visitor.object(object);
    outcome.map_err(|cause| SplitError::on_line(line, cause).after(json))
}
