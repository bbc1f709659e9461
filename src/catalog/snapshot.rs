//! The names of a session at one moment, and how one that is written in part is completed.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion_common::TableReference;
use foldhash::HashMap;

use super::database::{Database, Entry, Key, Member, lower};
use super::disk::{DiskDatabase, Pin};
use super::table::{SegmentWriter, Table, TableScan};
use crate::data::{Fingerprint, bytes_in, same_name};
use crate::functions::aggregate::CustomAggregate;
use crate::functions::scalar::CustomScalar;
use crate::pipeline::{MemoryPool, Run};
use crate::plan::{Expr, TableFunction};
use crate::sql::Edit;
use crate::sql::objects::{FullName, Named, Namespace, SchemaName, TEMP_DATABASE};
use crate::storage::disk::view_folder::ViewFolder;
use crate::{Error, Result};

/// The database of a session that has opened none, as DuckDB calls it.
pub(super) const MEMORY_DATABASE: &str = "memory";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    ReadWrite,
    ReadOnly,
    /// It has what statements that were only checked would have made, and is cut off from its disk.
    DryRun,
}

/// A database as the session has it.
#[derive(Clone)]
pub(super) struct Attached {
    pub name: Arc<str>,
    pub contents: Arc<Database>,
    pub access: Access,
    pub disk: Option<Arc<DiskDatabase>>,
    /// Keeps the files of `contents`.
    pub pin: Option<Arc<Pin>>,
}

impl Attached {
    pub fn in_memory(name: &str) -> Self {
        let contents = Arc::default();
        Self { name: name.into(), contents, access: Access::ReadWrite, disk: None, pin: None }
    }

    fn full_name(&self, key: &Key, member: &Member) -> FullName {
        let schema = self.contents.schemas.get(&key.schema).unwrap_or(&key.schema).clone();
        FullName { catalog: self.name.clone(), schema, table: member.name.clone() }
    }
}

/// Every key is a name in lower case.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub(super) databases: BTreeMap<Arc<str>, Attached>,
    /// That of USE.
    pub current: SchemaName,
    pub variables: HashMap<String, Expr>,
    /// The text of each prepared statement.
    pub prepared: HashMap<String, Arc<str>>,
    pub scalars: HashMap<String, CustomScalar>,
    pub aggregates: HashMap<String, CustomAggregate>,
    pub table_functions: HashMap<String, TableFunction>,
}

impl Default for Snapshot {
    fn default() -> Self {
        let databases = [MEMORY_DATABASE, TEMP_DATABASE];
        Self {
            databases: databases.map(|name| (name.into(), Attached::in_memory(name))).into(),
            current: SchemaName::main_of(MEMORY_DATABASE),
            variables: HashMap::default(),
            prepared: HashMap::default(),
            scalars: HashMap::default(),
            aggregates: HashMap::default(),
            table_functions: HashMap::default(),
        }
    }
}

/// A view may have any name, and a folder may not.
fn folder_name(schema: &str, view: &str) -> String {
    let [schema, view] = [schema, view].map(|name| Fingerprint::of_bytes(lower(name).as_bytes()));
    schema.and(view).to_hex()
}

pub(super) fn unknown_database(name: &str) -> Error {
    Error::name(format!("no database named `{name}`"))
}

impl Snapshot {
    pub fn variable_bytes(&self) -> usize {
        let values = self.variables.values().filter_map(|value| value.as_literal());
        values.map(|value| bytes_in(&value.array, 0..1)).sum()
    }

    /// Whether every name means just what it does in `other`, down to the rows.
    pub fn has_same_objects(&self, other: &Self) -> bool {
        let contents =
            |(name, own): (&Arc<str>, &Attached)| (name.clone(), Arc::as_ptr(&own.contents));
        self.current == other.current
            && self.databases.iter().map(contents).eq(other.databases.iter().map(contents))
    }

    /// The same views, macros and variables, over the tables and the materialised views that a
    /// `later` snapshot has.
    pub fn with_tables_of(&self, later: &Self) -> Self {
        let is_a_table = |member: &Member| {
            matches!(member.entry, Entry::Table(_)) || member.entry.is_materialized()
        };
        let mut mixed = self.clone();
        for (name, attached) in &mut mixed.databases {
            let Some(later) = later.databases.get(name) else { continue };
            let members = &mut Arc::make_mut(&mut attached.contents).members;
            members.retain(|_, member| !is_a_table(member));
            for (key, table) in later.contents.members.iter().filter(|(_, it)| is_a_table(it)) {
                members.entry(key.clone()).or_insert_with(|| table.clone());
            }
            attached.pin = later.pin.clone();
        }
        mixed
    }

    pub(super) fn attached(&self, name: &str) -> Result<&Attached> {
        self.databases.get(&lower(name)).ok_or_else(|| unknown_database(name))
    }

    pub(super) fn attached_mut(&mut self, name: &str) -> Result<&mut Attached> {
        self.databases.get_mut(&lower(name)).ok_or_else(|| unknown_database(name))
    }

    pub fn is_on_disk(&self, database: &str) -> bool {
        self.attached(database).is_ok_and(|own| own.disk.is_some() || own.access == Access::DryRun)
    }

    /// Those of its databases on disk.
    pub fn folders(&self) -> impl Iterator<Item = &std::path::Path> {
        self.databases.values().filter_map(|attached| Some(&*attached.disk.as_ref()?.folder.root))
    }

    /// The schemas in which `name` is looked for, in order. A view or a macro looks at its `home`
    /// first. Of two parts, the first is a schema if it can be, and else a database.
    pub fn search_path(&self, name: &TableReference, home: Option<&FullName>) -> Vec<SchemaName> {
        let home = home.map(SchemaName::around);
        let temp = SchemaName::main_of(TEMP_DATABASE);
        let usual = home.iter().chain([&temp, &self.current]);
        match name {
            TableReference::Bare { .. } => {
                usual.flat_map(|own| [own.clone(), SchemaName::main_of(&own.database)]).collect()
            }
            TableReference::Partial { schema: first, .. } => {
                let as_schema = usual.map(|own| SchemaName {
                    database: own.database.clone(),
                    schema: first.clone(),
                });
                let in_use = same_name(first, &self.current.database).then(|| self.current.clone());
                as_schema.chain(in_use).chain([SchemaName::main_of(first)]).collect()
            }
            TableReference::Full { catalog, schema, .. } => {
                vec![SchemaName { database: catalog.clone(), schema: schema.clone() }]
            }
        }
    }

    fn member(
        &self,
        namespace: Namespace,
        schema: &SchemaName,
        name: &str,
    ) -> Option<(FullName, &Entry)> {
        let attached = self.databases.get(&lower(&schema.database))?;
        let key = Key::new(namespace, &schema.schema, name);
        let member = attached.contents.members.get(&key)?;
        Some((attached.full_name(&key, member), &member.entry))
    }

    /// A file or a source that the program has registered stays in reach after a USE.
    pub fn find(
        &self,
        namespace: Namespace,
        name: &TableReference,
        home: Option<&FullName>,
    ) -> Option<Named> {
        let within = |schema: &SchemaName| self.member(namespace, schema, name.table());
        let registered = || {
            let found = within(&SchemaName::main_of(MEMORY_DATABASE))?;
            let is_registered = matches!(found.1, Entry::File(_) | Entry::Source(_));
            (is_registered && name.schema().is_none()).then_some(found)
        };
        let (name, entry) =
            self.search_path(name, home).iter().find_map(within).or_else(registered)?;
        Some(Named { name, object: entry.object() })
    }

    pub fn relation(&self, name: &FullName) -> Result<&Entry> {
        let found = self.member(Namespace::Relation, &SchemaName::around(name), &name.table);
        found.map(|(_, entry)| entry).ok_or_else(|| Error::name(format!("no table named `{name}`")))
    }

    pub fn table(&self, name: &FullName) -> Result<&Arc<Table>> {
        match self.relation(name)? {
            Entry::Table(table) => Ok(table),
            _ => Err(Error::types(format!("`{}` is no table", name.table))),
        }
    }

    /// For a `table` of this `database`.
    pub fn scan_of(&self, database: &str, table: Arc<Table>) -> Result<TableScan> {
        Ok(TableScan::new(table, self.attached(database)?.pin.clone()))
    }

    /// For a `table` of this `database`. `memory` is what the session's tables hold.
    pub fn writer_of<'a>(
        &'a self,
        database: &str,
        table: &Table,
        memory: &'a Arc<MemoryPool>,
        run: &'a Run,
    ) -> Result<SegmentWriter<'a>> {
        Ok(match &self.attached(database)?.disk {
            Some(disk) => SegmentWriter::on_disk(table, &disk.folder, run),
            None => SegmentWriter::in_memory(table, memory, run),
        })
    }

    /// Where the materialised `view` has its state, if that is on disk, and whether the session may
    /// write there.
    pub fn view_folder(&self, view: &FullName) -> Option<(ViewFolder, bool)> {
        let attached = self.attached(&view.catalog).ok()?;
        let folder = attached.disk.as_ref()?.folder.view(&folder_name(&view.schema, &view.table));
        Some((folder, attached.access == Access::ReadWrite))
    }

    /// Removes the state of the materialised views that its databases on disk no longer have.
    pub fn remove_orphaned_views(&self) {
        for attached in self.databases.values().filter(|it| it.access == Access::ReadWrite) {
            let members = attached.contents.members.iter();
            let views = members.filter(|(_, member)| member.entry.is_materialized());
            let names = Vec::from_iter(views.map(|(key, _)| folder_name(&key.schema, &key.name)));
            attached.disk.iter().for_each(|disk| disk.folder.remove_views_but(&names));
        }
    }

    /// Where CREATE puts `name`.
    pub fn place(&self, name: &TableReference, is_temporary: bool) -> Result<FullName> {
        let mut path = self.search_path(name, None);
        let is_temp = |schema: &SchemaName| same_name(&schema.database, TEMP_DATABASE);
        let names_temp =
            [name.catalog(), name.schema()].iter().flatten().any(|it| same_name(it, TEMP_DATABASE));
        path.retain(
            |schema| if is_temporary { is_temp(schema) } else { names_temp || !is_temp(schema) },
        );
        if name.schema().is_none() {
            path.truncate(1);
        }
        let existing = |wanted: &SchemaName| {
            let attached = self.databases.get(&lower(&wanted.database))?;
            let schema = attached.contents.schemas.get(&lower(&wanted.schema))?.clone();
            Some(SchemaName { database: attached.name.clone(), schema })
        };
        if let Some(schema) = path.iter().find_map(existing) {
            return Ok(schema.member(name.table()));
        }
        if is_temporary {
            return Err(Error::name(format!("`{name}` is TEMP, so it can be in no other schema")));
        }
        self.attached(name.catalog().unwrap_or(&self.current.database))?;
        let schema = name.schema().unwrap_or(&self.current.schema);
        Err(Error::name(format!("no schema named `{schema}`"))
            .with_hint(format!("CREATE SCHEMA {schema} makes it")))
    }

    /// In the order of their names.
    pub fn objects(&self) -> impl Iterator<Item = Named> {
        self.databases.values().flat_map(|attached| {
            attached.contents.members.iter().map(|(key, member)| Named {
                name: attached.full_name(key, member),
                object: member.entry.object(),
            })
        })
    }

    /// Whether its last part alone means `name`.
    pub fn is_in_reach(&self, namespace: Namespace, name: &FullName) -> bool {
        let found = self.find(namespace, &TableReference::bare(name.table.clone()), None);
        found.is_some_and(|found| found.name == *name)
    }

    pub fn schemas(&self) -> impl Iterator<Item = SchemaName> {
        self.databases.values().flat_map(|attached| {
            let schemas = attached.contents.schemas.values();
            schemas.map(|schema| SchemaName {
                database: attached.name.clone(),
                schema: schema.clone(),
            })
        })
    }

    pub fn apply(&mut self, edits: &[Edit]) -> Result<()> {
        for edit in edits {
            Arc::make_mut(&mut self.attached_mut(edit.database())?.contents).apply(edit);
        }
        Ok(())
    }

    pub(super) fn put(&mut self, name: &FullName, entry: Entry) -> Result<()> {
        let contents = &mut self.attached_mut(&name.catalog)?.contents;
        Arc::make_mut(contents).put(&name.schema, &name.table, entry);
        Ok(())
    }

    /// Has `name` alone mean `entry`, which the program gives and no disk is to keep.
    pub(super) fn register(&mut self, name: &str, entry: Entry) {
        let bare = TableReference::bare(name);
        let hiding = self.find(entry.object().namespace(), &bare, None);
        let is_hidden = hiding.is_some_and(|found| &*found.name.catalog == TEMP_DATABASE);
        let is_temporary = is_hidden || self.is_on_disk(&self.current.database);
        let in_temp = SchemaName::main_of(TEMP_DATABASE);
        let place = self.place(&bare, is_temporary).unwrap_or_else(|_| in_temp.member(name));
        // The place was just found.
        _ = self.put(&place, entry);
    }
}
