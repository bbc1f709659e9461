//! The standing aggregate: for each group that a change touches, it takes back the old row and
//! gives the new one.
//!
//! Groups are numbered as in a batch query, and a `tracker` for each call keeps their results. Once
//! most groups are empty, the others are saved and loaded again, which frees them.
//!
//! Each aggregate has a `tracker`, by a `choice` of `direct`, `float_sum`, `ranked` over a `bag` of
//! rows, or else `summarised`, with `distinct` around any. `cells` has the row that each group last
//! gave. `widening` carries saved states over to other types.

mod bag;
mod cells;
mod choice;
mod direct;
mod distinct;
mod float_sum;
mod ranked;
mod summarised;
mod tracker;
mod widening;

use arrow::array::{Array, ArrayRef, UInt32Array, make_comparator};
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use arrow::compute::kernels::cmp::distinct;

use self::cells::Cells;
use self::choice::tracker;
use self::tracker::{Rows, Tracker};
pub(super) use self::widening::{CallName, Widening, columns_of};
use super::operator::{Message, Operator, Tables, column_of_numbers, table_of_numbers};
use super::saved::count_again;
use crate::Result;
use crate::data::{Batch, Change, GroupTable, RowCodec, Type, set_rows};
use crate::exec::{Call, Grouping};
use crate::pipeline::Run;

/// Fewer empty groups are not worth freeing.
const FEWEST_FREED: usize = if cfg!(debug_assertions) { 2 } else { 4096 };

/// A micro-batch that has a row for one group in so many visits the groups in the order of their
/// numbers, so that their states are read from memory in one sweep.
const SWEEP_SPARSITY: usize = 8;

/// A micro-batch of fewer rows gains nothing by a sweep, or by a thread for each call.
const LARGE_BATCH: usize = if cfg!(debug_assertions) { 64 } else { 8192 };

/// In the place of the first row of a group that has none in this micro-batch.
const UNTOUCHED: u32 = u32::MAX;

pub(super) struct StandingAggregate {
    grouping: Grouping,
    names: Vec<CallName>,
    trackers: Vec<Box<dyn Tracker>>,
    table: GroupTable,
    /// The rows of each group. With no keys, the one group has one more, and so is never empty.
    sizes: Vec<i64>,
    filled: usize,
    /// The keys as they were given out, if equal ones can differ, as 0.0 and −0.0 do.
    spellings: Option<Cells>,
    /// Room for the first row of each group in a micro-batch. Between two, all are [`UNTOUCHED`].
    first_rows: Vec<u32>,
    rows_seen: i64,
}

/// The groups that have rows in a micro-batch.
struct Touched {
    groups: Vec<u32>,
    first_rows: Vec<u32>,
}

/// The results of one call for the touched groups, before and after a micro-batch.
struct Results {
    old: ArrayRef,
    new: ArrayRef,
    has_changed: BooleanBuffer,
}

impl StandingAggregate {
    /// `names` are those of the calls, whose input `retracts` or not.
    pub fn new(grouping: Grouping, names: Vec<CallName>, retracts: bool) -> Result<Self> {
        let calls = names.iter().zip(grouping.calls.iter());
        let trackers = calls.map(|(name, call)| tracker(name.0, &call.aggregation, retracts));
        let trackers = trackers.collect::<Result<_>>()?;
        let types = &grouping.key_types;
        let spellings = (!types.iter().all(Type::has_one_spelling)).then(|| RowCodec::new(types));
        Ok(Self {
            table: GroupTable::new(types),
            spellings: spellings.transpose()?.map(Cells::new),
            grouping,
            names,
            trackers,
            sizes: Vec::new(),
            filled: 0,
            first_rows: Vec::new(),
            rows_seen: 0,
        })
    }

    /// The group of each row, with room made for the new ones.
    fn groups_of(&mut self, keys: &Batch) -> Result<Vec<u32>> {
        let groups = self.table.insert(&keys.columns, keys.rows)?;
        self.sizes.resize(self.table.len(), 0);
        self.first_rows.resize(self.table.len(), UNTOUCHED);
        self.trackers.iter_mut().for_each(|tracker| tracker.grow(self.sizes.len()));
        Ok(groups)
    }

    /// `groups` has that of each row.
    fn touched(&mut self, groups: &[u32]) -> Touched {
        let first_rows = &mut self.first_rows;
        for (row, &group) in groups.iter().enumerate().rev() {
            first_rows[group as usize] = row as u32;
        }
        let is_sweep =
            groups.len() >= LARGE_BATCH && groups.len() * SWEEP_SPARSITY >= first_rows.len();
        let groups = if is_sweep {
            let is_touched = |group: usize| first_rows[group] != UNTOUCHED;
            set_rows(&BooleanBuffer::collect_bool(first_rows.len(), is_touched))
        } else {
            let is_first = |row: usize| first_rows[groups[row] as usize] == row as u32;
            let firsts = BooleanBuffer::collect_bool(groups.len(), is_first);
            firsts.set_indices().map(|row| groups[row]).collect()
        };
        let take = |&group: &u32| std::mem::replace(&mut first_rows[group as usize], UNTOUCHED);
        Touched { first_rows: groups.iter().map(take).collect(), groups }
    }

    fn exist(&self, groups: &[u32]) -> BooleanBuffer {
        BooleanBuffer::collect_bool(groups.len(), |place| self.sizes[groups[place] as usize] > 0)
    }

    /// `keys` are those of `groups`, and count only for the ones that did not exist.
    fn spelled(&mut self, keys: Batch, groups: &[u32], existed: &BooleanBuffer) -> Result<Batch> {
        let Some(spellings) = &mut self.spellings else { return Ok(keys) };
        let is_new = !existed;
        spellings.set(
            &Vec::from_iter(is_new.set_indices().map(|place| groups[place])),
            &keys.filter(&is_new)?,
        )?;
        spellings.get(groups)
    }

    /// `groups` has that of each row of `change`. Gives the results of each call for the `touched`.
    fn apply(
        &mut self,
        change: &Change,
        groups: &[u32],
        touched: &[u32],
        run: &Run,
    ) -> Result<Vec<Results>> {
        let (added, removed) = groups.split_at(change.added.rows);
        added.iter().for_each(|&group| self.sizes[group as usize] += 1);
        removed.iter().for_each(|&group| self.sizes[group as usize] -= 1);
        let placed = change.map(|rows| {
            let mut rows = rows.clone();
            let first = self.rows_seen;
            self.rows_seen += rows.rows as i64;
            rows.columns.extend(
                self.grouping.reads_order.then(|| column_of_numbers(first..self.rows_seen)),
            );
            Ok(rows)
        })?;
        let update = |(call, tracker): (&Call, &mut Box<dyn Tracker>)| {
            let rows = |groups, rows| {
                call.operands(groups, rows).map(|(groups, args)| Rows { groups, args })
            };
            let old = tracker.results(touched)?;
            tracker.apply(&rows(added, &placed.added)?, &rows(removed, &placed.removed)?)?;
            let new = tracker.results(touched)?;
            Ok(Results { has_changed: differences(&old, &new)?, old, new })
        };
        let calls = self.grouping.calls.iter().zip(&mut self.trackers);
        if touched.len() >= LARGE_BATCH && calls.len() > 1 {
            run.map_in_parallel(calls, update)
        } else {
            calls.map(update).collect()
        }
    }

    fn free_empty_groups(&mut self, run: &Run) -> Result<()> {
        if self.sizes.len() - self.filled <= self.filled.max(FEWEST_FREED) {
            return Ok(());
        }
        let mut tables = Vec::new();
        self.save(&mut tables)?;
        self.load(&mut Tables::new(tables), run)
    }
}

/// The rows in which `old` and `new` are not the same, bit for bit.
fn differences(old: &ArrayRef, new: &ArrayRef) -> Result<BooleanBuffer> {
    if !old.data_type().is_nested() {
        return Ok(distinct(old, new)?.values().clone());
    }
    let compare = make_comparator(old, new, SortOptions::default())?;
    Ok(BooleanBuffer::collect_bool(old.len(), |row| compare(row, row).is_ne()))
}

impl Operator for StandingAggregate {
    fn step(&mut self, inputs: &[Message], run: &Run) -> Result<Change> {
        let change = &inputs[0].change;
        let Grouping { keys, key_types, .. } = &self.grouping;
        let is_first_without_keys = keys.is_empty() && self.sizes.is_empty();
        let mut keys = vec![change.added.project(keys), change.removed.project(keys)];
        keys.extend(is_first_without_keys.then(Batch::unit));
        keys.retain(|keys| keys.rows > 0);
        let keys = Batch::concat(&keys, key_types)?;
        let groups = self.groups_of(&keys)?;
        let Touched { groups: touched, first_rows } = self.touched(&groups);

        let existed = self.exist(&touched);
        let groups = &groups[..change.added.rows + change.removed.rows];
        let results = self.apply(change, groups, &touched, run)?;
        if is_first_without_keys {
            self.sizes[0] += 1;
        }
        let exists = self.exist(&touched);
        self.filled = self.filled + exists.count_set_bits() - existed.count_set_bits();

        let mut has_changed = &existed ^ &exists;
        for call in &results {
            has_changed = &has_changed | &call.has_changed;
        }
        let (old, new) = results.into_iter().map(|call| (call.old, call.new)).unzip();
        let keys = self.spelled(keys.take(&first_rows.into())?, &touched, &existed)?;
        let rows = |results: Vec<ArrayRef>, are_there: &BooleanBuffer| {
            Batch::new([keys.columns.clone(), results].concat(), keys.rows)
                .filter(&(are_there & &has_changed))
        };
        let change = Change { added: rows(new, &exists)?, removed: rows(old, &existed)? };
        self.free_empty_groups(run).map(|()| change)
    }

    fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        let groups = Vec::from_iter(
            (0..self.sizes.len() as u32).filter(|&group| self.sizes[group as usize] > 0),
        );
        tables.push(match &self.spellings {
            Some(spellings) => spellings.get(&groups)?,
            None => Batch::new(self.table.keys()?, self.table.len())
                .take(&UInt32Array::from(groups.clone()))?,
        });
        tables.push(table_of_numbers(groups.iter().map(|&group| self.sizes[group as usize])));
        tables.push(table_of_numbers([self.rows_seen]));
        for tracker in &self.trackers {
            let mut own = Vec::new();
            tracker.save(&groups, &mut own)?;
            tables.push(table_of_numbers([own.len() as i64]));
            tables.extend(own);
        }
        Ok(())
    }

    fn load(&mut self, tables: &mut Tables, _: &Run) -> Result<()> {
        let keys = tables.take_rows(0)?;
        let sizes = tables.numbers()?;
        self.table = GroupTable::new(&self.grouping.key_types);
        let groups = self.table.insert(&keys.columns, keys.rows)?;
        if self.table.len() < groups.len() {
            return Err(count_again("groups that were apart have become one".to_owned()));
        }
        self.sizes = vec![0; groups.len()];
        self.first_rows = vec![UNTOUCHED; groups.len()];
        groups.iter().zip(sizes).for_each(|(&group, size)| self.sizes[group as usize] = size);
        self.filled = groups.len();
        self.rows_seen = tables.number()?;
        self.spellings.iter_mut().try_for_each(|spellings| spellings.replace(&groups, &keys))?;
        let retypings = std::mem::take(&mut tables.retypings);
        for (number, tracker) in self.trackers.iter_mut().enumerate() {
            let count = if tables.is_format_1 { 0 } else { tables.number()? };
            let call = &self.grouping.calls[number].aggregation;
            match Widening::new(self.names[number], call, retypings.get(1 + number)) {
                Some(widening) if widening.was_empty() => {
                    (0..count).try_for_each(|_| tables.take().map(drop))?;
                    tracker.grow(groups.len());
                }
                widening => tracker.load(&groups, tables, widening.as_ref())?,
            }
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        let states: usize = self.trackers.iter().map(|tracker| tracker.bytes()).sum();
        states
            + self.table.bytes()
            + size_of_val(&self.sizes[..])
            + self.spellings.as_ref().map_or(0, Cells::bytes)
    }
}
