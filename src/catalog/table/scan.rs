//! A table as a plan scans it. A segment whose statistics rule the filters out is not touched.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{self, Schema};
use datafusion_common::pruning::PrunableStatistics;
use datafusion_common::stats::Precision;
use datafusion_common::{ColumnStatistics, Statistics};

use super::writer::ROWS_IN_MEMORY;
use super::{Segment, Table};
use crate::Result;
use crate::catalog::disk::Pin;
use crate::data::{Batch, Field, Type, concat_arrays};
use crate::eval::prune::{candidates, statistics_name};
use crate::functions::Environment;
use crate::functions::calendar::Tz;
use crate::pipeline::{Pipeline, source_of};
use crate::plan::{
    ColumnRules, Portable, RowChoice, ScanRequest, TablePiece, TableSource, Unsettled,
};

/// The sample is the first rows of a few segments, and of fewer if they are files.
const SAMPLED_ROWS: usize = 2048;
const SAMPLED_BATCHES: usize = 8;
const SAMPLED_FILES: usize = 2;

pub(crate) struct TableScan {
    table: Arc<Table>,
    fields: Vec<Field>,
    /// Keeps the table's files for as long as anything may read them.
    pin: Option<Arc<Pin>>,
}

/// The rows of one segment that one worker reads.
struct Part {
    segment: Arc<Segment>,
    first_row: usize,
    rows: RowChoice,
}

impl TableScan {
    pub fn new(table: Arc<Table>, pin: Option<Arc<Pin>>) -> Self {
        Self { fields: table.definition.fields(), table, pin }
    }

    /// With one more column: the position of each row among those of all segments.
    pub fn numbered(mut self) -> Self {
        self.fields.push(Field::new("row", Type::BigInt));
        self
    }

    fn has_files(&self) -> bool {
        self.table.segments.iter().any(|segment| !segment.base.is_inline())
    }

    fn has_deleted_rows(&self) -> bool {
        self.table.segments.iter().any(|segment| segment.deleted.is_some())
    }

    /// What holds of a column in each segment. Nothing is known where it has been updated.
    fn statistics_by_segment(&self, position: usize) -> Option<Vec<Arc<Statistics>>> {
        let column = self.table.definition.columns.get(position)?;
        let of_segment = |segment: &Arc<Segment>| {
            let base = &segment.base;
            let stored = base.position_of(column.id, position);
            let stored = stored.filter(|&at| base.columns[at].ty == column.ty);
            match (stored, segment.patch_of(column.id)) {
                (Some(stored), None) => base.statistics(stored),
                _ => Arc::default(),
            }
        };
        let is_flat = !column.ty.is_nested() && column.ty != Type::Interval;
        is_flat.then(|| self.table.segments.iter().map(of_segment).collect())
    }

    fn parts_for(&self, request: &ScanRequest) -> Vec<Part> {
        let prunable = |column: usize| {
            let storage = self.fields[column].ty.storage();
            let field = Arc::new(datatypes::Field::new(statistics_name(column), storage, true));
            let schema = Arc::new(Schema::new([field]));
            Some(PrunableStatistics::new(self.statistics_by_segment(column)?, schema))
        };
        // No cast of a bound depends on the zone.
        let environment = Environment::starting_now(Tz::UTC);
        let may_match: Option<BooleanBuffer> = match self.table.segments.len() {
            0 | 1 => None,
            _ => candidates(request, &environment, prunable),
        };
        let mut parts = Vec::new();
        let mut end = 0;
        for (index, segment) in self.table.segments.iter().enumerate() {
            let first_row = end;
            end += segment.positions();
            let part = |rows| Part { segment: segment.clone(), first_row, rows };
            let is_kept = may_match.as_ref().is_none_or(|kept| kept.value(index));
            match request.rows.within(first_row..end).filter(|_| is_kept) {
                None => {}
                Some(only @ RowChoice::Only(_)) => parts.push(part(only)),
                Some(_) if segment.base.is_inline() => {
                    let count = segment.positions();
                    for start in (0..count).step_by(request.batch_rows) {
                        let run = start..count.min(start + request.batch_rows);
                        parts.push(part(RowChoice::Only(vec![run])));
                    }
                }
                Some(_) => parts.push(part(RowChoice::All)),
            }
        }
        parts
    }

    /// The rows of `request`, read on this thread.
    fn read_now(&self, request: ScanRequest) -> Result<Vec<Batch>> {
        let request = Arc::new(request);
        let mut batches = Vec::new();
        for Part { segment, first_row, rows } in self.parts_for(&request) {
            for batch in segment.read(&self.table.definition, request.clone(), rows, first_row)? {
                batches.push(batch?);
            }
        }
        Ok(batches)
    }
}

impl TableSource for TableScan {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Exact(self.table.rows())
    }

    /// In memory, to scan a column costs no more than to work these out.
    fn column_statistics(&self, column: usize) -> ColumnStatistics {
        let by_segment = self.has_files().then(|| self.statistics_by_segment(column)).flatten();
        let own =
            |known: Arc<Statistics>| known.column_statistics.first().cloned().unwrap_or_default();
        let both = |a: ColumnStatistics, b: ColumnStatistics| {
            ColumnStatistics::new_unknown()
                .with_min_value(a.min_value.min(&b.min_value))
                .with_max_value(a.max_value.max(&b.max_value))
                .with_null_count(a.null_count.add(&b.null_count))
        };
        let all = by_segment.into_iter().flatten().map(own).reduce(both).unwrap_or_default();
        if self.has_deleted_rows() { all.to_inexact() } else { all }
    }

    fn sample(&self, column: usize) -> Option<ArrayRef> {
        let segments = &self.table.segments;
        let count = if self.has_files() { SAMPLED_FILES } else { SAMPLED_BATCHES };
        let runs = segments.iter().scan(0, |end, segment| {
            let start = std::mem::replace(end, *end + segment.positions());
            Some(start..(*end).min(start + SAMPLED_ROWS / count))
        });
        let rows = RowChoice::Only(runs.step_by(segments.len().div_ceil(count).max(1)).collect());
        let request = ScanRequest { rows, ..ScanRequest::of(vec![column], SAMPLED_ROWS) };
        let batches = self.read_now(request).ok()?;
        concat_arrays(batches.iter().flat_map(|batch| &batch.columns), &self.fields[column].ty).ok()
    }

    /// A deleted row keeps its number, so the numbers would have gaps.
    fn numbers_rows(&self) -> bool {
        self.has_files() && !self.has_deleted_rows()
    }

    fn portable(&self) -> Option<Portable> {
        let everything = ScanRequest::of((0..self.fields.len()).collect(), ROWS_IN_MEMORY);
        let batches = (!self.has_files()).then(|| self.read_now(everything))?;
        batches.ok().map(Portable::Batches)
    }

    fn into_pieces(self: Arc<Self>, columns: &[usize]) -> Option<Vec<TablePiece>> {
        let definition = &self.table.definition;
        let id_of = |&column: &usize| Some(definition.columns.get(column)?.id);
        let ids = columns.iter().map(id_of).collect::<Option<Vec<_>>>()?;
        let piece = |segment: &Arc<Segment>| {
            let table = Table { definition: definition.clone(), segments: vec![segment.clone()] };
            let alone = Arc::new(Self::new(table.into(), self.pin.clone()));
            let scan = move |request| alone.clone().scan(request);
            let fingerprint = segment.fingerprint(&ids).ok()?;
            Some(TablePiece::immutable(fingerprint, segment.live_rows() as f64, scan))
        };
        self.table.segments.iter().map(piece).collect()
    }

    fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        self.table.definition.columns.get(column)?.unsettled.clone()
    }

    fn rules(&self, column: usize) -> ColumnRules {
        self.table.definition.rules(column)
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |run| {
            let parts = self.parts_for(&request);
            let scan = self.clone();
            let request = request.clone();
            let run = run.clone();
            Ok(source_of(parts, move |Part { segment, first_row, rows }| {
                let batches =
                    segment.read(&scan.table.definition, request.clone(), rows, first_row)?;
                let scan = scan.clone();
                let run = run.clone();
                Ok(batches.map(move |batch| {
                    let _pinned = &scan;
                    run.check().and(batch)
                }))
            }))
        })
    }
}
