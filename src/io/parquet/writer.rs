//! Parquet output. Any thread encodes a whole row group, and the groups are appended in order.
//!
//! Parquet's own types say what SQL's do, though a HUGEINT becomes a DECIMAL(38,0). The Arrow
//! schema is stored as well only for a duration, which would otherwise be a bare number.

use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, FixedSizeBinaryArray, IntervalMonthDayNanoArray, make_array,
    new_empty_array,
};
use arrow::datatypes::{self, DataType, FieldRef, IntervalMonthDayNano, Schema, SchemaRef};
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
};
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::LogicalType;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{WriterPropertiesBuilder, WriterPropertiesPtr};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type as ParquetType, TypePtr};

use super::float_order::{declare_type_order, drop_bounds_beside_nan};
use super::leaves::leaf_types;
use crate::data::interchange::{export_batch, export_schema};
use crate::data::{Batch, Field, Foreign, Type};
use crate::io::encoding::Encoding;
use crate::plan::{UNSETTLED_KEY, UnsettledNames};
use crate::{Error, Result};

/// Months, days and milliseconds, each an unsigned number of four bytes.
const INTERVAL_BYTES: i32 = 12;
const NANOS_PER_MILLI: i64 = 1_000_000;

/// Roughly what an unfinished file holds: a buffer, and a part of the footer for each column chunk.
const FILE_BYTES: usize = 10 << 10;
const CHUNK_BYTES: usize = 1 << 10;

pub(in crate::io) struct ParquetEncoding {
    fields: Vec<Field>,
    exported: SchemaRef,
    /// As `exported`, with intervals as their bytes.
    stored: SchemaRef,
    root: TypePtr,
    properties: WriterPropertiesPtr,
    column_writers: ArrowRowGroupWriterFactory,
}

fn refused(cause: ParquetError) -> Error {
    Error::types(format!("the rows cannot be written as Parquet: {cause}"))
}

impl ParquetEncoding {
    pub fn new(
        fields: &[Field],
        unsettled: &UnsettledNames,
        properties: WriterPropertiesBuilder,
    ) -> Result<Self> {
        let leaves: Vec<_> = fields.iter().flat_map(|field| leaf_types(&field.ty)).collect();
        let has_no_form =
            |ty: &&&Type| matches!(ty, Type::Foreign(Foreign::Union(_) | Foreign::EmptyStruct));
        if let Some(ty) = leaves.iter().find(has_no_form) {
            return Err(Error::types(format!("Parquet cannot hold the type {ty}"))
                .with_hint("cast it to VARCHAR, or write Arrow".to_owned()));
        }
        let exported = export_schema(fields, "UTC");
        let store = |field: &FieldRef| {
            Ok(retyped(field, &pack_intervals(new_empty_array(field.data_type()).to_data())?))
        };
        let stored = exported.fields().iter().map(store).collect::<Result<Vec<_>>>()?;
        let stored = Arc::new(Schema::new(stored));
        let converter = ArrowSchemaConverter::new().with_coerce_types(true);
        let root = converter.convert(&exported).map_err(refused)?.root_schema_ptr();
        let root = labelled(&root, &mut leaves.iter().copied()).map_err(refused)?;
        let mark = unsettled.to_json().map(|json| KeyValue::new(UNSETTLED_KEY.to_owned(), json));
        let mut properties = properties.set_key_value_metadata(mark.map(|mark| vec![mark])).build();
        if leaves.contains(&&Type::Foreign(Foreign::IntervalNs)) {
            add_encoded_arrow_schema_to_metadata(&stored, &mut properties);
        }
        let properties = Arc::new(properties);
        let column_writers =
            SerializedFileWriter::new(io::sink(), root.clone(), properties.clone())
                .and_then(|file| ArrowRowGroupWriterFactory::try_new(&file, stored.clone()))
                .map_err(refused)?;
        Ok(Self { fields: fields.to_vec(), exported, stored, root, properties, column_writers })
    }

    fn stored_arrays(&self, batch: &Batch) -> Result<Vec<ArrayRef>> {
        let batch = export_batch(batch, &self.fields, &self.exported)?;
        let store =
            |(array, field): (&ArrayRef, &FieldRef)| match array.data_type() == field.data_type() {
                true => Ok(array.clone()),
                false => pack_intervals(array.to_data()).map(make_array),
            };
        batch.columns().iter().zip(self.stored.fields()).map(store).collect()
    }
}

impl Encoding for ParquetEncoding {
    type Piece = Vec<ArrowColumnChunk>;
    /// Its buffer is emptied after each step.
    type File = SerializedFileWriter<Vec<u8>>;

    fn encode(&self, rows: &[Batch]) -> Result<Self::Piece> {
        // The number of the row group matters only to encryption.
        let mut writers = self.column_writers.create_column_writers(0).map_err(refused)?;
        for batch in rows {
            let mut writers = writers.iter_mut();
            for (field, array) in self.stored.fields().iter().zip(self.stored_arrays(batch)?) {
                let leaves = compute_leaves(field, &array).map_err(refused)?;
                for (leaf, writer) in leaves.iter().zip(&mut writers) {
                    writer.write(leaf).map_err(refused)?;
                }
            }
        }
        let close = |writer: ArrowColumnWriter| {
            let mut chunk = writer.close()?;
            drop_bounds_beside_nan(chunk.close_mut())?;
            Ok(chunk)
        };
        writers.into_iter().map(|writer| close(writer).map_err(refused)).collect()
    }

    fn begin(&self, _: &mut dyn Write) -> io::Result<Self::File> {
        Ok(SerializedFileWriter::new(Vec::new(), self.root.clone(), self.properties.clone())?)
    }

    fn append(
        &self,
        file: &mut Self::File,
        piece: Self::Piece,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut group = file.next_row_group()?;
        piece.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        group.close()?;
        file.flush()?;
        out.write_all(&std::mem::take(file.inner_mut()))
    }

    fn end(&self, file: Self::File, out: &mut dyn Write) -> io::Result<()> {
        let leaf_count = file.schema_descr().num_columns();
        let mut ending = file.into_inner()?;
        declare_type_order(&mut ending, leaf_count)?;
        out.write_all(&ending)
    }

    fn held_bytes(&self, file: &Self::File) -> usize {
        let columns = file.schema_descr().num_columns();
        FILE_BYTES + CHUNK_BYTES * columns * (file.flushed_row_groups().len() + 1)
    }
}

/// Labels the leaves that are JSON or UUID, which the conversion from Arrow takes for text and
/// bytes.
fn labelled<'a>(
    node: &TypePtr,
    leaves: &mut impl Iterator<Item = &'a Type>,
) -> Result<TypePtr, ParquetError> {
    let (leaf, physical_type, length) = match &**node {
        ParquetType::GroupType { basic_info, fields } => {
            let fields = fields.iter().map(|field| labelled(field, leaves));
            let fields = fields.collect::<Result<_, _>>()?;
            let basic_info = basic_info.clone();
            return Ok(Arc::new(ParquetType::GroupType { basic_info, fields }));
        }
        ParquetType::PrimitiveType { basic_info, physical_type, type_length, .. } => {
            (basic_info, *physical_type, *type_length)
        }
    };
    let label = match leaves.next() {
        Some(Type::Json) => LogicalType::Json,
        Some(Type::Foreign(Foreign::Uuid)) => LogicalType::Uuid,
        _ => return Ok(node.clone()),
    };
    ParquetType::primitive_type_builder(leaf.name(), physical_type)
        .with_length(length)
        .with_repetition(leaf.repetition())
        .with_logical_type(Some(label))
        .build()
        .map(Arc::new)
}

fn retyped(field: &datatypes::Field, values: &ArrayData) -> FieldRef {
    Arc::new(field.clone().with_data_type(values.data_type().clone()))
}

/// Replaces intervals, at any depth, by their bytes: the encoder takes none with all three parts.
fn pack_intervals(data: ArrayData) -> Result<ArrayData> {
    let children = data.child_data().iter().cloned().map(pack_intervals);
    let children = children.collect::<Result<Vec<_>>>()?;
    let data_type = match data.data_type() {
        DataType::Interval(_) => {
            let intervals = IntervalMonthDayNanoArray::from(data);
            let packed = intervals.iter().map(|interval| interval.map(pack).transpose());
            let packed = packed.collect::<Result<Vec<_>>>()?.into_iter();
            return Ok(FixedSizeBinaryArray::try_from_sparse_iter_with_size(
                packed,
                INTERVAL_BYTES,
            )?
            .into());
        }
        DataType::List(item) => DataType::List(retyped(item, &children[0])),
        DataType::Map(entry, is_sorted) => DataType::Map(retyped(entry, &children[0]), *is_sorted),
        DataType::Struct(members) => DataType::Struct(
            members.iter().zip(&children).map(|(member, values)| retyped(member, values)).collect(),
        ),
        _ => return Ok(data),
    };
    Ok(data.into_builder().data_type(data_type).child_data(children).build()?)
}

fn pack(interval: IntervalMonthDayNano) -> Result<Vec<u8>> {
    let IntervalMonthDayNano { months, days, nanoseconds } = interval;
    let parts = [months.into(), days.into(), nanoseconds / NANOS_PER_MILLI].map(u32::try_from);
    match parts {
        [Ok(months), Ok(days), Ok(millis)] if nanoseconds % NANOS_PER_MILLI == 0 => {
            Ok([months, days, millis].map(u32::to_le_bytes).concat())
        }
        _ => {
            let seconds = nanoseconds as f64 / 1e9;
            let value = format!("{months} months, {days} days and {seconds} seconds");
            let hint = "it holds whole milliseconds up to 1,193 hours, and no negative part: cast \
                        the column to VARCHAR";
            Err(Error::value(format!("Parquet cannot hold an interval of {value}"))
                .with_hint(hint.to_owned()))
        }
    }
}
