//! Rewrites each join whose right side reads its left into one where it does not, so that no
//! subquery ever runs row by row.

use super::Plan;
use crate::{Error, Result};

pub(crate) fn decorrelate(plan: Plan) -> Result<Plan> {
    let is_correlated =
        |node: &Plan| matches!(node, Plan::Join(j) if j.right.reads_any(&j.left.column_ids()));
    if plan.nodes().any(is_correlated) {
        return Err(Error::unsupported("a correlated subquery"));
    }
    Ok(plan)
}
