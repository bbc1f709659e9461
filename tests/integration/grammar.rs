//! Runs the sqllogictest files under `grammar-tests/`, whose README describes them.
//!
//! Every file runs once in each [`Configuration`], and must give the same rows in all of them.

use std::path::{Path, PathBuf};
use std::{env, fs, future};

use sipql::arrow::array::RecordBatch;
use sipql::arrow::datatypes::Field;
use sipql::pipeline::Pipeline;
use sipql::text::{printable, spell_column, type_name};
use sipql::{Error, Result, Session};
use sqllogictest::{
    DB, DBOutput, DefaultColumnType, MakeConnection, Normalizer, Record, Runner,
    default_normalizer, parse_file, strict_column_validator,
};
use tempfile::TempDir;

use crate::cluster::Unruly;

const FOLDER: &str = "grammar-tests";
/// The variable that picks the files whose paths contain its value.
const FILTER: &str = "SLT_FILTER";
/// The variable that has the expected results rewritten before they are checked.
const UPDATE: &str = "SLT_UPDATE";
const CELL_SEPARATOR: &str = "\t";

/// Settings that must not change any result.
#[derive(Clone, Copy, PartialEq)]
struct Configuration {
    /// What `onlyif` and `skipif` call it.
    label: &'static str,
    settings: &'static str,
    is_on_a_cluster: bool,
    /// Whether its tables are in a database, and in files after each statement.
    is_on_disk: bool,
}

const fn local(label: &'static str, settings: &'static str) -> Configuration {
    Configuration { label, settings, is_on_a_cluster: false, is_on_disk: false }
}

const fn on_a_cluster(settings: &'static str) -> Configuration {
    Configuration { label: "cluster", settings, is_on_a_cluster: true, is_on_disk: false }
}

const DEFAULT: Configuration = local("default", "SET threads = 4");

/// Only for the files about tables.
const ON_DISK: Configuration = Configuration { label: "disk", is_on_disk: true, ..DEFAULT };

const CONFIGURATIONS: [Configuration; 7] = [
    DEFAULT,
    local("unoptimized", "SET threads = 4; SET optimizer = false"),
    local("one-thread", "SET threads = 1"),
    local("small-batches", "SET threads = 4; SET batch_rows = 3"),
    local("spilling", "SET threads = 4; SET spill_threshold = '1B'"),
    // Every table is split. In the one joins are broadcast, and in the other they are hashed.
    on_a_cluster("SET split_size = '16B'"),
    on_a_cluster("SET split_size = '16B'; SET broadcast_threshold = '1B'"),
];

#[test]
fn every_file_gives_its_expected_results() {
    let filter = env::var(FILTER).unwrap_or_default();
    let mut files = files_under(Path::new(FOLDER));
    files.retain(|file| file.to_string_lossy().contains(&filter));
    files.sort();
    assert!(!files.is_empty(), "no file under {FOLDER} has `{filter}` in its path");

    let updates = env::var_os(UPDATE).is_some();
    let failures = Pipeline::from_vec(files).flat_map(move |file| {
        if updates {
            update(&file);
        }
        // A fault usually shows in every configuration, so only the first to fail is reported.
        let on_disk = file.starts_with(Path::new(FOLDER).join("tables")).then_some(ON_DISK);
        let configurations = CONFIGURATIONS.into_iter().chain(on_disk);
        configurations.map(|it| failures(&file, it)).find(|found| !found.is_empty())
    });
    let failures = failures.collect().unwrap().concat();
    assert!(failures.is_empty(), "{}\n{} records failed", failures.join("\n"), failures.len());
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .filter(|path| path.extension().is_some_and(|extension| extension == "slt"))
        .collect()
}

/// A report on each record of `file` that does not give what it expects.
fn failures(file: &Path, configuration: Configuration) -> Vec<String> {
    let records = match parse_file(file) {
        Ok(records) => records,
        Err(error) => return vec![error.to_string()],
    };
    let mut runner = runner(configuration);
    records
        .into_iter()
        .filter(|record| configuration == DEFAULT || !is_plan(record))
        .filter_map(|record| {
            let has_an_order = !configuration.is_on_a_cluster || ends_in_order_by(&record);
            runner.with_validator(if has_an_order { match_exactly } else { match_in_any_order });
            runner.run(record).err()
        })
        .map(|error| format!("[{}] {error}", configuration.label))
        .collect()
}

fn update(file: &Path) {
    let mut runner = runner(DEFAULT);
    let rewriting = runner.update_test_file(
        file,
        CELL_SEPARATOR,
        match_exactly,
        default_normalizer,
        strict_column_validator,
    );
    futures_executor::block_on(rewriting).unwrap();
}

fn is_plan(record: &Record<DefaultColumnType>) -> bool {
    matches!(record, Record::Query { sql, .. } if sql.to_uppercase().starts_with("EXPLAIN"))
}

fn runner(configuration: Configuration) -> Runner<Engine, impl MakeConnection<Conn = Engine>> {
    let mut runner = Runner::new(move || {
        let folder = configuration.is_on_disk.then(|| tempfile::tempdir().unwrap());
        let open = |folder: &TempDir| Session::builder().open(folder.path().join("memory.sipql"));
        let session = folder.as_ref().map_or_else(Session::new, |folder| open(folder).unwrap());
        let session =
            if configuration.is_on_a_cluster { session.on_cluster(Unruly::new()) } else { session };
        future::ready(session.execute(configuration.settings).map(|_| Engine { session, folder }))
    });
    runner.add_label(configuration.label);
    runner.with_validator(match_exactly);
    runner.with_column_validator(strict_column_validator);
    runner
}

/// White space counts, since it is the shape of a plan and the point of `trim`.
fn match_exactly(_: Normalizer, rows: &[Vec<String>], expected: &[String]) -> bool {
    rows.iter().map(|cells| cells.join(CELL_SEPARATOR)).eq(expected.iter().map(String::as_str))
}

fn match_in_any_order(_: Normalizer, rows: &[Vec<String>], expected: &[String]) -> bool {
    let (mut rows, mut expected) =
        (Vec::from_iter(rows.iter().map(|cells| cells.join(CELL_SEPARATOR))), expected.to_vec());
    rows.sort();
    expected.sort();
    rows == expected
}

/// Whether the last ORDER BY is outside all brackets.
fn ends_in_order_by(record: &Record<DefaultColumnType>) -> bool {
    let Record::Query { sql, .. } = record else { return false };
    sql.rsplit_once("ORDER BY")
        .is_some_and(|(_, rest)| rest.matches('(').count() == rest.matches(')').count())
}

struct Engine {
    session: Session,
    /// It has the database, if that is on disk.
    folder: Option<TempDir>,
}

impl DB for Engine {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>> {
        if self.folder.is_some() && !self.session.is_in_transaction() {
            self.session.execute("CHECKPOINT")?;
        }
        let query = self.session.sql(sql)?;
        let has_result = query.has_result();
        let mut batches = query.run();
        let schema = batches.schema()?;
        let mut rows = Vec::new();
        for batch in batches {
            rows.extend(spell_rows(&batch?)?);
        }
        if !has_result {
            return Ok(DBOutput::StatementComplete(0));
        }
        let types = schema.fields().iter().map(|field| column_type(field));
        Ok(DBOutput::Rows { types: types.collect::<Result<_>>()?, rows })
    }

    fn engine_name(&self) -> &str {
        "sipql"
    }
}

fn column_type(field: &Field) -> Result<DefaultColumnType> {
    let data_type = field.data_type();
    Ok(if data_type.is_integer() || type_name(field)? == "HUGEINT" {
        DefaultColumnType::Integer
    } else if data_type.is_numeric() {
        DefaultColumnType::FloatingPoint
    } else {
        DefaultColumnType::Text
    })
}

fn spell_rows(batch: &RecordBatch) -> Result<Vec<Vec<String>>> {
    let mut rows = vec![Vec::new(); batch.num_rows()];
    for (field, column) in batch.schema().fields().iter().zip(batch.columns()) {
        for (row, value) in rows.iter_mut().zip(&spell_column(field, column)?) {
            row.push(match value {
                None => "NULL".to_owned(),
                Some("") => "(empty)".to_owned(),
                Some(text) => printable(text),
            });
        }
    }
    Ok(rows)
}
