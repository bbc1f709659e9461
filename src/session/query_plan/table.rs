//! A table as a plan saw it, and how one that has since changed is held to that.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use foldhash::{HashMap, HashSet};

use crate::data::interchange::export_schema;
use crate::data::{Field, Type};
use crate::plan::{Setting, SettingValue, TableSource};
use crate::sql::Relation;
use crate::{Error, Result};

/// A table or a file that a [`QueryPlan`](crate::QueryPlan) names.
#[derive(Clone, Debug)]
pub struct PlannedTable {
    pub(super) name: String,
    pub(super) fields: Arc<[Field]>,
    pub(super) columns: Vec<String>,
}

impl PlannedTable {
    /// Its name in the session, or its path as the query has it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// All its columns.
    pub fn schema(&self) -> SchemaRef {
        export_schema(&self.fields, "UTC")
    }

    /// The columns whose values the query reads, in the table's order. `count(*)` reads none.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Each planned field, with the position of its namesake among `actual`.
    fn matched<'a>(&'a self, actual: &[Field]) -> impl Iterator<Item = (&'a Field, Option<usize>)> {
        let names = actual.iter().map(|field| field.name.to_ascii_lowercase());
        let positions: HashMap<String, usize> = names.zip(0..).collect();
        self.fields
            .iter()
            .map(move |own| (own, positions.get(&own.name.to_ascii_lowercase()).copied()))
    }

    /// `options`, and the planned types of the columns that the reader of `source` is to be held to.
    /// `None` if it gives them anyway.
    ///
    /// A reader may have learned to read more since the plan was made, so text stays text, and a
    /// column whose type is now open takes the planned one. With `is_strict`, all columns do.
    pub(in crate::session) fn with_planned_types(
        &self,
        options: &[Setting],
        source: &dyn TableSource,
        is_strict: bool,
    ) -> Option<Vec<Setting>> {
        let mut types = Vec::new();
        for (planned, position) in self.matched(source.fields()) {
            let Some(position) = position else { continue };
            let Field { name, ty } = &source.fields()[position];
            let is_held =
                is_strict || planned.ty == Type::Varchar || planned.ty == ty.null_as(&Type::Json);
            let is_open = source.unsettled(position).is_some_and(|why| !why.has_many_keys);
            if is_open || is_held && *ty != planned.ty {
                types.push(Field::new(name, planned.ty.clone()));
            }
        }
        if types.is_empty() {
            return None;
        }
        let mut merged = Vec::new();
        for option in options {
            match &option.value {
                SettingValue::Types(given) => types.extend_from_slice(given),
                _ => merged.push(option.clone()),
            }
        }
        merged.push(types_setting(types));
        Some(merged)
    }

    /// `source` with the planned columns alone. One that is not read may be missing.
    pub(in crate::session) fn relation(&self, source: Arc<dyn TableSource>) -> Result<Relation> {
        if source.fields() == &*self.fields {
            return Ok(Relation::Table(source));
        }
        let read = HashSet::from_iter(&self.columns);
        let mut shown = Vec::new();
        for (planned @ Field { name, ty }, position) in self.matched(source.fields()) {
            match position.map(|position| (position, &source.fields()[position].ty)) {
                Some((position, actual)) if holds(ty, actual) => {
                    shown.push((planned.clone(), position))
                }
                _ if !read.contains(name) => {}
                found => return Err(self.changed(planned, found.map(|(_, actual)| actual))),
            }
        }
        Ok(Relation::Recast(source, shown))
    }

    /// Fails if a column that is read has another type in `now`, the same file as a later plan has it.
    pub(super) fn check_against(&self, now: &Self) -> Result<()> {
        let read = HashSet::from_iter(&self.columns);
        for (planned, position) in
            self.matched(&now.fields).filter(|(own, _)| read.contains(&own.name))
        {
            let actual = position.map(|position| &now.fields[position].ty);
            if actual != Some(&planned.ty) {
                return Err(self
                    .changed(planned, actual)
                    .with_hint("give its `types`, or plan it again".to_owned()));
            }
        }
        Ok(())
    }

    fn changed(&self, Field { name, ty }: &Field, actual: Option<&Type>) -> Error {
        let reads = format!("the plan reads `{name}` of `{}`", self.name);
        match actual {
            Some(actual) => Error::types(format!("{reads} as {ty}, but it is {actual}")),
            None => Error::name(format!("{reads}, which has no such column")),
        }
    }
}

fn types_setting(types: Vec<Field>) -> Setting {
    Setting { name: "types".to_owned(), value: SettingValue::Types(types), span: None }
}

/// Whether a cast to `planned` keeps each value of `actual`, or else fails.
fn holds(planned: &Type, actual: &Type) -> bool {
    /// A DOUBLE keeps so many digits.
    const DOUBLE_DIGITS: u8 = 15;
    match (planned, actual, actual.as_decimal()) {
        (Type::Double, _, Some((digits, _))) => digits <= DOUBLE_DIGITS,
        (_, _, Some((_, scale))) => planned.as_decimal().is_some_and(|(_, kept)| kept >= scale),
        (Type::List(planned), Type::List(actual), _) => holds(planned, actual),
        (_, Type::Null, _) | (Type::Double, Type::Float, _) | (Type::Timestamp, Type::Date, _) => {
            true
        }
        _ => planned == actual,
    }
}
