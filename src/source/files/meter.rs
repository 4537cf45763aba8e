//! Stops a decompression bomb.

use std::cell::Cell;
use std::io::{self, Read, Seek};
use std::rc::Rc;

/// Dumps shrink about 30 times, and up to 200 when their pods are all alike.
const MAX_EXPANSION: u64 = 500;
/// Below this, a file may expand as far as it likes.
pub const FREE_BYTES: u64 = 256 << 20;

/// Compares all that decompression has produced with what was read from the disk.
#[derive(Default)]
pub struct ExpansionMeter {
    packed: Cell<u64>,
    pub unpacked: Cell<u64>,
}

impl ExpansionMeter {
    pub fn packed<R>(self: &Rc<Self>, reader: R) -> Metered<R> {
        Metered {
            reader,
            meter: self.clone(),
            counter: |meter| &meter.packed,
        }
    }

    pub fn unpacked<R>(self: &Rc<Self>, reader: R) -> Metered<R> {
        Metered {
            reader,
            meter: self.clone(),
            counter: |meter| &meter.unpacked,
        }
    }

    pub fn is_exceeded(&self) -> bool {
        self.unpacked.get() > FREE_BYTES.max(self.packed.get().saturating_mul(MAX_EXPANSION))
    }

    pub fn error() -> io::Error {
        io::Error::other(format!(
            "it expands more than {MAX_EXPANSION} times; unpack it first if that is right"
        ))
    }
}

pub struct Metered<R> {
    reader: R,
    meter: Rc<ExpansionMeter>,
    counter: fn(&ExpansionMeter) -> &Cell<u64>,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.meter.is_exceeded() {
            return Err(ExpansionMeter::error());
        }
        let length = self.reader.read(buffer)?;
        (self.counter)(&self.meter).update(|total| total + length as u64);
        Ok(length)
    }
}

impl<R: Seek> Seek for Metered<R> {
    fn seek(&mut self, position: io::SeekFrom) -> io::Result<u64> {
        self.reader.seek(position)
    }
}
