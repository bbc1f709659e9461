//! Typed pipelines as tables of SQL.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion_common::stats::Precision;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Session;
use crate::Result;
use crate::catalog::Entry;
use crate::data::{Batch, Field};
use crate::functions::typed::RowType;
use crate::pipeline::Pipeline;
use crate::plan::{ScanRequest, TableSource};

impl Session {
    /// Makes `pipeline` the table `name`, in the place of any that has that name. Each scan runs it
    /// afresh, as far as the query needs, and on the session's threads unless it sets its own.
    ///
    /// A struct's fields are the columns. Those of a tuple are `column0`, `column1` and so on, and
    /// any other type is the one column `value`. The types are found from `T`'s `Deserialize`.
    ///
    /// ```
    /// use sipql::pipeline::Pipeline;
    ///
    /// let session = sipql::Session::new();
    /// session.register_pipeline("squares", &Pipeline::from_iterator(|| 1_i64..).map(|n| n * n))?;
    /// let first = session.query::<i64>("SELECT value FROM squares WHERE value > 10 LIMIT 2");
    /// assert_eq!(first.collect()?, [16, 25]);
    /// # Ok::<(), sipql::Error>(())
    /// ```
    pub fn register_pipeline<T>(&self, name: &str, pipeline: &Pipeline<T>) -> Result<()>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
    {
        let hint = "give its columns with `register_pipeline_as`".to_owned();
        self.put_pipeline(
            name,
            pipeline,
            RowType::of::<T>().map_err(|error| error.with_hint(hint))?,
        )
    }

    /// As [`register_pipeline`](Self::register_pipeline), for a struct or a tuple whose columns are
    /// given. That is how a field that serde writes as text becomes a date, a time or a decimal.
    pub fn register_pipeline_as<T: Serialize + Send + 'static>(
        &self,
        name: &str,
        schema: SchemaRef,
        pipeline: &Pipeline<T>,
    ) -> Result<()> {
        self.put_pipeline(name, pipeline, RowType::with_columns(schema.fields().clone())?)
    }

    fn put_pipeline<T: Serialize + Send + 'static>(
        &self,
        name: &str,
        rows: &Pipeline<T>,
        ty: RowType,
    ) -> Result<()> {
        let table = PipelineTable { fields: ty.columns(), rows: rows.under_its_own_settings(), ty };
        self.state.catalog.register(name, Entry::Source(Arc::new(table)));
        Ok(())
    }
}

struct PipelineTable<T> {
    fields: Vec<Field>,
    rows: Pipeline<T>,
    ty: RowType,
}

impl<T: Serialize + Send + 'static> TableSource for PipelineTable<T> {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Absent
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let ty = self.ty.clone();
        self.rows.in_groups(request.batch_rows).step(move |rows| {
            let all = ty.batch(&rows)?;
            request.assemble_whole(all.rows, |column| Ok(all.columns[column].clone()))
        })
    }
}
