//! Calls of aggregates, with their DISTINCT, ORDER BY and FILTER.

use sqlparser::ast::{FunctionArg, FunctionArgExpr};

use super::call::Written;
use super::lift::forbid;
use super::{Binder, place, place_of};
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
        let args = self.arguments(&mut written, false)?;
        let filter = written.filter.map(|filter| self.condition(filter)).transpose()?;
        if let Some(key) = written.order_by.first() {
            return Err(Error::unsupported("ORDER BY in an aggregate").at(place(key)));
        }
        let (function, mut args, ty) = self.choose(function, args, span)?;
        let call = AggregateCall {
            function,
            is_distinct: written.is_distinct && !args.is_empty(),
            order: Vec::new(),
            has_filter: filter.is_some(),
        };
        args.extend(filter);
        Ok(Expr::new(ExprKind::Aggregate(call), args, ty).at(span))
    }
}
