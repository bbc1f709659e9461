//! Tells the notes under a table from its last rows.
//!
//! Footnotes come after a blank row, or start with a line that closes a table, and run to the end
//! of the input. The first must plainly be a note, and none may look like a row of the table. In
//! doubt they are rows, so that none is lost.

use std::borrow::Borrow;

use super::candidate::RECORDS_READ;
use super::dialect::Dialect;
use super::last_row::is_total;
use super::plain::Records;
use super::record::{Record, column, is_among, starts_with_a_letter, words};
use super::spelling::is_missing_mark;

const MOST_FOOTNOTES: usize = 200;

/// Text of this many words is taken for a sentence.
const SENTENCE_WORDS: usize = 3;

const OPENING_WORDS: &str = "source sources note notes footnotes generated exported printed \
                             downloaded copyright confidential";

/// What a report says of itself below its first note.
const STAMP_WORDS: &str = "date time user author version page contact";

/// Words that are a note if they stand alone under numbers or dates.
const CLOSING_WORDS: &str = "end eof provisional preliminary draft";

/// What the first rows of a table look like, so that a note can be told from one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RowShape {
    /// Which of the first columns have only numbers or dates, so that words there are no data.
    has_figures: [bool; 4],
    /// The most words of a sentence in the first column, if it has any.
    longest_sentence: Option<u8>,
    has_full_stops: bool,
}

impl RowShape {
    pub const UNKNOWN: Self =
        Self { has_figures: [false; 4], longest_sentence: None, has_full_stops: false };

    pub fn of(rows: &[Record]) -> Self {
        let rows = match rows {
            [above @ .., last] if is_total(last.cell(0)) => above,
            all => all,
        };
        let has_figures = |index: usize| {
            let mut cells = column(rows, index).filter(|cell| !is_missing_mark(cell)).peekable();
            cells.peek().is_some()
                && cells.all(is_figure)
                && (index > 0 || rows.iter().all(|row| is_figure(row.cell(0))))
        };
        // A sentence alone in its row may be a title or a note itself.
        let full_rows = || rows.iter().filter(|row| row.filled().nth(1).is_some());
        let sentences = || full_rows().map(|row| row.cell(0)).filter(|cell| is_sentence(cell));
        let length = |cell| u8::try_from(words(cell).count()).unwrap_or(u8::MAX);
        Self {
            has_figures: std::array::from_fn(has_figures),
            longest_sentence: sentences().map(length).max(),
            has_full_stops: sentences().any(|cell| cell.ends_with(b".")),
        }
    }

    fn has_words_among_figures(self, record: &Record) -> bool {
        let mut cells = record.values().map(<[u8]>::trim_ascii).zip(self.has_figures);
        cells.any(|(cell, has_figures)| {
            has_figures && starts_with_a_letter(cell) && !is_missing_mark(cell)
        })
    }

    /// Whether `sentence` reads like a value of the first column.
    fn may_start_with(self, sentence: &[u8]) -> bool {
        let is_no_longer = |most| words(sentence).count() <= usize::from(most) + SENTENCE_WORDS;
        (self.has_full_stops || !sentence.ends_with(b"."))
            && (sentence[0].is_ascii_lowercase() || self.longest_sentence.is_some_and(is_no_longer))
    }
}

/// Whether a line is what a program puts right below a table: the fence of a Markdown block, the
/// end-of-file mark of DOS, a rule, or a count such as `(3 rows)`.
pub(super) fn closes_a_table(line: &[u8]) -> bool {
    match line.trim_ascii() {
        b"```" | b"\x1a" => true,
        [b'(', b'0'..=b'9', rest @ .., b')'] => words(rest).any(|word| is_among(word, "row rows")),
        line => line.len() > 3 && line.iter().all(|byte| b"-=_".contains(byte)),
    }
}

/// How many notes there are in `records`, if it has nothing else.
pub(super) fn count_to_end(records: Records) -> Option<usize> {
    let dialect = records.dialect;
    count(Record::all(records), dialect)
}

/// Where footnotes start among the leading records of a text whose width is not known yet.
pub(super) fn first_among(records: &[Record], dialect: Dialect) -> usize {
    let is_set_apart = |&place: &usize| {
        let record = &records[place];
        record.follows_a_blank || record.width() == 1 && closes_a_table(record.cell(0))
    };
    let starts_notes = |&place: &usize| {
        let rows = &records[place.saturating_sub(RECORDS_READ).max(1)..place];
        let width = records[place - 1].width();
        let dialect = Dialect { width, row_shape: RowShape::of(rows), ..dialect };
        width > 1 && count(records[place..].iter(), dialect).is_some()
    };
    (records.len().saturating_sub(MOST_FOOTNOTES).max(2)..records.len())
        .filter(|_| dialect.leniency.skips_footnotes)
        .filter(is_set_apart)
        .find(starts_notes)
        .unwrap_or(records.len())
}

fn is_figure(cell: &[u8]) -> bool {
    let is_wording = |word: &[u8]| word.len() > 3 && word.iter().all(u8::is_ascii_alphabetic);
    matches!(cell, [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..]) && !words(cell).any(is_wording)
}

fn count(records: impl Iterator<Item = impl Borrow<Record>>, dialect: Dialect) -> Option<usize> {
    let mut notes = 0;
    for record in records {
        let record = record.borrow();
        let quotes = record.values().flatten().filter(|byte| **byte == dialect.quote);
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

/// Whether a cell starts as `1) Provisional`, `† Revised` or `.. not available` do.
fn has_a_reference_mark(cell: &[u8]) -> bool {
    let mut words = words(cell);
    let is_mark = |word: &[u8]| match word {
        [_, b')'] | [b'0'..=b'9', b'0'..=b'9', b')'] | b".." | b"..." | b":" | b"#" => true,
        _ => ["†", "‡", "©", "¹", "²", "³"].iter().any(|sign| word == sign.as_bytes()),
    };
    words.next().is_some_and(is_mark) && words.next().is_some_and(starts_with_a_letter)
}

pub(super) fn is_note(
    record: &Record,
    Dialect { width, trims_spaces, row_shape, .. }: Dialect,
) -> bool {
    let (first, filled) = (record.first_filled(), record.filled().count());
    let is_word = !first[0].is_ascii_digit()
        && first.iter().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
    let is_marked = record.is_labelled()
        || matches!(first, [b'*' | b'(' | b'[', ..] | [b'#', b' ', ..])
        || words(first).next().is_some_and(|word| is_among(word, OPENING_WORDS));
    let is_prose = record.is_spaced && !trims_spaces;
    let (is_padded, is_phrase) = (record.width() == width, words(first).count() > 1);
    let is_out_of_place = filled < width && row_shape.has_words_among_figures(record);
    match filled {
        1 if closes_a_table(first) || has_a_reference_mark(first) => true,
        _ if record.cell(0).is_empty() => {
            filled == 1 && is_phrase && is_word && (is_marked || is_out_of_place)
        }
        _ if row_shape.has_figures[0]
            && filled < width
            && !record.filled().any(|cell| is_figure(cell) || is_code(cell)) =>
        {
            let is_stray_key = filled == 1 && is_padded && !is_phrase && !is_marked;
            !is_missing_mark(first) && (!is_stray_key || is_among(first, CLOSING_WORDS))
        }
        1 => {
            is_sentence(first) && !(is_padded && row_shape.may_start_with(first))
                || is_word && (is_marked || record.width() == 1 && is_phrase)
        }
        // A sentence, cut at its commas.
        _ if is_prose => is_sentence(first) || is_word && is_marked,
        // A label and its value.
        2 if first.ends_with(b":") => is_word,
        _ => {
            is_word
                && is_marked
                && (filled <= width / 2 || is_out_of_place || record.is_labelled() && !is_padded)
        }
    }
}

/// Below a note, a lone cell, a numbered sentence or a contact is another.
fn may_go_on_a_note(record: &Record, dialect: Dialect) -> bool {
    match record.filled().collect::<Vec<_>>()[..] {
        [only] => only.iter().any(u8::is_ascii_alphabetic),
        [label, text] => {
            let is_wording = is_sentence(text) || dialect.row_shape.has_words_among_figures(record);
            dialect.width > 2 && (is_wording || is_among(label, STAMP_WORDS))
                || text.contains(&b'@')
                || text.starts_with(b"http")
        }
        _ => false,
    }
}
