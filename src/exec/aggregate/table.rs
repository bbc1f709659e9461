//! Groups, and the state of every aggregate for each.

use std::borrow::Cow;

use arrow::array::ArrayRef;

use super::Aggregate;
use crate::Result;
use crate::data::{Batch, GroupTable, set_rows};
use crate::functions::aggregate::{Accumulator, Aggregation};
use crate::pipeline::{Reservation, Run};
use crate::plan::Evaluator;

/// One aggregate of the select list.
pub(super) struct Call {
    pub aggregation: Aggregation,
    pub reads_order: bool,
    pub filter: Option<Evaluator>,
    /// The columns that `args` read.
    pub inputs: Vec<usize>,
    /// The arguments, and then the ORDER BY keys if they matter.
    pub args: Vec<Evaluator>,
}

impl Call {
    fn accumulate(
        &self,
        accumulator: &mut dyn Accumulator,
        groups: &[u32],
        batch: &Batch,
    ) -> Result<()> {
        let (mut inputs, mut groups) = (batch.project(&self.inputs), Cow::Borrowed(groups));
        inputs.columns.extend(batch.columns.last().filter(|_| self.reads_order).cloned());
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

pub(super) struct Table {
    pub groups: GroupTable,
    /// How many rows it has accumulated.
    pub rows: usize,
    key_count: usize,
    /// Each with the number of arrays that it is saved as.
    accumulators: Vec<(Box<dyn Accumulator>, usize)>,
    memory: Reservation,
}

impl Table {
    pub fn new(node: &Aggregate, expected_groups: usize, run: &Run) -> Result<Self> {
        let create = |call: &Call| {
            let accumulator = call.aggregation.create(!node.keys.is_empty());
            accumulator.save().map(|arrays| (accumulator, arrays.len()))
        };
        let mut table = Self {
            groups: GroupTable::expecting(&node.key_types, expected_groups),
            rows: 0,
            key_count: node.keys.len(),
            accumulators: node.calls.iter().map(create).collect::<Result<_>>()?,
            memory: run.reserve("aggregate"),
        };
        if node.keys.is_empty() {
            // The one group exists even if no row comes.
            table.groups_of(&[], 1)?;
        }
        Ok(table)
    }

    pub fn bytes(&self) -> usize {
        self.memory.bytes()
    }

    /// The group of each row, with states made for the new ones.
    fn groups_of(&mut self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let groups = self.groups.insert(keys, rows)?;
        self.accumulators.iter_mut().for_each(|(states, _)| states.create(self.groups.len()));
        Ok(groups)
    }

    fn account(&mut self) -> Result<()> {
        let states = self.accumulators.iter().map(|(states, _)| states.bytes());
        self.memory.resize(self.groups.bytes() + states.sum::<usize>())
    }

    pub fn accumulate(&mut self, node: &Aggregate, batch: &Batch) -> Result<()> {
        let groups = self.groups_of(&batch.project(&node.keys).columns, batch.rows)?;
        for (call, (accumulator, _)) in node.calls.iter().zip(&mut self.accumulators) {
            call.accumulate(accumulator.as_mut(), &groups, batch)?;
        }
        self.rows += batch.rows;
        self.account()
    }

    /// Adds some rows of what another table saved.
    pub fn combine(&mut self, saved: &Batch) -> Result<()> {
        let (keys, mut rest) = saved.columns.split_at(self.key_count);
        let groups = self.groups_of(keys, saved.rows)?;
        for (accumulator, width) in &mut self.accumulators {
            let states;
            (states, rest) = rest.split_at(*width);
            accumulator.combine(&groups, states)?;
        }
        self.account()
    }

    /// A row for each group: its keys, and then the states of each aggregate.
    pub fn save(self) -> Result<(Batch, Reservation)> {
        let (rows, mut columns) = (self.groups.len(), self.groups.into_keys()?);
        for (accumulator, _) in self.accumulators {
            columns.extend(accumulator.save()?);
        }
        Ok((Batch::new(columns, rows), self.memory))
    }

    /// A row for each group: its keys, and then the result of each aggregate.
    pub fn finish(self) -> Result<Batch> {
        let (rows, mut columns) = (self.groups.len(), self.groups.into_keys()?);
        for (accumulator, _) in self.accumulators {
            columns.push(accumulator.finish()?);
        }
        Ok(Batch::new(columns, rows))
    }
}
