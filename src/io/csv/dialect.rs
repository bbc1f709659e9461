//! Reads the head of a text in each likely dialect, and keeps the reading that explains it best.

use std::cmp::Reverse;

use super::chunk::{Dialect, NO_DELIMITER, Text};
use super::footnotes;
use super::options::Options;
use super::plain::Records;
use super::record::Record;
use super::title::Top;

/// In order of preference, where they explain the text equally well.
const DELIMITERS: [u8; 4] = [b',', b'\t', b';', b'|'];

/// How many records the decisions rest on.
const RECORDS_READ: usize = 128;

/// The first records of a text in one dialect, whose width is not known yet.
pub(super) struct Candidate {
    pub dialect: Dialect,
    pub records: Vec<Record>,
    pub top: Top,
}

/// How well a delimiter explains the text. The fields are compared in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    /// Whether it splits the first record of the table as it does most others.
    fits: bool,
    needs_no_doubtful_title: bool,
    /// The rows that it splits otherwise, or whose quotes it breaks.
    misfits: Reverse<usize>,
    /// The name of the file breaks a tie.
    suits_the_name: bool,
    /// The bytes that it leaves in numbers and dates: `1,5;2,5` is not cut at its commas.
    typed_bytes: usize,
    width: usize,
}

impl Candidate {
    pub fn best(text: &Text, delimiter: Option<u8>, options: &Options, is_tsv: bool) -> Self {
        let read = |delimiter| Self::new(text, delimiter, options);
        let is_possible = |delimiter: &u8| {
            ![options.quote, options.comment].contains(&Some(*delimiter))
                && memchr::memchr(*delimiter, text.bytes()).is_some()
        };
        let best = || {
            let readings = DELIMITERS.into_iter().rev().filter(is_possible).map(read);
            let rated = readings.filter_map(|reading| Some((reading.merit(is_tsv)?, reading)));
            rated.max_by(|(a, _), (b, _)| a.cmp(b)).map(|(_, reading)| reading)
        };
        delimiter.map(read).or_else(best).unwrap_or_else(|| read(NO_DELIMITER))
    }

    fn new(text: &Text, delimiter: u8, options: &Options) -> Self {
        let quote = options.quote.unwrap_or(b'"');
        let mut dialect = Dialect {
            delimiter,
            quote,
            escape: options.escape.unwrap_or(quote),
            comment: options.comment,
            trims_spaces: options.trims_spaces.unwrap_or(false),
            width: 0,
            spare_fields: 0,
            starts_with_figures: false,
            leniency: options.leniency,
            max_record_bytes: options.max_record_bytes,
        };
        if options.trims_spaces.is_none() && contains(text, &[delimiter, b' ']) {
            dialect.trims_spaces =
                is_spaced(&leading_records(text, Dialect { trims_spaces: true, ..dialect }));
        }
        if options.quote.is_none() && contains(text, b"'") {
            let single =
                Dialect { quote: b'\'', escape: options.escape.unwrap_or(b'\''), ..dialect };
            let single = with_best_escape(text, single, options);
            if has_single_quotes(text, single, dialect) {
                dialect = single;
            }
        }
        let dialect = with_best_escape(text, dialect, options);
        let mut records = leading_records(text, dialect);
        records.truncate(footnotes::first_among(&records, dialect));
        let top = if records.is_empty() { Top::default() } else { Top::find(&records, options) };
        Self { dialect, records, top }
    }

    /// Whether it is one column, though all lines but the first have a delimiter between words.
    pub fn may_hide_a_table(&self) -> bool {
        let [_, rows @ ..] = &self.records[..] else { return false };
        let splits = |delimiter: &u8| {
            rows.iter().all(|row| !row.quoted[0] && row.cell(0).contains(delimiter))
        };
        self.dialect.delimiter == NO_DELIMITER
            && rows.len() > 1
            && rows[0].cell(0).iter().any(u8::is_ascii_alphabetic)
            && DELIMITERS.iter().any(splits)
    }

    /// `None` if the delimiter is only a stray character in a file of one column.
    fn merit(&self, is_tsv: bool) -> Option<Merit> {
        let table = &self.records[self.top.title_rows..];
        let (first, rows) = table.split_first()?;
        let width = first.width();
        let split = rows.iter().filter(|row| row.width() > 1).count();
        // Under a header that is plainly split, rows without the delimiter are short rows.
        let is_phrase = first.values.iter().any(|value| value.contains(&b' '));
        let is_plainly_split =
            self.dialect.delimiter == b',' && !first.is_spaced || split > 0 && !is_phrase;
        // Tabs under an odd title are a table all the same, and must fail rather than be one column.
        let is_table_below = self.dialect.delimiter == b'\t' && split > 1 && split == rows.len();
        if width == 1 && !is_table_below || split * 4 < rows.len() && !is_plainly_split {
            return None;
        }
        let fits = |row: &&Record| {
            !row.is_broken && (row.width() == width || row.width() > width && row.extent() <= width)
        };
        let fitting = table.iter().filter(fits).count();
        let is_typed = |value: &&Vec<u8>| {
            value.iter().all(|byte| matches!(byte, b'0'..=b'9' | b',' | b'.' | b'-' | b':' | b' '))
        };
        Some(Merit {
            fits: fitting * 2 > table.len(),
            needs_no_doubtful_title: !self.top.is_by_shape,
            misfits: Reverse(table.len() - fitting),
            suits_the_name: is_tsv && self.dialect.delimiter == b'\t',
            typed_bytes: table
                .iter()
                .flat_map(|record| &record.values)
                .filter(is_typed)
                .map(Vec::len)
                .sum(),
            width,
        })
    }
}

fn contains(text: &Text, bytes: &[u8]) -> bool {
    memchr::memmem::find(text.bytes(), bytes).is_some()
}

/// All records of `text` that are not blank.
pub(super) fn records_of(text: &Text, dialect: Dialect) -> impl Iterator<Item = Record> {
    let mut records = Records::new(text, dialect);
    std::iter::from_fn(move || Record::read(&mut records))
}

fn leading_records(text: &Text, dialect: Dialect) -> Vec<Record> {
    records_of(text, dialect).take(RECORDS_READ).collect()
}

/// Whether a space after each delimiter is the habit of the file, and not a part of some values.
fn is_spaced(records: &[Record]) -> bool {
    let has_a_say = |record: &&Record| {
        record.is_spaced
            || (1..record.width())
                .any(|index| !record.quoted[index] && !record.cell(index).is_empty())
    };
    let split = || records.iter().filter(has_a_say);
    let spaced = split().filter(|record| record.is_spaced).count();
    spaced > 0 && spaced * 4 >= split().count() * 3
}

/// A backslash is the escape if fewer records are broken that way.
fn with_best_escape(text: &Text, dialect: Dialect, options: &Options) -> Dialect {
    let with_backslash = Dialect { escape: b'\\', ..dialect };
    let broken = |dialect| records_of(text, dialect).filter(|record| record.is_broken).count();
    let is_better = options.escape.is_none()
        && contains(text, &[b'\\', dialect.quote])
        && broken(with_backslash) < broken(dialect);
    if is_better { with_backslash } else { dialect }
}

/// Apostrophes are data, unless they never fail as quotes, no field has the usual ones, and they
/// are around all of some column or around delimiters that would make the rows uneven.
fn has_single_quotes(text: &Text, single: Dialect, double: Dialect) -> bool {
    let records = leading_records(text, single);
    let has_quotes = |record: &Record| record.quoted.contains(&true);
    if !records.iter().any(has_quotes) || records.iter().any(|record| record.is_broken) {
        return false;
    }
    let otherwise = leading_records(text, double);
    let is_even =
        |records: &[Record]| records.iter().all(|record| record.width() == records[0].width());
    let is_all_quoted = |index: usize| {
        let cells = || records[1..].iter().filter(move |record| !record.cell(index).is_empty());
        cells().count() > 1 && cells().all(|record| record.quoted[index])
    };
    let is_header_quoted = !records[0].quoted.contains(&false);
    let mut values = records.iter().flat_map(|record| record.values.iter().zip(&record.quoted));
    !values.any(|(value, is_quoted)| !is_quoted && value.starts_with(b"\""))
        && (is_header_quoted
            || is_even(&records) && !is_even(&otherwise)
            || (0..records[0].width()).any(is_all_quoted))
}
