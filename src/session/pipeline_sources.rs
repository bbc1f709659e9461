//! Typed pipelines whose elements come from SQL or from files.

use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::{Query, Session};
use crate::data::interchange::import_array;
use crate::data::{Batch, Field, Type, same_name, sql_string};
use crate::functions::typed::{RowType, read_rows};
use crate::io::OpenFiles;
use crate::pipeline::{Pipeline, Run, Source, source_of};
use crate::{Error, Result};

impl Session {
    /// A pipeline of the rows of a query, each read into a `T` by serde. Nothing is planned or read
    /// until it runs. It sees the session's tables as they are now, and files as they are then.
    ///
    /// A struct takes columns by name, a tuple by position, and any other type the only one. NULL
    /// takes an `Option`. Dates, times and decimals are given as text, which is how `chrono` and the
    /// decimal crates read them. A value that does not fit is an error that names its row and column.
    ///
    /// ```
    /// let session = sipql::Session::new();
    /// let sql = "SELECT customer, sum(total) FROM 'examples/data/orders.csv' GROUP BY 1";
    /// let large = session.query::<(Option<u32>, f64)>(sql).filter(|(_, total)| *total > 1e6);
    /// assert_eq!(large.count()?, 0);
    /// # Ok::<(), sipql::Error>(())
    /// ```
    #[track_caller]
    pub fn query<T: DeserializeOwned + Send + 'static>(&self, sql: &str) -> Pipeline<T> {
        let sql = sql.to_owned();
        self.rows_of(move |session| session.sql(&sql)).described("query", &[])
    }

    /// A pipeline of the rows of a file, a pattern or a folder: see [`query`](Self::query), which
    /// can also give a reader options.
    ///
    /// For a struct, only its own columns are read. A `String` gets a CSV field as it is written,
    /// even if the column looks like numbers.
    #[track_caller]
    pub fn rows<T: DeserializeOwned + Send + 'static>(
        &self,
        path: impl AsRef<Path>,
    ) -> Pipeline<T> {
        let path = path.as_ref().to_owned();
        self.rows_of(move |session| plan_for::<T>(session, &path_literal(&path)?))
            .described("rows", &[])
    }

    /// A pipeline of the lines of a text file, a pattern or a folder, without their ends.
    #[track_caller]
    pub fn lines(&self, path: impl AsRef<Path>) -> Pipeline<String> {
        let path = path.as_ref().to_owned();
        let sql =
            move || path_literal(&path).map(|path| format!("SELECT line FROM read_lines({path})"));
        self.rows_of(move |session| session.sql(&sql()?)).described("lines", &[])
    }

    fn rows_of<T: DeserializeOwned + Send + 'static>(
        &self,
        plan: impl Fn(&Session) -> Result<Query> + Send + Sync + 'static,
    ) -> Pipeline<T> {
        // A snapshot, so that the pipeline can become a table of this session and yet never read
        // itself or keep it alive.
        let with_state =
            |state| Session { state: Arc::new(state), overrides: self.overrides.clone() };
        let snapshot = self.state.snapshot().map(with_state);
        Pipeline::new(move |run| {
            plan(&snapshot.clone()?.cancelled_by(run.cancel.clone()))
                .and_then(|query| typed_rows(query, run))
                .map_err(|error| run.blame.name_on(error))
        })
    }
}

fn typed_rows<T: DeserializeOwned + 'static>(query: Query, run: &Run) -> Result<Source<T>> {
    if !query.has_result() {
        return Err(Error::types("the statement is no query, and gives no rows"));
    }
    let environment = query.context.environment;
    let blame = run.blame.clone();
    let mut batches = query.run();
    let fields = batches.fields()?;
    let numbered = batches.scan(1, |next, batch| {
        let first = *next;
        *next += batch.as_ref().map_or(0, |batch| batch.num_rows());
        Some((first, batch))
    });
    Ok(source_of(numbered, move |(first, batch)| {
        let batch = batch.map_err(|error| blame.name_on(error))?;
        let columns =
            batch.columns().iter().zip(&fields).map(|(all, field)| import_array(all, &field.ty));
        let batch = Batch::new(columns.collect::<Result<_>>()?, batch.num_rows());
        let placed = |(number, row): (usize, Result<T>)| {
            row.map_err(|misfit| blame.name_on(misfit.within(format_args!("row {number}"))))
        };
        Ok(Vec::from_iter((first..).zip(read_rows(&batch, &fields, &environment)).map(placed)))
    }))
}

fn path_literal(path: &Path) -> Result<String> {
    super::path_text(path).map(sql_string)
}

/// The query that reads from a file what a `T` needs.
fn plan_for<T: DeserializeOwned>(session: &Session, path: &str) -> Result<Query> {
    let whole = session.sql(&format!("FROM {path}"))?;
    let (Ok(wanted), own) = (RowType::of::<T>(), whole.fields()) else { return Ok(whole) };
    let find = |(place, field): (usize, &Field)| match wanted.has_names() {
        true => own.iter().find(|own| same_name(&own.name, &field.name)),
        false => own.get(place),
    };
    let columns = wanted.columns();
    let found: Vec<Option<&Field>> = columns.iter().enumerate().map(find).collect();
    let is_csv = |files: &OpenFiles| files.source.decisions().contains(&("format", "csv".into()));
    let is_csv = whole.context.files.list().iter().any(is_csv);
    let as_text = |(wanted, own): (&Field, &Option<&Field>)| {
        let own = own.filter(|_| is_csv && wanted.ty == Type::Varchar)?;
        Some(format!("{}: 'VARCHAR'", sql_string(&own.name)))
    };
    let table = match Vec::from_iter(columns.iter().zip(&found).filter_map(as_text)).join(", ") {
        none if none.is_empty() => path.to_owned(),
        types => format!("read_csv({path}, types => {{{types}}})"),
    };
    // A field with no column of its name may have one under an alias.
    let quoted =
        |own: &Option<&Field>| own.map(|own| format!("\"{}\"", own.name.replace('"', "\"\"")));
    let names = found.iter().map(quoted).collect::<Option<Vec<_>>>().filter(|_| wanted.has_names());
    session.sql(&format!(
        "SELECT {} FROM {table}",
        names.map_or("*".to_owned(), |names| names.join(", "))
    ))
}
