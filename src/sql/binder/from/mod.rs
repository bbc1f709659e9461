//! The tables of a FROM clause: names, files, views and subqueries.
//!
//! `join` puts tables together by a `join_plan`, as `asof` and `positional` do in their ways. A
//! `table_function` gives one, and so do `describe` and `time_window`. `pivot`, `unpivot` and
//! `sample` reshape one.

pub(super) mod asof;
pub(super) mod describe;
pub(super) mod join;
pub(super) mod join_plan;
pub(super) mod pivot;
pub(super) mod positional;
pub(super) mod sample;
pub(super) mod table_function;
pub(super) mod time_window;
pub(super) mod unpivot;

use std::path::Path;
use std::sync::Arc;

use datafusion_common::TableReference;
use sqlparser::ast::{self, TableFactor};

use self::table_function::EXPANDERS;
use super::scope::Scope;
use super::select::Item;
use super::select::query::{column_aliases, renamed};
use super::statement::macros::MAX_EXPANSIONS;
use super::{
    Binder, BoundQuery, dialect_hints, parts, place, refuse, refuse_syntax, simple_name,
    table_reference,
};
use crate::data::{Field, same_name};
use crate::plan::{Column, Plan, STDIN, Scan, Stored, TableSource};
use crate::sql::Relation;
use crate::sql::parser::parse_stored;
use crate::{Error, Result};

/// A file's columns are qualified by its name without folder or extensions.
pub(super) fn stem(path: &str) -> String {
    Path::new(path).file_prefix().map_or(path.into(), |stem| stem.to_string_lossy()).into_owned()
}

/// The table under its alias, or else under `name`.
fn aliased(
    table: BoundQuery,
    name: Option<&str>,
    alias: Option<&ast::TableAlias>,
) -> Result<(Plan, Scope)> {
    let Some(alias) = alias else { return Ok((table.plan, Scope::of_table(name, table.columns))) };
    let names = column_aliases(alias, table.columns.len())?;
    Ok((table.plan, Scope::of_table(Some(&alias.name.value), renamed(table.columns, names))))
}

/// As in PostgreSQL, the alias of `unnest` or a series names its column too.
fn aliased_call(
    table: BoundQuery,
    function: &ast::Ident,
    name: &str,
    alias: Option<&ast::TableAlias>,
) -> Result<(Plan, Scope)> {
    let takes_the_alias = EXPANDERS.iter().any(|known| same_name(known, &function.value))
        && table.columns.iter().filter(|column| *column.name == *name).count() == 1;
    let (plan, scope) = aliased(table, Some(name), alias)?;
    let mut entries = scope.into_entries();
    if let Some(alias) = alias.filter(|alias| takes_the_alias && alias.columns.is_empty())
        && !same_name(&entries[0].name, &alias.name.value)
    {
        entries[0].synonym =
            Some(std::mem::replace(&mut entries[0].name, alias.name.value.clone()));
    }
    Ok((plan, entries.into_iter().collect()))
}

impl Binder<'_> {
    pub(super) fn scan(&self, name: &str, source: Arc<dyn TableSource>) -> BoundQuery {
        let columns: Vec<Column> = source
            .fields()
            .iter()
            .map(|field| Column::new(field.name.as_str(), field.ty.clone()))
            .collect();
        for (position, column) in columns.iter().enumerate() {
            self.unsettled.add(column, source.unsettled(position));
        }
        let scan = Scan {
            name: name.to_owned(),
            source,
            columns: columns.iter().cloned().zip(0..).collect(),
            conditions: Vec::new(),
            limit: None,
        };
        BoundQuery { plan: Plan::Scan(scan), columns }
    }

    pub(super) fn table(&mut self, factor: &TableFactor) -> Result<(Plan, Scope)> {
        let (plan, scope) = self.table_factor(factor)?;
        self.unsettled.follow(&plan);
        Ok((plan, scope))
    }

    fn table_factor(&mut self, factor: &TableFactor) -> Result<(Plan, Scope)> {
        match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                inheritance,
            } => {
                let has_hints = !with_hints.is_empty()
                    || !partitions.is_empty()
                    || !index_directives.is_empty();
                let extras = [
                    (
                        has_hints || json_path.is_some() || inheritance.is_some(),
                        "a hint after a table's name",
                    ),
                    (version.is_some(), "reading an earlier version of a table"),
                    (args.as_ref().is_some_and(|args| args.settings.is_some()), "SETTINGS"),
                    (args.is_none() && *with_ordinality, "WITH ORDINALITY after a table"),
                ];
                refuse(&extras, name)?;
                let (mut table, own_name) = match args {
                    Some(args) => {
                        self.table_function(simple_name(name)?, &args.args, *with_ordinality)?
                    }
                    None => self.named_table(name).map_err(|error| error.at(place(name)))?,
                };
                if let Plan::Scan(scan) = &table.plan {
                    self.trace(scan);
                }
                table.plan = self.sampled(table.plan, sample.as_ref())?;
                match args {
                    Some(_) => aliased_call(table, simple_name(name)?, &own_name, alias.as_ref()),
                    None => aliased(table, Some(&own_name), alias.as_ref()),
                }
            }
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => {
                let (table, own_name) =
                    self.table_function(simple_name(name)?, args, *with_ordinality)?;
                aliased_call(table, simple_name(name)?, &own_name, alias.as_ref())
            }
            TableFactor::Derived { lateral: _, subquery, alias, sample } => {
                let BoundQuery { plan, columns } = self.query(subquery)?;
                aliased(
                    BoundQuery { plan: self.sampled(plan, sample.as_ref())?, columns },
                    None,
                    alias.as_ref(),
                )
            }
            TableFactor::Pivot { table, aggregate_functions, alias, .. } => {
                let source = self.nested(|binder| binder.table(table))?;
                aliased(
                    self.pivot(source, &aggregate_functions[0].expr)
                        .map_err(|error| error.at(place(factor)))?,
                    None,
                    alias.as_ref(),
                )
            }
            TableFactor::Unpivot { table, value, name, columns, null_inclusion, alias } => {
                let source = self.nested(|binder| binder.table(table))?;
                let keeps_nulls = *null_inclusion == Some(ast::NullInclusion::IncludeNulls);
                aliased(
                    self.unpivot(source, name, value, columns, keeps_nulls)?,
                    None,
                    alias.as_ref(),
                )
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let (plan, scope) = self.nested(|binder| binder.joined_tables(table_with_joins))?;
                let Some(alias) = alias else { return Ok((plan, scope)) };
                let columns = scope
                    .visible()
                    .map(|entry| Column {
                        name: entry.name.as_str().into(),
                        ..entry.column.clone()
                    })
                    .collect();
                aliased(BoundQuery { plan, columns }, None, Some(alias))
            }
            other => Err(refuse_syntax(other)),
        }
    }

    /// A WITH query, else a table or view, else a file; and the name that qualifies its columns.
    pub(super) fn named_table(
        &mut self,
        written: &ast::ObjectName,
    ) -> Result<(BoundQuery, String)> {
        let dotted =
            parts(written)?.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".");
        // `orders.csv` is in no schema, and is taken whole.
        let reference = table_reference(written).unwrap_or_else(|_| TableReference::bare(&*dotted));
        let name = reference.table().to_owned();
        if let Some(cte) = self.cte(&dotted) {
            return Ok((cte, name));
        }
        match self.context.names.relation(&reference)? {
            Some(Relation::Table(source)) => return Ok((self.scan(&name, source), name)),
            Some(Relation::Recast(source, fields)) => {
                let BoundQuery { plan, columns } = self.scan(&name, source);
                let item = |(Field { name, ty }, position): (Field, usize)| Item {
                    name,
                    expr: columns[position].expr().cast(&ty),
                };
                return Ok((BoundQuery::of(plan, fields.into_iter().map(item).collect()), name));
            }
            Some(Relation::View(view)) => return Ok((self.view(&name, &view)?, name)),
            None => {}
        }
        if let [schema, _] = parts(written)?[..]
            && let Some(hint) = dialect_hints::for_schema(&schema.value)
        {
            return Err(Error::unsupported(format!("`{}`", schema.value)).with_hint(hint));
        }
        let is_stdin = same_name(&name, "stdin");
        if is_stdin
            || name.contains(['.', '/', '\\'])
            || parts(written)?[0].quote_style == Some('\'')
        {
            let path = self.full_path(if is_stdin { STDIN } else { &dotted });
            let source = self.context.files.open(&[path], None, &[])?;
            return Ok((self.scan(&dotted, source), stem(&dotted)));
        }
        let error = self.unknown_relation(&name);
        let hint = error
            .hint()
            .is_none()
            .then(|| format!("to read a file, put its path in single quotes: '{name}.csv'"));
        Err(error.with_hint(hint))
    }

    pub(super) fn unknown_relation(&self, name: &str) -> Error {
        let known = self.context.names.relation_names();
        Error::name(format!("no table named `{name}`"))
            .suggesting(name, known.iter().map(String::as_str).chain(self.cte_names()))
    }

    /// A view sees the catalog alone, and nothing of the query that reads it.
    fn view(&mut self, name: &str, view: &Stored) -> Result<BoundQuery> {
        if self.views.iter().any(|outer| same_name(outer, name)) {
            return Err(Error::name(format!("the view `{name}` reads itself")));
        }
        // Views that each read the one before twice would double with each.
        self.expansions += 1;
        if self.expansions > MAX_EXPANSIONS {
            return Err(Error::limit("a statement can use views and macros at most 10,000 times"));
        }
        let ast::Statement::CreateView(definition) = parse_stored(&view.sql)? else {
            return Err(Error::internal("a view is not defined by CREATE VIEW"));
        };
        let views = self.views.iter().cloned().chain([name.to_owned()]).collect();
        let mut binder = Binder {
            views,
            depth: self.depth + 1,
            expansions: self.expansions,
            origins: std::mem::take(&mut self.origins),
            unsettled: self.unsettled.clone(),
            ..Binder::new(self.context, self.environment)
        };
        let bound = binder.query(&definition.query)?;
        self.expansions = binder.expansions;
        self.origins = binder.origins;
        let names = definition.columns.iter().map(|column| column.name.value.as_str());
        Ok(BoundQuery { plan: bound.plan, columns: renamed(bound.columns, names) })
    }
}
