//! `INTERVAL …`, which is a cast of text, or a call such as `to_days(n)`.

use sqlparser::ast::{self, DateTimeField};

use super::typing::cast;
use crate::data::Type;
use crate::functions::cast::OnFailure;
use crate::plan::Expr;
use crate::sql::binder::{Binder, place};
use crate::{Error, Result};

impl Binder<'_> {
    /// `INTERVAL '1 day'`, or `INTERVAL n DAY`.
    pub(in crate::sql::binder) fn interval(&mut self, interval: &ast::Interval) -> Result<Expr> {
        let ast::Interval {
            value,
            leading_field,
            leading_precision,
            last_field,
            fractional_seconds_precision,
        } = interval;
        if last_field.is_some()
            || leading_precision.is_some()
            || fractional_seconds_precision.is_some()
        {
            return Err(Error::unsupported(format!("`{interval}`")).at(place(&**value)));
        }
        let amount = self.expr(value)?;
        let span = amount.span;
        let function = match leading_field {
            None if amount.ty.is_numeric() => interval_function(&DateTimeField::Second),
            None => return cast(amount, &Type::Interval, OnFailure::Error, span),
            Some(DateTimeField::Millennium | DateTimeField::Millenium) => {
                return self.call("to_millennia", vec![amount], span);
            }
            Some(unit) => interval_function(unit),
        };
        self.call(&function, vec![cast(amount, &Type::Double, OnFailure::Error, span)?], span)
    }
}

/// The function that makes an interval of a number of `unit`s.
pub(in crate::sql::binder) fn interval_function(unit: &DateTimeField) -> String {
    match unit {
        DateTimeField::Century => "to_centuries".to_owned(),
        DateTimeField::Millennium | DateTimeField::Millenium => "to_millennia".to_owned(),
        _ => format!("to_{}s", unit.to_string().to_lowercase().trim_end_matches('s')),
    }
}
