//! Picks the reader for an input: by its content, and where that does not tell, by its name.

use std::path::Path;
use std::sync::Arc;

use super::format::{Content, Open, Reader, format_extension};
use super::registry::{self, NamedLayout};
use super::source::{FileSource, ReadContext};
use crate::plan::Setting;
use crate::storage::Input;
use crate::storage::decoding::{Decoding, take_option};
use crate::{Error, Result};

/// Enough of a file to recognise a binary format.
const MAGIC_BYTES: usize = 8;

/// The format that the extension of `path` names.
pub(super) fn format_by_name(path: &str) -> Option<Reader> {
    NamedLayout::of_extension(&format_extension(path)).map(|layout| layout.format)
}

/// The format that is not text, if the content or the name shows one.
fn binary_format(input: &Input) -> Result<Option<Reader>> {
    let head = input.peek(MAGIC_BYTES)?;
    let by_name = format_by_name(&input.path).filter(|format| !format.is_text());
    Ok(registry::all().find(|format| format.has_magic(&head)).or(by_name))
}

/// The format that the content of a text shows, other than the one that it is `said_to_be` in.
fn text_format(input: &Input, said_to_be: Option<Reader>) -> Result<Option<Reader>> {
    for format in registry::all().filter(|format| Some(*format) != said_to_be) {
        if let Content::Text { recognises: Some(recognises), .. } = format.content
            && recognises(input, said_to_be.is_some())?
        {
            return Ok(Some(format));
        }
    }
    Ok(None)
}

pub(super) fn read(
    input: Input,
    reader: Option<Reader>,
    options: &[Setting],
    context: ReadContext,
) -> Result<Arc<dyn FileSource>> {
    input.unpack(context.temp_dir, context.run, |input| {
        read_unpacked(input, reader, options, context)
    })
}

/// As [`read`], but `None` if it is a text with nothing in it, or only a few blank lines that are no
/// rows. A binary file with nothing in it has lost its rows, unless it is a marker like `_SUCCESS`.
pub(super) fn read_unless_empty(
    input: Input,
    reader: Option<Reader>,
    options: &[Setting],
    context: ReadContext,
) -> Result<Option<Arc<dyn FileSource>>> {
    input.unpack(context.temp_dir, context.run, |input| {
        let head = input.peek(MAGIC_BYTES)?;
        let text = &head[Decoding::of(&head, None).mark_bytes..];
        let text = match reader.map(|format| &format.content) {
            Some(Content::Text { keeps_blank_lines: true, .. }) => text,
            _ => text.trim_ascii(),
        };
        if head.len() == MAGIC_BYTES || !text.is_empty() {
            return read_unpacked(input, reader, options, context).map(Some);
        }
        let name = Path::new(&input.path).file_name().unwrap_or_default();
        let is_a_marker = name.as_encoded_bytes().starts_with(b"_");
        let is_binary = binary_format(&input)?.or(reader).is_some_and(|format| !format.is_text());
        if is_a_marker || !is_binary {
            return Ok(None);
        }
        let hint = "write it again, or remove it to read the other files without its rows";
        Err(Error::file(&input.path, "the file is empty, so its writer did not finish")
            .with_hint(hint.to_owned()))
    })
}

fn read_unpacked(
    input: Input,
    reader: Option<Reader>,
    options: &[Setting],
    context: ReadContext,
) -> Result<Arc<dyn FileSource>> {
    let binary = binary_format(&input)?;
    refuse_other_format(&input, reader, binary)?;
    if let Some(format) = reader.or(binary).filter(|format| !format.is_text()) {
        return open_as(format, input, options, context);
    }
    let (encoding, options) = take_option(options)?;
    let text = input.decoded(encoding.or(context.encoding))?;
    let decoding = text.decoding;
    let format = match reader {
        // Whoever gives options may mean to cut the lines as text.
        Some(format) if format == registry::DEFAULT && options.is_empty() => {
            refuse_other_format(&text, reader, text_format(&text, reader)?)?;
            format
        }
        Some(format) => format,
        None => {
            let by_name = format_by_name(&text.path);
            text_format(&text, by_name)?.or(by_name).unwrap_or(registry::DEFAULT)
        }
    };
    open_as(format, text, &options, context).map_err(|error| decoding.explain(error))
}

/// The default format would make a table of any bytes, where the others fail by themselves.
fn refuse_other_format(input: &Input, asked: Option<Reader>, found: Option<Reader>) -> Result<()> {
    let Some(found) = found.filter(|_| asked == Some(registry::DEFAULT)) else { return Ok(()) };
    let cause = format!("this is {}, not {}", found.title, registry::DEFAULT.title);
    Err(Error::file(&input.path, cause).with_hint(format!("use {}", found.functions[0].name())))
}

fn open_as(
    format: Reader,
    input: Input,
    options: &[Setting],
    context: ReadContext,
) -> Result<Arc<dyn FileSource>> {
    match format.open {
        Open::EachFile(open) => open(input, options, context),
        Open::AllFiles(_) => Err(Error::internal("a file of a log is read alone")),
    }
}
