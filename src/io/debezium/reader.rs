//! Makes events of a piece of the log. Pieces do not depend on each other, so any worker can read
//! any of them.

use std::sync::Arc;

use parking_lot::Mutex;

use super::at_line;
use super::documents::parse_document;
use super::event::{Action, Event};
use super::image::{Form, Image, Images};
use super::options::Options;
use super::record::{Op, Payload, Record, Role};
use super::schema::{Schema, Schemas};
use super::source::{Source, TableMembers};
use super::survey::Findings;
use super::tables::TableName;
use crate::data::{Field, same_name};
use crate::io::cutter::{Piece, Place};
use crate::io::json::embedded::{self, Chunk, Kind, Value};
use crate::{Error, Result};

pub(super) struct Reader {
    options: Arc<Options>,
    /// The types that some columns have, whatever their values.
    known_types: Vec<Field>,
    schemas: Mutex<Schemas>,
}

/// What a piece holds for the table.
pub(super) struct Changes {
    pub events: Vec<Event>,
    pub findings: Findings,
    /// The first bad event. Those after it are read only for the names of their tables, since it
    /// may be of a table that was not meant.
    pub failure: Option<Error>,
}

/// Finds the line of an event, for a message.
pub(super) struct Lines {
    chunk: Chunk,
    /// The record of each event.
    records: Vec<usize>,
}

impl Lines {
    pub fn of_event(&self, event: usize) -> usize {
        self.chunk.record(self.records[event]).line()
    }
}

impl Reader {
    pub fn new(options: Arc<Options>, known_types: Vec<Field>) -> Self {
        Self { options, known_types, schemas: Mutex::default() }
    }

    /// Fails only if the piece is not JSON.
    pub fn read(&self, Piece { bytes, place }: Piece, path: &str) -> Result<(Changes, Lines)> {
        let mut schemas = self.schemas.lock().clone();
        let chunk = embedded::parse(Piece { bytes: schemas.abridge(bytes), place }, path);
        let hint = "mend that line, or remove it if the connector has sent its event again";
        let chunk = chunk.map_err(|error| error.with_hint(hint.to_owned()))?;
        let mut pass = Pass {
            options: &self.options,
            place,
            images: Images::new(&self.options, &self.known_types),
            tables: Vec::new(),
            last_table: None,
            findings: Findings::default(),
        };
        let mut events = Vec::with_capacity(chunk.rows());
        let mut records = Vec::with_capacity(chunk.rows());
        let mut failure = None;
        for index in 0..chunk.rows() {
            let record = chunk.record(index);
            let payload = Payload::of(record);
            let schema = payload.schema.and_then(|schema| schemas.number_of(schema));
            match pass.event(payload.value, schema.map(|number| schemas.get(number))) {
                Ok(None) => {}
                Ok(Some(event)) => {
                    events.push(event);
                    records.push(index);
                }
                Err(error) => {
                    _ = failure.get_or_insert_with(|| at_line(&error, path, record.line()))
                }
            }
        }
        *self.schemas.lock() = schemas.into_remembered();
        Ok((Changes { events, findings: pass.finish(), failure }, Lines { chunk, records }))
    }
}

/// The reading of one piece, while it is under way.
struct Pass<'a> {
    options: &'a Options,
    place: Place,
    images: Images<'a>,
    tables: Vec<SeenTable>,
    /// That of the last event, which the next one most likely shares.
    last_table: Option<LastTable<'a>>,
    findings: Findings,
}

struct SeenTable {
    name: TableName<'static>,
    is_wanted: bool,
}

struct LastTable<'a> {
    members: TableMembers<'a>,
    is_wanted: bool,
}

impl<'a> Pass<'a> {
    /// `None` if the record changes nothing in the table that is read.
    #[inline(always)]
    fn event(&mut self, payload: Value<'a>, schema: Option<&Arc<Schema>>) -> Result<Option<Event>> {
        let topic = schema.and_then(|schema| schema.topic.as_deref());
        let mut record = Record::default();
        let op = match record.read(payload, self.options.is_unwrapped || topic.is_some())? {
            Role::Change(op) => op,
            Role::Tombstone => {
                self.findings.tombstone_line.get_or_insert_with(|| payload.line());
                return Ok(None);
            }
            Role::Other => return Ok(None),
        };
        let tells_of_deletes = record.deleted.is_some() || op == Op::Delete;
        self.findings.tells_of_deletes |= tells_of_deletes;
        if !self.is_of_wanted_table(&record.source, topic)? {
            return Ok(None);
        }
        self.findings.has_unwrapped_rows |= record.is_unwrapped;
        let action = match op {
            Op::Truncate if self.options.tables.len() > 1 => {
                let cause = format!(
                    "only one of the tables is truncated: `{}`",
                    record.source.table().table
                );
                let hint = "read each by itself, and join them with UNION ALL".to_owned();
                return Err(Error::value(cause).with_hint(hint));
            }
            Op::Truncate => Action::Truncate,
            _ => self.row_change(op, &record, payload, schema)?,
        };
        Ok(Some(Event { position: record.position(op), action }))
    }

    /// The `topic` of its schema names the table of an event whose `source` does not.
    #[inline(always)]
    fn is_of_wanted_table(&mut self, source: &Source<'a>, topic: Option<&str>) -> Result<bool> {
        if let Some(last) = self.last_table.as_ref().filter(|_| topic.is_none())
            && source.spells_its_table_as(&last.members)
        {
            return Ok(last.is_wanted);
        }
        match (source.table(), topic) {
            (table, Some(topic)) if table.table.is_empty() => {
                self.is_wanted(&TableName::of_topic(topic))
            }
            (table, _) => {
                let is_wanted = self.is_wanted(&table)?;
                self.last_table = Some(LastTable { members: source.table_members(), is_wanted });
                Ok(is_wanted)
            }
        }
    }

    fn is_wanted(&mut self, table: &TableName) -> Result<bool> {
        let wanted = &self.options.tables;
        if table.table.is_empty() {
            if wanted.is_empty() {
                return Ok(true);
            }
            let hint = "leave `table` out, or have the connector add the field `table`".to_owned();
            return Err(Error::value("this event names no table").with_hint(hint));
        }
        if let Some(seen) = self.tables.iter().find(|seen| seen.name.is(table)) {
            return Ok(seen.is_wanted);
        }
        let is_wanted = wanted.is_empty() || wanted.iter().any(|name| table.is_called(name));
        self.tables.push(SeenTable { name: table.owned(), is_wanted });
        Ok(is_wanted)
    }

    #[inline(always)]
    fn row_change(
        &mut self,
        op: Op,
        record: &Record,
        payload: Value,
        schema: Option<&Arc<Schema>>,
    ) -> Result<Action> {
        let before_document = self.document(record.before)?;
        let after_document = self.document(record.after)?;
        let form =
            if record.is_unwrapped { Form::Unwrapped(schema) } else { Form::Enveloped(schema) };
        let before = image(record.before, before_document.as_deref(), form, payload);
        let after = image(record.after, after_document.as_deref(), form, payload);
        if op == Op::Delete {
            let before = before.ok_or_else(|| no_image("a delete has no `before`", record))?;
            let key =
                self.images.key(before).map_err(|column| no_key(before, "`before`", column))?;
            return Ok(Action::Delete { key });
        }
        let after = after.ok_or_else(|| no_image("an insert or update has no `after`", record))?;
        let row = self.images.row(after, before.map(|before| before.value))?;
        let key = self.images.key(after).map_err(|column| no_key(after, "`after`", column))?;
        let old_key = before.and_then(|before| self.images.key(before).ok());
        let old_key = old_key.filter(|old_key| *old_key != key);
        self.findings.has_rows = true;
        Ok(Action::Set { key, row, old_key, is_insert: op == Op::Create })
    }

    /// The parsed document, if `image` is a string.
    #[inline(always)]
    fn document(&self, image: Option<Value>) -> Result<Option<Box<Chunk>>> {
        match image {
            Some(string) if matches!(string.kind(), Kind::PlainString | Kind::EscapedString) => {
                parse_document(&string.text(), self.place).map(|chunk| Some(chunk.into()))
            }
            _ => Ok(None),
        }
    }

    fn finish(mut self) -> Findings {
        Findings {
            tables: self.tables.into_iter().map(|seen| seen.name).collect(),
            described: self.images.take_described(),
            shape: self.images.shape,
            ..self.findings
        }
    }
}

/// The image in `value`, or else in the `document` that was parsed from it.
#[inline(always)]
fn image<'a>(
    value: Option<Value<'a>>,
    document: Option<&'a Chunk>,
    form: Form<'a>,
    record: Value<'a>,
) -> Option<Image<'a>> {
    let image = match document {
        Some(document) => Image { value: document.record(0), form: Form::Document, record },
        None => Image { value: value?, form, record },
    };
    (image.value.kind() == Kind::Object).then_some(image)
}

fn no_image(cause: &str, record: &Record) -> Error {
    let hint = "MongoDB's connector sends whole documents with \
                capture.mode=change_streams_update_full_with_pre_image";
    Error::value(cause).with_hint(record.source.is_mongodb().then(|| hint.to_owned()))
}

/// `name` is that of the `image` in an envelope.
#[cold]
fn no_key(image: Image, name: &str, column: &str) -> Error {
    let name = if matches!(image.form, Form::Unwrapped(_)) { "the row" } else { name };
    let columns = Vec::from_iter(image.value.members().map(|(key, _)| key.text()));
    let others = columns.iter().map(|own| &**own).filter(|own| !same_name(own, column));
    Error::value(format!("{name} has no value for the key `{column}`")).suggesting(column, others)
}
