//! A CSV file or pipe as a table: its columns as far as they are known, and its scan.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{ArrayRef, UInt32Array};

use super::chunk::{Chunk, Fault, Text, count_lines};
use super::convert::{Converter, Misfit};
use super::file::CsvFile;
use super::infer::Evidence;
use super::options::Options;
use super::schema::Schema;
use super::sniff::{Layout, sniff};
use super::stream::{CsvStream, stream_error};
use crate::data::{Batch, Field, concat_arrays};
use crate::functions::Environment;
use crate::io::open::format_extension;
use crate::io::{FileSource, Input, Pipe};
use crate::pipeline::{Partition, Pipeline, Run, Source, source_of};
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
    /// A pipe, an archive or another encoding: the input can be read only in order.
    Stream {
        layout: Layout,
        lines_before: usize,
    },
}

/// What stays the same when the types are settled.
struct Shared {
    input: Input,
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
fn sniff_head(input: &Input, options: &Options) -> Result<(Text, Layout)> {
    let (path, is_tsv) = (&input.path, format_extension(&input.path) == "tsv");
    let mut wanted = if input.is_repeatable() { HEAD_BYTES } else { PIPE_HEAD_BYTES };
    loop {
        let bytes = input.peek(wanted)?;
        let length = bytes.len();
        let head = Text::new(bytes, 0, length, length < wanted);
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
    pub fn open(input: Input, options: &[Setting], environment: Environment) -> Result<Self> {
        let (path, options) = (input.path.as_str(), Options::new(options)?);
        let (text, layout) = sniff_head(&input, &options)?;
        let (dialect, data_start, is_whole) = (layout.dialect, layout.data_start, text.is_last);
        let head = Chunk::parse(text.from(data_start), dialect)
            .map_err(|fault| stream_error(path, &text, 0, fault))?;
        let (header, head_end, mut samples) = (layout.header.clone(), head.end as u64, vec![head]);
        let origin = match input.as_file() {
            Some((file, length)) => {
                let file = CsvFile {
                    file: file.clone(),
                    path: path.to_owned(),
                    length,
                    data_start: length.min(data_start as u64),
                    dialect,
                };
                samples.extend(windows(&file, head_end));
                Origin::File(file)
            }
            None => {
                Origin::Stream { layout, lines_before: count_lines(&text.buffer[..data_start]) }
            }
        };
        let is_final = is_whole || !input.is_repeatable();
        let schema = Schema::guess(header, &samples, &options, is_final)
            .map_err(|error| error.in_file(path))?;
        let (bytes, rows) = samples.iter().fold((0, 0), |(b, r), chunk| {
            (b + chunk.end - chunk.text.range.start, r + chunk.rows())
        });
        let bytes_per_row = bytes.max(1) as f64 / rows.max(1) as f64;
        let estimated_rows = match input.estimated_bytes() {
            _ if is_whole => rows as f64,
            Some(bytes) => bytes as f64 / bytes_per_row,
            None => Pipe::ESTIMATED_ROWS,
        };
        let shared = Shared {
            input: input.clone(),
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

    fn convert(
        &self,
        converter: &Converter,
        column: usize,
        selection: Option<&UInt32Array>,
    ) -> Result<ArrayRef, Misfit> {
        self.schema.convert(converter, column, selection, &self.shared.environment)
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

    /// A partition for each chunk, of what `work` makes of it. `work` is also given the way to turn
    /// a fault in the chunk into an error with a line.
    fn chunks<T: 'static>(
        &self,
        chunk_bytes: usize,
        run: &Run,
        work: impl Fn(Option<&Chunk>, &dyn Fn(Fault) -> Error) -> Result<Option<T>>
        + Send
        + Sync
        + 'static,
    ) -> Result<Source<T>> {
        let shared = self.shared.clone();
        match &self.shared.origin {
            Origin::File(file) => Ok(source_of(file.tickets(chunk_bytes), move |ticket| {
                let Origin::File(file) = &shared.origin else { return Ok(None) };
                let (chunk, origin) = file.read(ticket)?.unzip();
                Ok(work(chunk.as_ref(), &|fault| file.error(origin.unwrap_or_default(), fault))?
                    .map(Ok))
            })),
            Origin::Stream { layout, lines_before } => {
                let (mut input, path) = (shared.input.reader(run)?, &self.shared.input.path);
                std::io::copy(
                    &mut input.by_ref().take(layout.data_start as u64),
                    &mut std::io::sink(),
                )
                .map_err(|e| Error::file(path, e))?;
                Ok(source_of(
                    CsvStream::new(input, path, layout.dialect, chunk_bytes, *lines_before),
                    move |read| {
                        let (chunk, lines_before) = read?;
                        Ok(work(Some(&chunk), &|fault| {
                            stream_error(&shared.input.path, &chunk.text, lines_before, fault)
                        })?
                        .map(Ok))
                    },
                ))
            }
        }
    }

    fn partitions(self: Arc<Self>, request: Arc<ScanRequest>, run: &Run) -> Result<Source<Batch>> {
        let (source, chunk_bytes) = (self.clone(), self.chunk_bytes(request.batch_rows));
        // A scan of a file that reaches its end has checked every row, so no other pass need.
        let unread = AtomicUsize::new(match &self.shared.origin {
            Origin::File(file) => file.tickets(chunk_bytes).len(),
            Origin::Stream { .. } => usize::MAX,
        });
        self.chunks(chunk_bytes, run, move |chunk, locate| {
            let batch = chunk.map_or(Ok(None), |chunk| source.batch(chunk, &request, locate))?;
            if unread.fetch_sub(1, Ordering::Relaxed) == 1 {
                source.schema.confirm(&request.columns);
            }
            Ok(batch)
        })
    }
}

impl FileSource for CsvSource {
    fn uses_a_guess(&self) -> bool {
        !self.schema.guessed_columns(false).is_empty()
    }

    fn uses_a_doubtful_column(&self) -> bool {
        self.schema.uses_a_doubtful_column()
    }

    fn settle(&self, all: bool, run: &Run) -> Result<Option<Arc<dyn FileSource>>> {
        let columns = self.schema.guessed_columns(all);
        if columns.is_empty() {
            return Ok(None);
        }
        let (shared, observed) = (self.shared.clone(), columns.clone());
        let by_chunk = self.chunks(self.chunk_bytes(usize::MAX), run, move |chunk, _| {
            Ok(chunk.map(|chunk| {
                observed
                    .iter()
                    .map(|&column| Evidence::of_column(chunk, column, &shared.options))
                    .collect::<Vec<_>>()
            }))
        })?;
        let gather = |seen: &mut Vec<Evidence>, _, partition: Partition<Vec<Evidence>>| {
            partition().try_for_each(|more| {
                more.map(|more| seen.iter_mut().zip(more).for_each(|(seen, more)| *seen |= more))
            })
        };
        let by_worker =
            run.for_each_piece(by_chunk, || Ok(vec![Evidence::default(); columns.len()]), gather)?;
        Ok(self
            .schema
            .settled(&columns, by_worker)
            .map(|schema| Arc::new(Self { shared: self.shared.clone(), schema }) as _))
    }

    fn is_untyped(&self, column: usize) -> bool {
        self.schema.is_untyped(column)
    }

    fn with_text(&self, columns: &[usize]) -> Option<Arc<dyn FileSource>> {
        Some(Arc::new(Self { shared: self.shared.clone(), schema: self.schema.with_text(columns) }))
    }

    fn notes(&self) -> Vec<String> {
        self.schema
            .notes()
            .into_iter()
            .map(|note| format!("{}: {note}", self.shared.input.path))
            .collect()
    }

    fn decisions(&self) -> Vec<(&'static str, String)> {
        let compression = self.shared.input.codec().map_or("none", |codec| codec.name());
        vec![("format", "csv".to_owned()), ("compression", compression.to_owned())]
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
