//! Computes what a stage keeps for each of some pieces: their rows, their first rows, or the states
//! of their groups.

use parking_lot::Mutex;

use super::stages::Keeps;
use super::store::Writer;
use super::tagged::{confine, new_tag};
use crate::data::Batch;
use crate::exec::{Compiler, Grouping, Table};
use crate::optimizer::with_dynamic_filters;
use crate::pipeline::{Partition, Pipeline, Run};
use crate::plan::{Column, Plan, TablePiece};
use crate::{Error, Result};

/// How many pieces have their first rows in memory together.
const PIECES_AT_ONCE_PER_WORKER: usize = 16;

/// A piece of so many rows repays a table of groups of its own, which has no tag among its keys.
const MANY_ROWS: f64 = if cfg!(debug_assertions) { 8.0 } else { 16_384.0 };

/// With so many pieces for each worker, none is idle for long if each takes whole pieces.
const PIECES_PER_WORKER: usize = 4;

/// A piece, and the number that its rows are tagged with.
type Numbered = (usize, TablePiece);

pub(super) struct ByPiece<'a> {
    plan: Plan,
    /// Leads to the scan that has the pieces.
    path: &'a [usize],
    columns: &'a [Column],
    tag: Column,
    compiler: Compiler,
    run: &'a Run,
}

/// The input of an aggregate's first phase.
struct RowsToGroup {
    grouping: Grouping,
    rows: Pipeline<Batch>,
}

impl<'a> ByPiece<'a> {
    pub fn new(
        plan: Plan,
        path: &'a [usize],
        columns: &'a [Column],
        compiler: Compiler,
        run: &'a Run,
    ) -> Self {
        Self { plan, path, columns, tag: new_tag(), compiler, run }
    }

    pub fn write(mut self, keeps: Keeps, pieces: Vec<TablePiece>, to: &mut Writer) -> Result<()> {
        let rows: f64 = pieces.iter().map(|piece| piece.estimated_rows).sum();
        let are_large = rows >= MANY_ROWS * pieces.len() as f64;
        // A piece that is run alone would build the table of a join again.
        let has_a_join = self.plan.nodes().any(|node| matches!(node, Plan::Join(_)));
        let pieces = Vec::from_iter(pieces.into_iter().enumerate());
        match keeps {
            Keeps::Rows => self.write_rows(pieces, to),
            Keeps::FirstRows => self.write_first_rows(&pieces, to),
            Keeps::States if are_large && !has_a_join => self.write_states_of_each(pieces, to),
            Keeps::States => self.write_tagged_states(pieces, to),
        }
    }

    fn confined_to(&self, pieces: Vec<Numbered>) -> Result<Plan> {
        let mut plan = self.plan.clone();
        confine(&mut plan, self.path, pieces, &self.tag)?;
        Ok(with_dynamic_filters(plan))
    }

    /// The stage's columns, and then the tag.
    fn rows_of(&mut self, pieces: Vec<Numbered>) -> Result<Pipeline<Batch>> {
        let columns = [self.columns, std::slice::from_ref(&self.tag)].concat();
        self.compiler.exactly(&self.confined_to(pieces)?, &columns)
    }

    fn write_rows(&mut self, pieces: Vec<Numbered>, writer: &mut Writer) -> Result<()> {
        let mut batches = self.rows_of(pieces)?.into_iter_in(self.run);
        batches.try_for_each(|batch| writer.add_tagged(batch?, self.columns.len()))
    }

    fn write_first_rows(&mut self, pieces: &[Numbered], writer: &mut Writer) -> Result<()> {
        let collect = |rows: Pipeline<Batch>, run: &Run| {
            rows.open(run)?.flat_map(|partition| partition()).collect::<Result<Vec<_>>>()
        };
        for some in pieces.chunks(PIECES_AT_ONCE_PER_WORKER * self.run.threads) {
            let each = some.iter().map(|piece| self.rows_of(vec![piece.clone()]));
            let each = each.collect::<Result<_>>()?;
            for batch in for_each(each, self.run, collect)?.concat() {
                writer.add_tagged(batch, self.columns.len())?;
            }
        }
        Ok(())
    }

    /// The last key of the grouping is the tag, if that `is_a_key`.
    fn rows_to_group(&mut self, pieces: Vec<Numbered>, is_a_key: bool) -> Result<RowsToGroup> {
        let Plan::Aggregate { input, mut keys, aggregates } = self.confined_to(pieces)? else {
            return Err(Error::internal("a stage keeps the states of no aggregate"));
        };
        keys.pop_if(|_| !is_a_key);
        let (grouping, rows) = self.compiler.rows_to_group(&input, &keys, &aggregates)?;
        Ok(RowsToGroup { grouping, rows })
    }

    fn write_tagged_states(&mut self, pieces: Vec<Numbered>, writer: &mut Writer) -> Result<()> {
        let input = self.rows_to_group(pieces, true)?;
        let tag = input.grouping.keys.len() - 1;
        let writer = Mutex::new(writer);
        input.accumulate(self.run, |states| writer.lock().add_tagged(states, tag))
    }

    fn write_states_of_each(&mut self, pieces: Vec<Numbered>, writer: &mut Writer) -> Result<()> {
        let mut inputs = Vec::new();
        for (number, piece) in pieces {
            inputs.push((number, self.rows_to_group(vec![(number, piece)], false)?));
        }
        let writer = Mutex::new(writer);
        let write = |(number, input): (usize, RowsToGroup), run: &Run| {
            input.accumulate(run, |states| writer.lock().add(states, number))
        };
        for_each(inputs, self.run, write).map(drop)
    }
}

impl RowsToGroup {
    /// The first phase, whose states go to `keep`.
    fn accumulate(self, run: &Run, keep: impl Fn(Batch) -> Result<()> + Sync) -> Result<()> {
        let Self { grouping, rows } = self;
        let new_table = || Table::new(&grouping, 0, run);
        let save = |table: Table| {
            let (states, _memory) = table.save()?;
            keep(states)
        };
        let accumulate = |table: &mut Table, _, partition: Partition<Batch>| {
            for batch in partition() {
                for part in grouping.in_parts(run.check().and(batch)?, run) {
                    table.accumulate(&grouping, &part)?;
                    // A group may then be kept more than once for a piece, which does no harm.
                    if run.should_spill(table.bytes(), table.bytes()) {
                        save(std::mem::replace(table, new_table()?))?;
                    }
                }
            }
            Ok(())
        };
        run.for_each_piece(rows.open(run)?, new_table, accumulate)?.into_iter().try_for_each(save)
    }
}

/// What `work` gives for each of `pieces`, in order. If there are enough, each has a worker to
/// itself. Otherwise they take turns, with all the workers.
fn for_each<P: Send, T: Send>(
    pieces: Vec<P>,
    run: &Run,
    work: impl Fn(P, &Run) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    if pieces.len() < PIECES_PER_WORKER * run.threads {
        return pieces.into_iter().map(|piece| work(piece, run)).collect();
    }
    let alone = run.sized_for(0);
    run.map_in_parallel(pieces, |piece| work(piece, &alone))
}
