//! CSV, JSON and Markdown in pieces. Gzip members and zstd frames may follow one another in a file,
//! so each piece is compressed by the worker that formatted it.

use std::io::{self, Write};

use arrow::array::ArrayRef;
use flate2::write::GzEncoder;

use super::charset::Charset;
use super::given::{COMPRESSIONS, Compression, Given, Layout};
use crate::data::{Batch, Element, Field, Type};
use crate::functions::Environment;
use crate::functions::calendar::Format;
use crate::functions::cast::{OnFailure, ValueFormatter, cast, format_all};
use crate::io::csv::verbatim::{Proof, Proofreader};
use crate::io::csv::writer::Style;
use crate::io::encoding::{Encoding, NewStart};
use crate::io::rows::RowLayout;
use crate::io::text::OutputColumn;
use crate::io::{json, markdown};
use crate::plan::Setting;
use crate::{Error, Result};

pub(in crate::io) struct TextOptions {
    pub syntax: Syntax,
    pub charset: Charset,
    compression: Option<Compression>,
    date_format: Option<Format>,
    timestamp_format: Option<Format>,
}

pub(in crate::io) enum Syntax {
    Csv(Style),
    Json { is_array: bool },
    Markdown,
}

impl TextOptions {
    pub fn new(syntax: Syntax, layout: Layout, given: &mut Given) -> Result<Self> {
        let by_name = layout.outer_compression();
        let choices = [
            ("auto", by_name),
            ("none", None),
            ("uncompressed", None),
            ("gzip", Some(Compression::Gzip)),
            ("zstd", Some(Compression::Zstd)),
        ];
        let compression = given.read("compression", |option| option.choice(&choices))?;
        if by_name.is_some() && compression.is_some_and(|asked| asked != by_name) {
            return Err(Error::value("`compression` contradicts the extension of the path"));
        }
        let time_format = |option: &Setting| Format::new(option.text()?);
        Ok(Self {
            syntax,
            charset: Charset::default(),
            compression: compression.unwrap_or(by_name),
            date_format: given.read("dateformat", time_format)?,
            timestamp_format: given.read("timestampformat", time_format)?,
        })
    }

    /// What compression adds to the name of a file, such as `gz`.
    pub(super) fn compression_suffix(&self) -> Option<&'static str> {
        let usual = COMPRESSIONS.iter().find(|(_, kind)| Some(*kind) == self.compression);
        usual.map(|(suffix, _)| *suffix)
    }
}

impl Compression {
    fn compress(self, text: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Self::Gzip => {
                let mut member = GzEncoder::new(Vec::new(), flate2::Compression::default());
                member.write_all(text)?;
                member.finish()
            }
            Self::Zstd => {
                let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
                compressor.include_checksum(true)?;
                compressor.compress(text)
            }
        }
    }
}

pub(super) struct TextEncoding {
    /// A column that has a format is VARCHAR here.
    columns: Vec<OutputColumn>,
    /// The position, the true type and the format of each such column.
    formatted: Vec<(usize, Type, Format)>,
    layout: RowLayout,
    proofreader: Option<Proofreader>,
    charset: Charset,
    compression: Option<Compression>,
}

impl TextEncoding {
    pub fn new(
        fields: &[Field],
        environment: &Environment,
        options: &TextOptions,
        extension: &str,
    ) -> Self {
        let mut columns: Vec<_> =
            fields.iter().map(|field| OutputColumn::stored(field, *environment)).collect();
        let mut formatted = Vec::new();
        for (position, column) in columns.iter_mut().enumerate() {
            let format = match column.ty {
                Type::Date => options.date_format.clone(),
                Type::Timestamp | Type::TimestampTz => options.timestamp_format.clone(),
                _ => None,
            };
            let Some(format) = format else { continue };
            formatted.push((position, std::mem::replace(&mut column.ty, Type::Varchar), format));
        }
        let layout = match &options.syntax {
            Syntax::Csv(style) => style.clone().layout(&columns),
            Syntax::Json { is_array: true } => json::writer::array_layout(&columns),
            Syntax::Json { is_array: false } => json::writer::lines_layout(&columns),
            Syntax::Markdown => markdown::writer::layout(&columns),
        };
        // CSV in the usual style is checked as it is written, and marked if it would be misread.
        let proofreader = match &options.syntax {
            Syntax::Csv(style) if formatted.is_empty() => {
                Proofreader::new(style, fields, extension)
            }
            _ => None,
        };
        Self {
            columns,
            formatted,
            layout,
            proofreader,
            charset: options.charset.clone(),
            compression: options.compression,
        }
    }

    /// The arrays of `batch`, with text in the place of those that have a format.
    fn arrays(&self, batch: &Batch) -> Result<Vec<ArrayRef>> {
        let mut arrays = batch.columns.clone();
        for (position, ty, format) in &self.formatted {
            let array = &arrays[*position];
            let environment = &self.columns[*position].environment;
            let timestamps = match ty {
                Type::Date => cast(array, ty, &Type::Timestamp, OnFailure::Error, environment)?,
                _ => array.clone(),
            };
            let zone = (*ty == Type::TimestampTz).then_some(environment.time_zone);
            let format: ValueFormatter = Box::new(|row, out| {
                format.write(i64::at(&timestamps, row).unwrap_or_default(), zone, out)
            });
            arrays[*position] = format_all(&timestamps, &format);
        }
        Ok(arrays)
    }

    fn write_punctuation(&self, text: &str, out: &mut dyn Write) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        out.write_all(&self.stored(text.to_owned()).map_err(io::Error::other)?)
    }

    /// Writes the start of a file.
    fn write_header(&self, header: &str, out: &mut dyn Write) -> io::Result<()> {
        let mark = if self.charset.has_mark { "\u{feff}" } else { "" };
        self.write_punctuation(&format!("{mark}{header}"), out)
    }

    fn stored(&self, text: String) -> Result<Vec<u8>> {
        let bytes = self.charset.encode(text)?;
        match self.compression {
            Some(compression) => compression.compress(&bytes).map_err(Error::internal),
            None => Ok(bytes),
        }
    }
}

pub(super) struct TextFile {
    has_rows: bool,
    proof: Proof,
}

pub(super) struct TextPiece {
    bytes: Vec<u8>,
    proof: Proof,
}

impl Encoding for TextEncoding {
    type Piece = TextPiece;
    type File = TextFile;

    fn encode(&self, rows: &[Batch]) -> Result<TextPiece> {
        let mut text = String::new();
        let mut separator = "";
        let mut ends = Vec::with_capacity(rows.iter().map(|batch| batch.rows).sum());
        for batch in rows {
            let arrays = self.arrays(batch)?;
            let format_row = self.layout.row_formatter(&self.columns, &arrays);
            for row in 0..batch.rows {
                text.push_str(std::mem::replace(&mut separator, self.layout.between_rows));
                format_row(row, &mut text);
                ends.push(text.len());
            }
        }
        let proof = self.proofreader.as_ref().map(|reader| reader.proof(text.as_bytes(), &ends));
        Ok(TextPiece { bytes: self.stored(text)?, proof: proof.unwrap_or_default() })
    }

    fn begin(&self, out: &mut dyn Write) -> io::Result<TextFile> {
        self.write_header(&self.layout.header, out)?;
        Ok(TextFile { has_rows: false, proof: Proof::default() })
    }

    fn begin_for_good(
        &self,
        first: Option<&TextPiece>,
        out: &mut dyn Write,
    ) -> io::Result<TextFile> {
        let no_rows = Proof::default();
        let proof = first.map_or(&no_rows, |piece| &piece.proof);
        let marked = self.proofreader.as_ref().and_then(|reader| reader.marked_header(proof));
        self.write_header(marked.as_ref().unwrap_or(&self.layout.header), out)?;
        Ok(TextFile { has_rows: false, proof: Proof::default() })
    }

    fn append(&self, file: &mut TextFile, piece: TextPiece, out: &mut dyn Write) -> io::Result<()> {
        if std::mem::replace(&mut file.has_rows, true) {
            self.write_punctuation(self.layout.between_rows, out)?;
        }
        file.proof.extend(piece.proof);
        out.write_all(&piece.bytes)
    }

    fn new_start(&self, file: &TextFile) -> io::Result<Option<NewStart>> {
        let marked = self.proofreader.as_ref().and_then(|reader| reader.marked_header(&file.proof));
        let Some(marked) = marked else { return Ok(None) };
        let mut old = Vec::new();
        let mut bytes = Vec::new();
        self.write_header(&self.layout.header, &mut old)?;
        self.write_header(&marked, &mut bytes)?;
        Ok(Some(NewStart { old_length: old.len() as u64, bytes }))
    }

    fn end(&self, file: TextFile, out: &mut dyn Write) -> io::Result<()> {
        match self.compression {
            // A file of no bytes is not a valid archive.
            Some(compression) if !file.has_rows && self.layout.header.is_empty() => {
                out.write_all(&compression.compress(&[])?)
            }
            _ => self.write_punctuation(self.layout.footer, out),
        }
    }
}
