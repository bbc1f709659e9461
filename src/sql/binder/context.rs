//! What the binder asks of the session.

use std::sync::Arc;

use datafusion_common::TableReference;

use crate::Result;
use crate::data::{Batch, Field, Type};
use crate::functions::aggregate::CustomAggregate;
use crate::functions::scalar::CustomScalar;
use crate::io::Reader;
use crate::io::follow::ConsumedFile;
use crate::plan::{Column, Expr, Plan, Setting, SettingValue, TableFunction, TableSource};
use crate::sql::objects::{FullName, Named, Namespace, SchemaName, Stored, TableDefinition};

pub(crate) type SeededRandom = Arc<parking_lot::Mutex<Option<fastrand::Rng>>>;

/// What may be shown of a secret.
pub(crate) struct SecretSummary {
    pub name: String,
    pub kind: String,
    pub provider: String,
    pub scopes: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct BindContext<'a> {
    pub names: &'a dyn Names,
    pub files: &'a dyn Files,
    pub runner: &'a dyn Runner,
}

pub(crate) enum Relation {
    Table(Arc<dyn TableSource>),
    /// A table seen as these fields, each made from its column at that position.
    Recast(Arc<dyn TableSource>, Vec<(Field, usize)>),
    View(Stored),
    /// A materialised view that has no rows ready, and is to be bound as any view is. The binder
    /// [tells](Names::leave_view) when it is through.
    Materialized(Stored),
}

/// What a policy says of one table. Each expression is SQL.
#[derive(Clone, Debug, Default)]
pub(crate) struct TableRules {
    /// A row is seen only if it meets all of these.
    pub filters: Vec<String>,
    pub hidden_columns: Vec<String>,
    pub masks: Vec<Mask>,
}

#[derive(Clone, Debug)]
pub(crate) struct Mask {
    pub column: String,
    pub replacement: String,
}

/// Whose SQL is being bound, which decides what it may read under a policy.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Authority {
    /// The statement's own, with the views and macros that it uses.
    Statement,
    /// That behind a table with rules. It may read what is closed to the statement.
    RuledTable,
    /// A filter or a mask. It sees every table whole, and has the policy's parameters.
    Rule,
}

/// A Parquet file with rows of a table.
pub(crate) struct TableFile {
    pub path: String,
    pub rows: usize,
    pub bytes: u64,
    /// Whether the table has just these rows and columns of it, unchanged.
    pub is_current: bool,
}

/// Looks names up. That reads no rows.
pub(crate) trait Names {
    /// What `name` means, in any case. It is looked for beside `home` first.
    fn find(
        &self,
        namespace: Namespace,
        name: &TableReference,
        home: Option<&FullName>,
    ) -> Option<Named>;

    /// The schemas in which `name` is looked for, in order. Some may not exist.
    fn search_path(&self, name: &TableReference) -> Vec<SchemaName>;

    /// Where CREATE puts `name`.
    fn place(&self, name: &TableReference, is_temporary: bool) -> Result<FullName>;

    /// The table or view that was found at `name`, to be read.
    fn relation(&self, name: &FullName) -> Result<Relation>;

    /// The program's table for a `name` that means nothing else, if it has one.
    fn fallback_relation(&self, name: &str) -> Result<Option<Relation>>;

    /// What the policy says of the table or view at `name`, which is about to be read.
    fn rules(&self, name: &FullName) -> Option<TableRules>;

    /// Has what is bound from now on be under `authority`. Gives the one that it was under.
    fn act_for(&self, authority: Authority) -> Authority;

    /// How to read the `view` that is being created at `name`.
    fn new_view(&self, name: &FullName, view: Stored) -> Relation;

    /// Hears that the query of a [`Relation::Materialized`] has been bound, or has failed to be.
    fn leave_view(&self, name: &FullName);

    /// A followed table that has these `fields` and never a row, for `follow(view)`.
    fn heartbeat(&self, view: &FullName, fields: Vec<Field>) -> Arc<dyn TableSource>;

    /// The table at `name`, with one more column: the number by which a change finds each row.
    fn numbered_table(
        &self,
        name: &FullName,
    ) -> Result<(Arc<TableDefinition>, Arc<dyn TableSource>)>;

    fn table_files(&self, name: &FullName) -> Result<Vec<TableFile>>;

    /// The tables and views that need no schema before their names.
    fn relation_names(&self) -> Vec<String>;

    /// Those of every database, in the order of their names.
    fn objects(&self) -> Vec<Named>;

    fn schemas(&self) -> Vec<SchemaName>;

    fn current_schema(&self) -> SchemaName;

    fn is_on_disk(&self, database: &str) -> bool;

    /// Whether only a query may be run.
    fn is_read_only(&self) -> bool;

    /// Hears of a macro that the statement rests on.
    fn will_expand(&self, name: &FullName, definition: &Stored);

    fn aggregate_named(&self, name: &str) -> Option<CustomAggregate>;

    fn scalar_named(&self, name: &str) -> Option<CustomScalar>;

    fn table_function_named(&self, name: &str) -> Option<TableFunction>;

    /// The constant that SET VARIABLE gave the name.
    fn variable(&self, name: &str) -> Option<Expr>;

    /// Each with its value, in the order of their names.
    fn variables(&self) -> Vec<(String, Expr)>;

    /// Each with its value, in the order of their names.
    fn settings(&self) -> Vec<(&'static str, SettingValue)>;

    fn secrets(&self) -> Vec<SecretSummary>;

    /// The statement that PREPARE gave the name.
    fn prepared(&self, name: &str) -> Option<Arc<str>>;

    /// What `random()` draws from, once `setseed` has set it.
    fn seeded_random(&self) -> SeededRandom;

    /// A constant, or if the statement is only being described, perhaps a parameter with no value.
    fn parameter(&self, name: &str) -> Option<Expr>;

    /// Hears of an expression with such a parameter that is not kept in the plan.
    fn leave_open(&self, expr: Expr);
}

/// Opens the files that FROM names.
pub(crate) trait Files {
    /// Opens files, patterns, folders or a pipe as one table. With no `reader`, the content decides
    /// the format.
    fn open(
        &self,
        paths: &[String],
        reader: Option<Reader>,
        options: &[Setting],
    ) -> Result<Arc<dyn TableSource>>;

    /// Every decision that reading `paths` involves, each as a name and a value.
    fn sniff(&self, paths: &[String], options: &[Setting]) -> Result<Vec<[String; 2]>>;

    /// The paths of the files that `patterns` stand for now.
    fn list(&self, patterns: &[String]) -> Result<Vec<String>>;

    /// The path that stands for what the user has `written`, which has no signature of a URL.
    fn path_of(&self, written: &str) -> String;

    /// Is told the path of a `COPY … TO` before its query is bound.
    fn will_write(&self, path: &str);

    /// The files that the checkpoints in `folder` have consumed, each with the path of its COPY.
    fn consumed_under(&self, folder: &str) -> Result<Vec<(Option<String>, ConsumedFile)>>;

    /// Makes sure of the types of every file opened so far. If one changes, binding starts over.
    fn settle_types(&self) -> Result<()>;

    /// The dotted names of the places in `source` whose objects are read as JSON only because they
    /// have too many keys for a struct.
    fn places_with_many_keys(&self, source: &Arc<dyn TableSource>) -> Vec<String>;
}

/// Runs a part of the statement while it is being bound.
pub(crate) trait Runner {
    /// Whether a scan's rows will come in the table's order, as they do not on a cluster.
    fn keeps_order(&self) -> bool;

    /// Runs `plan` now, for the few constructs whose shape depends on data.
    fn rows(&self, plan: Plan, columns: &[Column]) -> Result<Batch>;

    /// Runs `plan` now, to find the flat type that holds every value of its JSON `column`. It is
    /// JSON if there is none.
    fn type_of_values(&self, plan: Plan, column: Column) -> Result<Type>;
}
