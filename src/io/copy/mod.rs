//! `COPY … TO`: writes the rows of a query to a file, or to a folder of partitions.
//!
//! `pieces` cuts the rows into pieces, the workers encode and compress those, and one thread
//! appends them in order. Memory grows with the number of workers, not with the rows. Nothing at
//! the path changes until everything is written: see `target` for a file and `folder` for a folder.
//!
//! The `options` choose an encoding, such as `text`, and rows reach it in `pieces`. `partitions`
//! sorts them into a `folder`, a cluster's tasks write `parts` of one, and a continuous query's
//! file is `appended` to.

mod appended;
mod options;
mod partitions;
mod parts;
mod pieces;
mod text;

use std::io::{self, Write};
use std::sync::Arc;

pub(crate) use self::appended::AppendedFile;
pub(crate) use self::options::Export;
use self::options::Output;
use self::partitions::PartitionFiles;
use self::pieces::PieceSize;
use self::text::TextEncoding;
use super::arrow::pieces::IpcEncoding;
use super::encoding::Encoding;
use super::parquet::writer::ParquetEncoding;
use crate::data::Batch;
use crate::pipeline::{Pipeline, Run};
use crate::plan::STDOUT;
use crate::storage::Storage;
use crate::storage::disk::staged_folder::StagedFolder;
use crate::{Error, Result};

impl Export {
    /// Whether a failed [`write`](Self::write) leaves no trace, so that it can be tried again.
    pub fn can_start_over(&self) -> bool {
        self.partitioning.is_some() || !crate::storage::disk::is_written_in_place(&self.path)
    }

    /// Writes `rows`, in pieces that are smaller than usual if `memory_limit` is low.
    pub fn write(&self, rows: Pipeline<Batch>, run: &Run, memory_limit: usize) -> Result<()> {
        // Each worker may hold a piece as rows and as bytes, and have two more waiting.
        let most_bytes = memory_limit / (4 * run.threads);
        let job = Job { export: self, rows, run, most_bytes };
        let fields = &self.fields;
        let environment = &self.environment;
        let outcome = match &self.output {
            Output::Text(options) => {
                let size = options.compression.map(|_| PieceSize::COMPRESSED_TEXT);
                job.write(
                    TextEncoding::new(fields, environment, options).proofread(
                        fields,
                        options,
                        &self.extension,
                    ),
                    size,
                )
            }
            Output::Arrow { is_stream, compression } => {
                let is_stream = *is_stream || !self.can_start_over();
                let encoding = IpcEncoding::new(
                    fields,
                    &self.unsettled,
                    environment,
                    is_stream,
                    *compression,
                )?;
                job.write(encoding, Some(PieceSize::RECORD_BATCH))
            }
            Output::Parquet { compression, row_group_rows } => {
                let size = row_group_rows.map_or(PieceSize::ROW_GROUP, PieceSize::of_rows);
                job.write(ParquetEncoding::new(fields, &self.unsettled, *compression)?, Some(size))
            }
        };
        match outcome {
            // Whoever read the rows has seen enough, as `head` does.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe && self.path == STDOUT => {
                Ok(())
            }
            other => other.map_err(|error| self.explain(error)),
        }
    }

    fn explain(&self, error: io::Error) -> Error {
        error.downcast().unwrap_or_else(|error| {
            Error::file(&self.path, format_args!("cannot be written: {error}"))
        })
    }
}

/// One try at an export. An error of the query travels inside an [`io::Error`].
struct Job<'a> {
    export: &'a Export,
    rows: Pipeline<Batch>,
    run: &'a Run,
    most_bytes: usize,
}

impl Job<'_> {
    /// With no `size`, each batch is encoded by the worker that made it.
    fn write<E: Encoding>(self, encoding: E, size: Option<PieceSize>) -> io::Result<()> {
        let Self { export, rows, run, most_bytes } = self;
        let encoding = Arc::new(encoding);
        let encoder = encoding.clone();
        let Some(partitioning) = &export.partitioning else {
            let pieces = match size {
                Some(size) => pieces::gather(&rows, size.within(most_bytes)),
                None => rows.filter(|batch| batch.rows > 0).map(|batch| vec![batch]),
            };
            let pieces = pieces.step(move |rows| encoder.encode(&rows).map(Some));
            return write_file(&*encoding, pieces, &export.path, run);
        };
        let folder = StagedFolder::create(&export.path, export.existing)?;
        let piece_rows = size.unwrap_or(PieceSize::RECORD_BATCH).rows;
        let pieces = partitioning
            .split(&rows, piece_rows, most_bytes)
            .step(move |part| Ok(Some((encoder.encode(&[part.rows()?])?, part.folder))));
        let mut files = PartitionFiles::new(&*encoding, &folder, &export.extension);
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
    path: &str,
    run: &Run,
) -> io::Result<()> {
    let mut target = Storage::unrestricted().store_of(path).put(path)?;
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
