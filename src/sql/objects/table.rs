//! The columns of a table, and the rules for its rows.
//!
//! Expressions are kept as SQL, and bound by each statement that needs them. A database keeps all
//! of this as JSON, so a change here is a change of its format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::data::{Field, Type, same_name};
use crate::plan::{ColumnRules, Unsettled, UnsettledList};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct TableDefinition {
    pub columns: Vec<ColumnDefinition>,
    pub keys: Vec<Key>,
    pub checks: Vec<Check>,
    pub comment: Option<String>,
    last_column_id: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ColumnDefinition {
    /// Rows are stored by this, so to add, drop or rename a column touches none. It is never 0, and
    /// never used again.
    pub id: u32,
    pub name: String,
    pub ty: Type,
    pub is_required: bool,
    pub default: Option<String>,
    /// What it is computed from. Its values are stored all the same.
    pub generated: Option<String>,
    /// Set if it was so in the query that made the table.
    pub unsettled: Option<Arc<Unsettled>>,
    pub comment: Option<String>,
}

/// A PRIMARY KEY, a UNIQUE constraint or an index.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Key {
    pub name: String,
    pub kind: KeyKind,
    pub parts: Vec<KeyPart>,
    pub comment: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum KeyKind {
    Primary,
    Unique,
    UniqueIndex,
    /// It is only a name: scans skip rows by their statistics instead.
    Index,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum KeyPart {
    /// The id of a column.
    Column(u32),
    Expression(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Check {
    pub name: String,
    pub condition: String,
}

impl Key {
    pub fn is_unique(&self) -> bool {
        self.kind != KeyKind::Index
    }

    pub fn is_index(&self) -> bool {
        matches!(self.kind, KeyKind::Index | KeyKind::UniqueIndex)
    }

    pub fn has(&self, column: &ColumnDefinition) -> bool {
        self.parts.contains(&KeyPart::Column(column.id))
    }
}

impl TableDefinition {
    /// A table with no rules.
    pub fn of(fields: Vec<Field>, unsettled: UnsettledList) -> Self {
        let mut table = Self::default();
        let mut unsettled = unsettled.into_iter();
        for field in fields {
            table.add_column(field).unsettled = unsettled.next().flatten();
        }
        table
    }

    pub fn add_column(&mut self, Field { name, ty }: Field) -> &mut ColumnDefinition {
        let id = self.new_column_id();
        self.columns.push_mut(ColumnDefinition {
            id,
            name,
            ty,
            is_required: false,
            default: None,
            generated: None,
            unsettled: None,
            comment: None,
        })
    }

    pub fn new_column_id(&mut self) -> u32 {
        self.last_column_id += 1;
        self.last_column_id
    }

    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| Field::new(&column.name, column.ty.clone())).collect()
    }

    pub fn position_of(&self, id: u32) -> Option<usize> {
        self.columns.iter().position(|column| column.id == id)
    }

    pub fn primary_key(&self) -> Option<&Key> {
        self.keys.iter().find(|key| key.kind == KeyKind::Primary)
    }

    pub fn has_rule_named(&self, name: &str) -> bool {
        let of_keys = self.keys.iter().map(|key| &key.name);
        let of_checks = self.checks.iter().map(|check| &check.name);
        of_keys.chain(of_checks).any(|own| same_name(own, name))
    }

    /// The parts of `key` as people write them.
    pub fn part_names<'a>(&'a self, key: &'a Key) -> Vec<&'a str> {
        let name = |part: &'a KeyPart| match part {
            KeyPart::Column(id) => Some(&*self.columns[self.position_of(*id)?].name),
            KeyPart::Expression(sql) => Some(&**sql),
        };
        key.parts.iter().filter_map(name).collect()
    }

    /// What DESCRIBE shows of the column at `position`.
    pub fn rules(&self, position: usize) -> ColumnRules {
        let column = &self.columns[position];
        let is_in = |kind| self.keys.iter().any(|key| key.kind == kind && key.has(column));
        let primary = is_in(KeyKind::Primary).then_some("PRI");
        ColumnRules {
            is_required: column.is_required,
            key: primary.or(is_in(KeyKind::Unique).then_some("UNI")),
            default_sql: column.default.clone(),
        }
    }
}
