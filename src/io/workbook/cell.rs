//! The value of a cell as a field of CSV. A number or a date is spelled so that it can be read in
//! only one way, whatever its format showed.

use std::fmt::Write;

use calamine::{Data, ExcelDateTime};
use jiff::SignedDuration;

/// The serial number of the day after 9999-12-31.
const END_OF_DATES: f64 = 2_958_466.0;

const MILLIS_PER_DAY: f64 = 86_400_000.0;

/// Up to here a double holds every whole number.
const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;

pub(super) fn is_text(value: &Data) -> bool {
    matches!(value, Data::String(_))
}

/// Whether it tells what its row is about, as a name or a day does, and is no amount.
pub(super) fn is_label(value: &Data) -> bool {
    match value {
        Data::String(_) | Data::DateTimeIso(_) | Data::Bool(_) => true,
        Data::DateTime(moment) => !moment.is_duration(),
        _ => false,
    }
}

pub(super) fn is_blank(value: &Data) -> bool {
    matches!(value, Data::Empty) || matches!(value, Data::String(text) if text.is_empty())
}

pub(super) fn write_field(value: &Data, out: &mut String) {
    match value {
        Data::Float(number) => write_number(*number, out),
        Data::DateTime(moment) => write_moment(moment, out),
        Data::DurationIso(text) if let Ok(span) = text.parse::<SignedDuration>() => {
            write_clock(span.as_millis() as i64, out)
        }
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => {
            write_text(text, out)
        }
        Data::Int(_) | Data::Bool(_) | Data::Error(_) | Data::Empty => {
            write_text(&value.to_string(), out)
        }
    }
}

fn write_text(text: &str, out: &mut String) {
    match text.contains([',', '"', '\n', '\r']) {
        true => out.extend(["\"", &text.replace('"', "\"\""), "\""]),
        false => out.push_str(text),
    }
}

fn write_number(number: f64, out: &mut String) {
    if number.fract() == 0.0 && number.abs() <= EXACT_INTEGERS {
        return out.push_str(itoa::Buffer::new().format(number as i64));
    }
    out.push_str(ryu::Buffer::new().format(number));
}

/// Whether `value`, which is spelled `field`, is a number such as `1.234`.
pub(super) fn has_three_decimals(value: &Data, field: &str) -> bool {
    let is_plain = matches!(value, Data::Float(_)) && !field.contains('e');
    is_plain && field.len() > 4 && field.as_bytes()[field.len() - 4] == b'.'
}

/// Whether it is text such as `2,5` or `1.234.567`, beside which `1.234` may be a whole number.
pub(super) fn has_other_marks(value: &Data) -> bool {
    let Data::String(text) = value else { return false };
    let has_a_comma = |three: &[u8]| matches!(three, [b'0'..=b'9', b',', b'0'..=b'9']);
    let has_a_group = |five: &[u8]| matches!(five, [b'.', b'0'..=b'9', _, b'0'..=b'9', b'.']);
    let bytes = text.as_bytes();
    let may_be_a_number = bytes.iter().filter(|byte| byte.is_ascii_alphabetic()).nth(3).is_none();
    may_be_a_number && (bytes.windows(3).any(has_a_comma) || bytes.windows(5).any(has_a_group))
}

/// Whether it is text such as `1.10` or `1E5`, which a number would spell otherwise.
pub(super) fn is_number_like_code(value: &Data) -> bool {
    let Data::String(text) = value else { return false };
    let has_a_last_zero = text.ends_with('0') && text.contains('.');
    let starts_with_a_digit = text.starts_with(|first: char| first.is_ascii_digit());
    starts_with_a_digit
        && (has_a_last_zero || text.contains(['e', 'E']))
        && text.parse::<f64>().is_ok()
}

/// A time of day is a moment within day 0, in either system of dates.
fn write_moment(moment: &ExcelDateTime, out: &mut String) {
    let days = moment.as_f64();
    if moment.is_duration() || (0.0..1.0).contains(&days) {
        return write_clock((days * MILLIS_PER_DAY).round() as i64, out);
    }
    if !(0.0..END_OF_DATES).contains(&days) {
        return write_number(days, out);
    }
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    _ = write!(out, "{year:04}-{month:02}-{day:02}");
    let seconds = (i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second);
    let millis = seconds * 1000 + i64::from(milli);
    if millis > 0 {
        out.push(' ');
        write_clock(millis, out);
    }
}

fn write_clock(millis: i64, out: &mut String) {
    let sign = if millis < 0 { "-" } else { "" };
    let fraction = millis.unsigned_abs() % 1000;
    let seconds = millis.unsigned_abs() / 1000;
    _ = write!(out, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if fraction > 0 {
        _ = write!(out, ".{fraction:03}");
    }
}
