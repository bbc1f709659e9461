//! A call as it is written, and its arguments once they are bound.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use crate::plan::Expr;
use crate::sql::binder::{Binder, place, place_of};
use crate::{Error, Result};

/// The parts of a call, whatever kind of function is called.
pub(in crate::sql::binder) struct WrittenCall<'a> {
    pub name: &'a ast::Ident,
    /// The `x` of `x.f(y)`.
    pub receiver: Option<Expr>,
    pub args: &'a [FunctionArg],
    pub is_distinct: bool,
    pub order_by: &'a [ast::OrderByExpr],
    pub filter: Option<&'a ast::Expr>,
}

impl WrittenCall<'_> {
    /// Whether the call has DISTINCT, ORDER BY or FILTER, which only an aggregate takes.
    pub fn has_modifiers(&self) -> bool {
        self.is_distinct || !self.order_by.is_empty() || self.filter.is_some()
    }
}

pub(in crate::sql::binder) struct Argument {
    /// The `a` of `a := 1`. It is empty for an argument that is given by position.
    pub name: String,
    pub value: Expr,
}

impl Argument {
    pub fn positional(value: Expr) -> Self {
        Self { name: String::new(), value }
    }
}

impl Binder<'_> {
    /// Binds the arguments of a call. Any receiver is taken from it, and comes first.
    pub(in crate::sql::binder) fn arguments(
        &mut self,
        written: &mut WrittenCall,
        takes_names: bool,
    ) -> Result<Vec<Argument>> {
        let mut bound = Vec::from_iter(written.receiver.take().map(Argument::positional));
        for arg in written.args {
            match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => match self.unpacked(value)? {
                    Some(columns) => bound.extend(columns.into_iter().map(Argument::positional)),
                    None => bound.push(Argument::positional(self.expr(value)?)),
                },
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. }
                    if takes_names =>
                {
                    bound.push(Argument { name: name.value.clone(), value: self.expr(value)? });
                }
                other => {
                    let message =
                        format!("`{}` does not take the argument `{other}`", written.name.value);
                    return Err(Error::syntax(message).at(place(other).or(place_of(written.name))));
                }
            }
        }
        Ok(bound)
    }
}
