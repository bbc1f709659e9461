//! Window functions.
//!
//! The input is gathered and partitioned into ranges of its partition keys. Each range is a
//! partition of the pipeline, where a worker sorts the rows and computes every function over them.
//! With no partition keys there is one range, and only its sort is shared among the workers. An
//! input that does not fit in memory is sorted on the disk.
//!
//! `frames` finds the rows that each function sees, and `top_k` drops early those that a bound on a
//! rank rules out. A single partition that does not fit is `large`: it stays on the disk in
//! `chunks`, and `large_frames` computes aggregates over those.

mod chunks;
mod frames;
mod large;
mod large_frames;
mod top_k;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;

use self::frames::{Bounds, Frames, MOVED_KEY, OWN_KEY, search};
use self::large::LargePartition;
use self::top_k::{MOST_TOP_ROWS, TopKFilter};
use super::gather::{Gathered, Gathering, gather};
use super::places::Placed;
use super::spill::{Runs, SortedRuns};
use super::{Compiler, Stream, kept, wanting};
use crate::data::{Batch, RankedBits, SortColumn, SortOrder, Sorter, Type, true_rows};
use crate::eval::Evaluator;
use crate::functions::aggregate::{self, Aggregation};
use crate::functions::window::{WindowKernel, WindowRows};
use crate::pipeline::{Run, Source, source_of};
use crate::plan::{
    Column, ColumnSet, Expr, ExprKind, ExprSet, Frame, Layout, Window, WindowFunction,
};
use crate::{Error, Result};

/// About how many batches' worth of rows one range has.
const BATCHES_PER_RANGE: usize = 4;

enum Computation {
    Builtin(WindowKernel),
    /// The last argument is the FILTER condition, if it has one.
    Aggregate {
        aggregation: Aggregation,
        has_filter: bool,
    },
}

struct Call {
    computation: Computation,
    args: Vec<Evaluator>,
    ignores_nulls: bool,
    frame: Frame,
    bounds: Bounds<Evaluator>,
}

/// The calls over one window. Its input batches have the columns that are read, and then the keys.
struct WindowNode {
    types: Vec<Type>,
    runs: Arc<SortedRuns>,
    /// The partition keys, and then the ORDER BY keys.
    keys: Vec<SortColumn>,
    partition_key_count: usize,
    output: Vec<usize>,
    calls: Vec<Call>,
    batch_rows: usize,
}

impl Compiler {
    pub(super) fn window(&mut self, window: &Window, wanted: &ColumnSet) -> Result<Stream> {
        let has_keys = !window.partition_by.is_empty() || !window.order_by.is_empty();
        if !has_keys && window.function_names().eq([Some("row_number")]) {
            // Each row can be given as it comes.
            let (number, _) = &window.functions[0];
            let mut stream = self.compile(&window.input, wanted)?;
            stream.number_as(number);
            return Ok(stream);
        }
        let partition_keys = window.partition_by.iter().map(|key| (key, SortOrder::default()));
        let keys: Vec<(&Expr, SortOrder)> = partition_keys
            .chain(window.order_by.iter().map(|key| (&key.expr, key.order)))
            .collect();
        let carried = wanting(wanted, window.functions.iter().map(|(_, call)| call));
        let input =
            self.compile(&window.input, &wanting(&carried, keys.iter().map(|(key, _)| *key)))?;
        let (carried_columns, _) = kept(&input.layout, &carried);
        let layout = Layout::new(carried_columns);
        let mut exprs: ExprSet = layout.columns.iter().map(Column::expr).collect();
        let column = |(key, order)| SortColumn { position: exprs.place(key), order };
        let keys: Vec<SortColumn> = keys.into_iter().map(column).collect();
        let (mut columns, output) = kept(&layout, wanted);
        columns.extend(window.functions.iter().map(|(column, _)| column.clone()));
        let calls = window
            .functions
            .iter()
            .map(|(_, call)| self.window_call(call, &layout))
            .collect::<Result<_>>()?;
        let types: Vec<_> = exprs.iter().map(|expr| expr.ty.clone()).collect();
        let partition_key_count = window.partition_by.len();
        let runs = SortedRuns::new(WindowNode::NAME, &types, &keys, Some(partition_key_count))?;
        let node = WindowNode {
            runs: Arc::new(runs),
            types,
            keys,
            partition_key_count,
            output,
            calls,
            batch_rows: self.batch_rows,
        };

        let mut keyed = self.computing(&input, exprs.iter())?;
        let (partition_keys, order_keys) = node.keys.split_at(node.partition_key_count);
        if let Some(k @ 1..=MOST_TOP_ROWS) = window.last_rank
            && let Some(&key) = order_keys.first()
        {
            let top_k = TopKFilter {
                partition_keys: partition_keys.iter().map(|key| key.position).collect(),
                partition_types: window.partition_by.iter().map(|key| key.ty.clone()).collect(),
                key,
                k,
                merges_ties: window.function_names().any(|name| name == Some("dense_rank")),
            };
            keyed = top_k.apply(&keyed);
        }
        Ok(Stream { batches: gather(&keyed, node), layout: Layout::new(columns) })
    }

    fn window_call(&self, expr: &Expr, layout: &Layout) -> Result<Call> {
        let ExprKind::Window(call) = &expr.kind else {
            return Err(Error::internal(format!("`{expr}` is no window function")));
        };
        let [args, start, end, _] = call.split(&expr.args);
        let computation = match &call.function {
            WindowFunction::Builtin(function) => Computation::Builtin(function.kernel()),
            WindowFunction::Aggregate(call) => Computation::Aggregate {
                aggregation: call.aggregation(args, &expr.ty),
                has_filter: call.has_filter,
            },
        };
        let bounds =
            Bounds { start: self.evaluators(start, layout)?, end: self.evaluators(end, layout)? };
        Ok(Call {
            computation,
            args: self.evaluators(args, layout)?,
            ignores_nulls: call.ignores_nulls,
            frame: call.frame,
            bounds,
        })
    }
}

impl Gathering for WindowNode {
    const NAME: &'static str = "window";
    const BYTES_PER_ROW: usize = 48;
    type Spilled = Runs;

    fn in_memory(self: Arc<Self>, gathered: Gathered, run: &Run) -> Result<Source<Batch>> {
        let (all, mut memory) = gathered.concat(&self.types, run)?;
        memory.grow(all.rows * size_of::<u32>())?;
        let node = self.clone();
        let run = run.clone();
        let sorter = self.sorter(&all, self.keys.len())?;
        let range_count = all.rows / (node.batch_rows * BATCHES_PER_RANGE);
        let is_one_partition = node.partition_key_count == 0;
        let ranges = if is_one_partition {
            let sort = |mut rows: Vec<u32>| {
                sorter.sort(&mut rows, usize::MAX);
                Ok(rows)
            };
            vec![run.map_in_parallel(sorter.split(all.rows, range_count), sort)?.concat()]
        } else {
            node.sorter(&all, node.partition_key_count)?.split(all.rows, range_count)
        };
        Ok(source_of(ranges.into_iter().filter(|rows| !rows.is_empty()), move |mut rows| {
            let _held = &memory;
            if !is_one_partition {
                sorter.sort(&mut rows, usize::MAX);
            }
            Ok(node.compute(&all.take(&rows.into())?, &run)?.split(node.batch_rows).map(Ok))
        }))
    }

    fn start_spilling(&self, run: &Run) -> Runs {
        Runs::new(run)
    }

    fn spill(&self, runs: &mut Runs, batches: Vec<Placed>) -> Result<()> {
        self.runs.spill(runs, batches)
    }

    fn on_disk(self: Arc<Self>, runs: Vec<Runs>, run: &Run) -> Result<Source<Batch>> {
        let merge = Arc::new(self.runs.merge(runs, run));
        let mut sources = Vec::new();
        for cuts in merge.stretches() {
            let node = self.clone();
            let merge = merge.clone();
            let run = run.clone();
            let is_large_partition = cuts.len() > 2;
            sources.push(if is_large_partition {
                LargePartition::new(node, &merge, &cuts, &run)?.results()
            } else {
                source_of([cuts], move |cuts| {
                    let sorted = merge.load(&cuts)?.sorted()?;
                    Ok(node.compute(&sorted, &run)?.split(node.batch_rows).map(Ok))
                })
            });
        }
        Ok(Box::new(sources.into_iter().flatten()))
    }
}

impl Call {
    fn has_filter(&self) -> bool {
        matches!(self.computation, Computation::Aggregate { has_filter: true, .. })
    }

    /// The arguments for these rows, and which of the rows pass the FILTER, if there is one.
    fn inputs(&self, rows: &Batch) -> Result<(Batch, Option<BooleanBuffer>)> {
        let mut args = Evaluator::arrays(&self.args, rows)?;
        let filter = args.pop_if(|_| self.has_filter()).map(|filter| true_rows(&filter));
        Ok((Batch::new(args, rows.rows), filter))
    }

    fn bounds(&self, rows: &Batch) -> Result<Bounds<ArrayRef>> {
        let start = Evaluator::arrays(&self.bounds.start, rows)?;
        let end = Evaluator::arrays(&self.bounds.end, rows)?;
        Ok(Bounds { start, end })
    }
}

impl WindowNode {
    /// A sorter of `rows` by the first `count` keys.
    fn sorter(&self, rows: &Batch, count: usize) -> Result<Sorter> {
        Sorter::by_columns(rows, &self.keys[..count])
    }

    /// For each of the `sorted` rows, those that have the same first `count` keys.
    fn ties(&self, sorted: &Batch, count: usize) -> Result<Vec<Range<u32>>> {
        let sorter = self.sorter(sorted, count)?;
        let rows = sorted.rows as u32;
        let mut ties = Vec::with_capacity(sorted.rows);
        let mut start = 0;
        for end in (1..=rows).filter(|&row| row == rows || sorter.compare(row - 1, row).is_ne()) {
            ties.resize(end as usize, start..end);
            start = end;
        }
        Ok(ties)
    }

    /// The order of the single ORDER BY key that a frame with a RANGE offset has.
    fn range_order(&self) -> SortOrder {
        self.keys.last().map(|key| key.order).unwrap_or_default()
    }

    /// The output for `sorted`, which has whole partitions.
    fn compute(&self, sorted: &Batch, run: &Run) -> Result<Batch> {
        let partitions = self.ties(sorted, self.partition_key_count)?;
        let peers = self.ties(sorted, self.keys.len())?;
        let peer_starts = || {
            let starts_peers = |row: usize| peers[row].start as usize == row;
            Arc::new(RankedBits::new(&BooleanBuffer::collect_bool(sorted.rows, starts_peers)))
        };
        let by_value = |operands: &[ArrayRef], is_end| {
            let within = partitions.iter().cloned();
            search(&operands[OWN_KEY], self.range_order(), &operands[MOVED_KEY], within, is_end)
        };
        let mut output = sorted.project(&self.output);
        for call in &self.calls {
            run.check()?;
            let frames = Frames {
                frame: call.frame,
                partitions: &partitions,
                peers: &peers,
                first_row: 0,
                peer_starts: &peer_starts,
                by_value: &by_value,
            };
            let frames = || frames.compute(&call.bounds(sorted)?);
            let (inputs, filter) = call.inputs(sorted)?;
            output.columns.push(match &call.computation {
                Computation::Builtin(kernel) => {
                    let nulls = inputs
                        .columns
                        .first()
                        .and_then(|values| values.nulls())
                        .filter(|_| call.ignores_nulls);
                    kernel(&WindowRows {
                        first_row: 0,
                        earlier_peers: 0,
                        args: &inputs.columns,
                        values: &|rows| Ok(take(&inputs.columns[0], rows, None)?),
                        counted: nulls.map(|nulls| RankedBits::new(nulls.inner())).as_ref(),
                        partitions: &partitions,
                        peers: &peers,
                        frames: &frames,
                        frame_parts: call.frame.parts(),
                    })?
                }
                Computation::Aggregate { aggregation, .. } => {
                    let frames = aggregate::Frames { ranges: frames()?, parts: call.frame.parts() };
                    aggregation.over_frames(inputs, filter.as_ref(), frames, run)?
                }
            });
        }
        Ok(output)
    }
}
