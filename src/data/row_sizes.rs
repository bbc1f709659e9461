//! The sizes of long rows, for the nodes that repeat rows.
//!
//! Each repeat of a list is a copy, and so is each repeat of a text once it is kept or written. A
//! count of rows alone would let one row of a megabyte become a batch of many gigabytes.

use std::ops::Range;

use arrow::array::{Array, AsArray};

use super::{Batch, Physical, as_coded};

/// A batch of repeated rows ends once it has this many bytes.
pub(crate) const REPEATED_BYTES: usize = 8 << 20;

/// A full batch of rows this small is within [`REPEATED_BYTES`], so they need not be measured.
const SMALL_BYTES: usize = 1 << 10;

/// About how many bytes each row of a batch has. Empty if all are small.
pub(crate) struct RowSizes(Vec<usize>);

impl RowSizes {
    pub fn of(batch: &Batch) -> Self {
        let mut sizes: Vec<usize> = Vec::new();
        for column in batch.columns.iter().filter(|column| may_be_long(column.as_ref())) {
            sizes.resize(batch.rows, 0);
            for (row, size) in sizes.iter_mut().enumerate() {
                *size += bytes_in(column.as_ref(), row..row + 1);
            }
        }
        Self(if sizes.iter().any(|&size| size > SMALL_BYTES) { sizes } else { Vec::new() })
    }

    pub fn is_small(&self) -> bool {
        self.0.is_empty()
    }

    /// Zero for a row that the batch does not have.
    pub fn row(&self, row: u32) -> usize {
        self.0.get(row as usize).copied().unwrap_or(0)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.0.as_slice())
    }
}

/// How many of the first rows with these `sizes` make a batch: at least one, if there are any.
pub(crate) fn rows_that_fit(sizes: impl Iterator<Item = usize>) -> usize {
    let mut total = 0;
    let has_room = |size: &usize| {
        let before = total;
        total += *size;
        before < REPEATED_BYTES
    };
    sizes.take_while(has_room).count()
}

/// The length of each value, if `array` has text or blobs.
fn lengths(array: &dyn Array, rows: Range<usize>) -> impl Iterator<Item = usize> {
    let views: &[u128] = match Physical::of(array) {
        Physical::Text => &array.as_string_view().views()[rows],
        Physical::Bytes => &array.as_binary_view().views()[rows],
        _ => &[],
    };
    views.iter().map(|&view| view as u32 as usize)
}

fn may_be_long(array: &dyn Array) -> bool {
    array.data_type().is_nested()
        || lengths(array, 0..array.len()).any(|length| length > SMALL_BYTES)
}

/// About how many bytes these `rows` of `array` have.
pub(crate) fn bytes_in(array: &dyn Array, rows: Range<usize>) -> usize {
    if let Some(coded) = as_coded(array) {
        let entries = coded.values();
        return bytes_in(entries, 0..entries.len()).div_ceil(entries.len().max(1)) * rows.len();
    }
    match Physical::of(array) {
        Physical::List => {
            let lists = array.as_list::<i32>();
            let offsets = lists.value_offsets();
            let elements = offsets[rows.start] as usize..offsets[rows.end] as usize;
            4 * rows.len() + bytes_in(lists.values().as_ref(), elements)
        }
        Physical::Struct => {
            let members = array.as_struct().columns().iter();
            members.map(|member| bytes_in(member.as_ref(), rows.clone())).sum()
        }
        _ => 8 * rows.len() + lengths(array, rows).sum::<usize>(),
    }
}
