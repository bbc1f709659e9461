//! What an aggregate node computes from each row.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::ArrayRef;

use crate::data::{Batch, Type, set_rows};
use crate::eval::Evaluator;
use crate::functions::Environment;
use crate::functions::aggregate::Aggregation;
use crate::pipeline::Run;
use crate::plan::{Column, Computed, Expr, ExprKind, ExprSet, Layout};
use crate::{Error, Result};

/// About what it takes to keep a number, with its group and its place in a hash table.
pub(super) const KEPT_VALUE_BYTES: usize = 32;

/// The bounds of what one part of a batch may add to a table.
const LEAST_NEW_BYTES: usize = 1 << 20;
const MOST_NEW_BYTES: usize = 64 << 20;

/// The keys and calls of an aggregate. Its input batches have the columns that the calls read, and
/// then the keys that are not among those.
#[derive(Clone)]
pub(crate) struct Grouping {
    pub keys: Vec<usize>,
    pub key_types: Vec<Type>,
    pub calls: Arc<[Call]>,
    /// Whether a call depends on the order of its rows. If so, the batches end with one more
    /// column: the place of each row in the input.
    pub reads_order: bool,
    /// What the states of one group take before they have had a row.
    pub group_bytes: usize,
    /// What the calls that keep their values, such as a median, may add for each row.
    pub kept_bytes: usize,
}

impl Grouping {
    /// `batch` in parts, each of which adds no more to a table than a worker has room for.
    pub fn in_parts(&self, batch: Batch, run: &Run) -> impl Iterator<Item = Batch> + use<> {
        let room = run.spilling().piece_bytes().clamp(LEAST_NEW_BYTES, MOST_NEW_BYTES);
        batch.split((room / (self.group_bytes + self.kept_bytes).max(1)).max(1))
    }

    /// The grouping, and the expressions for the columns of its input batches.
    pub fn new(
        keys: &[Computed],
        aggregates: &[Computed],
        environment: &Environment,
    ) -> Result<(Self, Vec<Expr>)> {
        let read = Layout::read_by(aggregates.iter().map(|(_, call)| call));
        let mut exprs: ExprSet = read.columns.iter().map(Column::expr).collect();
        let mut place = |key: &Expr| match key.is_volatile() {
            true => exprs.push(key.clone()),
            false => exprs.place(key),
        };
        let calls: Arc<[Call]> = aggregates
            .iter()
            .map(|(_, call)| Call::new(call, &read, environment))
            .collect::<Result<_>>()?;
        let keeps_values = |call: &&Call| call.aggregation.create(true).grows_with_input();
        let grouping = Self {
            kept_bytes: calls.iter().filter(keeps_values).count() * KEPT_VALUE_BYTES,
            keys: keys.iter().map(|(_, key)| place(key)).collect(),
            key_types: keys.iter().map(|(column, _)| column.ty.clone()).collect(),
            reads_order: calls.iter().any(|call| call.reads_order),
            group_bytes: calls.iter().map(|call| call.aggregation.group_bytes()).sum(),
            calls,
        };
        Ok((grouping, exprs.iter().cloned().collect()))
    }
}

/// One aggregate of the select list.
pub(crate) struct Call {
    pub aggregation: Aggregation,
    reads_order: bool,
    filter: Option<Evaluator>,
    /// The columns that `args` read.
    inputs: Vec<usize>,
    /// The arguments, and then the ORDER BY keys if they matter.
    args: Vec<Evaluator>,
}

impl Call {
    /// Whether the state of even one group can go to the disk.
    pub fn spills_by_itself(&self) -> bool {
        self.aggregation.is_distinct || self.aggregation.is_by_rank()
    }

    fn new(expr: &Expr, layout: &Layout, environment: &Environment) -> Result<Self> {
        let ExprKind::Aggregate(call) = &expr.kind else {
            return Err(Error::internal(format!("`{expr}` is no aggregate")));
        };
        let aggregation = call.aggregation(&expr.args, &expr.ty);
        let (values, keys, filter) = call.split(&expr.args);
        let reads_order = aggregation.reads_order();
        let order_keys = if reads_order { keys.len() } else { 0 };
        let args = &expr.args[..values.len() + order_keys];
        let inputs = Layout::read_by(args);
        Ok(Self {
            aggregation,
            reads_order,
            filter: Evaluator::each(filter, layout, environment)?.pop(),
            inputs: layout.positions(&inputs.columns)?,
            args: Evaluator::each(args, &inputs, environment)?,
        })
    }

    /// The input of the call's accumulator: the groups and operands of the rows that pass FILTER.
    pub fn operands<'a>(
        &self,
        groups: &'a [u32],
        batch: &Batch,
    ) -> Result<(Cow<'a, [u32]>, Vec<ArrayRef>)> {
        let mut inputs = batch.project(&self.inputs);
        let mut groups = Cow::Borrowed(groups);
        if self.reads_order {
            // The places go through the filter with the other inputs.
            inputs.columns.extend(batch.columns.last().cloned());
        }
        if let Some(filter) = &self.filter {
            let rows = set_rows(&filter.test(batch)?);
            groups = rows.iter().map(|&row| groups[row as usize]).collect();
            inputs = inputs.take(&rows.into())?;
        }
        let places = inputs.columns.pop_if(|_| self.reads_order);
        let mut args = Evaluator::arrays(&self.args, &inputs)?;
        args.extend(places);
        Ok((groups, args))
    }
}
