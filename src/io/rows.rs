//! The loop that all text formats share. A format is only its punctuation and its escaping.

use std::io::{self, Write};

use arrow::array::{Array, ArrayRef, RecordBatch};

use super::text::OutputColumn;
use crate::data::Type;
use crate::functions::cast::ValueFormatter;
use crate::{Error, Result};

/// Text is handed on in pieces of about this size, which stay in the cache and fill a pipe.
const CHUNK_BYTES: usize = 64 << 10;

/// How a format spells the values that are not NULL.
pub(super) trait CellFormat: Send + Sync + 'static {
    /// For `array`, which has values of the `column` at `position`.
    fn formatter<'a>(
        &'a self,
        position: usize,
        column: &'a OutputColumn,
        array: &'a dyn Array,
    ) -> ValueFormatter<'a>;
}

/// How a text format lays out a result.
pub(super) struct RowLayout {
    pub header: String,
    /// What comes before the cell of each column.
    pub cell_starts: Vec<String>,
    pub cell: Box<dyn CellFormat>,
    pub null: String,
    pub row_start: &'static str,
    pub row_end: &'static str,
    pub between_rows: &'static str,
    pub footer: &'static str,
}

impl RowLayout {
    /// A line for each row, with `separator` between its cells and nothing for NULL.
    pub fn lines(columns: usize, separator: &str, cell: impl CellFormat) -> Self {
        let header = String::new();
        let cell_starts = separators(columns, separator);
        let cell = Box::new(cell);
        let null = String::new();
        let row_start = "";
        let row_end = "\n";
        let between_rows = "";
        let footer = "";
        Self { header, cell_starts, cell, null, row_start, row_end, between_rows, footer }
    }

    /// Appends the text of a row of `arrays`. Types are looked at here, and not for each row.
    pub fn row_formatter<'a>(
        &'a self,
        columns: &'a [OutputColumn],
        arrays: &'a [ArrayRef],
    ) -> impl Fn(usize, &mut String) + 'a {
        let cell = |(position, array): (usize, &'a ArrayRef)| {
            let format = self.cell.formatter(position, &columns[position], array);
            (&self.cell_starts[position], array.nulls(), format)
        };
        let cells: Vec<_> = arrays.iter().enumerate().map(cell).collect();
        move |row, out| {
            out.push_str(self.row_start);
            for (start, nulls, format) in &cells {
                append_short(out, start);
                if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                    out.push_str(&self.null);
                } else {
                    format(row, out);
                }
            }
            out.push_str(self.row_end);
        }
    }
}

/// What comes before each of `count` items that have `separator` between them.
pub(super) fn separators(count: usize, separator: &str) -> Vec<String> {
    (0..count).map(|index| if index == 0 { "" } else { separator }.to_owned()).collect()
}

pub(super) struct RowEncoder {
    columns: Vec<OutputColumn>,
    layout: RowLayout,
    /// Text that is not yet written. Between batches, that is at most the header.
    pending: String,
    has_rows: bool,
}

impl RowEncoder {
    pub fn new(columns: Vec<OutputColumn>, layout: RowLayout) -> Self {
        Self { columns, pending: layout.header.clone(), layout, has_rows: false }
    }

    /// Takes the columns and the layout of `other`, and not its header.
    pub fn go_on_as(&mut self, other: Self) {
        self.columns = other.columns;
        self.layout = other.layout;
    }

    pub fn write(&mut self, batch: &RecordBatch, out: &mut dyn Write) -> io::Result<()> {
        let Self { columns, layout, pending, has_rows } = self;
        let arrays =
            columns.iter().zip(batch.columns()).map(|(column, array)| column.import(array));
        let arrays = arrays.collect::<Result<Vec<_>>>().map_err(unwritable)?;
        let format_row = layout.row_formatter(columns, &arrays);
        for row in 0..batch.num_rows() {
            if std::mem::replace(has_rows, true) {
                pending.push_str(layout.between_rows);
            }
            format_row(row, pending);
            if pending.len() >= CHUNK_BYTES {
                hand_on(pending, out)?;
            }
        }
        hand_on(pending, out)
    }

    pub fn finish(mut self, out: &mut dyn Write) -> io::Result<()> {
        self.pending.push_str(self.layout.footer);
        hand_on(&mut self.pending, out)
    }
}

/// Spares a call to `memcpy` for the usual single delimiter.
#[inline(always)]
fn append_short(out: &mut String, text: &str) {
    match *text.as_bytes() {
        [byte] => out.push(byte.into()),
        _ => out.push_str(text),
    }
}

fn hand_on(pending: &mut String, out: &mut dyn Write) -> io::Result<()> {
    let written = out.write_all(pending.as_bytes());
    pending.clear();
    written
}

/// The I/O error for a batch or schema that cannot be written.
pub(super) fn unwritable(cause: impl Into<Error>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause.into())
}

/// Formats with `format`, then calls `escape(out, start)` to fix up the text from `start` on.
pub(super) fn escaped<'a>(
    format: ValueFormatter<'a>,
    escape: impl Fn(&mut String, usize) + 'a,
) -> ValueFormatter<'a> {
    Box::new(move |row, out| {
        let start = out.len();
        format(row, out);
        escape(out, start);
    })
}

/// Whether the text of a value of this type can be empty, or have any character at all.
pub(super) fn is_free_text(ty: &Type) -> bool {
    matches!(ty, Type::Varchar | Type::Json | Type::Blob | Type::Foreign(_)) || ty.is_nested()
}

/// Whether any byte `is_special`. Never stopping early lets the loop use vector instructions.
#[inline(always)]
pub(super) fn has_byte(text: &str, is_special: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(false, |found, byte| found | is_special(byte))
}
