//! From any Arrow type and array to a logical type and its storage.

use std::fmt::Display;
use std::ops::Range;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryViewArray, Decimal128Array,
    GenericListViewArray, Int64Array, OffsetSizeTrait, UInt64Array, new_null_array,
};
use arrow::buffer::{OffsetBuffer, ScalarBuffer};
use arrow::compute::{is_null, nullif, take};
use arrow::datatypes::{self, *};
use arrow::error::ArrowError;

use super::views::views_of;
use super::{
    EXTENSION_KEY, HUGEINT_MARK, INTERVAL_MARK, JSON_EXTENSION, MICROS_PER_MILLI, ROW_MARK,
    TYPE_KEY, UUID_BYTES, UUID_EXTENSION, convert, foreign, mismatch, packed, shared,
};
use crate::data::{
    Field, Foreign, Interval, MAX_COLUMNS, MAX_PRECISION, MICROS_PER_DAY, MICROS_PER_SECOND,
    NANOS_PER_MICRO, Type, bytes_in, list_array, room, struct_array, unique_names,
};
use crate::error::quoted;
use crate::{Error, Result};

const MILLIS_PER_DAY: i64 = MICROS_PER_DAY / MICROS_PER_MILLI;

/// Runs and NULLs take no room in Arrow, but 8 bytes or more each once they are imported.
const MOST_UNSTORED_VALUES: usize = 1 << 28;

/// The SQL type that holds the values of `field`.
pub(crate) fn import_type(field: &datatypes::Field) -> Result<Type> {
    let label = |key: &str| field.metadata().get(key).map(String::as_str);
    logical_type(field.data_type(), label(TYPE_KEY).or(label(EXTENSION_KEY)))
}

fn logical_type(data_type: &DataType, mark: Option<&str>) -> Result<Type> {
    let unsupported = || Error::unsupported(format!("the Arrow type {data_type}"));
    Ok(match data_type {
        DataType::Null => Type::Null,
        DataType::Boolean => Type::Boolean,
        DataType::Int8 => Type::TinyInt,
        DataType::Int16 => Type::SmallInt,
        DataType::Int32 => Type::Integer,
        DataType::Int64 => Type::BigInt,
        DataType::UInt8 => Type::UTinyInt,
        DataType::UInt16 => Type::USmallInt,
        DataType::UInt32 => Type::UInteger,
        DataType::UInt64 => Type::UBigInt,
        DataType::Float16 | DataType::Float32 => Type::Float,
        DataType::Float64 => Type::Double,
        DataType::Decimal128(MAX_PRECISION, 0) if mark == Some(HUGEINT_MARK) => Type::HugeInt,
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision, scale) => decimal_type(*precision, *scale),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View
            if mark == Some(JSON_EXTENSION) =>
        {
            Type::Json
        }
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Type::Varchar,
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => Type::Blob,
        DataType::FixedSizeBinary(UUID_BYTES) if mark == Some(UUID_EXTENSION) => {
            Type::Foreign(Foreign::Uuid)
        }
        DataType::FixedSizeBinary(12) if mark == Some(INTERVAL_MARK) => Type::Interval,
        DataType::FixedSizeBinary(_) => Type::Blob,
        DataType::Date32 | DataType::Date64 => Type::Date,
        DataType::Time64(TimeUnit::Nanosecond) => Type::Foreign(Foreign::TimeNs),
        DataType::Timestamp(unit, zone) => timestamp_type(*unit, zone.as_deref()),
        DataType::Duration(_) => Type::Foreign(Foreign::IntervalNs),
        DataType::Interval(IntervalUnit::MonthDayNano) if mark != Some(INTERVAL_MARK) => {
            Type::Foreign(Foreign::CalendarIntervalNs)
        }
        DataType::Time32(_) | DataType::Time64(_) => Type::Time,
        DataType::Interval(_) => Type::Interval,
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _) => Type::list(import_type(item)?),
        DataType::Map(entries, _) => match entries.data_type() {
            DataType::Struct(pair) if pair.len() == 2 => {
                Type::map(import_type(&pair[0])?, import_type(&pair[1])?)
            }
            _ => return Err(unsupported()),
        },
        DataType::Struct(members) if members.is_empty() => Type::Foreign(Foreign::EmptyStruct),
        DataType::Struct(members) if mark == Some(ROW_MARK) => {
            struct_type(vec![String::new(); members.len()], members)?
        }
        DataType::Struct(members) => {
            struct_type(unique_names(members.iter().map(|m| m.name().clone())), members)?
        }
        DataType::Dictionary(_, values) => logical_type(values, mark)?,
        DataType::RunEndEncoded(_, values) => import_type(values)?,
        DataType::Union(variants, _) if variants.is_empty() => return Err(unsupported()),
        DataType::Union(variants, _) => {
            let member = |(_, variant): (_, &FieldRef)| {
                Ok(Field::new(variant.name(), import_type(variant)?))
            };
            Type::Foreign(Foreign::Union(variants.iter().map(member).collect::<Result<_>>()?))
        }
    })
}

/// To Arrow, an empty time zone is the same as none.
fn timestamp_type(unit: TimeUnit, zone: Option<&str>) -> Type {
    match (unit, zone) {
        (TimeUnit::Nanosecond, None | Some("")) => Type::Foreign(Foreign::TimestampNs),
        (TimeUnit::Nanosecond, Some(_)) => Type::Foreign(Foreign::TimestampTzNs),
        (_, None | Some("")) => Type::Timestamp,
        (_, Some(_)) => Type::TimestampTz,
    }
}

/// Arrow allows a scale below zero or above the precision.
fn decimal_type(precision: u8, scale: i8) -> Type {
    let places = scale.unsigned_abs();
    let digits = if scale < 0 { precision.saturating_add(places) } else { precision.max(places) };
    if digits > MAX_PRECISION {
        return Type::Foreign(Foreign::WideDecimal { precision, scale });
    }
    Type::decimal(digits.max(1), scale.max(0).unsigned_abs())
}

fn struct_type(names: Vec<String>, members: &Fields) -> Result<Type> {
    let field = |(name, member): (_, &FieldRef)| Ok(Field::new(name, import_type(member)?));
    Ok(Type::Struct(names.into_iter().zip(members).map(field).collect::<Result<_>>()?))
}

/// The values of `array` as `ty.storage()`, where `ty` is what [`import_type`] gave for its field.
///
/// 64-bit numbers, booleans and views are shared, and other text keeps its bytes where they are.
pub(crate) fn import_array(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    let takes_under_a_bit_each = || array.get_buffer_memory_size() < array.len() / 8;
    if array.len() > MOST_UNSTORED_VALUES && takes_under_a_bit_each() {
        return Err(Error::limit(
            "the runs or NULLs of one Arrow batch can stand for at most 268,435,456 values",
        ));
    }
    let imported = in_own_layout(array, ty)?;
    if *ty == Type::Json
        && let Some(broken) = first_invalid_json(&imported)
    {
        return Err(misfit(array, quoted(broken), ty, "it is not JSON"));
    }
    Ok(imported)
}

/// The JSON functions are built on this folder, so their tokenizer is not to be had here.
fn first_invalid_json(texts: &ArrayRef) -> Option<&str> {
    let is_invalid = |text: &&str| serde_json::from_str::<serde::de::IgnoredAny>(text).is_err();
    texts.as_string_view_opt()?.iter().flatten().find(is_invalid)
}

fn in_own_layout(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Dictionary(..) | DataType::RunEndEncoded(..) => import_nested(array, ty)?,
        DataType::FixedSizeBinary(12) if *ty != Type::Blob => packed::import(array, ty)?,
        _ if let Type::Foreign(held) = ty => foreign::import(array, held, ty)?,
        DataType::Boolean | DataType::Int64 | DataType::Float64 => array.clone(),
        DataType::Utf8View | DataType::BinaryView => array.clone(),
        DataType::Null => new_null_array(&ty.storage(), array.len()),
        DataType::Int8 => widen::<Int8Type, Int64Type>(array),
        DataType::Int16 => widen::<Int16Type, Int64Type>(array),
        DataType::Int32 => widen::<Int32Type, Int64Type>(array),
        DataType::UInt8 => widen::<UInt8Type, Int64Type>(array),
        DataType::UInt16 => widen::<UInt16Type, Int64Type>(array),
        DataType::UInt32 => widen::<UInt32Type, Int64Type>(array),
        DataType::UInt64 => widen::<UInt64Type, Decimal128Type>(array),
        DataType::Float16 => widen::<Float16Type, Float64Type>(array),
        DataType::Float32 => widen::<Float32Type, Float64Type>(array),
        DataType::Decimal32(_, scale) => {
            decimals::<Decimal32Type>(array, *scale, ty, |value| Some(value.into()))?
        }
        DataType::Decimal64(_, scale) => {
            decimals::<Decimal64Type>(array, *scale, ty, |value| Some(value.into()))?
        }
        DataType::Decimal128(_, scale) => decimals::<Decimal128Type>(array, *scale, ty, Some)?,
        DataType::Decimal256(_, scale) => {
            decimals::<Decimal256Type>(array, *scale, ty, i256::to_i128)?
        }
        DataType::Utf8 => shared(views_of::<_, StringViewType>(array.as_string::<i32>())),
        DataType::LargeUtf8 => shared(views_of::<_, StringViewType>(array.as_string::<i64>())),
        DataType::Binary => shared(views_of::<_, BinaryViewType>(array.as_binary::<i32>())),
        DataType::LargeBinary => shared(views_of::<_, BinaryViewType>(array.as_binary::<i64>())),
        DataType::FixedSizeBinary(_) => {
            shared(BinaryViewArray::from_iter(array.as_fixed_size_binary()))
        }
        DataType::Date32 => widen::<Date32Type, Int64Type>(array),
        DataType::Date64 => shared(convert::<Date64Type, Int64Type>(
            array,
            |millis| i32::try_from(exact_quotient(millis, MILLIS_PER_DAY)?).ok().map(i64::from),
            |millis| misfit(array, millis, ty, "it is not a whole day in range"),
        )?),
        DataType::Time32(unit) | DataType::Time64(unit) => times(array, *unit)?,
        DataType::Timestamp(unit, _) => shared(micros(array, *unit, ty)?),
        DataType::Interval(unit) => intervals(array, *unit)?,
        _ => return import_nested(array, ty),
    })
}

pub(super) fn misfit(array: &dyn Array, value: impl Display, ty: &Type, why: &str) -> Error {
    Error::value(format!("the Arrow {} value {value} does not fit {ty}: {why}", array.data_type()))
}

fn exact_quotient(value: i64, divisor: i64) -> Option<i64> {
    (value % divisor == 0).then_some(value / divisor)
}

fn widen<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(array: &dyn Array) -> ArrayRef
where
    I::Native: Into<O::Native>,
{
    shared(array.as_primitive::<I>().unary::<_, O>(Into::into))
}

/// Arrow does not hold a decimal to its precision, but the engine's arithmetic relies on it.
fn decimals<T: DecimalType>(
    array: &dyn Array,
    scale: i8,
    ty: &Type,
    to_i128: impl Fn(T::Native) -> Option<i128>,
) -> Result<ArrayRef> {
    let precision = ty.as_decimal().map_or(MAX_PRECISION, |(precision, _)| precision);
    let zeros = scale.min(0).unsigned_abs();
    let factor = 10_i128.pow(zeros.into());
    let bound = 10_u128.pow(precision.saturating_sub(zeros).into());
    if zeros == 0
        && let Some(wide) = array.as_primitive_opt::<Decimal128Type>()
        && wide.values().iter().all(|value| value.unsigned_abs() < bound)
    {
        return Ok(shared(Decimal128Array::new(wide.values().clone(), wide.nulls().cloned())));
    }
    Ok(shared(convert::<T, Decimal128Type>(
        array,
        |value| to_i128(value).filter(|value| value.unsigned_abs() < bound).map(|v| v * factor),
        |value| misfit(array, format!("{value:?}e{}", -scale), ty, "it has too many digits"),
    )?))
}

/// A time, timestamp or duration array as a number of its own units.
pub(super) fn counts(array: &dyn Array) -> Int64Array {
    let data = array.to_data();
    let counts = match array.data_type() {
        DataType::Time32(_) => {
            data.buffer::<i32>(0)[..array.len()].iter().map(|&n| i64::from(n)).collect()
        }
        _ => ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len()),
    };
    Int64Array::new(counts, array.nulls().cloned())
}

/// A time, timestamp or duration array as a number of microseconds.
pub(super) fn micros(array: &dyn Array, unit: TimeUnit, ty: &Type) -> Result<Int64Array> {
    let counts = counts(array);
    let scale_up = |factor: i64| {
        let refuse = |count| misfit(array, count, ty, "it is out of range");
        convert::<Int64Type, _>(&counts, |count| count.checked_mul(factor), refuse)
    };
    match unit {
        TimeUnit::Second => scale_up(MICROS_PER_SECOND),
        TimeUnit::Millisecond => scale_up(MICROS_PER_MILLI),
        TimeUnit::Microsecond => Ok(counts),
        TimeUnit::Nanosecond => Err(mismatch(array, ty)),
    }
}

fn times(array: &dyn Array, unit: TimeUnit) -> Result<ArrayRef> {
    Ok(shared(convert::<Int64Type, Int64Type>(
        &micros(array, unit, &Type::Time)?,
        |micros| (0..=MICROS_PER_DAY).contains(&micros).then_some(micros),
        |micros| misfit(array, format!("of {micros} µs"), &Type::Time, "it is outside the day"),
    )?))
}

fn intervals(array: &dyn Array, unit: IntervalUnit) -> Result<ArrayRef> {
    let stored = |months, days, micros| Interval { months, days, micros }.stored();
    Ok(shared(match unit {
        IntervalUnit::YearMonth => {
            array.as_primitive::<IntervalYearMonthType>().unary(|months| stored(months, 0, 0))
        }
        IntervalUnit::DayTime => array
            .as_primitive::<IntervalDayTimeType>()
            .unary(|span| stored(0, span.days, i64::from(span.milliseconds) * MICROS_PER_MILLI)),
        IntervalUnit::MonthDayNano => {
            let in_micros = |span: IntervalMonthDayNano| {
                let micros = exact_quotient(span.nanoseconds, NANOS_PER_MICRO)?;
                Some(stored(span.months, span.days, micros))
            };
            let refuse = |span: IntervalMonthDayNano| {
                let why = "it has a fraction of a microsecond";
                misfit(array, span.nanoseconds, &Type::Interval, why)
            };
            convert::<IntervalMonthDayNanoType, IntervalMonthDayNanoType>(array, in_micros, refuse)?
        }
    }))
}

/// Imports an array that is made of other arrays.
fn import_nested(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    let (offsets, elements) = match (array.data_type(), ty) {
        (DataType::Dictionary(..), _) => return look_up(array, ty),
        (DataType::RunEndEncoded(ends, _), _) => {
            return match ends.data_type() {
                DataType::Int16 => expand_runs::<Int16Type>(array, ty),
                DataType::Int32 => expand_runs::<Int32Type>(array, ty),
                _ => expand_runs::<Int64Type>(array, ty),
            };
        }
        (DataType::Struct(_), Type::Struct(fields)) => {
            let members = array.as_struct().columns().iter().zip(fields.iter());
            let members =
                members.map(|(member, field)| import_array(&masked(member, array)?, &field.ty));
            return Ok(struct_array(members.collect::<Result<_>>()?, array.nulls().cloned()));
        }
        (DataType::List(_), _) => {
            spanned(array.as_list::<i32>().offsets(), array.as_list::<i32>().values())?
        }
        (DataType::LargeList(_), _) => {
            spanned(array.as_list::<i64>().offsets(), array.as_list::<i64>().values())?
        }
        (DataType::Map(..), _) => spanned(array.as_map().offsets(), array.as_map().entries())?,
        (DataType::FixedSizeList(_, size), _) => {
            let ends = (0..=array.len()).map(|row| row * size.as_usize());
            (narrow_offsets(ends)?, array.as_fixed_size_list().values().clone())
        }
        (DataType::ListView(_), _) => gathered(array.as_list_view::<i32>())?,
        (DataType::LargeListView(_), _) => gathered(array.as_list_view::<i64>())?,
        _ => return Err(mismatch(array, ty)),
    };
    let element = match ty {
        Type::Map(key, value) => &Type::entry(key, value),
        list => list.element().ok_or_else(|| mismatch(array, ty))?,
    };
    Ok(list_array(offsets, import_array(&elements, element)?, array.nulls().cloned()))
}

/// `member` with a NULL wherever `structs` has one. What lay there need not be a valid value.
fn masked(member: &ArrayRef, structs: &ArrayRef) -> Result<ArrayRef> {
    // Runs and unions have no validity bitmap of their own.
    let is_indirect =
        matches!(member.data_type(), DataType::RunEndEncoded(..) | DataType::Union(..));
    if is_indirect || structs.null_count() == 0 {
        return Ok(member.clone());
    }
    Ok(nullif(member.as_ref(), &is_null(structs.as_ref())?)?)
}

fn look_up(array: &dyn Array, ty: &Type) -> Result<ArrayRef> {
    let dictionary = array.as_any_dictionary();
    let keys = dictionary.keys();
    let values = dictionary.values();
    if values.is_empty() {
        return Ok(new_null_array(&ty.storage(), keys.len()));
    }
    // Views into a small dictionary copy no text. Otherwise only the values in use are converted,
    // so that neither the size of the dictionary nor a misfit that no row uses matters.
    if matches!(ty, Type::Varchar | Type::Blob) && values.len() <= keys.len() {
        return Ok(take(&import_array(values, ty)?, keys, None)?);
    }
    if ty.is_nested() {
        // The bytes of an array in a foreign layout are not told by the row, so this goes by the
        // mean.
        room::check(keys.len() * (values.get_buffer_memory_size() / values.len()))?;
    }
    import_array(&take(values, keys, None)?, ty)
}

fn expand_runs<R: RunEndIndexType>(array: &dyn Array, ty: &Type) -> Result<ArrayRef> {
    if array.is_empty() {
        return Ok(new_null_array(&ty.storage(), 0));
    }
    let runs = array.as_run::<R>();
    let values = import_array(&runs.values_slice(), ty)?;
    let mut bytes = array.len() * size_of::<u64>();
    if ty.is_nested() {
        let mut start = 0;
        for (run, end) in runs.run_ends().sliced_values().enumerate() {
            bytes += (end.as_usize() - start) * bytes_in(&values, run..run + 1);
            start = end.as_usize();
        }
    }
    room::check(bytes)?;
    let mut run_of_row = Vec::with_capacity(array.len());
    for (run, end) in runs.run_ends().sliced_values().enumerate() {
        run_of_row.resize(end.as_usize(), run as u64);
    }
    Ok(take(&values, &UInt64Array::from(run_of_row), None)?)
}

/// The offsets and the elements of lists.
type ListParts = (OffsetBuffer<i32>, ArrayRef);

fn narrow_offsets(offsets: impl Iterator<Item = usize>) -> Result<OffsetBuffer<i32>> {
    let narrow = |at| i32::try_from(at).map_err(|_| ArrowError::OffsetOverflowError(at));
    Ok(OffsetBuffer::new(offsets.map(narrow).collect::<Result<Vec<_>, _>>()?.into()))
}

/// Cuts `elements` to those that `offsets` span, so a slice costs only its own length.
fn spanned<O: OffsetSizeTrait>(offsets: &[O], elements: &dyn Array) -> Result<ListParts> {
    let first = offsets[0].as_usize();
    let last = offsets[offsets.len() - 1].as_usize();
    let offsets = narrow_offsets(offsets.iter().map(|offset| offset.as_usize() - first))?;
    Ok((offsets, elements.slice(first, last - first)))
}

/// Copies out the elements of list views, which may overlap and be in any order.
fn gathered<O: OffsetSizeTrait>(lists: &GenericListViewArray<O>) -> Result<ListParts> {
    let range = |row: usize| -> Range<usize> {
        let start = lists.value_offset(row).as_usize();
        let length = if lists.is_valid(row) { lists.value_size(row).as_usize() } else { 0 };
        start..start + length
    };
    let ends = (0..lists.len()).scan(0, |end, row| {
        *end += range(row).len();
        Some(*end)
    });
    let offsets = narrow_offsets(std::iter::once(0).chain(ends))?;
    room::check(offsets.last() as usize * size_of::<u64>())?;
    let indices = UInt64Array::from_iter_values((0..lists.len()).flat_map(range).map(|i| i as u64));
    Ok((offsets, take(lists.values(), &indices, None)?))
}

/// The columns of a table with this schema.
pub(crate) fn import_fields(schema: &datatypes::Schema) -> Result<Vec<Field>> {
    if schema.fields().len() > MAX_COLUMNS {
        return Err(Error::limit("a table can have at most 50,000 columns"));
    }
    schema.fields().iter().map(|field| Ok(Field::new(field.name(), import_type(field)?))).collect()
}
