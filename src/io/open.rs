//! Picks the reader for an input: by its content, and where that does not tell, by its name.

use std::path::Path;
use std::sync::Arc;

use super::arrow::{ArrowFileSource, ArrowStreamSource, is_arrow};
use super::csv::CsvSource;
use super::json::{JsonSource, is_json};
use super::lines::LinesSource;
use super::parquet::{ParquetSource, is_parquet};
use super::{FileSource, ReadContext};
use crate::plan::{ARCHIVE_EXTENSIONS, Reader, Setting};
use crate::storage::Input;
use crate::storage::decoding::{Decoding, take_option};
use crate::{Error, Result};

/// Enough of a file to recognise a binary format.
const MAGIC_BYTES: usize = 8;

/// The extension that tells the format, in lower case: `csv` for `a.CSV.gz`.
pub(super) fn format_extension(path: &str) -> String {
    let name =
        Path::new(path).file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    name.split('.')
        .skip(1)
        .filter(|extension| !ARCHIVE_EXTENSIONS.contains(extension))
        .last()
        .unwrap_or_default()
        .to_owned()
}

/// The format that is not text, if the content or the name shows one.
fn binary_format(input: &Input) -> Result<Option<Reader>> {
    let head = input.peek(MAGIC_BYTES)?;
    Ok(match format_extension(&input.path).as_str() {
        _ if is_arrow(&head) => Some(Reader::Arrow),
        _ if is_parquet(&head) => Some(Reader::Parquet),
        "parquet" | "parq" => Some(Reader::Parquet),
        "arrow" | "arrows" | "feather" | "ipc" => Some(Reader::Arrow),
        _ => None,
    })
}

pub(crate) fn read(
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
        let text = if reader == Some(Reader::Lines) { text } else { text.trim_ascii() };
        if head.len() == MAGIC_BYTES || !text.is_empty() {
            return read_unpacked(input, reader, options, context).map(Some);
        }
        let name = Path::new(&input.path).file_name().unwrap_or_default();
        let is_a_marker = name.as_encoded_bytes().starts_with(b"_");
        match binary_format(&input)?.or(reader) {
            Some(Reader::Parquet | Reader::Arrow) if !is_a_marker => {
                let hint = "write it again, or remove it to read the other files without its rows";
                Err(Error::file(&input.path, "the file is empty, so its writer did not finish")
                    .with_hint(hint.to_owned()))
            }
            _ => Ok(None),
        }
    })
}

fn read_unpacked(
    input: Input,
    reader: Option<Reader>,
    options: &[Setting],
    context: ReadContext,
) -> Result<Arc<dyn FileSource>> {
    let binary = binary_format(&input)?;
    match (reader, binary) {
        (Some(Reader::Csv), Some(Reader::Arrow)) => Err(not_csv(&input, "Arrow", "read_arrow")),
        (Some(Reader::Csv), Some(Reader::Parquet)) => {
            Err(not_csv(&input, "Parquet", "read_parquet"))
        }
        (Some(Reader::Parquet), _) | (None, Some(Reader::Parquet)) => {
            Ok(Arc::new(ParquetSource::open(&input, options, context)?))
        }
        (Some(Reader::Arrow), _) | (None, Some(Reader::Arrow)) => {
            options.first().map_or(Ok(()), |option| Err(option.unknown("read_arrow", &[])))?;
            open_arrow(&input, context)
        }
        _ => {
            let (encoding, options) = take_option(options)?;
            let text = input.decoded(encoding.or(context.encoding))?;
            let decoding = text.decoding;
            read_text(text, reader, &options, context).map_err(|error| decoding.explain(error))
        }
    }
}

fn read_text(
    input: Input,
    reader: Option<Reader>,
    options: &[Setting],
    context: ReadContext,
) -> Result<Arc<dyn FileSource>> {
    let reader = match (reader, format_extension(&input.path).as_str()) {
        // Whoever gives options may mean to cut the lines as text.
        (Some(Reader::Csv), _) if options.is_empty() && is_json(&input, true)? => {
            return Err(not_csv(&input, "JSON", "read_json"));
        }
        (Some(reader), _) => reader,
        (None, "json" | "jsonl" | "ndjson") => Reader::Json,
        (None, other) if is_json(&input, matches!(other, "csv" | "tsv"))? => Reader::Json,
        (None, _) => Reader::Csv,
    };
    Ok(match reader {
        Reader::Csv => Arc::new(CsvSource::open(input, options, context)?),
        Reader::Json | Reader::JsonLines => {
            let is_series = reader == Reader::JsonLines;
            Arc::new(JsonSource::open(input, is_series, options, context.environment)?)
        }
        _ => Arc::new(LinesSource::open(input, options)?),
    })
}

fn not_csv(input: &Input, format: &str, function: &str) -> Error {
    Error::file(&input.path, format!("this is {format}, not CSV"))
        .with_hint(format!("use {function}"))
}

/// The file form is indexed at its end, so only the stream form can be read as it arrives.
fn open_arrow(input: &Input, context: ReadContext) -> Result<Arc<dyn FileSource>> {
    if input.as_file().is_none() && !input.peek(MAGIC_BYTES)?.starts_with(b"ARROW1") {
        return Ok(Arc::new(ArrowStreamSource::open(input.clone())?));
    }
    Ok(Arc::new(ArrowFileSource::open(
        input.whole_file(context.temp_dir, context.run)?,
        &input.path,
    )?))
}
