//! The comparisons between a join's sides by which its build rows can be searched in order.

use crate::Result;
use crate::data::{Comparison, Interval, Physical, Type};
use crate::eval::Evaluator;
use crate::functions::Environment;
use crate::plan::{Expr, ExprKind, Layout};

/// `build op probe + margin`, where `op` is `<`, `<=`, `>`, `>=` or `<>`.
pub(super) struct Inequality {
    pub build_expr: Expr,
    pub build: Evaluator,
    pub op: Comparison,
    pub probe: Evaluator,
    pub margin: Margin,
}

#[derive(Clone, Copy)]
pub(super) enum Margin {
    /// In the unit that the operands are stored in. It is zero for any that are not integers,
    /// dates or timestamps.
    Whole(i128),
    Real(f64),
}

/// An inequality before it is compiled.
struct Form {
    build: Expr,
    op: Comparison,
    probe: Expr,
    margin: Margin,
}

/// The operands of a comparison as (probe, build), if each reads one side only.
pub(crate) fn operands_by_side<'a>(
    comparison: &'a Expr,
    probe: &Layout,
    build: &Layout,
) -> Option<(&'a Expr, &'a Expr)> {
    let ExprKind::Compare(_) = comparison.kind else { return None };
    arguments_by_side(comparison, probe, build)
}

fn arguments_by_side<'a>(
    expr: &'a Expr,
    probe: &Layout,
    build: &Layout,
) -> Option<(&'a Expr, &'a Expr)> {
    let [a, b] = expr.args.as_slice() else { return None };
    let is_on = |expr: &Expr, side: &Layout| {
        expr.column_ids().all(|id| side.has(id)) && !expr.is_volatile()
    };
    [(a, b), (b, a)].into_iter().find(|(first, second)| is_on(first, probe) && is_on(second, build))
}

impl Inequality {
    /// Those that hold for every pair that meets `condition`.
    pub fn implied_by(
        condition: &Expr,
        probe: &Layout,
        build: &Layout,
        environment: &Environment,
    ) -> Result<Vec<Self>> {
        let compile = |form: Form| {
            Ok(Self {
                build: Evaluator::new(&form.build, build, environment)?,
                build_expr: form.build,
                op: form.op,
                probe: Evaluator::new(&form.probe, probe, environment)?,
                margin: form.margin,
            })
        };
        forms(condition, probe, build).into_iter().map(compile).collect()
    }

    /// Whether `condition` implies one that bounds the build side.
    pub fn is_implied_by(condition: &Expr, probe: &Layout, build: &Layout) -> bool {
        forms(condition, probe, build).iter().any(|form| form.op.is_ordering())
    }

    pub fn is_lower_bound(&self) -> bool {
        matches!(self.op, Comparison::Gt | Comparison::GtEq)
    }
}

fn forms(condition: &Expr, probe: &Layout, build: &Layout) -> Vec<Form> {
    match (&condition.kind, condition.args.as_slice()) {
        // A BETWEEN of a long expression.
        (ExprKind::Let, [value, body]) if body.find(|kind| *kind == ExprKind::Let).is_none() => {
            let mut body = body.clone();
            body.replace(&mut |part| (part.kind == ExprKind::Shared).then(|| value.clone()));
            body.conjuncts().iter().flat_map(|part| forms(part, probe, build)).collect()
        }
        (&ExprKind::Compare(op), [left, right]) if op.is_ordering() || op == Comparison::NotEq => {
            let Some((of_probe, of_build)) = operands_by_side(condition, probe, build) else {
                return of_distance(left, op, right, probe, build).unwrap_or_default();
            };
            vec![Form {
                build: of_build.clone(),
                op: if std::ptr::eq(of_build, left) { op } else { op.mirrored() },
                probe: of_probe.clone(),
                margin: Margin::Whole(0),
            }]
        }
        _ => Vec::new(),
    }
}

/// The forms of `x - y op limit` and of `abs(x - y) op limit`, where `limit` is a literal.
fn of_distance(
    distance: &Expr,
    op: Comparison,
    limit: &Expr,
    probe: &Layout,
    build: &Layout,
) -> Option<Vec<Form>> {
    let is_absolute = distance.is_call_of("abs");
    let difference = if is_absolute { &distance.args[0] } else { distance };
    if !difference.is_call_of("-") || !op.is_ordering() {
        return None;
    }
    let (of_probe, of_build) = arguments_by_side(difference, probe, build)?;
    let limit = limit.as_literal().filter(|_| of_probe.ty == of_build.ty)?;
    let form = |op, margin| Form { build: of_build.clone(), op, probe: of_probe.clone(), margin };
    let is_a_band = is_absolute && matches!(op, Comparison::Lt | Comparison::LtEq);
    let limit = match &of_build.ty {
        Type::Double if is_a_band => {
            // The difference is rounded, so it may have been a little more than the limit.
            let limit = limit.get::<f64>(0).filter(|limit| limit.is_finite())?.next_up();
            let upper = form(Comparison::LtEq, Margin::Real(limit));
            return Some(vec![upper, form(Comparison::GtEq, Margin::Real(-limit))]);
        }
        Type::Timestamp => limit.get::<Interval>(0)?.nominal_micros(),
        ty if *ty == Type::Date || ty.is_integer() && ty.physical() == Physical::I64 => {
            limit.get::<i64>(0)?.into()
        }
        _ => return None,
    };
    let if_build_first = form(op, Margin::Whole(limit));
    let if_probe_first = form(op.mirrored(), Margin::Whole(-limit));
    match is_absolute {
        true => is_a_band.then(|| vec![if_build_first, if_probe_first]),
        false if std::ptr::eq(of_build, &difference.args[0]) => Some(vec![if_build_first]),
        false => Some(vec![if_probe_first]),
    }
}
