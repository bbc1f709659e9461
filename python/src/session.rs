//! `sipql.Session`: its settings, its tables, and the way from a script to a result.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use arrow::datatypes::Schema;
use pyo3::prelude::*;
use pyo3::types::{PyDelta, PyMapping, PyString, PyTuple};
use sipql::text::byte_count;
use sipql::{ErrorKind, Query, Script, Statement};

use crate::error::{Failure, Result};
use crate::function::{Convention, scalar_function};
use crate::import::read_table;
use crate::interpreter::warn;
use crate::parameters::Parameters;
use crate::plan::QueryPlan;
use crate::policy::Policy;
use crate::provider::LazyTable;
use crate::result::{Effect, LazyResult, Source};
use crate::run::Returned;
use crate::runner::interruptibly;
use crate::types::{NamedType, field_of};
use crate::variables::Variables;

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

    /// Checks a query and gives its lazy result. `params` is a mapping with the value of each
    /// `$name`, or a sequence with that of each `?`.
    ///
    /// A statement that changes anything runs at once. Of several statements, all but the last do.
    #[pyo3(signature = (query, params=None))]
    fn sql(
        &self,
        py: Python<'_>,
        query: &str,
        params: Option<&Bound<'_, PyAny>>,
    ) -> Result<LazyResult> {
        let variables = Variables::of_caller(py)?;
        let parameters = Parameters::of(params)?;
        let session = self.for_call(parameters.clone(), &variables);
        let script = Script::new(query);
        let (noting, notes) = channel();
        let result = interruptibly(&session.engine.clone(), move |engine| {
            let mut names = BTreeSet::new();
            for statement in script.clone() {
                engine.check_parameters(&statement)?;
                names.extend(statement.parameter_names().map(str::to_owned));
            }
            parameters.check_used(names.iter().map(String::as_str))?;
            session.run_script(engine, script, &noting)
        });
        notes.try_iter().try_for_each(|note| warn(&note))?;
        result
    }

    /// The plan of one statement, as EXPLAIN prints it. Nothing is run, not even a COPY.
    #[pyo3(signature = (query, params=None))]
    fn explain(
        &self,
        py: Python<'_>,
        query: String,
        params: Option<&Bound<'_, PyAny>>,
    ) -> Result<String> {
        let variables = Variables::of_caller(py)?;
        let session = self.for_call(Parameters::of(params)?, &variables);
        interruptibly(&session.engine, move |engine| Ok(engine.sql(&query)?.explain()))
    }

    /// The plan of one query, as data. Only a parameter that shapes it, such as a path, needs a
    /// value.
    #[pyo3(signature = (query, params=None))]
    fn plan(
        &self,
        py: Python<'_>,
        query: String,
        params: Option<&Bound<'_, PyAny>>,
    ) -> Result<QueryPlan> {
        let variables = Variables::of_caller(py)?;
        let session = self.for_call(Parameters::of(params)?, &variables);
        interruptibly(&session.engine, move |engine| Ok(engine.plan(&query)?)).map(QueryPlan::new)
    }

    /// Makes `source` the table `name`, in the place of any that has that name.
    ///
    /// A path, a LazyFrame or a dataset is read by each query that uses it. Other Arrow data is
    /// read once, now.
    fn register(&self, name: &str, source: &Bound<'_, PyAny>) -> Result<()> {
        let py = source.py();
        if source.is_instance_of::<PyString>() || source.hasattr("__fspath__")? {
            let path: PathBuf = source.extract()?;
            return Ok(py.detach(|| self.engine.register_file(name, path))?);
        }
        if let Some(lazy) = LazyTable::of(source)? {
            return Ok(py.detach(|| self.engine.register_provider(name, lazy))?);
        }
        if let Ok(result) = source.cast::<LazyResult>() {
            refuse_endless(result.get().is_endless())?;
        }
        let (schema, batches) = read_table(source)?;
        Ok(py.detach(|| self.engine.register_batches(name, schema, batches))?)
    }

    /// Makes `name` a table that can be planned and not read. `columns` has the SQL type of each.
    fn declare_table(&self, name: &str, columns: &Bound<'_, PyMapping>) -> Result<()> {
        let named_types: Vec<NamedType> = columns.items()?.extract()?;
        let fields = named_types.iter().map(|(column, sql_type)| field_of(column, sql_type));
        let schema = Schema::new(fields.collect::<Result<Vec<_>>>()?);
        Ok(columns.py().detach(|| self.engine.declare_table(name, schema.into()))?)
    }

    /// Makes `function` the scalar function `name`, with these SQL types.
    ///
    /// With `type="arrow"` it takes and gives pyarrow arrays. With `null_handling="special"` it is
    /// given NULLs too. With `side_effects` it is called for every row, whatever its arguments.
    #[pyo3(signature = (
        name, function, parameters, return_type, *,
        r#type="native", null_handling="default", side_effects=false
    ))]
    #[expect(clippy::too_many_arguments, reason = "Python gives them by name")]
    fn create_function(
        &self,
        name: &str,
        function: &Bound<'_, PyAny>,
        parameters: Vec<String>,
        return_type: &str,
        r#type: &str,
        null_handling: &str,
        side_effects: bool,
    ) -> Result<()> {
        let py = function.py();
        if !function.is_callable() {
            let message = format!("`{}` cannot be called", function.get_type().name()?);
            return Err(Failure::new(ErrorKind::Type, message));
        }
        let convention = Convention {
            takes_arrays: is_second_choice("type", r#type, ["native", "arrow"])?,
            takes_nulls: is_second_choice("null_handling", null_handling, ["default", "special"])?,
            has_side_effects: side_effects,
        };
        if convention.takes_arrays {
            py.import("pyarrow")?;
        }
        let callable = function.clone().unbind();
        let scalar = scalar_function(callable, &parameters, return_type, convention)?;
        Ok(py.detach(|| self.engine.register_scalar(name, scalar))?)
    }

    /// A handle on the same tables, whose statements are held to `policy`.
    fn restricted(&self, policy: &Policy) -> Self {
        Self { engine: self.engine.restricted(policy.0.clone()), ..*self }
    }

    /// A handle on the same tables, whose statements fail once they have run for so many seconds.
    fn with_timeout(&self, timeout: &Bound<'_, PyAny>) -> Result<Self> {
        Ok(Self { engine: self.engine.with_timeout(duration_of(timeout)?), ..*self })
    }

    /// A handle on the same tables, whose statements each have this memory limit.
    fn with_memory_limit(&self, limit: &Bound<'_, PyAny>) -> Result<Self> {
        Ok(Self { engine: self.engine.with_memory_limit(bytes_in(limit)?), ..*self })
    }

    /// A handle on the same tables, whose statements have the time zone of this name.
    fn with_time_zone(&self, name: &str) -> Result<Self> {
        Ok(Self { engine: self.engine.with_time_zone(name)?, ..*self })
    }

    /// Whether a BEGIN has not yet had its COMMIT or ROLLBACK.
    #[getter]
    fn in_transaction(&self, py: Python<'_>) -> bool {
        py.detach(|| self.engine.is_in_transaction())
    }
}

impl Session {
    /// The handle for the SQL of one call.
    pub fn for_call(&self, parameters: Parameters, variables: &Variables) -> Self {
        Self { engine: variables.behind(&self.engine.with_parameters(parameters.values)), ..*self }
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
            return Ok(LazyResult::of_query(self, Source::Statement(statement), &query));
        }
        let plan = query.explain();
        Ok(LazyResult::of_effect(Effect { plan, ..run_to_end(query, notes)? }))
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

/// Gives what it changed and returned, without its plan. The notes are sent however it ends, since
/// a continuous COPY ends by Ctrl-C.
fn run_to_end(query: Query, notes: &Sender<String>) -> Result<Effect> {
    let is_continuous = query.is_continuous();
    let mut returned = (query.has_result() && query.changes_data()).then(Vec::new);
    let mut batches = query.run();
    let mut latest = Vec::new();
    let outcome: Result<()> = loop {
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
    let changed_rows = batches.changed_rows();
    let with_schema = |rows| Ok(Returned { schema: batches.schema()?, batches: rows });
    let returned = outcome.and_then(|()| returned.map(with_schema).transpose())?;
    Ok(Effect { returned, changed_rows, ..Effect::default() })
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

/// `timeout` is a number of seconds or a `timedelta`.
fn duration_of(timeout: &Bound<'_, PyAny>) -> Result<Duration> {
    let seconds: f64 = match timeout.is_instance_of::<PyDelta>() {
        true => timeout.call_method0("total_seconds")?.extract()?,
        false => timeout.extract()?,
    };
    Duration::try_from_secs_f64(seconds).ok().filter(|length| !length.is_zero()).ok_or_else(|| {
        let message = format!("a timeout must be finite and above zero, not {seconds}");
        Failure::new(ErrorKind::Value, message)
    })
}

fn is_second_choice(setting: &str, given: &str, [first, second]: [&str; 2]) -> Result<bool> {
    if given != first && given != second {
        let message = format!("{setting} must be '{first}' or '{second}', not '{given}'");
        return Err(Failure::new(ErrorKind::Value, message));
    }
    Ok(given == second)
}
