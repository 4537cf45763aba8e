//! Finds where a JSON value ends, from its brackets and quotes alone.

use crate::source::decode::error::{DecodeError, MAX_DEPTH};

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// How far one value reaches. It resumes where it stopped when more bytes arrive.
#[derive(Default)]
pub struct JsonExtent {
    pub length: usize,
    depth: usize,
    in_string: bool,
}

impl JsonExtent {
    /// True once the value that starts `bytes` has ended.
    pub fn advance(&mut self, bytes: &[u8]) -> Result<bool, DecodeError> {
        if !matches!(bytes, [b'"' | b'{' | b'[', ..]) {
            let ends = |byte: &u8| byte.is_ascii_whitespace() || b",]}".contains(byte);
            let end = bytes[self.length..].iter().position(ends);
            self.length = end.map_or(bytes.len(), |end| self.length + end);
            return Ok(end.is_some());
        }
        let Self {
            length: mut at,
            mut depth,
            mut in_string,
        } = *self;
        let ended = loop {
            let next = if in_string {
                find(bytes, at, |word| equal(word, b'"') | equal(word, b'\\'))
            } else {
                // Square and curly brackets differ in this one bit.
                find(bytes, at, |word| {
                    equal(word, b'"')
                        | equal(word | (ONES * 0x20), b'{')
                        | equal(word | (ONES * 0x20), b'}')
                })
            };
            let Some(next) = next else {
                at = at.max(bytes.len());
                break false;
            };
            at = next + 1;
            match bytes[next] {
                b'"' => in_string = !in_string,
                b'\\' => at += 1,
                b'{' | b'[' if depth == MAX_DEPTH => return Err(DecodeError::TooDeep),
                b'{' | b'[' => depth += 1,
                _ => depth -= 1,
            }
            if depth == 0 && !in_string {
                break true;
            }
        };
        *self = Self {
            length: at,
            depth,
            in_string,
        };
        Ok(ended)
    }
}

/// The first byte that `mark` picks, eight at a time. Tokens are too short for memchr to pay off.
#[inline]
fn find(bytes: &[u8], mut at: usize, mark: impl Fn(u64) -> u64) -> Option<usize> {
    loop {
        let rest = bytes.get(at..).filter(|rest| !rest.is_empty())?;
        let word = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 8];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        match mark(u64::from_le_bytes(word)) {
            0 => at += 8,
            marks => return Some(at + marks.trailing_zeros() as usize / 8),
        }
    }
}

/// The lowest bit that is set lies in the first byte that equals `byte`.
#[inline]
fn equal(word: u64, byte: u8) -> u64 {
    let difference = word ^ (ONES * u64::from(byte));
    difference.wrapping_sub(ONES) & !difference & (ONES << 7)
}

/// The quoted keys and the values of an object, cut only as far as they are asked for.
pub fn fields(object: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut rest = object;
    let mut value_after = move |marks: &[u8]| {
        let (mark, text) = rest.trim_ascii_start().split_first()?;
        let (text, mut extent) = (text.trim_ascii_start(), JsonExtent::default());
        (marks.contains(mark) && extent.advance(text).ok()?).then_some(())?;
        rest = &text[extent.length..];
        Some(&text[..extent.length])
    };
    std::iter::from_fn(move || Some((value_after(b"{,")?, value_after(b":")?)))
}
