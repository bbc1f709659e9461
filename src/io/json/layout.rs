//! Whether text is JSON, how its records are laid out, and where it can be cut between two.

use super::tape::Parser;
use crate::Result;
use crate::functions::json::scanner::{Mark, marks};
use crate::io::cutter::{PIECE_BYTES, Rule};
use crate::storage::Input;

/// Enough of a file to tell JSON from a CSV that starts with a bracket.
const TELLING_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// One value after another, whether or not each has a line to itself.
    Series,
    /// The elements of one array.
    Array,
}

/// `text` without the space and the remarks at its start. A remark is a `//` comment, or the fence
/// of the Markdown block that the JSON was copied from.
pub(super) fn past_remarks(text: &[u8]) -> &[u8] {
    let mut rest = text.trim_ascii_start();
    while rest.starts_with(b"//") || rest.starts_with(b"```") {
        let line = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
        rest = rest[line..].trim_ascii_start();
    }
    rest
}

/// The start of an input, without leading space or remarks.
struct Head {
    text: Vec<u8>,
    is_whole_input: bool,
}

fn head(input: &Input, length: usize) -> Result<Head> {
    let bytes = input.peek(length)?;
    Ok(Head { text: past_remarks(&bytes).to_vec(), is_whole_input: bytes.len() < length })
}

/// Whether the content is JSON. Where the name says CSV, it takes a well-formed object to deny it.
pub(in crate::io) fn is_json(input: &Input, is_named_csv: bool) -> Result<bool> {
    if !matches!(head(input, 8)?.text.first(), Some(b'[' | b'{') | None) {
        return Ok(false);
    }
    let Head { text, is_whole_input } = head(input, TELLING_BYTES)?;
    if !matches!(text.first(), Some(b'[' | b'{')) {
        return Ok(false);
    }
    let has_object = starts_with_object(&text);
    let mut parser = Parser::new(&text);
    Ok(match parser.record() {
        Ok(()) => has_object || !is_named_csv && parser.scanner.peek().is_none(),
        // In `{"a":1},2` the value is only a cell.
        Err(_) if parser.has_whole_value() => false,
        Err(fault) if fault.offset == text.len() && !is_whole_input => true,
        Err(_) => has_object && !is_named_csv,
    })
}

/// Whether `{"` or `{}` comes first, perhaps inside arrays.
fn starts_with_object(text: &[u8]) -> bool {
    let mut visible = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    visible.find(|byte| **byte != b'[') == Some(&b'{')
        && matches!(visible.next(), Some(b'"' | b'}'))
}

impl Layout {
    /// An array holds the records, unless another value follows it.
    pub fn of(input: &Input) -> Result<Self> {
        let text = head(input, PIECE_BYTES)?.text;
        let Some(inside) = text.strip_prefix(b"[") else { return Ok(Self::Series) };
        let close = outer_marks(inside).find(|mark| mark.byte != b',');
        let next = close.and_then(|mark| past_remarks(&inside[mark.offset + 1..]).first());
        Ok(if matches!(next, None | Some(b',' | b']' | b'}')) { Self::Array } else { Self::Series })
    }

    /// As the `format` option spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Series => "newline_delimited",
            Self::Array => "array",
        }
    }

    pub fn rule(self, longest_record: usize) -> Rule {
        let last_end = match self {
            Self::Series => last_end_in_series,
            Self::Array => last_end_in_array,
        };
        Rule { last_end, longest_record, option: "maximum_object_size" }
    }
}

/// In text that starts inside an array: the commas between its elements, and then its end.
pub(super) fn outer_marks(text: &[u8]) -> impl Iterator<Item = Mark> {
    marks(text).filter(|mark| mark.depth < 0 || mark.depth == 0 && mark.byte == b',')
}

/// A piece of an array ends after a comma.
fn last_end_in_array(text: &[u8], is_first: bool) -> Option<usize> {
    let start = if is_first { text.len() - past_remarks(text).len() + 1 } else { 0 };
    let mut last = None;
    for mark in outer_marks(text.get(start..)?) {
        let after = start + mark.offset + 1;
        if mark.byte != b',' {
            // The parser is to refuse whatever follows the array.
            let has_more = !past_remarks(&text[after..]).is_empty();
            return last.or(has_more.then_some(text.len()));
        }
        last = Some(after);
    }
    last
}

/// No string holds a line end, and inside a record a comma or colon stands between any two values.
/// So where one value ends a line and another starts the next, a record starts: that is found from
/// the end, without reading the rest. Only records that share a line need their brackets counted.
fn last_end_in_series(text: &[u8], _is_first: bool) -> Option<usize> {
    let starts_a_record = |&at: &usize| {
        text.get(at).is_some_and(|next| !b"]},: \t\r\n".contains(next))
            && text[..at].trim_ascii_end().last().is_some_and(|last| !b"[{,:".contains(last))
    };
    let by_brackets = || {
        let opens = marks(text).filter(|mark| mark.depth == 1 && matches!(mark.byte, b'[' | b'{'));
        opens.skip(1).last().map(|mark| mark.offset)
    };
    let by_lines = memchr::memrchr_iter(b'\n', text).map(|at| at + 1).find(starts_a_record);
    by_lines.or_else(|| (text.len() >= PIECE_BYTES).then(by_brackets)?)
}
