//! The tables of a FROM clause: names, files, views and subqueries.
//!
//! `join` puts tables together by a `join_plan`, as `asof` and `positional` do in their ways. A
//! `table_function` gives one from its `paths`, with any `filename`, and so do `describe`,
//! `information_schema`, `duckdb_catalog`, `query_text` and `time_window`. `pivot`, `unpivot`,
//! `sample` and `histogram` reshape one, and `follow` gives its changes. One that is `ruled` is
//! seen as a policy allows.

pub(super) mod asof;
pub(super) mod describe;
pub(super) mod duckdb_catalog;
pub(super) mod filename;
mod follow;
mod histogram;
mod information_schema;
pub(super) mod join;
pub(super) mod join_plan;
mod paths;
pub(super) mod pivot;
pub(super) mod positional;
mod query_text;
mod ruled;
pub(super) mod sample;
pub(super) mod table_function;
pub(super) mod time_window;
pub(super) mod unpivot;

use std::path::Path;
use std::sync::Arc;

use sqlparser::ast::{self, TableFactor};

use self::filename::hidden_column;
use self::table_function::EXPANDERS;
use super::names::{Home, reference_of};
use super::scope::Scope;
use super::select::Item;
use super::select::query::{column_aliases, renamed};
use super::select::recursion::RECURRING;
use super::statement::macros::MAX_EXPANSIONS;
use super::{Binder, BoundQuery, dialect_hints, parts, place, refuse, refuse_syntax, simple_name};
use crate::data::{Field, same_name};
use crate::io::registry::NamedLayout;
use crate::plan::{Column, Plan, STDIN, Scan, TableSource};
use crate::sql::Relation;
use crate::sql::objects::{FullName, INFORMATION_SCHEMA, Namespace, SchemaName, Stored};
use crate::sql::parser::parse_stored;
use crate::storage::without_query;
use crate::{Error, Result};

/// A file's columns are qualified by its name without folder or extensions.
pub(super) fn stem(path: &str) -> String {
    let path = without_query(path);
    Path::new(path).file_prefix().map_or(path.into(), |stem| stem.to_string_lossy()).into_owned()
}

fn dotted(path: &[&ast::Ident]) -> String {
    Vec::from_iter(path.iter().map(|part| &*part.value)).join(".")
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
    function: &ast::ObjectName,
    name: &str,
    alias: Option<&ast::TableAlias>,
) -> Result<(Plan, Scope)> {
    let is_expander = |own: &ast::Ident| EXPANDERS.iter().any(|known| same_name(known, &own.value));
    let takes_the_alias = simple_name(function).is_ok_and(is_expander)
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
                    Some(args) => self.called_table(name, &args.args, *with_ordinality)?,
                    None => self.named_table(name).map_err(|error| error.at(place(name)))?,
                };
                if let Plan::Scan(scan) = &table.plan {
                    self.trace(scan);
                }
                let hidden = hidden_column(&table);
                table.plan = self.sampled(table.plan, sample.as_ref())?;
                let (plan, mut scope) = match args {
                    Some(_) => aliased_call(table, name, &own_name, alias.as_ref())?,
                    None => aliased(table, Some(&own_name), alias.as_ref())?,
                };
                if args.is_none()
                    && alias.is_none()
                    && let Some(stored) = self.stored_relation(name)?
                {
                    scope = scope.within_schema_of(&stored);
                }
                Ok((plan, scope.with_hidden(hidden)))
            }
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => {
                let (table, own_name) = self.called_table(name, args, *with_ordinality)?;
                aliased_call(table, name, &own_name, alias.as_ref())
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

    /// The table or view that `written` means, unless it is a WITH query or a file.
    fn stored_relation(&self, written: &ast::ObjectName) -> Result<Option<FullName>> {
        let path = parts(written)?;
        if let [only] = path[..] {
            let is_a_cte = self.cte_names().any(|cte| same_name(cte, &only.value));
            if is_a_cte || self.anchored_file(&only.value).is_some() {
                return Ok(None);
            }
        }
        // `orders.csv` may be the whole name of a table too.
        let whole = ast::Ident::new(dotted(&path));
        let mut readings = [reference_of(&path), reference_of(&[&whole])].into_iter().flatten();
        let found = readings.find_map(|name| self.find(Namespace::Relation, &name));
        let Some(found) = found.map(|found| found.name) else { return Ok(None) };
        // A view may be named after the file that it reads.
        let is_its_file = self.is_expanding(&found) && self.names_a_file(written)?;
        Ok((!is_its_file).then_some(found))
    }

    fn is_expanding(&self, view: &FullName) -> bool {
        let schema = SchemaName::around(view);
        self.views.iter().any(|outer| schema.has(outer) && same_name(&outer.table, &view.table))
    }

    /// Whether `written`, which is no table, is meant as a path. `s.t` is not if there is a schema
    /// `s`.
    pub(super) fn names_a_file(&self, written: &ast::ObjectName) -> Result<bool> {
        let path = parts(written)?;
        let starts_at = |schema: &SchemaName| {
            [&schema.schema, &schema.database].iter().any(|own| same_name(own, &path[0].value))
        };
        let has_extension = NamedLayout::of_path(&dotted(&path)).is_some();
        Ok(match path[..] {
            [only] => only.quote_style == Some('\'') || only.value.contains(['.', '/', '\\']),
            _ => has_extension || !self.context.names.schemas().iter().any(starts_at),
        })
    }

    /// A WITH query, else a table or view, else a file; and the name that qualifies its columns.
    pub(super) fn named_table(
        &mut self,
        written: &ast::ObjectName,
    ) -> Result<(BoundQuery, String)> {
        let path = parts(written)?;
        let name = dotted(&path);
        if let Some(cte) = self.cte(&name) {
            let own = name.strip_prefix(RECURRING).unwrap_or(&name).to_owned();
            return Ok((cte, own));
        }
        if let Some(stored) = self.stored_relation(written)? {
            let is_whole = same_name(&stored.table, &name);
            let own = if is_whole { name } else { path[path.len() - 1].value.clone() };
            return Ok((self.relation(&stored, &own)?, own));
        }
        if let Some(file) = self.anchored_file(&name) {
            return Ok((self.scan(&name, self.context.files.open(&[file], None, &[])?), name));
        }
        if let [.., schema, view] = path[..] {
            if same_name(&schema.value, INFORMATION_SCHEMA) {
                return Ok((self.information_schema(view)?, view.value.clone()));
            }
            if let Some(hint) = dialect_hints::for_schema(&schema.value) {
                return Err(Error::unsupported(format!("`{}`", schema.value)).with_hint(hint));
            }
        }
        let is_stdin = same_name(&name, "stdin");
        if is_stdin || self.names_a_file(written)? {
            let path = if is_stdin { STDIN.to_owned() } else { self.anchored_path(&name) };
            let name = self.context.files.path_of(&name);
            return Ok((self.file_scan(&name, &[path], None, &[])?, stem(&name)));
        }
        if let Some(table) = self.duckdb_catalog(&name.to_ascii_lowercase())? {
            return Ok((table, name));
        }
        if let Some(relation) = self.context.names.fallback_relation(&name)? {
            return Ok((self.table_relation(&name, relation)?, name));
        }
        let error = self.unknown_relation(&name);
        let hint = (error.hint().is_none() && path.len() == 1)
            .then(|| format!("to read a file, put its path in single quotes: '{name}.csv'"));
        Err(error.with_hint(hint))
    }

    pub(super) fn unknown_relation(&self, name: &str) -> Error {
        let mut known = self.context.names.relation_names();
        known.retain(|own| !self.views.iter().any(|view| same_name(&view.table, own)));
        Error::name(format!("no table named `{name}`"))
            .suggesting(name, known.iter().map(String::as_str).chain(self.cte_names()))
    }

    /// The table or view at `name`, which EXPLAIN calls `shown`.
    pub(super) fn relation(&mut self, name: &FullName, shown: &str) -> Result<BoundQuery> {
        match self.context.names.rules(name) {
            Some(rules) => self.ruled_relation(name, shown, &rules),
            None => self.whole_relation(name, shown),
        }
    }

    fn whole_relation(&mut self, name: &FullName, shown: &str) -> Result<BoundQuery> {
        match self.context.names.relation(name)? {
            Relation::View(view) => self.view(name, &view),
            Relation::Materialized(view) => {
                // Its reader must get what it would from the kept rows, which come from no file.
                let origins = std::mem::take(&mut self.origins);
                let query = self.view(name, &view);
                self.origins = origins;
                self.context.names.leave_view(name);
                query
            }
            table => self.table_relation(shown, table),
        }
    }

    fn table_relation(&mut self, shown: &str, table: Relation) -> Result<BoundQuery> {
        match table {
            Relation::Table(source) => Ok(self.scan(shown, source)),
            Relation::Recast(source, fields) => {
                let BoundQuery { plan, columns } = self.scan(shown, source);
                let item = |(Field { name, ty }, position): (Field, usize)| Item {
                    name,
                    expr: columns[position].expr().cast(&ty),
                };
                Ok(BoundQuery::of(plan, fields.into_iter().map(item).collect()))
            }
            Relation::View(_) | Relation::Materialized(_) => {
                Err(Error::internal("a view was taken for a table"))
            }
        }
    }

    /// A view sees the catalog alone, and nothing of the query that reads it.
    pub(in crate::sql::binder) fn view(
        &mut self,
        name: &FullName,
        view: &Stored,
    ) -> Result<BoundQuery> {
        if self.is_expanding(name) {
            return Err(Error::name(format!("the view `{}` reads itself", name.table)));
        }
        // Views that each read the one before twice would double with each.
        self.expansions += 1;
        if self.expansions > MAX_EXPANSIONS {
            return Err(Error::limit("a statement can use views and macros at most 10,000 times"));
        }
        let ast::Statement::CreateView(definition) = parse_stored(&view.sql)? else {
            return Err(Error::internal("a view is not defined by CREATE VIEW"));
        };
        let mut binder = self.at_home(Home { name: name.clone(), anchor: view.anchor.clone() });
        binder.views.push(name.clone());
        binder.origins = std::mem::take(&mut self.origins);
        let bound = binder.query(&definition.query)?;
        self.expansions = binder.expansions;
        self.origins = binder.origins;
        let names = definition.columns.iter().map(|column| column.name.value.as_str());
        Ok(BoundQuery { plan: bound.plan, columns: renamed(bound.columns, names) })
    }
}
