//! Waiting and warning from any thread, whether or not it holds the GIL.
//!
//! A thread that Python does not know never takes the GIL here. It belongs to a consumer of an Arrow
//! stream, which may be holding the GIL on another thread until this one is done.

use std::ffi::{CString, c_int, c_void};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use pyo3::exceptions::PyUserWarning;
use pyo3::ffi;
use pyo3::prelude::*;
use sipql::text::printable;

use crate::callback::check_cancelled;
use crate::error::Result;

/// How long Ctrl-C can go unnoticed.
const SIGNAL_PAUSE: Duration = Duration::from_millis(50);

/// Calls `f` with the GIL, if this is one of Python's threads and Python is not shutting down.
pub fn if_python_thread<R>(f: impl FnOnce(Python<'_>) -> R) -> Option<R> {
    // SAFETY: It only reads a thread-local, and may be called without the GIL.
    let is_known = !unsafe { ffi::PyGILState_GetThisThreadState() }.is_null();
    is_known.then(|| Python::try_attach(f))?
}

/// Waits for a message for at most `patience`, and lets other Python threads run meanwhile.
pub fn receive_within<T: Send>(
    messages: &mut Receiver<T>,
    patience: Duration,
) -> Result<T, RecvTimeoutError> {
    let borrowed = &mut *messages;
    if_python_thread(|py| py.detach(move || Receiver::recv_timeout(borrowed, patience)))
        .unwrap_or_else(|| messages.recv_timeout(patience))
}

/// Waits for a message, or until a signal's handler raises. `None` if the sender is gone.
///
/// No signal reaches a query that a callback runs, so it stops with the statement that called back.
pub fn receive<T: Send>(mut messages: Receiver<T>) -> Result<Option<T>> {
    loop {
        if_python_thread(|py| py.check_signals()).transpose()?;
        check_cancelled()?;
        match receive_within(&mut messages, SIGNAL_PAUSE) {
            Err(RecvTimeoutError::Timeout) => {}
            outcome => return Ok(outcome.ok()),
        }
    }
}

/// Gives `note` as a UserWarning: now if this thread can, or else soon on the main thread.
pub fn warn(note: &str) -> PyResult<()> {
    let note = CString::new(printable(note))?;
    if_python_thread(|py| warn_now(py, &note)).unwrap_or_else(|| {
        let note = note.into_raw();
        // SAFETY: Neither call needs the GIL. `note` is freed once: by the callback if that was
        // queued, and here if not.
        unsafe {
            if ffi::Py_IsInitialized() == 0
                || ffi::Py_AddPendingCall(Some(warn_when_called), note.cast()) != 0
            {
                drop(CString::from_raw(note));
            }
        }
        Ok(())
    })
}

fn warn_now(py: Python<'_>, note: &CString) -> PyResult<()> {
    PyErr::warn(py, &py.get_type::<PyUserWarning>(), note, 1)
}

extern "C" fn warn_when_called(note: *mut c_void) -> c_int {
    // SAFETY: `warn` made it with `into_raw`, and Python makes a pending call once.
    let note = unsafe { CString::from_raw(note.cast()) };
    Python::try_attach(|py| {
        warn_now(py, &note).unwrap_or_else(|error| error.write_unraisable(py, None));
    });
    0
}
