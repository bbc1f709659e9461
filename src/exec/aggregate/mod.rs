//! GROUP BY in two phases.
//!
//! The `grouping` gives the keys and operands of each row, and each worker accumulates them into a
//! `table` of its own. The tables are then saved as arrays and cut into `shards` by their keys;
//! each shard is a partition, where the saved states are combined and finished. While nearly every
//! key is new, a table reduces nothing, so its worker sends rows to the shards as they are
//! (`bypass`). Memory grows with the groups, not the rows, and when it runs short the shards go to
//! the disk (`spilled`). On a cluster, a task may run the first phase alone (`partial`).
//! `coded_keys` are hashed once for each code, and some results come `from_statistics` alone.

mod bypass;
mod coded_keys;
mod from_statistics;
mod grouping;
mod partial;
mod shards;
mod spilled;
mod table;

use std::sync::Arc;

use self::bypass::Bypass;
use self::grouping::KEPT_VALUE_BYTES;
pub(crate) use self::grouping::{Call, Grouping};
use self::shards::{PARTITIONED_ROWS, Sharded, Sharding};
use self::spilled::Spilled;
pub(crate) use self::table::Table;
use super::coding::Coding;
use super::places::RowCounter;
use super::{Compiler, Stream, wanting};
use crate::Result;
use crate::data::Batch;
use crate::pipeline::{Blocking, Pipeline, Position, Run, Source, source_of};
use crate::plan::{ColumnSet, Computed, Layout, Plan};

/// If all tables but the largest hold less than this together, one worker combines them.
const WORTH_SHARDING_BYTES: usize = if cfg!(debug_assertions) { 1 << 10 } else { 1 << 20 };

/// Rows that are bypassed take far less than groups that are larger than this, and so would hide
/// the need to spill.
const MOST_BYPASSED_GROUP_BYTES: usize = 1 << 10;

impl Compiler {
    pub(super) fn aggregate(
        &mut self,
        input: &Plan,
        keys: &[Computed],
        aggregates: &[Computed],
    ) -> Result<Stream> {
        let layout =
            Layout::new(keys.iter().chain(aggregates).map(|(column, _)| column.clone()).collect());
        if keys.is_empty()
            && let Some(row) = from_statistics::answer(input, aggregates)
        {
            return Ok(Stream { batches: Pipeline::from_vec(vec![row]), layout });
        }
        let takes_states = input.holds_states();
        let (grouping, fed) = self.rows_to_group(input, keys, aggregates)?;
        let keeps_every_row = |call: &Call| call.aggregation.create(true).keeps_every_row();
        let always_bypasses = !keys.is_empty() && grouping.calls.iter().any(keeps_every_row);
        let gains_by_spilling = !keys.is_empty()
            || !grouping.calls.iter().any(keeps_every_row)
            || grouping.calls.iter().any(Call::spills_by_itself);
        let batch_rows = self.batch_rows;
        let node =
            Aggregate { grouping, always_bypasses, gains_by_spilling, takes_states, batch_rows };
        Ok(Stream { batches: fed.blocking(node), layout })
    }

    /// The grouping of an aggregate, and the batches that its tables take.
    pub(crate) fn rows_to_group(
        &mut self,
        input: &Plan,
        keys: &[Computed],
        aggregates: &[Computed],
    ) -> Result<(Grouping, Pipeline<Batch>)> {
        let exprs = || keys.iter().chain(aggregates).map(|(_, expr)| expr);
        let read = wanting(&ColumnSet::default(), exprs());
        let rows = self.compile_coded(input, &read, &Coding::for_exprs(exprs()))?;
        let (grouping, exprs) = Grouping::new(keys, aggregates, &self.environment)?;
        let fed = match input.holds_states() {
            true => rows.batches,
            false => self.computing_codes(&rows, &exprs, |_| true)?,
        };
        Ok((grouping, fed))
    }
}

struct Aggregate {
    grouping: Grouping,
    /// Whether a worker's table would have to keep every row anyway, as for a median.
    always_bypasses: bool,
    /// It is false for one group that must hold all its rows in the end, as a `list` does.
    gains_by_spilling: bool,
    /// Whether the input is the states that other tasks saved in their first phase (`partial`).
    takes_states: bool,
    batch_rows: usize,
}

struct Worker {
    table: Table,
    bypass: Bypass,
    counter: RowCounter,
    spilled: Option<Spilled>,
    run: Run,
}

impl Worker {
    fn spill(&mut self, grouping: &Grouping) -> Result<()> {
        let table = std::mem::replace(&mut self.table, Table::new(grouping, 0, &self.run)?);
        let bypass = std::mem::replace(&mut self.bypass, Bypass::new(&self.run));
        let spilled = self.spilled.get_or_insert_with(|| Spilled::new(0, &self.run));
        let table_reduces_little = bypass.rows() > 0 || table.rows < 2 * table.groups.len();
        spilled.takes_rows |= table_reduces_little;
        let (states, memory) = table.save()?;
        spilled.add_states(states, grouping)?;
        drop(memory);
        bypass.into_rows().try_for_each(|rows| spilled.add_rows(rows, grouping))
    }
}

/// What one worker brings to the second phase.
struct Contribution {
    states: Sharded,
    bypassed_rows: Sharded,
}

impl Blocking<Batch> for Aggregate {
    type State = Worker;
    type Output = Batch;

    fn start(&self, run: &Run) -> Result<Worker> {
        let table = Table::new(&self.grouping, 0, run)?;
        let bypass = Bypass::new(run);
        Ok(Worker {
            table,
            bypass,
            counter: RowCounter::default(),
            spilled: None,
            run: run.clone(),
        })
    }

    fn push(&self, worker: &mut Worker, mut batch: Batch, position: Position) -> Result<()> {
        if self.grouping.reads_order && !self.takes_states {
            batch.columns.push(worker.counter.number(batch.rows, position));
        }
        let mut parts = self.grouping.in_parts(batch, &worker.run);
        parts.try_for_each(|part| self.take_in(worker, part))
    }

    fn merge(self: Arc<Self>, mut workers: Vec<Worker>, run: &Run) -> Result<Source<Batch>> {
        if workers.iter().any(|worker| worker.spilled.is_some()) {
            return self.merge_on_disk(workers, run);
        }
        let bypassed_rows: usize = workers.iter().map(|worker| worker.bypass.rows()).sum();
        if bypassed_rows < PARTITIONED_ROWS {
            // These few rows are not worth partitioning, so they go into the tables after all.
            for Worker { table, bypass, .. } in &mut workers {
                bypass
                    .take_back()
                    .try_for_each(|batch| table.accumulate(&self.grouping, &batch))?;
            }
        }
        let has_bypassed = workers.iter().any(|worker| worker.bypass.rows() > 0);
        workers.sort_by_key(|worker| worker.table.bytes());
        if has_bypassed {
            return self.merge_by_shard(workers, Sharding::finest(run), run);
        }
        let lesser_bytes: usize = workers.iter().rev().skip(1).map(|w| w.table.bytes()).sum();
        if self.grouping.keys.is_empty() || lesser_bytes < WORTH_SHARDING_BYTES {
            return self.merge_into_last(workers);
        }
        let sharding = Sharding::of_tables(workers.iter().map(|worker| &worker.table), run);
        self.merge_by_shard(workers, sharding, run)
    }
}

impl Aggregate {
    fn take_in(&self, worker: &mut Worker, batch: Batch) -> Result<()> {
        let may_bypass = self.grouping.group_bytes <= MOST_BYPASSED_GROUP_BYTES;
        if self.takes_states {
            worker.table.combine(&batch)?;
        } else if let Some(spilled) = &mut worker.spilled
            && spilled.takes_rows
        {
            return spilled.add_rows(batch.decoded()?, &self.grouping);
        } else if self.always_bypasses || may_bypass && worker.bypass.is_open(&worker.table) {
            worker.bypass.push(batch.decoded()?, &self.grouping.keys)?;
        } else {
            worker.table.accumulate(&self.grouping, &batch)?;
        }
        if !self.gains_by_spilling {
            return Table::check_room_for_copies([&worker.table]);
        }
        let held = worker.table.bytes() + worker.bypass.bytes();
        // The size of a bypassed row stands for what one call will keep of it.
        let foreseen =
            worker.bypass.rows() * self.grouping.kept_bytes.saturating_sub(KEPT_VALUE_BYTES);
        let foreseen = foreseen + worker.table.bytes_to_spill();
        if worker.run.should_spill(held, foreseen) { worker.spill(&self.grouping) } else { Ok(()) }
    }

    fn merge_on_disk(self: Arc<Self>, workers: Vec<Worker>, run: &Run) -> Result<Source<Batch>> {
        let spill_the_rest =
            |mut worker: Worker| worker.spill(&self.grouping).map(|()| worker.spilled);
        let spilled = run.map_in_parallel(workers, spill_the_rest)?;
        let shards = Spilled::shards(spilled.into_iter().flatten())?;
        let run = run.clone();
        Ok(source_of(shards, move |shard| shard.finish(&self, &run)))
    }

    /// Combines all tables into that of the last worker, on this thread.
    fn merge_into_last(&self, mut workers: Vec<Worker>) -> Result<Source<Batch>> {
        if !self.gains_by_spilling {
            Table::check_room_for_copies(workers.iter().map(|worker| &worker.table))?;
        }
        let mut table = workers.remove(workers.len() - 1).table;
        for worker in workers {
            let (states, _memory) = worker.table.save()?;
            table.combine(&states)?;
        }
        Ok(source_of(table.finish()?.split(self.batch_rows), |batch| Ok([Ok(batch)])))
    }

    /// Makes a partition of each shard, where its states and its bypassed rows meet in one table.
    fn merge_by_shard(
        self: Arc<Self>,
        workers: Vec<Worker>,
        sharding: Sharding,
        run: &Run,
    ) -> Result<Source<Batch>> {
        let saved_keys: Vec<usize> = (0..self.grouping.keys.len()).collect();
        let contributions = run.map_in_parallel(workers, |Worker { table, bypass, .. }| {
            let (saved, memory) = table.save()?;
            let states = Sharded::new(sharding.cut(saved, &saved_keys, run)?, memory);
            Ok(Contribution { states, bypassed_rows: bypass.finish(&self.grouping.keys)? })
        })?;
        let run = run.clone();
        Ok(source_of(0..sharding.count, move |shard| {
            let states = || contributions.iter().flat_map(|own| own.states.shard(shard));
            let rows = || contributions.iter().flat_map(|own| own.bypassed_rows.shard(shard));
            let most_groups = states().chain(rows()).map(|batch| batch.rows).sum();
            let expected_groups = if self.always_bypasses { 0 } else { most_groups };
            let mut table = Table::new(&self.grouping, expected_groups, &run)?;
            for batch in states() {
                run.check()?;
                table.combine(&batch)?;
            }
            for batch in rows() {
                run.check()?;
                table.accumulate(&self.grouping, &batch)?;
            }
            Ok(table.finish()?.split(self.batch_rows).map(Ok))
        }))
    }
}
