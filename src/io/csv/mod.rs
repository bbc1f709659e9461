//! CSV and TSV.
//!
//! The reader works on chunks small enough to stay in a core's cache. `vector` finds every field of
//! a `text` 64 bytes at a time, or gives up and leaves odd text to `plain`; either way the result
//! is a `Chunk`, from which `convert` builds only the columns and rows that a query needs. `file`
//! and `stream` cut their input into chunks at exact record boundaries, and `input` hides which it
//! is.
//!
//! `sniff` works out the `dialect` and the layout from the first few records, with `candidate`,
//! `title` and `header`; `footnotes` finds the end of the table, `last_row` a total left in it, and
//! `encoding` its character set. `infer` works out the types that are not `declared`.

mod candidate;
mod chunk;
mod convert;
mod declared;
mod dialect;
mod doubt;
mod encoding;
mod file;
mod footnotes;
mod growing;
mod header;
mod infer;
mod input;
#[cfg(target_arch = "x86_64")]
mod lanes;
mod last_row;
mod options;
mod plain;
mod reading;
mod record;
mod schema;
mod sniff;
mod source;
mod spelling;
mod stream;
mod tally;
#[cfg(test)]
mod tests;
mod text;
mod title;
mod vector;
pub(super) mod writer;

pub(super) use growing::GrowingCsv;
pub(super) use infer::type_of_texts;
pub(super) use options::encoding_named;
pub(super) use source::CsvSource;
