//! CSV and TSV.
//!
//! The reader works on chunks small enough to stay in a core's cache. `vector` finds every field of
//! a chunk 64 bytes at a time, or gives up and leaves odd text to `plain`; either way the result is
//! a `Chunk`, from which `convert` builds only the columns and rows that a query needs. `file` and
//! `stream` cut their input into chunks at exact record boundaries. `sniff`, `header` and `infer`
//! work out the dialect, the header and the types.

mod chunk;
mod convert;
mod field;
mod file;
mod header;
mod infer;
mod options;
mod plain;
mod reading;
mod schema;
mod sniff;
mod source;
mod spelling;
mod stream;
#[cfg(test)]
mod tests;
mod vector;
pub(super) mod writer;

pub(super) use infer::type_of_texts;
pub(crate) use source::CsvSource;
