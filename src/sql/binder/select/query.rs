//! A whole query: a body, ORDER BY and LIMIT. Also VALUES.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, LimitClause, SetExpr};

use super::Item;
use super::lift::{forbid, has_subquery, lift_subqueries};
use super::select_list::call_of;
use super::set_operation::with_positions;
use crate::data::{Comparison, Type, Vector};
use crate::eval::needs_a_value;
use crate::functions::cast::OnFailure;
use crate::plan::{Column, Expr, Plan, UNKNOWN_ROWS};
use crate::sql::binder::expr::typing::{cast, first_place};
use crate::sql::binder::scope::Scope;
use crate::sql::binder::{
    Binder, BoundQuery, MAX_LIST, counted, place, place_of, refuse, refuse_syntax,
};
use crate::sql::parser::{PERCENT_MARK, is_marked};
use crate::{Error, Result};

/// The columns under new names. There may be fewer names than columns.
pub(in crate::sql::binder) fn renamed<'a>(
    mut columns: Vec<Column>,
    names: impl IntoIterator<Item = &'a str>,
) -> Vec<Column> {
    columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name.into());
    columns
}

pub(in crate::sql::binder) fn column_aliases(
    alias: &ast::TableAlias,
    available: usize,
) -> Result<impl Iterator<Item = &str>> {
    refuse(
        &[
            (alias.at.is_some(), "AT"),
            (alias.columns.iter().any(|column| column.data_type.is_some()), "a type in an alias"),
        ],
        alias,
    )?;
    if let Some(extra) = alias.columns.get(available) {
        let table = &alias.name.value;
        let given = alias.columns.len();
        let available = counted(available, "column");
        return Err(Error::name(format!("`{table}` has {available}, but {given} names"))
            .at(place_of(&extra.name)));
    }
    Ok(alias.columns.iter().map(|column| column.name.value.as_str()))
}

/// The `n` of `LIMIT n%`.
fn percent_of(limit: &ast::Expr) -> Option<&ast::Expr> {
    match (limit, call_of(limit, PERCENT_MARK)?) {
        (ast::Expr::Function(call), [FunctionArg::Unnamed(FunctionArgExpr::Expr(percent))])
            if is_marked(&call.name, PERCENT_MARK) =>
        {
            Some(percent)
        }
        _ => None,
    }
}

/// The first `count` rows of a `sorted` plan, and those that tie with the last of them.
fn through_ties(sorted: Plan, count: usize) -> Result<Plan> {
    let Plan::Sort { input, keys, .. } = sorted else {
        return Err(Error::syntax("WITH TIES needs an ORDER BY"));
    };
    let (ranked, rank) = input.ranked("rank", Vec::new(), keys.clone())?;
    let last = Expr::literal(i64::try_from(count).unwrap_or(i64::MAX), Type::BigInt);
    let kept = ranked.filter(vec![rank.expr().compare(Comparison::LtEq, last)]);
    Ok(Plan::Sort { input: Box::new(kept), keys, limit: None })
}

pub(in crate::sql::binder) fn refuse_query_extras(query: &ast::Query) -> Result<()> {
    let ast::Query {
        with: _,
        body: _,
        order_by: _,
        limit_clause: _,
        fetch: _,
        locks,
        for_clause,
        settings,
        format_clause,
        pipe_operators,
    } = query;
    let extras = [
        (!locks.is_empty() || for_clause.is_some(), "FOR after a query"),
        (settings.is_some(), "SETTINGS"),
        (format_clause.is_some(), "FORMAT after a query"),
        (!pipe_operators.is_empty(), "the `|>` operator"),
    ];
    refuse(&extras, query)
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn query(&mut self, query: &ast::Query) -> Result<BoundQuery> {
        // A `COLUMNS(…)` in a subquery is that subquery's own.
        let expansion = self.expansion.take();
        let bound = self
            .nested(|binder| binder.with(query.with.as_ref(), |binder| binder.ordered_body(query)));
        self.expansion = expansion;
        let bound = bound?;
        self.unsettled.follow(&bound.plan);
        Ok(bound)
    }

    fn ordered_body(&mut self, query: &ast::Query) -> Result<BoundQuery> {
        refuse_query_extras(query)?;
        let ast::Query { body, order_by, limit_clause, fetch, .. } = query;
        let BoundQuery { plan, columns } = match (&**body, order_by) {
            (SetExpr::Select(select), _) => self.select(select, order_by.as_ref())?,
            (body, None) => self.body(body)?,
            (body, Some(order_by)) => {
                let unsorted = self.body(body)?;
                let order_by = with_positions(order_by, body, &unsorted.columns);
                self.sorted(unsorted, &order_by)?
            }
        };
        Ok(BoundQuery { plan: self.limited(plan, limit_clause.as_ref(), fetch.as_ref())?, columns })
    }

    pub(in crate::sql::binder) fn body(&mut self, body: &SetExpr) -> Result<BoundQuery> {
        match body {
            SetExpr::Select(select) => self.select(select, None),
            SetExpr::Query(query) => self.query(query),
            SetExpr::SetOperation { .. } => self.set_operation(body),
            SetExpr::Values(values) => {
                let rows = self.rows(values, |binder, _, cell| binder.expr(cell))?;
                self.values(rows)
            }
            other => Err(refuse_syntax(other)),
        }
    }

    /// The cells of VALUES, each bound by `cell`, which is told its column.
    pub(in crate::sql::binder) fn rows(
        &mut self,
        values: &ast::Values,
        mut cell: impl FnMut(&mut Self, usize, &ast::Expr) -> Result<Expr>,
    ) -> Result<Vec<Vec<Expr>>> {
        if let Some(extra) = values.rows.get(MAX_LIST) {
            return Err(Error::limit("VALUES can have at most 100,000 rows")
                .at(place(&extra.opening_token.0)));
        }
        let width = values.rows.first().map_or(0, |row| row.content.len());
        let mut row = |binder: &mut Self, row: &ast::Parens<Vec<ast::Expr>>| {
            if row.content.len() != width || width == 0 {
                let message = format!(
                    "this row has {}, but the first has {width}",
                    counted(row.content.len(), "value")
                );
                return Err(Error::syntax(message).at(place(&row.opening_token.0)));
            }
            let bind = |(column, written)| {
                let expr = cell(binder, column, written)?;
                forbid(&expr, "VALUES")?;
                Ok(expr)
            };
            row.content.iter().enumerate().map(bind).collect()
        };
        let (rows, _) = self.within(Scope::default(), |binder| {
            values.rows.iter().map(|written| row(binder, written)).collect()
        })?;
        Ok(rows)
    }

    pub(in crate::sql::binder) fn values(&self, mut rows: Vec<Vec<Expr>>) -> Result<BoundQuery> {
        let mut columns = Vec::new();
        for index in 0..rows.first().map_or(0, Vec::len) {
            let cells = rows.iter_mut().map(|row| row[index].take()).collect();
            let cells = self.unified(cells, "a column of VALUES")?;
            columns.push(Column::new(format!("col{index}"), cells[0].ty.clone()));
            rows.iter_mut().zip(cells).for_each(|(row, cell)| row[index] = cell);
        }
        let reads_rows = |cell: &Expr| has_subquery(cell) || cell.columns().next().is_some();
        if !rows.iter().flatten().any(reads_rows) {
            let plan = Plan::Values { columns: columns.clone(), rows };
            return Ok(BoundQuery { plan, columns });
        }
        // Cells that read other rows need a plan to read them from, so each row is a SELECT.
        let select = |mut row: Vec<Expr>| {
            let own: Vec<Column> = columns.iter().map(Column::twin).collect();
            let input = lift_subqueries(Plan::unit(), &mut row);
            (input.map(own.iter().cloned().zip(row).collect()), own)
        };
        let inputs = rows.into_iter().map(select).collect();
        Ok(BoundQuery { plan: Plan::Union { inputs, columns: columns.clone() }, columns })
    }

    fn limited(
        &mut self,
        input: Plan,
        clause: Option<&LimitClause>,
        fetch: Option<&ast::Fetch>,
    ) -> Result<Plan> {
        let (limit, offset) = match clause {
            None => (None, None),
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                (limit.as_ref(), offset.as_ref().map(|o| &o.value))
            }
            Some(other) => return Err(refuse_syntax(other)),
        };
        let count = match (limit, fetch) {
            (Some(limit), Some(_)) => {
                return Err(
                    Error::syntax("a query cannot have both LIMIT and FETCH").at(place(limit))
                );
            }
            (_, Some(ast::Fetch { quantity: None, .. })) => Some(1),
            (_, Some(ast::Fetch { quantity: Some(percent), percent: true, .. })) => {
                Some(self.share_of_rows(&input, percent, "a FETCH in percent")?.ceil() as usize)
            }
            (_, Some(fetch)) => self.row_count(fetch.quantity.as_ref(), "FETCH")?,
            (Some(limit), None) if let Some(percent) = percent_of(limit) => {
                Some(self.share_of_rows(&input, percent, "a LIMIT in percent")? as usize)
            }
            (_, None) => self.row_count(limit, "LIMIT")?,
        };
        Ok(match (count, self.row_count(offset, "OFFSET")?.unwrap_or(0)) {
            (None, 0) => input,
            (Some(count @ 1..), offset) if fetch.is_some_and(|fetch| fetch.with_ties) => {
                let input = through_ties(input, offset.saturating_add(count))?;
                Plan::Limit { input: Box::new(input), offset, count: None }
            }
            (count, offset) => Plan::Limit { input: Box::new(input), offset, count },
        })
    }

    /// The number in a LIMIT, an OFFSET or the like, or `None` if that is absent or NULL.
    pub(in crate::sql::binder) fn row_count(
        &mut self,
        written: Option<&ast::Expr>,
        clause: &str,
    ) -> Result<Option<usize>> {
        let Some(written) = written else { return Ok(None) };
        let count = cast(self.expr(written)?, &Type::BigInt, OnFailure::Error, place(written))?;
        if count.open_parameter().is_some() {
            self.context.names.leave_open(count);
            return Ok(Some(UNKNOWN_ROWS));
        }
        let negative = |_| Error::value(format!("{clause} cannot be negative")).at(place(written));
        self.constant(&count, clause)?
            .get::<i64>(0)
            .map(|count| usize::try_from(count).map_err(negative))
            .transpose()
    }

    /// The value of `expr`, which must be known while binding because it stands in `clause`.
    pub(in crate::sql::binder) fn constant(&self, expr: &Expr, clause: &str) -> Result<Vector> {
        if has_subquery(expr) {
            let mut item = Item { name: String::new(), expr: expr.clone() };
            let query = BoundQuery::of(lift_subqueries(Plan::unit(), [&mut item.expr]), vec![item]);
            let mut row = self.rows_now(query, &format!("a subquery in {clause}"))?;
            return Ok(Vector::constant(row.columns.remove(0)));
        }
        if let Some(name) = expr.open_parameter() {
            return Err(needs_a_value(name).at(first_place([expr])));
        }
        if !expr.is_constant() {
            return Err(Error::unsupported(format!("a value that is not constant in {clause}"))
                .at(first_place([expr])));
        }
        expr.evaluate(self.environment)
    }
}
