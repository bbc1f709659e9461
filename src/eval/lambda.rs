//! Runs a lambda over the lists of a batch. The elements become the rows that its body sees, each
//! beside the columns of the row that it came from.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use arrow::compute::{filter, take};

use super::evaluator::Evaluator;
use super::patchwork::Patchwork;
use super::rows::{Parameters, Rows};
use crate::data::room::Made;
use crate::data::{Batch, Vector, array_of, bytes_in, concat_arrays, list_array, true_rows};
use crate::plan::LambdaKind;
use crate::{Error, Result};

/// The most elements that a body sees at once, since a captured column is copied for each.
const ELEMENTS_AT_ONCE: usize = 2048;

/// The body runs on a list this long apart from the other lists. The nested values that it captures
/// from that row are then constants, and are not copied for each element.
const LONG_LIST: usize = 256;

/// One element: the row that has its list, and its index in that list.
#[derive(Clone, Copy)]
struct Cell {
    row: u32,
    index: usize,
}

/// The list of each row.
struct Lists(ArrayRef);

impl Lists {
    /// Where the elements of a row are. A NULL list has none.
    fn span(&self, row: usize) -> Range<usize> {
        let offsets = self.0.as_list::<i32>().offsets();
        if self.0.is_null(row) { 0..0 } else { offsets[row] as usize..offsets[row + 1] as usize }
    }

    /// The element at each of `cells`, and its position in its list, counted from 1.
    fn parameters(&self, cells: &[Cell]) -> Result<Vec<ArrayRef>> {
        let place = |cell: &Cell| (self.span(cell.row as usize).start + cell.index) as u32;
        let places = UInt32Array::from_iter_values(cells.iter().map(place));
        let elements = take(self.0.as_list::<i32>().values(), &places, None)?;
        let positions = array_of(cells.iter().map(|cell| Some(cell.index as i64 + 1)));
        Ok(vec![elements, positions])
    }
}

impl Evaluator {
    pub(super) fn lambda(&self, kind: LambdaKind, rows: &Rows) -> Result<ArrayRef> {
        let lists = Lists(self.args[0].on(rows)?.expand(rows.len())?);
        if kind == LambdaKind::Reduce {
            return self.reduce(&lists, rows);
        }
        let mut lengths: Vec<usize> = (0..rows.len()).map(|row| lists.span(row).len()).collect();
        let mut made = Made::default();
        let cells: Vec<Cell> = (0..)
            .zip(&lengths)
            .flat_map(|(row, &length)| (0..length).map(move |index| Cell { row, index }))
            .collect();
        let mut pieces = Vec::new();
        let is_short = |row: u32| lists.span(row as usize).len() < LONG_LIST;
        let runs = cells.chunk_by(|a, b| a.row == b.row || (is_short(a.row) && is_short(b.row)));
        for cells in runs.flat_map(|run| run.chunks(ELEMENTS_AT_ONCE)) {
            let parameters = lists.parameters(cells)?;
            let results = self.body(rows, cells, parameters.clone())?;
            if kind == LambdaKind::Transform {
                let given = bytes_in(&parameters[0], 0..cells.len());
                made.add(bytes_in(&results, 0..cells.len()).saturating_sub(given))?;
            }
            pieces.push(if kind == LambdaKind::Filter {
                let kept = true_rows(&results);
                (!&kept).set_indices().for_each(|at| lengths[cells[at].row as usize] -= 1);
                filter(&parameters[0], &BooleanArray::new(kept, None))?
            } else {
                results
            });
        }
        let elements = concat_arrays(&pieces, self.ty.element().unwrap_or(&self.ty))?;
        Ok(list_array(OffsetBuffer::from_lengths(lengths), elements, lists.0.nulls().cloned()))
    }

    /// The value of the lambda's body for each of `cells`.
    fn body(&self, rows: &Rows, cells: &[Cell], parameters: Vec<ArrayRef>) -> Result<ArrayRef> {
        let mut inner = rows.picked(&cells.iter().map(|cell| cell.row).collect::<Vec<_>>())?;
        let values = Batch::new(parameters, cells.len());
        inner.variables.push(Parameters { values, selection: None });
        self.args[1].on(&inner)?.expand(cells.len())
    }

    /// Takes in the first element of every list, then the second, until no list is left.
    fn reduce(&self, lists: &Lists, rows: &Rows) -> Result<ArrayRef> {
        let mut result = Patchwork::new(rows.len());
        let null_rows =
            result.close(&BooleanBuffer::collect_bool(rows.len(), |row| lists.0.is_null(row)));
        result.fill(Vector::null(&self.ty), null_rows.into_iter().enumerate());
        let cells_at =
            |open: &[u32], index| open.iter().map(|&row| Cell { row, index }).collect::<Vec<_>>();
        let start = self.args.get(2);
        // With no starting value, the reduction starts from the first element.
        let mut index = if start.is_some() { 0 } else { 1 };
        let mut so_far = match start {
            Some(start) => start.on(&rows.subset(&result.open)?)?.expand(result.open.len())?,
            None if result.open.iter().any(|&row| lists.span(row as usize).is_empty()) => {
                return Err(Error::value("`list_reduce` cannot reduce an empty list")
                    .with_hint("give it a starting value as its third argument".to_owned()));
            }
            None => lists.parameters(&cells_at(&result.open, 0))?.swap_remove(0),
        };
        while !result.open.is_empty() {
            let is_done = |at: usize| lists.span(result.open[at] as usize).len() == index;
            let done = BooleanBuffer::collect_bool(result.open.len(), is_done);
            if done.count_set_bits() > 0 {
                let places = result.close(&done);
                result.fill(Vector::varying(so_far.clone()), done.set_indices().zip(places));
                so_far = filter(&so_far, &BooleanArray::new(!&done, None))?;
            }
            let cells = cells_at(&result.open, index);
            let parameters = [vec![so_far], lists.parameters(&cells)?].concat();
            so_far = self.body(rows, &cells, parameters)?;
            index += 1;
        }
        result.finish(Vector::null(&self.ty))
    }
}
