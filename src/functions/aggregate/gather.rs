//! The accumulator for aggregates of rows in order: it keeps the top k rows of each group,
//! and hands their values, sorted, to a function that makes the result.

use std::collections::BTreeSet;

use arrow::array::ArrayRef;

use super::frames::{Block, Move, Permutation, Sweep};
use super::rows::{Grouped, RowBuffer, any_null};
use super::sort_key::SortKey;
use super::{Accumulator, Aggregation};
use crate::Result;
use crate::data::RowsByGroup;

/// How many rows beyond those worth keeping may build up before they are dropped.
const SLACK_ROWS: usize = if cfg!(debug_assertions) { 4 } else { 1 << 15 };

/// The limit of an aggregate that needs every row.
pub(super) const ALL_ROWS: usize = usize::MAX;

/// Which rows of a group count. Columns are positions in [`Aggregation::ordered_input`].
pub(super) struct Selection {
    pub order: Vec<SortKey>,
    pub limit: usize,
    /// A row that is NULL in one of these columns is passed over.
    pub required: &'static [usize],
}

/// Makes the results from the values of the first argument, and the rows chosen for each group.
type Finish = dyn Fn(&ArrayRef, RowsByGroup) -> Result<ArrayRef> + Send;

pub(super) fn gathering(
    call: &Aggregation,
    mut selection: Selection,
    finish: impl Fn(&ArrayRef, RowsByGroup) -> Result<ArrayRef> + Send + 'static,
) -> Box<dyn Accumulator> {
    let types = call.ordered_input();
    // Only the first argument and the sort keys are buffered, so the keys are renumbered.
    let mut kept = vec![0];
    for key in selection.order.iter_mut().filter(|key| key.column > 0) {
        kept.push(key.column);
        key.column = kept.len() - 1;
    }
    let place_column = types.len() - 1;
    Box::new(Gather {
        buffer: RowBuffer::new(kept.iter().map(|&column| types[column].clone()).collect()),
        reads_order: kept.contains(&place_column),
        kept,
        selection,
        rows_after_trim: 0,
        finish: Box::new(finish),
    })
}

struct Gather {
    /// The columns of the input that are in the buffer.
    kept: Vec<usize>,
    /// The sort keys here refer to the columns of the buffer, not of the input.
    selection: Selection,
    reads_order: bool,
    buffer: RowBuffer,
    rows_after_trim: usize,
    finish: Box<Finish>,
}

impl Gather {
    fn add(&mut self, rows: Grouped) -> Result<()> {
        self.buffer.push(rows);
        // A trim takes time for each row and each group, so as many new rows must pay for it.
        let worth_a_trim = 2 * self.rows_after_trim.max(self.buffer.group_count) + SLACK_ROWS;
        if !self.grows_with_input() && self.buffer.len() > worth_a_trim {
            self.buffer.replace(self.trimmed()?);
            self.rows_after_trim = self.buffer.len();
        }
        Ok(())
    }

    /// The buffered rows, without those that are past the limit of their group.
    fn trimmed(&self) -> Result<Grouped> {
        let all = self.buffer.all()?;
        match self.selection.limit {
            ALL_ROWS => Ok(all),
            limit => all.take(all.top_k(&self.selection.order, limit)?.rows),
        }
    }
}

impl Accumulator for Gather {
    fn create(&mut self, groups: usize) {
        self.buffer.group_count = groups;
    }

    fn accumulate(&mut self, groups: &[u32], args: &[ArrayRef]) -> Result<()> {
        let columns = self.kept.iter().map(|&column| args[column].clone()).collect();
        let nulls = any_null(self.selection.required.iter().map(|&column| &args[column]));
        let rows = Grouped::new(columns, groups.to_vec(), self.buffer.group_count);
        self.add(rows.without(nulls)?)
    }

    fn combine(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()> {
        self.add(Grouped::load(groups, states, self.buffer.group_count))
    }

    fn save(&self) -> Result<Vec<ArrayRef>> {
        self.trimmed()?.save()
    }

    fn export(&self) -> Result<ArrayRef> {
        let all = self.buffer.all()?;
        let chosen = all.top_k(&self.selection.order, self.selection.limit)?;
        (self.finish)(&all.rows.columns[0], chosen)
    }

    fn bytes(&self) -> usize {
        self.buffer.bytes()
    }

    fn reads_order(&self) -> bool {
        self.reads_order
    }

    fn keeps_every_row(&self) -> bool {
        self.grows_with_input()
    }

    fn grows_with_input(&self) -> bool {
        self.selection.limit == ALL_ROWS
    }

    /// Keeps the rows of the frame in order, so that only those that are chosen are read.
    fn slide(&self, block: &Block) -> Result<Option<ArrayRef>> {
        if !block.frames.is_monotone() {
            return Ok(None);
        }
        let order = Permutation::sorting(&block.inputs.project(&self.kept), &self.selection.order)?;
        let mut sweep = Sweep::new(block, self.selection.required)?;
        let mut ranks = BTreeSet::new();
        let choose = |frame, chosen: &mut Vec<u32>| {
            sweep.move_to(frame, |row, direction| {
                match direction {
                    Move::In => ranks.insert(order.ranks[row as usize]),
                    Move::Out => ranks.remove(&order.ranks[row as usize]),
                };
            });
            let firsts = ranks.iter().take(self.selection.limit);
            chosen.extend(firsts.map(|&rank| order.rows[rank as usize]));
        };
        let values = &block.inputs.columns[0];
        let finish = |starts, rows| (self.finish)(values, RowsByGroup { starts, rows });
        block.in_pieces(choose, finish).map(Some)
    }
}
