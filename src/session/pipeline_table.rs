//! Typed pipelines as tables of SQL, and their aggregate operations as its aggregates.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Session;
use super::catalog::Entry;
use crate::data::{Batch, Field, same_name};
use crate::functions::aggregate::CustomAggregate;
use crate::functions::typed::RowType;
use crate::functions::{Environment, listing};
use crate::pipeline::Pipeline;
use crate::pipeline::aggregate::Operation;
use crate::plan::{ScanRequest, TableSource};
use crate::{Error, Result};

/// A pipeline's size is unknown until it has run, so it is taken to be fairly large.
const ESTIMATED_ROWS: f64 = 1e6;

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
        self.state.put(name, Entry::Source(Arc::new(table)));
        Ok(())
    }

    /// Makes `operation` a SQL aggregate, in the place of any earlier one of the user's with that
    /// `name`. It works with GROUP BY, OVER, DISTINCT, FILTER and ORDER BY.
    ///
    /// The fields of `T`, or `T` itself, are the arguments. A row is left out if it has NULL for one
    /// that is no `Option`. Accumulators go from worker to worker as bytes, by serde. An operation
    /// with no `combine` gets its rows in order, at the price of holding them all. Any other gets
    /// them in no fixed order, unless the call has an ORDER BY.
    ///
    /// ```
    /// use sipql::pipeline::aggregate::top_n;
    ///
    /// let session = sipql::Session::new();
    /// session.register_aggregate("top_two", top_n(2, |n: &i64| *n))?;
    /// let best = session.query::<Vec<i64>>("SELECT top_two(range) FROM range(10)");
    /// assert_eq!(best.collect()?, [[9, 8]]);
    /// # Ok::<(), sipql::Error>(())
    /// ```
    pub fn register_aggregate<T, A, R>(
        &self,
        name: &str,
        operation: Operation<T, A, R>,
    ) -> Result<()>
    where
        T: DeserializeOwned + 'static,
        A: Serialize + DeserializeOwned + Send + 'static,
        R: Serialize + DeserializeOwned + Send + 'static,
    {
        if listing::names(false).any(|own| same_name(own, name)) {
            return Err(Error::name(format!("there is already a function named `{name}`")));
        }
        let environment = Environment::starting_now(self.state.settings.lock().time_zone);
        let name = name.to_ascii_lowercase();
        let aggregate = CustomAggregate::new(&name, operation, environment)?;
        self.state.aggregates.lock().insert(name, aggregate);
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

    fn estimated_rows(&self) -> f64 {
        ESTIMATED_ROWS
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let ty = self.ty.clone();
        self.rows.in_groups(request.batch_rows).step(move |rows| {
            let all = ty.batch(&rows)?;
            request.assemble_whole(all.rows, |column| Ok(all.columns[column].clone()))
        })
    }
}
