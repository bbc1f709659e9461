//! What parses is done or refused, and never dropped.

use sipql::{Session, Value};

use crate::folder::Folder;

#[test]
fn syntax_that_would_do_nothing_is_refused() {
    let folder = Folder::of(&[("t.csv", "a\n1\n")]);
    for (sql, mention) in [
        ("SELECT abs(1) RESPECT NULLS", "RESPECT NULLS"),
        ("SELECT coalesce(1 RESPECT NULLS)", "RESPECT NULLS"),
        ("SELECT sum(a RESPECT NULLS) FROM '~/t.csv'", "RESPECT NULLS"),
        ("SELECT rank() IGNORE NULLS OVER () FROM '~/t.csv'", "IGNORE NULLS"),
        ("CREATE TABLE u(a INT, PRIMARY KEY (a, A))", "`a` twice"),
        ("CREATE TABLE u(a INT, b INT, UNIQUE (a, b, a))", "`a` twice"),
        ("CREATE TABLE u(a INT PRIMARY KEY AUTOINCREMENT)", "AUTOINCREMENT"),
        ("CREATE TABLE u(a INT AUTO_INCREMENT)", "AUTO_INCREMENT"),
        ("CREATE TABLE u(a INT PRIMARY KEY DESC)", "DESC"),
        ("CREATE OR REPLACE TABLE IF NOT EXISTS u(a INT)", "not both"),
        ("CREATE OR REPLACE VIEW IF NOT EXISTS v AS SELECT 1", "not both"),
        ("FROM read_csv('~/t.csv', header = true, HEADER = false)", "given twice"),
        ("FROM read_csv('~/t.csv', delim = ',', sep = ';')", "`delim` or `sep`"),
        ("FROM read_csv('~/t.csv', header = false, header_rows = 2)", "contradicts"),
        ("COPY (SELECT 1) TO '~/t.csv' (OVERWRITE false)", "always replaces"),
        ("COPY (SELECT 1) TO '~/u.csv' (WRITE_PARTITION_COLUMNS)", "needs `partition_by`"),
        ("COPY (SELECT 1) TO '~/u.csv.gz' (COMPRESSION zstd)", "contradicts"),
        ("COPY (SELECT 1) TO '~/u.csv.bz2' (FORMAT csv)", ".bz2"),
    ] {
        folder.assert_fails(sql, &[mention]);
    }
    assert_eq!(folder.rows("SELECT lag(a RESPECT NULLS) OVER () AS b FROM '~/t.csv'"), "b\n\n");
}

#[test]
fn a_check_finds_a_literal_or_a_parameter_that_cannot_be_cast() {
    let session = Session::new().with_parameter("n", Value::untyped("x"));
    let check = |sql: &str| session.sql(sql).and_then(|query| query.check());
    for sql in [
        "SELECT 'x'::INTEGER",
        "FROM range(3) WHERE range > $n",
        "SELECT DATE '2024-02-30' + range::INTEGER FROM range(3)",
        "SELECT CASE WHEN range = 1 THEN $n::INTEGER END FROM range(3)",
        "CREATE TABLE t AS SELECT 300::TINYINT",
        "WITH given AS (SELECT $n AS day) SELECT day::DATE FROM given",
    ] {
        assert_eq!(check(sql).map_err(|error| error.kind()), Err(sipql::ErrorKind::Value), "{sql}");
    }
    for sql in [
        "SELECT TRY_CAST($n AS INTEGER), try($n::INTEGER + range) FROM range(3)",
        "SELECT CASE WHEN $n = 'x' THEN range ELSE $n::INTEGER END FROM range(3)",
        "FROM range(3) WHERE $n = 'x' OR range > $n",
        "SELECT coalesce(range, 1, $n::INTEGER) FROM range(3)",
    ] {
        check(sql).unwrap_or_else(|error| panic!("{sql}: {error}"));
    }
}
