//! Cuts the body of a watch into objects, in whichever encoding the server chose.

use std::io::{BufRead, Read};

use prost::Message;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::model::Object;
use crate::source::decode::json::{JsonError, Scanner};
use crate::source::decode::protobuf::{self, ProtobufError};
use crate::source::decode::{Encoded, MOST_OBJECT_BYTES, decode};
use crate::source::link::{BodyError, is_protobuf};

type Result<T> = std::result::Result<T, BodyError>;

pub enum Frame<T> {
    Put(T),
    Removed(T),
    /// An empty object that holds only the newest version.
    Bookmark(T),
    /// The server's reason for ending the watch.
    Refusal(Status),
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct Status {
    #[prost(string, tag = 3)]
    pub message: String,
    #[prost(int32, tag = 6)]
    pub code: i32,
}

pub fn read_object<T: Object>(body: &mut dyn BufRead) -> Result<T> {
    Ok(if is_protobuf(body)? {
        let object = protobuf::read_object(body, T::KIND.name())?;
        decode(Encoded::Protobuf(&object))?
    } else {
        decode(Encoded::Json(Scanner::new(body).value()?))?
    })
}

/// Hands over each frame as soon as its last byte has arrived, until `each` returns false.
pub fn read_watch<T: Object>(
    body: &mut dyn BufRead,
    each: impl FnMut(Frame<T>) -> bool,
) -> Result<()> {
    // A protobuf frame starts with the high byte of its length, which no text does.
    match body.fill_buf()?.first() {
        Some(0..b'\t') => read_protobuf(body, each),
        _ => read_json(body, each),
    }
}

#[derive(Deserialize)]
struct JsonFrame<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

fn read_json<T: Object>(
    body: &mut dyn BufRead,
    mut each: impl FnMut(Frame<T>) -> bool,
) -> Result<()> {
    let mut scanner = Scanner::new(body);
    let malformed = |_| JsonError::Expected("a watch event");
    while scanner.peek()?.is_some() {
        let sent: JsonFrame = serde_json::from_slice(scanner.value()?).map_err(malformed)?;
        let object = sent.object.get().as_bytes();
        let frame = match sent.kind {
            "ERROR" => Frame::Refusal(serde_json::from_slice(object).map_err(malformed)?),
            kind => frame(kind, Encoded::Json(object))?,
        };
        if !each(frame) {
            break;
        }
    }
    Ok(())
}

#[derive(Message)]
struct ProtobufFrame {
    #[prost(string, tag = 1)]
    kind: String,
    #[prost(message, required, tag = 2)]
    object: Embedded,
}

/// Unlike the frame around it, this has the usual envelope.
#[derive(Message)]
struct Embedded {
    #[prost(bytes = "vec", tag = 1)]
    raw: Vec<u8>,
}

fn read_protobuf<T: Object>(
    body: &mut dyn BufRead,
    mut each: impl FnMut(Frame<T>) -> bool,
) -> Result<()> {
    let malformed = |_| ProtobufError::Malformed("a watch event that cannot be read");
    while !body.fill_buf()?.is_empty() {
        let sent = ProtobufFrame::decode(&*next_frame(body)?).map_err(malformed)?;
        let open = |kind| protobuf::read_object(&*sent.object.raw, kind);
        let frame = match sent.kind.as_str() {
            "ERROR" => Frame::Refusal(Status::decode(&*open("Status")?).map_err(malformed)?),
            kind => frame(kind, Encoded::Protobuf(&open(T::KIND.name())?))?,
        };
        if !each(frame) {
            break;
        }
    }
    Ok(())
}

fn next_frame(body: &mut dyn BufRead) -> Result<Vec<u8>> {
    let mut length = [0; 4];
    body.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length);
    if length as usize > MOST_OBJECT_BYTES {
        return Err(ProtobufError::TooLarge.into());
    }
    let mut bytes = Vec::new();
    if body.take(length.into()).read_to_end(&mut bytes)? < length as usize {
        return Err(ProtobufError::Cut.into());
    }
    Ok(bytes)
}

fn frame<T: Object>(kind: &str, object: Encoded) -> Result<Frame<T>> {
    let wrap = match kind {
        "ADDED" | "MODIFIED" => Frame::Put,
        "DELETED" => Frame::Removed,
        "BOOKMARK" => Frame::Bookmark,
        _ => return Err(JsonError::Expected("a known type of watch event").into()),
    };
    Ok(wrap(decode(object)?))
}
