//! Runs a stage: workers claim its partitions in order until none is left or one fails.
//!
//! The calling thread is one of the workers, and the others end with the stage. A panic becomes an
//! error. Of several errors the one from the earliest partition is kept, so a broken file always
//! reports its first fault.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use parking_lot::Mutex;

use super::Run;
use super::meter::charging;
use super::operator::hosting;
use crate::{Error, Result};

/// Enough for the deepest expressions and plans that the SQL limits allow, in a debug build. It is
/// address space: only the pages that are touched become memory.
const STACK_BYTES: usize = 256 << 20;

pub(crate) fn worker_thread() -> thread::Builder {
    thread::Builder::new().name("sipql-worker".to_owned()).stack_size(STACK_BYTES)
}

/// Calls `f` on this thread, with as much stack as a worker has.
pub(crate) fn with_deep_stack<R>(f: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, f)
}

#[inline(always)]
pub(crate) fn catching_panics<R>(f: impl FnOnce() -> Result<R>) -> Result<R> {
    catch_unwind(AssertUnwindSafe(f)).unwrap_or_else(|payload| Err(error_of(payload)))
}

/// Calls `f` with the stack that deep statements need, and turns a panic into an error.
pub(crate) fn guarded<R>(f: impl FnOnce() -> Result<R>) -> Result<R> {
    with_deep_stack(|| catching_panics(f))
}

#[cold]
fn error_of(panic: Box<dyn Any + Send>) -> Error {
    // That is how work is cancelled.
    if let Some(error) = panic.downcast_ref::<Error>() {
        return error.clone();
    }
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
    Error::internal(format!("a panic: {}", text.unwrap_or("no message")))
}

/// The error of one worker.
struct Failure {
    /// The number of the piece that the worker was on, or [`NO_PIECE`].
    piece: usize,
    error: Error,
}

/// Comes after every piece, so a failure between pieces never hides one within a piece.
const NO_PIECE: usize = usize::MAX;

impl Run {
    /// Calls `work` with each of `pieces` and its number, and returns the state that each worker
    /// built. There is always at least one.
    pub fn for_each_piece<P, S: Send>(
        &self,
        pieces: impl Iterator<Item = P> + Send,
        start: impl Fn() -> Result<S> + Sync,
        work: impl Fn(&mut S, usize, P) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let workers = pieces.size_hint().1.map_or(self.threads, |most| most.min(self.threads));
        let pieces = Mutex::new(pieces.fuse().enumerate());
        let has_failed = AtomicBool::new(false);
        let worker = || {
            let mut current = NO_PIECE;
            let work_through = || {
                let mut state = start()?;
                while !has_failed.load(Ordering::Relaxed) {
                    current = NO_PIECE;
                    self.check()?;
                    // Waiting for the lock is charged to no node.
                    let claimed = charging(None, || pieces.lock()).next();
                    let Some((number, piece)) = claimed else { break };
                    current = number;
                    work(&mut state, number, piece)?;
                }
                Ok(state)
            };
            let outcome = hosting(|| self.cancel.watching(work_through));
            has_failed.fetch_or(outcome.is_err(), Ordering::Relaxed);
            outcome.map_err(|error| Failure { piece: current, error })
        };
        let worker = || charging(self.meter.as_ref(), worker);
        let outcomes: Vec<_> = thread::scope(|scope| {
            // If the system has no thread to spare, fewer workers do the same work.
            let others: Vec<_> = (1..workers)
                .map_while(|_| worker_thread().spawn_scoped(scope, worker).ok())
                .collect();
            let own = worker();
            let lost =
                |_| Err(Failure { piece: NO_PIECE, error: Error::internal("a worker was lost") });
            let others = others.into_iter().map(|other| other.join().unwrap_or_else(lost));
            charging(None, || others.chain([own]).collect())
        });
        let failures = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
        match failures.min_by_key(|failure| failure.piece) {
            Some(first) => Err(first.error.clone()),
            None => Ok(outcomes.into_iter().flatten().collect()),
        }
    }

    /// `f` of each of `items`, computed on all workers and returned in order.
    pub fn map_in_parallel<P, R: Send>(
        &self,
        items: impl IntoIterator<Item = P, IntoIter: Send>,
        f: impl Fn(P) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let compute =
            |done: &mut Vec<_>, number, item| f(item).map(|result| done.push((number, result)));
        let done = self.for_each_piece(items.into_iter(), || Ok(Vec::new()), compute)?;
        let mut done: Vec<(usize, R)> = done.into_iter().flatten().collect();
        done.sort_unstable_by_key(|(number, _)| *number);
        Ok(done.into_iter().map(|(_, result)| result).collect())
    }
}
