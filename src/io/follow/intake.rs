//! Fits the rows of each file to the table, as the running query has planned it.

use std::sync::Arc;

use arrow::array::ArrayRef;

use super::columns::Columns;
use super::reading::Reading;
use crate::data::{Batch, Element, Field, Type, Vector, array_of, same_name};
use crate::error::quoted;
use crate::functions::cast::{OnFailure, cast, rounded_integer, widens};
use crate::io::csv::type_of_texts;
use crate::io::growing::FileColumn;
use crate::io::set::partitions_of;
use crate::io::{NestedField, Reader};
use crate::storage::anchored::as_written;
use crate::{Error, Result};

pub(super) struct Intake {
    pub reading: Arc<Reading>,
    /// As they are by now.
    pub columns: Columns,
    /// The revision of them that the query was planned for, and those that it reads.
    pub planned: usize,
    pub wanted: Vec<Field>,
}

/// A column that has one value in all rows of a file: that of a folder, or the file's path.
struct Constant {
    name: String,
    text: Option<String>,
}

impl Intake {
    /// Whether no more rows can be given until the query is planned again.
    pub fn has_drifted(&self) -> bool {
        self.columns.revision != self.planned
    }

    /// Whether each batch ends with the line and the text of its rows.
    pub fn is_traced(&self) -> bool {
        self.reading.rejects.is_some() && !self.reading.is_a_change_log()
    }

    /// Makes room for what the file at `path` has shown.
    pub fn admit(
        &mut self,
        path: &str,
        format: Reader,
        mut columns: Vec<FileColumn>,
        names: Vec<NestedField>,
    ) -> Result<()> {
        let constants = self.constants(path);
        let is_own = |name: &str| !constants.iter().any(|it| same_name(&it.name, name));
        let is_missing = |key: &&String| {
            is_own(key) && !columns.iter().any(|column| same_name(&column.field.name, key))
        };
        let is_wanted = |key: &&String| self.wanted.iter().any(|it| same_name(&it.name, key));
        if let Some(key) = self.columns.folder_keys.iter().filter(is_wanted).find(is_missing) {
            let cause = format!("it is in no `{key}=` folder, as other files are");
            return Err(Error::file(path, cause).with_hint("move it into one".to_owned()));
        }
        columns.retain(|column| is_own(&column.field.name));
        for Constant { name, text } in &constants {
            let Some(position) = self.columns.position(name) else { continue };
            let ty = type_of_texts(text.as_deref().into_iter());
            if ty != Type::Varchar && widens(&self.columns.fields[position].ty, &ty) {
                columns.push(FileColumn::new(Field::new(name, ty)));
            }
        }
        self.columns.check_names(path, names, format.name, &self.wanted, &self.reading)?;
        self.columns.admit(columns, &self.wanted).map_err(|error| error.within(path))
    }

    fn constants(&self, path: &str) -> Vec<Constant> {
        let folders = partitions_of(path);
        let of_folder = |key: &String| {
            let folder = folders.iter().rfind(|folder| same_name(&folder.key, key))?;
            Some(Constant { name: key.clone(), text: folder.value.clone() })
        };
        let of_path = |name: &String| Constant {
            name: name.clone(),
            text: Some(as_written(path).to_owned()),
        };
        let filename = self.reading.set.filename.iter().map(of_path);
        self.columns.folder_keys.iter().filter_map(of_folder).chain(filename).collect()
    }

    /// The wanted columns that come from the content of the file at `path`.
    pub fn wanted_of(&self, path: &str) -> Vec<Field> {
        let constants = self.constants(path);
        let is_own = |field: &&Field| !constants.iter().any(|it| same_name(&it.name, &field.name));
        self.wanted.iter().filter(is_own).cloned().collect()
    }

    /// `rows`, which have the columns that are [wanted of](Self::wanted_of) `path`, with the
    /// others.
    pub fn completed(&mut self, mut rows: Batch, path: &str) -> Result<Batch> {
        let constants = self.constants(path);
        for (place, field) in self.wanted.iter().enumerate() {
            if let Some(constant) = constants.iter().find(|it| same_name(&it.name, &field.name)) {
                let value = self.value_of(constant, &field.ty, path)?;
                rows.columns.insert(place, Vector::constant(value).expand(rows.rows)?);
            }
        }
        for (field, values) in self.wanted.iter().zip(&rows.columns) {
            let is_known = self.columns.with_long_integers.contains(&field.name);
            if field.ty == Type::BigInt
                && !is_known
                && !self.reading.is_a_change_log()
                && has_long_integers(values)
            {
                self.columns.with_long_integers.push(field.name.clone());
            }
        }
        Ok(rows)
    }

    fn value_of(&self, constant: &Constant, ty: &Type, path: &str) -> Result<ArrayRef> {
        // DuckDB writes NULL as the word, which among words is one of them.
        let text = constant.text.as_deref().filter(|text| *text != "NULL" || *ty == Type::Varchar);
        let misfit = || {
            let value = quoted(text.unwrap_or_default());
            let cause = format!("its folder has {value} for `{}`, which is {ty}", constant.name);
            Error::file(path, cause).with_hint("rename the folder".to_owned())
        };
        // A cast would round a fraction.
        if ty.is_integer() && text.is_some_and(|text| text.parse::<i128>().is_err()) {
            return Err(misfit());
        }
        let environment = &self.reading.environment;
        cast(&array_of([text]), &Type::Varchar, ty, OnFailure::Error, environment)
            .map_err(|_| misfit())
    }
}

fn has_long_integers(values: &ArrayRef) -> bool {
    let all_bits = i64::reader(values).iter().fold(0, |bits, value| bits | value.unsigned_abs());
    all_bits >> f64::MANTISSA_DIGITS != 0
        && rounded_integer(values, &Type::BigInt, &Type::Double).is_some()
}
