//! Measures a node as it runs: the rows that it gives, its time and its memory.
//!
//! Each thread charges its time to one meter at once. Pulling from a metered node switches to that
//! node's meter and back, so the time of a node leaves out that of its inputs, and any waiting.

use std::cell::RefCell;
use std::iter;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use super::{Partition, Pipeline, Source};

#[derive(Default)]
pub(crate) struct Meter {
    rows: AtomicUsize,
    nanos: AtomicU64,
    bytes: AtomicUsize,
    peak_bytes: AtomicUsize,
}

impl Meter {
    pub fn rows(&self) -> usize {
        self.rows.load(Relaxed)
    }

    /// Summed over the workers.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.nanos.load(Relaxed))
    }

    /// The most that its reservations held at once.
    pub fn peak_bytes(&self) -> usize {
        self.peak_bytes.load(Relaxed)
    }

    pub(super) fn resize(&self, from: usize, to: usize) {
        let change = to.wrapping_sub(from);
        self.peak_bytes
            .fetch_max(self.bytes.fetch_add(change, Relaxed).wrapping_add(change), Relaxed);
    }
}

thread_local! {
    /// Who pays for this thread, and since when.
    static PAYER: RefCell<Option<(Arc<Meter>, Instant)>> = const { RefCell::new(None) };
}

/// Settles the time so far, and gives the meter that paid it.
fn switch_to(next: Option<Arc<Meter>>) -> Option<Arc<Meter>> {
    let (last, since) = PAYER.replace(next.map(|meter| (meter, Instant::now())))?;
    last.nanos.fetch_add(since.elapsed().as_nanos() as u64, Relaxed);
    Some(last)
}

/// Calls `work`, and charges its time to `meter`, or to nobody.
pub(super) fn charging<R>(meter: Option<&Arc<Meter>>, work: impl FnOnce() -> R) -> R {
    let outer = switch_to(meter.cloned());
    let result = work();
    switch_to(outer);
    result
}

impl<T: Send + 'static> Pipeline<T> {
    /// Charges to `meter` all that is done up to here, but for what an earlier meter is charged.
    pub(crate) fn metered(&self, meter: Arc<Meter>, rows_in: fn(&T) -> usize) -> Self {
        self.node(move |parent, run| {
            let meter = meter.clone();
            let mut source = charging(Some(&meter), || parent.open(&run.charged_to(&meter)))?;
            let partitions = iter::from_fn(move || {
                charging(Some(&meter), || source.next())
                    .map(|open| measured(open, meter.clone(), rows_in))
            });
            Ok(Box::new(partitions) as Source<T>)
        })
    }
}

fn measured<T: 'static>(
    open: Partition<T>,
    meter: Arc<Meter>,
    rows_in: fn(&T) -> usize,
) -> Partition<T> {
    Box::new(move || {
        let mut elements = charging(Some(&meter), open);
        Box::new(iter::from_fn(move || {
            let element = charging(Some(&meter), || elements.next())?;
            meter.rows.fetch_add(element.as_ref().map_or(0, rows_in), Relaxed);
            Some(element)
        }))
    })
}
