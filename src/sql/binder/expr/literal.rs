//! Values written in the statement, or given as parameters.

use sqlparser::ast::{self, Value};

use crate::data::{MAX_PRECISION, Type};
use crate::plan::{Expr, ExprKind};
use crate::sql::binder::{Binder, refuse_syntax};
use crate::sql::missing_parameter;
use crate::sql::parser::span_of;
use crate::{Error, Result};

/// Lets a literal adapt to the type beside it.
fn bare(mut expr: Expr) -> Expr {
    if let ExprKind::Literal(literal) = &mut expr.kind {
        literal.is_bare = true;
    }
    expr
}

pub(crate) fn text(value: &str) -> Expr {
    bare(Expr::literal(value, Type::Varchar))
}

/// Text from a command line, which is a number where one is wanted.
pub(crate) fn untyped(value: &str) -> Expr {
    let mut expr = text(value);
    if let ExprKind::Literal(literal) = &mut expr.kind {
        literal.is_parameter = true;
        literal.is_untyped = true;
    }
    expr
}

/// `expr` as a number, if it is an untyped parameter whose text is one.
pub(crate) fn numeric_parameter(expr: &Expr) -> Option<Expr> {
    let is_untyped = matches!(&expr.kind, ExprKind::Literal(literal) if literal.is_untyped);
    if is_untyped { parameter_as_number(expr) } else { None }
}

/// `expr` as a number, if it is a parameter, typed or not, whose text is one.
pub(in crate::sql::binder) fn parameter_as_number(expr: &Expr) -> Option<Expr> {
    let written: &str = match &expr.kind {
        ExprKind::Literal(literal) if literal.is_parameter => literal.value.get(0)?,
        _ => return None,
    };
    let digits = written.strip_prefix('-').unwrap_or(written);
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    Some(number(digits, written.starts_with('-'))?.at(expr.span))
}

/// Several parameters with nothing else to give them a type are numbers, if each reads as one.
pub(in crate::sql::binder) fn numbers_if_all_parameters(exprs: &[Expr]) -> Option<Vec<Expr>> {
    if exprs.len() > 1 { exprs.iter().map(numeric_parameter).collect() } else { None }
}

pub(crate) fn integer(value: i64) -> Expr {
    let is_narrow = i32::try_from(value.unsigned_abs()).is_ok();
    bare(Expr::literal(value, if is_narrow { Type::Integer } else { Type::BigInt }))
}

/// `1` is an integer of the least width from 32 bits up, `1.50` a DECIMAL(3,2) and `1e0` a DOUBLE.
pub(crate) fn number(written: &str, is_negative: bool) -> Option<Expr> {
    let written = format!("{}{}", if is_negative { "-" } else { "" }, written.replace('_', ""));
    let digits = written.bytes().filter(u8::is_ascii_digit).count();
    let is_exact = digits <= usize::from(MAX_PRECISION);
    if let Ok(value) = written.parse::<i64>() {
        return Some(integer(value));
    }
    match (written.replace('.', "").parse::<i128>(), written.split_once('.')) {
        (Ok(value), None) if is_exact => Some(bare(Expr::literal(value, Type::HugeInt))),
        (Ok(value), Some((_, fraction))) if is_exact => {
            Some(Expr::literal(value, Type::decimal(digits as u8, fraction.len() as u8)))
        }
        // A whole number is never rounded.
        _ if !written.contains(['.', 'e', 'E']) => None,
        _ => written.parse::<f64>().ok().map(|value| Expr::literal(value, Type::Double)),
    }
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn value(
        &self,
        value: &ast::ValueWithSpan,
        is_negated: bool,
    ) -> Result<Expr> {
        let span = span_of(value.span);
        let expr = match &value.value {
            Value::Number(written, _) => number(written, is_negated).ok_or_else(|| {
                Error::value(format!("{written} is not a number of up to 38 digits")).at(span)
            })?,
            Value::SingleQuotedString(value) => text(value),
            Value::Boolean(value) => Expr::boolean(*value),
            Value::Null => Expr::null(Type::Null),
            Value::Placeholder(written) if let Some(digits) = written.strip_prefix('#') => {
                self.column_at(digits).map_err(|error| error.at(span))?
            }
            Value::Placeholder(written) => {
                let name = written.strip_prefix('$').ok_or_else(|| refuse_syntax(value))?;
                let value = self.parameter(name);
                let mut value = value.ok_or_else(|| missing_parameter(name).at(span))?;
                if let ExprKind::Literal(literal) = &mut value.kind {
                    literal.is_parameter = literal.is_bare && value.ty == Type::Varchar;
                }
                value
            }
            _ => return Err(refuse_syntax(value)),
        };
        Ok(expr.at(span))
    }
}
