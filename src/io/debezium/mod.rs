//! `read_debezium`: the table that a log of Debezium's events describes.
//!
//! The row of a key is that of its latest event by the database's own order. So the table does not
//! depend on the order in which events are read, or on how often. Memory grows with the keys.
//!
//! 1. The `reader` makes `event`s of a piece of the log, as the `options` ask. It tells what each
//!    `record` is. The record's `source` gives its `position`, and names one of the `tables`.
//! 2. A row `image` is kept as JSON, under its `key`. Its values are decoded as the `schema` says,
//!    by their `logical` types, of which `decimal` is the hardest. A `placeholder` marks a value
//!    that was left out, and MongoDB's rows are `documents`.
//! 3. `rows` keeps the `history` of each key, in `blocks`. `gaps` fills in the values that were
//!    left out, and `saved` puts it all in a checkpoint.
//! 4. A `survey` of what the reader has found gives the `columns`, which the JSON reader fills.
//!
//! `table` takes these steps for a log that is read once, and `growing` for one that is followed.

mod blocks;
mod columns;
mod decimal;
mod documents;
mod event;
mod gaps;
mod growing;
mod history;
mod image;
mod key;
mod logical;
mod options;
mod placeholder;
mod position;
mod reader;
mod record;
mod rows;
mod saved;
mod schema;
mod source;
mod survey;
mod table;
mod tables;

pub(super) use self::event::EVENT_TYPES;
pub(super) use self::growing::ChangeLog;
pub(super) use self::rows::KeyedRows;
use super::format::{FileFormat, Open, ReadFunction};
use crate::Error;

pub(super) static FORMAT: FileFormat = FileFormat {
    functions: &[ReadFunction {
        form: "read_debezium(path, key => [name, ...])",
        aliases: &[],
        doc: "The table that a Debezium change log describes.",
        implied: None,
    }],
    follow: Some(growing::FOLLOW),
    ..FileFormat::text("debezium", "a change log", Open::AllFiles(table::open))
};

/// `error`, as one about a line of a file.
fn at_line(error: &Error, path: &str, line: usize) -> Error {
    Error::file(path, format!("line {line}: {}", error.message()))
        .with_hint(error.hint().map(str::to_owned))
}
