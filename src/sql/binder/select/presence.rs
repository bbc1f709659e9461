//! `count(t.*)`, which counts the rows of `t` but not the NULLs that an outer join pads it with.
//!
//! For a stored table, it counts a column that is added to `t` below the joins, and so is NULL only
//! in the padding. In any other table, as in DuckDB, a row that is all NULL counts as padding.

use sqlparser::ast;

use crate::data::{Type, same_name};
use crate::plan::{Column, ColumnSet, Expr, Plan};
use crate::sql::binder::{Binder, place_of, simple_name};
use crate::{Error, Result, Span};

/// A column that is TRUE in every row of one table.
#[derive(Clone)]
pub(in crate::sql::binder) struct Presence {
    column: Column,
    table: Vec<Column>,
    span: Option<Span>,
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn presence(&mut self, table: &ast::ObjectName) -> Result<Expr> {
        let name = simple_name(table)?;
        let entries = || self.scopes.last().into_iter().flat_map(|scope| scope.of(&name.value));
        let table: Vec<Column> = entries().map(|entry| entry.column.clone()).collect();
        if table.is_empty() {
            return Err(self.unknown_table_alias(name));
        }
        if !entries().any(|entry| entry.is_padded) {
            return Ok(Expr::boolean(true));
        }
        let column = Column::new(format!("{name}.*"), Type::Boolean);
        let presence = Presence { column, table, span: place_of(name) };
        Ok(self.scope().presences.push_mut(presence).column.expr())
    }

    /// `plan`, with the columns that this query has asked for.
    pub(in crate::sql::binder) fn with_presences(&mut self, mut plan: Plan) -> Result<Plan> {
        for presence in std::mem::take(&mut self.scope().presences) {
            let stored = self.context.names.relation_names();
            let is_its_scan = |node: &Plan| {
                matches!(node, Plan::Scan(scan) if node.columns() == presence.table
                    && stored.iter().any(|name| same_name(name, &scan.name)))
            };
            let is_stored = plan.nodes().any(is_its_scan);
            if is_stored {
                let table: ColumnSet = presence.table.iter().map(|column| column.id).collect();
                presence.add_to(&mut plan, &table)?;
            } else {
                let nulls = presence.table.iter().map(|column| column.expr().null_test()).collect();
                let is_row = Expr::null(Type::Boolean).when(Expr::all(nulls), Expr::boolean(true));
                plan = plan.extend(vec![(presence.column, is_row)]);
            }
        }
        Ok(plan)
    }
}

impl Presence {
    /// Adds the column at the scan of the `table`, and passes it up to the top of `plan`.
    fn add_to(&self, plan: &mut Plan, table: &ColumnSet) -> Result<()> {
        let is_of_table = |column: &Column| table.contains(&column.id);
        if matches!(plan, Plan::Scan(_)) {
            *plan = plan.take().extend(vec![(self.column.clone(), Expr::boolean(true))]);
            return Ok(());
        }
        if let Plan::Map { columns, .. } = plan {
            columns.push(self.column.passed());
        }
        match plan.inputs_mut().into_iter().find(|input| input.columns().iter().any(is_of_table)) {
            Some(input) => self.add_to(input, table),
            None => Err(Error::unsupported(format!(
                "`count({})` of this kind of table",
                self.column.name
            ))
            .at(self.span)
            .with_hint("count a column that is never NULL".to_owned())),
        }
    }
}
