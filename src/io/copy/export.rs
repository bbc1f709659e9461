//! Writes the rows of a query where a COPY says.
//!
//! The rows are cut into pieces, the workers encode and compress those, and one thread appends them
//! in order. Memory grows with the number of workers, not with the rows. Nothing at the path
//! changes until everything is written.

use std::io::{self, Write};
use std::sync::Arc;

use super::partitions::{PartitionFiles, Partitioning};
use super::pieces::{self, PieceSize};
use super::text::{TextEncoding, TextOptions};
use crate::data::{Batch, Field};
use crate::functions::Environment;
use crate::io::encoding::Encoding;
use crate::io::registry::NamedLayout;
use crate::pipeline::{Pipeline, Run};
use crate::plan::{STDOUT, UnsettledNames};
use crate::storage::disk::is_written_in_place;
use crate::storage::disk::staged_folder::Existing;
use crate::storage::{NewFolder, Storage};
use crate::{Error, Result};

/// Where and how `COPY … TO` writes.
#[derive(Clone)]
pub(crate) struct Export {
    pub path: String,
    pub(super) storage: Storage,
    /// The columns that the files hold.
    pub(in crate::io) fields: Vec<Field>,
    pub(in crate::io) unsettled: UnsettledNames,
    pub(in crate::io) environment: Environment,
    pub(super) exporter: Arc<dyn Exporter>,
    pub(super) partitioning: Option<Partitioning>,
    /// For a folder: what to do if it holds something, and the extension of its files.
    pub(super) existing: Existing,
    pub(super) extension: String,
}

/// A format with the options that a COPY gave it.
pub(in crate::io) trait Exporter: Send + Sync {
    /// Calls [`Job::write`] with the format's encoding.
    fn write(&self, job: Job) -> io::Result<()>;

    fn as_text(&self) -> Option<&TextOptions> {
        None
    }
}

impl Exporter for TextOptions {
    fn write(&self, job: Job) -> io::Result<()> {
        let encoding = job.export.text_encoding(self);
        job.write(encoding, self.compression_suffix().map(|_| PieceSize::COMPRESSED_TEXT))
    }

    fn as_text(&self) -> Option<&TextOptions> {
        Some(self)
    }
}

impl Export {
    /// Has it write with the credentials and the limits of `storage`.
    pub fn through(self, storage: &Storage) -> Self {
        Self { storage: storage.clone(), ..self }
    }

    /// Has a format that states types also state that these columns are `unsettled`.
    pub fn marking(self, unsettled: UnsettledNames) -> Self {
        Self { unsettled, ..self }
    }

    pub(super) fn text_encoding(&self, options: &TextOptions) -> TextEncoding {
        TextEncoding::new(&self.fields, &self.environment, options, &self.extension)
    }

    /// Whether a failed [`write`](Self::write) leaves no trace, so that it can be tried again.
    pub fn can_start_over(&self) -> bool {
        self.partitioning.is_some() || !is_written_in_place(&self.path)
    }

    /// Writes `rows`, in pieces that are smaller than usual if `memory_limit` is low.
    pub fn write(&self, rows: Pipeline<Batch>, run: &Run, memory_limit: usize) -> Result<()> {
        // Each worker may hold a piece as rows and as bytes, and have two more waiting.
        let most_bytes = memory_limit / (4 * run.threads);
        let job = Job { export: self, rows, run, most_bytes };
        match self.exporter.write(job) {
            // Whoever read the rows has seen enough, as `head` does.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe && self.path == STDOUT => {
                Ok(())
            }
            other => other.map_err(|error| self.explain(error)),
        }
    }

    pub(super) fn new_folder(&self) -> io::Result<NewFolder<'_>> {
        NewFolder::create(&self.storage, &self.path, self.existing, is_named_as_data)
    }

    pub(super) fn explain(&self, error: io::Error) -> Error {
        error.downcast().unwrap_or_else(|error| {
            Error::file(&self.path, format_args!("cannot be written: {error}"))
        })
    }
}

/// Every writer of partitions numbers its files. Text under another name, such as `config.json` or
/// `README.md`, is more likely a person's.
fn is_named_as_data(name: &str) -> bool {
    let is_numbered = name.contains(|c: char| c.is_ascii_digit());
    NamedLayout::written_as(name).is_some_and(|layout| match layout.format.name {
        _ if layout.name == "md" => false,
        "parquet" | "arrow" => true,
        _ => is_numbered,
    })
}

/// One try at an export. An error of the query travels inside an [`io::Error`].
pub(in crate::io) struct Job<'a> {
    pub export: &'a Export,
    rows: Pipeline<Batch>,
    pub run: &'a Run,
    most_bytes: usize,
}

impl Job<'_> {
    /// With no `size`, each batch is encoded by the worker that made it.
    pub fn write<E: Encoding>(self, encoding: E, size: Option<PieceSize>) -> io::Result<()> {
        let Self { export, rows, run, most_bytes } = self;
        let encoding = Arc::new(encoding);
        let encoder = encoding.clone();
        let Some(partitioning) = &export.partitioning else {
            let pieces = match size {
                Some(size) => pieces::gather(&rows, size.within(most_bytes)),
                None => rows.filter(|batch| batch.rows > 0).map(|batch| vec![batch]),
            };
            let pieces = pieces.step(move |rows| encoder.encode(&rows).map(Some));
            return write_file(&*encoding, pieces, export, run);
        };
        let folder = export.new_folder()?;
        let piece_rows = size.unwrap_or(PieceSize::RECORD_BATCH).rows;
        let pieces = partitioning
            .split(&rows, piece_rows, most_bytes)
            .step(move |part| Ok(Some((encoder.encode(&[part.rows()?])?, part.folder))));
        let mut files = PartitionFiles::new(&*encoding, &folder.staged, &export.extension);
        for piece in pieces.into_iter_in(run) {
            let (piece, subfolder) = piece.map_err(io::Error::other)?;
            files.append(subfolder, piece)?;
        }
        let written = files.finish()?;
        folder.publish(&written, run)
    }
}

fn write_file<E: Encoding>(
    encoding: &E,
    pieces: Pipeline<E::Piece>,
    export: &Export,
    run: &Run,
) -> io::Result<()> {
    let mut target = export.storage.store_of(&export.path).put(&export.path)?;
    let mut pieces = pieces.into_iter_in(run).map(|piece| piece.map_err(io::Error::other));
    // A query that fails at once leaves not even a header in a pipe.
    let first = pieces.next().transpose()?;
    let mut file = match target.is_in_place() {
        true => encoding.begin_for_good(first.as_ref(), &mut target)?,
        false => encoding.begin(&mut target)?,
    };
    for piece in first.map(Ok).into_iter().chain(pieces) {
        encoding.append(&mut file, piece?, &mut target)?;
        target.flush()?;
    }
    let new_start = encoding.new_start(&file)?;
    encoding.end(file, &mut target)?;
    if let Some(start) = new_start.filter(|_| !target.is_in_place()) {
        target.replace_start(start.old_length, &start.bytes)?;
    }
    target.publish(run)
}
