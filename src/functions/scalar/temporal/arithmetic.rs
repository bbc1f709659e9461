//! The arithmetic operators over dates, times and intervals.

use arrow::array::ArrayRef;

use super::difference::elapsed;
use super::{Scalars, TIMESTAMPS, add_to, checked, checked2, out_of_range, shown, zone_of};
use crate::data::Type::{self, BigInt, Date, Double, Integer, Time, Timestamp};
use crate::data::{Foreign, Interval, MICROS_PER_DAY};
use crate::functions::calendar::{add_interval, is_finite_date, timestamp_at};
use crate::functions::coercion::Operand;
use crate::functions::scalar::operands::own_types;
use crate::functions::{Call, Kernel, Signature};
use crate::{Error, Result};

const INTERVAL: Type = Type::Interval;

/// The types that an interval moves, each with the type of the result.
const MOVABLE: [(Type, Type); 4] = [
    (Date, Timestamp),
    (Timestamp, Timestamp),
    (Type::TimestampTz, Type::TimestampTz),
    (Time, Time),
];

pub(super) fn register(functions: &mut Scalars) {
    let later: Kernel = |call| shift(call, "+", Some);
    functions
        .extend("+")
        .form([Date, Integer], Date, |call| checked2(call, "+", add_days))
        .form([Integer, Date], Date, |call| checked2(call, "+", |days, date| add_days(date, days)))
        .form([Date, Time], Timestamp, |call| checked2(call, "+", timestamp_at))
        .form([Time, Date], Timestamp, |call| checked2(call, "+", |t, date| timestamp_at(date, t)))
        .form([INTERVAL, INTERVAL], INTERVAL, |call| checked2(call, "+", Interval::checked_add));
    functions
        .extend("-")
        .form([Date, Integer], Date, |call| checked2(call, "-", |d, days: i64| add_days(d, -days)))
        .form([Date, Date], BigInt, |call| call.map2(|a: i64, b: i64| a - b))
        .form([INTERVAL, INTERVAL], INTERVAL, |call| {
            checked2(call, "-", |a: Interval, b: Interval| a.checked_add(b.checked_neg()?))
        })
        .form([INTERVAL], INTERVAL, |call| {
            let interval = call.reader::<Interval>(0);
            checked(call, "-", |row| interval(row).checked_neg())
        });
    for ty in TIMESTAMPS {
        functions.extend("-").form([ty.clone(), ty], INTERVAL, |call| {
            checked2(call, "-", |end, start| elapsed(start, end, zone_of(call, 0)))
        });
    }
    functions
        .add("date_add", "A date or time moved by an interval, or a date by a number of days.")
        .form([Date, Integer], Date, |call| checked2(call, "+", add_days));
    for (ty, result) in MOVABLE {
        let parameters = [ty.clone(), INTERVAL];
        functions.extend("date_add").form(parameters.clone(), result.clone(), later);
        let plus = functions.extend("+").form(parameters.clone(), result.clone(), later);
        plus.form([INTERVAL, ty], result.clone(), later);
        functions
            .extend("-")
            .form(parameters, result, |call| shift(call, "-", Interval::checked_neg));
    }
    functions
        .extend("*")
        .form([INTERVAL, BigInt], INTERVAL, |call| checked2(call, "*", Interval::checked_mul))
        .form([BigInt, INTERVAL], INTERVAL, |call| {
            checked2(call, "*", |factor, interval: Interval| interval.checked_mul(factor))
        })
        .form([INTERVAL, Double], INTERVAL, |call| checked2(call, "*", times))
        .form([Double, INTERVAL], INTERVAL, |call| checked2(call, "*", |f, i| times(i, f)));
    functions.extend("/").form([INTERVAL, Double], INTERVAL, divide);
    register_nanoseconds(functions);
}

/// These forms are generic so that no other type is cast to TIMESTAMP_NS to reach them.
fn register_nanoseconds(functions: &mut Scalars) {
    const SHOWN: &str = "(TIMESTAMP_NS, INTERVAL) -> TIMESTAMP_NS";
    let later: Kernel = |call| shift_nanos(call, "+", Some);
    functions.extend("date_add").generic(SHOWN, nanos_signature::<0>, later);
    functions.extend("+").generic(SHOWN, nanos_signature::<0>, later).generic(
        "(INTERVAL, TIMESTAMP_NS) -> TIMESTAMP_NS",
        nanos_signature::<1>,
        later,
    );
    functions
        .extend("-")
        .generic(SHOWN, nanos_signature::<0>, |call| shift_nanos(call, "-", Interval::checked_neg));
}

/// A TIMESTAMP_NS at position `VALUE`, and an interval at the other.
fn nanos_signature<const VALUE: usize>(operands: &[Operand]) -> Result<Option<Signature>> {
    let nanos = Type::Foreign(Foreign::TimestampNs);
    let fits =
        operands.len() == 2 && operands[VALUE].ty == nanos && operands[1 - VALUE].ty == INTERVAL;
    Ok(fits.then(|| Signature::new(own_types(operands), nanos)))
}

/// As [`shift`]. An interval has whole microseconds, so the nanoseconds within one stay the same.
fn shift_nanos(
    call: &Call,
    symbol: &str,
    directed: impl Fn(Interval) -> Option<Interval>,
) -> Result<ArrayRef> {
    const NANOS_PER_MICRO: i128 = 1_000;
    let value_index = if call.types[0] == INTERVAL { 1 } else { 0 };
    let nanos = call.reader::<i128>(value_index);
    let interval = call.reader::<Interval>(1 - value_index);
    checked(call, symbol, |row| {
        let micros = nanos(row).div_euclid(NANOS_PER_MICRO).try_into().ok()?;
        let moved = add_interval(micros, directed(interval(row))?)?;
        Some(i128::from(moved) * NANOS_PER_MICRO + nanos(row).rem_euclid(NANOS_PER_MICRO))
    })
}

fn add_days(date: i64, days: i64) -> Option<i64> {
    if !is_finite_date(date) {
        return Some(date);
    }
    Some(date + days).filter(|&moved| is_finite_date(moved))
}

/// Moves a date or time by an interval, whichever operand is which. `directed` negates the interval
/// for a subtraction. A time of day wraps around.
fn shift(
    call: &Call,
    symbol: &str,
    directed: impl Fn(Interval) -> Option<Interval>,
) -> Result<ArrayRef> {
    let value_index = if call.types[0] == INTERVAL { 1 } else { 0 };
    let value = call.reader::<i64>(value_index);
    let interval = call.reader::<Interval>(1 - value_index);
    let ty = &call.types[value_index];
    let add = add_to(call, value_index);
    checked(call, symbol, |row| {
        let value = value(row);
        let interval = directed(interval(row))?;
        match ty {
            Date => add(timestamp_at(value, 0)?, interval),
            Time => Some((value + interval.micros % MICROS_PER_DAY).rem_euclid(MICROS_PER_DAY)),
            _ => add(value, interval),
        }
    })
}

fn times(interval: Interval, factor: f64) -> Option<Interval> {
    interval.scaled(|field| field * factor)
}

fn divide(call: &Call) -> Result<ArrayRef> {
    let interval = call.reader::<Interval>(0);
    let divisor = call.reader::<f64>(1);
    call.map_rows(|row| match divisor(row) {
        0.0 => Err(Error::value(format!("division by zero in {}", shown(call, "/", row)))),
        divisor => {
            let quotient = interval(row).scaled(|field| field / divisor);
            quotient.ok_or_else(|| out_of_range(call, "/", row))
        }
    })
}
