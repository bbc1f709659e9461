//! Compiles a plan into a [`Pipeline`] of batches. Compiling reads nothing.
//!
//! Here columns get their positions. Each node is told which of its columns are wanted above, and
//! does not gather the others. No node gives an empty batch.
//!
//! Each kind of node has its file: `scan`, `flat_map`, `aggregate`, `join`, `sort`, `window`,
//! `cache` and `recursive`, which keeps the `latest_rows` of a key. Those that need all their input
//! `gather` it, and `spill` what does not fit; `places` restore the order of its rows. `profile`
//! measures them for EXPLAIN ANALYZE, and `drained` tells when a scan is through. `coding` says
//! which columns may come as the codes of a dictionary, and `fetch` reads the other columns of a
//! few rows once those are known.

mod aggregate;
mod cache;
mod coding;
mod drained;
mod fetch;
mod flat_map;
mod gather;
mod join;
mod latest_rows;
mod places;
mod profile;
mod recursive;
mod scan;
mod sort;
mod spill;
mod window;

use std::sync::Arc;

use foldhash::HashMap;

pub(crate) use self::aggregate::{Call, Grouping, Table};
use self::coding::Coding;
pub(crate) use self::drained::WatchedScans;
use self::join::LastingTable;
pub(crate) use self::join::{Alone, more_than_one_row, null_tests, operands_by_side};
pub(crate) use self::profile::Profile;
pub(crate) use self::spill::{Block as SpilledBatch, SpillFile};
use crate::data::{Batch, concat_arrays};
use crate::eval::{DynamicFilter, Evaluator};
use crate::functions::Environment;
use crate::pipeline::{Pipeline, Progress, source_of};
use crate::plan::{Column, ColumnId, ColumnSet, Computed, Expr, ExprKind, Layout, Plan, Received};
use crate::{Error, Result};

/// What hears of a pipeline as it runs. The default hears nothing.
#[derive(Default)]
pub(crate) struct Observers {
    pub profile: Profile,
    pub progress: Progress,
    pub scans: WatchedScans,
}

/// A pipeline whose batches have the `output` columns of `plan`, in that order. It may be run once.
pub(crate) fn compile(
    plan: &Plan,
    output: &[Column],
    environment: Environment,
    batch_rows: usize,
    observers: Observers,
) -> Result<Pipeline<Batch>> {
    let Observers { profile, progress, scans } = observers;
    Compiler { profile, progress, scans, ..Compiler::new(environment, batch_rows) }
        .exactly(plan, output)
}

/// A compiled node.
#[derive(Clone)]
struct Stream {
    batches: Pipeline<Batch>,
    layout: Layout,
}

#[derive(Clone)]
pub(crate) struct Compiler {
    environment: Environment,
    /// How many rows a batch should have, where a node is free to choose.
    batch_rows: usize,
    caches: HashMap<ColumnId, Stream>,
    sorted_caches: ColumnSet,
    dynamic_filters: HashMap<ColumnId, Arc<DynamicFilter>>,
    /// Only within the step of a recursion.
    lasting_tables: HashMap<usize, LastingTable>,
    /// For a stage, what each earlier one has sent it.
    pub received: HashMap<usize, Pipeline<Batch>>,
    profile: Profile,
    pub progress: Progress,
    scans: WatchedScans,
}

/// `wanted`, and all that `exprs` read.
pub(crate) fn wanting<'a>(
    wanted: &ColumnSet,
    exprs: impl IntoIterator<Item = &'a Expr>,
) -> ColumnSet {
    wanted.iter().copied().chain(exprs.into_iter().flat_map(Expr::column_ids)).collect()
}

/// The `wanted` columns of `layout`, and their positions there.
pub(crate) fn kept(layout: &Layout, wanted: &ColumnSet) -> (Vec<Column>, Vec<usize>) {
    let columns =
        layout.columns.iter().enumerate().filter(|(_, column)| wanted.contains(&column.id));
    columns.map(|(position, column)| (column.clone(), position)).unzip()
}

fn non_empty(batch: Batch) -> Option<Batch> {
    (batch.rows > 0).then_some(batch)
}

fn limited(batches: &Pipeline<Batch>, offset: usize, count: Option<usize>) -> Pipeline<Batch> {
    batches.in_sequence(move |input| {
        let mut input = Some(input);
        let mut to_skip = offset;
        let mut to_give = count.unwrap_or(usize::MAX);
        std::iter::from_fn(move || {
            while to_give > 0 {
                let batch = match input.as_mut()?.next()? {
                    Ok(batch) => batch,
                    failure => return Some(failure),
                };
                let skipped = to_skip.min(batch.rows);
                let given = to_give.min(batch.rows - skipped);
                to_skip -= skipped;
                to_give -= given;
                if given > 0 {
                    return Some(Ok(batch.slice(skipped, given)));
                }
            }
            input = None;
            None
        })
    })
}

impl Compiler {
    pub fn new(environment: Environment, batch_rows: usize) -> Self {
        Self {
            environment,
            batch_rows,
            caches: HashMap::default(),
            sorted_caches: ColumnSet::default(),
            dynamic_filters: HashMap::default(),
            lasting_tables: HashMap::default(),
            received: HashMap::default(),
            profile: Profile::default(),
            progress: Progress::default(),
            scans: WatchedScans::default(),
        }
    }

    /// The result has those of the plan's columns that are `wanted`, and perhaps others.
    fn compile(&mut self, plan: &Plan, wanted: &ColumnSet) -> Result<Stream> {
        self.compile_coded(plan, wanted, &Coding::default())
    }

    fn compile_coded(
        &mut self,
        plan: &Plan,
        wanted: &ColumnSet,
        coding: &Coding,
    ) -> Result<Stream> {
        let stream = self.node(plan, wanted, coding)?;
        Ok(self.metered(plan, stream))
    }

    fn metered(&self, plan: &Plan, mut stream: Stream) -> Stream {
        if let Some(meter) = self.profile.meter(plan) {
            stream.batches = stream.batches.metered(meter.clone(), |batch| batch.rows);
        }
        stream
    }

    fn node(&mut self, plan: &Plan, wanted: &ColumnSet, coding: &Coding) -> Result<Stream> {
        if let Some(stream) = self.fetched(plan, wanted)? {
            return Ok(stream);
        }
        match plan {
            Plan::Scan(scan) => self.scan(scan, wanted, coding),
            Plan::Values { columns, rows } => self.values(columns, rows),
            Plan::Map { input, columns } => self.map(input, columns, wanted, coding),
            Plan::Filter { input, conditions } => self.filter(input, conditions, wanted, coding),
            Plan::FlatMap(node) => self.flat_map(node, wanted, coding),
            Plan::Aggregate { input, keys, aggregates } => self.aggregate(input, keys, aggregates),
            Plan::Window(window) => self.window(window, wanted),
            Plan::TimeWindow(node) => self.compile(&node.clone().expanded()?, wanted),
            Plan::Recursive(node) => self.recursive(node),
            Plan::Join(join) => self.join(join, wanted),
            Plan::Sort { input, keys, limit } => self.sort(input, keys, limit.as_ref(), wanted),
            Plan::Limit { input, offset, count } => self.limit(input, *offset, *count, wanted),
            Plan::Union { inputs, columns } => self.union(inputs, columns),
            Plan::Cache { name, shared, body } => self.cache(name, shared, body, wanted),
            Plan::Cached { name, columns } => self.cached(name, columns),
            Plan::Received(node) => self.received(node),
            Plan::Barrier { input } => self.compile(input, wanted),
        }
    }

    fn received(&self, node: &Received) -> Result<Stream> {
        let (columns, positions): (_, Vec<usize>) = node.columns.iter().cloned().unzip();
        let sent = self.received.get(&node.stage).cloned();
        let sent = sent.ok_or_else(|| Error::internal("a stage is read that has sent nothing"))?;
        let batches =
            if node.holds_states { sent } else { sent.map(move |batch| batch.project(&positions)) };
        Ok(Stream { batches, layout: Layout::new(columns) })
    }

    pub fn exactly(&mut self, plan: &Plan, columns: &[Column]) -> Result<Pipeline<Batch>> {
        let Stream { batches, layout } =
            self.compile(plan, &columns.iter().map(|column| column.id).collect())?;
        let positions = layout.positions(columns)?;
        Ok(batches.map(move |batch| batch.project(&positions)))
    }

    fn evaluators<'a>(
        &self,
        exprs: impl IntoIterator<Item = &'a Expr>,
        layout: &Layout,
    ) -> Result<Vec<Evaluator>> {
        Evaluator::each(exprs, layout, &self.environment)
    }

    fn values(&self, columns: &[Column], rows: &[Vec<Expr>]) -> Result<Stream> {
        let cells = rows
            .iter()
            .map(|row| self.evaluators(row, &Layout::default()))
            .collect::<Result<Vec<_>>>()?;
        let layout = Layout::new(columns.to_vec());
        let batch_rows = self.batch_rows;
        let types = layout.types();
        let batches = Pipeline::new(move |_| {
            let column = |(index, ty)| {
                let values = cells
                    .iter()
                    .map(|row: &Vec<Evaluator>| Evaluator::array(&row[index], &Batch::unit()));
                concat_arrays(&values.collect::<Result<Vec<_>>>()?, ty)
            };
            let all = Batch::new(
                types.iter().enumerate().map(column).collect::<Result<_>>()?,
                cells.len(),
            );
            Ok(source_of(all.compact().split(batch_rows), |batch| Ok([Ok(batch)])))
        });
        Ok(Stream { batches, layout })
    }

    fn map(
        &mut self,
        input: &Plan,
        computed: &[Computed],
        wanted: &ColumnSet,
        coding: &Coding,
    ) -> Result<Stream> {
        let computed = || computed.iter().filter(|(column, _)| wanted.contains(&column.id));
        let exprs = || computed().map(|(_, expr)| expr);
        let read = wanting(&ColumnSet::default(), exprs());
        let input = self.compile_coded(input, &read, &coding.below_map(computed()))?;
        let may_be_coded = Vec::from_iter(computed().map(|(column, _)| coding.allows(column.id)));
        let batches = self.computing_codes(&input, exprs(), move |place| may_be_coded[place])?;
        let columns = computed().map(|(column, _)| column.clone()).collect();
        Ok(Stream { batches, layout: Layout::new(columns) })
    }

    /// Batches with a column for each of `exprs`.
    fn computing<'a>(
        &self,
        input: &Stream,
        exprs: impl IntoIterator<Item = &'a Expr>,
    ) -> Result<Pipeline<Batch>> {
        self.computing_codes(input, exprs, |_| false)
    }

    fn computing_codes<'a>(
        &self,
        input: &Stream,
        exprs: impl IntoIterator<Item = &'a Expr>,
        may_be_coded: impl Fn(usize) -> bool + Send + Sync + 'static,
    ) -> Result<Pipeline<Batch>> {
        let exprs = Vec::from_iter(exprs);
        let is_in_order =
            |kind: &ExprKind| matches!(kind, ExprKind::CustomCall(it) if it.is_in_order);
        let is_in_order = exprs.iter().any(|expr| expr.find(is_in_order).is_some());
        let evaluators = self.evaluators(exprs, &input.layout)?;
        let compute = Arc::new(move |batch: Batch| {
            let columns = Evaluator::arrays_or_codes(&evaluators, &batch, &may_be_coded)?;
            Ok(Batch::new(columns, batch.rows))
        });
        if !is_in_order {
            return Ok(input.batches.step(move |batch| compute(batch).map(Some)));
        }
        // So the numbers of a sequence rise with the rows.
        Ok(input.batches.in_sequence(move |batches| {
            let compute = compute.clone();
            batches.map(move |batch| compute(batch?))
        }))
    }

    fn limit(
        &mut self,
        input: &Plan,
        offset: usize,
        count: Option<usize>,
        wanted: &ColumnSet,
    ) -> Result<Stream> {
        let Stream { batches, layout } = self.compile(input, wanted)?;
        Ok(Stream { batches: limited(&batches, offset, count), layout })
    }

    fn union(&mut self, inputs: &[(Plan, Vec<Column>)], columns: &[Column]) -> Result<Stream> {
        let inputs =
            inputs.iter().map(|(input, own)| self.exactly(input, own)).collect::<Result<_>>()?;
        Ok(Stream { batches: Pipeline::in_turn(inputs), layout: Layout::new(columns.to_vec()) })
    }
}
