//! The file of a continuous COPY, which grows by a micro-batch at a time.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use super::Export;
use super::options::Output;
use super::text::{Syntax, TextEncoding, TextFile, TextPiece};
use crate::data::Batch;
use crate::io::encoding::Encoding;
use crate::storage::positioned::mark_before;
use crate::storage::target::{Target, folder_of, is_written_in_place, sync_folder};
use crate::{Error, Result};

/// How long a file was, and the checksum of its last bytes.
pub(crate) type Written = (u64, u32);

pub(crate) struct AppendedFile {
    export: Export,
    encoding: TextEncoding,
    /// How much of it a checkpoint covers.
    kept: Option<Written>,
    /// `None` until the first micro-batch has gone well, so that a failure leaves an old file
    /// whole.
    open: Option<(Out, TextFile)>,
}

enum Out {
    File(File),
    InPlace(Target),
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
    pub fn appended(self, kept: Option<Written>) -> Result<AppendedFile> {
        let refused = match &self.output {
            _ if self.partitioning.is_some() => "PARTITION_BY",
            Output::Text(options) if !matches!(options.syntax, Syntax::Json { is_array: true }) => {
                let encoding = TextEncoding::new(&self.fields, &self.environment, options)
                    .proofread(&self.fields, options, &self.extension);
                return Ok(AppendedFile { export: self, encoding, kept, open: None });
            }
            Output::Text(_) => "a JSON array",
            Output::Arrow { .. } => "Arrow",
            Output::Parquet { .. } => "Parquet",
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
            _ if is_written_in_place(path) => Out::InPlace(Target::open(path)?),
            None => Out::File(
                File::options()
                    .read(true)
                    .write(true)
                    .create(true)
                    .truncate(true)
                    .open(path)
                    .inspect(|_| sync_folder(folder_of(path.as_ref())))?,
            ),
            Some((length, mark)) => {
                let mut file = File::options().read(true).write(true).open(path)?;
                if mark_before(&file, length)? != Some(mark) {
                    return Err(io::Error::other(format!(
                        "it no longer starts with the {length} bytes that its checkpoint covers"
                    )));
                }
                // What was written after the checkpoint is about to be written again.
                file.set_len(length)?;
                file.seek(SeekFrom::End(0))?;
                return Ok((Out::File(file), self.encoding.begin(&mut io::sink())?));
            }
        };
        let file = self.encoding.begin_for_good(first, out.writer())?;
        Ok((out, file))
    }

    /// Makes all that is written last.
    pub fn sync(&self) -> Result<Option<Written>> {
        let Some((Out::File(file), _)) = &self.open else { return Ok(self.kept) };
        let written = || {
            let length = file.sync_data().and_then(|()| file.metadata())?.len();
            let mark = mark_before(file, length)?.unwrap_or_default();
            // On some systems, reading moves the position.
            (&mut &*file).seek(SeekFrom::End(0)).map(|_| Some((length, mark)))
        };
        written().map_err(|error| self.export.explain(error))
    }
}
