//! How a table changes in one micro-batch.

use arrow::array::new_empty_array;
use foldhash::HashMap;

use super::{Batch, RowCodec, Type};
use crate::Result;

/// Rows with the weight 1 and rows with the weight −1. Keeping them apart, and not as a column of
/// weights, lets any node that works on a batch work on each half as it is.
#[derive(Clone)]
pub(crate) struct Change {
    pub added: Batch,
    /// Each of these rows was added by an earlier change, or is among `added`.
    pub removed: Batch,
}

impl Change {
    pub fn adding(added: Batch) -> Self {
        let none = added.columns.iter().map(|column| new_empty_array(column.data_type()));
        Self { removed: Batch::new(none.collect(), 0), added }
    }

    /// All of `changes`, whose columns have these `types`, as one.
    pub fn concat(changes: &[Self], types: &[Type]) -> Result<Self> {
        let added = Vec::from_iter(changes.iter().map(|change| change.added.clone()));
        let removed = Vec::from_iter(changes.iter().map(|change| change.removed.clone()));
        Ok(Self { added: Batch::concat(&added, types)?, removed: Batch::concat(&removed, types)? })
    }

    pub fn is_empty(&self) -> bool {
        self.added.rows == 0 && self.removed.rows == 0
    }

    /// `f` of each half.
    pub fn map(&self, mut f: impl FnMut(&Batch) -> Result<Batch>) -> Result<Self> {
        Ok(Self { added: f(&self.added)?, removed: f(&self.removed)? })
    }

    /// The same change, with no row both added and removed. The others keep their order.
    pub fn consolidated(self, codec: &RowCodec) -> Result<Self> {
        if self.added.rows == 0 || self.removed.rows == 0 {
            return Ok(self);
        }
        let added = codec.encode(&self.added)?;
        let removed = codec.encode(&self.removed)?;
        // For each distinct row, how much more often it is added than removed.
        let mut surplus = HashMap::<&[u8], isize>::default();
        added.iter().for_each(|row| *surplus.entry(row).or_default() += 1);
        removed.iter().for_each(|row| *surplus.entry(row).or_default() -= 1);
        let mut stays = |row, sign: isize| match surplus.get_mut(row) {
            Some(weight) if weight.signum() == sign => {
                *weight -= sign;
                true
            }
            _ => false,
        };
        Ok(Self {
            added: self.added.filter(&added.iter().map(|row| stays(row, 1)).collect())?,
            removed: self.removed.filter(&removed.iter().map(|row| stays(row, -1)).collect())?,
        })
    }
}
