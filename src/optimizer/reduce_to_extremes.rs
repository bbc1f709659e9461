//! Has `x > ANY (…)`, and so `ALL` too, look at two rows of its subquery: the least or the greatest
//! value, and a NULL if there is one.

use super::Context;
use crate::data::Comparison;
use crate::plan::{Column, Expr, ExprKind, Join, JoinKind, Plan};

pub(super) fn reduce_to_extremes(plan: Plan, _context: &Context) -> Plan {
    let mut plan = plan.map_inputs(|input| reduce_to_extremes(input, _context));
    if let Plan::Join(join) = &mut plan {
        reduce(join);
    }
    plan
}

fn reduce(Join { left, right, kind, conditions, .. }: &mut Join) -> Option<()> {
    let test = match (kind, conditions.as_mut_slice()) {
        (JoinKind::Mark { test: Some(test), .. }, []) => test,
        (JoinKind::Mark { test: None, .. } | JoinKind::Semi | JoinKind::Anti, [only]) => only,
        _ => return None,
    };
    let ExprKind::Compare(op) = test.kind else { return None };
    if !op.is_ordering() || test.is_volatile() || test.args[0].ty.is_nested() {
        return None;
    }
    let of_left = left.column_ids();
    let of_right = right.column_ids();
    let is_the_value =
        |&at: &usize| test.args[at].reads_only(&of_right) && test.args[1 - at].reads_only(&of_left);
    let place = [0, 1].into_iter().find(is_the_value)?;
    let op = if place == 0 { op } else { op.mirrored() };
    let name = if matches!(op, Comparison::Gt | Comparison::GtEq) { "max" } else { "min" };

    let value = &mut test.args[place];
    let is_null = value.clone().null_test();
    let extreme = Expr::aggregate(name, vec![value.clone()]).ok().filter(|it| it.ty == value.ty)?;
    let column = Column::describing(&extreme);
    *value = column.expr();
    let keys = vec![(Column::describing(&is_null), is_null)];
    **right = right.take().aggregate(keys, vec![(column, extreme)]);
    Some(())
}
