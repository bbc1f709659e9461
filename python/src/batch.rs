//! `sipql.Batch`: some rows of a result, in Arrow's memory.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::display::{Preview, SHOWN_ROWS};
use crate::error::Result;
use crate::export::{Capsule, array_capsules, stream_capsule};
use crate::rows::append_rows;

/// Some rows of a result. Arrow libraries take them without a copy.
#[pyclass(module = "sipql", frozen)]
pub struct Batch(pub RecordBatch);

#[pymethods]
impl Batch {
    /// How many rows it has.
    #[getter]
    fn num_rows(&self) -> usize {
        self.0.num_rows()
    }

    /// The names of the columns.
    #[getter]
    fn columns(&self) -> Vec<String> {
        column_names(self.0.schema_ref())
    }

    /// Its rows, as tuples of Python values.
    fn fetchall<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyList>> {
        let rows = PyList::empty(py);
        append_rows(&rows, &self.0).map(|()| rows)
    }

    /// At `most` so many of its rows, from the one at `start` on.
    fn _rows<'py>(&self, py: Python<'py>, start: usize, most: usize) -> Result<Bound<'py, PyList>> {
        let start = start.min(self.0.num_rows());
        Self(self.0.slice(start, most.min(self.0.num_rows() - start))).fetchall(py)
    }

    fn __len__(&self) -> usize {
        self.0.num_rows()
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Bound<'py, PyAny>>,
    ) -> Result<(Capsule<'py>, Capsule<'py>)> {
        let _ = requested_schema;
        array_capsules(py, &self.0)
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Bound<'py, PyAny>>,
    ) -> Result<Capsule<'py>> {
        let _ = requested_schema;
        stream_capsule(py, self.0.schema_ref(), std::iter::once(Ok(self.0.clone())))
    }

    fn __repr__(&self, py: Python<'_>) -> Result<String> {
        Preview::of_rows(self.0.schema_ref(), [Ok(self.0.clone())], SHOWN_ROWS)?.text(py)
    }

    fn _repr_html_(&self, py: Python<'_>) -> Result<String> {
        Preview::of_rows(self.0.schema_ref(), [Ok(self.0.clone())], SHOWN_ROWS)?.html(py)
    }
}

pub fn column_names(schema: &Schema) -> Vec<String> {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}
