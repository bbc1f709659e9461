//! Puts a limit on an input of which only the first rows matter: a subquery that is asked whether
//! it has any, and the rows below a window whose first few results are all that is wanted.

use super::Context;
use super::push_limits::limited;
use crate::plan::{
    Exclusion, Expr, ExprKind, FrameBound, FrameUnit, JoinKind, Plan, Window, WindowFunction,
};

pub(super) fn stop_early(mut plan: Plan, _context: &Context) -> Plan {
    match &mut plan {
        Plan::Join(join) if join.conditions.is_empty() => {
            if let JoinKind::Semi | JoinKind::Anti | JoinKind::Mark { test: None, .. } = join.kind {
                *join.right = limited(join.right.take(), 0, Some(1));
            }
        }
        Plan::Limit { input, offset, count: Some(count) } => {
            if let Plan::Window(window) = &mut **input {
                limit_input(window, offset.saturating_add(*count));
            }
        }
        Plan::Window(window) if window.order_by.is_empty() => {
            let only_numbers = window.function_names().all(|name| name == Some("row_number"));
            if let Some(last) = window.last_rank.filter(|_| only_numbers) {
                limit_input(window, last);
            }
        }
        _ => {}
    }
    plan.map_inputs(|input| stop_early(input, _context))
}

/// Keeps those rows below `window` on which its first so many `results` depend, if that is known.
fn limit_input(window: &mut Window, results: usize) {
    let each = window.functions.iter().map(|(_, call)| rows_ahead(call));
    let Some(ahead) = each.collect::<Option<Vec<_>>>() else { return };
    if !window.partition_by.is_empty() || window.order_by.iter().any(|key| key.expr.is_volatile()) {
        return;
    }
    let mut input = window.input.take();
    if !window.order_by.is_empty() {
        input = Plan::Sort { input: Box::new(input), keys: window.order_by.clone(), limit: None };
    }
    let needed = results.saturating_add(ahead.into_iter().max().unwrap_or(0));
    *window.input = limited(input, 0, Some(needed));
}

/// How many rows after its own the result of a window function may depend on.
fn rows_ahead(expr: &Expr) -> Option<usize> {
    let ExprKind::Window(call) = &expr.kind else { return None };
    let [args, start, end, _] = call.split(&expr.args);
    let literal = |offset: &Expr| offset.as_literal()?.get::<i64>(0);
    let ahead_by = |steps: i64| match usize::try_from(steps) {
        Ok(1..) if call.ignores_nulls => None,
        steps => Some(steps.unwrap_or(0)),
    };
    let shift = || args.get(1).map_or(Some(1), literal);
    let name = match &call.function {
        WindowFunction::Builtin(builtin) => builtin.function.name,
        WindowFunction::Aggregate(_) => "",
    };
    match name {
        "row_number" | "rank" | "dense_rank" => Some(0),
        "lead" => ahead_by(shift()?),
        "lag" => ahead_by(shift()?.checked_neg()?),
        "" | "first_value" | "last_value" | "nth_value" => {
            let frame = call.frame;
            let counts_rows = frame.unit == FrameUnit::Rows
                && matches!(frame.exclusion, None | Some(Exclusion::CurrentRow))
                && start.iter().all(|offset| literal(offset).is_some());
            match frame.end {
                _ if !counts_rows => None,
                FrameBound::Unbounded => None,
                FrameBound::Preceding | FrameBound::CurrentRow => Some(0),
                FrameBound::Following => usize::try_from(literal(&end[0])?).ok(),
            }
        }
        _ => None,
    }
}
