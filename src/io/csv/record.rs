//! A record with its values copied out, for the few at either end of a file that tell its layout.

use std::ops::Range;

use super::dialect::Dialect;
use super::encoding::to_text;
use super::options::NO_QUOTE;
use super::plain::{RawField, Records};
use super::text::Text;

struct Value {
    range: Range<usize>,
    is_quoted: bool,
}

pub(super) struct Record {
    pub start: usize,
    pub end: usize,
    /// The values, one after another.
    bytes: Vec<u8>,
    values: Vec<Value>,
    /// Whether it has values after the first, and a space before each.
    pub is_spaced: bool,
    /// Whether its quotes made no sense, and were read as data.
    pub is_broken: bool,
    pub follows_a_blank: bool,
}

impl Record {
    /// The next complete record that has a value. `fields` is only room to work in.
    fn read(records: &mut Records, fields: &mut Vec<RawField>) -> Option<Self> {
        let mut follows_a_blank = false;
        loop {
            let (start, dialect) = (records.offset, records.dialect);
            let read = records.read(fields);
            let is_broken = read.is_err();
            let is_complete = read.unwrap_or_else(|_| {
                records.dialect = Dialect { quote: NO_QUOTE, ..dialect };
                let read = records.read(fields);
                records.dialect = dialect;
                read.unwrap_or(false)
            });
            if !is_complete {
                return None;
            }
            let mut bytes = Vec::with_capacity(records.offset - start);
            let copy = |field: &RawField| {
                let start = bytes.len();
                records.append_value(field, &mut bytes);
                Value { range: start..bytes.len(), is_quoted: field.is_quoted }
            };
            let values: Vec<Value> = fields.iter().map(copy).collect();
            if is_empty(&bytes) {
                follows_a_blank = true;
                continue;
            }
            // Some writers put no space before a quote.
            let later = || {
                let texts = values.iter().map(|value| &bytes[value.range.clone()]);
                fields.iter().zip(texts).skip(1).filter(|(field, value)| {
                    !is_empty(value) && (field.follows_a_space || !field.is_quoted)
                })
            };
            let is_spaced = later().next().is_some()
                && later().all(|(field, value)| field.follows_a_space || value[0] == b' ');
            let end = records.offset;
            return Some(Self { start, end, bytes, values, is_spaced, is_broken, follows_a_blank });
        }
    }

    /// All that are left in `records`, apart from blank ones.
    pub fn all(mut records: Records) -> impl Iterator<Item = Self> {
        let mut fields = Vec::new();
        std::iter::from_fn(move || Self::read(&mut records, &mut fields))
    }

    pub fn width(&self) -> usize {
        self.values.len()
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator {
        self.values.iter().map(|value| &self.bytes[value.range.clone()])
    }

    /// A value without the spaces around it. It is empty past the last field.
    pub fn cell(&self, index: usize) -> &[u8] {
        self.values.get(index).map_or(&[], |value| self.bytes[value.range.clone()].trim_ascii())
    }

    pub fn is_quoted(&self, index: usize) -> bool {
        self.values.get(index).is_some_and(|value| value.is_quoted)
    }

    pub fn quoted_values(&self) -> usize {
        self.values.iter().filter(|value| value.is_quoted).count()
    }

    /// Whether a value outside quotes starts with `byte`.
    pub fn has_value_opened_by(&self, byte: u8) -> bool {
        let mut values = self.values().zip(&self.values);
        values.any(|(text, value)| text.first() == Some(&byte) && !value.is_quoted)
    }

    /// The cells that are not empty. There is at least one.
    pub fn filled(&self) -> impl Iterator<Item = &[u8]> {
        self.values().map(<[u8]>::trim_ascii).filter(|cell| !cell.is_empty())
    }

    pub fn first_filled(&self) -> &[u8] {
        self.filled().next().unwrap_or_default()
    }

    /// Its width without the empty cells at its end.
    pub fn extent(&self) -> usize {
        self.values().rposition(|value| !is_empty(value)).map_or(0, |last| last + 1)
    }

    /// Whether it starts as `Period:` or `Source: the census` do.
    pub fn is_labelled(&self) -> bool {
        let first = self.first_filled();
        first.ends_with(b":") || first.windows(2).any(|pair| pair == b": ")
    }

    /// Whether it is only a line of dashes, as under the header of a database client's table.
    pub fn is_rule(&self) -> bool {
        let strokes = |cell: &[u8]| cell.iter().filter(|byte| b"-=_".contains(byte)).count();
        self.bytes.iter().all(|byte| b"-=_+:| ".contains(byte))
            && (self.filled().any(|cell| strokes(cell) >= 3)
                || self.filled().count() > 1 && self.filled().all(|cell| cell == b"-"))
    }
}

/// All records of `text` that are not blank.
pub(super) fn records_of(text: &Text, dialect: Dialect) -> impl Iterator<Item = Record> {
    Record::all(Records::new(text, dialect))
}

/// The cells of a column that are not empty.
pub(super) fn column(rows: &[Record], index: usize) -> impl Iterator<Item = &[u8]> {
    rows.iter().map(move |row| row.cell(index)).filter(|cell| !cell.is_empty())
}

fn is_empty(value: &[u8]) -> bool {
    value.trim_ascii().is_empty()
}

pub(super) fn words(cell: &[u8]) -> impl Iterator<Item = &[u8]> {
    cell.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// Whether a letter comes before any digit, as it does not in `<5` or `$12`.
pub(super) fn starts_with_a_letter(cell: &[u8]) -> bool {
    let text = to_text(cell);
    text.chars().find(|character| character.is_alphanumeric()).is_some_and(char::is_alphabetic)
}

/// Whether `cell` is one of the words of `list`, in any case.
pub(super) fn is_among(cell: &[u8], list: &str) -> bool {
    words(list.as_bytes()).any(|word| word.eq_ignore_ascii_case(cell))
}
