//! Any text as a table with a row for each line: `line_number`, from 1, and `line`.
//!
//! A line ends at LF or CRLF, which is no part of it. A blank line is the empty string.

use std::sync::Arc;

use encoding_rs::Encoding;

use super::csv::encoding_named;
use super::cutter::{
    Cutter, LONGEST_POSSIBLE_RECORD, Piece, RECORD_BYTES, Rule, Skipped, decoded_by_mark,
    piece_bytes,
};
use super::{FileSource, Input, Pipe};
use crate::data::{Batch, Field, Type, array_of};
use crate::error::quoted;
use crate::pipeline::{Pipeline, source_of};
use crate::plan::{ScanRequest, Setting, TableSource};
use crate::{Error, Result};

const OPTIONS: &[&str] = &["encoding", "ignore_errors", "max_line_size"];

/// The length of a line, for estimates.
const BYTES_PER_LINE: f64 = 80.0;

pub(super) struct LinesSource {
    input: Input,
    fields: [Field; 2],
    rule: Rule,
    encoding: Option<&'static Encoding>,
    ignores_errors: bool,
    skipped: Skipped,
}

impl LinesSource {
    pub fn open(input: Input, options: &[Setting]) -> Result<Self> {
        let (mut encoding, mut ignores_errors, mut longest_record) = (None, false, RECORD_BYTES);
        for option in options {
            match option.name.as_str() {
                "encoding" => encoding = Some(encoding_named(option)?),
                "ignore_errors" => ignores_errors = option.boolean()?,
                "max_line_size" => longest_record = option.count(1..=LONGEST_POSSIBLE_RECORD)?,
                _ => return Err(option.unknown("read_lines", OPTIONS)),
            }
        }
        // A decoder would replace the bytes that are not UTF-8, where we report them.
        let encoding = encoding.filter(|encoding| *encoding != encoding_rs::UTF_8);
        Ok(Self {
            input: match encoding {
                Some(encoding) => input.decoded(encoding),
                None => decoded_by_mark(input)?,
            },
            fields: [Field::new("line_number", Type::BigInt), Field::new("line", Type::Varchar)],
            rule: Rule {
                last_end: |text, _| memchr::memrchr(b'\n', text).map(|at| at + 1),
                longest_record,
                option: "max_line_size",
            },
            encoding,
            ignores_errors,
            skipped: Skipped::default(),
        })
    }

    /// The lines of `piece` with their numbers. `skip` is told of each that is left out.
    fn lines<'a>(&self, piece: &'a Piece, skip: impl Fn(usize)) -> Result<Vec<(i64, &'a str)>> {
        let (bytes, path) = (&piece.bytes, &self.input.path);
        let text = simdutf8::basic::from_utf8(bytes).ok();
        let unended = bytes.last().is_some_and(|last| *last != b'\n').then_some(bytes.len());
        let ends = memchr::memchr_iter(b'\n', bytes).chain(unended);
        let (mut lines, mut start) = (Vec::new(), 0);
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
                    let hint = "name the encoding, as in encoding => 'windows-1252', or skip such \
                                lines with ignore_errors => true";
                    return Err(Error::file(path, format!("line {number}: {line} is not UTF-8"))
                        .with_hint(hint.to_owned()));
                }
            }
        }
        Ok(lines)
    }
}

impl FileSource for LinesSource {
    fn notes(&self) -> Vec<String> {
        let note = self.skipped.note("undecodable line");
        note.into_iter().map(|note| format!("{}: {note}", self.input.path)).collect()
    }

    fn decisions(&self) -> Vec<(&'static str, String)> {
        let compression = self.input.codec().map_or("none", |codec| codec.name());
        let named = self.encoding.map(|encoding| ("encoding", encoding.name().to_lowercase()));
        let always = [("format", "lines".to_owned()), ("compression", compression.to_owned())];
        always.into_iter().chain(named).collect()
    }
}

impl TableSource for LinesSource {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn estimated_rows(&self) -> f64 {
        let bytes = self.input.estimated_bytes();
        bytes.map_or(Pipe::ESTIMATED_ROWS, |bytes| bytes as f64 / BYTES_PER_LINE)
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |run| {
            let (source, request, skip) = (self.clone(), request.clone(), self.skipped.counter());
            let size = piece_bytes(BYTES_PER_LINE, request.batch_rows);
            let pieces = Cutter::new(self.input.reader(run)?, &self.input.path, self.rule, size);
            Ok(source_of(pieces, move |piece| {
                let piece = piece?;
                let lines = source.lines(&piece, &skip)?;
                let batch = request.assemble(lines.len(), |column, selection| {
                    let rows = selection.map(|rows| rows.values());
                    let selected = (0..rows.map_or(lines.len(), |rows| rows.len()))
                        .map(|at| lines[rows.map_or(at, |rows| rows[at] as usize)]);
                    Ok(match column {
                        0 => array_of(selected.map(|(number, _)| Some(number))),
                        _ => array_of(selected.map(|(_, line)| Some(line))),
                    })
                })?;
                Ok(request.in_batches(batch))
            }))
        })
    }
}
