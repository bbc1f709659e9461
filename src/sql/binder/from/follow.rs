//! `follow(name)`: the changes of a view or a table, as they happen.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use crate::Result;
use crate::plan::{Column, Plan};
use crate::sql::binder::{Binder, BoundQuery};

impl Binder<'_> {
    /// `None` unless `args` are just the name of a view or a table. Any others are paths.
    pub(super) fn followed_relation(
        &mut self,
        args: &[FunctionArg],
    ) -> Result<Option<(BoundQuery, String)>> {
        let written = match args {
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(only))] => match only {
                ast::Expr::Identifier(name) if self.macro_parameter(name).is_none() => {
                    vec![name.clone()]
                }
                ast::Expr::CompoundIdentifier(parts) => parts.clone(),
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let Some(name) = self.stored_relation(&written.into())? else { return Ok(None) };
        let own_name = name.table.to_string();
        let rows = self.relation(&name, &own_name)?;
        if rows.plan.is_continuous() {
            return Ok(Some((rows, own_name)));
        }
        let heartbeat = self.scan(&own_name, self.context.names.heartbeat(&name, rows.fields()));
        let columns = Vec::from_iter(rows.columns.iter().map(Column::twin));
        let inputs = vec![(rows.plan, rows.columns), (heartbeat.plan, heartbeat.columns)];
        let plan = Plan::Union { inputs, columns: columns.clone() };
        Ok(Some((BoundQuery { plan, columns }, own_name)))
    }
}
