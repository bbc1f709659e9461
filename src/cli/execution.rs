//! One statement on its way from text to rows.
//!
//! When someone is watching, it runs on a thread of its own. This one is then free to draw the
//! progress bar, and to give the prompt back after Ctrl-C, whatever the statement is in the middle
//! of: it has been cancelled, so it changes nothing more, and is left to end by itself.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SendError, SyncSender, sync_channel};
use std::thread;
use std::time::Duration;

use sipql::arrow::array::RecordBatch;
use sipql::arrow::datatypes::SchemaRef;
use sipql::text::spell_column;
use sipql::{Batches, CancelHandle, Error, ErrorKind, Progress, Query, Result, Session, Statement};

use super::interrupt::Interrupt;
use super::progress::Bar;

const POLL: Duration = Duration::from_millis(15);

/// How long a cancelled statement has to tell whether it had already taken effect.
const LAST_WORD: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gives {
    Nothing,
    Rows,
    /// A plan, as one column of lines.
    Lines,
}

/// A statement whose columns are known. Its batches are pulled from it.
pub struct Execution {
    pub gives: Gives,
    pub schema: SchemaRef,
    rest: Rest,
}

enum Rest {
    Here(Batches),
    Elsewhere(Watch),
}

enum Event {
    Planned(Progress),
    Started(Gives, SchemaRef),
    Batch(RecordBatch),
    Ended { notes: Vec<String> },
    Failed(Error),
}

impl Execution {
    pub fn start(session: &Session, statement: &Statement, interrupt: &Interrupt) -> Result<Self> {
        let is_watched = io::stderr().is_terminal() || io::stdin().is_terminal();
        if !is_watched {
            return Self::here(session.plan_statement(statement)?);
        }
        let mut watch = Watch::start(session, statement, interrupt)?;
        match watch.next_event() {
            Event::Started(gives, schema) => {
                Ok(Self { gives, schema, rest: Rest::Elsewhere(watch) })
            }
            Event::Failed(error) => Err(error),
            _ => Err(lost()),
        }
    }

    fn here(query: Query) -> Result<Self> {
        let gives = match (query.has_result(), query.is_explain()) {
            (false, _) => Gives::Nothing,
            (true, false) => Gives::Rows,
            (true, true) => Gives::Lines,
        };
        let mut batches = query.run();
        Ok(Self { gives, schema: batches.schema()?, rest: Rest::Here(batches) })
    }

    /// For rows that are shown as they come, which the bar would write over.
    pub fn stop_showing_progress(&mut self) {
        if let Rest::Elsewhere(watch) = &mut self.rest {
            watch.bar = None;
        }
    }

    /// See [`Batches::notes`].
    pub fn notes(&self) -> Vec<String> {
        match &self.rest {
            Rest::Here(batches) => batches.notes(),
            Rest::Elsewhere(watch) => watch.notes.clone().unwrap_or_default(),
        }
    }
}

impl Iterator for Execution {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let watch = match &mut self.rest {
            Rest::Here(batches) => return batches.next(),
            Rest::Elsewhere(Watch { notes: Some(_), .. }) => return None,
            Rest::Elsewhere(watch) => watch,
        };
        let (notes, last) = match watch.next_event() {
            Event::Batch(batch) => return Some(Ok(batch)),
            Event::Ended { notes } => (notes, None),
            Event::Failed(error) => (Vec::new(), Some(Err(error))),
            Event::Planned(_) | Event::Started(..) => (Vec::new(), Some(Err(lost()))),
        };
        (watch.notes, watch.bar) = (Some(notes), None);
        last
    }
}

/// The cells of `batches` as text, row by row.
pub fn text_rows(
    batches: impl IntoIterator<Item = Result<RecordBatch>>,
) -> Result<Vec<Vec<Option<String>>>> {
    let mut all = Vec::new();
    for batch in batches {
        let batch = batch?;
        let mut rows = vec![Vec::new(); batch.num_rows()];
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            for (row, text) in rows.iter_mut().zip(&spell_column(field, array)?) {
                row.push(text.map(str::to_owned));
            }
        }
        all.extend(rows);
    }
    Ok(all)
}

fn lost() -> Error {
    Error::new(ErrorKind::Internal, "internal error: the statement's thread was lost")
}

/// This side of a statement that runs on another thread.
struct Watch {
    events: Receiver<Event>,
    cancel: CancelHandle,
    interrupt: Interrupt,
    bar: Option<Bar>,
    /// Set once the statement has ended.
    notes: Option<Vec<String>>,
}

impl Watch {
    fn start(session: &Session, statement: &Statement, interrupt: &Interrupt) -> Result<Self> {
        let (cancel, (sender, events)) = (interrupt.next_statement(), sync_channel(2));
        let (session, statement) = (session.cancelled_by(cancel.clone()), statement.clone());
        thread::Builder::new().spawn(move || _ = report(&session, &statement, &sender)).map_err(
            |cause| Error::new(ErrorKind::Limit, format!("cannot start a thread: {cause}")),
        )?;
        let (interrupt, bar) = (interrupt.clone(), io::stderr().is_terminal().then(Bar::new));
        Ok(Self { events, cancel, interrupt, bar, notes: None })
    }

    /// Never `Planned`, which only the bar needs to know.
    fn next_event(&mut self) -> Event {
        loop {
            self.bar.iter_mut().for_each(Bar::refresh);
            let is_cancelled = self.interrupt.was_pressed();
            match self.events.recv_timeout(if is_cancelled { LAST_WORD } else { POLL }) {
                Ok(Event::Planned(progress)) => {
                    self.bar.iter_mut().for_each(|bar| bar.progress = Some(progress.clone()))
                }
                Ok(Event::Batch(_)) | Err(RecvTimeoutError::Timeout) if is_cancelled => {
                    return Event::Failed(Error::new(ErrorKind::Cancelled, "cancelled"));
                }
                Ok(event) => return event,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Event::Failed(lost()),
            }
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

/// Runs the statement for as long as anyone listens.
fn report(
    session: &Session,
    statement: &Statement,
    events: &SyncSender<Event>,
) -> Result<(), SendError<Event>> {
    let query = session.plan_statement(statement);
    if let Ok(query) = &query {
        events.send(Event::Planned(query.progress()))?;
    }
    let mut execution = match query.and_then(Execution::here) {
        Ok(execution) => execution,
        Err(error) => return events.send(Event::Failed(error)),
    };
    events.send(Event::Started(execution.gives, execution.schema.clone()))?;
    execution.try_for_each(|batch| events.send(batch.map_or_else(Event::Failed, Event::Batch)))?;
    events.send(Event::Ended { notes: execution.notes() })
}
