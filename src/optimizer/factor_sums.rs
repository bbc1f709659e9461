//! Computes `sum(x + 1), sum(x + 2), …` from one `sum(x)` and one `count(x)`.
//!
//! It applies to integers alone, whose sums are exact. As in DuckDB, an `x + k` that would not fit
//! its own type is then no error, and the sum is the true one.

use super::Context;
use crate::Result;
use crate::data::{Physical, Type};
use crate::plan::{Column, Computed, Expr, ExprSet, Plan};

/// `sum(value op constant)`.
struct Term<'a> {
    value: &'a Expr,
    op: &'static str,
    constant: &'a Expr,
}

pub(super) fn factor_sums(plan: Plan, _context: &Context) -> Plan {
    let plan = plan.map_inputs(|input| factor_sums(input, _context));
    let Plan::Aggregate { input, keys, aggregates } = plan else { return plan };
    match factored(&aggregates) {
        Ok(Factored { calls, results }) if calls.len() < aggregates.len() => {
            let columns = keys.iter().map(|(key, _)| key.passed()).chain(results).collect();
            input.aggregate(keys, calls).map(columns)
        }
        _ => input.aggregate(keys, aggregates),
    }
}

struct Factored {
    calls: Vec<Computed>,
    /// Each of the old aggregates, in terms of the `calls`.
    results: Vec<Computed>,
}

fn factored(aggregates: &[Computed]) -> Result<Factored> {
    let mut calls = Vec::new();
    let mut results = Vec::new();
    let mut shared = ExprSet::default();
    let mut shared_columns: Vec<Column> = Vec::new();
    for (column, call) in aggregates {
        let Some(Term { value, op, constant }) = as_term(call) else {
            calls.push((column.clone(), call.clone()));
            results.push(column.passed());
            continue;
        };
        let mut total = |name: &str| -> Result<Expr> {
            let call = Expr::aggregate(name, vec![value.clone()])?;
            let place = shared.place(&call);
            if place == shared_columns.len() {
                calls.push((shared_columns.push_mut(Column::describing(&call)).clone(), call));
            }
            Ok(shared_columns[place].expr().cast(&Type::HugeInt))
        };
        let constant = constant.clone().cast(&Type::HugeInt);
        let added = Expr::call("*", vec![total("count")?, constant])?;
        results.push((column.clone(), Expr::call(op, vec![total("sum")?, added])?));
    }
    Ok(Factored { calls, results })
}

fn as_term(call: &Expr) -> Option<Term<'_>> {
    let [operand] = &call.args[..] else { return None };
    let is_integer = operand.ty.is_integer() && operand.ty.physical() == Physical::I64;
    if call.plain_aggregate() != Some("sum") || !is_integer || operand.is_volatile() {
        return None;
    }
    let op = ["+", "-"].into_iter().find(|op| operand.is_call_of(op))?;
    let (value, constant) = match &operand.args[..] {
        [value, constant] if constant.as_literal().is_some() => (value, constant),
        [constant, value] if constant.as_literal().is_some() && op == "+" => (value, constant),
        _ => return None,
    };
    (value.ty == operand.ty).then_some(Term { value, op, constant })
}
