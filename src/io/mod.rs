//! Turns the bytes that `storage` gives into tables, and results into bytes: a folder per format.
//!
//! Each describes itself as a `format`, and the `registry` lists them. `open` picks the one for an
//! input, which gives a `source`, and a `set` makes one table of several. `follow` reads those that
//! grow, through `growing`. `copy` writes files with an `encoding` for each format, and `output`
//! writes a result to any stream. The text formats share `cutter` and `field` for reading, and
//! `rows` and `text` for writing. A session keeps what they have parsed in its `cache`.
//! `whole_files` gives each file as one value, and `absent` stands in where there is none.

mod absent;
mod arrow;
mod cache;
pub(crate) mod copy;
mod csv;
mod cutter;
mod debezium;
mod decoder_panics;
#[cfg(feature = "delta")]
mod delta;
mod encoding;
mod field;
pub(crate) mod follow;
mod format;
mod growing;
mod json;
mod lines;
mod listed;
mod markdown;
mod open;
pub(crate) mod output;
mod parquet;
pub(crate) mod registry;
mod rows;
mod set;
mod source;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;
pub mod text;
mod whole_files;
#[cfg(feature = "workbooks")]
mod workbook;

pub(crate) use cache::{CacheUse, ColumnCache};
pub(crate) use csv::rejects::{RejectTables, Rejects};
pub use decoder_panics::is_panic_handled;
pub(crate) use format::{Reader, Typing};
pub(crate) use json::{JsonScalars, MANY_KEYS};
pub(crate) use listed::ListedRows;
use open::{read, read_unless_empty};
pub(crate) use parquet::ParquetRows;
pub(crate) use set::{Ledger, Needed, OpenFiles, Split, Tracker, Tracking, open, scans_in_turn};
pub(crate) use source::{Certainty, FileSource, ReadContext, Survey, UsedColumns};
use source::{GuessedTypes, InferredColumns, NestedField, Part, Settled, Splittable};
