//! Text that is yet to be cut into records, and the line on which something is wrong with it.

use std::ops::Range;

use arrow::buffer::Buffer;

use crate::Error;
use crate::io::cutter::LONGEST_POSSIBLE_RECORD;
use crate::storage::decoding::{NOT_UTF8, encoding_hint};

/// Every buffer has this many readable bytes after its text, so a field can be loaded as whole
/// words wherever it ends.
pub(in crate::io::csv) const PADDING: usize = 64;

/// Text to be cut into records. It starts at the start of one.
#[derive(Clone)]
pub(in crate::io::csv) struct Text {
    pub buffer: Buffer,
    pub range: Range<usize>,
    /// Whether the input ends here. If so, the text ends in a line end.
    pub is_last: bool,
    /// Whether that line end was added, as the input has none.
    pub is_unended: bool,
}

impl Text {
    /// The text `bytes[start..end]`. Whatever follows it serves as padding.
    pub fn new(mut bytes: Vec<u8>, start: usize, mut end: usize, is_last: bool) -> Self {
        if bytes.len() < end + 1 + PADDING {
            bytes.resize(end + 1 + PADDING, 0);
        }
        let is_unended = is_last && end > start && !matches!(bytes[end - 1], b'\n' | b'\r');
        if is_last && end > start && bytes[end - 1] != b'\n' {
            bytes[end] = b'\n';
            end += 1;
        }
        Self { buffer: Buffer::from_vec(bytes), range: start..end, is_last, is_unended }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }

    /// The lines, up to the first byte that is not UTF-8. A CRLF ends one line.
    pub fn lines(&self) -> impl Iterator<Item = &str> + Clone {
        let mut rest = self.bytes();
        std::iter::from_fn(move || {
            let (line, after) = rest.split_at(memchr::memchr2(b'\n', b'\r', rest)?);
            rest = after.strip_prefix(b"\r\n").unwrap_or(&after[1..]);
            str::from_utf8(line).ok()
        })
    }

    /// Where one of its [`lines`](Self::lines) starts in its buffer.
    pub fn offset_of(&self, line: &str) -> usize {
        line.as_ptr().addr() - self.buffer.as_ptr().addr()
    }

    /// How many lines are not blank.
    pub fn filled_lines(&self) -> usize {
        let lines = self.bytes().split(|byte| matches!(byte, b'\n' | b'\r'));
        lines.filter(|line| !line.trim_ascii().is_empty()).count()
    }

    /// The rest of the text, from `offset` in its buffer.
    pub fn from(&self, offset: usize) -> Self {
        Self { range: offset..self.range.end, ..self.clone() }
    }
}

/// Something wrong with the text, and where in its buffer.
#[derive(Debug)]
pub(in crate::io::csv) struct Fault {
    pub offset: usize,
    pub cause: String,
    /// `{above}` in it stands for the number of lines above the fault.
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
        let raised = limit.saturating_mul(16).min(LONGEST_POSSIBLE_RECORD);
        let hint = format!(
            "look for a quote that is never closed, or raise the limit with read_csv(…, \
             max_line_size => {raised})"
        );
        let cause = format!("the record is longer than the limit of {limit} bytes");
        Self::new(offset, &cause).with_hint(&hint)
    }

    pub fn not_utf8(offset: usize) -> Self {
        Self::new(offset, NOT_UTF8).with_hint(&encoding_hint("read_csv"))
    }

    pub fn at_line(self, path: &str, line: usize) -> Error {
        let hint = self.hint.map(|hint| hint.replace("{above}", &(line - 1).to_string()));
        Error::file(path, format!("line {line}: {}", self.cause)).with_hint(hint)
    }

    pub fn in_text(self, path: &str, text: &Text, lines_before: usize) -> Error {
        let line = line_in(text, lines_before, self.offset);
        self.at_line(path, line)
    }
}

/// How many lines end in `bytes`, by LF, CRLF or CR. A CR at the very end counts.
pub(in crate::io::csv) fn count_lines(bytes: &[u8]) -> usize {
    let lone_returns =
        memchr::memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()
}

/// The line of `offset` in the buffer of a text that has `lines_before` lines before it.
pub(in crate::io::csv) fn line_in(text: &Text, lines_before: usize, offset: usize) -> usize {
    lines_before + count_lines(&text.buffer[text.range.start..offset]) + 1
}

/// Where the last `lines` lines of `bytes` start. Blank ones do not count.
pub(in crate::io::csv) fn start_of_last_lines(bytes: &[u8], lines: usize) -> usize {
    (0..lines).fold(bytes.len(), |end, _| {
        memchr::memrchr2(b'\n', b'\r', bytes[..end].trim_ascii_end()).map_or(0, |at| at + 1)
    })
}
