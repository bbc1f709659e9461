//! One SELECT block, laid out in the order that its clauses take effect:
//! FROM, WHERE, GROUP BY, HAVING, windows, QUALIFY, UNNEST, the select list, DISTINCT, ORDER BY.
//!
//! A `query` is such a block or a `set_operation`, with any `cte` or `recursion`. The `select_list`
//! expands each `star` and `columns`. `grouping` builds the aggregate, with `key_subqueries` and
//! `presence` for two special cases, and `lift` gives subqueries and UNNEST their own nodes.

pub(super) mod columns;
pub(super) mod cte;
pub(super) mod grouping;
pub(super) mod key_subqueries;
pub(super) mod lift;
pub(super) mod presence;
pub(super) mod query;
pub(super) mod recursion;
pub(super) mod select_list;
pub(super) mod set_operation;
pub(super) mod star;

use sqlparser::ast::{self, Distinct, OrderByKind, OrderBySort};

use self::grouping::{GroupBy, has_aggregate};
use self::key_subqueries::KeySubqueries;
use self::lift::{filtered, forbid, lift_subqueries, lift_unnests};
use self::select_list::call_of;
use super::expr::typing::condition;
use super::expr::window::{distinctly_named, lift_windows};
use super::scope::{NameIndex, Scope};
use super::{Binder, BoundQuery, place, refuse};
use crate::data::{SortOrder, Type};
use crate::plan::{Column, ColumnSet, Computed, Expr, ExprSet, Plan, SortKey};
use crate::{Error, Result};

/// One column of the select list.
#[derive(Clone)]
pub(super) struct Item {
    pub name: String,
    pub expr: Expr,
}

/// Parentheses do not turn a position or an alias into an expression.
fn without_parentheses(mut key: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) = key {
        key = inner;
    }
    key
}

/// The item that a number in GROUP BY or ORDER BY points at, counted from 0.
pub(super) fn by_position(key: &ast::Expr, count: usize, clause: &str) -> Result<Option<usize>> {
    let (sign, digits) = match without_parentheses(key) {
        ast::Expr::UnaryOp { op: ast::UnaryOperator::Minus, expr } => ("-", &**expr),
        other => ("", other),
    };
    let ast::Expr::Value(written) = digits else { return Ok(None) };
    let digits = match &written.value {
        ast::Value::Number(digits, _) => digits,
        ast::Value::Placeholder(text) if sign.is_empty() && text.starts_with('#') => &text[1..],
        _ => return Ok(None),
    };
    let number = format!("{sign}{digits}");
    match number.parse::<usize>() {
        Ok(position) if (1..=count).contains(&position) => Ok(Some(position - 1)),
        _ => Err(Error::name(format!("{clause} {number} is not the position of a column"))
            .at(place(key))
            .with_hint(format!("positions here run from 1 to {count}"))),
    }
}

pub(super) fn sort_order(options: &ast::OrderByOptions) -> Result<SortOrder> {
    match options.sort {
        Some(OrderBySort::Using(_)) => Err(Error::unsupported("ORDER BY … USING")),
        _ => Ok(SortOrder {
            descending: options.sort == Some(OrderBySort::Desc),
            nulls_first: options.nulls_first == Some(true),
        }),
    }
}

/// A key of ORDER BY: an item of the select list, or an expression of its own.
enum Key {
    Item(usize),
    Other(Expr),
}

struct OrderKey {
    key: Key,
    order: SortOrder,
}

/// The select list, as keys look it up.
struct Shown {
    names: NameIndex,
    exprs: ExprSet,
}

impl Shown {
    fn of(items: &[Item]) -> Self {
        Self {
            names: NameIndex::of(items.iter().map(|item| &*item.name)),
            exprs: items.iter().map(|item| item.expr.clone()).collect(),
        }
    }
}

/// What DISTINCT asks to be unique.
enum Uniqueness {
    None,
    Rows,
    On(Vec<Key>),
}

/// The items, and the keys that are expressions of their own: all that the last step computes.
fn output_exprs<'a>(
    items: &'a mut [Item],
    order: &'a mut [OrderKey],
    distinct: &'a mut Uniqueness,
) -> Vec<&'a mut Expr> {
    let distinct_keys = match distinct {
        Uniqueness::On(keys) => keys.as_mut_slice(),
        Uniqueness::None | Uniqueness::Rows => &mut [],
    };
    let keys = order.iter_mut().map(|it| &mut it.key).chain(distinct_keys);
    let others = keys.filter_map(|key| if let Key::Other(expr) = key { Some(expr) } else { None });
    items.iter_mut().map(|item| &mut item.expr).chain(others).collect()
}

/// Adds a column for `expr` to `computed`, and returns the expression that reads it.
fn add_column(computed: &mut Vec<Computed>, expr: Expr) -> Expr {
    let (column, _) = computed.push_mut((Column::describing(&expr), expr));
    column.expr()
}

fn refuse_extras(select: &ast::Select) -> Result<()> {
    let ast::Select {
        select_token,
        optimizer_hints: _,
        distinct: _,
        select_modifiers,
        top,
        top_before_distinct: _,
        projection: _,
        exclude,
        into,
        from: _,
        lateral_views,
        prewhere,
        selection: _,
        connect_by,
        group_by: _,
        cluster_by,
        distribute_by,
        sort_by,
        having: _,
        named_window: _,
        qualify: _,
        window_before_qualify: _,
        value_table_mode,
        flavor: _,
    } = select;
    let features = [
        (select_modifiers.is_some() || value_table_mode.is_some(), "a modifier after SELECT"),
        (top.is_some(), "TOP"),
        (exclude.is_some(), "EXCLUDE without `*`"),
        (into.is_some(), "SELECT INTO"),
        (!lateral_views.is_empty(), "LATERAL VIEW"),
        (prewhere.is_some(), "PREWHERE"),
        (!connect_by.is_empty(), "CONNECT BY"),
        (!cluster_by.is_empty(), "CLUSTER BY"),
        (!distribute_by.is_empty(), "DISTRIBUTE BY"),
        (!sort_by.is_empty(), "SORT BY"),
    ];
    refuse(&features, &select_token.0)
}

impl Binder<'_> {
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        order_by: Option<&ast::OrderBy>,
    ) -> Result<BoundQuery> {
        refuse_extras(select)?;
        let (plan, mut scope) = self.from(&select.from)?;
        scope.windows = distinctly_named(&select.named_window)?;
        scope.for_subqueries = Some(Vec::new());
        scope.key_subqueries = KeySubqueries::of(&select.group_by);
        let (bound, _) = self.within(scope, |binder| binder.clauses(plan, select, order_by))?;
        Ok(bound)
    }

    /// Binds every clause after FROM, and then lays them out over `plan`.
    fn clauses(
        &mut self,
        mut plan: Plan,
        select: &ast::Select,
        order_by: Option<&ast::OrderBy>,
    ) -> Result<BoundQuery> {
        let mut items = self.items(&select.projection)?;
        let origins = items.iter().map(|item| self.origins.of(&item.expr)).collect();
        if let Some(written) = &select.selection {
            let conditions = self.each_column(written)?.into_iter().map(condition);
            let conditions = conditions.collect::<Result<Vec<_>>>()?;
            conditions.iter().try_for_each(|condition| forbid(condition, "WHERE"))?;
            plan = filtered(plan, Expr::all(conditions));
        }
        let group_by = self.group_by(&select.group_by, &items)?;
        let mut is_grouped = group_by.is_some()
            || select.having.is_some()
            || items.iter().any(|item| has_aggregate(&item.expr));
        let keys = || group_by.iter().flat_map(|all| &all.keys);
        // In HAVING, an alias also wins over a column that is only a part of a key.
        self.scope().grouped =
            is_grouped.then(|| keys().filter_map(Expr::as_column).map(|key| key.id).collect());
        let mut having =
            select.having.as_ref().map(|written| self.condition(written)).transpose()?;
        self.scope().grouped = is_grouped.then(|| keys().flat_map(Expr::column_ids).collect());
        let mut qualify =
            select.qualify.as_ref().map(|written| self.condition(written)).transpose()?;
        let mut order = self.sort_keys(order_by, &items)?;
        let mut distinct = self.uniqueness(select.distinct.as_ref(), &items)?;

        plan = self.with_presences(plan)?;
        let mut outputs = output_exprs(&mut items, &mut order, &mut distinct);
        // What is computed above the windows, and so may have them in it.
        let mut above: Vec<&mut Expr> =
            outputs.iter_mut().map(|expr| &mut **expr).chain(&mut qualify).collect();
        let for_subqueries = self.scope().for_subqueries.take().unwrap_or_default();
        is_grouped |= !for_subqueries.is_empty() || above.iter().any(|expr| has_aggregate(expr));
        if is_grouped {
            let above = above.iter_mut().map(|expr| &mut **expr).chain(&mut having);
            let group_by = group_by.unwrap_or_else(|| GroupBy::of([]));
            plan = self.aggregated_for(for_subqueries, plan, group_by, above)?;
        }
        if let Some(condition) = having {
            forbid(&condition, "HAVING")?;
            plan = filtered(plan, condition);
        }
        plan = lift_windows(plan, &mut above);
        if let Some(condition) = qualify {
            forbid(&condition, "QUALIFY")?;
            plan = filtered(plan, condition);
        }
        plan = lift_unnests(plan, &mut outputs);
        plan = lift_subqueries(plan, outputs);
        let bound = self.output(plan, items, order, distinct)?;
        self.origins.pass_on(origins, &bound.columns);
        Ok(bound)
    }

    fn uniqueness(&mut self, distinct: Option<&Distinct>, items: &[Item]) -> Result<Uniqueness> {
        Ok(match distinct {
            Some(Distinct::On(written)) => {
                let shown = Shown::of(items);
                let mut keys = Vec::new();
                for key in written {
                    keys.extend(self.keys(key, &shown, "DISTINCT ON")?);
                }
                Uniqueness::On(keys)
            }
            Some(Distinct::Distinct) => Uniqueness::Rows,
            Some(Distinct::All) | None => Uniqueness::None,
        })
    }

    /// The innermost scope.
    pub(super) fn scope(&mut self) -> &mut Scope {
        let innermost = self.scopes.len() - 1;
        &mut self.scopes[innermost]
    }

    /// Computes the items, then removes duplicates and sorts.
    fn output(
        &self,
        input: Plan,
        items: Vec<Item>,
        order: Vec<OrderKey>,
        distinct: Uniqueness,
    ) -> Result<BoundQuery> {
        let mut computed: Vec<Computed> = items
            .into_iter()
            .map(|item| (Column::new(item.name, item.expr.ty.clone()), item.expr))
            .collect();
        let columns: Vec<Column> = computed.iter().map(|(column, _)| column.clone()).collect();
        let mut column_of = |key: Key| match key {
            Key::Item(position) => columns[position].expr(),
            Key::Other(expr) => add_column(&mut computed, expr),
        };
        let mut keys: Vec<SortKey> = order
            .into_iter()
            .map(|OrderKey { key, order }| SortKey { expr: column_of(key), order })
            .collect();
        let mut plan = match distinct {
            Uniqueness::None => input.map(computed),
            Uniqueness::On(on) => {
                let on = on.into_iter().map(column_of).collect();
                input.map(computed).limit_each(on, keys.clone(), 0, Some(1))?
            }
            Uniqueness::Rows => {
                // Equal rows may differ in a key that is not shown. The one that sorts first
                // counts.
                let mut carried = Vec::new();
                let shown: ColumnSet = columns.iter().map(|column| column.id).collect();
                for key in keys.iter_mut().filter(|key| !key.expr.reads_only(&shown)) {
                    let function = if key.order.descending { "max" } else { "min" };
                    let first = self.plain_aggregate(function, vec![key.expr.take()])?;
                    key.expr = add_column(&mut carried, first);
                }
                input.map(computed).aggregate(columns.iter().map(Column::passed).collect(), carried)
            }
        };
        if !keys.is_empty() {
            plan = Plan::Sort { input: Box::new(plan), keys, limit: None };
        }
        Ok(BoundQuery { plan, columns })
    }

    /// ORDER BY over a query that is not a SELECT block, and so shows only its output.
    pub(super) fn sorted(
        &mut self,
        query: BoundQuery,
        order_by: &ast::OrderBy,
    ) -> Result<BoundQuery> {
        let items: Vec<Item> = query
            .columns
            .iter()
            .map(|column| Item { name: column.name.to_string(), expr: column.expr() })
            .collect();
        let (mut order, _) = self.within(Scope::of_table(None, query.columns), |binder| {
            binder.sort_keys(Some(order_by), &items)
        })?;
        let mut plan = query.plan;
        for OrderKey { key, .. } in &mut order {
            if let Key::Other(expr) = key {
                forbid(expr, "this ORDER BY")?;
                plan = lift_subqueries(plan, [expr]);
            }
        }
        self.output(plan, items, order, Uniqueness::None)
    }

    fn sort_keys(
        &mut self,
        order_by: Option<&ast::OrderBy>,
        items: &[Item],
    ) -> Result<Vec<OrderKey>> {
        let Some(order_by) = order_by else { return Ok(Vec::new()) };
        refuse(&[(order_by.interpolate.is_some(), "INTERPOLATE")], order_by)?;
        match &order_by.kind {
            OrderByKind::All(options) => (0..items.len())
                .map(|position| {
                    Ok(OrderKey { key: Key::Item(position), order: sort_order(options)? })
                })
                .collect(),
            OrderByKind::Expressions(written) => {
                let shown = Shown::of(items);
                let mut keys = Vec::new();
                for key in written {
                    refuse(&[(key.with_fill.is_some(), "WITH FILL")], key)?;
                    let order = sort_order(&key.options)?;
                    let expanded = self.keys(&key.expr, &shown, "ORDER BY")?;
                    keys.extend(expanded.into_iter().map(|key| OrderKey { key, order }));
                }
                Ok(keys)
            }
        }
    }

    /// One key, or one for each column that `COLUMNS(…)` matches.
    fn keys(&mut self, written: &ast::Expr, shown: &Shown, clause: &str) -> Result<Vec<Key>> {
        Ok(match call_of(written, "columns") {
            // The parser gives `ORDER BY *`, which means ALL, as `COLUMNS(*)`.
            Some([ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Wildcard)]) => {
                (0..shown.exprs.len()).map(Key::Item).collect()
            }
            Some(_) => self.each_column(written)?.into_iter().map(Key::Other).collect(),
            None => vec![self.key(written, shown, clause)?],
        })
    }

    /// A bare name is first of all that of an item, whereas in an expression a column comes first.
    fn key(&mut self, written: &ast::Expr, shown: &Shown, clause: &str) -> Result<Key> {
        let written = without_parentheses(written);
        let named = match written {
            ast::Expr::Identifier(name) => {
                let named = shown.names.positions(&name.value);
                // Of two aliases the last wins, but two columns with one name are ambiguous.
                let is_alias = self.scope().has_alias(&name.value);
                named.last().copied().filter(|&last| {
                    is_alias || named.iter().all(|&at| shown.exprs[at] == shown.exprs[last])
                })
            }
            _ => by_position(written, shown.exprs.len(), clause)?,
        };
        if let Some(position) = named {
            return Ok(Key::Item(position));
        }
        let expr = self.expr(written)?;
        if matches!(written, ast::Expr::Value(_)) && expr.ty == Type::Varchar {
            let hint = "a name with spaces goes in double quotes".to_owned();
            return Err(Error::syntax(format!("{clause} a piece of text has no effect"))
                .at(expr.span)
                .with_hint(hint));
        }
        Ok(shown.exprs.position(&expr).map_or(Key::Other(expr), Key::Item))
    }
}
