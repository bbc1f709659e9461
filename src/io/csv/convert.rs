//! Builds a column from the fields of a chunk.
//!
//! Every row of a column is checked against its type, selected or not, so whether a value fits
//! never depends on the query's filters.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ByteView, MAX_INLINE_VIEW_LEN, NullBufferBuilder, UInt32Array,
};
use arrow::buffer::Buffer;
use arrow::compute::take;
use arrow::datatypes::StringViewType;

use super::chunk::{Cells, Chunk};
use super::plain::unescape;
use super::reading::{Reading, Spellings};
use super::spelling::{is_missing_mark, plain_number};
use crate::data::{Element, Storable, Type, array_of, view_array};
use crate::functions::Environment;
use crate::functions::cast::{OnFailure, cast, has_fraction};
use crate::io::field::{self, Common, Parse};

/// The row of a field that is not of its column's type.
pub(super) struct Misfit(pub usize);

pub(super) struct Converter<'a> {
    chunk: &'a Chunk,
    /// The texts that mean NULL, besides the empty field.
    null_texts: &'a [String],
}

#[inline(always)]
pub(super) fn parse_quickly<P: Parse>(data: &[u8], field: Range<usize>) -> Option<P::Value> {
    P::quickly(data[field.start..].first_chunk()?, field.len())
}

impl<'a> Converter<'a> {
    pub fn new(chunk: &'a Chunk, null_texts: &'a [String]) -> Self {
        Self { chunk, null_texts }
    }

    /// The selected rows of a column.
    pub fn read(
        &self,
        column: usize,
        reading: Reading,
        spellings: &Spellings,
        selection: Option<&UInt32Array>,
    ) -> Result<ArrayRef, Misfit> {
        match reading {
            Reading::Boolean => self.parsed::<field::Boolean>(column, selection),
            Reading::Integer => self.parsed::<field::Integer>(column, selection),
            Reading::Double => self.parsed::<field::Double>(column, selection),
            Reading::Date => self.parsed::<field::Date>(column, selection),
            Reading::Time => self.parsed::<field::Time>(column, selection),
            Reading::Timestamp => self.parsed::<field::Timestamp>(column, selection),
            Reading::Instant => self.parsed::<field::Instant>(column, selection),
            Reading::Text => self.text(column, selection),
            Reading::GroupedDouble(_) => selected(
                self.each_value(column, |text| reading.value(text, spellings)?.real())?,
                selection,
            ),
            _ => selected(
                self.each_value(column, |text| reading.value(text, spellings)?.whole())?,
                selection,
            ),
        }
    }

    /// The selected rows of a column whose type the user gave. They are read as its samples were,
    /// if that gives the type, and otherwise whatever CAST accepts will do.
    pub fn declared(
        &self,
        column: usize,
        ty: &Type,
        reading: Reading,
        spellings: &Spellings,
        selection: Option<&UInt32Array>,
        environment: &Environment,
    ) -> Result<ArrayRef, Misfit> {
        if *ty == Type::Varchar {
            return self.text(column, selection);
        }
        let own = reading.ty(spellings);
        let is_a_day = own == Type::Date && matches!(ty, Type::Timestamp | Type::TimestampTz)
            || own == Type::Timestamp && *ty == Type::TimestampTz;
        if (own == *ty || is_a_day)
            && let Ok(values) = self.read(column, reading, spellings, selection)
        {
            return cast(&values, &own, ty, OnFailure::Error, environment).map_err(|_| Misfit(0));
        }
        let mark = match reading {
            Reading::GroupedInteger(mark) | Reading::GroupedDouble(mark) => Some(mark),
            _ => spellings.mark(),
        };
        let formatted = match ty {
            Type::Date => spellings.date_format.as_ref().map(|_| Reading::FormattedDate),
            _ => Some(Reading::FormattedTimestamp).filter(|reading| {
                spellings.timestamp_format.is_some() && reading.ty(spellings) == *ty
            }),
        };
        if let Some(formatted) = formatted {
            return self.read(column, formatted, spellings, selection);
        }
        let texts = self.each_value(column, |text| match mark.filter(|_| ty.is_numeric()) {
            Some(mark) => plain_number(text, mark, spellings.grouper),
            None => Some(text.to_owned()),
        })?;
        let values = cast(&texts, &Type::Varchar, ty, OnFailure::Null, environment)
            .map_err(|_| Misfit(0))?;
        // CAST would round a fraction to fit a whole type.
        let is_rounded = |text: &str| ty.is_integer() && has_fraction(text);
        let has_failed = |&row: &usize| {
            <&str>::at(&texts, row).is_some_and(|text| values.is_null(row) || is_rounded(text))
        };
        (0..values.len())
            .find(has_failed)
            .map_or_else(|| selected(values.clone(), selection), |row| Err(Misfit(row)))
    }

    /// All rows of a column that is not text, by `parse` of each that is not missing.
    fn each_value<T: Storable>(
        &self,
        column: usize,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<ArrayRef, Misfit> {
        let cells = self.chunk.column(column);
        let value = |row: usize| match cells.content(row) {
            bytes if self.is_missing(bytes) => Ok(None),
            bytes => str::from_utf8(bytes.trim_ascii())
                .ok()
                .and_then(&parse)
                .map(Some)
                .ok_or(Misfit(row)),
        };
        Ok(array_of((0..self.chunk.rows()).map(value).collect::<Result<Vec<_>, _>>()?))
    }

    /// Whether a field is NULL in a column that is not text.
    fn is_missing(&self, content: &[u8]) -> bool {
        content.trim_ascii().is_empty()
            || self.is_null_text(content)
            || is_missing_mark(content.trim_ascii())
    }

    pub fn is_null_text(&self, content: &[u8]) -> bool {
        self.null_texts.iter().any(|text| text.as_bytes() == content)
    }

    /// The value of a field that the quick parser passed over.
    #[inline(never)]
    fn unusual<P: Parse>(&self, cells: &Cells, row: usize) -> Result<Option<P::Value>, Misfit> {
        let (content, is_quoted) = cells.unquoted(row);
        let bytes = &cells.data[content.clone()];
        let quick = if is_quoted && self.null_texts.is_empty() {
            parse_quickly::<P>(cells.data, content)
        } else {
            None
        };
        if quick.is_none() && self.is_missing(bytes) {
            return Ok(None);
        }
        quick
            .or_else(|| P::fully(str::from_utf8(bytes.trim_ascii()).ok()?))
            .map(Some)
            .ok_or(Misfit(row))
    }

    #[inline(always)]
    fn value<P: Parse>(
        &self,
        cells: &Cells,
        row: usize,
        has_null_texts: bool,
    ) -> Result<Option<P::Value>, Misfit> {
        match parse_quickly::<P>(cells.data, cells.raw(row)) {
            Some(value) if !has_null_texts => Ok(Some(value)),
            _ => self.unusual::<P>(cells, row),
        }
    }

    fn parsed<P: Parse>(
        &self,
        column: usize,
        selection: Option<&UInt32Array>,
    ) -> Result<ArrayRef, Misfit> {
        let (cells, rows) = (self.chunk.column(column), self.chunk.rows());
        let common = P::COMMON.filter(|_| self.null_texts.is_empty());
        let all = match common.and_then(|spelling| parse_common(spelling, cells, rows)) {
            Some((bits, unread)) => {
                let values = bits.into_iter().map(P::from_bits).collect();
                self.parse_rows::<P>(cells, values, unread.into_iter())
            }
            None => self.parse_rows::<P>(cells, vec![P::Value::default(); rows], 0..rows),
        };
        selected(all?, selection)
    }

    /// A column of `values`, of which those at `rows` are yet to be read.
    fn parse_rows<P: Parse>(
        &self,
        cells: Cells,
        mut values: Vec<P::Value>,
        rows: impl Iterator<Item = usize>,
    ) -> Result<ArrayRef, Misfit> {
        let (mut nulls, has_null_texts) = (Nulls::new(values.len()), !self.null_texts.is_empty());
        for row in rows {
            values[row] = self.value::<P>(&cells, row, has_null_texts)?.unwrap_or_else(|| {
                nulls.set(row);
                P::Value::default()
            });
        }
        Ok(P::Value::finish(values, nulls.finish()))
    }

    pub fn text(&self, column: usize, selection: Option<&UInt32Array>) -> Result<ArrayRef, Misfit> {
        let (chunk, cells) = (self.chunk, self.chunk.column(column));
        let is_utf8 = |bytes: &[u8]| simdutf8::basic::from_utf8(bytes).is_ok();
        if !chunk.is_utf8()
            && let Some(row) = (0..chunk.rows()).find(|&row| !is_utf8(cells.content(row)))
        {
            return Err(Misfit(row));
        }
        Ok(match selection {
            Some(selection) => {
                self.views(cells, selection.values().iter().map(|&row| row as usize))
            }
            None => self.views(cells, 0..chunk.rows()),
        })
    }

    /// Text is not copied: a long value is a view into the chunk. The fields must be UTF-8.
    fn views(&self, cells: Cells, rows: impl ExactSizeIterator<Item = usize>) -> ArrayRef {
        let (mut views, mut nulls, mut unescaped) =
            (vec![0; rows.len()], Nulls::new(rows.len()), Vec::new());
        let (quote, has_escapes, has_null_texts) =
            (self.chunk.dialect.quote, self.chunk.fields.has_escapes, !self.null_texts.is_empty());
        for (index, (slot, row)) in views.iter_mut().zip(rows).enumerate() {
            let (content, is_quoted) = cells.unquoted(row);
            if content.is_empty() && !is_quoted
                || has_null_texts && self.is_null_text(&cells.data[content.clone()])
            {
                nulls.set(index);
            } else if has_escapes && is_quoted && cells.data[content.clone()].contains(&quote) {
                let start = unescaped.len();
                unescape(&cells.data[content], quote, &mut unescaped);
                *slot = arrow::array::make_view(&unescaped[start..], 1, start as u32);
            } else {
                *slot = view_into(cells.data, content);
            }
        }
        let buffers = [self.chunk.data.clone()]
            .into_iter()
            .chain((!unescaped.is_empty()).then(|| Buffer::from_vec(unescaped)));
        // SAFETY: the caller checked that each field is UTF-8, and each view is laid out as Arrow's
        // and lies within the buffer that it names.
        Arc::new(unsafe {
            view_array::<StringViewType>(views.into(), buffers.collect(), nulls.finish())
        })
    }
}

/// The bits of each value that has the common `spelling`, and the rows of the others.
#[cfg(target_arch = "x86_64")]
fn parse_common(spelling: Common, cells: Cells, rows: usize) -> Option<(Vec<u64>, Vec<usize>)> {
    use super::lanes::parse;
    let mut bits = vec![0; rows];
    let unread = match rows > 0 && cells.unquoted(0).0 == cells.between_separators(0) {
        true => parse(spelling, cells.data, move |row| cells.between_separators(row), &mut bits),
        false => parse(spelling, cells.data, move |row| cells.unquoted(row).0, &mut bits),
    };
    Some((bits, unread?))
}

#[cfg(not(target_arch = "x86_64"))]
fn parse_common(_: Common, _: Cells, _: usize) -> Option<(Vec<u64>, Vec<usize>)> {
    None
}

/// Arrow's view of `data[field]`, where `data` is its buffer 0 and is padded.
#[inline(always)]
fn view_into(data: &[u8], field: Range<usize>) -> u128 {
    /// Keeps the first `n` bytes.
    const FIRST_BYTES: [u128; 13] = {
        let (mut masks, mut n) = ([0; 13], 0);
        while n < masks.len() {
            masks[n] = (1 << (8 * n)) - 1;
            n += 1;
        }
        masks
    };
    let (length, leading) = (
        field.len() as u32,
        data[field.start..].first_chunk().map_or(0, |bytes| u128::from_le_bytes(*bytes)),
    );
    let inline = (leading & FIRST_BYTES[length.min(MAX_INLINE_VIEW_LEN) as usize]) << 32
        | u128::from(length);
    let pointing =
        ByteView { length, prefix: leading as u32, buffer_index: 0, offset: field.start as u32 }
            .as_u128();
    std::hint::select_unpredictable(length <= MAX_INLINE_VIEW_LEN, inline, pointing)
}

fn selected(all: ArrayRef, selection: Option<&UInt32Array>) -> Result<ArrayRef, Misfit> {
    selection.map_or(Ok(all.clone()), |rows| take(&all, rows, None).map_err(|_| Misfit(0)))
}

/// Notes NULLs in ascending order, at no cost to the rows between them.
struct Nulls {
    builder: NullBufferBuilder,
    rows: usize,
}

impl Nulls {
    fn new(rows: usize) -> Self {
        Self { builder: NullBufferBuilder::new(rows), rows }
    }

    fn set(&mut self, row: usize) {
        self.builder.append_n_non_nulls(row - self.builder.len());
        self.builder.append_null();
    }

    fn finish(mut self) -> Option<arrow::buffer::NullBuffer> {
        self.builder.append_n_non_nulls(self.rows - self.builder.len());
        self.builder.finish()
    }
}
