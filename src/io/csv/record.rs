//! A record with its values copied out, for the few at either end of a file that tell its layout.

use super::chunk::Dialect;
use super::options::NO_QUOTE;
use super::plain::Records;

pub(super) struct Record {
    pub start: usize,
    pub end: usize,
    pub values: Vec<Vec<u8>>,
    /// Which of the values were in quotes.
    pub quoted: Vec<bool>,
    /// Whether it has values after the first, and a space before each.
    pub is_spaced: bool,
    /// Whether its quotes made no sense, and were read as data.
    pub is_broken: bool,
    pub follows_a_blank: bool,
}

impl Record {
    /// The next complete record that has a value.
    pub fn read(records: &mut Records) -> Option<Self> {
        let (mut fields, mut follows_a_blank) = (Vec::new(), false);
        loop {
            let (start, dialect) = (records.offset, records.dialect);
            let read = records.read(&mut fields);
            let is_broken = read.is_err();
            let is_complete = read.unwrap_or_else(|_| {
                records.dialect = Dialect { quote: NO_QUOTE, ..dialect };
                let read = records.read(&mut fields);
                records.dialect = dialect;
                read.unwrap_or(false)
            });
            if !is_complete {
                return None;
            }
            let mut values = vec![Vec::new(); fields.len()];
            values
                .iter_mut()
                .zip(&fields)
                .for_each(|(value, field)| records.append_value(field, value));
            if values.iter().all(|value| is_empty(value)) {
                follows_a_blank = true;
                continue;
            }
            // Some writers put no space before a quote.
            let later = || {
                let cells = fields.iter().zip(&values).skip(1);
                cells.filter(|(field, value)| {
                    !is_empty(value) && (field.follows_a_space || !field.is_quoted)
                })
            };
            let is_spaced = later().next().is_some()
                && later().all(|(field, value)| field.follows_a_space || value[0] == b' ');
            let quoted = fields.iter().map(|field| field.is_quoted).collect();
            return Some(Self {
                start,
                end: records.offset,
                values,
                quoted,
                is_spaced,
                is_broken,
                follows_a_blank,
            });
        }
    }

    pub fn width(&self) -> usize {
        self.values.len()
    }

    /// A value without the spaces around it. It is empty past the last field.
    pub fn cell(&self, index: usize) -> &[u8] {
        self.values.get(index).map_or(&[], |value| value.trim_ascii())
    }

    /// The cells that are not empty. There is at least one.
    pub fn filled(&self) -> impl Iterator<Item = &[u8]> {
        self.values.iter().map(|value| value.trim_ascii()).filter(|cell| !cell.is_empty())
    }

    pub fn first_filled(&self) -> &[u8] {
        self.filled().next().unwrap_or_default()
    }

    /// Its width without the empty cells at its end.
    pub fn extent(&self) -> usize {
        self.values.iter().rposition(|value| !is_empty(value)).map_or(0, |last| last + 1)
    }

    /// Whether it starts as `Period:` or `Source: the census` do.
    pub fn is_labelled(&self) -> bool {
        let first = self.first_filled();
        first.ends_with(b":") || first.windows(2).any(|pair| pair == b": ")
    }
}

fn is_empty(value: &[u8]) -> bool {
    value.trim_ascii().is_empty()
}

pub(super) fn words(cell: &[u8]) -> impl Iterator<Item = &[u8]> {
    cell.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// Whether `cell` is one of the words of `list`, in any case.
pub(super) fn is_among(cell: &[u8], list: &str) -> bool {
    words(list.as_bytes()).any(|word| word.eq_ignore_ascii_case(cell))
}
