//! Text that is yet to be cut into records, and the line on which something is wrong with it.

use std::ops::Range;

use arrow::buffer::Buffer;

use crate::Error;

/// Every buffer has this many readable bytes after its text, so a field can be loaded as whole
/// words wherever it ends.
pub(super) const PADDING: usize = 64;

/// Text to be cut into records. It starts at the start of one.
#[derive(Clone)]
pub(super) struct Text {
    pub buffer: Buffer,
    pub range: Range<usize>,
    /// Whether the input ends here. If so, the text ends in a line end.
    pub is_last: bool,
}

impl Text {
    /// The text `bytes[start..end]`. Whatever follows it serves as padding.
    pub fn new(mut bytes: Vec<u8>, start: usize, mut end: usize, is_last: bool) -> Self {
        if bytes.len() < end + 1 + PADDING {
            bytes.resize(end + 1 + PADDING, 0);
        }
        if is_last && end > start && bytes[end - 1] != b'\n' {
            bytes[end] = b'\n';
            end += 1;
        }
        Self { buffer: Buffer::from_vec(bytes), range: start..end, is_last }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }

    /// The rest of the text, from `offset` in its buffer.
    pub fn from(&self, offset: usize) -> Self {
        Self { range: offset..self.range.end, ..self.clone() }
    }
}

/// Something wrong with the text, and where in its buffer.
#[derive(Debug)]
pub(super) struct Fault {
    pub offset: usize,
    pub cause: String,
    pub hint: Option<String>,
}

impl Fault {
    pub fn new(offset: usize, cause: &str) -> Self {
        Self { offset, cause: cause.to_owned(), hint: None }
    }

    pub fn with_hint(self, hint: &str) -> Self {
        Self { hint: Some(hint.to_owned()), ..self }
    }

    pub fn too_long(offset: usize, limit: usize) -> Self {
        let hint = "look for a quote that is never closed, or raise the limit with read_csv(…, \
                    max_line_size => BYTES)";
        Self {
            offset,
            cause: format!("the record is longer than the limit of {limit} bytes"),
            hint: Some(hint.to_owned()),
        }
    }

    pub fn at_line(self, path: &str, line: usize) -> Error {
        Error::file(path, format!("line {line}: {}", self.cause)).with_hint(self.hint)
    }

    pub fn in_text(self, path: &str, text: &Text, lines_before: usize) -> Error {
        let line = line_in(text, lines_before, self.offset);
        self.at_line(path, line)
    }
}

/// How many lines end in `bytes`, by LF, CRLF or CR. A CR at the very end counts.
pub(super) fn count_lines(bytes: &[u8]) -> usize {
    let lone_returns =
        memchr::memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()
}

/// The line of `offset` in the buffer of a text that has `lines_before` lines before it.
pub(super) fn line_in(text: &Text, lines_before: usize, offset: usize) -> usize {
    lines_before + count_lines(&text.buffer[text.range.start..offset]) + 1
}
