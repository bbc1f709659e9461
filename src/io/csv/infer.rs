//! The type of a column: the narrowest that holds every value seen, unchanged.

use std::ops::BitOrAssign;

use super::chunk::Chunk;
use super::convert::{Converter, parse_quickly};
use super::field::{self, Parse, is_exact_as_double};
use crate::data::Type;

/// The kinds of value that a column has shown. Their order does not matter, so the evidence of
/// chunks can be gathered in parallel, and a value on the last row counts as one on the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Evidence(u16);

const BOOLEAN: u16 = 1;
const INTEGER: u16 = 1 << 1;
/// An integer that a double would round.
const LONG_INTEGER: u16 = 1 << 2;
const FRACTION: u16 = 1 << 3;
const DATE: u16 = 1 << 4;
const TIME: u16 = 1 << 5;
const TIMESTAMP: u16 = 1 << 6;
const INSTANT: u16 = 1 << 7;
const TEXT: u16 = 1 << 8;

/// Each type, narrowest first, with the kinds that it holds.
const TYPES: [(Type, u16); 7] = [
    (Type::Boolean, BOOLEAN),
    (Type::BigInt, INTEGER | LONG_INTEGER),
    (Type::Double, INTEGER | FRACTION),
    (Type::Date, DATE),
    (Type::Time, TIME),
    (Type::Timestamp, DATE | TIMESTAMP),
    (Type::TimestampTz, INSTANT),
];

impl BitOrAssign for Evidence {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

fn integer_kind(value: i64) -> u16 {
    if is_exact_as_double(value) { INTEGER } else { LONG_INTEGER }
}

/// The type of a column of these values, each of which a CAST can read.
pub(crate) fn type_of_texts<'a>(texts: impl Iterator<Item = &'a str>) -> Type {
    let mut evidence = Evidence::default();
    texts.for_each(|text| {
        evidence |= if text.trim() == text && !text.is_empty() {
            Evidence::of_value(text.as_bytes())
        } else {
            Evidence(TEXT)
        }
    });
    evidence.ty()
}

impl Evidence {
    pub fn of_column(chunk: &Chunk, column: usize, options: &super::options::Options) -> Self {
        let mut evidence = Self::default();
        evidence.observe(chunk, column, &options.null_texts);
        evidence
    }

    pub fn of_value(bytes: &[u8]) -> Self {
        let Ok(text) = str::from_utf8(bytes.trim_ascii()) else { return Self(TEXT) };
        let kind = |kind: u16, fits: bool| fits.then_some(kind);
        let found = kind(0, text.is_empty())
            .or_else(|| field::Integer::fully(text).map(integer_kind))
            .or_else(|| kind(FRACTION, field::Double::fully(text).is_some()))
            .or_else(|| kind(DATE, field::Date::fully(text).is_some()))
            .or_else(|| kind(TIMESTAMP, field::Timestamp::fully(text).is_some()))
            .or_else(|| kind(INSTANT, field::Instant::fully(text).is_some()))
            .or_else(|| kind(TIME, field::Time::fully(text).is_some()))
            .or_else(|| kind(BOOLEAN, field::Boolean::fully(text).is_some()));
        Self(found.unwrap_or(TEXT))
    }

    /// Adds the values of one column of `chunk`.
    pub fn observe(&mut self, chunk: &Chunk, column: usize, null_texts: &[String]) {
        let (cells, converter) = (chunk.column(column), Converter::new(chunk, null_texts));
        for row in 0..chunk.rows() {
            if self.0 & TEXT != 0 {
                return;
            }
            let (content, _) = cells.unquoted(row);
            let bytes = &cells.data[content.clone()];
            // A value that the type so far holds adds nothing, unless it is a long integer.
            let is_familiar = match self.0 {
                seen if seen & FRACTION != 0 => {
                    parse_quickly::<field::Double>(cells.data, content).is_some()
                }
                INTEGER => parse_quickly::<field::Integer>(cells.data, content)
                    .is_some_and(is_exact_as_double),
                DATE => parse_quickly::<field::Date>(cells.data, content).is_some(),
                seen => {
                    seen & TIMESTAMP != 0
                        && parse_quickly::<field::Timestamp>(cells.data, content).is_some()
                }
            };
            if !is_familiar && !converter.is_null_text(bytes) {
                *self |= Self::of_value(bytes);
            }
        }
    }

    /// Whether no value has been seen.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Text, if nothing narrower holds all the values or there are none.
    pub fn ty(self) -> Type {
        let narrowest =
            TYPES.into_iter().find(|(_, holds)| self.0 & !holds == 0 && !self.is_empty());
        narrowest.map_or(Type::Varchar, |(ty, _)| ty)
    }

    /// Whether the column is text, whatever else it holds.
    pub fn is_surely_text(self) -> bool {
        !self.is_empty() && self.ty() == Type::Varchar
    }
}
