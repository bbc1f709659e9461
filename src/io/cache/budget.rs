//! The files in a session's cache, and how much memory they may have.
//!
//! The cache gives way to the queries: as they claim memory, it drops the files that were used
//! longest ago. So it never makes a query spill or fail.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::file::{Contents, Parsing};
use crate::pipeline::{SpareMemory, peak_for};
use crate::storage::Version;

#[derive(Default)]
pub(crate) struct ColumnCache {
    /// By path.
    files: Mutex<HashMap<String, Entry>>,
    held: Arc<AtomicUsize>,
    /// The most that it may hold.
    capacity: AtomicUsize,
    /// The memory that it shares with the queries, and how much those have claimed.
    memory_limit: AtomicUsize,
    claimed: AtomicUsize,
    statements: AtomicU64,
    /// The number of the first statement that opened a file, or zero.
    first_user: AtomicU64,
}

struct Entry {
    contents: Arc<Contents>,
    /// The number of a statement.
    last_used: u64,
}

/// Bytes that count against the cache for as long as anything has them, even a scan that goes on
/// after their file was dropped.
pub(super) struct Charge {
    held: Arc<AtomicUsize>,
    bytes: usize,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.held.fetch_sub(self.bytes, Relaxed);
    }
}

impl ColumnCache {
    pub fn set_limits(&self, capacity: usize, memory_limit: usize) {
        self.capacity.store(capacity, Relaxed);
        self.memory_limit.store(memory_limit, Relaxed);
        self.make_room(0, u64::MAX);
    }

    pub fn bytes(&self) -> usize {
        self.held.load(Relaxed)
    }

    pub(super) fn next_statement(&self) -> u64 {
        self.statements.fetch_add(1, Relaxed) + 1
    }

    pub(super) fn has_served_before(&self, statement: u64) -> bool {
        (1..statement).contains(&self.first_user.load(Relaxed))
    }

    pub(super) fn charge(&self, bytes: usize) -> Charge {
        self.held.fetch_add(bytes, Relaxed);
        Charge { held: self.held.clone(), bytes }
    }

    /// The most that it may hold just now.
    pub(super) fn allowance(&self) -> usize {
        let left =
            self.memory_limit.load(Relaxed).saturating_sub(peak_for(self.claimed.load(Relaxed)));
        left.min(self.capacity.load(Relaxed))
    }

    /// What is kept of this `version` of the file at `path`. `None` if there is no room for it.
    pub(super) fn open(
        &self,
        path: &str,
        version: Version,
        parsing: Parsing,
        statement: u64,
    ) -> Option<Arc<Contents>> {
        _ = self.first_user.compare_exchange(0, statement, Relaxed, Relaxed);
        let mut files = self.files.lock();
        let earlier = files.remove(path).map(|entry| entry.contents);
        let contents = match earlier.filter(|earlier| earlier.parsing == parsing) {
            Some(earlier) if earlier.is_of(&version) => earlier,
            earlier => {
                Arc::new(Contents::new(version, parsing, earlier.as_deref(), statement, self))
            }
        };
        files.insert(path.to_owned(), Entry { contents: contents.clone(), last_used: statement });
        drop(files);
        if !self.make_room(0, statement) {
            self.make_room(0, u64::MAX);
        }
        (self.allowance() > 0).then_some(contents)
    }

    /// Drops files that were last used before this `statement`, until there is room for so many
    /// `bytes` more. Tells whether there is.
    pub(super) fn make_room(&self, bytes: usize, statement: u64) -> bool {
        let has_room = || self.bytes().saturating_add(bytes) <= self.allowance();
        if has_room() {
            return true;
        }
        let mut files = self.files.lock();
        let idle = files.iter().filter(|(_, entry)| entry.last_used < statement);
        let mut idle = Vec::from_iter(idle.map(|(path, entry)| (entry.last_used, path.clone())));
        idle.sort_unstable();
        for (_, path) in idle.iter().take_while(|_| !has_room()) {
            files.remove(path).inspect(|entry| entry.contents.forget_columns());
        }
        has_room()
    }
}

impl SpareMemory for ColumnCache {
    fn give_way(&self, bytes: usize) {
        self.claimed.fetch_add(bytes, Relaxed);
        if self.bytes() > self.allowance() {
            self.make_room(0, u64::MAX);
        }
    }

    fn take_back(&self, bytes: usize) {
        self.claimed.fetch_sub(bytes, Relaxed);
    }
}
