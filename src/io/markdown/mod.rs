//! Markdown, which is only written. The CSV reader takes its tables.

pub(super) mod writer;

use super::copy::{Syntax, TextOptions};
use super::format::{FileFormat, Open, Write};
use crate::Error;

pub(super) static FORMAT: FileFormat = FileFormat {
    extensions: &[&["md", "markdown"]],
    write: Some(Write {
        options: &[],
        exporter: |layout, given| Ok(Box::new(TextOptions::new(Syntax::Markdown, layout, given)?)),
    }),
    ..FileFormat::text(
        "markdown",
        "Markdown",
        Open::EachFile(|_, _, _| Err(Error::internal("Markdown has no reader of its own"))),
    )
};
