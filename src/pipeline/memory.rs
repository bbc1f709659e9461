//! Counts the memory that blocking nodes hold, so a run can spill, or else fail by name, before the
//! system steps in.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Meter;
use crate::{Error, Result};

/// Spilling starts at the limit divided by this, since the rows that are held get copied once or
/// twice on their way to a table or a disk.
const SPILL_AT_ONE_IN: usize = 3;

/// However low the threshold, a worker takes this much back from the disk at a time.
const LEAST_PIECE_BYTES: usize = 16 << 10;

pub(crate) struct MemoryPool {
    limit: usize,
    used: AtomicUsize,
    spilling: Spilling,
    spare: Option<Arc<dyn SpareMemory>>,
}

/// What holds memory only for as long as no query needs it.
pub(crate) trait SpareMemory: Send + Sync {
    /// A query has claimed so many more bytes.
    fn give_way(&self, bytes: usize);

    /// A query has released so many.
    fn take_back(&self, bytes: usize);
}

/// The most memory that a query may really use while it has `claimed` so much.
pub(crate) fn peak_for(claimed: usize) -> usize {
    claimed.saturating_mul(SPILL_AT_ONE_IN)
}

pub(crate) struct Spilling {
    /// Nodes that can spill do so when the pool holds more.
    pub threshold: usize,
    pub threads: usize,
    pub folder: PathBuf,
}

pub(crate) fn spill_threshold_for(limit: usize) -> usize {
    limit / SPILL_AT_ONE_IN
}

impl Spilling {
    /// How much of what was spilled one worker may work on.
    pub fn piece_bytes(&self) -> usize {
        (self.threshold / (2 * self.threads)).max(LEAST_PIECE_BYTES)
    }
}

impl MemoryPool {
    /// A pool whose nodes never spill.
    pub fn new(limit: usize) -> Arc<Self> {
        Self::spilling(
            limit,
            Spilling { threshold: usize::MAX, threads: 1, folder: PathBuf::new() },
        )
    }

    pub fn unlimited() -> Arc<Self> {
        Self::new(usize::MAX)
    }

    pub fn spilling(limit: usize, spilling: Spilling) -> Arc<Self> {
        Self::beside(None, limit, spilling)
    }

    pub fn beside(
        spare: Option<Arc<dyn SpareMemory>>,
        limit: usize,
        spilling: Spilling,
    ) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicUsize::new(0), spilling, spare })
    }

    pub(super) fn how_to_spill(&self) -> &Spilling {
        &self.spilling
    }

    /// See [`Run::should_spill`](super::Run::should_spill).
    pub(super) fn should_spill(&self, held: usize, foreseen: usize) -> bool {
        let Spilling { threshold, threads, .. } = self.spilling;
        // A worker that holds little would free nothing, and would only write tiny blocks.
        let holds_enough = held + foreseen > threshold / (8 * threads);
        // Every other worker is taken to need as much more as this one.
        holds_enough && self.used() + foreseen * threads > threshold
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    /// Counts `bytes` that others hold, for as long as the pool lasts.
    pub fn set_aside(&self, bytes: usize) {
        self.used.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn reserve(self: &Arc<Self>, node: &'static str) -> Reservation {
        Reservation::new(self.clone(), node, None)
    }
}

/// Bytes that one node has claimed from the pool. They go back when it is dropped.
pub(crate) struct Reservation {
    pool: Arc<MemoryPool>,
    node: &'static str,
    bytes: usize,
    meter: Option<Arc<Meter>>,
}

impl Reservation {
    pub(super) fn new(
        pool: Arc<MemoryPool>,
        node: &'static str,
        meter: Option<Arc<Meter>>,
    ) -> Self {
        Self { pool, node, bytes: 0, meter }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.resize(self.bytes + bytes)
    }

    /// Another claim on the same pool, for `bytes` that this one has already been allowed.
    pub fn sibling(&self, bytes: usize) -> Self {
        let mut sibling = self.pool.reserve(self.node);
        _ = sibling.resize(bytes);
        sibling
    }

    /// Takes over the bytes of another claim on the same pool.
    pub fn absorb(&mut self, mut other: Self) {
        self.bytes += std::mem::take(&mut other.bytes);
    }

    /// Records that the node now holds `bytes`, and fails if that takes the pool past its limit.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let held = std::mem::replace(&mut self.bytes, bytes);
        if let Some(meter) = &self.meter {
            meter.resize(held, bytes);
        }
        if bytes <= held {
            if bytes < held {
                self.pool.used.fetch_sub(held - bytes, Ordering::Relaxed);
                self.pool.spare.iter().for_each(|spare| spare.take_back(held - bytes));
            }
            return Ok(());
        }
        self.pool.spare.iter().for_each(|spare| spare.give_way(bytes - held));
        let used = self.pool.used.fetch_add(bytes - held, Ordering::Relaxed) + (bytes - held);
        if used <= self.pool.limit {
            return Ok(());
        }
        Err(Error::out_of_memory(self.node, self.pool.limit))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // Shrinking cannot fail.
        let _ = self.resize(0);
    }
}
