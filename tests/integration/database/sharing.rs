//! Several sessions on one database. They share nothing but its folder, as processes do.

use std::thread;

use sipql::arrow::array::AsArray;
use sipql::arrow::datatypes::Int64Type;
use sipql::{ErrorKind, Session};

use super::{Place, assert_fails, rows};

const COUNTER: &str = "CREATE TABLE t AS SELECT 0 AS n";

#[test]
fn a_reader_sees_each_commit_and_nothing_before_it() {
    let place = Place::with(COUNTER);
    let writer = place.open();
    let reader = Session::builder().open_read_only(place.path()).unwrap();
    writer.execute("BEGIN; UPDATE t SET n = 1; CREATE VIEW v AS FROM t").unwrap();
    assert_eq!(rows(&reader, "SHOW TABLES; FROM t"), ["0"]);
    writer.execute("COMMIT").unwrap();
    assert_eq!(rows(&reader, "FROM v"), ["1"]);
    assert_fails(&reader, "DELETE FROM t", ErrorKind::Denied, "only for reading");
    assert_eq!(rows(&reader, "CREATE TEMP TABLE own AS FROM t; FROM own"), ["1"]);
}

#[test]
fn a_second_writer_waits_for_a_time_and_then_says_why() {
    let place = Place::with(COUNTER);
    let first = place.open();
    let second = place.open();
    first.execute("BEGIN IMMEDIATE").unwrap();
    let impatient = "SET lock_timeout = 0; UPDATE t SET n = 5";
    assert_fails(&second, impatient, ErrorKind::Transaction, "another writer");
    second.execute("SET lock_timeout = 600").unwrap();
    let stopped = second.with_timeout(std::time::Duration::from_millis(20));
    assert_fails(&stopped, "UPDATE t SET n = 5", ErrorKind::Timeout, "timeout");

    // It was planned before the other commit, and runs after it.
    let planned = second.sql("UPDATE t SET n = n * 10").unwrap();
    let waiting = thread::spawn(move || planned.run().try_for_each(|batch| batch.map(drop)));
    first.execute("UPDATE t SET n = 2; COMMIT").unwrap();
    waiting.join().unwrap().unwrap();
    assert_eq!(rows(&first, "FROM t"), ["20"]);
}

#[test]
fn a_transaction_keeps_its_snapshot_and_cannot_write_over_a_later_one() {
    let place = Place::with(COUNTER);
    let slow = place.open();
    let quick = place.open();
    slow.execute("BEGIN").unwrap();
    quick.execute("UPDATE t SET n = 1").unwrap();
    assert_eq!(rows(&slow, "FROM t"), ["1"]);
    quick.execute("UPDATE t SET n = 2; CHECKPOINT").unwrap();
    assert_eq!(rows(&slow, "FROM t"), ["1"]);
    assert_fails(
        &slow,
        "UPDATE t SET n = n + 10",
        ErrorKind::Transaction,
        "since this transaction",
    );
    assert_eq!(rows(&slow, "ROLLBACK; UPDATE t SET n = n + 10; FROM t"), ["12"]);
}

#[test]
fn no_update_and_no_number_of_a_sequence_is_lost_between_writers() {
    let place = Place::new();
    let shared = Session::new();
    let setup = "CREATE TABLE IF NOT EXISTS t AS SELECT 0 AS n; CREATE SEQUENCE IF NOT EXISTS s";
    let count = |session: Session| {
        session.execute(&format!("SET lock_timeout = 600; {setup}")).unwrap();
        let step = |_| rows(&session, "UPDATE t SET n = n + 1; SELECT nextval('s')").remove(0);
        Vec::from_iter((0..25).map(step))
    };
    let in_one_session = || shared.clone();
    let on_disk = || place.open();
    for open in [&in_one_session as &(dyn Fn() -> Session + Sync), &on_disk] {
        let mut numbers = thread::scope(|scope| {
            let threads = [(); 4].map(|()| scope.spawn(|| count(open())));
            threads.map(|thread| thread.join().unwrap()).concat()
        });
        numbers.sort();
        numbers.dedup();
        assert_eq!((numbers.len(), rows(&open(), "FROM t")), (100, vec!["100".to_owned()]));
    }
}

#[test]
fn a_reader_keeps_its_files_until_it_has_ended() {
    let place = Place::with("CREATE TABLE t AS FROM range(300000)");
    let old_files = place.data_files();
    let reader = Session::builder().open_read_only(place.path()).unwrap();
    let planned = reader.sql("SELECT sum(range)::BIGINT FROM t").unwrap();
    let writer = place.open();
    writer.execute("UPDATE t SET range = 0; CHECKPOINT; DROP TABLE t").unwrap();
    assert!(old_files.iter().all(|file| file.exists()));
    let batches = planned.run().collect::<Result<Vec<_>, _>>().unwrap();
    assert_eq!(batches[0].column(0).as_primitive::<Int64Type>().value(0), 44_999_850_000);

    // A session that is open and idle holds nothing back.
    writer.execute("SELECT 1").unwrap();
    assert_eq!(place.data_files().len(), 0);
}

#[test]
fn attached_databases_are_read_together_and_written_one_at_a_time() {
    let [a, b] = [(); 2].map(|()| Place::with(COUNTER));
    let session = a.open().with_parameter("path", b.path().to_str().unwrap());
    assert_fails(&session, "ATTACH $path", ErrorKind::Name, "already a database named `work`");
    let copied = "ATTACH $path AS b; UPDATE b.t SET n = 2; INSERT INTO t FROM b.t; FROM t";
    assert_eq!(rows(&session, copied), ["0", "2"]);
    assert_fails(&session, "ATTACH $path AS c", ErrorKind::Name, "attached already");
    let both = "BEGIN; DELETE FROM t; DELETE FROM b.t";
    assert_fails(&session, both, ErrorKind::Transaction, "two databases");
    let again = "ROLLBACK; DETACH b; ATTACH $path AS b (READ_ONLY); USE b; FROM t";
    assert_eq!(rows(&session, again), ["2"]);
    assert_fails(&session, "DROP TABLE t", ErrorKind::Denied, "`b`");
}

#[test]
fn a_check_writes_nothing_and_lets_nothing_pass_for_written() {
    let place = Place::with(COUNTER);
    let session = place.open();
    for sql in ["ALTER TABLE t ADD m INT DEFAULT 1", "BEGIN", "UPDATE t SET m = n", "COMMIT"] {
        session.sql(sql).unwrap().check().unwrap();
    }
    assert_fails(&session, "DELETE FROM t", ErrorKind::Transaction, "only checked");
    assert_eq!(rows(&place.open(), "FROM t"), ["0"]);
}

#[test]
fn a_continuous_query_meets_a_table_as_another_session_has_changed_it() {
    let place = Place::with("CREATE TABLE prices AS SELECT 1 AS item, 10 AS price");
    let sales = place.0.path().join("sales.csv");
    std::fs::write(&sales, "item,sold\n1,3\n").unwrap();
    let sql = format!(
        "SELECT max(sold * price) FROM follow('{}') JOIN prices USING (item)",
        sales.display()
    );
    let follower = place.open().with_timeout(std::time::Duration::from_secs(60));
    let tables = follower.sql(&sql).unwrap().watch(10);
    let mut totals = tables.filter_map(|table| {
        table.unwrap().column(0).as_primitive::<Int64Type>().iter().next().flatten()
    });
    assert_eq!(totals.next(), Some(30));
    place.open().execute("UPDATE prices SET price = 20").unwrap();
    let mut appending = std::fs::File::options().append(true).open(&sales).unwrap();
    std::io::Write::write_all(&mut appending, b"1,3\n").unwrap();
    assert_eq!(totals.find(|total| *total != 30), Some(60));
}
