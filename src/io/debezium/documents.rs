//! MongoDB's rows: documents in Extended JSON, each inside a string.

use super::decimal::Decimal;
use crate::functions::calendar::{Tz, write_instant};
use crate::functions::json::{Kind, Node};
use crate::io::cutter::{Piece, Place};
use crate::io::json::embedded::{Chunk, parse};
use crate::{Error, Result};

/// The document in `text` as plain JSON, in which `{"$numberLong":"7"}` is `7`. `place` is that of
/// the piece that it is in.
pub(super) fn parse_document(text: &str, place: Place) -> Result<Chunk> {
    let document = Node::parse(text)?;
    if document.kind() != Kind::Object {
        return Err(Error::value("the document of this event is no object"));
    }
    let mut plain = String::with_capacity(text.len());
    write_plain(document, &mut plain);
    parse(Piece { bytes: plain.into_bytes(), place }, "the document")
}

fn write_plain(node: Node, out: &mut String) {
    match node.kind() {
        Kind::Array => {
            out.push('[');
            for (index, element) in node.elements().enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                write_plain(element, out);
            }
            out.push(']');
        }
        Kind::Object if let Some(scalar) = typed_scalar(node) => out.push_str(&scalar),
        Kind::Object => {
            out.push('{');
            for (index, (key, value)) in node.members().enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                out.push_str(&serde_json::Value::from(key).to_string());
                out.push(':');
                write_plain(value, out);
            }
            out.push('}');
        }
        _ => out.push_str(node.written()),
    }
}

/// The JSON of a value that is wrapped in an object to name its type. A `$numberDecimal` stays as
/// it is, since it would be rounded as a plain number.
fn typed_scalar(object: Node) -> Option<String> {
    let mut members = object.members();
    let (name, value) = members.next().filter(|(name, _)| name.starts_with('$'))?;
    if members.next().is_some() {
        return None;
    }
    let text = value.text()?;
    match &*name {
        "$oid" => Some(value.written().to_owned()),
        "$numberInt" | "$numberLong" => Some(text.parse::<i64>().ok()?.to_string()),
        "$numberDouble" if matches!(&*text, "NaN" | "Infinity" | "-Infinity") => Some(text.into()),
        "$numberDouble" => Decimal::parse(&text).and(Node::parse(&text).ok()).map(Node::compact),
        "$date" if value.kind() == Kind::String => Some(value.written().to_owned()),
        "$date" => {
            let millis: i64 = typed_scalar(value).as_deref().unwrap_or(&text).parse().ok()?;
            let mut instant = String::new();
            write_instant(millis.checked_mul(1000)?, Tz::UTC, &mut instant);
            Some(format!("\"{instant}\""))
        }
        _ => None,
    }
}
