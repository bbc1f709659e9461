//! Gives text and bytes inside lists a layout that all consumers take: pandas refuses views there.
//!
//! Those values are copied. All others are shared.

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Fields, Schema, SchemaRef};

use crate::error::Result;
use crate::run::Returned;

pub fn portable_schema(schema: &Schema) -> SchemaRef {
    Schema::new(portable_fields(schema.fields(), false)).into()
}

/// `schema` is what [`portable_schema`] gave for that of `batch`.
pub fn portable_batch(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(array, field)| cast(array, field.data_type()));
    let columns = columns.collect::<Result<_, _>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

/// `batch` with no views at all, for which many of pyarrow's functions have no kernel.
pub fn without_views(batch: &RecordBatch) -> Result<RecordBatch> {
    let fields = portable_fields(batch.schema_ref().fields(), true);
    portable_batch(batch, &Schema::new(fields).into())
}

pub fn rows_without_views(rows: Returned) -> Result<Returned> {
    let schema = SchemaRef::new(Schema::new(portable_fields(rows.schema.fields(), true)));
    let batches = rows.batches.into_iter().map(|batch| portable_batch(&batch, &schema));
    let batches = batches.collect::<Result<_>>()?;
    Ok(Returned { schema, batches })
}

fn portable_fields(fields: &Fields, replaces_views: bool) -> Fields {
    fields.iter().map(|field| portable_field(field, replaces_views)).collect()
}

fn portable_field(field: &FieldRef, replaces_views: bool) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8View if replaces_views => DataType::LargeUtf8,
        DataType::BinaryView if replaces_views => DataType::LargeBinary,
        DataType::List(item) => DataType::List(portable_field(item, true)),
        DataType::Struct(members) => DataType::Struct(portable_fields(members, replaces_views)),
        DataType::Map(entry, is_sorted) => {
            DataType::Map(portable_field(entry, replaces_views), *is_sorted)
        }
        _ => return field.clone(),
    };
    field.as_ref().clone().with_data_type(data_type).into()
}
