//! The plain path: reads records a field at a time, and defines what the vector path must match.
//!
//! A quote opens a field only at its start; anywhere else it is data. A line ends with LF, CRLF or
//! CR. A blank row is no record, unless records have only one field. Whatever follows a blank row
//! and may be footnotes is left to the next chunk, until the input ends or a row of data comes.

use std::ops::Range;

use super::chunk::{Chunk, TidyCopy};
use super::dialect::{Dialect, NO_DELIMITER};
use super::footnotes;
use super::options::NO_QUOTE;
use super::tally::{Event, Tally};
use super::text::{Fault, Text};
use crate::data::MAX_COLUMNS;

/// The fields that short rows lack take no room in the text, but five bytes each in a chunk.
const MOST_MISSING_FIELDS: usize = if cfg!(test) { 1 << 20 } else { 1 << 27 };

/// One field, without the quotes around it.
pub(super) struct RawField {
    pub range: Range<usize>,
    pub is_quoted: bool,
    pub follows_a_space: bool,
}

#[derive(Clone)]
pub(super) struct Records<'a> {
    bytes: &'a [u8],
    is_last: bool,
    pub dialect: Dialect,
    /// Where the next record starts.
    pub offset: usize,
}

impl<'a> Records<'a> {
    /// Pays no heed to `dialect.width`.
    pub fn new(text: &'a Text, dialect: Dialect) -> Self {
        Self {
            bytes: &text.buffer[..text.range.end],
            is_last: text.is_last,
            dialect,
            offset: text.range.start,
        }
    }

    /// Puts the next record in `fields`, or returns false if the text has no complete one left.
    /// A line that is all comment has no fields.
    pub fn read(&mut self, fields: &mut Vec<RawField>) -> Result<bool, Fault> {
        fields.clear();
        let mut at = self.offset;
        if self.bytes.get(at).is_some_and(|&first| Some(first) == self.dialect.comment) {
            return Ok(self.pass_line(at));
        }
        loop {
            let Some((field, end)) = self.field(at)? else { return Ok(false) };
            // One too many is enough to refuse the record.
            fields.extend((fields.len() <= MAX_COLUMNS).then_some(field));
            if self.bytes[end] != self.dialect.delimiter {
                return Ok(self.pass_line(end));
            }
            at = end + 1;
        }
    }

    /// Moves past the line that `at` is in, or returns false if its end is not in the text.
    fn pass_line(&mut self, at: usize) -> bool {
        let Some(end) = memchr::memchr2(b'\n', b'\r', &self.bytes[at..]).map(|found| at + found)
        else {
            return false;
        };
        self.offset = match self.bytes[end..] {
            [b'\r'] => return false,
            [b'\r', b'\n', ..] => end + 2,
            _ => end + 1,
        };
        true
    }

    /// The first delimiter, comment or line end from `at`.
    fn separator_from(&self, at: usize) -> Option<usize> {
        let rest = &self.bytes[at..];
        let delimiter =
            if self.dialect.delimiter == NO_DELIMITER { b'\n' } else { self.dialect.delimiter };
        let length = memchr::memchr3(delimiter, b'\n', b'\r', rest)?;
        let comment = self.dialect.comment.and_then(|mark| memchr::memchr(mark, &rest[..length]));
        Some(at + comment.unwrap_or(length))
    }

    /// The field that starts at `first`, and the place of the separator after it.
    fn field(&self, first: usize) -> Result<Option<(RawField, usize)>, Fault> {
        let Dialect { delimiter, quote, trims_spaces, .. } = self.dialect;
        let is_padding = |byte: &&u8| trims_spaces && **byte == b' ' && delimiter != b' ';
        let start = first + self.bytes[first..].iter().take_while(is_padding).count();
        let follows_a_space = start > first;
        if quote == NO_QUOTE || self.bytes.get(start) != Some(&quote) {
            return Ok(self.separator_from(start).map(|end| {
                let padding = self.bytes[start..end].iter().rev().take_while(is_padding).count();
                (RawField { range: start..end - padding, is_quoted: false, follows_a_space }, end)
            }));
        }
        let Some(closing) = self.closing_quote(start) else {
            return match self.is_last {
                true => Err(quoting_fault(start, "a quote is opened and never closed")),
                false => Ok(None),
            };
        };
        let Some(end) = self.separator_from(closing + 1) else { return Ok(None) };
        if self.bytes[closing + 1..end].iter().any(|&byte| byte != b' ') {
            return Err(quoting_fault(
                start,
                "a quoted field is not closed, or goes on after its closing quote",
            ));
        }
        Ok(Some((RawField { range: start + 1..closing, is_quoted: true, follows_a_space }, end)))
    }

    fn closing_quote(&self, opening: usize) -> Option<usize> {
        let Dialect { quote, escape, .. } = self.dialect;
        let mut at = opening + 1;
        loop {
            at += memchr::memchr2(quote, escape, self.bytes.get(at..)?)?;
            if self.bytes[at] == quote && self.bytes.get(at + 1) != Some(&quote) {
                return Some(at);
            }
            at += 2;
        }
    }

    fn is_empty(&self, field: &RawField) -> bool {
        !field.is_quoted && self.bytes[field.range.clone()].trim_ascii().is_empty()
    }

    /// Whether the record is a line of spaces, or a row of delimiters that is to be skipped.
    fn is_blank(&self, fields: &[RawField]) -> bool {
        let is_bare = |field: &RawField| !field.is_quoted && field.range.is_empty();
        match fields {
            [only] => self.is_empty(only),
            _ => self.dialect.leniency.skips_empty_rows && fields.iter().all(is_bare),
        }
    }

    /// Appends the value of a field.
    pub fn append_value(&self, field: &RawField, out: &mut Vec<u8>) {
        let (bytes, Dialect { quote, escape, .. }) =
            (&self.bytes[field.range.clone()], self.dialect);
        match field.is_quoted {
            true => unescape_with(bytes, quote, escape, out),
            false => out.extend_from_slice(bytes),
        }
    }
}

fn quoting_fault(offset: usize, cause: &str) -> Fault {
    Fault::new(offset, cause).with_hint(
        "a quote inside a quoted field is written twice; use read_csv(…, escape => '\\') if it \
         follows a backslash here, quote => '' if quotes are just data, or ignore_errors => true \
         to skip such rows",
    )
}

/// Appends the inside of a quoted field, with each doubled quote made single.
pub(super) fn unescape(inside: &[u8], quote: u8, out: &mut Vec<u8>) {
    unescape_with(inside, quote, quote, out);
}

/// An `escape` is dropped before a quote or itself, and is data before anything else.
fn unescape_with(mut inside: &[u8], quote: u8, escape: u8, out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr2(quote, escape, inside) {
        let is_pair = inside.get(at + 1).is_some_and(|&next| next == quote || next == escape);
        let kept = at + usize::from(is_pair);
        out.extend_from_slice(&inside[..at]);
        out.push(inside[kept]);
        inside = &inside[kept + 1..];
    }
    out.extend_from_slice(inside);
}

/// The rows of the table in `text`.
pub(super) fn parse(text: Text, dialect: Dialect) -> Result<Chunk, Fault> {
    let Dialect { width, quote, leniency, .. } = dialect;
    let (mut records, mut fields) = (Records::new(&text, dialect), Vec::new());
    let (mut copy, mut tally) = (TidyCopy::of(&text), Tally::default());
    // The start of the blank row just passed, or of a line that closes a table, and the tally
    // before it.
    let mut blank = None;
    let mut missing_fields = 0;
    loop {
        let before = records.clone();
        let read = records.read(&mut fields);
        match read {
            Ok(false) => break,
            Ok(true) if fields.is_empty() => continue,
            Ok(true) if width > 1 && records.is_blank(&fields) => {
                blank = leniency.skips_footnotes.then_some((before.offset, tally));
                tally.count(Event::EmptyRow, before.offset, usize::from(fields.len() > 1));
                continue;
            }
            _ => {}
        }
        let offset = before.offset;
        if let [only] = &fields[..]
            && width > 1
            && leniency.skips_footnotes
            && footnotes::closes_a_table(&records.bytes[only.range.clone()])
        {
            blank = blank.or(Some((offset, tally)));
        }
        if let Some((_, above)) = blank
            && let Some(notes) = footnotes::count_to_end(before)
        {
            tally = above;
            tally.count(Event::Footnote, offset, notes);
            records.offset = text.range.end;
            break;
        }
        blank = None;
        match read.and_then(|_| check_width(&records, &fields, offset)) {
            Ok(()) => {
                missing_fields += width.saturating_sub(fields.len());
                if missing_fields > MOST_MISSING_FIELDS {
                    return Err(too_sparse(offset, width));
                }
                tally.count(Event::ShortRow, offset, usize::from(fields.len() < width));
                copy.push(offset, width, |column, out| {
                    let Some(field) = fields.get(column) else { return };
                    out.extend(field.is_quoted.then_some(quote));
                    records.append_value(field, out);
                    out.extend(field.is_quoted.then_some(quote));
                });
            }
            Err(fault) if !leniency.skips_bad_rows => return Err(fault),
            // A broken quote costs its own line, not those up to the next quote.
            Err(fault) if records.offset == offset && !records.pass_line(fault.offset) => break,
            Err(_) => tally.count(Event::BadRow, offset, 1),
        }
    }
    let (end, tally) = blank.filter(|_| !text.is_last).unwrap_or((records.offset, tally));
    Ok(copy.finish(text, dialect, end, tally))
}

fn too_sparse(offset: usize, width: usize) -> Fault {
    let cause = format!(
        "the table has {width} columns, and the short rows around here lack more than \
         {MOST_MISSING_FIELDS} fields, the most that are filled at a time"
    );
    Fault::new(offset, &cause).with_hint(
        "use read_csv(…, skip => LINES) if the first lines are no part of the table, or skip short \
         rows with null_padding => false, ignore_errors => true",
    )
}

fn check_width(records: &Records, fields: &[RawField], offset: usize) -> Result<(), Fault> {
    let Dialect { width, spare_fields, delimiter, leniency, .. } = records.dialect;
    let (found, delimiter) = (fields.len(), char::from(delimiter).escape_default());
    let hint = match fields.get(width..) {
        Some(spare)
            if spare.len() <= spare_fields && spare.iter().all(|field| records.is_empty(field)) =>
        {
            return Ok(());
        }
        None if leniency.pads_short_rows => return Ok(()),
        None => "to fill the row with NULL, use read_csv(…, null_padding => true)".to_owned(),
        Some(spare) if spare.len() <= spare_fields => {
            format!(
                "a value with `{delimiter}` in it needs quotes; if this is a column without a \
                 name, give all {found} with read_csv(…, names => […])"
            )
        }
        Some(_) => format!(
            "a value with `{delimiter}` in it needs quotes; use read_csv(…, skip => LINES) to \
             pass over lines above the table, or ignore_errors => true to skip such rows"
        ),
    };
    let plural = if found == 1 { "" } else { "s" };
    let or_more = if found > MAX_COLUMNS { " or more" } else { "" };
    let cause = format!("the row has {found} field{plural}{or_more}, but the table has {width}");
    Err(Fault::new(offset, &cause).with_hint(&hint))
}
