//! From text to columns, in chunks small enough to stay in a core's cache.
//!
//! `file` and `stream` cut their input into `text`s at exact record boundaries, and `parse` finds
//! each `field` of one. The `vector` path does that 64 bytes at a time, or gives up and leaves odd
//! text to the `plain` path, which takes it a record at a time from the `tokenizer` and, for
//! layouts with no delimiter, from `lines`. Either way the result is a `chunk`, with a `tally` of
//! the rows that were left out. `convert` builds from it only the columns and rows that a query
//! needs, and parses the commonest formats with `simd`.

mod chunk;
mod convert;
mod field;
mod file;
mod lines;
mod parse;
mod plain;
#[cfg(target_arch = "x86_64")]
mod simd;
mod stream;
mod tally;
#[cfg(test)]
mod tests;
mod text;
mod tokenizer;
mod vector;

pub(super) use chunk::{BrokenRecord, Chunk};
pub(super) use convert::{Converter, Misfit, parse_quickly, selected};
pub(super) use field::{Depth, RawField};
pub(super) use file::CsvFile;
pub(super) use lines::{BARS, WEB_LOG_COLUMNS};
pub(super) use stream::CsvStream;
pub(super) use tally::{Event, Passes};
pub(super) use text::{Fault, PADDING, Text, count_lines, line_in, start_of_last_lines};
pub(super) use tokenizer::Tokenizer;
