//! The batches of a result as tuples of Python values. A value crosses intact or not at all.
//!
//! Each column gets a function from a row number to a value, so what a NULL hides is never looked at.

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, RecordBatch};
use arrow::datatypes::*;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyTuple};
use sipql::{ErrorKind, Value};

use crate::error::{Failure, Result};
use crate::temporal::{self, NANOS_PER_DAY, NANOS_PER_MICRO, cannot_hold};

/// The key of field metadata that tells apart SQL types with the same Arrow type.
const TYPE_KEY: &str = "sipql:type";

type Object<'py> = Bound<'py, PyAny>;
type Cells<'a, 'py> = Box<dyn Fn(usize) -> Result<Object<'py>> + 'a>;

pub fn append_rows(rows: &Bound<'_, PyList>, batch: &RecordBatch) -> Result<()> {
    for_each_row(rows.py(), batch, |row| Ok(rows.append(row)?))
}

pub fn for_each_row<'py>(
    py: Python<'py>,
    batch: &RecordBatch,
    mut take: impl FnMut(Bound<'py, PyTuple>) -> Result<()>,
) -> Result<()> {
    let fields = batch.schema_ref().fields();
    let columns = all_cells(py, fields.iter().zip(batch.columns()))?;
    let mut values = Vec::with_capacity(columns.len());
    for row in 0..batch.num_rows() {
        for (cells, field) in columns.iter().zip(fields) {
            let within = |error: Failure| error.within(&format!("column `{}`", field.name()));
            values.push(cells(row).map_err(within)?);
        }
        take(PyTuple::new(py, values.drain(..))?)?;
    }
    Ok(())
}

pub fn object_of<'py>(py: Python<'py>, value: &Value) -> Result<Object<'py>> {
    // An array has no field of its own, but the items of a list do.
    let list = Value::list([value.clone()])?.to_arrow()?;
    let (field, _, items, _) = list.as_list::<i32>().clone().into_parts();
    cells(py, &field, &items)?(0)
}

fn all_cells<'a, 'py: 'a>(
    py: Python<'py>,
    columns: impl Iterator<Item = (&'a FieldRef, &'a ArrayRef)>,
) -> Result<Vec<Cells<'a, 'py>>> {
    columns.map(|(field, array)| cells(py, field, array)).collect()
}

fn cells<'a, 'py: 'a>(
    py: Python<'py>,
    field: &'a Field,
    array: &'a ArrayRef,
) -> Result<Cells<'a, 'py>> {
    let values = match array.data_type() {
        DataType::List(_) | DataType::Map(..) | DataType::Struct(_) | DataType::Union(..) => {
            nested(py, field, array)?
        }
        _ => scalars(py, field, array)?,
    };
    Ok(match array.nulls() {
        Some(nulls) => Box::new(move |row| match nulls.is_null(row) {
            true => Ok(py.None().into_bound(py)),
            false => values(row),
        }),
        None => values,
    })
}

fn scalars<'a, 'py: 'a>(
    py: Python<'py>,
    field: &'a Field,
    array: &'a ArrayRef,
) -> Result<Cells<'a, 'py>> {
    let micros = |count: i64| i128::from(count) * NANOS_PER_MICRO;
    Ok(match array.data_type() {
        DataType::Null => Box::new(move |_| Ok(py.None().into_bound(py))),
        DataType::Boolean => Box::new(move |row| object(py, array.as_boolean().value(row))),
        DataType::Int8 => each::<Int8Type>(array, move |n| object(py, n)),
        DataType::Int16 => each::<Int16Type>(array, move |n| object(py, n)),
        DataType::Int32 => each::<Int32Type>(array, move |n| object(py, n)),
        DataType::Int64 => each::<Int64Type>(array, move |n| object(py, n)),
        DataType::UInt8 => each::<UInt8Type>(array, move |n| object(py, n)),
        DataType::UInt16 => each::<UInt16Type>(array, move |n| object(py, n)),
        DataType::UInt32 => each::<UInt32Type>(array, move |n| object(py, n)),
        DataType::UInt64 => each::<UInt64Type>(array, move |n| object(py, n)),
        DataType::Float32 => each::<Float32Type>(array, move |x| object(py, x)),
        DataType::Float64 => each::<Float64Type>(array, move |x| object(py, x)),
        DataType::Decimal128(..) if is_marked(field, "HUGEINT") => {
            each::<Decimal128Type>(array, move |n| object(py, n))
        }
        DataType::Decimal128(_, scale) => decimals::<Decimal128Type>(py, array, *scale)?,
        DataType::Decimal256(_, scale) => decimals::<Decimal256Type>(py, array, *scale)?,
        DataType::Utf8View => Box::new(move |row| object(py, array.as_string_view().value(row))),
        DataType::BinaryView => Box::new(move |row| object(py, array.as_binary_view().value(row))),
        // No other type of a result is stored so.
        DataType::FixedSizeBinary(16) => {
            let uuid = py.import("uuid")?.getattr("UUID")?;
            Box::new(move |row| {
                let bytes = PyBytes::new(py, array.as_fixed_size_binary().value(row));
                Ok(uuid.call1((py.None(), bytes))?)
            })
        }
        DataType::Date32 => {
            let epoch = temporal::epoch_date(py)?;
            each::<Date32Type>(array, move |days| {
                temporal::after(&epoch, i128::from(days) * NANOS_PER_DAY, None)
            })
        }
        DataType::Time64(TimeUnit::Microsecond) => {
            each::<Time64MicrosecondType>(array, move |count| temporal::time(py, micros(count)))
        }
        DataType::Time64(TimeUnit::Nanosecond) => {
            each::<Time64NanosecondType>(array, move |nanos| temporal::time(py, nanos.into()))
        }
        DataType::Timestamp(unit @ (TimeUnit::Microsecond | TimeUnit::Nanosecond), zone) => {
            let epoch = temporal::epoch(py, zone.is_some())?;
            let zone = zone.as_deref().map(|name| temporal::zone(py, name)).transpose()?;
            let moment = move |nanos| temporal::after(&epoch, nanos, zone.as_ref());
            match unit {
                TimeUnit::Nanosecond => {
                    each::<TimestampNanosecondType>(array, move |nanos| moment(nanos.into()))
                }
                _ => each::<TimestampMicrosecondType>(array, move |count| moment(micros(count))),
            }
        }
        DataType::Duration(TimeUnit::Nanosecond) => {
            each::<DurationNanosecondType>(array, move |n| temporal::timedelta(py, n.into()))
        }
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            each::<IntervalMonthDayNanoType>(array, move |span| {
                let nanos = i128::from(span.days) * NANOS_PER_DAY + i128::from(span.nanoseconds);
                match span.months {
                    0 => temporal::timedelta(py, nanos),
                    _ => Err(cannot_hold("an interval of months, which have no fixed length")),
                }
            })
        }
        other => return Err(unknown(other)),
    })
}

fn nested<'a, 'py: 'a>(
    py: Python<'py>,
    field: &'a Field,
    array: &'a ArrayRef,
) -> Result<Cells<'a, 'py>> {
    let list = move |cells: &Cells<'a, 'py>, offsets: &[i32], row: usize| {
        let places = offsets[row] as usize..offsets[row + 1] as usize;
        object(py, places.map(cells).collect::<Result<Vec<_>>>()?)
    };
    Ok(match array.data_type() {
        DataType::List(item) => {
            let lists = array.as_list::<i32>();
            let items = cells(py, item, lists.values())?;
            Box::new(move |row| list(&items, lists.value_offsets(), row))
        }
        DataType::Struct(fields) => {
            let members = all_cells(py, fields.iter().zip(array.as_struct().columns()))?;
            let is_nameless = is_marked(field, "ROW");
            Box::new(move |row| {
                let values = members.iter().map(|cells| cells(row)).collect::<Result<Vec<_>>>()?;
                if is_nameless {
                    return Ok(PyTuple::new(py, values)?.into_any());
                }
                let dict = PyDict::new(py);
                let mut pairs = fields.iter().zip(values);
                pairs.try_for_each(|(field, value)| dict.set_item(field.name(), value))?;
                Ok(dict.into_any())
            })
        }
        DataType::Map(..) => {
            let maps = array.as_map();
            let fields = maps.entries().fields();
            let offsets = maps.value_offsets();
            let keys = cells(py, &fields[0], maps.keys())?;
            let values = cells(py, &fields[1], maps.values())?;
            let is_hashable = !maps.key_type().is_nested();
            Box::new(move |row| {
                let dict = PyDict::new(py);
                if !is_hashable {
                    dict.set_item("key", list(&keys, offsets, row)?)?;
                    dict.set_item("value", list(&values, offsets, row)?)?;
                    return Ok(dict.into_any());
                }
                let places = offsets[row] as usize..offsets[row + 1] as usize;
                for place in places.clone() {
                    dict.set_item(keys(place)?, values(place)?)?;
                }
                match dict.len() == places.len() {
                    true => Ok(dict.into_any()),
                    false => Err(cannot_hold("a map with two keys that it takes to be equal")),
                }
            })
        }
        DataType::Union(variants, _) => {
            let unions = array.as_union();
            let members = all_cells(py, variants.iter().map(|(id, of)| (of, unions.child(id))))?;
            // The engine numbers the members from zero.
            Box::new(move |row| members[unions.type_id(row) as usize](unions.value_offset(row)))
        }
        other => return Err(unknown(other)),
    })
}

fn each<'a, 'py, T: ArrowPrimitiveType>(
    array: &'a ArrayRef,
    convert: impl Fn(T::Native) -> Result<Object<'py>> + 'a,
) -> Cells<'a, 'py> {
    let values = array.as_primitive::<T>().values();
    Box::new(move |row| convert(values[row]))
}

/// From text, which unlike arithmetic is not rounded to the precision of Python's context.
fn decimals<'a, 'py: 'a, T: ArrowPrimitiveType<Native: std::fmt::Display>>(
    py: Python<'py>,
    array: &'a ArrayRef,
    scale: i8,
) -> Result<Cells<'a, 'py>> {
    let decimal = py.import("decimal")?.getattr("Decimal")?;
    let exponent = -i16::from(scale);
    Ok(each::<T>(array, move |digits| Ok(decimal.call1((format!("{digits}E{exponent}"),))?)))
}

fn object<'py>(py: Python<'py>, value: impl IntoPyObject<'py>) -> Result<Object<'py>> {
    Ok(value.into_bound_py_any(py)?)
}

fn is_marked(field: &Field, mark: &str) -> bool {
    field.metadata().get(TYPE_KEY).is_some_and(|found| found == mark)
}

fn unknown(data_type: &DataType) -> Failure {
    Failure::new(ErrorKind::Unsupported, format!("the Arrow type {data_type} has no Python value"))
}
