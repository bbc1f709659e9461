//! Why a column of JSON is unsettled. Its strings are meant as text, unless most are dates.

use std::sync::Arc;

use super::inference::Inference;
use super::schema::{Form, Object, Schema};
use super::shape::{Doubt, Outline, Shape};
use crate::data::sql_identifier;
use crate::error::quoted;
use crate::io::csv::format_of;
use crate::plan::{Unsettled, UnsettledList};

/// Finds the unsettled values at any depth of a table.
pub(super) struct Doubts<'a> {
    pub path: &'a str,
    pub inference: &'a Inference,
}

impl Doubts<'_> {
    /// For each column of `schema`, which was made from records of this `shape`.
    pub fn of_columns(&self, schema: &Schema, shape: &Shape) -> UnsettledList {
        match schema.has_records {
            true => self.of_members(&schema.columns, shape, ""),
            false => vec![self.of(&schema.columns.forms[0], shape, &schema.fields[0].name)],
        }
    }

    fn of_members(&self, object: &Object, shape: &Shape, prefix: &str) -> UnsettledList {
        let shapes: foldhash::HashMap<&str, &Shape> = shape.members().collect();
        let member = |((key, name), form): ((&str, String), &Form)| {
            self.of(form, shapes.get(key)?, &format!("{prefix}{}", sql_identifier(&name)))
        };
        object.keys.iter().zip(object.names()).zip(&object.forms).map(member).collect()
    }

    /// For the values of this `form` and `shape`, one of which the SQL `value` gives.
    fn of(&self, form: &Form, shape: &Shape, value: &str) -> Option<Arc<Unsettled>> {
        match (form, shape.outline()) {
            (Form::Inferred(_), _) => Some(Arc::new(shape.doubt()?.explained(self.path, value))),
            (Form::ManyKeys, _) => Some(Arc::new(Doubt::ManyKeys.explained(self.path, value))),
            (Form::List(form), Outline::Array(element)) => {
                self.of(form, element?, &format!("{value}[1]"))
            }
            (Form::Map(form), _) => {
                self.of(form, &shape.all_values(self.inference), &format!("map_values({value})[1]"))
            }
            (Form::Object(object), _) => {
                let unsettled = self.of_members(object, shape, &format!("{value}."));
                let named = object.names().into_iter().zip(unsettled);
                Unsettled::of_struct(named.filter_map(|(name, it)| Some((name, it?))).collect())
            }
            _ => None,
        }
    }
}

impl Doubt<'_> {
    /// `name` is SQL for one of the values.
    fn explained(self, path: &str, name: &str) -> Unsettled {
        let tried = |ty: &str| format!("TRY_CAST({name} AS {ty}) makes the other values NULL");
        let (cause, reading) = match self {
            Self::MixedNumbers(Some(word)) => {
                (format!("it has {word} among numbers"), tried("DOUBLE"))
            }
            Self::MixedNumbers(None) => {
                ("no one type holds all its numbers".to_owned(), tried("DOUBLE"))
            }
            Self::WordAmongDates(word) => {
                (format!("it has {word} among dates"), tried("TIMESTAMP"))
            }
            Self::SpelledDates(date) => (
                format!("dates like {} are not in ISO 8601", quoted(date)),
                format!(
                    "try_strptime({name}, '{}') reads them, if that is their format",
                    format_of(date)
                ),
            ),
            Self::ManyKeys => (
                "it has too many keys for each to have a type here".to_owned(),
                format!("a cast gives a member one, as in {name}['key']::DOUBLE"),
            ),
            Self::MixedTimestamps => (
                "no one type holds its timestamps, with their offsets, digits and years".to_owned(),
                format!("{name}::TIMESTAMPTZ reads them to the microsecond"),
            ),
        };
        Unsettled {
            path: path.to_owned(),
            column: name.replace('"', ""),
            cause,
            remedy: format!("{reading}, and {name}::VARCHAR means text"),
            is_of_respelled_dates: matches!(self, Self::SpelledDates(_)),
            has_many_keys: matches!(self, Self::ManyKeys),
            members: Vec::new(),
        }
    }
}
