//! Calls into the engine: each has a slot, a thread that ends with it, and a task that stops it.
//!
//! A job is stopped when its time is up, when nobody waits for it any more, or, if it has no end,
//! when the server drains. Its outcome is known at once, but its slot is free only when its thread
//! has let go of everything, so the limits on queries and memory hold throughout.

use std::cell::RefCell;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::thread;
use std::time::Duration;

use sipql::{CancelHandle, Error, ErrorKind, Session};
use tokio::runtime::Handle;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, oneshot, watch};
use tokio::time::timeout;

use super::problem::Problem;

/// A burst of small queries is better queued for this long than refused.
const WAIT_FOR_A_SLOT: Duration = Duration::from_secs(1);

pub struct Jobs {
    session: Session,
    slot_count: usize,
    pub time_limit: Duration,
    slots: Arc<Semaphore>,
    /// For continuous queries, which would otherwise keep those from all others.
    lasting_count: usize,
    lasting_slots: Arc<Semaphore>,
    running: watch::Sender<usize>,
    is_draining: watch::Sender<bool>,
}

/// The outcome of a job, once it has one. Dropping this stops the job.
pub struct Job<T> {
    outcome: oneshot::Receiver<Result<T, Problem>>,
}

/// What a job's thread has of the task that watches over it.
pub struct Supervision {
    runtime: Handle,
    slot: RefCell<Slot>,
    lasting_count: usize,
    lasting_slots: Arc<Semaphore>,
    has_no_end: Arc<Notify>,
    /// Nothing is sent on this channel. The task closes it when the job is to stop.
    stop: watch::Sender<()>,
}

struct Slot {
    permit: OwnedSemaphorePermit,
    running: watch::Sender<usize>,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.running.send_modify(|running| *running -= 1);
    }
}

impl Jobs {
    pub fn new(
        session: Session,
        slot_count: usize,
        lasting_count: usize,
        time_limit: Duration,
    ) -> Self {
        Self {
            session,
            slot_count,
            time_limit,
            slots: Semaphore::new(slot_count).into(),
            lasting_count,
            lasting_slots: Semaphore::new(lasting_count).into(),
            running: watch::Sender::new(0),
            is_draining: watch::Sender::new(false),
        }
    }

    /// Waits for a slot, and starts `work` on a new thread.
    pub async fn start<T: Send + 'static>(
        &self,
        work: impl FnOnce(Session, &Supervision) -> Result<T, Problem> + Send + 'static,
    ) -> Result<Job<T>, Problem> {
        let slot = self.slot().await?;
        let cancel = CancelHandle::default();
        let has_no_end = Arc::new(Notify::new());
        let (stop, stop_on_drop) = watch::channel(());
        let supervision = Supervision {
            runtime: Handle::current(),
            slot: slot.into(),
            lasting_count: self.lasting_count,
            lasting_slots: self.lasting_slots.clone(),
            has_no_end: has_no_end.clone(),
            stop,
        };
        let session = self.session.cancelled_by(cancel.clone());
        let (finish, finished) = oneshot::channel();
        let thread = thread::Builder::new().name("sipql-job".to_owned());
        let spawned = thread.stack_size(crate::process::STACK_BYTES).spawn(move || {
            let outcome = work(session, &supervision);
            drop(supervision);
            _ = finish.send(outcome);
        });
        spawned.map_err(|cause| Problem::busy(format!("no thread can be started: {cause}")))?;

        let time_limit = self.time_limit;
        let draining = self.draining();
        let (mut report, outcome) = oneshot::channel();
        tokio::spawn(async move {
            let outcome = tokio::select! {
                biased;
                outcome = finished => outcome.unwrap_or_else(|_| Err(lost())),
                problem = cut_short(time_limit, &has_no_end, draining) => Err(problem),
                () = report.closed() => Err(lost()),
            };
            cancel.cancel();
            drop(stop_on_drop);
            _ = report.send(outcome);
        });
        Ok(Job { outcome })
    }

    async fn slot(&self) -> Result<Slot, Problem> {
        let permit = timeout(WAIT_FOR_A_SLOT, self.slots.clone().acquire_owned()).await;
        let full = |_| {
            Problem::busy(format!("the limit of {} at once is reached", queries(self.slot_count)))
        };
        let permit = permit.map_err(full)?.map_err(|_| Problem::stopping())?;
        self.running.send_modify(|running| *running += 1);
        Ok(Slot { permit, running: self.running.clone() })
    }

    /// Starts no more jobs, and stops those that have no end.
    pub fn drain(&self) {
        self.slots.close();
        self.is_draining.send_replace(true);
    }

    pub fn is_draining(&self) -> bool {
        *self.is_draining.borrow()
    }

    /// A future that is ready once the server drains.
    pub fn draining(&self) -> impl Future<Output = ()> + use<> {
        let mut is_draining = self.is_draining.subscribe();
        async move { _ = is_draining.wait_for(|&is_draining| is_draining).await }
    }

    pub fn cached_bytes(&self) -> usize {
        self.session.cached_bytes()
    }

    /// How many jobs have a thread.
    pub fn running(&self) -> watch::Receiver<usize> {
        self.running.subscribe()
    }
}

/// Waits for a reason to stop a job that is still wanted.
async fn cut_short(time_limit: Duration, has_no_end: &Notify, draining: impl Future) -> Problem {
    if timeout(time_limit, has_no_end.notified()).await.is_ok() {
        draining.await;
        return Problem::stopping();
    }
    let message = format!("the query ran past the time limit of {time_limit:?}");
    Error::new(ErrorKind::Timeout, message).into()
}

fn queries(count: usize) -> String {
    format!("{count} {}", if count == 1 { "query" } else { "queries" })
}

fn lost() -> Problem {
    Problem::internal("internal error: the query ended with no outcome")
}

impl<T> Future for Job<T> {
    type Output = Result<T, Problem>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.outcome)
            .poll(context)
            .map(|outcome| outcome.unwrap_or_else(|_| Err(lost())))
    }
}

impl Supervision {
    /// Gives the job's slot back, for one of those that are kept for continuous queries.
    pub fn take_a_lasting_slot(&self) -> Result<(), Problem> {
        let waiting =
            async { timeout(WAIT_FOR_A_SLOT, self.lasting_slots.clone().acquire_owned()).await };
        let permit = self.wait_for(waiting).and_then(Result::ok).and_then(Result::ok);
        self.slot.borrow_mut().permit = permit.ok_or_else(|| {
            let count = self.lasting_count;
            Problem::busy(format!("the limit of continuous queries at once, {count}, is reached"))
        })?;
        Ok(())
    }

    /// For a continuous query that has started.
    pub fn lift_time_limit(&self) {
        self.has_no_end.notify_one();
    }

    /// Blocks until `future` is ready. `None` if the job is stopped first.
    pub fn wait_for<F: Future>(&self, future: F) -> Option<F::Output> {
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = self.stop.closed() => None,
                output = future => Some(output),
            }
        })
    }
}
