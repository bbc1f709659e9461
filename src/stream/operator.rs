//! What every node of a dataflow does.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};

pub(super) use super::saved::Tables;
use crate::Result;
use crate::data::{Batch, Change};
use crate::pipeline::Run;
use crate::plan::Origin;

/// What a node gave in this micro-batch.
#[derive(Clone)]
pub(super) struct Message {
    pub change: Change,
    /// Whether it will give nothing after this.
    pub has_ended: bool,
    /// Which file the rows came from, if they come from one followed table.
    pub origin: Option<Origin>,
}

pub(super) trait Operator: Send {
    /// Is called for every micro-batch, even if its inputs have not changed.
    fn step(&mut self, inputs: &[Message], run: &Run) -> Result<Change>;

    /// Whether it will give nothing more, whatever its inputs do.
    fn is_done(&self) -> bool {
        false
    }

    /// Whether the passing of time alone may give it something to do.
    fn waits_for_time(&self) -> bool {
        false
    }

    /// What the user should know of the run so far.
    fn note(&self) -> Option<String> {
        None
    }

    /// Adds its state to `tables`.
    fn save(&self, _tables: &mut Vec<Batch>) -> Result<()> {
        Ok(())
    }

    /// Takes the state that was saved, in the place of its own.
    fn load(&mut self, _tables: &mut Tables, _run: &Run) -> Result<()> {
        Ok(())
    }

    fn bytes(&self) -> usize {
        0
    }
}

pub(super) fn column_of_numbers(numbers: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from(Vec::from_iter(numbers)))
}

pub(super) fn table_of_numbers(numbers: impl IntoIterator<Item = i64>) -> Batch {
    let column = column_of_numbers(numbers);
    Batch::new(vec![column.clone()], column.len())
}
