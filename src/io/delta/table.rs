//! One version of a Delta table as a source. No data file is opened before a scan needs it.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use datafusion_common::stats::Precision;

use super::engine::LogReader;
use super::log::{LoggedFile, TableVersion};
use super::schema::{Numbered, fields_of, numbered_fields};
use super::statistics::ColumnBounds;
use crate::Result;
use crate::data::{Batch, Field, Fingerprint, Type, array_of, same_name};
use crate::eval::prune::candidates;
use crate::functions::Environment;
use crate::functions::calendar::Tz;
use crate::functions::cast::{OnFailure, cast};
use crate::io::set::{failing, scans_opened_ahead};
use crate::io::{FileSource, ReadContext, scans_in_turn};
use crate::pipeline::{Pipeline, Reservation, Run, Source};
use crate::plan::{ScanRequest, TablePiece, TableSource};
use crate::storage::is_url;

/// So many files are opened together, so that a LIMIT leaves the others alone.
const FILES_AT_ONCE: usize = 64;

/// For the estimates of a file that has no count of its rows.
const BYTES_PER_ROW: u64 = 50;

pub(super) struct DeltaTable {
    pub reader: LogReader,
    pub version: TableVersion,
    fields: Vec<Field>,
    pub physical_fields: Vec<Field>,
    pub numbered_fields: Vec<Numbered>,
    /// For each column that it is partitioned by, the value in each file.
    pub partition_values: Vec<Option<ArrayRef>>,
    /// A time that has no offset is in UTC, whether it is in the log or in a file.
    pub utc: Environment,
    pub temp_dir: PathBuf,
    _memory: Reservation,
}

impl LoggedFile {
    fn live_rows(&self) -> Option<u64> {
        self.rows?.checked_sub(self.deletions.cardinality().ok()?.unwrap_or(0))
    }

    fn estimated_rows(&self) -> u64 {
        self.live_rows().unwrap_or(self.bytes / BYTES_PER_ROW)
    }
}

impl DeltaTable {
    pub fn open(path: &str, number: Option<u64>, context: ReadContext) -> Result<Self> {
        let ReadContext { storage, run, .. } = context;
        let reader =
            LogReader { table: path.to_owned(), storage: storage.clone(), run: run.clone() };
        let mut memory = run.reserve("the log of a Delta table");
        let version = TableVersion::read(&reader, number, &mut memory)?;
        let fields = fields_of(&version.logical_schema).map_err(|error| error.within(path))?;
        let physical_fields = fields_of(&version.physical_schema)?;
        let utc = Environment { time_zone: Tz::UTC, ..context.environment };
        let values_of = |(field, physical): (&Field, &Field)| {
            if !version.partition_columns.iter().any(|name| same_name(name, &field.name)) {
                return Ok(None);
            }
            let texts = Vec::from_iter(version.files.iter().map(|it| it.partition_value(physical)));
            let texts = array_of(texts.iter().map(Option::as_deref));
            let values = cast(&texts, &Type::Varchar, &field.ty, OnFailure::Error, &utc);
            values
                .map(Some)
                .map_err(|it| it.within(format_args!("{path}: partition `{}`", field.name)))
        };
        Ok(Self {
            partition_values: fields
                .iter()
                .zip(&physical_fields)
                .map(values_of)
                .collect::<Result<_>>()?,
            numbered_fields: numbered_fields(&version.physical_schema),
            reader,
            version,
            fields,
            physical_fields,
            utc,
            temp_dir: context.temp_dir.to_owned(),
            _memory: memory,
        })
    }

    /// Those among the files with these `numbers` that may have a row for `request`.
    fn files_for(&self, mut numbers: Vec<usize>, request: &ScanRequest) -> Vec<usize> {
        numbers.retain(|&number| {
            let value_of =
                |column: usize| Some(self.partition_values[column].as_ref()?.slice(number, 1));
            self.version.files[number].live_rows() != Some(0) && !request.rules_out(value_of)
        });
        let files = Vec::from_iter(numbers.iter().map(|&number| &self.version.files[number]));
        let bounds_of =
            |column: usize| ColumnBounds::of(&self.physical_fields[column], &files, &self.utc);
        let Some(kept) = candidates::<BooleanBuffer, _>(request, &self.utc, bounds_of) else {
            return numbers;
        };
        kept.set_indices().map(|at| numbers[at]).collect()
    }

    fn open_files(
        &self,
        numbers: &[usize],
        request: &ScanRequest,
        run: &Run,
    ) -> Result<Source<Batch>> {
        let open = |&number: &usize| self.scan_file(&self.version.files[number], request, run);
        match is_url(&self.reader.table) {
            true => scans_opened_ahead(run.for_waiting().map_in_parallel(numbers, open)?).open(run),
            false => scans_in_turn(run.map_in_parallel(numbers, open)?).open(run),
        }
    }

    fn scan_files(self: Arc<Self>, numbers: Vec<usize>, request: ScanRequest) -> Pipeline<Batch> {
        Pipeline::new(move |run| {
            let numbers = self.files_for(numbers.clone(), &request);
            let waves = Vec::from_iter(numbers.chunks(FILES_AT_ONCE).map(<[_]>::to_vec));
            let table = self.clone();
            let request = request.clone();
            let run = run.clone();
            let open =
                move |wave: Vec<_>| table.open_files(&wave, &request, &run).unwrap_or_else(failing);
            Ok(Box::new(waves.into_iter().flat_map(open)))
        })
    }
}

impl TableSource for DeltaTable {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> Precision<usize> {
        let files = &self.version.files;
        let rows = files.iter().map(LoggedFile::estimated_rows).fold(0, u64::saturating_add);
        match files.iter().all(|file| file.live_rows().is_some()) {
            true => Precision::Exact(rows as usize),
            false => Precision::Inexact(rows as usize),
        }
    }

    /// A data file is never changed, so a view reads only those that are new or have lost rows.
    fn into_pieces(self: Arc<Self>, columns: &[usize]) -> Option<Vec<TablePiece>> {
        let fields = Vec::from_iter(columns.iter().map(|&column| &self.physical_fields[column]));
        let piece = |(number, file): (usize, &LoggedFile)| {
            let values = Vec::from_iter(fields.iter().map(|field| file.partition_value(field)));
            let deletions = format!("{:?}", file.deletions);
            let identity = (&self.reader.table, &file.url, file.bytes, file.written_at);
            let fingerprint = Fingerprint::of(&(identity, deletions, &fields, values)).ok()?;
            let table = self.clone();
            let scan = move |request| table.clone().scan_files(vec![number], request);
            let piece = TablePiece::immutable(fingerprint, file.estimated_rows() as f64, scan);
            Some(TablePiece { label: Some(file.url.clone()), ..piece })
        };
        self.version.files.iter().enumerate().map(piece).collect()
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let all = Vec::from_iter(0..self.version.files.len());
        self.scan_files(all, request)
    }
}

impl FileSource for DeltaTable {
    fn decisions(&self) -> Vec<(&'static str, String)> {
        vec![
            ("format", "delta".to_owned()),
            ("version", self.version.number.to_string()),
            ("files", self.version.files.len().to_string()),
            ("partitioned by", self.version.partition_columns.join(", ")),
        ]
    }
}
