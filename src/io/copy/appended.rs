//! The file of a continuous COPY, which grows by a micro-batch at a time.

use std::io::{self, Write};

use super::Export;
use super::text::{Syntax, TextEncoding, TextFile, TextPiece};
use crate::data::Batch;
use crate::io::encoding::Encoding;
use crate::io::registry::NamedLayout;
use crate::storage::disk::appended::{Appended, Synced};
use crate::storage::disk::is_written_in_place;
use crate::storage::{Storage, Upload};
use crate::{Error, Result};

pub(crate) struct AppendedFile {
    export: Export,
    encoding: TextEncoding,
    /// How much of it a checkpoint covers.
    kept: Option<Synced>,
    /// `None` until the first micro-batch has gone well, so that a failure leaves an old file
    /// whole.
    open: Option<(Out, TextFile)>,
}

enum Out {
    File(Appended),
    InPlace(Box<dyn Upload>),
}

impl Out {
    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::File(file) => file,
            Self::InPlace(target) => target,
        }
    }
}

impl Export {
    /// It touches no file yet. It goes on from what is `kept`, and else from the start.
    pub fn appended(self, kept: Option<Synced>) -> Result<AppendedFile> {
        let refused = match self.exporter.as_text() {
            _ if self.partitioning.is_some() => "PARTITION_BY",
            Some(options) if !matches!(options.syntax, Syntax::Json { is_array: true }) => {
                let encoding = self.text_encoding(options);
                return Ok(AppendedFile { export: self, encoding, kept, open: None });
            }
            Some(_) => "a JSON array",
            None => NamedLayout::of_extension(&self.extension).map_or("", |it| it.format.title),
        };
        let hint = "CSV and JSON Lines (.jsonl) can be read while they grow".to_owned();
        Err(Error::unsupported(format!("{refused} in a continuous COPY")).with_hint(hint))
    }
}

impl AppendedFile {
    pub fn append(&mut self, rows: Batch) -> Result<()> {
        let piece = (rows.rows > 0).then(|| self.encoding.encode(&[rows])).transpose()?;
        self.write(piece).map_err(|error| self.export.explain(error))
    }

    fn write(&mut self, piece: Option<TextPiece>) -> io::Result<()> {
        if self.open.is_none() {
            self.open = Some(self.start(piece.as_ref())?);
        }
        let Some((out, file)) = &mut self.open else { return Ok(()) };
        piece.map_or(Ok(()), |piece| self.encoding.append(file, piece, out.writer()))?;
        out.writer().flush()
    }

    fn start(&self, first: Option<&TextPiece>) -> io::Result<(Out, TextFile)> {
        let path = &self.export.path;
        let mut out = match self.kept {
            _ if is_written_in_place(path) => {
                Out::InPlace(Storage::unrestricted().store_of(path).put(path)?)
            }
            None => Out::File(Appended::create(path)?),
            // What was written after the checkpoint is about to be written again.
            Some(synced) => {
                let out = Out::File(Appended::resume(path, synced)?);
                return Ok((out, self.encoding.begin(&mut io::sink())?));
            }
        };
        let file = self.encoding.begin_for_good(first, out.writer())?;
        Ok((out, file))
    }

    /// Makes all that is written last.
    pub fn sync(&self) -> Result<Option<Synced>> {
        let Some((Out::File(file), _)) = &self.open else { return Ok(self.kept) };
        file.sync().map(Some).map_err(|error| self.export.explain(error))
    }
}
