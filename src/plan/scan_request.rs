//! What a plan asks of a source, and the order of work that every source shares: filter first.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;

use super::{Evaluator, Expr, Layout};
use crate::Result;
use crate::data::{Batch, set_rows};

/// What a scan is to give. Columns are positions among the source's fields.
pub(crate) struct ScanRequest {
    /// Every column that the query uses. The filters and `output` refer to places in this list.
    pub columns: Vec<usize>,
    pub filters: Vec<ScanFilter>,
    pub output: Vec<usize>,
    /// How many rows a batch should have, where the source is free to choose.
    pub batch_rows: usize,
}

#[derive(Clone)]
pub(crate) struct ScanFilter {
    /// The columns of the batch that `condition` reads.
    pub inputs: Vec<usize>,
    pub condition: Arc<Evaluator>,
    /// What `condition` computes, for a source that can rule rows out without reading them.
    pub expr: Arc<Expr>,
    /// Where each column of `expr` is among `inputs`.
    pub layout: Arc<Layout>,
}

impl ScanRequest {
    /// Makes one batch from `rows` rows of a source, or `None` if the filters leave none.
    ///
    /// `load(column, selection)` gives a column's values for the selected rows, or for all if there
    /// is no selection. It is called once for each column, and as late as can be, so that most
    /// values of a selective query are never built.
    pub fn assemble(
        &self,
        rows: usize,
        mut load: impl FnMut(usize, Option<&UInt32Array>) -> Result<ArrayRef>,
    ) -> Result<Option<Batch>> {
        let mut loaded: Vec<Option<ArrayRef>> = vec![None; self.columns.len()];
        let mut selection: Option<UInt32Array> = None;
        let mut fetch =
            |place: usize, loaded: &mut [Option<ArrayRef>], selection: Option<&UInt32Array>| {
                match &loaded[place] {
                    Some(array) => Ok(array.clone()),
                    None => load(self.columns[place], selection)
                        .map(|array| loaded[place].insert(array).clone()),
                }
            };
        let mut count = rows;
        for (step, filter) in self.filters.iter().enumerate() {
            let inputs =
                filter.inputs.iter().map(|&place| fetch(place, &mut loaded, selection.as_ref()));
            let inputs = Batch::new(inputs.collect::<Result<_>>()?, count);
            let passed = UInt32Array::from(set_rows(&filter.condition.test(&inputs)?));
            if passed.len() == count {
                continue;
            }
            count = passed.len();
            for (place, array) in loaded.iter_mut().enumerate() {
                if let Some(array) = array.as_mut().filter(|_| self.is_read_after(step, place)) {
                    *array = take(array, &passed, None)?;
                }
            }
            selection = Some(match selection {
                Some(earlier) => passed
                    .values()
                    .iter()
                    .map(|&row| earlier.value(row as usize))
                    .collect::<Vec<_>>()
                    .into(),
                None => passed,
            });
        }
        let output = self.output.iter().map(|&place| fetch(place, &mut loaded, selection.as_ref()));
        let batch = Batch::new(output.collect::<Result<_>>()?, count);
        Ok((count > 0).then_some(batch))
    }

    /// What [`assemble`](Self::assemble) made of a large piece, in batches of the size wanted.
    pub fn in_batches(
        &self,
        assembled: Option<Batch>,
    ) -> impl Iterator<Item = Result<Batch>> + use<> {
        let rows = self.batch_rows;
        assembled.into_iter().flat_map(move |batch| batch.split(rows)).map(Ok)
    }

    fn is_read_after(&self, step: usize, place: usize) -> bool {
        self.output.contains(&place)
            || self.filters[step + 1..].iter().any(|f| f.inputs.contains(&place))
    }

    /// As [`assemble`](Self::assemble), for a source that can only give whole columns.
    pub fn assemble_whole(
        &self,
        rows: usize,
        mut column: impl FnMut(usize) -> Result<ArrayRef>,
    ) -> Result<Option<Batch>> {
        let mut load = |index, selection: Option<&UInt32Array>| match selection {
            Some(selection) => Ok(take(&column(index)?, selection, None)?),
            None => column(index),
        };
        self.assemble(rows, &mut load)
    }
}
