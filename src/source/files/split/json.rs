//! One JSON document: an object, a list, or an array of either.

use std::io::Read;

use super::document::Assembly;
use super::{Fault, Receiver};
use crate::source::decode::json::Scanner;
use crate::source::decode::{DecodeError, MAX_DEPTH};

pub fn read<R: Read>(scanner: &mut Scanner<R>, receiver: &mut dyn Receiver) -> Result<(), Fault> {
    let mut reader = Reader {
        receiver,
        fault: None,
    };
    reader.document(scanner, 0).map_err(|error| {
        reader
            .fault
            .take()
            .unwrap_or_else(|| Fault::of_scanner(scanner, error))
    })
}

/// A list that is an item of another.
pub fn read_nested(json: &[u8], line: usize, receiver: &mut dyn Receiver) -> Result<(), Fault> {
    read(&mut Scanner::new(json), receiver)
        .map_err(|fault| Fault::on_line(line, fault.cause).after(json))
}

struct Reader<'a> {
    receiver: &'a mut dyn Receiver,
    /// The full story of an error that is on its way up through the scanner.
    fault: Option<Fault>,
}

impl Reader<'_> {
    fn document<R: Read>(
        &mut self,
        scanner: &mut Scanner<R>,
        depth: usize,
    ) -> Result<(), DecodeError> {
        let first = scanner.peek()?;
        let mut assembly = Assembly::new(scanner.place().line);
        let outcome = match first {
            Some(b'[') if depth == MAX_DEPTH => Err(DecodeError::TooDeep),
            Some(b'[') => {
                assembly.is_list = true;
                scanner.elements(|scanner| {
                    assembly.has_items = true;
                    self.document(scanner, depth + 1)
                })
            }
            Some(b'{') => scanner.members(|scanner, key| self.member(scanner, key, &mut assembly)),
            _ => return scanner.value().map(drop),
        };
        if let Err(error) = outcome {
            let fault = self
                .fault
                .take()
                .unwrap_or_else(|| Fault::of_scanner(scanner, error).after(scanner.unread()));
            return self.keep(Err(fault.after(b",").after(&assembly.json)));
        }
        let outcome = assembly.finish(false, self.receiver);
        self.keep(outcome)
    }

    fn member<R: Read>(
        &mut self,
        scanner: &mut Scanner<R>,
        key: &str,
        assembly: &mut Assembly,
    ) -> Result<(), DecodeError> {
        if !assembly.holds_items(key) {
            return assembly.member(key, scanner.value()?);
        }
        assembly.is_list = true;
        scanner.elements(|scanner| {
            scanner.peek()?;
            let line = scanner.place().line;
            let outcome = assembly.item(scanner.value()?, line, false, self.receiver);
            self.keep(outcome)
        })
    }

    fn keep(&mut self, outcome: Result<(), Fault>) -> Result<(), DecodeError> {
        outcome.map_err(|fault| {
            self.fault = Some(fault);
            DecodeError::Expected("an object")
        })
    }
}
