//! The values of a result as PostgreSQL writes them, in text or in binary.

use std::io::Write;
use std::sync::Arc;

use bytes::{BufMut, BytesMut};
use sipql::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use sipql::arrow::compute::cast;
use sipql::arrow::datatypes::{
    DataType, Date32Type, Field, Float32Type, Float64Type, Int64Type, IntervalMonthDayNano,
    IntervalMonthDayNanoType, Schema, TimeUnit,
};
use sipql::text::spell_column;
use sipql::{Format, Writer};

use super::types::{EPOCH_DAYS, EPOCH_MICROS, Form, Formats, PgType};
use crate::server::problem::Problem;

type Result<T> = std::result::Result<T, Problem>;

/// The encoded values of one column.
#[derive(Default)]
pub struct Cells {
    bytes: Vec<u8>,
    /// Where each starts and ends. `None` for NULL.
    ranges: Vec<Option<(usize, usize)>>,
}

impl Cells {
    /// `write` is called for each row of `values` that is not NULL.
    fn of(values: &dyn Array, mut write: impl FnMut(usize, &mut Vec<u8>)) -> Self {
        let mut cells = Self::default();
        let nulls = values.logical_nulls();
        for row in 0..values.len() {
            let start = cells.bytes.len();
            let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
            if is_valid {
                write(row, &mut cells.bytes);
            }
            cells.ranges.push(is_valid.then_some((start, cells.bytes.len())));
        }
        cells
    }

    pub fn get(&self, row: usize) -> Option<&[u8]> {
        self.ranges[row].map(|(start, end)| &self.bytes[start..end])
    }

    /// Writes a value after its length, which is −1 for NULL.
    fn put(&self, row: usize, out: &mut impl BufMut) {
        out.put_i32(self.get(row).map_or(-1, |value| value.len() as i32));
        out.put_slice(self.get(row).unwrap_or_default());
    }
}

pub fn columns_of(batch: &RecordBatch, formats: &Formats) -> Result<Vec<Cells>> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns()).enumerate();
    columns
        .map(|(place, (field, values))| {
            cells(field, values, PgType::of_field(field), formats.is_binary(place))
        })
        .collect()
}

/// The values of a row, as both a DataRow and a binary COPY have them.
pub fn put_row(columns: &[Cells], row: usize, out: &mut BytesMut) {
    columns.iter().for_each(|column| column.put(row, out));
}

fn converted(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(cast(values, to).map_err(sipql::Error::from)?)
}

fn cells(field: &Field, values: &ArrayRef, ty: PgType, is_binary: bool) -> Result<Cells> {
    // PostgreSQL has no finer time than microseconds.
    let in_micros = match values.data_type() {
        DataType::Timestamp(_, zone) => {
            Some(DataType::Timestamp(TimeUnit::Microsecond, zone.clone()))
        }
        DataType::Time64(_) => Some(DataType::Time64(TimeUnit::Microsecond)),
        _ => None,
    };
    if let Some(micros) = in_micros.filter(|micros| micros != values.data_type()) {
        let values = converted(values, &micros)?;
        return cells(&Field::new("", micros, true), &values, ty, is_binary);
    }
    match values.data_type() {
        DataType::List(element) | DataType::FixedSizeList(element, _) if ty.is_array => {
            let lists = converted(values, &DataType::List(element.clone()))?;
            arrays(element, &lists, ty.element(), is_binary)
        }
        nested if nested.is_nested() => as_json(field, values),
        _ if is_binary => binary(field, values, ty),
        _ => text(field, values, ty),
    }
}

fn text(field: &Field, values: &ArrayRef, ty: PgType) -> Result<Cells> {
    let respelled = |respell: fn(&str, &mut Vec<u8>)| {
        let spelled = spell_column(field, values)?;
        Ok(Cells::of(&spelled, |row, out| respell(spelled.value(row), out)))
    };
    match ty.scalar.form {
        Form::Boolean => respelled(|word, out| out.push(word.as_bytes()[0])),
        Form::Float => respelled(|number, out| {
            out.put_slice(match number {
                "inf" => b"Infinity",
                "-inf" => b"-Infinity",
                "nan" | "-nan" => b"NaN",
                _ => number.strip_suffix(".0").unwrap_or(number).as_bytes(),
            })
        }),
        Form::Date | Form::Timestamp => respelled(|moment, out| match moment.split_once(" (BC)") {
            Some((day, time)) => _ = write!(out, "{day}{time} BC"),
            None => out.put_slice(moment.as_bytes()),
        }),
        Form::Bytes => {
            let blobs = converted(values, &DataType::BinaryView)?;
            Ok(Cells::of(&blobs, |row, out| {
                out.put_slice(b"\\x");
                blobs
                    .as_binary_view()
                    .value(row)
                    .iter()
                    .for_each(|byte| _ = write!(out, "{byte:02x}"));
            }))
        }
        Form::Interval => {
            let intervals = values.as_primitive::<IntervalMonthDayNanoType>();
            Ok(Cells::of(values, |row, out| {
                out.put_slice(interval_text(intervals.value(row)).as_bytes())
            }))
        }
        _ => respelled(|text, out| out.put_slice(text.as_bytes())),
    }
}

/// As in `1 year 2 mons -3 days +04:05:06.5`.
fn interval_text(
    IntervalMonthDayNano { months, days, nanoseconds }: IntervalMonthDayNano,
) -> String {
    let mut parts = Vec::new();
    let mut follows_a_minus = false;
    for (count, unit) in [(months / 12, "year"), (months % 12, "mon"), (days, "day")] {
        if count != 0 {
            let plus = if follows_a_minus && count > 0 { "+" } else { "" };
            parts.push(format!("{plus}{count} {unit}{}", if count == 1 { "" } else { "s" }));
            follows_a_minus = count < 0;
        }
    }
    if nanoseconds != 0 || parts.is_empty() {
        let sign = match nanoseconds {
            ..0 => "-",
            _ if follows_a_minus => "+",
            _ => "",
        };
        let micros = nanoseconds.unsigned_abs() / 1000;
        let seconds = micros / 1_000_000;
        let fraction = format!(".{:06}", micros % 1_000_000);
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        parts.push(format!(
            "{sign}{:02}:{:02}:{:02}{fraction}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        ));
    }
    parts.join(" ")
}

fn binary(field: &Field, values: &ArrayRef, ty: PgType) -> Result<Cells> {
    let size = ty.scalar.size;
    let of_integers = |write: &dyn Fn(i64, &mut Vec<u8>)| {
        let integers = converted(values, &DataType::Int64)?;
        let integers = integers.as_primitive::<Int64Type>();
        Ok::<_, Problem>(Cells::of(values, |row, out| write(integers.value(row), out)))
    };
    Ok(match ty.scalar.form {
        Form::Boolean => {
            Cells::of(values, |row, out| out.push(values.as_boolean().value(row).into()))
        }
        Form::Integer | Form::Time => of_integers(&|value, out| out.put_int(value, size as usize))?,
        Form::Float if size == 4 => Cells::of(values, |row, out| {
            out.put_f32(values.as_primitive::<Float32Type>().value(row))
        }),
        Form::Float => Cells::of(values, |row, out| {
            out.put_f64(values.as_primitive::<Float64Type>().value(row))
        }),
        // An infinity is the greatest count on both sides, and nearly the least.
        Form::Date => Cells::of(values, |row, out| {
            out.put_i32(match values.as_primitive::<Date32Type>().value(row) {
                i32::MAX => i32::MAX,
                days => days.saturating_sub(EPOCH_DAYS),
            })
        }),
        Form::Timestamp => of_integers(&|micros, out| {
            out.put_i64(if micros == i64::MAX {
                micros
            } else {
                micros.saturating_sub(EPOCH_MICROS)
            })
        })?,
        Form::Interval => Cells::of(values, |row, out| {
            let interval = values.as_primitive::<IntervalMonthDayNanoType>().value(row);
            out.put_i64(interval.nanoseconds / 1000);
            out.put_i32(interval.days);
            out.put_i32(interval.months);
        }),
        Form::Uuid => {
            Cells::of(values, |row, out| out.put_slice(values.as_fixed_size_binary().value(row)))
        }
        Form::Bytes => {
            let blobs = converted(values, &DataType::BinaryView)?;
            Cells::of(&blobs, |row, out| out.put_slice(blobs.as_binary_view().value(row)))
        }
        Form::Numeric => {
            let spelled = spell_column(field, values)?;
            Cells::of(values, |row, out| put_numeric(spelled.value(row), out))
        }
        Form::Text | Form::Jsonb => text(field, values, ty)?,
    })
}

/// A numeric is digits in base 10,000, after their count, the place of the first, a sign and a scale.
fn put_numeric(spelled: &str, out: &mut Vec<u8>) {
    const NEGATIVE: u16 = 0x4000;
    let magnitude = spelled.trim_start_matches('-');
    let (whole, fraction) = magnitude.split_once('.').unwrap_or((magnitude, ""));
    let whole_width = whole.len().next_multiple_of(4);
    let fraction_width = fraction.len().next_multiple_of(4);
    let padded = format!("{whole:0>whole_width$}{fraction:0<fraction_width$}");
    let group = |four: &[u8]| four.iter().fold(0, |sum, digit| sum * 10 + u16::from(digit - b'0'));
    let groups = Vec::from_iter(padded.as_bytes().chunks(4).map(group));
    let end = groups.iter().rposition(|group| *group != 0).map_or(0, |last| last + 1);
    let start = groups.iter().position(|group| *group != 0).unwrap_or(0);
    let weight = if end == 0 { 0 } else { (whole_width / 4) as i16 - 1 - start as i16 };
    out.put_u16((end - start) as u16);
    out.put_i16(weight);
    out.put_u16(if spelled.starts_with('-') { NEGATIVE } else { 0 });
    out.put_u16(fraction.len() as u16);
    groups[start..end].iter().for_each(|group| out.put_u16(*group));
}

fn arrays(
    element: &Field,
    lists: &ArrayRef,
    element_type: PgType,
    is_binary: bool,
) -> Result<Cells> {
    let lists = lists.as_list::<i32>();
    // A slice of a batch still has the elements of all its rows.
    let offsets = lists.value_offsets();
    let first = offsets[0] as usize;
    let used = lists.values().slice(first, offsets[lists.len()] as usize - first);
    let elements = cells(element, &used, element_type, is_binary)?;
    Ok(Cells::of(lists, |row, out| {
        let places = offsets[row] as usize - first..offsets[row + 1] as usize - first;
        if !is_binary {
            return put_array_text(places.map(|place| elements.get(place)), out);
        }
        let dimensions = i32::from(!places.is_empty());
        out.put_i32(dimensions);
        out.put_i32(places.clone().any(|place| elements.get(place).is_none()).into());
        out.put_u32(element_type.oid());
        if dimensions > 0 {
            out.put_i32(places.len() as i32);
            // The index of the first element.
            out.put_i32(1);
        }
        places.for_each(|place| elements.put(place, out));
    }))
}

/// As in `{1,NULL,"a b"}`.
fn put_array_text<'a>(elements: impl Iterator<Item = Option<&'a [u8]>>, out: &mut Vec<u8>) {
    let needs_quotes = |text: &[u8]| {
        let is_special = |byte: &u8| b"{},\"\\\x0b".contains(byte) || byte.is_ascii_whitespace();
        text.is_empty() || text.eq_ignore_ascii_case(b"NULL") || text.iter().any(is_special)
    };
    out.push(b'{');
    for (place, element) in elements.enumerate() {
        out.extend((place > 0).then_some(b','));
        match element {
            None => out.put_slice(b"NULL"),
            Some(text) if !needs_quotes(text) => out.put_slice(text),
            Some(text) => {
                out.push(b'"');
                for byte in text {
                    out.extend(b"\"\\".contains(byte).then_some(b'\\'));
                    out.push(*byte);
                }
                out.push(b'"');
            }
        }
    }
    out.push(b'}');
}

/// Each value is cut from a line such as `{"v":[[1],[2]]}`.
fn as_json(field: &Field, values: &ArrayRef) -> Result<Cells> {
    let schema = Arc::new(Schema::new(vec![field.clone().with_name("v")]));
    let batch =
        RecordBatch::try_new(schema.clone(), vec![values.clone()]).map_err(sipql::Error::from)?;
    let mut writer = Writer::new(Vec::new(), Format::Jsonl, schema)?;
    writer.write(&batch)?;
    let text = writer.finish()?;
    let lines = Vec::from_iter(text.split(|byte| *byte == b'\n'));
    Ok(Cells::of(values, |row, out| {
        out.put_slice(&lines[row][br#"{"v":"#.len()..lines[row].len() - 1])
    }))
}
