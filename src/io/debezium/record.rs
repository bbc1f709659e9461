//! Tells what a record of the log is, and finds its parts.
//!
//! A change comes in an envelope, as `{"op":"c","before":null,"after":{"id":1},"source":{…}}`, or
//! unwrapped by the `ExtractNewRecordState` transform, as `{"id":1,"__op":"c","__lsn":24}`. Either
//! may be the `payload` beside a `schema`.

use super::position::{Phase, Position};
use super::source::{Source, Time, small_number};
use crate::error::quoted;
use crate::io::json::embedded::{Kind, Value};
use crate::{Error, Result};

/// The members of the mark that begins or ends a transaction.
const TRANSACTION_MEMBERS: [&str; 7] =
    ["status", "id", "event_count", "data_collections", "ts_ms", "ts_us", "ts_ns"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Op {
    /// A row of a snapshot.
    Read,
    Create,
    Update,
    Delete,
    Truncate,
}

pub(super) enum Role {
    Change(Op),
    /// The `null` that follows a delete, or that takes its place among unwrapped rows.
    Tombstone,
    /// A heartbeat, a transaction's mark, a logical message, or a change of the schema.
    Other,
}

#[derive(Default)]
pub(super) struct Record<'a> {
    pub before: Option<Value<'a>>,
    pub after: Option<Value<'a>>,
    pub source: Source<'a>,
    /// Whether its row is the record itself, which may have metadata among its columns.
    pub is_unwrapped: bool,
    /// The `__deleted` of such a row.
    pub deleted: Option<Value<'a>>,
    op: Option<Value<'a>>,
    sent_at: Time<'a>,
    total_order: Option<Value<'a>>,
}

/// A record without Kafka Connect's wrapper, if it has one.
pub(super) struct Payload<'a> {
    pub value: Value<'a>,
    pub schema: Option<Value<'a>>,
}

impl<'a> Payload<'a> {
    #[inline(always)]
    pub fn of(record: Value<'a>) -> Self {
        let bare = Self { value: record, schema: None };
        if record.kind() != Kind::Object || ends_with_metadata(record) {
            return bare;
        }
        let mut payload = None;
        let mut schema = None;
        let mut has_others = false;
        for (key, value) in record.members() {
            match key.bytes() {
                b"payload" => payload = Some(value),
                b"schema" => schema = Some(value),
                b"op" | b"before" | b"after" => return bare,
                name if is_metadata(name) => return bare,
                _ => has_others = true,
            }
        }
        // An unwrapped row may have a column of that name.
        let is_wrapped = |payload: &Value| !has_others || member(*payload, "op").is_some();
        payload.filter(is_wrapped).map_or(bare, |value| Self { value, schema })
    }
}

/// The member `name` of `object`, unless it is `null`.
fn member<'a>(object: Value<'a>, name: &str) -> Option<Value<'a>> {
    let mut members = object.members().filter(|_| object.kind() == Kind::Object);
    let found = members.find(|(key, _)| key.bytes() == name.as_bytes());
    found.map(|(_, value)| value).filter(|value| value.kind() != Kind::Null)
}

/// Whether the transform has added the member `name`. A column may start with `__` too.
#[inline(always)]
pub(super) fn is_metadata(name: &[u8]) -> bool {
    name.strip_prefix(b"__").is_some_and(is_field_of_envelope)
}

/// Whether the transform can add `name` to a row, after `__`.
#[inline(always)]
fn is_field_of_envelope(name: &[u8]) -> bool {
    match name {
        b"op" | b"deleted" | b"version" | b"connector" | b"total_order" => true,
        b"txId" | b"xmin" | b"gtid" | b"thread" | b"query" | b"data_collection_order" => true,
        b"lcr_position" | b"redo_thread" | b"user_name" | b"row_id" => true,
        b"rs" | b"lsid" | b"txnNumber" | b"wallTime" => true,
        _ if name.starts_with(b"source_") || name.starts_with(b"transaction_") => true,
        _ => Source::default().slot(name).is_some(),
    }
}

/// Whether a glance shows that `record` is an unwrapped row: the transform puts its metadata last.
#[inline(always)]
fn ends_with_metadata(record: Value) -> bool {
    record.last_key().is_some_and(|key| is_metadata(key.bytes()))
}

impl<'a> Record<'a> {
    /// Finds the parts of `payload`. With `may_be_a_row`, it needs no metadata to be one.
    #[inline(always)]
    pub fn read(&mut self, payload: Value<'a>, may_be_a_row: bool) -> Result<Role> {
        match payload.kind() {
            Kind::Object => {}
            Kind::Null => return Ok(Role::Tombstone),
            _ => return Err(Error::value("this is no Debezium event, as it is no object")),
        }
        if ends_with_metadata(payload) {
            return self.read_unwrapped(payload);
        }
        let has_metadata = self.read_envelope(payload);
        let has_an_envelope = self.op.is_some() && (!may_be_a_row || has_source(payload));
        if has_metadata {
            *self = Self::default();
            return self.read_unwrapped(payload);
        }
        if has_an_envelope {
            return self.role();
        }
        self.read_with_no_op(payload, may_be_a_row)
    }

    fn read_with_no_op(&mut self, payload: Value<'a>, may_be_a_row: bool) -> Result<Role> {
        if is_heartbeat(payload) || is_transaction_mark(payload) {
            return Ok(Role::Other);
        }
        if is_schema_change(payload) {
            // A snapshot starts with a DROP of each table, which nobody ran.
            let is_truncate = removes_all_rows(payload)
                && self.source.phase() == Phase::Streaming
                && !self.source.table().table.is_empty();
            return Ok(if is_truncate { Role::Change(Op::Truncate) } else { Role::Other });
        }
        if may_be_a_row {
            *self = Self::default();
            return self.read_unwrapped(payload);
        }
        let hint = "if the records are rows with no envelope, say so with unwrapped => true";
        Err(Error::value("this is no Debezium event, as it has no `op`, `__op` or `__deleted`")
            .with_hint(hint.to_owned()))
    }

    /// Takes `payload` for an envelope. Tells whether it met the metadata of an unwrapped row.
    #[inline(always)]
    fn read_envelope(&mut self, payload: Value<'a>) -> bool {
        for (key, value) in payload.members() {
            match key.bytes() {
                name if is_metadata(name) => return true,
                _ if value.kind() == Kind::Null => {}
                b"op" => self.op = Some(value),
                // MongoDB's connector used to name the document of a delete in `filter`.
                b"before" | b"filter" => self.before = Some(value),
                b"after" => self.after = Some(value),
                b"source" if value.kind() == Kind::Object => {
                    for (key, value) in value.members() {
                        self.source.set(key.bytes(), value);
                    }
                }
                b"transaction" => self.total_order = member(value, "total_order"),
                name => self.set_sent_at(name, value),
            }
        }
        false
    }

    #[inline(always)]
    fn set_sent_at(&mut self, name: &[u8], value: Value<'a>) {
        if let Some(slot) = self.sent_at.slot(name) {
            *slot = Some(value);
        }
    }

    /// The record must be as new.
    fn read_unwrapped(&mut self, row: Value<'a>) -> Result<Role> {
        self.is_unwrapped = true;
        for (key, value) in row.members() {
            match key.bytes().strip_prefix(b"__") {
                None => {}
                Some(_) if value.kind() == Kind::Null => {}
                Some(b"op") => self.op = Some(value),
                Some(b"deleted") => self.deleted = Some(value),
                Some(b"total_order" | b"transaction_total_order") => self.total_order = Some(value),
                Some(name @ (b"ts_ms" | b"ts_us" | b"ts_ns")) => self.set_sent_at(name, value),
                Some(name) => self.source.set(name.strip_prefix(b"source_").unwrap_or(name), value),
            }
        }
        let is_deleted = match self.deleted.map(Value::bytes) {
            None | Some(b"false") => false,
            Some(b"true") => true,
            Some(other) => {
                let cause = format!("`__deleted` is {}, and not true or false", shown(other));
                return Err(Error::value(cause));
            }
        };
        let role = match self.role()? {
            Role::Change(Op::Read | Op::Create | Op::Update) if is_deleted => {
                Role::Change(Op::Delete)
            }
            role => role,
        };
        match role {
            Role::Change(Op::Delete) => self.before = Some(row),
            _ => self.after = Some(row),
        }
        Ok(role)
    }

    #[inline(always)]
    fn role(&self) -> Result<Role> {
        Ok(Role::Change(match self.op.map(Value::bytes) {
            Some(b"r") => Op::Read,
            Some(b"c") => Op::Create,
            Some(b"u") | None => Op::Update,
            Some(b"d") => Op::Delete,
            Some(b"t") => Op::Truncate,
            Some(b"m") => return Ok(Role::Other),
            Some(other) => {
                let cause = format!("the op {} is none of c, r, u, d, t and m", shown(other));
                return Err(Error::value(cause));
            }
        }))
    }

    #[inline(always)]
    pub fn position(&self, op: Op) -> Position {
        let mut position = self.source.position();
        position.sent_at = self.sent_at.nanos();
        position.total_order = small_number(self.total_order);
        if op == Op::Read && position.phase == Phase::Streaming {
            position.phase = Phase::Snapshot;
        }
        position
    }
}

fn shown(text: &[u8]) -> String {
    quoted(&String::from_utf8_lossy(text))
}

fn has_source(payload: Value) -> bool {
    member(payload, "source").is_some_and(|source| source.kind() == Kind::Object)
}

fn has_only(payload: Value, names: &[&str]) -> bool {
    payload.members().all(|(key, _)| names.contains(&&*key.text()))
}

/// As in `{"ts_ms":1700000000000}`.
fn is_heartbeat(payload: Value) -> bool {
    member(payload, "ts_ms").is_some() && has_only(payload, &["ts_ms", "ts_us", "ts_ns"])
}

/// As in `{"status":"BEGIN","id":"571:53195829","event_count":null,"data_collections":null}`.
fn is_transaction_mark(payload: Value) -> bool {
    let status = member(payload, "status").map(Value::text);
    matches!(status.as_deref(), Some("BEGIN" | "END")) && has_only(payload, &TRANSACTION_MEMBERS)
}

/// As in `{"source":{…},"databaseName":"shop","ddl":"ALTER TABLE …","tableChanges":[…]}`.
fn is_schema_change(payload: Value) -> bool {
    let has = |name| member(payload, name).is_some();
    (has("ddl") || has("tableChanges")) && (has_source(payload) || has("databaseName"))
}

/// Whether a change of the schema truncates or drops its table. By default a connector sends no
/// other sign of that.
fn removes_all_rows(schema_change: Value) -> bool {
    let ddl = member(schema_change, "ddl").map(Value::text).unwrap_or_default();
    let mut words = ddl.split_whitespace().map(str::to_ascii_uppercase);
    match words.next().as_deref() {
        Some("TRUNCATE") => true,
        Some("DROP") => words.next().as_deref() == Some("TABLE"),
        _ => false,
    }
}
