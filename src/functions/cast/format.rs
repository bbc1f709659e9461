//! Casts to text: how each value is formatted.

use std::fmt::{Debug, Write};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewBuilder};

use super::foreign_text::{
    write_duration, write_fine_interval, write_moment, write_uuid, write_wide_decimal,
};
use crate::data::{Element, Field, FineInterval, Foreign, Physical, Type, unpack_wide};
use crate::functions::coercion::is_unnamed;
use crate::functions::{Environment, calendar};

/// Appends the text of the value at a row, which is not NULL.
pub(crate) type ValueFormatter<'a> = Box<dyn Fn(usize, &mut String) + 'a>;

/// Appends the text of one value, which is not NULL. For a whole column, use [`formatter`].
pub(crate) fn format(
    array: &dyn Array,
    ty: &Type,
    row: usize,
    environment: &Environment,
    out: &mut String,
) {
    formatter(array, ty, environment)(row, out);
}

/// The formatter for the rows of `array`. The type is looked at once, and not for each row.
pub(crate) fn formatter<'a>(
    array: &'a dyn Array,
    ty: &'a Type,
    environment: &Environment,
) -> ValueFormatter<'a> {
    let zone = environment.time_zone;
    match ty {
        Type::Boolean => by_value(array, |b, out| out.push_str(if b { "true" } else { "false" })),
        Type::Float => by_value(array, |value: f64, out| write_float(value as f32, out)),
        Type::Double => by_value(array, write_float::<f64>),
        Type::Decimal { precision, scale: scale @ 1.. } => {
            by_value(array, move |value, out| write_decimal(value, *precision, *scale, out))
        }
        Type::Varchar | Type::Json => by_value(array, |text, out| out.push_str(text)),
        Type::Blob => by_value(array, write_blob),
        Type::Date => by_value(array, calendar::write_date),
        Type::Time => by_value(array, calendar::write_time),
        Type::Timestamp => by_value(array, calendar::write_timestamp),
        Type::TimestampTz => by_value(array, move |at, out| calendar::write_instant(at, zone, out)),
        Type::Interval => by_value(array, calendar::write_interval),
        Type::List(element) | Type::Foreign(Foreign::Array { element, .. }) => {
            let elements = array.as_list::<i32>().values();
            let may_quote = !element.is_nested() && **element != Type::Json;
            let format =
                nullable_formatter(elements, formatter(elements, element, environment), may_quote);
            joined(array, ["[", ", ", "]"], format)
        }
        Type::Map(key, value) => {
            let entries = array.as_list::<i32>().values().as_struct();
            let format_key = item_formatter(entries.column(0), key, environment);
            let format_value = item_formatter(entries.column(1), value, environment);
            joined(array, ["{", ", ", "}"], paired(format_key, '=', format_value))
        }
        Type::Struct(fields) => struct_formatter(array, fields, environment),
        Type::Foreign(foreign) => foreign_formatter(array, foreign, environment),
        _ if ty.physical() == Physical::I128 => by_value(array, write_integer::<i128>),
        _ => by_value(array, write_integer::<i64>),
    }
}

/// The text of each value of `array`.
pub(crate) fn format_all(array: &dyn Array, format: &ValueFormatter) -> ArrayRef {
    let rows = array.len();
    let nulls = array.nulls();
    let mut texts = StringViewBuilder::with_capacity(rows);
    let mut text = String::new();
    for row in 0..rows {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) {
            texts.append_null();
        } else {
            text.clear();
            format(row, &mut text);
            texts.append_value(&text);
        }
    }
    Arc::new(texts.finish())
}

fn by_value<'a, T: Element<'a> + 'a>(
    array: &'a dyn Array,
    write: impl Fn(T, &mut String) + 'a,
) -> ValueFormatter<'a> {
    let reader = T::reader(array);
    Box::new(move |row, out| write(T::read(reader, row), out))
}

fn write_integer<I: itoa::Integer>(value: I, out: &mut String) {
    out.push_str(itoa::Buffer::new().format(value));
}

/// A type with no room for digits before the point shows none: `.5`.
fn write_decimal(value: i128, precision: u8, scale: u8, out: &mut String) {
    if value < 0 {
        out.push('-');
    }
    let width = usize::from(scale) + usize::from(precision > scale);
    calendar::write_padded(value.unsigned_abs(), width, out);
    out.insert(out.len() - usize::from(scale), '.');
}

/// The fewest digits that read back the same, with an exponent below 1e-4 and from 1e16 on.
fn write_float<F: ryu::Float + Debug + Into<f64>>(value: F, out: &mut String) {
    let double: f64 = value.into();
    if double.is_nan() {
        out.push_str(if double.is_sign_negative() { "-nan" } else { "nan" });
    } else if double == 0.0 || (1e-4..1e13).contains(&double.abs()) {
        out.push_str(ryu::Buffer::new().format_finite(value));
    } else {
        // `Debug` turns to an exponent at the right sizes, which ryu does not. The exponent then
        // gets a sign and two digits: `1e-7` becomes `1e-07`, and `1e16` becomes `1e+16`.
        let start = out.len();
        _ = write!(out, "{value:?}");
        if let Some(exponent) = out[start..].find('e').map(|at| start + at + 1) {
            match out.as_bytes()[exponent..] {
                [b'-', _] => out.insert(exponent + 1, '0'),
                [b'-', ..] => {}
                _ => out.insert(exponent, '+'),
            }
        }
    }
}

fn write_blob(bytes: &[u8], out: &mut String) {
    for &byte in bytes {
        match byte {
            b' '..=b'~' if !b"\\'\"".contains(&byte) => out.push(byte.into()),
            _ => _ = write!(out, "\\x{byte:02X}"),
        }
    }
}

/// Formats each of `lists` as its elements, with `marks` before, between and after them.
pub(super) fn joined<'a>(
    lists: &'a dyn Array,
    marks: [&'a str; 3],
    format_element: ValueFormatter<'a>,
) -> ValueFormatter<'a> {
    let offsets = lists.as_list::<i32>().offsets();
    let [open, separator, close] = marks;
    Box::new(move |row, out| {
        let start = offsets[row] as usize;
        let end = offsets[row + 1] as usize;
        out.push_str(open);
        for at in start..end {
            out.push_str(if at > start { separator } else { "" });
            format_element(at, out);
        }
        out.push_str(close);
    })
}

/// Formats the entries of a map.
pub(super) fn paired<'a>(
    key: ValueFormatter<'a>,
    separator: char,
    value: ValueFormatter<'a>,
) -> ValueFormatter<'a> {
    Box::new(move |row, out| {
        key(row, out);
        out.push(separator);
        value(row, out);
    })
}

/// `{'a': 1, 'b': 2}`, or for row values `(1, 2)` and `(1,)`.
fn struct_formatter<'a>(
    array: &'a dyn Array,
    fields: &'a [Field],
    environment: &Environment,
) -> ValueFormatter<'a> {
    let members = array.as_struct().columns().iter().zip(fields);
    let formatters: Vec<_> =
        members.map(|(member, field)| item_formatter(member, &field.ty, environment)).collect();
    let has_names = !is_unnamed(fields);
    let open = if has_names { "{" } else { "(" };
    let close = if has_names {
        "}"
    } else if fields.len() == 1 {
        ",)"
    } else {
        ")"
    };
    Box::new(move |row, out| {
        for (index, (field, format_member)) in fields.iter().zip(&formatters).enumerate() {
            out.push_str(if index > 0 { ", " } else { open });
            if has_names {
                write_quoted(&field.name, out);
                out.push_str(": ");
            }
            format_member(row, out);
        }
        out.push_str(close);
    })
}

fn foreign_formatter<'a>(
    array: &'a dyn Array,
    ty: &'a Foreign,
    environment: &Environment,
) -> ValueFormatter<'a> {
    let environment = *environment;
    match ty {
        Foreign::Uuid => by_value(array, write_uuid),
        Foreign::WideDecimal { scale, .. } => {
            by_value(array, |bytes, out| write_wide_decimal(unpack_wide(bytes), *scale, out))
        }
        Foreign::Union(members) => union_formatter(array, members, |values, member| {
            formatter(values, &member.ty, &environment)
        }),
        Foreign::CalendarIntervalNs => Box::new(move |row, out| {
            if let Some(interval) = FineInterval::at(array, row) {
                write_fine_interval(interval, out);
            }
        }),
        Foreign::EmptyStruct => Box::new(|_, out| out.push_str("{}")),
        Foreign::TimestampS | Foreign::TimestampMs => by_value(array, calendar::write_timestamp),
        Foreign::Collated(_) => by_value(array, |text, out| out.push_str(text)),
        Foreign::Enum(labels) => {
            by_value(array, |code: i64, out| out.push_str(&labels[code as usize]))
        }
        Foreign::IntervalNs => by_value(array, write_duration),
        _ => by_value(array, move |nanos, out| write_moment(nanos, ty, &environment, out)),
    }
}

/// Formats a union: each row by the formatter that `formatter_of` gave for the member it holds.
pub(super) fn union_formatter<'a>(
    array: &'a dyn Array,
    members: &'a [Field],
    formatter_of: impl Fn(&'a dyn Array, &'a Field) -> ValueFormatter<'a>,
) -> ValueFormatter<'a> {
    let held = array.as_struct().columns();
    let tags = i64::reader(&held[0]);
    let formatters: Vec<_> = held[1..]
        .iter()
        .zip(members)
        .map(|(values, member)| formatter_of(values, member))
        .collect();
    Box::new(move |row, out| formatters[tags[row] as usize](row, out))
}

/// Formats values inside a list or struct: NULLs too, and in quotes what could be misread.
fn item_formatter<'a>(
    array: &'a dyn Array,
    ty: &'a Type,
    environment: &Environment,
) -> ValueFormatter<'a> {
    nullable_formatter(array, formatter(array, ty, environment), !ty.is_nested())
}

fn nullable_formatter<'a>(
    array: &'a dyn Array,
    format: ValueFormatter<'a>,
    may_quote: bool,
) -> ValueFormatter<'a> {
    Box::new(move |row, out| {
        if array.is_null(row) {
            return out.push_str("NULL");
        }
        let start = out.len();
        format(row, out);
        if may_quote && needs_quotes(&out[start..]) {
            let text = out.split_off(start);
            write_quoted(&text, out);
        }
    })
}

fn needs_quotes(text: &str) -> bool {
    text.is_empty()
        || text.trim_ascii().len() < text.len()
        || text.eq_ignore_ascii_case("null")
        || text.bytes().any(|byte| b"\"'(),:=[]{}\\".contains(&byte))
}

fn write_quoted(text: &str, out: &mut String) {
    out.push('\'');
    for c in text.chars() {
        if matches!(c, '\'' | '\\') {
            out.push('\\');
        }
        out.push(c);
    }
    out.push('\'');
}
