//! Removes the barriers of a policy, once no later rule moves a condition that can fail.

use super::Context;
use crate::plan::Plan;

pub(super) fn remove_barriers(plan: Plan, _: &Context) -> Plan {
    without_barriers(plan)
}

pub(crate) fn without_barriers(plan: Plan) -> Plan {
    match plan.map_inputs(without_barriers) {
        Plan::Barrier { input } => *input,
        other => other,
    }
}
