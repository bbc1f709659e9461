//! Some whole records of a CSV text, with the place of every field.

use std::ops::Range;

use arrow::buffer::Buffer;

use super::{plain, vector};
use crate::Error;

/// Every buffer has this many readable bytes after its text, so a field can be loaded as whole
/// words wherever it ends.
pub(super) const PADDING: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Dialect {
    pub delimiter: u8,
    pub quote: u8,
    /// The fields in each record.
    pub width: usize,
    /// Whether rows end in a delimiter that the header lacks.
    pub has_trailing_delimiter: bool,
    pub max_record_bytes: usize,
}

/// Something wrong with the text, and where in its buffer.
#[derive(Debug)]
pub(super) struct Fault {
    pub offset: usize,
    pub cause: String,
    pub hint: Option<String>,
}

impl Fault {
    pub fn too_long(offset: usize, limit: usize) -> Self {
        let hint = "look for a quote that is never closed, or raise the limit with read_csv(…, max_line_size => BYTES)";
        Self {
            offset,
            cause: format!("the record is longer than the limit of {limit} bytes"),
            hint: Some(hint.to_owned()),
        }
    }

    pub fn at_line(self, path: &str, line: usize) -> Error {
        Error::file(path, format!("line {line}: {}", self.cause)).with_hint(self.hint)
    }
}

/// Text to be cut into records. It starts at the start of one.
#[derive(Clone)]
pub(super) struct Text {
    pub buffer: Buffer,
    pub range: Range<usize>,
    /// Whether the input ends here. If so, the text ends in a line end.
    pub is_last: bool,
}

impl Text {
    /// The text `bytes[start..end]`. Whatever follows it serves as padding.
    pub fn new(mut bytes: Vec<u8>, start: usize, mut end: usize, is_last: bool) -> Self {
        if bytes.len() < end + 1 + PADDING {
            bytes.resize(end + 1 + PADDING, 0);
        }
        if is_last && end > start && bytes[end - 1] != b'\n' {
            bytes[end] = b'\n';
            end += 1;
        }
        Self { buffer: Buffer::from_vec(bytes), range: start..end, is_last }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }

    /// The rest of the text, from `offset` in its buffer.
    pub fn from(&self, offset: usize) -> Self {
        Self { range: offset..self.range.end, ..self.clone() }
    }
}

/// Where the fields of some records are in a buffer.
#[derive(Debug, PartialEq)]
pub(super) struct Fields {
    /// The start of each field, record by record, and then of the next record. One byte separates
    /// a field from the next. A quoted field includes its quotes.
    pub starts: Vec<u32>,
    /// Whether a quoted field may have doubled quotes in it.
    pub has_escapes: bool,
    /// Whether the last field of a record may be followed by the CR of a CRLF.
    pub has_returns: bool,
}

pub(super) struct Chunk {
    /// The buffer of `text`, or the plain path's tidied copy of it.
    pub data: Buffer,
    pub fields: Fields,
    pub dialect: Dialect,
    pub text: Text,
    /// For a tidied copy, where each record starts in the buffer of `text`.
    pub record_offsets: Option<Vec<usize>>,
    /// Where the first incomplete record starts in the buffer of `text`.
    pub end: usize,
}

impl Chunk {
    /// The complete records of `text`.
    pub fn parse(text: Text, dialect: Dialect) -> Result<Self, Fault> {
        let chunk = Self::parse_quickly(text.clone(), dialect)
            .map_or_else(|| plain::parse(text, dialect), Ok)?;
        let limit = dialect.max_record_bytes;
        if chunk.text.range.len() > limit {
            let starts = (0..chunk.rows()).map(|row| chunk.offset_of(row));
            let bounds: Vec<usize> = starts.chain([chunk.end, chunk.text.range.end]).collect();
            if let Some(record) = bounds.windows(2).find(|record| record[1] - record[0] > limit) {
                return Err(Fault::too_long(record[0], limit));
            }
        }
        Ok(chunk)
    }

    /// `None` if the text is broken, or odd enough to need the plain path.
    pub fn parse_quickly(text: Text, dialect: Dialect) -> Option<Self> {
        let fields = vector::index(&text, dialect)?;
        let end = *fields.starts.last()? as usize;
        let is_cut_short = text.is_last && end < text.range.end;
        (!is_cut_short).then(|| Self {
            data: text.buffer.clone(),
            fields,
            dialect,
            text,
            record_offsets: None,
            end,
        })
    }

    pub fn rows(&self) -> usize {
        (self.fields.starts.len() - 1) / self.dialect.width
    }

    /// Where a record starts in the buffer of `text`.
    pub fn offset_of(&self, row: usize) -> usize {
        match &self.record_offsets {
            Some(offsets) => offsets[row],
            None => self.fields.starts[row * self.dialect.width] as usize,
        }
    }

    pub fn column(&self, index: usize) -> Cells<'_> {
        Cells {
            data: &self.data,
            starts: &self.fields.starts[index.min(self.fields.starts.len())..],
            stride: self.dialect.width,
            quote: self.dialect.quote,
            strips_return: self.fields.has_returns && index + 1 == self.dialect.width,
        }
    }
}

/// The fields of one column of a chunk.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    pub data: &'a [u8],
    starts: &'a [u32],
    stride: usize,
    quote: u8,
    strips_return: bool,
}

impl<'a> Cells<'a> {
    /// The field as it was written.
    #[inline(always)]
    pub fn raw(&self, row: usize) -> Range<usize> {
        let at = row * self.stride;
        let (end, start) = (self.starts[at + 1] as usize - 1, self.starts[at] as usize);
        let has_return = self.strips_return && end > start && self.data[end - 1] == b'\r';
        start..end - usize::from(has_return)
    }

    /// The field without its quotes, and whether it had any.
    #[inline(always)]
    pub fn unquoted(&self, row: usize) -> (Range<usize>, bool) {
        let raw = self.raw(row);
        let is_quoted = self.data[raw.start] == self.quote && !raw.is_empty();
        (raw.start + usize::from(is_quoted)..raw.end - usize::from(is_quoted), is_quoted)
    }

    pub fn content(&self, row: usize) -> &'a [u8] {
        &self.data[self.unquoted(row).0]
    }
}

/// How many lines end in `bytes`, by LF, CRLF or CR. A CR at the very end counts.
pub(super) fn count_lines(bytes: &[u8]) -> usize {
    let lone_returns =
        memchr::memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()
}
