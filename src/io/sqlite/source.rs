//! A table of a SQLite file as a source. Its types are guessed from its first rows, and a scan
//! fails at a value that would change one, as that of a CSV file does.

use std::sync::Arc;

use datafusion_common::stats::Precision;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Rows};

use super::column::ColumnBuilder;
use super::database::Database;
use super::evidence::{Declared, Evidence, Verdict};
use crate::data::wire::{pack, unpack};
use crate::data::{Batch, Field, Type, sql_identifier};
use crate::functions::Environment;
use crate::io::{Certainty, FileSource, GuessedTypes, ReadContext, Settled, Survey, UsedColumns};
use crate::pipeline::{Pipeline, Run, source_of};
use crate::plan::{ScanRequest, TableSource, Unsettled};
use crate::storage::Companion;
use crate::{Error, Result};

const SAMPLED_ROWS: usize = 2048;

/// A batch of long values ends at about this size.
const BATCH_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub(super) struct SqliteSource {
    database: Arc<Database>,
    table: String,
    fields: Vec<Field>,
    columns: Vec<SqliteColumn>,
    is_all_text: bool,
    rows: Option<usize>,
    environment: Environment,
}

#[derive(Clone)]
struct SqliteColumn {
    name: String,
    declared: Declared,
    evidence: Evidence,
    /// Whether the evidence is that of every row.
    is_sure: bool,
}

/// With backticks, SQLite never takes a name that it does not know for a text.
fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

impl SqliteSource {
    pub fn open(
        database: Arc<Database>,
        table: &str,
        is_all_text: bool,
        context: ReadContext,
    ) -> Result<Self> {
        let name = table.to_owned();
        let (columns, rows) = database.ask(context.run, move |connection| {
            // The hidden columns of a virtual table are no part of its rows.
            let listing = "SELECT name, type FROM pragma_table_xinfo(?1) WHERE hidden <> 1";
            let column = |row: &rusqlite::Row| {
                let declared = Declared::new(&row.get::<_, String>(1)?);
                let evidence = Evidence::default();
                Ok(SqliteColumn { name: row.get(0)?, declared, evidence, is_sure: is_all_text })
            };
            let columns = connection
                .prepare(listing)?
                .query_map([&name], column)?
                .collect::<rusqlite::Result<_>>()?;
            // A view has no row ids, and so no estimate.
            let ends =
                ["max", "min"].map(|end| format!("(SELECT {end}(_rowid_) FROM {})", quoted(&name)));
            let span = format!("SELECT {} + 1", ends.join(" - "));
            Ok((columns, connection.query_row(&span, [], |row| row.get::<_, u32>(0)).ok()))
        })?;
        let source = Self {
            database,
            table: table.to_owned(),
            fields: Vec::new(),
            columns,
            is_all_text,
            rows: rows.map(|rows| rows as usize),
            environment: context.environment,
        };
        let all = Vec::from_iter(0..source.columns.len());
        let (evidence, sampled) = source.observe(&all, SAMPLED_ROWS, context.run)?;
        let mut source = source.knowing(&all, evidence, sampled < SAMPLED_ROWS);
        source.rows = if sampled < SAMPLED_ROWS { Some(sampled) } else { source.rows };
        Ok(source)
    }

    /// The same table, with new `evidence` of these `columns`.
    fn knowing(&self, columns: &[usize], evidence: Vec<Evidence>, is_sure: bool) -> Self {
        let mut source = self.clone();
        for (&column, evidence) in columns.iter().zip(evidence) {
            source.columns[column].evidence = evidence;
            source.columns[column].is_sure |= is_sure;
        }
        let field = |it: &SqliteColumn| Field::new(&it.name, source.verdict(it).ty);
        source.fields = source.columns.iter().map(field).collect();
        source
    }

    fn verdict(&self, column: &SqliteColumn) -> Verdict {
        match self.is_all_text {
            true => Verdict { ty: Type::Varchar, doubt: None },
            false => column.evidence.verdict(&column.declared),
        }
    }

    /// Where an index has all these `columns`, SQLite would give the rows in its order.
    fn select(&self, columns: &[usize]) -> String {
        let names =
            Vec::from_iter(columns.iter().map(|&column| quoted(&self.columns[column].name)));
        let list = if names.is_empty() { "NULL".to_owned() } else { names.join(", ") };
        format!("SELECT {list} FROM {} NOT INDEXED", quoted(&self.table))
    }

    /// The evidence of these `columns` in up to `most_rows`, and how many rows that was.
    fn observe(
        &self,
        columns: &[usize],
        most_rows: usize,
        run: &Run,
    ) -> Result<(Vec<Evidence>, usize)> {
        let sql = self.select(columns);
        let declared = Vec::from_iter(columns.iter().map(|&it| self.columns[it].declared.clone()));
        self.database.ask(run, move |connection| {
            let mut evidence = vec![Evidence::default(); declared.len()];
            let mut statement = connection.prepare(&sql)?;
            let mut rows = statement.query([])?;
            let mut count = 0;
            while count < most_rows
                && let Some(row) = rows.next()?
            {
                for (place, (own, declared)) in evidence.iter_mut().zip(&declared).enumerate() {
                    own.observe(row.get_ref(place)?, declared);
                }
                count += 1;
            }
            Ok((evidence, count))
        })
    }

    /// Gives each batch, which has the columns of `request`.
    fn read(
        &self,
        connection: &Connection,
        request: &ScanRequest,
        give: &dyn Fn(Batch) -> Result<()>,
    ) -> Result<()> {
        let failed = |cause| self.database.failed(cause);
        let mut statement = connection.prepare(&self.select(&request.columns)).map_err(failed)?;
        let mut rows = statement.query([]).map_err(failed)?;
        let mut seen = Vec::from_iter(request.columns.iter().map(|&it| self.columns[it].clone()));
        loop {
            let types = request.columns.iter().map(|&column| &self.fields[column].ty);
            let mut builders = Vec::from_iter(types.map(ColumnBuilder::new));
            let count =
                fill(&mut rows, &mut seen, &mut builders, request.batch_rows).map_err(failed)?;
            if count == 0 {
                return Ok(());
            }
            let columns = request.columns.iter().zip(&seen).zip(builders);
            let arrays =
                columns.map(|((&column, seen), builder)| self.finish(column, seen, builder));
            give(Batch::new(arrays.collect::<Result<_>>()?, count))?;
        }
    }

    fn finish(
        &self,
        column: usize,
        seen: &SqliteColumn,
        builder: ColumnBuilder,
    ) -> Result<arrow::array::ArrayRef> {
        let Field { name, ty } = &self.fields[column];
        let failed = |cause: &str| self.database.failed(format_args!("column `{name}`: {cause}"));
        if !self.verdict(seen).agrees_with(&self.verdict(&self.columns[column])) {
            return Err(failed(&format!("it has gained a value that is no {ty}")));
        }
        builder.finish(ty, &self.environment).map_err(|error| failed(error.message()))
    }

    fn guessed_columns(&self, used: &UsedColumns) -> Vec<usize> {
        let is_guessed = |&column: &usize| used.contains(column) && !self.columns[column].is_sure;
        (0..self.columns.len()).filter(is_guessed).collect()
    }
}

/// Takes up to `most` of `rows`, and tells how many.
fn fill(
    rows: &mut Rows,
    columns: &mut [SqliteColumn],
    builders: &mut [ColumnBuilder],
    most: usize,
) -> rusqlite::Result<usize> {
    let mut count = 0;
    let mut bytes = 0;
    while count < most
        && bytes < BATCH_BYTES
        && let Some(row) = rows.next()?
    {
        for (place, (column, builder)) in columns.iter_mut().zip(&mut *builders).enumerate() {
            let value = row.get_ref(place)?;
            if let ValueRef::Text(content) | ValueRef::Blob(content) = value {
                bytes += content.len();
            }
            column.evidence.observe(value, &column.declared);
            builder.push(value);
        }
        count += 1;
    }
    Ok(count)
}

impl TableSource for SqliteSource {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> Precision<usize> {
        self.rows.map_or(Precision::Absent, Precision::Inexact)
    }

    fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        let column = &self.columns[column];
        let cause = self.verdict(column).doubt?;
        let name = sql_identifier(&column.name);
        let ty = column.evidence.likely_type();
        Some(Arc::new(Unsettled {
            path: self.database.path.clone(),
            column: column.name.clone(),
            cause,
            remedy: format!(
                "TRY_CAST({name} AS {ty}) takes the values that fit, and {name}::VARCHAR means text"
            ),
            ..Unsettled::default()
        }))
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |run| {
            let source = self.clone();
            let wanted = request.clone();
            let read =
                move |connection: &_, give: &dyn Fn(_) -> _| source.read(connection, &wanted, give);
            let request = request.clone();
            Ok(source_of(self.database.read(run, read)?, move |batch: Result<Batch>| {
                let Batch { columns, rows, .. } = batch?;
                let values_of = |column| {
                    let place = request.columns.iter().position(|own| *own == column);
                    place
                        .map(|place| columns[place].clone())
                        .ok_or_else(|| Error::internal("no column"))
                };
                Ok(request.assemble_whole(rows, values_of)?.map(Ok))
            }))
        })
    }
}

impl GuessedTypes for SqliteSource {
    fn certainty(&self, used: &UsedColumns) -> Certainty {
        if self.guessed_columns(used).is_empty() { Certainty::Sure } else { Certainty::Guessed }
    }

    fn surveyed_columns(&self, used: &UsedColumns) -> Vec<usize> {
        self.guessed_columns(used)
    }

    fn survey(&self, used: &UsedColumns, run: &Run) -> Result<Survey> {
        let (evidence, _) = self.observe(&self.guessed_columns(used), usize::MAX, run)?;
        Ok(Survey { findings: pack(&evidence)?, next_start: None })
    }

    fn settled_by(&self, used: &UsedColumns, surveys: &[Survey]) -> Result<Settled> {
        let [survey] = surveys else { return Err(Error::internal("a SQLite table has parts")) };
        let settled = self.knowing(&self.guessed_columns(used), unpack(&survey.findings)?, true);
        let mut pairs = self.columns.iter().zip(&settled.columns);
        let has_changed =
            pairs.any(|(old, new)| !self.verdict(old).agrees_with(&self.verdict(new)));
        Ok(Settled { source: Arc::new(settled), has_changed })
    }
}

impl FileSource for SqliteSource {
    fn as_guessed(&self) -> Option<&dyn GuessedTypes> {
        Some(self)
    }

    fn companion(&self) -> Option<&Companion> {
        self.database.log.as_ref()
    }

    fn decisions(&self) -> Vec<(&'static str, String)> {
        vec![("format", "sqlite".to_owned()), ("table", self.table.clone())]
    }
}
