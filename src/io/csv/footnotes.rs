//! Tells the notes under a table from its last rows.
//!
//! Footnotes come after a blank row and run to the end of the input. The first must plainly be a
//! note, and none may look like a row of the table. In doubt they are rows, so that none is lost.

use super::chunk::Dialect;
use super::plain::Records;
use super::record::{Record, is_among, words};

const MOST_FOOTNOTES: usize = 200;

/// Text of this many words is taken for a sentence.
const SENTENCE_WORDS: usize = 3;

const OPENING_WORDS: &str = "source sources note notes footnotes generated exported printed \
                             downloaded copyright confidential end";

/// How many notes there are in `records`, if it has nothing else.
pub(super) fn count_to_end(mut records: Records) -> Option<usize> {
    let (dialect, mut notes) = (records.dialect, 0);
    while let Some(record) = Record::read(&mut records) {
        let has_open_quote = record.is_broken
            && record.values.iter().flatten().filter(|byte| **byte == dialect.quote).count() % 2
                == 1;
        let fits = is_note(&record, dialect) || notes > 0 && may_go_on_a_note(&record, dialect);
        if has_open_quote || !fits || notes == MOST_FOOTNOTES {
            return None;
        }
        notes += 1;
    }
    (notes > 0).then_some(notes)
}

fn is_sentence(cell: &[u8]) -> bool {
    words(cell).count() >= SENTENCE_WORDS
        && cell.iter().filter(|byte| byte.is_ascii_lowercase()).count() > SENTENCE_WORDS
}

fn is_note(record: &Record, Dialect { width, trims_spaces, .. }: Dialect) -> bool {
    let (first, filled) = (record.first_filled(), record.filled().count());
    let is_word = !first[0].is_ascii_digit()
        && first.iter().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
    let is_marked = record.is_labelled()
        || matches!(first, [b'*' | b'(' | b'[', ..] | [b'#', b' ', ..])
        || words(first).next().is_some_and(|word| is_among(word, OPENING_WORDS));
    let is_prose = record.is_spaced && !trims_spaces;
    match filled {
        _ if record.cell(0).is_empty() => false,
        1 => is_sentence(first) || is_word && (is_marked || record.width() == 1),
        // A sentence, cut at its commas.
        _ if is_prose => is_sentence(first) || is_word && is_marked,
        // A label and its value.
        2 if first.ends_with(b":") => is_word,
        _ => is_word && is_marked && filled <= width / 2,
    }
}

/// Below a note, a lone cell or a numbered sentence is another.
fn may_go_on_a_note(record: &Record, dialect: Dialect) -> bool {
    match record.filled().collect::<Vec<_>>()[..] {
        [only] => only.iter().any(u8::is_ascii_alphabetic),
        [_, text] => dialect.width > 2 && is_sentence(text),
        _ => false,
    }
}
