//! The settings that a session starts with.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::settings::Settings;
use super::state::State;
use super::{Session, path_text};
use crate::Result;
use crate::catalog::{Access, Attachment, Catalog};

/// Makes a [`Session`]. Start one with [`Session::builder`].
#[derive(Default)]
#[must_use]
pub struct SessionBuilder {
    settings: Settings,
}

impl SessionBuilder {
    /// The most workers that a query uses. The default is one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = threads.max(1);
        self
    }

    /// The most bytes that one query may hold. Aggregates, joins, sorts and windows spill to stay
    /// within it, and what cannot fails. On Linux the default is 80% of what the process may have.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.settings.memory_limit = bytes;
        self
    }

    /// The most bytes of parsed CSV and JSON columns that the session keeps for its next
    /// statements. The default is a quarter of the memory limit, and zero keeps none.
    pub fn column_cache(mut self, bytes: usize) -> Self {
        self.settings.column_cache = Some(bytes);
        self
    }

    /// Where temporary files go. The default is the system's folder for them.
    pub fn temp_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.temp_dir = folder.into();
        self
    }

    /// Whether a continuous query stops at the end of what its files hold when it starts. By
    /// default it waits for more.
    pub fn once(mut self, once: bool) -> Self {
        self.settings.pace.once = once;
        self
    }

    /// The most records that a continuous query takes in one micro-batch.
    pub fn micro_batch_rows(mut self, rows: usize) -> Self {
        self.settings.pace.batch_rows = Some(rows.max(1));
        self
    }

    /// The folder in which a continuous query saves its progress, and from which it goes on. It
    /// serves one query.
    pub fn checkpoint(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.checkpoint = Some(folder.into());
        self
    }

    /// The session, with no tables yet. Those that it makes are in memory.
    pub fn build(self) -> Session {
        self.with(Catalog::default())
    }

    /// The session, with the database in the folder at `path`, which is created if nothing is
    /// there. Any number of sessions and processes can have it open.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("work.sipql");
    /// use sipql::Session;
    ///
    /// Session::builder().open(&path)?.execute("CREATE TABLE t AS SELECT 42 AS n")?;
    /// assert_eq!(Session::builder().open(&path)?.query::<i32>("FROM t").collect()?, [42]);
    /// # Ok::<(), sipql::Error>(())
    /// ```
    pub fn open(self, path: impl AsRef<Path>) -> Result<Session> {
        self.open_with(path.as_ref(), Access::ReadWrite)
    }

    /// As [`open`](Self::open), for a database that must exist and is not changed. Each statement
    /// sees what others have committed.
    pub fn open_read_only(self, path: impl AsRef<Path>) -> Result<Session> {
        self.open_with(path.as_ref(), Access::ReadOnly)
    }

    /// As [`open`](Self::open), for statements that will only be [checked](super::Query::check). A
    /// database that is not there is taken to be empty, and is not created.
    pub fn open_for_checks(self, path: impl AsRef<Path>) -> Result<Session> {
        self.open_with(path.as_ref(), Access::DryRun)
    }

    fn open_with(self, path: &Path, access: Access) -> Result<Session> {
        let attachment =
            Attachment { path: Some(path_text(path)?), name: None, access, views: None };
        Ok(self.with(Catalog::open(attachment)?))
    }

    fn with(self, catalog: Catalog) -> Session {
        let state = State::new(self.settings, catalog);
        Session { state: Arc::new(state), overrides: Default::default() }
    }
}
