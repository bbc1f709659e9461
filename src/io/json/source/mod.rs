//! A JSON file or pipe as a table: its columns as far as they are known.
//!
//! The columns are guessed from the head. A `scan` fails on the first value or key that the guess
//! has no room for, and `settle` then learns the shape of the whole input.

mod scan;

use std::any::Any;
use std::sync::{Arc, OnceLock};

use super::chunk::{Chunk, Splitter};
use super::layout::Layout;
use super::options::Options;
use super::records::{observe, skip_misfits, split};
use super::schema::Schema;
use super::shape::Shape;
use crate::Result;
use crate::data::wire::{pack, unpack};
use crate::functions::Environment;
use crate::io::cache::{CachedFile, Parsing};
use crate::io::cutter::{Cutter, PIECE_BYTES, Piece, Skipped};
use crate::io::{
    Certainty, FileSource, GuessedTypes, InferredColumns, NestedField, Part, ReadContext, Settled,
    Splittable, Survey, UsedColumns,
};
use crate::pipeline::Run;
use crate::plan::{Setting, TableSource, UnsettledList};
use crate::storage::{Input, Pipe};

/// A pipe cannot be read again, so its guess rests on much more than a file's first piece.
const PIPE_HEAD_BYTES: usize = 4 << 20;

/// Names the [decision](FileSource::decisions) that the objects at some place are read as JSON,
/// because they have too many keys for a struct.
pub(crate) const MANY_KEYS: &str = "many keys in";

/// What stays the same when the types are settled.
struct Shared {
    input: Input,
    options: Options,
    splitter: Splitter,
    environment: Environment,
    bytes_per_row: f64,
    estimated_rows: f64,
    skipped: Skipped,
    cached: Option<CachedFile>,
}

/// What this input's own records have shown.
#[derive(Clone)]
struct Knowledge {
    shape: Arc<Shape>,
    /// Whether `shape` is that of every record, and not only of the head.
    is_complete: bool,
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
    knowledge: Knowledge,
    unsettled: OnceLock<UnsettledList>,
}

/// Gives those of `sources` that are JSON the columns that their records would have in one file.
/// Types alone could not be widened so well: they do not tell an empty list from a mixed one.
pub(super) fn share_columns(
    sources: &mut dyn Iterator<Item = &mut Arc<dyn FileSource>>,
) -> Result<()> {
    let as_json = |source: &Arc<dyn FileSource>| {
        (source.clone() as Arc<dyn Any + Send + Sync>).downcast::<JsonSource>().ok()
    };
    let members = Vec::from_iter(sources.filter_map(|it| as_json(it).map(|json| (it, json))));
    let Some((_, first)) = members.first() else { return Ok(()) };
    let mut shape = Shape::default();
    let mut knows_the_others = true;
    for (number, (_, json)) in members.iter().enumerate() {
        let knowledge = &json.knowledge;
        shape.merge_records(&knowledge.shape, number, &first.shared.options.inference);
        knows_the_others &= knowledge.is_complete;
    }
    let schema = Arc::new(first.shared.schema_of(&shape)?);
    let shape = Arc::new(shape);
    for (number, (source, json)) in members.into_iter().enumerate() {
        let group = Group { shape: shape.clone(), number, knows_the_others };
        *source = Arc::new(json.with(group, schema.clone()));
    }
    Ok(())
}

impl Shared {
    fn schema_of(&self, shape: &Shape) -> Result<Schema> {
        Schema::new(shape, &self.options).map_err(|error| error.within(&self.input.path))
    }
}

impl JsonSource {
    pub fn open(input: Input, given: &[Setting], context: ReadContext) -> Result<Self> {
        let environment = context.environment;
        let options = Options::new(given)?;
        let path = input.path.clone();
        let layout = options.layout.map_or_else(|| Layout::of(&input), Ok)?;
        let rule = layout.rule(options.longest_record);
        let splitter =
            Splitter { path: path.clone(), layout, rule, ignores_errors: options.ignores_errors };

        let head_bytes = if input.is_repeatable() { PIECE_BYTES / 2 } else { PIPE_HEAD_BYTES };
        let mut shape = Shape::default();
        let mut bytes = 0;
        let mut rows = 0;
        let mut is_whole = false;
        let skipped = Skipped::default();
        let skip = skipped.counter();
        for piece in Cutter::new(input.previewer()?, &path, rule, PIECE_BYTES) {
            let mut chunk = split(&splitter, &options, piece?)?;
            if options.ignores_errors && !options.types.is_empty() {
                // A record that is left out has no say in the other columns.
                let mut with_misfits = shape.clone();
                observe(&mut with_misfits, &chunk, &options);
                let schema = Schema::new(&with_misfits, &options);
                skip_misfits(
                    &mut chunk,
                    &schema.map_err(|error| error.within(&path))?,
                    &options,
                    &environment,
                );
            }
            observe(&mut shape, &chunk, &options);
            skip(chunk.skipped);
            bytes += chunk.bytes();
            rows += chunk.rows();
            is_whole = chunk.place.is_last;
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
        // Under `ignore_errors` the rows depend on the types.
        let cached = context.cache.filter(|_| !options.ignores_errors).and_then(|cache| {
            cache.file(&input, Parsing::new("json", &input, given, &environment, layout as u32))
        });
        let shared = Shared {
            cached,
            input,
            options,
            splitter,
            environment,
            bytes_per_row,
            estimated_rows,
            skipped,
        };
        let schema = Arc::new(shared.schema_of(&shape)?);
        let shape = Arc::new(shape);
        Ok(Self {
            shared: Arc::new(shared),
            knowledge: Knowledge { shape: shape.clone(), is_complete: is_whole },
            group: Group { shape, number: 0, knows_the_others: true },
            schema,
            unsettled: OnceLock::new(),
        })
    }

    /// The same input with other columns.
    fn with(&self, group: Group, schema: Arc<Schema>) -> Self {
        let knowledge = self.knowledge.clone();
        Self { shared: self.shared.clone(), group, schema, knowledge, unsettled: OnceLock::new() }
    }

    fn pieces(&self, piece_bytes: usize, run: &Run) -> Result<Cutter> {
        let Shared { input, splitter, .. } = &*self.shared;
        Ok(Cutter::new(input.reader(run)?, &input.path, splitter.rule, piece_bytes))
    }

    fn chunk(&self, piece: Piece) -> Result<Chunk> {
        let Shared { input, splitter, options, environment, .. } = &*self.shared;
        let mut chunk = split(splitter, options, piece).map_err(|it| input.decoding.explain(it))?;
        if options.ignores_errors {
            skip_misfits(&mut chunk, &self.schema, options, environment);
        }
        Ok(chunk)
    }

    fn whole_shape(&self, run: &Run) -> Result<Shape> {
        let options = &self.shared.options;
        let skip = self.shared.skipped.counter();
        let gather = |shape: &mut Shape, _, piece: Result<Piece>| {
            let chunk = self.chunk(piece?)?;
            observe(shape, &chunk, options);
            skip(chunk.skipped);
            Ok(())
        };
        let by_worker =
            run.for_each_piece(self.pieces(PIECE_BYTES, run)?, || Ok(Shape::default()), gather)?;
        let mut whole = Shape::default();
        by_worker.iter().for_each(|shape| whole.merge_records(shape, 0, &options.inference));
        Ok(whole)
    }
}

impl FileSource for JsonSource {
    fn notes(&self, _: &UsedColumns) -> Vec<String> {
        let is_complete = self.group.knows_the_others && self.knowledge.is_complete;
        // The first input speaks for the columns of all.
        let mut notes =
            if self.group.number == 0 { self.schema.notes(is_complete) } else { Vec::new() };
        notes.extend(self.shared.skipped.note("broken record"));
        notes.into_iter().map(|note| format!("{}: {note}", self.shared.input.path)).collect()
    }

    fn decisions(&self) -> Vec<(&'static str, String)> {
        let compression = self.shared.input.codec().map_or("none", |codec| codec.name());
        let mut decisions = vec![
            ("format", "json".to_owned()),
            ("compression", compression.to_owned()),
            ("layout", self.shared.splitter.layout.name().to_owned()),
            ("records", self.schema.has_records.to_string()),
        ];
        let places = self.schema.columns.places_with_many_keys();
        decisions.extend(places.into_iter().map(|place| (MANY_KEYS, place)));
        decisions
    }

    fn way_of_reading(&self, _: usize) -> Vec<u8> {
        self.schema.way_of_reading().into_bytes()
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

impl GuessedTypes for JsonSource {
    fn guesses_names(&self) -> bool {
        let Shared { input, options, .. } = &*self.shared;
        // A listed column that the head lacks may be a key further down, in another case.
        let is_open = !options.names_all || !self.schema.unseen.is_empty();
        input.is_repeatable() && is_open && !self.knowledge.is_complete
    }

    fn certainty(&self, used: &UsedColumns) -> Certainty {
        let is_doubtful = |column: usize| used.contains(column) && self.schema.is_untyped(column);
        // A map takes any key, so no scan would show that the head has misled.
        let counts_keys = self.shared.options.inference.least_appearance.is_some();
        if !self.guesses_names() {
            Certainty::Sure
        } else if counts_keys
            || !self.schema.unseen.is_empty()
            || (0..self.fields().len()).any(is_doubtful)
        {
            Certainty::Doubtful
        } else {
            Certainty::Guessed
        }
    }

    /// A survey always looks at all.
    fn surveyed_columns(&self, _: &UsedColumns) -> Vec<usize> {
        Vec::new()
    }

    fn survey(&self, _: &UsedColumns, run: &Run) -> Result<Survey> {
        let survey = || Ok(Survey { findings: pack(&self.whole_shape(run)?)?, next_start: None });
        self.shared.cached.as_ref().map_or_else(survey, |cached| cached.survey(&[], survey))
    }

    /// The file has no parts, so there is one survey.
    fn settled_by(&self, _: &UsedColumns, surveys: &[Survey]) -> Result<Settled> {
        let own = unpack(&surveys[0].findings)?;
        let mut shape = Shape::clone(&self.group.shape);
        shape.merge_records(&own, self.group.number, &self.shared.options.inference);
        let schema = Arc::new(self.shared.schema_of(&shape)?);
        let group = Group { shape: Arc::new(shape), ..self.group };
        let knowledge = Knowledge { shape: Arc::new(own), is_complete: true };
        let settled = Self { knowledge, ..self.with(group, schema) };
        let is_the_same = |column: usize| {
            // A key that the head lacks may have been taken for a renamed one.
            let lacks_it = |source: &Self| source.has_column(column) == Some(false);
            settled.unsettled(column) == self.unsettled(column)
                && lacks_it(&settled) == lacks_it(self)
        };
        let has_changed =
            settled.schema != self.schema || !(0..self.fields().len()).all(is_the_same);
        Ok(Settled { source: Arc::new(settled), has_changed })
    }
}

impl Splittable for JsonSource {
    fn saved_types(&self) -> Result<Vec<u8>> {
        let Group { number, knows_the_others, .. } = self.group;
        pack(&(&self.schema, number, knows_the_others, self.knowledge.is_complete))
    }

    fn confined(&self, types: &[u8], _: Option<Part>) -> Result<Arc<dyn FileSource>> {
        let (schema, number, knows_the_others, is_complete) = unpack(types)?;
        let group = Group { shape: self.group.shape.clone(), number, knows_the_others };
        let knowledge = Knowledge { shape: group.shape.clone(), is_complete };
        Ok(Arc::new(Self { knowledge, ..self.with(group, schema) }))
    }
}

impl InferredColumns for JsonSource {
    fn is_untyped(&self, column: usize) -> bool {
        self.schema.is_untyped(column)
    }

    fn has_column(&self, column: usize) -> Option<bool> {
        let key = self.schema.columns.keys.iter().nth(column).filter(|_| self.schema.has_records);
        key.map_or(Some(true), |key| self.knowledge.shape.has_key(key))
    }

    fn nested_fields(&self, column: usize) -> Vec<NestedField> {
        let key = self.schema.columns.keys.iter().nth(column);
        let is_of_structs = self.schema.columns.forms[column].object().is_some();
        let key = key.filter(|_| self.schema.has_records && is_of_structs);
        key.map_or(Vec::new(), |key| self.knowledge.shape.nested_keys(key))
    }

    fn with_text(&self, columns: &[usize]) -> Arc<dyn FileSource> {
        let schema = Schema::clone(&self.schema).with_text(columns);
        Arc::new(self.with(self.group.clone(), Arc::new(schema)))
    }
}
