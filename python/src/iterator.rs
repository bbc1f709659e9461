//! The iterator over the batches of one run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyTuple;
use sipql::CancelHandle;

use crate::batch::Batch;
use crate::error::{Failure, Result};
use crate::result::LazyResult;
use crate::run::Run;
use crate::types::{NamedType, named_types};

/// The batches of one run of a query. Closing or dropping it stops the query.
#[pyclass(module = "sipql", frozen)]
pub struct BatchIterator {
    run: Mutex<Run>,
    cancel: CancelHandle,
    is_closed: AtomicBool,
}

impl BatchIterator {
    pub fn new(run: Run) -> Self {
        Self { cancel: run.cancel.clone(), run: run.into(), is_closed: false.into() }
    }

    fn run(&self, py: Python<'_>) -> MutexGuard<'_, Run> {
        self.run.lock_py_attached(py).unwrap_or_else(|error| error.into_inner())
    }
}

#[pymethods]
impl BatchIterator {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> Result<Option<Batch>> {
        let mut run = self.run(py);
        match run.next().transpose() {
            Err(Failure::Engine(_))
                if run.is_continuous && self.is_closed.load(Ordering::SeqCst) =>
            {
                Ok(None)
            }
            batch => Ok(batch?.map(Batch)),
        }
    }

    /// The name and the SQL type of each column.
    fn _fields(&self, py: Python<'_>) -> Result<Vec<NamedType>> {
        named_types(&self.run(py).schema)
    }

    /// A result that holds the last `unread` rows of `current`, and those of all later batches.
    fn _rest(&self, py: Python<'_>, current: Option<&Batch>, unread: usize) -> Result<LazyResult> {
        let mut rows = self.run(py).rest()?;
        if let Some(Batch(current)) = current {
            let unread = unread.min(current.num_rows());
            rows.batches.insert(0, current.slice(current.num_rows() - unread, unread));
        }
        Ok(LazyResult::of_rows(rows))
    }

    /// Stops the query, even while another thread waits for a batch. A continuous one then ends. Any
    /// other raises an error for the rows that it still had.
    fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        self.cancel.cancel();
        if let Ok(mut run) = self.run.try_lock() {
            run.abandon();
        }
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyTuple>) {
        self.close();
    }
}
