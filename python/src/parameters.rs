//! Python values as the values of `$name` and `?`. None is ever read as SQL, and none is rounded.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Field, IntervalMonthDayNano, i256,
};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::*;
use sipql::{ErrorKind, Value};

use crate::error::{Failure, Result};
use crate::temporal::{self, NANOS_PER_DAY, NANOS_PER_MICRO, nanos_in};

/// It also ends a list that holds itself.
const MOST_LEVELS: usize = 100;

/// The values that a call was given.
#[derive(Clone, Default)]
pub struct Parameters {
    /// By name. That of the first `?` is `1`.
    pub values: Vec<(String, Value)>,
    are_positional: bool,
}

impl Parameters {
    /// `given` is a mapping for each `$name`, or a sequence for each `?`.
    pub fn of(given: Option<&Bound<'_, PyAny>>) -> Result<Self> {
        let Some(given) = given else { return Ok(Self::default()) };
        if let Ok(mapping) = given.cast::<PyMapping>() {
            return Self::named(mapping);
        }
        let is_text = given.is_instance_of::<PyString>() || given.is_instance_of::<PyBytes>();
        if is_text || !given.hasattr("__getitem__")? || given.len().is_err() {
            let type_name = given.get_type().name()?;
            let message = format!("parameters are a sequence or a mapping, not `{type_name}`");
            return Err(PyTypeError::new_err(message).into());
        }
        let mut values = Vec::new();
        for (object, number) in given.try_iter()?.zip(1_usize..) {
            let name = number.to_string();
            let value = parameter_value(&name, &object?)?;
            values.push((name, value));
        }
        Ok(Self { values, are_positional: true })
    }

    fn named(mapping: &Bound<'_, PyMapping>) -> Result<Self> {
        let mut values = Vec::new();
        let mut seen = HashSet::new();
        for item in mapping.items()? {
            let (name, object): (String, Bound<'_, PyAny>) = item.extract()?;
            if !seen.insert(name.to_ascii_lowercase()) {
                let message =
                    format!("the parameter `${name}` is given twice, since names ignore case");
                return Err(Failure::new(ErrorKind::Name, message));
            }
            let value = parameter_value(&name, &object)?;
            values.push((name, value));
        }
        Ok(Self { values, are_positional: false })
    }

    /// Fails if a sequence has more values than the SQL, which has these `names`, has places for.
    pub fn check_used<'a>(&self, names: impl Iterator<Item = &'a str>) -> Result<()> {
        let places = names.filter_map(|name| name.parse().ok()).max().unwrap_or(0_usize);
        let given = self.values.len();
        if self.are_positional && given > places {
            let message = format!("too many parameters: the SQL takes {places}, not {given}");
            return Err(Failure::new(ErrorKind::Name, message));
        }
        Ok(())
    }
}

pub fn parameter_value(name: &str, object: &Bound<'_, PyAny>) -> Result<Value> {
    value_of(object, 0).map_err(|error| error.within(&format!("the parameter `${name}`")))
}

/// `level` is how deep within other values `object` lies.
pub fn value_of(object: &Bound<'_, PyAny>, level: usize) -> Result<Value> {
    let py = object.py();
    let is_a = |module: &str, class: &str| object.is_instance(&py.import(module)?.getattr(class)?);
    Ok(if level > MOST_LEVELS {
        let message = format!("a value can have at most {MOST_LEVELS} levels of nesting");
        return Err(Failure::new(ErrorKind::Limit, message));
    } else if object.is_none() || object.get_type().name()? == "NAType" {
        Value::null()
    } else if let Ok(truth) = object.cast::<PyBool>() {
        truth.is_true().into()
    } else if object.is_instance_of::<PyInt>() {
        integer(object)?
    } else if let Ok(number) = object.cast::<PyFloat>() {
        number.value().into()
    } else if let Ok(text) = object.cast::<PyString>() {
        let broken = |_| Failure::new(ErrorKind::Value, "the text has a lone surrogate");
        text.to_str().map_err(broken)?.into()
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        bytes.as_bytes().into()
    } else if object.is_instance_of::<PyByteArray>() || object.is_instance_of::<PyMemoryView>() {
        value_of(&py.get_type::<PyBytes>().call1((object,))?, level)?
    } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        list(object, level)?
    } else if object.is_instance_of::<PyDateTime>() {
        timestamp(object)?
    } else if object.is_instance_of::<PyDate>() {
        let days = nanos_in(&object.sub(temporal::epoch_date(py)?)?)? / NANOS_PER_DAY;
        only(Date32Array::from(vec![days as i32]))?
    } else if object.is_instance_of::<PyTime>() {
        time(object)?
    } else if object.is_instance_of::<PyDelta>() {
        interval(nanos_in(object)?)?
    } else if let Ok(mapping) = object.cast::<PyMapping>() {
        struct_or_map(mapping, level)?
    } else if is_a("decimal", "Decimal")? {
        decimal(object)?
    } else if is_a("uuid", "UUID")? {
        Value::from(object.str()?.to_str()?).cast("UUID")?
    } else if is_a("os", "PathLike")? {
        value_of(&py.import("os")?.call_method1("fsdecode", (object,))?, level)?
    } else if let Some(plain) = from_numpy(object)? {
        value_of(&plain, level + 1)?
    } else {
        let message = format!("`{}` has no SQL type", object.get_type().name()?);
        return Err(Failure::new(ErrorKind::Type, message));
    })
}

/// Numbers and text, or an array of them. Dates are left out, since `tolist` makes some integers.
fn from_numpy<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let Some(dtype) = object.getattr_opt("dtype")? else { return Ok(None) };
    let Some(kind) = dtype.getattr_opt("kind")? else { return Ok(None) };
    if !matches!(kind.extract(), Ok("b" | "i" | "u" | "f" | "U")) || !object.hasattr("tolist")? {
        return Ok(None);
    }
    // A long double stays what it is.
    Ok(Some(object.call_method0("tolist")?).filter(|plain| !plain.get_type().is(object.get_type())))
}

fn only(array: impl Array + 'static) -> Result<Value> {
    Ok(Value::from_arrow(&(Arc::new(array) as ArrayRef))?)
}

fn integer(number: &Bound<'_, PyAny>) -> Result<Value> {
    match (number.extract::<i64>(), number.extract::<i128>()) {
        (Ok(small), _) => Ok(small.into()),
        (_, Ok(large)) if large.unsigned_abs().ilog10() < DECIMAL128_MAX_PRECISION.into() => {
            Ok(Value::number(&large.to_string())?)
        }
        _ => decimal(&number.py().import("decimal")?.call_method1("Decimal", (number,))?),
    }
}

fn decimal(number: &Bound<'_, PyAny>) -> Result<Value> {
    if !number.call_method0("is_finite")?.is_truthy()? {
        return Ok(number.extract::<f64>()?.into());
    }
    let (sign, digits, exponent): (u8, Vec<u8>, i64) =
        number.call_method0("as_tuple")?.extract()?;
    let zeros = exponent.max(0);
    let scale = (-exponent).max(0);
    let precision = u8::try_from((digits.len() as i64 + zeros).max(scale)).unwrap_or(u8::MAX);
    if precision > DECIMAL256_MAX_PRECISION {
        let message = format!("a number can have at most {DECIMAL256_MAX_PRECISION} digits");
        return Err(Failure::hinted(ErrorKind::Value, message, "give it as a float or as text"));
    }
    let digits = digits.into_iter().chain(std::iter::repeat_n(0, zeros as usize));
    let size =
        digits.fold(i256::ZERO, |n, digit| n * i256::from(10) + i256::from(i32::from(digit)));
    let unscaled = Decimal256Array::from(vec![if sign == 0 { size } else { -size }]);
    only(unscaled.with_precision_and_scale(precision, scale as i8)?)
}

fn timestamp(moment: &Bound<'_, PyAny>) -> Result<Value> {
    // The NaT of pandas is a datetime.
    if moment.ne(moment)? {
        return Ok(Value::null());
    }
    let zone = (!moment.call_method0("utcoffset")?.is_none()).then_some("UTC");
    let nanos = nanos_in(&moment.sub(temporal::epoch(moment.py(), zone.is_some())?)?)?;
    if nanos % NANOS_PER_MICRO != 0 {
        return only(TimestampNanosecondArray::from(vec![nanos as i64]).with_timezone_opt(zone));
    }
    let micros = (nanos / NANOS_PER_MICRO) as i64;
    only(TimestampMicrosecondArray::from(vec![micros]).with_timezone_opt(zone))
}

fn time(time: &Bound<'_, PyAny>) -> Result<Value> {
    if !time.getattr("tzinfo")?.is_none() {
        return Err(Failure::new(ErrorKind::Unsupported, "a time with a zone is not supported"));
    }
    let micros = temporal::nanos_since_midnight(time)? / NANOS_PER_MICRO;
    only(Time64MicrosecondArray::from(vec![micros as i64]))
}

fn interval(nanos: i128) -> Result<Value> {
    let days = (nanos / NANOS_PER_DAY) as i32;
    let rest = (nanos % NANOS_PER_DAY) as i64;
    let fine =
        only(IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano::new(0, days, rest)]))?;
    Ok(if nanos % NANOS_PER_MICRO == 0 { fine.cast("INTERVAL")? } else { fine })
}

fn list(items: &Bound<'_, PyAny>, level: usize) -> Result<Value> {
    let values = items.try_iter()?.map(|item| value_of(&item?, level + 1));
    Ok(Value::list(values.collect::<Result<Vec<_>>>()?)?)
}

/// A struct if it has keys and they are all text.
fn struct_or_map(mapping: &Bound<'_, PyMapping>, level: usize) -> Result<Value> {
    let keys = mapping.keys()?;
    let values = mapping.values()?;
    if let Some(names) = keys.extract::<Vec<String>>().ok().filter(|names| !names.is_empty()) {
        let values = values.iter().map(|value| value_of(&value, level + 1));
        return Ok(Value::record(names.into_iter().zip(values.collect::<Result<Vec<_>>>()?))?);
    }
    if keys.iter().any(|key| key.is_none()) {
        return Err(Failure::new(ErrorKind::Value, "the key of a map cannot be None"));
    }
    let column = |name: &str, items: &Bound<'_, PyList>| {
        let list = list(items, level)?.to_arrow()?;
        let (field, _, items, _) = list.as_list::<i32>().clone().into_parts();
        let field = field.as_ref().clone().with_name(name).with_nullable(name != "key");
        Ok::<_, Failure>((Arc::new(field), items))
    };
    let (fields, columns): (Vec<_>, _) =
        [column("key", &keys)?, column("value", &values)?].into_iter().unzip();
    let entries = StructArray::try_new(fields.into(), columns, None)?;
    let entry = Field::new("entries", DataType::Struct(entries.fields().clone()), false);
    let offsets = OffsetBuffer::from_lengths([entries.len()]);
    only(MapArray::try_new(entry.into(), offsets, entries, None, false)?)
}
