//! One SELECT block, laid out in the order that its clauses take effect:
//! FROM, WHERE, GROUP BY, HAVING, UNNEST, the select list, DISTINCT, ORDER BY.

use sqlparser::ast::{
    self, Distinct, OrderByKind, OrderBySort, SelectItem, SelectItemQualifiedWildcardKind,
};

use super::grouping::{aggregated, has_aggregate};
use super::lift::{filtered, forbid, forbid_where, lift_subqueries, lift_unnests};
use super::naming::column_name;
use super::scope::Scope;
use super::{Binder, BoundQuery, place, refuse, refuse_syntax, simple_name};
use crate::data::{MAX_COLUMNS, SortOrder, same_name};
use crate::plan::{Column, Computed, Expr, ExprKind, Plan, SortKey};
use crate::{Error, Result};

/// One column of the select list.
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
    let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = digits
    else {
        return Ok(None);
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

fn refuse_extras(select: &ast::Select) -> Result<()> {
    let ast::Select {
        select_token,
        optimizer_hints: _,
        distinct,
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
        named_window,
        qualify,
        window_before_qualify: _,
        value_table_mode,
        flavor: _,
    } = select;
    let features = [
        (matches!(distinct, Some(Distinct::On(_))), "DISTINCT ON"),
        (!named_window.is_empty(), "WINDOW"),
        (qualify.is_some(), "QUALIFY"),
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
        let (plan, scope) = self.from(&select.from)?;
        Ok(self.within(scope, |binder| binder.clauses(plan, select, order_by))?.0)
    }

    fn clauses(
        &mut self,
        mut plan: Plan,
        select: &ast::Select,
        order_by: Option<&ast::OrderBy>,
    ) -> Result<BoundQuery> {
        let mut items = self.items(&select.projection)?;
        if let Some(condition) = &select.selection {
            let condition = self.condition(condition)?;
            forbid(&condition, "WHERE")?;
            plan = filtered(plan, condition);
        }
        let keys = self.group_keys(&select.group_by, &items)?;
        let mut is_grouped = keys.is_some()
            || select.having.is_some()
            || items.iter().any(|item| has_aggregate(&item.expr));
        if is_grouped {
            self.scope().grouped = Some(keys.iter().flatten().flat_map(Expr::column_ids).collect());
        }
        let mut having =
            select.having.as_ref().map(|condition| self.condition(condition)).transpose()?;
        let mut order = self.sort_keys(order_by, &items)?;

        let others = order
            .iter_mut()
            .filter_map(|(key, _)| if let Key::Other(expr) = key { Some(expr) } else { None });
        let mut outputs: Vec<&mut Expr> =
            items.iter_mut().map(|item| &mut item.expr).chain(others).collect();
        is_grouped |= outputs.iter().any(|expr| has_aggregate(expr));
        if is_grouped {
            let mut above: Vec<&mut Expr> =
                outputs.iter_mut().map(|expr| &mut **expr).chain(&mut having).collect();
            plan = aggregated(plan, keys.unwrap_or_default(), &mut above)?;
        }
        if let Some(condition) = having {
            forbid_where(&condition, "HAVING", |kind| *kind == ExprKind::Unnest)?;
            plan = filtered(plan, condition);
        }
        plan = lift_unnests(plan, &mut outputs);
        plan = lift_subqueries(plan, outputs);
        self.output(plan, items, order, select.distinct == Some(Distinct::Distinct))
    }

    fn scope(&mut self) -> &mut Scope {
        let innermost = self.scopes.len() - 1;
        &mut self.scopes[innermost]
    }

    /// Computes the items, then removes duplicates and sorts.
    fn output(
        &self,
        input: Plan,
        items: Vec<Item>,
        order: Vec<(Key, SortOrder)>,
        is_distinct: bool,
    ) -> Result<BoundQuery> {
        let mut computed: Vec<Computed> = items
            .into_iter()
            .map(|item| (Column::new(item.name, item.expr.ty.clone()), item.expr))
            .collect();
        let columns: Vec<Column> = computed.iter().map(|(column, _)| column.clone()).collect();
        let (mut keys, mut carried) = (Vec::new(), Vec::new());
        for (key, order) in order {
            let mut column = match key {
                Key::Item(position) => columns[position].clone(),
                Key::Other(expr) => computed.push_mut((Column::describing(&expr), expr)).0.clone(),
            };
            if is_distinct && !columns.contains(&column) {
                // Equal rows may differ in a key that is not shown. The one that sorts first counts.
                let first = self.plain_aggregate(
                    if order.descending { "max" } else { "min" },
                    vec![column.expr()],
                )?;
                column = carried.push_mut((column.twin(), first)).0.clone();
            }
            keys.push(SortKey { expr: column.expr(), order });
        }
        let mut plan = input.map(computed);
        if is_distinct {
            plan = plan.aggregate(columns.iter().map(Column::passed).collect(), carried);
        }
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
        for (key, _) in &mut order {
            if let Key::Other(expr) = key {
                forbid(expr, "this ORDER BY")?;
                plan = lift_subqueries(plan, [expr]);
            }
        }
        self.output(plan, items, order, false)
    }

    fn sort_keys(
        &mut self,
        order_by: Option<&ast::OrderBy>,
        items: &[Item],
    ) -> Result<Vec<(Key, SortOrder)>> {
        let Some(order_by) = order_by else { return Ok(Vec::new()) };
        refuse(&[(order_by.interpolate.is_some(), "INTERPOLATE")], order_by)?;
        match &order_by.kind {
            OrderByKind::All(options) => (0..items.len())
                .map(|position| Ok((Key::Item(position), sort_order(options)?)))
                .collect(),
            OrderByKind::Expressions(keys) => {
                let bind = |key: &ast::OrderByExpr| {
                    refuse(&[(key.with_fill.is_some(), "WITH FILL")], key)?;
                    Ok((self.key(&key.expr, items, "ORDER BY")?, sort_order(&key.options)?))
                };
                keys.iter().map(bind).collect()
            }
        }
    }

    /// A bare name is first of all that of an item, whereas in an expression a column comes first.
    fn key(&mut self, written: &ast::Expr, items: &[Item], clause: &str) -> Result<Key> {
        let written = without_parentheses(written);
        let named = match written {
            ast::Expr::Identifier(name) => {
                let is_named = |item: &Item| same_name(&item.name, &name.value);
                // Of two aliases the last wins, but two columns with one name are ambiguous.
                let is_alias = self.scope().has_alias(&name.value);
                items.iter().rposition(is_named).filter(|&last| {
                    is_alias
                        || items.iter().all(|item| !is_named(item) || item.expr == items[last].expr)
                })
            }
            _ => by_position(written, items.len(), clause)?,
        };
        if let Some(position) = named {
            return Ok(Key::Item(position));
        }
        let expr = self.expr(written)?;
        if matches!(written, ast::Expr::Value(_)) && expr.ty == crate::data::Type::Varchar {
            let hint = "a name with spaces goes in double quotes".to_owned();
            return Err(Error::syntax(format!("{clause} a piece of text has no effect"))
                .at(expr.span)
                .with_hint(hint));
        }
        Ok(items.iter().position(|item| item.expr == expr).map_or(Key::Other(expr), Key::Item))
    }

    fn items(&mut self, list: &[SelectItem]) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for written in list {
            match written {
                SelectItem::UnnamedExpr(written) => {
                    let expr = self.expr(written)?;
                    items.push(Item { name: column_name(written, &expr), expr });
                }
                SelectItem::ExprWithAlias { expr, alias } => {
                    let expr = self.expr(expr)?;
                    self.scope().add_alias(&alias.value, &expr);
                    items.push(Item { name: alias.value.clone(), expr });
                }
                SelectItem::Wildcard(options) => items.extend(self.star(None, options)?),
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(table),
                    options,
                ) => {
                    items.extend(self.star(Some(simple_name(table)?), options)?);
                }
                other => return Err(refuse_syntax(other)),
            }
            if items.len() > MAX_COLUMNS {
                return Err(
                    Error::limit("a query can have at most 50,000 columns").at(place(written))
                );
            }
        }
        Ok(items)
    }

    fn star(
        &mut self,
        table: Option<&ast::Ident>,
        options: &ast::WildcardAdditionalOptions,
    ) -> Result<Vec<Item>> {
        let span = place(&options.wildcard_token.0);
        if *options != ast::WildcardAdditionalOptions::default() {
            return Err(Error::unsupported(format!("`*{options}`")).at(span));
        }
        let scope = &*self.scope();
        let entries: Vec<_> = table
            .map_or_else(|| scope.visible().collect(), |table| scope.of(&table.value).collect());
        let items: Vec<Item> = entries
            .into_iter()
            .map(|entry| Item { name: entry.name.clone(), expr: entry.column.expr().at(span) })
            .collect();
        match table {
            Some(table) if items.is_empty() => Err(self.unknown_table_alias(table)),
            None if items.is_empty() => Err(Error::syntax("`*` needs a FROM clause").at(span)),
            _ => Ok(items),
        }
    }
}
