//! A CSV file or pipe as a table: its columns as far as they are known, and its scan.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use datafusion_common::stats::Precision;

use super::infer::{Evidence, Schema};
use super::input::{CsvInput, Pass, Piece, Usage};
use super::options::Options;
use super::recalled::summary_of;
use super::rows::Kind;
use super::scan::{Chunk, Converter, Event, Misfit};
use crate::data::wire::pack;
use crate::data::{Batch, Field, concat_arrays};
use crate::functions::Environment;
use crate::io::cache::{CachedFile, CachedScan, Filler, Parsing, Served, block_bytes};
use crate::io::{
    Certainty, FileSource, GuessedTypes, InferredColumns, Part, ReadContext, Reader, Settled,
    Splittable, Survey, UsedColumns,
};
use crate::pipeline::{Partition, Pipeline, Run, Source};
use crate::plan::{ScanRequest, Setting, TableSource, Unsettled};
use crate::storage::{Input, Pipe, checksum};
use crate::{Error, Result};

/// A chunk and its index should fit in a core's second-level cache together, and a chunk of very
/// wide rows should still have enough of them to make a batch.
const CHUNK_BYTES: usize = 1 << 18;
const LARGEST_CHUNK_BYTES: usize = 4 << 20;
const LEAST_CHUNK_ROWS: usize = 256;

/// Converting tells only the first misfit, so the rest are sought among this many rows at a time.
const MISFIT_SEARCH_ROWS: usize = 32;

/// What stays the same when the types are settled.
struct Opened {
    /// That of the file, which may have been made into CSV.
    format: Reader,
    input: Arc<CsvInput>,
    environment: Environment,
    /// The head, whose records are sure, and then the windows, whose starts were guessed.
    samples: Vec<Chunk>,
    bytes_per_row: f64,
    estimated_rows: f64,
    cached: Option<CachedFile>,
}

#[derive(Clone)]
pub(in crate::io) struct CsvSource {
    opened: Arc<Opened>,
    pub(super) schema: Arc<Schema>,
    /// If set, a pass reads only this much of the file.
    part: Option<Part>,
}

/// What a survey has found in some chunks.
#[derive(Clone)]
struct Seen {
    evidence: Vec<Evidence>,
    end: u64,
}

impl Seen {
    fn add(&mut self, more: Self) {
        self.evidence.iter_mut().zip(more.evidence).for_each(|(seen, more)| seen.merge(&more));
        self.end = self.end.max(more.end);
    }
}

/// Under `ignore_errors`, leaves out each row that does not fit a declared type, used or not.
pub(super) fn without_misfits(
    chunk: Chunk,
    schema: &Schema,
    options: &Options,
    environment: &Environment,
) -> Chunk {
    if !options.leniency.skips_bad_rows {
        return chunk;
    }
    without_bad_rows(chunk, |chunk| first_declared_misfit(chunk, schema, environment))
}

pub(super) fn first_declared_misfit(
    chunk: &Chunk,
    schema: &Schema,
    environment: &Environment,
) -> Option<usize> {
    let converter = Converter::new(chunk);
    let declared = (0..schema.fields.len()).filter(|&column| schema.is_declared(column));
    let misfits =
        declared.filter_map(|column| schema.convert(&converter, column, None, environment).err());
    misfits.map(|Misfit(row)| row).min()
}

/// Leaves out every row that `first_misfit` would find in some part of `chunk`.
pub(super) fn without_bad_rows(
    chunk: Chunk,
    first_misfit: impl Fn(&Chunk) -> Option<usize>,
) -> Chunk {
    let bad = bad_rows(&chunk, first_misfit);
    chunk.without(&bad, Event::BadRow)
}

/// The rows that `first_misfit` would find in some part of `chunk`, in order.
pub(super) fn bad_rows(
    chunk: &Chunk,
    first_misfit: impl Fn(&Chunk) -> Option<usize>,
) -> Vec<usize> {
    let mut bad = Vec::new();
    let mut start = first_misfit(chunk).unwrap_or(chunk.rows());
    while start < chunk.rows() {
        let end = chunk.rows().min(start + MISFIT_SEARCH_ROWS);
        let misfit = first_misfit(&chunk.select(start..end)).map(|row| start + row);
        bad.extend(misfit);
        start = misfit.map_or(end, |row| row + 1);
    }
    bad
}

impl CsvSource {
    pub fn open(input: Input, given: &[Setting], context: ReadContext) -> Result<Self> {
        Self::open_as(&super::FORMAT, input, given, None, context)
    }

    /// For a file in `format`, which has been made into this `input`, perhaps with a `note`.
    pub fn open_as(
        format: Reader,
        input: Input,
        given: &[Setting],
        note: Option<String>,
        context: ReadContext,
    ) -> Result<Self> {
        let ReadContext { environment, run, .. } = context;
        let options = Options { is_in_a_set: input.is_in_a_set, ..Options::new(given)? };
        if options.rejects_table.is_some() && *format != super::FORMAT {
            return Err(Error::unsupported(format!("`store_rejects` for {}", format.title)));
        }
        if options.rejects_table.is_some() && context.tracking.is_some() {
            return Err(Error::unsupported("`store_rejects` in a materialised view"));
        }
        let (mut input, text) = CsvInput::open(input, options)?;
        input.layout.notes.splice(..0, note);
        let options = &input.options;
        let path = &input.input.path;
        let is_final = text.is_last || !input.input.is_repeatable();
        let guess = |samples: &[Chunk]| {
            Schema::guess(path, input.layout.names.clone(), samples, options, is_final)
                .map_err(|error| error.within(path))
        };
        let mut samples = vec![input.head(&text, run, |chunk| chunk)?];
        if !text.is_last {
            samples.extend(input.windows(samples[0].end as u64));
        }
        let mut schema = guess(&samples)?;
        if options.leniency.skips_bad_rows {
            // A row that is left out has no say in the types.
            samples[0] = input
                .head(&text, run, |chunk| without_misfits(chunk, &schema, options, &environment))?;
            schema = guess(&samples)?;
        }
        let (bytes, rows) = samples.iter().fold((0, 0), |(b, r), chunk| {
            (b + chunk.end - chunk.text.range.start, r + chunk.rows())
        });
        let bytes_per_row = bytes.max(1) as f64 / rows.max(1) as f64;
        let estimated_rows = match input.input.estimated_bytes() {
            _ if text.is_last => rows as f64,
            Some(bytes) => bytes as f64 / bytes_per_row,
            None => Pipe::ESTIMATED_ROWS,
        };
        if input.input.is_one_of_many {
            samples = Vec::new();
        }
        // Under `ignore_errors` the rows depend on the types.
        let cache = context.cache.filter(|_| !options.leniency.skips_bad_rows);
        let cached = cache.and_then(|cache| {
            // The layout follows from the head alone.
            let layout = checksum(text.bytes());
            cache.file(&input.input, Parsing::new("csv", &input.input, given, &environment, layout))
        });
        let input = Arc::new(input);
        let opened =
            Opened { format, input, environment, samples, bytes_per_row, estimated_rows, cached };
        Ok(Self { opened: Arc::new(opened), schema: Arc::new(schema), part: None })
    }

    pub(super) fn with_schema(&self, schema: Schema) -> Arc<dyn FileSource> {
        Arc::new(Self { schema: Arc::new(schema), ..self.clone() })
    }

    pub(super) fn input(&self) -> &CsvInput {
        &self.opened.input
    }

    pub(super) fn environment(&self) -> &Environment {
        &self.opened.environment
    }

    fn options(&self) -> &Options {
        &self.opened.input.options
    }

    fn chunk_bytes(&self, batch_rows: usize) -> usize {
        let bytes_of = |rows: usize| (self.opened.bytes_per_row * rows as f64) as usize;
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
        self.schema.convert(converter, column, selection, &self.opened.environment)
    }

    fn batch(
        &self,
        piece: &Piece,
        request: &ScanRequest,
        filler: Option<&Filler>,
    ) -> Result<Option<Batch>> {
        let chunk = &piece.chunk;
        let converter = Converter::new(chunk);
        let convert = |column, selection: Option<&UInt32Array>| {
            self.convert(&converter, column, selection)
                .map_err(|Misfit(row)| piece.error(self.schema.misfit(chunk, column, row)))
        };
        if let Some(filler) = filler.filter(|filler| filler.has_room(chunk.text.range.len())) {
            // A scan of text would have failed on bytes that are not UTF-8, in any column.
            let try_parse =
                |column| chunk.is_utf8().then(|| self.convert(&converter, column, None).ok())?;
            return filler.keep(piece.extent()?, |column| convert(column, None), try_parse);
        }
        if chunk.rows() == 0 {
            return Ok(None);
        }
        for hidden in self.schema.hidden_beside(&request.columns) {
            let has_value = |&row: &usize| {
                Kind::of(chunk.column(hidden).content(row).trim_ascii()) != Kind::Missing
            };
            if let Some(row) = (0..chunk.rows()).find(has_value) {
                return Err(piece.error(self.schema.misfit(chunk, hidden, row)));
            }
        }
        request.assemble(chunk.rows(), convert)
    }

    /// See [`CsvInput::pieces`].
    fn pieces<T: 'static>(
        &self,
        pass: Pass,
        run: &Run,
        work: impl Fn(Option<&Piece>) -> Result<Option<T>> + Send + Sync + 'static,
    ) -> Result<Source<T>> {
        let this = self.clone();
        let tidy = move |chunk| {
            without_misfits(chunk, &this.schema, this.options(), &this.opened.environment)
        };
        self.opened.input.pieces(pass, run, tidy, work)
    }

    fn partitions(self: Arc<Self>, request: Arc<ScanRequest>, run: &Run) -> Result<Source<Batch>> {
        let input = &self.opened.input;
        // A column with no name is checked, and not converted.
        let has_hidden = !self.schema.hidden_beside(&request.columns).is_empty();
        let served = match self.cached().filter(|_| !has_hidden) {
            Some(cached) => {
                let scan = CachedScan {
                    source: &*self,
                    request: &request,
                    reading: &|column| self.schema.way_of_reading(column),
                    start: input.data_start(),
                    can_resume: input.rest_from(0).is_some(),
                    environment: &self.opened.environment,
                };
                cached.scan(scan, run)?
            }
            None => Served::nothing(input.data_start()),
        };
        let Served { batches, remarks, rest, filler } = served;
        let number = input.begin_pass(&remarks)?;
        let Some(rest) = rest else { return Ok(batches) };
        let usage = match &request.columns[..] {
            [] => Usage::Count,
            used if used.iter().any(|&column| self.schema.may_go_beyond_ascii(column)) => {
                Usage::Text
            }
            _ => Usage::Figures,
        };
        let chunk_bytes = match filler {
            Some(_) => block_bytes(self.opened.bytes_per_row, request.batch_rows),
            None => self.chunk_bytes(request.batch_rows),
        };
        let part = self.part.clone().or_else(|| input.rest_from(rest.offset));
        let source = self.clone();
        let parsed = self.pieces(Pass { number, part, chunk_bytes, usage }, run, move |piece| {
            piece.map_or(Ok(None), |piece| source.batch(piece, &request, filler.as_ref()))
        })?;
        Ok(Box::new(batches.chain(parsed)))
    }

    fn cached(&self) -> Option<&CachedFile> {
        self.opened.cached.as_ref().filter(|_| self.part.is_none())
    }

    /// Reads all the input, for the evidence of these `columns`.
    fn survey_of(&self, columns: Vec<usize>, run: &Run) -> Result<Survey> {
        let usage = if columns.is_empty() { Usage::Count } else { Usage::Text };
        let this = self.clone();
        let nothing = Seen { evidence: vec![Evidence::default(); columns.len()], end: 0 };
        let pass = run.progress.expect(self.opened.estimated_rows);
        let reading = Pass {
            number: self.opened.input.begin_pass(&[])?,
            part: self.part.clone(),
            chunk_bytes: self.chunk_bytes(usize::MAX),
            usage,
        };
        let by_chunk = self.pieces(reading, run, move |piece| {
            Ok(piece.map(|piece| {
                pass.advance(piece.chunk.rows());
                let evidence =
                    |&column| Evidence::of_column(&piece.chunk, column, &this.options().spellings);
                Seen { evidence: columns.iter().map(evidence).collect(), end: piece.end() }
            }))
        })?;
        let gather = |seen: &mut Seen, _, partition: Partition<Seen>| {
            partition().try_for_each(|more| more.map(|more| seen.add(more)))
        };
        let mut seen = nothing.clone();
        run.for_each_piece(by_chunk, || Ok(nothing.clone()), gather)?
            .into_iter()
            .for_each(|more| seen.add(more));
        Ok(Survey { findings: pack(&seen.evidence)?, next_start: Some(seen.end) })
    }
}

impl FileSource for CsvSource {
    fn notes(&self, used: &UsedColumns) -> Vec<String> {
        let input = &self.opened.input;
        let named = |note| format!("{}: {note}", input.input.path);
        input
            .notes(self.part.as_ref())
            .into_iter()
            .map(named)
            .chain(self.schema.notes(used))
            .collect()
    }

    fn summary(&self) -> Option<(Reader, Vec<u8>)> {
        self.opened.format.recall?;
        Some((self.opened.format, summary_of(self).ok()?))
    }

    fn decisions(&self) -> Vec<(&'static str, String)> {
        match self.opened.format {
            own if *own == super::FORMAT => self.opened.input.decisions(),
            other => vec![("format", other.name.to_owned())],
        }
    }

    fn way_of_reading(&self, column: usize) -> Vec<u8> {
        self.schema.way_of_reading(column)
    }

    fn as_guessed(&self) -> Option<&dyn GuessedTypes> {
        Some(self)
    }

    fn as_inferred(&self) -> Option<&dyn InferredColumns> {
        Some(self)
    }

    fn as_splittable(&self) -> Option<&dyn Splittable> {
        Some(self)
    }
}

impl GuessedTypes for CsvSource {
    fn guesses_names(&self) -> bool {
        self.schema.guesses_names()
    }

    fn certainty(&self, used: &UsedColumns) -> Certainty {
        self.schema.certainty(used)
    }

    fn surveyed_columns(&self, used: &UsedColumns) -> Vec<usize> {
        self.schema.guessed_columns(used)
    }

    fn survey(&self, used: &UsedColumns, run: &Run) -> Result<Survey> {
        let columns = self.schema.guessed_columns(used);
        let survey = || self.survey_of(columns.clone(), run);
        self.cached().map_or_else(survey, |cached| cached.survey(&columns, survey))
    }

    fn settled_by(&self, used: &UsedColumns, surveys: &[Survey]) -> Result<Settled> {
        let settled = self.schema.settled(used, surveys)?;
        let has_changed = !self.schema.reads_as(&settled);
        Ok(Settled { source: self.with_schema(settled), has_changed })
    }
}

impl Splittable for CsvSource {
    fn parts(&self, count: u64) -> Result<Vec<Part>> {
        self.opened.input.parts(count)
    }

    fn parts_from(&self, start: Option<u64>, bytes: u64) -> Result<Vec<Part>> {
        self.opened.input.parts_from(start, bytes)
    }

    fn saved_types(&self) -> Result<Vec<u8>> {
        self.schema.save()
    }

    fn confined(&self, types: &[u8], part: Option<Part>) -> Result<Arc<dyn FileSource>> {
        Ok(Self { part, ..self.clone() }.with_schema(self.schema.restored(types)?))
    }
}

impl InferredColumns for CsvSource {
    fn is_untyped(&self, column: usize) -> bool {
        self.schema.is_untyped(column)
    }

    fn has_strays(&self, column: usize) -> bool {
        self.schema.evidence(column).has_strays()
    }

    fn with_text(&self, columns: &[usize]) -> Arc<dyn FileSource> {
        self.with_schema(self.schema.with_text(columns))
    }
}

impl TableSource for CsvSource {
    fn fields(&self) -> &[Field] {
        &self.schema.fields
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Inexact(self.opened.estimated_rows as usize)
    }

    fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        self.schema.unsettled(column)
    }

    fn text_bytes(&self) -> Option<f64> {
        let is_parsed = !self.cached().is_some_and(CachedFile::is_in_use);
        is_parsed.then_some(self.opened.estimated_rows * self.opened.bytes_per_row)
    }

    fn sample(&self, column: usize) -> Option<ArrayRef> {
        let convert = |chunk| self.convert(&Converter::new(chunk), column, None).ok();
        let pieces: Vec<ArrayRef> =
            self.opened.samples.iter().map(convert).collect::<Option<_>>()?;
        concat_arrays(&pieces, &self.schema.fields[column].ty).ok()
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |run| self.clone().partitions(request.clone(), run))
    }
}
