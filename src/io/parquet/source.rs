//! A Parquet file as a table. Each row group that the filters may match is a partition.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use datafusion_common::ColumnStatistics;
use datafusion_common::stats::Precision;
use parquet::arrow::arrow_reader::{RowSelection, RowSelector};

use super::ahead::{FetchedAhead, RowGroup};
use super::file::ParquetFile;
use super::int96::{self, Evidence};
use super::options::Options;
use super::row_group::read_row_group;
use super::zones::Zones;
use crate::Result;
use crate::data::wire::{pack, unpack};
use crate::data::{Batch, Field, Type, concat_arrays};
use crate::eval::prune::candidates;
use crate::functions::Environment;
use crate::functions::calendar::Tz;
use crate::io::{
    Certainty, FileSource, GuessedTypes, Part, ReadContext, Settled, Splittable, Survey,
    UsedColumns,
};
use crate::pipeline::{Pipeline, Run, source_of};
use crate::plan::{
    RowChoice, ScanRequest, Setting, TableSource, UNSETTLED_KEY, Unsettled, UnsettledList,
    UnsettledNames,
};
use crate::storage::Input;

/// The sample is the first rows of a few row groups.
const SAMPLED_GROUPS: usize = 3;
const SAMPLED_ROWS: usize = 1024;

#[derive(Clone)]
pub(in crate::io) struct ParquetSource {
    pub(super) file: Arc<ParquetFile>,
    environment: Environment,
    /// The INT96 columns that are only taken for TIMESTAMP.
    guesses: Vec<usize>,
    /// Those that have proved to need another type.
    retyped: Vec<(usize, Type)>,
    /// What the footer says of a copy.
    unsettled: UnsettledList,
    part: Option<Part>,
}

impl ParquetSource {
    pub fn open(input: &Input, options: &[Setting], context: ReadContext) -> Result<Self> {
        let options = Options::new(options)?;
        let stored = input.whole_file(context.temp_dir, context.run)?;
        let file = ParquetFile::open(stored, &input.path, &options)?;
        let guesses = file.int96_columns().collect();
        let mut notes = file.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let mark =
            notes.find(|note| note.key == UNSETTLED_KEY).and_then(|note| note.value.as_deref());
        Ok(Self {
            unsettled: UnsettledNames::read(mark, &input.path, &file.fields),
            file: file.into(),
            environment: context.environment,
            guesses,
            retyped: Vec::new(),
            part: None,
        })
    }

    /// For a file that has nothing to guess or to note, and is scanned by its own reader.
    pub(super) fn of_plain(file: ParquetFile) -> Self {
        Self {
            unsettled: vec![None; file.fields.len()],
            file: file.into(),
            // It serves only casts of bounds, and those depend on no zone.
            environment: Environment::starting_now(Tz::UTC),
            guesses: Vec::new(),
            retyped: Vec::new(),
            part: None,
        }
    }

    fn groups(&self) -> Range<usize> {
        Part::numbers(&self.part, self.file.metadata().num_row_groups())
    }

    /// The `used` INT96 columns whose types are not sure.
    fn guessed_columns(&self, used: &UsedColumns) -> Vec<usize> {
        self.guesses.iter().copied().filter(|&column| used.contains(column)).collect()
    }

    /// Reads all of an INT96 column, to find the type that holds its timestamps.
    fn int96_evidence(&self, column: usize, run: &Run) -> Result<Evidence> {
        let file = Arc::new(self.file.with_int96_as([(column, int96::EXACT)].into_iter()));
        let request = request_for(column);
        let ty = &file.fields[column].ty;
        let of_group = |group| {
            let rows = first_rows(file.rows_in(group));
            let mut batches = read_row_group(file.clone(), group, rows, request.clone());
            batches.try_fold(Evidence::default(), |seen, batch| {
                Ok(seen | Evidence::of(&run.check().and(batch)?.columns[0], ty))
            })
        };
        let by_group = run.map_in_parallel(self.groups(), of_group)?;
        Ok(by_group.into_iter().fold(Evidence::default(), |seen, more| seen | more))
    }

    /// The row groups that may have a row for `request`, and the file to read them from, which has
    /// its page index if there may be pages to skip.
    pub(super) fn row_groups_for(
        &self,
        request: &ScanRequest,
    ) -> Result<(Vec<usize>, Arc<ParquetFile>)> {
        let file = &self.file;
        let mut groups = Vec::from_iter(self.groups());
        groups.retain(|&group| request.rows.within(file.numbers_in(group)).is_some());
        if request.filters.is_empty() && !matches!(request.rows, RowChoice::Only(_)) {
            return Ok((groups, file.clone()));
        }
        let zones_of = |column| Zones::of_row_groups(file, column);
        if let Some(kept) = candidates::<BooleanBuffer, _>(request, &self.environment, zones_of) {
            groups.retain(|&group| kept.value(group));
        }
        // The whole chunks of a remote file are fetched, so its index would only cost a wait.
        if file.stored.is_remote() {
            return Ok((groups, file.clone()));
        }
        let indexed = file.with_page_index(&groups, &request.columns)?;
        Ok((groups, indexed.into()))
    }

    /// The rows of one of those row groups that are chosen, or else whose pages may match.
    pub(super) fn rows_for(
        &self,
        request: &ScanRequest,
        file: &ParquetFile,
        group: usize,
    ) -> RowSelection {
        let count = file.rows_in(group);
        if let Some(RowChoice::Only(runs)) = request.rows.within(file.numbers_in(group)) {
            return RowSelection::from_consecutive_ranges(runs.into_iter(), count);
        }
        let zones_of = |column| Zones::of_pages(file, group, column);
        candidates(request, &self.environment, zones_of).unwrap_or_else(|| first_rows(count))
    }
}

fn request_for(column: usize) -> Arc<ScanRequest> {
    Arc::new(ScanRequest::of(vec![column], SAMPLED_ROWS))
}

fn first_rows(count: usize) -> RowSelection {
    vec![RowSelector::select(count)].into()
}

impl TableSource for ParquetSource {
    fn fields(&self) -> &[Field] {
        &self.file.fields
    }

    fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        let name = &self.file.fields[column].name;
        let is_int96_as_text = self.file.spelled.contains(&column);
        let of_int96 = is_int96_as_text.then(|| {
            Arc::new(Unsettled {
                path: self.file.path.clone(),
                column: name.clone(),
                cause: "no type holds both the nanoseconds and the years of its timestamps".into(),
                remedy: "a cast to TIMESTAMP drops the nanoseconds".to_owned(),
                ..Unsettled::default()
            })
        });
        of_int96.or_else(|| self.unsettled[column].clone())
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Exact(self.groups().map(|group| self.file.rows_in(group)).sum())
    }

    fn numbers_rows(&self) -> bool {
        // Only a scan of all the rows proves a guessed type.
        self.part.is_none() && self.guesses.is_empty()
    }

    fn column_statistics(&self, column: usize) -> ColumnStatistics {
        let zones = Zones::of_row_groups(&self.file, column);
        zones.map_or_else(ColumnStatistics::new_unknown, |zones| zones.summary(&self.file, column))
    }

    fn sample(&self, column: usize) -> Option<ArrayRef> {
        if self.file.stored.is_remote() {
            return None;
        }
        let request = request_for(column);
        let count = self.file.metadata().num_row_groups();
        let batches = (0..count).step_by(count.div_ceil(SAMPLED_GROUPS).max(1)).flat_map(|group| {
            let rows = first_rows(self.file.rows_in(group).min(SAMPLED_ROWS));
            read_row_group(self.file.clone(), group, rows, request.clone())
        });
        let batches = batches.collect::<Result<Vec<_>>>().ok()?;
        concat_arrays(batches.iter().flat_map(|batch| &batch.columns), &self.fields()[column].ty)
            .ok()
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |run| {
            let (groups, file) = self.row_groups_for(&request)?;
            let request = request.clone();
            let source = self.clone();
            let run = run.clone();
            let groups = FetchedAhead::new(file, groups, &request.columns, &run);
            Ok(source_of(groups, move |RowGroup { number, file, memory }| {
                let rows = source.rows_for(&request, &file, number);
                let run = run.clone();
                let batches = read_row_group(file, number, rows, request.clone());
                Ok(batches.map(move |batch| {
                    let _until_the_last_batch = &memory;
                    run.check().and(batch)
                }))
            }))
        })
    }
}

impl GuessedTypes for ParquetSource {
    fn certainty(&self, used: &UsedColumns) -> Certainty {
        if self.guessed_columns(used).is_empty() { Certainty::Sure } else { Certainty::Guessed }
    }

    fn surveyed_columns(&self, used: &UsedColumns) -> Vec<usize> {
        self.guessed_columns(used)
    }

    fn survey(&self, used: &UsedColumns, run: &Run) -> Result<Survey> {
        let columns = self.guessed_columns(used).into_iter();
        let evidence = columns.map(|column| self.int96_evidence(column, run));
        Ok(Survey { findings: pack(&evidence.collect::<Result<Vec<_>>>()?)?, next_start: None })
    }

    fn settled_by(&self, used: &UsedColumns, surveys: &[Survey]) -> Result<Settled> {
        let surveys = surveys.iter().map(|survey| unpack(&survey.findings));
        let surveys = surveys.collect::<Result<Vec<Vec<Evidence>>>>()?;
        let mut changes = Vec::new();
        for (place, column) in self.guessed_columns(used).into_iter().enumerate() {
            let evidence =
                surveys.iter().fold(Evidence::default(), |seen, more| seen | more[place]);
            let ty = evidence.verdict();
            changes.extend((ty != Type::Timestamp).then_some((column, ty)));
        }
        let mut settled = self.clone();
        settled.guesses.retain(|&column| !used.contains(column));
        settled.retyped.extend_from_slice(&changes);
        settled.file = self.file.with_int96_as(changes.iter().cloned()).into();
        Ok(Settled { source: Arc::new(settled), has_changed: !changes.is_empty() })
    }
}

impl Splittable for ParquetSource {
    fn parts(&self, count: u64) -> Result<Vec<Part>> {
        Ok(Part::evenly(0..self.groups().end as u64, count))
    }

    fn saved_types(&self) -> Result<Vec<u8>> {
        pack(&(&self.guesses, &self.retyped))
    }

    fn confined(&self, types: &[u8], part: Option<Part>) -> Result<Arc<dyn FileSource>> {
        let (guesses, retyped): (_, Vec<_>) = unpack(types)?;
        let file = self.file.with_int96_as(retyped.iter().cloned()).into();
        Ok(Arc::new(Self { file, guesses, retyped, part, ..self.clone() }))
    }
}

impl FileSource for ParquetSource {
    fn as_guessed(&self) -> Option<&dyn GuessedTypes> {
        Some(self)
    }

    fn as_splittable(&self) -> Option<&dyn Splittable> {
        Some(self)
    }

    fn notes(&self, _: &UsedColumns) -> Vec<String> {
        let unsettled = self.file.spelled.iter().filter_map(|&column| self.unsettled(column));
        unsettled.map(|column| format!("{}: {}", column.path, column.advice())).collect()
    }

    fn decisions(&self) -> Vec<(&'static str, String)> {
        let metadata = self.file.metadata();
        let chunks = metadata.row_groups().iter().flat_map(|group| group.columns());
        let codecs: BTreeSet<String> =
            chunks.map(|chunk| format!("{:?}", chunk.compression_codec()).to_lowercase()).collect();
        let mut decisions = vec![
            ("format", "parquet".to_owned()),
            ("rows", metadata.file_metadata().num_rows().to_string()),
            ("row groups", metadata.num_row_groups().to_string()),
            ("page compression", Vec::from_iter(codecs).join(", ")),
        ];
        let writer = metadata.file_metadata().created_by();
        decisions.extend(writer.map(|writer| ("written by", writer.to_owned())));
        decisions
    }
}
