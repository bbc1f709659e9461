//! The order in which an aggregate reads its rows.

use crate::Result;
use crate::data::{Batch, SortOrder, Sorter};

/// One column to sort by.
#[derive(Clone, Copy)]
pub(crate) struct SortKey {
    pub column: usize,
    pub order: SortOrder,
}

impl SortKey {
    pub const fn nulls_last(column: usize, descending: bool) -> Self {
        Self { column, order: SortOrder { descending, nulls_first: false } }
    }

    pub const fn ascending(column: usize) -> Self {
        Self::nulls_last(column, false)
    }

    pub const fn descending(column: usize) -> Self {
        Self::nulls_last(column, true)
    }
}

/// Compares the rows of `batch` by `keys`.
pub(super) fn sorter(batch: &Batch, keys: &[SortKey]) -> Result<Sorter> {
    Sorter::new(keys.iter().map(|key| (&batch.columns[key.column], key.order)))
}
