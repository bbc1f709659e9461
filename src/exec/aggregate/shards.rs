//! Distributes rows by their keys, so that equal keys meet in a table small enough for a cache.

use std::ops::RangeInclusive;

use arrow::array::Array;

use super::table::Table;
use crate::Result;
use crate::data::{Batch, Element, RowsByGroup, hash_rows};
use crate::pipeline::{Reservation, Run};

/// How many rows are partitioned at once: enough for every shard to get a fair batch of them.
pub(super) const PARTITIONED_ROWS: usize = if cfg!(debug_assertions) { 64 } else { 1 << 16 };

/// About how many groups a shard should have, unless that takes more than `MOST_SHARDS`.
const GROUPS_PER_SHARD: usize = 1 << 14;
const MOST_SHARDS: usize = if cfg!(debug_assertions) { 8 } else { 128 };

/// More shards than workers, so that the second phase ends evenly.
const SHARDS_PER_WORKER: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Sharding {
    pub count: usize,
    /// `None` if keys go to shards by their hashes.
    ranges: Option<KeyRanges>,
}

/// An integer key goes to shard `(key - first) >> shift`. The keys of a shard stay close together,
/// so its table needs no hashing either.
#[derive(Clone, Copy)]
struct KeyRanges {
    first: i64,
    shift: u32,
}

/// Rows in the order of their shards.
pub(super) struct Partitioned {
    pub rows: Batch,
    starts: Vec<u32>,
}

impl Partitioned {
    fn shard(&self, shard: usize) -> Option<Batch> {
        let start = self.starts[shard] as usize;
        let end = self.starts[shard + 1] as usize;
        (start < end).then(|| self.rows.slice(start, end - start))
    }
}

/// One worker's states or rows, all partitioned, with the memory that they hold.
pub(super) struct Sharded {
    pieces: Vec<Partitioned>,
    _memory: Reservation,
}

impl Sharded {
    pub fn new(pieces: Vec<Partitioned>, memory: Reservation) -> Self {
        Self { pieces, _memory: memory }
    }

    pub fn shard(&self, shard: usize) -> impl Iterator<Item = Batch> {
        self.pieces.iter().filter_map(move |piece| piece.shard(shard))
    }
}

impl Sharding {
    /// The sharding for an unknown number of groups, on which all workers of a run agree.
    pub fn finest(run: &Run) -> Self {
        Self { count: MOST_SHARDS.max(run.threads * SHARDS_PER_WORKER), ranges: None }
    }

    pub fn of_tables<'a>(tables: impl Iterator<Item = &'a Table> + Clone, run: &Run) -> Self {
        let groups: usize = tables.clone().map(|table| table.groups.len()).sum();
        let count =
            (groups / GROUPS_PER_SHARD).min(MOST_SHARDS).max(run.threads * SHARDS_PER_WORKER);
        let spans = tables.filter(|table| table.groups.len() > 0).map(|t| t.groups.dense_span());
        let both = |a: RangeInclusive<i64>, b: RangeInclusive<i64>| {
            *a.start().min(b.start())..=*a.end().max(b.end())
        };
        let span = spans.reduce(|a, b| Some(both(a?, b?))).flatten();
        let ranges = span.map(|span| {
            let width = span.end().abs_diff(*span.start()) / count as u64;
            KeyRanges { first: *span.start(), shift: u64::BITS - width.leading_zeros() }
        });
        Self { count, ranges }
    }

    /// `hashes` are those of the keys of `rows`.
    pub fn partition_by_hash(&self, rows: &Batch, hashes: &[u64]) -> Result<Partitioned> {
        let shard = |&hash: &u64| ((u64::from(hash as u32) * self.count as u64) >> 32) as u32;
        self.distribute(rows, &hashes.iter().map(shard).collect::<Vec<_>>())
    }

    fn distribute(&self, rows: &Batch, shards: &[u32]) -> Result<Partitioned> {
        let RowsByGroup { starts, rows: order } = RowsByGroup::new(shards, self.count);
        Ok(Partitioned { rows: rows.take(&order.into())?, starts })
    }

    /// Distributes all of `rows`, by the columns at `keys`.
    pub fn cut(&self, rows: Batch, keys: &[usize], run: &Run) -> Result<Vec<Partitioned>> {
        let distribute = |piece: Batch| {
            run.check()?;
            let keys = piece.project(keys).columns;
            let Some(KeyRanges { first, shift }) = self.ranges else {
                return self.partition_by_hash(&piece, &hash_rows(&keys, piece.rows)?);
            };
            let shard = |(row, key): (usize, &i64)| match keys[0].is_null(row) {
                true => 0,
                false => (key.abs_diff(first) >> shift) as u32,
            };
            let shards = Vec::from_iter(i64::reader(&keys[0]).iter().enumerate().map(shard));
            self.distribute(&piece, &shards)
        };
        rows.split(PARTITIONED_ROWS).map(distribute).collect()
    }
}
