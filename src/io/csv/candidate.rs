//! Reads the head of a text in each likely dialect, and keeps the reading that explains it best.

use std::cmp::Reverse;

use super::dialect::{Dialect, NO_DELIMITER};
use super::footnotes::{self, RowShape};
use super::options::{NO_QUOTE, Options};
use super::record::{Record, records_of};
use super::text::Text;
use super::title::Top;

/// In order of preference, where they explain the text equally well.
const DELIMITERS: [u8; 4] = [b',', b'\t', b';', b'|'];

/// How many records the decisions rest on.
pub(super) const RECORDS_READ: usize = 128;

/// How many lines without a delimiter may come before those, as the settings of an instrument do.
const LONGEST_PREAMBLE: usize = 1000;

/// The first records of a text in one dialect, whose width is not known yet.
pub(super) struct Candidate {
    pub dialect: Dialect,
    pub records: Vec<Record>,
    pub top: Top,
    /// A line of dashes near the top, which is not among `records`.
    pub rule: Option<Record>,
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
            let mut best: Option<(Merit, Self)> = None;
            for delimiter in DELIMITERS {
                let is_beaten =
                    |(merit, best): &(Merit, Self)| best.rules_out(merit, delimiter, text);
                if best.as_ref().is_some_and(is_beaten) || !is_possible(&delimiter) {
                    continue;
                }
                let reading = read(delimiter);
                let is_better =
                    |merit: &Merit| best.as_ref().is_none_or(|(known, _)| merit > known);
                if let Some(merit) = reading.merit(is_tsv).filter(is_better) {
                    best = Some((merit, reading));
                }
            }
            best.map(|(_, reading)| reading)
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
            row_shape: RowShape::UNKNOWN,
            leniency: options.leniency,
            max_record_bytes: options.max_record_bytes,
        };
        // A variant is tried only if these records hint at it, so a clean text is read once.
        let mut records = leading_records(text, dialect);
        let variants: [Variant; 4] = [trimmed, single_quoted, backslashed, unquoted];
        for variant in variants {
            if let Some(better) = variant(text, dialect, &records, options) {
                (dialect, records) = (better, leading_records(text, better));
            }
        }
        records.truncate(footnotes::first_among(&records, dialect));
        let find_top = |records: &[Record]| Top::find(records, options);
        let mut top = find_top(&records);
        let below_names = top.title_rows + 1;
        let has_rule = options.header.is_none()
            && options.header_rows.is_none()
            && records.get(below_names).is_some_and(Record::is_rule);
        let rule = has_rule.then(|| records.remove(below_names));
        if has_rule {
            top = find_top(&records);
        }
        // Without the title, the rows may show more plainly what is not one of them.
        let last_name_row = top.title_rows + top.header_rows.saturating_sub(1);
        let end = last_name_row + footnotes::first_among(&records[last_name_row..], dialect);
        if end < records.len() {
            records.truncate(end);
            top = find_top(&records);
        }
        Self { dialect, records, top, rule }
    }

    /// Whether this reading is flawless, and `rival` cannot be, as it is missing at both ends.
    fn rules_out(&self, merit: &Merit, rival: u8, text: &Text) -> bool {
        let lacks_rival = |record: &Record| !text.buffer[record.start..record.end].contains(&rival);
        merit.misfits.0 == 0
            && self.top.title_rows == 0
            && !self.records.iter().any(|record| record.follows_a_blank)
            && self.records.first().into_iter().chain(self.records.last()).all(lacks_rival)
    }

    /// Whether it is one column, though all lines but the first have a delimiter between words.
    pub fn may_hide_a_table(&self) -> bool {
        let [_, rows @ ..] = &self.records[..] else { return false };
        let splits = |delimiter: &u8| {
            rows.iter().all(|row| !row.is_quoted(0) && row.cell(0).contains(delimiter))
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
        let is_phrase = first.values().any(|value| value.contains(&b' '));
        let is_plainly_split =
            self.dialect.delimiter == b',' && !first.is_spaced || split > 0 && !is_phrase;
        // Tabs under an odd title are a table all the same, and must fail rather than be one
        // column.
        let is_table_below = self.dialect.delimiter == b'\t' && split > 1 && split == rows.len();
        if width == 1 && !is_table_below || split * 4 < rows.len() && !is_plainly_split {
            return None;
        }
        let fits = |row: &&Record| {
            !row.is_broken && (row.width() == width || row.width() > width && row.extent() <= width)
        };
        let fitting = table.iter().filter(fits).count();
        let is_typed = |value: &&[u8]| {
            value.iter().all(|byte| matches!(byte, b'0'..=b'9' | b',' | b'.' | b'-' | b':' | b' '))
        };
        Some(Merit {
            fits: fitting * 2 > table.len(),
            needs_no_doubtful_title: !self.top.is_by_shape,
            misfits: Reverse(table.len() - fitting),
            suits_the_name: is_tsv && self.dialect.delimiter == b'\t',
            typed_bytes: table
                .iter()
                .flat_map(Record::values)
                .filter(is_typed)
                .map(<[u8]>::len)
                .sum(),
            width,
        })
    }
}

fn leading_records(text: &Text, dialect: Dialect) -> Vec<Record> {
    let mut records = records_of(text, dialect).peekable();
    let is_preamble = |record: &Record| record.width() == 1 && dialect.delimiter != NO_DELIMITER;
    let mut leading: Vec<Record> =
        std::iter::from_fn(|| records.next_if(is_preamble)).take(LONGEST_PREAMBLE).collect();
    leading.extend(records.take(RECORDS_READ));
    leading
}

fn is_even(records: &[Record]) -> bool {
    let mut widths = records.iter().map(Record::width).skip_while(|width| *width == 1);
    widths.next().is_none_or(|first| widths.all(|width| width == first))
}

fn has_broken(records: &[Record]) -> bool {
    records.iter().any(|record| record.is_broken)
}

/// Gives a change to the dialect, if that explains the text better than the records read so far.
type Variant = fn(&Text, Dialect, &[Record], &Options) -> Option<Dialect>;

/// Spaces after delimiters are dropped if they are the habit of the file, or stand before quotes
/// that are plainly meant as such. Otherwise they are a part of some values.
fn trimmed(text: &Text, dialect: Dialect, usual: &[Record], options: &Options) -> Option<Dialect> {
    if options.trims_spaces.is_some() || !usual.iter().any(|row| row.has_value_opened_by(b' ')) {
        return None;
    }
    let trimmed = Dialect { trims_spaces: true, ..dialect };
    let records = leading_records(text, trimmed);
    let has_a_say = |record: &&Record| {
        record.is_spaced
            || (1..record.width())
                .any(|index| !record.is_quoted(index) && !record.cell(index).is_empty())
    };
    let split = || records.iter().filter(has_a_say);
    let spaced = split().filter(|record| record.is_spaced).count();
    let quoted = |records: &[Record]| records.iter().map(Record::quoted_values).sum::<usize>();
    let frees_quotes = quoted(&records) > quoted(usual)
        && !has_broken(&records)
        && (is_even(&records) && !is_even(usual) || spaced + 1 >= split().count());
    (spaced > 0 && spaced * 4 >= split().count() * 3 || frees_quotes).then_some(trimmed)
}

/// Apostrophes are data, unless they never fail as quotes, no field has the usual ones, and they
/// are around all of some column or around delimiters that would make the rows uneven.
fn single_quoted(
    text: &Text,
    dialect: Dialect,
    usual: &[Record],
    options: &Options,
) -> Option<Dialect> {
    if options.quote.is_some() || !usual.iter().any(|row| row.has_value_opened_by(b'\'')) {
        return None;
    }
    let single = Dialect { quote: b'\'', escape: options.escape.unwrap_or(b'\''), ..dialect };
    let single = backslashed(text, single, &[], options).unwrap_or(single);
    let records = leading_records(text, single);
    let (header, rows) = records.split_first()?;
    let is_all_quoted = |index: usize| {
        let cells = || rows.iter().filter(move |record| !record.cell(index).is_empty());
        cells().count() > 1 && cells().all(|record| record.is_quoted(index))
    };
    let are_quotes = records.iter().any(|record| record.quoted_values() > 0)
        && !has_broken(&records)
        && !records.iter().any(|record| record.has_value_opened_by(b'"'))
        && (header.quoted_values() == header.width()
            || is_even(&records) && !is_even(usual)
            || (0..header.width()).any(is_all_quoted));
    are_quotes.then_some(single)
}

/// A backslash is the escape if fewer records of the whole text are broken that way.
fn backslashed(text: &Text, dialect: Dialect, _: &[Record], options: &Options) -> Option<Dialect> {
    let with_backslash = Dialect { escape: b'\\', ..dialect };
    let broken = |dialect| records_of(text, dialect).filter(|record| record.is_broken).count();
    let is_better = options.escape.is_none()
        && memchr::memmem::find(text.bytes(), &[b'\\', dialect.quote]).is_some()
        && broken(with_backslash) < broken(dialect);
    is_better.then_some(with_backslash)
}

/// Many who write tabs quote nothing. So quotes are data if they enclose no field, and those that
/// start one close within it, as in `"Hi" she said`.
fn unquoted(_: &Text, dialect: Dialect, usual: &[Record], options: &Options) -> Option<Dialect> {
    let is_paired =
        |value: &[u8]| memchr::memchr_iter(dialect.quote, value).count().is_multiple_of(2);
    let is_plain =
        |row: &Record| row.quoted_values() == 0 && (!row.is_broken || row.values().all(is_paired));
    let are_data = dialect.delimiter == b'\t'
        && options.quote.is_none()
        && has_broken(usual)
        && is_even(usual)
        && usual.iter().all(is_plain);
    are_data.then_some(Dialect { quote: NO_QUOTE, escape: NO_QUOTE, ..dialect })
}
