//! Casts from text.

use std::borrow::Cow;

use arrow::array::{ArrayRef, AsArray};

use super::number::{Exact, to_exact};
use super::{Cast, OnFailure, foreign, nested_text};
use crate::Result;
use crate::data::{Foreign, Type};
use crate::functions::calendar::{
    instant_of, parse_date, parse_interval, parse_time, parse_timestamp,
};
use crate::functions::json;

pub(super) fn from_text(cast: Cast) -> Result<ArrayRef> {
    let zone = cast.environment.time_zone;
    match cast.to {
        Type::Boolean => cast.each(parse_boolean),
        Type::Double => cast.each(parse_float::<f64>),
        Type::Float => cast.each(|text| parse_float::<f32>(text).map(f64::from)),
        Type::Decimal { scale, .. } => to_exact(cast, |text| parse_decimal(text, *scale)),
        Type::Blob => cast.each(parse_blob),
        Type::Date => cast.each(parse_date),
        Type::Time => cast.each(parse_time),
        Type::Timestamp => cast.each(|text| parse_timestamp(text).map(|(local, _)| local)),
        Type::TimestampTz => cast.each(|text| instant_of(parse_timestamp(text)?, zone)),
        Type::Interval => cast.each(parse_interval),
        Type::List(element) => nested_text::to_lists(cast, element),
        Type::Struct(fields) => nested_text::to_structs(cast, fields),
        Type::Map(key, value) => nested_text::to_maps(cast, key, value),
        Type::Foreign(_) => foreign::convert(cast),
        Type::Json if cast.on_failure == OnFailure::Null => {
            cast.each(|text: &str| json::check(text).is_ok().then_some(text))
        }
        Type::Json => {
            cast.array.as_string_view().iter().flatten().try_for_each(json::check)?;
            Ok(cast.array.clone())
        }
        _ => to_exact(cast, parse_integer),
    }
}

/// What text must look like to become a `to`.
pub(super) fn hint(to: &Type) -> String {
    let expected = match to {
        Type::Boolean => "true or false".into(),
        Type::Blob => r"ASCII, with \xHH for any other byte".into(),
        Type::Date => "a date as YYYY-MM-DD (`strptime` reads other formats)".into(),
        Type::Time => "a time as HH:MM:SS".into(),
        Type::Timestamp | Type::TimestampTz => {
            "YYYY-MM-DD HH:MM:SS (`strptime` reads other formats)".into()
        }
        Type::Interval => "amounts with units, such as '1 day 2 hours'".into(),
        Type::List(_) => "a list such as [1, 2]".into(),
        Type::Struct(_) => "the struct's fields, as in {name: value}".into(),
        Type::Map(..) => "entries such as {a=1, b=2}".into(),
        Type::Foreign(Foreign::Uuid) => "32 hexadecimal digits".into(),
        Type::Foreign(Foreign::Enum(_)) => "one of those labels".into(),
        Type::Foreign(_) => format!("a {to}"),
        Type::Float | Type::Double => "a number".into(),
        Type::Decimal { precision, scale } => {
            format!("a number with at most {} digits before the point", precision - scale)
        }
        integer => {
            let (min, max) = Exact::of(integer).range.into_inner();
            format!("a number from {min} to {max}")
        }
    };
    format!("expected {expected}; TRY_CAST gives NULL for other text")
}

fn parse_boolean(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let is_true = is_any(["true", "t", "yes", "y", "1"]);
    (is_true || is_any(["false", "f", "no", "n", "0"])).then_some(is_true)
}

/// A number without the white space around it, or the underscores that stand between its digits.
fn bare_number(text: &str, is_digit: fn(&u8) -> bool) -> Option<Cow<'_, str>> {
    let text = text.trim_ascii();
    if !text.contains('_') {
        return Some(text.into());
    }
    let is_digit_at = |at: usize| text.as_bytes().get(at).is_some_and(is_digit);
    let separates = |(at, _): (usize, _)| at > 0 && is_digit_at(at - 1) && is_digit_at(at + 1);
    text.match_indices('_').all(separates).then(|| text.replace('_', "").into())
}

fn parse_float<F: fast_float2::FastFloat>(text: &str) -> Option<F> {
    let parse = |text: &str| fast_float2::parse(text).ok();
    parse(text).or_else(|| parse(&bare_number(text, u8::is_ascii_digit)?))
}

fn parse_integer(text: &str) -> Option<i128> {
    if let Ok(plain) = text.parse::<i64>() {
        return Some(plain.into());
    }
    let radix = match text.trim_ascii().as_bytes() {
        [b'0', b'x' | b'X', first, ..] if first.is_ascii_hexdigit() => 16,
        [b'0', b'b' | b'B', b'0' | b'1', ..] => 2,
        _ => return parse_decimal(text, 0),
    };
    i128::from_str_radix(&bare_number(text, u8::is_ascii_hexdigit)?[2..], radix).ok()
}

/// The digits of a decimal number, and how many stand before the point once the exponent has moved
/// it: `1.25e1` has the digits 1, 2 and 5, two of them before the point.
fn digits_of(text: &str) -> Option<(impl Iterator<Item = u8>, i64)> {
    let text = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i16>().ok()?),
        None => (text, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = whole.bytes().chain(fraction.bytes());
    if matches!(mantissa, "" | ".") || !digits.clone().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    Some((digits.map(|digit| digit - b'0'), whole.len() as i64 + i64::from(exponent)))
}

/// Whether a cast to an integer would round the number in `text`. Its digits are read, since a
/// double is too coarse to tell.
pub(crate) fn has_fraction(text: &str) -> bool {
    let Some(text) = bare_number(text, u8::is_ascii_digit) else { return false };
    let Some((digits, point)) = digits_of(&text) else { return false };
    digits.skip(point.max(0) as usize).any(|digit| digit != 0)
}

/// The number times ten to the `scale`, with a half rounded away from zero.
fn parse_decimal(text: &str, scale: u8) -> Option<i128> {
    let text = bare_number(text, u8::is_ascii_digit)?;
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let (mut digits, point) = digits_of(&text)?;
    let kept = point + i64::from(scale);
    let mut next_digit = || i128::from(digits.next().unwrap_or(0));
    let mut value = 0_i128;
    for _ in 0..kept {
        value = value.checked_mul(10)?.checked_add(next_digit())?;
    }
    let rounds_up = kept >= 0 && next_digit() >= 5;
    Some(sign * value.checked_add(rounds_up.into())?)
}

fn parse_blob(text: &str) -> Option<Vec<u8>> {
    let hex = |digit: &u8| char::from(*digit).to_digit(16).map(|value| value as u8);
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    loop {
        let (byte, tail) = match rest {
            [] => return Some(bytes),
            [b'\\', b'x', high, low, tail @ ..] => (hex(high)? * 16 + hex(low)?, tail),
            [b'\\' | 0x80.., ..] => return None,
            [byte, tail @ ..] => (*byte, tail),
        };
        bytes.push(byte);
        rest = tail;
    }
}
