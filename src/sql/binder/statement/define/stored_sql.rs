//! The expressions of a definition as text, and what keeps that text right.

use std::ops::ControlFlow;

use sqlparser::ast::{self, OneOrManyWithParens};

use crate::data::{is_keyword, same_name, sql_identifier, sql_string};
use crate::plan::{Column, Expr};
use crate::sql::binder::names::Home;
use crate::sql::binder::scope::Scope;
use crate::sql::binder::select::lift::forbid_where;
use crate::sql::binder::statement::modify::{Target, new_row};
use crate::sql::binder::{Binder, place};
use crate::sql::objects::{KeyPart, TableDefinition};
use crate::sql::parser::{is_nothing, parse_expr};
use crate::{Error, Result};

/// sqlparser prints a quote in a string or a name as it is if it follows a backslash or another
/// quote.
pub(in crate::sql::binder) fn as_sql(expr: &ast::Expr) -> String {
    let mut expr = expr.clone();
    _ = ast::visit_expressions_mut(&mut expr, |node| {
        if let ast::Expr::Value(literal) = node
            && let ast::Value::SingleQuotedString(text) = &literal.value
        {
            literal.value = ast::Value::Placeholder(sql_string(text));
        }
        // No one can write the mark, but `a[1:-:2]` is a slice with no end too.
        if is_nothing(node) {
            *node = ast::Expr::Identifier(ast::Ident::new("-"));
        }
        if let ast::Expr::Identifier(name) = node
            && name.value.contains('"')
        {
            *name = ast::Ident::new(sql_identifier(&name.value));
        }
        ControlFlow::<()>::Continue(())
    });
    expr.to_string()
}

/// Every expression of `table` that reads its columns.
fn row_expressions(table: &mut TableDefinition) -> impl Iterator<Item = &mut String> {
    let generated = table.columns.iter_mut().filter_map(|column| column.generated.as_mut());
    let checks = table.checks.iter_mut().map(|check| &mut check.condition);
    let parts = table.keys.iter_mut().flat_map(|key| &mut key.parts);
    let parts = parts.filter_map(|part| match part {
        KeyPart::Expression(sql) => Some(sql),
        KeyPart::Column(_) => None,
    });
    generated.chain(checks).chain(parts)
}

/// `sql` with `new` for each name that is `old`, also as the parameter of a lambda.
fn with_name_replaced(sql: &str, old: &str, new: &str) -> Result<String> {
    let needs_quotes = sql_identifier(new) != new || is_keyword(new);
    let replace = |name: &mut ast::Ident| {
        if same_name(&name.value, old) {
            *name = if needs_quotes { ast::Ident::with_quote('"', new) } else { new.into() };
        }
    };
    let mut syntax = parse_expr(sql)?;
    _ = ast::visit_expressions_mut(&mut syntax, |node| {
        match node {
            ast::Expr::Identifier(name) => replace(name),
            ast::Expr::CompoundIdentifier(path) => path.iter_mut().take(1).for_each(replace),
            // The receiver of `name.upper()`.
            ast::Expr::Function(call) => {
                if let [ast::ObjectNamePart::Identifier(first), _, ..] = &mut call.name.0[..] {
                    replace(first);
                }
            }
            ast::Expr::Lambda(lambda) => match &mut lambda.params {
                OneOrManyWithParens::One(only) => replace(&mut only.name),
                OneOrManyWithParens::Many(all) => {
                    all.iter_mut().for_each(|it| replace(&mut it.name))
                }
            },
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    Ok(as_sql(&syntax))
}

/// An expression of a definition, as it is kept and as it was bound.
pub(super) struct Kept {
    pub sql: String,
    pub value: Expr,
}

impl Binder<'_> {
    /// `written`, which stands in a `clause` of the definition of `target` and may read a `row`.
    pub(super) fn keep(
        &self,
        target: &Target,
        written: &ast::Expr,
        row: &[Column],
        clause: &str,
    ) -> Result<Kept> {
        // It is bound as it was written too, since only that has places for errors.
        let mut binder = self.at_home(Home::of_table(&target.name));
        let scope = Scope::of_table(None, row.to_vec());
        let (value, _) = binder.within(scope, |binder| binder.expr(written))?;
        forbid_where(&value, clause, |kind| kind.needs_a_node())?;
        let find_parameter = |node: &ast::Expr| match node {
            ast::Expr::Value(it) if matches!(it.value, ast::Value::Placeholder(_)) => {
                ControlFlow::Break(place(node))
            }
            _ => ControlFlow::Continue(()),
        };
        if let ControlFlow::Break(span) = ast::visit_expressions(written, find_parameter) {
            let message = format!("a parameter cannot be used in {clause}, which outlasts it");
            return Err(Error::syntax(message).at(span));
        }
        let sql = as_sql(written);
        let unkept = |_| Error::unsupported(format!("this form of expression in {clause}"));
        self.stored_expr(&target.name, &sql, row).map_err(unkept)?;
        Ok(Kept { sql, value })
    }

    /// As [`keep`](Self::keep), for a value that is computed once for a row and then relied on.
    pub(super) fn keep_stable(
        &self,
        target: &Target,
        written: &ast::Expr,
        row: &[Column],
        clause: &str,
    ) -> Result<Kept> {
        let kept = self.keep(target, written, row, clause)?;
        if kept.value.is_volatile() || kept.value.reads_clock() {
            let message = format!("{clause} must give the same value for a row each time");
            return Err(Error::syntax(message).at(place(written)));
        }
        Ok(kept)
    }

    /// Renames the column at `position` in `table`, and in the expressions that read it.
    pub(super) fn rename_column(
        &self,
        target: &Target,
        table: &mut TableDefinition,
        position: usize,
        new: &str,
    ) -> Result<()> {
        let before = new_row(table);
        let mut after = before.clone();
        after[position].name = new.into();
        let old = std::mem::replace(&mut table.columns[position].name, new.to_owned());
        for sql in row_expressions(table) {
            let renamed = with_name_replaced(sql, &old, new)?;
            let meant = self.stored_expr(&target.name, sql, &before)?;
            if self.stored_expr(&target.name, &renamed, &after).ok() != Some(meant) {
                return Err(Error::name(format!(
                    "the name `{new}` would change what `{sql}` means"
                )));
            }
            *sql = renamed;
        }
        Ok(())
    }
}
