//! Any text as a table with a row for each line: `line_number`, from 1, and `line`.
//!
//! A line ends at LF or CRLF, which is no part of it. A blank line is the empty string.

use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion_common::stats::Precision;

use super::cutter::{
    Cutter, LONGEST_POSSIBLE_RECORD, Piece, Place, RECORD_BYTES, Rule, Skipped, piece_bytes,
};
use super::format::{Content, FileFormat, Open, ReadFunction};
use super::growing::{
    Beginning, Count, FileColumn, Follow, GrowingFormat, Records, Request, Rows, Stretch,
};
use super::{FileSource, UsedColumns};
use crate::data::{Batch, Field, Type, array_of};
use crate::error::quoted;
use crate::pipeline::{Pipeline, source_of};
use crate::plan::{ScanRequest, Setting, TableSource};
use crate::storage::decoding::encoding_hint;
use crate::storage::{Input, Pipe};
use crate::{Error, Result};

pub(super) static FORMAT: FileFormat = FileFormat {
    functions: &[ReadFunction {
        form: "read_lines(path, option => value, ...)",
        aliases: &[],
        doc: "A row for each line of text.",
        implied: None,
    }],
    content: Content::Text { recognises: None, keeps_blank_lines: true },
    follow: Some(Follow {
        recognises: |_| false,
        can_grow: |_, _| true,
        start: |options, _, _| Ok(Arc::new(GrowingLines::new(options)?)),
    }),
    ..FileFormat::text(
        "lines",
        "text",
        Open::EachFile(|input, options, _| Ok(Arc::new(LinesSource::open(input, options)?))),
    )
};

const OPTIONS: &[&str] = &["encoding", "ignore_errors", "max_line_size"];

/// The length of a line, for estimates.
const BYTES_PER_LINE: f64 = 80.0;

pub(super) struct LinesSource {
    input: Input,
    lines: Lines,
    skipped: Skipped,
}

/// How text is cut into rows.
struct Lines {
    fields: [Field; 2],
    rule: Rule,
    ignores_errors: bool,
}

impl LinesSource {
    pub fn open(input: Input, options: &[Setting]) -> Result<Self> {
        let lines = Lines::new(options)?;
        Ok(Self { input, lines, skipped: Skipped::default() })
    }
}

pub(super) fn line_rule(longest_record: usize) -> Rule {
    Rule {
        last_end: |text, _| memchr::memrchr(b'\n', text).map(|at| at + 1),
        longest_record,
        option: "max_line_size",
    }
}

/// One of the two columns, for some `lines` with their numbers.
fn column<'a>(column: usize, lines: impl Iterator<Item = (i64, &'a str)>) -> ArrayRef {
    match column {
        0 => array_of(lines.map(|(number, _)| Some(number))),
        _ => array_of(lines.map(|(_, line)| Some(line))),
    }
}

impl Lines {
    fn new(options: &[Setting]) -> Result<Self> {
        let mut ignores_errors = false;
        let mut longest_record = RECORD_BYTES;
        for option in options {
            match option.name.as_str() {
                "ignore_errors" => ignores_errors = option.boolean()?,
                "max_line_size" => longest_record = option.count(1..=LONGEST_POSSIBLE_RECORD)?,
                _ => return Err(option.unknown("read_lines", OPTIONS)),
            }
        }
        let fields = [Field::new("line_number", Type::BigInt), Field::new("line", Type::Varchar)];
        Ok(Self { fields, rule: line_rule(longest_record), ignores_errors })
    }

    /// The lines of `piece` with their numbers. `skip` is told of each that is left out.
    fn of<'a>(
        &self,
        piece: &'a Piece,
        path: &str,
        skip: impl Fn(usize),
    ) -> Result<Vec<(i64, &'a str)>> {
        let bytes = &piece.bytes;
        let text = simdutf8::basic::from_utf8(bytes).ok();
        let unended = bytes.last().is_some_and(|last| *last != b'\n').then_some(bytes.len());
        let ends = memchr::memchr_iter(b'\n', bytes).chain(unended);
        let mut lines = Vec::new();
        let mut start = 0;
        for (end, number) in ends.zip(piece.place.lines_before + 1..) {
            let range = start..end - usize::from(bytes[start..end].ends_with(b"\r"));
            start = end + 1;
            if range.len() > self.rule.longest_record {
                return Err(self.rule.too_long(path, number));
            }
            let line = match text {
                Some(text) => Some(&text[range.clone()]),
                None => str::from_utf8(&bytes[range.clone()]).ok(),
            };
            match line {
                Some(line) => lines.push((number as i64, line)),
                None if self.ignores_errors => skip(1),
                None => {
                    let line = quoted(&String::from_utf8_lossy(&bytes[range]));
                    let cause = format!("line {number}: {line} is not UTF-8");
                    return Err(Error::file(path, cause).with_hint(encoding_hint("read_lines")));
                }
            }
        }
        Ok(lines)
    }
}

impl FileSource for LinesSource {
    fn notes(&self, _: &UsedColumns) -> Vec<String> {
        let note = self.skipped.note("undecodable line");
        note.into_iter().map(|note| format!("{}: {note}", self.input.path)).collect()
    }

    fn decisions(&self) -> Vec<(&'static str, String)> {
        self.input.decisions("lines")
    }
}

impl TableSource for LinesSource {
    fn fields(&self) -> &[Field] {
        &self.lines.fields
    }

    fn row_count(&self) -> Precision<usize> {
        let bytes = self.input.estimated_bytes();
        Precision::Inexact(
            bytes.map_or(Pipe::ESTIMATED_ROWS, |bytes| bytes as f64 / BYTES_PER_LINE) as usize,
        )
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |run| {
            let source = self.clone();
            let request = request.clone();
            let skip = self.skipped.counter();
            let size = piece_bytes(BYTES_PER_LINE, request.batch_rows);
            let pieces =
                Cutter::new(self.input.reader(run)?, &self.input.path, self.lines.rule, size);
            Ok(source_of(pieces, move |piece| {
                let piece = piece?;
                let lines = source.lines.of(&piece, &source.input.path, &skip);
                let lines = lines.map_err(|error| source.input.decoding.explain(error))?;
                let batch = request.assemble(lines.len(), |wanted, selection| {
                    let rows = selection.map(|rows| rows.values());
                    let selected = (0..rows.map_or(lines.len(), |rows| rows.len()))
                        .map(|at| lines[rows.map_or(at, |rows| rows[at] as usize)]);
                    Ok(column(wanted, selected))
                })?;
                Ok(request.in_batches(batch))
            }))
        })
    }
}

/// The lines of a followed file.
pub(super) struct GrowingLines {
    lines: Lines,
    skipped: Count,
}

impl GrowingLines {
    pub fn new(options: &[Setting]) -> Result<Self> {
        Ok(Self { lines: Lines::new(options)?, skipped: Count::default() })
    }
}

impl GrowingFormat for GrowingLines {
    fn begin(self: Arc<Self>, _: &Stretch) -> Result<Option<Beginning>> {
        Ok(Beginning::after(0, self))
    }

    fn longest_record(&self) -> usize {
        self.lines.rule.longest_record
    }

    fn notes(&self) -> Vec<String> {
        Vec::from_iter(
            self.skipped.note(|count| format!("lines skipped, as ignore_errors asks: {count}")),
        )
    }
}

impl Records for Arc<GrowingLines> {
    fn learn(&mut self, text: &Stretch, _: Option<&Request>) -> Result<bool> {
        Ok(!text.whole_lines().is_empty())
    }

    fn columns(&mut self) -> Vec<FileColumn> {
        self.lines.fields.iter().cloned().map(FileColumn::new).collect()
    }

    fn decode(&mut self, text: &Stretch, request: &Request) -> Result<Rows> {
        let place = Place { lines_before: text.lines_before, ..Place::default() };
        let piece = Piece { bytes: text.whole_lines().to_vec(), place };
        let lines = self.lines.of(&piece, text.path, |count| self.skipped.add(count))?;
        let values = |wanted: &Field| {
            column(usize::from(*wanted != self.lines.fields[0]), lines.iter().copied())
        };
        let span = |(_, line): &(i64, &str)| {
            let start = line.as_ptr().addr() - piece.bytes.as_ptr().addr();
            start..start + line.len()
        };
        let batch = Batch::new(request.wanted.iter().map(values).collect(), lines.len());
        let spans = request.is_traced.then(|| lines.iter().map(span).collect());
        Ok(Rows { spans, ..Rows::new(batch, piece.bytes.len()) })
    }

    fn why_skipped(&self, _: &Stretch, _: &Request) -> String {
        "it is not UTF-8".to_owned()
    }
}
