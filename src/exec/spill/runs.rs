//! An external sort.
//!
//! Each spill is sorted and written as a run of blocks, whose first keys stay in memory. Those give
//! the ranges of keys that have a piece's worth of rows. A worker reads the blocks of every run
//! that overlap its range, and sorts what is within it. Each row carries its place in the input as
//! a last key, so rows that tie keep their order, and a sort can cut between any two.

use std::sync::Arc;

use super::{Block, SpillFile};
use crate::Result;
use crate::data::{Batch, KeyCodec, SortColumn, Sorter, Type, array_of};
use crate::exec::places::Placed;
use crate::pipeline::{Reservation, Run};

/// A piece is what a worker loads at once. With this many blocks to a piece, those that lie across
/// its ends add little.
const BLOCKS_PER_PIECE: usize = 128;
const MOST_BLOCK_BYTES: usize = 1 << 20;
const FEWEST_BLOCK_ROWS: usize = if cfg!(debug_assertions) { 4 } else { 64 };

type Key = Box<[u8]>;

/// The key at which a range starts or ends. `None` leaves that side of the range unbounded.
type Cut = Option<Key>;

/// Whole partitions, as the cuts that bound them. Two cuts are one range, which a worker can load.
/// More cuts are the ranges of a single partition that is too large for that.
pub(in crate::exec) type Stretch = Vec<Cut>;

/// A block of a run, with the key of its first row.
struct Indexed {
    key: Key,
    /// How many of the first bytes of `key` are the partition keys.
    partition_length: usize,
    block: Block,
}

impl Indexed {
    fn partition(&self) -> &[u8] {
        &self.key[..self.partition_length]
    }
}

/// Turns some columns of a row into bytes that sort as the row does.
struct KeyEncoder {
    columns: Vec<usize>,
    codec: KeyCodec,
}

impl KeyEncoder {
    fn new(types: &[Type], keys: &[SortColumn]) -> Result<Self> {
        let codec = KeyCodec::new(keys.iter().map(|key| (&types[key.position], key.order)))?;
        Ok(Self { columns: keys.iter().map(|key| key.position).collect(), codec })
    }

    fn key(&self, rows: &Batch, row: usize) -> Result<Key> {
        let values = rows.project(&self.columns).slice(row, 1);
        Ok(self.codec.encode(&values)?.get(0).into())
    }
}

/// What one worker has written.
pub(in crate::exec) struct Runs {
    file: SpillFile,
    runs: Vec<Vec<Indexed>>,
}

impl Runs {
    pub fn new(run: &Run) -> Self {
        Self { file: SpillFile::new(run), runs: Vec::new() }
    }
}

/// How the rows of one sort are ordered and written.
pub(in crate::exec) struct SortedRuns {
    node: &'static str,
    /// `types` and `keys` both end with the place of the row in the input.
    types: Vec<Type>,
    keys: Vec<SortColumn>,
    whole_key: KeyEncoder,
    /// Its bytes are a prefix of those of `whole_key`.
    partition_key: KeyEncoder,
}

impl SortedRuns {
    /// A partition is the rows that agree on the first `partition_keys`, or with `None` each row.
    pub fn new(
        node: &'static str,
        types: &[Type],
        keys: &[SortColumn],
        partition_keys: Option<usize>,
    ) -> Result<Self> {
        let keys = [keys, &[SortColumn::ascending(types.len())]].concat();
        let types = [types, &[Type::BigInt]].concat();
        let whole_key = KeyEncoder::new(&types, &keys)?;
        let partition_key = KeyEncoder::new(&types, &keys[..partition_keys.unwrap_or(keys.len())])?;
        Ok(Self { node, types, keys, whole_key, partition_key })
    }

    fn order(&self, rows: &Batch) -> Result<Vec<u32>> {
        let mut order = Vec::from_iter(0..rows.rows as u32);
        Sorter::by_columns(rows, &self.keys)?.sort(&mut order, usize::MAX);
        Ok(order)
    }

    /// Sorts `batches`, and adds them to `runs` as one more run.
    pub fn spill(&self, runs: &mut Runs, batches: Vec<Placed>) -> Result<()> {
        let with_places = |Placed { first_place, mut batch }| {
            let places = first_place..first_place + batch.rows as i64;
            batch.columns.push(array_of(places.map(Some)));
            batch
        };
        let all =
            Batch::concat(&Vec::from_iter(batches.into_iter().map(with_places)), &self.types)?;
        let block_bytes =
            MOST_BLOCK_BYTES.min(runs.file.run.spilling().piece_bytes() / BLOCKS_PER_PIECE);
        let block_rows = (block_bytes * all.rows / all.bytes()).max(FEWEST_BLOCK_ROWS);
        let write = |rows: &[u32]| {
            let rows = all.take(&rows.to_vec().into())?;
            Ok(Indexed {
                key: self.whole_key.key(&rows, 0)?,
                partition_length: self.partition_key.key(&rows, 0)?.len(),
                block: runs.file.write(rows)?,
            })
        };
        let run = self.order(&all)?.chunks(block_rows).map(write).collect::<Result<_>>()?;
        runs.runs.push(run);
        Ok(())
    }

    pub fn merge(self: &Arc<Self>, runs: Vec<Runs>, run: &Run) -> Merge {
        Merge {
            sort: self.clone(),
            runs: runs.into_iter().flat_map(|own| own.runs).collect(),
            run: run.clone(),
        }
    }

    /// How many of the `sorted` rows come before `key`.
    fn rows_before(&self, sorted: &Batch, key: &[u8]) -> Result<usize> {
        let mut low = 0;
        let mut high = sorted.rows;
        while low < high {
            let middle = low.midpoint(high);
            if *self.whole_key.key(sorted, middle)? < *key {
                low = middle + 1
            } else {
                high = middle
            }
        }
        Ok(low)
    }
}

/// The least key that comes after all that start with `prefix`.
fn after(prefix: &[u8]) -> Cut {
    let last = prefix.iter().rposition(|byte| *byte < u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat().into())
}

/// All the runs of a sort.
pub(in crate::exec) struct Merge {
    sort: Arc<SortedRuns>,
    runs: Vec<Vec<Indexed>>,
    run: Run,
}

/// The rows of a range, and the order that sorts them.
pub(in crate::exec) struct Loaded {
    pub rows: Batch,
    pub order: Vec<u32>,
    pub memory: Reservation,
}

impl Loaded {
    pub fn sorted(self) -> Result<Batch> {
        self.rows.take(&self.order.into())
    }
}

impl Merge {
    /// Cuts the keys into stretches, in order, such that every row is in exactly one.
    pub fn stretches(&self) -> Vec<Stretch> {
        let mut blocks = Vec::from_iter(self.runs.iter().flatten());
        blocks.sort_unstable_by_key(|indexed| &indexed.key);
        let most = self.run.spilling().piece_bytes() / 2;
        let mut stretches = Vec::new();
        // Where the open range starts, and the weight of its blocks so far.
        let mut start = None;
        let mut weight = 0;
        for blocks in blocks.chunk_by(|a, b| a.partition() == b.partition()) {
            let prefix = Key::from(blocks[0].partition());
            let partition_weight: usize = blocks.iter().map(|indexed| indexed.block.weight()).sum();
            let is_large = partition_weight > most;
            if weight >= most || is_large {
                let end = Some(prefix.clone());
                stretches.push(vec![start, end.clone()]);
                start = end;
                weight = 0;
            }
            if !is_large {
                weight += partition_weight;
                continue;
            }
            // A large partition is a stretch of its own, with cuts inside it.
            let within = stretches.push_mut(vec![start]);
            for Indexed { key, block, .. } in blocks {
                if weight >= most {
                    within.push(Some(key.clone()));
                    weight = 0;
                }
                weight += block.weight();
            }
            start = after(&prefix);
            within.push(start.clone());
            weight = 0;
            if start.is_none() {
                return stretches;
            }
        }
        stretches.push(vec![start, None]);
        stretches
    }

    /// The rows from the first of `cuts` up to the last.
    pub fn load(&self, cuts: &[Cut]) -> Result<Loaded> {
        let start = cuts.first().and_then(Option::as_deref);
        let end = cuts.last().and_then(Option::as_deref);
        let sort = &self.sort;
        let mut batches = Vec::new();
        let mut memory = self.run.reserve(self.sort.node);
        for blocks in &self.runs {
            let before = |key: &[u8]| blocks.partition_point(|indexed| *indexed.key < *key);
            // The last block that starts before the range may reach into it.
            let first_block = start.map_or(0, before).saturating_sub(1);
            let end_block = end.map_or(blocks.len(), before);
            for (number, indexed) in blocks.iter().enumerate().take(end_block).skip(first_block) {
                self.run.check()?;
                let rows = indexed.block.read()?;
                let first_row = match start {
                    Some(key) if number == first_block => sort.rows_before(&rows, key)?,
                    _ => 0,
                };
                let end_row = match end {
                    Some(key) if number + 1 == end_block => sort.rows_before(&rows, key)?,
                    _ => rows.rows,
                };
                let count = end_row - first_row;
                // A small part is copied, so that the rest of the block can be freed.
                let within = if count < rows.rows / 2 {
                    rows.take(&(first_row as u32..end_row as u32).collect())?.compact()
                } else {
                    rows.slice(first_row, count)
                };
                if within.rows > 0 {
                    memory.grow(batches.push_mut(within).bytes())?;
                }
            }
        }
        let mut rows = Batch::concat(&batches, &sort.types)?;
        drop(batches);
        let order = sort.order(&rows)?;
        rows.columns.pop();
        Ok(Loaded { rows, order, memory })
    }
}
