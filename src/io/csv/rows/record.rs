//! A record with its values copied out and classified, for the few that need a closer look.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::io::csv::dialect::Dialect;
use crate::io::csv::infer::{Cell, is_among};
use crate::io::csv::scan::{RawField, Text, Tokenizer};
use crate::io::field::{self, Parse};

/// What people write in place of a number.
const PLACEHOLDERS: &str = "unknown missing absent pending nil tbd tba tbc error closed n.a. nd x \
                            yes no free ask lost";

/// The rough type of a cell or a column. Checkpoints hold the kinds of a table's columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::io::csv) enum Kind {
    Missing,
    Word,
    Number,
    /// A date, a time or a boolean.
    Other,
}

impl Kind {
    pub fn of(cell: &[u8]) -> Self {
        let Ok(text) = str::from_utf8(cell) else { return Self::Word };
        // The commonest formats are tried first, since their parsers are fast.
        if field::Double::fully(text).is_some() {
            return Self::Number;
        } else if field::Date::fully(text).is_some() {
            return Self::Other;
        }
        match Cell::of(text) {
            Cell::Missing => Self::Missing,
            Cell::Number(_) | Cell::NotFinite | Cell::Oversized | Cell::Code => Self::Number,
            Cell::Boolean | Cell::Moment(_) | Cell::Clock(_) => Self::Other,
            Cell::Letter | Cell::Quantity | Cell::Month | Cell::Word => Self::Word,
        }
    }

    /// Whether this is a typed value, as opposed to text or nothing.
    pub fn is_value(self) -> bool {
        matches!(self, Self::Number | Self::Other)
    }
}

#[derive(Clone)]
struct Value {
    range: Range<usize>,
    is_quoted: bool,
    kind: Kind,
}

#[derive(Clone)]
pub(in crate::io::csv) struct Record {
    pub start: usize,
    pub end: usize,
    /// The values, one after another.
    bytes: Vec<u8>,
    values: Vec<Value>,
    /// How many values are not blank. There is at least one.
    pub filled: usize,
    /// Whether a space follows each delimiter that has a value after it, as in `Ng, Ada`.
    pub is_spaced: bool,
    /// Whether the record is malformed in its dialect, and was read as well as it could be.
    pub is_broken: bool,
    /// Whether a blank line or an empty row comes right before the record.
    pub follows_a_gap: bool,
    /// Whether the record is a line of dashes, as under the header of a database client's table.
    pub is_rule: bool,
    /// See [`closes_a_table`].
    pub closes_a_table: bool,
}

impl Record {
    /// The next complete record that is not blank.
    pub fn next(tokenizer: &mut Tokenizer) -> Option<Self> {
        let mut follows_a_gap = false;
        let mut fields = Vec::new();
        loop {
            let start = tokenizer.offset;
            let read = tokenizer.read(&mut fields);
            let is_broken = read.is_err();
            let is_complete = read.unwrap_or_else(|_| tokenizer.read_broken(&mut fields));
            if !is_complete {
                return None;
            }
            let record = Self::new(tokenizer, start, &fields);
            if record.filled > 0 {
                return Some(Self { is_broken, follows_a_gap, ..record });
            }
            follows_a_gap |= !fields.is_empty();
        }
    }

    fn new(tokenizer: &Tokenizer, start: usize, fields: &[RawField]) -> Self {
        let mut bytes = Vec::with_capacity(tokenizer.offset - start);
        let copy = |field: &RawField| {
            let start = bytes.len();
            tokenizer.append_value(field, &mut bytes);
            let cell = bytes[start..].trim_ascii();
            let is_null = tokenizer.dialect.is_null_text(cell);
            let kind = if is_null { Kind::Missing } else { Kind::of(cell) };
            Value { range: start..bytes.len(), is_quoted: field.is_quoted, kind }
        };
        let values: Vec<Value> = fields.iter().map(copy).collect();
        let is_filled = |value: &Value| !bytes[value.range.clone()].trim_ascii().is_empty();
        // Some writers put no space before a quote, so a quoted value without one is passed over.
        let mut later = fields.iter().zip(&values).skip(1).filter(|(field, value)| {
            is_filled(value) && (field.follows_a_space || !field.is_quoted)
        });
        let has_space = |(field, value): (&RawField, &Value)| {
            field.follows_a_space || bytes[value.range.start] == b' '
        };
        let is_spaced = later.next().is_some_and(has_space) && later.all(has_space);
        let line = tokenizer.bytes[start..tokenizer.offset].trim_ascii();
        Self {
            start,
            end: tokenizer.offset,
            filled: values.iter().filter(|value| is_filled(value)).count(),
            is_spaced,
            is_broken: false,
            follows_a_gap: false,
            is_rule: bytes.iter().all(|byte| b"-=_+:| ".contains(byte))
                && bytes.iter().any(|byte| b"-=_".contains(byte)),
            closes_a_table: closes_a_table(line),
            bytes,
            values,
        }
    }

    /// The record that starts at `offset`, unless it is blank.
    pub fn at(text: &Text, offset: usize, dialect: &Dialect) -> Option<Self> {
        let mut tokenizer = Tokenizer::new(text, dialect);
        tokenizer.offset = offset;
        let mut fields = Vec::new();
        tokenizer.read(&mut fields).ok().filter(|is_complete| *is_complete)?;
        Some(Self::new(&tokenizer, offset, &fields)).filter(|record| record.filled > 0)
    }

    /// All records of `text` that are not blank.
    pub fn all<'a>(text: &'a Text, dialect: &'a Dialect) -> impl Iterator<Item = Self> + 'a {
        let mut tokenizer = Tokenizer::new(text, dialect);
        std::iter::from_fn(move || Self::next(&mut tokenizer))
    }

    pub fn width(&self) -> usize {
        self.values.len()
    }

    /// The width without the blank cells at the end: 2 for `a,b,,`.
    pub fn extent(&self) -> usize {
        (0..self.width()).rfind(|&index| !self.cell(index).is_empty()).map_or(0, |last| last + 1)
    }

    /// A value as it is, with any spaces around it. It is empty past the last field.
    pub fn value(&self, index: usize) -> &[u8] {
        self.values.get(index).map_or(&[], |value| &self.bytes[value.range.clone()])
    }

    /// A value without the spaces around it.
    pub fn cell(&self, index: usize) -> &[u8] {
        self.value(index).trim_ascii()
    }

    pub fn cells(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.width()).map(|index| self.cell(index))
    }

    pub fn filled_cells(&self) -> impl Iterator<Item = &[u8]> {
        self.cells().filter(|cell| !cell.is_empty())
    }

    pub fn first_filled(&self) -> &[u8] {
        self.filled_cells().next().unwrap_or_default()
    }

    pub fn kind(&self, index: usize) -> Kind {
        self.values.get(index).map_or(Kind::Missing, |value| value.kind)
    }

    /// Whether any cell is a number, a date, a time or a boolean.
    pub fn has_values(&self) -> bool {
        self.values.iter().any(|value| value.kind.is_value())
    }

    pub fn is_quoted(&self, index: usize) -> bool {
        self.values.get(index).is_some_and(|value| value.is_quoted)
    }

    pub fn quoted_values(&self) -> usize {
        self.values.iter().filter(|value| value.is_quoted).count()
    }

    pub fn is_all_quoted(&self) -> bool {
        self.values.iter().all(|value| value.is_quoted)
    }

    /// Whether a value outside quotes starts with `byte`.
    pub fn has_value_opened_by(&self, byte: u8) -> bool {
        (0..self.width()).any(|at| self.value(at).first() == Some(&byte) && !self.is_quoted(at))
    }

    /// Whether the record starts as `Period:` or `Source: the census` do.
    pub fn is_labelled(&self) -> bool {
        let first = self.first_filled();
        first.ends_with(b":") || first.windows(2).any(|pair| pair == b": ")
    }
}

/// Whether `line` is what a program puts below a table: the fence of a Markdown block, the
/// end-of-file mark of DOS, the NULs that pad a logger's file, a count like `(3 rows)`, or a rule.
pub(in crate::io::csv) fn closes_a_table(line: &[u8]) -> bool {
    let is_count = || words(line).nth(1).is_some_and(|word| word.starts_with(b"row"));
    match line {
        b"```" | b"\x1a" => true,
        [0, ..] => line.iter().all(|byte| *byte == 0),
        [b'(', b'0'..=b'9', .., b')'] => is_count(),
        [b'0'..=b'9', ..] => is_count() && !line.iter().any(|byte| b",;\t|".contains(byte)),
        _ => line.len() > 3 && line.iter().all(|byte| b"-=_".contains(byte)),
    }
}

pub(in crate::io::csv) fn is_placeholder(cell: &[u8]) -> bool {
    is_among(cell, PLACEHOLDERS)
}

/// Whether `names`, such as `key,value`, head a list of settings, whose values are of any kind.
pub(in crate::io::csv) fn is_of_keys_and_values(names: &Record) -> bool {
    names.width() == 2 && is_among(names.cell(1), "value val setting")
}

pub(in crate::io::csv) fn words(cell: &[u8]) -> impl Iterator<Item = &[u8]> {
    cell.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// The kind of most values in each of `width` columns. Rows at the top that have no value may be
/// more rows of the header, and are not counted.
pub(in crate::io::csv) fn column_kinds(rows: &[Record], width: usize) -> Vec<Kind> {
    const MOST_ROWS_OF_WORDS: usize = 3;
    let first = rows.iter().take(MOST_ROWS_OF_WORDS + 1).position(Record::has_values);
    let rows = &rows[first.unwrap_or(0)..];
    let commonest = |column: usize| {
        let count = |kind: Kind| rows.iter().filter(|row| row.kind(column) == kind).count();
        match [Kind::Word, Kind::Number, Kind::Other].map(count) {
            [0, 0, 0] => Kind::Missing,
            [words, numbers, others] if words >= numbers + others => Kind::Word,
            [_, numbers, others] if numbers > others => Kind::Number,
            _ => Kind::Other,
        }
    };
    (0..width).map(commonest).collect()
}
