//! Measures a node as it runs: the rows that it takes and gives, its time and its memory.
//!
//! Each thread charges its time to one meter at once. Pulling from a metered node switches to that
//! node's meter and back, so the time of a node leaves out that of its inputs, and any waiting.

use std::cell::RefCell;
use std::iter;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use super::{Pipeline, Run, Source, partition};
use crate::Result;

/// What one node has done. `EXPLAIN ANALYZE` shows the same figures.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeMetrics {
    /// The name that the node was given, or else its call site.
    pub name: String,
    /// How many elements it took, from all its parents.
    pub rows_in: usize,
    /// How many it gave.
    pub rows_out: usize,
    /// Its own time, summed over the workers: not that of its parents, nor any waiting.
    pub time: Duration,
    /// The most that its tables held at once. What their elements own is not counted.
    pub peak_bytes: usize,
}

#[derive(Default)]
pub(crate) struct Meter {
    rows_in: AtomicUsize,
    rows_out: AtomicUsize,
    nanos: AtomicU64,
    bytes: AtomicUsize,
    peak_bytes: AtomicUsize,
}

impl Meter {
    pub fn readings(&self, name: String) -> NodeMetrics {
        NodeMetrics {
            name,
            rows_in: self.rows_in.load(Relaxed),
            rows_out: self.rows_out.load(Relaxed),
            time: Duration::from_nanos(self.nanos.load(Relaxed)),
            peak_bytes: self.peak_bytes.load(Relaxed),
        }
    }

    /// Opens a node with `factory`. This meter is charged for all that the node does, except what
    /// the meters of its inputs are. The clock is read once for up to `largest_group` elements.
    pub(super) fn open<T: 'static>(
        self: Arc<Self>,
        run: &Run,
        factory: &dyn Fn(&Run) -> Result<Source<T>>,
        rows_of: fn(&T) -> usize,
        largest_group: usize,
    ) -> Result<Source<T>> {
        let mut source = charging(Some(&self), || factory(&run.charged_to(&self)))?;
        // The meter of the node above, whose rows in are this one's rows out.
        let reader = run.meter.clone().filter(|reader| !Arc::ptr_eq(reader, &self));
        Ok(Box::new(iter::from_fn(move || {
            let open = charging(Some(&self), || source.next())?;
            let meter = self.clone();
            let reader = reader.clone();
            Some(partition(move || {
                let mut elements = charging(Some(&meter), open);
                let mut size = 0;
                let mut has_ended = false;
                let groups = iter::from_fn(move || {
                    if has_ended {
                        return None;
                    }
                    size = (2 * size).clamp(1, largest_group);
                    let mut group = Vec::with_capacity(size);
                    let pull = || elements.as_mut().pull_into(&mut group, size);
                    let failure = charging(Some(&meter), pull).err();
                    let rows = group.iter().map(rows_of).sum();
                    meter.rows_out.fetch_add(rows, Relaxed);
                    if let Some(reader) = &reader {
                        reader.rows_in.fetch_add(rows, Relaxed);
                    }
                    has_ended = group.len() < size;
                    Some(group.into_iter().map(Ok).chain(failure.map(Err)))
                });
                Ok(groups.flatten())
            }))
        })))
    }

    pub(super) fn resize(&self, from: usize, to: usize) {
        // Wrapping arithmetic makes the addition a subtraction when the node shrinks.
        let change = to.wrapping_sub(from);
        let bytes = self.bytes.fetch_add(change, Relaxed).wrapping_add(change);
        self.peak_bytes.fetch_max(bytes, Relaxed);
    }
}

/// The meter that a thread's time is charged to.
struct Charge {
    meter: Arc<Meter>,
    since: Instant,
}

thread_local! {
    static CURRENT: RefCell<Option<Charge>> = const { RefCell::new(None) };
}

/// Charges the time so far to the current meter, returns that, and makes `next` the current one.
fn switch_to(next: Option<Arc<Meter>>) -> Option<Arc<Meter>> {
    let next = next.map(|meter| Charge { meter, since: Instant::now() });
    let Charge { meter, since } = CURRENT.replace(next)?;
    meter.nanos.fetch_add(since.elapsed().as_nanos() as u64, Relaxed);
    Some(meter)
}

/// Calls `work`, and charges its time to `meter`, or to nobody.
pub(super) fn charging<R>(meter: Option<&Arc<Meter>>, work: impl FnOnce() -> R) -> R {
    let outer = switch_to(meter.cloned());
    let result = work();
    switch_to(outer);
    result
}

impl<T: Send + 'static> Pipeline<T> {
    /// Measures this pipeline, whose elements are as large as batches. `rows_of` counts the rows of
    /// one.
    pub(crate) fn metered(&self, meter: Arc<Meter>, rows_of: fn(&T) -> usize) -> Self {
        self.above(move |parent, run| meter.clone().open(run, &|run| parent.open(run), rows_of, 1))
    }
}
