//! Making dates, times and intervals: from numbers, from the clock, and from another zone.

use arrow::array::{ArrayRef, AsArray};

use super::{Scalars, checked, out_of_range, with_text, zone_called};
use crate::Result;
use crate::data::Type::{
    self, BigInt, Date, Double, Integer, Time, Timestamp, TimestampTz, Varchar,
};
use crate::data::{DAYS_PER_MONTH, Element, Field, Interval, MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::functions::calendar::{
    MICROS_PER_MILLISECOND, Part, Tz, add_interval_in, date_of, days_from_civil, finite_timestamp,
    from_local, is_finite_date, nearest_integer, split_timestamp, time_from_clock, time_of,
    timestamp_at, to_local,
};
use crate::functions::{Call, Kernel};

/// A year, month, day, hour, minute and second.
const FIELDS: [Type; 6] = [BigInt, BigInt, BigInt, BigInt, BigInt, Double];

pub(super) fn register(functions: &mut Scalars) {
    register_makers(functions);
    register_intervals(functions);
    register_clock(functions);
}

fn register_makers(functions: &mut Scalars) {
    functions
        .add("make_date", "The date with a year, month and day, or that many days after 1970.")
        .form(&FIELDS[..3], Date, |call| checked(call, "make_date", date_reader(call, |y| y)))
        .form([Integer], Date, |call| {
            let days = call.reader(0);
            checked(call, "make_date", |row| Some(days(row)).filter(|&date| is_finite_date(date)))
        })
        .form([date_struct()], Date, date_of_struct);
    functions.add("make_time", "The time with an hour, minute and second.").form(
        &FIELDS[3..],
        Time,
        |call| checked(call, "make_time", time_reader(call, 0)),
    );
    functions
        .add("make_timestamp", "The timestamp with these fields, or microseconds since 1970.")
        .form(FIELDS, Timestamp, |call| {
            let date = date_reader(call, |year| year);
            let time = time_reader(call, 3);
            checked(call, "make_timestamp", |row| timestamp_at(date(row)?, time(row)?))
        })
        .form([BigInt], Timestamp, |call| since_epoch(call, "make_timestamp", 1));
    let from_milliseconds: Kernel = |call| since_epoch(call, "epoch_ms", MICROS_PER_MILLISECOND);
    functions.extend("epoch_ms").form([BigInt], Timestamp, from_milliseconds);
    functions.add("make_timestamp_ms", "The timestamp that many milliseconds after 1970.").form(
        [BigInt],
        Timestamp,
        from_milliseconds,
    );
    functions
        .add(
            "make_timestamptz",
            "The instant with these fields in a zone, or microseconds since 1970.",
        )
        .form(FIELDS, TimestampTz, |call| make_instant(call, call.environment.time_zone))
        .form([&FIELDS[..], &[Varchar]].concat(), TimestampTz, |call| {
            with_text(call, 6, |zone, call| make_instant(call, zone_called(zone)?))
        })
        .form([BigInt], TimestampTz, |call| since_epoch(call, "make_timestamptz", 1));
    functions.add("to_timestamp", "The instant that many seconds after 1970-01-01 UTC.").form(
        [Double],
        TimestampTz,
        |call| {
            let seconds = call.reader::<f64>(0);
            checked(call, "to_timestamp", |row| nearest_integer(seconds(row) * 1e6))
        },
    );
    functions
        .extend("timezone")
        .form([Varchar, Timestamp], TimestampTz, |call| at_time_zone(call, from_local))
        .form([Varchar, TimestampTz], Timestamp, |call| at_time_zone(call, to_local));
}

fn register_intervals(functions: &mut Scalars) {
    macro_rules! units {
        ($($name:literal => $part:ident, $doc:literal;)*) => {$(
            let kernel: Kernel = |call| to_interval(call, $name, Part::$part);
            functions.add($name, concat!("An interval of that many ", $doc, "."))
                .form([Double], Type::Interval, kernel);
        )*};
    }
    units! {
        "to_millennia" => Millennium, "whole millennia";
        "to_centuries" => Century, "whole centuries";
        "to_decades" => Decade, "whole decades";
        "to_years" => Year, "whole years";
        "to_quarters" => Quarter, "whole quarters";
        "to_months" => Month, "whole months";
        "to_weeks" => Week, "whole weeks";
        "to_days" => Day, "whole days";
        "to_hours" => Hour, "whole hours";
        "to_minutes" => Minute, "whole minutes";
        "to_seconds" => Second, "seconds";
        "to_milliseconds" => Millisecond, "milliseconds";
        "to_microseconds" => Microsecond, "whole microseconds";
    }
    // The one count that can have more digits than a DOUBLE holds.
    functions
        .extend("to_microseconds")
        .form([BigInt], Type::Interval, |call| call.map1(Interval::of_micros));
    functions
        .add("normalized_interval", "The interval with 24 hours as a day and 30 days as a month.")
        .form([Type::Interval], Type::Interval, |call| {
            let interval = call.reader(0);
            checked(call, "normalized_interval", |row| normalized(interval(row)))
        });
}

fn register_clock(functions: &mut Scalars) {
    functions
        .add("now", "The instant at which the statement started.")
        .reading_the_clock()
        .aliases(&["current_timestamp", "get_current_timestamp", "transaction_timestamp"])
        .form([], TimestampTz, |call| call.map_rows(|_| call.environment.now));
    functions
        .add("current_date", "Today's date in the session's time zone.")
        .reading_the_clock()
        .aliases(&["today"])
        .form([], Date, |call| local_now(call, date_of));
    functions
        .add("current_localtimestamp", "The date and time in the session's time zone.")
        .reading_the_clock()
        .aliases(&["localtimestamp"])
        .form([], Timestamp, |call| local_now(call, |now| now));
    functions
        .add("current_localtime", "The time of day in the session's time zone.")
        .reading_the_clock()
        .aliases(&["localtime", "current_time", "get_current_time"])
        .form([], Time, |call| local_now(call, time_of));
    functions.add("ago", "The instant that is an interval before now.").reading_the_clock().form(
        [Type::Interval],
        TimestampTz,
        |call| {
            let interval = call.reader::<Interval>(0);
            let now = call.environment.now;
            let zone = call.environment.time_zone;
            checked(call, "ago", |row| add_interval_in(now, interval(row).checked_neg()?, zone))
        },
    );
}

fn local_now(call: &Call, part: fn(i64) -> i64) -> Result<ArrayRef> {
    let value = to_local(call.environment.now, call.environment.time_zone).map(part);
    checked(call, "now", |_| value)
}

fn date_struct() -> Type {
    Type::Struct(["year", "month", "day"].map(|name| Field::new(name, BigInt)).into())
}

fn date_of_struct(call: &Call) -> Result<ArrayRef> {
    let whole = call.args[0].expand(call.rows)?;
    let fields = whole.as_struct().columns();
    let date = |row| {
        let [year, month, day] = [0, 1, 2].map(|index| i64::at(&fields[index], row));
        let (Some(year), Some(month), Some(day)) = (year, month, day) else { return Ok(None) };
        let date = valid_date(year, month, day);
        date.map(Some).ok_or_else(|| out_of_range(call, "make_date", row))
    };
    call.map_rows(date)
}

fn valid_date(year: i64, month: i64, day: i64) -> Option<i64> {
    days_from_civil(year, month.try_into().ok()?, day.try_into().ok()?)
}

/// Reads a date from the first three arguments. `year_of` interprets the first.
fn date_reader(call: &Call, year_of: fn(i64) -> i64) -> impl Fn(usize) -> Option<i64> {
    let [year, month, day] = [0, 1, 2].map(|index| call.reader::<i64>(index));
    move |row| valid_date(year_of(year(row)), month(row), day(row))
}

/// Reads a time from three arguments. A leap second runs over into the next minute.
fn time_reader(call: &Call, first: usize) -> impl Fn(usize) -> Option<i64> {
    let hour = call.reader(first);
    let minute = call.reader(first + 1);
    let second = call.reader::<f64>(first + 2);
    move |row| {
        let second = Some(second(row)).filter(|second| (0.0..61.0).contains(second))?;
        let micros = (second * MICROS_PER_SECOND as f64).round() as i64;
        let time = time_from_clock(hour(row), minute(row), 0)? + micros;
        (time <= MICROS_PER_DAY).then_some(time)
    }
}

fn make_instant(call: &Call, zone: Tz) -> Result<ArrayRef> {
    // In `make_timestamptz` year −1 is 1 BC, which everywhere else is year 0.
    let date = date_reader(call, |year| year + i64::from(year < 0));
    let time = time_reader(call, 3);
    checked(call, "make_timestamptz", |row| from_local(timestamp_at(date(row)?, time(row)?)?, zone))
}

fn since_epoch(call: &Call, name: &str, unit: i64) -> Result<ArrayRef> {
    let count = call.reader::<i64>(0);
    checked(call, name, |row| finite_timestamp(i128::from(count(row)) * i128::from(unit)))
}

fn at_time_zone(call: &Call, convert: fn(i64, Tz) -> Option<i64>) -> Result<ArrayRef> {
    with_text(call, 0, |zone, call| {
        let zone = zone_called(zone)?;
        let timestamp = call.reader(1);
        checked(call, "timezone", |row| convert(timestamp(row), zone))
    })
}

fn to_interval(call: &Call, name: &str, unit: Part) -> Result<ArrayRef> {
    let count = call.reader::<f64>(0);
    let length = unit.length().unwrap_or_default();
    checked(call, name, |row| match unit {
        Part::Second | Part::Millisecond => {
            nearest_integer(count(row) * length.micros as f64).map(Interval::of_micros)
        }
        _ => length.checked_mul(nearest_integer(count(row).trunc())?),
    })
}

fn normalized(interval: Interval) -> Option<Interval> {
    let (days, micros) = split_timestamp(interval.micros);
    let days = days + i64::from(interval.days);
    let months = days.div_euclid(DAYS_PER_MONTH) + i64::from(interval.months);
    Some(Interval {
        months: months.try_into().ok()?,
        days: days.rem_euclid(DAYS_PER_MONTH) as i32,
        micros,
    })
}
