//! What every reader of a user's file needs first: standard input, compression and UTF-16.

use std::io::{self, Cursor, IsTerminal, Read, StdinLock};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Error, Result};

/// One block of a tar archive, which is the longest header that matters.
pub const HEAD_BYTES: usize = 512;
const FOREIGN_ENDINGS: [&str; 4] = [".xz", ".zst", ".bz2", ".lz4"];

/// What a file's first bytes say that it is wrapped in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Gzip,
    Tar,
    Zip,
    /// Compression that takes this program to undo.
    Foreign(&'static str),
}

impl Packing {
    pub fn of(head: &[u8]) -> Option<Self> {
        Some(match head {
            [0x1f, 0x8b, ..] => Self::Gzip,
            _ if head.get(257..262) == Some(b"ustar") => Self::Tar,
            [b'P', b'K', 3, 4, ..] => Self::Zip,
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Self::Foreign("xz"),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Foreign("zstd"),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Self::Foreign("bzip2"),
            [0x04, 0x22, 0x4d, 0x18, ..] => Self::Foreign("lz4"),
            _ => return None,
        })
    }
}

/// The name that a file would have once it is decompressed.
pub fn unpacked_name(name: &str) -> &str {
    without_foreign_ending(name).unwrap_or(name.trim_end_matches(".gz"))
}

pub fn without_foreign_ending(name: &str) -> Option<&str> {
    FOREIGN_ENDINGS.iter().find_map(|it| name.strip_suffix(it))
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn name_of(path: &Path) -> String {
    if is_stdin(path) {
        "standard input".to_owned()
    } else {
        path.display().to_string()
    }
}

/// Refuses a terminal, on which kres would seem to hang. `argument` is what asked for it.
pub fn stdin(argument: &str) -> Result<StdinLock<'static>> {
    if io::stdin().is_terminal() {
        return Err(Error::usage(format!(
            "{argument} reads standard input, and nothing is piped in"
        )));
    }
    Ok(io::stdin().lock())
}

/// Takes enough of the start to tell the format.
pub fn head(reader: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    reader.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    Ok(head)
}

/// Decodes UTF-16, which is what PowerShell's `>` writes. Returns the head, and then all the text.
pub fn as_utf8<'a>(mut reader: impl Read + 'a) -> io::Result<(Vec<u8>, impl Read + 'a)> {
    let mut start = head(&mut reader)?;
    let rest: Box<dyn Read> = match utf16_mark(&start) {
        Some(mark) => {
            let unmarked = start.strip_prefix(mark).unwrap_or(&start);
            let marked = Cursor::new([mark, unmarked].concat()).chain(reader);
            let mut text = DecodeReaderBytesBuilder::new().build(marked);
            start = head(&mut text)?;
            Box::new(text)
        }
        None => Box::new(reader),
    };
    Ok((start.clone(), Cursor::new(start).chain(rest)))
}

/// The byte order mark, if the text is UTF-16. The zero bytes of ASCII text decide, since a mark
/// may be missing, or be the chance start of binary data.
fn utf16_mark(head: &[u8]) -> Option<&'static [u8]> {
    let fits = |zero: usize, mark: &[u8]| {
        let text = head.strip_prefix(mark);
        let units = text.unwrap_or(head).as_chunks::<2>().0;
        let is_ascii = |unit: &&[u8; 2]| unit[zero] == 0 && unit[1 - zero] != 0;
        let ascii = units.iter().filter(is_ascii).count();
        match text {
            Some(_) => ascii * 16 >= units.len(),
            None => ascii * 2 > units.len(),
        }
    };
    [(1, b"\xff\xfe".as_slice()), (0, b"\xfe\xff")]
        .into_iter()
        .find_map(|(zero, mark)| fits(zero, mark).then_some(mark))
}
