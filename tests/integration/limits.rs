//! The limits on a statement's size and shape, from both sides, on a thread with a small stack.

use sipql::{ErrorKind, Session};

use crate::session::csv_of;

const NESTING: usize = 1_000;
const CHAIN: usize = 10_000;
const LIST: usize = 100_000;
const COLUMNS: usize = 50_000;

fn run(sql: String) -> sipql::Result<String> {
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    thread.spawn(move || csv_of(&Session::new(), &sql)).unwrap().join().unwrap()
}

/// `sql(limit)` ends in the value `last`, and `sql(limit + 1)` is refused in words that have `named`.
#[track_caller]
fn holds(limit: usize, named: &str, last: &str, sql: impl Fn(usize) -> String) {
    assert_eq!(run(sql(limit)).unwrap().trim_end().rsplit(['\n', ',']).next(), Some(last));
    let error = run(sql(limit + 1)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit, "{}", error.message());
    assert!(error.message().contains(named), "{}", error.message());
}

fn nested(open: &str, inside: &str, close: &str, depth: usize) -> String {
    format!("{}{inside}{}", open.repeat(depth), close.repeat(depth))
}

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// `expression`, where `x` is a column that holds 1.
fn over_a_column(expression: String) -> String {
    format!("SELECT {expression} FROM range(1, 2) AS t(x)")
}

#[test]
fn statement_length() {
    holds(16 << 20, "16 MB", "1", |bytes| format!("SELECT /*{}*/ 1", "a".repeat(bytes - 13)));
}

#[test]
fn nested_expressions() {
    for (open, close, last) in [
        ("(", ")", "1"),
        ("abs(", ")", "1"),
        ("(1 + x * ", ")", "1001"),
        ("CASE WHEN x = 1 THEN ", " END", "1"),
        ("NOT ", "", "true"),
    ] {
        holds(NESTING, "1,000 levels", last, |depth| {
            over_a_column(nested(open, "x", close, depth))
        });
    }
}

#[test]
fn nested_joins() {
    let sql = |depth: usize| {
        let tables = joined(depth + 1, " JOIN ", |i| format!("range(1) AS t{i}"));
        format!("SELECT count(*) FROM {tables}{}", " ON true".repeat(depth))
    };
    assert!(run(sql(100)).unwrap().ends_with("\n1\n"));
    for depth in [NESTING + 1, 9 * NESTING] {
        assert_eq!(run(sql(depth)).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn nested_subqueries() {
    holds(NESTING, "1,000 levels", "7", |depth| nested("FROM (", "SELECT 7", ")", depth));
    holds(NESTING, "1,000 levels", "1007", |depth| {
        nested("SELECT 1 + (", "SELECT 7", ") AS a", depth)
    });
}

#[test]
fn a_mistake_deep_inside_is_reported_as_itself() {
    let error = run(over_a_column(nested("CASE WHEN x THEN ", "+", " END", NESTING))).unwrap_err();
    assert_ne!(error.kind(), ErrorKind::Limit, "{}", error.message());
}

#[test]
fn flat_chains() {
    let named = "10,000 terms";
    holds(CHAIN, named, "true", |terms| {
        over_a_column(joined(terms, " OR ", |n| format!("x = {n}")))
    });
    holds(CHAIN, named, "10000", |terms| over_a_column(joined(terms, " + ", |_| "x".to_owned())));
    holds(CHAIN, named, "9999", |terms| joined(terms, " UNION ALL ", |n| format!("SELECT {n}")));
}

#[test]
fn in_lists() {
    holds(LIST, "100,000 items", "true", |items| {
        over_a_column(format!("x IN ({})", joined(items, ",", |n| n.to_string())))
    });
}

#[test]
fn rows_of_values() {
    holds(LIST, "100,000 rows", "99999", |rows| {
        format!("VALUES {}", joined(rows, ",", |n| format!("({n})")))
    });
}

#[test]
fn columns() {
    holds(COLUMNS, "50,000 columns", "49999", |columns| {
        format!("SELECT {}", joined(columns, ",", |n| format!("{n} c{n}")))
    });
}

#[test]
fn a_long_rollup_is_refused_before_its_sets_are_made() {
    let keys = joined(LIST, ", ", |_| "x".to_owned());
    let error =
        run(format!("SELECT 1 FROM range(1) AS t(x) GROUP BY ROLLUP ({keys})")).unwrap_err();
    assert!(error.message().contains("4,096 grouping sets"), "{}", error.message());
}

#[test]
fn tables_of_a_from_and_queries_of_a_with() {
    let with = joined(CHAIN + 1, ", ", |n| format!("t{n} AS (SELECT 1)"));
    let from = joined(CHAIN + 1, ", ", |n| format!("range(1) t{n}"));
    for sql in [format!("WITH {with} FROM t0"), format!("FROM {from}")] {
        assert!(run(sql).unwrap_err().message().contains("at most 10,000"));
    }
}

#[test]
fn views_that_double_with_each_level() {
    let session = Session::new();
    session.execute("CREATE VIEW v0 AS SELECT 1").unwrap();
    let create =
        |n| session.execute(&format!("CREATE VIEW v{} AS FROM v{n} UNION FROM v{n}", n + 1));
    let error = (0..40).find_map(|n| create(n).err()).unwrap();
    assert_eq!(error.message(), "a statement can use views and macros at most 10,000 times");
}

#[test]
fn what_aliases_and_unions_by_name_multiply() {
    let chain = joined(3000, ", ", |n| format!("c{n} + 1 AS c{}", n + 1));
    let union = joined(1500, " UNION ALL BY NAME ", |n| format!("SELECT 1 AS c{n}"));
    for sql in [format!("SELECT range AS c0, {chain} FROM range(1)"), union] {
        let error = run(sql).unwrap_err();
        assert!(error.message().contains("2,000,000"), "{}", error.message());
    }
}

#[test]
fn the_size_of_a_regular_expression() {
    let matching =
        |part: &str, times| format!("SELECT regexp_matches('a', repeat('{part}', {times}))");
    holds(64, "beyond ASCII", "false", |times| matching(r"\p{Greek}", times));
    holds(64 << 10, "256 KiB", "true", |times| matching("(?:)", times));
}

#[test]
fn the_name_of_a_case_within_the_operand_of_another_does_not_double() {
    let arms = " WHEN 1 THEN 1 WHEN 2 THEN 2 END";
    assert!(run(over_a_column(nested("CASE ", "x", arms, 60))).unwrap().ends_with("\n1\n"));
}
