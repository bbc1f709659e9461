//! The mark with which COPY says that a file is to be read as it is written.
//!
//! A result may have a row of NULLs, a row labelled `Total`, or text such as `45%`, which a reader
//! would rightly take for a gap, a total or a number in a spreadsheet's file. COPY then puts quotes
//! that are not needed around one name of the header, or around those that are numbers. Any other
//! program reads the same names. Other writers quote either only what they must or much more, so
//! their files do not have the mark by chance.
//!
//! Where every field is quoted, `""` would be read as NULL. One bare name then says that it is not.

use super::infer::Evidence;
use super::options::Options;
use super::rows::{Kind, Ledger, Record, Screen, Totals};
use super::scan::{Chunk, Text};
use super::sniff::{DELIMITERS, sniff};
use super::writer::Style;
use crate::data::{Field, Type};
use crate::io::csv::dialect::{BACKSLASH_N, Separator};

/// As much of a file as a reader works out its layout from.
const OPENING_BYTES: usize = 1 << 16;

/// How many rows of each odd kind are kept from one batch.
const ODD_ROWS_PER_KIND: usize = 16;

fn needs_quotes(value: &[u8], delimiter: u8) -> bool {
    value.is_empty() || value.iter().any(|byte| b"\"\r\n".contains(byte) || *byte == delimiter)
}

/// The places of the `names` that the mark quotes.
fn marked_names(names: &[&[u8]], delimiter: u8) -> Vec<usize> {
    let bare = || (0..names.len()).filter(|&at| !needs_quotes(names[at], delimiter));
    let values: Vec<usize> = bare().filter(|&at| Kind::of(names[at]).is_value()).collect();
    // Some writers quote every name that has a space.
    let word = bare().find(|&at| !names[at].contains(&b' ')).or(bare().next());
    if values.is_empty() { word.into_iter().collect() } else { values }
}

/// Whether the first of `records` has the mark, and the others are as COPY writes them.
pub(super) fn is_marked(records: &[Record], delimiter: u8) -> bool {
    let Some((header, rows)) = records.split_first() else { return false };
    let needlessly_quoted = |record: &Record| -> Vec<usize> {
        let is_needless =
            |&at: &usize| record.is_quoted(at) && !needs_quotes(record.value(at), delimiter);
        (0..record.width()).filter(is_needless).collect()
    };
    let is_as_written = |row: &Record| {
        let has_a_bare_quote = |at: usize| !row.is_quoted(at) && row.value(at).contains(&b'"');
        !row.is_broken && row.width() == header.width() && !(0..row.width()).any(has_a_bare_quote)
    };
    let names: Vec<&[u8]> = (0..header.width()).map(|at| header.value(at)).collect();
    let marked = marked_names(&names, delimiter);
    !marked.is_empty()
        && needlessly_quoted(header) == marked
        && records.iter().all(is_as_written)
        && rows.iter().all(|row| needlessly_quoted(row).is_empty())
}

/// Looks at the rows of a COPY as they are written, to tell whether its file needs the mark.
pub(in crate::io) struct Proofreader {
    header: String,
    marked_header: String,
    quotes_all: bool,
    delimiter: u8,
    extension: String,
    fields: Vec<Field>,
    screen: Screen,
}

/// A sample of a file's text, with the rows that decide how it is read: the first ones, those that
/// a reader might skip or change, and the last.
#[derive(Default)]
pub(in crate::io) struct Proof {
    opening: Vec<u8>,
    odd_rows: Vec<u8>,
    last_row: Vec<u8>,
}

impl Proof {
    /// Adds the rows of `later`.
    pub fn extend(&mut self, later: Self) {
        if self.opening.len() < OPENING_BYTES {
            self.opening.extend(later.opening);
        }
        if self.odd_rows.len() < OPENING_BYTES {
            self.odd_rows.extend(later.odd_rows);
        }
        if !later.last_row.is_empty() || self.opening.len() >= OPENING_BYTES {
            self.last_row = later.last_row;
        }
    }
}

impl Proofreader {
    /// `None` for a `style` that whoever reads the file must describe to the reader anyway.
    pub fn new(style: &Style, fields: &[Field], extension: &str) -> Option<Self> {
        let &[delimiter] = style.delimiter.as_bytes() else { return None };
        let Style { line_end, escapes_formulas, .. } = *style;
        let usual = Style { line_end, escapes_formulas, ..Style::delimited_by(delimiter.into()) };
        let names: Vec<&[u8]> = fields.iter().map(|field| field.name.as_bytes()).collect();
        let all: Vec<usize> = (0..fields.len()).collect();
        let quotes_all = *style == Style { always_quoted: all.clone(), ..usual.clone() };
        let is_detectable = (*style == usual || quotes_all) && DELIMITERS.contains(&delimiter);
        if !is_detectable {
            return None;
        }
        let marked = marked_names(&names, delimiter);
        let quoted: &[usize] = if quotes_all { &all } else { &[] };
        // Where every name is quoted, the mark leaves the quotes off instead.
        let quoted_if_marked: Vec<usize> = match quotes_all {
            true => all.iter().copied().filter(|place| !marked.contains(place)).collect(),
            false => marked,
        };
        Some(Self {
            header: usual.header(fields, quoted),
            marked_header: usual.header(fields, &quoted_if_marked),
            quotes_all,
            delimiter,
            extension: extension.split('.').next().unwrap_or_default().to_owned(),
            fields: fields.to_vec(),
            screen: Screen::new(&names),
        })
    }

    /// The sample of a batch of rows, each of which ends at one of `ends` in `text`.
    pub fn proof(&self, text: &[u8], ends: &[usize]) -> Proof {
        let row_at = |place: usize| {
            let row = ends.partition_point(|end| *end <= place);
            &text[row.checked_sub(1).map_or(0, |before| ends[before])..ends[row]]
        };
        let starts = [0].into_iter().chain(ends.iter().copied()).take(ends.len());
        let screened = starts.filter(|&start| !self.screen.passes(&text[start..]));
        let escapes = memchr::memmem::find_iter(text, BACKSLASH_N);
        let formulas = memchr::memmem::find_iter(text, b"\"=\"\"");
        let is_a_field = |&at: &usize| {
            let ends_a_field = |at: usize| [self.delimiter, b'\n', b'\r'].contains(&text[at]);
            at.checked_sub(1).is_none_or(ends_a_field) && ends_a_field(at + 2)
        };
        let quoted_text = if self.quotes_all { text } else { &[] };
        let empty_strings = memchr::memmem::find_iter(quoted_text, b"\"\"").filter(is_a_field);
        let odd = screened
            .take(ODD_ROWS_PER_KIND)
            .chain(escapes.take(ODD_ROWS_PER_KIND))
            .chain(formulas.take(ODD_ROWS_PER_KIND))
            .chain(empty_strings.take(1));
        let opening_end = ends.get(ends.partition_point(|end| *end < OPENING_BYTES));
        Proof {
            opening: text[..opening_end.copied().unwrap_or(text.len())].to_vec(),
            odd_rows: odd.flat_map(row_at).copied().collect(),
            last_row: text.len().checked_sub(1).map(row_at).unwrap_or_default().to_vec(),
        }
    }

    /// The header with the mark, if without it a reader would find other rows or values in the file
    /// than were written.
    pub fn marked_header(&self, proof: &Proof) -> Option<String> {
        let is_whole = proof.opening.len() < OPENING_BYTES;
        let later: &[&[u8]] = if is_whole { &[] } else { &[&proof.odd_rows, &proof.last_row] };
        let bytes = [&[self.header.as_bytes(), &proof.opening], later].concat().concat();
        let end = bytes.len();
        let text = Text::new(bytes, 0, end, true);
        (self.reads_back(&text, is_whole) != Some(true)).then(|| self.marked_header.clone())
    }

    /// Whether a reader finds in `text` what was written, or `None` if it fails. `is_whole` says
    /// that `text` is the whole file.
    fn reads_back(&self, text: &Text, is_whole: bool) -> Option<bool> {
        let options = Options::new(&[]).ok()?;
        let layout = sniff(text, &options, &self.extension).ok()??;
        let shape = &layout.shape;
        let chunk = Chunk::parse(text.from(layout.data_start), shape).ok()?;
        if self.quotes_all {
            let has_an_empty_field = |column: usize| {
                (0..chunk.rows()).any(|row| chunk.column(column).content(row).is_empty())
            };
            let loses_empty_strings =
                shape.dialect.is_quoted_empty_null && (0..shape.width).any(has_an_empty_field);
            return Some(!loses_empty_strings);
        }
        let separator =
            if self.fields.len() == 1 { Separator::None } else { Separator::Byte(self.delimiter) };
        let mut plain = options.dialect(separator);
        plain.is_backslash_n_null = shape.dialect.is_backslash_n_null;
        let has_the_same_layout = shape.dialect == plain
            && layout.data_start == self.header.len()
            && layout.notes.is_empty()
            && shape.named_width == self.fields.len();
        if !has_the_same_layout {
            return Some(false);
        }
        let suspects = Totals::Likely.suspects(&chunk);
        let are_all_rows =
            || Ledger::of(&chunk, &suspects).totals().is_ok_and(|totals| totals.is_empty());
        let has_no_totals = suspects.is_empty() || is_whole && are_all_rows();
        let is_text = |&column: &usize| self.fields[column].ty == Type::Varchar;
        let mut text_columns = (0..self.fields.len()).filter(is_text);
        let keeps_its_text = |column: usize| self.keeps_text(&chunk, column, &options);
        Some(chunk.tally.is_empty() && has_no_totals && text_columns.all(keeps_its_text))
    }

    /// Whether a reader leaves a column of text as it is, which it would not with `\N`, `="0042"`
    /// or `45%`.
    fn keeps_text(&self, chunk: &Chunk, column: usize, options: &Options) -> bool {
        let is_changed = |row: usize| {
            let cell = chunk.column(column).content(row);
            let is_null = cell == BACKSLASH_N && chunk.shape.dialect.is_backslash_n_null;
            is_null || cell.starts_with(b"=\"")
        };
        !(0..chunk.rows()).any(is_changed)
            && !Evidence::of_column(chunk, column, &options.spellings)
                .may_be_respelled(self.delimiter)
    }
}
