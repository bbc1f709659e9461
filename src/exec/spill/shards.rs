//! Distributes rows to the disk by their hashes, so that equal keys come back together.

use super::{Block, SpillFile};
use crate::Result;
use crate::data::{Batch, RowsByGroup};
use crate::pipeline::Run;

const SHARD_BITS: usize = if cfg!(debug_assertions) { 2 } else { 6 };
const SHARDS: usize = 1 << SHARD_BITS;

/// A shard that is still too large is partitioned again by the next bits, up to this level.
pub(in crate::exec) const LAST_LEVEL: usize = 4;

/// Rows are buffered up to this, or half a piece if that is less, so that blocks are not tiny.
const MOST_WAITING_BYTES: usize = 8 << 20;

pub(in crate::exec) struct Partitioner {
    file: SpillFile,
    level: usize,
    waiting: Vec<Batch>,
    /// The shard of each waiting row.
    waiting_shards: Vec<u32>,
    waiting_bytes: usize,
    shards: Vec<Vec<Block>>,
}

impl Partitioner {
    pub fn new(level: usize, run: &Run) -> Self {
        Self {
            file: SpillFile::new(run),
            level,
            waiting: Vec::new(),
            waiting_shards: Vec::new(),
            waiting_bytes: 0,
            shards: vec![Vec::new(); SHARDS],
        }
    }

    pub fn push(&mut self, rows: Batch, hashes: &[u64]) -> Result<()> {
        let shard = |hash: &u64| (hash >> (self.level * SHARD_BITS)) as u32 % SHARDS as u32;
        self.waiting_shards.extend(hashes.iter().map(shard));
        self.waiting_bytes += self.waiting.push_mut(rows).bytes() + size_of_val(hashes);
        let most = MOST_WAITING_BYTES.min(self.file.run.spilling().piece_bytes() / 2);
        if self.waiting_bytes < most { Ok(()) } else { self.distribute() }
    }

    fn distribute(&mut self) -> Result<()> {
        let all = Batch::concat_like(&std::mem::take(&mut self.waiting))?;
        let by_shard = RowsByGroup::new(&std::mem::take(&mut self.waiting_shards), SHARDS);
        for (shard, blocks) in self.shards.iter_mut().enumerate() {
            let rows = by_shard.rows[by_shard.range(shard)].to_vec();
            if !rows.is_empty() {
                blocks.push(self.file.write(all.take(&rows.into())?)?);
            }
        }
        self.waiting_bytes = 0;
        Ok(())
    }
}

/// The blocks of each shard, from all of `partitioners`.
pub(in crate::exec) fn merged_shards(
    partitioners: impl IntoIterator<Item = Partitioner>,
) -> Result<Vec<Vec<Block>>> {
    let mut all = vec![Vec::new(); SHARDS];
    for mut partitioner in partitioners {
        partitioner.distribute()?;
        all.iter_mut().zip(partitioner.shards).for_each(|(all, own)| all.extend(own));
    }
    Ok(all)
}
