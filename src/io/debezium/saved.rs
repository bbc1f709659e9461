//! The rows of a followed log in a checkpoint.
//!
//! The table has a row for each version, by key and with the latest first, and one with no key for
//! the latest truncate. Format 1 has only `key` and `row`.

use arrow::array::{AsArray, RecordBatch, StringViewArray};
use arrow::datatypes::Int64Type;

use super::event::Row;
use super::growing::ChangeLog;
use super::history::{History, Version};
use super::key::{Key, push_part};
use super::position::{Link, Position};
use super::rows::KeyedRows;
use crate::data::{array_of, same_name, wire};
use crate::functions::json::Node;
use crate::{Error, Result};

fn damaged() -> Error {
    Error::file("the checkpoint", "the rows of its change log are damaged")
}

impl KeyedRows {
    pub fn save(&self) -> Result<RecordBatch> {
        let truncate = self.truncated().map(|position| Version { position, row: None, link: None });
        let mut keys = Vec::new();
        let mut versions = Vec::new();
        for (key, history) in self.histories_by_key() {
            keys.extend(history.versions().map(|_| Some(key.to_string())));
            versions.extend(history.versions());
        }
        keys.extend(truncate.iter().map(|_| None));
        versions.extend(&truncate);
        let positions = versions.iter().map(|version| wire::pack(&version.position).map(Some));
        let rows = versions.iter().map(|version| version.row.as_ref().map(|row| &*row.json));
        let links =
            versions.iter().map(|version| version.link.map(|link| link.get().cast_signed()));
        Ok(RecordBatch::try_from_iter([
            ("key", array_of(keys)),
            ("row", array_of(rows)),
            ("position", array_of(positions.collect::<Result<Vec<_>>>()?)),
            ("link", array_of(links)),
        ])?)
    }

    pub fn load(saved: &RecordBatch, log: &ChangeLog) -> Result<Self> {
        let column = |name| saved.column_by_name(name);
        let texts = |name| column(name).and_then(|it| it.as_string_view_opt()).ok_or_else(damaged);
        let rows = texts("row")?;
        let Some(positions) = column("position") else { return load_bare_rows(rows, log) };
        let positions = positions.as_binary_view_opt().ok_or_else(damaged)?;
        let links = column("link").and_then(|it| it.as_primitive_opt::<Int64Type>());
        let links = links.ok_or_else(damaged)?;

        let mut loaded = Self::default();
        let mut truncated = None;
        let mut versions = Vec::new();
        let mut keys = texts("key")?.iter().peekable();
        for ((row, position), link) in rows.iter().zip(positions).zip(links) {
            let position = wire::unpack(position.ok_or_else(damaged)?).map_err(|_| damaged())?;
            let Some(key) = keys.next().flatten() else {
                truncated = Some(position);
                continue;
            };
            let link = link.and_then(|link| Link::new(link.cast_unsigned()));
            versions.push(Version { position, row: row.map(checked).transpose()?, link });
            if keys.peek() != Some(&Some(key)) {
                loaded.restore(Key::new(key), History::new(std::mem::take(&mut versions)));
            }
        }
        loaded.resume_after(truncated);
        Ok(loaded)
    }
}

fn checked(json: &str) -> Result<Row> {
    (json.starts_with('{') && json.ends_with('}')).then(|| Row::new(json)).ok_or_else(damaged)
}

/// Rows with no position, which any new event of their key replaces. Their keys are made again,
/// since decimals were spelled in other ways.
fn load_bare_rows(rows: &StringViewArray, log: &ChangeLog) -> Result<KeyedRows> {
    let mut loaded = KeyedRows::default();
    for json in rows.iter().flatten() {
        let row = checked(json)?;
        let mut key = String::new();
        for column in &log.options.key {
            let mut members = Node::well_formed(json).members();
            let (_, value) =
                members.find(|(name, _)| same_name(name, column)).ok_or_else(damaged)?;
            let field = log.coarse_types.iter().find(|field| same_name(&field.name, column));
            push_part(value, field.map(|field| &field.ty), &mut key);
        }
        let version = Version { position: Position::default(), row: Some(row), link: None };
        loaded.restore(Key::new(&key), History::new(vec![version]));
    }
    Ok(loaded)
}
