//! Writing results: the output formats, and the one writer for all of them.

use std::fmt;
use std::io::{self, Write};
use std::str::FromStr;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::arrow::writer::IpcEncoder;
use super::csv::writer::Style;
use super::rows::{RowEncoder, unwritable};
use super::text::OutputColumn;
use super::{json, markdown};
use crate::error::quoted;
use crate::{Error, Result};

/// The start of a message that never comes. A reader takes a bare end of file for a proper end.
const UNFINISHED_ARROW_MESSAGE: &[u8] = &[0xff, 0xff, 0xff, 0xff, 8, 0, 0, 0];

/// A format that a [`Writer`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// RFC 4180 with LF and a header. NULL is an empty field, and the empty string is `""`.
    Csv,
    /// As CSV, with tabs between the fields.
    Tsv,
    /// One array, with an object for each row.
    Json,
    /// A line for each row, holding an object.
    Jsonl,
    /// A table as GitHub reads it.
    Markdown,
    /// An Arrow IPC stream.
    Arrow,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] =
        &[Self::Csv, Self::Tsv, Self::Json, Self::Jsonl, Self::Markdown, Self::Arrow];

    /// The name that [`FromStr`] reads, such as `csv`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::Json => "json",
            Self::Jsonl => "jsonl",
            Self::Markdown => "markdown",
            Self::Arrow => "arrow",
        }
    }

    /// Some bytes that make a reader fail if they follow whole rows: the start of a quoted field,
    /// of an object or of a message, which never ends.
    pub fn unfinished_mark(self) -> &'static [u8] {
        match self {
            Self::Csv | Self::Tsv => b"\"the query failed here\n",
            Self::Jsonl => b"{\"the query failed here\n",
            Self::Markdown => b"\nThe query failed here.\n",
            // The array lacks its closing bracket.
            Self::Json => b"\n",
            Self::Arrow => UNFINISHED_ARROW_MESSAGE,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let all = || Self::ALL.iter().copied();
        all().find(|format| format.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            Error::name(format!("no format named {}", quoted(name)))
                .suggesting(name, all().map(Self::name))
        })
    }
}

/// Writes batches in some [`Format`] as they come.
///
/// Each batch is written in large pieces and then flushed, so `out` needs no buffer of its own.
/// An error of `out` is returned unchanged: a closed pipe is [`io::ErrorKind::BrokenPipe`]. A type
/// or value that cannot be written is [`io::ErrorKind::InvalidInput`], around an [`Error`].
///
/// ```
/// use sipql::arrow::array::record_batch;
/// use sipql::{Format, Writer};
///
/// let batch = record_batch!(("id", Int32, [1, 2]), ("name", Utf8, [Some("a,b"), None]))?;
/// let mut writer = Writer::new(Vec::new(), Format::Csv, batch.schema())?;
/// writer.write(&batch)?;
/// assert_eq!(writer.finish()?, b"id,name\n1,\"a,b\"\n2,\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Writer<W: Write> {
    out: W,
    format: Format,
    /// That of CSV and TSV.
    style: Style,
    columns: usize,
    has_started: bool,
    encoder: Encoder,
}

enum Encoder {
    Rows(Box<RowEncoder>),
    Arrow(Box<IpcEncoder>),
}

impl<W: Write> Writer<W> {
    /// A writer for batches with this `schema`. Nothing is written yet, not even a header.
    pub fn new(out: W, format: Format, schema: SchemaRef) -> io::Result<Self> {
        Self::spelling(out, format, schema, true, "")
    }

    /// As [`new`](Self::new). CSV and TSV have a header only if `has_header`, and `null` for NULL.
    pub fn spelling(
        out: W,
        format: Format,
        schema: SchemaRef,
        has_header: bool,
        null: &str,
    ) -> io::Result<Self> {
        let delimiter = if format == Format::Tsv { '\t' } else { ',' };
        let style = Style { has_header, null: null.to_owned(), ..Style::delimited_by(delimiter) };
        let columns = schema.fields().len();
        let encoder = Encoder::new(format, schema, &style)?;
        Ok(Self { out, format, style, columns, has_started: false, encoder })
    }

    /// Writes the rows of `batch`.
    pub fn write(&mut self, batch: &RecordBatch) -> io::Result<()> {
        let found = batch.num_columns();
        let expected = self.columns;
        if found != expected {
            let cause = format!("a batch has {found} columns, but the schema has {expected}");
            return Err(unwritable(Error::types(cause)));
        }
        self.has_started = true;
        match &mut self.encoder {
            Encoder::Rows(encoder) => encoder.write(batch, &mut self.out)?,
            Encoder::Arrow(encoder) => encoder.write(batch, &mut self.out)?,
        }
        self.out.flush()
    }

    /// Goes on with batches of another `schema`, as a continuous query gives them under
    /// [`Query::allow_widening`](crate::Query::allow_widening).
    ///
    /// JSON takes any. The other text formats take wider types and no more columns, and Arrow
    /// neither.
    pub fn widen(&mut self, schema: SchemaRef) -> io::Result<()> {
        let columns = schema.fields().len();
        let has_room =
            columns == self.columns || matches!(self.format, Format::Json | Format::Jsonl);
        let last = schema.fields().last().map(|field| field.name().clone()).unwrap_or_default();
        match (&mut self.encoder, Encoder::new(self.format, schema, &self.style)?) {
            (Encoder::Rows(old), Encoder::Rows(new)) if has_room => old.go_on_as(*new),
            _ => {
                let cause = format!(
                    "the rows now have other columns, up to `{last}`, and {} cannot change its own",
                    self.format
                );
                let hint = "run the query again, name its columns in the place of `*`, or write JSON Lines";
                return Err(unwritable(Error::types(cause).with_hint(hint.to_owned())));
            }
        }
        self.columns = columns;
        Ok(())
    }

    /// What it writes to. Between batches, all that has been written is there.
    pub fn output_mut(&mut self) -> &mut W {
        &mut self.out
    }

    /// Ends the output of a query that has failed with the [mark of that](Format::unfinished_mark),
    /// if it has any rows. They could otherwise be taken for the whole result.
    pub fn break_off(mut self) -> io::Result<W> {
        if self.has_started {
            self.out.write_all(self.format.unfinished_mark())?;
        }
        self.out.flush().map(|()| self.out)
    }

    /// Completes the output, which a writer that is only dropped does not, and gives `out` back.
    pub fn finish(mut self) -> io::Result<W> {
        match self.encoder {
            Encoder::Rows(encoder) => encoder.finish(&mut self.out)?,
            Encoder::Arrow(encoder) => encoder.finish(&mut self.out)?,
        }
        self.out.flush()?;
        Ok(self.out)
    }
}

impl<W: Write> fmt::Debug for Writer<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").finish_non_exhaustive()
    }
}

impl Encoder {
    fn new(format: Format, schema: SchemaRef, style: &Style) -> io::Result<Self> {
        let layout: &dyn Fn(&[OutputColumn]) -> _ = match format {
            Format::Csv | Format::Tsv => &|columns| style.clone().layout(columns),
            Format::Json => &json::writer::array_layout,
            Format::Jsonl => &json::writer::lines_layout,
            Format::Markdown => &markdown::writer::layout,
            Format::Arrow => return Ok(Self::Arrow(Box::new(IpcEncoder::new(schema)?))),
        };
        let columns = schema.fields().iter().map(|field| OutputColumn::of(field));
        let columns = columns.collect::<Result<Vec<_>>>().map_err(unwritable)?;
        let layout = layout(&columns);
        Ok(Self::Rows(Box::new(RowEncoder::new(columns, layout))))
    }
}

#[cfg(test)]
mod tests;
