//! The logical types of Kafka Connect and Debezium: how each encodes a value, and its type in SQL.
//!
//! A value is decoded to the JSON that a cast to that type reads.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::decimal::{Decimal, Digits};
use crate::data::{Foreign, MAX_PRECISION, MICROS_PER_SECOND, Type};
use crate::functions::calendar::{
    INFINITE_DATE, INFINITE_TIMESTAMP, write_date, write_time, write_timestamp,
};
use crate::functions::json::Node;
use crate::io::json::embedded::{Kind, Value};

/// What PostgreSQL's JDBC driver has for `infinity` and `-infinity`. Debezium sends these counts
/// for a timestamp, or some that are still further out.
const INFINITY: i64 = 9_223_372_036_825_200_000;
const MINUS_INFINITY: i64 = -9_223_372_036_832_400_000;

/// The days that Debezium sends for an infinite date. They differ between its versions, and between
/// a snapshot and the stream. Overflow gives some the wrong sign. None is a date in PostgreSQL.
const INFINITE_DAYS: [i32; 4] = [i32::MAX, 2_146_033_979, -2_147_472_692, -622_191_234];
const MINUS_INFINITE_DAYS: [i32; 4] = [i32::MIN, -i32::MAX, -2_147_472_691, -625_821_272];

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// How many digits of a second a TIMESTAMPTZ holds.
const MICRO_DIGITS: u32 = 6;

pub(super) enum Logical {
    /// Not encoded.
    Plain(Type),
    /// Days since 1970.
    Date,
    /// A count since midnight.
    Time(Unit),
    /// A count since 1970.
    Timestamp(Unit),
    /// A text in ISO 8601.
    ZonedTimestamp,
    /// Base64.
    Bytes,
    /// The digits as an integer in two's complement, in base64. The scale may be negative.
    Decimal {
        precision: Option<u32>,
        scale: i32,
    },
    /// An object with a `scale` of its own beside such a `value`.
    VariableDecimal,
    List(Box<Logical>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Millis,
    Micros,
    Nanos,
}

/// How much of a decimal type a schema leaves to the values.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Unstated {
    Nothing,
    Precision,
    PrecisionAndScale,
}

impl Logical {
    /// That of a `field` of a schema.
    pub fn of(field: Node) -> Self {
        let text_of = |key| field.member(key).and_then(Node::text).unwrap_or_default();
        let parameter = |key| field.member("parameters")?.member(key)?.text();
        let name = text_of("name");
        match (name.rsplit('.').next().unwrap_or_default(), &*text_of("type")) {
            ("Date", "int32") => Self::Date,
            ("Time", "int32" | "int64") => Self::Time(Unit::Millis),
            ("MicroTime", "int64") => Self::Time(Unit::Micros),
            ("NanoTime", "int64") => Self::Time(Unit::Nanos),
            ("Timestamp", "int64") => Self::Timestamp(Unit::Millis),
            ("MicroTimestamp", "int64") => Self::Timestamp(Unit::Micros),
            ("NanoTimestamp", "int64") => Self::Timestamp(Unit::Nanos),
            ("ZonedTimestamp", "string") => Self::ZonedTimestamp,
            ("VariableScaleDecimal", _) => Self::VariableDecimal,
            ("Decimal", "bytes")
                if let Some(Ok(scale)) = parameter("scale").map(|it| it.parse()) =>
            {
                let precision = parameter("connect.decimal.precision");
                Self::Decimal { precision: precision.and_then(|it| it.parse().ok()), scale }
            }
            (_, "bytes") => Self::Bytes,
            (_, "boolean") => Self::Plain(Type::Boolean),
            (_, "int8" | "int16" | "int32" | "int64") => Self::Plain(Type::BigInt),
            (_, "float" | "float32" | "double" | "float64") => Self::Plain(Type::Double),
            (_, "string") => Self::Plain(Type::Varchar),
            (_, "array") if let Some(items) = field.member("items") => match Self::of(items) {
                Self::Plain(element) => Self::Plain(Type::list(element)),
                encoded => Self::List(encoded.into()),
            },
            _ => Self::Plain(Type::Json),
        }
    }

    /// The one type that shows in a `value` with no schema, or in the elements of one.
    pub fn implied_by(value: Value) -> Option<Self> {
        match value.kind() {
            Kind::Object => variable_decimal(value).map(|_| Self::VariableDecimal),
            Kind::Array => {
                let first = value.children().find(|element| element.kind() != Kind::Null)?;
                Some(Self::List(Self::implied_by(first)?.into()))
            }
            _ => None,
        }
    }

    /// The narrowest type for a column whose values have needed the digits that are `seen`.
    pub fn ty(&self, seen: Digits) -> Type {
        match self {
            Self::Plain(ty) => ty.clone(),
            Self::Date => Type::Date,
            Self::Time(Unit::Nanos) => Type::Foreign(Foreign::TimeNs),
            Self::Time(_) => Type::Time,
            Self::Timestamp(Unit::Nanos) => Type::Foreign(Foreign::TimestampNs),
            Self::Timestamp(_) => Type::Timestamp,
            Self::ZonedTimestamp if seen.scale > MICRO_DIGITS => {
                Type::Foreign(Foreign::TimestampTzNs)
            }
            Self::ZonedTimestamp => Type::TimestampTz,
            Self::Bytes => Type::Blob,
            Self::Decimal { scale, .. } => {
                let least = Digits { whole: 0, scale: (*scale).max(0).unsigned_abs() };
                self.stated_digits().unwrap_or(least).max(seen).ty()
            }
            Self::VariableDecimal => seen.ty(),
            Self::List(element) => Type::list(element.ty(seen)),
        }
    }

    /// The digits that a schema states, if a DECIMAL has as many. A wider type is computed with as
    /// a DOUBLE, so it is kept for the columns whose values need it.
    fn stated_digits(&self) -> Option<Digits> {
        let Self::Decimal { precision: Some(precision), scale } = *self else { return None };
        let whole = u32::try_from((i64::from(precision) - i64::from(scale)).max(0)).ok()?;
        let digits = Digits { whole, scale: scale.max(0).unsigned_abs() };
        (digits.precision() <= MAX_PRECISION.into()).then_some(digits)
    }

    pub fn unstated(&self) -> Unstated {
        match self {
            Self::Decimal { .. } if self.stated_digits().is_none() => Unstated::Precision,
            Self::VariableDecimal => Unstated::PrecisionAndScale,
            Self::List(element) => element.unstated(),
            _ => Unstated::Nothing,
        }
    }

    /// Writes `value` decoded, and gives the digits that it needs. `None` if it is of another type.
    pub fn decode(&self, value: Value, out: &mut String) -> Option<Digits> {
        let decimal = match (self, value.kind()) {
            (Self::Plain(_), _) | (_, Kind::Null) => {
                out.push_str(value.written());
                return Some(Digits::default());
            }
            (Self::ZonedTimestamp, _) => {
                out.push_str(value.written());
                return Some(digits_of_second(value.written()));
            }
            (Self::List(element), Kind::Array) => return element.decode_each(value, out),
            // As the converter's `decimal.format=NUMERIC` writes it.
            (Self::Decimal { .. } | Self::VariableDecimal, Kind::Integer | Kind::Fraction) => {
                Decimal::parse(value.written())?
            }
            (Self::Decimal { scale, .. }, _) => Decimal::from_bytes(&bytes(value)?, *scale)?,
            (Self::VariableDecimal, _) => variable_decimal(value)?,
            _ => {
                out.push('"');
                self.write_text(value, out)?;
                out.push('"');
                return Some(Digits::default());
            }
        };
        decimal.write(out);
        Some(decimal.digits())
    }

    fn decode_each(&self, array: Value, out: &mut String) -> Option<Digits> {
        let mut digits = Digits::default();
        out.push('[');
        for (index, element) in array.children().enumerate() {
            out.push_str(if index > 0 { "," } else { "" });
            digits = digits.max(self.decode(element, out)?);
        }
        out.push(']');
        Some(digits)
    }

    /// For the types that are decoded to a string.
    fn write_text(&self, value: Value, out: &mut String) -> Option<()> {
        let count = || value.text().parse::<i64>().ok();
        match self {
            Self::Date => write_date(date(count()?.try_into().ok()?), out),
            Self::Time(unit) => write_clock(count()?, *unit, out)?,
            Self::Timestamp(unit) => write_moment(count()?, *unit, out),
            Self::Bytes => bytes(value)?.into_iter().for_each(|byte| write_byte(byte, out)),
            _ => return None,
        }
        Some(())
    }
}

fn bytes(value: Value) -> Option<Vec<u8>> {
    let is_a_string = matches!(value.kind(), Kind::PlainString | Kind::EscapedString);
    is_a_string.then(|| STANDARD.decode(&*value.text()).ok())?
}

fn variable_decimal(object: Value) -> Option<Decimal> {
    let mut scale = None;
    let mut digits = None;
    for (key, value) in object.members() {
        match &*key.text() {
            "scale" => scale = value.written().parse().ok(),
            "value" => digits = bytes(value),
            _ => return None,
        }
    }
    Decimal::from_bytes(&digits?, scale?)
}

fn digits_of_second(timestamp: &str) -> Digits {
    let fraction = timestamp.split_once('.').map_or("", |(_, fraction)| fraction);
    let length = fraction.bytes().take_while(u8::is_ascii_digit).count();
    Digits { whole: 0, scale: fraction[..length].trim_end_matches('0').len() as u32 }
}

fn date(days: i32) -> i64 {
    if INFINITE_DAYS.contains(&days) {
        INFINITE_DATE
    } else if MINUS_INFINITE_DAYS.contains(&days) {
        -INFINITE_DATE
    } else {
        days.into()
    }
}

fn write_moment(count: i64, unit: Unit, out: &mut String) {
    let count = if unit == Unit::Millis { count.saturating_mul(1000) } else { count };
    match count {
        INFINITY.. => write_timestamp(INFINITE_TIMESTAMP, out),
        ..=MINUS_INFINITY => write_timestamp(-INFINITE_TIMESTAMP, out),
        nanos if unit == Unit::Nanos => {
            write_timestamp(nanos.div_euclid(NANOS_PER_SECOND) * MICROS_PER_SECOND, out);
            write_nanos(nanos.rem_euclid(NANOS_PER_SECOND), out);
        }
        micros => write_timestamp(micros, out),
    }
}

fn write_clock(count: i64, unit: Unit, out: &mut String) -> Option<()> {
    match unit {
        Unit::Millis => write_time(count.checked_mul(1000)?, out),
        Unit::Micros => write_time(count, out),
        Unit::Nanos if count < 0 => return None,
        Unit::Nanos => {
            write_time(count / NANOS_PER_SECOND * MICROS_PER_SECOND, out);
            write_nanos(count % NANOS_PER_SECOND, out);
        }
    }
    Some(())
}

/// Writes the part of a second, if there is one.
fn write_nanos(nanos: i64, out: &mut String) {
    if nanos > 0 {
        _ = write!(out, ".{nanos:09}");
        out.truncate(out.trim_end_matches('0').len());
    }
}

/// Writes a byte as the text of a BLOB has it, inside a JSON string.
fn write_byte(byte: u8, out: &mut String) {
    match byte {
        b' '..=b'~' if !b"\\'\"".contains(&byte) => out.push(byte.into()),
        _ => _ = write!(out, "\\\\x{byte:02X}"),
    }
}
