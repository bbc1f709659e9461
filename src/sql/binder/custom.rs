//! Calls of the scalar and table functions of the program that embeds the engine.

use sqlparser::ast::{FunctionArg, FunctionArgExpr};

use super::expr::arguments::Argument;
use super::{Binder, BoundQuery, refuse_syntax};
use crate::data::{Batch, Type};
use crate::functions::scalar::CustomScalar;
use crate::functions::{Function, lasting_name};
use crate::plan::{Expr, ExprKind, TableFunction};
use crate::{Result, Span};

impl Binder<'_> {
    pub(super) fn custom_call(
        &self,
        custom: CustomScalar,
        args: Vec<Argument>,
        span: Option<Span>,
    ) -> Result<Expr> {
        let call = self.choose_overload(&custom.function, args, span)?;
        Ok(Expr::new(ExprKind::CustomCall(custom), call.args, call.returns).at(span))
    }

    pub(super) fn custom_table(
        &mut self,
        name: &str,
        function: &TableFunction,
        args: &[FunctionArg],
    ) -> Result<BoundQuery> {
        let bind = |arg: &FunctionArg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => {
                Ok(Argument::positional(self.expr(value)?))
            }
            other => Err(refuse_syntax(other)),
        };
        let args = args.iter().map(bind).collect::<Result<_>>()?;
        // The arguments are checked and cast as those of a scalar function with one overload.
        let mut forms = Function::new(lasting_name(name), "");
        forms.form(function.parameters.clone(), Type::Null, ());
        let args = self.choose_overload(&forms, args, None)?.args;
        let value = |arg| Ok(self.constant(arg, &format!("`{name}`"))?.array);
        let row = Batch::new(args.iter().map(value).collect::<Result<_>>()?, 1);
        Ok(self.scan(name, (function.open)(row, self.environment)?))
    }
}
