//! WITH. Each query in it is shared by its readers, and one that reads itself is a `recursion`.

use std::ops::ControlFlow;

use sqlparser::ast::{self, SetExpr, visit_relations};

use super::query::{column_aliases, renamed};
use super::recursion::{RECURRING, split_keys};
use crate::data::{Batch, Type, same_name};
use crate::plan::{CacheName, Column, Keyed, Plan};
use crate::sql::binder::{Binder, BoundQuery, MAX_TABLES, parts, place_of};
use crate::{Error, Result};

/// A WITH query that is in reach.
pub(in crate::sql::binder) struct Cte {
    pub name: CacheName,
    pub columns: Vec<Column>,
    /// `None` inside its own recursive step.
    pub plan: Option<Plan>,
    /// Inside the step of a recursion with USING KEY, whose last column is then its `is_new`.
    pub keyed: Option<Keyed>,
}

/// `body`, below a node that computes the WITH query `plan` for its readers.
fn shared(body: Plan, name: CacheName, plan: Option<Plan>) -> Plan {
    match plan {
        Some(shared) => Plan::Cache { name, shared: Box::new(shared), body: Box::new(body) },
        None => body,
    }
}

fn without_parentheses(mut query: &ast::Query) -> &ast::Query {
    while let ast::Query {
        with: None,
        order_by: None,
        limit_clause: None,
        fetch: None,
        for_clause: None,
        settings: None,
        format_clause: None,
        body,
        locks,
        pipe_operators,
    } = query
        && let (SetExpr::Query(inner), [], []) = (&**body, &locks[..], &pipe_operators[..])
    {
        query = inner;
    }
    query
}

fn mentions(query: &ast::Query, table: &str) -> bool {
    let is_it = |name: &ast::ObjectName| match parts(name).as_deref() {
        Ok([only]) => same_name(&only.value, table),
        _ => false,
    };
    visit_relations(query, |name| {
        if is_it(name) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })
    .is_break()
}

impl Binder<'_> {
    /// What `bind` makes, with the queries of `with` in reach.
    pub(in crate::sql::binder) fn with(
        &mut self,
        with: Option<&ast::With>,
        bind: impl FnOnce(&mut Self) -> Result<BoundQuery>,
    ) -> Result<BoundQuery> {
        self.with_around(with, bind, |query| query)
    }

    /// As [`with`](Self::with), for something that has a query in it.
    pub(in crate::sql::binder) fn with_around<T>(
        &mut self,
        with: Option<&ast::With>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
        query_of: fn(&mut T) -> &mut BoundQuery,
    ) -> Result<T> {
        let in_reach = self.ctes.len();
        let defined = with.map_or(Ok(()), |with| self.define_all(with));
        let bound = defined.and_then(|()| bind(self));
        let own = self.ctes.split_off(in_reach);
        let mut bound = bound?;
        let plan = &mut query_of(&mut bound).plan;
        *plan = own.into_iter().rfold(plan.take(), |body, cte| shared(body, cte.name, cte.plan));
        Ok(bound)
    }

    fn define_all(&mut self, with: &ast::With) -> Result<()> {
        if with.cte_tables.len() > MAX_TABLES {
            return Err(Error::limit("a WITH can have at most 10,000 queries"));
        }
        let mut names = foldhash::HashSet::default();
        for ast::Cte { alias, query, .. } in &with.cte_tables {
            if !names.insert(alias.name.value.to_ascii_lowercase()) {
                return Err(Error::name(format!(
                    "two WITH queries are named `{}`",
                    alias.name.value
                ))
                .at(place_of(&alias.name)));
            }
            let query = without_parentheses(query);
            let (alias, keys) = &split_keys(alias);
            let reads_itself = with.recursive
                && matches!(*query.body, SetExpr::SetOperation { .. })
                && mentions(query, &alias.name.value);
            let is_recursive = reads_itself || !keys.is_empty();
            let BoundQuery { plan, columns } = match is_recursive {
                true => self.with(query.with.as_ref(), |binder| {
                    binder
                        .recursion(alias, keys, query)
                        .map_err(|error| error.at(place_of(&alias.name)))
                })?,
                false => self.query(query)?,
            };
            let names = column_aliases(alias, columns.len())?;
            self.ctes.push(Cte {
                name: Column::new(alias.name.value.as_str(), Type::Null),
                columns: renamed(columns, names),
                plan: Some(plan),
                keyed: None,
            });
        }
        Ok(())
    }

    /// A reader of the WITH query called `name`, if there is one.
    pub(in crate::sql::binder) fn cte(&mut self, name: &str) -> Option<BoundQuery> {
        let recurring = name.strip_prefix(RECURRING);
        let is_it = |cte: &&mut Cte| match recurring {
            Some(name) if cte.keyed.is_some() => same_name(&cte.name.name, name),
            _ => same_name(&cte.name.name, name),
        };
        let cte = self.ctes.iter_mut().rfind(is_it)?;
        let mut plan = Plan::cached(&cte.name, &cte.columns);
        let mut columns = plan.columns();
        let origins = cte.columns.iter().map(|column| self.origins.of(&column.expr())).collect();
        self.origins.pass_on(origins, &columns);
        if let Some(keyed) = &mut cte.keyed {
            keyed.reads_all |= recurring.is_some();
            let is_new = columns.remove(keyed.is_new).expr();
            plan = plan.filter(vec![if recurring.is_some() { is_new.negated() } else { is_new }]);
        }
        Some(BoundQuery { columns, plan })
    }

    pub(in crate::sql::binder) fn cte_names(&self) -> impl Iterator<Item = &str> {
        self.ctes.iter().map(|cte| &*cte.name.name)
    }

    /// Runs `query` while binding, because its rows decide the shape of the plan for `construct`.
    pub(in crate::sql::binder) fn rows_now(
        &self,
        query: BoundQuery,
        construct: &str,
    ) -> Result<Batch> {
        let outer_entries = self.scopes.iter().flat_map(|scope| scope.entries());
        let outer_columns = outer_entries.map(|entry| entry.column.id).collect();
        let is_recursion =
            |name: &CacheName| self.ctes.iter().any(|cte| cte.plan.is_none() && cte.name == *name);
        let reads_a_recursion = query
            .plan
            .nodes()
            .any(|node| matches!(node, Plan::Cached { name, .. } if is_recursion(name)));
        if query.plan.reads_any(&outer_columns) || reads_a_recursion {
            return Err(Error::unsupported(format!("{construct} that depends on an outer query")));
        }
        let plan = self
            .ctes
            .iter()
            .rfold(query.plan, |body, cte| shared(body, cte.name.clone(), cte.plan.clone()));
        self.context.runner.rows(plan, &query.columns)
    }
}
