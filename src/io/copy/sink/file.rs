//! A text file that grows by a micro-batch at a time.

use std::io::{self, Write};

use super::{Committed, History, Sink, not_ours};
use crate::data::Batch;
use crate::io::copy::Export;
use crate::io::copy::text::{Syntax, TextEncoding, TextFile, TextPiece};
use crate::io::encoding::Encoding;
use crate::storage::disk::appended::{Appended, Synced};
use crate::storage::disk::is_written_in_place;
use crate::storage::{Storage, Upload};
use crate::{Error, Result};

pub(super) struct FileSink {
    export: Export,
    encoding: TextEncoding,
    /// Whether a file that is already there must be left alone.
    spares_old_file: bool,
    /// A new file is not opened until the first micro-batch has gone well, so that a failure leaves
    /// an old one whole.
    out: Option<Out>,
    /// `None` until it has its header.
    text: Option<TextFile>,
    /// The number of columns that it has, if its rows must all have as many.
    width: Option<usize>,
    /// How much of it the last checkpoint covers, and the one that is being taken.
    committed: u64,
    prepared: u64,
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

fn encoding_of(export: &Export) -> Result<TextEncoding> {
    let options = export.exporter.as_text().ok_or_else(|| Error::internal("it is no text"))?;
    Ok(export.text_encoding(options))
}

fn width_of(export: &Export) -> Option<usize> {
    let is_csv = matches!(export.exporter.as_text()?.syntax, Syntax::Csv(_));
    is_csv.then_some(export.fields.len())
}

impl FileSink {
    pub fn new(export: Export, history: Option<History>) -> Result<Self> {
        let mut sink = Self {
            encoding: encoding_of(&export)?,
            export,
            spares_old_file: history.is_some(),
            out: None,
            text: None,
            width: None,
            committed: 0,
            prepared: 0,
        };
        if let Some(history) = history.filter(|_| !is_written_in_place(&sink.export.path)) {
            sink.resume(history).map_err(|error| sink.export.explain(error))?;
            sink.check_width()?;
        }
        Ok(sink)
    }

    /// Cuts off what was written after the checkpoint, which is about to be written again.
    fn resume(&mut self, history: History) -> io::Result<()> {
        let path = &self.export.path;
        let refuse = |error: Error| Err(io::Error::other(error));
        let (synced, width) = match history.committed {
            Some(Committed::File { synced, width }) => (Some(synced), width),
            _ => (None, None),
        };
        let Some(mut file) = Appended::open(path, false)? else {
            return match synced.filter(|_| history.has_more == Some(true)) {
                Some(synced) => refuse(shipped_too_soon(path, synced)),
                None => Ok(()),
            };
        };
        let length = file.length()?;
        let may_have_more = history.has_more != Some(false);
        let kept = match synced {
            _ if length == 0 => 0,
            None if history.has_more == Some(true) => 0,
            None => return refuse(not_ours(path)),
            Some(synced) if file.has(synced)? && (length == synced.length || may_have_more) => {
                synced.length
            }
            Some(synced) => return refuse(changed(path, synced)),
        };
        file.cut_to(kept)?;
        if kept > 0 {
            self.text = Some(self.encoding.begin(&mut io::sink())?);
            self.width = width.or(width_of(&self.export));
        }
        self.out = Some(Out::File(file));
        self.committed = kept;
        Ok(())
    }

    fn check_width(&self) -> Result<()> {
        let Some(width) = self.width.filter(|width| Some(*width) != width_of(&self.export)) else {
            return Ok(());
        };
        let cause = match self.export.fields.get(width..) {
            Some([.., last]) => {
                format!("the rows now have the column `{}`, which it lacks", last.name)
            }
            _ => format!(
                "it has {width} columns, and the rows now have {}",
                self.export.fields.len()
            ),
        };
        let hint = "move it away, and the next run starts a file with all columns; or name those that \
                    it has in the place of `*`. JSON Lines and Parquet take new columns as they come";
        Err(Error::file(&self.export.path, cause).with_hint(hint.to_owned()))
    }

    fn open(&self) -> io::Result<Out> {
        let path = &self.export.path;
        if is_written_in_place(path) {
            return Storage::unrestricted().store_of(path).put(path).map(Out::InPlace);
        }
        let mut file = Appended::open(path, true)?.ok_or(io::ErrorKind::NotFound)?;
        if self.spares_old_file && file.length()? > 0 {
            return Err(io::Error::other(not_ours(path)));
        }
        file.cut_to(0)?;
        Ok(Out::File(file))
    }

    fn write(&mut self, piece: Option<TextPiece>) -> io::Result<()> {
        let Some(out) = &mut self.out else { return Ok(()) };
        let text = match &mut self.text {
            Some(text) => text,
            None => {
                self.width = width_of(&self.export);
                self.text.insert(self.encoding.begin_for_good(piece.as_ref(), out.writer())?)
            }
        };
        piece.map_or(Ok(()), |piece| self.encoding.append(text, piece, out.writer()))?;
        out.writer().flush()
    }

    fn file(&self) -> Option<&Appended> {
        if let Some(Out::File(file)) = &self.out { Some(file) } else { None }
    }
}

impl Sink for FileSink {
    fn append(&mut self, rows: Batch, announce: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let piece = (rows.rows > 0).then(|| self.encoding.encode(&[rows])).transpose()?;
        if piece.is_none() && self.text.is_some() {
            return Ok(());
        }
        if self.out.is_none() {
            self.out = Some(self.open().map_err(|error| self.export.explain(error))?);
        }
        announce()?;
        self.write(piece).map_err(|error| self.export.explain(error))
    }

    fn prepare(&mut self) -> Result<Option<Committed>> {
        let synced = self.file().map(Appended::sync).transpose();
        let synced = synced.map_err(|error| self.export.explain(error))?;
        self.prepared = synced.map_or(0, |synced| synced.length);
        let synced = synced.filter(|synced| synced.length > 0);
        Ok(synced.map(|synced| Committed::File { synced, width: self.width }))
    }

    fn publish(&mut self) -> Result<()> {
        self.committed = self.prepared;
        Ok(())
    }

    fn roll_back(&mut self) -> Result<()> {
        let outcome = match self.out.take() {
            Some(Out::File(file)) if self.committed == 0 && self.text.is_some() => {
                file.remove(&self.export.path)
            }
            Some(Out::File(mut file)) => file.cut_to(self.committed),
            _ => Ok(()),
        };
        outcome.map_err(|error| self.export.explain(error))
    }

    fn release_if_shipped(&mut self) -> Result<bool> {
        let Some(file) = self.file() else { return Ok(false) };
        let is_shipped = || {
            let was_emptied = self.committed > 0 && file.length()? == 0;
            Ok(was_emptied || !file.is_at(&self.export.path)?)
        };
        if !is_shipped().map_err(|error| self.export.explain(error))? {
            return Ok(false);
        }
        file.sync().map_err(|error| self.export.explain(error))?;
        self.out = None;
        self.text = None;
        self.width = None;
        // Whatever takes its place is someone else's.
        self.spares_old_file = true;
        Ok(true)
    }

    fn retype(&mut self, export: Export) -> Result<()> {
        self.encoding = encoding_of(&export)?;
        self.export = export;
        self.check_width()
    }
}

fn changed(path: &str, synced: Synced) -> Error {
    let cause = format!(
        "it no longer starts with the {} bytes that its checkpoint covers, or has more that sipql did \
         not write",
        synced.length
    );
    Error::file(path, cause).with_hint("move it away, and the next run starts a new one".to_owned())
}

fn shipped_too_soon(path: &str, synced: Synced) -> Error {
    let cause =
        "it was moved away after a run that was cut short, so its last rows would be written twice";
    let hint = format!(
        "put it back; or keep only the first {} bytes of it, and make an empty file in its place",
        synced.length
    );
    Error::file(path, cause).with_hint(hint)
}
