//! Rounding down: to the start of a unit, or of a bucket of any width.

use arrow::array::ArrayRef;

use super::{
    Scalars, TIMESTAMPS, checked, no_such_part, out_of_range, with_text, zone_called, zone_of,
};
use crate::data::Type::{self, Date, Time, Timestamp, TimestampTz, Varchar};
use crate::data::{Interval, MICROS_PER_DAY};
use crate::functions::Call;
use crate::functions::calendar::{
    Civil, Part, Tz, add_interval, date_of, day_in_month, finite_timestamp, from_local,
    is_finite_timestamp, iso_week, iso_weekday, iso_year_start, time_of, timestamp_at, to_local,
    write_interval,
};
use crate::{Error, Result};

/// Buckets count from 2000-01-03 by default: a Monday, in the first month of a year.
const BUCKET_ORIGIN: i64 = 10_959 * MICROS_PER_DAY;

pub(super) fn register(functions: &mut Scalars) {
    let date_trunc = functions
        .add("date_trunc", "The start of the named unit that a value falls in.")
        .aliases(&["datetrunc"]);
    for ty in TIMESTAMPS.into_iter().chain([Type::Interval]) {
        date_trunc.form([Varchar, ty.clone()], ty, |call| with_text(call, 0, truncate));
    }
    let time_bucket = functions.add(
        "time_bucket",
        "The start of the bucket that a value falls in; an origin, offset or zone may follow.",
    );
    for ty in [Date, Timestamp, TimestampTz, Time] {
        for rest in [&[][..], std::slice::from_ref(&ty), &[Type::Interval]] {
            let parameters = [&[Type::Interval, ty.clone()], rest].concat();
            time_bucket.form(parameters, ty.clone(), |call| buckets(call, Tz::UTC));
        }
    }
    time_bucket.form([Type::Interval, TimestampTz, Varchar], TimestampTz, |call| {
        with_text(call, 2, |zone, call| buckets(call, zone_called(zone)?))
    });
}

/// A part taken as a unit of time: `dow` counts days, and `epoch` seconds.
#[derive(Clone, Copy)]
pub(super) struct Unit {
    pub part: Part,
    /// Only one of its months, days and microseconds is not zero.
    pub length: Interval,
}

pub(super) fn unit_named(name: &str, ty: &Type) -> Result<Unit> {
    let part = Part::named(name)?;
    let unit = match part {
        Part::IsoYear => Part::Year,
        Part::YearWeek => Part::Week,
        Part::DayOfYear | Part::DayOfWeek | Part::IsoDayOfWeek | Part::Julian => Part::Day,
        Part::Epoch => Part::Second,
        unit => unit,
    };
    let length = unit.length().filter(|length| *ty != Time || length.micros > 0);
    Ok(Unit { part, length: length.ok_or_else(|| no_such_part(part, ty))? })
}

fn truncate(name: &str, call: &Call) -> Result<ArrayRef> {
    let unit = unit_named(name, &call.types[1])?;
    if call.types[1] == Type::Interval {
        return call.map2(|_: &str, interval| truncate_interval(interval, unit.length));
    }
    let timestamp = call.reader(1);
    let zone = zone_of(call, 1);
    checked(call, "date_trunc", |row| match timestamp(row) {
        infinity if !is_finite_timestamp(infinity) => Some(infinity),
        instant if unit.length.micros > 0 => truncate_time(instant, unit.length.micros, zone),
        instant => {
            let date = truncate_date(date_of(to_local(instant, zone)?), unit)?;
            from_local(timestamp_at(date, 0)?, zone)
        }
    })
}

/// The last instant up to this one at which the clocks of `zone` showed a multiple of `unit`.
#[inline]
pub(super) fn truncate_time(instant: i64, unit: i64, zone: Tz) -> Option<i64> {
    let excess = to_local(instant, zone)?.rem_euclid(unit);
    finite_timestamp(i128::from(instant) - i128::from(excess))
}

#[inline]
fn truncate_date(date: i64, unit: Unit) -> Option<i64> {
    if unit.part == Part::IsoYear {
        return iso_year_start(iso_week(date).year);
    }
    let months = i64::from(unit.length.months);
    match unit.length {
        Interval { days: 1, .. } => Some(date),
        Interval { days: 7, .. } => Some(date + 1 - iso_weekday(date)),
        Interval { months: ..12, .. } => {
            day_in_month(Civil::of(date).months().div_euclid(months) * months, 1)
        }
        _ => day_in_month(Civil::of(date).year * 12 / months * months, 1),
    }
}

fn truncate_interval(interval: Interval, unit: Interval) -> Interval {
    let Interval { months, days, micros } = interval;
    match unit {
        Interval { months: unit @ 1.., .. } => Interval::of_months(months - months % unit),
        Interval { days: unit @ 1.., .. } => {
            Interval { months, days: days - days % unit, micros: 0 }
        }
        _ => Interval { months, days, micros: micros - micros % unit.micros },
    }
}

fn buckets(call: &Call, zone: Tz) -> Result<ArrayRef> {
    let width = call.reader(0);
    let value = call.reader(1);
    let ty = call.returns;
    let third = call.types.get(2);
    let origin = (third == Some(ty)).then(|| call.reader(2));
    let offset = (third == Some(&Type::Interval)).then(|| call.reader::<Interval>(2));
    let as_timestamp = |value| if *ty == Date { timestamp_at(value, 0) } else { Some(value) };
    let from_timestamp = |timestamp| match ty {
        Date => date_of(timestamp),
        Time => time_of(timestamp),
        _ => timestamp,
    };
    call.map_rows(|row| {
        let width = bucket_width(width(row))?;
        let failed = || out_of_range(call, "time_bucket", row);
        let origin = match &origin {
            Some(origin) => as_timestamp(origin(row)).ok_or_else(failed)?,
            None => BUCKET_ORIGIN,
        };
        let start = || {
            let offset = offset.as_ref().map(|offset| offset(row)).unwrap_or_default();
            let timestamp = add_interval(as_timestamp(value(row))?, offset.checked_neg()?)?;
            add_interval(bucket_start(timestamp, width, origin, zone)?, offset).map(from_timestamp)
        };
        is_finite_timestamp(origin).then(|| start().ok_or_else(failed)).transpose()
    })
}

fn bucket_width(width: Interval) -> Result<Interval> {
    let problem = match width {
        _ if width.nominal_micros() <= 0 => "must be positive",
        Interval { months: 0, .. } | Interval { days: 0, micros: 0, .. } => return Ok(width),
        _ => "cannot mix months with shorter units",
    };
    let mut shown = String::new();
    write_interval(width, &mut shown);
    Err(Error::value(format!("the width of a time bucket {problem}, and this is '{shown}'")))
}

/// Buckets of months or days follow the calendar of `zone`; shorter ones are all equally long.
/// `origin` is a reading of the clocks there.
fn bucket_start(instant: i64, width: Interval, origin: i64, zone: Tz) -> Option<i64> {
    let round_down = |value: i64, origin: i64, width: i128| {
        let excess = (i128::from(value) - i128::from(origin)).rem_euclid(width);
        finite_timestamp(i128::from(value) - excess)
    };
    if !is_finite_timestamp(instant) {
        return Some(instant);
    }
    if width.micros != 0 {
        return round_down(instant, from_local(origin, zone)?, width.nominal_micros());
    }
    let local = to_local(instant, zone)?;
    let start = if width.months == 0 {
        round_down(local, origin, width.nominal_micros())?
    } else {
        let months = |timestamp| Civil::of(date_of(timestamp)).months();
        let month = round_down(months(local), months(origin), width.months.into())?;
        timestamp_at(day_in_month(month, 1)?, 0)?
    };
    from_local(start, zone)
}
