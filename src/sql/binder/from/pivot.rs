//! PIVOT is a GROUP BY with a filtered aggregate for each value.

use arrow::array::{Array, ArrayRef, AsArray};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments, SelectItem, SetExpr};

use crate::data::{Comparison, MAX_COLUMNS, SortOrder, Type, Vector};
use crate::functions::cast::format;
use crate::plan::{Column, ColumnSet, Expr, ExprKind, Plan, SortKey, Top};
use crate::sql::binder::expr::literal::text;
use crate::sql::binder::scope::Scope;
use crate::sql::binder::select::Item;
use crate::sql::binder::select::grouping::{GroupBy, has_aggregate};
use crate::sql::binder::select::lift::{forbid, lift_subqueries};
use crate::sql::binder::{Binder, BoundQuery, refuse_syntax};
use crate::sql::parser::is_nothing;
use crate::{Error, Result};

/// A value to pivot on, or one for each of several expressions.
#[derive(Clone)]
struct Choice {
    /// Its part of a column's name.
    name: String,
    /// The tests for its rows, one for each expression.
    tests: Vec<Expr>,
}

impl Choice {
    /// The name, with `suffix` after it. The choice of no value has no name of its own.
    fn name_with(&self, suffix: &str) -> String {
        if self.tests.is_empty() { suffix.to_owned() } else { format!("{}_{suffix}", self.name) }
    }

    fn and(&self, next: &Self) -> Self {
        Self { name: self.name_with(&next.name), tests: [&self.tests[..], &next.tests].concat() }
    }
}

/// A value after IN, or one that was found in the data.
struct PivotValue {
    alias: Option<String>,
    value: Expr,
}

/// The select lists in which the parser carried the parts of a PIVOT.
fn carried_lists(marker: &ast::Expr) -> Option<Vec<&[SelectItem]>> {
    let ast::Expr::Function(ast::Function { args: FunctionArguments::List(list), .. }) = marker
    else {
        return None;
    };
    let mut lists = Vec::new();
    for arg in &list.args {
        let FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Subquery(query))) = arg else {
            return None;
        };
        let SetExpr::Select(select) = &*query.body else { return None };
        // Any clause that follows a list has no place here.
        let items = Vec::from_iter(select.projection.iter().map(ToString::to_string));
        if query.to_string() != format!("SELECT {}", items.join(", ")) {
            return None;
        }
        lists.push(match select.projection.as_slice() {
            [SelectItem::UnnamedExpr(only)] if is_nothing(only) => &[],
            items => items,
        });
    }
    Some(lists)
}

/// The columns of `scope` that none of `used` reads.
pub(in crate::sql::binder) fn unused<'a>(
    scope: &Scope,
    used: impl IntoIterator<Item = &'a Expr>,
) -> Vec<Item> {
    let used: ColumnSet = used.into_iter().flat_map(Expr::column_ids).collect();
    let others = scope.visible().filter(|entry| !used.contains(&entry.column.id));
    others.map(|entry| Item { name: entry.name.clone(), expr: entry.column.expr() }).collect()
}

/// Adds `tests` to the FILTER of every aggregate in `expr`.
fn restrict(expr: &mut Expr, tests: &[Expr]) {
    let ExprKind::Aggregate(call) = &mut expr.kind else {
        return expr.args.iter_mut().for_each(|arg| restrict(arg, tests));
    };
    let own = expr.args.pop_if(|_| call.has_filter);
    call.has_filter = true;
    expr.args.push(Expr::all(tests.iter().cloned().chain(own).collect()));
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn pivot(
        &mut self,
        (plan, scope): (Plan, Scope),
        marker: &ast::Expr,
    ) -> Result<BoundQuery> {
        let lists = carried_lists(marker).ok_or_else(|| {
            Error::syntax("PIVOT is written `PIVOT (aggregates FOR column IN (values))`")
        })?;
        // Each of `pivots` is an ON expression, followed by any values that are listed for it.
        let [aggregates, groups, pivots @ ..] = lists.as_slice() else {
            return Err(Error::syntax("PIVOT needs ON"));
        };
        let mut bind = |list: &[SelectItem]| -> Result<Vec<Item>> {
            if list.is_empty() {
                return Ok(Vec::new());
            }
            let (items, _) = self.within(scope.clone(), |binder| binder.items(list))?;
            Ok(items)
        };
        let mut measures = bind(aggregates)?;
        let mut groups = bind(groups)?;
        let pivoted = pivots
            .iter()
            .map(|list| match <[Item; 1]>::try_from(bind(&list[..1])?) {
                Ok([only]) => Ok(only.expr),
                Err(_) => Err(Error::syntax("each item after ON must be one column")),
            })
            .collect::<Result<Vec<_>>>()?;
        if let Some(constant) = groups.iter().find(|group| group.expr.is_constant()) {
            return Err(
                Error::syntax("PIVOT groups by columns, not by positions").at(constant.expr.span)
            );
        }
        if measures.is_empty() && !pivots.is_empty() {
            measures.push(Item {
                name: "count_star()".to_owned(),
                expr: self.plain_aggregate("count", Vec::new())?,
            });
        }
        if let Some(plain) = measures.iter().find(|measure| !has_aggregate(&measure.expr)) {
            return Err(Error::syntax(format!(
                "PIVOT needs aggregates, but `{}` is none",
                plain.name
            ))
            .at(plain.expr.span));
        }
        if measures.is_empty() && groups.is_empty() {
            return Err(Error::syntax("PIVOT needs ON, USING or GROUP BY"));
        }
        if groups.is_empty() && !pivots.is_empty() {
            groups =
                unused(&scope, pivoted.iter().chain(measures.iter().map(|measure| &measure.expr)));
        }
        let mut combined = vec![Choice { name: String::new(), tests: Vec::new() }];
        for (list, pivot) in pivots.iter().zip(&pivoted) {
            forbid(pivot, "the ON of PIVOT")?;
            let choices = self.choices(&plan, pivot, &list[1..])?;
            if combined.len() * choices.len() * measures.len() > MAX_COLUMNS {
                return Err(
                    Error::limit("PIVOT would make more than 50,000 columns").at(pivot.span)
                );
            }
            combined = combined.iter().flat_map(|a| choices.iter().map(|b| a.and(b))).collect();
        }
        let names_the_measure = measures.len() > 1
            || matches!(aggregates, [SelectItem::ExprWithAlias { .. }])
            || pivots.is_empty();
        let group_by = GroupBy::of(groups.iter().map(|group| group.expr.clone()));
        let mut items = groups;
        for choice in &combined {
            for measure in &measures {
                let name = if names_the_measure {
                    choice.name_with(&measure.name)
                } else {
                    choice.name.clone()
                };
                let mut expr = measure.expr.clone();
                restrict(&mut expr, &choice.tests);
                items.push(Item { name, expr });
            }
        }
        let mut outputs: Vec<&mut Expr> = items.iter_mut().map(|item| &mut item.expr).collect();
        let plan = self.aggregated(plan, group_by, &mut outputs)?;
        Ok(BoundQuery::of(lift_subqueries(plan, outputs), items))
    }

    /// The values that are `listed`, or that a subquery there gives, or else all that `pivot` has.
    fn choices(
        &mut self,
        source: &Plan,
        pivot: &Expr,
        listed: &[SelectItem],
    ) -> Result<Vec<Choice>> {
        let values: Vec<PivotValue> = match listed {
            [] => self.distinct_values(source.clone(), pivot.clone())?,
            [SelectItem::UnnamedExpr(ast::Expr::Subquery(query))] => {
                let values = self.query(query)?;
                if values.columns.len() > 1 {
                    return Err(Error::syntax("the values of a PIVOT must be one column"));
                }
                // One too many is enough to refuse it.
                let input = Box::new(values.plan);
                let count = Some(MAX_COLUMNS + 1);
                let plan = Plan::Limit { input, offset: 0, count };
                self.values_of_query(BoundQuery { plan, columns: values.columns })?
            }
            _ => listed.iter().map(|item| self.listed_value(item)).collect::<Result<_>>()?,
        };
        let mut seen = foldhash::HashSet::default();
        let choice = |PivotValue { alias, value }| {
            let constant = self.constant(&value, "the values of PIVOT")?;
            let name = self.label(&constant.array, &value.ty);
            if !listed.is_empty() && !seen.insert((name.clone(), constant.array.is_null(0))) {
                return Err(
                    Error::value(format!("PIVOT lists the value `{name}` twice")).at(value.span)
                );
            }
            Ok(Choice {
                name: alias.unwrap_or(name),
                tests: vec![self.compare(Comparison::NotDistinct, pivot.clone(), value)?],
            })
        };
        values.into_iter().map(choice).collect()
    }

    /// A bare word stands for itself, as text.
    fn listed_value(&mut self, item: &SelectItem) -> Result<PivotValue> {
        let (alias, written) = match item {
            SelectItem::UnnamedExpr(written) => (None, written),
            SelectItem::ExprWithAlias { expr, alias } => (Some(alias.value.clone()), expr),
            other => return Err(refuse_syntax(other)),
        };
        let value = match written {
            ast::Expr::Identifier(word) => text(&word.value),
            other => self.expr(other)?,
        };
        Ok(PivotValue { alias, value })
    }

    /// The only value of `array`, as part of a column's name: `('a', 1)` gives `a_1`.
    fn label(&self, array: &ArrayRef, ty: &Type) -> String {
        match ty {
            _ if array.is_null(0) => "NULL".to_owned(),
            Type::Struct(fields) if fields.iter().all(|field| field.name.is_empty()) => {
                let members = array.as_struct().columns().iter().zip(fields.iter());
                members
                    .map(|(member, field)| self.label(member, &field.ty))
                    .collect::<Vec<_>>()
                    .join("_")
            }
            _ => {
                let mut text = String::new();
                format(array, ty, 0, self.environment, &mut text);
                if text.is_empty() { "''".to_owned() } else { text }
            }
        }
    }

    /// The values that `pivot` has in `source`, in the order of their text, as DuckDB has them.
    fn distinct_values(&self, source: Plan, mut pivot: Expr) -> Result<Vec<PivotValue>> {
        let source = lift_subqueries(source, [&mut pivot]);
        let value = Column::describing(&pivot);
        let distinct = source
            .aggregate(vec![(value.clone(), pivot)], Vec::new())
            .filter(vec![value.expr().null_test().negated()]);
        let keys =
            vec![SortKey { expr: value.expr().cast(&Type::Varchar), order: SortOrder::default() }];
        let limit = Some(Top::new(MAX_COLUMNS + 1));
        let plan = Plan::Sort { input: Box::new(distinct), keys, limit };
        self.values_of_query(BoundQuery { plan, columns: vec![value] })
    }

    /// Runs a query of one column while the statement is being bound.
    fn values_of_query(&self, query: BoundQuery) -> Result<Vec<PivotValue>> {
        let ty = query.columns[0].ty.clone();
        let batch = self.rows_now(query, "a PIVOT with no list of values")?;
        let value_at = |row| {
            let value = Vector::constant(batch.columns[0].slice(row, 1));
            PivotValue { alias: None, value: Expr::constant(value, ty.clone()) }
        };
        Ok((0..batch.rows).map(value_at).collect())
    }
}
