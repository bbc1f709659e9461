//! The sources of rows that a plan can scan.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion_common::stats::Precision;
use datafusion_common::{ColumnStatistics, Statistics};

use super::{GrowingSource, ScanRequest, Series, TablePiece, Unsettled};
use crate::Result;
use crate::data::{Batch, Field, Type};
use crate::functions::Environment;
use crate::pipeline::Pipeline;

/// The paths that mean standard input and output, on any system.
pub(crate) const STDIN: &str = "/dev/stdin";
pub(crate) const STDOUT: &str = "/dev/stdout";

/// A table that does not tell its size is taken to be fairly large.
const UNKNOWN_SIZE: f64 = 1e6;

type OpenTable = dyn Fn(Batch, &Environment) -> Result<Arc<dyn TableSource>> + Send + Sync;

/// A function for FROM, of the program that embeds the engine.
#[derive(Clone)]
pub(crate) struct TableFunction {
    pub parameters: Vec<Type>,
    /// Is given one row of the arguments.
    pub open: Arc<OpenTable>,
}

/// What CREATE TABLE said of a column besides its type.
#[derive(Clone, Default)]
pub(crate) struct ColumnRules {
    pub is_required: bool,
    /// `PRI` or `UNI`, as DESCRIBE shows it.
    pub key: Option<&'static str>,
    /// The value of the column when an INSERT leaves it out, if that is not NULL.
    pub default_sql: Option<String>,
}

pub(crate) enum Portable {
    Series(Series),
    Batches(Vec<Batch>),
}

/// Rows that a plan can scan.
pub(crate) trait TableSource: Send + Sync {
    fn fields(&self) -> &[Field];

    fn row_count(&self) -> Precision<usize>;

    /// What is known of a column without reading it. Bounds leave out NULL and NaN, and an
    /// exact one is what `min` or `max` gives.
    fn column_statistics(&self, _column: usize) -> ColumnStatistics {
        ColumnStatistics::new_unknown()
    }

    /// The values of a column in some rows from across the table, the same rows for every column.
    /// Only estimates rest on it.
    fn sample(&self, _column: usize) -> Option<ArrayRef> {
        None
    }

    /// About how much text a scan parses, however few columns it wants. `None` if it parses none,
    /// or if its filters or the column cache may spare it some.
    fn text_bytes(&self) -> Option<f64> {
        None
    }

    /// Whether it can go straight to a row by its number, and so takes any
    /// [`RowChoice`](super::RowChoice). Its row count is then exact.
    fn numbers_rows(&self) -> bool {
        false
    }

    /// Set if the table is followed, and so has no end to `scan` to.
    fn growing(&self) -> Option<&dyn GrowingSource> {
        None
    }

    /// Its rows in a form that can be sent to another process, if it is no file and has one.
    fn portable(&self) -> Option<Portable> {
        None
    }

    /// All its rows, in order, if it is no file and can tell what has changed in these columns.
    fn into_pieces(self: Arc<Self>, _columns: &[usize]) -> Option<Vec<TablePiece>> {
        None
    }

    /// Set if a column is text only because its true type is in doubt.
    fn unsettled(&self, _column: usize) -> Option<Arc<Unsettled>> {
        None
    }

    fn rules(&self, _column: usize) -> ColumnRules {
        ColumnRules::default()
    }

    /// The rows that the request asks for, in the table's order. Reads nothing until it is pulled.
    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch>;
}

impl dyn TableSource {
    /// What a scan of these `columns` tells the optimiser.
    pub fn statistics(&self, columns: &[usize]) -> Statistics {
        Statistics {
            num_rows: self.row_count(),
            total_byte_size: Precision::Absent,
            column_statistics: columns.iter().map(|&at| self.column_statistics(at)).collect(),
        }
    }

    pub fn estimated_rows(&self) -> f64 {
        self.row_count().get_value().map_or(UNKNOWN_SIZE, |rows| *rows as f64)
    }
}

impl fmt::Debug for dyn TableSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.fields()).finish()
    }
}
