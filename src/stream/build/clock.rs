//! `now()`. Only a filter and a map can read it, so it is lifted out of any other node.

use super::wire::Wire;
use super::{Builder, refuse_volatile};
use crate::Result;
use crate::exec::wanting;
use crate::plan::{Column, ColumnSet, Computed, Expr, ExprKind, JoinKind, Layout, Plan};
use crate::stream::clock::{ClockFilter, ClockMap, Timed, Trend};

/// Whether a map below `plan`, or `plan` itself, may stamp rows, given whether the node above may.
pub(super) fn may_stamp_below(plan: &Plan, may_stamp: bool) -> bool {
    match plan {
        Plan::TimeWindow(_) => true,
        Plan::Map { .. }
        | Plan::Sort { limit: None, .. }
        | Plan::Limit { .. }
        | Plan::Union { .. }
        | Plan::Cache { .. } => may_stamp,
        _ => false,
    }
}

/// `plan`, with whatever its top node reads of the clock moved to a filter above or a map below.
pub(super) fn lifted(mut plan: Plan) -> Plan {
    let can_read_it = matches!(plan, Plan::Scan(_) | Plan::Filter { .. } | Plan::Map { .. });
    if can_read_it || !plan.exprs().into_iter().any(Expr::reads_clock) {
        return plan;
    }
    if let Plan::Join(join) = &mut plan
        && matches!(join.kind, JoinKind::Inner)
    {
        let timed = join.conditions.extract_if(.., |condition| condition.reads_clock()).collect();
        return plan.filter(timed);
    }
    let inputs = Vec::from_iter(plan.inputs().into_iter().map(Plan::column_ids));
    let followed = plan.inputs().into_iter().position(Plan::is_continuous).unwrap_or(0);
    let mut computed = vec![Vec::new(); inputs.len()];
    let mut lift = |part: &Expr| {
        let needs_its_place = |kind: &ExprKind| {
            kind.needs_a_node() || matches!(kind, ExprKind::Shared | ExprKind::Variable { .. })
        };
        if !part.reads_clock() || part.find(needs_its_place).is_some() {
            return None;
        }
        let input = match part.columns().next() {
            Some(_) => inputs.iter().position(|columns| part.reads_only(columns))?,
            None => followed,
        };
        let column = Column::describing(part);
        computed[input].push((column.clone(), part.clone()));
        Some(column.expr())
    };
    plan.exprs_mut().into_iter().for_each(|expr| expr.replace(&mut lift));
    for (input, computed) in plan.inputs_mut().into_iter().zip(computed) {
        if !computed.is_empty() {
            *input = input.take().extend(computed);
        }
    }
    plan
}

impl Builder<'_> {
    fn timed(&self, exprs: Vec<Expr>, input: &Wire) -> Result<Timed> {
        Timed::new(exprs, input.layout.clone(), self.environment, self.now.clone())
    }

    /// The conditions that read the clock come last, so that it keeps as few rows as can be.
    pub(super) fn filter(
        &mut self,
        input: &Wire,
        conditions: Vec<Expr>,
        wanted: &ColumnSet,
    ) -> Result<Wire> {
        let (timed, plain): (Vec<_>, Vec<_>) = conditions.into_iter().partition(Expr::reads_clock);
        let mut rows =
            self.streaming(input, &wanting(wanted, &timed), |rows| rows.filter(plain))?;
        refuse_volatile(&timed)?;
        // Those that settle by failing go first, for the same reason.
        let (falling, others): (Vec<_>, Vec<_>) =
            timed.into_iter().partition(|condition| Trend::of(condition) == Some(Trend::Falling));
        for conditions in [falling, others].into_iter().filter(|all| !all.is_empty()) {
            let condition = Expr::all(conditions);
            let trend = Trend::of(&condition);
            let filter = ClockFilter::new(self.timed(vec![condition], &rows)?, trend)?;
            let node = self.add(Some("filter by the clock"), filter, &[&rows]);
            let retracts = rows.retracts || trend != Some(Trend::Rising);
            let Wire { layout, is_summary, open_edges, .. } = rows;
            rows = Wire { is_summary, open_edges, ..Wire::new(node, layout, retracts) };
        }
        Ok(rows)
    }

    pub(super) fn clock_map(&mut self, input: &Wire, columns: Vec<Computed>) -> Result<Wire> {
        let only_stamps = self.may_stamp && !input.retracts;
        let (given, exprs): (Vec<Column>, Vec<Expr>) = columns.iter().cloned().unzip();
        refuse_volatile(exprs.iter().filter(|_| !only_stamps))?;
        let map = ClockMap::new(self.timed(exprs, input)?, only_stamps)?;
        let node = self.add((!only_stamps).then_some("map of the clock"), map, &[input]);
        let stamped = input.computing(&columns, node, Layout::new(given));
        if only_stamps {
            return Ok(stamped);
        }
        let Wire { layout, is_summary, open_edges, .. } = stamped;
        Ok(Wire { is_summary, open_edges, is_consolidated: true, ..Wire::new(node, layout, true) })
    }
}
