//! Finds the rows of a file that a scan skips, and what is wrong with each.

use std::ops::Range;

use crate::Result;
use crate::io::csv::infer::Schema;
use crate::io::csv::input::Audited;
use crate::io::csv::scan::{
    BrokenRecord, Chunk, Converter, Event, Fault, RawField, Tokenizer, count_lines,
};
use crate::io::csv::source::{CsvSource, bad_rows, first_declared_misfit};
use crate::pipeline::Run;

/// One thing that is wrong with a row.
pub(super) struct Reject {
    /// The number of its file in the call.
    pub file: usize,
    pub line: usize,
    /// Where its record starts in the text, and where the flaw is. The first byte is number 1.
    pub record_position: u64,
    pub flaw_position: u64,
    /// The first column is number 1.
    pub column_number: Option<usize>,
    pub column_name: Option<String>,
    /// DuckDB's name for it.
    pub kind: &'static str,
    pub record: String,
    pub message: String,
}

/// A reject whose places are offsets in the buffer of a chunk.
struct Flaw {
    record: Range<usize>,
    offset: usize,
    column_number: Option<usize>,
    column_name: Option<String>,
    kind: &'static str,
    message: String,
}

impl Reject {
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.record.len() + self.message.len()
    }
}

/// Calls `take` with each reject of `csv`, in the order of the file.
pub(super) fn find_rejects(
    csv: &CsvSource,
    file: usize,
    most_line_bytes: usize,
    run: &Run,
    mut take: impl FnMut(Reject) -> Result<()>,
) -> Result<()> {
    csv.input().audit(run, |Audited { chunk, broken, bytes_before, lines_before }| {
        let text = chunk.text.clone();
        let mut line = lines_before + 1;
        let mut counted = text.range.start;
        for flaw in flaws_in(chunk, broken, csv) {
            line += count_lines(&text.buffer[counted..flaw.record.start]);
            counted = flaw.record.start;
            let written = String::from_utf8_lossy(&text.buffer[flaw.record.clone()]);
            let written = written.trim_end_matches(['\r', '\n']);
            take(Reject {
                file,
                line,
                record_position: bytes_before + flaw.record.start as u64 + 1,
                flaw_position: bytes_before + flaw.offset as u64 + 1,
                column_number: flaw.column_number,
                column_name: flaw.column_name,
                kind: flaw.kind,
                record: written[..written.floor_char_boundary(most_line_bytes)].to_owned(),
                message: flaw.message,
            })?;
        }
        Ok(())
    })
}

/// In the order of the text. The checks are those of a scan, in its order.
fn flaws_in(chunk: Chunk, broken: Vec<BrokenRecord>, csv: &CsvSource) -> Vec<Flaw> {
    let schema = &*csv.schema;
    let mut flaws = Vec::from_iter(broken.into_iter().map(|it| broken_record(&chunk, it, schema)));
    let undecodable = Vec::from_iter(chunk.rows_not_in_utf8());
    flaws.extend(undecodable.iter().map(|&row| undecodable_row(&chunk, row, schema)));
    let chunk = chunk.without(&undecodable, Event::BadRow);
    for row in bad_rows(&chunk, |rows| first_declared_misfit(rows, schema, csv.environment())) {
        let alone = chunk.select(row..row + 1);
        let converter = Converter::new(&alone);
        let is_a_misfit = |&column: &usize| {
            schema.is_declared(column)
                && schema.convert(&converter, column, None, csv.environment()).is_err()
        };
        for column in (0..schema.fields.len()).filter(is_a_misfit) {
            let message = schema.misfit(&chunk, column, row).cause;
            flaws.push(Flaw {
                kind: "CAST",
                message,
                ..Flaw::in_field(&chunk, row, column, schema)
            });
        }
    }
    flaws.sort_by_key(|flaw| flaw.record.start);
    flaws
}

/// A record as it was written.
struct Written {
    fields: Vec<RawField>,
    end: usize,
}

impl Written {
    /// `None` if its quotes are broken.
    fn at(chunk: &Chunk, offset: usize) -> Option<Self> {
        let mut tokenizer = Tokenizer::new(&chunk.text, &chunk.shape.dialect);
        tokenizer.offset = offset;
        let mut fields = Vec::new();
        tokenizer.read(&mut fields).ok()?;
        Some(Self { fields, end: tokenizer.offset })
    }

    fn start_of(&self, column: usize) -> Option<usize> {
        self.fields.get(column).map(|field| field.range.start - usize::from(field.is_quoted))
    }

    fn end_of(&self, column: usize) -> Option<usize> {
        self.fields.get(column).map(|field| field.range.end + usize::from(field.is_quoted))
    }
}

impl Flaw {
    /// One of no particular kind, which says nothing yet.
    fn of_record(record: Range<usize>) -> Self {
        Self {
            offset: record.start,
            record,
            column_number: None,
            column_name: None,
            kind: "INVALID STATE",
            message: String::new(),
        }
    }

    fn in_field(chunk: &Chunk, row: usize, column: usize, schema: &Schema) -> Self {
        let start = chunk.offset_of(row);
        let written = Written::at(chunk, start);
        let end = written.as_ref().map_or(start, |written| written.end);
        Self {
            offset: written.and_then(|written| written.start_of(column)).unwrap_or(start),
            column_number: Some(column + 1),
            column_name: name_of(column, schema),
            ..Self::of_record(start..end)
        }
    }
}

fn name_of(column: usize, schema: &Schema) -> Option<String> {
    schema.fields.get(column).map(|field| field.name.clone())
}

fn broken_record(chunk: &Chunk, broken: BrokenRecord, schema: &Schema) -> Flaw {
    let BrokenRecord { range, fault } = broken;
    let flaw = Flaw { offset: fault.offset, message: fault.cause, ..Flaw::of_record(range) };
    let Some(written) = Written::at(chunk, flaw.record.start) else {
        return Flaw { kind: "UNQUOTED VALUE", ..flaw };
    };
    let found = written.fields.len();
    let width = chunk.shape.width;
    let end_of_first = |count: usize| written.end_of(count.checked_sub(1)?);
    if found < chunk.shape.named_width {
        // As in DuckDB, the number is that of the last column that is there, and the name that of
        // the first that is not.
        Flaw {
            kind: "MISSING COLUMNS",
            offset: end_of_first(found).unwrap_or(flaw.offset),
            column_number: Some(found),
            column_name: name_of(found, schema),
            ..flaw
        }
    } else if found > width {
        Flaw {
            kind: "TOO MANY COLUMNS",
            offset: end_of_first(width).unwrap_or(flaw.offset),
            column_number: Some(width + 1),
            ..flaw
        }
    } else {
        flaw
    }
}

fn undecodable_row(chunk: &Chunk, row: usize, schema: &Schema) -> Flaw {
    let is_undecodable =
        |&column: &usize| str::from_utf8(chunk.column(column).content(row)).is_err();
    let column = (0..chunk.shape.width).find(is_undecodable).unwrap_or_default();
    let message = Fault::not_utf8(0).cause;
    Flaw { kind: "INVALID ENCODING", message, ..Flaw::in_field(chunk, row, column, schema) }
}
