//! Which names mean which columns, and the errors for those that mean none or several.

use std::cell::Cell;

use foldhash::{HashMap, HashSet};
use sqlparser::ast::{Ident, NamedWindowDefinition};

use super::expr::arguments::Argument;
use super::from::filename::FILENAME;
use super::select::key_subqueries::KeySubqueries;
use super::select::presence::Presence;
use super::{Binder, counted, dialect_hints, place_of};
use crate::data::{same_name, unique_names};
use crate::error::closest;
use crate::plan::{Column, ColumnSet, Computed, Expr};
use crate::sql::objects::{FullName, MAIN_SCHEMA, SchemaName};
use crate::sql::parser::{ASOF_MARK, is_mark};
use crate::{Error, Result};

/// How many names an error lists.
const LISTED_NAMES: usize = 12;

/// How many operations have been copied. Each use of an alias or a macro's parameter is a copy, so
/// a chain of them could double at every step.
#[derive(Clone, Default)]
pub(super) struct Copies(Cell<usize>);

impl Copies {
    /// Counts `expr`, and fails if that is too much.
    pub fn admit(&self, expr: Expr, what: &str) -> Result<Expr> {
        let size = expr.nodes().count();
        self.0.set(self.0.get() + size);
        let cause = match self.0.get() {
            _ if size > 100_000 => "stands for more than 100,000 operations",
            2_000_001.. => "and the like stand for more than 2,000,000 operations in all",
            _ => return Ok(expr),
        };
        Err(Error::limit(format!("{what} {cause}"))
            .with_hint("compute it in a subquery".to_owned()))
    }
}

/// The positions at which each name was added, found in any case.
#[derive(Clone, Default)]
pub(super) struct NameIndex(HashMap<String, Vec<usize>>);

impl NameIndex {
    pub fn of<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut index = Self::default();
        names.into_iter().enumerate().for_each(|(position, name)| index.add(name, position));
        index
    }

    pub fn add(&mut self, name: &str, position: usize) {
        self.0.entry(name.to_ascii_lowercase()).or_default().push(position);
    }

    pub fn positions(&self, name: &str) -> &[usize] {
        self.0.get(&name.to_ascii_lowercase()).map_or(&[], Vec::as_slice)
    }
}

/// A column, and the names that reach it.
#[derive(Clone)]
pub(super) struct Entry {
    pub table: Option<String>,
    /// That of the table, if it has one and no alias.
    pub schema: Option<SchemaName>,
    /// The name in this scope, which an alias may have changed.
    pub name: String,
    /// A second name, which `*` does not show.
    pub synonym: Option<String>,
    pub column: Column,
    /// Whether USING merged the column with another, so that only `table.name` reaches it.
    pub is_merged: bool,
    /// Whether only its name reaches it, and no `*`.
    pub is_hidden: bool,
    /// For a column that USING made, the table in whose place `*` shows it.
    pub shown_for: Option<String>,
    /// Whether an outer join may have padded the column's table with rows of NULLs.
    pub is_padded: bool,
}

/// The columns of a FROM clause, and the aliases of the select list above it.
#[derive(Clone, Default)]
pub(super) struct Scope {
    entries: Vec<Entry>,
    by_name: NameIndex,
    aliases: HashMap<String, Expr>,
    /// Of the aliases that are used.
    copies: Copies,
    /// After GROUP BY and outside an aggregate, the columns that are keys. Any other yields to an
    /// alias of its name, as in `SELECT sum(x) AS x … HAVING x > 1`.
    pub grouped: Option<ColumnSet>,
    /// The aggregates of this query that stand in its subqueries. `None` while FROM is bound.
    pub for_subqueries: Option<Vec<Computed>>,
    pub key_subqueries: KeySubqueries,
    /// The columns that `count(t.*)` asks of the tables.
    pub presences: Vec<Presence>,
    pub windows: Vec<NamedWindowDefinition>,
}

impl Extend<Entry> for Scope {
    fn extend<I: IntoIterator<Item = Entry>>(&mut self, entries: I) {
        for entry in entries {
            self.by_name.add(&entry.name, self.entries.len());
            if let Some(synonym) = &entry.synonym {
                self.by_name.add(synonym, self.entries.len());
            }
            self.entries.push(entry);
        }
    }
}

impl FromIterator<Entry> for Scope {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut scope = Self::default();
        scope.extend(entries);
        scope
    }
}

impl Scope {
    /// The columns of one table. A name that repeats gets a suffix.
    pub fn of_table(table: Option<&str>, columns: Vec<Column>) -> Self {
        let names = unique_names(columns.iter().map(|column| column.name.to_string()));
        let entry = |(name, column)| Entry {
            synonym: None,
            schema: None,
            table: table.map(str::to_owned),
            name,
            column,
            is_merged: false,
            is_hidden: false,
            shown_for: None,
            is_padded: false,
        };
        names.into_iter().zip(columns).map(entry).collect()
    }

    /// Lets `schema.table.name` reach the columns of `table` too.
    pub fn within_schema_of(mut self, table: &FullName) -> Self {
        let schema = SchemaName::around(table);
        self.entries.iter_mut().for_each(|entry| entry.schema = Some(schema.clone()));
        self
    }

    /// Adds `column` to its one table, where no `*` shows it.
    pub fn with_hidden(mut self, column: Option<Column>) -> Self {
        let hidden = |(column, other): (Column, &Entry)| Entry {
            name: column.name.to_string(),
            synonym: None,
            column,
            is_hidden: true,
            ..other.clone()
        };
        let entry = column.zip(self.entries.first()).map(hidden);
        self.extend(entry);
        self
    }

    fn unhidden(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| !entry.is_hidden)
    }

    fn has_several_tables(&self) -> bool {
        let mut tables = self.entries.iter().filter_map(|entry| entry.table.as_deref());
        tables.next().is_some_and(|first| tables.any(|table| table != first))
    }

    /// The columns of `schema.table`, `database.table` or `database.schema.table`.
    pub fn of_qualified<'a>(&'a self, path: &'a [&Ident]) -> impl Iterator<Item = &'a Entry> {
        self.unhidden().filter(move |entry| entry.is_of_qualified(path))
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn into_entries(self) -> Vec<Entry> {
        self.entries
    }

    pub fn mark_as_padded(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.is_padded = true);
    }

    /// What `*` stands for.
    pub fn visible(&self) -> impl Iterator<Item = &Entry> {
        self.unhidden().filter(|entry| !entry.is_merged)
    }

    /// What `*` stands for without the `excluded` pairs of a table and a name. A column of USING
    /// moves to the next table that has it.
    pub fn visible_without(&self, excluded: &[[&Ident; 2]]) -> Vec<Entry> {
        let excluded: HashSet<_> =
            excluded.iter().map(|pair| pair.map(|name| name.value.to_ascii_lowercase())).collect();
        let mut shown = Vec::new();
        // The excluded columns, which a later table that USING merged with them may show.
        let mut displaced = HashMap::default();
        for entry in self.unhidden() {
            let name = entry.name.to_ascii_lowercase();
            let table = entry.table.as_ref().or(entry.shown_for.as_ref());
            let is_excluded = table.is_some_and(|table| {
                excluded.contains(&[table.to_ascii_lowercase(), name.clone()])
            });
            let column = match (entry.is_merged, is_excluded) {
                (false, false) => {
                    displaced.remove(&name);
                    Some(&entry.column)
                }
                (false, true) => {
                    displaced.insert(name, &entry.column);
                    None
                }
                (true, false) => displaced.remove(&name),
                (true, true) => None,
            };
            shown.extend(column.map(|column| Entry {
                table: table.cloned(),
                column: column.clone(),
                ..entry.clone()
            }));
        }
        shown
    }

    /// What `table.*` stands for.
    pub fn of<'a>(&'a self, table: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.unhidden().filter(move |entry| entry.is_of(table))
    }

    pub fn add_alias(&mut self, name: &str, expr: &Expr) {
        self.aliases.insert(name.to_ascii_lowercase(), expr.clone());
    }

    pub fn has_alias(&self, name: &str) -> bool {
        self.aliases.contains_key(&name.to_ascii_lowercase())
    }

    /// The position of the column that `table.name`, or `name` alone, means.
    pub fn find(&self, table: Option<&str>, name: &Ident) -> Result<Option<usize>> {
        let is_meant = |&&at: &&usize| {
            table.map_or(!self.entries[at].is_merged, |table| self.entries[at].is_of(table))
        };
        let found: Vec<usize> =
            self.by_name.positions(&name.value).iter().filter(is_meant).copied().collect();
        if found.len() < 2 {
            return Ok(found.first().copied());
        }
        let choices: Vec<String> = found
            .iter()
            .take(LISTED_NAMES)
            .map(|&at| format!("`{}`", self.entries[at].full_name()))
            .collect();
        let hint = match table {
            None => format!("write {}", choices.join(" or ")),
            Some(table) => format!("two tables are called `{table}`: give one an alias"),
        };
        Err(Error::name(format!("the column name `{}` is ambiguous", name.value))
            .at(place_of(name))
            .with_hint(hint))
    }

    fn column(&self, table: Option<&str>, name: &Ident) -> Result<Option<Expr>> {
        let named =
            |entry: &Entry| Column { name: entry.name.as_str().into(), ..entry.column.clone() };
        Ok(self.find(table, name)?.map(|at| named(&self.entries[at]).expr().at(place_of(name))))
    }

    fn column_or_alias(&self, name: &Ident) -> Result<Option<Expr>> {
        let Some(alias) = self.aliases.get(&name.value.to_ascii_lowercase()) else {
            return self.column(None, name);
        };
        let is_usable =
            |column: &Expr| self.grouped.as_ref().is_none_or(|keys| column.reads_only(keys));
        // An alias also settles a name that two tables have.
        if let Ok(Some(column)) = self.column(None, name)
            && is_usable(&column)
        {
            return Ok(Some(column));
        }
        if alias.is_volatile() {
            let what =
                format!("reusing `{}`, whose value changes each time it is computed,", name.value);
            return Err(Error::unsupported(what)
                .at(place_of(name))
                .with_hint("compute it in a subquery".to_owned()));
        }
        self.copies
            .admit(alias.clone(), &format!("the alias `{}`", name.value))
            .map(Some)
            .map_err(|error| error.at(place_of(name)))
    }

    /// The error for a column that none of `candidates` is.
    pub fn unknown_column<'a>(name: &Ident, candidates: impl Iterator<Item = &'a str>) -> Error {
        let candidates: Vec<&str> = candidates.collect();
        let hint = match closest(&name.value, candidates.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if let Some(hint) = dialect_hints::for_column(&name.value) => hint.to_owned(),
            None if name.quote_style == Some('"') => {
                format!("for text, use single quotes: '{}'", name.value)
            }
            None if candidates.is_empty() => "there is no FROM clause to take it from".to_owned(),
            None => {
                let more = if candidates.len() > LISTED_NAMES { ", …" } else { "" };
                let listed = candidates[..candidates.len().min(LISTED_NAMES)].join(", ");
                format!("the columns here are {listed}{more}")
            }
        };
        Error::name(format!("no column named `{}`", name.value)).at(place_of(name)).with_hint(hint)
    }
}

impl Entry {
    fn is_of(&self, table: &str) -> bool {
        self.table.as_deref().is_some_and(|own| same_name(own, table))
    }

    fn is_of_qualified(&self, path: &[&Ident]) -> bool {
        let is = |written: &Ident, own: &str| same_name(&written.value, own);
        match (path, &self.schema) {
            ([first, table], Some(SchemaName { database, schema })) => {
                self.is_of(&table.value) && (is(first, schema) || is(first, database))
            }
            ([first, second, table], Some(SchemaName { database, schema })) => {
                self.is_of(&table.value) && is(first, database) && is(second, schema)
            }
            ([first, table], None) => self.is_of(&table.value) && is(first, MAIN_SCHEMA),
            _ => false,
        }
    }

    fn full_name(&self) -> String {
        self.table.as_ref().map_or(self.name.clone(), |table| format!("{table}.{}", self.name))
    }
}

/// What the first parts of a dotted name mean. The rest are fields of a struct.
pub(super) struct Resolved {
    pub value: Expr,
    pub parts_used: usize,
}

impl Resolved {
    pub fn by_first_part(value: Expr) -> Self {
        Self { value, parts_used: 1 }
    }
}

impl Binder<'_> {
    pub(super) fn resolve(&mut self, path: &[&Ident]) -> Result<Resolved> {
        let first = path[0];
        if let Some(value) = self.macro_parameter(first) {
            return Ok(Resolved::by_first_part(value));
        }
        // The parser puts this mark in the condition of a join, where it must have no effect.
        if is_mark(first, ASOF_MARK) {
            return Ok(Resolved::by_first_part(Expr::boolean(true)));
        }
        for (level, scope) in self.scopes.iter().enumerate().rev() {
            for parts_used in (3..=path.len().min(4)).rev() {
                let table = &path[..parts_used - 1];
                let name = path[parts_used - 1];
                let mut columns = scope.of_qualified(table);
                if let Some(entry) = columns.find(|entry| same_name(&entry.name, &name.value)) {
                    let value = entry.column.expr().at(place_of(name));
                    return Ok(Resolved { value, parts_used });
                }
            }
            if let [table, name, ..] = path
                && let Some(value) = scope.column(Some(&table.value), name)?
            {
                return Ok(Resolved { value, parts_used: 2 });
            }
            if let Some(found) = scope.column_or_alias(first)? {
                let is_outer = level + 1 < self.scopes.len();
                if same_name(&first.value, FILENAME) && (is_outer || scope.has_several_tables()) {
                    self.filename_has_rivals.set(true);
                }
                return self.computed_further_out(found, level).map(Resolved::by_first_part);
            }
            // The name of a table alone is its row, as a struct.
            let field = |it: &Entry| Argument { name: it.name.clone(), value: it.column.expr() };
            let fields: Vec<Argument> = scope.of(&first.value).map(field).collect();
            if path.len() == 1 && !fields.is_empty() {
                let row = self.call_with_names("struct_pack", fields, place_of(first))?;
                return Ok(Resolved::by_first_part(row));
            }
        }
        Err(self.unknown_name(path))
    }

    /// `#2` is the second column of the FROM clause. Both of a pair that USING has merged count.
    pub(super) fn column_at(&self, digits: &str) -> Result<Expr> {
        let entries = self.scopes.last().into_iter().flat_map(Scope::unhidden);
        let columns = Vec::from_iter(entries.filter(|entry| entry.shown_for.is_none()));
        let index = digits.parse::<usize>().ok().and_then(|position| position.checked_sub(1));
        let entry = index.and_then(|index| columns.get(index)).ok_or_else(|| {
            let count = counted(columns.len(), "column");
            Error::name(format!("there is no column #{digits}, since FROM has {count}"))
        })?;
        Ok(Column { name: entry.name.as_str().into(), ..entry.column.clone() }.expr())
    }

    fn unknown_name(&self, path: &[&Ident]) -> Error {
        let entries = self.scopes.iter().rev().flat_map(Scope::entries);
        let [table, name, ..] = path else {
            let aliases = self.scopes.iter().flat_map(|it| it.aliases.keys().map(String::as_str));
            return Scope::unknown_column(path[0], entries.map(|it| &*it.name).chain(aliases));
        };
        let mut of_table = entries.filter(|entry| entry.is_of(&table.value)).peekable();
        if of_table.peek().is_none() {
            return self.unknown_table_alias(table);
        }
        Scope::unknown_column(name, of_table.map(|entry| &*entry.name))
    }

    pub(super) fn unknown_table_alias(&self, table: &Ident) -> Error {
        let mut tables: Vec<&str> = self
            .scopes
            .iter()
            .flat_map(Scope::entries)
            .filter_map(|entry| entry.table.as_deref())
            .collect();
        tables.dedup();
        tables.truncate(LISTED_NAMES);
        let listing =
            (!tables.is_empty()).then(|| format!("the tables here are {}", tables.join(", ")));
        let error = Error::name(format!("no table named `{}` in this query", table.value));
        error.at(place_of(table)).with_hint(listing).suggesting(&table.value, tables)
    }
}
