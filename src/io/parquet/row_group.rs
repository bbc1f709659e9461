//! Reads chosen rows of one row group, a batch at a time: the usual columns with `flat`, and any
//! other with `column_groups`. A column is not touched for a batch that the filters before it have
//! emptied.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanBufferBuilder, Int64Array, UInt32Array, new_empty_array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use arrow::datatypes::DataType;
use foldhash::HashMap;
use parquet::arrow::arrow_reader::RowSelection;

use super::column_groups::ColumnGroups;
use super::file::ParquetFile;
use super::flat::{Coded, FlatColumn};
use crate::Result;
use crate::data::{Batch, Type, Vector, coded, concat_arrays};
use crate::plan::{ScanFilter, ScanRequest, ScannedRows};

/// A batch of wide rows has fewer, so that it takes about this much.
const BATCH_BYTES: usize = 2 << 20;

/// A dictionary takes the place of the rows if they are at least this many times as many.
const ROWS_PER_ENTRY: usize = 3;

/// The batches that `request` makes of the `selection` of a row group. An error ends them.
pub(super) fn read_row_group(
    file: Arc<ParquetFile>,
    group: usize,
    selection: RowSelection,
    request: Arc<ScanRequest>,
) -> impl Iterator<Item = Result<Batch>> {
    let own = request.clone();
    assemble_row_group(file, group, selection, request, move |rows, it| own.assemble_from(rows, it))
}

/// As [`read_row_group`], where `assemble` makes each batch from so many rows. It may load any
/// column of `request`.
pub(super) fn assemble_row_group(
    file: Arc<ParquetFile>,
    group: usize,
    selection: RowSelection,
    request: Arc<ScanRequest>,
    mut assemble: impl FnMut(usize, &mut dyn ScannedRows) -> Result<Option<Batch>>,
) -> impl Iterator<Item = Result<Batch>> {
    let is_flat =
        |&column: &usize| Some((column, Flat::new(FlatColumn::stored_type(&file, group, column)?)));
    let flat: HashMap<usize, Flat> = request.columns.iter().filter_map(is_flat).collect();
    let rows = selection.row_count();
    let mut spans = spans_of(&selection);
    let batch_rows = request.batch_rows.min(file.rows_within(BATCH_BYTES, group, &request.columns));
    let column_groups =
        ColumnGroups::new(file.clone(), group, selection, &request, batch_rows, |c| {
            !flat.contains_key(&c)
        });
    let part = format!("row group {}", group + 1);
    let mut reader =
        Reader { file, group, part, flat, column_groups, request, batch: 0..0, spans: Vec::new() };
    let mut has_failed = false;
    let batches = (0..rows).step_by(batch_rows).map_while(move |start| {
        reader.batch = start..rows.min(start + batch_rows);
        reader.spans.clear();
        let mut missing = reader.batch.len();
        while missing > 0 {
            let span = spans.pop()?;
            let end = span.end.min(span.start + missing);
            missing -= reader.spans.push_mut(span.start..end).len();
            spans.extend((end < span.end).then_some(end..span.end));
        }
        let batch = (!has_failed).then(|| assemble(reader.batch.len(), &mut reader))?;
        has_failed = batch.is_err();
        Some(batch.transpose())
    });
    batches.flatten()
}

/// The rows that `selection` has, from the last span to the first.
fn spans_of(selection: &RowSelection) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut end = 0;
    for selector in selection.iter() {
        end += selector.row_count;
        spans.extend((!selector.skip).then_some(end - selector.row_count..end));
    }
    spans.reverse();
    spans
}

/// Where those rows of `spans` are that have these `places` among them.
fn part_of(spans: &[Range<usize>], places: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut before = 0;
    let parts = spans.iter().map(move |span| {
        let within = |place: usize| span.start + place.saturating_sub(before).min(span.len());
        let part = within(places.start)..within(places.end);
        before += span.len();
        part
    });
    parts.filter(|part| !part.is_empty())
}

struct Reader {
    file: Arc<ParquetFile>,
    group: usize,
    /// How errors name the row group.
    part: String,
    flat: HashMap<usize, Flat>,
    column_groups: ColumnGroups,
    request: Arc<ScanRequest>,
    /// The rows being read, counted among the chosen ones, and where they are in the row group.
    batch: Range<usize>,
    spans: Vec<Range<usize>>,
}

/// A flat column, and what is known of it so far.
struct Flat {
    stored_type: DataType,
    pages: Option<FlatColumn>,
    /// The latest batch that was read.
    batch: Range<usize>,
    /// Its rows from the first that was selected to the last, and how many come before those.
    parts: Vec<Coded>,
    skipped: u32,
    /// As the engine holds values, or `None` if an entry does not fit the column's type. That one
    /// may be in no row that is wanted.
    dictionary: OnceCell<Option<ArrayRef>>,
    /// The same, and then a NULL.
    entries: OnceCell<Option<ArrayRef>>,
    /// For each filter that was tried on the dictionary, its answer for each entry and for NULL.
    answers: HashMap<usize, Option<Vec<bool>>>,
}

impl Flat {
    fn new(stored_type: DataType) -> Self {
        Self {
            stored_type,
            pages: None,
            batch: 0..0,
            parts: Vec::new(),
            skipped: 0,
            dictionary: OnceCell::new(),
            entries: OnceCell::new(),
            answers: HashMap::default(),
        }
    }

    fn dictionary(&self) -> Option<&ArrayRef> {
        self.dictionary.get()?.as_ref()
    }

    /// The dictionary and a NULL, if all `parts` use it and it has no more than `most` entries.
    fn entries(&self, parts: &[Coded], most: usize, ty: &Type) -> Option<ArrayRef> {
        let is_coded = parts.iter().all(|part| part.is_dictionary);
        let dictionary = self.dictionary().filter(|all| is_coded && all.len() <= most)?;
        let with_null = || concat_arrays([dictionary, &Vector::null(ty).array], ty).ok();
        self.entries.get_or_init(with_null).clone()
    }
}

impl Reader {
    /// The largest dictionary that is worth going through, if all batches select as many rows.
    fn most_entries(&self, selection: Option<&UInt32Array>) -> usize {
        let selected = selection.map_or(self.batch.len(), Array::len);
        self.file.rows_in(self.group).saturating_mul(selected) / self.batch.len() / ROWS_PER_ENTRY
    }

    /// The selected rows of a flat column, in parts, and the column itself.
    fn coded(
        &mut self,
        column: usize,
        selection: Option<&UInt32Array>,
    ) -> Result<Option<(Vec<Coded>, &mut Flat)>> {
        let Some(flat) = self.flat.get_mut(&column) else { return Ok(None) };
        let parts = self.file.decode(&self.part, || {
            if flat.batch != self.batch {
                let pages = match &mut flat.pages {
                    Some(pages) => pages,
                    none => none.insert(FlatColumn::open(
                        &self.file,
                        self.group,
                        column,
                        flat.stored_type.clone(),
                    )?),
                };
                flat.parts.clear();
                // The rows that a later call selects are among these.
                let wanted = selection.map_or(0..self.batch.len(), |rows| {
                    rows.value(0) as usize..rows.value(rows.len() - 1) as usize + 1
                });
                flat.skipped = wanted.start as u32;
                for span in part_of(&self.spans, wanted) {
                    pages.read(span, &mut flat.parts)?;
                }
                flat.batch = self.batch.clone();
            }
            let Some(selection) = selection else { return Ok(flat.parts.clone()) };
            let mut rest = &selection.values()[..];
            let mut start = flat.skipped;
            let select = |part: &Coded| {
                let end = start + part.len() as u32;
                let own = rest;
                let own = &own[..own.partition_point(|&row| row < end)];
                rest = &rest[own.len()..];
                let first = std::mem::replace(&mut start, end);
                part.select(&UInt32Array::from_iter_values(own.iter().map(|row| row - first)))
            };
            flat.parts.iter().map(select).collect()
        })?;
        if let Some(part) = parts.iter().find(|part| part.is_dictionary) {
            flat.dictionary.get_or_init(|| self.file.import(&part.values, column).ok());
        }
        Ok(Some((parts, flat)))
    }
}

impl ScannedRows for Reader {
    fn load(&mut self, column: usize, selection: Option<&UInt32Array>) -> Result<ArrayRef> {
        let file = self.file.clone();
        let ty = &file.fields[column].ty;
        if selection.is_some_and(UInt32Array::is_empty) {
            return Ok(new_empty_array(&ty.storage()));
        }
        let may_be_coded = *ty == Type::Varchar && self.request.may_be_coded.contains(&column);
        let most_entries = self.most_entries(selection);
        let Some((parts, flat)) = self.coded(column, selection)? else {
            let values = file.decode(&self.part, || {
                let values = self.column_groups.column(column, &self.batch)?;
                Ok(selection.map_or(Ok(values.clone()), |rows| take(&values, rows, None))?)
            })?;
            return file.import(&values, column);
        };
        if may_be_coded && let Some(entries) = flat.entries(&parts, most_entries, ty) {
            return coded(Coded::all_codes(&parts), entries);
        }
        let values = |part: &Coded| match flat.dictionary().filter(|_| part.is_dictionary) {
            Some(dictionary) => part.look_up(dictionary),
            None => file.import(&part.look_up(&part.values)?, column),
        };
        concat_arrays(&parts.iter().map(values).collect::<Result<Vec<_>>>()?, ty)
    }

    fn test(
        &mut self,
        column: usize,
        (number, filter): (usize, &ScanFilter),
        selection: Option<&UInt32Array>,
    ) -> Result<Option<BooleanBuffer>> {
        let file = self.file.clone();
        let most_entries = self.most_entries(selection);
        let Some((parts, flat)) = self.coded(column, selection)? else { return Ok(None) };
        let Some(entries) = flat.entries(&parts, most_entries, &file.fields[column].ty) else {
            return Ok(None);
        };
        // An entry that the filter fails on may be in no row that reaches it. The rows will tell.
        let answers = flat.answers.entry(number).or_insert_with(|| {
            let count = entries.len();
            Some(filter.test(&Batch::new(vec![entries], count)).ok()?.iter().collect())
        });
        Ok(answers.as_ref().map(|answers| {
            let mut all = BooleanBufferBuilder::new(0);
            parts.iter().for_each(|part| all.append_buffer(&part.answers(answers)));
            all.finish()
        }))
    }

    fn numbers(&self, selection: Option<&UInt32Array>) -> Result<ArrayRef> {
        let first = self.file.numbers_in(self.group).start;
        let mut numbers = Vec::new();
        if !selection.is_some_and(UInt32Array::is_empty) {
            for span in &self.spans {
                numbers.extend(span.clone().map(|row| (first + row) as i64));
            }
        }
        let numbers: ArrayRef = Arc::new(Int64Array::from(numbers));
        Ok(selection.map_or(Ok(numbers.clone()), |rows| take(&numbers, rows, None))?)
    }
}
