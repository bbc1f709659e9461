//! An aggregate as a window function: one result for each of many ranges of rows.

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;

use super::Aggregation;
use crate::Result;
use crate::data::Batch;
use crate::pipeline::Run;

impl Aggregation {
    /// The result for each of `frames`, over those of its rows that pass `filter`. `inputs` has the
    /// arguments and then the ORDER BY keys, with the rows in the order of the window.
    pub(crate) fn over_frames(
        &self,
        inputs: &Batch,
        filter: Option<&BooleanBuffer>,
        frames: &[Range<u32>],
        run: &Run,
    ) -> Result<ArrayRef> {
        let (mut accumulator, mut results) = (self.create(true), Vec::new());
        for (group, same) in (0..).zip(frames.chunk_by(|a, b| a == b)) {
            run.check()?;
            let passes = |row: &u32| filter.is_none_or(|filter| filter.value(*row as usize));
            let rows = inputs.take(&same[0].clone().filter(passes).collect())?;
            accumulator.create(group as usize + 1);
            accumulator.accumulate(&vec![group; rows.rows], &rows.columns)?;
            results.extend(std::iter::repeat_n(group, same.len()));
        }
        Ok(take(&accumulator.finish()?, &UInt32Array::from(results), None)?)
    }
}
