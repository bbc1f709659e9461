//! The decoders of Parquet and of workbooks index by numbers that they take from the file, so some
//! damage makes them panic. Such a panic is no bug of ours, and becomes an error about the file.

use std::cell::Cell;

use crate::pipeline::catching_panics;
use crate::{ErrorKind, Result};

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// For a panic hook: whether this thread's panic is about to become an ordinary error, and so needs
/// no report. Some damage to a Parquet file or a workbook makes its decoder panic.
pub fn is_panic_handled() -> bool {
    IS_DECODING.get()
}

/// What `decode` gives, or `None` if it panics.
pub(super) fn unless_damaged<T>(decode: impl FnOnce() -> T) -> Result<Option<T>> {
    let was_decoding = IS_DECODING.replace(true);
    let outcome = catching_panics(|| Ok(Some(decode())));
    IS_DECODING.set(was_decoding);
    match outcome {
        Err(error) if error.kind() == ErrorKind::Internal => Ok(None),
        other => other,
    }
}
