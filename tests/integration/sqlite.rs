//! Files that SQLite has written, whose declared types do not bind.

use std::time::Duration;

use rusqlite::Connection;
use sipql::{ErrorKind, Policy, Session};

use crate::archives::gzip;
use crate::folder::Folder;

/// A folder with `a.db`, and the connection that has run `script` on it.
fn database(script: &str) -> (Folder, Connection) {
    let folder = Folder::of::<&str>(&[]);
    let connection = Connection::open(folder.path().join("a.db")).unwrap();
    connection.execute_batch(script).unwrap();
    (folder, connection)
}

fn series(count: usize) -> String {
    format!("WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count})")
}

#[test]
fn each_type_comes_from_the_values() {
    let cases = [
        ("INTEGER", "(1), (2.5)", "DOUBLE", "1.0|2.5"),
        ("", "(9007199254740993), (NULL)", "BIGINT", "9007199254740993"),
        ("BOOLEAN", "(1), (0)", "BOOLEAN", "true|false"),
        ("BOOLEAN", "(1), (2)", "BIGINT", "1|2"),
        ("TEXT", "('007'), ('')", "VARCHAR", "007|"),
        ("INTEGER", "('a'), ('b')", "VARCHAR", "a|b"),
        ("TEXT", "('2024-01-31')", "DATE", "2024-01-31"),
        (
            "DATE",
            "('2024-01-31'), ('2024-02-01 10:00')",
            "TIMESTAMP",
            "2024-01-31 00:00:00|2024-02-01 10:00:00",
        ),
        (
            "TEXT",
            "('2024-01-31T10:00:00+02:00')",
            "TIMESTAMP WITH TIME ZONE",
            "2024-01-31 08:00:00+00",
        ),
        ("TEXT", "('2024-02-30')", "VARCHAR", "2024-02-30"),
        ("DATETIME", "(1700000000)", "BIGINT", "1700000000"),
        ("TEXT", "(x'00ff'), ('a')", "BLOB", r"\x00\xFF|a"),
    ];
    for (declared, values, ty, texts) in cases {
        let (folder, _) =
            database(&format!("CREATE TABLE t (c {declared}); INSERT INTO t VALUES {values}"));
        let sql =
            "SELECT any_value(typeof(c)) || ' ' || string_agg(c::VARCHAR, '|') AS c FROM '~/a.db'";
        assert_eq!(folder.rows(sql), format!("c\n{ty} {texts}\n"), "{values}");
    }
}

#[test]
fn a_late_value_changes_the_type_or_unsettles_the_column() {
    let (folder, _) = database(&format!(
        "CREATE TABLE t (a INT, b INT, c INT); CREATE INDEX backwards ON t (a DESC);
         {} INSERT INTO t SELECT n, n, NULL FROM s; INSERT INTO t VALUES (0.5, 'tbd', 'late')",
        series(20_000)
    ));
    let table = "sqlite_scan('~/a.db', 't')";
    assert_eq!(
        folder.rows(&format!("SELECT sum(a) AS a, max(c) AS c FROM {table}")),
        "a,c\n200010000.5,late\n"
    );
    assert_eq!(folder.rows(&format!("SELECT a::INT AS a FROM {table} LIMIT 1")), "a\n1\n");
    assert_eq!(folder.rows(&format!("SELECT count(*) AS n FROM {table}")), "n\n20001\n");
    folder.assert_fails(&format!("SELECT max(b) FROM {table}"), &["`b`", "'tbd'", "TRY_CAST"]);
    assert_eq!(
        folder.rows(&format!("SELECT max(TRY_CAST(b AS BIGINT)) AS b FROM {table}")),
        "b\n20000\n"
    );
}

const SHOP: &str = "CREATE TABLE users (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT);
    CREATE TABLE \"order `s\" (user INT PRIMARY KEY, total REAL, twice AS (2 * total)) WITHOUT ROWID;
    CREATE VIEW names AS SELECT upper(name) AS name FROM users;
    INSERT INTO users (name) VALUES ('Ann'), ('Bo'); INSERT INTO \"order `s\" VALUES (2, 1.5)";

#[test]
fn a_file_of_several_tables_is_attached_or_one_is_named() {
    let (folder, _) = database(SHOP);
    folder.assert_fails("FROM '~/a.db'", &["names, order `s, users", "table => 'names'"]);
    folder.assert_fails("FROM sqlite_scan('~/a.db', 'user')", &["`users`"]);
    assert_eq!(folder.rows("FROM sqlite_scan('~/a.db', 'NAMES')"), "name\nANN\nBO\n");
    let path = folder.path().join("a.db");
    let before = std::fs::read(&path).unwrap();
    for attach in ["'~'", "'~' AS a (TYPE sqlite, READ_ONLY)", "'sqlite:~'"] {
        let session = Session::new();
        session
            .execute(&format!("ATTACH {}", attach.replace('~', path.to_str().unwrap())))
            .unwrap();
        let sql = "SELECT name, twice FROM a.users JOIN a.\"order `s\" o ON id = o.user";
        assert_eq!(session.query::<(String, f64)>(sql).collect().unwrap(), [("Bo".into(), 3.0)]);
        for change in ["DELETE FROM a.users", "CREATE TABLE a.t (n INT)", "DROP VIEW a.users"] {
            assert!(session.execute(change).is_err(), "{change}");
        }
        session.execute("USE a").unwrap();
        assert_eq!(session.query::<String>("SHOW TABLES").collect().unwrap().len(), 3);
    }
    assert_eq!(std::fs::read(&path).unwrap(), before);
    let packed = Folder::of(&[("a.db.gz", gzip(&before)), ("cut.db", before[..5000].into())]);
    assert_eq!(
        packed.rows("SELECT max(id) AS id FROM sqlite_scan('~/a.db.gz', 'users')"),
        "id\n2\n"
    );
    packed.assert_fails("FROM sqlite_scan('~/cut.db', 'users')", &["malformed"]);
}

#[test]
fn rows_in_the_write_ahead_log_are_read_and_refresh_a_view() {
    let (folder, writer) =
        database("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)");
    let session = Session::new();
    let sum = format!("SELECT sum(n)::DOUBLE FROM '{}/a.db'", folder.path().display());
    session.execute(&format!("CREATE MATERIALIZED VIEW v AS {sum}")).unwrap();
    let viewed = || session.query::<f64>("FROM v").collect().unwrap()[0];
    // By then the database's own file is trusted not to have changed.
    std::thread::sleep(Duration::from_millis(2100));
    assert_eq!(viewed(), 1.0);
    writer.execute_batch("INSERT INTO t VALUES (2.5); BEGIN; INSERT INTO t VALUES (100)").unwrap();
    assert_eq!(viewed(), 3.5);
    drop(writer);
    assert_eq!(viewed(), 3.5);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn it_cannot_be_followed() {
    let (folder, _) = database("CREATE TABLE t (n); INSERT INTO t VALUES (1)");
    let error = folder.run("FROM follow('~/a.db')").unwrap_err().to_string();
    assert!(error.contains("cannot be followed"), "{error}");
}

#[test]
fn a_policy_and_a_timeout_hold() {
    let endless =
        "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s) SELECT max(n) FROM s";
    let (folder, _) = database(&format!("CREATE VIEW v AS {endless}"));
    let guest = Session::new().restricted(Policy::files_under(folder.path()).unwrap());
    let failure =
        guest.with_timeout(Duration::from_millis(200)).execute("FROM 'a.db'").unwrap_err();
    assert_eq!(failure.kind(), ErrorKind::Timeout);
    assert_eq!(
        guest.execute("FROM sqlite_scan('../a.db', 'v')").unwrap_err().kind(),
        ErrorKind::Denied
    );
}
