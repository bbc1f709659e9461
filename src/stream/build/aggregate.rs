//! GROUP BY and DISTINCT: by panes, on whole windows, or standing.

use super::wire::Wire;
use super::{Builder, fields_of, refusal, refuse_volatile};
use crate::Result;
use crate::data::{Field, SortOrder};
use crate::exec::{Grouping, wanting};
use crate::plan::{ColumnSet, Computed, Expr, ExprKind, Layout, Plan, SortKey};
use crate::stream::aggregate::{CallName, StandingAggregate, columns_of};

/// The aggregates whose result is the order of their rows.
const ORDERED: [&str; 4] = ["first", "last", "list", "string_agg"];

fn name(aggregate: &Expr) -> &'static str {
    if let ExprKind::Aggregate(call) = &aggregate.kind { call.function.function.name } else { "" }
}

pub(super) fn call_names(aggregates: &[Computed]) -> Vec<CallName> {
    let is_custom =
        |call: &Expr| matches!(&call.kind, ExprKind::Aggregate(it) if it.custom.is_some());
    aggregates
        .iter()
        .map(|(_, call)| CallName(if is_custom(call) { "" } else { name(call) }))
        .collect()
}

/// The lists of columns that the state of an aggregate has: its keys, and one for each call.
pub(super) fn state_columns(
    keys: &[Computed],
    grouping: &Grouping,
    names: &[CallName],
) -> Vec<Vec<Field>> {
    let keys = fields_of(&Vec::from_iter(keys.iter().map(|(column, _)| column.clone())));
    let calls = names.iter().zip(grouping.calls.iter());
    [keys]
        .into_iter()
        .chain(calls.map(|(name, call)| columns_of(*name, &call.aggregation)))
        .collect()
}

pub(super) fn refuse_lost_order(is_in_order: bool, aggregates: &[Computed]) -> Result<()> {
    let needs_order = |call: &&Expr| {
        ORDERED.contains(&name(call))
            && matches!(&call.kind, ExprKind::Aggregate(own)
                if own.order.is_empty() && own.custom.is_none())
    };
    let lost = aggregates.iter().map(|(_, call)| call).find(needs_order).filter(|_| !is_in_order);
    lost.map_or(Ok(()), |call| {
        let hint = format!("say which order, as in {}(x ORDER BY y)", name(call));
        Err(refusal(format_args!("`{}` of rows that come in no fixed order", name(call)), &hint)
            .at(call.span))
    })
}

impl Builder<'_> {
    pub(super) fn aggregate(
        &mut self,
        mut input: Plan,
        keys: Vec<Computed>,
        aggregates: Vec<Computed>,
    ) -> Result<Wire> {
        let needed =
            wanting(&ColumnSet::default(), keys.iter().chain(&aggregates).map(|(_, expr)| expr));
        if let Some(by_panes) = self.pane_aggregate(&mut input, &keys, &aggregates, &needed)? {
            return Ok(by_panes);
        }
        let input = self.wire(input, &needed)?;
        let sealed = input.sealed_by(keys.iter().map(|(_, key)| key));
        refuse_lost_order(
            input.is_in_order || (sealed.is_some() && input.has_windows_in_order),
            &aggregates,
        )?;
        let Some(sealed) = sealed else {
            return self.standing_aggregate(&input, &keys, &aggregates);
        };
        // So that windows come in their order, also within a micro-batch.
        let edge = keys
            .iter()
            .filter(|(_, key)| key.as_column().is_some_and(|column| column.id == sealed[0]));
        let order = edge
            .map(|(column, _)| SortKey { expr: column.expr(), order: SortOrder::default() })
            .collect();
        let all = keys.iter().chain(&aggregates).map(|(column, _)| column.id).collect();
        let Wire { node, layout, .. } = self.kernel(&input, &all, true, |rows| Plan::Sort {
            input: Box::new(rows.aggregate(keys.clone(), aggregates)),
            keys: order,
            limit: None,
        })?;
        Ok(Wire {
            is_in_order: false,
            has_windows_in_order: false,
            is_summary: true,
            ..input.computing(&keys, node, layout)
        })
    }

    pub(super) fn standing_aggregate(
        &mut self,
        input: &Wire,
        keys: &[Computed],
        aggregates: &[Computed],
    ) -> Result<Wire> {
        refuse_volatile(aggregates.iter().map(|(_, call)| call).filter(|_| input.retracts))?;
        let (grouping, exprs) = Grouping::new(keys, aggregates, &self.environment)?;
        let names = call_names(aggregates);
        let state = ("aggregate", state_columns(keys, &grouping, &names));
        let rows = self.computing(input, exprs)?;
        let aggregate = StandingAggregate::new(grouping, names, input.retracts)?;
        let node = self.add_holding(Some(state), aggregate, &[&rows]);
        let layout =
            Layout::new(keys.iter().chain(aggregates).map(|(column, _)| column.clone()).collect());
        let groups = Wire { is_summary: true, ..input.computing(keys, node, layout) };
        // Then it only drops the rows that it has seen before.
        if !input.retracts && aggregates.is_empty() {
            return Ok(groups);
        }
        let Wire { layout, open_edges, .. } = groups;
        Ok(Wire {
            is_consolidated: true,
            is_summary: true,
            open_edges,
            ..Wire::new(node, layout, true)
        })
    }
}
