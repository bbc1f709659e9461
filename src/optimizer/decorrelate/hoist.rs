//! The easy case: a subquery reads the outer row only in conditions that could as well be checked
//! after it. They become conditions of the join, whatever their form.

use crate::plan::{ColumnSet, Expr, Join, JoinKind, Plan, Substitution};

/// Whether [`hoist`] would leave nothing in `plan` that reads `outer`, and change no result.
pub(super) fn is_possible(plan: &Plan, outer: &ColumnSet) -> bool {
    let is_free = || !plan.exprs().iter().any(|expr| expr.reads_any(outer));
    match plan {
        Plan::Filter { input, .. } => is_possible(input, outer),
        Plan::Map { input, .. } | Plan::Sort { input, limit: None, .. } => {
            is_free() && is_possible(input, outer)
        }
        Plan::FlatMap(node) => is_free() && is_possible(&node.input, outer),
        Plan::Join(Join { left, right, kind: JoinKind::Inner, .. }) => {
            is_possible(left, outer) && is_possible(right, outer)
        }
        Plan::Join(Join { left, right, kind, .. }) if !matches!(kind, JoinKind::Full) => {
            is_free() && !right.reads_any(outer) && is_possible(left, outer)
        }
        other => !other.reads_any(outer),
    }
}

/// Removes the conditions that read `outer`, and makes `plan` give the columns that they need.
pub(super) fn hoist(plan: &mut Plan, outer: &ColumnSet) -> Vec<Expr> {
    let mut hoisted: Vec<Expr> =
        plan.inputs_mut().into_iter().flat_map(|input| hoist(input, outer)).collect();
    match plan {
        Plan::Filter { conditions, .. } | Plan::Join(Join { conditions, .. }) => {
            hoisted.extend(conditions.extract_if(.., |condition| condition.reads_any(outer)));
        }
        Plan::Map { input, columns } if !hoisted.is_empty() => {
            // The map passes on what the conditions read. It does so under new ids, since another
            // copy of this plan may have the same ones inside it.
            let available = input.column_ids();
            let mut exposed = Substitution::default();
            let read = hoisted.iter().flat_map(Expr::columns);
            for column in read.filter(|column| available.contains(&column.id)) {
                exposed.entry(column.id).or_insert_with(|| {
                    let twin = column.twin();
                    columns.push((twin.clone(), column.expr()));
                    twin.expr()
                });
            }
            hoisted.iter_mut().for_each(|condition| condition.substitute(&exposed));
        }
        _ => {}
    }
    hoisted
}
