//! What the binder asks of the session.

use std::sync::Arc;

use datafusion_common::TableReference;

use crate::Result;
use crate::data::{Batch, Field, Type};
use crate::functions::aggregate::CustomAggregate;
use crate::functions::scalar::CustomScalar;
use crate::io::Reader;
use crate::io::follow::ConsumedFile;
use crate::plan::{Column, Expr, Plan, Setting, Stored, TableFunction, TableSource};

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
}

/// Looks names up. That reads no rows.
pub(crate) trait Names {
    /// The table or view called `name`, in any case.
    fn relation(&self, name: &TableReference) -> Result<Option<Relation>>;

    fn relation_names(&self) -> Vec<String>;

    /// Whether only a query may be run.
    fn is_read_only(&self) -> bool;

    fn macro_named(&self, name: &str) -> Option<Stored>;

    fn aggregate_named(&self, name: &str) -> Option<CustomAggregate>;

    fn scalar_named(&self, name: &str) -> Option<CustomScalar>;

    fn table_function_named(&self, name: &str) -> Option<TableFunction>;

    /// The constant that SET VARIABLE gave the name.
    fn variable(&self, name: &str) -> Option<Expr>;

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
    /// Runs `plan` now, for the few constructs whose shape depends on data.
    fn rows(&self, plan: Plan, columns: &[Column]) -> Result<Batch>;

    /// Runs `plan` now, to find the flat type that holds every value of its JSON `column`. It is
    /// JSON if there is none.
    fn type_of_values(&self, plan: Plan, column: Column) -> Result<Type>;
}
