//! What the planner asks of the world: tables by name, and sources of rows.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;

use super::{ScanRequest, Setting};
use crate::Result;
use crate::data::{Batch, Field};
use crate::pipeline::Pipeline;

/// The path that means standard input, on any system.
pub(crate) const STDIN: &str = "/dev/stdin";

/// Where the binder looks names up.
pub(crate) trait Catalog {
    /// The table or view called `name`, in any case.
    fn relation(&self, name: &str) -> Result<Option<Relation>>;

    fn relation_names(&self) -> Vec<String>;

    /// Opens a file or pipe. With no `reader`, its content decides the format.
    fn open(
        &self,
        path: &str,
        reader: Option<Reader>,
        options: &[Setting],
    ) -> Result<Arc<dyn TableSource>>;

    /// The text given for `$name`.
    fn parameter(&self, name: &str) -> Option<String>;
}

pub(crate) enum Relation {
    Table(Arc<dyn TableSource>),
    View(View),
}

/// A view is bound afresh at each use, so it sees tables and files as they are then.
#[derive(Clone)]
pub(crate) struct View {
    /// The whole CREATE VIEW statement.
    pub sql: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reader {
    Csv,
    Arrow,
}

/// Rows that a plan can scan.
pub(crate) trait TableSource: Send + Sync {
    fn fields(&self) -> &[Field];

    fn estimated_rows(&self) -> f64;

    /// The values of a column in some rows from across the table, the same rows for every column.
    /// Only estimates rest on it.
    fn sample(&self, _column: usize) -> Option<ArrayRef> {
        None
    }

    /// The SQL for the value of a column that an INSERT leaves out, if that is not NULL.
    fn default_sql(&self, _column: usize) -> Option<&str> {
        None
    }

    /// The rows that the request asks for, in the table's order. Reads nothing until it is pulled.
    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch>;
}

impl fmt::Debug for dyn TableSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.fields()).finish()
    }
}
