//! `sipql.Result`: a statement that has been checked, and is run afresh for each use.

use arrow::datatypes::SchemaRef;
use pyo3::prelude::*;
use pyo3::types::PyList;
use sipql::{Query, Statement};

use crate::batch::column_names;
use crate::display::Preview;
use crate::error::Result;
use crate::export::{Capsule, stream_capsule};
use crate::iterator::BatchIterator;
use crate::rows::append_rows;
use crate::run::{Returned, Run};
use crate::runner::interruptibly;
use crate::session::{Session, refuse_endless};

const ALREADY_RUN: &str =
    "-- This statement has already run. Session.explain() plans one without running it.";

/// The rows of a query. It holds none of them: each use runs the query afresh.
#[pyclass(module = "sipql", name = "Result", frozen)]
pub struct LazyResult(Recipe);

enum Recipe {
    Query(Box<Checked>),
    /// A statement that has taken effect.
    Done {
        plan: String,
        returned: Option<Returned>,
    },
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
    statement: Statement,
    /// The columns, if it follows a table.
    followed: Option<SchemaRef>,
    is_explain: bool,
}

impl LazyResult {
    pub fn of_query(session: Session, statement: Statement, query: &Query) -> Self {
        let followed = query.is_continuous().then(|| query.schema());
        let checked = Checked { session, statement, followed, is_explain: query.is_explain() };
        Self(Recipe::Query(checked.into()))
    }

    pub fn of_effect(plan: String, returned: Option<Returned>) -> Self {
        Self(Recipe::Done { plan, returned })
    }

    pub fn is_endless(&self) -> bool {
        matches!(&self.0, Recipe::Query(query) if query.followed.is_some() && !query.session.is_once)
    }

    /// Whether it ends is asked of the new plan, since a view may have been replaced.
    fn run(&self, reading: Reading) -> Result<Run> {
        let checked = match &self.0 {
            Recipe::Query(checked) => checked,
            Recipe::Done { returned, .. } => {
                return Ok(returned.clone().map_or_else(Run::empty, Run::of));
            }
        };
        let session = checked.session.clone();
        let statement = checked.statement.clone();
        Run::start(&checked.session.engine, move |engine| {
            let query = engine.statement(&statement)?;
            refuse_endless(reading == Reading::Whole && session.is_endless(&query))?;
            let is_one_delivery = reading != Reading::ByBatch && session.is_once;
            Ok(if is_one_delivery { query.defer_checkpoint() } else { query })
        })
    }

    /// Showing a continuous query must neither wait for it nor move its checkpoint.
    fn preview(&self) -> Result<Preview> {
        let checked = match &self.0 {
            Recipe::Query(checked) => checked,
            Recipe::Done { returned: None, .. } => return Ok(Preview::nothing()),
            Recipe::Done { returned: Some(rows), .. } => {
                return Preview::of_rows(&rows.schema, Run::of(rows.clone()));
            }
        };
        let Checked { session, followed, is_explain, .. } = &**checked;
        match followed {
            Some(schema) if !session.is_once || session.has_checkpoint => Preview::unrun(schema),
            _ if *is_explain => Preview::of_plan(self.run(Reading::Whole)?),
            _ => {
                self.run(Reading::Whole).and_then(|run| Preview::of_rows(&run.schema.clone(), run))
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

    /// The plan, as EXPLAIN prints it. The query is not run. A statement that has run says so
    /// first.
    fn explain(&self) -> Result<String> {
        match &self.0 {
            Recipe::Done { plan, .. } => Ok(format!("{ALREADY_RUN}\n{plan}")),
            Recipe::Query(checked) => {
                let statement = checked.statement.clone();
                interruptibly(&checked.session.engine, move |engine| {
                    Ok(engine.statement(&statement)?.explain())
                })
            }
        }
    }

    /// The names of the columns. The query is run as far as it takes to be sure of them.
    #[getter]
    fn columns(&self) -> Result<Vec<String>> {
        match &self.0 {
            Recipe::Query(checked) if let Some(schema) = &checked.followed => {
                Ok(column_names(schema))
            }
            _ => Ok(column_names(&self.run(Reading::ByBatch)?.schema)),
        }
    }

    /// Whether the query follows a table, so that its batches are changes.
    #[getter]
    fn is_continuous(&self) -> bool {
        matches!(&self.0, Recipe::Query(checked) if checked.followed.is_some())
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
        self.preview()?.text(py)
    }

    fn _repr_html_(&self, py: Python<'_>) -> Result<String> {
        self.preview()?.html(py)
    }
}
