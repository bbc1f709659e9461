//! What every node of a dataflow does.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};

use crate::data::{Batch, Change, Element};
use crate::pipeline::Run;
use crate::{Error, Result};

/// What a node gave in this micro-batch.
#[derive(Clone)]
pub(super) struct Message {
    pub change: Change,
    /// Whether it will give nothing after this.
    pub has_ended: bool,
}

pub(super) trait Operator: Send {
    /// Is called for every micro-batch, even if its inputs have not changed.
    fn step(&mut self, inputs: &[Message], run: &Run) -> Result<Change>;

    /// Whether it will give nothing more, whatever its inputs do.
    fn is_done(&self) -> bool {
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

/// Saved tables, to be taken in the order in which they were added.
pub(crate) struct Tables(std::vec::IntoIter<Batch>);

impl Tables {
    pub fn new(tables: Vec<Batch>) -> Self {
        Self(tables.into_iter())
    }

    pub fn take(&mut self) -> Result<Batch> {
        self.0.next().ok_or_else(|| Error::internal("a saved state lacks a table"))
    }

    /// Takes a [`table_of_numbers`].
    pub fn numbers(&mut self) -> Result<Vec<i64>> {
        Ok(self.take()?.columns.iter().flat_map(|column| i64::reader(column)).copied().collect())
    }

    pub fn number(&mut self) -> Result<i64> {
        self.numbers()?.pop().ok_or_else(|| Error::internal("a saved state lacks a number"))
    }
}

pub(super) fn column_of_numbers(numbers: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from(Vec::from_iter(numbers)))
}

pub(super) fn table_of_numbers(numbers: impl IntoIterator<Item = i64>) -> Batch {
    let column = column_of_numbers(numbers);
    Batch::new(vec![column.clone()], column.len())
}
