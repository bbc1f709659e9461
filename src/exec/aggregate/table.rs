//! Groups, and the state of every aggregate for each.

use arrow::array::ArrayRef;

use super::coded_keys::CodedKeys;
use super::grouping::Grouping;
use crate::data::{Batch, GroupTable, room};
use crate::exec::spill::spillable;
use crate::functions::aggregate::{Accumulator, Aggregation};
use crate::pipeline::{Reservation, Run};
use crate::{Error, Result};

/// How many times its own size a growing state takes while it is finished.
const PEAK_OF_FINISHING: f64 = 2.5;

/// The same for one group that keeps every row: they are joined, put in order and made one value.
const PEAK_OF_FINISHING_ONE_GROUP: f64 = 4.0;

const COPIES_IN_SPILLING: usize = 3;

pub(crate) struct Table {
    pub groups: GroupTable,
    /// How many rows have been accumulated.
    pub rows: usize,
    coded_keys: CodedKeys,
    key_count: usize,
    group_bytes: usize,
    accumulators: Vec<Box<dyn Accumulator>>,
    /// For each accumulator, how many arrays it is saved as.
    saved_widths: Vec<usize>,
    memory: Reservation,
    memory_limit: usize,
}

impl Table {
    pub fn new(node: &Grouping, expected_groups: usize, run: &Run) -> Result<Self> {
        Self::of(node, expected_groups, run, |call, is_grouped| Ok(call.create(is_grouped)))
    }

    /// A table that will only be finished, and whose aggregates spill by themselves if they can.
    pub(super) fn spilling(node: &Grouping, run: &Run) -> Result<Self> {
        let sharers = node.calls.iter().filter(|call| call.spills_by_itself()).count().max(1);
        let most_bytes = run.spilling().piece_bytes() / (2 * sharers);
        Self::of(node, 0, run, |call, is_grouped| spillable(call, is_grouped, most_bytes, run))
    }

    fn of(
        node: &Grouping,
        expected_groups: usize,
        run: &Run,
        create: impl Fn(&Aggregation, bool) -> Result<Box<dyn Accumulator>>,
    ) -> Result<Self> {
        let mut accumulators = Vec::new();
        let mut saved_widths = Vec::new();
        for call in node.calls.iter() {
            let accumulator = create(&call.aggregation, !node.keys.is_empty())?;
            saved_widths.push(accumulator.save()?.len());
            accumulators.push(accumulator);
        }
        let mut table = Self {
            groups: GroupTable::expecting(&node.key_types, expected_groups),
            rows: 0,
            coded_keys: CodedKeys::default(),
            key_count: node.keys.len(),
            group_bytes: node.group_bytes,
            accumulators,
            saved_widths,
            memory: run.reserve("aggregate"),
            memory_limit: run.memory_limit(),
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
        let known = self.groups.len();
        let groups = self.coded_keys.insert(&Batch::new(keys.to_vec(), rows), &mut self.groups)?;
        // They are counted before they are made, since a histogram's may be large.
        self.memory.grow((self.groups.len() - known) * self.group_bytes)?;
        self.accumulators.iter_mut().for_each(|states| states.create(self.groups.len()));
        Ok(groups)
    }

    fn account(&mut self) -> Result<()> {
        let states = self.accumulators.iter().map(|states| states.bytes());
        self.memory.resize(self.groups.bytes() + states.sum::<usize>())
    }

    fn growing_bytes(&self) -> usize {
        let growing = self.accumulators.iter().filter(|states| states.grows_with_input());
        growing.map(|states| states.bytes()).sum()
    }

    /// What spilling it would take besides. Many groups go a slice at a time, but the state of one
    /// is copied whole: as it is saved, sharded and encoded.
    pub(super) fn bytes_to_spill(&self) -> usize {
        COPIES_IN_SPILLING * self.growing_bytes() / self.groups.len().max(1)
    }

    /// A state that grows with its input is copied as it is finished. Spilling leaves room
    /// for that, but cannot split one group's. The `tables` are to become one.
    pub(super) fn check_room_for_copies<'a>(
        tables: impl IntoIterator<Item = &'a Self>,
    ) -> Result<()> {
        let mut bytes = 0;
        for table in tables {
            bytes += table.growing_bytes();
            let is_one_value =
                table.groups.len() == 1 && table.accumulators.iter().any(|it| it.keeps_every_row());
            let factor = if is_one_value { PEAK_OF_FINISHING_ONE_GROUP } else { PEAK_OF_FINISHING };
            let peak = bytes as f64 * factor;
            if bytes > room::ALWAYS_ALLOWED_BYTES && peak > table.memory_limit as f64 {
                return Err(Error::out_of_memory("aggregate", table.memory_limit));
            }
        }
        Ok(())
    }

    pub fn accumulate(&mut self, node: &Grouping, batch: &Batch) -> Result<()> {
        let groups = self.groups_of(&batch.project(&node.keys).columns, batch.rows)?;
        for (call, accumulator) in node.calls.iter().zip(&mut self.accumulators) {
            let (groups, args) = call.operands(&groups, batch)?;
            accumulator.accumulate(&groups, &args)?;
        }
        self.rows += batch.rows;
        self.account()
    }

    /// Adds some rows of what another table saved.
    pub fn combine(&mut self, saved: &Batch) -> Result<()> {
        self.merge(saved, |accumulator, groups, states| accumulator.combine(groups, states))
    }

    /// Undoes a [`combine`](Self::combine). The groups stay.
    pub fn deduct(&mut self, saved: &Batch) -> Result<()> {
        self.merge(saved, |accumulator, groups, states| accumulator.deduct(groups, states))
    }

    fn merge(
        &mut self,
        saved: &Batch,
        merge: fn(&mut dyn Accumulator, &[u32], &[ArrayRef]) -> Result<()>,
    ) -> Result<()> {
        let (keys, mut rest) = saved.columns.split_at(self.key_count);
        let groups = self.groups_of(keys, saved.rows)?;
        for (accumulator, width) in self.accumulators.iter_mut().zip(&self.saved_widths) {
            let states;
            (states, rest) = rest.split_at(*width);
            merge(accumulator.as_mut(), &groups, states)?;
        }
        self.account()
    }

    /// A row for each group: its keys, and then the states of each aggregate.
    pub fn save(self) -> Result<(Batch, Reservation)> {
        let rows = self.groups.len();
        let mut columns = self.groups.into_keys()?;
        for accumulator in self.accumulators {
            columns.extend(accumulator.save()?);
        }
        Ok((Batch::new(columns, rows), self.memory))
    }

    /// As [`save`](Self::save), and the table stays usable.
    pub fn snapshot(&self) -> Result<Batch> {
        self.keys_with(|accumulator| accumulator.save())
    }

    /// As [`finish`](Self::finish), and the table stays usable.
    pub fn export(&self) -> Result<Batch> {
        self.keys_with(|accumulator| Ok(vec![accumulator.export()?]))
    }

    fn keys_with(&self, read: fn(&dyn Accumulator) -> Result<Vec<ArrayRef>>) -> Result<Batch> {
        let mut columns = self.groups.keys()?;
        for accumulator in &self.accumulators {
            columns.extend(read(accumulator.as_ref())?);
        }
        Ok(Batch::new(columns, self.groups.len()))
    }

    /// A row for each group: its keys, and then the result of each aggregate.
    pub fn finish(self) -> Result<Batch> {
        Self::check_room_for_copies([&self])?;
        let rows = self.groups.len();
        let mut columns = self.groups.into_keys()?;
        for accumulator in self.accumulators {
            columns.push(room::calling("aggregate", self.memory_limit, || accumulator.finish())?);
        }
        Ok(Batch::new(columns, rows))
    }
}
