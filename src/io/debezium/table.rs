//! A log that is read once, for its final state.
//!
//! All of it is read when the query is planned, since any event may change any row. The workers
//! make events of its pieces, which are applied in order. Only the rows that are left at the end
//! are converted, and only for the columns that a scan asks for.

use std::io::Read;
use std::sync::Arc;

use datafusion_common::stats::Precision;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::columns::{Columns, pieces, unknown_value};
use super::gaps::FinalRows;
use super::options::Options;
use super::reader::{Changes, Reader};
use super::rows::KeyedRows;
use super::survey::Survey;
use crate::data::{Batch, Field};
use crate::io::cutter::{Cutter, PIECE_BYTES};
use crate::io::json::embedded::{RowShape, series_rule};
use crate::io::set::{Spelling, only_in, renamed};
use crate::io::{FileSource, ReadContext};
use crate::pipeline::{Pipeline, Reservation, source_of};
use crate::plan::{ScanRequest, Setting, TableSource, Unsettled};
use crate::storage::{Input, list};
use crate::{Error, Result};

/// How many files are open at once, so that small ones keep all workers busy too.
const OPEN_FILES: usize = 16;

struct FinalState {
    columns: Columns,
    /// The rows, in blocks that a worker reads each.
    blocks: Vec<Vec<Box<str>>>,
    /// The columns that cannot be read, each with the reason.
    refusals: HashMap<String, Error>,
    _memory: Reservation,
}

/// A file of the log.
struct OpenFile {
    number: usize,
    path: Arc<str>,
    bytes: Box<dyn Read + Send>,
}

/// `input` opens one of the files that `paths` stand for.
pub(super) fn open(
    paths: &[String],
    options: &[Setting],
    context: ReadContext,
    input: &dyn Fn(&str) -> Result<Input>,
) -> Result<Arc<dyn FileSource>> {
    let options = Arc::new(Options::new(options)?);
    let reader = Arc::new(Reader::new(options.clone(), options.types.clone()));
    let mut files = list(context.storage, paths, context.run)?;
    if paths.len() == 1 {
        files.sort_by_cached_key(|path| natural_order(path));
    }
    let open_file = |number: usize| {
        let bytes = input(&files[number])?.unpack(context.temp_dir, context.run, |input| {
            input.decoded(context.encoding)?.reader(context.run)
        })?;
        Ok(OpenFile { number, path: files[number].as_str().into(), bytes })
    };

    let mut survey = Survey::default();
    let mut shapes = vec![RowShape::default(); files.len()];
    let mut rows = KeyedRows::default();
    let mut memory = context.run.reserve("read_debezium");
    let mut failure = None;
    for first in (0..files.len()).step_by(OPEN_FILES) {
        let numbers = first..files.len().min(first + OPEN_FILES);
        let group = numbers.map(open_file).collect::<Result<_>>()?;
        for piece in read_pieces(group, &reader, &options).into_iter_in(context.run) {
            let (file, changes) = piece.map_err(|error| failure.take().unwrap_or(error))?;
            shapes[file].merge(&changes.findings.shape, 0);
            survey.add(changes.findings, &options, &files[file], file);
            // Past a bad event, reading goes on only to see whether other tables are the cause.
            failure = failure.or(changes.failure);
            if failure.is_none() {
                rows.absorb(changes.events);
                memory.resize(rows.bytes())?;
            }
        }
    }

    let path = paths.first().map_or("", String::as_str);
    survey.contents.check(&options, path)?;
    failure.map_or(Ok(()), Err)?;
    survey.contents.tables.check_found(&options.tables, path)?;
    let columns = survey.columns(&options, false, path, context.environment)?.ok_or_else(|| {
        Error::file(path, "it has no row to tell its columns by")
            .with_hint("give them with `types`".to_owned())
    })?;
    let FinalRows { blocks, unknown } = rows.into_final(context.run)?;
    memory.resize(blocks.iter().flatten().map(|row| row.len() + size_of_val(row)).sum())?;
    let mut refusals = survey.conflicts;
    if !options.union_by_name {
        refusals.extend(renamed_columns(&files, &shapes));
    }
    for (column, key) in unknown.into_iter().filter(|_| !options.unavailable_is_null) {
        refusals.insert(column.clone(), unknown_value(&column, &key, path));
    }
    Ok(Arc::new(FinalState { columns, blocks, refusals, _memory: memory }))
}

/// The changes in each piece of `files`, with the number of its file. It can be run once.
fn read_pieces(
    files: Vec<OpenFile>,
    reader: &Arc<Reader>,
    options: &Options,
) -> Pipeline<(usize, Changes)> {
    let files = Mutex::new(files);
    let reader = reader.clone();
    let rule = series_rule(options.longest_record);
    Pipeline::new(move |_| {
        let cut = move |OpenFile { number, path, bytes }| {
            let cutter = Cutter::new(bytes, &path, rule, PIECE_BYTES);
            cutter.map(move |piece| (number, path.clone(), piece))
        };
        let pieces = std::mem::take(&mut *files.lock()).into_iter().flat_map(cut);
        let reader = reader.clone();
        Ok(source_of(pieces, move |(file, path, piece)| {
            let (changes, _) = reader.read(piece?, &path)?;
            Ok([Ok((file, changes))])
        }))
    })
}

/// The columns that the rows of one file have in the place of another file's, each with its error.
fn renamed_columns(files: &[String], shapes: &[RowShape]) -> Vec<(String, Error)> {
    let mut seen = HashSet::default();
    let headings = files.iter().zip(shapes.iter().map(RowShape::keys));
    let headings = Vec::from_iter(headings.filter(|(_, keys)| seen.insert(keys.clone())));
    let mut refusals = Vec::new();
    for (place, (old_path, old_keys)) in headings.iter().enumerate() {
        for (new_path, new_keys) in &headings[place + 1..] {
            let lost = only_in(old_keys, new_keys);
            let gained = only_in(new_keys, old_keys);
            let Some((old, new)) = lost.first().zip(gained.first()) else { continue };
            let old = Spelling { path: old_path, name: &old.name };
            let error = renamed(old, Spelling { path: new_path, name: &new.name }, "debezium");
            refusals
                .extend(lost.iter().chain(&gained).map(|key| (key.name.clone(), error.clone())));
        }
    }
    refusals
}

/// A key that puts `part-9` before `part-10`, for the events that have no position.
fn natural_order(path: &str) -> Vec<u8> {
    let mut key = Vec::new();
    for run in path.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            let zeros = run.iter().take_while(|digit| **digit == b'0').count();
            key.push(b'0');
            key.extend((run.len() - zeros).to_be_bytes());
            key.extend(&run[zeros..]);
        } else {
            key.extend(run);
        }
    }
    key
}

impl FinalState {
    fn batch(&self, rows: &[Box<str>], request: &ScanRequest) -> Result<Option<Batch>> {
        let used = self.columns.batch(rows, &request.columns)?;
        request.assemble_whole(used.rows, |column| {
            let place = request.columns.iter().position(|own| *own == column);
            Ok(used.columns[place.unwrap_or_default()].clone())
        })
    }
}

impl FileSource for FinalState {}

impl TableSource for FinalState {
    fn fields(&self) -> &[Field] {
        self.columns.fields()
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Exact(self.blocks.iter().map(Vec::len).sum())
    }

    fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        self.columns.unsettled(column)
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |_| {
            let mut names = request.columns.iter().map(|column| self.columns.format.key(*column));
            if let Some(refusal) = names.find_map(|name| self.refusals.get(name)) {
                return Err(refusal.clone());
            }
            let table = self.clone();
            let request = request.clone();
            Ok(source_of(0..self.blocks.len(), move |block| {
                let table = table.clone();
                let request = request.clone();
                let pieces = pieces(&table.blocks[block], request.batch_rows).into_iter();
                Ok(pieces.filter_map(move |piece| {
                    table.batch(&table.blocks[block][piece], &request).transpose()
                }))
            }))
        })
    }
}
