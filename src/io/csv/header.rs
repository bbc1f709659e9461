//! Tells a header from a row of data, by how its cells differ from the values below them.

use std::ops::RangeInclusive;

use super::infer::Evidence;
use super::options::Options;
use super::record::Record;
use crate::data::Type;

/// Words that stand for a missing value more often than they name a column.
const MISSING_MARKS: [&str; 6] = ["NA", "N/A", "#N/A", "NULL", "\\N", "-"];

const YEARS: RangeInclusive<i64> = 1800..=2100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Missing,
    Word,
    Number,
    /// A date, a time or a boolean.
    Other,
}

pub(super) fn kind(cell: &[u8], options: &Options) -> Kind {
    let cell = cell.trim_ascii();
    let mut marks = MISSING_MARKS.into_iter().chain(options.null_texts.iter().map(String::as_str));
    if cell.is_empty() || marks.any(|mark| mark.as_bytes().eq_ignore_ascii_case(cell)) {
        return Kind::Missing;
    }
    // A padded code, or a number with a comma in it, is text but no name.
    let is_numeral = cell[0].is_ascii_digit()
        && cell.iter().all(|byte| matches!(byte, b'0'..=b'9' | b',' | b'.'));
    match Evidence::of_value(cell).ty() {
        Type::BigInt | Type::Double => Kind::Number,
        Type::Varchar if is_numeral => Kind::Number,
        Type::Varchar => Kind::Word,
        _ => Kind::Other,
    }
}

pub(super) fn column(rows: &[Record], index: usize) -> impl Iterator<Item = &[u8]> {
    rows.iter().filter_map(move |row| row.values.get(index)).map(Vec::as_slice)
}

/// The kind of each cell of `first` and of most values below it, where those are not words.
fn above_typed_columns(first: &Record, rows: &[Record], options: &Options) -> Vec<(Kind, Kind)> {
    let pair = |(index, cell): (usize, &Vec<u8>)| {
        let kinds: Vec<Kind> = column(rows, index).map(|value| kind(value, options)).collect();
        let [words, numbers, others] = [Kind::Word, Kind::Number, Kind::Other]
            .map(|wanted| kinds.iter().filter(|kind| **kind == wanted).count());
        let (above, below) =
            (kind(cell, options), if numbers > others { Kind::Number } else { Kind::Other });
        (above != Kind::Missing && numbers + others > words).then_some((above, below))
    };
    first.values.iter().enumerate().filter_map(pair).collect()
}

fn integer(cell: &[u8]) -> Option<i64> {
    str::from_utf8(cell).ok()?.trim().parse().ok()
}

/// Whether the numbers in `first` are names: a run of years over values that are not years, or the
/// `,0,1,2` that pandas writes.
pub(super) fn has_numbered_names(first: &Record, rows: &[Record], options: &Options) -> bool {
    let cells = first.values.iter().enumerate();
    let numbers = cells.filter(|(_, cell)| kind(cell, options) == Kind::Number);
    let Some((places, numbers)): Option<(Vec<usize>, Vec<i64>)> =
        numbers.map(|(place, cell)| Some((place, integer(cell)?))).collect()
    else {
        return false;
    };
    let is_counting =
        first.values[0].is_empty() && numbers.iter().copied().eq(0..first.values.len() as i64 - 1);
    let (years, others): (Vec<_>, Vec<_>) = (places.iter())
        .flat_map(|&place| column(rows, place))
        .partition(|value| integer(value).is_some_and(|number| YEARS.contains(&number)));
    let are_years = numbers.iter().all(|number| YEARS.contains(number))
        && (numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b))
        && years.len() < others.len();
    numbers.len() > 1 && (is_counting || are_years)
}

/// The first record is data only if some column is mostly not text, and the record fits each such.
pub(super) fn has_header(records: &[Record], options: &Options) -> bool {
    let Some((first, rows)) = records.split_first() else { return false };
    if rows.is_empty() {
        let kinds = || first.values.iter().map(|cell| kind(cell, options));
        return kinds().any(|kind| kind == Kind::Word) || kinds().all(|kind| kind == Kind::Missing);
    }
    let pairs = above_typed_columns(first, rows, options);
    pairs.is_empty()
        || pairs.iter().any(|(above, below)| above != below)
        || has_numbered_names(first, rows, options)
}

/// Whether the first record is a header beyond doubt: some columns are not text, and it fits none.
pub(super) fn has_plain_header(records: &[Record], options: &Options) -> bool {
    let Some((first, rows)) = records.split_first() else { return false };
    let pairs = above_typed_columns(first, rows, options);
    let is_name = |(above, below): &(Kind, Kind)| above != below && *above != Kind::Number;
    !pairs.is_empty() && (pairs.iter().all(is_name) || has_numbered_names(first, rows, options))
}
