//! Takes out of expressions the parts that need a node of their own: a subquery becomes a join, and
//! an UNNEST a flat_map. A column is left in the place of each.

use crate::plan::{
    Column, ColumnSet, Computed, Expr, ExprKind, ExprSet, JoinKind, Plan, Subquery, SubqueryKind,
};
use crate::{Error, Result};

/// Fails if `expr` has an aggregate, a window function or an UNNEST, which cannot stand in
/// `clause`.
pub(in crate::sql::binder) fn forbid(expr: &Expr, clause: &str) -> Result<()> {
    forbid_where(expr, clause, |kind| kind.needs_a_node() && !matches!(kind, ExprKind::Subquery(_)))
}

pub(in crate::sql::binder) fn forbid_where(
    expr: &Expr,
    clause: &str,
    is_forbidden: impl Fn(&ExprKind) -> bool,
) -> Result<()> {
    let Some(found) = expr.find(is_forbidden) else { return Ok(()) };
    let (what, hint) = match found.kind {
        ExprKind::Aggregate(_) => {
            ("an aggregate", (clause == "WHERE").then_some("filter groups with HAVING"))
        }
        ExprKind::Window(_) => {
            ("a window function", Some("filter on one with QUALIFY, or in an outer query"))
        }
        ExprKind::Grouping => ("`grouping`", None),
        ExprKind::Unnest => ("UNNEST", Some("move it to the FROM clause")),
        _ => ("a subquery", None),
    };
    Err(Error::syntax(format!("{what} cannot be used in {clause}"))
        .at(found.span)
        .with_hint(hint.map(str::to_owned)))
}

pub(in crate::sql::binder) fn has_subquery(expr: &Expr) -> bool {
    expr.find(|kind| matches!(kind, ExprKind::Subquery(_))).is_some()
}

/// Whether `expr`, or a subquery in it, reads any of `columns`.
pub(in crate::sql::binder) fn reads(expr: &Expr, columns: &ColumnSet) -> bool {
    let is_a_reader = |kind: &ExprKind| match kind {
        ExprKind::Subquery(inner) => inner.plan.reads_any(columns),
        _ => false,
    };
    expr.reads_any(columns) || expr.find(is_a_reader).is_some()
}

/// `plan`, joined with each subquery in `exprs`.
pub(in crate::sql::binder) fn lift_subqueries<'a>(
    mut plan: Plan,
    exprs: impl IntoIterator<Item = &'a mut Expr>,
) -> Plan {
    let mut joined = None;
    for expr in exprs.into_iter().filter(|expr| has_subquery(expr)) {
        let joined = joined.get_or_insert_with(|| plan.column_ids());
        lift_from(expr, &mut plan, joined);
    }
    plan
}

/// `joined` has the columns that `plan` gives, so that a copy of a subquery is not joined again.
fn lift_from(expr: &mut Expr, plan: &mut Plan, joined: &mut ColumnSet) {
    expr.args.iter_mut().for_each(|arg| lift_from(arg, plan, joined));
    let ExprKind::Subquery(subquery) = &mut expr.kind else { return };
    let Subquery { kind, plan: inner, result } = &mut **subquery;
    let argument = expr.args.pop();
    if joined.insert(result.id) {
        *plan = match (*kind, argument) {
            (SubqueryKind::Scalar, Some(value)) => {
                let values = inner.take().map(vec![(result.clone(), value)]);
                plan.take().join(JoinKind::Single, values, Vec::new())
            }
            (_, test) => {
                let mark = JoinKind::Mark { column: result.clone(), test };
                plan.take().join(mark, inner.take(), Vec::new())
            }
        };
    }
    *expr = result.expr();
}

/// The rows of `plan` that meet `condition`. Its plain parts go first, so that subqueries see few
/// rows, and a subquery that only decides whether a row stays becomes a semi or anti join.
pub(in crate::sql::binder) fn filtered(plan: Plan, condition: Expr) -> Plan {
    let (with_subquery, plain): (Vec<Expr>, Vec<Expr>) =
        condition.conjuncts().into_iter().partition(has_subquery);
    with_subquery.into_iter().fold(plan.filter(plain), |plan, mut condition| {
        let is_negated = condition.kind == ExprKind::Not;
        let Expr { kind, args, .. } =
            if is_negated { &mut condition.args[0] } else { &mut condition };
        match kind {
            ExprKind::Subquery(subquery) if subquery.kind == SubqueryKind::Exists => {
                let join = if is_negated { JoinKind::Anti } else { JoinKind::Semi };
                plan.join(join, subquery.plan.take(), Vec::new())
            }
            // NOT IN is no anti join, since a NULL on either side drops the row.
            ExprKind::Subquery(subquery) if subquery.kind == SubqueryKind::Any && !is_negated => {
                let plan = lift_subqueries(plan, args.iter_mut());
                plan.join(JoinKind::Semi, subquery.plan.take(), std::mem::take(args))
            }
            _ => lift_subqueries(plan, [&mut condition]).filter(vec![condition]),
        }
    })
}

/// Replaces each part of `exprs` that `is_wanted` by a column, the same for equal parts.
pub(in crate::sql::binder) fn extract(
    exprs: &mut [&mut Expr],
    is_wanted: impl Fn(&Expr) -> bool,
) -> Vec<Computed> {
    let mut columns = Vec::new();
    let mut extracted = ExprSet::default();
    let mut column_for = |node: &Expr| {
        is_wanted(node).then(|| {
            let known = extracted.position(node).filter(|_| !node.is_volatile());
            let position = known.unwrap_or_else(|| {
                columns.push(Column::describing(node));
                extracted.push(node.clone())
            });
            columns[position].expr()
        })
    };
    exprs.iter_mut().for_each(|expr| expr.replace(&mut column_for));
    columns.into_iter().zip(extracted.into_vec()).collect()
}

/// `plan`, expanded by each UNNEST in `exprs`. Those at one depth, counted from the outside,
/// advance side by side.
pub(in crate::sql::binder) fn lift_unnests(plan: Plan, exprs: &mut [&mut Expr]) -> Plan {
    let mut lists = extract(exprs, |node| node.kind == ExprKind::Unnest);
    if lists.is_empty() {
        return plan;
    }
    lists.iter_mut().for_each(|(_, list)| *list = list.args[0].take());
    let mut inner: Vec<&mut Expr> = lists.iter_mut().map(|(_, list)| list).collect();
    lift_subqueries(lift_unnests(plan, &mut inner), inner).flat_map(lists)
}
