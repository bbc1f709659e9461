//! Rows that are kept as they came, for an operator that must now and then look at them all.

use crate::Result;
use crate::data::{Batch, Change, RowCodec, Type};

/// Fewer batches are not worth putting together.
const FEWEST_MERGED: usize = 64;

pub(super) struct KeptRows {
    types: Vec<Type>,
    codec: RowCodec,
    added: Vec<Batch>,
    removed: Vec<Batch>,
    pub bytes: usize,
    /// The bytes that they had when they were last put together.
    merged_bytes: usize,
}

impl KeptRows {
    pub fn new(types: Vec<Type>) -> Result<Self> {
        let codec = RowCodec::new(&types)?;
        Ok(Self { types, codec, added: Vec::new(), removed: Vec::new(), bytes: 0, merged_bytes: 0 })
    }

    pub fn is_empty(&self) -> bool {
        self.added.iter().all(|batch| batch.rows == 0)
    }

    pub fn apply(&mut self, change: Change) -> Result<()> {
        for (batches, rows) in
            [(&mut self.added, change.added), (&mut self.removed, change.removed)]
        {
            if rows.rows > 0 {
                self.bytes += batches.push_mut(rows.compact()).bytes();
            }
        }
        let pieces = self.added.len() + self.removed.len();
        if pieces > FEWEST_MERGED && self.bytes > 2 * self.merged_bytes {
            let all = self.all()?;
            self.replace(all);
        }
        Ok(())
    }

    /// In the order in which they came.
    pub fn all(&self) -> Result<Batch> {
        let added = Batch::concat(&self.added, &self.types)?;
        let removed = Batch::concat(&self.removed, &self.types)?;
        Ok(Change { added, removed }.consolidated(&self.codec)?.added)
    }

    pub fn replace(&mut self, rows: Batch) {
        let rows = rows.compact();
        self.bytes = rows.bytes();
        self.merged_bytes = self.bytes;
        self.added = vec![rows];
        self.removed.clear();
    }
}
