//! A file of SQLite, and the threads that read it.
//!
//! Each reading is one transaction on a connection of its own. It runs on its own thread, since a
//! cursor cannot be handed from one worker to another, and a view may take any time over one row.

use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, InterruptHandle, OpenFlags};
use tempfile::TempPath;

use super::MAGIC;
use crate::io::ReadContext;
use crate::pipeline::Run;
use crate::storage::disk::scratch;
use crate::storage::{Companion, Input, Version, is_web_url};
use crate::{Error, Result};

/// The byte of the header that is 2 if the file has a write-ahead log.
const WRITE_VERSION: usize = 18;

/// How long it waits for a writer that has the file locked, and how often it looks up meanwhile.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

const TABLES: &str = "SELECT name FROM sqlite_schema \
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY name";

pub(super) struct Database {
    pub path: String,
    place: PathBuf,
    /// Set if it is remote or packed, and `place` is that of this copy.
    copy: Option<TempPath>,
    /// Set if its latest commits may be in a log beside it.
    pub log: Option<Companion>,
}

impl Database {
    /// It closes `input`, since closing any descriptor of a file drops all of a process's locks.
    pub fn open(input: Input, context: ReadContext) -> Result<Arc<Self>> {
        let path = input.path.clone();
        let header = input.peek(WRITE_VERSION + 1)?;
        if !header.starts_with(MAGIC) {
            return Err(Error::file(&path, "this is not a SQLite database, or it is encrypted"));
        }
        let has_a_log = header.get(WRITE_VERSION) == Some(&2) && !is_web_url(&path);
        let stored = context.storage.stat(&path).ok().map(|found| found.version.identity);
        let is_as_stored =
            input.as_file().is_some() && input.version().map(|it| it.identity) == stored;
        if let Some(place) = context.storage.place_on_disk(&path).filter(|_| is_as_stored) {
            // SQLite keeps the log beside the file that a link leads to.
            let place = place.canonicalize().map_err(|cause| Error::file(&path, cause))?;
            let log = has_a_log
                .then(|| Companion::at(context.storage, format!("{}-wal", place.display())));
            return Ok(Arc::new(Self { path, place, copy: None, log }));
        }
        if has_a_log && Companion::at(context.storage, format!("{path}-wal")).version.is_some() {
            let hint = "put both files on a local disk, or save it with VACUUM INTO".to_owned();
            return Err(Error::file(&path, "its latest rows are in its -wal file").with_hint(hint));
        }
        let copy = named_copy(&input, context)?;
        let place = copy.canonicalize().map_err(|cause| Error::file(&path, cause))?;
        Ok(Arc::new(Self { path, place, copy: Some(copy), log: None }))
    }

    pub fn failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::file(&self.path, cause)
    }

    pub fn table_names(self: &Arc<Self>, run: &Run) -> Result<Vec<String>> {
        self.ask(run, |connection| {
            connection.prepare(TABLES)?.query_map([], |row| row.get(0))?.collect()
        })
    }

    /// What `question` finds out.
    pub fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        run: &Run,
        question: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let database = self.clone();
        let answers = self.read(run, move |connection, give| {
            give(question(connection).map_err(|cause| database.failed(cause))?)
        })?;
        answers.collect::<Result<Vec<T>>>()?.pop().ok_or_else(|| Error::internal("no answer"))
    }

    /// Whether nothing has it open, so that reading it under locks would leave a log and an index
    /// beside it, which its owner may not be able to write.
    fn is_at_rest(&self) -> bool {
        let is_missing = |log: &Companion| !std::path::Path::new(&log.path).exists();
        self.copy.is_some() || self.log.as_ref().is_some_and(is_missing)
    }

    fn version(&self) -> Option<Version> {
        self.place.metadata().ok().as_ref().map(Version::of)
    }

    fn connect(&self, is_at_rest: bool) -> rusqlite::Result<Connection> {
        let place = percent_encode(self.place.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let uri = format!("file:{place}?immutable={}", u8::from(is_at_rest));
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
            | OpenFlags::SQLITE_OPEN_URI
            | OpenFlags::SQLITE_OPEN_NOFOLLOW
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(uri, flags)?;
        connection.busy_timeout(LOCK_TIMEOUT)?;
        Ok(connection)
    }

    /// All that `work` gives, which it does through its second argument.
    pub fn read<T: Send + 'static>(
        self: &Arc<Self>,
        run: &Run,
        work: impl FnOnce(&Connection, &dyn Fn(T) -> Result<()>) -> Result<()> + Send + 'static,
    ) -> Result<Reading<T>> {
        let version = self.version();
        let is_at_rest = self.is_at_rest();
        let connection = self.connect(is_at_rest).map_err(|cause| self.failed(cause))?;
        let interrupt = connection.get_interrupt_handle();
        let (sender, results) = mpsc::sync_channel(2);
        let database = self.clone();
        let reader = move || {
            // With no locks, a writer that came meanwhile may have mixed new pages with old.
            let check = || match is_at_rest && database.version() != version {
                true => Err(database.failed("the file changed while it was being read")),
                false => Ok(()),
            };
            let give = |item| {
                check().and_then(|()| sender.send(Ok(Some(item))).map_err(|_| Error::cancelled()))
            };
            // The file may be a stranger's, whose views must call nothing that has effects.
            let outcome = connection
                .execute_batch("PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON; BEGIN")
                .map_err(|cause| database.failed(cause))
                .and_then(|()| work(&connection, &give));
            _ = sender.send(check().and(outcome).map(|()| None));
        };
        let thread = std::thread::Builder::new().name("sipql-sqlite".to_owned()).spawn(reader);
        thread.map_err(|cause| self.failed(cause))?;
        Ok(Reading { results, interrupt, run: run.clone(), has_ended: false })
    }
}

fn named_copy(input: &Input, context: ReadContext) -> Result<TempPath> {
    let failed = |cause| Error::file(&input.path, cause);
    let copy =
        tempfile::Builder::new().prefix("sipql-").tempfile_in(context.temp_dir).map_err(failed)?;
    let mut reader = input.reader(context.run)?;
    let mut block = Vec::new();
    while reader.by_ref().take(1 << 20).read_to_end(&mut block).map_err(failed)? > 0 {
        context.run.check()?;
        scratch::append(copy.as_file(), &block).map_err(failed)?;
        block.clear();
    }
    Ok(copy.into_temp_path())
}

/// Dropping it stops the thread.
pub(super) struct Reading<T> {
    /// `None` marks the end.
    results: mpsc::Receiver<Result<Option<T>>>,
    interrupt: InterruptHandle,
    run: Run,
    has_ended: bool,
}

impl<T> Reading<T> {
    fn receive(&self) -> Result<Option<T>> {
        loop {
            self.run.check()?;
            match self.results.recv_timeout(POLL_INTERVAL) {
                Ok(result) => return result,
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(_) => return Err(Error::internal("the reader of a SQLite file has stopped")),
            }
        }
    }
}

impl<T> Iterator for Reading<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let next = (!self.has_ended).then(|| self.receive())?.transpose();
        self.has_ended = !matches!(next, Some(Ok(_)));
        next
    }
}

impl<T> Drop for Reading<T> {
    fn drop(&mut self) {
        self.interrupt.interrupt();
    }
}
