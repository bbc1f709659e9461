//! A bound statement: what the session is asked to do.

use datafusion_common::TableReference;

use crate::data::Field;
use crate::plan::{Setting, Stored, UnsettledList};
use crate::sql::binder::BoundQuery;
use crate::{Error, Result};

/// What a statement asks for.
pub(crate) enum Command {
    Query(BoundQuery),
    Explain(BoundQuery),
    /// Runs the query, and gives its plan with what each node did.
    Analyze(BoundQuery),
    /// With `rows`, whose columns are those of the table.
    CreateTable {
        creation: Creation,
        definition: TableDefinition,
        rows: Option<BoundQuery>,
    },
    CreateView {
        creation: Creation,
        view: Stored,
    },
    /// `rows` has the columns of the table.
    Insert {
        table: TableReference,
        rows: BoundQuery,
    },
    /// Writes `rows` to a file.
    Copy {
        rows: BoundQuery,
        path: String,
        options: Vec<Setting>,
    },
    Drop {
        names: Vec<TableReference>,
        is_view: bool,
    },
    Set(Setting),
    /// One row of one column, which has the variable's name.
    SetVariable(BoundQuery),
    CreateMacro {
        creation: Creation,
        definition: Stored,
    },
    DropMacro(String),
}

impl Command {
    /// The rows that it reads, if any.
    pub fn query(&self) -> Option<&BoundQuery> {
        match self {
            Self::Query(query)
            | Self::Explain(query)
            | Self::Analyze(query)
            | Self::SetVariable(query)
            | Self::Copy { rows: query, .. }
            | Self::Insert { rows: query, .. } => Some(query),
            Self::CreateTable { rows, .. } => rows.as_ref(),
            _ => None,
        }
    }

    pub fn query_mut(&mut self) -> Option<&mut BoundQuery> {
        match self {
            Self::Query(query)
            | Self::Explain(query)
            | Self::Analyze(query)
            | Self::SetVariable(query)
            | Self::Copy { rows: query, .. }
            | Self::Insert { rows: query, .. } => Some(query),
            Self::CreateTable { rows, .. } => rows.as_mut(),
            _ => None,
        }
    }
}

/// A new name, and what to do if it is taken.
pub(crate) struct Creation {
    pub name: TableReference,
    pub or_replace: bool,
    pub if_not_exists: bool,
}

/// The columns of a table and the rules for its rows. Numbers are positions among `fields`.
#[derive(Clone, Default)]
pub(crate) struct TableDefinition {
    pub fields: Vec<Field>,
    /// As SQL, since a default such as `now()` is bound for each INSERT.
    pub defaults: Vec<(usize, String)>,
    pub not_null: Vec<usize>,
    pub primary_key: Vec<usize>,
    /// The primary key is among them.
    pub unique_keys: Vec<Vec<usize>>,
    /// For each field of a table that was made from a query, whether it was unsettled there.
    pub unsettled: UnsettledList,
}

impl TableDefinition {
    pub(in crate::sql::binder) fn add_key(
        &mut self,
        key: Vec<usize>,
        is_primary: bool,
    ) -> Result<()> {
        let mut seen = foldhash::HashSet::default();
        if let Some(&column) = key.iter().find(|column| !seen.insert(**column)) {
            let name = &self.fields[column].name;
            return Err(Error::syntax(format!("the key has the column `{name}` twice")));
        }
        if is_primary {
            if !self.primary_key.is_empty() {
                return Err(Error::syntax("a table can have only one PRIMARY KEY"));
            }
            self.not_null.extend(&key);
            self.primary_key.clone_from(&key);
        }
        self.unique_keys.push(key);
        Ok(())
    }
}
