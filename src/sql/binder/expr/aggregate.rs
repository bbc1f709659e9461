//! Calls of aggregates, with their DISTINCT, ORDER BY and FILTER.

use sqlparser::ast::{FunctionArg, FunctionArgExpr};

use super::arguments::{Argument, WrittenCall};
use super::collation::collated_aggregate;
use super::typing::TypedCall;
use crate::functions::Function;
use crate::functions::aggregate::{AGGREGATES, Factory};
use crate::plan::{AggregateCall, ColumnSet, Expr, ExprKind};
use crate::sql::binder::select::grouping::is_of_groups;
use crate::sql::binder::select::lift::{extract, forbid, has_subquery};
use crate::sql::binder::select::sort_order;
use crate::sql::binder::{Binder, place_of, refuse};
use crate::{Error, Result};

impl Binder<'_> {
    /// A built-in aggregate, or one of the embedding program's.
    pub(in crate::sql::binder) fn aggregate_named(
        &self,
        name: &str,
    ) -> Option<&'static Function<Factory>> {
        AGGREGATES.find(name).or_else(|| Some(self.context.names.aggregate_named(name)?.function))
    }

    /// An aggregate of the groups of its query, as opposed to one over a window.
    pub(in crate::sql::binder) fn group_aggregate(
        &mut self,
        function: &'static Function<Factory>,
        written: WrittenCall,
    ) -> Result<Expr> {
        // Inside an aggregate, a name is the column of the input even if an alias shares it.
        let grouped = self.scopes.last_mut().and_then(|scope| scope.grouped.take());
        let call = self.aggregate(function, written);
        if let Some(scope) = self.scopes.last_mut() {
            scope.grouped = grouped;
        }
        let call = call?;
        call.args.iter().try_for_each(|arg| forbid(arg, "an aggregate"))?;
        self.of_its_own_query(call)
    }

    /// An aggregate or `grouping` belongs to the query whose columns it reads.
    pub(in crate::sql::binder) fn of_its_own_query(&mut self, call: Expr) -> Result<Expr> {
        match self.level_of(&call) {
            Some(level) => self.computed_further_out(call, level),
            None => Ok(call),
        }
    }

    /// The innermost scope whose columns `call` reads.
    fn level_of(&self, call: &Expr) -> Option<usize> {
        if self.scopes.len() < 2 || has_subquery(call) {
            return None;
        }
        let read: ColumnSet = call.column_ids().collect();
        self.scopes
            .iter()
            .rposition(|scope| scope.entries().iter().any(|entry| read.contains(&entry.column.id)))
    }

    /// `expr`, whose aggregates belong to the query at `level`, as the innermost query sees it. In
    /// `SELECT (SELECT sum(t.x)) FROM t`, the outer query sums, and the subquery reads the result.
    pub(in crate::sql::binder) fn computed_further_out(
        &mut self,
        mut expr: Expr,
        level: usize,
    ) -> Result<Expr> {
        if level + 1 == self.scopes.len() {
            return Ok(expr);
        }
        for (column, call) in extract(&mut [&mut expr], |node| is_of_groups(&node.kind)) {
            match &mut self.scopes[level].for_subqueries {
                Some(computed) => computed.push((column, call)),
                None => return forbid(&call, "FROM").map(|()| expr),
            }
        }
        forbid(&expr, "a subquery through its alias")?;
        Ok(expr)
    }

    /// The call itself, wherever it stands: always an [`ExprKind::Aggregate`].
    pub(in crate::sql::binder) fn aggregate(
        &mut self,
        function: &'static Function<Factory>,
        mut written: WrittenCall,
    ) -> Result<Expr> {
        let span = place_of(written.name);
        let takes_a_star = function.name == "count" && !written.is_distinct;
        let mut args = match written.args {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] if takes_a_star => Vec::new(),
            [FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table))] if takes_a_star => {
                vec![Argument::positional(self.presence(table)?)]
            }
            _ => self.arguments(&mut written, false)?,
        };
        let filter = written.filter.map(|filter| self.condition(filter)).transpose()?;
        let mut keys = Vec::new();
        let mut order = Vec::new();
        for key in written.order_by {
            refuse(&[(key.with_fill.is_some(), "WITH FILL")], key)?;
            keys.push(self.expr(&key.expr)?);
            order.push(sort_order(&key.options)?);
        }
        // In `percentile_cont(0.5) WITHIN GROUP (ORDER BY x)`, the key is also the value.
        if let ("quantile_cont" | "quantile_disc", 1, [key]) | ("mode", 0, [key]) =
            (function.name, args.len(), keys.as_slice())
        {
            args.insert(0, Argument::positional(key.clone()));
        }
        if written.is_distinct
            && let Some(key) = keys.iter().find(|key| !follows_from(key, &args))
        {
            let message = "with DISTINCT, an aggregate can be ordered only by its arguments";
            return Err(Error::syntax(message).at(key.span.or(span)));
        }
        keys.iter_mut().try_for_each(Expr::collate)?;
        let function = collated_aggregate(function, &mut args, written.is_distinct);
        let function = function.map_err(|error| error.at(span))?;
        let TypedCall { function, mut args, returns } = self.choose(function, args, span)?;
        // Constants are folded, since an accumulator needs a quantile's fraction before any row.
        for arg in args.iter_mut().skip(1).filter(|arg| arg.is_constant()) {
            if let Ok(value) = arg.evaluate(self.environment) {
                *arg = Expr::constant(value, arg.ty.clone()).at(arg.span);
            }
        }
        let call = AggregateCall {
            custom: self.context.names.aggregate_named(function.function.name),
            function,
            is_distinct: written.is_distinct && !args.is_empty(),
            order,
            has_filter: filter.is_some(),
        };
        args.extend(keys.into_iter().chain(filter));
        Ok(Expr::new(ExprKind::Aggregate(call), args, returns).at(span))
    }
}

/// Whether rows that agree on `args` agree on `key`.
fn follows_from(key: &Expr, args: &[Argument]) -> bool {
    let mut rest = key.clone();
    rest.replace(&mut |part| {
        args.iter().any(|arg| arg.value == *part).then(|| Expr::null(part.ty.clone()))
    });
    rest.is_constant()
}
