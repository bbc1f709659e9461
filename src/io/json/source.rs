//! A JSON file or pipe as a table: its columns as far as they are known, and its scan.
//!
//! The columns are guessed from the head. A scan fails on the first value or key that the guess has
//! no room for, and `settle` then learns the shape of the whole input.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::chunk::{Chunk, Splitter};
use super::convert::Converter;
use super::layout::Layout;
use super::misfit::Misfit;
use super::options::Options;
use super::schema::Schema;
use super::shape::Shape;
use super::tape::Kind;
use crate::data::wire::{pack, unpack};
use crate::data::{Batch, Field};
use crate::functions::Environment;
use crate::io::cutter::{Cutter, PIECE_BYTES, Piece, Place, Skipped, decoded_by_mark, piece_bytes};
use crate::io::{Asked, FileSource, Input, Part, Pipe, Survey};
use crate::pipeline::{Pipeline, Run, Source, source_of};
use crate::plan::{ScanRequest, Setting, TableSource};
use crate::{Error, Result};

/// A pipe cannot be read again, so its guess rests on much more than a file's first piece.
const PIPE_HEAD_BYTES: usize = 4 << 20;

/// The most values of a batch. Records that each use a few of many keys are mostly NULLs, which
/// take no room in the text.
const BATCH_CELLS: usize = 1 << 20;

/// What stays the same when the types are settled.
struct Shared {
    input: Input,
    options: Options,
    splitter: Splitter,
    environment: Environment,
    bytes_per_row: f64,
    estimated_rows: f64,
    skipped: Skipped,
}

/// What is known of this input.
struct Knowledge {
    shape: Arc<Shape>,
    /// Whether `shape` is that of every record, and not only of the head.
    is_complete: bool,
    /// Whether a scan was compiled that has not yet checked every record.
    is_scanned: bool,
    /// For each column, whether a scan uses it that has not yet checked every record.
    is_unchecked: Vec<bool>,
}

/// The inputs whose records a schema is made from: most often, one alone.
#[derive(Clone)]
struct Group {
    shape: Arc<Shape>,
    /// This input's number among them.
    number: usize,
    /// Whether every record of the others is in `shape`.
    knows_the_others: bool,
}

pub(in crate::io) struct JsonSource {
    shared: Arc<Shared>,
    group: Group,
    schema: Arc<Schema>,
    knowledge: Mutex<Knowledge>,
}

/// Gives those of `sources` that are JSON the columns that their records would have in one file.
/// Types alone could not be widened so well: they do not tell an empty list from a mixed one.
pub(in crate::io) fn share_columns<'a>(
    sources: impl Iterator<Item = &'a mut Arc<dyn FileSource>>,
) -> Result<()> {
    let with_json = |source: &'a mut Arc<dyn FileSource>| {
        let json = (source.clone() as Arc<dyn Any + Send + Sync>).downcast::<JsonSource>().ok()?;
        Some((source, json))
    };
    let members: Vec<_> = sources.filter_map(with_json).collect();
    let Some((_, first)) = members.first() else { return Ok(()) };
    let (mut shape, mut knows_the_others) = (Shape::default(), true);
    for (number, (_, json)) in members.iter().enumerate() {
        let knowledge = json.knowledge.lock();
        shape.merge_records(&knowledge.shape, number);
        knows_the_others &= knowledge.is_complete;
    }
    let (schema, shape) = (Arc::new(first.shared.schema_of(&shape)?), Arc::new(shape));
    for (number, (source, json)) in members.into_iter().enumerate() {
        *source =
            json.with(Group { shape: shape.clone(), number, knows_the_others }, schema.clone());
    }
    Ok(())
}

/// Under `ignore_errors`, a record that is no object is left out if types are given for its keys.
pub(super) fn split(splitter: &Splitter, options: &Options, piece: Piece) -> Result<Chunk> {
    let mut chunk = splitter.split(piece)?;
    if options.ignores_errors && options.has_records.unwrap_or(options.declares_keys()) {
        let has_no_keys =
            |&row: &usize| !matches!(chunk.record(row).kind(), Kind::Object | Kind::Null);
        chunk.skip(&Vec::from_iter((0..chunk.rows()).filter(has_no_keys)));
    }
    Ok(chunk)
}

/// Leaves out each record that does not fit a given type, whether or not a query uses that key.
pub(super) fn skip_misfits(chunk: &mut Chunk, schema: &Schema, environment: &Environment) {
    chunk.skip(&Converter { chunk, environment }.misfit_rows(schema));
}

impl Shared {
    fn schema_of(&self, shape: &Shape) -> Result<Schema> {
        Schema::new(shape, &self.options).map_err(|error| error.within(&self.input.path))
    }
}

impl Knowledge {
    fn new(shape: Arc<Shape>, is_complete: bool, schema: &Schema) -> Mutex<Self> {
        let is_unchecked = vec![false; schema.fields.len()];
        Mutex::new(Self { shape, is_complete, is_scanned: false, is_unchecked })
    }
}

/// Tells when every piece of a scan is done.
#[derive(Default)]
struct Progress {
    done: usize,
    total: Option<usize>,
}

impl Progress {
    fn is_ended_by(&mut self, place: Place) -> bool {
        self.done += 1;
        self.total = self.total.or(place.is_last.then_some(place.number + 1));
        self.total == Some(self.done)
    }
}

pub(super) fn observe(shape: &mut Shape, chunk: &Chunk) {
    (0..chunk.rows()).for_each(|row| shape.observe_record(chunk.record(row)));
}

impl JsonSource {
    /// With `is_series`, an array at the start is a record and not a list of them.
    pub fn open(
        input: Input,
        is_series: bool,
        options: &[Setting],
        environment: Environment,
    ) -> Result<Self> {
        let options = Options::new(options, is_series.then_some(Layout::Series))?;
        let (path, input) = (input.path.clone(), decoded_by_mark(input)?);
        let layout = options.layout.map_or_else(|| Layout::of(&input), Ok)?;
        let rule = layout.rule(options.longest_record);
        let splitter =
            Splitter { path: path.clone(), layout, rule, ignores_errors: options.ignores_errors };

        let head_bytes = if input.is_repeatable() { PIECE_BYTES / 2 } else { PIPE_HEAD_BYTES };
        let (mut shape, mut bytes, mut rows, mut is_whole) = (Shape::default(), 0, 0, false);
        let skipped = Skipped::default();
        let skip = skipped.counter();
        for piece in Cutter::new(input.previewer()?, &path, rule, PIECE_BYTES) {
            let mut chunk = split(&splitter, &options, piece?)?;
            if options.ignores_errors && !options.types.is_empty() {
                // A record that is left out has no say in the other columns.
                let mut with_misfits = shape.clone();
                observe(&mut with_misfits, &chunk);
                let schema = Schema::new(&with_misfits, &options);
                skip_misfits(
                    &mut chunk,
                    &schema.map_err(|error| error.within(&path))?,
                    &environment,
                );
            }
            observe(&mut shape, &chunk);
            skip(chunk.skipped);
            (bytes, rows, is_whole) =
                (bytes + chunk.bytes(), rows + chunk.rows(), chunk.place.is_last);
            if bytes >= head_bytes {
                break;
            }
        }
        let bytes_per_row = bytes.max(1) as f64 / rows.max(1) as f64;
        let estimated_rows = match input.estimated_bytes() {
            _ if is_whole => rows as f64,
            Some(bytes) => bytes as f64 / bytes_per_row,
            None => Pipe::ESTIMATED_ROWS,
        };
        let shared = Shared {
            input,
            options,
            splitter,
            environment,
            bytes_per_row,
            estimated_rows,
            skipped,
        };
        let (schema, shape) = (Arc::new(shared.schema_of(&shape)?), Arc::new(shape));
        Ok(Self {
            shared: Arc::new(shared),
            knowledge: Knowledge::new(shape.clone(), is_whole, &schema),
            group: Group { shape, number: 0, knows_the_others: true },
            schema,
        })
    }

    /// The same input with other columns, not yet scanned.
    fn with(&self, group: Group, schema: Arc<Schema>) -> Arc<dyn FileSource> {
        let known = self.knowledge.lock();
        let knowledge = Knowledge::new(known.shape.clone(), known.is_complete, &schema);
        Arc::new(Self { shared: self.shared.clone(), group, schema, knowledge })
    }

    fn pieces(&self, piece_bytes: usize, run: &Run) -> Result<Cutter> {
        let Shared { input, splitter, .. } = &*self.shared;
        Ok(Cutter::new(input.reader(run)?, &input.path, splitter.rule, piece_bytes))
    }

    fn chunk(&self, piece: Piece) -> Result<Chunk> {
        let Shared { splitter, options, environment, .. } = &*self.shared;
        let mut chunk = split(splitter, options, piece)?;
        if options.ignores_errors {
            skip_misfits(&mut chunk, &self.schema, environment);
        }
        Ok(chunk)
    }

    fn whole_shape(&self, run: &Run) -> Result<Shape> {
        let skip = self.shared.skipped.counter();
        let gather = |shape: &mut Shape, _, piece: Result<Piece>| {
            let chunk = self.chunk(piece?)?;
            observe(shape, &chunk);
            skip(chunk.skipped);
            Ok(())
        };
        let by_worker =
            run.for_each_piece(self.pieces(PIECE_BYTES, run)?, || Ok(Shape::default()), gather)?;
        let mut whole = Shape::default();
        by_worker.iter().for_each(|shape| whole.merge_records(shape, 0));
        Ok(whole)
    }

    fn batch(
        &self,
        chunk: &Chunk,
        rows: Range<usize>,
        request: &ScanRequest,
    ) -> Result<Option<Batch>> {
        // No key can change a count, and a pipe could not be read again for it.
        if request.columns.is_empty() && !self.shared.input.is_repeatable() {
            return request
                .assemble_whole(rows.len(), |_| Err(Error::internal("no column is used")));
        }
        let Shared { input, options, environment, .. } = &*self.shared;
        let converter = Converter { chunk, environment };
        let explain = |misfit: Misfit| misfit.error(&input.path, chunk, &self.group.shape, options);
        let cells =
            converter.cells(&self.schema, rows.clone(), &request.columns).map_err(explain)?;
        request.assemble_whole(rows.len(), |column| {
            converter.column(&self.schema.columns.forms[column], &cells[column]).map_err(explain)
        })
    }

    fn partitions(self: Arc<Self>, request: Arc<ScanRequest>, run: &Run) -> Result<Source<Batch>> {
        let forms = &self.schema.columns.forms;
        let width: usize = request.columns.iter().map(|&column| forms[column].width()).sum();
        let batch_rows = request.batch_rows.min(BATCH_CELLS / width.max(1)).max(1);
        let pieces =
            self.pieces(piece_bytes(self.shared.bytes_per_row, request.batch_rows), run)?;
        let (skip, progress) = (self.shared.skipped.counter(), Arc::<Mutex<Progress>>::default());
        Ok(source_of(pieces, move |piece| {
            let chunk = self.chunk(piece?)?;
            skip(chunk.skipped);
            let (source, request, progress) = (self.clone(), request.clone(), progress.clone());
            let batches = chunk.rows().div_ceil(batch_rows).max(1);
            let mut fits = true;
            Ok((0..batches).filter_map(move |number| {
                let rows = number * batch_rows..chunk.rows().min((number + 1) * batch_rows);
                let batch = source.batch(&chunk, rows, &request);
                fits &= batch.is_ok();
                if fits && number + 1 == batches && progress.lock().is_ended_by(chunk.place) {
                    source.confirm(&request.columns);
                }
                batch.transpose()
            }))
        }))
    }

    /// Records that a scan found no new key, and nothing in `columns` that does not fit.
    fn confirm(&self, columns: &[usize]) {
        let mut knowledge = self.knowledge.lock();
        columns.iter().for_each(|&column| knowledge.is_unchecked[column] = false);
        knowledge.is_scanned = knowledge.is_unchecked.contains(&true);
    }
}

impl FileSource for JsonSource {
    fn guesses_names(&self) -> bool {
        let Shared { input, options, .. } = &*self.shared;
        input.is_repeatable() && !options.names_all && !self.knowledge.lock().is_complete
    }

    fn uses_a_guess(&self) -> bool {
        self.guesses_names() && self.knowledge.lock().is_scanned
    }

    fn uses_a_doubtful_column(&self) -> bool {
        let is_used = self.knowledge.lock().is_unchecked.clone();
        let is_doubtful = |column: usize| is_used[column] && self.schema.is_untyped(column);
        self.uses_a_guess()
            && (!self.schema.unseen.is_empty() || (0..is_used.len()).any(is_doubtful))
    }

    fn is_unsure(&self, all: bool) -> bool {
        if all { self.guesses_names() } else { self.uses_a_guess() }
    }

    fn survey(&self, _: Asked, run: &Run) -> Result<Survey> {
        Ok(Survey { findings: pack(&self.whole_shape(run)?)?, next_start: None })
    }

    fn saved_types(&self) -> Result<Vec<u8>> {
        let Group { number, knows_the_others, .. } = self.group;
        pack(&(&self.schema, number, knows_the_others, self.knowledge.lock().is_complete))
    }

    fn confine(&mut self, types: &[u8], _: Option<Part>) -> Result<()> {
        let is_complete;
        (self.schema, self.group.number, self.group.knows_the_others, is_complete) = unpack(types)?;
        self.knowledge = Knowledge::new(self.group.shape.clone(), is_complete, &self.schema);
        Ok(())
    }

    /// The file has no parts, so there is one survey.
    fn settled_by(&self, _: bool, surveys: &[Survey]) -> Result<Option<Arc<dyn FileSource>>> {
        let (own, mut shape) = (unpack(&surveys[0].findings)?, Shape::clone(&self.group.shape));
        shape.merge_records(&own, self.group.number);
        let schema = Arc::new(self.shared.schema_of(&shape)?);
        let mut knowledge = self.knowledge.lock();
        (knowledge.shape, knowledge.is_complete) = (Arc::new(own), true);
        drop(knowledge);
        let group = Group { shape: Arc::new(shape), ..self.group };
        Ok((schema != self.schema).then(|| self.with(group, schema)))
    }

    fn is_untyped(&self, column: usize) -> bool {
        self.schema.is_untyped(column)
    }

    fn with_text(&self, columns: &[usize]) -> Option<Arc<dyn FileSource>> {
        Some(
            self.with(self.group.clone(), Arc::new(Schema::clone(&self.schema).with_text(columns))),
        )
    }

    fn notes(&self) -> Vec<String> {
        let is_complete = self.group.knows_the_others && self.knowledge.lock().is_complete;
        // The first input speaks for the columns of all.
        let mut notes =
            if self.group.number == 0 { self.schema.notes(is_complete) } else { Vec::new() };
        notes.extend(self.shared.skipped.note("broken record"));
        notes.into_iter().map(|note| format!("{}: {note}", self.shared.input.path)).collect()
    }

    fn decisions(&self) -> Vec<(&'static str, String)> {
        let compression = self.shared.input.codec().map_or("none", |codec| codec.name());
        vec![
            ("format", "json".to_owned()),
            ("compression", compression.to_owned()),
            ("layout", self.shared.splitter.layout.name().to_owned()),
            ("records", self.schema.has_records.to_string()),
        ]
    }
}

impl TableSource for JsonSource {
    fn fields(&self) -> &[Field] {
        &self.schema.fields
    }

    fn text_bytes(&self) -> Option<f64> {
        Some(self.shared.estimated_rows * self.shared.bytes_per_row)
    }

    fn estimated_rows(&self) -> f64 {
        self.shared.estimated_rows
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let mut knowledge = self.knowledge.lock();
        knowledge.is_scanned = true;
        request.columns.iter().for_each(|&column| knowledge.is_unchecked[column] = true);
        drop(knowledge);
        let request = Arc::new(request);
        Pipeline::new(move |run| self.clone().partitions(request.clone(), run))
    }
}
