//! Has each node that compares, orders or groups text with a collation do so by its collated form.
//!
//! It runs before `decorrelate`, whose own joins and groups must tell apart all values that differ.

use crate::Result;
use crate::plan::{Column, Computed, Expr, ExprKind, Plan};

pub(super) fn collate(plan: &mut Plan) -> Result<()> {
    plan.inputs_mut().into_iter().try_for_each(collate)?;
    plan.exprs_mut().into_iter().try_for_each(collate_comparisons)?;
    match plan {
        Plan::Sort { keys, .. } => keys.iter_mut().try_for_each(|key| key.expr.collate()),
        Plan::Window(window) => {
            let order = window.order_by.iter_mut().map(|key| &mut key.expr);
            order.chain(&mut window.partition_by).try_for_each(Expr::collate)
        }
        Plan::Aggregate { keys, .. } if keys.iter().any(|(key, _)| key.ty.holds_a_collation()) => {
            collate_groups(plan)
        }
        _ => Ok(()),
    }
}

fn collate_comparisons(expr: &mut Expr) -> Result<()> {
    expr.args.iter_mut().try_for_each(collate_comparisons)?;
    match expr.kind {
        ExprKind::Compare(_) | ExprKind::InList => expr.args.iter_mut().try_for_each(Expr::collate),
        _ => Ok(()),
    }
}

/// A group shows the first of its spellings.
fn collate_groups(plan: &mut Plan) -> Result<()> {
    let mut shown: Vec<Computed> = plan.columns().iter().map(Column::passed).collect();
    let Plan::Aggregate { keys, aggregates, .. } = plan else { return Ok(()) };
    for ((column, key), (_, value)) in keys.iter_mut().zip(&mut shown) {
        if !column.ty.holds_a_collation() {
            continue;
        }
        let spelling = column.twin();
        *value = spelling.expr();
        aggregates.push((spelling, Expr::aggregate("first", vec![key.clone()])?));
        key.collate()?;
        *column = Column::describing(key);
    }
    *plan = plan.take().map(shown);
    Ok(())
}
