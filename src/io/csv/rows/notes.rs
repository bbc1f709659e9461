//! Tells the notes under a table from its last rows.
//!
//! Footnotes run to the end of the input. One must plainly be a note, and none may fit the
//! table. In doubt they are rows, so that none is lost.

use super::record::{Record, words};
use super::shape::Shape;
use crate::io::csv::infer::is_among;
use crate::io::csv::scan::Tokenizer;

const MOST_FOOTNOTES: usize = 200;

/// Text of this many words is taken for a sentence.
const SENTENCE_WORDS: usize = 3;

/// Words that a note often starts with.
const OPENING_WORDS: &str = "source sources note notes footnotes generated exported printed \
                             prepared downloaded copyright confidential provisional end eof \
                             quelle fuente fonte bron";

impl Shape {
    /// How many notes `rest` has, if it has nothing else.
    pub fn notes_to_the_end(&self, mut rest: Tokenizer, follows_a_gap: bool) -> Option<usize> {
        let mut first = Record::next(&mut rest)?;
        first.follows_a_gap = follows_a_gap;
        self.count_notes([first].into_iter().chain(std::iter::from_fn(|| Record::next(&mut rest))))
    }

    /// How many `records` there are, if all are notes.
    pub fn count_notes(&self, records: impl Iterator<Item = Record>) -> Option<usize> {
        if !self.leniency.skips_footnotes {
            return None;
        }
        let mut notes = 0;
        let mut is_set_apart = false;
        let mut has_a_plain_note = false;
        for mut record in records {
            is_set_apart |= record.follows_a_gap || record.closes_a_table;
            record.follows_a_gap = is_set_apart;
            if notes == MOST_FOOTNOTES || self.has_open_quote(&record) {
                return None;
            }
            if self.is_note(&record) {
                has_a_plain_note = true;
            } else {
                // The first record may be a heading, such as `My Report`.
                let is_a_heading = record.width() == 1 && !record.has_values();
                let belongs_to_the_notes = is_set_apart && (notes > 0 || is_a_heading);
                if !belongs_to_the_notes || self.could_be_a_row(&record) {
                    return None;
                }
            }
            notes += 1;
        }
        has_a_plain_note.then_some(notes)
    }

    fn has_open_quote(&self, record: &Record) -> bool {
        let quotes = record.cells().flatten().filter(|byte| **byte == self.dialect.quote);
        record.is_broken && quotes.count() % 2 == 1
    }

    /// `Example Institute, 2020`, where the rows have no space after a comma.
    fn is_prose_with_commas(&self, record: &Record) -> bool {
        record.is_spaced && !self.dialect.trims_spaces
    }

    /// Whether `record` could be a row, were it not below a note.
    fn could_be_a_row(&self, record: &Record) -> bool {
        if self.width == 1 {
            return true;
        }
        if self.is_prose_with_commas(record) {
            return false;
        }
        let fit = self.fit(record);
        // `1,They may not add up,` or `Contact,ada@example.org,`.
        let second = record.cell(1);
        let is_contact = second.contains(&b'@') || second.starts_with(b"http");
        let is_a_remark =
            record.filled == 2 && self.named_width > 2 && (is_sentence(second) || is_contact);
        fit.values > 0 || fit.misfits == 0 && record.filled > 1 && !is_a_remark
    }

    /// Whether `record` is a note whatever is below it.
    pub fn is_note(&self, record: &Record) -> bool {
        if self.width == 1 {
            // In a single column, `3 rows` and `----` may be values.
            let may_be_a_value = matches!(record.cell(0), [b'0'..=b'9' | b'-' | b'=' | b'_', ..]);
            return record.closes_a_table && !may_be_a_value;
        }
        if record.closes_a_table {
            return true;
        }
        let first = record.first_filled();
        let fit = self.fit(record);
        let has_misfits = fit.misfits > 0;
        let is_short = record.width() < self.named_width;
        let is_sparse = record.filled < self.named_width && fit.values == 0;
        let is_prose = self.is_prose_with_commas(record);
        let is_phrase = words(first).count() > 1;
        // Words where the rows have numbers or dates, in a record that is not shaped like a row.
        let is_out_of_place = has_misfits && (is_sparse || is_prose);

        if opens_a_note(first) {
            // `Source: a survey,,` is a note, but `Note: x,y,3` a row.
            let stands_out = record.follows_a_gap || record.is_labelled() || is_short;
            return (is_sparse || is_prose) && (has_misfits || stands_out);
        }
        if !record.follows_a_gap {
            // `Figures are rounded` right below rows such as `7,kale,4`.
            return record.width() == 1 && is_out_of_place && is_sentence(first);
        }
        if record.filled > 1 {
            if is_prose {
                // `Field Station, 2024`.
                let is_unlike_a_row = has_misfits || record.width() != self.width;
                return is_phrase && (is_unlike_a_row || record.is_labelled());
            }
            // `Period:,Spring,`, or `Checked with,Finance,` where the rows start with a number.
            let replaces_the_key = has_misfits && self.kinds[0].is_value() && is_phrase;
            return is_sparse && (record.is_labelled() || replaces_the_key);
        }
        if is_out_of_place {
            // `Rough figures,,` below `7,kale,4`.
            is_phrase || is_short
        } else if is_short {
            // `Figures are rounded` or `Unit: kg`, without the delimiters of a row.
            is_sentence(first) || record.is_labelled()
        } else {
            // `Hours are rounded up.,,` below `Buy more flour,Ada,1`, or `Legend:,,`.
            is_sentence(first) && self.is_unlike_the_labels(first) || first.ends_with(b":")
        }
    }

    /// Whether `text` is punctuated or long as no value in the first column is.
    fn is_unlike_the_labels(&self, text: &[u8]) -> bool {
        text.ends_with(b".") && !self.has_full_stops
            || words(text).count() > self.most_words + SENTENCE_WORDS
    }
}

/// `Source: …`, `Exported by`, `1) Provisional`, `* Revised`, `.. not available` and the like.
pub(in crate::io::csv) fn opens_a_note(cell: &[u8]) -> bool {
    let mut words = words(cell);
    let first = words.next().unwrap_or_default();
    let Some(second) = words.next() else {
        return is_among(first.strip_suffix(b":").unwrap_or(first), OPENING_WORDS);
    };
    match first {
        [_, b')'] | [b'0'..=b'9', b'0'..=b'9', b')'] | [b'(' | b'[', _, b')' | b']'] => true,
        [b'*', ..] => true,
        [word @ .., b':'] if is_among(word, OPENING_WORDS) || is_among(word, "total") => true,
        _ if is_among(first, ".. ... : # † ‡ © ¹ ² ³") => true,
        _ => {
            is_among(first, OPENING_WORDS)
                && is_among(second.strip_suffix(b":").unwrap_or(second), "on by at from of")
        }
    }
}

/// A name such as `Mary Ann Lee` has as many words as a short sentence, but capitalises each.
fn is_sentence(cell: &[u8]) -> bool {
    let count = words(cell).count();
    count >= 2 * SENTENCE_WORDS
        || count >= SENTENCE_WORDS && words(cell).any(|word| word[0].is_ascii_lowercase())
}
