//! Rows of the input as the state of an aggregate. Saved, such a state is a list of structs.

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::take;

use super::sort_key::{SortKey, sorter};
use crate::data::{Batch, RowsByGroup, Type, list_array, list_parts, set_rows, struct_array};
use crate::{Error, Result};

/// Rows, each of which belongs to one of `group_count` groups.
pub(super) struct Grouped {
    pub rows: Batch,
    pub groups: Vec<u32>,
    pub group_count: usize,
}

impl Grouped {
    pub fn new(columns: Vec<ArrayRef>, groups: Vec<u32>, group_count: usize) -> Self {
        Self { rows: Batch::new(columns, groups.len()), groups, group_count }
    }

    /// The rows in the saved `states`. The rows of state `i` go to the group `groups[i]`.
    pub fn load(groups: &[u32], states: &[ArrayRef], group_count: usize) -> Self {
        let (offsets, elements) = list_parts(states[0].as_list());
        let mut repeated = Vec::with_capacity(elements.len());
        for (&group, length) in groups.iter().zip(offsets.lengths()) {
            repeated.extend(std::iter::repeat_n(group, length));
        }
        Self::new(elements.as_struct().columns().to_vec(), repeated, group_count)
    }

    /// A list for each group, of its rows.
    pub fn save(self) -> Result<Vec<ArrayRef>> {
        let (starts, members) = if self.group_count == 1 {
            (vec![0, self.rows.rows as u32], self.rows)
        } else {
            let RowsByGroup { starts, rows } = RowsByGroup::new(&self.groups, self.group_count);
            (starts, self.rows.take(&rows.into())?)
        };
        Ok(vec![list_array(offsets(&starts)?, struct_array(members.columns, None), None)])
    }

    pub fn take(&self, rows: Vec<u32>) -> Result<Self> {
        let groups = rows.iter().map(|&row| self.groups[row as usize]).collect();
        Ok(Self::new(self.rows.take(&rows.into())?.columns, groups, self.group_count))
    }

    /// Without the rows that are NULL in `nulls`.
    pub fn without(self, nulls: Option<NullBuffer>) -> Result<Self> {
        match nulls {
            Some(nulls) => self.take(set_rows(nulls.inner())),
            None => Ok(self),
        }
    }

    /// The first `limit` rows of each group, sorted by `keys`.
    pub fn top_k(&self, keys: &[SortKey], limit: usize) -> Result<RowsByGroup> {
        let sorter = sorter(&self.rows, keys)?;
        let mut top = RowsByGroup { starts: vec![0], rows: Vec::new() };
        let mut add_group = |rows: &[u32]| {
            top.rows.extend_from_slice(rows);
            top.starts.push(top.rows.len() as u32);
        };
        if limit == 1 {
            let mut firsts = vec![None; self.group_count];
            for (row, &group) in (0..).zip(&self.groups) {
                let first = firsts[group as usize].get_or_insert(row);
                if sorter.compare(row, *first).is_lt() {
                    *first = row;
                }
            }
            firsts.iter().for_each(|first| add_group(first.as_slice()));
        } else {
            let mut all = RowsByGroup::new(&self.groups, self.group_count);
            for group in 0..self.group_count {
                let range = all.range(group);
                let rows = &mut all.rows[range];
                if !rows.is_sorted_by(|&a, &b| sorter.compare(a, b).is_le()) {
                    sorter.sort(rows, limit);
                }
                add_group(&rows[..limit.min(rows.len())]);
            }
        }
        Ok(top)
    }
}

/// The rows in the saved `states` of a quantile or a DISTINCT aggregate, and the group of each.
pub(crate) fn saved_rows(states: &[ArrayRef]) -> (Vec<u32>, Batch) {
    let count = states[0].len();
    let Grouped { groups, rows, .. } =
        Grouped::load(&Vec::from_iter(0..count as u32), states, count);
    (groups, rows)
}

/// The rows where any of `columns` is NULL, if there are any.
pub(super) fn any_null<'a>(columns: impl IntoIterator<Item = &'a ArrayRef>) -> Option<NullBuffer> {
    let union = |nulls: Option<NullBuffer>, column: &ArrayRef| {
        NullBuffer::union(nulls.as_ref(), column.nulls())
    };
    columns.into_iter().fold(None, union).filter(|nulls| nulls.null_count() > 0)
}

/// The elements of all `lists`, end to end.
pub(super) fn list_elements(lists: &ArrayRef) -> ArrayRef {
    let (_offsets, elements) = list_parts(lists.as_list());
    elements
}

/// The value at the first row of each group, or NULL for a group with none.
pub(super) fn firsts(values: &ArrayRef, chosen: RowsByGroup) -> Result<ArrayRef> {
    let first = |&[start, end]: &[u32; 2]| (start < end).then(|| chosen.rows[start as usize]);
    let rows: UInt32Array = chosen.starts.array_windows().map(first).collect();
    Ok(take(values, &rows, None)?)
}

/// A list of the `values` at the rows of each group, or NULL for a group with none.
pub(super) fn lists(values: &ArrayRef, chosen: RowsByGroup) -> Result<ArrayRef> {
    let offsets = offsets(&chosen.starts)?;
    let nulls = offsets.lengths().map(|length| length > 0).collect();
    Ok(list_array(offsets, take(values, &UInt32Array::from(chosen.rows), None)?, Some(nulls)))
}

pub(super) fn offsets(starts: &[u32]) -> Result<OffsetBuffer<i32>> {
    check_list_length(starts.last().map_or(0, |&total| total as usize))?;
    Ok(OffsetBuffer::new(starts.iter().map(|&start| start as i32).collect()))
}

/// Fails if one array of lists cannot have this many `elements`.
pub(super) fn check_list_length(elements: usize) -> Result<()> {
    match i32::try_from(elements) {
        Ok(_) => Ok(()),
        Err(_) => Err(Error::limit("an aggregate cannot hold more than 2,147,483,647 values")),
    }
}

/// The group of each row, where the rows of group `g` are `starts[g]..starts[g + 1]`.
pub(super) fn groups_of(starts: &[u32]) -> Vec<u32> {
    let mut groups = Vec::new();
    (0..).zip(&starts[1..]).for_each(|(group, &end)| groups.resize(end as usize, group));
    groups
}

/// Rows with their groups, kept in the batches in which they came.
pub(super) struct RowBuffer {
    types: Vec<Type>,
    batches: Vec<Batch>,
    batch_bytes: usize,
    groups: Vec<u32>,
    pub group_count: usize,
}

impl RowBuffer {
    pub fn new(types: Vec<Type>) -> Self {
        Self { types, batches: Vec::new(), batch_bytes: 0, groups: Vec::new(), group_count: 0 }
    }

    pub fn len(&self) -> usize {
        self.groups.len()
    }

    pub fn push(&mut self, more: Grouped) {
        self.batch_bytes += self.batches.push_mut(more.rows.compact()).bytes();
        self.groups.extend(more.groups);
    }

    pub fn replace(&mut self, kept: Grouped) {
        self.batches = Vec::new();
        self.batch_bytes = 0;
        self.groups = Vec::new();
        self.push(kept);
    }

    pub fn all(&self) -> Result<Grouped> {
        let rows = Batch::concat(&self.batches, &self.types)?;
        Ok(Grouped { rows, groups: self.groups.clone(), group_count: self.group_count })
    }

    pub fn bytes(&self) -> usize {
        self.batch_bytes + self.groups.capacity() * size_of::<u32>()
    }
}
