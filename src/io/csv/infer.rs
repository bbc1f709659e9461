//! How a column is to be read: in the narrowest way that fits every value seen, unchanged. If two
//! ways fit and would give different values, neither is guessed, and the column stays text.

use std::ops::BitOrAssign;

use serde::{Deserialize, Serialize};

use super::chunk::Chunk;
use super::convert::{Converter, parse_quickly};
use super::doubt::Doubt;
use super::options::Options;
use super::reading::{Reading, Spellings};
use super::spelling::{DateOrder, DecimalMark, has_a_short_year, is_amount, is_missing_mark};
use crate::data::Type;
use crate::io::field::{self, Parse, integer_digits, is_exact_as_double};

/// A text column with this many numbers for each word is reported as nearly all numbers.
const NUMBERS_PER_WORD: u64 = 4;

/// What the values of a column have shown. Their order does not matter, so the evidence of chunks
/// can be gathered in parallel, and a value on the last row counts as one on the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Evidence {
    /// A bit for each of [`Reading::ALL`] that some value does not fit.
    ruled_out: u32,
    /// The values that are numbers in some spelling, those that would be but for a sign such as `$`,
    /// those that look like dates, and those that are no numeral of any kind.
    numbers: u64,
    amounts: u64,
    dates: u64,
    words: u64,
    has_value: bool,
}

const ALL_RULED_OUT: u32 = (1 << Reading::ALL.len()) - 1;

impl BitOrAssign for Evidence {
    fn bitor_assign(&mut self, other: Self) {
        (self.ruled_out, self.has_value) =
            (self.ruled_out | other.ruled_out, self.has_value | other.has_value);
        (self.numbers, self.words) = (self.numbers + other.numbers, self.words + other.words);
        (self.dates, self.amounts) = (self.dates + other.dates, self.amounts + other.amounts);
    }
}

/// The type of a column of these values, each of which a CAST can read.
pub(in crate::io) fn type_of_texts<'a>(texts: impl Iterator<Item = &'a str> + Clone) -> Type {
    let spellings = Spellings::default();
    let fits = |reading: &Reading| {
        texts.clone().all(|text| reading.value(text, &spellings).is_some())
            && texts.clone().next().is_some()
    };
    [Reading::Integer, Reading::Date, Reading::Timestamp, Reading::Boolean]
        .into_iter()
        .find(fits)
        .map_or(Type::Varchar, |reading| reading.ty(&spellings))
}

/// The type that one value suggests, ambiguous or not.
pub(super) fn type_of_value(bytes: &[u8]) -> Type {
    let (text, spellings) =
        (str::from_utf8(bytes.trim_ascii()).unwrap_or("?"), Spellings::default());
    let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
    let readings: &[Reading] =
        if has_digit { &Reading::ALL } else { &[Reading::Boolean, Reading::Double] };
    let fitting = readings.iter().find(|reading| reading.value(text, &spellings).is_some());
    fitting.map_or(Type::Varchar, |reading| reading.ty(&spellings))
}

impl Evidence {
    fn add(&mut self, bytes: &[u8], spellings: &Spellings) {
        let bytes = bytes.trim_ascii();
        if bytes.is_empty() || is_missing_mark(bytes) {
            return;
        }
        let text = str::from_utf8(bytes).unwrap_or("?");
        for (bit, reading) in Reading::ALL.into_iter().enumerate() {
            if self.ruled_out >> bit & 1 == 0 && reading.value(text, spellings).is_none() {
                self.ruled_out |= 1 << bit;
            }
        }
        self.has_value = true;
        // `nan` and `inf` are numbers only among others.
        let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
        let ty = self.narrowest().map_or_else(|| type_of_value(bytes), |fit| fit.ty(spellings));
        match ty {
            Type::BigInt | Type::Double => self.numbers += u64::from(has_digit),
            Type::Date | Type::Timestamp | Type::TimestampTz => self.dates += 1,
            _ if has_digit && has_a_short_year(text) => self.dates += 1,
            _ if has_digit && is_amount(text) => self.amounts += 1,
            _ => self.words += u64::from(integer_digits(text).is_none()),
        }
    }

    pub fn of_column(chunk: &Chunk, column: usize, options: &Options) -> Self {
        Self::default().and_column(chunk, column, options)
    }

    /// This and what another chunk shows. The readings that are ruled out are not tried again.
    pub fn and_column(mut self, chunk: &Chunk, column: usize, options: &Options) -> Self {
        let (cells, converter, spellings) =
            (chunk.column(column), Converter::new(chunk, &options.null_texts), &options.spellings);
        let mut evidence = Self { numbers: 0, amounts: 0, dates: 0, words: 0, ..self };
        let mut narrowest = evidence.narrowest();
        for row in 0..chunk.rows() {
            let (content, _) = cells.unquoted(row);
            let bytes = &cells.data[content.clone()];
            // Most values can rule out nothing that those before them did not.
            let is_familiar = match narrowest {
                Some(Reading::Integer) => parse_quickly::<field::Integer>(cells.data, content)
                    .is_some_and(is_exact_as_double),
                Some(Reading::Double)
                    if !evidence.fits(Reading::GroupedDouble(DecimalMark::Comma)) =>
                {
                    parse_quickly::<field::Double>(cells.data, content).is_some()
                        || is_long_fraction(bytes)
                }
                Some(Reading::Date) => parse_quickly::<field::Date>(cells.data, content).is_some(),
                Some(Reading::Timestamp) => {
                    parse_quickly::<field::Timestamp>(cells.data, content).is_some()
                }
                _ => false,
            };
            if is_familiar && matches!(narrowest, Some(Reading::Integer | Reading::Double)) {
                evidence.numbers += 1;
            } else if is_familiar {
                evidence.dates += 1;
            } else if !converter.is_null_text(bytes) {
                evidence.add(bytes, spellings);
                narrowest = evidence.narrowest();
                let values = evidence.numbers + evidence.amounts + evidence.dates;
                if evidence.is_surely_text() && evidence.words > values + NUMBERS_PER_WORD {
                    // The rest are taken for words, or the numbers in other chunks would count for
                    // too much.
                    evidence.words += (chunk.rows() - row) as u64;
                    break;
                }
            }
        }
        self |= evidence;
        self
    }

    fn fits(self, reading: Reading) -> bool {
        Reading::ALL
            .iter()
            .position(|known| *known == reading)
            .is_some_and(|bit| self.ruled_out >> bit & 1 == 0)
    }

    fn narrowest(self) -> Option<Reading> {
        Reading::ALL
            .get(self.ruled_out.trailing_ones() as usize)
            .copied()
            .filter(|_| self.has_value)
    }

    /// Whether no value has been seen, apart from marks for a missing one.
    pub fn is_empty(self) -> bool {
        !self.has_value
    }

    /// Whether the column is text, whatever else it holds.
    pub fn is_surely_text(self) -> bool {
        self.ruled_out == ALL_RULED_OUT
    }

    /// Whether its numbers have points, and all of them could mark thousands, as in `1.250`.
    pub fn may_have_thousands_for_decimals(self) -> bool {
        self.numbers > 0
            && self.narrowest() == Some(Reading::Double)
            && self.fits(Reading::GroupedDouble(DecimalMark::Comma))
    }

    /// `likely_mark` is the decimal mark that the rest of the file suggests, if it suggests one.
    pub fn verdict(self, likely_mark: Option<DecimalMark>) -> (Reading, Option<Doubt>) {
        use DecimalMark::{Comma, Point};
        let fits_comma = self.fits(Reading::GroupedDouble(Comma));
        let doubt = match self.narrowest() {
            None if self.amounts > 0
                && self.amounts + self.numbers >= (self.words + self.dates) * NUMBERS_PER_WORD =>
            {
                Doubt::Amounts
            }
            None if self.words > 0 && self.numbers >= self.words * NUMBERS_PER_WORD => {
                Doubt::StrayWords
            }
            None if self.dates > 0
                && self.dates >= (self.words + self.numbers + self.amounts) * NUMBERS_PER_WORD =>
            {
                Doubt::UnevenDates
            }
            None => return (Reading::Text, None),
            Some(Reading::Double) if self.numbers == 0 => return (Reading::Text, None),
            Some(Reading::Double) if fits_comma && likely_mark == Some(Comma) => Doubt::DecimalMark,
            // Unless only spaces or apostrophes group it, and so both marks read it alike.
            Some(Reading::GroupedInteger(Point) | Reading::GroupedDouble(Point))
                if fits_comma && !self.fits(Reading::GroupedInteger(Comma)) =>
            {
                Doubt::DecimalMark
            }
            Some(Reading::GroupedInteger(Comma) | Reading::GroupedDouble(Comma))
                if likely_mark == Some(Point) =>
            {
                Doubt::DecimalMark
            }
            Some(
                Reading::SpelledDate(DateOrder::DayFirst)
                | Reading::SpelledTimestamp(DateOrder::DayFirst),
            ) if self.fits(Reading::SpelledTimestamp(DateOrder::MonthFirst)) => Doubt::DateOrder,
            Some(reading) => return (reading, None),
        };
        (Reading::Text, Some(doubt))
    }
}

/// Whether `bytes` are digits around a point, which every reading with a decimal point takes alike.
fn is_long_fraction(bytes: &[u8]) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    str::from_utf8(bytes).is_ok_and(|text| {
        let parts = text.strip_prefix('-').unwrap_or(text).split_once('.');
        parts.is_some_and(|(whole, fraction)| is_digits(whole) && is_digits(fraction))
            && field::Double::fully(text).is_some()
    })
}
