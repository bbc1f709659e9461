//! What Debezium sends in the place of a large value that an update did not change.
//!
//! It is one text, which is dressed up to fit the type of each column.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use md5::{Digest, Md5};

use crate::io::json::embedded::{Kind, Value};

/// The default of the connector's `unavailable.value.placeholder`.
pub(super) const DEFAULT: &str = "__debezium_unavailable_value";

/// Marks a gap in the rows that are kept: a value that is to come from an earlier event.
pub(super) const GAP: &str = "\"__debezium_unavailable_value\"";

/// The `wkb` of the points that stand for a PostGIS geometry, and for a geography.
const GEOMETRIES: [&str; 2] =
    ["AQEAACDmEAAAAAAA/IPXl8EAAAD8g9eXwQ==", "AQEAACDmEAAADCHn/f9/ZkAYQs77/39WQA=="];

/// The longest that JSON spells one byte of a string, as in `\u005f`.
const ESCAPE_BYTES: usize = 6;

pub(super) struct Placeholder {
    text: String,
    /// The text itself, its bytes in each `binary.handling.mode`, and an hstore of it as JSON.
    strings: Vec<String>,
    /// The one element of an array of UUIDs.
    uuid: String,
    longest_string: usize,
}

impl Placeholder {
    pub fn new(text: &str) -> Self {
        let mut strings = vec![
            text.to_owned(),
            STANDARD.encode(text),
            URL_SAFE.encode(text),
            hex(text.as_bytes()),
            serde_json::json!({ text: text }).to_string(),
        ];
        strings.dedup();
        let longest_string = strings.iter().map(String::len).max().unwrap_or_default();
        Self { text: text.to_owned(), strings, uuid: uuid_of_name(text), longest_string }
    }

    #[inline(always)]
    pub fn is(&self, value: Value) -> bool {
        match value.kind() {
            Kind::PlainString | Kind::EscapedString => {
                value.length() >= self.text.len() + 2 && self.is_string(value)
            }
            Kind::Array => self.is_array(value),
            Kind::Object => self.is_object(value),
            _ => false,
        }
    }

    fn is_string(&self, string: Value) -> bool {
        let is_one = |text: &[u8]| self.strings.iter().any(|own| own.as_bytes() == text);
        match string.kind() {
            Kind::PlainString => is_one(string.bytes()),
            _ if string.length() > self.longest_string * ESCAPE_BYTES => false,
            _ => is_one(string.text().as_bytes()),
        }
    }

    /// An array of integers has the bytes of the text. Any other has one element.
    fn is_array(&self, array: Value) -> bool {
        let Some(first) = array.children().next() else { return false };
        match first.kind() {
            Kind::Integer => {
                let bytes = self.text.bytes().map(|byte| Some(byte.cast_signed()));
                array.children().map(|element| element.written().parse().ok()).eq(bytes)
            }
            _ if array.children().nth(1).is_some() => false,
            Kind::PlainString => self.is_string(first) || first.text() == self.uuid,
            _ => self.is(first),
        }
    }

    /// A map has the text as its one key and value.
    fn is_object(&self, object: Value) -> bool {
        let Some((key, value)) = object.members().next() else { return false };
        match &*key.text() {
            "wkb" => GEOMETRIES.contains(&&*value.text()),
            key => key == self.text && value.text() == self.text && object.members().count() == 1,
        }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A UUID of version 3, as Java's `UUID.nameUUIDFromBytes` makes it.
fn uuid_of_name(name: &str) -> String {
    let mut bytes = Md5::digest(name.as_bytes()).to_vec();
    bytes[6] = bytes[6] & 0x0f | 0x30;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes[group])).join("-")
}
