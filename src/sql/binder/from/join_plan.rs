//! The plan for a join of two bound sides on a bound condition.

use crate::plan::{Expr, ExprKind, JoinKind, Plan};
use crate::sql::binder::select::lift::{filtered, has_subquery, lift_subqueries, reads};
use crate::{Error, Result};

/// A join as SQL has it. A plan's [`JoinKind`] has no RIGHT, but has kinds for subqueries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::sql::binder) enum SqlJoin {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

impl SqlJoin {
    pub fn keeps_unmatched_left(self) -> bool {
        matches!(self, Self::Left | Self::Full)
    }

    pub fn keeps_unmatched_right(self) -> bool {
        matches!(self, Self::Right | Self::Full)
    }

    pub fn has_only_left_columns(self) -> bool {
        matches!(self, Self::Semi | Self::Anti)
    }
}

pub(in crate::sql::binder) fn joined(
    left: Plan,
    kind: SqlJoin,
    right: Plan,
    condition: Expr,
) -> Result<Plan> {
    if kind.keeps_unmatched_right() && right.reads_any(&left.column_ids()) {
        let message = "the right side of a RIGHT or FULL join cannot read its left side";
        return Err(Error::syntax(message));
    }
    match (kind, right) {
        // An UNNEST in FROM is bound over a single empty row. The left side takes its place.
        (SqlJoin::Inner, Plan::FlatMap(mut node)) if node.input.is_unit() => {
            *node.input = left;
            Ok(filtered(Plan::FlatMap(node), condition))
        }
        (SqlJoin::Left, Plan::FlatMap(mut node))
            if node.input.is_unit() && !has_subquery(&condition) =>
        {
            *node.input = left;
            node.outer = Some(condition.conjuncts());
            Ok(Plan::FlatMap(node))
        }
        (SqlJoin::Inner, right) => {
            Ok(filtered(left.join(JoinKind::Inner, right, Vec::new()), condition))
        }
        (SqlJoin::Right, right) => joined_on(right, JoinKind::Left, left, condition),
        (SqlJoin::Left, right) => joined_on(left, JoinKind::Left, right, condition),
        (SqlJoin::Full, right) => joined_on(left, JoinKind::Full, right, condition),
        (SqlJoin::Semi, right) => joined_on(left, JoinKind::Semi, right, condition),
        (SqlJoin::Anti, right) => joined_on(left, JoinKind::Anti, right, condition),
    }
}

/// A join whose condition cannot be a filter above it. Each subquery in the condition is joined to
/// the side that it reads. One that reads both goes to the right side, and makes that lateral.
fn joined_on(mut left: Plan, kind: JoinKind, mut right: Plan, condition: Expr) -> Result<Plan> {
    let mut conditions = condition.conjuncts();
    for condition in conditions.iter_mut().filter(|condition| has_subquery(condition)) {
        let left_columns = left.column_ids();
        let right_columns = right.column_ids();
        let mut subqueries = Vec::new();
        outermost_subqueries(condition, &mut subqueries);
        let (reading_left, of_right): (Vec<_>, Vec<_>) =
            subqueries.into_iter().partition(|subquery| reads(subquery, &left_columns));
        let (of_both, of_left): (Vec<_>, Vec<_>) =
            reading_left.into_iter().partition(|subquery| reads(subquery, &right_columns));
        if matches!(kind, JoinKind::Full) && !of_both.is_empty() {
            return Err(Error::unsupported("a subquery that reads both sides of a FULL join"));
        }
        left = lift_subqueries(left, of_left);
        right = lift_subqueries(right, of_right.into_iter().chain(of_both));
    }
    Ok(left.join(kind, right, conditions))
}

fn outermost_subqueries<'a>(expr: &'a mut Expr, found: &mut Vec<&'a mut Expr>) {
    match expr.kind {
        ExprKind::Subquery(_) => found.push(expr),
        _ => expr.args.iter_mut().for_each(|arg| outermost_subqueries(arg, found)),
    }
}
