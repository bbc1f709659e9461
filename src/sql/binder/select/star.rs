//! `*` and `table.*`, with EXCLUDE, REPLACE and RENAME.

use sqlparser::ast::{self, ExcludeSelectItem, RenameSelectItem, WildcardAdditionalOptions};

use super::Item;
use crate::data::same_name;
use crate::sql::binder::expr::unnest::Flattening;
use crate::sql::binder::scope::{Entry, NameIndex, Scope};
use crate::sql::binder::{Binder, parts, place, place_of, refuse};
use crate::sql::parser::{QUALIFIER_MARK, is_mark};
use crate::{Error, Result};

/// A column that a `*` stands for.
struct Starred {
    /// `None` for the field of a struct, or a table with no name.
    table: Option<String>,
    item: Item,
}

/// Finds the columns that the options of a `*` name. Each may be named by one option at most.
struct Claims<'a> {
    all: &'a [Starred],
    names: NameIndex,
    is_claimed: Vec<bool>,
}

impl<'a> Claims<'a> {
    fn new(all: &'a [Starred]) -> Self {
        let names = NameIndex::of(all.iter().map(|column| &*column.item.name));
        Self { all, names, is_claimed: vec![false; all.len()] }
    }

    /// The positions of the columns that `table.name`, or `name` alone, means.
    fn claim(&mut self, table: Option<&ast::Ident>, name: &ast::Ident) -> Result<Vec<usize>> {
        let is_of_table = |&at: &usize| {
            let own = self.all[at].table.as_deref();
            table.is_none_or(|table| own.is_some_and(|own| same_name(own, &table.value)))
        };
        let found: Vec<usize> =
            self.names.positions(&name.value).iter().copied().filter(is_of_table).collect();
        if found.is_empty() {
            return Err(Scope::unknown_column(name, self.all.iter().map(|it| &*it.item.name)));
        }
        if found.iter().any(|&at| self.is_claimed[at]) {
            let message = format!("`{}` is named twice after `*`", name.value);
            return Err(Error::name(message).at(place_of(name)));
        }
        found.iter().for_each(|&at| self.is_claimed[at] = true);
        Ok(found)
    }
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn star(
        &mut self,
        qualifier: Option<&ast::ObjectName>,
        options: &WildcardAdditionalOptions,
    ) -> Result<Vec<Item>> {
        let WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        let has_other_option = opt_ilike.is_some() || opt_except.is_some() || opt_alias.is_some();
        refuse(&[(has_other_option, "this option of `*`")], &wildcard_token.0)?;
        let span = place(&wildcard_token.0);
        let excluded = match opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ExcludeSelectItem::Multiple(names)) => names,
            None => &[],
        };
        let mut excluded = excluded.iter().map(parts).collect::<Result<Vec<_>>>()?;
        // The scope handles `* EXCLUDE (t.a)`, since a column of USING may move to another table.
        let of_tables: Vec<_> = excluded
            .extract_if(.., |path| qualifier.is_none() && path.len() > 1)
            .filter_map(|path| path.last_chunk().copied())
            .collect();
        let all = self.starred(qualifier, &of_tables).map_err(|error| error.at(span))?;
        let mut claims = Claims::new(&all);
        let mut items: Vec<Option<Item>> = all.iter().map(|it| Some(it.item.clone())).collect();
        for path in excluded {
            let table = path.len().checked_sub(2).map(|at| path[at]);
            for at in claims.claim(table, path[path.len() - 1])? {
                items[at] = None;
            }
        }
        for replacement in opt_replace.iter().flat_map(|replace| &replace.items) {
            let expr = self.expr(&replacement.expr)?;
            for at in claims.claim(None, &replacement.column_name)? {
                items[at] =
                    Some(Item { name: replacement.column_name.value.clone(), expr: expr.clone() });
            }
        }
        let renamed = match opt_rename {
            Some(RenameSelectItem::Single(pair)) => std::slice::from_ref(pair),
            Some(RenameSelectItem::Multiple(pairs)) => pairs,
            None => &[],
        };
        let mut table = None;
        for pair in renamed {
            if is_mark(&pair.ident, QUALIFIER_MARK) {
                table = Some(&pair.alias);
                continue;
            }
            for at in claims.claim(table.take(), &pair.ident)? {
                items[at] = Some(Item { name: pair.alias.value.clone(), ..all[at].item.clone() });
            }
        }
        let mut items: Vec<Item> = items.into_iter().flatten().collect();
        items.iter_mut().for_each(|item| item.expr.span = item.expr.span.or(span));
        Ok(items)
    }

    /// What `*`, `table.*` or `struct.*` stands for. A bare `*` leaves out the `excluded` pairs of
    /// a table and a name.
    fn starred(
        &mut self,
        qualifier: Option<&ast::ObjectName>,
        excluded: &[[&ast::Ident; 2]],
    ) -> Result<Vec<Starred>> {
        let item = |entry: &Entry| Starred {
            table: entry.table.clone(),
            item: Item { name: entry.name.clone(), expr: entry.column.expr() },
        };
        let no_from = || Error::syntax("`*` needs a FROM clause");
        // `*COLUMNS(…)` can stand outside any SELECT, as in LIMIT.
        let scope = self.scopes.last().ok_or_else(no_from)?;
        let Some(qualifier) = qualifier else {
            if scope.entries().is_empty() {
                return Err(no_from());
            }
            for [table, name] in excluded {
                let names = || scope.of(&table.value).map(|entry| &*entry.name);
                scope
                    .find(Some(&table.value), name)?
                    .ok_or_else(|| Scope::unknown_column(name, names()))?;
            }
            return Ok(scope.visible_without(excluded).iter().map(item).collect());
        };
        let path = parts(qualifier)?;
        let of_table: Vec<_> = match path[..] {
            [table] => scope.of(&table.value).map(item).collect(),
            _ => scope.of_qualified(&path).map(item).collect(),
        };
        if !of_table.is_empty() {
            return Ok(of_table);
        }
        let value = self.path(&path).map_err(|error| {
            if path.len() == 1 { self.unknown_table_alias(path[0]) } else { error }
        })?;
        match self.fields(&value, Flattening::ONE_LEVEL)? {
            fields if fields.is_empty() => {
                Err(Error::types(format!("`{qualifier}` is {}, which has no fields", value.ty)))
            }
            fields => Ok(fields.into_iter().map(|item| Starred { table: None, item }).collect()),
        }
    }
}
