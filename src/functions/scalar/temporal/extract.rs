//! Taking a part out of a date, a time or an interval. An infinity has none, and gives NULL.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;

use super::{Scalars, TIMESTAMPS, checked, no_such_part, out_of_range, with_text, zone_of};
use crate::data::Type::{
    self, BigInt, Boolean, Date, Double, Time, Timestamp, TimestampTz, Varchar,
};
use crate::data::{Field, Foreign, Interval, MICROS_PER_DAY, MICROS_PER_SECOND, struct_array};
use crate::functions::calendar::{
    Civil, INFINITE_DATE, INFINITE_TIMESTAMP, IsoWeek, MICROS_PER_HOUR, MICROS_PER_MILLISECOND,
    MICROS_PER_MINUTE, MONTH_NAMES, Part, WEEKDAY_NAMES, is_finite_date, is_finite_timestamp,
    iso_week, iso_weekday, split_timestamp, time_of,
};
use crate::functions::cast::{OnFailure, cast};
use crate::functions::coercion::Operand;
use crate::functions::scalar::operands::cheapest_type;
use crate::functions::scalar::structs::check_names;
use crate::functions::{Call, Kernel, Outcome, Signature, build_rows};
use crate::{Error, Result};

const TEMPORAL: [Type; 5] = [Date, Timestamp, TimestampTz, Time, Type::Interval];

/// The Julian day number of 1970-01-01.
const JULIAN_EPOCH: i64 = 2_440_588;

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("date_part", "The named part of a date, time or interval, as `extract` gives it.")
        .aliases(&["datepart"])
        .generic("(VARCHAR, temporal) -> BIGINT or DOUBLE", date_part_signature, date_part)
        .generic("(VARCHAR[], temporal) -> STRUCT", date_parts_signature, date_parts);
    macro_rules! parts {
        ($($part:ident $aliases:tt $doc:literal)*) => {$(
            let part = Part::$part;
            let kernel: Kernel = |call| extract(Part::$part, call, 0);
            let function = functions.add(part.name(), $doc).aliases(&$aliases);
            for ty in TEMPORAL.into_iter().filter(|ty| has_part(ty, part)) {
                function.form([ty], type_of(part), kernel);
            }
        )*};
    }
    parts! {
        Era [] "1 for a date AD, and 0 for one BC."
        Millennium [] "The millennium; the third began in 2001."
        Century [] "The century; the 21st began in 2001."
        Decade [] "The year divided by ten."
        Year [] "The year, with 0 for 1 BC."
        IsoYear [] "The year that the ISO week belongs to."
        Quarter [] "The quarter of the year, from 1 to 4."
        Month [] "The month, from 1 to 12."
        Week ["weekofyear"] "The ISO week, from 1 to 53."
        YearWeek [] "The ISO year and week as one number, such as 202053."
        Day ["dayofmonth"] "The day of the month."
        DayOfYear [] "The day of the year, from 1."
        DayOfWeek ["weekday"] "The day of the week, from Sunday as 0."
        IsoDayOfWeek [] "The day of the week, from Monday as 1."
        Hour [] "The hour."
        Minute [] "The minute of the hour."
        Second [] "The whole seconds of the minute."
        Millisecond [] "The milliseconds of the minute."
        Microsecond [] "The microseconds of the minute."
        Epoch [] "The seconds since 1970-01-01, or in a time or an interval."
        Julian [] "The Julian day, with the time as its fraction."
        Timezone [] "The UTC offset in seconds; or, given a zone first, AT TIME ZONE."
        TimezoneHour [] "The hours of the UTC offset."
        TimezoneMinute [] "The minutes of the UTC offset."
    }
    register_epochs(functions);
    register_calendar(functions);
    register_finiteness(functions);
}

fn register_epochs(functions: &mut Scalars) {
    let epochs: [(_, _, Kernel); 3] = [
        ("epoch_ms", "Milliseconds since 1970-01-01, or the timestamp for that many.", epoch_ms),
        ("epoch_us", "Microseconds since 1970-01-01.", |call| epoch_in(call, "epoch_us", Some)),
        ("epoch_ns", "Nanoseconds since 1970-01-01.", |call| {
            epoch_in(call, "epoch_ns", |micros| micros.checked_mul(1_000))
        }),
    ];
    for (name, doc, kernel) in epochs {
        let function = functions.add(name, doc);
        for ty in [Timestamp, TimestampTz, Time, Type::Interval] {
            function.form([ty], BigInt, kernel);
        }
    }
    for ty in [Foreign::TimestampNs, Foreign::TimestampTzNs, Foreign::TimeNs, Foreign::IntervalNs] {
        functions.extend("epoch_ns").form([Type::Foreign(ty)], BigInt, |call| {
            let nanos = call.reader::<i128>(0);
            checked(call, "epoch_ns", |row| i64::try_from(nanos(row)).ok())
        });
    }
    functions
        .add("make_timestamp_ns", "The timestamp for so many nanoseconds since 1970-01-01.")
        .form([BigInt], Type::Foreign(Foreign::TimestampNs), |call| {
            call.map1(|nanos: i64| i128::from(nanos))
        });
}

fn register_calendar(functions: &mut Scalars) {
    let of_dates: [(_, _, _, Kernel); 4] = [
        ("dayname", "The English name of the weekday.", Varchar, |call| {
            each_date(call, 0, |date| WEEKDAY_NAMES[iso_weekday(date) as usize - 1])
        }),
        ("monthname", "The English name of the month.", Varchar, |call| {
            each_date(call, 0, |date| MONTH_NAMES[Civil::of(date).month as usize - 1])
        }),
        ("days_in_month", "The number of days in the month.", BigInt, |call| {
            each_date(call, 0, |date| i64::from(Civil::of(date).days_in_month()))
        }),
        ("last_day", "The last date of the month.", Date, |call| each_date(call, 0, last_day)),
    ];
    for (name, doc, returns, kernel) in of_dates {
        let function = functions.add(name, doc);
        for ty in [Date, Timestamp, TimestampTz] {
            function.form([ty], returns.clone(), kernel);
        }
    }
}

fn register_finiteness(functions: &mut Scalars) {
    functions.extend("isfinite").form([Date], Boolean, |call| call.map1(is_finite_date));
    functions.extend("isinf").form([Date], Boolean, |call| call.map1(|d| !is_finite_date(d)));
    for ty in TIMESTAMPS {
        functions
            .extend("isfinite")
            .form([ty.clone()], Boolean, |call| call.map1(is_finite_timestamp));
        functions
            .extend("isinf")
            .form([ty], Boolean, |call| call.map1(|t| !is_finite_timestamp(t)));
    }
}

fn last_day(date: i64) -> Result<i64> {
    let civil = Civil::of(date);
    let last = date + i64::from(civil.days_in_month() - civil.day);
    if !is_finite_date(last) {
        return Err(Error::value("the last day of the month is out of range for DATE"));
    }
    Ok(last)
}

fn type_of(part: Part) -> Type {
    if matches!(part, Part::Epoch | Part::Julian) { Double } else { BigInt }
}

fn is_of_zone(part: Part) -> bool {
    matches!(part, Part::Timezone | Part::TimezoneHour | Part::TimezoneMinute)
}

fn has_part(ty: &Type, part: Part) -> bool {
    let is_of_clock = part.length().is_some_and(|length| length.micros > 0);
    let is_interval_field = part.length().is_some() && part != Part::Week;
    match ty {
        Time => part == Part::Epoch || is_of_zone(part) || is_of_clock,
        Type::Interval => part == Part::Epoch || is_interval_field,
        _ => true,
    }
}

/// A part that differs from row to row may be fractional, so it is always a DOUBLE.
fn date_part_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [part @ Operand { ty: Varchar | Type::Null, .. }, value] = operands else {
        return Ok(None);
    };
    let Some(ty) = cheapest_type(&operands[1..], &TEMPORAL) else { return Ok(None) };
    // As in DuckDB, the part does not narrow the type of a constant NULL.
    let is_null = value.constant.as_ref().is_some_and(|value| value.nulls(1).is_some());
    let part = part.constant_text().map(Part::named).transpose()?.filter(|_| !is_null);
    Ok(Some(Signature::new([Varchar, ty], part.map_or(Double, type_of))))
}

fn date_part(call: &Call) -> Result<ArrayRef> {
    with_text(call, 0, |name, call| {
        let part = Part::named(name)?;
        let values = extract(part, call, 1)?;
        cast(&values, &type_of(part), call.returns, OnFailure::Error, call.environment)
    })
}

/// A constant list of parts, each of which names a field of the result.
fn date_parts_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [Operand { ty: list, constant: Some(names), .. }, _] = operands else { return Ok(None) };
    let ty = cheapest_type(&operands[1..], &TEMPORAL).filter(|_| *list == Type::list(Varchar));
    let Some(ty) = ty else { return Ok(None) };
    let field = |name: Option<&str>| {
        let name = name.unwrap_or("NULL");
        Ok(Field::new(name, type_of(Part::named(name)?)))
    };
    let names = names.array.as_list::<i32>().value(0);
    let fields = names.as_string_view().iter().map(field).collect::<Result<Vec<_>>>()?;
    check_names(&fields)?;
    Ok((!fields.is_empty())
        .then(|| Signature::new([list.clone(), ty], Type::Struct(fields.into()))))
}

fn date_parts(call: &Call) -> Result<ArrayRef> {
    let names = call.args[0].array.as_list::<i32>().value(0);
    let members =
        names.as_string_view().iter().flatten().map(|name| extract(Part::named(name)?, call, 1));
    Ok(struct_array(members.collect::<Result<_>>()?, call.nulls()))
}

/// The `part` of argument `index`. The match is outside the loops, so that each is a tight one.
fn extract(part: Part, call: &Call, index: usize) -> Result<ArrayRef> {
    let ty = &call.types[index];
    // A DATE has forms for the parts of a zone only so that it is not cast to a TIMESTAMP.
    if !has_part(ty, part) || *ty == Date && is_of_zone(part) {
        return Err(no_such_part(part, ty));
    }
    if *ty == Type::Interval {
        let interval = call.reader(index);
        return match part {
            Part::Epoch => call.map_rows(|row| interval_seconds(interval(row))),
            _ => call.map_rows(|row| interval_part(part, interval(row))),
        };
    }
    let year = |date| Civil::of(date).year;
    let offset = |instant| i64::from(zone_of(call, index).utc_offset(instant));
    // The types to read the argument as: `local` for what the clocks show, and `absolute` for the
    // microseconds since 1970. A TIME needs no cast, as it is stored like a time on 1970-01-01.
    let local = if *ty == Time { ty } else { &Timestamp };
    let absolute = if matches!(ty, Time | TimestampTz) { ty } else { &Timestamp };
    match part {
        Part::Era => each_date(call, index, |date| i64::from(year(date) > 0)),
        Part::Millennium => each_date(call, index, |date| period_number(year(date), 1_000)),
        Part::Century => each_date(call, index, |date| period_number(year(date), 100)),
        Part::Decade => each_date(call, index, |date| year(date) / 10),
        Part::Year => each_date(call, index, year),
        Part::IsoYear => each_date(call, index, |date| iso_week(date).year),
        Part::Quarter => {
            each_date(call, index, |date| i64::from(Civil::of(date).month.div_ceil(3)))
        }
        Part::Month => each_date(call, index, |date| i64::from(Civil::of(date).month)),
        Part::Week => each_date(call, index, |date| iso_week(date).week),
        Part::YearWeek => each_date(call, index, |date| {
            let IsoWeek { year, week } = iso_week(date);
            year * 100 + if year > 0 { week } else { -week }
        }),
        Part::Day => each_date(call, index, |date| i64::from(Civil::of(date).day)),
        Part::DayOfYear => each_date(call, index, |date| Civil::of(date).ordinal()),
        Part::DayOfWeek => each_date(call, index, |date| iso_weekday(date) % 7),
        Part::IsoDayOfWeek => each_date(call, index, iso_weekday),
        Part::Hour | Part::Minute | Part::Second | Part::Millisecond | Part::Microsecond => {
            each(call, index, local, |reading| {
                clock_part(part, if *ty == Time { reading } else { time_of(reading) })
            })
        }
        Part::Epoch => {
            each(call, index, absolute, |micros| micros as f64 / MICROS_PER_SECOND as f64)
        }
        Part::Julian => each(call, index, local, |reading| {
            let (date, time) = split_timestamp(reading);
            (date + JULIAN_EPOCH) as f64 + time as f64 / MICROS_PER_DAY as f64
        }),
        Part::Timezone => each(call, index, absolute, offset),
        Part::TimezoneHour => each(call, index, absolute, |instant| offset(instant) / 3_600),
        Part::TimezoneMinute => each(call, index, absolute, |instant| offset(instant) / 60 % 60),
    }
}

fn each_date<T: Outcome>(call: &Call, index: usize, part: impl Fn(i64) -> T) -> Result<ArrayRef> {
    each(call, index, &Date, part)
}

/// Computes `part` from each finite value of argument `index`, once that is cast to `ty`.
fn each<T: Outcome>(
    call: &Call,
    index: usize,
    ty: &Type,
    part: impl Fn(i64) -> T,
) -> Result<ArrayRef> {
    let array = call.args[index].expand(call.rows)?;
    let array = cast(&array, &call.types[index], ty, OnFailure::Error, call.environment)?;
    let values = array.as_primitive::<Int64Type>().values();
    let infinity = if *ty == Date { INFINITE_DATE } else { INFINITE_TIMESTAMP }.unsigned_abs();
    build_rows(call.rows, array.nulls(), |row| {
        if values[row].unsigned_abs() < infinity { part(values[row]).resolve() } else { Ok(None) }
    })
}

/// Centuries and millennia count from 1 forwards, and from −1 backwards.
fn period_number(year: i64, years: i64) -> i64 {
    if year > 0 { (year - 1) / years + 1 } else { year / years - 1 }
}

#[inline]
fn clock_part(part: Part, micros: i64) -> i64 {
    match part {
        Part::Hour => micros / MICROS_PER_HOUR,
        Part::Minute => micros / MICROS_PER_MINUTE % 60,
        Part::Second => micros / MICROS_PER_SECOND % 60,
        Part::Millisecond => micros % MICROS_PER_MINUTE / MICROS_PER_MILLISECOND,
        _ => micros % MICROS_PER_MINUTE,
    }
}

fn interval_part(part: Part, interval: Interval) -> i64 {
    match (part, part.length()) {
        (Part::Quarter, _) => (interval.months % 12 / 3 + 1).into(),
        (Part::Month, _) => (interval.months % 12).into(),
        (Part::Day, _) => interval.days.into(),
        (_, Some(Interval { months: unit @ 1.., .. })) => (interval.months / unit).into(),
        _ => clock_part(part, interval.micros),
    }
}

/// A year counts as 365.25 days, and any further month as 30.
fn interval_seconds(interval: Interval) -> f64 {
    let days = f64::from(interval.months / 12) * 365.25
        + f64::from(interval.months % 12 * 30)
        + f64::from(interval.days);
    days * 86_400.0 + interval.micros as f64 / MICROS_PER_SECOND as f64
}

/// A timestamp is rounded to the millisecond, and a time or an interval is cut.
fn epoch_ms(call: &Call) -> Result<ArrayRef> {
    let rounds = TIMESTAMPS.contains(&call.types[0]);
    epoch_in(call, "epoch_ms", |micros| {
        // From half a millisecond on, this is 1 or -1.
        let carry = if rounds { micros % 1_000 / 500 } else { 0 };
        Some(micros / 1_000 + carry)
    })
}

/// What `convert` makes of the microseconds since 1970, or in a time or an interval.
fn epoch_in(call: &Call, name: &str, convert: impl Fn(i64) -> Option<i64>) -> Result<ArrayRef> {
    if call.types[0] == Type::Interval {
        let interval = call.reader::<Interval>(0);
        return checked(call, name, |row| convert(interval(row).nominal_micros().try_into().ok()?));
    }
    let micros = call.reader(0);
    call.map_rows(|row| {
        let converted = || convert(micros(row)).ok_or_else(|| out_of_range(call, name, row));
        is_finite_timestamp(micros(row)).then(converted).transpose()
    })
}
