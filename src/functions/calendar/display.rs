//! Writing dates, times and intervals as text, as CAST does.

use super::{
    Civil, Tz, date_of, is_finite_date, is_finite_timestamp, local_date_and_time, time_of,
};
use crate::data::{Interval, MICROS_PER_SECOND};

/// Writes `number` with zeros in front, up to `width` digits.
#[inline]
pub(crate) fn write_padded(number: impl itoa::Integer, width: usize, out: &mut String) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    (digits.len()..width).for_each(|_| out.push('0'));
    out.push_str(digits);
}

/// Writes `separator` and a number below 100.
#[inline]
fn write_field(separator: char, number: u32, out: &mut String) {
    out.push(separator);
    out.push(char::from(b'0' + (number / 10 % 10) as u8));
    out.push(char::from(b'0' + (number % 10) as u8));
}

pub(crate) fn write_date(date: i64, out: &mut String) {
    if !is_finite_date(date) {
        return out.push_str(if date < 0 { "-infinity" } else { "infinity" });
    }
    let Civil { year, month, day } = Civil::of(date);
    write_padded(if year > 0 { year } else { 1 - year }, 4, out);
    write_field('-', month, out);
    write_field('-', day, out);
    if year <= 0 {
        out.push_str(" (BC)");
    }
}

/// Writes a time of day, or any signed span of hours.
pub(crate) fn write_time(time: i64, out: &mut String) {
    if time < 0 {
        out.push('-');
    }
    let seconds = (time / MICROS_PER_SECOND).abs();
    let micros = (time % MICROS_PER_SECOND).abs();
    write_padded(seconds / 3_600, 2, out);
    write_field(':', (seconds / 60 % 60) as u32, out);
    write_field(':', (seconds % 60) as u32, out);
    if micros != 0 {
        out.push('.');
        write_padded(micros, 6, out);
        out.truncate(out.trim_end_matches('0').len());
    }
}

pub(crate) fn write_timestamp(timestamp: i64, out: &mut String) {
    write_date(date_of(timestamp), out);
    if is_finite_timestamp(timestamp) {
        out.push(' ');
        write_time(time_of(timestamp), out);
    }
}

/// Writes what the clocks of `zone` show at `instant`, and their offset.
pub(crate) fn write_instant(instant: i64, zone: Tz, out: &mut String) {
    if !is_finite_timestamp(instant) {
        return write_timestamp(instant, out);
    }
    let offset = zone.utc_offset(instant);
    let (date, time) = local_date_and_time(instant, offset);
    write_date(date, out);
    out.push(' ');
    write_time(time, out);
    write_offset(offset, out);
}

/// Writes `+HH`, with minutes and seconds only where they are needed.
pub(super) fn write_offset(offset: i32, out: &mut String) {
    let seconds = offset.unsigned_abs();
    write_field(if offset < 0 { '-' } else { '+' }, seconds / 3_600, out);
    if !seconds.is_multiple_of(3_600) {
        write_field(':', seconds / 60 % 60, out);
    }
    if !seconds.is_multiple_of(60) {
        write_field(':', seconds % 60, out);
    }
}

pub(crate) fn write_interval(interval: Interval, out: &mut String) {
    let Interval { months, days, micros } = interval;
    let start = out.len();
    for (count, unit) in [(months / 12, " year"), (months % 12, " month"), (days, " day")] {
        if count != 0 {
            out.push_str(itoa::Buffer::new().format(count));
            out.push_str(unit);
            out.push_str(if count.unsigned_abs() == 1 { " " } else { "s " });
        }
    }
    if micros != 0 || out.len() == start {
        write_time(micros, out);
    } else {
        out.pop();
    }
}
