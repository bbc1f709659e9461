//! `count(t.*)`, which counts the rows of `t` but not the NULLs that an outer join pads it with.
//!
//! It counts a column that is added to `t` below the joins, and so is NULL only in the padding.

use sqlparser::ast;

use super::{Binder, place_of, simple_name};
use crate::data::{Comparison, Type};
use crate::plan::{Column, ColumnSet, Expr, Plan};
use crate::{Error, Result, Span};

/// A column that is TRUE in every row of one table.
#[derive(Clone)]
pub(super) struct Presence {
    column: Column,
    table: ColumnSet,
    span: Option<Span>,
}

impl Binder<'_> {
    pub(super) fn presence(&mut self, table: &ast::ObjectName) -> Result<Expr> {
        let name = simple_name(table)?;
        let entries = self.scopes.last().into_iter().flat_map(|scope| scope.of(&name.value));
        let table: ColumnSet = entries.map(|entry| entry.column.id).collect();
        if table.is_empty() {
            return Err(self.unknown_table_alias(name));
        }
        let column = Column::new(format!("{name}.*"), Type::Boolean);
        let presence = Presence { column, table, span: place_of(name) };
        Ok(self.scope().presences.push_mut(presence).column.expr())
    }
}

impl Presence {
    /// Adds the column where the table's own arise, and passes it up to the top of `plan`.
    pub fn add_to(&self, plan: &mut Plan) -> Result<()> {
        let is_of_table = |column: &Column| self.table.contains(&column.id);
        if plan.columns().iter().all(is_of_table) {
            *plan = plan.take().extend(vec![(self.column.clone(), Expr::boolean(true))]);
            return Ok(());
        }
        // The rows of an UNNEST are those that have an ordinal number.
        if let Plan::FlatMap(node) = plan
            && node.lists.iter().any(|(column, _)| is_of_table(column))
        {
            let number =
                node.ordinality.get_or_insert_with(|| Column::new("ordinality", Type::BigInt));
            let is_row = number.expr().compare(Comparison::Gt, Expr::literal(0_i64, Type::BigInt));
            *plan = plan.take().extend(vec![(self.column.clone(), is_row)]);
            return Ok(());
        }
        if let Plan::Map { columns, .. } = plan {
            columns.push(self.column.passed());
        }
        match plan.inputs_mut().into_iter().find(|input| input.columns().iter().any(is_of_table)) {
            Some(input) => self.add_to(input),
            None => Err(Error::unsupported(format!(
                "`count({})` of this kind of table",
                self.column.name
            ))
            .at(self.span)
            .with_hint("count a column that is never NULL".to_owned())),
        }
    }
}
