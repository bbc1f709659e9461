//! Makes a plan cheaper without changing its rows.
//!
//! Two steps come first, and always: `collate` applies the collations of text, and `decorrelate`
//! turns each subquery into a join that can be run. Then come the [`RULES`], each a function from
//! plan to plan in a file of its name. Some ask `estimate` how many rows a plan gives. In a debug
//! build, `verify` checks the plan after each.

mod cache_invariants;
mod collate;
mod decorrelate;
mod estimate;
mod factor_sums;
mod fold_constants;
mod inline_caches;
mod order_joins;
mod place_dynamic_filters;
mod prune_columns;
mod push_filters;
mod push_limits;
mod reduce_to_extremes;
mod remove_barriers;
mod share_expressions;
mod share_scans;
mod split_distinct;
mod stop_early;
mod verify;

pub(crate) use self::estimate::Estimator;
pub(crate) use self::place_dynamic_filters::with_dynamic_filters;
pub(crate) use self::remove_barriers::without_barriers;
use crate::functions::Environment;
use crate::plan::{Column, Plan};

/// What a rule may need besides the plan.
struct Context<'a> {
    environment: &'a Environment,
    /// The columns that the user will see.
    output: &'a [Column],
    memory_limit: usize,
    has_moving_clock: bool,
}

struct Rule {
    name: &'static str,
    rewrite: fn(Plan, &Context) -> Plan,
}

/// The rule in the module of this name.
macro_rules! rule {
    ($name:ident) => {
        Rule { name: stringify!($name), rewrite: $name::$name }
    };
}

/// In the order that they run.
const RULES: &[Rule] = &[
    rule!(inline_caches),
    rule!(fold_constants),
    rule!(push_filters),
    // Pushing a condition through a map may have put constants into it.
    rule!(fold_constants),
    rule!(reduce_to_extremes),
    rule!(order_joins),
    rule!(remove_barriers),
    rule!(push_limits),
    rule!(stop_early),
    rule!(cache_invariants),
    rule!(prune_columns),
    rule!(factor_sums),
    rule!(split_distinct),
    rule!(share_expressions),
    rule!(share_scans),
    // Last, since a dynamic filter holds only while the nodes above it stay as they are.
    rule!(place_dynamic_filters),
];

/// A checkpoint holds the state of each node, so a continuous plan keeps the shape that it was
/// written in. A change to what these rules do to one needs a new version of the checkpoint format.
const CONTINUOUS_RULES: &[Rule] = &[
    rule!(inline_caches),
    rule!(fold_constants),
    rule!(push_filters),
    rule!(fold_constants),
    rule!(remove_barriers),
    rule!(push_limits),
    rule!(prune_columns),
];

/// A bound plan as one that can be run.
pub(crate) fn lower(mut plan: Plan) -> crate::Result<Plan> {
    collate::collate(&mut plan)?;
    decorrelate::decorrelate(plan)
}

pub(crate) fn optimize_continuous(
    plan: Plan,
    output: &[Column],
    environment: &Environment,
    has_moving_clock: bool,
) -> Plan {
    let context = Context { environment, output, memory_limit: usize::MAX, has_moving_clock };
    apply(CONTINUOUS_RULES, plan, &context)
}

pub(crate) fn optimize(
    plan: Plan,
    output: &[Column],
    environment: &Environment,
    memory_limit: usize,
) -> Plan {
    let context = Context { environment, output, memory_limit, has_moving_clock: false };
    apply(RULES, plan, &context)
}

/// The plan of a materialised view, which is yet to be cut into stages. Each scan keeps its own
/// filters, the time is left to pass, and each stage gets its [own](with_dynamic_filters) dynamic
/// filters.
pub(crate) fn optimize_for_keeping(
    plan: Plan,
    output: &[Column],
    environment: &Environment,
    memory_limit: usize,
) -> Plan {
    let context = Context { environment, output, memory_limit, has_moving_clock: true };
    let left_out = ["share_scans", "place_dynamic_filters"];
    apply(RULES.iter().filter(|rule| !left_out.contains(&rule.name)), plan, &context)
}

fn apply<'a>(rules: impl IntoIterator<Item = &'a Rule>, mut plan: Plan, context: &Context) -> Plan {
    for Rule { name, rewrite } in rules {
        plan = rewrite(plan, context);
        if cfg!(debug_assertions) {
            let lost = verify::lost_column(&plan, context.output).map(|column| column.name);
            assert_eq!(lost, None, "after the rule {name}, a column is read that no input gives");
        }
    }
    plan
}
