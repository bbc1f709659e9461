//! A row in a sorted collection.

use std::borrow::Borrow;
use std::sync::Arc;

/// About what a collection spends on an entry besides its bytes.
const OVERHEAD: usize = 64;

/// The bytes of a key, then those of a row, then the length of the key. So entries sort by their
/// keys, and two are equal only if their rows are, bit for bit.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry(Arc<[u8]>);

impl Entry {
    pub fn new(key: &[u8], row: &[u8]) -> Self {
        Self([key, row, &(key.len() as u32).to_le_bytes()].concat().into())
    }

    fn parts(&self) -> (&[u8], &[u8]) {
        let (both, length) = self.0.split_last_chunk().unwrap_or((&[], &[0; 4]));
        both.split_at(u32::from_le_bytes(*length) as usize)
    }

    pub fn key(&self) -> &[u8] {
        self.parts().0
    }

    pub fn row(&self) -> &[u8] {
        self.parts().1
    }

    pub fn bytes(&self) -> usize {
        self.0.len() + OVERHEAD
    }
}

impl Borrow<[u8]> for Entry {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}
