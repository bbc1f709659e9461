//! PREPARE keeps the text of a statement, and EXECUTE binds it afresh with its arguments.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::command::Command;
use crate::data::same_name;
use crate::plan::Expr;
use crate::sql::Statement;
use crate::sql::binder::{Binder, counted, place_of, refuse_syntax};
use crate::sql::parser::parse_prepared;
use crate::sql::parser::prepared::Prepared;
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn prepared(&mut self, prepared: Prepared, written: &Statement) -> Result<Command> {
        match prepared {
            Prepared::Prepare { name, start } => {
                Ok(Command::Prepare { name, sql: Some(written.text_from(start).into()) })
            }
            Prepared::Deallocate(name) => Ok(Command::Prepare { name, sql: None }),
            Prepared::Execute { name, args } => {
                self.execute(&name, &args).map_err(|error| error.at(place_of(&name)))
            }
        }
    }

    fn execute(&mut self, name: &ast::Ident, args: &[FunctionArg]) -> Result<Command> {
        if self.arguments.is_some() {
            return Err(Error::syntax("a prepared statement cannot EXECUTE another"));
        }
        let unknown = || Error::name(format!("no prepared statement named `{}`", name.value));
        let sql = self.context.names.prepared(&name.value).ok_or_else(unknown)?;
        let statement = Statement::only(&sql)?;
        let wanted =
            foldhash::HashSet::from_iter(statement.parameter_names().map(str::to_lowercase));
        let mut arguments = Vec::new();
        for (position, arg) in (1..).zip(args) {
            let (own, value) = match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => {
                    (format!("{position}"), value)
                }
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
                    (name.value.to_lowercase(), value)
                }
                other => return Err(refuse_syntax(other)),
            };
            if !wanted.contains(&own) {
                let count = counted(wanted.len(), "parameter");
                return Err(Error::name(format!("`{}` has {count}, and no `${own}`", name.value)));
            }
            arguments.push((own, self.argument_value(value)?));
        }
        self.arguments = Some(arguments);
        self.command(parse_prepared(&sql)?, &statement)
    }

    /// A literal stays free to adapt to the type beside it.
    fn argument_value(&mut self, written: &ast::Expr) -> Result<Expr> {
        let value = self.expr(written)?;
        if value.as_literal().is_some() {
            return Ok(value);
        }
        Ok(Expr::constant(self.constant(&value, "EXECUTE")?, value.ty))
    }

    /// The value of `$name`, from EXECUTE if that is being bound, and else from the session.
    pub(in crate::sql::binder) fn parameter(&self, name: &str) -> Option<Expr> {
        let Some(arguments) = &self.arguments else { return self.context.names.parameter(name) };
        arguments.iter().find(|(own, _)| same_name(own, name)).map(|(_, value)| value.clone())
    }
}
