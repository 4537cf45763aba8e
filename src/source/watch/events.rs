//! Cuts the body of a watch into events, in whichever encoding the server chose. They are
//! `WatchEvent` in apimachinery's `pkg/apis/meta/v1/generated.proto`, and in protobuf each has the
//! length prefix of its `pkg/util/framer/framer.go`.

use std::io::{BufRead, Read};

use prost::Message;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::model::Object;
use crate::source::decode::json::JsonScanner;
use crate::source::decode::protobuf::{self, is_protobuf};
use crate::source::decode::{DecodeError, Encoded, MAX_OBJECT_BYTES, decode};

type Result<T> = std::result::Result<T, DecodeError>;

pub enum WatchEvent<T> {
    Put(T),
    Removed(T),
    /// An empty object that holds only the newest version.
    Bookmark(T),
    /// The server's reason for ending the watch.
    Error(WatchStatus),
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct WatchStatus {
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
        decode(Encoded::Json(JsonScanner::new(body).value()?))?
    })
}

/// Hands over each event as soon as its last byte has arrived, until `each` returns false.
pub fn read_watch<T: Object>(
    body: &mut dyn BufRead,
    each: impl FnMut(WatchEvent<T>) -> bool,
) -> Result<()> {
    // A protobuf frame starts with the high byte of its length, which no text does.
    match body.fill_buf()?.first() {
        Some(0..b'\t') => read_protobuf(body, each),
        _ => read_json(body, each),
    }
}

#[derive(Deserialize)]
struct JsonEvent<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

fn read_json<T: Object>(
    body: &mut dyn BufRead,
    mut each: impl FnMut(WatchEvent<T>) -> bool,
) -> Result<()> {
    let mut scanner = JsonScanner::new(body);
    let malformed = |_| DecodeError::Expected("a watch event");
    while scanner.peek()?.is_some() {
        let sent: JsonEvent = serde_json::from_slice(scanner.value()?).map_err(malformed)?;
        let object = sent.object.get().as_bytes();
        let frame = match sent.kind {
            "ERROR" => WatchEvent::Error(serde_json::from_slice(object).map_err(malformed)?),
            kind => frame(kind, Encoded::Json(object))?,
        };
        if !each(frame) {
            break;
        }
    }
    Ok(())
}

#[derive(Message)]
struct ProtobufEvent {
    #[prost(string, tag = 1)]
    kind: String,
    #[prost(message, required, tag = 2)]
    object: RawExtension,
}

/// Unlike the frame around it, this has the usual envelope.
#[derive(Message)]
struct RawExtension {
    #[prost(bytes = "vec", tag = 1)]
    raw: Vec<u8>,
}

fn read_protobuf<T: Object>(
    body: &mut dyn BufRead,
    mut each: impl FnMut(WatchEvent<T>) -> bool,
) -> Result<()> {
    let malformed = |_| DecodeError::Protobuf("a watch event that cannot be read");
    while !body.fill_buf()?.is_empty() {
        let sent = ProtobufEvent::decode(&*next_frame(body)?).map_err(malformed)?;
        let open = |kind| protobuf::read_object(&*sent.object.raw, kind);
        let frame = match sent.kind.as_str() {
            "ERROR" => {
                WatchEvent::Error(WatchStatus::decode(&*open("Status")?).map_err(malformed)?)
            }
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
    if length as usize > MAX_OBJECT_BYTES {
        return Err(DecodeError::TooLarge);
    }
    let mut bytes = Vec::new();
    if body.take(length.into()).read_to_end(&mut bytes)? < length as usize {
        return Err(DecodeError::ProtobufCut);
    }
    Ok(bytes)
}

fn frame<T: Object>(kind: &str, object: Encoded) -> Result<WatchEvent<T>> {
    let wrap = match kind {
        "ADDED" | "MODIFIED" => WatchEvent::Put,
        "DELETED" => WatchEvent::Removed,
        "BOOKMARK" => WatchEvent::Bookmark,
        _ => return Err(DecodeError::Expected("a known type of watch event")),
    };
    Ok(wrap(decode(object)?))
}
