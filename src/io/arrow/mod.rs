//! Arrow IPC, in both of its forms.
//!
//! The stream form is a row of messages, each a header and a body: a schema, then dictionaries and
//! record batches. The file form puts a magic word before them and a footer that lists them after.
//! The decoder is our own because Arrow's reads whole bodies, where a query needs a few columns.
//!
//! Both are made of `message`s, whose buffers may have `compression`. A `file` is read by its
//! `index`, a `column` at a time, and a `stream` in order; `source` is the table of either, and
//! `growing` one that is followed. `writer` and `pieces` write them, and `format` is the
//! entry in the registry.

mod column;
mod compression;
mod file;
mod format;
mod growing;
mod index;
mod message;
mod pieces;
mod source;
mod stream;
#[cfg(test)]
mod tests;
pub(super) mod writer;

pub(super) use file::{IpcBatch, IpcFile};
pub(super) use format::FORMAT;
pub(super) use message::children;
pub(super) use stream::IpcStream;
