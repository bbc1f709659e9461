//! Builds a column from the fields of a chunk.
//!
//! Every row of a column is checked against its type, selected or not, so whether a value fits
//! never depends on the query's filters.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ByteView, MAX_INLINE_VIEW_LEN, NullBufferBuilder, UInt32Array, make_view,
};
use arrow::buffer::Buffer;
use arrow::compute::take;
use arrow::datatypes::StringViewType;

use super::chunk::{Cells, Chunk};
use super::tokenizer::unescape;
use crate::data::{Element, Foreign, Physical, Storable, Type, array_of, view_array};
use crate::functions::Environment;
use crate::functions::cast::{OnFailure, cast, has_fraction};
use crate::io::csv::dialect::BACKSLASH_N;
use crate::io::csv::infer::{Reading, Spellings, Value, inside_formula, is_missing_mark};
use crate::io::field::{self, Common, Parse};

/// The row of a field that is not of its column's type.
pub(in crate::io::csv) struct Misfit(pub usize);

pub(in crate::io::csv) struct Converter<'a> {
    chunk: &'a Chunk,
    /// The texts that mean NULL, besides the empty field.
    null_texts: &'a [String],
}

#[inline(always)]
pub(in crate::io::csv) fn parse_quickly<P: Parse>(
    data: &[u8],
    field: Range<usize>,
) -> Option<P::Value> {
    P::quickly(data[field.start..].first_chunk()?, field.len())
}

impl<'a> Converter<'a> {
    pub fn new(chunk: &'a Chunk) -> Self {
        Self { chunk, null_texts: &chunk.shape.dialect.null_texts }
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
            _ => selected(self.parsed_slowly(column, reading, spellings)?, selection),
        }
    }

    /// All rows of a column in a format that has no fast parser.
    fn parsed_slowly(
        &self,
        column: usize,
        reading: Reading,
        spellings: &Spellings,
    ) -> Result<ArrayRef, Misfit> {
        macro_rules! each {
            ($kind:ident) => {
                self.each_value(column, |text| match reading.value(text, spellings)? {
                    Value::$kind(value) => Some(value),
                    _ => None,
                })
            };
        }
        match reading.ty(spellings).physical() {
            Physical::Bool => each!(Boolean),
            Physical::F64 => each!(Real),
            Physical::I128 => each!(Nanos),
            _ => each!(Whole),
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
        let inferred = reading.ty(spellings);
        if (inferred == *ty || widens_to(&inferred, ty))
            && let Ok(values) = self.read(column, reading, spellings, selection)
        {
            let widened = cast(&values, &inferred, ty, OnFailure::Error, environment);
            return widened.map_err(|_| Misfit(0));
        }
        if let Some(formatted) = reading_in_given_format(ty, spellings) {
            return self.read(column, formatted, spellings, selection);
        }
        let texts = self.each_value(column, |text| match ty.is_numeric() {
            true => reading.plain_number(text, spellings),
            false => Some(text.to_owned()),
        })?;
        let values = cast(&texts, &Type::Varchar, ty, OnFailure::Null, environment)
            .map_err(|_| Misfit(0))?;
        // CAST would round a fraction to fit an integer type.
        let is_rounded = |text: &str| ty.is_integer() && has_fraction(text);
        let has_failed = |&row: &usize| {
            <&str>::at(&texts, row).is_some_and(|text| values.is_null(row) || is_rounded(text))
        };
        match (0..values.len()).find(has_failed) {
            Some(row) => Err(Misfit(row)),
            None => selected(values, selection),
        }
    }

    /// All rows of a column that is not text. `parse` is given each value that is not missing.
    fn each_value<T: Storable>(
        &self,
        column: usize,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<ArrayRef, Misfit> {
        let cells = self.chunk.column(column);
        let value = |row: usize| {
            let bytes = cells.content(row);
            if self.is_missing(bytes) {
                return Ok(None);
            }
            let parsed = str::from_utf8(bytes.trim_ascii()).ok().and_then(&parse);
            parsed.map(Some).ok_or(Misfit(row))
        };
        Ok(array_of((0..self.chunk.rows()).map(value).collect::<Result<Vec<_>, _>>()?))
    }

    /// Whether a field is NULL in a column that is not text.
    fn is_missing(&self, content: &[u8]) -> bool {
        let trimmed = content.trim_ascii();
        trimmed.is_empty()
            || self.is_null_text(content)
            || self.is_null_text(trimmed)
            || is_missing_mark(trimmed)
    }

    fn is_null_text(&self, content: &[u8]) -> bool {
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
        let parsed = quick.or_else(|| P::fully(str::from_utf8(bytes.trim_ascii()).ok()?));
        parsed.map(Some).ok_or(Misfit(row))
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
        let cells = self.chunk.column(column);
        let rows = self.chunk.rows();
        let common = P::COMMON.filter(|_| self.null_texts.is_empty());
        let all = match common.and_then(|format| parse_common(format, cells, rows)) {
            Some(PartlyParsed { bits, unread }) => {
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
        let mut nulls = Nulls::new(values.len());
        let has_null_texts = !self.null_texts.is_empty();
        for row in rows {
            values[row] = self.value::<P>(&cells, row, has_null_texts)?.unwrap_or_else(|| {
                nulls.set(row);
                P::Value::default()
            });
        }
        Ok(P::Value::finish(values, nulls.finish()))
    }

    pub fn text(&self, column: usize, selection: Option<&UInt32Array>) -> Result<ArrayRef, Misfit> {
        let chunk = self.chunk;
        let cells = self.chunk.column(column);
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
        let mut views = vec![0; rows.len()];
        let mut nulls = Nulls::new(rows.len());
        // Buffer 1, for the values that differ from their text in the chunk.
        let mut unescaped = Vec::new();
        let quote = self.chunk.quote;
        let has_escapes = self.chunk.fields.has_escapes;
        let has_null_texts = !self.null_texts.is_empty();
        let may_have_formulas = self.chunk.may_have_formulas();
        let is_quoted_empty_null = self.chunk.shape.dialect.is_quoted_empty_null;
        let is_backslash_n_null = self.chunk.shape.dialect.is_backslash_n_null;
        let may_change = has_null_texts || has_escapes || may_have_formulas;
        // The first half of a view has the length and the first four bytes.
        let backslash_n = make_view(BACKSLASH_N, 0, 0) as u64;
        for (index, (slot, row)) in views.iter_mut().zip(rows).enumerate() {
            let (content, is_quoted) = cells.unquoted(row);
            let view = view_into(cells.data, content.clone());
            let is_backslash_n = view as u64 == backslash_n;
            if !(may_change | content.is_empty() | is_backslash_n) {
                *slot = view;
                continue;
            }
            let is_null = content.is_empty() && (!is_quoted || is_quoted_empty_null)
                || is_backslash_n && is_backslash_n_null && !is_quoted
                || has_null_texts && self.is_null_text(&cells.data[content.clone()]);
            if is_null {
                nulls.set(index);
            } else if has_escapes && is_quoted && cells.data[content.clone()].contains(&quote) {
                let start = unescaped.len();
                unescape(&cells.data[content], quote, quote, &mut unescaped);
                *slot = match inside_formula(&unescaped[start..]).filter(|_| may_have_formulas) {
                    Some(inside) => make_view(inside, 1, start as u32 + 2),
                    None => make_view(&unescaped[start..], 1, start as u32),
                };
            } else if may_have_formulas && inside_formula(&cells.data[content.clone()]).is_some() {
                *slot = view_into(cells.data, content.start + 2..content.end - 1);
            } else {
                *slot = view;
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

/// Whether `wider` holds every date or timestamp of the type `own`.
fn widens_to(own: &Type, wider: &Type) -> bool {
    *own == Type::Date && matches!(wider, Type::Timestamp | Type::TimestampTz)
        || *own == Type::Timestamp && *wider == Type::TimestampTz
        || Foreign::in_nanos(own).is_some_and(|finer| *wider == Type::Foreign(finer))
}

/// The reading for a column of `ty`, if the user gave a `dateformat` or `timestampformat` for it.
fn reading_in_given_format(ty: &Type, spellings: &Spellings) -> Option<Reading> {
    if *ty == Type::Date {
        return spellings.date_format.is_some().then_some(Reading::FormattedDate);
    }
    let reading = Reading::FormattedTimestamp;
    (spellings.timestamp_format.is_some() && reading.ty(spellings) == *ty).then_some(reading)
}

/// A column after the SIMD parser.
struct PartlyParsed {
    /// The bits of each row's value.
    bits: Vec<u64>,
    /// The rows in another format, whose bits mean nothing.
    unread: Vec<usize>,
}

#[cfg(target_arch = "x86_64")]
fn parse_common(format: Common, cells: Cells, rows: usize) -> Option<PartlyParsed> {
    use super::simd::parse;
    let mut bits = vec![0; rows];
    // If the first field has no quotes and no CR, the others are not checked for them: any that has
    // them is just left unread.
    let unread = match rows > 0 && cells.content_range(0) == cells.between_separators(0) {
        true => parse(format, cells.data, move |row| cells.between_separators(row), &mut bits),
        false => parse(format, cells.data, move |row| cells.content_range(row), &mut bits),
    };
    Some(PartlyParsed { bits, unread: unread? })
}

#[cfg(not(target_arch = "x86_64"))]
fn parse_common(_: Common, _: Cells, _: usize) -> Option<PartlyParsed> {
    None
}

/// Arrow's view of `data[field]`, where `data` is its buffer 0 and is padded.
#[inline(always)]
fn view_into(data: &[u8], field: Range<usize>) -> u128 {
    /// Keeps the first `n` bytes.
    const FIRST_BYTES: [u128; 13] = {
        let mut masks = [0; 13];
        let mut n = 0;
        while n < masks.len() {
            masks[n] = (1 << (8 * n)) - 1;
            n += 1;
        }
        masks
    };
    let length = field.len() as u32;
    let leading = data[field.start..].first_chunk().map_or(0, |bytes| u128::from_le_bytes(*bytes));
    let inline = (leading & FIRST_BYTES[length.min(MAX_INLINE_VIEW_LEN) as usize]) << 32
        | u128::from(length);
    let pointing =
        ByteView { length, prefix: leading as u32, buffer_index: 0, offset: field.start as u32 }
            .as_u128();
    std::hint::select_unpredictable(length <= MAX_INLINE_VIEW_LEN, inline, pointing)
}

pub(in crate::io::csv) fn selected(
    all: ArrayRef,
    selection: Option<&UInt32Array>,
) -> Result<ArrayRef, Misfit> {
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
