//! Aggregates whose state is rows of their input. Saved, such a state is a list of structs.

use arrow::array::{ArrayRef, AsArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;

use super::Accumulator;
use crate::data::{
    Batch, RowsByGroup, SortOrder, Sorter, Type, list_array, list_parts, struct_array,
};
use crate::{Error, Result};

/// How many rows beyond those worth keeping may pile up before they are dropped.
const SLACK_ROWS: usize = if cfg!(debug_assertions) { 4 } else { 1 << 15 };

/// A list for each group, of its rows of `columns`.
pub(super) fn save_rows(
    groups: &[u32],
    group_count: usize,
    columns: Batch,
) -> Result<Vec<ArrayRef>> {
    let Ok(rows) = i32::try_from(columns.rows) else {
        return Err(Error::limit("an aggregate cannot hold more than 2,147,483,647 values"));
    };
    let (offsets, members) = if group_count == 1 {
        (vec![0, rows], columns)
    } else {
        let RowsByGroup { starts, rows } = RowsByGroup::new(groups, group_count);
        (starts.iter().map(|&start| start as i32).collect(), columns.take(&rows.into())?)
    };
    Ok(vec![list_array(
        OffsetBuffer::new(offsets.into()),
        struct_array(members.columns, None),
        None,
    )])
}

/// The rows in the saved `states`, and the group that each is to join.
pub(super) fn saved_rows(groups: &[u32], states: &[ArrayRef]) -> (Vec<u32>, Vec<ArrayRef>) {
    let (offsets, elements) = list_parts(states[0].as_list());
    let repeated =
        groups.iter().zip(offsets.lengths()).flat_map(|(&group, n)| std::iter::repeat_n(group, n));
    (repeated.collect(), elements.as_struct().columns().to_vec())
}

/// Keeps the row of each group that sorts first, and gives its first column.
pub(super) struct Gather {
    types: Vec<Type>,
    /// Positions among the arguments.
    order: Vec<(usize, SortOrder)>,
    batches: Vec<Batch>,
    groups: Vec<u32>,
    group_count: usize,
    bytes: usize,
}

impl Gather {
    pub fn first_by(types: &[Type], order: Vec<(usize, SortOrder)>) -> Self {
        Self {
            types: types.to_vec(),
            order,
            batches: Vec::new(),
            groups: Vec::new(),
            group_count: 0,
            bytes: 0,
        }
    }

    /// All rows held, and the first of each group.
    fn firsts(&self) -> Result<(Batch, Vec<Option<u32>>)> {
        let all = Batch::concat(&self.batches, &self.types)?;
        let sorter =
            Sorter::new(self.order.iter().map(|&(column, order)| (&all.columns[column], order)))?;
        let mut firsts = vec![None; self.group_count];
        for (row, &group) in (0..).zip(&self.groups) {
            let first = firsts[group as usize].get_or_insert(row);
            if sorter.compare(row, *first).is_lt() {
                *first = row;
            }
        }
        Ok((all, firsts))
    }

    fn trimmed(&self) -> Result<(Vec<u32>, Batch)> {
        let (all, firsts) = self.firsts()?;
        let rows: Vec<u32> = firsts.into_iter().flatten().collect();
        let groups = rows.iter().map(|&row| self.groups[row as usize]).collect();
        Ok((groups, all.take(&rows.into())?.compact()))
    }
}

impl Accumulator for Gather {
    fn create(&mut self, groups: usize) {
        self.group_count = groups;
    }

    fn accumulate(&mut self, groups: &[u32], args: &[ArrayRef]) -> Result<()> {
        let batch = Batch::new(args.to_vec(), groups.len()).compact();
        self.bytes += batch.bytes();
        self.batches.push(batch);
        self.groups.extend_from_slice(groups);
        if self.groups.len() > 2 * self.group_count + SLACK_ROWS {
            let (groups, kept) = self.trimmed()?;
            (self.groups, self.bytes, self.batches) = (groups, kept.bytes(), vec![kept]);
        }
        Ok(())
    }

    fn combine(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        let (groups, args) = saved_rows(groups, states);
        self.accumulate(&groups, &args)
    }

    fn save(&self) -> Result<Vec<ArrayRef>> {
        let (groups, kept) = self.trimmed()?;
        save_rows(&groups, self.group_count, kept)
    }

    fn export(&self) -> Result<ArrayRef> {
        let (all, firsts) = self.firsts()?;
        Ok(take(&all.columns[0], &UInt32Array::from(firsts), None)?)
    }

    fn bytes(&self) -> usize {
        self.bytes + self.groups.capacity() * size_of::<u32>()
    }
}
