//! Values as points on a line: how far apart two are, and what lies between them. Each type is
//! rounded as DuckDB rounds it.

use crate::data::{DAYS_PER_MONTH, Element, Interval, MICROS_PER_DAY, Type};

/// Gives the point that is some share of the way from one value to another.
pub(super) type Interpolation<T> = fn(T, T, f64) -> T;

pub(super) fn double(from: f64, to: f64, share: f64) -> f64 {
    if from == to { from } else { from * (1.0 - share) + to * share }
}

pub(super) fn float(from: f64, to: f64, share: f64) -> f64 {
    f64::from(double(from, to, share) as f32)
}

pub(super) fn nearest_integer(from: i64, to: i64, share: f64) -> i64 {
    nearest(from.into(), to.into(), share) as i64
}

pub(super) fn interval(from: Interval, to: Interval, share: f64) -> Interval {
    days_and_micros(nearest(from.nominal_micros(), to.nominal_micros(), share))
}

/// The interpolation for a type whose values are held as `i128`s.
pub(super) fn decimal(ty: &Type) -> Interpolation<i128> {
    const NARROW_PRECISION: u8 = 18;
    match ty {
        Type::Decimal { precision: ..=NARROW_PRECISION, .. } => cut_toward_zero,
        _ => cut_toward_start,
    }
}

/// A tie goes up.
fn nearest(from: i128, to: i128, share: f64) -> i128 {
    let step = ((to - from) as f64 * share + 0.5).floor();
    (from + step as i128).clamp(from.min(to), from.max(to))
}

fn cut_toward_zero(from: i128, to: i128, share: f64) -> i128 {
    const EXACT_IN_A_DOUBLE: i128 = 1 << 52;
    if from.abs().max(to.abs()) > EXACT_IN_A_DOUBLE {
        return cut_toward_start(from, to, share);
    }
    ((to - from) as f64).mul_add(share, from as f64) as i128
}

fn cut_toward_start(from: i128, to: i128, share: f64) -> i128 {
    let step = ((from.abs_diff(to) as f64 * share) as u128).min(from.abs_diff(to));
    if from <= to { from.saturating_add_unsigned(step) } else { from.saturating_sub_unsigned(step) }
}

/// An interval of this nominal length, with months only if the days cannot hold it.
pub(super) fn days_and_micros(length: i128) -> Interval {
    let days = length / i128::from(MICROS_PER_DAY);
    let micros = length % i128::from(MICROS_PER_DAY);
    let clamped = |count: i128| count.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
    let month = i128::from(DAYS_PER_MONTH);
    let months = if i32::try_from(days).is_ok() { 0 } else { clamped(days / month) };
    Interval { months, days: clamped(days - i128::from(months) * month), micros: micros as i64 }
}

pub(super) trait Point: for<'a> Element<'a> {
    fn distance(self, other: Self) -> Self;

    fn is_at_most(self, other: Self) -> bool;
}

impl Point for f64 {
    fn distance(self, other: f64) -> f64 {
        (self - other).abs()
    }

    fn is_at_most(self, other: f64) -> bool {
        self <= other || other.is_nan()
    }
}

macro_rules! integer_points {
    ($($ty:ty),*) => {$(
        impl Point for $ty {
            fn distance(self, other: Self) -> Self {
                self.saturating_sub(other).saturating_abs()
            }

            fn is_at_most(self, other: Self) -> bool {
                self <= other
            }
        }
    )*};
}

integer_points!(i64, i128);

impl Point for Interval {
    fn distance(self, other: Self) -> Self {
        days_and_micros(self.nominal_micros().distance(other.nominal_micros()))
    }

    fn is_at_most(self, other: Self) -> bool {
        self.nominal_micros() <= other.nominal_micros()
    }
}
