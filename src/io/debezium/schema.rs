//! The `schema` that Kafka Connect puts before each event.
//!
//! It is most of the text, and the same in line after line. So each schema is read once, and is
//! known again by its bytes.

use std::sync::Arc;

use super::logical::Logical;
use super::record::is_metadata;
use crate::functions::json::Node;
use crate::functions::json::scanner::marks;
use crate::io::json::embedded::{Kind, Value};

/// How many schemas are remembered from one piece to the next.
const MOST_REMEMBERED: usize = 256;

pub(super) struct Schema {
    written: String,
    /// Whether its columns are those of `before` and `after`, and not of an unwrapped row.
    pub is_envelope: bool,
    pub columns: Vec<Column>,
    /// The topic of an unwrapped row, as in `server.public.orders`.
    pub topic: Option<String>,
}

pub(super) struct Column {
    pub name: String,
    pub logical: Logical,
}

impl Schema {
    fn new(schema: Node) -> Self {
        fn fields_of(node: Node) -> impl Iterator<Item = Node> {
            node.member("fields").into_iter().flat_map(Node::elements)
        }
        let name_of = |field: Node| Some(field.member("field")?.text()?.into_owned());
        let is_an_image = |field: &Node| {
            matches!(name_of(*field).as_deref(), Some("before" | "after"))
                && field.member("fields").is_some()
        };
        let image = fields_of(schema).find(is_an_image);
        let column = |field| Some(Column { name: name_of(field)?, logical: Logical::of(field) });
        let columns = fields_of(image.unwrap_or(schema)).filter_map(column);
        let name = schema.member("name").and_then(Node::text).unwrap_or_default();
        Self {
            written: schema.written().to_owned(),
            is_envelope: image.is_some(),
            columns: columns
                .filter(|it| image.is_some() || !is_metadata(it.name.as_bytes()))
                .collect(),
            topic: name.strip_suffix(".Value").map(str::to_owned),
        }
    }

    /// The place of the column `name`, which is most likely the one that is `expected`.
    pub fn place_of(&self, name: &str, expected: usize) -> Option<usize> {
        match self.columns.get(expected) {
            Some(column) if column.name == name => Some(expected),
            _ => self.columns.iter().position(|column| column.name == name),
        }
    }
}

/// The schemas that have been seen, each with a number.
#[derive(Clone, Default)]
pub(super) struct Schemas {
    known: Vec<Arc<Schema>>,
    /// The number of the last one that was looked for.
    last: usize,
}

impl Schemas {
    pub fn get(&self, number: usize) -> &Arc<Schema> {
        &self.known[number]
    }

    /// `text` with the number of each schema in its place, as in `{"schema":0,"payload":…}`, so
    /// that the parser does not see it. Every line stays one line.
    pub fn abridge(&mut self, text: Vec<u8>) -> Vec<u8> {
        // Most logs have a schema in every line, or in none.
        if self.known.is_empty() && past_schema_key(&text).is_none() {
            return text;
        }
        let mut abridged = Vec::new();
        let mut copied = 0;
        let mut line_start = 0;
        while line_start < text.len() {
            let mut at = line_start;
            if let Some(rest) = past_schema_key(&text[at..])
                && let Some(number) = self.number_at_start(rest)
            {
                let start = text.len() - rest.len();
                at = start + self.known[number].written.len();
                abridged.extend_from_slice(&text[copied..start]);
                abridged.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
                copied = at;
            }
            line_start = memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |end| at + end + 1);
        }
        if copied == 0 {
            return text;
        }
        abridged.extend_from_slice(&text[copied..]);
        abridged
    }

    /// The number of the schema that `text` starts with, if a payload follows it.
    fn number_at_start(&mut self, text: &[u8]) -> Option<usize> {
        let is_before_payload = |length: usize| {
            let rest = text[length..].strip_prefix(b",");
            rest.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\"payload\""))
        };
        if let Some(number) = self.find(text) {
            let written = &self.known[number].written;
            return (is_before_payload(written.len()) && !written.contains('\n')).then_some(number);
        }
        let line = &text[..memchr::memchr(b'\n', text).unwrap_or(text.len())];
        let length = marks(line).find(|mark| mark.depth == 0)?.offset + 1;
        if !line.starts_with(b"{") || !is_before_payload(length) {
            return None;
        }
        let schema = Node::parse(str::from_utf8(&line[..length]).ok()?).ok()?;
        Some(self.add(schema))
    }

    /// The number of the `schema` of a record, whether or not that was abridged.
    pub fn number_of(&mut self, schema: Value) -> Option<usize> {
        let written = schema.written();
        match schema.kind() {
            Kind::Integer => written.parse().ok().filter(|number| *number < self.known.len()),
            Kind::Object => {
                let known = self.find(written.as_bytes());
                Some(known.unwrap_or_else(|| self.add(Node::well_formed(written))))
            }
            _ => None,
        }
    }

    /// The known schema that `text` starts with.
    fn find(&mut self, text: &[u8]) -> Option<usize> {
        let starts_it = |schema: &Arc<Schema>| text.starts_with(schema.written.as_bytes());
        if !self.known.get(self.last).is_some_and(starts_it) {
            self.last = self.known.iter().position(starts_it)?;
        }
        Some(self.last)
    }

    fn add(&mut self, schema: Node) -> usize {
        self.last = self.known.len();
        self.known.push(Arc::new(Schema::new(schema)));
        self.last
    }

    /// Those that the next piece should start with.
    pub fn into_remembered(self) -> Self {
        if self.known.len() <= MOST_REMEMBERED { self } else { Self::default() }
    }
}

/// What follows `{"schema":` at the start of `text`.
fn past_schema_key(text: &[u8]) -> Option<&[u8]> {
    let rest = text.strip_prefix(b"{")?;
    let rest = rest.strip_prefix(b" ").unwrap_or(rest).strip_prefix(b"\"schema\":")?;
    Some(rest.strip_prefix(b" ").unwrap_or(rest))
}
