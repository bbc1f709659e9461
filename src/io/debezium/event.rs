//! One change of the table, and a batch of them as a followed log hands it on.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, AsArray};

use super::key::Key;
use super::placeholder::GAP;
use super::position::Position;
use crate::Result;
use crate::data::{Batch, Type, array_of, wire};
use crate::functions::json::Node;

/// The columns of a batch of events: the position, the key, the key before an update that changes
/// it, the row, and whether it is an insert. A delete has no row, and a truncate no key either.
pub(in crate::io) const EVENT_TYPES: [Type; 5] =
    [Type::Blob, Type::Varchar, Type::Varchar, Type::Varchar, Type::Boolean];

pub(super) struct Event {
    pub position: Position,
    pub action: Action,
}

pub(super) enum Action {
    Set { key: Key, row: Row, old_key: Option<Key>, is_insert: bool },
    Delete { key: Key },
    Truncate,
}

/// A JSON object whose values are decoded.
pub(super) struct Row {
    pub json: Box<str>,
    /// The names of the columns that have a [`GAP`], if any have. Rows tend to share them.
    pub gaps: Option<Gaps>,
}

/// A row with its gaps filled.
#[derive(PartialEq)]
pub(super) struct FullRow {
    pub json: Box<str>,
    /// The columns that no event has a value for. They are `null` in `json`.
    pub unknown: Vec<String>,
}

pub(super) type Gaps = Arc<Vec<String>>;

impl Row {
    /// From the JSON of another row.
    pub fn new(json: &str) -> Self {
        let mut gaps = Vec::new();
        if json.contains(GAP) {
            let members = Node::well_formed(json).members();
            gaps.extend(members.filter(|(_, it)| it.written() == GAP).map(|(name, _)| name.into()));
        }
        Self { json: json.into(), gaps: (!gaps.is_empty()).then(|| gaps.into()) }
    }

    /// Takes the `json` of a row with the same gaps into its own memory. If old rows were freed
    /// instead, new ones would be written all over the table, and each would miss the cache.
    #[inline(always)]
    pub fn overwrite(&mut self, json: &str) {
        let mut own = std::mem::take(&mut self.json).into_string();
        own.clear();
        own.reserve_exact(json.len());
        own.push_str(json);
        self.json = own.into_boxed_str();
    }

    pub fn has_gaps(&self) -> bool {
        self.gaps.is_some()
    }

    /// Its JSON, with `null` in each gap.
    pub fn known_values(&self) -> Cow<'_, str> {
        if !self.has_gaps() {
            return Cow::Borrowed(&self.json);
        }
        let members = Node::well_formed(&self.json).members();
        object(members.map(|(name, value)| (name, value.written()))).into()
    }
}

/// A JSON object of these `members` of a [`Node`], with `null` in each gap.
pub(super) fn object<'a>(members: impl Iterator<Item = (Cow<'a, str>, &'a str)>) -> String {
    let mut object = String::from("{");
    for (index, (name, value)) in members.enumerate() {
        if index > 0 {
            object.push(',');
        }
        match name {
            // It was written with no escape, so it needs none.
            Cow::Borrowed(name) => object.extend(["\"", name, "\""]),
            Cow::Owned(name) => object.push_str(&serde_json::Value::from(name).to_string()),
        }
        object.extend([":", if value == GAP { "null" } else { value }]);
    }
    object.push('}');
    object
}

impl Event {
    pub fn row(&self) -> Option<&Row> {
        if let Action::Set { row, .. } = &self.action { Some(row) } else { None }
    }

    pub fn key(&self) -> Option<&Key> {
        match &self.action {
            Action::Set { key, .. } | Action::Delete { key } => Some(key),
            Action::Truncate => None,
        }
    }

    fn old_key(&self) -> Option<&Key> {
        if let Action::Set { old_key, .. } = &self.action { old_key.as_ref() } else { None }
    }
}

pub(super) fn to_batch(events: &[Event]) -> Result<Batch> {
    let positions: Vec<_> =
        events.iter().map(|event| wire::pack(&event.position).map(Some)).collect::<Result<_>>()?;
    let is_insert = |event: &Event| matches!(event.action, Action::Set { is_insert: true, .. });
    let columns = vec![
        array_of(positions),
        array_of(events.iter().map(|event| event.key().map(Key::to_string))),
        array_of(events.iter().map(|event| event.old_key().map(Key::to_string))),
        array_of(events.iter().map(|event| event.row().map(|row| &*row.json))),
        array_of(events.iter().map(|event| Some(is_insert(event)))),
    ];
    Ok(Batch::new(columns, events.len()))
}

/// The events that [`to_batch`] was given.
pub(super) fn from_batch(batch: &Batch) -> impl Iterator<Item = Event> {
    let positions = batch.columns[0].as_binary_view();
    let [keys, old_keys, rows] = [1, 2, 3].map(|column| batch.columns[column].as_string_view());
    let inserts = batch.columns[4].as_boolean();
    (0..batch.rows).map(move |index| {
        let [key, old_key, row] =
            [keys, old_keys, rows].map(|texts| texts.is_valid(index).then(|| texts.value(index)));
        let action = match (key.map(Key::new), row) {
            (Some(key), Some(row)) => Action::Set {
                key,
                row: Row::new(row),
                old_key: old_key.map(Key::new),
                is_insert: inserts.value(index),
            },
            (Some(key), None) => Action::Delete { key },
            (None, _) => Action::Truncate,
        };
        Event { position: wire::unpack(positions.value(index)).unwrap_or_default(), action }
    })
}
