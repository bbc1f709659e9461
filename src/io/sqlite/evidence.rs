//! Which kinds of value a column has shown, and the type that holds them all unchanged.

use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use crate::data::Type;
use crate::error::quoted;
use crate::functions::calendar::{parse_date, parse_timestamp};

/// A DOUBLE holds every integer up to this size.
const EXACT_IN_A_DOUBLE: u64 = 1 << 53;

const DATE_BYTES: usize = "2024-01-31".len();

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Evidence {
    /// The size of the largest, if it has integers.
    largest_integer: Option<u64>,
    has_negative_integer: bool,
    has_real: bool,
    has_blob: bool,
    has_date: bool,
    has_local_time: bool,
    has_instant: bool,
    /// Its first text, and the first that is no date or time.
    first_text: Option<String>,
    first_word: Option<String>,
}

/// What CREATE TABLE says of a column. It counts only where the values leave a choice.
#[derive(Clone)]
pub(super) struct Declared(String);

impl Declared {
    pub fn new(name: &str) -> Self {
        Self(name.to_ascii_uppercase())
    }

    fn has_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.0.contains(word))
    }

    fn is_temporal(&self) -> bool {
        self.has_any(&["DATE", "TIMESTAMP"])
    }

    /// For a column of nothing but NULLs.
    fn ty(&self) -> Type {
        match () {
            () if self.has_any(&["BOOL"]) => Type::Boolean,
            () if self.has_any(&["INT"]) => Type::BigInt,
            () if self.has_any(&["DATETIME", "TIMESTAMP"]) => Type::Timestamp,
            () if self.has_any(&["DATE"]) => Type::Date,
            () if self.has_any(&["REAL", "FLOA", "DOUB", "NUM", "DEC"]) => Type::Double,
            () if self.has_any(&["BLOB"]) => Type::Blob,
            () => Type::Varchar,
        }
    }
}

pub(super) struct Verdict {
    pub ty: Type,
    /// Why it is unsettled, if it is.
    pub doubt: Option<String>,
}

impl Verdict {
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.ty == other.ty && self.doubt.is_some() == other.doubt.is_some()
    }
}

impl Evidence {
    #[inline]
    pub fn observe(&mut self, value: ValueRef, declared: &Declared) {
        match value {
            ValueRef::Null => {}
            ValueRef::Integer(integer) => {
                self.largest_integer = self.largest_integer.max(Some(integer.unsigned_abs()));
                self.has_negative_integer |= integer < 0;
            }
            ValueRef::Real(_) => self.has_real = true,
            ValueRef::Blob(_) => self.has_blob = true,
            ValueRef::Text(_) if self.first_word.is_some() && !declared.is_temporal() => {}
            ValueRef::Text(text) => self.observe_text(&String::from_utf8_lossy(text)),
        }
    }

    /// Dates and times count only in the forms that SQLite's own functions write and read.
    fn observe_text(&mut self, text: &str) {
        self.first_text.get_or_insert_with(|| quoted(text));
        let has_the_shape = |date: &&str| {
            date.bytes().enumerate().all(|(at, byte)| match at {
                4 | 7 => byte == b'-',
                _ => byte.is_ascii_digit(),
            })
        };
        let date = text.get(..DATE_BYTES).filter(has_the_shape).and_then(parse_date);
        let time = text.get(DATE_BYTES..).filter(|_| date.is_some());
        let fits_microseconds = |time: &str| {
            let fraction = time.split_once('.').map_or("", |(_, fraction)| fraction);
            fraction.bytes().take_while(u8::is_ascii_digit).skip(6).all(|digit| digit == b'0')
        };
        let is_a_time = |time: &&str| {
            time.starts_with([' ', 'T']) && time.contains(':') && fits_microseconds(time)
        };
        match time.filter(is_a_time).and_then(|_| parse_timestamp(text)) {
            _ if time == Some("") => self.has_date = true,
            Some((_, None)) => self.has_local_time = true,
            Some((_, Some(_))) => self.has_instant = true,
            None => drop(self.first_word.get_or_insert_with(|| quoted(text))),
        }
    }

    pub fn verdict(&self, declared: &Declared) -> Verdict {
        let sure = |ty| Verdict { ty, doubt: None };
        let unsettled = |cause: String| Verdict { ty: Type::Varchar, doubt: Some(cause) };
        let has_number = self.has_real || self.largest_integer.is_some();
        let has_local = self.has_date || self.has_local_time;
        match (&self.first_text, &self.first_word, self.largest_integer) {
            _ if self.has_blob => sure(Type::Blob),
            (Some(text), ..) if has_number => {
                unsettled(format!("it has the text {text} among numbers"))
            }
            (_, Some(word), _) if declared.is_temporal() && (has_local || self.has_instant) => {
                unsettled(format!("it has {word} among dates"))
            }
            (_, Some(_), _) => sure(Type::Varchar),
            _ if has_local && self.has_instant => {
                unsettled("some of its times have an offset from UTC, and some have none".into())
            }
            _ if self.has_instant => sure(Type::TimestampTz),
            _ if self.has_local_time => sure(Type::Timestamp),
            _ if self.has_date => sure(Type::Date),
            (.., Some(largest)) if self.has_real && largest > EXACT_IN_A_DOUBLE => {
                unsettled("it has fractions, and integers that a DOUBLE would round".into())
            }
            _ if self.has_real => sure(Type::Double),
            (.., Some(0 | 1)) if declared.has_any(&["BOOL"]) && !self.has_negative_integer => {
                sure(Type::Boolean)
            }
            (.., Some(_)) => sure(Type::BigInt),
            (.., None) => sure(declared.ty()),
        }
    }

    /// The type that most of the values of an unsettled column may be meant as.
    pub fn likely_type(&self) -> Type {
        match () {
            () if self.has_real => Type::Double,
            () if self.largest_integer.is_some() => Type::BigInt,
            () if self.has_instant => Type::TimestampTz,
            () if self.has_local_time => Type::Timestamp,
            () => Type::Date,
        }
    }
}
