//! Lets rows go past a worker's table while nearly every key is new.
//!
//! A large table of such keys costs a cache miss for each row, and leaves the second phase as much
//! to do. The bypass closes for good once keys repeat, so it never holds many more rows than there
//! are groups.

use foldhash::HashSet;

use super::shards::{PARTITIONED_ROWS, Partitioned, Sharded, Sharding};
use super::table::Table;
use crate::Result;
use crate::data::{Batch, hash_rows};
use crate::pipeline::{Reservation, Run};

/// The bypass opens once a table has `LARGE_TABLE` groups, with fewer than `OPENING_ROWS_PER_KEY`
/// rows for each.
const LARGE_TABLE: usize = if cfg!(debug_assertions) { 32 } else { 1 << 17 };
const OPENING_ROWS_PER_KEY: f64 = 1.3;

/// The bypass closes once it has taken more than this many rows for each key.
const CLOSING_ROWS_PER_KEY: usize = 3;

/// Distinct keys are estimated from a sample: the hashes that are a multiple of this.
const SAMPLED_ONE_IN: usize = if cfg!(debug_assertions) { 2 } else { 512 };

pub(super) struct Bypass {
    sharding: Sharding,
    waiting: Vec<Batch>,
    waiting_rows: usize,
    waiting_bytes: usize,
    most_waiting_bytes: usize,
    partitioned: Vec<Partitioned>,
    partitioned_rows: usize,
    sampled: HashSet<u64>,
    memory: Reservation,
}

impl Bypass {
    pub fn new(run: &Run) -> Self {
        Self {
            sharding: Sharding::finest(run),
            waiting: Vec::new(),
            waiting_rows: 0,
            waiting_bytes: 0,
            most_waiting_bytes: run.spilling().piece_bytes() / 2,
            partitioned: Vec::new(),
            partitioned_rows: 0,
            sampled: HashSet::default(),
            memory: run.reserve("aggregate"),
        }
    }

    pub fn is_open(&self, table: &Table) -> bool {
        let groups = table.groups.len();
        let is_large = groups >= LARGE_TABLE;
        let most_keys_are_new = (table.rows as f64) < groups as f64 * OPENING_ROWS_PER_KEY;
        // A table of dense integers is not hashed, and stays fast however large it is.
        let is_dense = table.groups.dense_span().is_some();
        let bypassed_keys = self.sampled.len() * SAMPLED_ONE_IN;
        let bypassed_keys_repeat = self.partitioned_rows > bypassed_keys * CLOSING_ROWS_PER_KEY;
        is_large && most_keys_are_new && !is_dense && !bypassed_keys_repeat
    }

    /// How many rows the bypass has taken.
    pub fn rows(&self) -> usize {
        self.partitioned_rows + self.waiting_rows
    }

    pub fn push(&mut self, batch: Batch, keys: &[usize]) -> Result<()> {
        self.waiting_rows += batch.rows;
        // A small batch is likely what a filter left, and would pin all the text it came from.
        let batch = if batch.rows < PARTITIONED_ROWS / 64 { batch.compact() } else { batch };
        self.waiting_bytes += self.waiting.push_mut(batch).bytes();
        if self.waiting_rows >= PARTITIONED_ROWS || self.waiting_bytes >= self.most_waiting_bytes {
            self.distribute(keys)?;
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.memory.bytes()
    }

    pub fn into_rows(self) -> impl Iterator<Item = Batch> {
        self.partitioned.into_iter().map(|partitioned| partitioned.rows).chain(self.waiting)
    }

    /// Removes and returns the rows that are not partitioned yet.
    pub fn take_back(&mut self) -> impl Iterator<Item = Batch> + use<> {
        self.waiting_rows = 0;
        self.waiting_bytes = 0;
        std::mem::take(&mut self.waiting).into_iter()
    }

    fn distribute(&mut self, keys: &[usize]) -> Result<()> {
        let rows = Batch::concat_like(&Vec::from_iter(self.take_back()))?;
        if rows.rows == 0 {
            return Ok(());
        }
        let hashes = hash_rows(&rows.project(keys).columns, rows.rows)?;
        self.sampled
            .extend(hashes.iter().filter(|hash| hash.is_multiple_of(SAMPLED_ONE_IN as u64)));
        let mut partitioned = self.sharding.partition_by_hash(&rows, &hashes)?;
        partitioned.rows = partitioned.rows.compact();
        self.memory.grow(partitioned.rows.bytes())?;
        self.partitioned_rows += rows.rows;
        self.partitioned.push(partitioned);
        Ok(())
    }

    pub fn finish(mut self, keys: &[usize]) -> Result<Sharded> {
        self.distribute(keys)?;
        Ok(Sharded::new(self.partitioned, self.memory))
    }
}
