//! The casts that change no value: those to a type that has room for more.

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::datatypes::{Decimal128Type, Int64Type};

use super::{OnFailure, cast};
use crate::data::{Field, Foreign, Type, list_parts, same_name};
use crate::functions::Environment;
use crate::functions::coercion::common_type;
use crate::{Error, Result};

/// Whether the values of `from` mean the same, and keep their order, as values of `to`.
pub(crate) fn widens(from: &Type, to: &Type) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Type::Null, _) => true,
        (Type::Date, Type::Timestamp | Type::Foreign(Foreign::TimestampNs)) => true,
        (micros, Type::Foreign(nanos)) => Foreign::in_nanos(micros).as_ref() == Some(nanos),
        (Type::List(from), Type::List(to)) => widens(from, to),
        (Type::Map(key, value), Type::Map(to_key, to_value)) => {
            widens(key, to_key) && widens(value, to_value)
        }
        (Type::Struct(own), Type::Struct(others)) => own.iter().all(|field| {
            let other = others.iter().find(|other| same_name(&other.name, &field.name));
            other.is_some_and(|other| widens(&field.ty, &other.ty))
        }),
        _ if from.is_numeric() && to.is_numeric() => {
            *to == Type::Double || common_type(from, to).as_ref() == Some(to)
        }
        _ => false,
    }
}

/// A cast that fails rather than round a whole number. Nothing but NULLs will do as any type.
pub(crate) fn widen(
    values: &ArrayRef,
    from: &Type,
    to: &Type,
    environment: &Environment,
) -> Result<ArrayRef> {
    if from == to {
        return Ok(values.clone());
    }
    if values.logical_null_count() == values.len() {
        return Ok(new_null_array(&to.storage(), values.len()));
    }
    match rounded_integer(values, from, to) {
        Some(integer) => Err(Error::value(format!("{integer} would be rounded as {to}"))),
        None => cast(values, from, to, OnFailure::Error, environment),
    }
}

/// A whole number, at any depth of `values`, that a cast `from` their type `to` another would
/// round.
pub(crate) fn rounded_integer(values: &dyn Array, from: &Type, to: &Type) -> Option<i128> {
    match (from, to) {
        _ if from == to => None,
        (Type::List(from), Type::List(to)) => {
            rounded_integer(&list_parts(values.as_list()).1, from, to)
        }
        (Type::Map(key, value), Type::Map(to_key, to_value)) => rounded_integer(
            values,
            &Type::list(Type::entry(key, value)),
            &Type::list(Type::entry(to_key, to_value)),
        ),
        (Type::Struct(own), Type::Struct(others)) => {
            own.iter().enumerate().find_map(|(place, Field { name, ty })| {
                let named = others.iter().find(|other| same_name(&other.name, name));
                let other = named.filter(|_| !name.is_empty()).or(others.get(place))?;
                rounded_integer(values.as_struct().column(place), ty, &other.ty)
            })
        }
        _ if to.is_float() && matches!(from.as_decimal(), Some((_, 0))) => {
            let is_rounded = |&integer: &i128| match to {
                Type::Float => integer as f32 as i128 != integer,
                _ => integer as f64 as i128 != integer,
            };
            match values.as_primitive_opt::<Int64Type>() {
                Some(narrow) => narrow.iter().flatten().map(i128::from).find(is_rounded),
                None => values.as_primitive::<Decimal128Type>().iter().flatten().find(is_rounded),
            }
        }
        _ => None,
    }
}
