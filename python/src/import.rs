//! Reads any object with Arrow's C stream or array interface to its end, as a table.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use pyo3::prelude::*;
use sipql::ErrorKind;

use crate::error::{Failure, Result};
use crate::foreign::{read_array, read_stream};

/// The name of the only column of a table that is made from a nameless array.
const LONE_COLUMN: &str = "value";

/// How pandas starts the name of each level of an index that has none.
const UNNAMED_INDEX: &str = "__index_level_";

/// The fields of a struct are the table's columns. Any other array is its only column.
pub fn read_table(source: &Bound<'_, PyAny>) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    let (field, arrays) = if source.hasattr("__arrow_c_stream__")? {
        read_stream(&source.call_method0("__arrow_c_stream__")?)?
    } else if source.hasattr("__arrow_c_array__")? {
        read_array(&source.call_method0("__arrow_c_array__")?)?
    } else {
        let message = format!("a table cannot be made from `{}`", source.get_type().name()?);
        let hint = "give a path, or an object with __arrow_c_stream__ or __arrow_c_array__";
        return Err(Failure::hinted(ErrorKind::Type, message, hint));
    };
    let is_from_pandas = field.metadata().contains_key("pandas");
    let schema = SchemaRef::new(match field.data_type() {
        DataType::Struct(columns) => Schema::new(columns.clone()),
        _ if field.name().is_empty() => {
            Schema::new(vec![field.with_name(LONE_COLUMN).with_nullable(true)])
        }
        _ => Schema::new(vec![field.with_nullable(true)]),
    });
    // The labels of a frame's rows are no data unless they have a name. Once the frame is filtered
    // or sorted, pandas exports them all the same.
    let is_a_label = |name: &str| is_from_pandas && name.starts_with(UNNAMED_INDEX);
    let kept = (0..schema.fields().len()).filter(|at| !is_a_label(schema.field(*at).name()));
    let kept = Vec::from_iter(kept);
    let batch = |array| Ok(batch_of(array, &schema)?.project(&kept)?);
    let batches = arrays.iter().map(batch).collect::<Result<_>>()?;
    Ok((schema.project(&kept)?.into(), batches))
}

fn batch_of(array: &ArrayRef, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = match array.as_struct_opt() {
        Some(rows) if rows.null_count() > 0 => {
            return Err(Failure::new(ErrorKind::Value, "a whole row of a table cannot be NULL"));
        }
        Some(rows) => rows.columns().to_vec(),
        None => vec![array.clone()],
    };
    let options = RecordBatchOptions::new().with_row_count(Some(array.len()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}
