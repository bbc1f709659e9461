//! Keeps one call of a function, such as `repeat` or `range`, from making more than memory holds.
//!
//! The limit is checked by builders that many kernels share, so it is a thread-local and not an
//! argument.

use std::cell::Cell;

use crate::{Error, Result};

/// One result may take the memory limit divided by this, since it is copied as it is built and
/// other workers build theirs.
const SHARE_OF_LIMIT: usize = 4;

/// An ordinary batch passes however low the limit is.
pub(crate) const ALWAYS_ALLOWED_BYTES: usize = 16 << 20;

thread_local! {
    /// The function that is running, and the limit of its query.
    static CURRENT: Cell<(&'static str, usize)> = const { Cell::new(("", usize::MAX)) };
}

/// Runs `kernel` under `memory_limit`. A [`check`] that fails meanwhile names `function`.
pub(crate) fn calling<R>(
    function: &'static str,
    memory_limit: usize,
    kernel: impl FnOnce() -> R,
) -> R {
    let outer = CURRENT.replace((function, memory_limit));
    let result = kernel();
    CURRENT.set(outer);
    result
}

/// Fails if the running function may not make a result of `bytes` bytes.
#[inline]
pub(crate) fn check(bytes: usize) -> Result<()> {
    if bytes <= ALWAYS_ALLOWED_BYTES {
        return Ok(());
    }
    let (function, limit) = CURRENT.get();
    if bytes <= limit / SHARE_OF_LIMIT {
        Ok(())
    } else {
        Err(Error::out_of_memory(function, limit))
    }
}

/// The bytes that a call has made so far.
#[derive(Default)]
pub(crate) struct Made(usize);

impl Made {
    #[inline]
    pub fn add(&mut self, bytes: usize) -> Result<()> {
        self.0 += bytes;
        check(self.0)
    }

    /// Counts `text`, and passes it on.
    pub fn text(&mut self, text: String) -> Result<String> {
        self.add(text.len()).map(|()| text)
    }
}
