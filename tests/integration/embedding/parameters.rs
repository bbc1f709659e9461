use std::sync::Arc;
use std::time::Duration;

use sipql::arrow::array::{ArrayRef, Date32Array};
use sipql::{Batches, ErrorKind, Query, QueryPlan, Session, Value};

use super::outcome;

#[test]
fn each_kind_of_value_keeps_its_type() {
    let day: ArrayRef = Arc::new(Date32Array::from(vec![1]));
    let list = Value::list([1.into(), 5_000_000_000_i64.into(), Value::null()]).unwrap();
    for (value, expected) in [
        (Value::from(true), "BOOLEAN,true"),
        (7.into(), "INTEGER,7"),
        (0.5.into(), "DOUBLE,0.5"),
        ("'; DROP TABLE t; --".into(), "VARCHAR,'; DROP TABLE t; --"),
        (b"\x00a".as_slice().into(), "BLOB,\\x00a"),
        (None::<i64>.into(), "\"\"\"NULL\"\"\","),
        (Value::number("-1.50").unwrap(), "\"DECIMAL(3,2)\",-1.50"),
        (Value::from_arrow(&day).unwrap(), "DATE,1970-01-02"),
        (list, "BIGINT[],\"[1, 5000000000, NULL]\""),
        (Value::record([("a", 1.into())]).unwrap(), "STRUCT(a INTEGER),{'a': 1}"),
    ] {
        assert_eq!(
            outcome(Session::new().with_parameter("X", value).sql("SELECT typeof($x), $x")),
            expected
        );
    }
    assert_eq!(&Value::from_arrow(&day).unwrap().to_arrow().unwrap(), &day);
}

#[test]
fn only_untyped_text_is_taken_for_a_number() {
    let equal = |a: Value, b: Value| {
        outcome(Session::new().with_parameter("a", a).with_parameter("b", b).sql("SELECT $a = $b"))
    };
    assert_eq!(equal("007".into(), "7".into()), "false");
    assert_eq!(equal(Value::untyped("007"), Value::untyped("7")), "true");
}

#[test]
fn what_is_no_value_is_refused() {
    for (value, message) in [
        (Value::number("1 + 1"), "'1 + 1' is not a number of up to 38 digits"),
        (
            Value::list([1.into(), Value::list([]).unwrap()]),
            "a list cannot mix INTEGER and \"NULL\"[]",
        ),
        (Value::record([("a", 1.into()), ("A", 2.into())]), "the struct has two fields named `A`"),
        (Value::from(1).cast("DATE"), "INTEGER cannot be cast to DATE"),
    ] {
        assert_eq!(value.unwrap_err().message(), message);
    }
}

#[test]
fn handles_share_tables_and_not_parameters() {
    fn is_shared<T: Send + Sync>() {}
    fn is_sent<T: Send>() {}
    _ = (is_shared::<(Session, QueryPlan, Value)>(), is_sent::<(Query, Batches)>());
    let session = Session::new();
    session.execute("CREATE TABLE t AS FROM range(1000)").unwrap();
    std::thread::scope(|scope| {
        for n in 0..16 {
            let own = session.with_parameter("n", n);
            let count = move || outcome(own.sql("SELECT count(*) FROM t WHERE range < $n"));
            scope.spawn(move || (0..20).for_each(|_| assert_eq!(count(), n.to_string())));
        }
    });
    assert_eq!(outcome(session.sql("SELECT $n")), "the parameter `$n` has no value");
}

#[test]
fn a_timeout_reaches_planning_running_and_following() {
    let session = Session::new().with_timeout(Duration::from_millis(30));
    for sql in [
        "SELECT sum(range) FROM range(1000000000000000)",
        "SELECT 1 LIMIT (SELECT max(range) FROM range(1000000000000000))",
        "FROM follow('examples/data/access.csv')",
    ] {
        assert_eq!(super::csv(session.sql(sql)).unwrap_err().kind(), ErrorKind::Timeout, "{sql}");
    }
}
