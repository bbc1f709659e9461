//! Brings the elements of a stage from the workers to one consumer, in input order.
//!
//! Each partition in flight has a slot. The consumer reads the first slot only. A worker waits when
//! its slot is full or its partition is too far ahead, so a consumer that stops pulling stops the
//! reading. The worker of the first partition waits for the consumer alone, so nothing deadlocks.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::meter::charging;
use super::workers::{catching_panics, with_deep_stack, worker_thread};
use super::{CancelHandle, Partition, Run, Source};
use crate::{Error, Result};

/// How many partitions each worker may be ahead of the consumer.
const LEAD_PER_WORKER: usize = 2;

/// How many handovers a slot holds before its worker waits.
const SLOT_CAPACITY: usize = 16;

/// How soon a waiting consumer notices a cancel, or elements that no worker has handed over yet.
const POLL: Duration = Duration::from_millis(20);

struct Slot<T> {
    handovers: VecDeque<Vec<T>>,
    /// The elements of the next handover so far. A consumer that has waited long takes them, since
    /// the element that would complete the handover may never come.
    gathered: Arc<Mutex<Vec<T>>>,
    /// How the partition ended, once it has.
    ending: Option<Result<()>>,
}

impl<T> Slot<T> {
    fn hand_over(&mut self) {
        let gathered = std::mem::take(&mut *self.gathered.lock());
        if !gathered.is_empty() {
            self.handovers.push_back(gathered);
        }
    }
}

struct Queue<T> {
    /// The number of the partition in the first slot.
    head: usize,
    slots: VecDeque<Slot<T>>,
    /// How the whole stage ended, once all workers have.
    ending: Option<Result<()>>,
    /// Whether the consumer is gone.
    is_abandoned: bool,
}

impl<T> Queue<T> {
    fn slot(&mut self, partition: usize) -> &mut Slot<T> {
        while self.slots.len() <= partition - self.head {
            let slot = Slot { handovers: VecDeque::new(), gathered: Arc::default(), ending: None };
            self.slots.push_back(slot);
        }
        &mut self.slots[partition - self.head]
    }

    fn drop_spent_slots(&mut self) {
        let is_spent =
            |slot: &mut Slot<T>| slot.handovers.is_empty() && matches!(slot.ending, Some(Ok(())));
        while self.slots.pop_front_if(is_spent).is_some() {
            self.head += 1;
        }
    }

    /// Whether the consumer has elements, an error or the end to hear of.
    fn has_news(&self) -> bool {
        let first = self.slots.front();
        self.ending.is_some()
            || first.is_some_and(|slot| !slot.handovers.is_empty() || slot.ending.is_some())
    }
}

struct Exchange<T> {
    queue: Mutex<Queue<T>>,
    has_room: Condvar,
    has_news: Condvar,
}

impl<T> Exchange<T> {
    /// Waits until `is_ready`, then makes `change`.
    fn update(
        &self,
        is_ready: impl Fn(&mut Queue<T>) -> bool,
        change: impl FnOnce(&mut Queue<T>),
    ) -> Result<()> {
        let mut queue = self.queue.lock();
        let must_wait = |queue: &mut Queue<T>| !queue.is_abandoned && !is_ready(queue);
        charging(None, || self.has_room.wait_while(&mut queue, must_wait));
        if queue.is_abandoned {
            return Err(Error::cancelled());
        }
        change(&mut queue);
        // Partitions that a filter emptied pass without waking the consumer.
        queue.drop_spent_slots();
        self.has_room.notify_all();
        if queue.has_news() {
            self.has_news.notify_one();
        }
        Ok(())
    }

    /// Runs the partition with this `number` on a worker, and puts its elements in its slot.
    fn deliver(
        &self,
        number: usize,
        open: Partition<T>,
        largest_handover: usize,
        run: &Run,
    ) -> Result<()> {
        let gathered = Arc::new(Mutex::new(Vec::new()));
        self.update(
            |queue| number < queue.head + LEAD_PER_WORKER * run.threads,
            |queue| queue.slot(number).gathered = gathered.clone(),
        )?;
        let ending = catching_panics(|| {
            // Handovers start small, so the first elements of a slow source arrive early.
            let mut size = 1;
            for element in open() {
                let element = run.check().and(element)?;
                let mut so_far = gathered.lock();
                so_far.push(element);
                if so_far.len() == size {
                    drop(so_far);
                    size = (size * 2).min(largest_handover);
                    self.update(
                        |queue| queue.slot(number).handovers.len() < SLOT_CAPACITY,
                        |queue| queue.slot(number).hand_over(),
                    )?;
                }
            }
            Ok(())
        });
        self.update(
            |_| true,
            |queue| {
                let slot = queue.slot(number);
                slot.hand_over();
                slot.ending = Some(ending.clone());
            },
        )?;
        ending
    }

    /// The next elements in order, or `None` at the end.
    fn receive(&self, run: &Run) -> Result<Option<Vec<T>>> {
        let mut queue = self.queue.lock();
        while !queue.has_news() {
            let timed_out = self.has_news.wait_for(&mut queue, POLL).timed_out();
            if timed_out && let Some(first) = queue.slots.front_mut() {
                first.hand_over();
            }
            run.check()?;
        }
        if let Some(elements) = queue.slots.front_mut().and_then(|slot| slot.handovers.pop_front())
        {
            queue.drop_spent_slots();
            self.has_room.notify_all();
            return Ok(Some(elements));
        }
        // With no elements, the news is a failure of the first partition or the end of the stage.
        let first_ending = queue.slots.front().and_then(|slot| slot.ending.as_ref());
        match first_ending.or(queue.ending.as_ref()) {
            Some(Err(error)) => Err(error.clone()),
            _ => Ok(None),
        }
    }
}

type Opener<T> = Box<dyn FnOnce(&Run) -> Result<Source<T>> + Send>;

enum Progress<T> {
    Unstarted(Opener<T>),
    Running(JoinHandle<()>),
    Ended,
}

/// The elements of a running [`Pipeline`](super::Pipeline), in order. Dropping it stops the workers
/// and waits for them.
#[must_use = "iterators are lazy and do nothing unless consumed"]
pub struct Iter<T> {
    run: Run,
    largest_handover: usize,
    exchange: Arc<Exchange<T>>,
    progress: Progress<T>,
    received: std::vec::IntoIter<T>,
}

impl<T> Iter<T> {
    /// A handle with which another thread can stop this iterator.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.run.cancel.clone()
    }

    fn stop(&mut self) {
        self.run.cancel.cancel();
        self.exchange.queue.lock().is_abandoned = true;
        self.exchange.has_room.notify_all();
        match std::mem::replace(&mut self.progress, Progress::Ended) {
            // The driver reports its panics through the queue.
            Progress::Running(driver) => drop(driver.join()),
            Progress::Unstarted(nodes) => with_deep_stack(|| drop(nodes)),
            Progress::Ended => {}
        }
    }
}

impl<T: Send + 'static> Iter<T> {
    /// `run` is cancelled when the iterator ends.
    pub(super) fn new(
        run: Run,
        largest_handover: usize,
        open: impl FnOnce(&Run) -> Result<Source<T>> + Send + 'static,
    ) -> Self {
        let queue = Queue { head: 0, slots: VecDeque::new(), ending: None, is_abandoned: false };
        let has_room = Condvar::new();
        let has_news = Condvar::new();
        let exchange = Arc::new(Exchange { queue: Mutex::new(queue), has_room, has_news });
        let progress = Progress::Unstarted(Box::new(open));
        Self { run, largest_handover, exchange, progress, received: Vec::new().into_iter() }
    }

    /// Starts the driver: the thread that runs each stage in turn, as one of its workers.
    fn start(&self, open: Opener<T>) -> Result<JoinHandle<()>> {
        let run = self.run.clone();
        let exchange = self.exchange.clone();
        let largest = self.largest_handover;
        let seed = fastrand::u64(..);
        let drive = move || {
            // The seed is the caller's, so a seeded task draws the same numbers when it runs again.
            fastrand::seed(seed);
            let deliver =
                |_: &mut (), number, partition| exchange.deliver(number, partition, largest, &run);
            let ending =
                run.cancel.watching(|| run.for_each_piece(open(&run)?, || Ok(()), deliver));
            exchange.queue.lock().ending = Some(ending.map(drop));
            exchange.has_news.notify_one();
        };
        worker_thread()
            .spawn(drive)
            .map_err(|error| Error::limit(format!("cannot start a thread: {error}")))
    }

    /// The next elements, as a worker handed them over. Not to be mixed with `next`.
    pub(super) fn next_group(&mut self) -> Option<Result<Vec<T>>> {
        if matches!(self.progress, Progress::Ended) {
            return None;
        }
        let received = self.receive().transpose();
        if !matches!(received, Some(Ok(_))) {
            self.stop();
        }
        received
    }

    fn receive(&mut self) -> Result<Option<Vec<T>>> {
        self.run.check()?;
        self.progress = match std::mem::replace(&mut self.progress, Progress::Ended) {
            Progress::Unstarted(open) => Progress::Running(self.start(open)?),
            started => started,
        };
        charging(None, || self.exchange.receive(&self.run))
    }
}

impl<T: Send + 'static> Iterator for Iter<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        loop {
            if let Some(element) = self.received.next() {
                return Some(Ok(element));
            }
            match self.next_group()? {
                Ok(elements) => self.received = elements.into_iter(),
                Err(error) => return Some(Err(error)),
            }
        }
    }
}

impl<T> Drop for Iter<T> {
    fn drop(&mut self) {
        self.stop();
    }
}
