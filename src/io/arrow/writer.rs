//! Arrow output: an IPC stream.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, BinaryViewArray, RecordBatch, RecordBatchOptions, StringViewArray,
    make_array,
};
use arrow::buffer::Buffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Fields, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::writer::StreamEncoder;

use crate::Error;
use crate::data::check_ipc_depth;
use crate::io::rows::unwritable;

pub(in crate::io) struct IpcEncoder {
    schema: SchemaRef,
    encoder: StreamEncoder,
}

impl IpcEncoder {
    pub fn new(schema: SchemaRef) -> io::Result<Self> {
        check_ipc_depth(&schema).map_err(unwritable)?;
        let fields = schema.fields().iter().map(|field| retyped(field, without_inner_views));
        let schema =
            Schema::new_with_metadata(fields.collect::<Fields>(), schema.metadata().clone());
        let schema = Arc::new(schema);
        Ok(Self { encoder: StreamEncoder::try_new(&schema).map_err(refused)?, schema })
    }

    pub fn write(&mut self, batch: &RecordBatch, out: &mut dyn Write) -> io::Result<()> {
        let column = |(values, field): (&ArrayRef, &FieldRef)| {
            let trimmed = make_array(trim(values.to_data())?);
            let has_inner_views = without_inner_views(values.data_type()) != *values.data_type();
            if has_inner_views { cast(&trimmed, field.data_type()) } else { Ok(trimmed) }
        };
        let columns = batch.columns().iter().zip(self.schema.fields()).map(column);
        let columns = columns.collect::<Result<_, _>>().map_err(refused)?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options);
        write_all(&self.encoder.encode(&batch.map_err(refused)?).map_err(refused)?, out)
    }

    pub fn finish(self, out: &mut dyn Write) -> io::Result<()> {
        write_all(&self.encoder.finish().map_err(refused)?, out)
    }
}

fn retyped(field: &FieldRef, change: fn(&DataType) -> DataType) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(change(field.data_type())))
}

/// pyarrow cannot give pandas a list or a map that has views in it.
fn without_inner_views(data_type: &DataType) -> DataType {
    let inner = |field| {
        retyped(field, |data_type| match data_type {
            DataType::Utf8View => DataType::Utf8,
            DataType::BinaryView => DataType::Binary,
            other => without_inner_views(other),
        })
    };
    match data_type {
        DataType::List(element) => DataType::List(inner(element)),
        DataType::FixedSizeList(element, size) => DataType::FixedSizeList(inner(element), *size),
        DataType::Map(entry, is_sorted) => DataType::Map(inner(entry), *is_sorted),
        DataType::Struct(members) => DataType::Struct(members.iter().map(inner).collect()),
        flat => flat.clone(),
    }
}

fn refused(cause: ArrowError) -> io::Error {
    unwritable(Error::types(cause.to_string()))
}

fn write_all(buffers: &[Buffer], out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    buffers.iter().try_for_each(|buffer| out.write_all(buffer))?;
    out.flush()
}

/// Drops the bytes that no view points to. Arrow writes a view's buffers whole, and those may be
/// chunks of the input, with the rows and columns that the query left out.
fn trim(data: ArrayData) -> Result<ArrayData, ArrowError> {
    match data.data_type() {
        DataType::Utf8View => Ok(StringViewArray::from(data).gc().into_data()),
        DataType::BinaryView => Ok(BinaryViewArray::from(data).gc().into_data()),
        _ if data.child_data().is_empty() => Ok(data),
        _ => {
            let children = data.child_data().iter().cloned().map(trim).collect::<Result<_, _>>()?;
            data.into_builder().child_data(children).build()
        }
    }
}
