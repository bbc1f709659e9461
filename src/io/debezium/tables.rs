//! The tables that a log has events of, and the one that `table` picks.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::data::{same_name, sql_string};
use crate::{Error, Result};

/// How many tables a message names.
const MOST_LISTED: usize = 20;

/// A part is empty where the event does not give it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TableName<'a> {
    /// The connector's name for the server, with which its topics start.
    pub server: Cow<'a, str>,
    pub database: Cow<'a, str>,
    pub schema: Cow<'a, str>,
    pub table: Cow<'a, str>,
}

impl<'a> TableName<'a> {
    /// From a topic such as `server.public.orders`.
    pub fn of_topic(topic: &'a str) -> Self {
        let mut parts = topic.rsplitn(3, '.').map(Cow::from);
        let table = parts.next().unwrap_or_default();
        let schema = parts.next().unwrap_or_default();
        Self { server: parts.next().unwrap_or_default(), database: "".into(), schema, table }
    }

    pub fn owned(&self) -> TableName<'static> {
        let [server, database, schema, table] = self.parts().map(|part| part.to_owned().into());
        TableName { server, database, schema, table }
    }

    fn parts(&self) -> [&str; 4] {
        [&self.server, &self.database, &self.schema, &self.table]
    }

    pub fn is(&self, other: &TableName) -> bool {
        // `memcmp` can take a hundred times as long on an empty string, which points nowhere.
        let mut pairs = self.parts().into_iter().zip(other.parts()).rev();
        pairs.all(|(own, other)| if own.is_empty() { other.is_empty() } else { own == other })
    }

    /// Whether the two agree in every part that both have.
    fn may_be(&self, other: &TableName) -> bool {
        let mut pairs = self.parts().into_iter().zip(other.parts());
        pairs.all(|(own, other)| own == other || own.is_empty() || other.is_empty())
    }

    /// Its last `count` parts that are not empty, with dots between them.
    fn qualified(&self, count: usize) -> String {
        let parts = Vec::from_iter(self.parts().into_iter().filter(|part| !part.is_empty()));
        parts[parts.len().saturating_sub(count)..].join(".")
    }

    /// Whether `name` is that of the table, after any of its other parts in their order. Case
    /// counts only if `name` is in double quotes.
    pub fn is_called(&self, name: &str) -> bool {
        let exact = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
        let [server, database, schema, table] = self.parts();
        // Each bit of `chosen` takes one qualifier.
        (0..8).any(|chosen| {
            let qualifiers = [server, database, schema].into_iter().enumerate();
            let taken = qualifiers.filter(|(bit, _)| chosen >> bit & 1 == 1);
            let own = Vec::from_iter(taken.map(|(_, part)| part).chain([table])).join(".");
            exact.map_or(same_name(&own, name), |exact| own == exact.replace("\".\"", "."))
        })
    }
}

/// The tables that have been seen.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tables(Vec<TableName<'static>>);

impl Tables {
    pub fn add(&mut self, table: TableName<'static>) {
        match self.0.iter_mut().find(|known| known.may_be(&table)) {
            Some(known) if known.qualified(4).len() < table.qualified(4).len() => *known = table,
            Some(_) => {}
            None => self.0.push(table),
        }
    }

    /// Fails unless each of the `wanted` names stands for at most one table. With no names, there
    /// must be only one.
    pub fn check_unambiguous(&self, wanted: &[String], path: &str) -> Result<()> {
        let several = |cause: String, tables: &[&TableName]| {
            let mut names = distinct_names(tables);
            // A query that follows the log has been counting the first.
            let hint = format!("pick one, as in table => {}", sql_string(&names[0]));
            names.sort();
            Err(Error::file(path, format!("{cause}: {}", listing(&names))).with_hint(hint))
        };
        if wanted.is_empty() && self.0.len() > 1 {
            let cause = format!("the log has events of {} tables", self.0.len());
            return several(cause, &Vec::from_iter(&self.0));
        }
        for name in wanted {
            let called = Vec::from_iter(self.0.iter().filter(|table| table.is_called(name)));
            if called.len() > 1 {
                return several(format!("{} tables are called `{name}`", called.len()), &called);
            }
        }
        Ok(())
    }

    /// Fails if the `new` names pick other tables among these than the `old` ones did.
    pub fn check_same(&self, old: &[String], new: &[String]) -> Result<()> {
        let is_picked = |table: &TableName, names: &[String]| {
            names.is_empty() || names.iter().any(|name| table.is_called(name))
        };
        if self.0.iter().all(|table| is_picked(table, old) == is_picked(table, new)) {
            return Ok(());
        }
        let names = distinct_names(&Vec::from_iter(&self.0));
        let counted = self.0.iter().zip(names).filter(|(table, _)| is_picked(table, old));
        let counted = Vec::from_iter(counted.map(|(_, name)| sql_string(&name))).join(", ");
        let hint = format!("use table => [{counted}], or another checkpoint");
        Err(Error::file("the checkpoint", "it has the rows of another table").with_hint(hint))
    }

    /// Fails if one of the `wanted` names is that of no table.
    pub fn check_found(&self, wanted: &[String], path: &str) -> Result<()> {
        let is_missing = |name: &&String| !self.0.iter().any(|table| table.is_called(name));
        let Some(missing) = wanted.iter().find(is_missing) else { return Ok(()) };
        let mut names = distinct_names(&Vec::from_iter(&self.0));
        names.sort();
        let others = if names.is_empty() { "" } else { "; its tables are " };
        let cause = format!("the log has no event of `{missing}`{others}{}", listing(&names));
        Err(Error::file(path, cause).suggesting(missing, names.iter().map(String::as_str)))
    }
}

/// For each of `tables`, the shortest name that picks it alone.
fn distinct_names(tables: &[&TableName]) -> Vec<String> {
    let shortest = |table: &&TableName| {
        let namesakes =
            Vec::from_iter(tables.iter().filter(|it| same_name(&it.table, &table.table)));
        let picks_one =
            |name: &String| namesakes.iter().filter(|it| it.is_called(name)).count() == 1;
        let plain = (1..=4).map(|count| table.qualified(count));
        let exact = plain.clone().map(|name| format!("\"{name}\""));
        plain.chain(exact).find(picks_one).unwrap_or_else(|| table.qualified(4))
    };
    tables.iter().map(shortest).collect()
}

fn listing(names: &[String]) -> String {
    let listed = names[..names.len().min(MOST_LISTED)].join(", ");
    match names.len().saturating_sub(MOST_LISTED) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}
