//! A log that is followed. Its records are decoded to events, which the feed applies to its
//! [`KeyedRows`]. Its columns grow and widen with the rows and the schemas that come.
//!
//! A row whose value in a column that is read is not known is held back, since the event that has
//! it may yet come. If the input ends first, the query fails.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::at_line;
use super::columns::{Columns, Described, pieces, unknown_value, wider};
use super::event::{self, Event, FullRow};
use super::options::Options;
use super::reader::{Changes, Lines, Reader};
use super::rows::{KeyedRows, TextChange};
use super::survey::{Contents, Findings, SavedColumns, Survey};
use crate::data::{Batch, Change, Field, Type, same_name, sql_string};
use crate::functions::Environment;
use crate::functions::cast::widens;
use crate::io::NestedField;
use crate::io::cutter::{Piece, Place};
use crate::io::growing::{
    Beginning, FileColumn, Follow, GrowingFormat, Records, Request, Rows, SavedFormat, Stretch,
    fact,
};
use crate::io::json::embedded::RowShape;
use crate::plan::Setting;
use crate::{Error, Result};

pub(super) const FOLLOW: Follow = Follow {
    recognises: |_| false,
    can_grow: |_, _| true,
    start: |options, environment, saved| Ok(Arc::new(ChangeLog::new(options, environment, saved)?)),
};

pub(in crate::io) struct ChangeLog {
    pub(super) options: Arc<Options>,
    environment: Environment,
    reader: Reader,
    /// The columns of a checkpoint of format 1, which had no types for nanoseconds, or for lists of
    /// encoded values.
    pub(super) coarse_types: Vec<Field>,
    known: Mutex<Known>,
    /// The columns that the last events were found to fit.
    checked: Mutex<Option<Arc<Columns>>>,
    /// The column for whose values some rows are held back.
    awaited: Mutex<Option<String>>,
}

/// What all its files have shown so far.
#[derive(Clone, Default)]
struct Known {
    survey: Survey,
    /// `None` until there is a row, or an option that gives them.
    columns: Option<Arc<Columns>>,
    /// How many pieces it has taken in. A key that a later one brings is a later column.
    lessons: usize,
}

impl ChangeLog {
    fn new(
        given: &[Setting],
        environment: Environment,
        saved: Option<SavedFormat>,
    ) -> Result<Self> {
        let options = Arc::new(Options::new(given)?);
        let mut coarse_types = Vec::new();
        let mut known = Known::default();
        let mut path = String::new();
        if let Some(SavedFormat { facts, fields }) = saved.filter(|it| !it.facts.is_null()) {
            check_key(facts, &options)?;
            let damaged = |cause| Error::file("the checkpoint", format!("it is damaged: {cause}"));
            let mut columns = SavedColumns::deserialize(facts).map_err(damaged)?;
            coarse_types = fact::<Option<_>>(facts, "coarse_types")?.unwrap_or(fields.to_vec());
            if columns.fields.is_empty() {
                columns.fields = fields.to_vec();
            }
            let contents: Contents = fact::<Option<_>>(facts, "contents")?.unwrap_or_default();
            let picked = fact::<Option<Vec<String>>>(facts, "table")?.unwrap_or_default();
            contents.tables.check_same(&picked, &options.tables)?;
            known.survey = Survey::restored(&columns, contents, &options)?;
            path = columns.path;
        }
        if known.survey.has_rows || options.has_columns {
            let path = if path.is_empty() { "the change log" } else { &path };
            known.columns = known.survey.columns(&options, true, path, environment)?.map(Arc::new);
        }
        Ok(Self {
            reader: Reader::new(options.clone(), [&options.types[..], &coarse_types].concat()),
            options,
            environment,
            coarse_types,
            known: Mutex::new(known),
            checked: Mutex::default(),
            awaited: Mutex::default(),
        })
    }

    /// Fails at a bad event, unless it is of a table that was not meant.
    fn read(&self, text: &Stretch) -> Result<(Vec<Event>, Findings, Lines)> {
        let place =
            Place { number: 0, lines_before: text.lines_before, is_last: true, ..Place::default() };
        let piece = Piece { bytes: text.whole_lines().to_vec(), place };
        let (Changes { events, mut findings, failure }, lines) =
            self.reader.read(piece, text.path)?;
        let contents = &mut self.known.lock().survey.contents;
        contents.add(&findings, text.path);
        contents.tables.check_unambiguous(&self.options.tables, text.path)?;
        failure.map_or(Ok(()), Err)?;
        for described in std::mem::take(&mut findings.described) {
            let stays = self.stays_coarse(&described);
            if !stays.map_err(|error| at_line(&error, text.path, described.line))? {
                findings.described.push(described);
            }
        }
        Ok((events, findings, lines))
    }

    /// Whether a column keeps the type that format 1 gave it, in place of the `described` one.
    fn stays_coarse(&self, described: &Described) -> Result<bool> {
        let Described { name, ty, .. } = described;
        let own = self.coarse_types.iter().find(|field| same_name(&field.name, name));
        let Some(Field { ty: own, .. }) = own else { return Ok(false) };
        let has_lost_nanos = ty != own && ty.nearest() == *own;
        let is_in_key = self.options.key.iter().any(|key| same_name(key, name));
        if has_lost_nanos && is_in_key && matches!(own, Type::Timestamp | Type::Time) {
            let cause = format!("the checkpoint has the key `{name}` without its nanoseconds");
            return Err(Error::value(cause).with_hint("start again with a new one".to_owned()));
        }
        Ok(has_lost_nanos || *own == Type::Json)
    }

    /// Fails if a schema calls for a type that one of the `used` columns does not hold.
    fn check_types(
        &self,
        described: &[Described],
        columns: &Columns,
        used: &[usize],
        path: &str,
    ) -> Result<()> {
        for described in described {
            let column = used.iter().find(|it| columns.format.key(**it) == described.name);
            let Some(own) = column.map(|column| &columns.fields()[*column].ty) else { continue };
            let holds_it = wider(own, &described.ty).as_ref() == Some(own);
            if !holds_it && !self.options.gives_a_type_for(&described.name) {
                return Err(at_line(&described.conflict_with(own), path, described.line));
            }
        }
        Ok(())
    }

    /// Fails if the rows that were given of a `wanted` column would mean something else in `next`.
    fn check_widening(
        &self,
        columns: &Columns,
        next: &Columns,
        wanted: &[Field],
        misfit_in: impl Fn(usize) -> Result<()>,
    ) -> Result<()> {
        for column in wanted.iter().filter_map(|field| columns.position(&field.name)) {
            let Field { name, ty: old } = &columns.fields()[column];
            let new = next.position(name).map_or(old, |position| &next.fields()[position].ty);
            if !widens(old, new) {
                misfit_in(column)?;
                let cause = format!("column `{name}` changes from {old} to {new}");
                return Err(Error::file(&columns.path, cause).with_hint(RETYPE.to_owned()));
            }
        }
        Ok(())
    }

    /// The keys of those `wanted` columns in which an unknown value is not to be NULL.
    fn strict_keys<'a>(&self, columns: &'a Columns, wanted: &[Field]) -> Vec<&'a str> {
        let strict = wanted.iter().filter(|_| !self.options.unavailable_is_null);
        let positions = strict.filter_map(|field| columns.position(&field.name));
        positions.map(|column| columns.format.key(column)).collect()
    }

    /// Notes whether some `rows` are held back, and fails if so once the input `has_ended`.
    pub fn check_awaited(&self, rows: &KeyedRows, wanted: &[Field], has_ended: bool) -> Result<()> {
        let Some(columns) = self.known.lock().columns.clone() else { return Ok(()) };
        let awaited = self.strict_keys(&columns, wanted).into_iter().find(|key| rows.lacks(key));
        if let Some(column) = awaited.filter(|_| has_ended)
            && let Some(key) = rows.first_key_that_lacks(column)
        {
            return Err(unknown_value(column, &key, &columns.path));
        }
        *self.awaited.lock() = awaited.map(str::to_owned);
        Ok(())
    }
}

const RETYPE: &str = "a column cannot become another kind once its rows are counted; correct the \
                      event, or give the type with `types` and start a new checkpoint";

/// The saved rows are under the key that they were read with.
fn check_key(facts: &Value, options: &Options) -> Result<()> {
    let Some(saved) = fact::<Option<Vec<String>>>(facts, "key")? else { return Ok(()) };
    let is_same = |(old, new): (&String, &String)| same_name(old, new);
    if saved.len() == options.key.len() && saved.iter().zip(&options.key).all(is_same) {
        return Ok(());
    }
    let names = Vec::from_iter(saved.iter().map(|name| sql_string(name))).join(", ");
    let hint = format!("use key => [{names}], or another checkpoint");
    Err(Error::file("the checkpoint", "its change log has another key").with_hint(hint))
}

/// Fails at a value that does not fit one of the `used` columns, here where its line is known.
/// Tells whether a row has a key with no column.
fn check_rows(
    events: &[Event],
    lines: &Lines,
    columns: &Columns,
    used: &[usize],
    path: &str,
) -> Result<bool> {
    let rows = events.iter().map(|event| event.row().map_or("{}".into(), |row| row.known_values()));
    columns.format.check(&Vec::from_iter(rows), used).map_err(|bad| {
        let error = Error::value(bad.complaint).with_hint(RETYPE.to_owned());
        at_line(&error, path, lines.of_event(bad.row))
    })
}

impl GrowingFormat for ChangeLog {
    fn facts(&self) -> Value {
        let known = self.known.lock();
        let Some(columns) = &known.columns else { return Value::Null };
        let mut facts = json!(SavedColumns::of(columns));
        facts["key"] = json!(self.options.key);
        facts["table"] = json!(self.options.tables);
        facts["contents"] = json!(known.survey.contents);
        facts["coarse_types"] = json!(self.coarse_types);
        facts
    }

    fn begin(self: Arc<Self>, _: &Stretch) -> Result<Option<Beginning>> {
        Ok(Beginning::after(0, LogFile { log: self, shape: RowShape::default() }))
    }

    fn longest_record(&self) -> usize {
        self.options.longest_record
    }

    fn notes(&self) -> Vec<String> {
        let note = |column| {
            format!(
                "some rows are held back until an event gives their value of `{column}`; \
                 unavailable => 'null' reads it as NULL"
            )
        };
        self.awaited.lock().iter().map(note).collect()
    }
}

/// One file of the log. It gives events, and not yet rows.
struct LogFile {
    log: Arc<ChangeLog>,
    /// Of the rows of this file that have been learnt from.
    shape: RowShape,
}

impl Records for LogFile {
    fn learn(&mut self, text: &Stretch, request: Option<&Request>) -> Result<bool> {
        let log = &self.log;
        let (events, findings, lines) = log.read(text)?;
        let described = findings.described.clone();
        self.shape.merge(&findings.shape, 0);

        let mut known = log.known.lock();
        let mut next = known.clone();
        next.lessons += 1;
        next.survey.add(findings, &log.options, text.path, next.lessons);
        if next.survey.has_rows {
            let columns = next.survey.columns(&log.options, true, text.path, log.environment)?;
            next.columns = columns.map(Arc::new);
        }
        if let (Some(request), Some(old), Some(new)) = (request, &known.columns, &next.columns) {
            log.check_widening(old, new, request.wanted, |column| {
                log.check_types(&described, old, &[column], text.path)?;
                check_rows(&events, &lines, old, &[column], text.path).map(drop)
            })?;
        }
        *known = next;
        // Deletes and heartbeats tell of no columns, but a running query must get past them.
        Ok(request.map_or(known.survey.has_rows, |_| !text.whole_lines().is_empty()))
    }

    fn columns(&mut self) -> Vec<FileColumn> {
        let Some(columns) = self.log.known.lock().columns.clone() else { return Vec::new() };
        let column = |(position, field): (usize, &Field)| FileColumn {
            field: field.clone(),
            unsettled: columns.unsettled(position),
            is_declared: self.log.options.gives_a_type_for(&field.name),
        };
        columns.fields().iter().enumerate().map(column).collect()
    }

    fn names(&mut self) -> Vec<NestedField> {
        self.shape.keys()
    }

    fn decode(&mut self, text: &Stretch, request: &Request) -> Result<Rows> {
        let log = &self.log;
        let (events, findings, lines) = log.read(text)?;
        let Known { survey, columns, .. } = &*log.known.lock();
        survey.contents.check(&log.options, text.path)?;
        let needs_a_lesson = || Error::internal("the columns of a change log are out of date");
        let columns = columns.as_ref().ok_or_else(needs_a_lesson)?;
        let as_planned = |field: &Field| {
            columns.position(&field.name).filter(|own| columns.fields()[*own].ty == field.ty)
        };
        let used: Option<Vec<usize>> = request.wanted.iter().map(as_planned).collect();
        let used = used.ok_or_else(needs_a_lesson)?;
        log.check_types(&findings.described, columns, &used, text.path)?;
        let has_new_keys = check_rows(&events, &lines, columns, &used, text.path)?;
        if has_new_keys && !request.is_learnt {
            return Err(needs_a_lesson());
        }
        *log.checked.lock() = Some(columns.clone());
        Ok(Rows::new(event::to_batch(&events)?, text.whole_lines().len()))
    }
}

impl TextChange {
    /// The `wanted` columns of the rows that are not held back.
    pub fn typed(self, log: &ChangeLog, wanted: &[Field]) -> Result<Change> {
        let columns = log.checked.lock().clone();
        let columns = columns.ok_or_else(|| Error::internal("events that were not checked"))?;
        let strict = log.strict_keys(&columns, wanted);
        let used = Vec::from_iter(wanted.iter().filter_map(|field| columns.position(&field.name)));
        let types = Vec::from_iter(wanted.iter().map(|field| field.ty.clone()));
        let typed = |rows: Vec<FullRow>| {
            let is_known = |row: &FullRow| !row.unknown.iter().any(|it| strict.contains(&&**it));
            let rows = Vec::from_iter(rows.into_iter().filter(is_known).map(|row| row.json));
            let batch = |piece| columns.batch(&rows[piece], &used);
            let batches = pieces(&rows, usize::MAX).into_iter().map(batch);
            Batch::concat(&batches.collect::<Result<Vec<_>>>()?, &types)
        };
        Ok(Change { added: typed(self.added)?, removed: typed(self.removed)? })
    }
}
