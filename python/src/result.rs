//! `sipql.Result`: a statement that has been checked, and is run afresh for each use.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyList;
use sipql::{Query, QueryPlan, Statement};

use crate::batch::column_names;
use crate::display::{Preview, SHOWN_ROWS};
use crate::error::Result;
use crate::export::{Capsule, stream_capsule};
use crate::iterator::BatchIterator;
use crate::narrowing::narrowed;
use crate::portable::rows_without_views;
use crate::rows::append_rows;
use crate::run::{Returned, Run};
use crate::runner::interruptibly;
use crate::session::{Session, refuse_endless};
use crate::types::named_types;

const ALREADY_RUN: &str =
    "-- This statement has already run. Session.explain() plans one without running it.";

/// The rows of a query. It holds none of them: each use runs the query afresh.
#[pyclass(module = "sipql", name = "Result", frozen)]
pub struct LazyResult {
    recipe: Recipe,
    /// The `sipql._reader.RowReader` of `fetchone` and `fetchmany`.
    reader: PyOnceLock<Py<PyAny>>,
}

enum Recipe {
    Query(Box<Checked>),
    /// A statement that has taken effect.
    Done(Effect),
}

#[derive(Default)]
pub struct Effect {
    pub plan: String,
    pub returned: Option<Returned>,
    pub changed_rows: Option<usize>,
}

/// What each run of a query is planned from.
#[derive(Clone)]
pub enum Source {
    Statement(Statement),
    Plan(Arc<QueryPlan>),
}

impl Source {
    fn query(&self, engine: &sipql::Session) -> sipql::Result<Query> {
        match self {
            Self::Statement(statement) => engine.statement(statement),
            Self::Plan(plan) => plan.query(engine),
        }
    }
}

/// How the rows of a run are taken. A checkpoint covers those of a batch when the next is asked
/// for, and the others only when all have been delivered.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Whole,
    ByBatch,
    ArrowStream,
}

struct Checked {
    session: Session,
    source: Source,
    /// The columns, if it follows a table.
    followed: Option<SchemaRef>,
    is_explain: bool,
}

impl LazyResult {
    fn new(recipe: Recipe) -> Self {
        Self { recipe, reader: PyOnceLock::new() }
    }

    pub fn of_query(session: Session, source: Source, query: &Query) -> Self {
        let followed = query.is_continuous().then(|| query.schema());
        let checked = Checked { session, source, followed, is_explain: query.is_explain() };
        Self::new(Recipe::Query(checked.into()))
    }

    pub fn of_effect(effect: Effect) -> Self {
        Self::new(Recipe::Done(effect))
    }

    pub fn of_rows(rows: Returned) -> Self {
        Self::of_effect(Effect { returned: Some(rows), ..Effect::default() })
    }

    fn reader<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let py = this.py();
        let start = || py.import("sipql._reader")?.call_method1("RowReader", (this,));
        let reader = this.get().reader.get_or_try_init(py, || start().map(Bound::unbind))?;
        Ok(reader.bind(py).clone())
    }

    fn all_rows(&self) -> Result<Returned> {
        self.run(Reading::Whole)?.delivered_at_its_end().rest()
    }

    /// All its rows as the function of `sipql._frames` that is named after `library` gives them.
    fn frame<'py>(&self, py: Python<'py>, library: &str) -> Result<Bound<'py, PyAny>> {
        let frames = py.import("sipql._frames")?;
        // A missing library must be noticed before a checkpoint counts the rows as delivered.
        let convert = frames.call_method1("converter_to", (library,))?;
        let rows = self.all_rows()?;
        let fields = named_types(&rows.schema)?;
        let rows = if library == "pyarrow" { rows_without_views(rows)? } else { narrowed(rows)? };
        Ok(convert.call1((Self::of_rows(rows), fields))?)
    }

    pub fn is_endless(&self) -> bool {
        let Recipe::Query(query) = &self.recipe else { return false };
        query.followed.is_some() && !query.session.is_once
    }

    /// Whether it ends is asked of the new plan, since a view may have been replaced.
    fn run(&self, reading: Reading) -> Result<Run> {
        let checked = match &self.recipe {
            Recipe::Query(checked) => checked,
            Recipe::Done(Effect { returned, .. }) => {
                return Ok(returned.clone().map_or_else(Run::empty, Run::of));
            }
        };
        let session = checked.session.clone();
        let source = checked.source.clone();
        Run::start(&checked.session.engine, move |engine| {
            let query = source.query(engine)?;
            refuse_endless(reading == Reading::Whole && session.is_endless(&query))?;
            let is_one_delivery = reading != Reading::ByBatch && session.is_once;
            Ok(if is_one_delivery { query.defer_checkpoint() } else { query })
        })
    }

    /// Showing a continuous query must neither wait for it nor move its checkpoint.
    fn preview(&self, most_rows: usize) -> Result<Preview> {
        let checked = match &self.recipe {
            Recipe::Query(checked) => checked,
            Recipe::Done(Effect { returned: None, .. }) => return Ok(Preview::nothing()),
            Recipe::Done(Effect { returned: Some(rows), .. }) => {
                return Preview::of_rows(&rows.schema, Run::of(rows.clone()), most_rows);
            }
        };
        let Checked { session, followed, is_explain, .. } = &**checked;
        match followed {
            Some(schema) if !session.is_once || session.has_checkpoint => Preview::unrun(schema),
            _ if *is_explain => Preview::of_plan(self.run(Reading::Whole)?),
            _ => {
                let run = self.run(Reading::Whole)?;
                Preview::of_rows(&run.schema.clone(), run, most_rows)
            }
        }
    }
}

#[pymethods]
impl LazyResult {
    /// All the rows, as tuples of Python values.
    fn fetchall<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyList>> {
        let rows = PyList::empty(py);
        let mut run = self.run(Reading::Whole)?.delivered_at_its_end();
        run.try_for_each(|batch| append_rows(&rows, &batch?))?;
        Ok(rows)
    }

    /// The next row of the one run that this and `fetchmany` share, or None after its last.
    fn fetchone<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        Self::reader(this)?.call_method0("fetchone")
    }

    /// The next `size` rows of the one run that this and `fetchone` share.
    #[pyo3(signature = (size=1))]
    fn fetchmany<'py>(this: &Bound<'py, Self>, size: i64) -> PyResult<Bound<'py, PyAny>> {
        Self::reader(this)?.call_method1("fetchmany", (size,))
    }

    /// All the rows, as a pandas DataFrame.
    fn df<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.frame(py, "pandas")
    }

    /// All the rows, as a Polars DataFrame.
    fn pl<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.frame(py, "polars")
    }

    /// All the rows, as a pyarrow Table.
    fn arrow<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.frame(py, "pyarrow")
    }

    /// Prints the first rows as a table.
    #[pyo3(signature = (*, max_rows=SHOWN_ROWS), text_signature = "($self, *, max_rows=20)")]
    fn show(&self, py: Python<'_>, max_rows: usize) -> Result<()> {
        let text = self.preview(max_rows)?.text(py)?;
        py.import("builtins")?.call_method1("print", (text,))?;
        Ok(())
    }

    /// How many rows the statement added, updated or deleted, or -1 if it is of another kind.
    #[getter]
    fn rowcount(&self) -> i64 {
        match &self.recipe {
            Recipe::Done(Effect { changed_rows: Some(count), .. }) => *count as i64,
            _ => -1,
        }
    }

    /// Fails if its rows may never end.
    fn _check_ends(&self) -> Result<()> {
        refuse_endless(self.is_endless())
    }

    /// The plan, as EXPLAIN prints it. The query is not run. A statement that has run says so
    /// first.
    fn explain(&self) -> Result<String> {
        match &self.recipe {
            Recipe::Done(Effect { plan, .. }) => Ok(format!("{ALREADY_RUN}\n{plan}")),
            Recipe::Query(checked) => {
                let source = checked.source.clone();
                interruptibly(&checked.session.engine, move |engine| {
                    Ok(source.query(engine)?.explain())
                })
            }
        }
    }

    /// The names of the columns. The query is run as far as it takes to be sure of them.
    #[getter]
    fn columns(&self) -> Result<Vec<String>> {
        match &self.recipe {
            Recipe::Query(checked) if let Some(schema) = &checked.followed => {
                Ok(column_names(schema))
            }
            _ => Ok(column_names(&self.run(Reading::ByBatch)?.schema)),
        }
    }

    /// Whether the query follows a table, so that its batches are changes.
    #[getter]
    fn is_continuous(&self) -> bool {
        matches!(&self.recipe, Recipe::Query(checked) if checked.followed.is_some())
    }

    fn __iter__(&self) -> Result<BatchIterator> {
        self.run(Reading::ByBatch).map(BatchIterator::new)
    }

    /// A new run as an Arrow stream. Its types are the query's own, whatever is requested.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Bound<'py, PyAny>>,
    ) -> Result<Capsule<'py>> {
        let _ = requested_schema;
        let run = self.run(Reading::ArrowStream)?;
        stream_capsule(py, &run.schema.clone(), run.delivered_at_its_end())
    }

    fn __repr__(&self, py: Python<'_>) -> Result<String> {
        self.preview(SHOWN_ROWS)?.text(py)
    }

    fn _repr_html_(&self, py: Python<'_>) -> Result<String> {
        self.preview(SHOWN_ROWS)?.html(py)
    }
}
