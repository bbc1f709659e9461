//! Adds up what the pieces of a log have shown besides their events: which tables it has, whether
//! its deletes can be told, and what its columns are.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::at_line;
use super::columns::{Columns, Described, wider};
use super::logical::Unstated;
use super::options::Options;
use super::tables::{TableName, Tables};
use crate::data::{Field, same_name};
use crate::functions::Environment;
use crate::io::json::embedded::{RowFormat, RowShape};
use crate::{Error, Result};

/// What one piece has shown.
#[derive(Default)]
pub(super) struct Findings {
    /// All that it has events of, whether or not they are wanted.
    pub tables: Vec<TableName<'static>>,
    pub described: Vec<Described>,
    pub shape: RowShape,
    pub has_rows: bool,
    pub has_unwrapped_rows: bool,
    /// Whether it has a delete, or a row that says that it is none.
    pub tells_of_deletes: bool,
    /// That of the first tombstone.
    pub tombstone_line: Option<usize>,
}

/// What it takes to tell whether a log describes one table in full. A checkpoint keeps it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Contents {
    pub tables: Tables,
    has_unwrapped_rows: bool,
    tells_of_deletes: bool,
    first_tombstone: Option<Line>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Line {
    path: String,
    number: usize,
}

impl Contents {
    pub fn add(&mut self, findings: &Findings, path: &str) {
        findings.tables.iter().for_each(|table| self.tables.add(table.clone()));
        self.has_unwrapped_rows |= findings.has_unwrapped_rows;
        self.tells_of_deletes |= findings.tells_of_deletes;
        if let Some(number) = findings.tombstone_line {
            self.first_tombstone.get_or_insert_with(|| Line { path: path.to_owned(), number });
        }
    }

    /// Fails if the events are of several tables, or if deletes have been lost from them.
    pub fn check(&self, options: &Options, path: &str) -> Result<()> {
        self.tables.check_unambiguous(&options.tables, path)?;
        match &self.first_tombstone {
            Some(Line { path, number }) if self.has_unwrapped_rows && !self.tells_of_deletes => {
                let hint = "have the transform keep the keys of deleted rows, with \
                            delete.tombstone.handling.mode=rewrite";
                let error = Error::value("a row is deleted, but this tombstone does not say which");
                Err(at_line(&error.with_hint(hint.to_owned()), path, *number))
            }
            _ => Ok(()),
        }
    }
}

/// The [`Columns`] of a followed log in a checkpoint.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedColumns {
    /// Format 1 has them beside the facts.
    #[serde(default)]
    pub fields: Vec<Field>,
    keys: Vec<String>,
    declared: Vec<String>,
    #[serde(default)]
    long_numbers: Vec<String>,
    #[serde(default)]
    pub path: String,
}

impl SavedColumns {
    pub fn of(columns: &Columns) -> Self {
        Self {
            fields: columns.fields().to_vec(),
            keys: columns.format.all_keys(),
            declared: columns.declared.clone(),
            long_numbers: columns.long_numbers.clone(),
            path: columns.path.clone(),
        }
    }
}

/// A log whose columns are being worked out.
#[derive(Clone, Default)]
pub(super) struct Survey {
    pub contents: Contents,
    pub has_rows: bool,
    shape: RowShape,
    described: Vec<Described>,
    /// The place of each name in `described`.
    places: HashMap<String, usize>,
    /// The columns that no one type holds, each with the error for a query that reads it.
    pub conflicts: HashMap<String, Error>,
}

impl Survey {
    /// One that gives the `saved` columns again.
    pub fn restored(saved: &SavedColumns, contents: Contents, options: &Options) -> Result<Self> {
        let shape = RowShape::of_columns(&saved.fields, &saved.keys)?;
        let mut survey = Self { contents, has_rows: true, shape, ..Self::default() };
        let is_among = |names: &[String], name: &str| names.iter().any(|it| same_name(it, name));
        for Field { name, ty } in &saved.fields {
            if is_among(&saved.declared, name) && !options.gives_a_type_for(name) {
                let is_long = is_among(&saved.long_numbers, name);
                let unstated = if is_long { Unstated::Precision } else { Unstated::Nothing };
                let column = Described { name: name.clone(), ty: ty.clone(), unstated, line: 0 };
                survey.describe(column, &saved.path);
            }
        }
        Ok(survey)
    }

    /// `findings` are of the file at `path`, which has the number `file`.
    pub fn add(&mut self, findings: Findings, options: &Options, path: &str, file: usize) {
        self.contents.add(&findings, path);
        self.has_rows |= findings.has_rows;
        self.shape.merge(&findings.shape, file);
        for column in findings.described {
            if !options.gives_a_type_for(&column.name) {
                self.describe(column, path);
            }
        }
    }

    fn describe(&mut self, column: Described, path: &str) {
        let known = match self.places.entry(column.name.clone()) {
            Entry::Occupied(place) => &mut self.described[*place.get()],
            Entry::Vacant(place) => {
                place.insert(self.described.len());
                return self.described.push(column);
            }
        };
        match wider(&known.ty, &column.ty) {
            Some(ty) => {
                known.ty = ty;
                known.unstated = known.unstated.max(column.unstated);
            }
            None => {
                let error = at_line(&column.conflict_with(&known.ty), path, column.line);
                self.conflicts.entry(column.name).or_insert(error);
            }
        }
    }

    /// `None` if no row or option tells of any column.
    pub fn columns(
        &self,
        options: &Options,
        is_followed: bool,
        path: &str,
        environment: Environment,
    ) -> Result<Option<Columns>> {
        if !self.has_rows && options.types.is_empty() {
            return Ok(None);
        }
        let field = |column: &Described| Field::new(&column.name, column.roomy_type(is_followed));
        let declared =
            Vec::from_iter(self.described.iter().map(field).chain(options.types.clone()));
        let long_numbers = self.described.iter().filter(|column| column.has_long_numbers());
        Ok(Some(Columns {
            format: RowFormat::infer(&self.shape, &declared, environment)?,
            declared: declared.into_iter().map(|field| field.name).collect(),
            long_numbers: long_numbers.map(|column| column.name.clone()).collect(),
            path: path.to_owned(),
        }))
    }
}
