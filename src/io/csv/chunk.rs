//! Some whole records of a CSV text, with the place of every field.

use std::ops::Range;
use std::sync::OnceLock;

use arrow::buffer::Buffer;

use super::dialect::Dialect;
use super::options::NO_QUOTE;
use super::tally::{Event, Tally};
use super::text::{Fault, PADDING, Text};
use super::{plain, vector};

/// What is wanted of a text. Its quotes and the width of each record are checked either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Depth {
    /// Only how many records there are, and where: no column will be read.
    Records,
    Fields,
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
    /// The buffer of `text`, or a tidied copy of it.
    pub data: Buffer,
    pub fields: Fields,
    /// The starts for each record: of the columns and any spare fields, or just its own.
    stride: usize,
    pub dialect: Dialect,
    pub text: Text,
    /// For a tidied copy, where each record starts in the buffer of `text`.
    record_offsets: Option<Vec<usize>>,
    /// Where the text that is left for the next chunk starts in the buffer of `text`.
    pub end: usize,
    /// The rows that were padded or left out.
    pub tally: Tally<usize>,
    is_ascii: OnceLock<bool>,
    is_utf8: OnceLock<bool>,
}

/// Records copied into the layout that the vector path finds, so that one converter serves both.
pub(super) struct TidyCopy {
    data: Vec<u8>,
    starts: Vec<u32>,
    record_offsets: Vec<usize>,
}

impl TidyCopy {
    pub fn of(text: &Text) -> Self {
        Self {
            data: Vec::with_capacity(text.range.len() + PADDING),
            starts: vec![0],
            record_offsets: Vec::new(),
        }
    }

    /// Adds the record at `offset` of the text. `write` appends the field of a column.
    pub fn push(
        &mut self,
        offset: usize,
        width: usize,
        mut write: impl FnMut(usize, &mut Vec<u8>),
    ) {
        self.record_offsets.push(offset);
        for column in 0..width {
            write(column, &mut self.data);
            self.data.push(b'\n');
            self.starts.push(self.data.len() as u32);
        }
    }

    pub fn finish(
        mut self,
        text: Text,
        dialect: Dialect,
        end: usize,
        tally: Tally<usize>,
    ) -> Chunk {
        self.data.resize(self.data.len() + PADDING, 0);
        Chunk {
            data: self.data.into(),
            fields: Fields { starts: self.starts, has_escapes: false, has_returns: false },
            stride: dialect.width,
            dialect,
            text,
            record_offsets: Some(self.record_offsets),
            end,
            tally,
            is_ascii: OnceLock::new(),
            is_utf8: OnceLock::new(),
        }
    }
}

impl Chunk {
    /// The complete records of `text`.
    pub fn parse(text: Text, dialect: Dialect) -> Result<Self, Fault> {
        let chunk = Self::parse_quickly(text.clone(), dialect, Depth::Fields)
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
    pub fn parse_quickly(text: Text, dialect: Dialect, depth: Depth) -> Option<Self> {
        if dialect.needs_plain_path(text.bytes()) {
            return None;
        }
        let width = dialect.width + dialect.spare_fields;
        let depth = if dialect.spare_fields > 0 { Depth::Fields } else { depth };
        let fields = vector::index(&text, Dialect { width, ..dialect }, depth)?;
        let stride = if depth == Depth::Fields { width } else { 1 };
        let chunk = Self {
            data: text.buffer.clone(),
            end: *fields.starts.last()? as usize,
            fields,
            stride,
            dialect,
            text,
            record_offsets: None,
            tally: Tally::default(),
            is_ascii: OnceLock::new(),
            is_utf8: OnceLock::new(),
        };
        let is_cut_short = chunk.text.is_last && chunk.end < chunk.text.range.end;
        let is_unused = |spare| {
            let cells = chunk.column(spare);
            (0..chunk.rows()).all(|row| cells.raw(row).is_empty())
        };
        (!is_cut_short && !chunk.has_an_empty_row() && (dialect.width..width).all(is_unused))
            .then_some(chunk)
    }

    /// Calls `f` with these records and their fields, which are found now if they were not before.
    pub fn with_fields<R>(&self, f: impl FnOnce(&Self) -> R) -> R {
        let again = || Self::parse_quickly(self.text.clone(), self.dialect, Depth::Fields);
        f((self.stride < self.dialect.width).then(again).flatten().as_ref().unwrap_or(self))
    }

    /// Whether a record is nothing but delimiters, which its length tells.
    fn has_an_empty_row(&self) -> bool {
        let (starts, stride) = (&self.fields.starts, self.stride);
        let width = self.dialect.width + self.dialect.spare_fields;
        let is_empty = |first: usize| {
            let (start, end) = (starts[first] as usize, starts[first + stride] as usize);
            end - start <= width + 1 && (end - start == width || self.data[end - 2] == b'\r')
        };
        self.dialect.width > 1
            && self.dialect.leniency.skips_empty_rows
            && (0..starts.len() - 1).step_by(stride).any(is_empty)
    }

    pub fn rows(&self) -> usize {
        (self.fields.starts.len() - 1) / self.stride
    }

    /// Where a record starts in the buffer of `text`.
    pub fn offset_of(&self, row: usize) -> usize {
        match &self.record_offsets {
            Some(offsets) => offsets[row],
            None => self.fields.starts[row * self.stride] as usize,
        }
    }

    /// The bytes in `data` of some records.
    pub fn bytes_of(&self, rows: Range<usize>) -> &[u8] {
        let start = |row: usize| self.fields.starts[row * self.stride] as usize;
        &self.data[start(rows.start)..start(rows.end)]
    }

    pub fn is_ascii(&self) -> bool {
        *self.is_ascii.get_or_init(|| self.bytes_of(0..self.rows()).is_ascii())
    }

    /// Fields end at ASCII bytes, so if the whole is UTF-8, each is.
    pub fn is_utf8(&self) -> bool {
        let validate = || simdutf8::basic::from_utf8(self.bytes_of(0..self.rows())).is_ok();
        *self.is_utf8.get_or_init(|| self.is_ascii() || validate())
    }

    pub fn column(&self, index: usize) -> Cells<'_> {
        Cells {
            data: &self.data,
            starts: &self.fields.starts[index.min(self.fields.starts.len())..],
            stride: self.stride,
            // Without quotes, no field starts with a line end.
            quote: if self.dialect.quote == NO_QUOTE { b'\n' } else { self.dialect.quote },
            strips_return: self.fields.has_returns && index + 1 == self.stride,
        }
    }

    /// A chunk of `rows`, with each field as `write` appends it.
    pub fn copied(
        &self,
        rows: impl Iterator<Item = usize>,
        write: impl Fn(&[u8], &mut Vec<u8>),
    ) -> Self {
        let mut copy = TidyCopy::of(&self.text);
        for row in rows {
            copy.push(self.offset_of(row), self.dialect.width, |column, out| {
                write(&self.data[self.column(column).raw(row)], out)
            });
        }
        let mut chunk = copy.finish(self.text.clone(), self.dialect, self.end, self.tally);
        chunk.fields.has_escapes = self.fields.has_escapes;
        chunk
    }

    pub fn select(&self, rows: impl Iterator<Item = usize>) -> Self {
        self.copied(rows, |field, out| out.extend_from_slice(field))
    }

    /// Leaves out the `bad` rows, which are in order, and counts them.
    pub fn without(self, bad: &[usize]) -> Self {
        if bad.is_empty() {
            return self;
        }
        let mut rest = self.select((0..self.rows()).filter(|row| bad.binary_search(row).is_err()));
        bad.iter().for_each(|&row| rest.tally.count(Event::BadRow, self.offset_of(row), 1));
        rest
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
    /// The field as it was written, and the CR of any CRLF after it.
    #[inline(always)]
    pub fn between_separators(&self, row: usize) -> Range<usize> {
        let at = row * self.stride;
        let bounds = &self.starts[at..at + 2];
        bounds[0] as usize..bounds[1] as usize - 1
    }

    /// The field as it was written.
    #[inline(always)]
    pub fn raw(&self, row: usize) -> Range<usize> {
        let Range { start, end } = self.between_separators(row);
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
