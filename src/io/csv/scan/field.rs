//! Where fields are in a text: one at a time for the plain path, and all at once for a chunk.

use std::ops::Range;

/// One field, without the quotes around it.
pub(in crate::io::csv) struct RawField {
    pub range: Range<usize>,
    pub is_quoted: bool,
    pub follows_a_space: bool,
}

impl RawField {
    pub fn bare(range: Range<usize>) -> Self {
        Self { range, is_quoted: false, follows_a_space: false }
    }
}

/// How much of a text to index. Its quotes and the width of each record are checked either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::io::csv) enum Depth {
    /// Only how many records there are, and where: no column will be read.
    Records,
    Fields,
}

/// Where the fields of some records are in a buffer.
#[derive(Debug, PartialEq)]
pub(in crate::io::csv) struct Fields {
    /// The start of each field, record by record, and then of the next record. One byte separates
    /// a field from the next. A quoted field includes its quotes.
    pub starts: Vec<u32>,
    /// Whether a quoted field may have doubled quotes in it.
    pub has_escapes: bool,
    /// Whether the last field of a record may be followed by the CR of a CRLF.
    pub has_returns: bool,
}
