//! The least and the greatest value of a column in each block, by which a scan passes over blocks.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, UInt64Array};
use datafusion_common::pruning::PruningStatistics;
use datafusion_common::{Column, ScalarValue};

use super::block::{Block, ColumnKey};
use super::packed::Packed;

/// It answers for its one column, by whatever name.
pub(super) struct Bounds<'a> {
    blocks: &'a [Arc<Block>],
    key: ColumnKey,
}

impl<'a> Bounds<'a> {
    /// `None` unless the column is held as integers.
    pub fn of(blocks: &'a [Arc<Block>], key: ColumnKey) -> Option<Self> {
        let has_bounds =
            |block: &Arc<Block>| matches!(block.column(key), Some(Packed::Offsets { .. }));
        blocks.iter().any(has_bounds).then_some(Self { blocks, key })
    }

    fn each<T>(&self, read: impl Fn(i64, i64, u64) -> T) -> impl Iterator<Item = Option<T>> {
        self.blocks.iter().map(move |block| {
            let Packed::Offsets { range, nulls, .. } = block.column(self.key)? else { return None };
            let nulls = nulls.as_ref().map_or(0, |nulls| nulls.null_count() as u64);
            Some(read(*range.start(), *range.end(), nulls))
        })
    }
}

impl PruningStatistics for Bounds<'_> {
    fn num_containers(&self) -> usize {
        self.blocks.len()
    }

    fn min_values(&self, _: &Column) -> Option<ArrayRef> {
        Some(Arc::new(Int64Array::from_iter(self.each(|least, _, _| least))))
    }

    fn max_values(&self, _: &Column) -> Option<ArrayRef> {
        Some(Arc::new(Int64Array::from_iter(self.each(|_, greatest, _| greatest))))
    }

    fn null_counts(&self, _: &Column) -> Option<ArrayRef> {
        Some(Arc::new(UInt64Array::from_iter(self.each(|_, _, nulls| nulls))))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        let rows = self.blocks.iter().map(|block| block.extent.rows as u64);
        Some(Arc::new(UInt64Array::from_iter_values(rows)))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
