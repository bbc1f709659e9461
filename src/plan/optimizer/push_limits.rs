//! Moves a limit below maps, so they compute only the rows that are kept, and turns a sort under a
//! limit into a top-k, which holds k rows instead of all.

use super::Context;
use crate::plan::Plan;

pub(super) fn push_limits(plan: Plan, _context: &Context) -> Plan {
    match plan.map_inputs(|input| push_limits(input, _context)) {
        Plan::Limit { input, offset, count } => limited(*input, offset, count),
        other => other,
    }
}

fn limited(plan: Plan, offset: usize, count: Option<usize>) -> Plan {
    let input = match (plan, count) {
        (plan, Some(0)) => return Plan::empty(plan.columns()),
        (Plan::Map { input, columns }, _) => return limited(*input, offset, count).map(columns),
        (Plan::Sort { input, keys, limit: None }, Some(count)) => {
            Plan::Sort { input, keys, limit: Some(offset.saturating_add(count)) }
        }
        (other, _) => other,
    };
    match input {
        Plan::Sort { limit: Some(k), .. }
            if offset == 0 && count.is_some_and(|count| count >= k) =>
        {
            input
        }
        input => Plan::Limit { input: Box::new(input), offset, count },
    }
}
