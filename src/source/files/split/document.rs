//! What JSON and YAML documents have in common once their members are JSON text.

use serde::Deserialize;

use super::{Fault, Receiver};
use crate::source::decode::DecodeError;
use crate::source::decode::MAX_OBJECT_BYTES;
use crate::source::decode::json::fields;

pub struct Document<'a> {
    pub json: &'a [u8],
    /// What the object says that it is, or else what its list has said so far.
    pub declared: TypeMeta,
    pub line: usize,
    pub in_list: bool,
    /// The text ends with this object, in a syntax that does not show whether it was cut.
    pub open_ended: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TypeMeta {
    pub api_version: String,
    /// Empty when unknown.
    pub kind: String,
}

impl TypeMeta {
    fn of(json: &[u8]) -> Self {
        let mut declared = Self::default();
        for (key, value) in fields(json) {
            declared.learn(key, value);
            if !declared.kind.is_empty() && !declared.api_version.is_empty() {
                break;
            }
        }
        declared
    }

    fn learn(&mut self, quoted_key: &[u8], value: &[u8]) {
        let field = match quoted_key {
            br#""kind""# => &mut self.kind,
            br#""apiVersion""# => &mut self.api_version,
            _ => return,
        };
        *field = serde_json::from_slice(value).unwrap_or_default();
    }

    fn of_items(&self) -> Self {
        Self {
            api_version: self.api_version.clone(),
            kind: self
                .kind
                .strip_suffix("List")
                .unwrap_or_default()
                .to_owned(),
        }
    }
}

/// A list without its items.
pub struct List<'a> {
    /// The kind is empty for a list that may mix kinds.
    pub item_type: TypeMeta,
    pub is_empty: bool,
    json: &'a [u8],
}

impl<'a> List<'a> {
    pub fn metadata<T: Deserialize<'a> + Default>(&self) -> T {
        let found = fields(self.json).find(|(key, _)| *key == br#""metadata""#);
        found
            .and_then(|(_, value)| serde_json::from_slice(value).ok())
            .unwrap_or_default()
    }
}

/// Gathers the members of one document, but passes the items of a list straight on.
pub struct Assembly {
    pub declared: TypeMeta,
    pub json: Vec<u8>,
    pub is_list: bool,
    pub has_items: bool,
    line: usize,
}

impl Assembly {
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
        receiver: &mut dyn Receiver,
    ) -> Result<(), Fault> {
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
            return super::json::read_nested(json, line, receiver);
        }
        receiver
            .object(Document {
                json,
                declared,
                line,
                in_list: true,
                open_ended,
            })
            .map_err(|cause| Fault::on_line(line, cause).after(json))
    }

    pub fn finish(mut self, open_ended: bool, receiver: &mut dyn Receiver) -> Result<(), Fault> {
        self.json.push(b'}');
        let (json, line) = (&self.json[..], self.line);
        if self.is_list || self.declared.kind.ends_with("List") {
            receiver.list_end(&List {
                item_type: self.declared.of_items(),
                is_empty: !self.has_items,
                json,
            });
            return Ok(());
        }
        receiver
            .object(Document {
                json,
                declared: self.declared,
                line,
                in_list: false,
                open_ended,
            })
            .map_err(|cause| Fault::on_line(line, cause).after(json))
    }
}
