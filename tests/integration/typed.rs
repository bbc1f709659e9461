//! Between typed pipelines and SQL: rows by serde in both directions, and aggregates in Rust.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sipql::arrow::datatypes::{DataType, Field, Schema};
use sipql::pipeline::Pipeline;
use sipql::pipeline::aggregate::{Operation, min, sum, to_vec};
use sipql::{ErrorKind, Session};

use crate::keyed::{checksum, checksum_of};
use crate::pipeline::Counter;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Size {
    Small,
    Large,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Parcel {
    id: u64,
    label: Option<String>,
    size: Size,
    corner: (f32, f64),
    stops: Vec<Option<i8>>,
    fees: BTreeMap<String, bool>,
}

fn one<T: serde::de::DeserializeOwned + Send + 'static>(session: &Session, sql: &str) -> T {
    session.query(sql).collect().unwrap().remove(0)
}

#[test]
fn rows_pass_through_sql_intact() {
    let parcel = |n: u8| Parcel {
        id: u64::MAX - u64::from(n),
        label: (n % 2 == 1).then(|| "é".repeat(n.into())),
        size: if n < 3 { Size::Small } else { Size::Large },
        corner: (0.1, f64::INFINITY),
        stops: (0..n % 4).map(|stop| (stop != 1).then_some(-7)).collect(),
        fees: (0..n % 3).map(|fee| (fee.to_string(), fee == 1)).collect(),
    };
    let (session, parcels) = (Session::new(), Vec::from_iter((0..30).map(parcel)));
    session.register_pipeline("parcels", &Pipeline::from_vec(parcels.clone())).unwrap();
    let sql = "SELECT * EXCLUDE (id), id AS ID, 1 AS unknown FROM parcels";
    assert_eq!(session.query::<Parcel>(sql).collect().unwrap(), parcels);
    assert!(session.execute("INSERT INTO parcels FROM parcels").is_err());
}

#[test]
fn sql_values_are_read_as_what_is_asked_for() {
    let session = Session::new();
    let sql = "SELECT sum(range), 1.50, 1.50, 2, 'ab'::BLOB, DATE '2024-01-31', TIMESTAMPTZ '2024-01-31 09:30:00' FROM range(4)";
    let (day, time) = ("2024-01-31".to_owned(), "2024-01-31T09:30:00+00:00".to_owned());
    let expected = (6_u8, 1.5, "1.50".to_owned(), 2.0, b"ab".to_vec(), day, time);
    assert_eq!(one::<(u8, f64, String, f64, Vec<u8>, String, String)>(&session, sql), expected);
    for (sql, cause) in [
        (
            "SELECT range AS n FROM range(300)",
            "row 257: `n` (BIGINT): invalid value: integer `256`",
        ),
        ("SELECT 1.5::DOUBLE AS n", "floating point `1.5`"),
        ("SELECT NULL::INT AS n", "NULL, which takes an Option"),
        ("SELECT 1, 2", "there are 2 columns, but the type takes 1"),
        ("CREATE TABLE t (n INT)", "gives no rows"),
    ] {
        let error = session.query::<(u8,)>(sql).name("q").count().unwrap_err();
        assert!(
            error.message().starts_with("query `q`: ") && error.message().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_file_is_read_when_its_pipeline_runs_and_text_keeps_its_spelling() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Price {
        price: String,
        n: f64,
    }
    let (session, folder) = (Session::new(), tempfile::tempdir().unwrap());
    let path = folder.path().join("it's.csv");
    let (rows, lines) = (session.rows::<Price>(&path), session.lines(&path));
    assert_eq!(rows.count().unwrap_err().kind(), ErrorKind::File);
    std::fs::write(&path, "N,other,Price\r\n1,x,1.50\r\n").unwrap();
    assert_eq!(rows.collect().unwrap(), [Price { price: "1.50".to_owned(), n: 1.0 }]);
    assert_eq!(lines.collect().unwrap(), ["N,other,Price", "1,x,1.50"]);
}

#[test]
fn both_directions_are_lazy() {
    let (session, calls) = (Session::new(), Counter::default());
    let endless = session.query::<i64>("FROM range(1000000000000000)").map(calls.counting());
    session.register_pipeline("t", &endless.map(|n| (n, n % 7))).unwrap();
    let query = session.query::<i64>("SELECT column0 FROM t WHERE column1 = 3");
    // It reads the table that had the name when it was made.
    session.register_pipeline("t", &query).unwrap();
    session.execute("EXPLAIN FROM t").unwrap();
    assert_eq!(calls.get(), 0);
    assert_eq!(query.take(2).unwrap(), [3, 10]);
    assert_eq!(one::<i64>(&session, "SELECT sum(value) FROM (FROM t LIMIT 2)"), 13);
}

#[test]
fn given_columns_turn_text_into_dates_and_errors_keep_their_node() {
    let session = Session::new();
    let days = Pipeline::from_vec(vec!["2024-02-28", "?"])
        .try_map(|day| if day == "?" { Err("no day") } else { Ok((day,)) });
    let schema = Arc::new(Schema::new(vec![Field::new("day", DataType::Date32, false)]));
    session.register_pipeline_as("days", schema, &days.name("check")).unwrap();
    assert_eq!(one::<String>(&session, "SELECT day + 1 FROM days LIMIT 1"), "2024-02-29");
    assert_eq!(session.execute("FROM days").unwrap_err().message(), "map `check`: no day");
}

#[test]
fn an_operation_is_a_sql_aggregate_in_every_form() {
    let session = Session::builder().threads(3).build();
    session.register_aggregate("dot", sum(|(a, b): &(i64, i64)| a * b)).unwrap();
    session.register_aggregate("lowest", min(|x: &f64| *x)).unwrap();
    session.register_aggregate("every_one", to_vec::<Option<i64>>()).unwrap();
    session.register_aggregate("checksum", checksum()).unwrap();
    session.execute("SET batch_rows = 7; CREATE TABLE t AS SELECT range AS i, nullif(range % 5, 4) AS n FROM range(900)").unwrap();
    for (custom, builtin, rest) in [
        ("dot(i, n)", "sum(i * n)", "GROUP BY i % 100 HAVING count(n) > 0"),
        ("DOT(DISTINCT n, 2)", "sum(DISTINCT n * 2)", ""),
        ("lowest(i) FILTER (n > 2)", "min(i) FILTER (n > 2)", "GROUP BY n"),
        ("lowest(n)", "min(n)", "WHERE i < 0"),
        ("dot(i, i) OVER w", "sum(i * i) OVER w", "WINDOW w AS (ORDER BY i ROWS 20 PRECEDING)"),
        ("every_one(n ORDER BY i DESC)", "list(n ORDER BY i DESC)", "GROUP BY i % 3"),
    ] {
        let sql = format!(
            "SELECT bool_and(a IS NOT DISTINCT FROM b) FROM (SELECT {custom} AS a, {builtin} AS b FROM t {rest})"
        );
        assert!(one::<bool>(&session, &sql), "{custom}");
    }
    assert_eq!(
        one::<i32>(&session, "SELECT checksum(i::INT) FROM t"),
        checksum_of(&Vec::from_iter(0..900))
    );
    assert!(
        session
            .execute("SELECT dot(i) FROM t")
            .unwrap_err()
            .hint()
            .unwrap()
            .contains("dot(BIGINT, BIGINT) -> BIGINT")
    );
    assert!(session.register_aggregate("Sum", checksum()).is_err());

    let faulty =
        Operation::create(|| 0).accumulate(|all, n: &i64| *all += 1 / n).export(|all| *all);
    session.register_aggregate("faulty", faulty).unwrap();
    assert!(
        session
            .execute("SELECT faulty(n) FROM t")
            .unwrap_err()
            .message()
            .starts_with("the aggregate `faulty`")
    );
}

#[test]
fn take_gets_the_elements_of_a_partition_that_gives_no_more_and_never_ends() {
    let two = Pipeline::from_partitions(1, |_| 0_u64..).filter(|n| *n < 2);
    assert_eq!(two.take(2).unwrap(), [0, 1]);
    assert_eq!(two.rebalance().take(2).unwrap(), [0, 1]);
}

#[test]
fn a_mean_does_not_overflow() {
    let mean = sipql::pipeline::aggregate::mean(|n: &i64| *n);
    let means = Pipeline::from_vec(vec![i64::MAX; 3]).aggregate(mean).collect().unwrap();
    assert_eq!(means, [Some(i64::MAX as f64)]);
}

#[test]
fn a_rebalance_holds_through_streaming_nodes() {
    let keyed = Pipeline::from_vec(vec![1]).rebalance().map(|n| n + 1).key_by(|n| *n);
    let counts = keyed.aggregate_by_key(sipql::pipeline::aggregate::count());
    assert!(counts.explain().contains("one phase"), "{}", counts.explain());
}

#[test]
fn a_registered_pipeline_keeps_its_parallelism() {
    let threads = Pipeline::from_vec(vec![0; 200]).default_parallelism(1).map(|_| {
        std::thread::yield_now();
        format!("{:?}", std::thread::current().id())
    });
    let session = Session::builder().threads(4).build();
    session.register_pipeline("threads", &threads).unwrap();
    let distinct = session.query::<i64>("SELECT count(DISTINCT value) FROM threads");
    assert_eq!(distinct.collect().unwrap(), [1]);
}
