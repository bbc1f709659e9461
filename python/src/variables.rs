//! The caller's variables as tables, for the names that mean nothing to the session.
//!
//! Variables are looked at only while the call that was given the SQL lasts. The tables that they
//! gave are kept for later runs of the same result, and the session never holds them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use sipql::extend::FallbackTable;

use crate::callback::call_back_for_error;
use crate::error::Result;
use crate::import::read_table;
use crate::provider::LazyTable;
use crate::result::LazyResult;
use crate::session::refuse_endless;

/// The caller's scope, which is open to the engine until this is dropped.
pub struct Variables(Arc<Mutex<Tables>>);

/// It is never locked while Python is called.
struct Tables {
    /// A `sipql._variables.Scope`.
    scope: Option<Arc<Py<PyAny>>>,
    found: HashMap<String, FallbackTable>,
}

impl Variables {
    pub fn of_caller(py: Python<'_>) -> Result<Self> {
        let scope = py.import("sipql._variables")?.call_method0("Scope")?.unbind();
        let tables = Tables { scope: Some(scope.into()), found: HashMap::new() };
        Ok(Self(Arc::new(tables.into())))
    }

    /// A handle on `session` that falls back on them.
    pub fn behind(&self, session: &sipql::Session) -> sipql::Session {
        let tables = self.0.clone();
        session.with_fallback_tables(move |name| find(&tables, name))
    }
}

impl Drop for Variables {
    fn drop(&mut self) {
        let scope = locked(&self.0).scope.take();
        // Outside the lock, since it may run Python code.
        drop(scope);
    }
}

fn locked(tables: &Mutex<Tables>) -> MutexGuard<'_, Tables> {
    tables.lock().unwrap_or_else(PoisonError::into_inner)
}

fn find(tables: &Mutex<Tables>, name: &str) -> sipql::Result<Option<FallbackTable>> {
    if let Some(table) = locked(tables).found.get(name) {
        return Ok(Some(table.clone()));
    }
    let Some(scope) = locked(tables).scope.clone() else { return Ok(None) };
    let table = call_back_for_error(|py| {
        let variable = scope.bind(py).call_method1("table_named", (name,))?;
        let table = (!variable.is_none()).then(|| table_of(name, &variable)).transpose();
        table.map_err(|failure| failure.within(&format!("the variable `{name}`")))
    })?;
    locked(tables).found.extend(table.clone().map(|table| (name.to_owned(), table)));
    Ok(table)
}

fn table_of(name: &str, variable: &Bound<'_, PyAny>) -> Result<FallbackTable> {
    if let Some(lazy) = LazyTable::of(variable)? {
        return Ok(FallbackTable::of_provider(name, lazy)?);
    }
    if let Ok(result) = variable.cast::<LazyResult>() {
        refuse_endless(result.get().is_endless())?;
    }
    let (schema, batches) = read_table(variable)?;
    Ok(variable.py().detach(|| FallbackTable::of_batches(schema, batches))?)
}
