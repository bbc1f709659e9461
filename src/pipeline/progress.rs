//! How far a run has come, in rows read out of those that it expects to read.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// Tells any thread how far a query has come.
/// Get one from [`Query::progress`](crate::Query::progress).
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    read: AtomicU64,
    expected: AtomicU64,
    /// The rows read, but for each pass no more than it was expected to have.
    done: AtomicU64,
    is_open_ended: AtomicBool,
}

impl Progress {
    /// How many rows have been read from tables and files, before any filter.
    pub fn rows_read(&self) -> u64 {
        self.0.read.load(Relaxed)
    }

    /// An estimate of the share of the input that has been read, from 0 to 1, or `None` if its size
    /// is unknown, as that of a pipe is. It falls if a file must be read again, and a sort or an
    /// aggregate may still have work to do at 1.
    pub fn fraction(&self) -> Option<f64> {
        let done = self.0.done.load(Relaxed);
        let expected = self.0.expected.load(Relaxed);
        let is_size_known = expected > 0 && !self.0.is_open_ended.load(Relaxed);
        is_size_known.then(|| (done as f64 / expected as f64).min(1.0))
    }

    /// Forgets what an earlier try expected.
    pub(crate) fn start_over(&self, is_open_ended: bool) {
        self.0.expected.store(0, Relaxed);
        self.0.done.store(0, Relaxed);
        self.0.is_open_ended.store(is_open_ended, Relaxed);
    }

    /// Adds a pass over about `rows` rows.
    pub(crate) fn expect(&self, rows: f64) -> Arc<Pass> {
        let rows = rows as u64;
        self.0.expected.update(Relaxed, Relaxed, |expected| expected.saturating_add(rows));
        Arc::new(Pass { progress: self.clone(), left: rows.into() })
    }
}

/// One reading of one input.
pub(crate) struct Pass {
    progress: Progress,
    left: AtomicU64,
}

impl Pass {
    pub fn advance(&self, rows: usize) {
        let rows = rows as u64;
        let counts = &self.progress.0;
        let left = self.left.update(Relaxed, Relaxed, |left| left.saturating_sub(rows));
        counts.read.fetch_add(rows, Relaxed);
        counts.done.fetch_add(rows.min(left), Relaxed);
    }
}
