//! What names stand for: tables, views, macros, variables and the embedder's functions.
//!
//! A statement is bound against one `snapshot`, which never changes. To change a name is to commit the
//! next snapshot. A `table` has rows in memory, and an index for each of its `keys`.

mod keys;
mod snapshot;
mod table;

use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use self::snapshot::{Entry, Snapshot};
pub(crate) use self::table::{Budget, MemoryTable};

#[derive(Default)]
pub(crate) struct Catalog {
    latest: Mutex<Arc<Snapshot>>,
}

impl Catalog {
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.latest.lock().clone()
    }

    /// Makes the next snapshot from the latest. Commits take turns, and a `change` that fails must
    /// leave all as it was. The names are copied only if some statement is still being bound to them.
    pub fn commit<T>(&self, change: impl FnOnce(&mut Snapshot) -> T) -> T {
        change(Arc::make_mut(&mut self.latest.lock()))
    }

    /// A catalog with the same names, whose commits are its own.
    pub fn fork(&self) -> Self {
        Self { latest: Mutex::new(self.snapshot()) }
    }
}
