//! Makes a plan cheaper without changing its rows. Each rule is a function from plan to plan.

mod cache_invariants;
mod estimate;
mod fold_constants;
mod inline_caches;
mod order_joins;
mod prune_columns;
mod push_filters;
mod push_limits;

use super::{Column, Plan};
use crate::functions::Environment;

/// What a rule may need besides the plan.
struct Context<'a> {
    environment: &'a Environment,
    /// The columns that the user will see.
    output: &'a [Column],
}

/// In the order that they run.
const RULES: &[fn(Plan, &Context) -> Plan] = &[
    inline_caches::inline_caches,
    fold_constants::fold_constants,
    push_filters::push_filters,
    // Pushing a condition through a map may have put constants into it.
    fold_constants::fold_constants,
    order_joins::order_joins,
    push_limits::push_limits,
    cache_invariants::cache_invariants,
    prune_columns::prune_columns,
];

pub(crate) fn optimize(plan: Plan, output: &[Column], environment: &Environment) -> Plan {
    RULES.iter().fold(plan, |plan, rule| rule(plan, &Context { environment, output }))
}
