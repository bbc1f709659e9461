//! `sipql.Session`: its settings, its tables, and the way from a script to a result.

use std::path::PathBuf;
use std::sync::mpsc::{Sender, channel};

use pyo3::prelude::*;
use pyo3::types::{PyMapping, PyString, PyTuple};
use sipql::text::byte_count;
use sipql::{ErrorKind, Query, Script, Statement};

use crate::error::{Failure, Result};
use crate::import::read_table;
use crate::interpreter::warn;
use crate::parameters::with_parameters;
use crate::result::LazyResult;
use crate::run::Returned;
use crate::runner::interruptibly;

/// Tables, views and settings, and the SQL that runs on them. Threads can share one.
#[pyclass(module = "sipql", frozen)]
#[derive(Clone)]
pub struct Session {
    pub engine: sipql::Session,
    /// Whether a continuous query stops at the end of what its files hold.
    pub is_once: bool,
    pub has_checkpoint: bool,
}

#[pymethods]
impl Session {
    #[new]
    #[pyo3(signature = (database=None, *, read_only=false, threads=None, memory_limit=None, temp_dir=None, once=false, checkpoint=None))]
    #[expect(clippy::too_many_arguments, reason = "Python gives them by name")]
    fn new(
        py: Python<'_>,
        database: Option<PathBuf>,
        read_only: bool,
        threads: Option<i64>,
        memory_limit: Option<&Bound<'_, PyAny>>,
        temp_dir: Option<PathBuf>,
        once: bool,
        checkpoint: Option<PathBuf>,
    ) -> Result<Self> {
        let mut builder = sipql::Session::builder().once(once);
        let has_checkpoint = checkpoint.is_some();
        if let Some(threads) = threads {
            builder = builder.threads(above_zero("threads", threads)?);
        }
        if let Some(limit) = memory_limit {
            builder = builder.memory_limit(bytes_in(limit)?);
        }
        if let Some(folder) = temp_dir {
            builder = builder.temp_dir(folder);
        }
        if let Some(folder) = checkpoint {
            builder = builder.checkpoint(folder);
        }
        let engine = match database {
            Some(path) if read_only => py.detach(|| builder.open_read_only(path))?,
            Some(path) => py.detach(|| builder.open(path))?,
            None if read_only => {
                return Err(Failure::new(ErrorKind::Value, "read_only needs a database"));
            }
            None => builder.build(),
        };
        Ok(Self { engine, is_once: once, has_checkpoint })
    }

    /// Rolls back any transaction, and lets go of the database. Every commit is safe without it.
    fn close(&self, py: Python<'_>) {
        py.detach(|| self.engine.close());
    }

    fn __enter__(session: Py<Self>) -> Py<Self> {
        session
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python<'_>, _exception: &Bound<'_, PyTuple>) {
        self.close(py);
    }

    /// Checks a query and gives its lazy result. `params` has the value of each `$name`.
    ///
    /// A statement that changes anything runs at once. Of several statements, all but the last do.
    #[pyo3(signature = (query, params=None))]
    fn sql(&self, query: &str, params: Option<&Bound<'_, PyMapping>>) -> Result<LazyResult> {
        let session = Self { engine: self.with(params)?, ..*self };
        let script = Script::new(query);
        let (noting, notes) = channel();
        let result = interruptibly(&session.engine.clone(), move |engine| {
            script.clone().try_for_each(|statement| engine.check_parameters(&statement))?;
            session.run_script(engine, script, &noting)
        });
        notes.try_iter().try_for_each(|note| warn(&note))?;
        result
    }

    /// The plan of one statement, as EXPLAIN prints it. Nothing is run, not even a COPY.
    #[pyo3(signature = (query, params=None))]
    fn explain(&self, query: String, params: Option<&Bound<'_, PyMapping>>) -> Result<String> {
        interruptibly(&self.with(params)?, move |engine| Ok(engine.sql(&query)?.explain()))
    }

    /// Makes `source` the table `name`, in the place of any that has that name.
    ///
    /// A path is read by each query that uses it. Arrow data is read once, now.
    fn register(&self, name: &str, source: &Bound<'_, PyAny>) -> Result<()> {
        let py = source.py();
        if source.is_instance_of::<PyString>() || source.hasattr("__fspath__")? {
            let path: PathBuf = source.extract()?;
            return Ok(py.detach(|| self.engine.register_file(name, path))?);
        }
        if let Ok(result) = source.cast::<LazyResult>() {
            refuse_endless(result.get().is_endless())?;
        }
        let (schema, batches) = read_table(source)?;
        Ok(py.detach(|| self.engine.register_batches(name, schema, batches))?)
    }
}

impl Session {
    fn with(&self, params: Option<&Bound<'_, PyMapping>>) -> Result<sipql::Session> {
        params
            .map_or_else(|| Ok(self.engine.clone()), |params| with_parameters(&self.engine, params))
    }

    /// Runs all but a last statement that has a result. `engine` is this session, as Ctrl-C stops it.
    fn run_script(
        self,
        engine: &sipql::Session,
        script: Script,
        notes: &Sender<String>,
    ) -> Result<LazyResult> {
        let mut statements = script.peekable();
        while let Some(statement) = statements.next() {
            let query = engine.statement(&statement)?;
            let is_last = statements.peek().is_none();
            if !is_last {
                refuse_endless(query.has_result() && self.is_endless(&query))?;
                run_to_end(query, notes)?;
            } else {
                return self.result_of(statement, query, notes);
            }
        }
        Err(Failure::new(ErrorKind::Syntax, "there is no statement"))
    }

    fn result_of(
        self,
        statement: Statement,
        query: Query,
        notes: &Sender<String>,
    ) -> Result<LazyResult> {
        if query.has_result() && !query.changes_data() {
            return Ok(LazyResult::of_query(self, statement, &query));
        }
        let plan = query.explain();
        let returned = run_to_end(query, notes)?;
        Ok(LazyResult::of_effect(plan, returned))
    }

    pub fn is_endless(&self, query: &Query) -> bool {
        query.is_continuous() && !self.is_once
    }
}

/// For whatever needs all the rows of a query.
pub fn refuse_endless(is_endless: bool) -> Result<()> {
    let message = "a continuous query may never end, so its rows cannot all be read";
    let hint = "iterate over its result, or take what is there now with Session(once=True)";
    if is_endless { Err(Failure::hinted(ErrorKind::Unsupported, message, hint)) } else { Ok(()) }
}

/// Gives the rows that a change returns, if it does. The notes are sent however it ends, since a
/// continuous COPY ends by Ctrl-C.
fn run_to_end(query: Query, notes: &Sender<String>) -> Result<Option<Returned>> {
    let is_continuous = query.is_continuous();
    let mut returned = (query.has_result() && query.changes_data()).then(Vec::new);
    let mut batches = query.run();
    let mut latest = Vec::new();
    let outcome = loop {
        match batches.next() {
            Some(Ok(_)) if is_continuous => latest = batches.notes(),
            Some(Ok(batch)) => returned.iter_mut().for_each(|all| all.push(batch.clone())),
            Some(Err(error)) => break Err(error.into()),
            None => {
                latest = batches.notes();
                break Ok(());
            }
        }
    };
    latest.into_iter().try_for_each(|note| notes.send(note)).ok();
    let with_schema = |rows| Ok(Returned { schema: batches.schema()?, batches: rows });
    outcome.and_then(|()| returned.map(with_schema).transpose())
}

fn above_zero(setting: &str, number: i64) -> Result<usize> {
    usize::try_from(number).ok().filter(|&number| number > 0).ok_or_else(|| {
        Failure::new(ErrorKind::Value, format!("{setting} must be above zero, not {number}"))
    })
}

fn bytes_in(limit: &Bound<'_, PyAny>) -> Result<usize> {
    let Ok(text) = limit.extract::<&str>() else {
        return above_zero("memory_limit", limit.extract()?);
    };
    byte_count(text).ok_or_else(|| {
        let message = format!("memory_limit must be a size such as '512MB', not '{text}'");
        Failure::new(ErrorKind::Value, message)
    })
}
