//! Functions and tables of your own, for SQL to use.
//!
//! | to add | make | and call |
//! | --- | --- | --- |
//! | a scalar function | a [`ScalarFunction`] | [`Session::register_scalar`] |
//! | an aggregate | an [`Operation`] | [`Session::register_aggregate`] |
//! | a table | a [`TableProvider`] | [`Session::register_provider`] |
//! | a table function | a closure that gives a [`TableProvider`] | [`Session::register_table_function`] |
//!
//! An error or a panic in any of them fails the query, with a message that names it.

mod fallback;
mod filter;
mod provider;
mod scalar;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::fallback::FallbackTable;
pub(super) use self::fallback::FindTable;
pub use self::filter::{Comparison, Filter};
pub use self::provider::{BatchStream, Scan, TableProvider};
use self::provider::{Declared, Provided};
pub use self::scalar::ScalarFunction;
use super::Session;
use crate::catalog::Entry;
use crate::data::{Batch, same_name};
use crate::functions::Environment;
use crate::functions::aggregate::CustomAggregate;
use crate::functions::typed::Arguments;
use crate::pipeline::aggregate::Operation;
use crate::pipeline::{Cause, catching_panics};
use crate::plan::{TableFunction, TableSource};
use crate::sql::listing;
use crate::{Error, Result};

/// A function takes the place of an earlier one of yours, but never of one of the engine's.
fn free_name(name: &str, is_of_a_table: bool) -> Result<String> {
    match listing::names(is_of_a_table).any(|own| same_name(own, name)) {
        true => Err(Error::name(format!("there is already a function named `{name}`"))),
        false => Ok(name.to_ascii_lowercase()),
    }
}

impl Session {
    /// Makes `function` the scalar function `name`.
    ///
    /// ```
    /// use sipql::extend::ScalarFunction;
    ///
    /// let session = sipql::Session::new();
    /// let initial = ScalarFunction::of_rows(|name: String| Ok(name.get(..1).map(String::from)))?;
    /// session.register_scalar("initial", initial)?;
    /// assert_eq!(session.query::<String>("SELECT initial('Oslo')").collect()?, ["O"]);
    /// # Ok::<(), sipql::Error>(())
    /// ```
    pub fn register_scalar(&self, name: &str, function: ScalarFunction) -> Result<()> {
        let name = free_name(name, false)?;
        self.state.catalog.configure(|names| {
            names.aggregates.remove(&name);
            names.scalars.insert(name.clone(), function.named(&name));
        });
        Ok(())
    }

    /// Makes `operation` a SQL aggregate called `name`. It works with GROUP BY, OVER, DISTINCT, FILTER and ORDER BY.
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
        let environment = Environment::starting_now(self.state.settings.lock().time_zone);
        let name = free_name(name, false)?;
        let aggregate = CustomAggregate::new(&name, operation, environment)?;
        self.state.catalog.configure(|names| {
            names.scalars.remove(&name);
            names.aggregates.insert(name, aggregate);
        });
        Ok(())
    }

    /// Makes `open` a function for FROM. The fields of `T`, or `T` itself, are its arguments, which
    /// are constants. It is called when a query is planned, perhaps more than once, so it should
    /// leave the work to the provider's `scan`.
    pub fn register_table_function<T: DeserializeOwned, P: TableProvider>(
        &self,
        name: &str,
        open: impl Fn(T) -> Result<P, Cause> + Send + Sync + 'static,
    ) -> Result<()> {
        let name = free_name(name, true)?;
        let arguments = Arguments::of::<T>()?;
        let own_name = name.clone();
        let parameters = arguments.types();
        let open = move |row: Batch, environment: &Environment| {
            let mut provider = None;
            let opened = catching_panics(|| {
                arguments.each_row(&row, environment, |_, given| {
                    provider = Some(open(given).map_err(Error::caused_by)?);
                    Ok(())
                })?;
                provider.ok_or_else(|| Error::value("an argument is NULL"))
            });
            let provider = opened.map_err(|error| error.within(format_args!("`{own_name}`")))?;
            Ok(Arc::new(Provided::new(&own_name, provider)?) as Arc<dyn TableSource>)
        };
        let function = TableFunction { parameters, open: Arc::new(open) };
        self.state.catalog.configure(|names| names.table_functions.insert(name, function));
        Ok(())
    }

    /// Makes `provider` the table `name`, in the place of any that has that name.
    pub fn register_provider(&self, name: &str, provider: impl TableProvider) -> Result<()> {
        let table = Provided::new(name, provider)?;
        self.state.catalog.register(name, Entry::Source(Arc::new(table)));
        Ok(())
    }

    /// Makes `name` a table with these columns, for a session that only [plans](Self::plan). To read
    /// it is an error.
    pub fn declare_table(&self, name: &str, schema: SchemaRef) -> Result<()> {
        self.register_provider(name, Declared(schema))
    }
}
