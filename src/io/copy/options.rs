//! The options of `COPY … TO`, under DuckDB's names. They are checked before anything runs.

use std::path::Path;

use arrow::ipc::CompressionType;
use parquet::basic::Compression as ParquetCompression;

use super::partitions::Partitioning;
use super::text::{Compression, Syntax, TextOptions};
use crate::data::{Field, same_name, unique_names};
use crate::functions::Environment;
use crate::functions::calendar::Format;
use crate::io::csv::writer::Style;
use crate::plan::{FileFormat, Setting, UnsettledNames};
use crate::storage::disk::staged_folder::Existing;
use crate::{Error, Result};

/// Every option, by its usual name and then its others.
const SPELLINGS: &[&[&str]] = &[
    &["array"],
    &["compression", "codec"],
    &["dateformat", "date_format"],
    &["delimiter", "delim", "sep", "separator"],
    &["escape"],
    &["escape_formulas"],
    &["force_quote"],
    &["format"],
    &["header"],
    &["null", "nullstr"],
    &["overwrite"],
    &["overwrite_or_ignore"],
    &["partition_by"],
    &["quote"],
    &["row_group_size"],
    &["timestampformat", "timestamp_format"],
    &["write_partition_columns"],
];

/// Each is both a value of COMPRESSION and an extension.
/// The first of a kind is its usual extension.
const COMPRESSIONS: &[(&str, Compression)] = &[
    ("gz", Compression::Gzip),
    ("gzip", Compression::Gzip),
    ("zst", Compression::Zstd),
    ("zstd", Compression::Zstd),
];

/// A file with an unknown extension is CSV, but under one of these it would mislead.
const FOREIGN_EXTENSIONS: &[&str] =
    &["7z", "avro", "bz2", "lz4", "ods", "orc", "tar", "xls", "xlsx", "xz", "zip"];

/// Where and how `COPY … TO` writes.
pub(crate) struct Export {
    pub(super) path: String,
    /// The columns that the files hold.
    pub(super) fields: Vec<Field>,
    pub(super) unsettled: UnsettledNames,
    pub(super) environment: Environment,
    pub(super) output: Output,
    pub(super) partitioning: Option<Partitioning>,
    /// These two are for a folder.
    pub(super) existing: Existing,
    pub(super) extension: String,
}

pub(super) enum Output {
    Text(TextOptions),
    Arrow { is_stream: bool, compression: Option<CompressionType> },
    Parquet { compression: ParquetCompression, row_group_rows: Option<usize> },
}

impl Export {
    /// For a query with the columns `fields`. It touches no file.
    pub fn new(
        path: &str,
        options: &[Setting],
        mut fields: Vec<Field>,
        environment: Environment,
    ) -> Result<Self> {
        if path.is_empty() {
            return Err(Error::value("the path of COPY is empty"));
        }
        let names = unique_names(fields.iter().map(|field| field.name.clone()));
        fields.iter_mut().zip(names).for_each(|(field, name)| field.name = name);
        let mut given = Given::new(options)?;
        let existing = given.existing()?;
        let partitioning = given.partitioning(&fields, environment)?;
        if let Some(partitioning) = &partitioning {
            fields =
                partitioning.written.iter().map(|&position| fields[position].clone()).collect();
        }
        let format = given.format(path)?;
        let output = given.output(format, path, &fields)?;
        if let Some((_, option)) = given.0.first() {
            let message =
                format!("`{}` does not apply to {} files", option.name, format.extension());
            return Err(Error::name(message).at(option.span));
        }
        let path = path.to_owned();
        let extension = extension(format, &output);
        let unsettled = UnsettledNames::default();
        Ok(Self { path, fields, unsettled, environment, output, partitioning, existing, extension })
    }

    /// Has a format that states types also state that these columns are `unsettled`.
    pub fn marking(self, unsettled: UnsettledNames) -> Self {
        Self { unsettled, ..self }
    }
}

/// The options that nothing has used yet, under their usual names.
struct Given<'a>(Vec<(&'static str, &'a Setting)>);

impl<'a> Given<'a> {
    fn new(options: &'a [Setting]) -> Result<Self> {
        let mut given = Self(Vec::new());
        for option in options {
            let Some(names) = SPELLINGS.iter().find(|names| names.contains(&&*option.name)) else {
                let known: Vec<_> = SPELLINGS.iter().map(|names| names[0]).collect();
                return Err(option.unknown("COPY", &known));
            };
            if let Some(earlier) = given.take(names[0]) {
                let message = format!("`{}` and `{}` are one option", earlier.name, option.name);
                return Err(Error::name(message).at(option.span));
            }
            given.0.push((names[0], option));
        }
        Ok(given)
    }

    fn take(&mut self, name: &str) -> Option<&'a Setting> {
        self.0.iter().position(|(own, _)| *own == name).map(|at| self.0.remove(at).1)
    }

    fn read<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&'a Setting) -> Result<T>,
    ) -> Result<Option<T>> {
        self.take(name)
            .map(|option| read(option).map_err(|error| error.at(option.span)))
            .transpose()
    }

    fn flag(&mut self, name: &str, default: bool) -> Result<bool> {
        Ok(self.read(name, Setting::boolean)?.unwrap_or(default))
    }

    fn format(&mut self, path: &str) -> Result<FileFormat> {
        let own = last_extension(path);
        Ok(match (self.read("format", FileFormat::of_setting)?, FileFormat::of_path(path)) {
            // The name says which layout of the format is meant.
            (Some(FileFormat::Json), Some(format @ FileFormat::JsonLines))
            | (Some(FileFormat::Csv), Some(format @ FileFormat::Tsv))
            | (Some(FileFormat::Arrow), Some(format @ FileFormat::ArrowStream))
            | (Some(format), _) => format,
            (None, _) if FOREIGN_EXTENSIONS.contains(&&*own) => {
                let hint = "the formats are csv, tsv, json, jsonl, arrow and parquet, and text \
                            can be .gz or .zst";
                return Err(
                    Error::unsupported(format!("writing a .{own} file")).with_hint(hint.to_owned())
                );
            }
            (None, format) => format.unwrap_or(FileFormat::Csv),
        })
    }

    fn output(&mut self, format: FileFormat, path: &str, fields: &[Field]) -> Result<Output> {
        let own = last_extension(path);
        let by_name = COMPRESSIONS.iter().find(|(name, _)| *name == own).map(|(_, kind)| *kind);
        let syntax = match format {
            FileFormat::Csv => Syntax::Csv(self.csv_style(',', fields)?),
            FileFormat::Tsv => Syntax::Csv(self.csv_style('\t', fields)?),
            FileFormat::Json | FileFormat::JsonLines => {
                Syntax::Json { is_array: self.flag("array", format == FileFormat::Json)? }
            }
            _ if by_name.is_some() => {
                let format = format.extension();
                return Err(Error::unsupported(format!("{format} inside a .{own} file"))
                    .with_hint(format!(
                        "{format} compresses its own parts: use `COMPRESSION zstd`"
                    )));
            }
            FileFormat::Arrow | FileFormat::ArrowStream => return self.arrow(format),
            FileFormat::Parquet => return self.parquet(),
        };
        let gzip = Some(Compression::Gzip);
        let zstd = Some(Compression::Zstd);
        let choices = [
            ("auto", by_name),
            ("none", None),
            ("uncompressed", None),
            ("gzip", gzip),
            ("zstd", zstd),
        ];
        let time_format = |option: &Setting| Format::new(option.text()?);
        Ok(Output::Text(TextOptions {
            syntax,
            compression: self
                .read("compression", |option| option.choice(&choices))?
                .unwrap_or(by_name),
            date_format: self.read("dateformat", time_format)?,
            timestamp_format: self.read("timestampformat", time_format)?,
        }))
    }

    fn csv_style(&mut self, delimiter: char, fields: &[Field]) -> Result<Style> {
        let usual = Style::delimited_by(delimiter);
        let delimiter = |option: &Setting| match option.text()? {
            "\\t" => Ok("\t".to_owned()),
            text if text.is_empty() || text.contains(['\n', '\r']) => {
                Err(option.must_be("one or more characters, with no line end"))
            }
            text => Ok(text.to_owned()),
        };
        let quoted = |option: &Setting| match option.text() {
            Ok("*") => Ok((0..fields.len()).collect()),
            _ => positions(option, fields),
        };
        let mut style = Style {
            delimiter: self.read("delimiter", delimiter)?.unwrap_or(usual.delimiter),
            quote: self.read("quote", character)?.unwrap_or(usual.quote),
            escape: self.read("escape", character)?.flatten(),
            null: self.read("null", Setting::text)?.unwrap_or_default().to_owned(),
            has_header: self.flag("header", true)?,
            always_quoted: self.read("force_quote", quoted)?.unwrap_or_default(),
            escapes_formulas: self.flag("escape_formulas", false)?,
        };
        style.always_quoted.sort_unstable();
        let Style { delimiter, quote, escape, null, .. } = &style;
        if delimiter.bytes().any(|byte| [*quote, *escape].contains(&Some(byte))) {
            return Err(Error::value("the delimiter must differ from the quote and the escape"));
        }
        let breaks_a_field = |byte| matches!(byte, b'\n' | b'\r') || Some(byte) == *quote;
        if null.contains(delimiter) || null.bytes().any(breaks_a_field) {
            return Err(Error::value(
                "the text for NULL cannot hold the delimiter, the quote or a line end",
            ));
        }
        Ok(style)
    }

    fn arrow(&mut self, format: FileFormat) -> Result<Output> {
        let lz4 = Some(CompressionType::LZ4_FRAME);
        let zstd = Some(CompressionType::ZSTD);
        let choices = [("none", None), ("uncompressed", None), ("lz4", lz4), ("zstd", zstd)];
        let compression = self.read("compression", |option| option.choice(&choices))?.flatten();
        Ok(Output::Arrow { is_stream: format == FileFormat::ArrowStream, compression })
    }

    fn parquet(&mut self) -> Result<Output> {
        use ParquetCompression::*;
        let choices = [
            ("none", UNCOMPRESSED),
            ("uncompressed", UNCOMPRESSED),
            ("snappy", SNAPPY),
            ("gzip", GZIP(Default::default())),
            ("zstd", ZSTD(Default::default())),
            ("brotli", BROTLI(Default::default())),
            ("lz4", LZ4_RAW),
            ("lz4_raw", LZ4_RAW),
        ];
        Ok(Output::Parquet {
            compression: self
                .read("compression", |option| option.choice(&choices))?
                .unwrap_or(SNAPPY),
            row_group_rows: self.read("row_group_size", |option| option.count(1..=usize::MAX))?,
        })
    }

    /// A single file is always replaced, so the options for overwriting change nothing there.
    fn existing(&mut self) -> Result<Existing> {
        match (self.flag("overwrite", false)?, self.flag("overwrite_or_ignore", false)?) {
            (true, true) => {
                Err(Error::value("give `overwrite` or `overwrite_or_ignore`, not both"))
            }
            (true, false) => Ok(Existing::Replace),
            (false, true) => Ok(Existing::Merge),
            (false, false) => Ok(Existing::Refuse),
        }
    }

    fn partitioning(
        &mut self,
        fields: &[Field],
        environment: Environment,
    ) -> Result<Option<Partitioning>> {
        let keeps_keys = self.flag("write_partition_columns", false)?;
        self.read("partition_by", |option| {
            let keys = positions(option, fields)?;
            let written: Vec<_> = (0..fields.len())
                .filter(|position| keeps_keys || !keys.contains(position))
                .collect();
            if written.is_empty() {
                return Err(Error::value("`partition_by` leaves no column for the files")
                    .with_hint("`WRITE_PARTITION_COLUMNS` keeps its columns in them".to_owned()));
            }
            Ok(Partitioning { fields: fields.to_vec(), keys, written, environment })
        })
    }
}

/// In lower case, and empty if there is none.
fn last_extension(path: &str) -> String {
    Path::new(path).extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// The extension of a folder's files, such as `csv.gz`.
fn extension(format: FileFormat, output: &Output) -> String {
    let compression = if let Output::Text(text) = output { text.compression } else { None };
    match COMPRESSIONS.iter().find(|(_, kind)| Some(*kind) == compression) {
        Some((suffix, _)) => format!("{}.{suffix}", format.extension()),
        None => format.extension().to_owned(),
    }
}

/// `None` for the empty text.
fn character(option: &Setting) -> Result<Option<u8>> {
    match option.text()?.as_bytes() {
        [] => Ok(None),
        &[byte] if !matches!(byte, b'\n' | b'\r') => Ok(Some(byte)),
        _ => Err(option.must_be("one ASCII character that is no line end")),
    }
}

/// Where among `fields` the columns are that `option` names.
fn positions(option: &Setting, fields: &[Field]) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for name in option.texts()? {
        let Some(position) = fields.iter().position(|field| same_name(&field.name, &name)) else {
            return Err(Error::name(format!("`{}` names no column: `{name}`", option.name))
                .suggesting(&name, fields.iter().map(|field| &*field.name)));
        };
        if positions.contains(&position) {
            return Err(Error::name(format!("`{}` names `{name}` twice", option.name)));
        }
        positions.push(position);
    }
    if positions.is_empty() { Err(option.must_be("one or more columns")) } else { Ok(positions) }
}
