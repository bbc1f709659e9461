//! JSON: a series of records, as in JSON Lines, or one array of them.
//!
//! The `layout` says where a text can be cut. Each `chunk` is indexed as a `tape`, and its
//! `records` show a `shape`, with their `keys`. That and the `options`, with those of `inference`,
//! give the `schema`, by which `convert` builds columns or finds a `misfit`; `doubt` explains an
//! unsettled one. `source` is the table, `growing` one that is followed, and `writer` the output.
//! `embedded` lends these steps to a format whose rows are objects inside its records, and
//! `projection` cuts those down.

mod chunk;
mod convert;
mod doubt;
pub(super) mod embedded;
mod growing;
mod inference;
mod keys;
mod layout;
mod misfit;
mod options;
mod projection;
mod records;
mod scalars;
mod schema;
mod shape;
mod source;
mod tape;
pub(super) mod writer;

pub(crate) use scalars::JsonScalars;
pub(crate) use source::MANY_KEYS;

use std::sync::Arc;

use self::growing::FollowedJson;
use self::layout::{Layout, is_json};
use self::options::Options;
use self::source::{JsonSource, share_columns};
use super::copy::{Exporter, Given, Layout as CopyLayout, Syntax, TextOptions};
use super::format::{Content, FileFormat, Open, ReadFunction, Typing, Write};
use super::growing::Follow;
use crate::Result;
use crate::plan::Setting;

pub(super) static FORMAT: FileFormat = FileFormat {
    name: "json",
    title: "JSON",
    functions: &[
        ReadFunction {
            form: "read_json(path, option => value, ...)",
            aliases: &["read_json_auto"],
            doc: "JSON files, with options such as `columns`, `types` and `ignore_errors`.",
            implied: None,
        },
        ReadFunction {
            form: "read_ndjson(path, option => value, ...)",
            aliases: &["read_ndjson_auto"],
            doc: "As `read_json`, for a series of records even if the first is an array.",
            implied: Some(("format", "newline_delimited")),
        },
    ],
    extensions: &[&["json"], &["jsonl", "ndjson"]],
    typing: Typing::GuessedByName,
    content: Content::Text { recognises: Some(is_json), keeps_blank_lines: false },
    open: Open::EachFile(|input, options, context| {
        Ok(Arc::new(JsonSource::open(input, options, context)?))
    }),
    reconcile: Some(share_columns),
    recall: None,
    follow: Some(Follow {
        recognises: |text| text.starts_with(b"{"),
        can_grow: is_a_series,
        start: |options, environment, saved| {
            Ok(Arc::new(FollowedJson::new(options, environment, saved)?))
        },
    }),
    write: Some(Write { options: &[&["array"]], exporter }),
};

/// An array is whole only once its last bracket is written.
fn is_a_series(text: &[u8], options: &[Setting]) -> bool {
    let given = Options::new(options).ok().and_then(|options| options.layout);
    !text.starts_with(b"[") || given == Some(Layout::Series)
}

fn exporter(layout: CopyLayout, given: &mut Given) -> Result<Box<dyn Exporter>> {
    let is_array = given.flag("array", layout.name == "json")?;
    Ok(Box::new(TextOptions::new(Syntax::Json { is_array }, layout, given)?))
}
