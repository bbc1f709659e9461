//! The operators that only count or pass on rows.

use super::operator::{Message, Operator, Tables, table_of_numbers};
use crate::Result;
use crate::data::{Batch, Change, Type};
use crate::pipeline::Run;

/// UNION ALL.
pub(super) struct Union {
    /// For each input, where it has the columns.
    pub positions: Vec<Vec<usize>>,
    pub types: Vec<Type>,
}

impl Operator for Union {
    fn step(&mut self, inputs: &[Message], _: &Run) -> Result<Change> {
        let all = |half: fn(&Change) -> &Batch| {
            let own = |(input, positions): (&Message, &Vec<usize>)| {
                half(&input.change).project(positions)
            };
            Batch::concat(&Vec::from_iter(inputs.iter().zip(&self.positions).map(own)), &self.types)
        };
        Ok(Change { added: all(|change| &change.added)?, removed: all(|change| &change.removed)? })
    }
}

/// LIMIT and OFFSET, over rows that are only ever added.
pub(super) struct Limit {
    pub wanted: std::ops::Range<usize>,
    pub seen: usize,
}

impl Operator for Limit {
    fn step(&mut self, inputs: &[Message], _: &Run) -> Result<Change> {
        let rows = &inputs[0].change.added;
        let seen = self.seen;
        self.seen += rows.rows;
        let [start, end] =
            [self.wanted.start, self.wanted.end].map(|edge| edge.clamp(seen, self.seen) - seen);
        Ok(Change::adding(rows.slice(start, end - start)))
    }

    fn is_done(&self) -> bool {
        self.seen >= self.wanted.end
    }

    fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        tables.push(table_of_numbers([self.seen as i64]));
        Ok(())
    }

    fn load(&mut self, tables: &mut Tables, _: &Run) -> Result<()> {
        tables.number().map(|seen| self.seen = seen as usize)
    }
}
