//! A join whose build side did not fit in memory.
//!
//! Both sides are partitioned into shards by their keys, and each shard is joined alone. One that
//! is still too large is partitioned again. If that does not help, as when one key has most rows,
//! its build side is taken a chunk at a time, and the probe side is read once for each.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::probe::{Table, Verdicts};
use super::{Alone, HashJoin};
use crate::Result;
use crate::data::{Batch, hash_rows};
use crate::eval::Evaluator;
use crate::exec::non_empty;
use crate::exec::spill::{
    Block, LAST_LEVEL, Partitioner, each_in_turn, merged_shards, read_all, weight_of,
};
use crate::pipeline::{Blocking, Elements, Position, Run, Source, source_of};

impl HashJoin {
    /// In a mark join with a test, a NULL bears on rows with any key, so all go to one shard. So
    /// they do if there are alternatives, each with keys of its own.
    fn distribute(
        &self,
        keys: &[Evaluator],
        partitioner: &mut Partitioner,
        batch: Batch,
    ) -> Result<()> {
        let is_one_shard = self.mark_test.is_some() || self.alternatives.len() > 1;
        let keys = if is_one_shard { Vec::new() } else { Evaluator::arrays(keys, &batch)? };
        let hashes = hash_rows(&keys, batch.rows)?;
        partitioner.push(batch, &hashes)
    }

    pub(super) fn partition_build(
        &self,
        partitioner: &mut Partitioner,
        batch: Batch,
    ) -> Result<()> {
        self.distribute(&self.alternatives[0].build_keys, partitioner, batch)
    }

    fn partition_probe(&self, partitioner: &mut Partitioner, batch: Batch) -> Result<()> {
        self.distribute(&self.alternatives[0].probe_keys, partitioner, batch)
    }
}

/// Partitions the probe side to match the shards of `build`, and then joins shard with shard.
pub(super) struct SpilledJoin {
    pub join: Arc<HashJoin>,
    pub build: Vec<Vec<Block>>,
}

impl Blocking<Batch> for SpilledJoin {
    type State = Partitioner;
    type Output = Batch;

    fn start(&self, run: &Run) -> Result<Partitioner> {
        Ok(Partitioner::new(0, run))
    }

    fn push(&self, partitioner: &mut Partitioner, batch: Batch, _: Position) -> Result<()> {
        self.join.partition_probe(partitioner, batch)
    }

    fn merge(self: Arc<Self>, partitioners: Vec<Partitioner>, run: &Run) -> Result<Source<Batch>> {
        let probe = merged_shards(partitioners)?;
        let shards = Shard::all(&self.join, self.build.clone(), probe, 0, run);
        Ok(source_of(shards, Shard::joined))
    }
}

struct Shard {
    join: Arc<HashJoin>,
    build: Vec<Block>,
    probe: Vec<Block>,
    /// `None` if partitioning the shard again would not help.
    next_level: Option<usize>,
    run: Run,
}

impl Shard {
    /// The shards of one level of partitioning that can give any rows.
    fn all(
        join: &Arc<HashJoin>,
        build: Vec<Vec<Block>>,
        probe: Vec<Vec<Block>>,
        level: usize,
        run: &Run,
    ) -> Vec<Self> {
        let rows = |blocks: &[Block]| blocks.iter().map(|block| block.rows).sum::<usize>();
        let all_rows: usize = build.iter().map(|blocks| rows(blocks)).sum();
        let shard = |(build, probe): (Vec<Block>, _)| {
            // A shard that got nearly all the rows most likely has one key, which no hash splits.
            let has_shrunk = rows(&build) < all_rows / 10 * 9;
            let may_help = level < LAST_LEVEL && has_shrunk;
            Self {
                join: join.clone(),
                build,
                probe,
                next_level: may_help.then_some(level + 1),
                run: run.clone(),
            }
        };
        build.into_iter().zip(probe).map(shard).filter(Self::may_give_rows).collect()
    }

    fn may_give_rows(&self) -> bool {
        let has_build = !self.build.is_empty();
        let has_probe = !self.probe.is_empty();
        match (has_build, has_probe) {
            (true, true) => true,
            (true, false) => self.join.build_alone == Alone::Unmatched,
            (false, true) => !self.join.needs_a_match(),
            (false, false) => false,
        }
    }

    fn joined(self) -> Result<Elements<Batch>> {
        if weight_of(&self.build) <= self.run.spilling().piece_bytes() {
            return self.pass(&self.build, |table, _, batch| table.probe(batch));
        }
        match self.next_level {
            Some(level) => self.partitioned_again(level),
            None => Ok(self.in_chunks()),
        }
    }

    /// One pass over the probe side: makes a table of `build`, and calls `probe` with that table,
    /// the number of each probe batch and the batch.
    fn pass(
        &self,
        build: &[Block],
        probe: impl Fn(&Arc<Table>, usize, Batch) -> Result<Elements<Batch>> + 'static,
    ) -> Result<Elements<Batch>> {
        let mut memory = self.run.reserve("join");
        memory.grow(weight_of(build))?;
        let rows = read_all(build, &self.join.build_types, &self.run)?;
        let table = Arc::new(Table::new(self.join.clone(), rows, memory, &self.run.sized_for(0))?);
        let probed = table.clone();
        let run = self.run.clone();
        let blocks = self.probe.clone().into_iter().enumerate();
        let matches = each_in_turn(blocks, move |(number, block)| {
            run.check()?;
            probe(&probed, number, block.read()?)
        });
        if self.join.build_alone == Alone::Nothing {
            return Ok(matches);
        }
        Ok(Box::new(matches.chain(table.build_rows_alone().flat_map(|open| open()))))
    }

    fn partitioned_again(self, level: usize) -> Result<Elements<Batch>> {
        let distribute =
            |blocks: &[Block], distribute: fn(&HashJoin, &mut Partitioner, Batch) -> Result<()>| {
                let mut partitioner = Partitioner::new(level, &self.run);
                blocks.iter().try_for_each(|block| {
                    distribute(&self.join, &mut partitioner, block.read()?)
                })?;
                merged_shards([partitioner])
            };
        let build = distribute(&self.build, HashJoin::partition_build)?;
        let probe = distribute(&self.probe, HashJoin::partition_probe)?;
        Ok(each_in_turn(Self::all(&self.join, build, probe, level, &self.run), Self::joined))
    }

    /// The blocks of the build side, in chunks that each fit in memory.
    fn build_chunks(&self) -> Vec<Vec<Block>> {
        let mut chunks = Vec::new();
        let mut chunk = Vec::new();
        let mut bytes = 0;
        for block in &self.build {
            if bytes >= self.run.spilling().piece_bytes() {
                chunks.push(std::mem::take(&mut chunk));
                bytes = 0;
            }
            bytes += block.weight();
            chunk.push(block.clone());
        }
        chunks.push(chunk);
        chunks
    }

    /// Gives the pairs of each chunk in turn. The probe rows that are given on their own come last,
    /// since a row is known to have no match only when it has met every chunk.
    fn in_chunks(self) -> Elements<Batch> {
        let chunks = self.build_chunks();
        // For each probe batch, over the chunks so far.
        let verdicts = Rc::new(RefCell::new(Vec::<Verdicts>::new()));
        let join = self.join.clone();
        let probe = self.probe.clone();
        let so_far = verdicts.clone();
        let pairs = each_in_turn(chunks, move |chunk| {
            let join = self.join.clone();
            let so_far = so_far.clone();
            self.pass(&chunk, move |table, number, batch| {
                if join.probe_alone != Alone::Nothing {
                    let new = table.verdicts(&batch)?;
                    let mut so_far = so_far.borrow_mut();
                    match so_far.get_mut(number) {
                        Some(old) => old.absorb(new, join.is_single)?,
                        None => so_far.push(new),
                    }
                }
                table.probe_chunk(batch)
            })
        });
        let judged = std::iter::once_with(move || probe.into_iter().zip(verdicts.take())).flatten();
        let alone = judged
            .map(move |(block, verdicts)| join.alone(&block.read()?, verdicts).map(non_empty));
        Box::new(pairs.chain(alone.filter_map(Result::transpose)))
    }
}
