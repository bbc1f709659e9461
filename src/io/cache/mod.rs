//! The column cache: what a session has parsed from CSV and JSON, kept for its next statements.
//!
//! A reader parses a `file` in pieces, and each becomes a `block` with some of its columns, which
//! are `packed` to take little memory. A `scan` is served from the blocks for as long as they have
//! its columns, passing over those that their `bounds` rule out, and has the reader go on from
//! there. The `budget` says how much may be kept, and makes room for the queries.
//!
//! The cache never changes an answer. A reader guesses and checks its types as it would without it,
//! and a column is kept under the way that it was read.

mod block;
mod bounds;
mod budget;
mod file;
mod packed;
mod scan;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(super) use self::block::{Extent, Position, block_bytes};
pub(crate) use self::budget::ColumnCache;
pub(super) use self::file::{CachedFile, Parsing};
pub(super) use self::scan::{CachedScan, Filler, Served};
use crate::storage::Input;

/// A smaller file is parsed whole when it is opened, so there is nothing to save.
const SMALLEST_BYTES: u64 = if cfg!(debug_assertions) { 0 } else { 1 << 16 };

/// One statement's use of the cache.
pub(crate) struct CacheUse {
    cache: Arc<ColumnCache>,
    /// Later statements have higher numbers.
    statement: u64,
    /// Whether other statements will follow it, if that is known.
    has_followers: Option<bool>,
    is_a_query: AtomicBool,
}

impl CacheUse {
    pub fn new(cache: &Arc<ColumnCache>, has_followers: Option<bool>) -> Arc<Self> {
        Arc::new(Self {
            cache: cache.clone(),
            statement: cache.next_statement(),
            has_followers,
            is_a_query: AtomicBool::new(false),
        })
    }

    /// Tells that the statement shows its rows, and does not load them into a table or a file.
    pub fn mark_as_query(&self) {
        self.is_a_query.store(true, Ordering::Relaxed);
    }

    /// Whether it keeps the columns of a file that was first read by the statement with this
    /// number. To keep them costs time, so a statement that may be the only one does not.
    fn keeps(&self, first_read_by: u64) -> bool {
        let is_a_query = self.is_a_query.load(Ordering::Relaxed);
        let was_read_before = first_read_by < self.statement;
        match self.has_followers {
            Some(has_followers) => has_followers && (is_a_query || was_read_before),
            None => was_read_before || is_a_query && self.cache.has_served_before(self.statement),
        }
    }

    /// The part of the cache for `input`, unless that is a pipe or too small to bother with.
    pub(super) fn file(self: &Arc<Self>, input: &Input, parsing: Parsing) -> Option<CachedFile> {
        let version = input.version().filter(|version| version.length > SMALLEST_BYTES)?;
        let contents = self.cache.open(&input.path, version, parsing, self.statement)?;
        Some(CachedFile { contents, input: input.clone(), user: self.clone() })
    }
}
