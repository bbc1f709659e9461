//! An aggregate whose groups did not fit in memory.
//!
//! Saved states and plain rows are partitioned to the disk by their keys. Each shard is then
//! aggregated alone, and partitioned again if its groups still prove too many.

use std::sync::Arc;

use super::{Aggregate, Grouping, Table};
use crate::Result;
use crate::data::{Batch, hash_rows};
use crate::exec::spill::{Block, LAST_LEVEL, Partitioner, each_in_turn, merged_shards};
use crate::pipeline::{Elements, Run};

/// A large table is partitioned in slices, so that it is not copied whole.
const SLICE_ROWS: usize = 1 << 14;

/// A table with fewer groups is large because of what they hold, and partitioning would not help.
const FEWEST_PARTITIONED_GROUPS: usize = 4;

pub(super) struct Spilled {
    level: usize,
    states: Partitioner,
    rows: Partitioner,
    /// Whether rows go straight to the disk, since a table has shown that it reduces them little.
    pub takes_rows: bool,
}

pub(super) struct Shard {
    level: usize,
    states: Vec<Block>,
    rows: Vec<Block>,
}

/// A batch that is read back from a shard.
enum Content {
    States(Batch),
    Rows(Batch),
}

fn distribute(partitioner: &mut Partitioner, all: Batch, keys: &[usize]) -> Result<()> {
    let is_sliced = all.rows > SLICE_ROWS;
    all.split(SLICE_ROWS).try_for_each(|rows| {
        let hashes = hash_rows(&rows.project(keys).columns, rows.rows)?;
        partitioner.push(if is_sliced { rows.compact() } else { rows }, &hashes)
    })
}

impl Spilled {
    pub fn new(level: usize, run: &Run) -> Self {
        Self {
            level,
            states: Partitioner::new(level, run),
            rows: Partitioner::new(level, run),
            takes_rows: false,
        }
    }

    pub fn add_states(&mut self, saved: Batch, grouping: &Grouping) -> Result<()> {
        distribute(&mut self.states, saved, &Vec::from_iter(0..grouping.keys.len()))
    }

    pub fn add_rows(&mut self, rows: Batch, grouping: &Grouping) -> Result<()> {
        distribute(&mut self.rows, rows, &grouping.keys)
    }

    /// The shards that are not empty. All of `spilled` are of one level.
    pub fn shards(spilled: impl IntoIterator<Item = Self>) -> Result<Vec<Shard>> {
        let mut level = 0;
        let mut states = Vec::new();
        let mut rows = Vec::new();
        for own in spilled {
            level = own.level;
            states.push(own.states);
            rows.push(own.rows);
        }
        let shards = merged_shards(states)?.into_iter().zip(merged_shards(rows)?);
        let filled = shards.filter(|(states, rows)| !(states.is_empty() && rows.is_empty()));
        Ok(filled.map(|(states, rows)| Shard { level, states, rows }).collect())
    }
}

impl Shard {
    fn batches(&self, run: &Run) -> impl Iterator<Item = Result<Content>> {
        let read = move |block: &Block| run.check().and_then(|()| block.read());
        let states = self.states.iter().map(move |block| read(block).map(Content::States));
        let rows = self.rows.iter().map(move |block| read(block).map(Content::Rows));
        states.chain(rows)
    }

    pub fn finish(self, node: &Arc<Aggregate>, run: &Run) -> Result<Elements<Batch>> {
        if let Some(table) = self.table(&node.grouping, run)? {
            return Ok(Box::new(table.finish()?.split(node.batch_rows).map(Ok)));
        }
        let mut again = Spilled::new(self.level + 1, run);
        self.batches(run).try_for_each(|batch| match batch? {
            Content::States(saved) => again.add_states(saved, &node.grouping),
            Content::Rows(rows) => again.add_rows(rows, &node.grouping),
        })?;
        let node = node.clone();
        let run = run.clone();
        Ok(each_in_turn(Spilled::shards([again])?, move |shard| shard.finish(&node, &run)))
    }

    /// The shard as one table, or `None` if that grows too large and partitioning again may help.
    fn table(&self, grouping: &Grouping, run: &Run) -> Result<Option<Table>> {
        let mut table = Table::spilling(grouping, run)?;
        let should_partition = |table: &Table| {
            let may_partition =
                self.level < LAST_LEVEL && table.groups.len() >= FEWEST_PARTITIONED_GROUPS;
            may_partition && table.bytes() / 2 > run.spilling().piece_bytes()
        };
        for batch in self.batches(run) {
            match batch? {
                Content::States(saved) => table.combine(&saved)?,
                Content::Rows(rows) => {
                    for part in grouping.in_parts(rows, run) {
                        if should_partition(&table) {
                            return Ok(None);
                        }
                        table.accumulate(grouping, &part)?;
                    }
                }
            }
            if should_partition(&table) {
                return Ok(None);
            }
            Table::check_room_for_copies([&table])?;
        }
        Ok(Some(table))
    }
}
