//! A table whose rows the program supplies, told what each scan needs.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion_common::stats::Precision;

use super::Filter;
use crate::data::interchange::{import_array, import_fields, import_type};
use crate::data::{Batch, Field};
use crate::pipeline::{Cause, Pipeline, catching_panics, source_of};
use crate::plan::{ColumnId, ScanRequest, TableSource};
use crate::{Error, Result};

/// What a [`TableProvider`] gives. Workers take turns to pull it, and it is dropped as soon as the
/// query needs no more.
pub type BatchStream = Box<dyn Iterator<Item = Result<RecordBatch, Cause>> + Send>;

/// Rows from a place that sipql does not know, such as a database or a service.
pub trait TableProvider: Send + Sync + 'static {
    /// Its columns. It is asked once.
    fn schema(&self) -> SchemaRef;

    /// The rows for one scan of a running query. Each batch must have the scan's
    /// [`columns`](Scan::columns), and may have others.
    fn scan(&self, scan: &Scan) -> Result<BatchStream, Cause>;

    /// Whether `scan` gives only rows that pass `filter`. A scan is told its limit only if this holds
    /// for all its conditions.
    fn applies(&self, _filter: &Filter) -> bool {
        false
    }

    /// About how many rows it has, for the order of joins.
    fn estimated_rows(&self) -> Option<u64> {
        None
    }
}

/// What a query needs of a table. A provider may ignore all of it: the engine checks every condition
/// and the limit again.
#[derive(Clone, Debug)]
pub struct Scan {
    columns: Vec<String>,
    filters: Vec<Filter>,
    limit: Option<usize>,
}

impl Scan {
    /// The columns that are used, also by the filters. `count(*)` uses none.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// A row that fails any of these is not needed. The query may have other conditions too.
    pub fn filters(&self) -> &[Filter] {
        &self.filters
    }

    /// No more rows than this are needed.
    pub fn limit(&self) -> Option<usize> {
        self.limit
    }
}

pub(super) struct Declared(pub SchemaRef);

impl TableProvider for Declared {
    fn schema(&self) -> SchemaRef {
        self.0.clone()
    }

    fn scan(&self, _: &Scan) -> Result<BatchStream, Cause> {
        Err("it is only declared, and has no rows to read".into())
    }
}

pub(super) struct Provided {
    name: String,
    fields: Vec<Field>,
    provider: Box<dyn TableProvider>,
}

impl Provided {
    pub fn new(name: &str, provider: impl TableProvider) -> Result<Self> {
        let fields = import_fields(&provider.schema())?;
        Ok(Self { name: name.to_owned(), fields, provider: Box::new(provider) })
    }

    fn told(&self, request: &ScanRequest) -> Scan {
        let name_at = |place: usize| self.fields[request.columns[place]].name.clone();
        let mut conditions = Vec::new();
        for filter in request.filters.iter().filter(|own| !own.is_dynamic()) {
            let name_of =
                |id: ColumnId| Some(name_at(filter.inputs[filter.layout.position(id).ok()?]));
            let parts = (*filter.expr).clone().conjuncts();
            conditions.extend(parts.iter().map(|part| Filter::of(part, &name_of)));
        }
        let is_applied = |filter: &Option<Filter>| {
            filter.as_ref().is_some_and(|filter| self.provider.applies(filter))
        };
        Scan {
            columns: (0..request.columns.len()).map(name_at).collect(),
            limit: request.limit.filter(|_| conditions.iter().all(is_applied)),
            filters: conditions.into_iter().flatten().collect(),
        }
    }

    fn column(&self, batch: &RecordBatch, column: usize) -> Result<arrow::array::ArrayRef> {
        let Field { name, ty } = &self.fields[column];
        let Some((position, field)) = batch.schema_ref().column_with_name(name) else {
            return Err(Error::name(format!("a batch has no column `{name}`")));
        };
        match import_type(field)? {
            given if given == *ty => import_array(batch.column(position), ty),
            given => Err(Error::types(format!("a batch has `{name}` as {given}, not {ty}"))),
        }
    }

    fn guarded<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        catching_panics(work)
            .map_err(|error| error.within(format_args!("the table `{}`", self.name)))
    }
}

impl TableSource for Provided {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> Precision<usize> {
        let estimate = self.provider.estimated_rows();
        estimate.map_or(Precision::Absent, |rows| Precision::Inexact(rows as usize))
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |_| {
            let start = || self.provider.scan(&self.told(&request)).map_err(Error::caused_by);
            let mut stream = Some(self.guarded(start)?);
            let table = self.clone();
            let batches = std::iter::from_fn(move || {
                let rest = stream.as_mut()?;
                let next = table.guarded(|| rest.next().transpose().map_err(Error::caused_by));
                stream.take_if(|_| !matches!(next, Ok(Some(_))));
                next.transpose()
            });
            let table = self.clone();
            let request = request.clone();
            Ok(source_of(batches, move |batch| {
                let batch = batch?;
                let column = |column| table.guarded(|| table.column(&batch, column));
                Ok(request.in_batches(request.assemble_whole(batch.num_rows(), column)?))
            }))
        })
    }
}
