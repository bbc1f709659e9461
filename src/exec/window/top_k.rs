//! Drops, before the sort, most rows that cannot be among the first k of their partition.
//!
//! A worker remembers the k best values of the first ORDER BY key that it has seen in each
//! partition. A row that is worse than all of them has at least k rows before it.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use parking_lot::Mutex;

use crate::Result;
use crate::data::{Batch, GroupTable, SortColumn, Type, coarse_ranks};
use crate::exec::non_empty;
use crate::pipeline::{Pipeline, Reservation};

/// The largest k. With more, k values for each partition may outweigh the rows themselves.
pub(super) const MOST_TOP_ROWS: usize = 32;

/// A worker stops filtering once it remembers more values than this, and than it has seen rows.
/// Its partitions then have fewer than k rows each, so there is little to drop.
const TRIAL_ROWS: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct TopKFilter {
    pub partition_keys: Vec<usize>,
    pub partition_types: Vec<Type>,
    /// The first ORDER BY key.
    pub key: SortColumn,
    pub k: usize,
    /// Whether rows that tie take one place together, as they do under `dense_rank`.
    pub merges_ties: bool,
}

struct BestValues {
    partitions: GroupTable,
    /// For each partition, k coarse ranks in ascending order.
    best: Vec<u64>,
    rows: usize,
    memory: Reservation,
}

impl TopKFilter {
    pub fn apply(self, input: &Pipeline<Batch>) -> Pipeline<Batch> {
        input.above(move |input, run| {
            // What any worker has seen is true for all, so each takes whichever state is free.
            let idle = Arc::new(Mutex::new(Vec::new()));
            let top_k = self.clone();
            let in_run = run.clone();
            let screened = input.step(move |batch| {
                let taken = idle.lock().pop();
                let mut best_values = taken.unwrap_or_else(|| BestValues {
                    partitions: GroupTable::new(&top_k.partition_types),
                    best: Vec::new(),
                    rows: 0,
                    memory: in_run.reserve("window"),
                });
                let contenders = top_k.contenders(batch, &mut best_values);
                idle.lock().push(best_values);
                contenders.map(non_empty)
            });
            screened.open(run)
        })
    }

    /// The rows of `batch` that may still be among the first k of their partition.
    fn contenders(&self, batch: Batch, best_values: &mut BestValues) -> Result<Batch> {
        if best_values.best.len() > best_values.rows.max(TRIAL_ROWS) {
            return Ok(batch);
        }
        let keys = batch.project(&self.partition_keys);
        let partitions = best_values.partitions.insert(&keys.columns, batch.rows)?;
        best_values.best.resize(best_values.partitions.len() * self.k, u64::MAX);
        best_values.rows += batch.rows;
        let bytes = best_values.partitions.bytes() + size_of_val(&best_values.best[..]);
        best_values.memory.resize(bytes)?;
        let ranks = coarse_ranks(&batch.columns[self.key.position], self.key.order)?;
        // The lookups get a pass of their own, so that their cache misses overlap.
        let last_of = |row: usize| (partitions[row] as usize + 1) * self.k - 1;
        let passes = BooleanBuffer::collect_bool(batch.rows, |row| {
            ranks[row] <= best_values.best[last_of(row)]
        });
        for row in passes.set_indices() {
            let best = &mut best_values.best[last_of(row) + 1 - self.k..=last_of(row)];
            let rank = ranks[row];
            let place = best.partition_point(|&better| better < rank);
            if place < self.k && !(self.merges_ties && best[place] == rank) {
                best.copy_within(place..self.k - 1, place + 1);
                best[place] = rank;
            }
        }
        // Tested again, since later rows of the batch may have displaced earlier ones.
        batch.filter(&BooleanBuffer::collect_bool(batch.rows, |row| {
            ranks[row] <= best_values.best[last_of(row)]
        }))
    }
}
