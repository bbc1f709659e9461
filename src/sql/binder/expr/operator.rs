//! Unary and binary operators. Most become calls of the function that their symbol names.

use sqlparser::ast::{self, BinaryOperator as Op, UnaryOperator};

use super::literal::text;
use super::typing::condition;
use crate::Result;
use crate::data::{Comparison, Type};
use crate::plan::{Expr, ExprKind};
use crate::sql::binder::Binder;

pub(in crate::sql::binder) fn comparison(op: &Op) -> Option<Comparison> {
    Some(match op {
        Op::Eq => Comparison::Eq,
        Op::NotEq => Comparison::NotEq,
        Op::Lt => Comparison::Lt,
        Op::LtEq => Comparison::LtEq,
        Op::Gt => Comparison::Gt,
        Op::GtEq => Comparison::GtEq,
        _ => return None,
    })
}

/// `~`, `~*`, `!~` or `!~*`, as a call of `regexp_matches`.
pub(super) struct RegexOperator {
    pub options: Option<&'static str>,
    pub is_negated: bool,
}

pub(super) fn regex_operator(op: &Op) -> Option<RegexOperator> {
    let options = match op {
        Op::PGRegexMatch | Op::PGRegexNotMatch => None,
        Op::PGRegexIMatch | Op::PGRegexNotIMatch => Some("i"),
        _ => return None,
    };
    let is_negated = matches!(op, Op::PGRegexNotMatch | Op::PGRegexNotIMatch);
    Some(RegexOperator { options, is_negated })
}

pub(in crate::sql::binder) fn negated_if(is_negated: bool, expr: Expr) -> Expr {
    if is_negated { expr.negated() } else { expr }
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn unary(
        &mut self,
        op: UnaryOperator,
        operand: &ast::Expr,
    ) -> Result<Expr> {
        match (op, operand) {
            (UnaryOperator::Minus, ast::Expr::Value(value))
                if matches!(value.value, ast::Value::Number(..)) =>
            {
                self.value(value, true)
            }
            (UnaryOperator::Not, _) => Ok(self.condition(operand)?.negated()),
            (UnaryOperator::PGPostfixFactorial, _) => self.call_on("factorial", [operand]),
            _ => self.call_on(&op.to_string(), [operand]),
        }
    }

    /// Walks down the left side of `a + b + c …` in a loop, so its length is no nesting.
    pub(in crate::sql::binder) fn chain(&mut self, mut first: &ast::Expr) -> Result<Expr> {
        let mut links = Vec::new();
        while let ast::Expr::BinaryOp { left, op, right } = first {
            links.push((op, right));
            first = left;
        }
        let mut value = self.expr(first)?;
        for (op, right) in links.into_iter().rev() {
            let right = self.expr(right)?;
            value = self.binary(op, value, right)?;
        }
        Ok(value)
    }

    fn binary(&self, op: &Op, left: Expr, right: Expr) -> Result<Expr> {
        if let Some(op) = comparison(op) {
            return self.compare(op, left, right);
        }
        if let Some(RegexOperator { options, is_negated }) = regex_operator(op) {
            let args = [left, right].into_iter().chain(options.map(text)).collect();
            return Ok(negated_if(is_negated, self.call("regexp_matches", args, None)?));
        }
        let call = |name: &str, left, right| self.call(name, vec![left, right], None);
        match op {
            Op::And => connected(ExprKind::And, left, right),
            Op::Or => connected(ExprKind::Or, left, right),
            // `x [NOT] IN list`, with no parentheses.
            Op::Custom(words) if words.ends_with("IN") => {
                Ok(negated_if(words != "IN", call("contains", right, left)?))
            }
            Op::Custom(symbol) if symbol == "**" => call("^", left, right),
            Op::PGNotLikeMatch => Ok(call("~~", left, right)?.negated()),
            Op::PGNotILikeMatch => Ok(call("~~*", left, right)?.negated()),
            other => call(&other.to_string(), left, right),
        }
    }
}

/// `left AND right` or `left OR right`. A run of one of them is a single node.
fn connected(kind: ExprKind, left: Expr, right: Expr) -> Result<Expr> {
    let mut left = condition(left)?;
    let right = condition(right)?;
    if left.kind != kind {
        return Ok(Expr::new(kind, vec![left, right], Type::Boolean));
    }
    left.args.push(right);
    Ok(left)
}
