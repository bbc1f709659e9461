//! One statement on its way from text to rows.
//!
//! When someone is watching, it runs on a thread of its own. This one is then free to draw the
//! progress bar, and to give the prompt back after Ctrl-C, whatever the statement is in the middle
//! of: it has been cancelled, so it changes nothing more, and is left to end by itself.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel, sync_channel};
use std::thread;
use std::time::Duration;

use sipql::arrow::array::RecordBatch;
use sipql::arrow::datatypes::SchemaRef;
use sipql::text::spell_column;
use sipql::{Batches, CancelHandle, Error, ErrorKind, Progress, Query, Result, Session, Statement};

use super::interrupt::Interrupt;
use super::progress::Bar;
use super::terminal::{self, Size};

const POLL: Duration = Duration::from_millis(15);

/// How long a cancelled statement has to tell whether it had already taken effect.
const LAST_WORD: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gives {
    Nothing,
    Rows,
    /// A plan, as one column of lines.
    Lines,
    /// The changes of a continuous query, a batch for each micro-batch.
    Changes,
    /// Its whole result so far, in each batch.
    Tables,
}

/// Where the result of a continuous query goes.
pub struct Destination {
    pub place: Place,
    /// Whether its format can take other types than those of the first rows.
    pub can_widen: bool,
}

pub enum Place {
    /// A terminal, on which it is drawn again as a table.
    Screen,
    Stream,
    File(PathBuf),
}

/// So many rows of each end of a continuous result are enough for any screen.
const WATCHED_ROWS: usize = 20;

/// What is known beside the last batch.
#[derive(Clone, Default)]
pub struct Remarks {
    pub notes: Vec<String>,
    pub rows_left_out: usize,
}

/// A statement whose columns are known. Its batches are pulled from it.
pub struct Execution {
    pub gives: Gives,
    pub is_continuous: bool,
    pub is_endless: bool,
    pub schema: SchemaRef,
    rest: Rest,
}

enum Rest {
    Here(Batches),
    Elsewhere(Watch),
}

enum Event {
    Planned(Progress),
    Started {
        gives: Gives,
        is_continuous: bool,
        is_endless: bool,
        schema: SchemaRef,
    },
    /// With remarks, the statement waits until the next batch is asked for.
    Batch(RecordBatch, Option<Remarks>),
    Ended(Remarks),
    Failed(Error),
}

impl Execution {
    pub fn start(
        session: &Session,
        statement: &Statement,
        interrupt: &Interrupt,
        to: Destination,
    ) -> Result<Self> {
        let is_watched = io::stderr().is_terminal() || io::stdin().is_terminal();
        if !is_watched {
            return Self::here(session.statement(statement)?, to);
        }
        let mut watch = Watch::start(session, statement, interrupt, to)?;
        match watch.next_event() {
            Event::Started { gives, is_continuous, is_endless, schema } => {
                Ok(Self { gives, is_continuous, is_endless, schema, rest: Rest::Elsewhere(watch) })
            }
            Event::Failed(error) => Err(error),
            _ => Err(lost()),
        }
    }

    fn here(query: Query, to: Destination) -> Result<Self> {
        let query = if to.can_widen { query.allow_widening() } else { query };
        let is_continuous = query.is_continuous();
        let is_endless = query.is_endless();
        let gives = match query.has_result() {
            false => Gives::Nothing,
            true if query.is_explain() => Gives::Lines,
            true if is_continuous && matches!(to.place, Place::Screen) => Gives::Tables,
            true if is_continuous => Gives::Changes,
            true => Gives::Rows,
        };
        if let Place::File(path) = &to.place
            && gives == Gives::Changes
            && query.reads_file(path)
        {
            let cause = "`.output` cannot write a file that a continuous query reads";
            return Err(Error::new(ErrorKind::File, format!("{}: {cause}", path.display())));
        }
        let mut batches =
            if gives == Gives::Tables { query.watch(WATCHED_ROWS) } else { query.run() };
        Ok(Self {
            gives,
            is_continuous,
            is_endless,
            schema: batches.schema()?,
            rest: Rest::Here(batches),
        })
    }

    /// For rows that are shown as they come, which the bar would write over.
    pub fn stop_showing_progress(&mut self) {
        if let Rest::Elsewhere(watch) = &mut self.rest {
            watch.bar = None;
        }
    }

    pub fn remarks(&self) -> Remarks {
        match &self.rest {
            Rest::Here(batches) => {
                Remarks { notes: batches.notes(), rows_left_out: batches.rows_left_out() }
            }
            Rest::Elsewhere(watch) => watch.remarks.clone(),
        }
    }
}

impl Iterator for Execution {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let watch = match &mut self.rest {
            Rest::Here(batches) => return batches.next(),
            Rest::Elsewhere(Watch { has_ended: true, .. }) => return None,
            Rest::Elsewhere(watch) => watch,
        };
        if std::mem::take(&mut watch.is_waiting) {
            _ = watch.asks.send(());
        }
        let last = match watch.next_event() {
            Event::Batch(batch, remarks) => {
                if let Some(remarks) = remarks {
                    watch.remarks = remarks;
                    watch.is_waiting = true;
                }
                if self.gives == Gives::Tables {
                    watch.shown = Some((batch.clone(), terminal::size()));
                }
                return Some(Ok(batch));
            }
            Event::Ended(remarks) => {
                watch.remarks = remarks;
                None
            }
            Event::Failed(error) => Some(Err(error)),
            Event::Planned(_) | Event::Started { .. } => Some(Err(lost())),
        };
        watch.has_ended = true;
        watch.bar = None;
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
    /// A checkpoint covers the batches before the one that is asked for, so those must be printed.
    asks: Sender<()>,
    is_waiting: bool,
    remarks: Remarks,
    has_ended: bool,
    /// A table that is on a screen of this size, and is given again if that changes.
    shown: Option<(RecordBatch, Size)>,
}

impl Watch {
    fn start(
        session: &Session,
        statement: &Statement,
        interrupt: &Interrupt,
        to: Destination,
    ) -> Result<Self> {
        let (asks, asked) = channel();
        let cancel = interrupt.next_statement();
        let (sender, events) = sync_channel(2);
        let session = session.cancelled_by(cancel.clone());
        let statement = statement.clone();
        thread::Builder::new()
            .spawn(move || _ = report(session.statement(&statement), to, &sender, &asked))
            .map_err(|cause| {
                Error::new(ErrorKind::Limit, format!("cannot start a thread: {cause}"))
            })?;
        let interrupt = interrupt.clone();
        let bar = io::stderr().is_terminal().then(Bar::new);
        Ok(Self {
            events,
            cancel,
            interrupt,
            bar,
            asks,
            is_waiting: false,
            remarks: Remarks::default(),
            has_ended: false,
            shown: None,
        })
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
                Ok(Event::Batch(..)) | Err(RecvTimeoutError::Timeout) if is_cancelled => {
                    return Event::Failed(Error::new(ErrorKind::Cancelled, "cancelled"));
                }
                Ok(event) => return event,
                Err(RecvTimeoutError::Timeout) => {
                    if let Some((table, _)) =
                        self.shown.take_if(|(_, size)| *size != terminal::size())
                    {
                        return Event::Batch(table, None);
                    }
                }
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
    query: Result<Query>,
    to: Destination,
    events: &SyncSender<Event>,
    asked: &Receiver<()>,
) -> Option<()> {
    let send = |event| events.send(event).ok();
    if let Ok(query) = &query {
        send(Event::Planned(query.progress()))?;
    }
    let mut execution = match query.and_then(|query| Execution::here(query, to)) {
        Ok(execution) => execution,
        Err(error) => return send(Event::Failed(error)),
    };
    let Execution { gives, is_continuous, is_endless, .. } = execution;
    send(Event::Started { gives, is_continuous, is_endless, schema: execution.schema.clone() })?;
    while let Some(batch) = execution.next() {
        let remarks = is_continuous.then(|| execution.remarks());
        send(batch.map_or_else(Event::Failed, |batch| Event::Batch(batch, remarks)))?;
        if is_continuous {
            asked.recv().ok()?;
        }
    }
    send(Event::Ended(execution.remarks()))
}
