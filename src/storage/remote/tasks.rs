//! The runtime that requests run on, and how one of the engine's threads waits for them.

use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

use super::failure::{Attempt, Failure};
use crate::pipeline::{CancelHandle, available_threads};

const MOST_THREADS: usize = 4;
const MOST_REQUESTS: usize = 64;

/// A thread that waits asks this often whether its statement has been cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// What all requests of a process share. It is made for the first of them.
pub(super) struct Shared {
    process_id: u32,
    runtime: Runtime,
    /// A permit for each request that is under way.
    pub permits: Semaphore,
    /// Each has its pool of connections. Only that for TLS loads the system's certificates.
    pub plain_client: OnceLock<Attempt<reqwest::Client>>,
    pub tls_client: OnceLock<Attempt<reqwest::Client>>,
}

pub(super) fn shared() -> Attempt<&'static Shared> {
    static SHARED: Mutex<Option<&'static Shared>> = Mutex::new(None);
    let mut shared = SHARED.lock();
    // A forked child, as Python's `multiprocessing` makes, has none of its parent's threads.
    let process_id = std::process::id();
    if let Some(known) = shared.filter(|known| known.process_id == process_id) {
        return Ok(known);
    }
    let runtime = Builder::new_multi_thread()
        .worker_threads(available_threads().min(MOST_THREADS))
        .thread_name("sipql-network")
        .enable_all()
        .build()?;
    Ok(shared.insert(Box::leak(Box::new(Shared {
        process_id,
        runtime,
        permits: Semaphore::new(MOST_REQUESTS),
        plain_client: OnceLock::new(),
        tls_client: OnceLock::new(),
    }))))
}

/// Work that has been started. Dropping it stops the work.
pub(super) struct Task<T> {
    outcome: mpsc::Receiver<Attempt<T>>,
    abort: AbortHandle,
}

impl<T: Send + 'static> Task<T> {
    pub fn start(work: impl Future<Output = Attempt<T>> + Send + 'static) -> Attempt<Self> {
        let (sender, outcome) = mpsc::sync_channel(1);
        let task = shared()?.runtime.spawn(async move { _ = sender.send(work.await) });
        Ok(Self { outcome, abort: task.abort_handle() })
    }

    /// It blocks on a channel, which a thread of the caller's own runtime may do too.
    pub fn wait(&self, cancel: &CancelHandle) -> Attempt<T> {
        loop {
            match self.outcome.recv_timeout(POLL_INTERVAL) {
                Ok(outcome) => return outcome,
                Err(mpsc::RecvTimeoutError::Timeout) => cancel.check().map_err(Failure::other)?,
                Err(_) => return Err(Failure::other("the request ended with no answer")),
            }
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.abort.abort();
    }
}

/// Starts `work` and waits for it.
pub(super) fn finish<T: Send + 'static>(
    work: impl Future<Output = Attempt<T>> + Send + 'static,
    cancel: &CancelHandle,
) -> Attempt<T> {
    Task::start(work)?.wait(cancel)
}
