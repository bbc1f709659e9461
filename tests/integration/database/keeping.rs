//! What is there next time, and what it takes on the disk.

use std::sync::Arc;

use sipql::arrow::array::*;
use sipql::arrow::datatypes::{
    DataType, Field, Int32Type, IntervalMonthDayNano, UnionFields, i256,
};
use sipql::{ErrorKind, Session};

use super::{Place, assert_fails, rows};

const AWKWARD_VALUES: &str = "
    SELECT NULL AS nothing, [] AS empty, true AS b, (-128)::TINYINT AS i8, 65535::USMALLINT AS u16,
        4294967295::UINTEGER AS u32, 18446744073709551615::UBIGINT AS u64,
        (-99999999999999999999999999999999999999)::HUGEINT AS huge, 0.1::FLOAT AS f, 'nan'::DOUBLE AS nan,
        -0.0::DOUBLE AS zero, 1.50 AS small, 1.5::DECIMAL(38, 30) AS fine, 'é' || chr(0) AS text,
        '{\"a\": 2.50}'::JSON AS json, '\\xFF\\x00'::BLOB AS bytes, DATE '0001-01-01' AS early,
        TIME '24:00:00' AS midnight, TIMESTAMP '9999-12-31 23:59:59.999999' AS late,
        TIMESTAMPTZ '1500-01-01 00:00:00+02' AS instant,
        INTERVAL '-1 month 3 days' - INTERVAL 1 MICROSECOND AS span, INTERVAL 3000000 HOUR AS long,
        (1, 'a') AS pair, {'a b': [INTERVAL 1 DAY, NULL], 'c': {'d': NULL}} AS nested,
        MAP {INTERVAL 1 HOUR: [1.5], INTERVAL 2 HOUR: NULL} AS map, 1 AS \"a \"\"b\"\"\"";

fn foreign_values() -> RecordBatch {
    let members = [Field::new("n", DataType::Int32, true), Field::new("s", DataType::Utf8, true)];
    let members = UnionFields::try_new([0, 1], members).unwrap();
    let children: Vec<ArrayRef> =
        vec![Arc::new(Int32Array::from(vec![1])), Arc::new(StringArray::from(vec!["a"]))];
    let wide = |scale| {
        let digits = Decimal256Array::from(vec![i256::from(i128::MAX)]);
        Arc::new(digits.with_precision_and_scale(60, scale).unwrap()) as ArrayRef
    };
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([None, Some(1)])]);
    let fine_interval = IntervalMonthDayNano::new(-1, 2, 3);
    RecordBatch::try_from_iter([
        ("ns", Arc::new(TimestampNanosecondArray::from(vec![i64::MAX])) as ArrayRef),
        ("zoned", Arc::new(TimestampNanosecondArray::from(vec![-1]).with_timezone("UTC"))),
        ("time", Arc::new(Time64NanosecondArray::from(vec![1]))),
        ("duration", Arc::new(DurationNanosecondArray::from(vec![-1]))),
        ("interval", Arc::new(IntervalMonthDayNanoArray::from(vec![fine_interval]))),
        ("wide", wide(5)),
        ("round", wide(-5)),
        ("either", Arc::new(UnionArray::try_new(members, vec![1].into(), None, children).unwrap())),
        ("hollow", Arc::new(StructArray::new_empty_fields(1, None))),
        ("list", Arc::new(lists)),
    ])
    .unwrap()
}

#[test]
fn every_type_comes_back_exactly_from_the_catalog_and_from_a_file() {
    let place = Place::new();
    let writer = place.open();
    let foreign = foreign_values();
    writer.register_batches("given", foreign.schema(), [foreign]).unwrap();
    let query = format!("FROM ({AWKWARD_VALUES}), given UNION ALL BY NAME SELECT NULL AS b");
    let shown = |session: &Session, table: &str| {
        let as_text = format!("SELECT COLUMNS(*)::VARCHAR FROM {table}");
        (rows(session, &format!("DESCRIBE FROM {table}")), rows(session, &as_text))
    };
    let expected = shown(&writer, &format!("({query})"));
    writer.execute(&format!("CREATE TABLE t AS {query}")).unwrap();
    assert!(place.data_files().is_empty());
    assert_eq!(shown(&place.open(), "t"), expected);
    drop(writer);
    assert_eq!(place.data_files().len(), 1);
    assert_eq!(shown(&place.open(), "t"), expected);
}

#[test]
fn definitions_are_there_next_time_and_temporary_ones_are_not() {
    let place = Place::with(
        "CREATE SCHEMA Shop; CREATE SEQUENCE shop.ids START 5; CREATE MACRO net(x) AS x // 2;
         CREATE TABLE shop.Items(id INT DEFAULT nextval('ids') PRIMARY KEY, price INT CHECK (price > 0),
             half AS (net(price)));
         INSERT INTO shop.items(price) VALUES (10); SELECT nextval('shop.ids');
         CREATE VIEW cheap AS FROM shop.items WHERE price < 50; COMMENT ON VIEW cheap IS 'few';
         CREATE TEMP TABLE scratch AS SELECT 1; BEGIN; DROP VIEW cheap",
    );
    let session = place.open();
    let listed = "SELECT table_schema, table_name, table_comment FROM information_schema.tables";
    assert_eq!(rows(&session, listed), ["main|cheap|few", "Shop|Items|NULL"]);
    let added = "INSERT INTO work.shop.items(price) VALUES (20); FROM cheap";
    assert_eq!(rows(&session, added), ["5|10|5", "7|20|10"]);
    assert_fails(&session, "INSERT INTO shop.items VALUES (1, 0)", ErrorKind::Value, "CHECK");
    assert_fails(&session, "INSERT INTO shop.items VALUES (5, 1)", ErrorKind::Value, "key");
}

#[test]
fn a_sequence_goes_on_from_where_it_was_set() {
    // One value has been taken both before and after, so the count alone shows no change.
    let place = Place::with("CREATE SEQUENCE ids; SELECT nextval('ids'); SELECT setval('ids', 40)");
    assert_eq!(rows(&place.open(), "SELECT nextval('ids')"), ["41"]);
    assert_eq!(rows(&place.open(), "SELECT nextval('ids')"), ["42"]);
}

#[test]
fn a_column_stays_unsettled_until_it_is_given_a_type() {
    let place = Place::new();
    let prices = place.0.path().join("prices.csv");
    let numbers = String::from_iter((1..40).map(|n| format!("{n},{n}\n")));
    std::fs::write(&prices, format!("id,price\n{numbers}40,tbd\n")).unwrap();
    let load = "CREATE TABLE t AS FROM $path";
    place.open().with_parameter("path", prices.to_str().unwrap()).execute(load).unwrap();
    let session = place.open();
    assert_fails(&session, "SELECT max(price) FROM t", ErrorKind::Type, "unsettled");
    let cleaned =
        "UPDATE t SET price = NULL WHERE price = 'tbd'; ALTER TABLE t ALTER price TYPE INT;
                   SELECT max(price) FROM t";
    assert_eq!(rows(&session, cleaned), ["39"]);
}

#[test]
fn many_small_commits_leave_few_files() {
    let place = Place::with("CREATE TABLE t(id INT PRIMARY KEY, note VARCHAR)");
    let session = place.open();
    for id in 0..1_000 {
        session.execute(&format!("INSERT INTO t VALUES ({id}, repeat('{id}', 200))")).unwrap();
        assert!(id % 50 != 0 || place.data_files().len() <= 5);
    }
    drop(session);
    for id in 1_000..1_040 {
        place.open().execute(&format!("INSERT INTO t VALUES ({id}, '')")).unwrap();
    }
    assert!(place.data_files().len() <= 10, "{:?}", place.data_files());
    let in_order = "SELECT count(*), list(id) = range(1040) FROM t";
    assert_eq!(rows(&place.open(), in_order), ["1040|true"]);
}

#[test]
fn a_change_writes_only_the_files_that_it_changes_much() {
    let place = Place::with("CREATE TABLE t AS SELECT range AS id, range AS n FROM range(400000)");
    let session = place.open();
    let before = place.data_files();
    assert_eq!(before.len(), 4);
    let kept = || place.data_files().iter().filter(|file| before.contains(file)).count();
    session
        .execute(
            "UPDATE t SET n = -1 WHERE id % 1000 = 0; DELETE FROM t WHERE id % 1000 = 1;
             ALTER TABLE t ADD COLUMN note VARCHAR; ALTER TABLE t RENAME n TO m",
        )
        .unwrap();
    assert_eq!(place.data_files(), before);
    session.execute("DELETE FROM t WHERE id < 50000").unwrap();
    assert_eq!((kept(), place.data_files().len()), (3, 4));

    // After a checkpoint, any reader of Parquet sees just the table.
    let totals = "SELECT count(*), min(m), sum(m), count(note)";
    let expected = rows(&session, &format!("{totals} FROM t"));
    let current = "SELECT bool_and(is_current) FROM table_files('t')";
    assert_eq!(rows(&session, current), ["false"]);
    assert_eq!(rows(&session, &format!("CHECKPOINT; {current}")), ["true"]);
    session.execute("SET VARIABLE files = (SELECT list(file) FROM table_files('t'))").unwrap();
    assert_eq!(
        rows(&session, &format!("{totals} FROM read_parquet(getvariable('files'))")),
        expected
    );
    let folder = format!("FROM '{}/data/*.parquet'", place.path().display());
    assert_fails(&session, &folder, ErrorKind::File, "ATTACH");
    session.execute("DROP TABLE t").unwrap();
    assert_eq!(place.data_files().len(), 0);
}

#[test]
fn a_file_that_cannot_match_is_not_read() {
    let place =
        Place::with("CREATE TABLE t(id BIGINT PRIMARY KEY); INSERT INTO t FROM range(300000)");
    let session = place.open();
    let first = rows(&session, "SELECT file FROM table_files('t') LIMIT 1").remove(0);
    let mut bytes = std::fs::read(&first).unwrap();
    bytes[100_000] ^= 1;
    std::fs::write(&first, bytes).unwrap();
    assert_eq!(rows(&session, "SELECT count(*), max(id) FROM t"), ["300000|299999"]);
    let changes = "UPDATE t SET id = -id WHERE id = 250000; INSERT INTO t VALUES (300000);
                   INSERT OR IGNORE INTO t VALUES (200000); FROM t WHERE id < 0";
    assert_eq!(rows(&session, changes), ["-250000"]);
    assert_fails(&session, "SELECT sum(id) FROM t", ErrorKind::File, "damaged");
}

#[test]
fn a_table_with_a_key_can_be_larger_than_memory() {
    let place = Place::new();
    let session = Session::builder().threads(2).memory_limit(8_000_000).open(place.path()).unwrap();
    let script = "
        CREATE TABLE t(code VARCHAR PRIMARY KEY, n BIGINT);
        INSERT INTO t SELECT 'a long enough code ' || range, range FROM range(200000);
        UPDATE t SET n = o.n + 1 FROM t AS o WHERE o.code = t.code;
        SELECT count(*), sum(n) FROM t";
    assert_eq!(rows(&session, script), ["200000|20000100000"]);
    assert_fails(&session, "INSERT INTO t FROM t WHERE n > 100", ErrorKind::Value, "two rows");
    assert_fails(&session, "CREATE TEMP TABLE u AS FROM t", ErrorKind::Memory, "table");
}

#[test]
fn a_failed_statement_leaves_no_row_and_no_file() {
    let place = Place::with("CREATE TABLE t AS SELECT range AS n FROM range(10)");
    let session = place.open();
    let before = place.data_files();
    let late = "INSERT INTO t SELECT if(range < 390000, range, error('late')) FROM range(400000)";
    assert_fails(&session, late, ErrorKind::Value, "late");
    session.execute("BEGIN; INSERT INTO t FROM range(200000); ROLLBACK").unwrap();
    assert_eq!(place.data_files(), before);
    assert_eq!(rows(&session, "SELECT count(*) FROM t"), ["10"]);
}
