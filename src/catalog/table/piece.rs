//! Some rows that are stored together and never change: a batch, or a Parquet file.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, UInt32Array};
use arrow::compute::{max, max_string_view, min, min_string_view, take};
use arrow::datatypes::Int64Type;
use datafusion_common::stats::Precision;
use datafusion_common::{ColumnStatistics, ScalarValue, Statistics};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::{Batch, Fingerprint, Physical, Type};
use crate::io::ParquetRows;
use crate::pipeline::{Elements, Reservation};
use crate::plan::{RowChoice, ScanRequest, ScannedRows};
use crate::sql::objects::TableDefinition;

/// A database keeps it as JSON.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredColumn {
    /// That of a column of the table, or 0 for positions of rows.
    pub id: u32,
    /// It differs from the table's only where it has the type of NULL.
    pub ty: Type,
    /// What a file calls it. The table may have renamed it since.
    pub name: String,
}

impl StoredColumn {
    pub fn all_of(table: &TableDefinition) -> Arc<[Self]> {
        let columns = table.columns.iter();
        columns.map(|it| Self { id: it.id, ty: it.ty.clone(), name: it.name.clone() }).collect()
    }

    pub fn positions() -> Self {
        Self { id: 0, ty: Type::BigInt, name: "row".to_owned() }
    }
}

pub(crate) struct Piece {
    pub columns: Arc<[StoredColumn]>,
    pub rows: usize,
    /// What it takes in memory, when it is there.
    pub bytes: usize,
    pub content: Content,
    /// No piece with other rows has the same.
    pub fingerprint: Fingerprint,
    /// Of each column, once they are asked for.
    statistics: Vec<OnceLock<Arc<Statistics>>>,
    /// Its claim on what the session's tables may hold.
    pub memory: Option<Reservation>,
}

pub(crate) enum Content {
    /// In a database on disk, it is kept in the catalog.
    Inline(Batch),
    File(ParquetRows),
}

impl Piece {
    pub fn new(columns: Arc<[StoredColumn]>, rows: usize, bytes: usize, content: Content) -> Self {
        let statistics = columns.iter().map(|_| OnceLock::new()).collect();
        let fingerprint = match &content {
            Content::File(stored) => Fingerprint::of_bytes(&stored.file.number.to_le_bytes()),
            Content::Inline(_) => Fingerprint::unique(),
        };
        Self { columns, rows, bytes, content, fingerprint, statistics, memory: None }
    }

    pub fn inline(columns: Arc<[StoredColumn]>, batch: Batch) -> Self {
        Self::new(columns, batch.rows, batch.bytes(), Content::Inline(batch))
    }

    pub fn is_inline(&self) -> bool {
        matches!(self.content, Content::Inline(_))
    }

    /// Where it has the table's column with this `id`. That is most often the `usual` place.
    pub fn position_of(&self, id: u32, usual: usize) -> Option<usize> {
        match self.columns.get(usual) {
            Some(column) if column.id == id => Some(usual),
            _ => self.columns.iter().position(|column| column.id == id),
        }
    }

    /// Those of one column. A file that cannot be read has none, and fails when it is scanned.
    pub fn statistics(&self, column: usize) -> Arc<Statistics> {
        let compute = || {
            let known = match &self.content {
                Content::Inline(batch) => statistics_of(&batch.columns[column]),
                Content::File(file) => file.statistics(column).unwrap_or_default(),
            };
            Arc::new(Statistics {
                num_rows: Precision::Exact(self.rows),
                total_byte_size: Precision::Absent,
                column_statistics: vec![known],
            })
        };
        self.statistics[column].get_or_init(compute).clone()
    }

    /// What `assemble` makes of each batch of the rows that `request` may want. Its columns are in
    /// ascending order.
    pub fn read(
        &self,
        request: ScanRequest,
        mut assemble: impl FnMut(usize, &mut dyn ScannedRows) -> Result<Option<Batch>> + 'static,
    ) -> Result<Elements<Batch>> {
        let batch = match &self.content {
            Content::File(file) => return Ok(Box::new(file.read(request, assemble)?)),
            Content::Inline(batch) => batch.project(&request.columns),
        };
        let all = 0..self.rows;
        let runs = if let RowChoice::Only(runs) = request.rows { runs } else { vec![all] };
        let size = request.batch_rows;
        let parts = runs.into_iter().flat_map(move |run| {
            run.clone().step_by(size).map(move |start| start..run.end.min(start + size))
        });
        Ok(Box::new(parts.filter_map(move |part| {
            let rows = batch.slice(part.start, part.len());
            let mut rows = InlineRows { rows, columns: &request.columns, first: part.start };
            assemble(part.len(), &mut rows).transpose()
        })))
    }

    pub fn whole(&self) -> Result<Batch> {
        if let Content::Inline(batch) = &self.content {
            return Ok(batch.clone());
        }
        let everything = || ScanRequest::of((0..self.columns.len()).collect(), self.rows);
        let own = everything();
        let batches =
            self.read(everything(), move |rows, source| own.assemble_from(rows, source))?;
        Batch::concat_like(&batches.collect::<Result<Vec<_>>>()?)
    }
}

/// Some neighbouring rows of a batch.
struct InlineRows<'a> {
    rows: Batch,
    /// Those of the piece that `rows` has.
    columns: &'a [usize],
    first: usize,
}

fn selected(values: &ArrayRef, selection: Option<&UInt32Array>) -> Result<ArrayRef> {
    Ok(selection.map_or(Ok(values.clone()), |rows| take(values, rows, None))?)
}

impl ScannedRows for InlineRows<'_> {
    fn load(&mut self, column: usize, selection: Option<&UInt32Array>) -> Result<ArrayRef> {
        selected(&self.rows.columns[self.columns.partition_point(|&it| it < column)], selection)
    }

    fn numbers(&self, selection: Option<&UInt32Array>) -> Result<ArrayRef> {
        let numbers = (self.first..self.first + self.rows.rows).map(|number| number as i64);
        selected(&(Arc::new(Int64Array::from_iter_values(numbers)) as _), selection)
    }
}

/// Bounds are worked out for the usual types of keys: integers, times and text.
fn statistics_of(values: &ArrayRef) -> ColumnStatistics {
    let bounds = match Physical::of(values) {
        Physical::I64 => {
            let values = values.as_primitive::<Int64Type>();
            [min(values), max(values)].map(|bound| bound.map(ScalarValue::from))
        }
        Physical::Text => {
            let values = values.as_string_view();
            let as_scalar = |text: &str| ScalarValue::Utf8View(Some(text.to_owned()));
            [min_string_view(values), max_string_view(values)].map(|bound| bound.map(as_scalar))
        }
        _ => [None, None],
    };
    let [least, greatest] = bounds.map(|bound| bound.map_or(Precision::Absent, Precision::Exact));
    ColumnStatistics::new_unknown()
        .with_min_value(least)
        .with_max_value(greatest)
        .with_null_count(Precision::Exact(values.null_count()))
}
