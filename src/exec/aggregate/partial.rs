//! The first phase of an aggregate alone, for a task whose states are combined by another.

use super::{Grouping, Table};
use crate::Result;
use crate::data::Batch;
use crate::exec::places::RowCounter;
use crate::exec::{Compiler, wanting};
use crate::pipeline::{Pipeline, Position, Run, partition};
use crate::plan::{ColumnSet, Computed, Plan};

impl Compiler {
    /// Batches of keys and saved states. A table that grows too large is given as it is and started
    /// afresh, so a key may come more than once. The rows of a later `task` count as later.
    pub(crate) fn accumulated(
        &mut self,
        input: &Plan,
        keys: &[Computed],
        aggregates: &[Computed],
        task: usize,
    ) -> Result<Pipeline<Batch>> {
        let read = keys.iter().chain(aggregates).map(|(_, expr)| expr);
        let input = self.compile(input, &wanting(&ColumnSet::default(), read))?;
        let (grouping, exprs) = Grouping::new(keys, aggregates, &self.environment)?;
        let batch_rows = self.batch_rows;
        let tables = self.computing(&input, &exprs)?.above(move |input, run| {
            let partitions = input.open(run)?;
            let grouping = grouping.clone();
            let run = run.clone();
            let open = move || {
                let batches = Box::new(partitions.flat_map(|open| open()).enumerate());
                let counter = RowCounter::default();
                let mut tables = Tables { batches: Some(batches), grouping, counter, task, run };
                Ok(std::iter::from_fn(move || tables.next().transpose()))
            };
            Ok(Box::new(std::iter::once(partition(open))))
        });
        Ok(tables.expand(move |saved: Batch| Ok(saved.split(batch_rows).map(Ok))))
    }
}

struct Tables {
    /// The input batches with their numbers. `None` once they have ended.
    batches: Option<Box<dyn Iterator<Item = (usize, Result<Batch>)>>>,
    grouping: Grouping,
    counter: RowCounter,
    task: usize,
    run: Run,
}

impl Tables {
    /// Accumulates until the input ends or memory runs short, and gives the saved table.
    fn next(&mut self) -> Result<Option<Batch>> {
        let Some(mut batches) = self.batches.take() else { return Ok(None) };
        let mut table = Table::new(&self.grouping, 0, &self.run)?;
        while let Some((element, batch)) = batches.next() {
            let mut batch = self.run.check().and(batch)?;
            if self.grouping.reads_order {
                let position = Position { partition: self.task, element };
                batch.columns.push(self.counter.number(batch.rows, position));
            }
            table.accumulate(&self.grouping, &batch)?;
            if self.run.should_spill(table.bytes(), 0) {
                self.batches = Some(batches);
                break;
            }
        }
        table.save().map(|(saved, _)| Some(saved))
    }
}
