//! The JSON reader's steps, for a format whose rows are objects inside its records.
//!
//! That format parses a piece into a [`Chunk`], and shows each row in it to a [`RowShape`]. The
//! shape gives a [`RowFormat`], which makes columns of the rows that are kept.

pub(in crate::io) use super::chunk::{Chunk, Value};
pub(in crate::io) use crate::functions::json::scanner::Kind;

use super::chunk::Splitter;
use super::convert::Converter;
use super::inference::USUAL_INFERENCE;
use super::layout::Layout;
use super::misfit::{Cause, Misfit};
use super::options::Options;
use super::projection::Projection;
use super::schema::Schema;
use super::shape::Shape;
use crate::data::{Batch, Field};
use crate::error::quoted;
use crate::functions::Environment;
use crate::io::NestedField;
use crate::io::cutter::{LONGEST_POSSIBLE_RECORD, Piece, Place, Rule};
use crate::{Error, Result};

/// How a series of records is cut into pieces.
pub(in crate::io) fn series_rule(longest_record: usize) -> Rule {
    Layout::Series.rule(longest_record)
}

/// The records of a `piece` of the file at `path`.
pub(in crate::io) fn parse(piece: Piece, path: &str) -> Result<Chunk> {
    let splitter = Splitter {
        path: path.to_owned(),
        layout: Layout::Series,
        rule: series_rule(LONGEST_POSSIBLE_RECORD),
        ignores_errors: false,
    };
    // The hints name options of `read_json`, so they are left out.
    splitter
        .split(piece)
        .map_err(|error| Error::new(error.kind(), error.message()).about_file(path))
}

/// The keys of some rows, and the kinds of value under each.
#[derive(Clone, Default)]
pub(in crate::io) struct RowShape(Shape);

impl RowShape {
    /// Observes one row. A member with no value shows only its key.
    #[inline(always)]
    pub fn observe<'a>(&mut self, members: impl Iterator<Item = (Value<'a>, Option<Value<'a>>)>) {
        self.0.observe_members(members, &USUAL_INFERENCE);
    }

    /// Adds the rows that `other` has seen, which are in the file with the number `file`.
    pub fn merge(&mut self, other: &Self, file: usize) {
        self.0.merge_records(&other.0, file, &USUAL_INFERENCE);
    }

    /// That of rows which would give these columns. `keys` are as [`RowFormat::all_keys`] gave them.
    pub fn of_columns(fields: &[Field], keys: &[String]) -> Result<Self> {
        Ok(Self(Schema::fixed(fields, keys, true, &declaring(&[])?, false).columns.shape()))
    }

    /// The keys of the rows, but not those of the documents in them.
    pub fn keys(&self) -> Vec<NestedField> {
        self.0.all_keys().into_iter().filter(|key| key.parent.is_empty()).collect()
    }
}

/// The columns that rows are converted to.
pub(in crate::io) struct RowFormat {
    /// Fails at a key that has no column.
    strict: Schema,
    /// Passes over such a key.
    lenient: Schema,
    environment: Environment,
}

/// A value that its column cannot hold.
pub(in crate::io) struct BadValue {
    /// Which of the rows has it.
    pub row: usize,
    pub complaint: String,
}

fn declaring(declared: &[Field]) -> Result<Options> {
    Ok(Options { types: declared.to_vec(), has_records: Some(true), ..Options::new(&[])? })
}

impl RowFormat {
    /// A column for each key of `shape`. Values are cast to the types that are `declared`.
    pub fn infer(shape: &RowShape, declared: &[Field], environment: Environment) -> Result<Self> {
        let Schema { fields, columns, .. } = Schema::new(&shape.0, &declaring(declared)?)?;
        Self::new(&fields, &columns.all_keys(), declared, environment)
    }

    /// `keys` are as [`all_keys`](Self::all_keys) gave them.
    pub fn new(
        fields: &[Field],
        keys: &[String],
        declared: &[Field],
        environment: Environment,
    ) -> Result<Self> {
        let options = declaring(declared)?;
        let strict = Schema::fixed(fields, keys, true, &options, false);
        let lenient = Schema::fixed(fields, keys, true, &options, true);
        Ok(Self { strict, lenient, environment })
    }

    pub fn fields(&self) -> &[Field] {
        &self.strict.fields
    }

    /// The key of a column. It is also its name, unless it is empty or repeats another.
    pub fn key(&self, column: usize) -> &str {
        self.strict.columns.keys.name(column)
    }

    /// The keys of the columns, and then those of each object further in.
    pub fn all_keys(&self) -> Vec<String> {
        self.strict.columns.all_keys()
    }

    /// These `columns` of `rows`, each of which is a well-formed object.
    pub fn batch(&self, rows: &[impl AsRef<str>], columns: &[usize]) -> Result<Batch, BadValue> {
        if columns.is_empty() {
            return Ok(Batch::new(Vec::new(), rows.len()));
        }
        let chunk = parse_rows(rows, self.projection(columns).as_ref())?;
        self.convert(&self.lenient, &chunk, columns).map_err(|misfit| explain(misfit, &chunk))
    }

    /// Checks that `rows` fit these `columns`, and tells whether one has a key with no column.
    pub fn check(&self, rows: &[impl AsRef<str>], columns: &[usize]) -> Result<bool, BadValue> {
        let chunk = parse_rows(rows, None)?;
        let outcome = match self.convert(&self.strict, &chunk, columns) {
            Err(Misfit { cause: Cause::NewKey, .. }) => {
                self.convert(&self.lenient, &chunk, columns).map(|_| true)
            }
            strict => strict.map(|_| false),
        };
        outcome.map_err(|misfit| explain(misfit, &chunk))
    }

    fn projection(&self, columns: &[usize]) -> Option<Projection> {
        let keys = Vec::from_iter(columns.iter().map(|column| self.key(*column)));
        // A column that is renamed may be the second under its key.
        let is_named_by_key = |column: &usize| self.fields()[*column].name == self.key(*column);
        Projection::new(&keys, self.fields().len()).filter(|_| columns.iter().all(is_named_by_key))
    }

    fn convert(&self, schema: &Schema, chunk: &Chunk, columns: &[usize]) -> Result<Batch, Misfit> {
        let converter =
            Converter { chunk, environment: &self.environment, inference: &USUAL_INFERENCE };
        let cells = converter.cells(schema, 0..chunk.rows(), columns)?;
        let array =
            |&column: &usize| converter.column(&schema.columns.forms[column], &cells[column]);
        Ok(Batch::new(columns.iter().map(array).collect::<Result<_, _>>()?, chunk.rows()))
    }
}

fn parse_rows(
    rows: &[impl AsRef<str>],
    projection: Option<&Projection>,
) -> Result<Chunk, BadValue> {
    let mut text = String::with_capacity(rows.iter().map(|row| row.as_ref().len() + 1).sum());
    for row in rows {
        match projection {
            Some(projection) => projection.write(row.as_ref(), &mut text),
            None => text.push_str(row.as_ref()),
        }
        text.push('\n');
    }
    let piece = Piece { bytes: text.into_bytes(), place: Place::default() };
    parse(piece, "a row")
        .map_err(|error| BadValue { row: 0, complaint: error.message().to_owned() })
}

fn explain(misfit: Misfit, chunk: &Chunk) -> BadValue {
    let value = chunk.value(misfit.token);
    let record = chunk.record_around(value);
    let row = (0..chunk.rows()).position(|row| chunk.record(row).index == record.index);
    let complaint = misfit.cause.complaint(&quoted(&value.json()));
    let complaint = format!("column `{}`: {complaint}", record.path_to(value));
    BadValue { row: row.unwrap_or_default(), complaint }
}
