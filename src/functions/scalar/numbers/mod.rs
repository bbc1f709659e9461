//! Functions of numbers, and what they share: range checks and the wording of an overflow.
//!
//! `arithmetic` has the operators, `rounding` has `round` and its kin, `integers` has bits and
//! divisors, and `math` has powers, logarithms and angles.

mod arithmetic;
mod integers;
mod math;
mod rounding;
#[cfg(test)]
mod tests;

use arrow::array::ArrayRef;

use super::Scalars;
use super::operands::{number_type, uniform};
use crate::data::{Physical, Type, Vector};
use crate::functions::coercion::Operand;
use crate::functions::{Call, Signature, cast};
use crate::{Error, Result};

pub(super) fn register(functions: &mut Scalars) {
    arithmetic::register(functions);
    integers::register(functions);
    math::register(functions);
    rounding::register(functions);
}

/// One number of any type, and a result of the same.
fn same_number(operands: &[Operand]) -> Result<Option<Signature>> {
    let ty = match operands {
        [operand] if operand.ty.is_numeric() => Some(operand.ty.clone()),
        _ => number_type(operands),
    };
    Ok(ty.map(|ty| uniform(1, ty)))
}

/// Reads an integer or decimal argument of either width by row.
fn exact_reader<'a>(call: &Call<'a>, index: usize) -> impl Fn(usize) -> i128 + use<'a> {
    enum Reader<Narrow, Wide> {
        Narrow(Narrow),
        Wide(Wide),
    }
    let reader = match call.types[index].physical() {
        Physical::I128 => Reader::Wide(call.reader::<i128>(index)),
        _ => Reader::Narrow(call.reader::<i64>(index)),
    };
    move |row| match &reader {
        Reader::Narrow(narrow) => narrow(row).into(),
        Reader::Wide(wide) => wide(row),
    }
}

/// Computes integers or decimals. `None`, or a value outside the result type, is an overflow.
fn map_exact(
    call: &Call,
    name: &str,
    compute: impl Fn(usize) -> Result<Option<i128>>,
) -> Result<ArrayRef> {
    let (min, max) = call.returns.exact_range().unwrap_or_default();
    let checked = |row| {
        let value = compute(row)?.filter(|value| (min..=max).contains(value));
        value.ok_or_else(|| overflow(call, name, row))
    };
    match call.returns.physical() {
        Physical::I128 => call.map_rows(checked),
        _ => call.map_rows(|row| checked(row).map(|value| value as i64)),
    }
}

fn overflow(call: &Call, name: &str, row: usize) -> Error {
    let message = format!("overflow: {} does not fit in {}", shown(call, name, row), call.returns);
    Error::value(message).with_hint("cast an operand to a wider type".to_owned())
}

/// The call with its values at `row`, as in `127 + 1` or `abs(-128)`.
fn shown(call: &Call, name: &str, row: usize) -> String {
    let format = |(arg, ty): (&Vector, &Type)| {
        let mut text = String::new();
        cast::format(&arg.array, ty, arg.index(row), call.environment, &mut text);
        text
    };
    let values: Vec<String> = call.args.iter().zip(call.types).map(format).collect();
    match &values[..] {
        [a, b] if !name.starts_with(char::is_alphabetic) => format!("{a} {name} {b}"),
        values => format!("{name}({})", values.join(", ")),
    }
}
