//! The settings that a session starts with.

use std::path::PathBuf;
use std::sync::Arc;

use super::Session;
use super::settings::Settings;
use super::state::State;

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

    /// The session, with no tables yet.
    pub fn build(self) -> Session {
        Session { state: Arc::new(State::new(self.settings)), overrides: Default::default() }
    }
}
