//! Reading dates, times and intervals from text, as CAST does. White space around one is ignored.

use super::scanner::Scanner;
use super::{
    INFINITE_DATE, MICROS_PER_HOUR, Part, days_from_civil, local_offset, time_from_clock,
    timestamp_at, zone_named,
};
use crate::data::{DAYS_PER_MONTH, Interval, MICROS_PER_DAY, MICROS_PER_SECOND};

/// `2024-01-31`, or the date of a timestamp as it is written.
pub(crate) fn parse_date(text: &str) -> Option<i64> {
    Scanner::whole(text, date_and_time).map(|written| written.date)
}

/// `13:45[:00[.5]]`, or the time of a timestamp as it is written.
pub(crate) fn parse_time(text: &str) -> Option<i64> {
    let alone = |scanner: &mut Scanner| {
        let time = time(scanner)?;
        (scanner.is_done() || scanner.utc_offset().is_some()).then_some(time)
    };
    Scanner::whole(text, alone).or_else(|| {
        let Written { date, time, .. } = Scanner::whole(text, date_and_time)?;
        (date.abs() != INFINITE_DATE).then_some(time)
    })
}

/// The clock reading as it is written, and its seconds east of UTC if an offset or zone follows.
pub(crate) fn parse_timestamp(text: &str) -> Option<(i64, Option<i32>)> {
    let Written { date, time, offset } = Scanner::whole(text, date_and_time)?;
    Some((timestamp_at(date, time)?, offset))
}

/// The date that a word such as `infinity` stands for.
pub(super) fn named_date(text: &str) -> Option<i64> {
    const NAMES: [(&str, i64); 5] = [
        ("infinity", INFINITE_DATE),
        ("inf", INFINITE_DATE),
        ("-infinity", -INFINITE_DATE),
        ("-inf", -INFINITE_DATE),
        ("epoch", 0),
    ];
    NAMES.into_iter().find_map(|(name, date)| name.eq_ignore_ascii_case(text).then_some(date))
}

/// A timestamp as the text has it, before any conversion between zones.
struct Written {
    date: i64,
    time: i64,
    /// Seconds east of UTC, if an offset or a zone follows the time.
    offset: Option<i32>,
}

fn date_and_time(scanner: &mut Scanner) -> Option<Written> {
    let date = date(scanner)?;
    if scanner.is_done() {
        return Some(Written { date, time: 0, offset: None });
    }
    let has_separator = scanner.eat(" ") || scanner.eat("T");
    if !has_separator {
        return None;
    }
    scanner.skip_spaces();
    let time = time(scanner)?;
    scanner.skip_spaces();
    let offset = match scanner.rest.as_bytes() {
        [] => None,
        [b'Z'] | [b'+' | b'-', ..] => Some(scanner.utc_offset()?),
        _ => {
            let zone = zone_named(std::mem::take(&mut scanner.rest))?;
            Some(local_offset(timestamp_at(date, time)?, zone))
        }
    };
    Some(Written { date, time, offset })
}

fn date(scanner: &mut Scanner) -> Option<i64> {
    if let Some(date) = named_date(scanner.rest) {
        scanner.rest = "";
        return Some(date);
    }
    let sign = if scanner.eat("-") { -1 } else { 1 };
    let mut year = sign * scanner.number(1..=9)?;
    let separator = scanner.take(1, |byte| b"-/\\ ".contains(byte));
    let month = scanner.number(1..=2).filter(|_| !separator.is_empty())?;
    scanner.expect(separator)?;
    let day = scanner.number(1..=2)?;
    if scanner.eat(" (BC)") {
        year = (year > 0).then_some(1 - year)?;
    }
    days_from_civil(year, month as u32, day as u32)
}

fn time(scanner: &mut Scanner) -> Option<i64> {
    let Clock { hours, micros } = clock(scanner)?;
    let time = time_from_clock(hours, 0, 0)? + micros;
    (time <= MICROS_PER_DAY).then_some(time)
}

struct Clock {
    /// Any number of them, since an interval is written this way too.
    hours: i64,
    /// What is past the last whole hour.
    micros: i64,
}

/// `H:MM[:SS[.f]]`.
fn clock(scanner: &mut Scanner) -> Option<Clock> {
    let hours = scanner.number(1..=10)?;
    scanner.expect(":")?;
    let minutes = scanner.number(1..=2)?;
    let mut micros = 0;
    if scanner.eat(":") {
        micros = scanner.number(1..=2)? * MICROS_PER_SECOND;
        if scanner.eat(".") {
            micros += scanner.fraction();
        }
    }
    Some(Clock { hours, micros: time_from_clock(0, minutes, micros)? })
}

/// Amounts such as `1 year`, `-1.5h` or `04:05:06`, which add up; `ago` at the end negates the sum.
pub(crate) fn parse_interval(text: &str) -> Option<Interval> {
    Scanner::whole(text, |scanner| {
        scanner.eat("@");
        scanner.skip_spaces();
        let mut sum = amount(scanner, Some(Part::Second))?;
        loop {
            scanner.skip_spaces();
            if scanner.eat("ago") {
                return sum.checked_neg();
            } else if scanner.is_done() {
                return Some(sum);
            }
            sum = sum.checked_add(amount(scanner, None)?)?;
        }
    })
}

/// One signed amount. A number at the very end of the text counts in `default_unit`.
fn amount(scanner: &mut Scanner, default_unit: Option<Part>) -> Option<Interval> {
    let sign = if scanner.eat("-") { -1 } else { 1 };
    let mut ahead = *scanner;
    if let Some(Clock { hours, micros }) = clock(&mut ahead) {
        *scanner = ahead;
        let micros = hours.checked_mul(MICROS_PER_HOUR)?.checked_add(micros)?;
        return Some(Interval::of_micros(sign * micros));
    }
    let whole = scanner.number(1..=usize::MAX)?;
    let fraction = match scanner.take(usize::MAX, |&byte| byte == b'.' || byte.is_ascii_digit()) {
        "" | "." => 0.0,
        digits => digits.parse().ok()?,
    };
    scanner.skip_spaces();
    let unit = match scanner.take(usize::MAX, u8::is_ascii_alphabetic) {
        "" => default_unit.filter(|_| scanner.is_done())?,
        name => Part::find(name)?,
    };
    let length = unit.length()?;
    let fraction = fraction_of(length, fraction).checked_mul(sign)?;
    length.checked_mul(sign * whole)?.checked_add(fraction)
}

/// Less than one of a unit, in the smaller units. Years and longer go no finer than months.
fn fraction_of(unit: Interval, fraction: f64) -> Interval {
    let months = f64::from(unit.months) * fraction;
    let days = months.fract() * DAYS_PER_MONTH as f64 + f64::from(unit.days) * fraction;
    match unit {
        Interval { months: 12.., .. } => Interval::of_months(months.round() as i32),
        Interval { micros: 1, .. } => Interval::default(),
        Interval { micros: 2.., .. } => {
            Interval::of_micros((unit.micros as f64 * fraction).round() as i64)
        }
        _ => {
            let rest = Interval::of_days_and_micros((days * MICROS_PER_DAY as f64).round() as i64);
            Interval { months: months as i32, ..rest }
        }
    }
}
