//! Moves a limit below maps, so they compute only the rows that are kept, and turns a sort under a
//! limit into a top-k, which holds k rows instead of all. A condition such as `rank() <= 3` does
//! the same for each partition of a window.

use super::Context;
use crate::data::Comparison;
use crate::plan::{Expr, ExprKind, Plan, Scan, Top, Window};

pub(super) fn push_limits(plan: Plan, _context: &Context) -> Plan {
    match plan.map_inputs(|input| push_limits(input, _context)) {
        Plan::Limit { input, offset, count } => limited(*input, offset, count),
        Plan::Filter { mut input, conditions } => {
            if let Plan::Window(window) = &mut *input {
                window.last_rank = conditions.iter().filter_map(|c| last_rank(window, c)).min();
            }
            Plan::Filter { input, conditions }
        }
        other => other,
    }
}

/// The greatest rank that `condition` lets through. Rows ranked after it may go only if every
/// function is a ranking, since those alone do not look at later rows.
fn last_rank(window: &Window, condition: &Expr) -> Option<usize> {
    let (ExprKind::Compare(op), [rank, limit]) = (&condition.kind, &condition.args[..]) else {
        return None;
    };
    let is_ranking = |name| matches!(name, Some("row_number" | "rank" | "dense_rank"));
    let is_own = window.functions.iter().any(|(column, _)| rank.as_column() == Some(column));
    let has_arguments = window.functions.iter().any(|(_, call)| !call.args.is_empty());
    if !is_own || has_arguments || !window.function_names().all(is_ranking) {
        return None;
    }
    let limit = usize::try_from(limit.as_literal()?.get::<i64>(0)?).ok()?;
    match op {
        Comparison::Eq | Comparison::LtEq => Some(limit),
        Comparison::Lt => limit.checked_sub(1),
        _ => None,
    }
}

pub(super) fn limited(plan: Plan, offset: usize, count: Option<usize>) -> Plan {
    let input = match (plan, count) {
        (plan, Some(0)) => return Plan::empty(plan.columns()),
        (Plan::Map { input, columns }, _) => return limited(*input, offset, count).map(columns),
        (Plan::Sort { input, keys, limit: None }, Some(count)) => {
            Plan::Sort { input, keys, limit: Some(Top::new(offset.saturating_add(count))) }
        }
        (Plan::Scan(scan), Some(count)) => {
            Plan::Scan(Scan { limit: Some(offset.saturating_add(count)), ..scan })
        }
        (other, _) => other,
    };
    // A top-k needs no limit above it, unless that skips rows or keeps fewer than k.
    if let Plan::Sort { limit: Some(top), .. } = &input
        && offset == 0
        && count.is_some_and(|count| count >= top.count)
    {
        return input;
    }
    Plan::Limit { input: Box::new(input), offset, count }
}
