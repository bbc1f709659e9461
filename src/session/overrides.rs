//! What one handle of a session adds to its statements: parameters, limits, a policy or a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::extend::{FallbackTable, FindTable};
use super::query_plan::PlannedTable;
use super::{Policy, Session, Value};
use crate::cluster::Cluster;
use crate::functions::calendar::{Tz, zone_named};
use crate::pipeline::CancelHandle;
use crate::plan::Expr;
use crate::{Error, Result};

#[derive(Clone, Default)]
pub(super) struct Overrides {
    pub cancel: CancelHandle,
    pub timeout: Option<Duration>,
    pub memory_limit: Option<usize>,
    pub time_zone: Option<Tz>,
    pub policy: Option<Policy>,
    pub cluster: Option<Arc<dyn Cluster>>,
    /// Whether other statements will follow, if the program has said.
    pub has_followers: Option<bool>,
    /// By name in lower case.
    pub parameters: BTreeMap<String, Expr>,
    pub find_table: Option<Arc<FindTable>>,
    /// The tables as a plan that is being run saw them.
    pub planned_tables: Vec<PlannedTable>,
}

/// Each of these gives a handle on the same tables, whose statements alone are affected. They are
/// cheap enough to make for each request.
impl Session {
    /// Gives `$name` a value.
    ///
    /// ```
    /// let session = sipql::Session::new().with_parameter("n", 20);
    /// assert_eq!(session.query::<i64>("SELECT $n + 1").collect()?, [21]);
    /// # Ok::<(), sipql::Error>(())
    /// ```
    #[must_use]
    pub fn with_parameter(&self, name: &str, value: impl Into<Value>) -> Self {
        self.under(|overrides| {
            drop(overrides.parameters.insert(name.to_ascii_lowercase(), value.into().0))
        })
    }

    /// As [`with_parameter`](Self::with_parameter) for each, in a time linear in their number.
    #[must_use]
    pub fn with_parameters(&self, parameters: impl IntoIterator<Item = (String, Value)>) -> Self {
        let by_key = |(name, value): (String, Value)| (name.to_ascii_lowercase(), value.0);
        self.under(|overrides| overrides.parameters.extend(parameters.into_iter().map(by_key)))
    }

    /// Has `find` asked for a table whose name means nothing else. What it gives is not registered,
    /// so it is asked each time that the name is bound. It is never asked under a
    /// [policy](Self::restricted), or for the query of a materialised view.
    ///
    /// ```
    /// use sipql::extend::FallbackTable;
    ///
    /// let session = sipql::Session::new();
    /// let rows = session.execute("SELECT 42")?;
    /// let table = FallbackTable::of_batches(rows[0].schema(), rows)?;
    /// let find = move |name: &str| Ok((name == "answer").then(|| table.clone()));
    /// assert_eq!(session.with_fallback_tables(find).query::<i32>("FROM answer").collect()?, [42]);
    /// assert!(session.sql("FROM answer").is_err());
    /// # Ok::<(), sipql::Error>(())
    /// ```
    #[must_use]
    pub fn with_fallback_tables(
        &self,
        find: impl Fn(&str) -> Result<Option<FallbackTable>> + Send + Sync + 'static,
    ) -> Self {
        self.under(|overrides| overrides.find_table = Some(Arc::new(find)))
    }

    /// Has a statement fail with [`Timeout`](crate::ErrorKind::Timeout) if it has not ended this
    /// long after its planning began.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        self.under(|overrides| overrides.timeout = Some(timeout))
    }

    /// Gives each statement this [memory limit](crate::SessionBuilder::memory_limit).
    #[must_use]
    pub fn with_memory_limit(&self, bytes: usize) -> Self {
        self.under(|overrides| overrides.memory_limit = Some(bytes))
    }

    /// Gives each statement the time zone of this `name`, such as `Europe/Oslo`, as SET would.
    pub fn with_time_zone(&self, name: &str) -> Result<Self> {
        let unknown = || Error::value(format!("no time zone named {}", crate::error::quoted(name)));
        let time_zone = zone_named(name).ok_or_else(unknown)?;
        Ok(self.under(|overrides| overrides.time_zone = Some(time_zone)))
    }

    /// Has every statement stop when `cancel` is cancelled. Unlike
    /// [`Query::cancel_handle`](crate::Query::cancel_handle), that reaches one that is being
    /// planned.
    #[must_use]
    pub fn cancelled_by(&self, cancel: CancelHandle) -> Self {
        self.under(|overrides| overrides.cancel = cancel)
    }

    /// Says whether other statements will follow those of this handle, so that the [column
    /// cache](crate::SessionBuilder::column_cache) is filled only where that pays. With no word,
    /// it is filled from the second statement on that reads a file.
    #[must_use]
    pub fn expecting_more(&self, more: bool) -> Self {
        self.under(|overrides| overrides.has_followers = Some(more))
    }

    /// Holds every statement to `policy`.
    #[must_use]
    pub fn restricted(&self, policy: Policy) -> Self {
        self.under(|overrides| overrides.policy = Some(policy))
    }

    /// Has `cluster` do the work of every statement: see [`stages`](crate::stages). COPY then
    /// writes a folder, and EXPLAIN shows the stages.
    #[must_use]
    pub fn on_cluster(&self, cluster: Arc<dyn Cluster>) -> Self {
        self.under(|overrides| overrides.cluster = Some(cluster))
    }

    /// The most bytes that a statement of this handle may hold.
    pub fn memory_limit(&self) -> usize {
        self.overrides.memory_limit.unwrap_or_else(|| self.state.settings.lock().memory_limit)
    }

    /// How many bytes the session's [column cache](crate::SessionBuilder::column_cache) holds.
    pub fn cached_bytes(&self) -> usize {
        self.state.column_cache.bytes()
    }

    fn under(&self, change: impl FnOnce(&mut Overrides)) -> Self {
        let mut session = self.clone();
        change(&mut session.overrides);
        session
    }
}
