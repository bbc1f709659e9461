//! The front door for SQL: tables, views and settings, and the statements that use them.

mod batches;
mod builder;
mod catalog;
mod planner;
mod query;
mod settings;
mod table;

use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

pub use self::batches::Batches;
pub use self::builder::SessionBuilder;
use self::catalog::{Entry, State};
use self::planner::Planner;
pub use self::query::Query;
use self::table::MemoryTable;
use crate::io::{is_several, unreadable};
use crate::plan::STDIN;
use crate::{Error, Result, Statement};

/// Tables, views and settings, and the SQL that runs on them.
///
/// A session can be shared between threads, and its clones share its tables.
///
/// ```
/// let session = sipql::Session::new();
/// session.register_file("orders", "examples/data/orders.csv")?;
///
/// let query = session.plan("SELECT count(*) AS n FROM orders WHERE total > 100")?;
/// assert!(query.explain().contains("scan orders [total]"));
/// for batch in query.run() {
///     assert_eq!(batch?.num_rows(), 1);
/// }
/// # Ok::<(), sipql::Error>(())
/// ```
#[derive(Clone)]
pub struct Session {
    state: Arc<State>,
}

impl Default for Session {
    fn default() -> Self {
        Self::new()
    }
}

impl Session {
    /// A session with no tables that uses every core.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Starts a session with other settings.
    pub fn builder() -> SessionBuilder {
        SessionBuilder::default()
    }

    /// Makes the CSV or Arrow file at `path` the table `name`, in the place of any that has that
    /// name. The file is read by each query that uses it, as it is then.
    pub fn register_file(&self, name: &str, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let text = path
            .to_str()
            .ok_or_else(|| Error::file(&path.to_string_lossy(), "the path is not UTF-8"))?;
        if text != STDIN && !is_several(text) {
            path.metadata().map_err(|error| unreadable(text, &error))?;
        }
        self.state.put(name, Entry::File(text.to_owned()));
        Ok(())
    }

    /// Makes `batches`, which all have `schema`, the table `name`, in the place of any that has that
    /// name. Columns of 64-bit numbers and of text are not copied.
    pub fn register_batches(
        &self,
        name: &str,
        schema: SchemaRef,
        batches: impl IntoIterator<Item = RecordBatch>,
    ) -> Result<()> {
        self.state.put(name, Entry::Table(Arc::new(MemoryTable::import(&schema, batches)?)));
        Ok(())
    }

    /// Gives `$name` a value. It stands as a quoted string would, and never as SQL.
    pub fn set_parameter(&self, name: &str, value: &str) {
        self.state.set_parameter(name, value);
    }

    /// Parses, checks and optimises one statement, and runs nothing. Files are opened, and sampled
    /// for their columns.
    pub fn plan(&self, sql: &str) -> Result<Query> {
        self.plan_statement(&Statement::only(sql)?)
    }

    /// As [`plan`](Self::plan), for a statement of a [`Script`](crate::Script).
    pub fn plan_statement(&self, statement: &Statement) -> Result<Query> {
        Query::new(Planner::new(self.state.clone(), statement.clone()))
    }

    /// Runs each statement of `script` to its end, and gives the rows of the last.
    pub fn execute(&self, script: &str) -> Result<Vec<RecordBatch>> {
        crate::Script::new(script)
            .try_fold(Vec::new(), |_, statement| self.plan_statement(&statement)?.run().collect())
    }
}
