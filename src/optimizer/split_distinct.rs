//! Turns `count(DISTINCT x) … GROUP BY k` into a count over `GROUP BY k, x`.
//!
//! The set of values in a DISTINCT aggregate is merged by one worker for each group, while the
//! groups of a GROUP BY are merged by all workers. The rule applies only if every aggregate is
//! DISTINCT over the same value, and none depends on the order of its rows.

use super::Context;
use crate::plan::{Column, Computed, Expr, ExprKind, Plan};

pub(super) fn split_distinct(plan: Plan, _context: &Context) -> Plan {
    let plan = plan.map_inputs(|input| split_distinct(input, _context));
    let Plan::Aggregate { input, keys, mut aggregates } = plan else { return plan };
    let Some(value) = only_distinct_value(&aggregates).cloned() else {
        return input.aggregate(keys, aggregates);
    };
    let column = Column::describing(&value);
    for (_, expr) in &mut aggregates {
        if let ExprKind::Aggregate(call) = &mut expr.kind {
            call.is_distinct = false;
            expr.args[0] = column.expr();
        }
    }
    let passed = keys.iter().map(|(key, _)| key.passed()).collect();
    let pairs = keys.into_iter().chain([(column, value)]).collect();
    input.aggregate(pairs, Vec::new()).aggregate(passed, aggregates)
}

fn only_distinct_value(aggregates: &[Computed]) -> Option<&Expr> {
    let (_, first) = aggregates.first()?;
    let value = first.args.first().filter(|value| !value.is_volatile())?;
    let fits = |(_, expr): &Computed| {
        let ExprKind::Aggregate(call) = &expr.kind else { return false };
        call.is_distinct
            && expr.args == std::slice::from_ref(value)
            && !call.aggregation(&expr.args, &expr.ty).reads_order()
    };
    aggregates.iter().all(fits).then_some(value)
}
