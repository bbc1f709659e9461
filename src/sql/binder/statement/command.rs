//! A bound statement: what the session is asked to do.

use std::sync::Arc;

use crate::data::Field;
use crate::plan::{Column, Expr, Setting};
use crate::sql::binder::BoundQuery;
use crate::sql::objects::{FullName, Named, Namespace, SchemaName, Stored, TableDefinition};
use crate::sql::{Control, SecretChange};

/// What a statement asks for.
pub(crate) enum Command {
    Query(BoundQuery),
    Explain(BoundQuery),
    /// Runs the query, and gives its plan with what each node did.
    Analyze(BoundQuery),
    /// Writes `rows` to a file.
    Copy {
        rows: BoundQuery,
        path: String,
        options: Vec<Setting>,
    },
    /// Changes definitions, and reads no rows.
    Define(Vec<Edit>),
    /// Deletes all rows of `table` without reading them, by `edits` that create it anew.
    Truncate {
        table: FullName,
        edits: Vec<Edit>,
    },
    /// Brings a materialised view up to date, and then makes the `edits` that create it, if any.
    Refresh {
        name: FullName,
        view: Stored,
        edits: Vec<Edit>,
    },
    Modify(Box<Modification>),
    Control(Control),
    /// With no path, the database is in memory.
    Attach {
        path: Option<String>,
        name: Option<String>,
        if_not_exists: bool,
        is_read_only: bool,
        /// Whether it is said to be a file of SQLite.
        is_sqlite: bool,
    },
    Secret(SecretChange<Vec<Setting>>),
    Use(SchemaName),
    Set(Setting),
    /// Only its name counts.
    Reset(Setting),
    /// Keeps a statement for EXECUTE, or with no `sql` forgets it.
    Prepare {
        name: String,
        sql: Option<Arc<str>>,
    },
    /// One row of one column, which has the variable's name.
    SetVariable(BoundQuery),
}

impl Command {
    /// The rows that it reads, if any.
    pub fn query(&self) -> Option<&BoundQuery> {
        match self {
            Self::Query(query)
            | Self::Explain(query)
            | Self::Analyze(query)
            | Self::SetVariable(query)
            | Self::Copy { rows: query, .. } => Some(query),
            Self::Modify(modification) => Some(&modification.rows),
            _ => None,
        }
    }

    pub fn query_mut(&mut self) -> Option<&mut BoundQuery> {
        match self {
            Self::Query(query)
            | Self::Explain(query)
            | Self::Analyze(query)
            | Self::SetVariable(query)
            | Self::Copy { rows: query, .. } => Some(query),
            Self::Modify(modification) => Some(&mut modification.rows),
            _ => None,
        }
    }

    /// The columns of its query that leave the engine.
    pub fn fields(&self) -> Vec<Field> {
        let mut fields = self.query().map(BoundQuery::fields).unwrap_or_default();
        if let Self::Modify(modification) = self {
            fields.truncate(modification.returned);
        }
        fields
    }

    pub fn edits(&self) -> &[Edit] {
        match self {
            Self::Define(edits) | Self::Truncate { edits, .. } | Self::Refresh { edits, .. } => {
                edits
            }
            Self::Modify(modification) => &modification.edits,
            _ => &[],
        }
    }
}

/// One step of a change to the catalog. The binder has checked it, so it cannot fail.
#[derive(Clone)]
pub(crate) enum Edit {
    CreateSchema(SchemaName),
    /// With all that is in it.
    DropSchema(SchemaName),
    /// In the place of any that has the name. A table starts with no rows.
    Create(Named),
    Drop(Namespace, FullName),
    /// Of a table or a view, within its schema.
    Rename(FullName, String),
    /// The table keeps its rows. A new column is NULL in them.
    Redefine(FullName, Arc<TableDefinition>),
}

impl Edit {
    pub fn database(&self) -> &Arc<str> {
        match self {
            Self::CreateSchema(schema) | Self::DropSchema(schema) => &schema.database,
            Self::Create(Named { name, .. })
            | Self::Drop(_, name)
            | Self::Rename(name, _)
            | Self::Redefine(name, _) => &name.catalog,
        }
    }
}

/// Any statement that writes or checks rows of a table, as one query with a row for each that it
/// touches. Numbers are positions among the columns of that query.
///
/// ```text
/// UPDATE t SET b = b + 1 WHERE a > 5 RETURNING a
///
/// returned   row_number   values   violations
/// a          (of t)       b + 1    (b + 1) IS NULL
/// ```
pub(crate) struct Modification {
    /// They come first, and may create the table or change its columns.
    pub edits: Vec<Edit>,
    pub table: FullName,
    /// In the order of their row numbers, and then those that have none.
    pub rows: BoundQuery,
    /// How many of the columns, from the first, RETURNING gives.
    pub returned: usize,
    /// Of the table's row, as it was before the statement. It is NULL for a row to be added. Only
    /// the first mention of a row counts.
    pub row_number: Option<usize>,
    pub is_deleted: Option<usize>,
    /// For each column of the table, its new value, if rows are added or it is `updated`.
    pub values: Vec<Option<usize>>,
    /// The columns of the table that change in the rows that stay.
    pub updated: Vec<usize>,
    /// Each is true of a row that breaks a rule, and comes with the message for that.
    pub violations: Vec<(usize, String)>,
    pub keys: Vec<KeyCheck>,
    /// Whether it visits the rows only to give the table a new definition.
    pub is_alteration: bool,
}

/// A key that the statement might repeat.
pub(crate) struct KeyCheck {
    /// Of its parts, for the message.
    pub names: Vec<String>,
    /// Where the query has the parts.
    pub positions: Vec<usize>,
    /// How they are computed from `columns`, which stand for those of the table.
    pub parts: Vec<Expr>,
    pub columns: Vec<Column>,
}
