//! Query shapes that invite quadratic or needless work. Each gives what the plain way of running it
//! gives, and ends on inputs that the plain way would never get through.

use std::time::Duration;

use sipql::Session;

use crate::session::csv_of;

/// Only the plain way takes this long, on any machine.
const STUCK: Duration = Duration::from_secs(120);

#[track_caller]
fn rows(session: &Session, sql: &str) -> String {
    csv_of(&session.with_timeout(STUCK), sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
}

#[track_caller]
fn value(sql: &str) -> String {
    rows(&Session::new(), sql).lines().last().unwrap().to_owned()
}

/// The tables `a` and `b`, whose `x` and `y` are `of_number` with a number in the place of `#`.
fn two_tables(rng: &mut fastrand::Rng, of_number: &str) -> Session {
    let session = Session::builder().threads(2).build();
    for (name, count) in [("a", 90), ("b", 130)] {
        let mut number = || match rng.u8(..20) {
            0 => "NULL".to_owned(),
            _ => rng.i64(-40..40).to_string(),
        };
        let values =
            Vec::from_iter((0..count).map(|id| format!("({id}, {}, {})", number(), number())));
        let [x, y] = ["m", "n"].map(|column| of_number.replace('#', column));
        let values = values.join(", ");
        let sql = format!(
            "CREATE TABLE {name} AS SELECT id, id % 2 AS k, {x} AS x, {y} AS y
             FROM (VALUES {values}) t(id, m, n)"
        );
        session.execute(&sql).unwrap();
    }
    session.execute(&format!("SET batch_rows = {}", rng.usize(20..500))).unwrap();
    session
}

#[track_caller]
fn assert_joins_as_every_pair_does(session: &Session, condition: &str) {
    let opaque = format!("CASE WHEN {condition} THEN true ELSE false END");
    for query in [
        "SELECT a.id, b.id FROM a JOIN b ON ?",
        "SELECT a.id, b.id FROM a FULL JOIN b ON ?",
        "SELECT a.id, b.id FROM b LEFT JOIN a ON ?",
        "SELECT id FROM a WHERE NOT EXISTS (FROM b WHERE ?)",
        "SELECT id, EXISTS (FROM a WHERE ?) AS found FROM b",
    ] {
        let with =
            |condition| rows(session, &format!("{} ORDER BY ALL", query.replace('?', condition)));
        assert!(with(condition) == with(&opaque), "{query}, for {condition}");
    }
}

#[test]
fn inequalities_and_alternatives_of_any_type() {
    let mut rng = fastrand::Rng::with_seed(1);
    for of_number in [
        "#",
        "CASE # WHEN 0 THEN -0.0::DOUBLE WHEN 1 THEN 'nan'::DOUBLE ELSE # / 3 END",
        "(# / 4)::DECIMAL(10, 2)",
        "'the same long start ' || #",
        "INTERVAL (#) DAY",
        "[# // 5, nullif(# % 5, 0)]",
        "# > 0",
    ] {
        let session = two_tables(&mut rng, of_number);
        for condition in [
            "a.x BETWEEN b.x AND b.y",
            "b.x > a.x AND b.x < a.y",
            "a.x < b.y AND b.x <= a.y AND a.k = b.k",
            "a.x >= b.x",
            "a.x <> b.x AND a.k = b.k",
            "a.x = b.x OR a.y = b.y AND a.id < b.id OR a.x > b.y",
            "a.x IN (b.x, b.y) AND a.id <> b.id",
        ] {
            assert_joins_as_every_pair_does(&session, condition);
        }
    }
}

#[test]
fn a_band_that_is_written_as_a_difference() {
    let mut rng = fastrand::Rng::with_seed(2);
    for (of_number, limit) in [
        ("#", "3"),
        ("# / 10", "0.3"),
        ("DATE '2024-03-01' + #::INTEGER", "3"),
        ("TIMESTAMP '2024-03-01' + INTERVAL (# * 2) DAY", "INTERVAL 1 MONTH"),
    ] {
        let session = two_tables(&mut rng, of_number);
        let absolute = ["abs(a.x - b.x) <= ?", "abs(b.y - a.x) < ?", "abs(a.x - b.x) > ?"];
        let absolute = absolute.into_iter().filter(|_| !limit.starts_with("INTERVAL"));
        for condition in absolute.chain(["a.x - b.x BETWEEN -? AND ?", "b.x - a.y > ?"]) {
            assert_joins_as_every_pair_does(&session, &condition.replace('?', limit));
        }
    }
}

#[test]
fn an_operand_that_fails_is_still_guarded() {
    let sql = "SELECT count(*) FROM (SELECT i, if(i = 0, 'x', i::TEXT) AS t FROM range(100) r(i)) a
               JOIN range(1, 100) b(j) ON i + j < 2 * i AND t::INTEGER < j + 2";
    assert_eq!(value(sql), "98");
}

#[test]
fn joins_without_one_equality_cost_what_their_results_do() {
    let tables = "WITH a AS (SELECT i * 10 AS lo, if(i = 0, 1e12, i * 10 + 15)::BIGINT AS hi
                             FROM range(150000) t(i)),
                       b AS (SELECT i * 10 + 7 AS p FROM range(160000) t(i))";
    for (rest, expected) in [
        ("a JOIN b ON p BETWEEN lo AND hi", "309999"),
        ("a JOIN b ON abs(p - lo) < 5", "149999"),
        ("a JOIN b ON p = lo + 7 OR p = hi + 2", "299999"),
        ("a WHERE lo > ALL (SELECT p - 200000 FROM b)", "10000"),
        ("a WHERE NOT EXISTS (FROM b WHERE p < lo - 1000000)", "100001"),
        ("a WHERE lo * 0 = ALL (SELECT p * 0 FROM b)", "150000"),
    ] {
        assert_eq!(value(&format!("{tables} SELECT count(*) FROM {rest}")), expected, "{rest}");
    }
}

#[test]
fn an_endless_input_is_read_only_as_far_as_it_matters() {
    let endless = "range(4000000000000000000) t(i)";
    for (sql, expected) in [
        ("SELECT EXISTS (FROM ? WHERE i = 5)", "true"),
        ("SELECT count(*) FROM range(3) WHERE NOT EXISTS (FROM ? WHERE i > 5)", "0"),
        ("SELECT row_number() OVER (), lag(i) OVER (), lead(i, 2) OVER () FROM ? LIMIT 3", "3,1,4"),
        ("SELECT sum(i) OVER (ROWS UNBOUNDED PRECEDING) FROM ? LIMIT 1 OFFSET 4", "10"),
        ("SELECT i FROM ? QUALIFY row_number() OVER () <= 3", "2"),
        ("SELECT i FROM ? QUALIFY row_number() OVER () % 5 = 0 LIMIT 2", "9"),
    ] {
        assert_eq!(value(&sql.replace('?', endless)), expected, "{sql}");
    }
}

#[test]
fn a_limit_below_a_window_changes_no_result() {
    let session = two_tables(&mut fastrand::Rng::with_seed(3), "#");
    for call in [
        "rank() OVER (?)",
        "percent_rank() OVER (?)",
        "lag(x, -3) OVER (?)",
        "lead(nullif(k, 0), 2 IGNORE NULLS) OVER (?)",
        "lead(x, k + 5) OVER (?)",
        "sum(x) OVER (?)",
        "sum(x) OVER (? ROWS BETWEEN 1 PRECEDING AND 4 FOLLOWING)",
        "last_value(x) OVER (? ROWS BETWEEN 2 FOLLOWING AND UNBOUNDED FOLLOWING)",
    ] {
        for order in ["", "ORDER BY k DESC"] {
            let all = format!("SELECT id, {} AS result FROM a", call.replace('?', order));
            let first = rows(&session, &format!("{all} LIMIT 4"));
            assert!(rows(&session, &all).starts_with(&first), "{all}");
        }
    }
}

#[test]
fn a_long_list_is_looked_up_with_its_own_rules_for_null() {
    let items = Vec::from_iter((0..30).map(|n| (n * 2).to_string())).join(", ");
    let chain = Vec::from_iter((0..30).map(|n| format!("x = {}", n * 2))).join(" OR ");
    for (test, expected) in [
        (format!("x IN [{items}, NULL]"), "[true, false, NULL]"),
        (format!("x = ANY ([{items}, NULL])"), "[true, NULL, NULL]"),
        (format!("x = ANY ([{items}])"), "[true, false, NULL]"),
        (format!("list_position([{items}, 4, NULL], x)"), "[3, NULL, 32]"),
        (chain, "[true, false, NULL]"),
    ] {
        let many = "SELECT [4, 5, NULL][i % 3 + 1] AS x FROM range(300) t(i)";
        assert_eq!(
            value(&format!("SELECT list({test})[-3:] FROM ({many})")),
            format!("\"{expected}\"")
        );
    }
}

#[test]
fn a_list_beside_its_elements_is_not_copied_for_each() {
    let lists = "SELECT list(i) AS l FROM range(100000) t(i) GROUP BY i < 3";
    let sql = format!(
        "SELECT sum(len(l)), sum(l[u + 1]), count(*) FILTER (list_contains(l, u + 1))
         FROM (SELECT l, unnest(l) AS u FROM ({lists})) WHERE len(l) > u % 2 + 2"
    );
    assert_eq!(value(&sql), "9999400015,4999949987,99997");
    let whole = "SELECT l FROM (SELECT l, unnest(l) FROM (SELECT range(500) AS l)) LIMIT 1";
    assert!(value(whole).ends_with("498, 499]\""));
}

#[test]
fn a_recursion_builds_the_table_of_its_edges_once() {
    let sql =
        "WITH RECURSIVE e AS (SELECT i AS a, i + 1 AS b FROM range(500000) t(i) WHERE i <> 9000),
               r(i) AS (SELECT 0::BIGINT UNION ALL SELECT b FROM r JOIN e ON a = i)
               SELECT count(*), max(i) FROM r";
    assert_eq!(value(sql), "9001,9000");
}

#[test]
fn many_sums_of_one_value_are_those_of_each() {
    let session = two_tables(&mut fastrand::Rng::with_seed(4), "#::SMALLINT");
    let sql = "SELECT k, sum(x + 1), sum(x - 7), sum(3 + x), sum(x + NULL), sum(5 - x), max(y),
                      sum(x + 2) FILTER (y > 0), sum(DISTINCT x + 2)
               FROM (FROM a UNION ALL SELECT 0, 2, NULL, NULL) GROUP BY k ORDER BY k";
    assert!(session.sql(sql).unwrap().explain().contains("count(x)"));
    let factored = rows(&session, sql);
    session.execute("SET optimizer = false").unwrap();
    assert_eq!(factored, rows(&session, sql));
}
