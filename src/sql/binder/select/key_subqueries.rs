//! A subquery that is written in GROUP BY, and again in the select list, HAVING or ORDER BY.
//!
//! Each binding of a subquery has columns of its own, so two are never equal. These are therefore
//! known by their syntax, and bound once.

use std::ops::ControlFlow;

use sqlparser::ast::{self, Visit, Visitor};

use crate::Result;
use crate::plan::Expr;
use crate::sql::binder::Binder;

/// The outermost subqueries of a GROUP BY.
#[derive(Clone, Default)]
pub(in crate::sql::binder) struct KeySubqueries {
    all: Vec<KeySubquery>,
}

#[derive(Clone)]
struct KeySubquery {
    written: ast::Expr,
    /// `None` until the subquery is first met.
    bound: Option<Expr>,
}

fn is_subquery(expr: &ast::Expr) -> bool {
    use ast::Expr as E;
    match expr {
        E::AnyOp { right, .. } | E::AllOp { right, .. } => matches!(**right, E::Subquery(_)),
        E::In { target, .. } => matches!(target, ast::InTarget::Subquery(_)),
        _ => matches!(expr, E::Subquery(_) | E::Exists { .. }),
    }
}

#[derive(Default)]
struct Finder {
    found: KeySubqueries,
    depth: usize,
}

impl Visitor for Finder {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<()> {
        if is_subquery(expr) {
            if self.depth == 0 {
                self.found.all.push(KeySubquery { written: expr.clone(), bound: None });
            }
            self.depth += 1;
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<()> {
        self.depth -= usize::from(is_subquery(expr));
        ControlFlow::Continue(())
    }
}

impl KeySubqueries {
    pub fn of(group_by: &ast::GroupByExpr) -> Self {
        let mut finder = Finder::default();
        _ = group_by.visit(&mut finder);
        finder.found
    }
}

impl Binder<'_> {
    /// What `bind` makes of `written`, or made of it earlier if it is such a subquery.
    pub(in crate::sql::binder) fn once_if_grouped_by(
        &mut self,
        written: &ast::Expr,
        bind: impl FnOnce(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let scope = self.scopes.last().filter(|_| is_subquery(written));
        let found = scope.and_then(|scope| {
            scope.key_subqueries.all.iter().position(|key| key.written == *written)
        });
        let Some(at) = found else { return bind(self) };
        if let Some(bound) = &self.scope().key_subqueries.all[at].bound {
            return Ok(bound.clone());
        }
        let bound = bind(self)?;
        self.scope().key_subqueries.all[at].bound = Some(bound.clone());
        Ok(bound)
    }
}
