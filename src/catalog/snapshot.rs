//! The names at one moment, and the changes that statements make to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion_common::{ResolvedTableReference, TableReference};
use foldhash::HashMap;

use super::table::Budget;
use super::table::MemoryTable;
use crate::data::bytes_in;
use crate::data::{Batch, Field};
use crate::functions::aggregate::CustomAggregate;
use crate::functions::scalar::CustomScalar;
use crate::plan::{Expr, Stored, TableFunction, TableSource};
use crate::sql::{Creation, DEFAULT_SCHEMA};
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) enum Entry {
    Table(Arc<MemoryTable>),
    /// A path.
    File(String),
    /// Rows that the program computes for each scan.
    Source(Arc<dyn TableSource>),
    View(Stored),
}

/// Every key is a name in lower case.
#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    /// Each with its name as written.
    entries: BTreeMap<ResolvedTableReference, (String, Entry)>,
    pub macros: HashMap<String, Stored>,
    pub variables: HashMap<String, Expr>,
    pub scalars: HashMap<String, CustomScalar>,
    pub aggregates: HashMap<String, CustomAggregate>,
    pub table_functions: HashMap<String, TableFunction>,
}

/// The catalog of a name that gives none, as DuckDB calls it.
const DEFAULT_CATALOG: &str = "memory";

/// `name` with all three of its parts, in lower case.
fn key_of(name: &TableReference) -> ResolvedTableReference {
    let whole = name.clone().resolve(DEFAULT_CATALOG, DEFAULT_SCHEMA);
    ResolvedTableReference {
        catalog: whole.catalog.to_ascii_lowercase().into(),
        schema: whole.schema.to_ascii_lowercase().into(),
        table: whole.table.to_ascii_lowercase().into(),
    }
}

impl Snapshot {
    pub fn variable_bytes(&self) -> usize {
        let values = self.variables.values().filter_map(|value| value.as_literal());
        values.map(|value| bytes_in(&value.array, 0..1)).sum()
    }

    /// With its name as it was first written.
    pub fn get(&self, name: &TableReference) -> Option<(String, Entry)> {
        self.entries.get(&key_of(name)).cloned()
    }

    pub fn names(&self) -> Vec<String> {
        self.entries.values().map(|(name, _)| name.clone()).collect()
    }

    /// Whether a CREATE is to go ahead, or to do nothing. Fails if the name is taken.
    pub fn may_create(&self, creation: &Creation) -> Result<bool> {
        let Creation { name, or_replace, if_not_exists } = creation;
        let is_free = *or_replace || !self.entries.contains_key(&key_of(name));
        if is_free || *if_not_exists {
            return Ok(is_free);
        }
        Err(Error::name(format!("there is already a table or view named `{name}`"))
            .with_hint("use CREATE OR REPLACE, or DROP it first".to_owned()))
    }

    /// Keeps a statement about a view from removing a table, and the reverse. A file passes for either.
    fn expect_kind(&self, name: &TableReference, is_view: bool) -> Result<()> {
        let (kind, word) = match self.entries.get(&key_of(name)) {
            Some((_, Entry::Table(_))) if is_view => ("table", "TABLE"),
            Some((_, Entry::View(_))) if !is_view => ("view", "VIEW"),
            _ => return Ok(()),
        };
        Err(Error::types(format!("`{name}` is a {kind}"))
            .with_hint(format!("DROP {word} removes it")))
    }

    pub fn put(&mut self, name: &str, entry: Entry) {
        self.put_at(TableReference::bare(name), entry);
    }

    fn put_at(&mut self, name: TableReference, entry: Entry) {
        self.entries.insert(key_of(&name), (name.table().to_owned(), entry));
    }

    pub fn create(&mut self, creation: &Creation, entry: Entry) -> Result<()> {
        if self.may_create(creation)? {
            self.expect_kind(&creation.name, matches!(entry, Entry::View(_)))?;
            self.put_at(creation.name.clone(), entry);
        }
        Ok(())
    }

    pub fn create_macro(
        &mut self,
        Creation { name, or_replace, if_not_exists }: &Creation,
        definition: &Stored,
    ) -> Result<()> {
        let key = name.table().to_ascii_lowercase();
        if self.macros.contains_key(&key) && !or_replace {
            if *if_not_exists {
                return Ok(());
            }
            return Err(Error::name(format!("there is already a macro named `{name}`"))
                .with_hint("use CREATE OR REPLACE".to_owned()));
        }
        self.macros.insert(key, definition.clone());
        Ok(())
    }

    /// Adds all of `rows`, which were planned for a table with `fields`, or none.
    pub fn insert(
        &mut self,
        name: &TableReference,
        fields: &[Field],
        rows: Vec<Batch>,
        memory: Budget,
    ) -> Result<()> {
        match self.entries.get_mut(&key_of(name)) {
            // A query that is still reading the table keeps the rows that it began with.
            Some((_, Entry::Table(table))) if table.definition.fields == fields => {
                Arc::make_mut(table).append(name.table(), rows, memory)
            }
            Some((_, Entry::Table(table))) if table.can_become(fields) => {
                let mut typed = table.cast_to(name.table(), fields, memory)?;
                typed.append(name.table(), rows, memory)?;
                *table = Arc::new(typed);
                Ok(())
            }
            Some((_, entry @ (Entry::File(_) | Entry::Source(_)))) => {
                let what = match entry {
                    Entry::File(path) => format!("the file {path}"),
                    _ => "computed by the program".to_owned(),
                };
                Err(Error::types(format!("`{name}` is {what}, and takes no rows")).with_hint(
                    format!("make a table of it first: CREATE TABLE copy AS FROM {name}"),
                ))
            }
            _ => Err(Error::name(format!(
                "the table `{name}` was dropped or replaced while rows were being added"
            ))),
        }
    }

    /// Drops all of `names` that exist, or none.
    pub fn drop_all(&mut self, names: &[TableReference], is_view: bool) -> Result<()> {
        names.iter().try_for_each(|name| self.expect_kind(name, is_view))?;
        names.iter().for_each(|name| drop(self.entries.remove(&key_of(name))));
        Ok(())
    }
}
