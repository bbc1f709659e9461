//! From logical types and their storage to the Arrow types that other programs expect.

use std::fmt::Display;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, ListArray, MapArray, NullArray, RecordBatch,
    RecordBatchOptions, StructArray,
};
use arrow::datatypes::{self, *};

use super::{
    EXTENSION_KEY, HUGEINT_MARK, INTERVAL_MARK, JSON_EXTENSION, ROW_MARK, TYPE_KEY, UUID_EXTENSION,
    convert, foreign, shared,
};
use crate::data::{
    Batch, Field, Foreign, Interval, MAX_PRECISION, NANOS_PER_MICRO, Type, labels_of, list_parts,
};
use crate::{Error, Result};

/// The schema of a result with these `fields`. TIMESTAMPTZ columns are labelled with `time_zone`.
pub(crate) fn export_schema(fields: &[Field], time_zone: &str) -> SchemaRef {
    let fields = fields.iter().map(|field| export_field(&field.name, &field.ty, time_zone));
    Arc::new(Schema::new(fields.collect::<Fields>()))
}

pub(super) fn export_field(name: &str, ty: &Type, time_zone: &str) -> datatypes::Field {
    let field = datatypes::Field::new(name, export_type(ty, time_zone), true);
    let mark = match ty {
        Type::HugeInt => HUGEINT_MARK,
        Type::Interval => INTERVAL_MARK,
        Type::Struct(members) if members.iter().all(|member| member.name.is_empty()) => ROW_MARK,
        Type::Json => return field.with_metadata([(EXTENSION_KEY, JSON_EXTENSION)]),
        Type::Foreign(Foreign::Uuid) => {
            return field.with_metadata([(EXTENSION_KEY, UUID_EXTENSION)]);
        }
        _ => return field,
    };
    field.with_metadata([(TYPE_KEY, mark)])
}

fn export_type(ty: &Type, time_zone: &str) -> DataType {
    match ty {
        Type::Null => DataType::Null,
        Type::Boolean => DataType::Boolean,
        Type::TinyInt => DataType::Int8,
        Type::SmallInt => DataType::Int16,
        Type::Integer => DataType::Int32,
        Type::BigInt => DataType::Int64,
        Type::HugeInt => DataType::Decimal128(MAX_PRECISION, 0),
        Type::UTinyInt => DataType::UInt8,
        Type::USmallInt => DataType::UInt16,
        Type::UInteger => DataType::UInt32,
        Type::UBigInt => DataType::UInt64,
        Type::Float => DataType::Float32,
        Type::Double => DataType::Float64,
        Type::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
        Type::Varchar | Type::Json => DataType::Utf8View,
        Type::Blob => DataType::BinaryView,
        Type::Date => DataType::Date32,
        Type::Time => DataType::Time64(TimeUnit::Microsecond),
        Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::TimestampTz => DataType::Timestamp(TimeUnit::Microsecond, Some(time_zone.into())),
        Type::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
        _ if ty.is_a_refinement() => export_type(&ty.nearest(), time_zone),
        Type::Foreign(ty) => foreign::export_type(ty, time_zone),
        Type::List(element) => DataType::List(export_field("item", element, time_zone).into()),
        Type::Map(key, value) => {
            let key = export_field("key", key, time_zone).with_nullable(false);
            let entry = DataType::Struct(vec![key, export_field("value", value, time_zone)].into());
            DataType::Map(datatypes::Field::new("entries", entry, false).into(), false)
        }
        Type::Struct(members) => {
            // Many readers cannot take a struct whose fields share a name.
            let member = |(index, member): (usize, &Field)| match member.name.as_str() {
                "" => export_field(&format!("element{}", index + 1), &member.ty, time_zone),
                name => export_field(name, &member.ty, time_zone),
            };
            DataType::Struct(members.iter().enumerate().map(member).collect())
        }
    }
}

/// `batch` in Arrow's usual types, where `schema` is what [`export_schema`] gave for its `fields`.
pub(crate) fn export_batch(
    batch: &Batch,
    fields: &[Field],
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    let columns = export_arrays(&batch.columns, fields, schema.fields())?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

fn export_arrays(arrays: &[ArrayRef], fields: &[Field], targets: &Fields) -> Result<Vec<ArrayRef>> {
    let each = arrays.iter().zip(fields).zip(targets);
    each.map(|((array, field), target)| export_array(array, &field.ty, target.data_type()))
        .collect()
}

pub(super) fn export_array(array: &ArrayRef, ty: &Type, target: &DataType) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match (target, ty) {
        (_, Type::Foreign(Foreign::Enum(labels))) => labels_of(array, labels),
        _ if ty.is_a_refinement() => export_array(array, &ty.nearest(), target)?,
        (_, Type::Foreign(ty)) => foreign::export(array, ty, target)?,
        (DataType::Null, _) => shared(NullArray::new(array.len())),
        (DataType::Int8, _) => narrow::<Int64Type, Int8Type>(array)?,
        (DataType::Int16, _) => narrow::<Int64Type, Int16Type>(array)?,
        (DataType::Int32, _) => narrow::<Int64Type, Int32Type>(array)?,
        (DataType::UInt8, _) => narrow::<Int64Type, UInt8Type>(array)?,
        (DataType::UInt16, _) => narrow::<Int64Type, UInt16Type>(array)?,
        (DataType::UInt32, _) => narrow::<Int64Type, UInt32Type>(array)?,
        (DataType::UInt64, _) => narrow::<Decimal128Type, UInt64Type>(array)?,
        (DataType::Date32, _) => narrow::<Int64Type, Date32Type>(array)?,
        (DataType::Float32, _) => {
            shared(array.as_primitive::<Float64Type>().unary::<_, Float32Type>(|x| x as f32))
        }
        (DataType::Decimal128(..), _) => relabel::<Decimal128Type, Decimal128Type>(array, target),
        (DataType::Time64(_), _) => relabel::<Int64Type, Time64MicrosecondType>(array, target),
        (DataType::Timestamp(..), _) => {
            relabel::<Int64Type, TimestampMicrosecondType>(array, target)
        }
        (DataType::Interval(_), _) => intervals(array)?,
        (DataType::List(item), Type::List(element)) => {
            let (offsets, elements) = list_parts(array.as_list());
            let elements = export_array(&elements, element, item.data_type())?;
            shared(ListArray::try_new(item.clone(), offsets, elements, nulls)?)
        }
        (DataType::Map(entry, _), Type::Map(key, value)) => {
            let (offsets, entries) = list_parts(array.as_list());
            let entries = export_array(&entries, &Type::entry(key, value), entry.data_type())?;
            let entries = entries.as_struct().clone();
            shared(MapArray::try_new(entry.clone(), offsets, entries, nulls, false)?)
        }
        (DataType::Struct(targets), Type::Struct(fields)) => {
            let members = export_arrays(array.as_struct().columns(), fields, targets)?;
            shared(StructArray::try_new(targets.clone(), members, nulls)?)
        }
        _ => array.clone(),
    })
}

fn narrow<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(array: &dyn Array) -> Result<ArrayRef>
where
    I::Native: TryInto<O::Native> + Display,
{
    let refuse = |value| Error::value(format!("{value} does not fit an Arrow {}", O::DATA_TYPE));
    Ok(shared(convert::<I, O>(array, |value| value.try_into().ok(), refuse)?))
}

fn relabel<I, O>(array: &dyn Array, target: &DataType) -> ArrayRef
where
    I: ArrowPrimitiveType,
    O: ArrowPrimitiveType<Native = I::Native>,
{
    shared(array.as_primitive::<I>().reinterpret_cast::<O>().with_data_type(target.clone()))
}

fn intervals(array: &dyn Array) -> Result<ArrayRef> {
    let in_nanos = |stored| {
        let Interval { months, days, micros } = Interval::from_stored(stored);
        Some(IntervalMonthDayNano::new(months, days, micros.checked_mul(NANOS_PER_MICRO)?))
    };
    let refuse = |stored| {
        let micros = Interval::from_stored(stored).micros;
        Error::value(format!("an interval of {micros} microseconds is too long for Arrow"))
            .with_hint("cast it to VARCHAR".to_owned())
    };
    convert::<IntervalMonthDayNanoType, IntervalMonthDayNanoType>(array, in_nanos, refuse)
        .map(shared)
}
