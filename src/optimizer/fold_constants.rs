//! Computes once what does not depend on the row, and simplifies what is left.
//!
//! A constant that fails is left alone: it is an error only if a row reaches it.

use super::Context;
use crate::data::{Comparison, Type};
use crate::functions::Environment;
use crate::functions::coercion::converts;
use crate::plan::{Expr, ExprKind, Plan};

pub(super) fn fold_constants(plan: Plan, context: &Context) -> Plan {
    let mut plan = plan.map_inputs(|input| fold_constants(input, context));
    plan.exprs_mut().into_iter().for_each(|expr| fold(expr, context));
    let conditions = match &mut plan {
        Plan::Filter { conditions, .. } => conditions,
        Plan::Scan(scan) => &mut scan.conditions,
        Plan::Join(join) => &mut join.conditions,
        _ => return plan,
    };
    *conditions = conditions.drain(..).flat_map(Expr::conjuncts).collect();
    // A literal that is left is FALSE or NULL.
    let never_holds = conditions.iter().any(|condition| condition.as_literal().is_some());
    match plan {
        Plan::Filter { .. } | Plan::Scan(_) if never_holds => Plan::empty(plan.columns()),
        Plan::Filter { input, conditions } => input.filter(conditions),
        other => other,
    }
}

fn fold(expr: &mut Expr, context: &Context) {
    let environment = context.environment;
    expr.args.iter_mut().for_each(|arg| fold(arg, context));
    if context.has_moving_clock && expr.is_a_clock() {
        return;
    }
    let is_literal = |expr: &Expr| expr.as_literal().is_some();
    if !is_literal(expr) && expr.args.iter().all(is_literal) && expr.is_constant() {
        if let Ok(value) = expr.evaluate(environment) {
            *expr = Expr::constant(value, expr.ty.clone());
        }
        return;
    }
    match expr.kind {
        ExprKind::And | ExprKind::Or => *expr = simplify_connective(expr.take()),
        ExprKind::Not => *expr = negate(expr.args[0].take()),
        ExprKind::Compare(op) => {
            compare_without_cast(expr, op, environment);
            pass_cutoff(expr);
        }
        ExprKind::Call(_) => look_up_in_list(expr),
        _ => {}
    }
}

fn simplify_connective(Expr { kind, mut args, .. }: Expr) -> Expr {
    // One TRUE settles an OR, and one FALSE an AND.
    let decisive = kind == ExprKind::Or;
    if args.iter().any(|arg| arg.as_boolean() == Some(decisive)) {
        return Expr::boolean(decisive);
    }
    args.retain(|arg| arg.as_boolean().is_none());
    if kind != ExprKind::Or || args.len() < 2 {
        return Expr::connect(kind, args);
    }
    as_in_list(&args).unwrap_or_else(|| factor(args))
}

/// `x = 1 OR x = 2 OR …` as `x IN (1, 2, …)`, which is one lookup however long it is.
fn as_in_list(branches: &[Expr]) -> Option<Expr> {
    const LONGEST_CHAIN_OF_COMPARISONS: usize = 8;
    let value = branches[0].args.first().filter(|value| !value.is_volatile())?;
    let item = |branch: &Expr| match (&branch.kind, &branch.args[..]) {
        (ExprKind::Compare(Comparison::Eq), [own, item]) if own == value => {
            item.as_literal().map(|_| item.clone())
        }
        _ => None,
    };
    let operands = [Some(value.clone())].into_iter().chain(branches.iter().map(item));
    let operands = operands.collect::<Option<Vec<_>>>()?;
    (branches.len() > LONGEST_CHAIN_OF_COMPARISONS)
        .then(|| Expr::new(ExprKind::InList, operands, Type::Boolean))
}

/// `(a AND b) OR (a AND c)` becomes `a AND (b OR c)`, which frees `a` to be a join key or to move.
/// Only leading conditions and those that cannot fail move, since others may rely on a guard.
fn factor(branches: Vec<Expr>) -> Expr {
    let mut branches: Vec<Vec<Expr>> = branches.into_iter().map(Expr::conjuncts).collect();
    let mut common = Vec::new();
    for condition in branches[0].clone() {
        let is_shared = |branch: &Vec<Expr>| match condition.can_fail() {
            true => branch.first() == Some(&condition),
            false => branch.contains(&condition),
        };
        if !condition.is_volatile() && branches.iter().all(is_shared) {
            branches.iter_mut().for_each(|branch| branch.retain(|other| *other != condition));
            common.push(condition);
        }
    }
    if branches.iter().all(|branch| !branch.is_empty()) {
        common.push(Expr::any(branches.into_iter().map(Expr::all).collect()));
    }
    Expr::all(common)
}

/// `list_contains([1, 2, …], x)`, which `x IN [1, 2, …]` is too, becomes `x IN (1, 2, …)`. It
/// passes over a NULL in the list.
fn look_up_in_list(call: &mut Expr) {
    let is_a_search = call.is_call_of("contains") || call.is_call_of("list_contains");
    let Some(mut items) = call.args.first().filter(|_| is_a_search).and_then(Expr::list_items)
    else {
        return;
    };
    items.retain(|item| !item.is_null_literal());
    if !items.is_empty() {
        items.insert(0, call.args[1].take());
        *call = Expr::new(ExprKind::InList, items, Type::Boolean);
    }
}

fn negate(mut condition: Expr) -> Expr {
    match condition.kind {
        ExprKind::Not => condition.args[0].take(),
        ExprKind::Compare(op) => Expr { kind: ExprKind::Compare(op.negated()), ..condition },
        _ => condition.negated(),
    }
}

/// `CAST(day AS TIMESTAMP) < constant` compares the days themselves when the constant is a whole
/// day, and likewise for integers: no cast for each row.
fn compare_without_cast(comparison: &mut Expr, op: Comparison, environment: &Environment) {
    if comparison.args[0].as_literal().is_some() {
        comparison.args.swap(0, 1);
        comparison.kind = ExprKind::Compare(op.mirrored());
    }
    let [cast @ Expr { kind: ExprKind::Cast(_), .. }, constant] = comparison.args.as_mut_slice()
    else {
        return;
    };
    let narrow = cast.args[0].ty.clone();
    let keeps_order = match (&narrow, &cast.ty) {
        (Type::Date, Type::Timestamp) => true,
        (from, to) => from.is_integer() && to.is_integer() && converts(from, to),
    };
    if keeps_order
        && constant.as_literal().is_some()
        && let Some(narrowed) = cast_without_loss(constant, narrow, environment)
    {
        *cast = cast.args[0].take();
        *constant = narrowed;
    }
}

/// In `jaro_similarity(a, b) > 0.9` the function is told the cutoff, below which it may give 0.
fn pass_cutoff(comparison: &mut Expr) {
    let ExprKind::Compare(Comparison::Gt | Comparison::GtEq) = comparison.kind else { return };
    let [measure, cutoff] = comparison.args.as_mut_slice() else { return };
    let names = ["jaro_similarity", "jaro_winkler_similarity"];
    if let Some(name) = names.into_iter().find(|name| measure.is_call_of(name))
        && measure.args.len() == 2
        && cutoff.as_literal().is_some()
        && let Ok(call) =
            Expr::call(name, [&measure.args[..], std::slice::from_ref(cutoff)].concat())
    {
        *measure = call.at(measure.span);
    }
}

/// `literal` as a literal of type `ty`, if casting that back gives `literal` again.
fn cast_without_loss(literal: &Expr, ty: Type, environment: &Environment) -> Option<Expr> {
    let value = literal.clone().cast(&ty).evaluate(environment).ok()?;
    let converted = Expr::constant(value, ty);
    let back = converted.clone().cast(&literal.ty).evaluate(environment).ok()?;
    (Expr::constant(back, literal.ty.clone()) == *literal).then_some(converted)
}
