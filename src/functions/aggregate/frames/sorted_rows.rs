//! The rows of a block in some order, and a changing set of them that is read by position.

use crate::Result;
use crate::data::Batch;
use crate::functions::aggregate::sort_key::{SortKey, sorter};

/// Whether a row enters a set or leaves it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Move {
    In,
    Out,
}

impl Move {
    pub fn applied_to(self, count: u32) -> u32 {
        match self {
            Self::In => count + 1,
            Self::Out => count - 1,
        }
    }
}

/// An order of rows, which can be looked up both ways.
pub(crate) struct Permutation {
    /// The row that has each rank.
    pub rows: Vec<u32>,
    /// The rank of each row.
    pub ranks: Vec<u32>,
}

impl Permutation {
    pub fn new(rows: Vec<u32>) -> Self {
        let mut ranks = vec![0; rows.len()];
        (0..).zip(&rows).for_each(|(rank, &row)| ranks[row as usize] = rank);
        Self { rows, ranks }
    }

    /// The rows of `batch` sorted by `keys`. Rows that tie keep their order.
    pub fn sorting(batch: &Batch, keys: &[SortKey]) -> Result<Self> {
        let mut rows = Vec::from_iter(0..batch.rows as u32);
        sorter(batch, keys)?.sort(&mut rows, usize::MAX);
        Ok(Self::new(rows))
    }
}

/// A set of rows in order, as a Fenwick tree over their ranks. Each step takes logarithmic time.
pub(crate) struct SortedRows {
    order: Permutation,
    /// `counts[end]` is how many rows of the set have a rank in `end - lowest_bit(end)..end`.
    counts: Vec<u32>,
}

fn lowest_bit(end: usize) -> usize {
    end & end.wrapping_neg()
}

impl SortedRows {
    /// An empty set.
    pub fn new(order: Permutation) -> Self {
        Self { counts: vec![0; order.rows.len() + 1], order }
    }

    pub fn apply(&mut self, row: u32, direction: Move) {
        let mut end = self.rank(row) + 1;
        while let Some(count) = self.counts.get_mut(end) {
            *count = direction.applied_to(*count);
            end += lowest_bit(end);
        }
    }

    /// Where `row` is in the order of all rows, whether in the set or not.
    pub fn rank(&self, row: u32) -> usize {
        self.order.ranks[row as usize] as usize
    }

    pub fn len(&self) -> usize {
        self.count_below(self.order.rows.len())
    }

    /// How many rows of the set have a lower rank.
    pub fn count_below(&self, mut rank: usize) -> usize {
        let mut count = 0;
        while rank > 0 {
            count += self.counts[rank] as usize;
            rank -= lowest_bit(rank);
        }
        count
    }

    /// The row of the set that has `position` others before it.
    pub fn nth(&self, position: usize) -> u32 {
        let mut rank = 0;
        let mut to_skip = position as u32;
        for step in (0..=self.counts.len().ilog2()).rev().map(|bit| 1 << bit) {
            if let Some(&count) = self.counts.get(rank + step).filter(|&&count| count <= to_skip) {
                rank += step;
                to_skip -= count;
            }
        }
        self.order.rows[rank]
    }
}
