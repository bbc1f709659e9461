//! Reads records a field at a time. It defines what the vector path must match.
//!
//! A quote opens a field only at its start; anywhere else it is data. A line ends with LF, CRLF or
//! CR.

use super::field::RawField;
use super::lines;
use super::text::{Fault, Text};
use crate::data::MAX_COLUMNS;
use crate::io::csv::dialect::{BACKSLASH_N, Dialect, NO_QUOTE, Separator};

#[derive(Clone)]
pub(in crate::io::csv) struct Tokenizer<'a> {
    pub bytes: &'a [u8],
    is_last: bool,
    pub dialect: &'a Dialect,
    quote: u8,
    /// Where the next record starts.
    pub offset: usize,
}

/// A field, and the offset of the delimiter, comment or line end after it.
struct Token {
    field: RawField,
    end: usize,
}

impl<'a> Tokenizer<'a> {
    pub fn new(text: &'a Text, dialect: &'a Dialect) -> Self {
        Self {
            bytes: &text.buffer[..text.range.end],
            is_last: text.is_last,
            dialect,
            quote: dialect.quote,
            offset: text.range.start,
        }
    }

    /// Puts the next record in `fields`, or returns false if the text has no complete one left.
    /// A line that is all comment, or a border of a drawn table, has no fields.
    pub fn read(&mut self, fields: &mut Vec<RawField>) -> Result<bool, Fault> {
        fields.clear();
        let start = self.offset;
        if self.bytes.get(start).is_some_and(|&first| Some(first) == self.dialect.comment) {
            return Ok(self.pass_line(start));
        }
        let (Separator::Widths { .. } | Separator::Bars | Separator::WebLog) =
            self.dialect.separator
        else {
            return self.read_delimited(fields);
        };
        let Some(end) = self.line_end(start) else { return Ok(false) };
        lines::split(self.bytes, start..end, &self.dialect.separator, fields)?;
        Ok(self.pass_line(end))
    }

    /// Reads a record that [`read`](Self::read) has refused, with its quotes as data, or else as
    /// one field.
    pub fn read_broken(&mut self, fields: &mut Vec<RawField>) -> bool {
        self.quote = NO_QUOTE;
        let read = self.read(fields);
        self.quote = self.dialect.quote;
        read.unwrap_or_else(|_| {
            let end = self.line_end(self.offset).unwrap_or(self.offset);
            *fields = vec![RawField::bare(self.offset..end)];
            self.pass_line(end)
        })
    }

    fn read_delimited(&mut self, fields: &mut Vec<RawField>) -> Result<bool, Fault> {
        let is_spaced = self.dialect.separator == Separator::Spaces;
        let mut at = self.offset + if is_spaced { self.blanks_at(self.offset) } else { 0 };
        loop {
            let Some(Token { field, end }) = self.token(at)? else { return Ok(false) };
            // One too many is enough to refuse the record.
            fields.extend((fields.len() <= MAX_COLUMNS).then_some(field));
            at = end + self.delimiter_length(end);
            // The record ends where no delimiter follows a field, or only trailing spaces do.
            if at == end || is_spaced && matches!(self.bytes.get(at), Some(b'\n' | b'\r')) {
                return Ok(self.pass_line(at));
            }
        }
    }

    fn blanks_at(&self, at: usize) -> usize {
        self.bytes[at..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
    }

    /// The length of the delimiter that starts `at` this offset, or 0 if none does.
    #[inline]
    fn delimiter_length(&self, at: usize) -> usize {
        match &self.dialect.separator {
            Separator::Byte(delimiter) => usize::from(self.bytes[at] == *delimiter),
            Separator::Text(text) if self.bytes[at..].starts_with(text.as_bytes()) => text.len(),
            Separator::Spaces => self.blanks_at(at),
            _ => 0,
        }
    }

    fn line_end(&self, at: usize) -> Option<usize> {
        memchr::memchr2(b'\n', b'\r', &self.bytes[at..]).map(|found| at + found)
    }

    /// Moves past the line that `at` is in, or returns false if its end is not in the text.
    pub fn pass_line(&mut self, at: usize) -> bool {
        let Some(end) = self.line_end(at) else { return false };
        self.offset = match self.bytes[end..] {
            [b'\r'] => return false,
            [b'\r', b'\n', ..] => end + 2,
            _ => end + 1,
        };
        true
    }

    /// The first delimiter, comment or line end from `start` that no backslash escapes.
    fn separator_from(&self, start: usize) -> Option<usize> {
        let mut at = start;
        loop {
            let rest = &self.bytes[at..];
            let length = match &self.dialect.separator {
                Separator::Byte(delimiter) => memchr::memchr3(*delimiter, b'\n', b'\r', rest),
                Separator::Text(text) => memchr::memchr3(text.as_bytes()[0], b'\n', b'\r', rest),
                Separator::Spaces => rest.iter().position(|byte| b" \t\n\r".contains(byte)),
                _ => memchr::memchr2(b'\n', b'\r', rest),
            };
            let end = at + length?;
            let before = &self.bytes[at..end];
            if let Some(comment) =
                self.dialect.comment.and_then(|mark| memchr::memchr(mark, before))
            {
                return Some(at + comment);
            }
            // The last line end of an input ends its record, whatever is before it.
            let is_escaped = self.dialect.has_backslash_escapes
                && before.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
                && !(self.is_last && end + 1 == self.bytes.len());
            // Of a long delimiter, only the first byte has been found.
            let is_whole =
                matches!(self.bytes[end], b'\n' | b'\r') || self.delimiter_length(end) > 0;
            if is_whole && !is_escaped {
                return Some(end);
            }
            at = end + 1;
        }
    }

    /// The field that starts at `first`, or `None` if the text ends before it does.
    fn token(&self, first: usize) -> Result<Option<Token>, Fault> {
        let trims = self.dialect.trims_spaces && self.dialect.separator != Separator::Byte(b' ');
        let is_padding = |byte: &&u8| trims && **byte == b' ';
        let start = first + self.bytes[first..].iter().take_while(is_padding).count();
        let follows_a_space = start > first;
        if self.quote == NO_QUOTE || self.bytes.get(start) != Some(&self.quote) {
            return Ok(self.separator_from(start).map(|end| {
                let padding = self.bytes[start..end].iter().rev().take_while(is_padding).count();
                let range = start..end - padding;
                Token { field: RawField { range, is_quoted: false, follows_a_space }, end }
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
            let cause = "a quoted field is not closed, or goes on after its closing quote";
            return Err(quoting_fault(start, cause));
        }
        let field = RawField { range: start + 1..closing, is_quoted: true, follows_a_space };
        Ok(Some(Token { field, end }))
    }

    fn closing_quote(&self, opening: usize) -> Option<usize> {
        let mut at = opening + 1;
        loop {
            at += memchr::memchr2(self.quote, self.dialect.escape, self.bytes.get(at..)?)?;
            if self.bytes[at] == self.quote && self.bytes.get(at + 1) != Some(&self.quote) {
                return Some(at);
            }
            at += 2;
        }
    }

    /// A field as it is in the text, with its escapes.
    pub fn written(&self, field: &RawField) -> &'a [u8] {
        &self.bytes[field.range.clone()]
    }

    /// Whether a field has no quotes, and nothing but spaces.
    pub fn is_blank(&self, field: &RawField) -> bool {
        !field.is_quoted && self.written(field).trim_ascii().is_empty()
    }

    pub fn append_value(&self, field: &RawField, out: &mut Vec<u8>) {
        let written = self.written(field);
        let Dialect { quote, escape, has_backslash_escapes, .. } = *self.dialect;
        if has_backslash_escapes && written != BACKSLASH_N {
            decode_backslashes(written, out);
        } else if field.is_quoted {
            unescape(written, quote, escape, out);
        } else if matches!(self.dialect.separator, Separator::Bars) {
            unescape_bars(written, out);
        } else {
            out.extend_from_slice(written);
        }
    }
}

fn quoting_fault(offset: usize, cause: &str) -> Fault {
    Fault::new(offset, cause).with_hint(
        "a quote inside a quoted field is written twice; use read_csv(…, escape => '\\') if it \
         follows a backslash here, read_csv(…, quote => '') if quotes are just data, or \
         read_csv(…, ignore_errors => true) to skip such rows",
    )
}

/// Appends the inside of a quoted field. An `escape` is dropped before a quote or itself, and is
/// data before anything else.
pub(super) fn unescape(mut inside: &[u8], quote: u8, escape: u8, out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr2(quote, escape, inside) {
        let is_pair = inside.get(at + 1).is_some_and(|&next| next == quote || next == escape);
        let kept = at + usize::from(is_pair);
        out.extend_from_slice(&inside[..at]);
        out.push(inside[kept]);
        inside = &inside[kept + 1..];
    }
    out.extend_from_slice(inside);
}

fn unescape_bars(written: &[u8], out: &mut Vec<u8>) {
    let is_an_escape = |at: &usize| written[*at..].starts_with(b"\\|");
    out.extend((0..written.len()).filter(|at| !is_an_escape(at)).map(|at| written[at]));
}

/// A backslash before a letter that no database escapes is data.
fn decode_backslashes(mut written: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\\', written).filter(|at| at + 1 < written.len()) {
        out.extend_from_slice(&written[..at]);
        match written[at + 1] {
            b'n' => out.push(b'\n'),
            b'r' => out.push(b'\r'),
            b't' => out.push(b'\t'),
            b'0' => out.push(0),
            b'b' => out.push(0x08),
            b'v' => out.push(0x0b),
            b'f' => out.push(0x0c),
            b'Z' => out.push(0x1a),
            other if other.is_ascii_alphanumeric() => out.extend([b'\\', other]),
            other => out.push(other),
        }
        written = &written[at + 2..];
    }
    out.extend_from_slice(written);
}
