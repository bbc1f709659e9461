//! How work is told to stop.
//!
//! Loops over batches and partitions ask their [`Run`](super::Run). The code below them, such as a
//! kernel on one huge value, a sort or a rule of the optimiser, has no run and often cannot fail.
//! It calls [`spend`] instead, which unwinds the stack to the nearest [`CancelHandle::watching`].

use std::cell::{Cell, RefCell};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::catching_panics;
use crate::{Error, ErrorKind, Result};

/// The handle is asked once in so many steps, which take well under a second.
const STEPS_BETWEEN_POLLS: usize = 1 << 16;

/// No more elements than this are sorted without a poll.
const SORTED_AT_ONCE: usize = 1 << 21;

thread_local! {
    static WATCHED: RefCell<Option<CancelHandle>> = const { RefCell::new(None) };
    static STEPS: Cell<usize> = const { Cell::new(0) };
}

/// Stops a running pipeline or query from any thread. Its iterator then yields an error of kind
/// [`Cancelled`](crate::ErrorKind::Cancelled).
#[derive(Clone, Debug, Default)]
pub struct CancelHandle(Arc<Flag>);

#[derive(Debug, Default)]
struct Flag {
    is_set: AtomicBool,
    parent: Option<CancelHandle>,
    timeout: Option<Timeout>,
}

#[derive(Debug)]
struct Timeout {
    start: Instant,
    length: Duration,
}

impl CancelHandle {
    /// A handle that this one cancels too.
    pub(crate) fn child(&self) -> Self {
        self.child_within(None)
    }

    /// A child that also stops by itself, when `timeout` has passed.
    pub(crate) fn child_within(&self, timeout: Option<Duration>) -> Self {
        let timeout = timeout.map(|length| Timeout { start: Instant::now(), length });
        Self(Arc::new(Flag { is_set: AtomicBool::new(false), parent: Some(self.clone()), timeout }))
    }

    /// The handle of the work that this thread is doing, if any. A function or a table that takes
    /// long over one batch can ask it whether to go on.
    pub fn current() -> Option<Self> {
        WATCHED.with_borrow(Clone::clone)
    }

    /// Asks the work to stop, and returns without waiting for it.
    pub fn cancel(&self) {
        self.0.is_set.store(true, Ordering::Relaxed);
    }

    /// Whether the work has been asked to stop, or has run out of time.
    pub fn is_cancelled(&self) -> bool {
        self.check().is_err()
    }

    /// Calls `work`, which this handle stops at its next [`poll`]. A panic becomes an error.
    pub(crate) fn watching<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let outer = WATCHED.replace(Some(self.clone()));
        let outcome = catching_panics(work);
        WATCHED.set(outer);
        outcome
    }

    /// Fails with the reason, if the work has been asked to stop or has run out of time.
    #[inline]
    pub fn check(&self) -> Result<()> {
        let mut next = Some(self);
        while let Some(Self(flag)) = next {
            if flag.is_set.load(Ordering::Relaxed) {
                return Err(Error::cancelled());
            }
            if let Some(timeout) = &flag.timeout
                && timeout.start.elapsed() > timeout.length
            {
                return Err(timed_out(timeout.length));
            }
            next = flag.parent.as_ref();
        }
        Ok(())
    }
}

#[cold]
fn timed_out(timeout: Duration) -> Error {
    Error::new(ErrorKind::Timeout, format!("the statement ran past its timeout of {timeout:?}"))
}

/// Counts some `steps` of work, such as bytes read or nodes visited, and now and then [polls](poll).
#[inline]
pub(crate) fn spend(steps: usize) {
    let so_far = STEPS.get().saturating_add(steps);
    STEPS.set(if so_far < STEPS_BETWEEN_POLLS { so_far } else { 0 });
    if so_far >= STEPS_BETWEEN_POLLS {
        poll();
    }
}

/// Does not return if the work of this thread is to stop. No panic hook is called.
pub(crate) fn poll() {
    let verdict = WATCHED.with_borrow(|handle| handle.as_ref().map(CancelHandle::check));
    // Where unwinding would abort, the work stops at its next batch.
    if let Some(Err(error)) = verdict
        && cfg!(panic = "unwind")
        && !std::thread::panicking()
    {
        resume_unwind(Box::new(error));
    }
}

/// An unstable sort that can be stopped. It splits a long slice at its median, and polls in between.
pub(crate) fn sort_by_key<T, K: Ord>(values: &mut [T], key: impl Fn(&T) -> K + Copy) {
    spend(values.len());
    if values.len() <= SORTED_AT_ONCE || values.is_sorted_by_key(key) {
        return values.sort_unstable_by_key(key);
    }
    let (lesser, _, greater) = values.select_nth_unstable_by_key(values.len() / 2, key);
    sort_by_key(lesser, key);
    sort_by_key(greater, key);
}
