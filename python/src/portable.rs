//! Gives text and bytes inside lists a layout that all consumers take: pandas refuses views there.
//!
//! Those values are copied. All others are shared.

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Fields, Schema, SchemaRef};

use crate::error::Result;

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

fn portable_fields(fields: &Fields, is_in_list: bool) -> Fields {
    fields.iter().map(|field| portable_field(field, is_in_list)).collect()
}

fn portable_field(field: &FieldRef, is_in_list: bool) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8View if is_in_list => DataType::LargeUtf8,
        DataType::BinaryView if is_in_list => DataType::LargeBinary,
        DataType::List(item) => DataType::List(portable_field(item, true)),
        DataType::Struct(members) => DataType::Struct(portable_fields(members, is_in_list)),
        DataType::Map(entry, is_sorted) => {
            DataType::Map(portable_field(entry, is_in_list), *is_sorted)
        }
        _ => return field.clone(),
    };
    field.as_ref().clone().with_data_type(data_type).into()
}
