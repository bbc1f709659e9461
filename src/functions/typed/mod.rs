//! Between the engine's arrays and any Rust type, by way of serde.
//!
//! A struct or a tuple is a row, and anything else is the value of a row's only column.
//!
//! `read` makes Rust values from arrays, and `write` makes arrays from Rust values. `arguments`
//! reads the rows that are passed to a function written in Rust.

mod arguments;
mod read;
mod write;

pub(crate) use arguments::Arguments;
pub(crate) use read::read_rows;
pub(crate) use write::RowType;
