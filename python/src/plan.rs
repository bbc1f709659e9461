//! `sipql.QueryPlan`: a checked query as data.

use std::sync::Arc;

use arrow::datatypes::Schema;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use sipql::{Lineage, PlannedTable, SourceColumn};

use crate::error::Result;
use crate::parameters::Parameters;
use crate::result::{LazyResult, Source};
use crate::runner::interruptibly;
use crate::session::Session;
use crate::tree::tree_of;
use crate::types::named_types;
use crate::variables::Variables;

type Objects<'py> = Vec<Bound<'py, PyAny>>;

/// A checked query, from `Session.plan`. It can be read and saved, and run in any session that has
/// its tables.
#[pyclass(module = "sipql", frozen)]
pub struct QueryPlan {
    plan: Arc<sipql::QueryPlan>,
    root: PyOnceLock<Py<PyAny>>,
}

impl QueryPlan {
    pub fn new(plan: sipql::QueryPlan) -> Self {
        Self { plan: plan.into(), root: PyOnceLock::new() }
    }
}

#[pymethods]
impl QueryPlan {
    /// The text that it was made from.
    #[getter]
    fn sql(&self) -> &str {
        self.plan.sql()
    }

    /// The columns that every run of it gives.
    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> Result<Objects<'py>> {
        fields_of(py, &self.plan.schema())
    }

    /// A field for each parameter, in the order of first use.
    #[getter]
    fn parameters<'py>(&self, py: Python<'py>) -> Result<Objects<'py>> {
        fields_of(py, &self.plan.parameters())
    }

    /// The tables and files that it names, also through views.
    #[getter]
    fn tables<'py>(&self, py: Python<'py>) -> Result<Objects<'py>> {
        let class = py.import("sipql.tree")?.getattr("PlannedTable")?;
        let table_of = |table: &PlannedTable| {
            Ok(class.call1((table.name(), fields_of(py, &table.schema())?, table.columns()))?)
        };
        self.plan.tables().iter().map(table_of).collect()
    }

    /// For each column of the result, the columns of tables that it comes from.
    #[getter]
    fn lineage<'py>(&self, py: Python<'py>) -> Result<Objects<'py>> {
        let module = py.import("sipql.tree")?;
        let source_of = |source: &SourceColumn| {
            module.call_method1("SourceColumn", (&source.table, &source.column))
        };
        let lineage_of = |lineage: &Lineage| {
            let sources = lineage.sources.iter().map(source_of).collect::<PyResult<Vec<_>>>()?;
            Ok(module.call_method1("Lineage", (&lineage.column, sources))?)
        };
        self.plan.lineage()?.iter().map(lineage_of).collect()
    }

    /// The node that gives the result, with all the others below it.
    #[getter]
    fn root(&self, py: Python<'_>) -> Result<&Py<PyAny>> {
        self.root.get_or_try_init(py, || Ok(tree_of(py, self.plan.root()?)?.unbind()))
    }

    /// Whether it follows a table.
    #[getter]
    fn is_continuous(&self) -> bool {
        self.plan.is_continuous()
    }

    /// As EXPLAIN prints it.
    fn explain(&self) -> String {
        self.plan.explain()
    }

    /// Its schema, parameters, tables and nodes, as the text of a JSON object.
    fn to_json(&self) -> String {
        self.plan.to_json()
    }

    /// A graph in the DOT language.
    fn to_graphviz(&self) -> String {
        self.plan.to_graphviz()
    }

    /// The text that `load` takes.
    fn save(&self) -> String {
        self.plan.save()
    }

    /// The plan that `save` gave this text for. It has no `root` or `lineage`.
    #[staticmethod]
    fn load(saved: &str) -> Result<Self> {
        Ok(Self::new(sipql::QueryPlan::load(saved)?))
    }

    /// Its lazy result over the tables of `session`.
    #[pyo3(signature = (session, params=None))]
    fn query(
        &self,
        py: Python<'_>,
        session: &Session,
        params: Option<&Bound<'_, PyAny>>,
    ) -> Result<LazyResult> {
        let variables = Variables::of_caller(py)?;
        let parameters = Parameters::of(params)?;
        let session = session.for_call(parameters.clone(), &variables);
        let plan = self.plan.clone();
        interruptibly(&session.engine.clone(), move |engine| {
            parameters
                .check_used(plan.parameters().fields().iter().map(|field| &**field.name()))?;
            let query = plan.query(engine)?;
            Ok(LazyResult::of_query(session, Source::Plan(plan), &query))
        })
    }

    fn __repr__(&self) -> String {
        self.plan.explain()
    }
}

fn fields_of<'py>(py: Python<'py>, schema: &Schema) -> Result<Objects<'py>> {
    let class = py.import("sipql.tree")?.getattr("Field")?;
    named_types(schema)?.into_iter().map(|named| Ok(class.call1(named)?)).collect()
}
