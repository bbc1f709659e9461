//! The changes of a followed table, a micro-batch at a time.

use std::any::Any;
use std::sync::Arc;

use arrow::array::RecordBatch;
use parking_lot::Mutex;
use serde_json::json;

use super::columns::Columns;
use super::files::Files;
use super::intake::Intake;
use super::pipe::FollowedPipe;
use super::reading::Reading;
use crate::data::interchange::export_schema;
use crate::data::{Batch, Change, Field, Type};
use crate::io::debezium::{ChangeLog, EVENT_TYPES, KeyedRows};
use crate::pipeline::Run;
use crate::plan::{Feed, FeedRequest, Flow, Origin, SavedFeed, TRACE_TYPES};
use crate::storage::Pipe;
use crate::{Error, Result};

/// How far a table has been read. It outlasts each plan of the query.
pub(super) struct Followed {
    pub intake: Intake,
    pub pipe: Option<Arc<Pipe>>,
    /// Taken when the input is opened.
    saved: Option<SavedFeed>,
    input: Option<Input>,
    /// For a change log.
    rows: KeyedRows,
    records: usize,
}

enum Input {
    Files(Box<Files>),
    Pipe(Box<FollowedPipe>),
}

impl Followed {
    pub fn new(
        reading: Arc<Reading>,
        columns: Columns,
        pipe: Option<Arc<Pipe>>,
        saved: Option<SavedFeed>,
    ) -> Self {
        let intake = Intake { reading, planned: columns.revision, columns, wanted: Vec::new() };
        Self { intake, pipe, saved, input: None, rows: KeyedRows::default(), records: 0 }
    }

    fn open(&mut self, run: &Run) -> Result<Input> {
        let reading = &self.intake.reading.clone();
        if let Some(pipe) = &self.pipe {
            return Ok(Input::Pipe(FollowedPipe::new(pipe, reading, run)?.into()));
        }
        let Some(SavedFeed { facts, tables }) = self.saved.take() else {
            return Ok(Input::Files(Box::default()));
        };
        if let Some(rows) = tables.get(1) {
            self.rows = KeyedRows::load(rows, &*self.change_log()?)?;
        }
        Ok(Input::Files(Files::restored(&facts, reading, run)?.into()))
    }

    fn change_log(&self) -> Result<Arc<ChangeLog>> {
        let reading = &self.intake.reading;
        let no_log = || Error::internal("events come from no change log");
        let format: Arc<dyn Any + Send + Sync> =
            reading.growing(reading.reader.ok_or_else(no_log)?, None)?;
        format.downcast().map_err(|_| no_log())
    }

    fn flow(&self, revision: usize) -> Flow {
        let reading = &self.intake.reading;
        match &self.input {
            _ if self.intake.columns.revision != revision => Flow::Drifted,
            Some(Input::Pipe(pipe)) if pipe.has_ended() => Flow::Ended,
            Some(Input::Files(files)) if reading.once && files.is_drained() => {
                if reading.takes_the_end() { Flow::Ended } else { Flow::Paused }
            }
            _ => Flow::Open,
        }
    }

    /// The change that some `events` make to the table of a change log.
    fn apply(&mut self, events: &[Batch], types: &[Type], flow: Flow) -> Result<Change> {
        let log = self.change_log()?;
        let wanted = &self.intake.wanted;
        let change = match events {
            [] => Change::adding(Batch::concat(&[], types)?),
            _ => self.rows.apply(&Batch::concat(events, &EVENT_TYPES)?).typed(&log, wanted)?,
        };
        log.check_awaited(&self.rows, wanted, matches!(flow, Flow::Ended | Flow::Paused))?;
        Ok(change)
    }
}

/// What one plan reads of the table.
pub(super) struct FollowFeed {
    followed: Arc<Mutex<Followed>>,
    revision: usize,
    wanted: Vec<Field>,
    /// Of the columns that it gives, which may end with those that trace each row.
    types: Vec<Type>,
    is_by_file: bool,
    has_records: bool,
}

impl FollowFeed {
    pub fn new(
        followed: Arc<Mutex<Followed>>,
        fields: &[Field],
        revision: usize,
        request: FeedRequest,
    ) -> Self {
        let FeedRequest { columns, is_by_file } = request;
        let wanted = Vec::from_iter(columns.iter().filter_map(|&at| fields.get(at).cloned()));
        let own = wanted.iter().map(|field| field.ty.clone());
        let types = own.chain(TRACE_TYPES).take(columns.len()).collect();
        Self { followed, revision, wanted, types, is_by_file, has_records: false }
    }
}

impl Feed for FollowFeed {
    fn goes_on_from(&self, saved: &SavedFeed) -> bool {
        self.followed.lock().intake.reading.is_that_of(saved)
    }

    fn has_backlog(&self) -> bool {
        match &self.followed.lock().input {
            Some(Input::Files(files)) => !files.is_idle(),
            _ => true,
        }
    }

    fn look(&mut self, run: &Run) -> Result<()> {
        let followed = &mut *self.followed.lock();
        if followed.input.is_none() {
            followed.input = Some(followed.open(run)?);
        }
        let Followed { intake, input, .. } = followed;
        intake.planned = self.revision;
        let wants_others = intake.wanted != self.wanted;
        if wants_others {
            intake.wanted.clone_from(&self.wanted);
        }
        let Some(Input::Files(files)) = input else { return Ok(()) };
        if wants_others {
            files.forget_decoded_rows();
        }
        files.look(&intake.reading, run)
    }

    fn next(&mut self, most: usize, run: &Run) -> Result<Change> {
        let followed = &mut *self.followed.lock();
        let mut batches = match &mut followed.input {
            Some(Input::Files(files)) if most > 0 => {
                files.take(most, self.is_by_file, &mut followed.intake, run)?
            }
            Some(Input::Pipe(pipe)) => pipe.take(most, &mut followed.intake)?,
            _ => Vec::new(),
        };
        followed.records += batches.iter().map(|batch| batch.rows).sum::<usize>();
        self.has_records = !batches.is_empty();
        if followed.intake.reading.is_a_change_log() {
            return followed.apply(&batches, &self.types, followed.flow(self.revision));
        }
        batches.iter_mut().for_each(|batch| batch.columns.truncate(self.types.len()));
        Batch::concat(&batches, &self.types).map(Change::adding)
    }

    fn origin(&self) -> Origin {
        let followed = self.followed.lock();
        let reading = &followed.intake.reading;
        let origin = match &followed.input {
            Some(Input::Files(files)) => files.origin(),
            _ => Origin { path: reading.paths[0].as_str().into(), ..Origin::default() },
        };
        Origin { has_records: self.has_records, rejects: reading.rejects.clone(), ..origin }
    }

    fn flow(&self) -> Flow {
        self.followed.lock().flow(self.revision)
    }

    fn records(&self) -> usize {
        self.followed.lock().records
    }

    fn events(&self) -> usize {
        if let Some(Input::Files(files)) = &self.followed.lock().input { files.events } else { 0 }
    }

    fn save(&self) -> Result<SavedFeed> {
        let Followed { intake, input, rows, .. } = &*self.followed.lock();
        let Some(Input::Files(files)) = input else {
            return Err(Error::internal("a feed that cannot be saved"));
        };
        let Intake { reading, columns, .. } = intake;
        let mut facts = columns.facts(reading);
        facts["number"] = json!(reading.number);
        facts["paths"] = json!(reading.paths);
        facts["formats"] = reading.format_facts();
        facts["ledger"] = files.facts()?;
        let mut tables = vec![RecordBatch::new_empty(export_schema(&columns.fields, "UTC"))];
        tables.extend(reading.is_a_change_log().then(|| rows.save()).transpose()?);
        Ok(SavedFeed { facts, tables })
    }

    fn bytes(&self) -> usize {
        self.followed.lock().rows.bytes()
    }
}
