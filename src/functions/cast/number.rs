//! Casts among booleans, integers, decimals and floats.
//!
//! An integer is treated as a decimal of scale 0. Halves round away from zero, except that a float
//! becomes the even integer.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{ArrowPrimitiveType, Decimal128Type, Float64Type, Int64Type};

use super::Cast;
use crate::Result;
use crate::data::{Element, Physical, Type};
use crate::functions::quotient::nearest_double;

/// The bits of a double that a FLOAT lacks.
const SPARE_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;

/// The stored values of an integer or decimal type: their scale, and their bounds.
pub(super) struct Exact {
    pub scale: u8,
    pub range: RangeInclusive<i128>,
}

impl Exact {
    /// A boolean counts as 0 or 1.
    pub fn of(ty: &Type) -> Self {
        let (min, max) = ty.exact_range().unwrap_or((0, 1));
        Self { scale: ty.as_decimal().map_or(0, |(_, scale)| scale), range: min..=max }
    }
}

pub(super) fn power_of_ten(exponent: u8) -> i128 {
    10_i128.pow(exponent.into())
}

pub(super) fn convert(cast: Cast) -> Result<ArrayRef> {
    match cast.from.physical() {
        Physical::F64 => from_float(cast),
        Physical::I64 => from_exact::<Int64Type>(cast),
        Physical::I128 => from_exact::<Decimal128Type>(cast),
        // What is left is a boolean.
        _ if cast.to.is_float() => cast.each(|value: bool| Some(f64::from(value))),
        _ => {
            let one = power_of_ten(Exact::of(cast.to).scale);
            to_exact(cast, |value: bool| Some(i128::from(value) * one))
        }
    }
}

/// Stores what `convert` gives, which has the scale of the target, if it is in the target's range.
#[inline]
pub(super) fn to_exact<'a, A: Element<'a>>(
    cast: Cast<'a>,
    convert: impl Fn(A) -> Option<i128>,
) -> Result<ArrayRef> {
    let range = Exact::of(cast.to).range;
    let checked = |value| convert(value).filter(|converted| range.contains(converted));
    match cast.to.physical() {
        Physical::I64 => cast.each(|value| checked(value).map(|converted| converted as i64)),
        _ => cast.each(checked),
    }
}

fn from_exact<'a, T>(cast: Cast<'a>) -> Result<ArrayRef>
where
    T: ArrowPrimitiveType<Native: Element<'a> + Into<i128>>,
{
    let values = cast.array.as_primitive::<T>();
    let from = Exact::of(cast.from);
    let to = Exact::of(cast.to);
    let factor = power_of_ten(from.scale.abs_diff(to.scale));
    let doubles = |convert: fn(i128) -> f64| values.unary::<_, Float64Type>(|v| convert(v.into()));
    match cast.to {
        Type::Boolean => cast.each(|value: T::Native| Some(value.into() != 0)),
        Type::Double if cast.from.physical() == Physical::I64 => {
            Ok(Arc::new(doubles(|value| value as i64 as f64)))
        }
        Type::Float if from.scale == 0 => Ok(Arc::new(doubles(|value| (value as f32).into()))),
        Type::Double => Ok(Arc::new(
            values.unary::<_, Float64Type>(|value| nearest_double(value.into(), factor)),
        )),
        Type::Float => Ok(Arc::new(
            values.unary::<_, Float64Type>(|value| nearest_float(value.into(), factor).into()),
        )),
        _ if from.scale > to.scale => to_exact(cast, |value: T::Native| {
            let whole = value.into() / factor;
            let rest = value.into() % factor;
            Some(whole + if rest.abs() >= factor / 2 { rest.signum() } else { 0 })
        }),
        _ => scale_up::<T>(cast, &from, &to, factor),
    }
}

/// Casts to an exact type whose scale is no less, which multiplies each stored value by `factor`.
/// If every value is known to fit, no row needs a check of its own.
fn scale_up<'a, T>(cast: Cast<'a>, from: &Exact, to: &Exact, factor: i128) -> Result<ArrayRef>
where
    T: ArrowPrimitiveType<Native: Element<'a> + Into<i128>>,
{
    let values = cast.array.as_primitive::<T>();
    let fitting = to.range.start() / factor..=to.range.end() / factor;
    let type_fits = fitting.contains(from.range.start()) && fitting.contains(from.range.end());
    let all_fit = type_fits || values.values().iter().all(|&value| fitting.contains(&value.into()));
    let is_stored_alike = factor == 1 && cast.to.physical() == cast.from.physical();
    if all_fit && is_stored_alike {
        Ok(cast.array.clone())
    } else if all_fit && cast.to.physical() == Physical::I128 {
        // Only a value under a NULL can wrap.
        Ok(Arc::new(values.unary::<_, Decimal128Type>(|value| value.into().wrapping_mul(factor))))
    } else {
        to_exact(cast, |value: T::Native| value.into().checked_mul(factor))
    }
}

/// The FLOAT nearest to `value / one`, where `one` is a power of ten.
#[inline]
fn nearest_float(value: i128, one: i128) -> f32 {
    let double = nearest_double(value, one);
    // If the double is midway between two floats, only the digits tell which is nearer.
    if double.to_bits().trailing_zeros() == SPARE_BITS - 1 {
        return format!("{value}e-{}", one.ilog10()).parse().unwrap_or(double as f32);
    }
    double as f32
}

fn from_float(cast: Cast) -> Result<ArrayRef> {
    // `as` saturates, and so stays outside the range of every exact type.
    let whole = |value: f64| (!value.is_nan()).then_some(value as i128);
    match cast.to {
        Type::Double => Ok(cast.array.clone()),
        Type::Boolean => cast.each(|value: f64| Some(value != 0.0)),
        Type::Float => cast.each(|value: f64| {
            Some(f64::from(value as f32)).filter(|float| float.is_finite() == value.is_finite())
        }),
        Type::Decimal { scale, .. } => {
            let one = power_of_ten(*scale) as f64;
            to_exact(cast, |value: f64| whole((value * one).round()))
        }
        _ => to_exact(cast, |value: f64| whole(value.round_ties_even())),
    }
}
