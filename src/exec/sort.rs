//! ORDER BY. Rows that tie keep the order of the input, however many workers there are.
//!
//! A full sort gathers its input and distributes the rows into ranges of keys; each range is a
//! partition that a worker sorts. A top-k holds about k rows for each worker, and drops a row at
//! once if its first key is worse than that of the k-th best row that any worker has.

use std::sync::Arc;

use arrow::array::{Array, Int64Array, UInt32Array};

use super::gather::{Gathered, Gathering, gather};
use super::places::{Placed, RowCounter};
use super::spill::{Runs, SortedRuns};
use super::{Compiler, Stream, kept, limited, wanting};
use crate::Result;
use crate::data::{Batch, Physical, SortColumn, Sorter, Type, Vector};
use crate::eval::DynamicFilter;
use crate::functions::Environment;
use crate::pipeline::{Blocking, Position, Reservation, Run, Source, source_of};
use crate::plan::{Column, ColumnSet, ExprSet, Layout, Plan, SortKey, Top};

/// About how many batches' worth of rows one range of a full sort has.
const BATCHES_PER_RANGE: usize = 8;

/// A top-k cannot spill, so a larger k is done as a full sort and a limit.
const MOST_TOP_ROWS: usize = if cfg!(debug_assertions) { 10_000 } else { 100_000 };

/// The batches that are sorted: the output columns, followed by the keys that are not among them.
#[derive(Clone)]
struct Shape {
    types: Vec<Type>,
    output: Vec<usize>,
    keys: Vec<SortColumn>,
    batch_rows: usize,
}

impl Shape {
    /// Rows that are all numbers have a known size, so more of them can be held.
    fn most_top_rows(&self, environment: &Environment) -> usize {
        /// For a value, its copies in a worker, and the many workers.
        const BYTES_PER_VALUE: usize = 1 << 10;
        let is_a_number = |ty: &Type| matches!(ty.physical(), Physical::I64 | Physical::F64);
        let that_fit = environment.memory_limit / (BYTES_PER_VALUE * self.types.len().max(1));
        match self.types.iter().all(is_a_number) {
            true => that_fit.clamp(MOST_TOP_ROWS, 10 * MOST_TOP_ROWS),
            false => MOST_TOP_ROWS,
        }
    }
}

impl Compiler {
    /// Whether the rows of `plan` are in the order of an ORDER BY.
    pub(super) fn is_sorted(&self, plan: &Plan) -> bool {
        match plan {
            Plan::Sort { .. } => true,
            Plan::Received(node) => node.is_sorted,
            Plan::Cached { name, .. } => self.sorted_caches.contains(&name.id),
            Plan::Cache { shared, body, .. } => self.is_sorted(body) || self.is_sorted(shared),
            Plan::Map { .. }
            | Plan::Filter { .. }
            | Plan::FlatMap(_)
            | Plan::Limit { .. }
            | Plan::Join(_) => self.is_sorted(plan.inputs()[0]),
            _ => false,
        }
    }

    pub(super) fn sort(
        &mut self,
        input: &Plan,
        keys: &[SortKey],
        limit: Option<&Top>,
        wanted: &ColumnSet,
    ) -> Result<Stream> {
        let input = self.compile(input, &wanting(wanted, keys.iter().map(|key| &key.expr)))?;
        self.sorted(input, keys, limit, wanted)
    }

    pub(super) fn sorted(
        &mut self,
        input: Stream,
        keys: &[SortKey],
        limit: Option<&Top>,
        wanted: &ColumnSet,
    ) -> Result<Stream> {
        let (columns, _) = kept(&input.layout, wanted);
        let mut exprs: ExprSet = columns.iter().map(|column| column.expr()).collect();
        let column =
            |key: &SortKey| SortColumn { position: exprs.place(&key.expr), order: key.order };
        let keys = keys.iter().map(column).collect();
        let types = exprs.iter().map(|expr| expr.ty.clone()).collect();
        let shape = Shape {
            types,
            output: (0..columns.len()).collect(),
            keys,
            batch_rows: self.batch_rows,
        };
        let keyed = self.computing(&input, exprs.iter())?;
        let batches = match limit {
            Some(Top { count, .. }) if *count > shape.most_top_rows(&self.environment) => {
                limited(&gather(&keyed, FullSort::new(shape)?), 0, Some(*count))
            }
            Some(Top { count, dynamic_filter }) => {
                let bound = dynamic_filter
                    .as_ref()
                    .map(|name| self.dynamic_filter(name))
                    .unwrap_or_default();
                keyed.blocking(TopK::new(shape, *count, bound))
            }
            None => gather(&keyed, FullSort::new(shape)?),
        };
        Ok(Stream { batches, layout: Layout::new(columns) })
    }
}

#[derive(Clone)]
pub(super) struct FullSort {
    shape: Shape,
    runs: Arc<SortedRuns>,
}

impl FullSort {
    fn new(shape: Shape) -> Result<Self> {
        let runs = SortedRuns::new(Self::NAME, &shape.types, &shape.keys, None)?;
        Ok(Self { shape, runs: Arc::new(runs) })
    }

    pub fn by_column(layout: &Layout, key: &Column, batch_rows: usize) -> Result<Self> {
        let output = (0..layout.columns.len()).collect();
        let keys = vec![SortColumn::ascending(layout.position(key.id)?)];
        Self::new(Shape { types: layout.types(), output, keys, batch_rows })
    }
}

impl Stream {
    /// Adds a column with the place of each row.
    pub(super) fn number(&mut self) -> Column {
        let place = Column::new("place", Type::BigInt);
        self.number_as(&place);
        place
    }

    /// Adds `column`, which counts the rows from 1.
    pub(super) fn number_as(&mut self, column: &Column) {
        self.layout =
            Layout::new([&self.layout.columns[..], std::slice::from_ref(column)].concat());
        self.batches = self.batches.in_sequence(|batches| {
            let mut next = 1;
            batches.map(move |batch| {
                let mut batch = batch?;
                let first = next;
                next += batch.rows as i64;
                batch.columns.push(Arc::new(Int64Array::from_iter_values(first..next)));
                Ok(batch)
            })
        });
    }
}

impl Gathering for FullSort {
    const NAME: &'static str = "sort";
    const BYTES_PER_ROW: usize = 8;
    type Spilled = Runs;

    fn in_memory(self: Arc<Self>, all: Gathered, run: &Run) -> Result<Source<Batch>> {
        let (all, mut memory) = all.concat(&self.shape.types, run)?;
        let shape = &self.shape;
        memory.grow(all.rows * size_of::<u32>())?;
        let sorter = Sorter::by_columns(&all, &shape.keys)?;
        let output = all.project(&shape.output);
        let batch_rows = shape.batch_rows;
        let ranges = sorter.split(all.rows, all.rows / (batch_rows * BATCHES_PER_RANGE));
        Ok(source_of(ranges, move |mut rows| {
            let _held = &memory;
            sorter.sort(&mut rows, usize::MAX);
            Ok(in_pieces(output.clone(), rows, batch_rows))
        }))
    }

    fn start_spilling(&self, run: &Run) -> Runs {
        Runs::new(run)
    }

    fn spill(&self, runs: &mut Runs, batches: Vec<Placed>) -> Result<()> {
        self.runs.spill(runs, batches)
    }

    fn on_disk(self: Arc<Self>, runs: Vec<Runs>, run: &Run) -> Result<Source<Batch>> {
        let merge = self.runs.merge(runs, run);
        Ok(source_of(merge.stretches(), move |cuts| {
            let range = merge.load(&cuts)?;
            let Shape { output, batch_rows, .. } = &self.shape;
            Ok(in_pieces(range.rows.project(output), range.order, *batch_rows).inspect(move |_| {
                let _held = &range.memory;
            }))
        }))
    }
}

/// The given `rows` of `all`, gathered a batch at a time.
fn in_pieces(all: Batch, rows: Vec<u32>, batch_rows: usize) -> impl Iterator<Item = Result<Batch>> {
    let rows = UInt32Array::from(rows);
    (0..rows.len())
        .step_by(batch_rows)
        .map(move |at| all.take(&rows.slice(at, batch_rows.min(rows.len() - at))))
}

struct TopK {
    /// With one more column and key than the input: the place of the row in the input.
    shape: Shape,
    k: usize,
    /// The first key of the k-th best row so far, once that is not NULL.
    bound: Arc<DynamicFilter>,
}

struct Candidates {
    batches: Vec<Batch>,
    rows: usize,
    counter: RowCounter,
    memory: Reservation,
}

impl TopK {
    fn new(mut shape: Shape, k: usize, bound: Arc<DynamicFilter>) -> Self {
        shape.keys.push(SortColumn::ascending(shape.types.len()));
        shape.types.push(Type::BigInt);
        Self { shape, k, bound }
    }

    /// The best k rows of `batches`, in order.
    fn best(&self, batches: &[Batch]) -> Result<Batch> {
        let all = Batch::concat(batches, &self.shape.types)?;
        let mut rows: Vec<u32> = (0..all.rows as u32).collect();
        Sorter::by_columns(&all, &self.shape.keys)?.sort(&mut rows, self.k);
        rows.truncate(self.k);
        Ok(all.take(&rows.into())?.compact())
    }

    /// Keeps only the best k of a worker's candidates, and tightens the bound to the last of them.
    fn prune(&self, candidates: &mut Candidates) -> Result<()> {
        let best = self.best(&candidates.batches)?;
        let first_key = self.shape.keys[0];
        let values = &best.columns[first_key.position];
        if let Some(last) = best.rows.checked_sub(1)
            && values.is_valid(last)
        {
            self.bound.tighten(Vector::constant(values.slice(last, 1)), first_key.order)?;
        }
        candidates.memory.resize(best.bytes())?;
        candidates.rows = best.rows;
        candidates.batches = vec![best];
        Ok(())
    }
}

impl Blocking<Batch> for TopK {
    type State = Candidates;
    type Output = Batch;

    fn start(&self, run: &Run) -> Result<Candidates> {
        let counter = RowCounter::default();
        let memory = run.reserve("sort");
        Ok(Candidates { batches: Vec::new(), rows: 0, counter, memory })
    }

    fn push(&self, state: &mut Candidates, mut batch: Batch, position: Position) -> Result<()> {
        batch.columns.push(state.counter.number(batch.rows, position));
        let first_key = &batch.columns[self.shape.keys[0].position];
        let batch = batch.filter(&self.bound.test(first_key)?)?;
        if batch.rows == 0 {
            return Ok(());
        }
        state.rows += batch.rows;
        state.memory.grow(state.batches.push_mut(batch.compact()).bytes())?;
        // Sorting only at twice k rows spreads its cost over at least k new ones.
        if state.rows / 2 >= self.k.max(1) {
            self.prune(state)?;
        }
        Ok(())
    }

    fn merge(self: Arc<Self>, states: Vec<Candidates>, _: &Run) -> Result<Source<Batch>> {
        let batches: Vec<Batch> = states.into_iter().flat_map(|state| state.batches).collect();
        let best = self.best(&batches)?.project(&self.shape.output);
        Ok(source_of(best.split(self.shape.batch_rows), |batch| Ok([Ok(batch)])))
    }
}
