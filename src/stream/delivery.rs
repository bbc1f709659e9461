//! What a micro-batch gives to the query's reader.

use crate::Result;
use crate::data::{Batch, Field, SortOrder, Sorter, Type};

pub(crate) struct Delivery {
    pub rows: Batch,
    /// How many rows of a table are missing from its middle.
    pub left_out: usize,
}

/// The columns of the result, and after them the keys of its ORDER BY.
pub(super) struct Shape {
    /// Where the dataflow has them.
    pub positions: Vec<usize>,
    pub names: Vec<String>,
    pub types: Vec<Type>,
    pub orders: Vec<SortOrder>,
    pub retracts: bool,
    pub is_consolidated: bool,
}

impl Shape {
    pub fn fields(&self) -> Vec<Field> {
        self.names.iter().zip(&self.types).map(|(name, ty)| Field::new(name, ty.clone())).collect()
    }

    /// How many of the columns the user sees.
    pub fn width(&self) -> usize {
        self.types.len() - self.orders.len()
    }

    pub fn sorted(&self, rows: &Batch) -> Result<Batch> {
        if self.orders.is_empty() {
            return Ok(rows.clone());
        }
        let mut order = Vec::from_iter(0..rows.rows as u32);
        Sorter::new(rows.columns[self.width()..].iter().zip(self.orders.iter().copied()))?
            .sort(&mut order, rows.rows);
        rows.take(&order.into())
    }

    pub fn shown(&self, rows: &Batch) -> Batch {
        Batch::new(rows.columns[..self.width()].to_vec(), rows.rows)
    }
}
