//! Calls of aggregates, with their DISTINCT, ORDER BY and FILTER.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::call::Written;
use super::lift::forbid;
use super::select::sort_order;
use super::{Binder, place_of, refuse};
use crate::data::SortOrder;
use crate::functions::Function;
use crate::functions::aggregate::Factory;
use crate::plan::{AggregateCall, ColumnSet, Expr, ExprKind};
use crate::{Error, Result};

impl Binder<'_> {
    /// An aggregate of the groups of its query, as opposed to one over a window.
    pub(super) fn group_aggregate(
        &mut self,
        function: &'static Function<Factory>,
        written: Written,
    ) -> Result<Expr> {
        // Inside an aggregate, a name is the column of the input even if an alias shares it.
        let grouped = self.scopes.last_mut().and_then(|scope| scope.grouped.take());
        let call = self.aggregate(function, written);
        if let Some(scope) = self.scopes.last_mut() {
            scope.grouped = grouped;
        }
        let call = call?;
        call.args.iter().try_for_each(|arg| forbid(arg, "an aggregate"))?;
        if self.reads_only_outer_columns(&call) {
            let what = "an aggregate of only the columns of an outer query";
            return Err(Error::unsupported(what).at(call.span));
        }
        Ok(call)
    }

    fn reads_only_outer_columns(&self, call: &Expr) -> bool {
        let [_, .., own] = self.scopes.as_slice() else { return false };
        let own: ColumnSet = own.entries().iter().map(|entry| entry.column.id).collect();
        call.find(|kind| matches!(kind, ExprKind::Subquery(_))).is_none()
            && call.columns().next().is_some()
            && !call.reads_any(&own)
    }

    /// The call itself, wherever it stands: always an [`ExprKind::Aggregate`].
    pub(super) fn aggregate(
        &mut self,
        function: &'static Function<Factory>,
        mut written: Written,
    ) -> Result<Expr> {
        let span = place_of(written.name);
        if function.name == "count"
            && matches!(written.args, [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)])
            && !written.is_distinct
        {
            written.args = &[];
        }
        let mut args = self.arguments(&mut written, false)?;
        let filter = written.filter.map(|filter| self.condition(filter)).transpose()?;
        let (keys, order) = self.aggregate_order(written.order_by)?;
        // In `percentile_cont(0.5) WITHIN GROUP (ORDER BY x)`, the key is also the value.
        if let ("quantile_cont" | "quantile_disc", 1, [key]) | ("mode", 0, [key]) =
            (function.name, args.len(), keys.as_slice())
        {
            args.insert(0, (String::new(), key.clone()));
        }
        if written.is_distinct
            && let Some(key) = keys.iter().find(|key| !follows_from(key, &args))
        {
            let message = "with DISTINCT, an aggregate can be ordered only by its arguments";
            return Err(Error::syntax(message).at(key.span.or(span)));
        }
        let (function, mut args, ty) = self.choose(function, args, span)?;
        // An accumulator reads such an argument as a quantile's fraction before any row comes.
        for arg in args.iter_mut().skip(1).filter(|arg| arg.is_constant()) {
            if let Ok(value) = arg.evaluate(self.environment) {
                *arg = Expr::constant(value, arg.ty.clone()).at(arg.span);
            }
        }
        let call = AggregateCall {
            function,
            is_distinct: written.is_distinct && !args.is_empty(),
            order,
            has_filter: filter.is_some(),
        };
        args.extend(keys.into_iter().chain(filter));
        Ok(Expr::new(ExprKind::Aggregate(call), args, ty).at(span))
    }

    fn aggregate_order(
        &mut self,
        keys: &[ast::OrderByExpr],
    ) -> Result<(Vec<Expr>, Vec<SortOrder>)> {
        let bind = |key: &ast::OrderByExpr| {
            refuse(&[(key.with_fill.is_some(), "WITH FILL")], key)?;
            Ok((self.expr(&key.expr)?, sort_order(&key.options)?))
        };
        keys.iter().map(bind).collect()
    }
}

/// Whether rows that agree on `args` agree on `key`.
fn follows_from(key: &Expr, args: &[(String, Expr)]) -> bool {
    let mut rest = key.clone();
    rest.replace(&mut |part| {
        args.iter().any(|(_, arg)| arg == part).then(|| Expr::null(part.ty.clone()))
    });
    rest.is_constant()
}
