//! What one database has at one moment: its schemas, and the objects in them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::table::Table;
use crate::data::Type;
use crate::plan::TableSource;
use crate::sql::Edit;
use crate::sql::objects::{FullName, MAIN_SCHEMA, Named, Namespace, Object, Sequence, Stored};

#[derive(Clone)]
pub(crate) enum Entry {
    Table(Arc<Table>),
    /// A path.
    File(String),
    /// Rows that the program computes for each scan.
    Source(Arc<dyn TableSource>),
    View(Stored),
    Macro(Stored),
    Sequence(Sequence),
    Type(Type),
}

impl Entry {
    pub fn object(&self) -> Object {
        match self {
            Self::Table(table) => Object::Table(table.definition.clone()),
            Self::File(path) => Object::File(path.clone()),
            Self::Source(_) => Object::Source,
            Self::View(view) => Object::View(view.clone()),
            Self::Macro(definition) => Object::Macro(definition.clone()),
            Self::Sequence(sequence) => Object::Sequence(sequence.clone()),
            Self::Type(ty) => Object::Type(ty.clone()),
        }
    }

    pub fn is_materialized(&self) -> bool {
        matches!(self, Self::View(view) if view.is_materialized)
    }

    /// No statement creates a file or a source.
    fn created(object: &Object) -> Option<Self> {
        Some(match object {
            Object::Table(definition) => Self::Table(Table::new(definition.clone()).into()),
            Object::View(view) => Self::View(view.clone()),
            Object::Macro(definition) => Self::Macro(definition.clone()),
            Object::Sequence(sequence) => Self::Sequence(sequence.clone()),
            Object::Type(ty) => Self::Type(ty.clone()),
            Object::File(_) | Object::Source => return None,
        })
    }
}

/// Its names are in lower case.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub schema: Arc<str>,
    pub name: Arc<str>,
    pub namespace: Namespace,
}

impl Key {
    pub fn new(namespace: Namespace, schema: &str, name: &str) -> Self {
        Self { schema: lower(schema), name: lower(name), namespace }
    }

    fn of(namespace: Namespace, name: &FullName) -> Self {
        Self::new(namespace, &name.schema, &name.table)
    }
}

pub(super) fn lower(name: &str) -> Arc<str> {
    name.to_ascii_lowercase().into()
}

pub(super) struct Member {
    /// As it was written.
    pub name: Arc<str>,
    pub entry: Entry,
}

#[derive(Clone)]
pub(super) struct Database {
    /// Each as it was written, by its name in lower case.
    pub schemas: BTreeMap<Arc<str>, Arc<str>>,
    pub members: BTreeMap<Key, Arc<Member>>,
}

impl Default for Database {
    fn default() -> Self {
        Self {
            schemas: [(MAIN_SCHEMA.into(), MAIN_SCHEMA.into())].into(),
            members: BTreeMap::new(),
        }
    }
}

impl Database {
    pub fn put(&mut self, schema: &str, name: &str, entry: Entry) {
        let key = Key::new(entry.object().namespace(), schema, name);
        self.members.insert(key, Member { name: name.into(), entry }.into());
    }

    pub fn apply(&mut self, edit: &Edit) {
        match edit {
            Edit::CreateSchema(name) => {
                self.schemas.insert(lower(&name.schema), name.schema.clone());
            }
            Edit::DropSchema(name) => {
                let schema = lower(&name.schema);
                self.schemas.remove(&schema);
                self.members.retain(|key, _| key.schema != schema);
            }
            Edit::Create(Named { name, object }) => {
                if let Some(entry) = Entry::created(object) {
                    self.put(&name.schema, &name.table, entry);
                }
            }
            Edit::Drop(namespace, name) => drop(self.members.remove(&Key::of(*namespace, name))),
            Edit::Rename(name, new) => {
                if let Some(member) = self.members.remove(&Key::of(Namespace::Relation, name)) {
                    self.put(&name.schema, new, member.entry.clone());
                }
            }
            Edit::Redefine(name, definition) => {
                let member = self.members.get(&Key::of(Namespace::Relation, name));
                if let Some(Entry::Table(table)) = member.map(|member| &member.entry) {
                    let table = table.redefined(definition.clone());
                    self.put(&name.schema, &name.table, Entry::Table(table.into()));
                }
            }
        }
    }
}
