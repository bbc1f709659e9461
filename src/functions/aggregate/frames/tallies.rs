//! How often each value occurs in a changing set of rows, and in which row first.

use super::{Move, Permutation, SortedRows};
use crate::Result;
use crate::data::{Batch, GroupTable, RowsByGroup, Type};

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub count: u32,
    /// The first row that has the value. `None` when the count is 0.
    pub first: Option<u32>,
}

pub(crate) struct Tallies {
    /// For each row, a number that it shares with its equals.
    value_of_row: Vec<u32>,
    of_value: Vec<Tally>,
    /// Equal rows are neighbours here, so when a first row leaves, the next in the set follows it.
    present: SortedRows,
}

impl Tallies {
    /// For an empty set. The values are the leading columns of `rows`, which have the `types`.
    /// `order` lists all rows, and says which of two is first.
    pub fn new(rows: &Batch, types: &[Type], order: &[u32]) -> Result<Self> {
        let mut table = GroupTable::new(types);
        let value_of_row = table.insert(&rows.columns[..types.len()], rows.rows)?;
        let values = Vec::from_iter(order.iter().map(|&row| value_of_row[row as usize]));
        let ranks = RowsByGroup::new(&values, table.len()).rows;
        let by_value = ranks.into_iter().map(|rank| order[rank as usize]).collect();
        Ok(Self {
            value_of_row,
            of_value: vec![Tally::default(); table.len()],
            present: SortedRows::new(Permutation::new(by_value)),
        })
    }

    /// Gives the tally of the value of `row` before the move, and after it.
    pub fn apply(&mut self, row: u32, direction: Move) -> [Tally; 2] {
        let present = &mut self.present;
        present.apply(row, direction);
        let tally = &mut self.of_value[self.value_of_row[row as usize] as usize];
        let count = direction.applied_to(tally.count);
        let rank = present.rank(row);
        let first = match (tally.first, direction) {
            (Some(first), _) if present.rank(first) < rank => Some(first),
            (_, Move::In) => Some(row),
            (_, Move::Out) => (count > 0).then(|| present.nth(present.count_below(rank))),
        };
        let after = Tally { count, first };
        let before = std::mem::replace(tally, after);
        [before, after]
    }
}
