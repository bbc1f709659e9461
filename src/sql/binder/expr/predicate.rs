//! The forms that ask a question of a value: IS, BETWEEN, IN, ANY, ALL and LIKE.

use sqlparser::ast::{self, InTarget};

use super::operator::{comparison, negated_if};
use super::typing::sharing;
use crate::data::{Comparison, Type};
use crate::plan::{Expr, ExprKind};
use crate::sql::binder::{Binder, MAX_LIST, place, refuse_syntax};
use crate::{Error, Result};

impl Binder<'_> {
    /// Any other form is passed on to [`Self::worded_call`].
    pub(in crate::sql::binder) fn predicate(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr as E;
        let mut is =
            |operand, op, truth| Ok(self.condition(operand)?.compare(op, Expr::boolean(truth)));
        match expr {
            E::IsTrue(operand) => is(operand, Comparison::NotDistinct, true),
            E::IsNotTrue(operand) => is(operand, Comparison::Distinct, true),
            E::IsFalse(operand) => is(operand, Comparison::NotDistinct, false),
            E::IsNotFalse(operand) => is(operand, Comparison::Distinct, false),
            E::IsNull(operand) | E::IsUnknown(operand) => Ok(self.expr(operand)?.null_test()),
            E::IsNotNull(operand) | E::IsNotUnknown(operand) => {
                Ok(self.expr(operand)?.null_test().negated())
            }
            E::IsDistinctFrom(left, right) | E::IsNotDistinctFrom(left, right) => {
                let op = if matches!(expr, E::IsDistinctFrom(..)) {
                    Comparison::Distinct
                } else {
                    Comparison::NotDistinct
                };
                let left = self.expr(left)?;
                let right = self.expr(right)?;
                self.compare(op, left, right)
            }
            E::Between { expr: value, negated, low, high } => {
                let operands = self.exprs([&**value, low, high])?;
                let mut operands = self.comparable(Comparison::LtEq, operands)?;
                let between = sharing(operands[0].take(), |value| {
                    let low = operands[1].take();
                    let high = operands[2].take();
                    Ok(Expr::all(vec![
                        value.clone().compare(Comparison::GtEq, low),
                        value.compare(Comparison::LtEq, high),
                    ]))
                });
                Ok(negated_if(*negated, between?))
            }
            E::In { expr: value, target: InTarget::List(items), negated, global: false } => {
                if items.len() > MAX_LIST {
                    return Err(Error::limit("an IN list can have at most 100,000 items")
                        .at(place(&**value)));
                }
                if items.is_empty() {
                    let unknown = self.expr(value)?.null_test();
                    return Ok(Expr::null(Type::Boolean).when(unknown, Expr::boolean(*negated)));
                }
                let operands = self.exprs([&**value].into_iter().chain(items))?;
                let operands = self.comparable(Comparison::Eq, operands)?;
                Ok(negated_if(*negated, Expr::new(ExprKind::InList, operands, Type::Boolean)))
            }
            E::In { expr: value, target: InTarget::Subquery(query), negated, global: false } => {
                Ok(negated_if(*negated, self.any_row(value, Comparison::Eq, query)?))
            }
            E::AnyOp { left, compare_op, right, .. } | E::AllOp { left, compare_op, right } => {
                let op = comparison(compare_op).ok_or_else(|| refuse_syntax(expr))?;
                let is_all = matches!(expr, E::AllOp { .. });
                // All rows pass if none fails.
                let op = if is_all { op.negated() } else { op };
                let any = match &**right {
                    E::Subquery(query) => self.any_row(left, op, query)?,
                    list => self.any_element(left, op, list)?,
                };
                Ok(negated_if(is_all, any))
            }
            E::Like { negated, any: false, expr: value, pattern, escape_char }
            | E::ILike { negated, any: false, expr: value, pattern, escape_char } => {
                let function = match (expr, escape_char) {
                    (E::Like { .. }, None) => "~~",
                    (E::Like { .. }, Some(_)) => "like_escape",
                    (_, None) => "~~*",
                    (_, Some(_)) => "ilike_escape",
                };
                let operands = [&**value, pattern].into_iter().chain(escape_char.as_deref());
                Ok(negated_if(*negated, self.call_on(function, operands)?))
            }
            E::SimilarTo { negated, expr: value, pattern, escape_char: None } => {
                Ok(negated_if(*negated, self.call_on("regexp_full_match", [&**value, pattern])?))
            }
            _ => self.worded_call(expr),
        }
    }
}
