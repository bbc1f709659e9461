//! The place of a row: a number that ascends in the order of the input, whichever worker has the
//! row. Sorting by it restores that order.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};

use crate::data::Batch;
use crate::pipeline::Position;

/// The low bits of a place count the rows of a partition, and the others number the partition.
const ROW_BITS: u32 = 36;

/// Hands out places to the batches that one worker sees.
#[derive(Default)]
pub(super) struct RowCounter {
    next: i64,
}

impl RowCounter {
    /// The places of the `rows` rows of the batch at `position`.
    pub fn places(&mut self, rows: usize, position: Position) -> Range<i64> {
        if position.element == 0 {
            self.next = (position.partition as i64) << ROW_BITS;
        }
        let first = self.next;
        self.next += rows as i64;
        first..self.next
    }

    /// As [`places`](Self::places), as a column.
    pub fn number(&mut self, rows: usize, position: Position) -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(self.places(rows, position)))
    }
}

/// A batch with the place of its first row.
pub(super) struct Placed {
    pub first_place: i64,
    pub batch: Batch,
}
