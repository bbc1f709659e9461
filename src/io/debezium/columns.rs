//! The columns of the table, and the conversion of its rows to them.
//!
//! A column's type is the user's, or else the one that holds what all schemas describe, or else the
//! one that the JSON reader infers from its values.

use std::ops::Range;
use std::sync::Arc;

use super::decimal::Digits;
use super::key::Key;
use super::logical::Unstated;
use crate::data::{Batch, Field, Foreign, Type, same_name, sql_string};
use crate::io::cutter::PIECE_BYTES;
use crate::io::json::embedded::RowFormat;
use crate::plan::Unsettled;
use crate::{Error, Result};

/// No decimal of 38 digits can gain a place, so a followed one of variable scale starts with these.
const FOLLOWED_SCALE: u32 = 18;

/// The type that a schema, and the values under it, call for.
#[derive(Clone)]
pub(super) struct Described {
    pub name: String,
    /// The narrowest that will do.
    pub ty: Type,
    pub unstated: Unstated,
    /// Where it is called for.
    pub line: usize,
}

impl Described {
    /// Its type, with all the digits that the schema leaves open.
    pub fn roomy_type(&self, is_followed: bool) -> Type {
        let wants_places = is_followed && self.unstated == Unstated::PrecisionAndScale;
        match self.unstated {
            Unstated::Nothing => self.ty.clone(),
            _ => with_room(&self.ty, if wants_places { FOLLOWED_SCALE } else { 0 }),
        }
    }

    /// Whether it has numbers that only text can hold.
    pub fn has_long_numbers(&self) -> bool {
        self.unstated != Unstated::Nothing
            && *self.ty.element().unwrap_or(&self.ty) == Type::Varchar
    }

    /// The error for a column that has the type `own`, which does not go with this one.
    pub fn conflict_with(&self, own: &Type) -> Error {
        let Self { name, ty, .. } = self;
        let both = wider(own, ty).unwrap_or(Type::Varchar);
        let hint = format!(
            "give it a type that holds both, as in types => {{{}: {}}}",
            sql_string(name),
            sql_string(&suggestion(&both))
        );
        Error::value(format!("column `{name}` changes from {own} to {ty}")).with_hint(hint)
    }
}

/// A type for `types` that takes the values of `ty`. No wide decimal can be asked for.
fn suggestion(ty: &Type) -> String {
    match ty {
        Type::Foreign(Foreign::WideDecimal { .. }) => Type::Varchar.to_string(),
        Type::List(element) => format!("{}[]", suggestion(element)),
        _ => ty.to_string(),
    }
}

/// The widest decimal of the kind of `ty`, with at least so many `places` if they fit.
fn with_room(ty: &Type, places: u32) -> Type {
    if let Type::List(element) = ty {
        return Type::list(with_room(element, places));
    }
    let Some(digits) = Digits::of(ty) else { return ty.clone() };
    let precision = digits.most_precision();
    // The numbers may grow as well, so the places take only half of what is spare.
    let spare = precision - digits.precision();
    let scale = places.clamp(digits.scale, digits.scale + spare / 2);
    Digits { whole: precision - scale, scale }.ty()
}

/// The type that holds the values of both, if there is one.
pub(super) fn wider(a: &Type, b: &Type) -> Option<Type> {
    let holds = |wide: &Type, narrow: &Type| match wide {
        Type::Varchar => true,
        Type::Double => narrow.nearest().is_numeric(),
        Type::Timestamp => *narrow == Type::Date,
        Type::Foreign(foreign) if foreign.counts_nanos() => *narrow == wide.nearest(),
        _ => false,
    };
    match (a, b) {
        _ if a == b || holds(a, b) => Some(a.clone()),
        _ if holds(b, a) => Some(b.clone()),
        (Type::List(a), Type::List(b)) => wider(a, b).map(Type::list),
        _ => Some(Digits::of(a)?.max(Digits::of(b)?).ty()),
    }
}

pub(super) struct Columns {
    pub format: RowFormat,
    /// The names of those whose values are cast to their type, which a schema or the user gave.
    pub declared: Vec<String>,
    /// The names of those that are text for want of a decimal that is long enough.
    pub long_numbers: Vec<String>,
    /// The first path of the log, for messages.
    pub path: String,
}

impl Columns {
    pub fn fields(&self) -> &[Field] {
        self.format.fields()
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.fields().iter().position(|field| same_name(&field.name, name))
    }

    pub fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        let name = self.long_numbers.iter().find(|name| *name == self.format.key(column))?;
        Some(Arc::new(Unsettled {
            path: self.path.clone(),
            column: name.clone(),
            cause: "it has numbers that no decimal of 76 digits holds".to_owned(),
            remedy: format!("types => {{{}: 'DOUBLE'}} rounds them", sql_string(name)),
            ..Unsettled::default()
        }))
    }

    /// These `columns` of `rows`, which are about as long as one of the [`pieces`].
    pub fn batch(&self, rows: &[impl AsRef<str>], columns: &[usize]) -> Result<Batch> {
        self.format.batch(rows, columns).map_err(|bad| {
            let hint = "give the column another type with `types`".to_owned();
            Error::file(&self.path, bad.complaint).with_hint(hint)
        })
    }
}

/// Cuts `rows` into runs that are parsed at once, of up to `most_rows` each.
pub(super) fn pieces(rows: &[impl AsRef<str>], most_rows: usize) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut bytes = 0;
    for (index, row) in rows.iter().enumerate() {
        bytes += row.as_ref().len();
        let end = index + 1;
        if bytes >= PIECE_BYTES || end - start >= most_rows || end == rows.len() {
            pieces.push(start..end);
            start = end;
            bytes = 0;
        }
    }
    pieces
}

/// The error for a query that reads `column`, whose value in the row of `key` no event gives.
pub(super) fn unknown_value(column: &str, key: &Key, path: &str) -> Error {
    let cause = format!(
        "column `{column}` is unavailable for the key {key}: an event calls it unchanged, and no \
         earlier one is known to have its value"
    );
    let hint = "add the log's snapshot, leave the column out, or read such values as NULL with \
                unavailable => 'null'";
    Error::file(path, cause).with_hint(hint.to_owned())
}
