//! What a session keeps between statements.

use std::path::{self, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::kept_views::KeptViews;
use super::settings::Settings;
use crate::Result;
use crate::catalog::{Catalog, Table, TableScan};
use crate::io::ColumnCache;
use crate::pipeline::MemoryPool;
use crate::sql::SeededRandom;
use crate::storage::{FileKind, Input, Storage};

pub(super) struct State {
    pub catalog: Catalog,
    /// Pipes stay open, because planning a statement takes their first bytes.
    pipes: Mutex<HashMap<String, Input>>,
    /// What the COPY statements that were only checked would have written, with no rows.
    dry_run_files: Mutex<HashMap<PathBuf, Arc<TableScan>>>,
    /// Those that its continuous queries have gone on from, or started.
    pub claimed_checkpoints: Mutex<Vec<PathBuf>>,
    /// By the path of the rejects file.
    pub claimed_rejects: Mutex<HashMap<String, RejectsOwner>>,
    /// How many calls of `read_csv` have stored their rejects.
    pub scans_with_rejects: AtomicU64,
    pub settings: Mutex<Settings>,
    /// What RESET goes back to.
    pub first_settings: Settings,
    pub seeded_random: SeededRandom,
    /// What the tables that SQL has filled hold.
    pub table_memory: Arc<MemoryPool>,
    pub column_cache: Arc<ColumnCache>,
    pub kept_views: Arc<KeptViews>,
}

impl State {
    pub fn new(settings: Settings, catalog: Catalog) -> Self {
        Self {
            catalog,
            pipes: Mutex::default(),
            dry_run_files: Mutex::default(),
            claimed_checkpoints: Mutex::default(),
            claimed_rejects: Mutex::default(),
            scans_with_rejects: AtomicU64::default(),
            settings: Mutex::new(settings.clone()),
            first_settings: settings,
            seeded_random: SeededRandom::default(),
            table_memory: MemoryPool::unlimited(),
            column_cache: Arc::default(),
            kept_views: Arc::default(),
        }
    }

    /// A copy that later changes to either do not reach. It is only to be read from.
    pub fn snapshot(&self) -> Result<Self> {
        fn copy<T: Clone>(shared: &Mutex<T>) -> Mutex<T> {
            Mutex::new(shared.lock().clone())
        }
        Ok(Self {
            catalog: self.catalog.fork()?,
            pipes: copy(&self.pipes),
            dry_run_files: copy(&self.dry_run_files),
            claimed_checkpoints: copy(&self.claimed_checkpoints),
            claimed_rejects: copy(&self.claimed_rejects),
            scans_with_rejects: AtomicU64::default(),
            settings: copy(&self.settings),
            first_settings: self.first_settings.clone(),
            seeded_random: self.seeded_random.clone(),
            table_memory: self.table_memory.clone(),
            column_cache: self.column_cache.clone(),
            kept_views: self.kept_views.clone(),
        })
    }

    pub fn input(&self, storage: &Storage, path: &str) -> Result<Input> {
        if storage.is_restricted() {
            return Input::open(storage, path);
        }
        if let Some(open) = self.pipes.lock().get(path) {
            return Ok(open.clone());
        }
        let input = Input::open(storage, path)?;
        // An empty file is read as a pipe is, but may have rows by the next statement.
        if !input.is_repeatable() && !storage.has(path, FileKind::File) {
            self.keep_input(path, input.clone());
        }
        Ok(input)
    }

    pub fn add_dry_run_file(&self, path: &str, table: Table) {
        let table = TableScan::new(table.into(), None);
        self.dry_run_files.lock().extend(path::absolute(path).map(|path| (path, table.into())));
    }

    /// `path` may be a pattern or a folder, and what was written may be a folder of partitions.
    pub fn dry_run_file(&self, path: &str) -> Option<Arc<TableScan>> {
        let files = self.dry_run_files.lock();
        let path = (!files.is_empty()).then(|| path::absolute(path).ok())??;
        let pattern = path.to_str().and_then(|path| glob::Pattern::new(path).ok());
        let is_read = |written: &&PathBuf| {
            path.starts_with(written)
                || written.starts_with(&path)
                || pattern.as_ref().is_some_and(|pattern| pattern.matches_path(written))
        };
        files.get(&path).or_else(|| files.get(files.keys().filter(is_read).min()?)).cloned()
    }

    /// Whether `path` was opened and can be read only once.
    pub fn is_pipe(&self, path: &str) -> bool {
        self.pipes.lock().get(path).is_some_and(|input| !input.is_repeatable())
    }

    /// Whether `path` is a pipe, or the copy of one.
    pub fn was_a_pipe(&self, path: &str) -> bool {
        self.pipes.lock().contains_key(path)
    }

    pub fn keep_input(&self, path: &str, input: Input) {
        self.pipes.lock().insert(path.to_owned(), input);
    }
}

/// The query that writes a rejects file for all that read the same `paths`.
#[derive(Clone)]
pub(super) struct RejectsOwner {
    /// The path of its COPY.
    pub target: Option<String>,
    pub paths: Vec<String>,
}
