//! What an expression of one coded column gives for each entry of the column's dictionary.

use std::sync::Arc;
use std::thread::{self, ThreadId};

use arrow::array::ArrayRef;
use foldhash::HashMap;
use parking_lot::Mutex;

/// Each worker reads a dictionary of its own, and never returns to an earlier one.
#[derive(Default)]
pub(super) struct Memo(Mutex<HashMap<ThreadId, Latest>>);

struct Latest {
    entries: ArrayRef,
    results: Option<ArrayRef>,
}

impl Memo {
    /// The results for `entries`, which `compute` is asked for once. `None` if that fails, since
    /// the entry to blame may be in no row that gets this far.
    pub fn results(
        &self,
        entries: &ArrayRef,
        compute: impl FnOnce() -> Option<ArrayRef>,
    ) -> Option<ArrayRef> {
        let worker = thread::current().id();
        if let Some(latest) = self.0.lock().get(&worker)
            && Arc::ptr_eq(&latest.entries, entries)
        {
            return latest.results.clone();
        }
        let results = compute();
        self.0.lock().insert(worker, Latest { entries: entries.clone(), results: results.clone() });
        results
    }
}

/// Which columns of its batch an expression depends on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dependence {
    Nothing,
    /// It is a function of the column at this position.
    Only(usize),
    More,
}

impl Dependence {
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, any) | (any, Self::Nothing) => any,
            _ if self == other => self,
            _ => Self::More,
        }
    }
}
