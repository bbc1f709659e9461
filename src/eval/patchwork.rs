//! Puts together a result whose branches were each computed for some of the rows.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use arrow::compute::interleave;

use crate::Result;
use crate::data::Vector;

pub(super) struct Patchwork {
    pieces: Vec<ArrayRef>,
    /// For each row, its piece and its index there, as Arrow's `interleave` takes them.
    origins: Vec<(usize, usize)>,
    /// The rows that have no value yet.
    pub open: Vec<u32>,
}

impl Patchwork {
    pub fn new(rows: usize) -> Self {
        Self { pieces: Vec::new(), origins: vec![(0, 0); rows], open: (0..rows as u32).collect() }
    }

    /// Removes and returns those of the open rows that are `chosen`.
    pub fn close(&mut self, chosen: &BooleanBuffer) -> Vec<u32> {
        let closed = chosen.set_indices().map(|i| self.open[i]).collect();
        self.open = (!chosen).set_indices().map(|i| self.open[i]).collect();
        closed
    }

    /// `targets` pairs an index in `values` with the row that gets it.
    pub fn fill(&mut self, values: Vector, targets: impl Iterator<Item = (usize, u32)>) {
        targets.for_each(|(index, row)| {
            self.origins[row as usize] = (self.pieces.len(), values.index(index))
        });
        self.pieces.push(values.array);
    }

    /// `rest` has the values of the rows still open.
    pub fn finish(mut self, rest: Vector) -> Result<ArrayRef> {
        let open = std::mem::take(&mut self.open);
        self.fill(rest, open.into_iter().enumerate());
        let pieces: Vec<&dyn Array> = self.pieces.iter().map(AsRef::as_ref).collect();
        Ok(interleave(&pieces, &self.origins)?)
    }
}
