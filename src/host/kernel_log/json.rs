//! Entries from `journalctl -o json`, `dmesg --json` and log shippers.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value};

use super::prefix::{self, LogSender, Prefix};
use crate::model::oom::WallTime;

const MAX_FIELDS: usize = 256;

/// Collects the fields of an entry, which may have a line each.
#[derive(Default)]
pub struct JsonEntry(Map<String, Value>);

pub enum JsonLine {
    NotJson,
    Partial,
    /// The entry is whole, and can be taken.
    Last,
}

impl JsonEntry {
    pub fn read(&mut self, line: &str) -> JsonLine {
        let line = line.trim_matches([' ', '\t', ',', '\u{feff}', '\u{1e}']);
        if line.starts_with('{')
            && let Ok(fields) = serde_json::from_str(line)
        {
            self.0 = fields;
            JsonLine::Last
        } else if line.starts_with('}') && !self.0.is_empty() {
            JsonLine::Last
        } else if line.starts_with('"')
            && self.0.len() < MAX_FIELDS
            && let Ok(field) = serde_json::from_str::<Map<_, _>>(&format!("{{{line}}}"))
        {
            self.0.extend(field);
            JsonLine::Partial
        } else {
            JsonLine::NotJson
        }
    }

    /// The message, and what the other fields say about it.
    pub fn take(&mut self) -> Option<(Prefix, String)> {
        let fields = std::mem::take(&mut self.0);
        let first = |keys: &[&str]| keys.iter().find_map(|key| text(fields.get(*key)?));
        let micros = |keys: &[&str]| first(keys)?.parse::<i64>().ok().filter(|it| *it >= 0);
        let message = first(&["MESSAGE", "message", "msg", "log", "line"])?;
        let time = first(&["time", "timestamp", "@timestamp"]);

        let mut prefix = Prefix::parse(&message);
        let realtime =
            micros(&["__REALTIME_TIMESTAMP"]).and_then(|it| Timestamp::from_microsecond(it).ok());
        let monotonic = micros(&["_SOURCE_MONOTONIC_TIMESTAMP", "__MONOTONIC_TIMESTAMP"]);
        prefix.stamp.clock = realtime
            .map(WallTime::Exact)
            .or_else(|| prefix::clock(time.as_ref()?))
            .or(prefix.stamp.clock);
        prefix.stamp.uptime = monotonic
            .map(SignedDuration::from_micros)
            .or(prefix.stamp.uptime)
            .or_else(|| prefix::seconds(time.as_ref().filter(|_| fields.contains_key("pri"))?));
        prefix.host = first(&["_HOSTNAME", "hostname", "host"]).or(prefix.host);
        prefix.sender = match first(&["SYSLOG_IDENTIFIER", "_TRANSPORT"]).as_deref() {
            Some("kernel") => LogSender::Kernel,
            Some(_) => LogSender::Program,
            None => prefix.sender,
        };
        Some((prefix, message))
    }
}

/// The journal writes text that is not UTF-8 as an array of bytes.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Array(_) => {
            let bytes: Vec<u8> = serde_json::from_value(value.clone()).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        }
        _ => None,
    }
}
