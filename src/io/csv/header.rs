//! Tells a header from a row of data, by how its cells differ from the values below them.

use std::ops::RangeInclusive;

use super::infer::type_of_value;
use super::options::Options;
use super::record::{Record, column, starts_with_a_letter};
use crate::data::Type;

/// Words that stand for a missing value more often than they name a column.
const MISSING_MARKS: [&str; 9] = ["NA", "N/A", "#N/A", "NULL", "\\N", "-", ".", "..", ":"];

const YEARS: RangeInclusive<i64> = 1800..=2100;

/// A lone number is taken for a name only if it is one of these.
const RECENT_YEARS: RangeInclusive<i64> = 1950..=2050;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Missing,
    Word,
    Number,
    /// A date, a time or a boolean.
    Other,
}

impl Kind {
    pub fn is_value(self) -> bool {
        matches!(self, Self::Number | Self::Other)
    }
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
    match type_of_value(cell) {
        Type::BigInt | Type::Double => Kind::Number,
        Type::Varchar if is_numeral => Kind::Number,
        Type::Varchar => Kind::Word,
        _ => Kind::Other,
    }
}

pub(super) fn has_values(record: &Record, options: &Options) -> bool {
    record.values().any(|cell| kind(cell, options).is_value())
}

/// The kind of each cell of `first` and of most values below it, where those are not words.
fn above_typed_columns(first: &Record, rows: &[Record], options: &Options) -> Vec<(Kind, Kind)> {
    let pair = |(index, cell): (usize, &[u8])| {
        let mut counts = [0; 4];
        column(rows, index).for_each(|value| counts[kind(value, options) as usize] += 1);
        let [_, words, numbers, others] = counts;
        let (above, below) =
            (kind(cell, options), if numbers > others { Kind::Number } else { Kind::Other });
        (above != Kind::Missing && numbers + others > words).then_some((above, below))
    };
    first.values().enumerate().filter_map(pair).collect()
}

fn integer(cell: &[u8]) -> Option<i64> {
    str::from_utf8(cell).ok()?.trim().parse().ok()
}

fn is_year(cell: &[u8]) -> bool {
    integer(cell).is_some_and(|number| YEARS.contains(&number))
}

/// The numbers in a first row, if all are whole, and how many values below them are years or not.
struct Numbers {
    values: Vec<i64>,
    years_below: usize,
    others_below: usize,
}

impl Numbers {
    fn of(first: &Record, rows: &[Record], options: &Options) -> Option<Self> {
        let numbers =
            first.values().enumerate().filter(|(_, cell)| kind(cell, options) == Kind::Number);
        let (places, values): (Vec<usize>, Vec<i64>) =
            numbers.map(|(place, cell)| Some((place, integer(cell)?))).collect::<Option<_>>()?;
        let below = || places.iter().flat_map(|&place| column(rows, place));
        let years_below = below().filter(|value| is_year(value)).count();
        let others_below = below().count() - years_below;
        (!values.is_empty()).then_some(Self { values, years_below, others_below })
    }

    fn are_in(&self, range: RangeInclusive<i64>) -> bool {
        self.values.iter().all(|number| range.contains(number))
    }
}

/// Whether the numbers in `first` are names: a run of years over values that are not years, or the
/// `,0,1,2` that pandas writes.
pub(super) fn has_numbered_names(first: &Record, rows: &[Record], options: &Options) -> bool {
    let Some(numbers) = Numbers::of(first, rows, options) else { return false };
    let values = &numbers.values;
    let is_counting =
        first.cell(0).is_empty() && values.iter().copied().eq(0..first.width() as i64 - 1);
    let are_years = numbers.are_in(YEARS)
        && (values.is_sorted_by(|a, b| a < b) || values.is_sorted_by(|a, b| a > b))
        && numbers.years_below < numbers.others_below;
    values.len() > 1 && (is_counting || are_years)
}

/// Whether `first` has a label and then years, in any order, above numbers that are not all years.
/// It gives how many of those are.
fn years_under_labelled_years(first: &Record, rows: &[Record], options: &Options) -> Option<usize> {
    let numbers = Numbers::of(first, rows, options)?;
    let is_labelled = !kind(first.cell(0), options).is_value()
        && first.values().all(|cell| kind(cell, options) != Kind::Other);
    (is_labelled && numbers.are_in(RECENT_YEARS) && numbers.others_below > 0)
        .then_some(numbers.years_below)
}

/// Whether a cell of `first` is text but no name, as `01/02/24`, `-£5.00` and `ada@example.org` are
/// not, and is punctuated as one of the like values below it.
fn has_a_code_like_those_below(first: &Record, rows: &[Record]) -> bool {
    let is_code = |cell: &[u8]| {
        cell.starts_with(b"http://")
            || cell.starts_with(b"https://")
            || cell.contains(&b'@') && cell.contains(&b'.')
            || cell.iter().any(u8::is_ascii_digit) && !starts_with_a_letter(cell)
    };
    let marks = |cell: &[u8]| -> Vec<u8> {
        cell.iter().copied().filter(|byte| !byte.is_ascii_alphanumeric() && *byte != b' ').collect()
    };
    first.values().map(<[u8]>::trim_ascii).enumerate().any(|(index, cell)| {
        is_code(cell)
            && !marks(cell).is_empty()
            && column(rows, index).all(is_code)
            && column(rows, index).any(|below| marks(below) == marks(cell))
    })
}

/// What the first record is taken for.
#[derive(Clone, Copy)]
pub(super) struct Verdict {
    pub is_header: bool,
    /// Whether it could well be the other.
    pub is_doubtful: bool,
}

/// The first record is data only if some column is mostly not words, and the record fits there.
pub(super) fn judge(first: &Record, rows: &[Record], options: &Options) -> Verdict {
    let sure = |is_header| Verdict { is_header, is_doubtful: false };
    let doubtful = |is_header| Verdict { is_header, is_doubtful: true };
    if !has_values(first, options) {
        let is_data = has_a_code_like_those_below(first, rows)
            && above_typed_columns(first, rows, options).is_empty();
        return sure(!is_data);
    }
    if rows.is_empty() {
        let is_name = |cell: &[u8]| is_year(cell) || !kind(cell, options).is_value();
        return sure(first.values().all(is_name) && !first.filled().all(is_year));
    }
    if has_numbered_names(first, rows, options) {
        return sure(true);
    }
    let pairs = above_typed_columns(first, rows, options);
    let fitting = pairs.iter().filter(|(above, below)| above == below).count();
    let leads_with_a_value = kind(first.cell(0), options).is_value()
        && pairs.first().is_some_and(|(above, below)| above == below);
    if fitting == 0 {
        sure(true)
    } else if fitting == pairs.len() {
        years_under_labelled_years(first, rows, options)
            .map_or(sure(false), |years| doubtful(years == 0))
    } else if first.values().all(|cell| is_year(cell) || !kind(cell, options).is_value()) {
        sure(true)
    } else {
        doubtful(!leads_with_a_value || fitting * 2 < pairs.len())
    }
}

/// Whether the first of `rows` has no value, and a word above a column of nothing but values.
pub(super) fn may_start_with_names(rows: &[Record], options: &Options) -> bool {
    let Some((first, rest)) = rows.split_first() else { return false };
    let is_above_values = |index: usize| {
        let kinds = || column(rest, index).map(|cell| kind(cell, options));
        kind(first.cell(index), options) == Kind::Word
            && kinds().all(|kind| kind != Kind::Word)
            && kinds().any(Kind::is_value)
    };
    !has_values(first, options) && (0..first.width()).any(is_above_values)
}

/// Whether the first record is a header beyond doubt: some columns are not text, and it fits none.
pub(super) fn has_plain_header(records: &[Record], options: &Options) -> bool {
    let Some((first, rows)) = records.split_first() else { return false };
    let pairs = above_typed_columns(first, rows, options);
    let is_name = |(above, below): &(Kind, Kind)| above != below && *above != Kind::Number;
    !pairs.is_empty() && (pairs.iter().all(is_name) || has_numbered_names(first, rows, options))
}
