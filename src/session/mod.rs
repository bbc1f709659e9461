//! The front door for SQL: tables, views and settings, and the statements that use them.
//!
//! A `Session`, from its `builder`, has a `state` with the catalog and the `settings`, and the
//! `overrides` of one handle, such as a `policy`. Each statement has a `context`. The `planner` has
//! the binder `lookup` its names, which opens its `files` and counts its `pipes`, and gives it
//! `planned`. A `query` is that, not yet run, which a check searches for `doomed_casts`.
//! `execution` makes one try at running it on a `backend`, or `continuous` starts it from any
//! checkpoint that `resumption` finds. Its `effects` are committed, and `batches` hands out the
//! rows, or its `changes`. `replan` has the loop around all of this, for a guess about a file that
//! proves wrong, and `hints` completes what the readers advise, with `discretion` for a guest.
//!
//! The materialised `views` of a statement are brought up to date within that loop. Those that no
//! database holds are among the session's `kept_views`.
//!
//! For programs, `extend` adds functions and tables, a `value` is a parameter, and a `query_plan`
//! is a query as data, with its `tree` and its `lineage`. A `result_stream` is for async code.
//! `pipeline_sources` and `pipeline_table` lead to typed pipelines and back.
//! `machine` finds the default memory limit. `duckdb_settings` and `secrets` are the rest of what
//! a script can set.

mod backend;
mod batches;
mod builder;
mod changes;
mod context;
mod continuous;
mod discretion;
mod doomed_casts;
mod duckdb_settings;
mod effects;
mod execution;
pub mod extend;
mod files;
mod hints;
mod kept_views;
mod lineage;
mod lookup;
mod machine;
mod overrides;
mod pipeline_sources;
mod pipeline_table;
mod pipes;
mod planned;
mod planner;
mod policy;
mod query;
mod query_plan;
mod rejects;
mod replan;
mod result_stream;
mod resumption;
mod secrets;
mod settings;
mod state;
pub mod tree;
mod value;
mod views;

use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

pub use self::batches::Batches;
pub use self::builder::SessionBuilder;
use self::context::Context;
pub use self::lineage::{Lineage, SourceColumn};
use self::overrides::Overrides;
pub use self::policy::Policy;
pub use self::query::Query;
pub use self::query_plan::{PlannedTable, QueryPlan};
pub use self::result_stream::ResultStream;
use self::state::State;
pub use self::value::Value;
use crate::catalog::{Entry, Table};
use crate::plan::STDIN;
use crate::sql::missing_parameter;
use crate::storage::wildcards::is_wild;
use crate::storage::{Storage, is_url};
use crate::{Error, Result, Statement};

/// Tables, views and settings, and the SQL that runs on them.
///
/// A session is `Send` and `Sync`, and runs any number of queries at once. Its clones share its
/// tables and its transaction, and their changes take turns.
///
/// ```
/// let session = sipql::Session::new();
/// session.register_file("orders", "examples/data/orders.csv")?;
///
/// let query = session.sql("SELECT count(*) AS n FROM orders WHERE total > 100")?;
/// assert!(query.explain().contains("scan orders [total]"));
/// for batch in query.run() {
///     assert_eq!(batch?.num_rows(), 1);
/// }
/// # Ok::<(), sipql::Error>(())
/// ```
#[derive(Clone)]
pub struct Session {
    state: Arc<State>,
    overrides: Overrides,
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

    /// Makes the file at `path` the table `name`, in the place of any that has that
    /// name. The file is read by each query that uses it, as it is then.
    pub fn register_file(&self, name: &str, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let text = path_text(path)?;
        // A URL may need a secret that is yet to be created.
        let is_checked = text != STDIN && !is_url(text) && !is_wild(text);
        let storage = Storage::unrestricted();
        if is_checked && let Err(cause) = storage.stat(&storage.path_of(text)) {
            return Err(storage.unreadable(text, &cause));
        }
        self.state.catalog.register(name, Entry::File(text.to_owned()));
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
        let table = Table::import(&schema, batches)?;
        self.state.catalog.register(name, Entry::Table(Arc::new(table)));
        Ok(())
    }

    /// Fails if `statement` has a `$name` with no value. It reads no file, so a whole script can be
    /// checked before any of it runs.
    pub fn check_parameters(&self, statement: &Statement) -> Result<()> {
        let has_value =
            |name: &str| self.overrides.parameters.contains_key(&name.to_ascii_lowercase());
        match statement.parameters().find(|(name, _)| !has_value(name)) {
            Some((name, span)) => Err(statement.annotate(missing_parameter(name).at(span))),
            None => Ok(()),
        }
    }

    /// Parses, checks and optimises one statement, and runs nothing. Files are opened, and sampled
    /// for their columns.
    pub fn sql(&self, sql: &str) -> Result<Query> {
        // A long text takes a while to cut into tokens, and that counts towards the timeout.
        let cancel = self.overrides.cancel.child_within(self.overrides.timeout);
        let statement = cancel.watching(|| Statement::only(sql))?;
        self.cancelled_by(cancel).statement(&statement)
    }

    /// As [`sql`](Self::sql), for a statement of a [`Script`](crate::Script).
    pub fn statement(&self, statement: &Statement) -> Result<Query> {
        let query = Context::new(self, statement.clone()).and_then(Query::new);
        if query.is_err() && self.is_in_transaction() && !statement.is_query() {
            self.state.catalog.abort();
        }
        query
    }

    /// Whether a BEGIN has not yet had its COMMIT or ROLLBACK.
    pub fn is_in_transaction(&self) -> bool {
        self.state.catalog.is_in_transaction()
    }

    /// Rolls back any transaction, and lets go of the databases on disk, as dropping the last clone
    /// does. Every commit is safe without it.
    pub fn close(&self) {
        self.state.catalog.close();
    }

    /// Runs each statement of `script` to its end, and gives the rows of the last.
    pub fn execute(&self, script: &str) -> Result<Vec<RecordBatch>> {
        crate::Script::new(script)
            .try_fold(Vec::new(), |_, statement| self.statement(&statement)?.run().collect())
    }
}

fn path_text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| Error::file(&path.to_string_lossy(), "the path is not UTF-8"))
}
