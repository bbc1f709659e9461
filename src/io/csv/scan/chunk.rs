//! Some whole records of a CSV text, with the place of every field.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::buffer::Buffer;

use super::field::{Depth, Fields};
use super::tally::{Event, Tally};
use super::text::{Fault, PADDING, Text};
use super::vector;
use crate::io::csv::dialect::NO_QUOTE;
use crate::io::csv::rows::{Record, Screen, Shape};

/// The quote character of a [`TidyCopy`], whichever its text has.
pub(super) const TIDY_QUOTE: u8 = b'"';

pub(in crate::io::csv) struct Chunk {
    /// The buffer of `text`, or a [`TidyCopy`] of it.
    pub data: Buffer,
    pub fields: Fields,
    /// How many of `fields.starts` each record has: one for each column and spare field, or just
    /// one at [`Depth::Records`].
    stride: usize,
    /// The quote character in `data`.
    pub quote: u8,
    pub shape: Arc<Shape>,
    pub text: Text,
    /// For a tidied copy, where each record starts in the buffer of `text`.
    record_offsets: Option<Vec<usize>>,
    /// Where the text that is left for the next chunk starts in the buffer of `text`.
    pub end: usize,
    /// The rows that were padded or left out.
    pub tally: Tally<usize>,
    /// The records that `ignore_errors` had the parser pass over. A copy has none.
    pub broken: Vec<BrokenRecord>,
    /// False only if no row starts with the label of a total.
    pub may_have_totals: bool,
    is_utf8: OnceLock<bool>,
}

pub(in crate::io::csv) struct BrokenRecord {
    /// In the buffer of the chunk's text.
    pub range: Range<usize>,
    pub fault: Fault,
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
        shape: Arc<Shape>,
        end: usize,
        tally: Tally<usize>,
    ) -> Chunk {
        self.data.resize(self.data.len() + PADDING, 0);
        Chunk {
            data: self.data.into(),
            fields: Fields { starts: self.starts, has_escapes: false, has_returns: false },
            stride: shape.width,
            quote: TIDY_QUOTE,
            shape,
            text,
            record_offsets: Some(self.record_offsets),
            end,
            tally,
            broken: Vec::new(),
            may_have_totals: true,
            is_utf8: OnceLock::new(),
        }
    }
}

impl Chunk {
    /// Parses by the vector path. `None` if the text is broken, or so odd as to need the plain one.
    pub fn parse_quickly(text: Text, shape: &Arc<Shape>, depth: Depth) -> Option<Self> {
        let delimiter = shape.dialect.vector_delimiter(text.bytes())?;
        let quote = shape.dialect.quote;
        let width = shape.width + shape.spare_fields;
        let depth = if shape.spare_fields > 0 { Depth::Fields } else { depth };
        let bytes = text.buffer.as_slice();
        let screen: &Screen = &shape.screen;
        let is_unusual = |start: usize| !screen.passes(&bytes[start..]);
        let format = vector::Format { delimiter, quote, width };
        let vector::Index { fields, unusual } = vector::index(&text, format, depth, is_unusual)?;
        let chunk = Self {
            data: text.buffer.clone(),
            end: *fields.starts.last()? as usize,
            fields,
            stride: if depth == Depth::Fields { width } else { 1 },
            // Without quotes, no field starts with a line end.
            quote: if quote == NO_QUOTE { b'\n' } else { quote },
            shape: shape.clone(),
            text,
            record_offsets: None,
            tally: Tally::default(),
            broken: Vec::new(),
            may_have_totals: !unusual.is_empty(),
            is_utf8: OnceLock::new(),
        };
        let is_cut_short = chunk.text.is_last && chunk.end < chunk.text.range.end;
        let is_unused = |spare: usize| {
            let cells = chunk.column(spare);
            (0..chunk.rows()).all(|row| cells.raw(row).is_empty())
        };
        if is_cut_short || !(shape.width..width).all(is_unused) {
            return None;
        }
        chunk.has_only_rows_of_the_table(&unusual).then_some(chunk)
    }

    /// Looks closer at the few records that the screen found `unusual`, and at the last, where
    /// notes would be.
    fn has_only_rows_of_the_table(&self, unusual: &[usize]) -> bool {
        let shape = &self.shape;
        let is_no_row = |&offset: &usize| match Record::at(&self.text, offset, &shape.dialect) {
            Some(record) => record.is_rule || shape.is_like_the_header(&record),
            None => shape.width > 1 && shape.leniency.skips_empty_rows,
        };
        if unusual.iter().any(is_no_row) {
            return false;
        }
        let last = self.rows().checked_sub(1).and_then(|row| self.record(row));
        !last.is_some_and(|last| shape.leniency.skips_footnotes && shape.is_note(&last))
    }

    /// A row as it was written, unless it is empty.
    pub fn record(&self, row: usize) -> Option<Record> {
        Record::at(&self.text, self.offset_of(row), &self.shape.dialect)
    }

    /// Calls `f` with this chunk, which is indexed again if only its records are known.
    pub fn with_fields<R>(&self, f: impl FnOnce(&Self) -> R) -> R {
        if self.stride < self.shape.width
            && let Some(chunk) = Self::parse_quickly(self.text.clone(), &self.shape, Depth::Fields)
        {
            return f(&chunk);
        }
        f(self)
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

    /// Fields end at ASCII bytes, so if the whole is UTF-8, each is.
    pub fn is_utf8(&self) -> bool {
        let validate = || simdutf8::basic::from_utf8(self.bytes_of(0..self.rows())).is_ok();
        *self.is_utf8.get_or_init(validate)
    }

    pub fn column(&self, index: usize) -> Cells<'_> {
        Cells {
            data: &self.data,
            starts: &self.fields.starts[index.min(self.fields.starts.len())..],
            stride: self.stride,
            quote: self.quote,
            strips_return: self.fields.has_returns && index + 1 == self.stride,
        }
    }

    /// A copy with only these `rows`.
    pub fn select(&self, rows: impl Iterator<Item = usize>) -> Self {
        let mut copy = TidyCopy::of(&self.text);
        for row in rows {
            copy.push(self.offset_of(row), self.shape.width, |column, out| {
                out.extend_from_slice(&self.data[self.column(column).raw(row)])
            });
        }
        let mut chunk = copy.finish(self.text.clone(), self.shape.clone(), self.end, self.tally);
        chunk.fields.has_escapes = self.fields.has_escapes;
        chunk.quote = self.quote;
        chunk
    }

    /// Leaves out `rows`, which are in order, and counts each as such an `event`.
    pub fn without(self, rows: &[usize], event: Event) -> Self {
        if rows.is_empty() {
            return self;
        }
        let kept = (0..self.rows()).filter(|row| rows.binary_search(row).is_err());
        let mut rest = self.with_fields(|chunk| chunk.select(kept));
        rows.iter().for_each(|&row| rest.tally.count(event, self.offset_of(row), 1));
        rest
    }

    pub fn rows_not_in_utf8(&self) -> impl Iterator<Item = usize> {
        let rows = if self.is_utf8() { 0 } else { self.rows() };
        (0..rows).filter(|&row| str::from_utf8(self.bytes_of(row..row + 1)).is_err())
    }

    pub fn first_row_not_in_utf8(&self) -> Option<usize> {
        self.rows_not_in_utf8().next()
    }

    pub fn without_rows_not_in_utf8(self) -> Self {
        let bad: Vec<usize> = self.rows_not_in_utf8().collect();
        self.without(&bad, Event::BadRow)
    }

    /// Whether a field may be a formula such as `="0042"`. The vector path accepts its quotes only
    /// as escapes inside a quoted field.
    pub fn may_have_formulas(&self) -> bool {
        !self.shape.is_verbatim && (self.fields.has_escapes || self.record_offsets.is_some())
    }
}

/// The fields of one column of a chunk.
#[derive(Clone, Copy)]
pub(in crate::io::csv) struct Cells<'a> {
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

    /// The field without its quotes.
    #[inline(always)]
    pub fn content_range(&self, row: usize) -> Range<usize> {
        let (content, _) = self.unquoted(row);
        content
    }

    pub fn content(&self, row: usize) -> &'a [u8] {
        &self.data[self.content_range(row)]
    }
}
