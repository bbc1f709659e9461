//! Casts of the [`Foreign`] types.
//!
//! A count of nanoseconds is cast as its microseconds are, with the rest carried alongside. The
//! other types are cast by way of their text, which is exact.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::{Decimal128Type, Decimal256Type};

use super::format::{format_all, formatter};
use super::{Cast, can_cast};
use crate::Result;
use crate::data::{
    Element, FineInterval, Foreign, Interval, NANOS_PER_MICRO, Type, array_of, pack_wide,
};

const MICRO: i128 = NANOS_PER_MICRO as i128;

/// Whether a cast is allowed where either type is foreign, and the target is not text or JSON.
pub(super) fn is_allowed(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Foreign(Foreign::Uuid), other) | (other, Type::Foreign(Foreign::Uuid)) => {
            matches!(other, Type::Blob | Type::Varchar | Type::Json)
        }
        _ => {
            let from = from.nearest();
            let to = to.nearest();
            from.as_foreign().or(to.as_foreign()).is_none() && can_cast(&from, &to)
        }
    }
}

pub(super) fn convert(cast: Cast) -> Result<ArrayRef> {
    match (cast.from, cast.to) {
        (Type::Foreign(Foreign::Uuid), _) => Ok(cast.array.clone()),
        (Type::Blob, _) => cast.each(|bytes: &[u8]| (bytes.len() == 16).then_some(bytes)),
        (Type::Varchar, Type::Foreign(Foreign::Uuid)) => cast.each(parse_uuid),
        (Type::Varchar, Type::Foreign(Foreign::WideDecimal { precision, scale })) => {
            cast.each(|text: &str| {
                parse_decimal::<Decimal256Type>(text.trim(), *precision, *scale).ok().map(pack_wide)
            })
        }
        (Type::Foreign(ty), _) | (_, Type::Foreign(ty))
            if ty.counts_nanos() || *ty == Foreign::CalendarIntervalNs =>
        {
            convert_nanos(cast)
        }
        (from, to) => {
            let texts = format_all(cast.array, &formatter(cast.array, from, cast.environment));
            cast.inner(&texts, &Type::Varchar, to)
        }
    }
}

/// The whole microseconds in `nanos`. A moment is rounded down, and a duration toward zero.
fn whole_micros(nanos: i128, ty: &Foreign) -> i128 {
    if *ty == Foreign::IntervalNs { nanos / MICRO } else { nanos.div_euclid(MICRO) }
}

/// Casts the whole microseconds, and then adds back the nanoseconds if the target holds them.
fn convert_nanos(cast: Cast) -> Result<ArrayRef> {
    let coarse = cast.inner(&without_nanos(cast)?, &cast.from.nearest(), &cast.to.nearest())?;
    let Type::Foreign(target) = cast.to else { return Ok(coarse) };
    let is_duration = cast.to.nearest() == Type::Interval;
    let nanos = |row, micros: i128| Some(micros * MICRO + leftover_nanos(cast, row, is_duration)?);
    let rows = 0..cast.array.len();
    Ok(match target {
        Foreign::CalendarIntervalNs => FineInterval::array_of(rows.map(|row| {
            let Interval { months, days, micros } = Interval::at(&coarse, row)?;
            Some(FineInterval { months, days, nanos: nanos(row, micros.into())? })
        })),
        Foreign::IntervalNs => {
            array_of(rows.map(|row| nanos(row, Interval::at(&coarse, row)?.nominal_micros())))
        }
        _ => array_of(rows.map(|row| nanos(row, i64::at(&coarse, row)?.into()))),
    })
}

/// The source of `cast` in the nearest native type, which counts microseconds.
fn without_nanos(cast: Cast) -> Result<ArrayRef> {
    let array = cast.array;
    match cast.from {
        Type::Foreign(Foreign::CalendarIntervalNs) => {
            let coarse = |row| FineInterval::at(array, row).map(FineInterval::coarse);
            Ok(array_of((0..array.len()).map(coarse)))
        }
        Type::Foreign(ty @ Foreign::IntervalNs) => {
            cast.each(|nanos| whole_micros(nanos, ty).try_into().ok().map(Interval::of_micros))
        }
        Type::Foreign(ty) => cast.each(|nanos| i64::try_from(whole_micros(nanos, ty)).ok()),
        _ => Ok(array.clone()),
    }
}

/// The nanoseconds that the source of `cast` has at `row`, beyond its whole microseconds.
#[inline]
fn leftover_nanos(cast: Cast, row: usize, is_duration: bool) -> Option<i128> {
    let array = cast.array;
    Some(match cast.from {
        Type::Foreign(Foreign::CalendarIntervalNs) => FineInterval::at(array, row)?.nanos % MICRO,
        Type::Foreign(ty) => {
            let nanos = array.as_primitive::<Decimal128Type>().value(row);
            nanos - whole_micros(nanos, ty) * MICRO
        }
        Type::Varchar => {
            let text = array.as_string_view().value(row);
            let sign = if is_duration && has_negative_clock(text) { -1 } else { 1 };
            sign * finest_digits(text)
        }
        _ => 0,
    })
}

/// Whether the clock in the text of an interval counts backwards: `-00:00:01` or `00:00:01 ago`.
fn has_negative_clock(text: &str) -> bool {
    let clock = text.split_whitespace().find(|word| word.contains(':'));
    let has_minus = clock.is_some_and(|clock| clock.starts_with('-'));
    has_minus != text.trim_end().ends_with("ago")
}

/// The seventh to ninth digits after the seconds of a clock.
fn finest_digits(text: &str) -> i128 {
    let fraction = text.split_once(':').and_then(|(_, clock)| clock.split_once('.'));
    let digits =
        fraction.map_or("", |(_, fraction)| fraction).bytes().take_while(u8::is_ascii_digit);
    digits
        .skip(6)
        .chain([b'0'; 3])
        .take(3)
        .fold(0, |rest, digit| rest * 10 + i128::from(digit - b'0'))
}

/// 32 hexadecimal digits, with any hyphens, and perhaps in braces.
fn parse_uuid(text: &str) -> Option<Vec<u8>> {
    let text = text.strip_prefix('{').and_then(|inner| inner.strip_suffix('}')).unwrap_or(text);
    let digits = text.replace('-', "");
    if digits.len() != 32 || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return None;
    }
    Some(u128::from_str_radix(&digits, 16).ok()?.to_be_bytes().into())
}
