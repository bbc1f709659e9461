//! JSON text: checking it, reading it a level at a time, and writing it.
//!
//! No tree is built. A value is a slice of its document, so numbers keep every digit and objects
//! keep their keys in order.
//!
//! `scanner` is the tokenizer, which the reader of JSON files shares. On top of it, `text` checks,
//! compacts, indents and escapes a document, a `node` is one value in a checked document, and a
//! `path` leads from one node to others.

mod node;
mod path;
pub(crate) mod scanner;
mod text;

pub(crate) use node::{Kind, Node};
pub(super) use path::{Path, Step};
pub(super) use scanner::MAX_DEPTH;
pub(super) use text::{check, escape, pretty, write_compact};
