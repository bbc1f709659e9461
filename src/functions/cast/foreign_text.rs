//! The text of single values of the [`Foreign`] types.

use std::fmt::Write;

use arrow::datatypes::i256;

use crate::data::{FineInterval, Foreign, Interval, NANOS_PER_MICRO};
use crate::functions::{Environment, calendar};

const MICRO: i128 = NANOS_PER_MICRO as i128;
const SECOND: i128 = 1_000_000_000;

pub(super) fn write_uuid(bytes: &[u8], out: &mut String) {
    for (index, byte) in bytes.iter().enumerate() {
        let hyphen = if matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" };
        _ = write!(out, "{hyphen}{byte:02x}");
    }
}

pub(super) fn write_wide_decimal(digits: i256, scale: i8, out: &mut String) {
    let text = digits.to_string();
    let places = usize::from(scale.unsigned_abs());
    let (sign, text) = text.split_at(digits.is_negative().into());
    if scale > 0 {
        _ = write!(out, "{sign}{text:0>width$}", width = places + 1);
        out.insert(out.len() - places, '.');
    } else {
        let zeros = if digits == i256::ZERO { 0 } else { places };
        _ = write!(out, "{sign}{text}{}", "0".repeat(zeros));
    }
}

pub(super) fn write_fine_interval(interval: FineInterval, out: &mut String) {
    let FineInterval { months, days, nanos } = interval;
    if (months, days) != (0, 0) {
        calendar::write_interval(Interval { months, days, micros: 0 }, out);
        if nanos == 0 {
            return;
        }
        out.push(' ');
    }
    write_duration(nanos, out);
}

/// Writes a duration as hours, of which there may be more than an INTERVAL's time can hold.
pub(super) fn write_duration(nanos: i128, out: &mut String) {
    let sign = if nanos < 0 { "-" } else { "" };
    let seconds = nanos.abs() / SECOND;
    _ = write!(out, "{sign}{:02}:{:02}:{:02}", seconds / 3_600, seconds / 60 % 60, seconds % 60);
    out.push_str(&fraction_text(nanos.abs()));
}

/// Writes a time or a timestamp as its native type would, but with all nine digits of the second.
pub(super) fn write_moment(nanos: i128, ty: &Foreign, environment: &Environment, out: &mut String) {
    let start = out.len();
    let micros = nanos.div_euclid(MICRO) as i64;
    match ty {
        Foreign::TimestampNs => calendar::write_timestamp(micros, out),
        Foreign::TimestampTzNs => calendar::write_instant(micros, environment.time_zone, out),
        _ => calendar::write_time(micros, out),
    }
    if let Some(colon) = out[start..].find(':').filter(|_| nanos % MICRO != 0) {
        let point = start + colon + ":MM:SS".len();
        let written =
            out[point..].bytes().take_while(|&byte| byte == b'.' || byte.is_ascii_digit());
        let end = point + written.count();
        out.replace_range(point..end, &fraction_text(nanos));
    }
}

/// The point and the digits after the whole seconds, or nothing if there are none.
fn fraction_text(nanos: i128) -> String {
    let text = format!(".{:09}", nanos.rem_euclid(SECOND));
    text.trim_end_matches(['0', '.']).to_owned()
}
