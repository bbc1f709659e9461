//! How far apart two dates or times are. A distance from an infinity is NULL.

use arrow::array::ArrayRef;

use super::truncate::{Unit, truncate_time, unit_named};
use super::{Scalars, TIMESTAMPS, out_of_range, with_text, zone_of};
use crate::Result;
use crate::data::Type::{self, BigInt, Time, Varchar};
use crate::data::{Interval, MICROS_PER_DAY, Storable};
use crate::functions::Call;
use crate::functions::calendar::{
    Civil, Part, Tz, add_interval_in, date_of, from_local, is_finite_timestamp, iso_week,
    split_timestamp, timestamp_at, to_local,
};

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("date_diff", "How many starts of the named unit lie between two values.")
        .aliases(&["datediff"]);
    functions
        .add("date_sub", "How many whole units of that name lie between two values.")
        .aliases(&["datesub"]);
    for ty in TIMESTAMPS.into_iter().chain([Time]) {
        let parameters = [Varchar, ty.clone(), ty];
        functions
            .extend("date_diff")
            .form(parameters.clone(), BigInt, |call| in_units(call, "date_diff", boundaries));
        functions.extend("date_sub").form(parameters, BigInt, |call| {
            in_units(call, "date_sub", |start, end, unit, zone| {
                whole_units(start, end, unit.length, zone)
            })
        });
    }
    let function = functions
        .add(
            "age",
            "The first timestamp less the second, in years, months and days; or today less one.",
        )
        .reading_the_clock();
    for ty in TIMESTAMPS {
        function.form([ty.clone(), ty.clone()], Type::Interval, |call| {
            let end = call.reader(0);
            let start = call.reader(1);
            between(call, "age", start, end, |start, end| age(start, end, zone_of(call, 0)))
        });
        function.form([ty], Type::Interval, age_today);
    }
}

/// Measures from `start` to `end`, where both are finite.
fn between<T: Storable>(
    call: &Call,
    name: &str,
    start: impl Fn(usize) -> i64,
    end: impl Fn(usize) -> i64,
    measure: impl Fn(i64, i64) -> Option<T>,
) -> Result<ArrayRef> {
    call.map_rows(|row| {
        let start = start(row);
        let end = end(row);
        let measured = || measure(start, end).ok_or_else(|| out_of_range(call, name, row));
        (is_finite_timestamp(start) && is_finite_timestamp(end)).then(measured).transpose()
    })
}

fn in_units(
    call: &Call,
    name: &str,
    count: impl Fn(i64, i64, Unit, Tz) -> Option<i64>,
) -> Result<ArrayRef> {
    with_text(call, 0, |unit, call| {
        let unit = unit_named(unit, &call.types[1])?;
        let zone = zone_of(call, 1);
        between(call, name, call.reader(1), call.reader(2), |start, end| {
            count(start, end, unit, zone)
        })
    })
}

/// How many starts of `unit` lie between two instants. Weeks are the exception: they are whole
/// weeks between the two dates.
fn boundaries(start: i64, end: i64, unit: Unit, zone: Tz) -> Option<i64> {
    let Interval { months, days, micros } = unit.length;
    if micros > 0 {
        let truncated = |instant| truncate_time(instant, micros, zone);
        return Some(truncated(end)?.checked_sub(truncated(start)?)? / micros);
    }
    let start = date_of(to_local(start, zone)?);
    let end = date_of(to_local(end, zone)?);
    if days > 0 {
        return Some((end - start) / i64::from(days));
    }
    let months = i64::from(months);
    // Which unit a date is in, counted from year 0.
    let number = |date| {
        if unit.part == Part::IsoYear {
            iso_week(date).year
        } else if months < 12 {
            Civil::of(date).months() / months
        } else {
            Civil::of(date).year * 12 / months
        }
    };
    Some(number(end) - number(start))
}

/// The most times that `unit` can be added to the earlier value without passing the later.
fn whole_units(start: i64, end: i64, unit: Interval, zone: Tz) -> Option<i64> {
    if unit.micros > 0 {
        return Some(end.checked_sub(start)? / unit.micros);
    }
    if start > end {
        return Some(-whole_units(end, start, unit, zone)?);
    }
    let first = date_of(to_local(start, zone)?);
    let last = date_of(to_local(end, zone)?);
    let count = match unit.months {
        0 => (last - first) / i64::from(unit.days),
        months => (Civil::of(last).months() - Civil::of(first).months()) / i64::from(months),
    };
    // The count by the calendar is one too many if the last unit is not complete.
    let passes = add_interval_in(start, unit.checked_mul(count)?, zone).is_none_or(|at| at > end);
    Some((count - i64::from(passes)).max(0))
}

/// `end - start`: whole days on the calendar of `zone`, and the time that is left.
pub(super) fn elapsed(start: i64, end: i64, zone: Tz) -> Option<Interval> {
    if !is_finite_timestamp(start) || !is_finite_timestamp(end) {
        return None;
    }
    if zone == Tz::UTC {
        return end.checked_sub(start).map(Interval::of_days_and_micros);
    }
    if start > end {
        return elapsed(end, start, zone)?.checked_neg();
    }
    let day_count = whole_units(start, end, Interval::of_days(1), zone)?;
    let days = Interval::of_days(day_count.try_into().ok()?);
    Some(Interval { micros: end - add_interval_in(start, days, zone)?, ..days })
}

/// Subtracts field by field. A month that is borrowed is as long as the earlier date's.
pub(crate) fn age(start: i64, end: i64, zone: Tz) -> Option<Interval> {
    let start = to_local(start, zone)?;
    let end = to_local(end, zone)?;
    let (first_date, first_time) = split_timestamp(start.min(end));
    let (last_date, last_time) = split_timestamp(start.max(end));
    let first = Civil::of(first_date);
    let last = Civil::of(last_date);
    let days = last.day as i32 - first.day as i32 - i32::from(last_time < first_time);
    let age = Interval {
        months: (last.months() - first.months()) as i32 - i32::from(days < 0),
        days: if days < 0 { days + first.days_in_month() as i32 } else { days },
        micros: (last_time - first_time).rem_euclid(MICROS_PER_DAY),
    };
    if start > end { age.checked_neg() } else { Some(age) }
}

fn age_today(call: &Call) -> Result<ArrayRef> {
    let now = call.environment.now;
    let zone = zone_of(call, 0);
    let today = to_local(now, call.environment.time_zone).map(date_of);
    let midnight = today.and_then(|date| from_local(timestamp_at(date, 0)?, zone));
    between(call, "age", call.reader(0), |_| now, |start, _| age(start, midnight?, zone))
}
