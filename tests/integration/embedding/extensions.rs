use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use sipql::arrow::array::{ArrayRef, RecordBatch, record_batch};
use sipql::arrow::compute::kernels::numeric::add;
use sipql::arrow::datatypes::{DataType, SchemaRef};
use sipql::extend::{BatchStream, Filter, ScalarFunction, Scan, TableProvider};
use sipql::pipeline::Cause;
use sipql::{ErrorKind, Session};

use super::{csv, outcome};

#[test]
fn a_function_of_rows_skips_nulls_unless_it_takes_an_option() {
    let session = Session::new();
    let label = |(n, unit): (i64, Option<String>)| Ok(format!("{n}{}", unit.unwrap_or("?".into())));
    session.register_scalar("Label", ScalarFunction::of_rows(label).unwrap()).unwrap();
    let sql =
        "SELECT label(n, u), n.LABEL('m') FROM (VALUES (1, 'kg'), (NULL, 'g'), (3, NULL)) t(n, u)";
    assert_eq!(outcome(session.sql(sql)), "1kg,1m\n,\n3?,3m");
    assert_eq!(outcome(session.sql("SELECT label(1)")), "`label` cannot take (INTEGER)");
    let taken = session.register_scalar("upper", ScalarFunction::of_rows(label).unwrap());
    assert_eq!(taken.unwrap_err().message(), "there is already a function named `upper`");
}

#[test]
fn a_volatile_function_is_called_for_each_row_and_never_to_plan() {
    let (session, calls) = (Session::new(), AtomicI64::new(0));
    let next =
        ScalarFunction::of_rows(move |()| Ok(calls.fetch_add(1, Ordering::Relaxed))).unwrap();
    session.register_scalar("next", next.volatile()).unwrap();
    session.plan("SELECT next() + 1").unwrap();
    assert_eq!(outcome(session.sql("SELECT next() FROM range(3)")), "0\n1\n2");
}

#[test]
fn a_function_that_fails_or_breaks_its_word_is_named() {
    let session = Session::new();
    let register = |name, compute: fn(&RecordBatch) -> Result<ArrayRef, Cause>| {
        let function = ScalarFunction::of_batches(&[DataType::Int32], DataType::Int32, compute);
        session.register_scalar(name, function.unwrap()).unwrap();
        outcome(session.sql(&format!("SELECT {name}(range::INTEGER) FROM range(2)")))
    };
    assert_eq!(register("good", |all| Ok(add(all.column(0), all.column(0))?)), "0\n2");
    assert_eq!(register("sad", |_| Err("no luck".into())), "the function `sad`: no luck");
    assert_eq!(
        register("short", |all| Ok(all.column(0).slice(0, 1))),
        "the function `short`: it gave 1 values for 2 rows"
    );
    assert_eq!(
        register("odd", |all| Ok(sipql::arrow::compute::cast(all.column(0), &DataType::Utf8)?)),
        "the function `odd`: it gave VARCHAR, not INTEGER"
    );
    assert!(
        register("wild", |_| panic!("ouch")).starts_with("the function `wild`: internal error")
    );
}

/// Gives all its rows whatever it is told, and then `last`.
#[derive(Clone, Default)]
struct Careless {
    told: Arc<Mutex<String>>,
    claims_filters: bool,
    last: Option<fn() -> Result<RecordBatch, Cause>>,
}

fn rows() -> RecordBatch {
    record_batch!(("a", Int64, [Some(1), Some(2), None]), ("b", Utf8, ["x", "y", "z"])).unwrap()
}

impl TableProvider for Careless {
    fn schema(&self) -> SchemaRef {
        rows().schema()
    }

    fn applies(&self, _: &Filter) -> bool {
        self.claims_filters
    }

    fn scan(&self, scan: &Scan) -> Result<BatchStream, Cause> {
        *self.told.lock().unwrap() =
            format!("{:?} {:?} {:?}", scan.columns(), scan.filters(), scan.limit());
        let batches = [rows().slice(0, 0), rows()].map(Ok).into_iter();
        Ok(Box::new(batches.chain(self.last.into_iter().map(|last| last()))))
    }
}

#[test]
fn a_provider_is_told_what_is_needed_and_may_ignore_it() {
    for (claims_filters, sql, expected, told) in [
        (false, "SELECT count(*) FROM t", "3", "[] [] None"),
        (false, "SELECT b FROM t LIMIT 1 OFFSET 1", "y", r#"["b"] [] Some(2)"#),
        (false, "SELECT a FROM t WHERE 1 < a LIMIT 1", "2", r#"["a"] [Compare("a", Gt, 1)] None"#),
        (
            true,
            "SELECT a FROM t WHERE 1 < a LIMIT 1",
            "2",
            r#"["a"] [Compare("a", Gt, 1)] Some(1)"#,
        ),
        (true, "SELECT a FROM t WHERE a % 2 = 0 LIMIT 1", "2", r#"["a"] [] None"#),
        (true, "SELECT b FROM t ORDER BY b DESC LIMIT 1", "z", r#"["b"] [] None"#),
        (
            false,
            "SELECT b FROM t WHERE a IS NULL OR b IN ('x', 'w')",
            "x\nz",
            r#"["a", "b"] [Or([IsNull("a"), In("b", ['x', 'w'])])] None"#,
        ),
    ] {
        let (session, table) = (Session::new(), Careless { claims_filters, ..Default::default() });
        session.register_provider("t", table.clone()).unwrap();
        assert_eq!(
            (&*outcome(session.sql(sql)), &**table.told.lock().unwrap()),
            (expected, told),
            "{sql}"
        );
    }
}

#[test]
fn a_provider_that_fails_midway_fails_the_query() {
    let run = |last| {
        let session = Session::new();
        session
            .register_provider("t", Careless { last: Some(last), ..Default::default() })
            .unwrap();
        csv(session.sql("SELECT sum(a) FROM t")).unwrap_err()
    };
    let lost = run(|| Err("connection lost".into()));
    assert_eq!(
        (lost.kind(), lost.message()),
        (ErrorKind::Closure, "the table `t`: connection lost")
    );
    let changed = run(|| Ok(record_batch!(("a", Utf8, ["1"]))?));
    assert_eq!(changed.message(), "the table `t`: a batch has `a` as VARCHAR, not BIGINT");
}

#[test]
fn a_table_function_takes_constants() {
    let session = Session::new();
    let open = |(name, _): (String, Option<i32>)| match name.as_str() {
        "known" => Ok(Careless::default()),
        _ => Err(format!("no table {name}").into()),
    };
    session.register_table_function("remote", open).unwrap();
    for (sql, expected) in [
        ("SELECT max(remote.b) FROM remote('kno' || 'wn', NULL)", "z"),
        ("FROM remote('other', 1)", "`remote`: no table other"),
        ("FROM remote(NULL, 1)", "`remote`: an argument is NULL"),
        ("FROM remote('known')", "`remote` cannot take (VARCHAR)"),
        (
            "FROM range(2), remote(range::VARCHAR, 1)",
            "a value that is not constant in `remote` is not supported",
        ),
    ] {
        assert_eq!(outcome(session.sql(sql)), expected);
    }
}
