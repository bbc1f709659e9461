//! Subqueries in expressions. Each stays in its expression until `lift` makes it a join.

use sqlparser::ast;

use super::typing::first_place;
use super::unnest::Flattening;
use crate::data::{Comparison, Type};
use crate::plan::{Column, Expr, ExprKind, Subquery, SubqueryKind};
use crate::sql::binder::{Binder, counted};
use crate::{Error, Result, Span};

impl Binder<'_> {
    /// `argument` makes the subquery's value or test from its columns.
    pub(in crate::sql::binder) fn subquery(
        &mut self,
        query: &ast::Query,
        kind: SubqueryKind,
        argument: impl FnOnce(&mut Self, Vec<Expr>) -> Result<Option<Expr>>,
    ) -> Result<Expr> {
        let bound = self.query(query)?;
        let columns = bound.columns.iter().map(Column::expr).collect();
        let args = Vec::from_iter(argument(self, columns)?);
        let ty = if kind == SubqueryKind::Scalar { args[0].ty.clone() } else { Type::Boolean };
        let span: Option<Span> = first_place(bound.plan.exprs());
        let subquery =
            Subquery { kind, plan: bound.plan, result: Column::new("subquery", ty.clone()) };
        Ok(Expr::new(ExprKind::Subquery(Box::new(subquery)), args, ty).at(span))
    }

    /// Whether `left op row` holds for any row of `query`.
    pub(in crate::sql::binder) fn any_row(
        &mut self,
        left: &ast::Expr,
        op: Comparison,
        query: &ast::Query,
    ) -> Result<Expr> {
        let items = if let ast::Expr::Tuple(items) = left {
            self.exprs(items)?
        } else {
            vec![self.expr(left)?]
        };
        self.subquery(query, SubqueryKind::Any, |binder, mut columns| {
            let mut items = items;
            if let [row] = &items[..]
                && columns.len() > 1
                && matches!(row.ty, Type::Struct(_))
            {
                let fields = binder.fields(row, Flattening::ONE_LEVEL)?;
                items = fields.into_iter().map(|field| field.expr).collect();
            }
            if columns.len() == 1 && items.len() > 1 {
                items = vec![binder.call("row", items, None)?];
            } else if columns.len() != items.len() {
                let given = counted(columns.len(), "column");
                let wanted = items.len();
                return Err(Error::types(format!(
                    "the subquery gives {given}, but is compared with {wanted}"
                )));
            } else if items.len() > 1 && !matches!(op, Comparison::Eq | Comparison::NotEq) {
                // Only `=` and `<>` can be decided a column at a time.
                items = vec![binder.call("row", items, None)?];
                columns = vec![binder.call("row", columns, None)?];
            }
            let tests = items
                .into_iter()
                .zip(columns)
                .map(|(item, column)| binder.compare(op, item, column))
                .collect::<Result<_>>()?;
            Ok(Some(if op == Comparison::NotEq { Expr::any(tests) } else { Expr::all(tests) }))
        })
    }
}
