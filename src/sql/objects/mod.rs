//! What CREATE makes, and the names that such things go by.
//!
//! A name has three parts: a database, a schema and its own. A `table` is described by its columns
//! and rules, a view or a macro by the statement that made it, and a `sequence` by its steps.

mod sequence;
mod table;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use datafusion_common::ResolvedTableReference;
use serde::{Deserialize, Serialize};

pub(crate) use self::sequence::{Position, Sequence, SequenceDefinition};
pub(crate) use self::table::{Check, ColumnDefinition, Key, KeyKind, KeyPart, TableDefinition};
use crate::data::{Type, same_name};

/// The schema that every database has.
pub(crate) const MAIN_SCHEMA: &str = "main";

/// The database of TEMP objects, which ends with the session.
pub(crate) const TEMP_DATABASE: &str = "temp";

pub(crate) const INFORMATION_SCHEMA: &str = "information_schema";

/// Its `catalog` is the database, and its `table` the name of an object of any kind.
pub(crate) type FullName = ResolvedTableReference;

#[derive(Clone, PartialEq)]
pub(crate) struct SchemaName {
    pub database: Arc<str>,
    pub schema: Arc<str>,
}

impl SchemaName {
    pub fn main_of(database: &str) -> Self {
        Self { database: database.into(), schema: MAIN_SCHEMA.into() }
    }

    pub fn around(name: &FullName) -> Self {
        Self { database: name.catalog.clone(), schema: name.schema.clone() }
    }

    pub fn member(&self, name: &str) -> FullName {
        FullName { catalog: self.database.clone(), schema: self.schema.clone(), table: name.into() }
    }

    pub fn has(&self, name: &FullName) -> bool {
        same_name(&self.database, &name.catalog) && same_name(&self.schema, &name.schema)
    }
}

/// Objects of one schema can share a name only if they differ in this.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Namespace {
    Relation,
    Macro,
    Sequence,
    Type,
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Relation => "table or view",
            Self::Macro => "macro",
            Self::Sequence => "sequence",
            Self::Type => "type",
        })
    }
}

/// What the binder knows of an object. The catalog has the rows.
#[derive(Clone)]
pub(crate) enum Object {
    Table(Arc<TableDefinition>),
    /// A path that the program has given a name.
    File(String),
    /// Rows that the program computes.
    Source,
    View(Stored),
    Macro(Stored),
    Sequence(Sequence),
    /// What it stands for. A column has that type itself, and not the name.
    Type(Type),
}

impl Object {
    pub fn namespace(&self) -> Namespace {
        match self {
            Self::Table(_) | Self::File(_) | Self::Source | Self::View(_) => Namespace::Relation,
            Self::Macro(_) => Namespace::Macro,
            Self::Sequence(_) => Namespace::Sequence,
            Self::Type(_) => Namespace::Type,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Named {
    pub name: FullName,
    pub object: Object,
}

/// A view or a macro is bound afresh at each use, so it sees tables and files as they are then.
///
/// A database keeps it as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stored {
    /// The whole statement that created it.
    pub sql: Arc<str>,
    /// Only in a database on disk, which outlasts the working directory.
    pub anchor: Option<Arc<Anchor>>,
    pub comment: Option<String>,
    /// By the column's name in lower case.
    pub column_comments: BTreeMap<String, String>,
    #[serde(default)]
    pub is_materialized: bool,
}

impl Stored {
    pub fn new(sql: &str) -> Self {
        Self {
            sql: sql.into(),
            anchor: None,
            comment: None,
            column_comments: BTreeMap::new(),
            is_materialized: false,
        }
    }
}

/// Where the files of a view or a macro were when it was created.
#[derive(Serialize, Deserialize)]
pub(crate) struct Anchor {
    /// Its relative paths start here.
    pub folder: String,
    /// The files that it calls by a table's name, by that name in lower case.
    pub files: BTreeMap<String, String>,
}
