//! Finds the line of each row in a piece of text, and the lines that are no row's.

use std::ops::Range;

use arrow::array::ArrayRef;

use crate::data::array_of;
use crate::io::growing::Stretch;

/// The rows of one piece.
pub(super) struct Trace<'a> {
    /// The number of each row's first line, and its text.
    rows: Vec<(i64, &'a [u8])>,
    /// The lines between them that are not blank.
    pub skipped: Vec<Stretch<'a>>,
}

impl<'a> Trace<'a> {
    /// `spans` are those of the rows in `text`.
    pub fn new(text: &Stretch<'a>, spans: &[Range<usize>]) -> Self {
        let mut trace = Self { rows: Vec::new(), skipped: Vec::new() };
        let mut rest = *text;
        let mut offset = 0;
        for span in spans {
            trace.add_skipped(Stretch { bytes: &rest.bytes[..span.start - offset], ..rest });
            rest = rest.after(span.start - offset);
            let record = &rest.bytes[..span.len().min(rest.bytes.len())];
            trace.rows.push((rest.lines_before as i64 + 1, record));
            rest = rest.after(span.len());
            offset = span.end;
        }
        trace.add_skipped(rest);
        trace
    }

    fn add_skipped(&mut self, gap: Stretch<'a>) {
        let lines = gap.bytes.split(|byte| *byte == b'\n').zip(gap.lines_before..);
        for (bytes, lines_before) in lines.filter(|(line, _)| !line.trim_ascii().is_empty()) {
            self.skipped.push(Stretch { bytes, lines_before, is_last: true, ..gap });
        }
    }

    /// A column of the lines, and one of the texts.
    pub fn columns(&self) -> [ArrayRef; 2] {
        let texts = Vec::from_iter(self.rows.iter().map(|(_, record)| text_of(record)));
        [
            array_of(self.rows.iter().map(|(line, _)| Some(*line))),
            array_of(texts.iter().map(|text| Some(text.as_str()))),
        ]
    }
}

/// A record as it was written, without its line end.
pub(super) fn text_of(record: &[u8]) -> String {
    String::from_utf8_lossy(record).trim_end_matches(['\r', '\n']).to_owned()
}

/// In the place of [`Trace::columns`], for the `numbers` of rows that are not text.
pub(super) fn numbered(numbers: Range<usize>) -> [ArrayRef; 2] {
    [
        array_of(numbers.clone().map(|number| Some(number as i64 + 1))),
        array_of(numbers.map(|_| None::<&str>)),
    ]
}
