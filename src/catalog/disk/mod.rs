//! A database on disk: SQLite has the catalog and the commits, and the rows are Parquet files.
//!
//! SQLite's own lock makes a process the one writer, and a commit is one of SQLite's. New files are
//! synced before the catalog names them, so whatever stops a writer leaves the last commit whole. A
//! reader takes no turn: it loads the catalog if there has been a commit, and holds a [`Pin`].
//!
//! `format` has the tables of the catalog, `load` reads them, and `save` writes what has changed.

mod format;
mod load;
mod save;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode};

use self::format::{Fault, Head, Retired};
use super::database::{Database, Entry};
use super::table::{Effort, SegmentWriter, Table};
use super::writer::refusal;
use crate::Result;
use crate::pipeline::{MemoryPool, Run};
use crate::storage::disk::database_folder::{DatabaseFolder, EpochLock};

/// How long a writer sleeps, at most, between its tries at the lock.
const LONGEST_PAUSE_MICROS: u64 = 2_000;

pub(super) struct DiskDatabase {
    pub folder: DatabaseFolder,
    is_read_only: bool,
    state: Mutex<State>,
}

struct State {
    connection: Connection,
    /// The connection takes the catalog for one that never changes, so it serves one read.
    is_sealed: bool,
    /// The commit that `contents` is of.
    head: Head,
    contents: Arc<Database>,
    retired: Vec<Retired>,
    /// The retired files that are gone, which the next commit forgets.
    removed: Vec<i64>,
    /// Whether it has looked for what a writer that was killed or failed has left.
    has_swept: bool,
    has_committed: bool,
}

/// Keeps the files of a commit from being removed, by any process.
pub(crate) struct Pin {
    database: Arc<DiskDatabase>,
    lock: Option<EpochLock>,
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.lock = None;
        self.database.remove_retired();
    }
}

/// The right of the one writer. To drop it commits nothing.
pub(super) struct WriteLock(Arc<DiskDatabase>);

impl Drop for WriteLock {
    fn drop(&mut self) {
        let state = self.0.state.lock();
        if !state.connection.is_autocommit() {
            _ = state.connection.execute_batch("ROLLBACK");
        }
    }
}

impl DiskDatabase {
    /// Creates it if nothing is at `path`, unless it `is_read_only`. What it refuses stays as it
    /// is.
    pub fn open(path: &str, is_read_only: bool) -> Result<Arc<Self>> {
        if !is_read_only && !DatabaseFolder::is_taken(path) {
            DatabaseFolder::create(path, format::create)?;
        }
        let folder = DatabaseFolder::open(path)?;
        let open = || {
            let is_sealed = folder.is_sealed();
            let mut state = State {
                connection: format::connect(&folder, is_sealed)?,
                is_sealed,
                head: Head::NONE,
                contents: Arc::default(),
                retired: Vec::new(),
                removed: Vec::new(),
                has_swept: false,
                has_committed: false,
            };
            format::check(&state.connection)?;
            state.check_contents(&folder)?;
            Ok(state)
        };
        let state = open().map_err(|fault: Fault| fault.explained(&folder))?;
        Ok(Arc::new(Self { folder, is_read_only, state: state.into() }))
    }

    /// The last commit.
    pub fn read(self: &Arc<Self>) -> Result<(Arc<Database>, Pin)> {
        let mut state = self.state.lock();
        let lock = state.catch_up(&self.folder).map_err(|fault| fault.explained(&self.folder))?;
        Ok((state.contents.clone(), Pin { database: self.clone(), lock: Some(lock) }))
    }

    /// Waits for any other writer, up to `patience`.
    pub fn lock(self: &Arc<Self>, run: &Run, patience: Duration) -> Result<WriteLock> {
        let start = Instant::now();
        let explained = |fault: Fault| fault.explained(&self.folder);
        while !self.state.lock().try_begin().map_err(explained)? {
            run.check()?;
            if start.elapsed() >= patience {
                let path = &self.folder.path;
                let message =
                    format!("{path}: another writer has had the database for {patience:?}");
                let hint = "try again once it has committed, or wait longer: SET lock_timeout = 60";
                return Err(refusal(message).with_hint(hint.to_owned()));
            }
            thread::sleep(Duration::from_micros(fastrand::u64(..LONGEST_PAUSE_MICROS)));
        }
        let lock = WriteLock(self.clone());
        self.state.lock().prepare(&self.folder).map_err(explained)?;
        Ok(lock)
    }

    /// If this session has written, and no other is writing, it leaves all rows in files. They are
    /// safe as they are, so a failure does not matter.
    pub fn close(self: &Arc<Self>) {
        let run = Run::new(1, MemoryPool::unlimited());
        if self.state.lock().has_committed {
            _ = self
                .lock(&run, Duration::ZERO)
                .and_then(|lock| lock.compact(Effort::Closing, &run));
        }
    }

    /// Removes the retired files that no reader can want any more.
    fn remove_retired(&self) {
        let State { retired, removed, head, .. } = &mut *self.state.lock();
        if self.is_read_only || retired.is_empty() {
            return;
        }
        let oldest = self.folder.oldest_held(head.epoch);
        for Retired { file, .. } in retired.extract_if(.., |retired| retired.epoch < oldest) {
            self.folder.remove(file);
            removed.push(file);
        }
    }
}

impl State {
    /// Loads it without leaving a trace, so that one that is damaged is refused untouched. A file
    /// that a commit has just retired is no damage.
    fn check_contents(&mut self, folder: &DatabaseFolder) -> Result<(), Fault> {
        loop {
            let head = Head::read(&self.connection)?;
            match self.load_if(folder, |_| true) {
                Err(_) if Head::read(&self.connection)? != head => {}
                outcome => return outcome.map(drop),
            }
        }
    }

    /// Loads the last commit, and holds its epoch.
    fn catch_up(&mut self, folder: &DatabaseFolder) -> Result<EpochLock, Fault> {
        if self.is_sealed {
            self.is_sealed = folder.is_sealed();
            self.connection = format::connect(folder, self.is_sealed)?;
        }
        let mut epoch = self.head.epoch;
        loop {
            // No file of an epoch goes while it is the latest, or while it is held. So one that is
            // still the latest once it is held is safe.
            let lock = folder.hold(epoch)?;
            let latest = self.load_if(folder, |head| head.epoch == epoch)?;
            if std::mem::replace(&mut epoch, latest.epoch) == latest.epoch {
                return Ok(lock);
            }
        }
    }

    /// Gives the last commit, which it has loaded if that `is_wanted`.
    fn load_if(
        &mut self,
        folder: &DatabaseFolder,
        is_wanted: impl Fn(Head) -> bool,
    ) -> Result<Head, Fault> {
        let reading = self.connection.savepoint()?;
        let head = Head::read(&reading)?;
        if head != self.head && is_wanted(head) {
            let contents = load::contents(&reading, folder, &self.contents)?;
            self.retired = load::retired(&reading)?;
            self.removed.clear();
            self.contents = contents.into();
            self.head = head;
        }
        reading.commit()?;
        Ok(head)
    }

    /// False if another connection is the writer.
    fn try_begin(&self) -> Result<bool, Fault> {
        self.connection.busy_timeout(Duration::ZERO)?;
        let outcome = self.connection.execute_batch("BEGIN IMMEDIATE");
        self.connection.busy_timeout(format::BUSY_TIMEOUT)?;
        match outcome {
            Err(cause) if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(false),
            other => Ok(other.map(|()| true)?),
        }
    }

    /// For one that has just become the writer.
    fn prepare(&mut self, folder: &DatabaseFolder) -> Result<(), Fault> {
        self.load_if(folder, |_| true)?;
        if !self.has_swept {
            let mut known = HashSet::from_iter(self.retired.iter().map(|retired| retired.file));
            known.extend(save::files_of(&self.contents).map(|(number, _)| number));
            folder.prepare(|number| known.contains(&number))?;
            self.has_swept = true;
        }
        Ok(())
    }

    fn commit(&mut self, folder: &DatabaseFolder, next: Arc<Database>) -> Result<(), Fault> {
        let changes_before = self.connection.total_changes();
        let difference = save::difference(&self.connection, &self.contents, &next)?;
        if self.connection.total_changes() == changes_before {
            return Ok(());
        }
        let retired =
            difference.retired_files().map(|file| Retired { file, epoch: self.head.epoch });
        let retired = Vec::from_iter(retired);
        let head = self.head.next(!retired.is_empty());
        save::bookkeeping(&self.connection, head, &retired, &self.removed)?;
        if difference.added_files().next().is_some() {
            folder.sync_names()?;
        }
        // A commit that reports a failure may have taken effect. If not, the next sweep finds them.
        difference.added_files().for_each(|file| file.keep());
        self.has_swept = false;
        self.connection.execute_batch("COMMIT")?;
        self.has_swept = true;

        difference.mark_saved();
        if head.epoch != self.head.epoch {
            // A reader that may not write finds its lock there.
            _ = folder.hold(head.epoch);
        }
        self.head = head;
        self.contents = next;
        self.retired.extend(retired);
        self.removed.clear();
        self.has_committed = true;
        Ok(())
    }
}

impl WriteLock {
    /// When it returns, `next` is on the disk.
    pub fn commit(self, next: Arc<Database>) -> Result<()> {
        let database = &self.0;
        let outcome = database.state.lock().commit(&database.folder, next);
        outcome.map_err(|fault| fault.explained(&database.folder))
    }

    /// Commits the same rows in better files.
    pub fn compact(self, effort: Effort, run: &Run) -> Result<()> {
        let folder = &self.0.folder;
        let mut state = self.0.state.lock();
        state.has_swept = false;
        state.prepare(folder).map_err(|fault| fault.explained(folder))?;
        drop(state);
        let (contents, _pin) = self.0.read()?;
        let mut next = Database::clone(&contents);
        for (key, member) in &contents.members {
            let Entry::Table(table) = &member.entry else { continue };
            let writer = SegmentWriter::on_disk(table, folder, run);
            let segments = writer.compacted(table.segments.clone(), effort)?;
            let table = Table { definition: table.definition.clone(), segments };
            next.put(&key.schema, &member.name, Entry::Table(table.into()));
        }
        self.commit(next.into())
    }
}
