//! PIVOT is a GROUP BY with a filtered aggregate for each value; UNPIVOT is an UNNEST of a list of
//! columns beside a list of their names.

use arrow::array::{Array, ArrayRef, AsArray};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments, SelectItem, SetExpr};

use super::grouping::{GroupBy, has_aggregate};
use super::lift::{forbid, forbid_where, lift_subqueries};
use super::literal::text;
use super::scope::Scope;
use super::select::Item;
use super::{Binder, BoundQuery, counted, place, refuse_syntax};
use crate::data::{Comparison, MAX_COLUMNS, SortOrder, Type, Vector};
use crate::functions::cast::spell;
use crate::plan::{Column, ColumnSet, Computed, Expr, ExprKind, Plan, SortKey, Top};
use crate::sql::parser::is_nothing;
use crate::{Error, Result};

/// A value to pivot on: its part of a column's name, and the test for its rows.
#[derive(Clone)]
struct Choice {
    name: String,
    tests: Vec<Expr>,
}

/// The select lists in which the parser carried the parts of a PIVOT.
fn carried_lists(carrier: &ast::Expr) -> Option<Vec<&[SelectItem]>> {
    let ast::Expr::Function(ast::Function { args: FunctionArguments::List(list), .. }) = carrier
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
        if query.to_string()
            != format!(
                "SELECT {}",
                Vec::from_iter(select.projection.iter().map(ToString::to_string)).join(", ")
            )
        {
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
fn unused<'a>(scope: &Scope, used: impl IntoIterator<Item = &'a Expr>) -> Vec<Item> {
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
    pub(super) fn pivot(
        &mut self,
        (plan, scope): (Plan, Scope),
        carrier: &ast::Expr,
    ) -> Result<BoundQuery> {
        let lists = carried_lists(carrier).ok_or_else(|| {
            Error::syntax("PIVOT is written `PIVOT (aggregates FOR column IN (values))`")
        })?;
        let [aggregates, groups, pivots @ ..] = lists.as_slice() else {
            return Err(Error::syntax("PIVOT needs ON"));
        };
        let mut bind = |list: &[SelectItem]| -> Result<Vec<Item>> {
            if list.is_empty() {
                Ok(Vec::new())
            } else {
                Ok(self.within(scope.clone(), |binder| binder.items(list))?.0)
            }
        };
        let (mut measures, mut groups): (Vec<Item>, _) = (bind(aggregates)?, bind(groups)?);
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
            let joined = |(a, b): (&Choice, &Choice)| Choice {
                name: underscored(&a.name, &b.name, !a.tests.is_empty()),
                tests: [&a.tests[..], &b.tests].concat(),
            };
            combined = combined
                .iter()
                .flat_map(|a| choices.iter().map(move |b| (a, b)))
                .map(joined)
                .collect();
        }
        let is_named =
            measures.len() > 1 || matches!(aggregates, [SelectItem::ExprWithAlias { .. }]);
        let (group_by, mut items) =
            (GroupBy::of(groups.iter().map(|group| group.expr.clone())), groups);
        for (choice, measure) in
            combined.iter().flat_map(|choice| measures.iter().map(move |measure| (choice, measure)))
        {
            let name = if is_named || pivots.is_empty() {
                underscored(&choice.name, &measure.name, !pivots.is_empty())
            } else {
                choice.name.clone()
            };
            restrict(
                &mut items.push_mut(Item { name, expr: measure.expr.clone() }).expr,
                &choice.tests,
            );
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
        let values: Vec<(Option<String>, Expr)> = match listed {
            [] => self.distinct_values(source.clone(), pivot.clone())?,
            [SelectItem::UnnamedExpr(ast::Expr::Subquery(query))] => {
                let values = self.query(query)?;
                if values.columns.len() > 1 {
                    return Err(Error::syntax("the values of a PIVOT must be one column"));
                }
                // One too many is enough to refuse it.
                let (input, count) = (Box::new(values.plan), Some(MAX_COLUMNS + 1));
                let plan = Plan::Limit { input, offset: 0, count };
                self.column_now(BoundQuery { plan, columns: values.columns })?
            }
            _ => {
                let value = |item: &SelectItem| {
                    let (alias, written) = match item {
                        SelectItem::UnnamedExpr(written) => (None, written),
                        SelectItem::ExprWithAlias { expr, alias } => {
                            (Some(alias.value.clone()), expr)
                        }
                        other => return Err(refuse_syntax(other)),
                    };
                    Ok((
                        alias,
                        if let ast::Expr::Identifier(word) = written {
                            text(&word.value)
                        } else {
                            self.expr(written)?
                        },
                    ))
                };
                listed.iter().map(value).collect::<Result<_>>()?
            }
        };
        let mut seen = foldhash::HashSet::default();
        let choice = |(alias, value): (Option<String>, Expr)| {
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
                spell(array, ty, 0, self.environment, &mut text);
                if text.is_empty() { "''".to_owned() } else { text }
            }
        }
    }

    /// In the order of their text, as DuckDB has them.
    fn distinct_values(
        &self,
        source: Plan,
        mut pivot: Expr,
    ) -> Result<Vec<(Option<String>, Expr)>> {
        let (source, value) = (lift_subqueries(source, [&mut pivot]), Column::describing(&pivot));
        let distinct = source
            .aggregate(vec![(value.clone(), pivot)], Vec::new())
            .filter(vec![value.expr().null_test().negated()]);
        let keys =
            vec![SortKey { expr: value.expr().cast(&Type::Varchar), order: SortOrder::default() }];
        self.column_now(BoundQuery {
            plan: Plan::Sort {
                input: Box::new(distinct),
                keys,
                limit: Some(Top::new(MAX_COLUMNS + 1)),
            },
            columns: vec![value],
        })
    }

    fn column_now(&self, query: BoundQuery) -> Result<Vec<(Option<String>, Expr)>> {
        let ty = query.columns[0].ty.clone();
        let rows = self.rows_now(query, "a PIVOT with no list of values")?;
        Ok((0..rows.rows)
            .map(|row| {
                (None, Expr::constant(Vector::constant(rows.columns[0].slice(row, 1)), ty.clone()))
            })
            .collect())
    }

    pub(super) fn unpivot(
        &mut self,
        (plan, mut scope): (Plan, Scope),
        name: &ast::Ident,
        value: &ast::Expr,
        listed: &[ast::ExprWithAlias],
        keeps_nulls: bool,
    ) -> Result<BoundQuery> {
        let value_name = |written: &ast::Expr| {
            as_name(written).map(|name| name.value).ok_or_else(|| refuse_syntax(written))
        };
        let value_names = members(value).iter().map(value_name).collect::<Result<Vec<_>>>()?;
        let mut entries: Vec<(String, Vec<Expr>)> = Vec::new();
        for ast::ExprWithAlias { expr: written, alias } in listed {
            let bind = |binder: &mut Self| {
                members(written)
                    .iter()
                    .map(|member| match as_name(member) {
                        Some(name) => binder.item(&ast::Expr::Identifier(name), None),
                        None => binder.item(member, None),
                    })
                    .collect::<Result<Vec<_>>>()
            };
            let bound;
            (bound, scope) = self.within(scope, bind)?;
            let items: Vec<Item> = bound.concat();
            if members(written).len() != value_names.len()
                || value_names.len() > 1 && items.len() != value_names.len()
            {
                return Err(Error::types(format!(
                    "UNPIVOT has {}, so each entry must too",
                    counted(value_names.len(), "value column")
                ))
                .at(place(written)));
            }
            for entry in items.chunks(value_names.len()) {
                let names = entry
                    .iter()
                    .map(|item| source_name(&item.expr).map_err(|error| error.at(place(written))))
                    .collect::<Result<Vec<_>>>()?;
                entries.push((
                    alias.as_ref().map_or(names.join("_"), |alias| alias.value.clone()),
                    entry.iter().map(|item| item.expr.clone()).collect(),
                ));
            }
        }
        let mut items = unused(&scope, entries.iter().flat_map(|(_, values)| values));
        let labels = entries.iter().map(|(label, _)| text(label)).collect();
        let mut lists = vec![self.listed(&name.value, labels)?];
        for (index, name) in value_names.iter().enumerate() {
            lists.push(self.listed(
                name,
                self.unified(
                    entries.iter().map(|(_, values)| values[index].clone()).collect(),
                    "UNPIVOT",
                )?,
            )?);
        }
        items.extend(
            lists
                .iter()
                .map(|(column, _)| Item { name: column.name.to_string(), expr: column.expr() }),
        );
        let has_values = lists[1..]
            .iter()
            .filter(|_| !keeps_nulls)
            .map(|(column, _)| column.expr().null_test().negated())
            .collect();
        Ok(BoundQuery::of(plan.flat_map(lists).filter(has_values), items))
    }

    /// The entry of a flat_map that gives each of `values`, which have one type, in turn.
    pub(super) fn listed(&self, name: &str, values: Vec<Expr>) -> Result<Computed> {
        Ok((
            Column::new(name, values.first().map_or(Type::Null, |value| value.ty.clone())),
            self.call("list_value", values, None)?,
        ))
    }
}

/// A name, which UNPIVOT also takes in single quotes.
fn as_name(written: &ast::Expr) -> Option<ast::Ident> {
    match written {
        ast::Expr::Identifier(name) => Some(name.clone()),
        ast::Expr::Value(ast::ValueWithSpan {
            value: ast::Value::SingleQuotedString(name),
            span,
        }) => Some(ast::Ident::with_span(*span, name)),
        _ => None,
    }
}

/// The name of the one column that an entry of UNPIVOT reads.
fn source_name(entry: &Expr) -> Result<&str> {
    forbid_where(entry, "UNPIVOT", ExprKind::needs_a_node)?;
    let only = entry.columns().next().filter(|first| entry.columns().all(|other| other == *first));
    only.map(|column| &*column.name)
        .ok_or_else(|| Error::syntax("an entry of UNPIVOT must read exactly one column"))
}

fn underscored(first: &str, second: &str, has_first: bool) -> String {
    if has_first { format!("{first}_{second}") } else { second.to_owned() }
}

/// The expressions in brackets, or the one with none.
fn members(written: &ast::Expr) -> &[ast::Expr] {
    match written {
        ast::Expr::Tuple(members) => members,
        ast::Expr::Nested(inner) => members(inner),
        other => std::slice::from_ref(other),
    }
}
