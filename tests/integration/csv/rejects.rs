//! `store_rejects`, and the tables that it fills.

use sipql::{Policy, Session};

use super::{file, file_and_stream, long_table};
use crate::folder::Folder;
use crate::session::csv_of;

const FAULTY: &str = "a,b,c\n1,x,2020-01-01\nz,y,nope\n3,,\n4,q\n5,r,2020-01-02,extra\n";
const TYPES: &str = "types => {'a': 'INT', 'c': 'DATE'}";

/// A session whose tables last from one statement to the next. `~` is the folder.
struct Audit {
    session: Session,
    folder: Folder,
}

impl Audit {
    fn of(folder: Folder) -> Self {
        Self { session: Session::builder().threads(3).build(), folder }
    }

    fn run(&self, sql: &str) -> sipql::Result<String> {
        csv_of(&self.session, &sql.replace('~', self.folder.path().to_str().unwrap()))
    }

    /// Without the header.
    #[track_caller]
    fn rows(&self, sql: &str) -> String {
        let text = self.run(sql).unwrap_or_else(|error| panic!("{sql}: {error}"));
        text.split_once('\n').map_or(String::new(), |(_, rows)| rows.to_owned())
    }
}

/// The rows, lines, positions and kinds are those that DuckDB gives.
#[test]
fn each_flaw_is_a_row_with_its_place() {
    let audit = Audit::of(file(FAULTY));
    let sql = format!("SELECT a FROM read_csv('~/f.csv', store_rejects => true, {TYPES})");
    assert_eq!(audit.rows(&sql), "1\n3\n");
    assert_eq!(
        audit.rows("SELECT * EXCLUDE (scan_id, file_id, error_message) FROM reject_errors"),
        "3,22,22,1,a,CAST,\"z,y,nope\"\n\
         3,22,26,3,c,CAST,\"z,y,nope\"\n\
         5,35,38,2,c,MISSING COLUMNS,\"4,q\"\n\
         6,39,53,4,,TOO MANY COLUMNS,\"5,r,2020-01-02,extra\"\n"
    );
    let sql = "SELECT parse_filename(file_path), has_header, error_message \
               FROM reject_errors JOIN reject_scans USING (scan_id, file_id) WHERE column_idx = 1";
    assert_eq!(audit.rows(sql), "f.csv,true,\"column `a`: 'z' is not INTEGER, as declared\"\n");
}

#[test]
fn the_rejects_are_those_of_the_whole_file_whatever_the_query() {
    let tail = b"x,fig,1\n1,\xff,1\n2,\"a\"b,1\n3,fig,1\n";
    for folder in file_and_stream(long_table(tail)) {
        let audit = Audit::of(folder);
        let table = "read_csv('~/f.csv', store_rejects => true, types => {'id': 'INT'})";
        assert_eq!(audit.rows(&format!("SELECT kg FROM {table} LIMIT 1")), "7\n");
        assert_eq!(
            audit.rows("SELECT line, error_type FROM reject_errors"),
            "60002,CAST\n60003,INVALID ENCODING\n60004,UNQUOTED VALUE\n"
        );
        assert_eq!(audit.rows(&format!("SELECT count(*) FROM {table}")), "60001\n");
        let sql = "SELECT count(*), count(DISTINCT scan_id) FROM reject_errors";
        assert_eq!(audit.rows(sql), "6,2\n");
    }
}

#[test]
fn the_tables_can_be_named_and_limited() {
    let audit = Audit::of(Folder::of(&[
        ("1.csv", "a,b\n1,2\nbad,3\n"),
        ("2.csv", "a,b\nworse,4\nworst,5\n"),
    ]));
    audit.rows(
        "CREATE TABLE t AS FROM read_csv('~/*.csv', types => {'a': 'INT'}, header => true, \
         rejects_table => 'my errors', rejects_scan => 'scans', rejects_limit => 2, \
         rejects_line_size_limit => 4)",
    );
    assert_eq!(audit.rows("FROM t"), "1,2\n");
    let sql = "SELECT parse_filename(file_path), line, csv_line \
               FROM \"my errors\" JOIN scans USING (scan_id, file_id) ORDER BY ALL";
    assert_eq!(audit.rows(sql), "1.csv,3,\"bad,\"\n2.csv,2,wors\n");
}

#[test]
fn a_total_is_no_reject() {
    let audit = Audit::of(file("\u{feff}id,kg\n1,5\n2,7\n3,9\nTotal,21\n"));
    let sql = "SELECT sum(kg) FROM read_csv('~/f.csv', store_rejects => true, types => ['INT'])";
    assert_eq!(audit.rows(sql), "21\n");
    assert_eq!(audit.rows("FROM reject_errors"), "");
}

#[test]
fn a_table_that_cannot_take_the_rejects_fails_the_load_before_it_is_made() {
    let audit = Audit::of(file(FAULTY));
    audit.rows("CREATE TABLE t (a INT, b VARCHAR, c DATE)");
    audit.rows("CREATE TEMP TABLE reject_errors (mine INT)");
    let copy = "COPY t FROM '~/f.csv' (store_rejects true)";
    assert!(audit.run(copy).unwrap_err().message().contains("cannot take the rejects"));
    assert_eq!(audit.rows("SELECT count(*) FROM t"), "0\n");
    audit.rows("DROP TABLE reject_errors");
    audit.rows(copy);
    assert_eq!(audit.rows("SELECT count(*), (SELECT count(*) FROM reject_errors) FROM t"), "2,4\n");
}

#[test]
fn options_that_contradict_each_other_are_refused() {
    for (options, mention) in [
        ("store_rejects => true, ignore_errors => false", "`ignore_errors` must be true"),
        ("store_rejects => false, rejects_table => 'e'", "needs `store_rejects => true`"),
        ("rejects_limit => 1", "needs `store_rejects => true`"),
        ("rejects_table => 'e', rejects_scan => 'E'", "must differ"),
    ] {
        file(FAULTY).assert_fails(&format!("FROM read_csv('~/f.csv', {options})"), &[mention]);
    }
}

#[test]
fn callers_under_a_policy_cannot_leave_rejects_for_each_other() {
    let folder = file(FAULTY);
    let session = Session::new().restricted(Policy::files_under(folder.path()).unwrap());
    let error = Audit { session, folder }.run("FROM read_csv('f.csv', store_rejects => true)");
    assert!(error.unwrap_err().message().contains("under a policy"));
}
