//! `read_debezium`: the table that a log of Debezium's events describes.
//!
//! `events` reads each line, decoding its values as its schema says (`logical`). `rows` keeps the
//! row of each key as JSON, and the JSON reader makes columns of those that change.

mod events;
mod logical;
mod rows;

use std::sync::Arc;

use serde_json::Value;

pub(super) use self::events::EVENT_TYPES;
use datafusion_common::stats::Precision;

use self::events::{EventReader, Events};
pub(super) use self::rows::KeyedRows;
use super::cutter::{Cutter, PIECE_BYTES, RECORD_BYTES};
use super::format::{FileFormat, Open, ReadFunction};
use super::growing::{Count, Follow, GrowingFormat, Records, Stretch, fact};
use super::json::{GrowingJson, JsonSample};
use super::lines::line_rule;
use super::{FileSource, ReadContext, UsedColumns};
use crate::data::{Batch, Field, same_name};
use crate::functions::Environment;
use crate::pipeline::{Pipeline, source_of};
use crate::plan::{ScanRequest, Setting, SettingValue, TableSource};
use crate::storage::{Input, list};
use crate::{Error, Result};

pub(super) static FORMAT: FileFormat = FileFormat {
    functions: &[ReadFunction {
        form: "read_debezium(path, key => [name, ...])",
        aliases: &[],
        doc: "The table that a Debezium change log describes.",
        implied: None,
    }],
    follow: Some(Follow {
        recognises: |_| false,
        can_grow: |_, _| true,
        detect: |sample, options, environment| {
            Ok(ChangeLog::detect(sample, options, environment)?.map(|own| Arc::new(own) as _))
        },
        restore: |facts, fields, options, environment| {
            Ok(Arc::new(ChangeLog::restore(facts, fields, options, environment)?))
        },
    }),
    ..FileFormat::text("debezium", "a change log", Open::AllFiles(open))
};

const OPTIONS: &[&str] = &["columns", "follow", "key", "types"];

/// A log whose columns are fixed.
pub(super) struct ChangeLog {
    key: Vec<String>,
    /// The user's types.
    given: Vec<Field>,
    /// Rows with a value that is unavailable, and that no earlier event had.
    unknown_values: Count,
    json: GrowingJson,
    /// The columns whose values are cast to their type, which a schema or the user gave.
    declared: Vec<Field>,
}

/// A log whose columns are being worked out.
struct Survey {
    events: EventReader,
    /// The user's.
    types: Vec<Field>,
    /// The rows so far, as far as it takes to know their kinds of value.
    sample: JsonSample,
}

fn types_option(fields: &[Field]) -> Vec<Setting> {
    let value = SettingValue::Types(fields.to_vec());
    Vec::from_iter((!fields.is_empty()).then(|| Setting {
        name: "types".to_owned(),
        value,
        span: None,
    }))
}

impl Survey {
    fn new(options: &[Setting]) -> Result<Self> {
        let mut key = Vec::new();
        let mut types = Vec::new();
        for option in options {
            match (option.name.as_str(), &option.value) {
                ("key", _) => key = option.texts()?,
                ("columns" | "types", SettingValue::Types(fields)) => types.clone_from(fields),
                _ => return Err(option.unknown("read_debezium", OPTIONS)),
            }
        }
        if key.is_empty() {
            let hint = "name the table's primary key, as in key => ['id']".to_owned();
            return Err(Error::types("read_debezium needs a `key`").with_hint(hint));
        }
        let mut events = EventReader::new(key);
        events.given.clone_from(&types);
        Ok(Self { events, types, sample: JsonSample::new(&[])? })
    }

    /// The events of `text`.
    fn observe(&mut self, text: &Stretch) -> Result<Batch> {
        let Events { batch, known_values } = self.events.read(text)?;
        self.sample.observe(&Stretch { bytes: known_values.as_bytes(), ..*text }).map(|()| batch)
    }

    fn finish(self, environment: Environment) -> Result<Option<ChangeLog>> {
        let described =
            self.events.described.into_iter().map(|(name, logical)| Field::new(name, logical.ty));
        let is_not_given =
            |field: &Field| !self.types.iter().any(|given| same_name(&given.name, &field.name));
        let declared: Vec<Field> =
            described.filter(is_not_given).chain(self.types.clone()).collect();
        let json = self.sample.with_options(&types_option(&declared))?.finish(environment)?;
        Ok(json.map(|json| ChangeLog {
            key: self.events.key,
            given: self.types,
            unknown_values: Count::default(),
            json,
            declared,
        }))
    }
}

impl ChangeLog {
    pub fn detect(
        sample: &Stretch,
        options: &[Setting],
        environment: Environment,
    ) -> Result<Option<Self>> {
        let mut survey = Survey::new(options)?;
        survey.observe(sample)?;
        if !survey.sample.has_rows && !options.iter().any(|option| option.name == "columns") {
            return Ok(None);
        }
        survey.finish(environment)
    }

    pub fn restore(
        facts: &Value,
        fields: Vec<Field>,
        options: &[Setting],
        environment: Environment,
    ) -> Result<Self> {
        let names: Vec<String> = fact(facts, "declared")?;
        let declared: Vec<Field> = fields
            .iter()
            .filter(|field| names.iter().any(|name| same_name(name, &field.name)))
            .cloned()
            .collect();
        let json = GrowingJson::restore(facts, fields, &types_option(&declared), environment)?;
        let Survey { events, types, .. } = Survey::new(options)?;
        Ok(Self { key: events.key, given: types, unknown_values: Count::default(), json, declared })
    }

    /// These `columns` of some rows of JSON.
    fn typed<'a>(&self, rows: impl Iterator<Item = &'a str>, columns: &[usize]) -> Result<Batch> {
        let text: String = rows.flat_map(|row| [row, "\n"]).collect();
        self.json.batch(
            &Stretch {
                bytes: text.as_bytes(),
                path: "the rows of the change log",
                lines_before: 0,
                is_last: true,
            },
            columns,
        )
    }
}

impl GrowingFormat for ChangeLog {
    fn fields(&self) -> &[Field] {
        self.json.fields()
    }

    fn facts(&self) -> Value {
        let mut facts = self.json.facts();
        facts["declared"] = self.declared.iter().map(|field| field.name.as_str()).collect();
        facts
    }

    fn begin(self: Arc<Self>, _: &Stretch) -> Result<Option<(usize, Box<dyn Records>)>> {
        let mut events = EventReader::new(self.key.clone());
        events.fixed = self.declared.clone();
        events.given = self.given.clone();
        Ok(Some((0, Box::new((self, events)))))
    }

    fn notes(&self) -> Vec<String> {
        let unknown = self.unknown_values.note(|count| {
            format!(
                "{count} events call a value unchanged that no earlier one has for their key, so \
                 it is NULL"
            )
        });
        self.json.notes().into_iter().chain(unknown).collect()
    }
}

/// Gives events, and not yet rows.
impl Records for (Arc<ChangeLog>, EventReader) {
    fn decode(&mut self, text: &Stretch, columns: &[usize]) -> Result<(Batch, usize)> {
        let (log, reader) = self;
        let Events { batch, known_values } = reader.read(text)?;
        // A value that does not fit is found here, where its line is known.
        log.json.batch(&Stretch { bytes: known_values.as_bytes(), ..*text }, columns)?;
        Ok((batch, text.whole_lines().len()))
    }
}

/// The table after the last event.
struct FinalState {
    log: ChangeLog,
    rows: Vec<String>,
}

/// Reads all of the log now, since any event may change any row. `input` opens one of its files.
fn open(
    paths: &[String],
    options: &[Setting],
    context: ReadContext,
    input: &dyn Fn(&str) -> Result<Input>,
) -> Result<Arc<dyn FileSource>> {
    let mut survey = Survey::new(options)?;
    let mut rows = KeyedRows::default();
    let mut memory = context.run.reserve("read_debezium");
    let mut unknown_values = 0;
    for path in &list(context.storage, paths, context.run)? {
        let reader = input(path)?.unpack(context.temp_dir, context.run, |input| {
            input.decoded(context.encoding)?.reader(context.run)
        })?;
        for piece in Cutter::new(reader, path, line_rule(RECORD_BYTES), PIECE_BYTES) {
            let piece = context.run.check().and(piece)?;
            let change = rows.apply(&survey.observe(&Stretch {
                bytes: &piece.bytes,
                path,
                lines_before: piece.place.lines_before,
                is_last: true,
            })?);
            unknown_values += change.unknown_values;
            memory.resize(rows.bytes())?;
        }
    }
    let log = survey.finish(context.environment)?.ok_or_else(|| {
        Error::file(&paths[0], "it has no row to tell its columns by")
            .with_hint("give them with `types`".to_owned())
    })?;
    log.unknown_values.add(unknown_values);
    Ok(Arc::new(FinalState { log, rows: rows.in_order().map(|(_, row)| row.to_owned()).collect() }))
}

impl FileSource for FinalState {
    fn notes(&self, _: &UsedColumns) -> Vec<String> {
        self.log.notes()
    }
}

impl TableSource for FinalState {
    fn fields(&self) -> &[Field] {
        self.log.fields()
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Exact(self.rows.len())
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |_| {
            let table = self.clone();
            let request = request.clone();
            Ok(source_of((0..self.rows.len()).step_by(request.batch_rows), move |start| {
                let rows = table.rows[start..].iter().take(request.batch_rows).map(String::as_str);
                let used = table.log.typed(rows, &request.columns)?;
                let place = |column| {
                    request.columns.iter().position(|own| *own == column).unwrap_or_default()
                };
                Ok(request
                    .assemble_whole(used.rows, |column| Ok(used.columns[place(column)].clone()))?
                    .map(Ok))
            }))
        })
    }
}
