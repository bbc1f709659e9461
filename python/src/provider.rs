//! A Polars LazyFrame or an Arrow dataset as a table that each query scans for what it needs.
//!
//! `sipql._lazy` speaks to those libraries. The engine checks every filter again, so one that
//! cannot be passed on is just left out.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use sipql::extend::{BatchStream, Comparison, Filter, Scan, TableProvider};
use sipql::pipeline::Cause;
use sipql::{ErrorKind, Value};

use crate::callback::call_back;
use crate::error::{Failure, Result};
use crate::import::read_table;
use crate::rows::object_of;

pub struct LazyTable {
    /// A `sipql._lazy.Source`.
    source: Py<PyAny>,
    schema: SchemaRef,
}

impl LazyTable {
    /// `None` if `object` is of no lazy kind.
    pub fn of(object: &Bound<'_, PyAny>) -> Result<Option<Self>> {
        let source = object.py().import("sipql._lazy")?.call_method1("source_of", (object,))?;
        if source.is_none() {
            return Ok(None);
        }
        let (schema, _) = read_table(&source.call_method0("empty")?)?;
        Ok(Some(Self { source: source.unbind(), schema }))
    }
}

impl TableProvider for LazyTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn scan(&self, scan: &Scan) -> Result<BatchStream, Cause> {
        let chunks = call_back(|py| {
            let filters = scan.filters().iter().filter_map(|filter| filter_of(py, filter).ok());
            let request = (scan.columns(), Vec::from_iter(filters), scan.limit());
            Ok(self.source.bind(py).call_method1("scan", request)?.try_iter()?.unbind())
        })?;
        Ok(Box::new(Chunks { chunks: Some(chunks), unread: Vec::new().into_iter() }))
    }
}

/// The batches of the Arrow objects that a Python iterator gives.
struct Chunks {
    chunks: Option<Py<PyIterator>>,
    unread: std::vec::IntoIter<RecordBatch>,
}

impl Iterator for Chunks {
    type Item = Result<RecordBatch, Cause>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.unread.len() == 0 {
            let chunks = self.chunks.as_ref()?;
            let read = call_back(|py| {
                let chunk = chunks.bind(py).clone().next().transpose()?;
                chunk.map(|chunk| read_table(&chunk)).transpose()
            });
            match read {
                Ok(Some((_, batches))) => self.unread = batches.into_iter(),
                Ok(None) => return None,
                Err(cause) => return Some(Err(cause)),
            }
        }
        self.unread.next().map(Ok)
    }
}

impl Drop for Chunks {
    /// Without the GIL the iterator would only be queued to be freed, and its scan would go on.
    fn drop(&mut self) {
        let free = |_: Python<'_>| {
            self.chunks = None;
            Ok(())
        };
        call_back(free).ok();
    }
}

fn filter_of<'py>(py: Python<'py>, filter: &Filter) -> Result<Bound<'py, PyAny>> {
    let module = py.import("sipql._lazy")?;
    let test = |column: &str, operator: &str, values: &[Value]| {
        let values = values.iter().map(|value| object_of(py, value));
        let values = values.collect::<Result<Vec<_>>>()?;
        Ok::<_, Failure>(module.call_method1("Test", (column, operator, values))?)
    };
    let junction = |operator: &str, parts: &[Filter]| {
        let parts = parts.iter().map(|part| filter_of(py, part)).collect::<Result<Vec<_>>>()?;
        Ok::<_, Failure>(module.call_method1("Junction", (operator, parts))?)
    };
    match filter {
        Filter::Compare(column, comparison, value) => {
            test(column, operator_of(*comparison), std::slice::from_ref(value))
        }
        Filter::In(column, values) => test(column, "in", values),
        Filter::IsNull(column) => test(column, "is null", &[]),
        Filter::IsNotNull(column) => test(column, "is not null", &[]),
        Filter::And(parts) => junction("and", parts),
        Filter::Or(parts) => junction("or", parts),
        _ => Err(Failure::new(ErrorKind::Unsupported, "the filter has no Python form")),
    }
}

fn operator_of(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Eq => "=",
        Comparison::NotEq => "<>",
        Comparison::Lt => "<",
        Comparison::LtEq => "<=",
        Comparison::Gt => ">",
        Comparison::GtEq => ">=",
    }
}
