//! GROUP BY in two phases.
//!
//! Each worker accumulates its batches into a table of its own. The tables are then saved as
//! arrays and cut into shards by the hash of their keys; each shard is a partition, where the
//! saved states are combined and finished. Memory grows with the groups, not with the rows.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};

use super::sort::RowCounter;
use super::{Compiler, Stream, wanting};
use crate::data::{Batch, GroupTable, RowsByGroup, Type, hash_rows, set_rows};
use crate::functions::aggregate::{Accumulator, Aggregation};
use crate::pipeline::{Blocking, Position, Reservation, Run, Source, source_of};
use crate::plan::{ColumnSet, Computed, Evaluator, Expr, ExprKind, Layout, Plan};
use crate::{Error, Result};

/// More shards than workers, so that the second phase ends evenly.
const SHARDS_PER_WORKER: usize = 4;

impl Compiler {
    pub(super) fn aggregate(
        &mut self,
        input: &Plan,
        keys: &[Computed],
        aggregates: &[Computed],
    ) -> Result<Stream> {
        let all = || keys.iter().chain(aggregates);
        let input =
            self.compile(input, &wanting(&ColumnSet::default(), all().map(|(_, expr)| expr)))?;
        let node = Aggregate {
            keys: self.evaluators(keys.iter().map(|(_, key)| key), &input.layout)?,
            key_types: keys.iter().map(|(column, _)| column.ty.clone()).collect(),
            calls: aggregates
                .iter()
                .map(|(_, call)| self.call(call, &input.layout))
                .collect::<Result<_>>()?,
            batch_rows: self.batch_rows,
        };
        let layout = Layout::new(all().map(|(column, _)| column.clone()).collect());
        Ok(Stream { batches: input.batches.blocking(node), layout })
    }

    fn call(&self, expr: &Expr, layout: &Layout) -> Result<Call> {
        let ExprKind::Aggregate(call) = &expr.kind else {
            return Err(Error::internal(format!("`{expr}` is no aggregate")));
        };
        let aggregation = call.aggregation(&expr.args, &expr.ty);
        let (values, keys, filter) = call.split(&expr.args);
        let reads_order = aggregation.reads_order();
        let args = &expr.args[..values.len() + if reads_order { keys.len() } else { 0 }];
        let inputs = Layout::read_by(args);
        Ok(Call {
            aggregation,
            reads_order,
            filter: self.evaluators(filter, layout)?.pop(),
            inputs: layout.positions(&inputs.columns)?,
            args: self.evaluators(args, &inputs)?,
        })
    }
}

/// One aggregate of the select list.
struct Call {
    aggregation: Aggregation,
    reads_order: bool,
    filter: Option<Evaluator>,
    /// The columns that `args` read.
    inputs: Vec<usize>,
    /// The arguments, and then the ORDER BY keys if they matter.
    args: Vec<Evaluator>,
}

impl Call {
    fn accumulate(
        &self,
        accumulator: &mut dyn Accumulator,
        groups: &[u32],
        batch: &Batch,
        places: Option<&ArrayRef>,
    ) -> Result<()> {
        let (mut inputs, mut groups) = (batch.project(&self.inputs), Cow::Borrowed(groups));
        inputs.columns.extend(places.filter(|_| self.reads_order).cloned());
        if let Some(filter) = &self.filter {
            let rows = set_rows(&filter.test(batch)?);
            groups = rows.iter().map(|&row| groups[row as usize]).collect();
            inputs = inputs.take(&rows.into())?;
        }
        let places = inputs.columns.pop_if(|_| self.reads_order);
        let mut args = Evaluator::arrays(&self.args, &inputs)?;
        args.extend(places);
        accumulator.accumulate(&groups, &args)
    }
}

struct Aggregate {
    keys: Vec<Evaluator>,
    key_types: Vec<Type>,
    calls: Vec<Call>,
    batch_rows: usize,
}

/// Groups, and the state of every aggregate for each.
struct Table {
    groups: GroupTable,
    accumulators: Vec<Box<dyn Accumulator>>,
    counter: RowCounter,
    memory: Reservation,
}

/// A [`Table`] as arrays, with a row for each group.
struct Saved {
    keys: Batch,
    states: Vec<Batch>,
}

impl Saved {
    fn take(&self, rows: &[u32]) -> Result<Self> {
        let rows = UInt32Array::from(rows.to_vec());
        let states = self.states.iter().map(|states| states.take(&rows)).collect::<Result<_>>()?;
        Ok(Self { keys: self.keys.take(&rows)?, states })
    }

    fn shards(&self, count: usize) -> Result<RowsByGroup> {
        let hashes = hash_rows(&self.keys.columns, self.keys.rows)?;
        let shards: Vec<u32> = hashes.into_iter().map(|hash| hash as u32 % count as u32).collect();
        Ok(RowsByGroup::new(&shards, count))
    }
}

impl Table {
    /// The group of each row, with states made for the new ones.
    fn groups_of(&mut self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let groups = self.groups.insert(keys, rows)?;
        self.accumulators.iter_mut().for_each(|accumulator| accumulator.create(self.groups.len()));
        Ok(groups)
    }

    fn account(&mut self) -> Result<()> {
        self.memory.resize(
            self.groups.bytes() + self.accumulators.iter().map(|a| a.bytes()).sum::<usize>(),
        )
    }

    fn combine(&mut self, part: &Saved) -> Result<()> {
        let groups = self.groups_of(&part.keys.columns, part.keys.rows)?;
        for (accumulator, states) in self.accumulators.iter_mut().zip(&part.states) {
            accumulator.combine(&groups, &states.columns)?;
        }
        self.account()
    }

    fn save(self) -> Result<(Saved, Reservation)> {
        let rows = self.groups.len();
        let states = self
            .accumulators
            .into_iter()
            .map(|accumulator| Ok(Batch::new(accumulator.save()?, rows)));
        let saved = Saved {
            states: states.collect::<Result<_>>()?,
            keys: Batch::new(self.groups.into_keys()?, rows),
        };
        Ok((saved, self.memory))
    }

    fn finish(self) -> Result<Batch> {
        let rows = self.groups.len();
        let mut columns = self.groups.into_keys()?;
        for accumulator in self.accumulators {
            columns.push(accumulator.finish()?);
        }
        Ok(Batch::new(columns, rows))
    }
}

impl Blocking<Batch> for Aggregate {
    type State = Table;
    type Output = Batch;

    fn start(&self, run: &Run) -> Result<Table> {
        let accumulators =
            self.calls.iter().map(|call| call.aggregation.create(!self.keys.is_empty())).collect();
        let mut table = Table {
            groups: GroupTable::new(&self.key_types),
            accumulators,
            counter: RowCounter::default(),
            memory: run.reserve("aggregate"),
        };
        if self.keys.is_empty() {
            // The one group exists even if no row comes.
            table.groups_of(&[], 1)?;
        }
        Ok(table)
    }

    fn push(&self, table: &mut Table, batch: Batch, position: Position) -> Result<()> {
        let groups = table.groups_of(&Evaluator::arrays(&self.keys, &batch)?, batch.rows)?;
        let reads_order = self.calls.iter().any(|call| call.reads_order);
        let places = reads_order.then(|| table.counter.number(batch.rows, position));
        for (call, accumulator) in self.calls.iter().zip(&mut table.accumulators) {
            call.accumulate(accumulator.as_mut(), &groups, &batch, places.as_ref())?;
        }
        table.account()
    }

    fn merge(self: Arc<Self>, mut tables: Vec<Table>, run: &Run) -> Result<Source<Batch>> {
        tables.sort_by_key(|table| table.groups.len());
        let (mut largest, batch_rows) = (tables.remove(tables.len() - 1), self.batch_rows);
        if tables.iter().map(|table| table.groups.len()).sum::<usize>() <= batch_rows {
            // Too few to be worth sharding.
            tables.into_iter().try_for_each(|table| largest.combine(&table.save()?.0))?;
            return Ok(source_of(largest.finish()?.split(batch_rows), |batch| Ok([Ok(batch)])));
        }
        tables.push(largest);
        let shard_count = run.threads * SHARDS_PER_WORKER;
        let parts = run.map_in_parallel(tables, |table| {
            let (saved, memory) = table.save()?;
            Ok((saved.shards(shard_count)?, saved, memory))
        })?;
        let run = run.clone();
        Ok(source_of(0..shard_count, move |shard| {
            let mut table = self.start(&run)?;
            for (shards, saved, _) in &parts {
                for rows in shards.rows[shards.range(shard)].chunks(batch_rows) {
                    run.check()?;
                    table.combine(&saved.take(rows)?)?;
                }
            }
            Ok(table.finish()?.split(batch_rows).map(Ok))
        }))
    }
}
