//! The iterator over the batches of one run.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyTuple;
use sipql::CancelHandle;

use crate::batch::Batch;
use crate::error::{Failure, Result};
use crate::run::Run;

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
}

#[pymethods]
impl BatchIterator {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> Result<Option<Batch>> {
        let mut run = self.run.lock_py_attached(py).unwrap_or_else(|error| error.into_inner());
        match run.next().transpose() {
            Err(Failure::Engine(_))
                if run.is_continuous && self.is_closed.load(Ordering::SeqCst) =>
            {
                Ok(None)
            }
            batch => Ok(batch?.map(Batch)),
        }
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
