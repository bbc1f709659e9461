//! Counts the memory that blocking nodes hold, so a run can fail by name before the system does.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Meter;
use crate::{Error, Result};

pub(crate) struct MemoryPool {
    limit: usize,
    used: AtomicUsize,
}

impl MemoryPool {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicUsize::new(0) })
    }

    pub fn unlimited() -> Arc<Self> {
        Self::new(usize::MAX)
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

    /// Takes over the bytes of another claim on the same pool.
    pub fn absorb(&mut self, mut other: Self) {
        self.bytes += std::mem::take(&mut other.bytes);
    }

    /// Records that the node now holds `bytes`, and fails if that takes the pool past its limit.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let held = std::mem::replace(&mut self.bytes, bytes);
        self.meter.as_ref().inspect(|meter| meter.resize(held, bytes));
        if bytes <= held {
            if bytes < held {
                self.pool.used.fetch_sub(held - bytes, Ordering::Relaxed);
            }
            return Ok(());
        }
        let used = self.pool.used.fetch_add(bytes - held, Ordering::Relaxed) + (bytes - held);
        if used <= self.pool.limit {
            return Ok(());
        }
        let (node, limit) = (self.node, self.pool.limit);
        let limit = match limit {
            0..1_000_000 => format!("{limit} bytes"),
            _ => format!("{} MB", limit / 1_000_000),
        };
        Err(Error::limit(format!("`{node}` needs more than the memory limit of {limit}"))
            .with_hint("raise it with --memory-limit".to_owned()))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // Shrinking cannot fail.
        let _ = self.resize(0);
    }
}
