//! GROUP BY: builds the aggregate node, and rewrites what stands above it to read its output.

use sqlparser::ast::{self, GroupByExpr};

use super::lift::{extract, forbid_where, lift_subqueries, lift_unnests};
use super::select::{Item, by_position};
use super::{Binder, place};
use crate::plan::{Column, ColumnSet, Computed, Expr, ExprKind, Plan};
use crate::{Error, Result};

pub(super) fn has_aggregate(expr: &Expr) -> bool {
    expr.find(|kind| matches!(kind, ExprKind::Aggregate(_))).is_some()
}

impl Binder<'_> {
    /// The keys, or `None` if the query has no GROUP BY.
    pub(super) fn group_keys(
        &mut self,
        group_by: &GroupByExpr,
        items: &[Item],
    ) -> Result<Option<Vec<Expr>>> {
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = group_by;
        if let Some(modifier) = modifiers.first() {
            return Err(Error::unsupported(format!("`{modifier}`")).at(place(group_by)));
        }
        let written = match group_by {
            GroupByExpr::Expressions(written, _) if written.is_empty() => return Ok(None),
            GroupByExpr::Expressions(written, _) => written,
            GroupByExpr::All(_) => {
                let is_key = |expr: &&Expr| !has_aggregate(expr) && !expr.is_constant();
                let keys: Vec<Expr> =
                    items.iter().map(|item| &item.expr).filter(is_key).cloned().collect();
                return Ok((!keys.is_empty()).then_some(keys));
            }
        };
        let mut keys = Vec::new();
        for key in written {
            let parts = match key {
                ast::Expr::Tuple(parts) => parts,
                _ => std::slice::from_ref(key),
            };
            for part in parts {
                keys.push(match by_position(part, items.len(), "GROUP BY")? {
                    Some(position) => items[position].expr.clone(),
                    None => self.expr(part)?,
                });
            }
        }
        keys.iter().try_for_each(|key| {
            forbid_where(key, "GROUP BY", |kind| matches!(kind, ExprKind::Aggregate(_)))
        })?;
        Ok(Some(keys))
    }
}

/// Groups `input` by `keys`, with every aggregate in `above`.
pub(super) fn aggregated(input: Plan, keys: Vec<Expr>, above: &mut [&mut Expr]) -> Result<Plan> {
    let mut ungrouped = input.column_ids();
    let mut aggregates = extract(above, |node| matches!(node.kind, ExprKind::Aggregate(_)));
    let mut grouped: Vec<Computed> = Vec::new();
    for key in keys {
        if !grouped.iter().any(|(_, known)| *known == key) {
            // A column keeps its id, so a subquery above can go on reading it.
            let column = key.as_column().filter(|column| ungrouped.remove(&column.id)).cloned();
            grouped.push((column.unwrap_or_else(|| Column::describing(&key)), key));
        }
    }
    let computed: Vec<&Computed> = grouped
        .iter()
        .filter(|(_, key)| key.as_column().is_none() && key.as_literal().is_none())
        .collect();
    for expr in above {
        expr.replace(&mut |node| {
            computed.iter().find(|(_, key)| key == node).map(|(column, _)| column.expr())
        });
        check_grouped(expr, &ungrouped)?;
    }
    let mut inputs: Vec<&mut Expr> =
        grouped.iter_mut().chain(&mut aggregates).map(|(_, expr)| expr).collect();
    let input = lift_unnests(input, &mut inputs);
    Ok(lift_subqueries(input, inputs).aggregate(grouped, aggregates))
}

fn check_grouped(expr: &Expr, ungrouped: &ColumnSet) -> Result<()> {
    for node in expr.nodes() {
        match &node.kind {
            ExprKind::Column(column) if ungrouped.contains(&column.id) => {
                let name = &column.name;
                return Err(Error::name(format!(
                    "`{name}` must be in GROUP BY or inside an aggregate"
                ))
                .at(node.span)
                .with_hint(format!("add it to GROUP BY, write GROUP BY ALL, or use min({name})")));
            }
            ExprKind::Subquery(subquery) => {
                subquery
                    .plan
                    .nodes()
                    .flat_map(Plan::exprs)
                    .try_for_each(|inner| check_grouped(inner, ungrouped))?;
            }
            _ => {}
        }
    }
    Ok(())
}
