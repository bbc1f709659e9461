//! A list that grows without moving its items. A vector of millions of histories would be copied
//! each time that it doubles, and for that moment take three times their memory.

use std::ops::{Index, IndexMut};

/// How many items a full block has.
pub(super) const BLOCK: usize = if cfg!(debug_assertions) { 4 } else { 1 << 12 };

pub(super) struct Blocks<T>(Vec<Vec<T>>);

impl<T> Default for Blocks<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Blocks<T> {
    pub fn len(&self) -> usize {
        self.0.last().map_or(0, |last| (self.0.len() - 1) * BLOCK + last.len())
    }

    /// Adds `item`, and gives its index.
    #[inline(always)]
    pub fn push(&mut self, item: T) -> usize {
        match self.0.last_mut() {
            Some(last) if last.len() < BLOCK => last.push(item),
            // The first block grows by steps, so that a short list takes little memory.
            None => self.0.push(vec![item]),
            Some(_) => {
                let mut block = Vec::with_capacity(BLOCK);
                block.push(item);
                self.0.push(block);
            }
        }
        self.len() - 1
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flatten()
    }

    pub fn into_blocks(self) -> impl Iterator<Item = Vec<T>> {
        self.0.into_iter()
    }

    pub fn bytes(&self) -> usize {
        let full_blocks = self.0.len().saturating_sub(1);
        (full_blocks * BLOCK + self.0.last().map_or(0, Vec::capacity)) * size_of::<T>()
    }
}

impl<T> Index<usize> for Blocks<T> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        &self.0[index / BLOCK][index % BLOCK]
    }
}

impl<T> IndexMut<usize> for Blocks<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.0[index / BLOCK][index % BLOCK]
    }
}
