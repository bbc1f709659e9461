//! Works out the rest of a dialect once its separator is known: quotes, escapes and padding.

use super::leading::leading_records;
use crate::io::csv::dialect::{BACKSLASH_N, Dialect, NO_QUOTE, Separator};
use crate::io::csv::options::Options;
use crate::io::csv::rows::{Kind, Record, column_kinds};
use crate::io::csv::scan::Text;

/// Proposes a changed dialect, if that explains the text better than the current records do.
type Variant = fn(&Text, &Dialect, &[Record], &Options) -> Option<Dialect>;

/// A dialect, and the leading records of a text in it.
pub(super) struct Reading {
    pub dialect: Dialect,
    pub records: Vec<Record>,
}

/// Reads `text` in the dialect with this `separator` that suits it best. A variant is tried only if
/// the records hint at it, so a clean text is read once.
pub(super) fn read_with(text: &Text, separator: Separator, options: &Options) -> Reading {
    let is_delimited =
        !matches!(separator, Separator::Widths { .. } | Separator::Bars | Separator::WebLog);
    let mut dialect = options.dialect(separator);
    let mut records = leading_records(text, &dialect);
    let variants: [Variant; 5] = [trimmed, single_quoted, backslashed, database_text, unquoted];
    for variant in variants.into_iter().filter(|_| is_delimited) {
        if let Some(better) = variant(text, &dialect, &records, options) {
            records = leading_records(text, &better);
            dialect = better;
        }
    }
    Reading { dialect, records }
}

/// Whether the records are equally wide, but for any of one field at the start.
fn is_even(records: &[Record]) -> bool {
    let mut widths = records.iter().map(Record::width).skip_while(|width| *width == 1);
    widths.next().is_none_or(|first| widths.all(|width| width == first))
}

fn has_broken(records: &[Record]) -> bool {
    records.iter().any(|record| record.is_broken)
}

/// Spaces after delimiters are dropped if they are usual in the file, or stand before quotes
/// that are plainly meant as such. Otherwise they are a part of some values.
fn trimmed(
    text: &Text,
    dialect: &Dialect,
    current: &[Record],
    options: &Options,
) -> Option<Dialect> {
    if options.trims_spaces.is_some() || !current.iter().any(|row| row.has_value_opened_by(b' ')) {
        return None;
    }
    let trimmed = Dialect { trims_spaces: true, ..dialect.clone() };
    let records = leading_records(text, &trimmed);
    // A record whose later values are all quoted or empty shows no habit either way.
    let is_telling = |record: &&Record| {
        let is_bare = |index: usize| !record.is_quoted(index) && !record.cell(index).is_empty();
        !record.is_rule && (record.is_spaced || (1..record.width()).any(is_bare))
    };
    let telling = records.iter().filter(is_telling).count();
    let spaced = records.iter().filter(is_telling).filter(|record| record.is_spaced).count();
    let is_a_habit = spaced > 0 && spaced * 4 >= telling * 3;

    // `2, "Ng, Ada"`.
    let quoted = |records: &[Record]| records.iter().map(Record::quoted_values).sum::<usize>();
    let reveals_quotes = quoted(&records) > quoted(current) && !has_broken(&records);
    let evens_the_rows = is_even(&records) && !is_even(current);
    let are_quotes_meant = reveals_quotes && (evens_the_rows || spaced + 1 >= telling);
    (is_a_habit || are_quotes_meant).then_some(trimmed)
}

/// Apostrophes are data, as in `'90s`, unless they work as quotes throughout and are plainly meant
/// as such: around every name, all of some column, or a delimiter, as in `'Ng, Ada',1`.
fn single_quoted(
    text: &Text,
    dialect: &Dialect,
    current: &[Record],
    options: &Options,
) -> Option<Dialect> {
    if options.quote.is_some() || !current.iter().any(|row| row.has_value_opened_by(b'\'')) {
        return None;
    }
    let single =
        Dialect { quote: b'\'', escape: options.escape.unwrap_or(b'\''), ..dialect.clone() };
    let single = backslashed(text, &single, &[], options).unwrap_or(single);
    let records = leading_records(text, &single);
    let (header, rows) = records.split_first()?;
    let is_quoted_column = |index: usize| {
        let cells = || rows.iter().filter(move |record| !record.cell(index).is_empty());
        cells().count() > 1 && cells().all(|record| record.is_quoted(index))
    };
    let work_as_quotes = records.iter().any(|record| record.quoted_values() > 0)
        && !has_broken(&records)
        && !records.iter().any(|record| record.has_value_opened_by(b'"'));
    let evens_the_rows = is_even(&records) && !is_even(current);
    let are_meant =
        header.is_all_quoted() || evens_the_rows || (0..header.width()).any(is_quoted_column);
    (work_as_quotes && are_meant).then_some(single)
}

/// A backslash is the escape if fewer records of the whole text are broken that way.
fn backslashed(text: &Text, dialect: &Dialect, _: &[Record], options: &Options) -> Option<Dialect> {
    let with_backslash = Dialect { escape: b'\\', ..dialect.clone() };
    let broken = |dialect| Record::all(text, dialect).filter(|record| record.is_broken).count();
    let is_better = options.escape.is_none()
        && memchr::memmem::find(text.bytes(), &[b'\\', dialect.quote]).is_some()
        && broken(&with_backslash) < broken(dialect);
    is_better.then_some(with_backslash)
}

/// The text format of MySQL and PostgreSQL has tabs, no quotes, and backslash escapes. It is known
/// by a `\N`, or by an escaped line end that makes the rows uneven. A backslash that is no escape,
/// as in `C:\data`, rules it out.
fn database_text(
    text: &Text,
    dialect: &Dialect,
    current: &[Record],
    options: &Options,
) -> Option<Dialect> {
    let escaped = escaped_bytes(text.bytes());
    let is_escapable =
        |byte: &u8| b"N\\ntr0bvfZ\"\n\r".contains(byte) || dialect.separator.byte() == Some(*byte);
    let has_only_escapes = !escaped.is_empty() && escaped.iter().all(is_escapable);
    if options.has_backslash_escapes.is_some() || !has_only_escapes {
        return None;
    }
    let is_tabbed = dialect.separator == Separator::Byte(b'\t');
    let may_have_quotes =
        options.quote.is_some() || !is_tabbed || current.iter().any(|row| row.quoted_values() > 1);
    let escaping = Dialect {
        has_backslash_escapes: true,
        quote: if may_have_quotes { dialect.quote } else { NO_QUOTE },
        escape: if may_have_quotes { b'\\' } else { NO_QUOTE },
        ..dialect.clone()
    };
    let has_nulls = current.iter().any(|row| row.cells().any(|cell| cell == BACKSLASH_N));
    let is_known_by_nulls = has_nulls && (is_tabbed || dialect.escape == b'\\');
    let evens_the_rows = || !is_even(current) && is_even(&leading_records(text, &escaping));
    (is_known_by_nulls || evens_the_rows()).then_some(escaping)
}

/// The byte after each backslash that is not itself escaped.
fn escaped_bytes(bytes: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::new();
    let mut at = 0;
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        escaped.extend(bytes.get(at + found + 1));
        at += found + 2;
    }
    escaped
}

/// Many writers of TSV quote nothing. So quotes are data if they enclose no field, and those that
/// start one close within it, as in `"Hi" she said`.
fn unquoted(_: &Text, dialect: &Dialect, current: &[Record], options: &Options) -> Option<Dialect> {
    let is_paired =
        |value: &[u8]| memchr::memchr_iter(dialect.quote, value).count().is_multiple_of(2);
    let is_plain =
        |row: &Record| row.quoted_values() == 0 && (!row.is_broken || row.cells().all(is_paired));
    let are_data = dialect.separator == Separator::Byte(b'\t')
        && options.quote.is_none()
        && has_broken(current)
        && is_even(current)
        && current.iter().all(is_plain);
    are_data.then(|| Dialect { quote: NO_QUOTE, escape: NO_QUOTE, ..dialect.clone() })
}

/// Whether an unquoted `\N` is NULL in the columns of text. It is, unless the file is not in a
/// database's text format and has `\N` only among other unquoted words.
pub(super) fn is_backslash_n_null(rows: &Text, dialect: &Dialect, width: usize) -> bool {
    let may_be_database_text =
        dialect.has_backslash_escapes || dialect.separator == Separator::Byte(b'\t');
    if may_be_database_text || memchr::memmem::find(rows.bytes(), BACKSLASH_N).is_none() {
        return true;
    }
    let rows: Vec<Record> = Record::all(rows, dialect).collect();
    let kinds = column_kinds(&rows, width);
    let has_backslash_n =
        |&at: &usize| rows.iter().any(|row| row.cell(at) == BACKSLASH_N && !row.is_quoted(at));
    let has_no_bare_words = |at: usize| {
        kinds[at] != Kind::Word
            || rows.iter().all(|row| row.is_quoted(at) || row.kind(at) == Kind::Missing)
    };
    let mut columns = (0..width).filter(has_backslash_n).peekable();
    columns.peek().is_none() || columns.any(has_no_bare_words)
}
