//! Scans the files of a set in turn. A filter goes into a file's own scan where it can. A file is
//! not scanned at all if its folders' names or its statistics rule it out.

use std::collections::VecDeque;
use std::iter;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{self, Schema};
use datafusion_common::pruning::PrunableStatistics;
use datafusion_common::stats::Precision;
use datafusion_common::{ColumnStatistics, Statistics};

use super::{FileSet, Member, Supply};
use crate::data::{Batch, Element, Field, Type, Vector, array_of, concat_arrays};
use crate::eval::prune::{candidates, statistics_name};
use crate::functions::cast::{OnFailure, cast, rounded_integer};
use crate::io::FileSource;
use crate::pipeline::{Pipeline, Run, Source, partition};
use crate::plan::{RowChoice, ScanFilter, ScanRequest, TableSource, Unsettled};
use crate::storage::is_url;
use crate::{Error, Result};

/// One worker reads all of a file that has at most so many rows, and at most one of its shares.
const FEW_ROWS: f64 = 32_768.0;
const SHARES_PER_WORKER: usize = 4;

/// How many files a sample is drawn from.
const SAMPLED_FILES: usize = 4;

/// How many remote files are being fetched at a time.
const OPENED_AHEAD: usize = 16;

impl TableSource for FileSet {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> Precision<usize> {
        let of_each = self.members.iter().map(|member| member.source.row_count());
        let all = of_each.fold(Precision::Exact(0), |all, rows| all.add(&rows));
        if self.is_partly_listed() { all.to_inexact() } else { all }
    }

    fn numbers_rows(&self) -> bool {
        !self.is_partly_listed() && self.members.iter().all(|member| member.source.numbers_rows())
    }

    /// Only of a column that every file has, in one type.
    fn column_statistics(&self, column: usize) -> ColumnStatistics {
        let of_each = self.members.iter().map(|member| match member.supplies[column] {
            Supply::Column(own) if member.source.fields()[own].ty == self.fields[column].ty => {
                member.source.column_statistics(own)
            }
            _ => ColumnStatistics::new_unknown(),
        });
        let both = |a: ColumnStatistics, b: ColumnStatistics| {
            ColumnStatistics::new_unknown()
                .with_min_value(a.min_value.min(&b.min_value))
                .with_max_value(a.max_value.max(&b.max_value))
                .with_null_count(a.null_count.add(&b.null_count))
        };
        // A struct may hide a renamed field, which only a scan refuses.
        let is_flat = !self.fields[column].ty.is_nested();
        let is_known = is_flat && !self.is_partly_listed();
        of_each.reduce(both).filter(|_| is_known).unwrap_or_else(ColumnStatistics::new_unknown)
    }

    /// Only of a column that the sampled files have in its type.
    fn sample(&self, column: usize) -> Option<ArrayRef> {
        if self.is_tracked {
            return None;
        }
        let ty = &self.fields[column].ty;
        let of_member = |member: &Member| match member.supplies[column] {
            Supply::Column(own) if member.source.fields()[own].ty == *ty => {
                member.source.sample(own)
            }
            _ => None,
        };
        let step = self.members.len().div_ceil(SAMPLED_FILES).max(1);
        let samples: Vec<ArrayRef> =
            self.members.iter().step_by(step).map(of_member).collect::<Option<_>>()?;
        concat_arrays(&samples, ty).ok()
    }

    fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        self.unsettled[column].clone()
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        if let Err(error) = self.refuse_renamed(&request) {
            return Pipeline::new(move |_| Err(error.clone()));
        }
        let scanned = self.scanned_by(&request);
        let mut scans = Vec::new();
        let mut end = 0;
        for (index, member) in self.members.iter().enumerate() {
            let first_row = end;
            let rows = (&*member.source as &dyn TableSource).estimated_rows();
            end += rows as usize;
            if scanned.binary_search(&index).is_ok()
                && let Some(choice) = request.rows.within(first_row..end)
            {
                let source = member.source.clone();
                let scan = self.clone().scan_member(index, source, &request, choice, first_row);
                scans.push((rows, scan));
            }
        }
        match self.members.iter().any(|member| is_url(&member.path)) {
            true => scans_opened_ahead(scans),
            false => scans_in_turn(scans),
        }
    }
}

/// As [`scans_in_turn`], for remote files. Opening a scan starts its first fetches, so that is done
/// well before its turn.
pub(in crate::io) fn scans_opened_ahead(scans: Vec<(f64, Pipeline<Batch>)>) -> Pipeline<Batch> {
    Pipeline::new(move |run| {
        let few_rows = few_rows_among(&scans, run);
        let run = run.clone();
        let mut waiting = scans.clone().into_iter().map(move |(rows, scan)| -> Source<Batch> {
            let source = scan.open(&run).unwrap_or_else(failing);
            if rows > few_rows {
                return source;
            }
            Box::new(iter::once(partition(|| Ok(source.flat_map(|piece| piece())))))
        });
        let mut opened = VecDeque::new();
        let next = move || {
            opened.extend(waiting.by_ref().take(OPENED_AHEAD - opened.len()));
            opened.pop_front()
        };
        Ok(Box::new(iter::from_fn(next).flatten()))
    })
}

/// A source whose one partition is an `error`.
pub(in crate::io) fn failing(error: Error) -> Source<Batch> {
    Box::new(iter::once(partition(|| Ok([Err(error)]))))
}

fn few_rows_among(scans: &[(f64, Pipeline<Batch>)], run: &Run) -> f64 {
    let all_rows: f64 = scans.iter().map(|(rows, _)| rows).sum();
    FEW_ROWS.min(all_rows / (SHARES_PER_WORKER * run.threads) as f64)
}

/// The chosen `rows` of one file, as those of a table with these `fields`. Its values are cast to
/// their types in `environment`.
#[cfg(feature = "delta")]
pub(in crate::io) fn scan_as_part_of(
    fields: Vec<Field>,
    member: Member,
    request: &ScanRequest,
    rows: RowChoice,
    environment: crate::functions::Environment,
) -> Pipeline<Batch> {
    let source = member.source.clone();
    Arc::new(FileSet::stated(fields, vec![member], environment))
        .scan_member(0, source, request, rows, 0)
}

/// The batches of each scan, which comes with its estimated rows. A scan is opened only when its
/// turn comes, so that only a few hold buffers and decoders at a time.
pub(crate) fn scans_in_turn(scans: Vec<(f64, Pipeline<Batch>)>) -> Pipeline<Batch> {
    Pipeline::new(move |run| {
        let few_rows = few_rows_among(&scans, run);
        let run = run.clone();
        Ok(Box::new(scans.clone().into_iter().flat_map(move |(rows, scan)| -> Source<Batch> {
            if rows > few_rows {
                return scan.open(&run).unwrap_or_else(failing);
            }
            // Pieces are cut one at a time, so only whole files are opened and unpacked in
            // parallel.
            let run = run.clone();
            let whole = move || Ok(scan.open(&run)?.flat_map(|piece| piece()));
            Box::new(iter::once(partition(whole)))
        })))
    })
}

impl FileSet {
    /// The members that may have a row for `request`.
    pub(super) fn scanned_by(&self, request: &ScanRequest) -> Vec<usize> {
        let shows_every_name = self.is_read_whole_by(request);
        let may_match = candidates::<BooleanBuffer, _>(request, &self.environment, |column| {
            self.statistics_by_file(column)
        });
        let is_scanned = |&index: &usize| {
            let member = &self.members[index];
            let is_pruned = || {
                may_match.as_ref().is_some_and(|kept| !kept.value(index))
                    || self.is_pruned(member, request)
            };
            // A key that only this file has, and only far down, is a column of the others too.
            shows_every_name && member.source.guesses_names() || !is_pruned()
        };
        (0..self.members.len()).filter(is_scanned).collect()
    }

    /// The statistics of a column, with a container for each file. `None` if no file has any.
    fn statistics_by_file(&self, column: usize) -> Option<PrunableStatistics> {
        let ty = &self.fields[column].ty;
        let of_file = |member: &Member| match member.supplies[column] {
            Supply::Column(own) if member.source.fields()[own].ty == *ty => {
                Arc::new((&*member.source as &dyn TableSource).statistics(&[own]))
            }
            _ => Arc::default(),
        };
        let by_file: Vec<Arc<Statistics>> = self.members.iter().map(of_file).collect();
        let mut columns = by_file.iter().flat_map(|file| &file.column_statistics);
        columns.find(|known| **known != ColumnStatistics::new_unknown())?;
        let field = datatypes::Field::new(statistics_name(column), ty.storage(), true);
        Some(PrunableStatistics::new(by_file, Arc::new(Schema::new([Arc::new(field)]))))
    }

    pub(super) fn constant(&self, text: Option<&str>, column: usize) -> Result<Vector> {
        cast(
            &array_of([text]),
            &Type::Varchar,
            &self.fields[column].ty,
            OnFailure::Error,
            &self.environment,
        )
        .map(Vector::constant)
    }

    /// Whether `request` has every column that comes from the files, as that of `SELECT *` does.
    fn is_read_whole_by(&self, request: &ScanRequest) -> bool {
        request.columns.iter().filter(|&&column| column < self.own_columns).count()
            == self.own_columns
    }

    fn is_pruned(&self, member: &Member, request: &ScanRequest) -> bool {
        // The file may yet turn out to have a column that it lacks.
        self.is_ruled_out(member, request, !member.source.guesses_names())
    }

    pub(super) fn is_pruned_by_folders(&self, member: &Member, request: &ScanRequest) -> bool {
        self.is_ruled_out(member, request, false)
    }

    /// Whether a filter fails on the values that all its rows have. A column that it lacks is among
    /// those if it `is_missing_null`.
    fn is_ruled_out(&self, member: &Member, request: &ScanRequest, is_missing_null: bool) -> bool {
        request.rules_out(|column| {
            let text = match &member.supplies[column] {
                Supply::Constant(text) => text.as_deref(),
                Supply::Missing if is_missing_null => None,
                Supply::Missing | Supply::Column(_) => return None,
            };
            Some(self.constant(text, column).ok()?.array)
        })
    }

    /// `rows` is the request's choice among those of the member, which follow `first_row` others.
    /// `source` is the member's, or a part of that.
    pub(super) fn scan_member(
        self: Arc<Self>,
        index: usize,
        source: Arc<dyn FileSource>,
        request: &ScanRequest,
        rows: RowChoice,
        first_row: usize,
    ) -> Pipeline<Batch> {
        let member = &self.members[index];
        let own = |column: usize| {
            if let Supply::Column(own) = member.supplies[column] { Some(own) } else { None }
        };
        let columns: Vec<usize> =
            request.columns.iter().filter_map(|&column| own(column)).collect();
        // For each place of the request, the place in the member's.
        let mut count = 0..;
        let places: Vec<Option<usize>> =
            request.columns.iter().map(|&column| own(column).and_then(|_| count.next())).collect();
        let as_is = |&place: &usize| {
            places[place].filter(|&own| {
                member.source.fields()[columns[own]].ty == self.fields[request.columns[place]].ty
            })
        };
        let passed_down = |filter: &ScanFilter| {
            Some(ScanFilter {
                inputs: filter.inputs.iter().map(as_is).collect::<Option<_>>()?,
                ..filter.clone()
            })
        };
        let filters: Vec<ScanFilter> = request.filters.iter().map_while(passed_down).collect();

        let is_numbered = matches!(rows, RowChoice::Numbered);
        let number_place = is_numbered.then_some(places.len());
        let rest = ScanRequest {
            filters: request.filters[filters.len()..].to_vec(),
            output: request.output.iter().copied().chain(number_place).collect(),
            ..ScanRequest::of((0..=places.len()).collect(), request.batch_rows)
        };
        let may_be_coded = (0..places.len())
            .filter(|&place| request.may_be_coded.contains(&request.columns[place]))
            .filter_map(|place| Some(columns[as_is(&place)?]))
            .collect();
        let inner = ScanRequest {
            filters,
            limit: request.limit,
            pass: request.pass.clone(),
            may_be_coded,
            rows,
            ..ScanRequest::of(columns, request.batch_rows)
        };
        let batches = source.scan(inner);
        let set_columns = request.columns.clone();
        batches.step(move |batch| {
            let member = &self.members[index];
            rest.assemble_whole(batch.rows, |place| {
                if Some(place) == number_place {
                    let numbers = i64::reader(&batch.columns[batch.columns.len() - 1]);
                    return Ok(array_of(numbers.iter().map(|own| Some(own + first_row as i64))));
                }
                match (&member.supplies[set_columns[place]], places[place]) {
                    (Supply::Column(own), Some(at)) => {
                        self.widen(&batch.columns[at], member, *own, set_columns[place])
                    }
                    (Supply::Constant(text), _) => {
                        self.constant(text.as_deref(), set_columns[place])?.expand(batch.rows)
                    }
                    (Supply::Missing, _) => {
                        self.constant(None, set_columns[place])?.expand(batch.rows)
                    }
                    (Supply::Column(_), None) => {
                        Err(Error::internal("a file's column was not scanned"))
                    }
                }
            })
        })
    }

    /// The values of a member's column `own`, in the type of the set's `column`.
    fn widen(
        &self,
        values: &ArrayRef,
        member: &Member,
        own: usize,
        column: usize,
    ) -> Result<ArrayRef> {
        let from = &member.source.fields()[own].ty;
        let Field { name, ty } = &self.fields[column];
        if from == ty {
            return Ok(values.clone());
        }
        if member.source.is_untyped(own) {
            return Ok(new_null_array(&ty.storage(), values.len()));
        }
        let failed = |cause: &str| {
            Error::file(&member.path, format!("column `{name}` is {ty} in other files: {cause}"))
        };
        if let Some(integer) = rounded_integer(values, from, ty) {
            return Err(failed(&format!("{integer} would be rounded")));
        }
        cast(values, from, ty, OnFailure::Error, &self.environment)
            .map_err(|error| failed(error.message()))
    }
}
