//! Calls from the engine's threads into Python.
//!
//! They take the GIL, so whoever waits for the engine must have let go of it.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use sipql::pipeline::Cause;
use sipql::{CancelHandle, ErrorKind};

use crate::error::{Failure, Result};

/// A Python exception on its way through the engine, to become the `__cause__` of `sipql.Error`.
#[derive(Debug)]
pub struct Raised {
    pub exception: PyErr,
    /// Made beforehand, since to format an exception takes the GIL.
    text: String,
}

impl fmt::Display for Raised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Raised {}

/// How many callbacks are under way.
static ACTIVE: AtomicUsize = AtomicUsize::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// How long an exit waits for a callback. A child of `fork` may count one that is its parent's.
const TIME_TO_RETURN: Duration = Duration::from_secs(5);
const EXIT_PAUSE: Duration = Duration::from_millis(1);

/// Counts a callback for as long as it lives.
struct Active;

impl Active {
    /// `None` once Python exits.
    fn enter() -> Option<Self> {
        ACTIVE.fetch_add(1, Ordering::SeqCst);
        let active = Self;
        (!IS_EXITING.load(Ordering::SeqCst)).then_some(active)
    }
}

impl Drop for Active {
    fn drop(&mut self) {
        ACTIVE.fetch_sub(1, Ordering::SeqCst);
    }
}

/// For `atexit`. Python aborts if it is finalised while a thread of the engine is inside it, as one
/// is that works ahead for a cursor that was left open.
#[pyfunction]
pub fn end_callbacks(py: Python<'_>) {
    IS_EXITING.store(true, Ordering::SeqCst);
    let start = Instant::now();
    py.detach(|| {
        while ACTIVE.load(Ordering::SeqCst) > 0 && start.elapsed() < TIME_TO_RETURN {
            std::thread::sleep(EXIT_PAUSE);
        }
    });
}

/// Does `work` with the GIL. An exception becomes the `source` of the error.
pub fn call_back<R>(work: impl FnOnce(Python<'_>) -> Result<R>) -> Result<R, Cause> {
    let _active = Active::enter().ok_or_else(exiting)?;
    let outcome = Python::try_attach(|py| {
        work(py).map_err(|failure| match failure {
            Failure::Engine(error) => Cause::from(error),
            Failure::Python(exception) => Raised { text: exception.to_string(), exception }.into(),
        })
    });
    outcome.ok_or_else(exiting)?
}

/// As [`call_back`], where the engine takes an error of its own.
pub fn call_back_for_error<R>(work: impl FnOnce(Python<'_>) -> Result<R>) -> sipql::Result<R> {
    call_back(work).map_err(|cause| match cause.downcast::<sipql::Error>() {
        Ok(error) => *error,
        Err(raised) => sipql::Error::caused_by(raised),
    })
}

/// Fails if this thread works for a statement that was cancelled or has run out of time, or that
/// Python is leaving behind.
pub fn check_cancelled() -> Result<()> {
    match CancelHandle::current() {
        None => Ok(()),
        Some(_) if IS_EXITING.load(Ordering::SeqCst) => Err(exiting().into()),
        Some(handle) => Ok(handle.check()?),
    }
}

fn exiting() -> sipql::Error {
    sipql::Error::new(ErrorKind::Cancelled, "Python is exiting")
}
