//! The bins of a histogram. A bin is named by its upper bound, which belongs to it.
//!
//! Bounds are laid out from the greatest value down. "Nice" ones are a round step apart, so there
//! may be fewer than were asked for, or up to twice as many.

use std::iter::successors;

use arrow::array::ArrayRef;

use super::lists::Offsets;
use super::operands::{all_become, cheapest_type, meeting_type, own_types};
use super::temporal::age;
use super::{Scalars, is_valid};
use crate::data::Type::{self, BigInt, Boolean, Double, Timestamp};
use crate::data::{
    Comparison, DAYS_PER_MONTH, Element, Interval, MICROS_PER_DAY, MICROS_PER_SECOND, Storable,
    compare, true_rows,
};
use crate::functions::aggregate::other_bin;
use crate::functions::calendar::{
    Civil, MICROS_PER_HOUR, MICROS_PER_MINUTE, Tz, add_interval, date_of, day_in_month,
    finite_timestamp, is_finite_timestamp, timestamp_at,
};
use crate::functions::cast::{OnFailure, cast};
use crate::functions::coercion::Operand;
use crate::functions::{Call, Signature};
use crate::pipeline::cancel;
use crate::{Error, Result};

const MAX_BINS: usize = 1_000_000;

pub(super) fn register(functions: &mut Scalars) {
    let doc = "The upper bounds of so many equal bins from a least to a greatest number or time. \
               With `true`, of about so many, at round values.";
    functions.add("equi_width_bins", doc).generic(
        "(T, T, BIGINT, BOOLEAN) -> T[]",
        signature,
        |call| match call.types[0] {
            BigInt => each_range(call, integer_bounds),
            Double => each_range(call, float_bounds),
            _ => each_range(call, timestamp_bounds),
        },
    );
    let doc = "Whether the value is what a histogram calls its bin of all other values.";
    functions.add("is_histogram_other_bin", doc).generic(
        "(any) -> BOOLEAN",
        |operands| Ok((operands.len() == 1).then(|| Signature::new(own_types(operands), Boolean))),
        is_other_bin,
    );
}

fn is_other_bin(call: &Call) -> Result<ArrayRef> {
    let Some(other) = other_bin(&call.types[0]) else { return call.map_rows(|_| false) };
    let is_other = true_rows(&compare(Comparison::Eq, &call.args[0], &other, call.rows)?);
    call.map_rows(|row| is_other.value(row))
}

fn signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [_, _, count, is_nice] = operands else { return Ok(None) };
    let ends = &operands[..2];
    let others_fit = all_become(std::slice::from_ref(count), &BigInt)
        && all_become(std::slice::from_ref(is_nice), &Boolean);
    let computed_as = cheapest_type(ends, &[BigInt, Double, Timestamp]).filter(|_| others_fit);
    let Some(computed_as) = computed_as else { return Ok(None) };
    let element = match meeting_type(ends)? {
        Type::Decimal { .. } | Type::Varchar | Type::Null => computed_as.clone(),
        own => own,
    };
    let parameters = [computed_as.clone(), computed_as, BigInt, Boolean];
    Ok(Some(Signature::new(parameters, Type::list(element))))
}

/// What one call asks for. `least` is below `greatest`.
#[derive(Clone, Copy)]
struct Request<T> {
    least: T,
    greatest: T,
    count: usize,
    is_nice: bool,
}

impl<T> Request<T> {
    fn most_bounds(&self) -> usize {
        if self.is_nice { 2 * self.count } else { self.count }
    }
}

/// `bounds_of` gives them from the greatest down, or `None` if one is infinite or out of range.
fn each_range<'a, T: Element<'a> + Storable + Copy + PartialOrd>(
    call: &Call<'a>,
    bounds_of: fn(Request<T>) -> Option<Vec<T>>,
) -> Result<ArrayRef> {
    let least = call.reader::<T>(0);
    let greatest = call.reader::<T>(1);
    let counts = call.reader::<i64>(2);
    let is_nice = call.reader::<bool>(3);
    let nulls = call.nulls();
    let mut values = T::values(call.rows);
    let mut offsets = Offsets::new(call.rows);
    let mut total = 0;
    for row in 0..call.rows {
        if is_valid(&nulls, row) {
            let count = bin_count(counts(row))?;
            cancel::spend(count);
            let request = Request {
                least: least(row),
                greatest: greatest(row),
                count,
                is_nice: is_nice(row),
            };
            let bounds = descending_bounds(request, bounds_of)?;
            total += bounds.len();
            bounds.into_iter().rev().for_each(|bound| bound.push(&mut values));
        }
        offsets.end_list(total)?;
    }
    let lists = offsets.finish(T::finish(values, None), nulls);
    let computed = Type::list(call.types[0].clone());
    cast(&lists, &computed, call.returns, OnFailure::Error, call.environment)
}

fn bin_count(count: i64) -> Result<usize> {
    let allowed = usize::try_from(count).ok().filter(|count| (1..=MAX_BINS).contains(count));
    allowed.ok_or_else(|| Error::value(format!("there can be 1 to {MAX_BINS} bins, not {count}")))
}

fn descending_bounds<T: Copy + PartialOrd>(
    request: Request<T>,
    bounds_of: fn(Request<T>) -> Option<Vec<T>>,
) -> Result<Vec<T>> {
    if request.greatest < request.least {
        return Err(Error::value("the greatest value of the bins is below the least"));
    }
    if request.greatest == request.least {
        return Ok(vec![request.greatest]);
    }
    let bounds = bounds_of(request);
    let mut bounds =
        bounds.ok_or_else(|| Error::value("a bound of the bins is infinite or out of range"))?;
    // Rounding must not leave the greatest value without a bin.
    match bounds.first_mut() {
        Some(top) if *top < request.greatest => *top = request.greatest,
        Some(_) => {}
        None => bounds.push(request.greatest),
    }
    bounds.dedup();
    Ok(bounds)
}

/// The exponent of the power of ten that `step` is one to ten times as great as.
fn magnitude(step: f64) -> i32 {
    let exponent = step.log10();
    // As in DuckDB, 100 counts as ten tens, but 0.01 as one hundredth.
    if step < 1.0 { exponent.floor() as i32 } else { exponent.ceil() as i32 - 1 }
}

/// The nearer to `step` of an even multiple of its power of ten and a multiple of five.
fn round_step(step: f64) -> f64 {
    let power = 10_f64.powi(magnitude(step));
    let even_unit = if step >= 3.0 * power { 10.0 * power } else { 2.0 * power };
    let odd_unit = if step >= 2.0 * power { 5.0 * power } else { power };
    let even = (step / even_unit).round() * even_unit;
    let odd = (step / odd_unit).round() * odd_unit;
    if (step - even).abs() < (step - odd).abs() { even } else { odd }
}

fn integer_bounds(request: Request<i64>) -> Option<Vec<i64>> {
    /// Steps are counted in thousandths, so that their remainders do not pile up in the first bin.
    const SCALE: i128 = 1_000;
    let bottom = i128::from(request.least) * SCALE;
    let mut top = i128::from(request.greatest) * SCALE;
    let mut step = ((top - bottom) / request.count as i128).max(1);
    if request.is_nice {
        step = (round_step(step as f64) as i128).max(1);
        top = (top + step - 1).div_euclid(step) * step;
    }
    let scaled = successors(Some(top), |bound| Some(bound - step));
    let mut bounds = Vec::new();
    for bound in scaled.take_while(|&bound| bound > bottom) {
        let bound = i64::try_from(bound / SCALE).ok()?;
        if bounds.last() != Some(&bound) {
            bounds.push(bound);
        }
        if bounds.len() == request.most_bounds() {
            break;
        }
    }
    Some(bounds)
}

fn float_bounds(request: Request<f64>) -> Option<Vec<f64>> {
    let Request { least, greatest, count, is_nice } = request;
    let mut step = (greatest - least) / count as f64;
    if !step.is_normal() {
        return None;
    }
    let mut top = greatest;
    // A nice bound has at most one digit more than the step's first.
    let precision = 10_f64.powi(1 - magnitude(step));
    if is_nice {
        step = round_step(step);
        top = (greatest / step).ceil() * step;
    }
    let rounded =
        |bound: f64| if is_nice { (bound * precision).round() / precision } else { bound };
    let bounds = successors(Some(top), |bound| Some(bound - step)).map(rounded);
    let bounds = bounds.take_while(|&bound| bound > least).take(request.most_bounds());
    bounds.map(|bound| bound.is_finite().then_some(bound)).collect()
}

fn timestamp_bounds(request: Request<i64>) -> Option<Vec<i64>> {
    if !is_finite_timestamp(request.least) || !is_finite_timestamp(request.greatest) {
        return None;
    }
    if !request.is_nice {
        return integer_bounds(request);
    }
    let step =
        round_interval(share_of(age(request.least, request.greatest, Tz::UTC)?, request.count));
    let back = step.checked_neg()?;
    let top = round_up(request.greatest, step)?;
    let bounds = successors(Some(top), |&bound| add_interval(bound, back));
    Some(bounds.take_while(|&bound| bound >= request.least).take(request.count).collect())
}

/// One of `count` equal parts of `span`. A fraction passes on to the next smaller field.
fn share_of(span: Interval, count: usize) -> Interval {
    let count = count as f64;
    let months = f64::from(span.months) / count;
    let days = f64::from(span.days) / count + months.fract() * DAYS_PER_MONTH as f64;
    let micros = span.micros as f64 / count + days.fract() * MICROS_PER_DAY as f64;
    Interval { months: months as i32, days: days as i32, micros: micros as i64 }
}

/// `step` without the detail that is small beside it. It is never zero.
fn round_interval(step: Interval) -> Interval {
    let unit = match step {
        Interval { months: 6.., .. } => return Interval::of_months(step.months),
        Interval { months: 1.., .. } | Interval { days: 5.., .. } => {
            return Interval { micros: 0, ..step };
        }
        _ if step.days > 0 || step.micros >= 6 * MICROS_PER_HOUR => MICROS_PER_HOUR,
        _ if step.micros >= MICROS_PER_HOUR => 15 * MICROS_PER_MINUTE,
        _ if step.micros >= 10 * MICROS_PER_MINUTE => MICROS_PER_MINUTE,
        _ if step.micros >= MICROS_PER_MINUTE => 15 * MICROS_PER_SECOND,
        _ if step.micros >= 10 * MICROS_PER_SECOND => MICROS_PER_SECOND,
        _ => return Interval::of_micros(step.micros.max(1)),
    };
    Interval { micros: (step.micros + unit / 2) / unit * unit, ..step }
}

/// The first start of a month, day, hour, minute or second from `timestamp` on, as suits `step`.
fn round_up(timestamp: i64, step: Interval) -> Option<i64> {
    let unit = match step {
        Interval { months: 12.., .. } => {
            let month_before = Civil::of(date_of(timestamp - 1)).months();
            return timestamp_at(day_in_month(month_before + 1, 1)?, 0);
        }
        _ if step.months > 0 || step.days > 0 => MICROS_PER_DAY,
        _ if step.micros >= MICROS_PER_HOUR => MICROS_PER_HOUR,
        _ if step.micros >= MICROS_PER_MINUTE => MICROS_PER_MINUTE,
        _ if step.micros >= MICROS_PER_SECOND => MICROS_PER_SECOND,
        _ => 1,
    };
    finite_timestamp(i128::from(timestamp) + i128::from((-timestamp).rem_euclid(unit)))
}
