//! Tables that the program supplies only when a statement names one that the session lacks.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::TableProvider;
use super::provider::Provided;
use crate::Result;
use crate::catalog::{Table, TableScan};
use crate::plan::TableSource;

pub(in crate::session) type FindTable = dyn Fn(&str) -> Result<Option<FallbackTable>> + Send + Sync;

/// A table for [`Session::with_fallback_tables`](crate::Session::with_fallback_tables). Its clones
/// share its rows.
#[derive(Clone)]
pub struct FallbackTable(pub(in crate::session) Arc<dyn TableSource>);

impl FallbackTable {
    /// The rows of `batches`, which all have `schema`.
    pub fn of_batches(
        schema: SchemaRef,
        batches: impl IntoIterator<Item = RecordBatch>,
    ) -> Result<Self> {
        let table = Table::import(&schema, batches)?;
        Ok(Self(Arc::new(TableScan::new(table.into(), None))))
    }

    /// The rows of `provider`, whose errors have `name` in their messages.
    pub fn of_provider(name: &str, provider: impl TableProvider) -> Result<Self> {
        Ok(Self(Arc::new(Provided::new(name, provider)?)))
    }
}

impl fmt::Debug for FallbackTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FallbackTable").finish_non_exhaustive()
    }
}
