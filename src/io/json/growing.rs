//! JSON Lines that are followed. All files share one schema, which grows with the keys and the
//! values that come.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_null_array};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::chunk::{Chunk, Splitter};
use super::convert::Converter;
use super::doubt::Doubts;
use super::layout::Layout;
use super::misfit::Misfit;
use super::options::Options;
use super::records::{observe, skip_misfits, split};
use super::schema::Schema;
use super::shape::Shape;
use crate::data::{Batch, Field, same_name};
use crate::functions::Environment;
use crate::functions::cast::widens;
use crate::io::NestedField;
use crate::io::cutter::{Piece, Place};
use crate::io::growing::{
    Beginning, Count, FileColumn, GrowingFormat, Records, Request, Rows, SavedFormat, Stretch,
    as_in_table, fact, reason_of,
};
use crate::plan::Setting;
use crate::{Error, Result};

pub(super) struct FollowedJson {
    options: Options,
    environment: Environment,
    known: Mutex<Known>,
    skipped: Count,
}

/// What the records of all files have shown.
#[derive(Clone, Default)]
struct Known {
    shape: Shape,
    /// `None` until there is a record, or an option that gives the columns.
    schema: Option<Arc<Schema>>,
    /// How many shapes it has taken in. A key that a later one brings is a later column.
    lessons: usize,
}

impl Known {
    /// What is known once the records of `shape` have been seen too.
    fn with(&self, shape: &Shape, options: &Options) -> Result<Self> {
        let lessons = self.lessons + 1;
        let mut all = self.shape.clone();
        all.merge_records(shape, lessons, &options.inference);
        let schema = Schema::new(&all, options)?;
        Ok(Self { shape: all, schema: Some(Arc::new(schema)), lessons })
    }

    /// Whether the rows that were given of the `wanted` columns still mean the same in `next`.
    fn widens_to(&self, next: &Self, wanted: &[Field]) -> bool {
        let Some((old, new)) = self.schema.as_ref().zip(next.schema.as_ref()) else { return true };
        let stays = |field: &Field| {
            let is_wanted = wanted.iter().any(|wanted| same_name(&wanted.name, &field.name));
            let slot = slot_of(new, field);
            !is_wanted || slot.is_some_and(|slot| widens(&field.ty, &new.fields[slot].ty))
        };
        old.has_records == new.has_records && old.fields.iter().all(stays)
    }
}

fn slot_of(schema: &Schema, column: &Field) -> Option<usize> {
    schema.fields.iter().position(|own| same_name(&own.name, &column.name))
}

impl FollowedJson {
    pub fn new(
        options: &[Setting],
        environment: Environment,
        saved: Option<SavedFormat>,
    ) -> Result<Self> {
        let options = Options::new(options)?;
        if options.inference.least_appearance.is_some() {
            // A column would turn from a struct into a map and back as the records come.
            return Err(Error::unsupported("`field_appearance_threshold` for a followed file"));
        }
        let known = match saved.filter(|saved| !saved.facts.is_null()) {
            Some(saved) => Known::default().with(&saved_shape(saved, &options)?, &options)?,
            None => Known::default(),
        };
        Ok(Self { options, environment, known: Mutex::new(known), skipped: Count::default() })
    }

    fn chunk_of(&self, text: &Stretch, ignores_errors: bool) -> Result<Chunk> {
        let layout = Layout::Series;
        let rule = layout.rule(self.options.longest_record);
        let splitter = Splitter { path: text.path.to_owned(), layout, rule, ignores_errors };
        let place =
            Place { number: 0, lines_before: text.lines_before, is_last: true, ..Place::default() };
        split(&splitter, &self.options, Piece { bytes: text.whole_lines().to_vec(), place })
    }

    /// `schema`, which passes over unknown keys and has the `wanted` columns keep their types.
    fn held(&self, schema: &Schema, wanted: &[Field]) -> Schema {
        let keys = schema.columns.all_keys();
        let mut held =
            Schema::fixed(&schema.fields, &keys, schema.has_records, &self.options, true);
        held.declared = wanted.iter().filter_map(|column| slot_of(schema, column)).collect();
        held.declared.extend(&schema.declared);
        held
    }

    /// Takes in the records of `chunk`, whose `shape` this is, but for those that would make a
    /// `wanted` column another kind of thing.
    fn teach(&self, chunk: &Chunk, shape: &Shape, wanted: Option<&[Field]>) -> Result<()> {
        let mut known = self.known.lock();
        let with_all = known.with(shape, &self.options);
        let (Some(wanted), Some(schema)) = (wanted, known.schema.clone()) else {
            *known = with_all?;
            return Ok(());
        };
        if let Some(next) = with_all.ok().filter(|next| known.widens_to(next, wanted)) {
            *known = next;
            return Ok(());
        }
        let converter =
            Converter { chunk, environment: &self.environment, inference: &self.options.inference };
        let misfits = converter.misfit_rows(&self.held(&schema, wanted));
        let mut fitting = Shape::default();
        let mut take_in = |shape: &Shape| {
            let next = known.with(shape, &self.options).ok();
            if let Some(next) = next.filter(|next| known.widens_to(next, wanted)) {
                *known = next;
            }
        };
        for row in 0..chunk.rows() {
            if misfits.binary_search(&row).is_ok() {
                let mut alone = Shape::default();
                alone.observe_record(chunk.record(row), &self.options.inference);
                take_in(&alone);
            } else {
                fitting.observe_record(chunk.record(row), &self.options.inference);
            }
        }
        take_in(&fitting);
        Ok(())
    }

    /// For each of the `wanted` columns that `schema` has, its values.
    fn convert(
        &self,
        chunk: &Chunk,
        schema: &Schema,
        wanted: &[Field],
    ) -> Result<Vec<Option<ArrayRef>>, Misfit> {
        let converter =
            Converter { chunk, environment: &self.environment, inference: &self.options.inference };
        let slots = Vec::from_iter(wanted.iter().map(|column| slot_of(schema, column)));
        let present = Vec::from_iter(slots.iter().flatten().copied());
        let cells = converter.cells(schema, 0..chunk.rows(), &present)?;
        let values = |slot: usize| converter.column(&schema.columns.forms[slot], &cells[slot]);
        slots.into_iter().map(|slot| slot.map(values).transpose()).collect()
    }

    fn explain(&self, misfit: Misfit, chunk: &Chunk, path: &str) -> Error {
        let error = misfit.error(path, chunk, &Shape::default(), &self.options);
        let hint = "a column cannot become another kind once its rows are counted; read_json(…, \
                    ignore_errors => true) skips such records";
        error.with_hint(hint.to_owned())
    }
}

/// The shape of records that have the saved columns.
fn saved_shape(saved: SavedFormat, options: &Options) -> Result<Shape> {
    let SavedFormat { facts, fields } = saved;
    let keys: Vec<String> = fact(facts, "keys")?;
    let has_records: bool = fact(facts, "has_records")?;
    // The table may have more: those of other formats, of folders, and the file's name.
    let own = match fact::<Option<Vec<Field>>>(facts, "fields")? {
        Some(own) => own,
        None => fields.to_vec(),
    };
    let columns = Schema::fixed(&own, &keys, has_records, options, false).columns;
    Ok(match columns.forms.first() {
        Some(whole) if !has_records => whole.shape(),
        _ => columns.shape(),
    })
}

impl GrowingFormat for FollowedJson {
    fn facts(&self) -> Value {
        let Some(schema) = self.known.lock().schema.clone() else { return Value::Null };
        let Schema { fields, columns, has_records, .. } = &*schema;
        json!({ "fields": fields, "keys": columns.all_keys(), "has_records": has_records })
    }

    fn begin(self: Arc<Self>, head: &Stretch) -> Result<Option<Beginning>> {
        let file = JsonRecords { json: self, path: head.path.to_owned(), shape: Shape::default() };
        Ok(Beginning::after(0, file))
    }

    fn longest_record(&self) -> usize {
        self.options.longest_record
    }

    fn notes(&self) -> Vec<String> {
        let skipped =
            self.skipped.note(|count| format!("records skipped, as ignore_errors asks: {count}"));
        skipped.into_iter().collect()
    }
}

struct JsonRecords {
    json: Arc<FollowedJson>,
    path: String,
    /// Of the records of this file that have been learnt from.
    shape: Shape,
}

impl Records for JsonRecords {
    fn learn(&mut self, text: &Stretch, request: Option<&Request>) -> Result<bool> {
        let options = &self.json.options;
        let chunk = self.json.chunk_of(text, options.ignores_errors)?;
        let mut shape = Shape::default();
        observe(&mut shape, &chunk, options);
        if chunk.rows() > 0 || options.names_all {
            let wanted = request.map(|request| request.wanted);
            self.json.teach(&chunk, &shape, wanted).map_err(|error| error.within(text.path))?;
        }
        self.shape.merge_records(&shape, 0, &options.inference);
        Ok(chunk.rows() + chunk.skipped > 0)
    }

    fn columns(&mut self) -> Vec<FileColumn> {
        let known = self.json.known.lock();
        let Some(schema) = &known.schema else { return Vec::new() };
        let doubts = Doubts { path: &self.path, inference: &self.json.options.inference };
        let mut unsettled = doubts.of_columns(schema, &known.shape);
        let column = |(slot, field): (usize, &Field)| FileColumn {
            field: field.clone(),
            unsettled: unsettled[slot].take(),
            is_declared: schema.declared.contains(&slot),
        };
        schema.fields.iter().enumerate().map(column).collect()
    }

    fn names(&mut self) -> Vec<NestedField> {
        if self.json.options.names_all { Vec::new() } else { self.shape.all_keys() }
    }

    fn decode(&mut self, text: &Stretch, request: &Request) -> Result<Rows> {
        let json = &self.json;
        let ignores_errors = json.options.ignores_errors;
        let mut chunk = json.chunk_of(text, ignores_errors)?;
        let known = json.known.lock().schema.clone();
        let mut schema = match known {
            Some(schema) => schema,
            None if chunk.rows() > 0 => return Err(Error::internal("JSON with no columns")),
            None => Arc::new(Schema::fixed(&[], &[], true, &json.options, true)),
        };
        if request.is_learnt {
            schema = Arc::new(json.held(&schema, request.wanted));
        }
        if ignores_errors {
            skip_misfits(&mut chunk, &schema, &json.options, &json.environment);
        }
        let converted = json.convert(&chunk, &schema, request.wanted);
        let converted = converted.map_err(|misfit| json.explain(misfit, &chunk, text.path))?;
        let conform = |(values, wanted): (Option<ArrayRef>, &Field)| match values
            .zip(slot_of(&schema, wanted))
        {
            Some((values, slot)) => {
                as_in_table(&values, &schema.fields[slot].ty, wanted, text.path, &json.environment)
            }
            None => Ok(new_null_array(&wanted.ty.storage(), chunk.rows())),
        };
        let arrays = converted.into_iter().zip(request.wanted).map(conform);
        let batch = Batch::new(arrays.collect::<Result<_>>()?, chunk.rows());
        json.skipped.add(chunk.skipped);
        let spans = || (0..chunk.rows()).map(|row| chunk.record(row).span()).collect();
        Ok(Rows { spans: request.is_traced.then(spans), ..Rows::new(batch, chunk.bytes()) })
    }

    fn why_skipped(&self, line: &Stretch, request: &Request) -> String {
        let json = &self.json;
        let chunk = match json.chunk_of(line, false) {
            Ok(chunk) => chunk,
            Err(error) => return reason_of(&error),
        };
        let schema = json.known.lock().schema.clone();
        let misfit = schema.and_then(|schema| {
            let held = json.held(&schema, request.wanted);
            let checked = held.declared.iter().map(|&slot| held.fields[slot].clone());
            json.convert(&chunk, &held, &Vec::from_iter(checked)).err()
        });
        match misfit {
            Some(misfit) => reason_of(&json.explain(misfit, &chunk, line.path)),
            None => "it is not a record".to_owned(),
        }
    }
}
