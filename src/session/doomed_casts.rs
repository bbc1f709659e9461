//! Finds a literal or a parameter that cannot be cast, without running its query.
//!
//! The optimiser leaves a constant that fails as it is, since it is an error only if a row reaches
//! it. A check reads no rows, and so takes it that some row will, unless the plan shows otherwise.

use crate::Result;
use crate::functions::Environment;
use crate::plan::{Expr, ExprKind, Plan, Substitution};

pub(super) fn check(plan: &Plan, environment: &Environment) -> Result<()> {
    check_node(plan, &mut Substitution::default(), environment)
}

/// `literals` gathers the columns that are only a literal, since a node above may cast them.
fn check_node(plan: &Plan, literals: &mut Substitution, environment: &Environment) -> Result<()> {
    plan.inputs().into_iter().try_for_each(|input| check_node(input, literals, environment))?;
    let with_literals = |expr: &Expr, literals: &Substitution| {
        let mut expr = expr.clone();
        expr.substitute(literals);
        expr
    };
    for expr in plan.exprs() {
        check_expr(&with_literals(expr, literals), environment)?;
    }
    if let Plan::Map { columns, .. } = plan {
        for (column, expr) in columns {
            let value = with_literals(expr, literals);
            literals.extend(value.as_literal().is_some().then_some((column.id, value)));
        }
    }
    Ok(())
}

fn check_expr(expr: &Expr, environment: &Environment) -> Result<()> {
    if matches!(expr.kind, ExprKind::Cast(_)) && expr.is_constant() {
        return expr.evaluate(environment).map(drop);
    }
    reached(expr).into_iter().try_for_each(|arg| check_expr(arg, environment))
}

/// The arguments whose failure may fail `expr`.
fn reached(expr: &Expr) -> Vec<&Expr> {
    let mut reached = Vec::new();
    match expr.kind {
        ExprKind::Try => {}
        ExprKind::Case => {
            let (arms, otherwise) = expr.args.as_chunks::<2>();
            for [condition, value] in arms {
                match condition.as_literal().map(|_| condition.as_boolean()) {
                    Some(Some(true)) => return [reached, vec![value]].concat(),
                    Some(_) => {}
                    None => reached.extend([condition, value]),
                }
            }
            reached.extend(otherwise);
        }
        ExprKind::Coalesce => {
            let is_a_value = |arg: &Expr| arg.as_literal().is_some_and(|it| it.nulls(1).is_none());
            reached.extend(expr.args.iter().take_while(|arg| !is_a_value(arg)));
        }
        _ => reached.extend(&expr.args),
    }
    reached
}
