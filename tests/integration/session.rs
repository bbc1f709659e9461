//! The library's front door: registering tables, planning, pulling and stopping.

use std::fs;

use sipql::arrow::array::{RecordBatch, record_batch};
use sipql::arrow::datatypes::DataType;
use sipql::{Batches, ErrorKind, Format, Query, Session, Writer};
use tempfile::TempDir;

const ENDLESS: &str = "range(1000000000000000)";

/// The result of `sql` as CSV, with its header.
pub fn csv_of(session: &Session, sql: &str) -> sipql::Result<String> {
    let mut batches = session.sql(sql)?.run();
    let mut writer = Writer::new(Vec::new(), Format::Csv, batches.schema()?).unwrap();
    for batch in batches {
        writer.write(&batch?).unwrap();
    }
    Ok(String::from_utf8(writer.finish().unwrap()).unwrap())
}

fn people() -> RecordBatch {
    record_batch!(("id", Int32, [1, 2]), ("name", Utf8, [Some("Ada"), None])).unwrap()
}

#[test]
fn a_registered_file_joins_registered_batches() {
    let (folder, session) = (TempDir::new().unwrap(), Session::new());
    let path = folder.path().join("orders.csv");
    fs::write(&path, "person,total\n1,5\n2,7\n1,1\n").unwrap();
    session.register_file("orders", &path).unwrap();
    session.register_batches("people", people().schema(), [people()]).unwrap();
    let sql = "SELECT name, sum(total) AS spent FROM Orders JOIN people ON person = id \
               GROUP BY ALL ORDER BY 1";
    assert_eq!(csv_of(&session, sql).unwrap(), "name,spent\nAda,6\n,7\n");

    fs::write(&path, "person,total\n1,2.5\n").unwrap();
    assert_eq!(csv_of(&session, sql).unwrap(), "name,spent\nAda,2.5\n");
}

#[test]
fn registering_refuses_a_missing_file_and_batches_of_another_schema() {
    let session = Session::new();
    assert_eq!(session.register_file("t", "no/such.csv").unwrap_err().kind(), ErrorKind::File);
    let other = record_batch!(("id", Int32, [1])).unwrap();
    let error = session.register_batches("t", people().schema(), [people(), other]).unwrap_err();
    assert!(error.message().contains("batch 2"), "{error}");
    assert_eq!(session.execute("FROM t").unwrap_err().kind(), ErrorKind::Name);
}

#[test]
fn planning_gives_the_schema_and_runs_nothing() {
    let query = Session::new().sql(&format!("SELECT count(range % 7) AS n FROM {ENDLESS}"));
    let schema = query.unwrap().schema();
    assert_eq!((&**schema.field(0).name(), schema.field(0).data_type()), ("n", &DataType::Int64));
}

#[test]
fn a_statement_takes_effect_at_the_first_pull() {
    let session = Session::new();
    let mut batches = session.sql("CREATE TABLE t AS SELECT 1 AS x").unwrap().run();
    assert_eq!(session.execute("FROM t").unwrap_err().kind(), ErrorKind::Name);
    assert!(batches.next().is_none());
    assert_eq!(csv_of(&session, "FROM t").unwrap(), "x\n1\n");
}

#[test]
fn an_endless_result_can_be_pulled_and_dropped() {
    let batches = Session::new().sql(&format!("FROM {ENDLESS}")).unwrap().run();
    assert_eq!(batches.take(3).filter(|batch| batch.as_ref().unwrap().num_rows() > 0).count(), 3);
}

#[test]
fn a_cancel_ends_the_query_and_spares_the_session() {
    let session = Session::new();
    let mut batches = session.sql(&format!("FROM {ENDLESS}")).unwrap().run();
    assert!(batches.next().unwrap().is_ok());
    batches.cancel_handle().cancel();
    assert_eq!(batches.next().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(batches.next().is_none());
    assert_eq!(csv_of(&session, "SELECT 1 AS x").unwrap(), "x\n1\n");
}

#[test]
fn a_statement_cancelled_from_another_thread_changes_nothing() {
    let session = Session::new();
    let sql = format!("CREATE TABLE t AS SELECT max(range % 7) FROM {ENDLESS}");
    let mut batches = session.sql(&sql).unwrap().run();
    let handle = batches.cancel_handle();
    let puller = std::thread::spawn(move || batches.next());
    handle.cancel();
    assert_eq!(puller.join().unwrap().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(session.execute("FROM t").unwrap_err().kind(), ErrorKind::Name);
}

#[test]
fn threads_share_a_session() {
    fn is_shared<T: Send + Sync>() {}
    fn is_sent<T: Send>() {}
    is_shared::<Session>();
    is_shared::<sipql::Error>();
    is_sent::<Query>();
    is_sent::<Batches>();

    let session = Session::new();
    session.execute("CREATE TABLE t (x BIGINT)").unwrap();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| session.execute("INSERT INTO t FROM range(100)").unwrap());
        }
    });
    assert_eq!(csv_of(&session, "SELECT count(*) AS n FROM t").unwrap(), "n\n800\n");
}

#[cfg(unix)]
#[test]
fn a_cancel_stops_the_copying_of_an_endless_pipe() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let (reader, mut writer) = std::io::pipe().unwrap();
    let (to_writer, handles) = std::sync::mpsc::channel::<sipql::pipeline::CancelHandle>();
    let feeder = std::thread::spawn(move || {
        let megabyte = format!("{}\n", "x".repeat(999)).repeat(1000);
        // Planning takes less than this, so the copying has begun when it is all written.
        (0..8).for_each(|_| writer.write_all(megabyte.as_bytes()).unwrap());
        handles.recv().unwrap().cancel();
        while writer.write_all(megabyte.as_bytes()).is_ok() {}
    });
    let session = Session::new();
    session.register_file("t", format!("/dev/fd/{}", reader.as_raw_fd())).unwrap();
    let mut batches = session.sql("FROM t a, t b").unwrap().run();
    to_writer.send(batches.cancel_handle()).unwrap();
    assert_eq!(batches.next().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    drop((batches, session, reader));
    feeder.join().unwrap();
}

#[test]
fn habits_from_other_engines_get_a_hint() {
    for (sql, hint) in [
        ("FROM pg_catalog.pg_class", "DESCRIBE"),
        ("SELECT to_date('1', 'D')", "strptime"),
        ("SELECT filename FROM range(1)", "filename => true"),
    ] {
        let error = Session::new().execute(sql).unwrap_err();
        assert!(error.hint().is_some_and(|own| own.contains(hint)), "{error}");
    }
}

#[test]
fn a_text_parameter_is_not_rounded_to_match_a_number() {
    let rows = |value: &str| {
        let sql = "FROM range(3) WHERE range = $x OR range IN ($x, 9) OR range::VARCHAR = $x";
        let batches = Session::new().with_parameter("x", value).execute(sql).unwrap();
        batches.iter().map(|batch| batch.num_rows()).sum::<usize>()
    };
    assert_eq!(["1.5", "1", "2.0"].map(rows), [0, 1, 1]);
}

#[test]
fn a_long_statement_counts_against_the_memory_limit() {
    let sql = format!("SELECT 1 IN ({})", vec!["1"; 50_000].join(","));
    let error = Session::new().with_memory_limit(10 << 20).sql(&sql).unwrap_err();
    assert!(error.message().contains("the statement's text"), "{error}");
}

#[test]
fn a_view_may_be_named_after_its_file() {
    let session = Session::new();
    let path = "examples/data/orders.csv";
    session.execute(&format!("CREATE VIEW \"{path}\" AS SELECT count(*) FROM '{path}'")).unwrap();
    assert_eq!(session.query::<i64>(&format!("FROM \"{path}\"")).collect().unwrap(), [40]);
}
