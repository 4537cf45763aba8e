//! Bytes put aside for later: in memory while they are few, then in a nameless temporary file.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, MutexGuard};

use tempfile::SpooledTempFile;

use crate::error::{Error, Result};
use crate::source::access::lock;

const MAX_IN_MEMORY: usize = 24 << 20;
const CHUNK_BYTES: usize = 32 << 10;

pub struct Spool {
    file: Mutex<SpooledTempFile>,
    written: u64,
    pending: Vec<u8>,
}

#[derive(Clone, Copy)]
pub struct SpoolRange {
    offset: u64,
    length: usize,
}

impl Default for Spool {
    fn default() -> Self {
        Self {
            file: Mutex::new(SpooledTempFile::new(MAX_IN_MEMORY)),
            written: 0,
            pending: Vec::new(),
        }
    }
}

impl Spool {
    pub fn push(&mut self, bytes: &[u8]) -> Result<SpoolRange> {
        if self.pending.len() >= CHUNK_BYTES {
            self.flush().map_err(unusable)?;
        }
        let offset = self.written + self.pending.len() as u64;
        self.pending.extend_from_slice(bytes);
        Ok(SpoolRange {
            offset,
            length: bytes.len(),
        })
    }

    /// Reads the bytes back. Several readers may run at once.
    pub fn replay(&self) -> SpoolReader<'_> {
        let (spool, offset) = (self, 0);
        SpoolReader {
            reader: BufReader::with_capacity(CHUNK_BYTES, SpoolCursor { spool, offset }),
            bytes: Vec::new(),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file_at(self.written)?.write_all(&self.pending)?;
        self.written += self.pending.len() as u64;
        self.pending.clear();
        Ok(())
    }

    fn file_at(&self, offset: u64) -> io::Result<MutexGuard<'_, SpooledTempFile>> {
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }
}

/// It is fastest when ranges are asked for in the order in which they were pushed.
pub struct SpoolReader<'a> {
    reader: BufReader<SpoolCursor<'a>>,
    bytes: Vec<u8>,
}

impl SpoolReader<'_> {
    pub fn get(&mut self, span: SpoolRange) -> Result<&[u8]> {
        let buffered = self.reader.buffer().len();
        let position = self.reader.get_ref().offset - buffered as u64;
        // Kinds that alternate in a file leave a short gap before each object.
        match span.offset.checked_sub(position) {
            Some(gap) if gap <= buffered as u64 => self.reader.consume(gap as usize),
            _ => {
                self.reader.consume(buffered);
                self.reader.get_mut().offset = span.offset;
            }
        }
        self.bytes.resize(span.length, 0);
        self.reader.read_exact(&mut self.bytes).map_err(unusable)?;
        Ok(&self.bytes)
    }
}

struct SpoolCursor<'a> {
    spool: &'a Spool,
    offset: u64,
}

impl Read for SpoolCursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = match self.offset.checked_sub(self.spool.written) {
            Some(at) => (&self.spool.pending[at as usize..]).read(buffer)?,
            None => self.spool.file_at(self.offset)?.read(buffer)?,
        };
        self.offset += length as u64;
        Ok(length)
    }
}

fn unusable(error: io::Error) -> Error {
    Error::unreadable(format!("cannot use a temporary file: {error}"))
        .hint("set TMPDIR to a writable folder with room.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_come_back_in_any_order_from_memory_and_from_disk() {
        let record = |index: usize| vec![index as u8; index % 7 * 9000];
        for records in [40, 1200] {
            let mut spool = Spool::default();
            let spans: Vec<SpoolRange> = (0..records)
                .map(|index| spool.push(&record(index)).unwrap())
                .collect();
            assert_eq!(spool.file.lock().unwrap().is_rolled(), records > 40);
            let mut replay = spool.replay();
            for index in (0..records).chain((0..records).rev()) {
                assert!(
                    replay.get(spans[index]).unwrap() == record(index),
                    "{index}"
                );
            }
        }
    }
}
