//! The plain path: reads records a field at a time, and defines what the vector path must match.
//!
//! A quote opens a field only at its start; anywhere else it is data. A line ends with LF, CRLF or
//! CR. A line of nothing but spaces is no record, unless records have only one field.

use std::ops::Range;

use super::chunk::{Chunk, Dialect, Fault, Fields, PADDING, Text};
use crate::data::MAX_COLUMNS;

/// One field, without the quotes around it.
pub(super) struct RawField {
    pub range: Range<usize>,
    pub is_quoted: bool,
}

pub(super) struct Records<'a> {
    bytes: &'a [u8],
    is_last: bool,
    dialect: Dialect,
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
    pub fn read(&mut self, fields: &mut Vec<RawField>) -> Result<bool, Fault> {
        fields.clear();
        let mut at = self.offset;
        loop {
            let Some((field, end)) = self.field(at)? else { return Ok(false) };
            // One too many is enough to refuse the record.
            fields.extend((fields.len() <= MAX_COLUMNS).then_some(field));
            at = end + 1;
            match (self.bytes[end], self.bytes.get(at)) {
                (b'\r', None) => return Ok(false),
                (b'\r', Some(b'\n')) => at += 1,
                (b'\r' | b'\n', _) => {}
                _ => continue,
            }
            self.offset = at;
            return Ok(true);
        }
    }

    /// The field that starts at `start`, and the place of the separator after it.
    fn field(&self, start: usize) -> Result<Option<(RawField, usize)>, Fault> {
        let Dialect { delimiter, quote, .. } = self.dialect;
        let separator_from = |at: usize| {
            memchr::memchr3(delimiter, b'\n', b'\r', &self.bytes[at..]).map(|found| at + found)
        };
        if self.bytes.get(start) != Some(&quote) {
            return Ok(separator_from(start)
                .map(|end| (RawField { range: start..end, is_quoted: false }, end)));
        }
        let mut closing = start;
        loop {
            match memchr::memchr(quote, &self.bytes[closing + 1..]) {
                Some(found) => closing += 1 + found,
                None if self.is_last => {
                    return Err(quoting_fault(start, "a quote is opened and never closed"));
                }
                None => return Ok(None),
            }
            if self.bytes.get(closing + 1) != Some(&quote) {
                break;
            }
            closing += 1;
        }
        let Some(end) = separator_from(closing + 1) else { return Ok(None) };
        if self.bytes[closing + 1..end].iter().any(|&byte| byte != b' ') {
            return Err(quoting_fault(
                start,
                "a quoted field is not closed, or goes on after its closing quote",
            ));
        }
        Ok(Some((RawField { range: start + 1..closing, is_quoted: true }, end)))
    }

    pub fn is_blank(&self, fields: &[RawField]) -> bool {
        matches!(fields, [only] if self.is_empty(only))
    }

    fn is_empty(&self, field: &RawField) -> bool {
        !field.is_quoted && self.bytes[field.range.clone()].trim_ascii().is_empty()
    }

    /// Appends the value of a field.
    pub fn append_value(&self, field: &RawField, out: &mut Vec<u8>) {
        match field.is_quoted {
            true => unescape(&self.bytes[field.range.clone()], self.dialect.quote, out),
            false => out.extend_from_slice(&self.bytes[field.range.clone()]),
        }
    }
}

fn quoting_fault(offset: usize, cause: &str) -> Fault {
    let hint = "a quote inside a quoted field is written twice; if quotes are just data here, use read_csv(…, quote => '')";
    Fault { offset, cause: cause.to_owned(), hint: Some(hint.to_owned()) }
}

/// Appends the inside of a quoted field, with each doubled quote made single.
pub(super) fn unescape(mut inside: &[u8], quote: u8, out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(quote, inside) {
        out.extend_from_slice(&inside[..=at]);
        inside = inside.get(at + 2..).unwrap_or_default();
    }
    out.extend_from_slice(inside);
}

/// Copies the records into the layout that the vector path finds, so one converter serves both.
pub(super) fn parse(text: Text, dialect: Dialect) -> Result<Chunk, Fault> {
    let (mut records, mut fields) = (Records::new(&text, dialect), Vec::new());
    let (mut data, mut starts, mut offsets) =
        (Vec::with_capacity(text.range.len() + PADDING), vec![0], Vec::new());
    loop {
        let offset = records.offset;
        if !records.read(&mut fields)? {
            break;
        }
        if dialect.width > 1 && records.is_blank(&fields) {
            continue;
        }
        if dialect.has_trailing_delimiter && fields.len() > dialect.width {
            fields.pop_if(|last| records.is_empty(last));
        }
        if fields.len() != dialect.width {
            return Err(width_fault(offset, fields.len(), dialect));
        }
        offsets.push(offset);
        for field in &fields {
            data.extend(field.is_quoted.then_some(dialect.quote));
            records.append_value(field, &mut data);
            data.extend(field.is_quoted.then_some(dialect.quote));
            data.push(b'\n');
            starts.push(data.len() as u32);
        }
    }
    data.resize(data.len() + PADDING, 0);
    let (fields, end) = (Fields { starts, has_escapes: false, has_returns: false }, records.offset);
    Ok(Chunk { data: data.into(), fields, dialect, text, record_offsets: Some(offsets), end })
}

fn width_fault(offset: usize, found: usize, Dialect { width, delimiter, .. }: Dialect) -> Fault {
    let plural = if found == 1 { "" } else { "s" };
    let or_more = if found > MAX_COLUMNS { " or more" } else { "" };
    let delimiter = char::from(delimiter).escape_default();
    let hint = (found > width).then(|| format!("a value with `{delimiter}` in it needs quotes; to pass over lines above the table, use read_csv(…, skip => LINES)"));
    Fault {
        offset,
        cause: format!("the row has {found} field{plural}{or_more}, but the table has {width}"),
        hint,
    }
}
