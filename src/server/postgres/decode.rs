//! The parameters that a client binds, in text or in binary, as values.

use std::sync::Arc;

use bytes::{Buf, Bytes, TryGetError};
use sipql::arrow::array::{
    ArrayRef, Date32Array, IntervalMonthDayNanoArray, Time64MicrosecondArray,
    TimestampMicrosecondArray,
};
use sipql::arrow::datatypes::IntervalMonthDayNano;
use sipql::{Error, ErrorKind, Result, Value};

use super::types::{EPOCH_DAYS, EPOCH_MICROS, Form, PgType};

const BC: &str = " BC";

#[derive(Clone)]
pub struct Argument {
    /// `None` if the client has left it to the server.
    pub ty: Option<PgType>,
    pub is_binary: bool,
    /// `None` for NULL.
    pub bytes: Option<Bytes>,
}

fn malformed(what: &str) -> Error {
    Error::new(ErrorKind::Value, format!("cannot convert a parameter, which is not {what}"))
}

fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| malformed("UTF-8"))
}

impl Argument {
    /// Whether it has no type, and a spelling of PostgreSQL's own: bytes in hex, a year BC, or a time
    /// with an offset, as JDBC gives every one. Only its place tells what that means.
    pub fn needs_its_type(&self) -> bool {
        let text = self.bytes.as_deref().and_then(|bytes| str::from_utf8(bytes).ok());
        let is_special = |text: &str| {
            text.starts_with("\\x") || text.ends_with(BC) || before_offset(text).is_some()
        };
        self.ty.is_none() && text.is_some_and(is_special)
    }

    /// One of no type is read as an array where the query `wants_array`.
    pub fn value(&self, wants_array: bool) -> Result<Value> {
        match (self.ty, self.bytes.as_deref()) {
            (None, None) => Ok(Value::null()),
            (Some(ty), None) => typed_null(ty),
            (Some(ty), Some(bytes)) if self.is_binary => of_binary(ty, bytes),
            (Some(ty), Some(bytes)) => of_text(ty, utf8(bytes)?),
            (None, Some(bytes)) if wants_array => {
                of_array_text(utf8(bytes)?, |text| Ok(Value::untyped(text)))
            }
            (None, Some(bytes)) => Ok(Value::untyped(utf8(bytes)?)),
        }
    }
}

/// A date or a time without the offset at its end, if it has one, as in `2024-03-01 +09`.
fn before_offset(text: &str) -> Option<&str> {
    let sign = text.rfind(['+', '-'])?;
    let moment = &text[..sign];
    let is_an_offset = text.len() >= sign + 3
        && text[sign + 1..].bytes().all(|it| it.is_ascii_digit() || it == b':');
    let is_a_moment = moment.starts_with(|c: char| c.is_ascii_digit())
        && (moment.contains(':') || moment.ends_with(' '));
    (is_an_offset && is_a_moment).then_some(moment.trim_end())
}

pub fn typed_null(ty: PgType) -> Result<Value> {
    let brackets = if ty.is_array { "[]" } else { "" };
    Value::null().cast(&format!("{}{brackets}", ty.scalar.own_name))
}

fn of_text(ty: PgType, text: &str) -> Result<Value> {
    match ty.scalar.form {
        _ if ty.is_array => {
            typed_list(ty, of_array_text(text, |item| of_text(ty.element(), item))?)
        }
        Form::Numeric if text.contains("NaN") || text.contains("Inf") => {
            Value::from(text).cast("DOUBLE")
        }
        Form::Numeric => Value::number(text.trim()),
        Form::Date | Form::Timestamp if let Some(moment) = text.strip_suffix(BC) => {
            let (day, time) = moment.split_at(moment.find(' ').unwrap_or(moment.len()));
            of_text(ty, &format!("{day} (BC){time}"))
        }
        Form::Bytes => of_hex(text),
        // PostgreSQL drops the offset for a type that has no zone.
        Form::Date | Form::Time | Form::Timestamp if let Some(moment) = before_offset(text) => {
            let midnight = if moment.contains(':') { "" } else { " 00:00:00" };
            let offset = text[moment.len()..].trim_start();
            let has_zone = ty.scalar.name == "timestamptz";
            let text =
                if has_zone { format!("{moment}{midnight}{offset}") } else { moment.to_owned() };
            Value::from(text).cast(ty.scalar.own_name)
        }
        // With no offset it is in the connection's zone, which only the query has.
        Form::Timestamp if ty.scalar.name == "timestamptz" && !text.contains("infinity") => {
            Ok(text.into())
        }
        // It stays free to be read as a date beside one, as a literal is.
        Form::Text if ty.scalar.own_name == "VARCHAR" => Ok(text.into()),
        _ => Value::from(text).cast(ty.scalar.own_name),
    }
}

/// An empty list has no type of its own. Numerics keep the scale that they have.
fn typed_list(ty: PgType, list: Value) -> Result<Value> {
    match ty.scalar.form {
        Form::Numeric => Ok(list),
        _ => list.cast(&format!("{}[]", ty.scalar.own_name)),
    }
}

fn of_hex(text: &str) -> Result<Value> {
    let byte = |pair: &[u8]| {
        u8::from_str_radix(str::from_utf8(pair).ok().filter(|it| it.len() == 2)?, 16).ok()
    };
    let bytes: Option<Vec<u8>> =
        text.strip_prefix("\\x").and_then(|hex| hex.as_bytes().chunks(2).map(byte).collect());
    Ok(bytes.ok_or_else(|| malformed("bytes in hex"))?[..].into())
}

/// As in `{1,NULL,"a b"}`.
fn of_array_text(text: &str, element: impl Fn(&str) -> Result<Value>) -> Result<Value> {
    let not_an_array = || malformed("an array of one dimension");
    let inside = text.trim().strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    let inside = inside.ok_or_else(not_an_array)?.trim();
    let mut items = Vec::new();
    let mut item = String::new();
    let mut is_quoted = false;
    let mut was_quoted = false;
    let mut characters = inside.chars().chain((!inside.is_empty()).then_some(','));
    while let Some(character) = characters.next() {
        match character {
            '\\' => item.extend(characters.next()),
            '"' => {
                is_quoted = !is_quoted;
                was_quoted = true;
            }
            _ if is_quoted => item.push(character),
            '{' | '}' => return Err(not_an_array()),
            ',' => {
                items.push(match std::mem::take(&mut was_quoted) {
                    true => element(&item)?,
                    false if item.trim().eq_ignore_ascii_case("NULL") => Value::null(),
                    false => element(item.trim())?,
                });
                item.clear();
            }
            _ if character.is_whitespace() && (item.is_empty() || was_quoted) => {}
            _ => item.push(character),
        }
    }
    if is_quoted || !item.is_empty() { Err(not_an_array()) } else { Value::list(items) }
}

fn of_binary(ty: PgType, mut bytes: &[u8]) -> Result<Value> {
    let wrong = || malformed(&format!("a binary {}", ty.sql_name()));
    let cut_short = |_: TryGetError| wrong();
    let size = ty.scalar.size;
    if ty.is_array {
        let elements = split_array(bytes).ok_or_else(wrong)?;
        let element = |bytes: Option<&[u8]>| {
            bytes.map_or(Ok(Value::null()), |it| of_binary(ty.element(), it))
        };
        return typed_list(
            ty,
            Value::list(elements.into_iter().map(element).collect::<Result<Vec<_>>>()?)?,
        );
    }
    if size > 0 && ty.scalar.form != Form::Text && bytes.len() != size as usize {
        return Err(wrong());
    }
    let of_arrow = |array: ArrayRef| Value::from_arrow(&array);
    match ty.scalar.form {
        Form::Boolean => Ok((bytes[0] != 0).into()),
        Form::Bytes => Ok(bytes.into()),
        Form::Integer if ty.scalar.name == "oid" => of_text(ty, &bytes.get_u32().to_string()),
        Form::Integer => Value::from(bytes.get_int(size as usize)).cast(ty.scalar.own_name),
        Form::Float if size == 4 => Value::from(f64::from(bytes.get_f32())).cast("FLOAT"),
        Form::Float => Ok(bytes.get_f64().into()),
        Form::Numeric => of_text(ty, &numeric_text(bytes).map_err(cut_short)?),
        Form::Text => of_text(ty, utf8(bytes)?),
        Form::Jsonb => of_text(ty, utf8(bytes.get(1..).ok_or_else(wrong)?)?),
        Form::Uuid => of_text(ty, &format!("{:032x}", bytes.get_u128())),
        Form::Date => match bytes.get_i32() {
            i32::MAX => of_text(ty, "infinity"),
            i32::MIN => of_text(ty, "-infinity"),
            days => of_arrow(Arc::new(Date32Array::from(vec![
                days.checked_add(EPOCH_DAYS).ok_or_else(wrong)?,
            ]))),
        },
        Form::Time => of_arrow(Arc::new(Time64MicrosecondArray::from(vec![bytes.get_i64()]))),
        Form::Timestamp => match bytes.get_i64() {
            i64::MAX => of_text(ty, "infinity"),
            i64::MIN => of_text(ty, "-infinity"),
            micros => {
                let moment = TimestampMicrosecondArray::from(vec![
                    micros.checked_add(EPOCH_MICROS).ok_or_else(wrong)?,
                ]);
                of_arrow(Arc::new(
                    moment.with_timezone_opt((ty.scalar.name == "timestamptz").then_some("UTC")),
                ))
            }
        },
        Form::Interval => {
            let nanos = bytes.get_i64().checked_mul(1000).ok_or_else(wrong)?;
            let days = bytes.get_i32();
            let interval = IntervalMonthDayNano::new(bytes.get_i32(), days, nanos);
            of_arrow(Arc::new(IntervalMonthDayNanoArray::from(vec![interval])))?.cast("INTERVAL")
        }
    }
}

/// The elements of a binary array of one dimension or none.
fn split_array(mut bytes: &[u8]) -> Option<Vec<Option<&[u8]>>> {
    let dimensions = bytes.try_get_i32().ok().filter(|count| (0..=1).contains(count))?;
    // Whether it has NULLs, its type, and for a dimension its length and its first index.
    let length = if dimensions == 0 { 0 } else { bytes.get(8..)?.try_get_u32().ok()? };
    bytes = bytes.get(8 + 8 * dimensions as usize..)?;
    let mut elements = Vec::new();
    while !bytes.is_empty() {
        elements.push(match usize::try_from(bytes.try_get_i32().ok()?) {
            Ok(length) => Some(bytes.split_off(..length)?),
            Err(_) => None,
        });
    }
    (elements.len() == length as usize).then_some(elements)
}

/// A numeric is digits in base 10,000, after their count, the place of the first, a sign and a scale.
fn numeric_text(mut bytes: &[u8]) -> std::result::Result<String, TryGetError> {
    let count = bytes.try_get_u16()?;
    let weight = i32::from(bytes.try_get_i16()?);
    let sign = match bytes.try_get_u16()? {
        0 => "",
        0x4000 => "-",
        0xd000 => return Ok("Infinity".to_owned()),
        0xf000 => return Ok("-Infinity".to_owned()),
        _ => return Ok("NaN".to_owned()),
    };
    let scale = bytes.try_get_u16()?;
    let groups =
        (0..count).map(|_| bytes.try_get_u16()).collect::<std::result::Result<Vec<_>, _>>()?;
    let group_at = |power: i32| {
        let group = usize::try_from(weight - power).ok().and_then(|place| groups.get(place));
        format!("{:04}", group.unwrap_or(&0))
    };
    let whole = String::from_iter((0..=weight).rev().map(group_at));
    let mut fraction =
        String::from_iter((1..=i32::from(scale.div_ceil(4))).map(|place| group_at(-place)));
    fraction.truncate(scale.into());
    let point = if scale > 0 { "." } else { "" };
    Ok(format!("{sign}{:0>1}{point}{fraction}", whole.trim_start_matches('0')))
}
