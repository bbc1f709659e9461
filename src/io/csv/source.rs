//! A CSV file or pipe as a table: its columns as far as they are known, and its scan.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{ArrayRef, UInt32Array};

use super::chunk::{Chunk, Fault, Text, count_lines};
use super::convert::{Converter, Misfit};
use super::file::{CsvFile, read_text};
use super::options::Options;
use super::schema::Schema;
use super::sniff::{Layout, sniff};
use super::stream::{CsvStream, stream_error};
use crate::data::{Batch, Field, concat_arrays};
use crate::functions::Environment;
use crate::io::{Input, Pipe};
use crate::pipeline::{Pipeline, Run, Source, source_of};
use crate::plan::{ScanRequest, Setting, TableSource};
use crate::{Error, Result};

/// Types are first guessed from this much of a file. A file that is no longer is read whole.
const HEAD_BYTES: usize = 1 << 16;

/// A pipe cannot be read again, so its guess rests on much more.
const PIPE_HEAD_BYTES: usize = 4 << 20;

/// The further samples of a file: how many, evenly spaced, and how long.
const WINDOWS: u64 = 8;
const WINDOW_BYTES: u64 = 1 << 14;

/// A chunk and its index should fit in a core's second-level cache together, and a chunk of very
/// wide rows should still have enough of them to make a batch.
const CHUNK_BYTES: usize = 1 << 18;
const LARGEST_CHUNK_BYTES: usize = 4 << 20;
const LEAST_CHUNK_ROWS: usize = 256;

enum Origin {
    File(CsvFile),
    Pipe { pipe: Arc<Pipe>, layout: Layout, lines_before: usize },
}

/// What stays the same when the types are settled.
struct Shared {
    path: String,
    origin: Origin,
    options: Options,
    environment: Environment,
    /// The head, whose records are sure, and then the windows, whose starts were guessed.
    samples: Vec<Chunk>,
    bytes_per_row: f64,
    estimated_rows: f64,
}

pub(crate) struct CsvSource {
    shared: Arc<Shared>,
    schema: Schema,
}

/// Reads more of the input until its layout can be told.
fn sniff_head(input: &Input, path: &str, options: &Options) -> Result<(Text, Layout)> {
    let is_tsv = path.to_ascii_lowercase().ends_with(".tsv");
    let mut wanted = if matches!(input, Input::Pipe(_)) { PIPE_HEAD_BYTES } else { HEAD_BYTES };
    loop {
        let head = match input {
            Input::File { file, length } => {
                read_text(file, path, 0..(*length).min(wanted as u64), *length)?
            }
            Input::Pipe(pipe) => pipe
                .peek(wanted)
                .map(|bytes| (bytes.len(), bytes))
                .map(|(n, bytes)| Text::new(bytes, 0, n, n < wanted))?,
        };
        match sniff(&head, options, is_tsv).map_err(|fault| stream_error(path, &head, 0, fault))? {
            Some(layout) => return Ok((head, layout)),
            None if head.is_last || wanted > 2 * options.max_record_bytes => {
                return Err(
                    Fault::too_long(0, options.max_record_bytes).at_line(path, options.skip + 1)
                );
            }
            None => wanted *= 4,
        }
    }
}

/// Records from across the file. A window that is not plainly well-formed is left out.
fn windows(file: &CsvFile, head_end: u64) -> Vec<Chunk> {
    let spacing = file.length.saturating_sub(head_end) / WINDOWS;
    let window = |number: u64| {
        let end = file.length - number * spacing;
        let (_, text) = file.read_around(end - WINDOW_BYTES.min(spacing)..end).ok()?;
        Chunk::parse_quickly(text, file.dialect)
    };
    (0..WINDOWS).rev().filter(|_| spacing > 0).filter_map(window).collect()
}

impl CsvSource {
    pub fn open(
        input: Input,
        path: &str,
        options: &[Setting],
        environment: Environment,
    ) -> Result<Self> {
        let options = Options::new(options)?;
        let (text, layout) = sniff_head(&input, path, &options)?;
        let (dialect, data_start, is_whole) = (layout.dialect, layout.data_start, text.is_last);
        let head = Chunk::parse(text.from(data_start), dialect)
            .map_err(|fault| stream_error(path, &text, 0, fault))?;
        let (header, head_end, mut samples) = (layout.header.clone(), head.end as u64, vec![head]);
        let origin = match input {
            Input::File { file, length } => {
                let file = CsvFile {
                    file,
                    path: path.to_owned(),
                    length,
                    data_start: length.min(data_start as u64),
                    dialect,
                };
                samples.extend(windows(&file, head_end));
                Origin::File(file)
            }
            Input::Pipe(pipe) => {
                Origin::Pipe { pipe, layout, lines_before: count_lines(&text.buffer[..data_start]) }
            }
        };
        let is_final = is_whole || matches!(origin, Origin::Pipe { .. });
        let schema = Schema::guess(header, &samples, &options, is_final)
            .map_err(|error| error.in_file(path))?;
        let (bytes, rows) = samples.iter().fold((0, 0), |(b, r), chunk| {
            (b + chunk.end - chunk.text.range.start, r + chunk.rows())
        });
        let bytes_per_row = bytes.max(1) as f64 / rows.max(1) as f64;
        let estimated_rows = match &origin {
            Origin::File(file) => (file.length - file.data_start) as f64 / bytes_per_row,
            Origin::Pipe { .. } if is_whole => rows as f64,
            Origin::Pipe { .. } => Pipe::ESTIMATED_ROWS,
        };
        let shared = Shared {
            path: path.to_owned(),
            origin,
            options,
            environment,
            samples,
            bytes_per_row,
            estimated_rows,
        };
        Ok(Self { shared: Arc::new(shared), schema })
    }

    fn chunk_bytes(&self, batch_rows: usize) -> usize {
        let bytes_of = |rows: usize| (self.shared.bytes_per_row * rows as f64) as usize;
        CHUNK_BYTES
            .clamp(bytes_of(LEAST_CHUNK_ROWS).min(LARGEST_CHUNK_BYTES), LARGEST_CHUNK_BYTES)
            .min(bytes_of(batch_rows))
            .max(1)
    }

    /// Whether a scan uses a column whose sample gave no clear type.
    pub fn uses_a_doubtful_column(&self) -> bool {
        self.schema.uses_a_doubtful_column()
    }

    /// Whether a scan uses a column whose type a later row might change.
    pub fn uses_a_guess(&self) -> bool {
        !self.schema.guessed_columns(false).is_empty()
    }

    /// Reads the whole file to learn the true types of the guessed columns: those that scans use,
    /// or `all`. Gives a new source if any differs from its guess.
    pub fn settle(&self, all: bool, run: &Run) -> Result<Option<Self>> {
        let (Origin::File(file), columns) = (&self.shared.origin, self.schema.guessed_columns(all))
        else {
            return Ok(None);
        };
        if columns.is_empty() {
            return Ok(None);
        }
        let observe = |evidence: &mut Vec<super::infer::Evidence>, _, ticket| {
            if let Some((chunk, _)) = file.read(ticket)? {
                evidence.iter_mut().zip(&columns).for_each(|(seen, &column)| {
                    seen.observe(&chunk, column, &self.shared.options.null_texts)
                });
            }
            Ok(())
        };
        let start = || Ok(vec![Default::default(); columns.len()]);
        let by_worker =
            run.for_each_piece(file.tickets(self.chunk_bytes(usize::MAX)), start, observe)?;
        Ok(self
            .schema
            .settled(&columns, by_worker)
            .map(|schema| Self { shared: self.shared.clone(), schema }))
    }

    fn convert(
        &self,
        converter: &Converter,
        column: usize,
        selection: Option<&UInt32Array>,
    ) -> Result<ArrayRef, Misfit> {
        let ty = &self.schema.fields[column].ty;
        match self.schema.is_declared(column) {
            true => converter.declared(column, ty, selection, &self.shared.environment),
            false => converter.inferred(column, ty, selection),
        }
    }

    /// `locate` turns a fault in the chunk into an error with a line.
    fn batch(
        &self,
        chunk: &Chunk,
        request: &ScanRequest,
        locate: impl Fn(Fault) -> Error,
    ) -> Result<Option<Batch>> {
        if chunk.rows() == 0 {
            return Ok(None);
        }
        let converter = Converter::new(chunk, &self.shared.options.null_texts);
        request.assemble(chunk.rows(), |column, selection| {
            self.convert(&converter, column, selection)
                .map_err(|Misfit(row)| locate(self.schema.misfit(chunk, column, row)))
        })
    }

    fn partitions(self: Arc<Self>, request: Arc<ScanRequest>, run: &Run) -> Result<Source<Batch>> {
        let (shared, chunk_bytes) = (self.shared.clone(), self.chunk_bytes(request.batch_rows));
        match &shared.origin {
            Origin::File(file) => {
                let tickets = file.tickets(chunk_bytes);
                let unread = AtomicUsize::new(tickets.len());
                Ok(source_of(tickets, move |ticket| {
                    let Origin::File(file) = &self.shared.origin else { return Ok(None) };
                    let read = file.read(ticket)?.map(|(chunk, origin)| {
                        self.batch(&chunk, &request, |fault| file.error(origin, fault))
                    });
                    let batch = read.transpose()?.flatten();
                    if unread.fetch_sub(1, Ordering::Relaxed) == 1 {
                        self.schema.confirm(&request.columns);
                    }
                    Ok(batch.map(Ok))
                }))
            }
            Origin::Pipe { pipe, layout, lines_before } => {
                let mut input = pipe.take(run)?;
                std::io::copy(
                    &mut input.by_ref().take(layout.data_start as u64),
                    &mut std::io::sink(),
                )
                .map_err(|e| Error::file(&shared.path, e))?;
                Ok(source_of(
                    CsvStream::new(input, &shared.path, layout.dialect, chunk_bytes, *lines_before),
                    move |read| {
                        let (chunk, lines_before) = read?;
                        let locate = |fault| {
                            stream_error(&self.shared.path, &chunk.text, lines_before, fault)
                        };
                        Ok(self.batch(&chunk, &request, locate)?.map(Ok))
                    },
                ))
            }
        }
    }
}

impl TableSource for CsvSource {
    fn fields(&self) -> &[Field] {
        &self.schema.fields
    }

    fn estimated_rows(&self) -> f64 {
        self.shared.estimated_rows
    }

    fn sample(&self, column: usize) -> Option<ArrayRef> {
        let convert = |chunk| {
            self.convert(&Converter::new(chunk, &self.shared.options.null_texts), column, None).ok()
        };
        let pieces: Vec<ArrayRef> =
            self.shared.samples.iter().map(convert).collect::<Option<_>>()?;
        concat_arrays(&pieces, &self.schema.fields[column].ty).ok()
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        self.schema.note_use(&request.columns);
        let request = Arc::new(request);
        Pipeline::new(move |run| self.clone().partitions(request.clone(), run))
    }
}
