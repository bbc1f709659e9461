//! Tells the notes under a table from its last rows.
//!
//! Footnotes come after a blank row and run to the end of the input. The first must plainly be a
//! note, and none may look like a row of the table. In doubt they are rows, so that none is lost.

use std::borrow::Borrow;

use super::chunk::Dialect;
use super::plain::Records;
use super::record::{Record, is_among, words};
use super::spelling::is_missing_mark;

const MOST_FOOTNOTES: usize = 200;

/// Text of this many words is taken for a sentence.
const SENTENCE_WORDS: usize = 3;

const OPENING_WORDS: &str = "source sources note notes footnotes generated exported printed \
                             downloaded copyright confidential";

/// How many notes there are in `records`, if it has nothing else.
pub(super) fn count_to_end(mut records: Records) -> Option<usize> {
    let dialect = records.dialect;
    count(std::iter::from_fn(|| Record::read(&mut records)), dialect)
}

/// Where footnotes start among the leading records of a text whose width is not known yet.
pub(super) fn first_among(records: &[Record], dialect: Dialect) -> usize {
    let starts_notes = |&place: &usize| {
        let dialect = Dialect {
            width: records[place - 1].width(),
            starts_with_figures: start_with_figures(&records[1..place]),
            ..dialect
        };
        records[place].follows_a_blank
            && dialect.width > 1
            && count(records[place..].iter(), dialect).is_some()
    };
    (2..records.len())
        .filter(|_| dialect.leniency.skips_footnotes)
        .find(starts_notes)
        .unwrap_or(records.len())
}

/// Whether there are rows, and each starts with a number or a date.
pub(super) fn start_with_figures(rows: &[Record]) -> bool {
    !rows.is_empty() && rows.iter().all(|row| is_figure(row.cell(0)))
}

fn is_figure(cell: &[u8]) -> bool {
    let is_wording = |word: &[u8]| word.len() > 3 && word.iter().all(u8::is_ascii_alphabetic);
    matches!(cell, [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..]) && !words(cell).any(is_wording)
}

fn count(records: impl Iterator<Item = impl Borrow<Record>>, dialect: Dialect) -> Option<usize> {
    let mut notes = 0;
    for record in records {
        let record = record.borrow();
        let quotes = record.values.iter().flatten().filter(|byte| **byte == dialect.quote);
        let has_open_quote = record.is_broken && quotes.count() % 2 == 1;
        let fits = is_note(record, dialect) || notes > 0 && may_go_on_a_note(record, dialect);
        if has_open_quote || !fits || notes == MOST_FOOTNOTES {
            return None;
        }
        notes += 1;
    }
    (notes > 0).then_some(notes)
}

/// One word with a digit in it, as a late id may be.
fn is_code(cell: &[u8]) -> bool {
    words(cell).count() == 1 && cell.iter().any(u8::is_ascii_digit)
}

/// A name may have as many words, but starts each with a capital.
fn is_sentence(cell: &[u8]) -> bool {
    let count = words(cell).count();
    count >= 2 * SENTENCE_WORDS
        || count >= SENTENCE_WORDS && words(cell).any(|word| word[0].is_ascii_lowercase())
}

fn is_note(
    record: &Record,
    Dialect { width, trims_spaces, starts_with_figures, .. }: Dialect,
) -> bool {
    let (first, filled) = (record.first_filled(), record.filled().count());
    let is_word = !first[0].is_ascii_digit()
        && first.iter().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
    let is_marked = record.is_labelled()
        || matches!(first, [b'*' | b'(' | b'[', ..] | [b'#', b' ', ..])
        || words(first).next().is_some_and(|word| is_among(word, OPENING_WORDS));
    let is_prose = record.is_spaced && !trims_spaces;
    match filled {
        _ if record.cell(0).is_empty() => false,
        _ if starts_with_figures
            && filled < width
            && !record.filled().any(|cell| is_figure(cell) || is_code(cell)) =>
        {
            !is_missing_mark(first)
        }
        1 => {
            is_sentence(first)
                || is_word && (is_marked || record.width() == 1 && words(first).count() > 1)
        }
        // A sentence, cut at its commas.
        _ if is_prose => is_sentence(first) || is_word && is_marked,
        // A label and its value.
        2 if first.ends_with(b":") => is_word,
        _ => {
            is_word
                && is_marked
                && (filled <= width / 2 || record.is_labelled() && record.width() != width)
        }
    }
}

/// Below a note, a lone cell, a numbered sentence or a contact is another.
fn may_go_on_a_note(record: &Record, dialect: Dialect) -> bool {
    match record.filled().collect::<Vec<_>>()[..] {
        [only] => only.iter().any(u8::is_ascii_alphabetic),
        [_, text] => {
            dialect.width > 2 && is_sentence(text)
                || text.contains(&b'@')
                || text.starts_with(b"http")
        }
        _ => false,
    }
}
