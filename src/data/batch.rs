//! Rows in columns: what flows through a SQL pipeline.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, StructArray, UInt32Array, new_empty_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::{FilterBuilder, concat, take};

use super::types::{list_item, struct_members};
use super::{Physical, Type, vectorised};
use crate::{Error, Result};

/// Columns of equal length. Their names and logical types are in the plan.
#[derive(Clone, Debug)]
pub(crate) struct Batch {
    pub columns: Vec<ArrayRef>,
    /// A field of its own, because a batch may have no columns, as under `count(*)`.
    pub rows: usize,
}

impl Batch {
    pub fn new(columns: Vec<ArrayRef>, rows: usize) -> Self {
        debug_assert!(columns.iter().all(|column| column.len() == rows));
        Self { columns, rows }
    }

    /// One row with no columns: what a SELECT without FROM reads.
    pub fn unit() -> Self {
        Self::new(Vec::new(), 1)
    }

    /// All rows of `batches` in one. Their columns have the given `types`.
    pub fn concat(batches: &[Batch], types: &[Type]) -> Result<Self> {
        let rows = Self::total_rows(batches)?;
        let column = |(index, ty)| concat_arrays(batches.iter().map(|b| &b.columns[index]), ty);
        Ok(Self::new(types.iter().enumerate().map(column).collect::<Result<_>>()?, rows))
    }

    /// How many rows `batches` have together. Fails if a `u32` cannot number them.
    pub fn total_rows(batches: &[Batch]) -> Result<usize> {
        let rows = batches.iter().map(|batch| batch.rows).sum();
        if rows >= u32::MAX as usize {
            return Err(Error::limit("one node cannot hold more than 4,294,967,294 rows"));
        }
        Ok(rows)
    }

    /// As [`concat`](Self::concat), with the columns of the first of `batches`.
    pub fn concat_like(batches: &[Batch]) -> Result<Self> {
        let column = |index: usize| {
            concat(&Vec::from_iter(batches.iter().map(|batch| batch.columns[index].as_ref())))
        };
        let width = batches.first().map_or(0, |first| first.columns.len());
        let columns = (0..width).map(column).collect::<Result<_, _>>()?;
        Ok(Self::new(columns, Self::total_rows(batches)?))
    }

    pub fn project(&self, positions: &[usize]) -> Self {
        Self::new(positions.iter().map(|&i| self.columns[i].clone()).collect(), self.rows)
    }

    pub fn slice(&self, offset: usize, rows: usize) -> Self {
        Self::new(self.columns.iter().map(|column| column.slice(offset, rows)).collect(), rows)
    }

    /// The batch in pieces of at most `rows` rows.
    pub fn split(self, rows: usize) -> impl Iterator<Item = Batch> + Send + use<> {
        (0..self.rows).step_by(rows).map(move |at| self.slice(at, rows.min(self.rows - at)))
    }

    /// The rows at `indices`, with NULLs where an index is NULL.
    pub fn take(&self, indices: &UInt32Array) -> Result<Self> {
        let columns = self.columns.iter().map(|column| take(column, indices, None));
        Ok(Self::new(columns.collect::<Result<_, _>>()?, indices.len()))
    }

    pub fn filter(&self, keep: &BooleanBuffer) -> Result<Self> {
        let filter = FilterBuilder::new(&BooleanArray::new(keep.clone(), None)).optimize().build();
        let columns = self.columns.iter().map(|column| filter.filter(column));
        Ok(Self::new(columns.collect::<Result<_, _>>()?, filter.count()))
    }

    /// The same rows with their text copied, so that keeping them does not keep alive the larger
    /// buffers that they were cut from.
    pub fn compact(self) -> Self {
        Self::new(self.columns.iter().map(compact).collect(), self.rows)
    }

    /// The bytes of memory that a compacted batch holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.columns.iter().map(|column| bytes(column)).sum::<usize>()
    }
}

/// The columns of `left`, and then those of `right`, which has as many rows.
pub(crate) fn side_by_side(mut left: Batch, right: Batch) -> Batch {
    left.columns.extend(right.columns);
    left
}

/// Counts only an array's own share of its buffers, or the slices of one would each count it all.
fn bytes(array: &dyn Array) -> usize {
    const HEADER: usize = 128;
    let text = |blocks: &[arrow::buffer::Buffer]| {
        16 * array.len() + blocks.iter().map(|block| block.len()).sum::<usize>()
    };
    let values = match Physical::of(array) {
        Physical::Bool => array.len() / 8,
        Physical::I64 | Physical::F64 => 8 * array.len(),
        Physical::I128 | Physical::Interval => 16 * array.len(),
        Physical::Text => text(array.as_string_view().data_buffers()),
        Physical::Bytes => text(array.as_binary_view().data_buffers()),
        Physical::List => 4 * array.len() + bytes(array.as_list::<i32>().values()),
        Physical::Struct => array.as_struct().columns().iter().map(|member| bytes(member)).sum(),
    };
    HEADER + values
}

pub(crate) fn concat_arrays<'a>(
    arrays: impl IntoIterator<Item = &'a ArrayRef>,
    ty: &Type,
) -> Result<ArrayRef> {
    let arrays: Vec<&dyn Array> = arrays.into_iter().map(AsRef::as_ref).collect();
    Ok(if arrays.is_empty() { new_empty_array(&ty.storage()) } else { concat(&arrays)? })
}

/// See [`Batch::compact`].
pub(crate) fn compact(array: &ArrayRef) -> ArrayRef {
    match Physical::of(array) {
        Physical::Text => Arc::new(array.as_string_view().gc()),
        Physical::Bytes => Arc::new(array.as_binary_view().gc()),
        Physical::List => {
            let (offsets, elements) = list_parts(array.as_list());
            list_array(offsets, compact(&elements), array.nulls().cloned())
        }
        Physical::Struct => {
            let members = array.as_struct().columns().iter().map(compact).collect();
            struct_array(members, array.nulls().cloned())
        }
        _ => array.clone(),
    }
}

/// Lists of `elements`: row `i` has those from `offsets[i]` up to `offsets[i + 1]`.
pub(crate) fn list_array(
    offsets: OffsetBuffer<i32>,
    elements: ArrayRef,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    Arc::new(ListArray::new(list_item(elements.data_type().clone()), offsets, elements, nulls))
}

/// The offsets of `lists` counted from 0, and only the elements that they span. A NULL row may
/// still span some.
pub(crate) fn list_parts(lists: &ListArray) -> (OffsetBuffer<i32>, ArrayRef) {
    let offsets = lists.offsets();
    let first = offsets[0];
    let last = offsets[lists.len()];
    let elements = lists.values().slice(first as usize, (last - first) as usize);
    if first == 0 {
        return (offsets.clone(), elements);
    }
    (OffsetBuffer::new(offsets.iter().map(|offset| offset - first).collect()), elements)
}

/// Structs of `members`, of which there is at least one. A member of a NULL row may hold anything.
pub(crate) fn struct_array(members: Vec<ArrayRef>, nulls: Option<NullBuffer>) -> ArrayRef {
    let fields = struct_members(members.iter().map(|member| member.data_type().clone()));
    Arc::new(StructArray::new(fields, members, nulls))
}

/// The rows where a boolean array is TRUE, and so neither FALSE nor NULL.
pub(crate) fn true_rows(array: &dyn Array) -> BooleanBuffer {
    let values = array.as_boolean().values();
    array.nulls().map_or_else(|| values.clone(), |nulls| values & nulls.inner())
}

/// The numbers of the rows that are set.
pub(crate) fn set_rows(rows: &BooleanBuffer) -> Vec<u32> {
    /// Numbers are written this many at a time, to save branches. Those past the last set bit of a
    /// word are garbage, which the next word overwrites or the end cuts off.
    const STRIDE: usize = 8;
    vectorised(
        #[inline(always)]
        || {
            let mut numbers = vec![0; rows.count_set_bits() + STRIDE];
            let mut count = 0;
            for (first, mut word) in (0_u32..).step_by(64).zip(rows.bit_chunks().iter_padded()) {
                let mut written = count;
                count += word.count_ones() as usize;
                while word != 0 {
                    for number in &mut numbers[written..written + STRIDE] {
                        *number = first.wrapping_add(word.trailing_zeros());
                        word &= word.wrapping_sub(1);
                    }
                    written += STRIDE;
                }
            }
            numbers.truncate(count);
            numbers
        },
    )
}
