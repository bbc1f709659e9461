//! The step from column ids to positions, which is taken only when a plan is about to run.

use super::{Column, ColumnId, ColumnSet, Expr};
use crate::data::Type;
use crate::{Error, Result};

/// Where each column is in the batches that some node gives.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    pub columns: Vec<Column>,
    positions: foldhash::HashMap<ColumnId, usize>,
}

impl Layout {
    pub fn new(columns: Vec<Column>) -> Self {
        let positions =
            columns.iter().enumerate().map(|(position, column)| (column.id, position)).collect();
        Self { columns, positions }
    }

    pub fn has(&self, id: ColumnId) -> bool {
        self.positions.contains_key(&id)
    }

    pub fn position(&self, id: ColumnId) -> Result<usize> {
        let missing = || Error::internal("the plan reads a column that its input does not give");
        self.positions.get(&id).copied().ok_or_else(missing)
    }

    pub fn positions<'a>(
        &self,
        columns: impl IntoIterator<Item = &'a Column>,
    ) -> Result<Vec<usize>> {
        columns.into_iter().map(|column| self.position(column.id)).collect()
    }

    pub fn types(&self) -> Vec<Type> {
        self.columns.iter().map(|column| column.ty.clone()).collect()
    }

    /// The columns that `exprs` read, each once.
    pub fn read_by<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Self {
        let mut seen = ColumnSet::default();
        Self::new(
            exprs
                .into_iter()
                .flat_map(Expr::columns)
                .filter(|c| seen.insert(c.id))
                .cloned()
                .collect(),
        )
    }
}
