//! ORDER BY, LIMIT and window functions.

use std::ops::Range;

use super::wire::Wire;
use super::{Builder, fields_of, refusal, refuse_volatile};
use crate::Result;
use crate::data::{KeyCodec, RowCodec, SortOrder};
use crate::eval::Evaluator;
use crate::exec::wanting;
use crate::plan::{Column, ColumnSet, Expr, Layout, Plan, SortKey, Window};
use crate::stream::kernel::{Kernel, Slot};
use crate::stream::plain::Limit;
use crate::stream::time::OpenPartitions;
use crate::stream::top_k::{Keys, Ranking, TopK, TopKSpec};

/// Has `plan` also give the keys of the ORDER BY that its rows are in, if there is one, and returns
/// them. A change has no order, so it is the output that sorts.
pub(super) fn lift(plan: &mut Plan) -> Vec<(Column, SortOrder)> {
    match plan {
        Plan::Sort { input, keys, .. } => {
            let named = |key: &mut SortKey| {
                let column = Column::describing(&key.expr);
                (column.clone(), std::mem::replace(&mut key.expr, column.expr()))
            };
            let computed = Vec::from_iter(keys.iter_mut().map(named));
            let lifted = computed
                .iter()
                .zip(keys)
                .map(|((column, _), key)| (column.clone(), key.order))
                .collect();
            **input = input.take().extend(computed);
            lifted
        }
        Plan::Map { input, columns } => {
            let lifted = lift(input);
            columns.extend(lifted.iter().map(|(column, _)| column.passed()));
            lifted
        }
        Plan::Filter { input, .. }
        | Plan::Limit { input, .. }
        | Plan::Cache { body: input, .. } => lift(input),
        _ => Vec::new(),
    }
}

impl Builder<'_> {
    pub(super) fn keys<'a>(
        &self,
        keys: impl Iterator<Item = (&'a Expr, SortOrder)> + Clone,
        layout: &Layout,
    ) -> Result<Keys> {
        let values = Evaluator::each(keys.clone().map(|(key, _)| key), layout, &self.environment)?;
        Ok(Keys { values, codec: KeyCodec::new(keys.map(|(key, order)| (&key.ty, order)))? })
    }

    /// With a `top`, only the rows at those places are given.
    pub(super) fn sort(
        &mut self,
        input: Plan,
        keys: &[SortKey],
        top: Option<Range<usize>>,
        wanted: &ColumnSet,
    ) -> Result<Wire> {
        let input = self.wire(input, &wanting(wanted, keys.iter().map(|key| &key.expr)))?;
        match top {
            Some(top) => self.top_rows(&input, &[], keys, Vec::new(), top),
            None => Ok(Wire { is_in_order: false, has_windows_in_order: false, ..input }),
        }
    }

    pub(super) fn limit(
        &mut self,
        input: Plan,
        offset: usize,
        count: Option<usize>,
        wanted: &ColumnSet,
    ) -> Result<Wire> {
        let end = count.map_or(usize::MAX, |count| offset.saturating_add(count));
        if let Plan::Sort { input, keys, limit: Some(top) } = input {
            return self.sort(*input, &keys, Some(offset..end.min(top.count)), wanted);
        }
        let is_sorted =
            input.nodes().any(|node| matches!(node, Plan::Sort { .. }) && !self.is_static(node));
        let input = self.wire(input, wanted)?;
        if input.retracts || is_sorted {
            let what = if count.is_some() {
                "LIMIT with no ORDER BY of its own"
            } else {
                "OFFSET with no LIMIT"
            };
            return Err(refusal(
                format_args!("{what}, over rows that can change,"),
                "use ORDER BY and LIMIT together",
            ));
        }
        let node = self.add(Some("limit"), Limit { wanted: offset..end, seen: 0 }, &[&input]);
        Ok(Wire { is_summary: count.is_some(), ..input.passing(node, input.layout.clone()) })
    }

    pub(super) fn window(
        &mut self,
        mut window: Window,
        needed: &ColumnSet,
        wanted: &ColumnSet,
    ) -> Result<Wire> {
        let input = self.wire(window.input.take(), needed)?;
        if input.sealed_by(window.partition_by.iter()).is_some() {
            let whole = self.kernel(&input, wanted, true, |rows| {
                Plan::Window(Window { input: Box::new(rows), ..window })
            })?;
            return Ok(Wire { is_in_order: false, has_windows_in_order: false, ..whole });
        }
        let is_an_open_edge =
            |key: &Expr| key.as_column().is_some_and(|it| input.open_edges.contains(&it.id));
        let Some(last_rank) = window.last_rank else {
            if window.partition_by.iter().any(is_an_open_edge) {
                return self.open_partitions(&input, window);
            }
            let call = &window.functions[0].1;
            let name = window
                .function_names()
                .next()
                .flatten()
                .map_or("an aggregate with OVER".to_owned(), |name| {
                    format!("the window function `{name}`")
                });
            let hint = "a ranking works with a bound, as in QUALIFY rank() OVER (…) <= 3, and any \
                        function with PARTITION BY window_start of a tumble or a hop";
            let origin =
                if call.span.is_none() { ", as an ASOF or POSITIONAL join needs," } else { "" };
            return Err(refusal(format_args!("{name}{origin}"), hint).at(call.span));
        };
        let rankings =
            window.functions.iter().zip(window.function_names()).map(|((column, _), name)| {
                match name {
                    Some("dense_rank") => (column.clone(), Ranking::Dense),
                    Some("rank") => (column.clone(), Ranking::Rank),
                    _ => (column.clone(), Ranking::RowNumber),
                }
            });
        self.top_rows(
            &input,
            &window.partition_by,
            &window.order_by,
            rankings.collect(),
            0..last_rank,
        )
    }

    fn open_partitions(&mut self, input: &Wire, window: Window) -> Result<Wire> {
        let keys = window.partition_by.iter().map(|key| (key, SortOrder::default()));
        let partition_by = self.keys(keys, &input.layout)?;
        let (slot, rows) = Slot::new(&input.layout.columns);
        let plan = Plan::Window(Window { input: Box::new(rows), ..window });
        refuse_volatile(plan.exprs())?;
        let (layout, pipeline) = self.compiled(&plan, &plan.column_ids())?;
        let kernel = Kernel::new(slot, pipeline, layout.types(), true);
        let width = input.layout.columns.len();
        let partitions = OpenPartitions::new(partition_by, kernel, layout.types(), width);
        let state = ("open windows", vec![fields_of(&layout.columns)]);
        let node = self.add_holding(Some(state), partitions, &[input]);
        let Wire { is_summary, open_edges, .. } = input.clone();
        Ok(Wire { is_consolidated: true, is_summary, open_edges, ..Wire::new(node, layout, true) })
    }

    fn top_rows(
        &mut self,
        input: &Wire,
        partition_by: &[Expr],
        order_by: &[SortKey],
        rankings: Vec<(Column, Ranking)>,
        top: Range<usize>,
    ) -> Result<Wire> {
        refuse_volatile(
            partition_by
                .iter()
                .chain(order_by.iter().map(|key| &key.expr))
                .filter(|_| input.retracts),
        )?;
        let (added, rankings): (Vec<Column>, _) = rankings.into_iter().unzip();
        let layout = Layout::new([&input.layout.columns[..], &added].concat());
        let spec = TopKSpec {
            partition_by: self
                .keys(partition_by.iter().map(|key| (key, SortOrder::default())), &input.layout)?,
            order_by: self
                .keys(order_by.iter().map(|key| (&key.expr, key.order)), &input.layout)?,
            rows: RowCodec::new(&input.layout.types())?,
            rankings,
            output: RowCodec::new(&layout.types())?,
            offset: top.start,
            last_rank: top.end,
            retracts: input.retracts,
        };
        let node = self.add(Some("top"), TopK::new(spec), &[input]);
        // With no order, the first rows to come stay the first.
        let retracts = input.retracts || !order_by.is_empty();
        Ok(Wire { is_consolidated: true, is_summary: true, ..Wire::new(node, layout, retracts) })
    }
}
