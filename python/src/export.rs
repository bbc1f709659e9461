//! Batches as the capsules of Arrow's C interface, which share their buffers.

use arrow::array::{Array, RecordBatch, RecordBatchReader, StructArray};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow::ffi_stream::FFI_ArrowArrayStream;
use pyo3::exceptions::PyWarning;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use sipql::text::printable;

use crate::error::{Failure, Result};
use crate::interpreter::if_python_thread;
use crate::portable::{portable_batch, portable_schema};

pub type Capsule<'py> = Bound<'py, PyCapsule>;

/// Its schema and its array.
pub fn array_capsules<'py>(
    py: Python<'py>,
    batch: &RecordBatch,
) -> Result<(Capsule<'py>, Capsule<'py>)> {
    let batch = portable_batch(batch, &portable_schema(batch.schema_ref()))?;
    let schema = FFI_ArrowSchema::try_from(batch.schema_ref().as_ref())?;
    let array = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
    Ok((
        PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
        PyCapsule::new_with_value(py, array, c"arrow_array")?,
    ))
}

/// `batches` is pulled on whichever thread the consumer likes.
pub fn stream_capsule<'py>(
    py: Python<'py>,
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
) -> Result<Capsule<'py>> {
    // A name that C cannot hold fails here, as our own error.
    FFI_ArrowSchema::try_from(schema)?;
    let reader = Reader { batches, schema: portable_schema(schema), failure: None };
    let stream = FFI_ArrowArrayStream::new(Box::new(reader));
    Ok(PyCapsule::new_with_value(py, stream, c"arrow_array_stream")?)
}

struct Reader<B> {
    batches: B,
    schema: SchemaRef,
    /// It is given to every later pull, so that no thread of a consumer sees a clean end.
    failure: Option<String>,
}

impl<B: Iterator<Item = Result<RecordBatch>>> Iterator for Reader<B> {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let failure = match &self.failure {
            Some(failure) => failure,
            None => {
                match self.batches.next()?.and_then(|batch| portable_batch(&batch, &self.schema)) {
                    Ok(batch) => return Some(Ok(batch)),
                    Err(failure) => self.failure.insert(report(failure)),
                }
            }
        };
        Some(Err(ArrowError::ExternalError(failure.as_str().into())))
    }
}

impl<B: Iterator<Item = Result<RecordBatch>>> RecordBatchReader for Reader<B> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

/// The interface carries only text. What a signal's handler raised is also passed around it.
fn report(failure: Failure) -> String {
    let error = match failure {
        Failure::Engine(error) => return error.to_string(),
        Failure::Python(error) => error,
    };
    let reported = if_python_thread(|py| {
        let text = printable(&error.to_string());
        if !error.is_instance_of::<PyWarning>(py) {
            py.import("sipql._error")
                .and_then(|module| module.call_method1("raise_in_caller", (error.value(py),)))
                .map_or_else(|error| error.write_unraisable(py, None), drop);
        }
        text
    });
    reported.unwrap_or_else(|| "interrupted".to_owned())
}
