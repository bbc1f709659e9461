//! UNPIVOT is an UNNEST of a list of columns beside a list of their names.

use sqlparser::ast;

use super::pivot::unused;
use crate::data::Type;
use crate::plan::{Column, Computed, Expr, ExprKind, Plan};
use crate::sql::binder::expr::literal::text;
use crate::sql::binder::scope::Scope;
use crate::sql::binder::select::Item;
use crate::sql::binder::select::lift::forbid_where;
use crate::sql::binder::{Binder, BoundQuery, counted, place, refuse_syntax};
use crate::{Error, Result};

/// One of the rows that UNPIVOT makes of each input row.
struct Entry {
    /// What the name column has.
    label: String,
    /// One for each value column.
    values: Vec<Expr>,
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn unpivot(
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
        let mut entries = Vec::new();
        for entry in listed {
            let bind = |binder: &mut Self| binder.unpivot_entries(entry, value_names.len());
            let bound;
            (bound, scope) = self.within(scope, bind)?;
            entries.extend(bound);
        }
        let mut items = unused(&scope, entries.iter().flat_map(|entry| &entry.values));
        let labels = entries.iter().map(|entry| text(&entry.label)).collect();
        let mut lists = vec![self.listed(&name.value, labels)?];
        for (index, name) in value_names.iter().enumerate() {
            let values = entries.iter().map(|entry| entry.values[index].clone()).collect();
            lists.push(self.listed(name, self.unified(values, "UNPIVOT")?)?);
        }
        let columns = lists.iter().map(|(column, _)| column);
        items.extend(columns.clone().map(|it| Item { name: it.name.to_string(), expr: it.expr() }));
        let have_values = match keeps_nulls {
            true => Vec::new(),
            false => columns.skip(1).map(|column| column.expr().null_test().negated()).collect(),
        };
        Ok(BoundQuery::of(plan.flat_map(lists).filter(have_values), items))
    }

    /// The entries for one item after ON or IN, each with `width` values. With a single value
    /// column, `COLUMNS(…)` may stand for several.
    fn unpivot_entries(&mut self, listed: &ast::ExprWithAlias, width: usize) -> Result<Vec<Entry>> {
        let ast::ExprWithAlias { expr: written, alias } = listed;
        let mut items = Vec::new();
        for member in members(written) {
            items.extend(match as_name(member) {
                Some(name) => self.item(&ast::Expr::Identifier(name), None)?,
                None => self.item(member, None)?,
            });
        }
        if members(written).len() != width || width > 1 && items.len() != width {
            let wanted = counted(width, "value column");
            let message = format!("UNPIVOT has {wanted}, so each entry must too");
            return Err(Error::types(message).at(place(written)));
        }
        let entry = |items: &[Item]| {
            let names =
                items.iter().map(|item| source_name(&item.expr)).collect::<Result<Vec<_>>>();
            let names = names.map_err(|error| error.at(place(written)))?;
            Ok(Entry {
                label: alias.as_ref().map_or(names.join("_"), |alias| alias.value.clone()),
                values: items.iter().map(|item| item.expr.clone()).collect(),
            })
        };
        items.chunks(width).map(entry).collect()
    }

    /// The entry of a flat_map that gives each of `values`, which have one type, in turn.
    pub(in crate::sql::binder) fn listed(&self, name: &str, values: Vec<Expr>) -> Result<Computed> {
        let column = Column::new(name, values.first().map_or(Type::Null, |value| value.ty.clone()));
        Ok((column, self.call("list_value", values, None)?))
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

/// The expressions in brackets, or the one with none.
fn members(written: &ast::Expr) -> &[ast::Expr] {
    match written {
        ast::Expr::Tuple(members) => members,
        ast::Expr::Nested(inner) => members(inner),
        other => std::slice::from_ref(other),
    }
}
