//! Functions of dates, times and intervals, and what their kernels share.
//!
//! A TIMESTAMP behaves as a TIMESTAMPTZ would in UTC, so one kernel serves both: it asks
//! [`zone_of`] whose calendar to use. A function with no form for DATE gets its midnight.
//!
//! `construct` makes values and `extract` takes them apart. `arithmetic` has the operators,
//! `difference` measures between two values, `truncate` rounds down, `series` makes lists, and
//! `format` has `strftime` and `strptime`.

mod arithmetic;
mod construct;
mod difference;
mod extract;
mod format;
mod series;
#[cfg(test)]
mod tests;
mod truncate;

use arrow::array::{ArrayRef, new_null_array};

pub(super) use self::difference::age;
use super::Scalars;
use crate::data::{Element, Interval, Storable, Type, Vector, concat_arrays};
use crate::error::quoted;
use crate::functions::Call;
use crate::functions::calendar::{Part, Tz, add_interval, add_interval_in, zone_named};
use crate::functions::cast::format;
use crate::{Error, Result};

const TIMESTAMPS: [Type; 2] = [Type::Timestamp, Type::TimestampTz];

/// `construct` extends functions that `extract` adds.
pub(super) fn register(functions: &mut Scalars) {
    arithmetic::register(functions);
    extract::register(functions);
    construct::register(functions);
    difference::register(functions);
    format::register(functions);
    series::register(functions);
    truncate::register(functions);
}

/// The zone on whose clocks argument `index` is read.
fn zone_of(call: &Call, index: usize) -> Tz {
    if call.types[index] == Type::TimestampTz { call.environment.time_zone } else { Tz::UTC }
}

/// How an interval is added to a value of the type of argument `index`, a timestamp or an instant.
fn add_to(call: &Call, index: usize) -> impl Fn(i64, Interval) -> Option<i64> {
    let zone = (call.types[index] == Type::TimestampTz).then_some(call.environment.time_zone);
    move |value, interval| match zone {
        Some(zone) => add_interval_in(value, interval, zone),
        None => add_interval(value, interval),
    }
}

fn zone_called(name: &str) -> Result<Tz> {
    zone_named(name).ok_or_else(|| {
        Error::value(format!("unknown time zone {}", quoted(name)))
            .suggesting(name, Tz::all_names())
    })
}

/// Runs `kernel` with the text of argument `index`, which names a part, a zone or a format: once
/// if it is constant, and otherwise once for each run of rows that agree on it.
fn with_text(
    call: &Call,
    index: usize,
    kernel: impl Fn(&str, &Call) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let texts = &call.args[index];
    let run = |text: Option<&str>, call: &Call| match text {
        Some(text) => kernel(text, call),
        None => Ok(new_null_array(&call.returns.storage(), call.rows)),
    };
    if texts.is_constant {
        return run(texts.get(0), call);
    }
    let mut results = Vec::<ArrayRef>::new();
    let mut start = 0;
    while start < call.rows {
        let text = texts.get(start);
        let rows = (start..call.rows).take_while(|&row| texts.get(row) == text).count();
        let slice = |arg: &Vector| {
            if arg.is_constant {
                arg.clone()
            } else {
                Vector::varying(arg.array.slice(start, rows))
            }
        };
        let args: Vec<Vector> = call.args.iter().map(slice).collect();
        results.push(run(text, &Call { args: &args, rows, ..*call })?);
        start += rows;
    }
    concat_arrays(&results, call.returns)
}

/// Computes each row by its number, where `None` is an error that shows the call of `name`.
#[inline(always)]
fn checked<T: Storable>(
    call: &Call,
    name: &str,
    compute: impl Fn(usize) -> Option<T>,
) -> Result<ArrayRef> {
    call.map_rows(|row| compute(row).ok_or_else(|| out_of_range(call, name, row)))
}

/// As [`checked`], from the values of two arguments.
#[inline(always)]
fn checked2<'a, A: Element<'a>, B: Element<'a>, T: Storable>(
    call: &Call<'a>,
    name: &str,
    compute: impl Fn(A, B) -> Option<T>,
) -> Result<ArrayRef> {
    let a = call.reader(0);
    let b = call.reader(1);
    checked(call, name, |row| compute(a(row), b(row)))
}

#[cold]
fn out_of_range(call: &Call, name: &str, row: usize) -> Error {
    Error::value(format!("{} is out of range for {}", shown(call, name, row), call.returns))
}

/// The call at `row`, as in `make_date(2023, 2, 29)` or `'2024-01-01' + 1`.
fn shown(call: &Call, name: &str, row: usize) -> String {
    let show = |(arg, ty): (&Vector, &Type)| {
        let mut text = String::new();
        format(&arg.array, ty, arg.index(row), call.environment, &mut text);
        if ty.is_numeric() { text } else { quoted(&text) }
    };
    let args: Vec<String> = call.args.iter().zip(call.types).map(show).collect();
    match &args[..] {
        [a, b] if !name.starts_with(char::is_alphabetic) => format!("{a} {name} {b}"),
        _ => format!("{name}({})", args.join(", ")),
    }
}

fn no_such_part(part: Part, ty: &Type) -> Error {
    Error::value(format!("the part '{}' does not apply to {ty} here", part.name()))
}
