//! Opening a database with the real binary.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use super::Place;

fn run(folder: &Path, arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_sipql")).args(arguments).current_dir(folder).output().unwrap()
}

#[track_caller]
fn output(folder: &Path, arguments: &[&str]) -> String {
    let Output { status, stdout, stderr } = run(folder, arguments);
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[track_caller]
fn complaint(folder: &Path, arguments: &[&str]) -> String {
    let Output { status, stderr, .. } = run(folder, arguments);
    assert!(!status.success());
    String::from_utf8(stderr).unwrap()
}

#[test]
fn a_view_or_a_macro_reads_the_same_files_from_any_folder() {
    let place = Place::new();
    let [home, away] = ["home [1]", "away"].map(|name| place.0.path().join(name));
    for (folder, n) in [(&home, 1), (&away, 9)] {
        fs::create_dir_all(folder.join("logs")).unwrap();
        for name in ["a.csv", "logs/b.csv", "named.csv"] {
            fs::write(folder.join(name), format!("n\n{n}\n")).unwrap();
        }
    }
    let define =
        "CREATE VIEW v AS FROM 'a.csv' UNION ALL FROM read_csv('logs/*.csv') UNION ALL FROM named;
                  CREATE MACRO log(day) AS TABLE FROM read_csv('logs/' || day || '.csv');
                  CREATE MACRO load(path) AS TABLE FROM read_csv(path)";
    output(&home, &["../work.sipql", "named.csv", "-c", define]);
    let query = "FROM v UNION ALL FROM log('b') UNION ALL FROM load('a.csv')";
    let arguments = ["--database", "../work.sipql", "named.csv", "-c", query];
    assert_eq!(output(&away, &arguments), "n\n1\n1\n1\n1\n9\n");
}

#[test]
fn a_file_that_is_loaded_under_its_own_name_becomes_the_table() {
    let place = Place::new();
    let folder = place.0.path();
    fs::write(folder.join("trips.csv"), "n\n1\n").unwrap();
    let load = "CREATE TABLE trips AS FROM trips; UPDATE trips SET n = 2";
    output(folder, &["work.sipql", "trips.csv", "-c", load]);
    assert_eq!(output(folder, &["work.sipql", "--read-only", "-c", "FROM trips"]), "n\n2\n");
    assert_eq!(output(folder, &["work.sipql", "trips.csv", "-c", "FROM trips"]), "n\n1\n");
}

#[test]
fn the_hint_for_a_change_to_a_file_makes_that_change() {
    let place = Place::new();
    let folder = place.0.path();
    fs::write(folder.join("fix.csv"), "id,word\n2,two\n").unwrap();
    for (change, expected) in [
        ("UPDATE t SET word = 'it''s' WHERE id = 1", "1,it's\n2,b\n,c\n"),
        ("UPDATE 't.csv' x SET (id, word) = (x.id + 1, 'z')", "2,z\n3,z\n,z\n"),
        ("UPDATE t SET word = f.word FROM 'fix.csv' f WHERE f.id = t.id", "1,a\n2,two\n,c\n"),
        ("DELETE FROM t.csv WHERE id = 1", "2,b\n,c\n"),
        ("DELETE FROM t USING 'fix.csv' f WHERE f.id = t.id", "1,a\n,c\n"),
    ] {
        fs::write(folder.join("t.csv"), "id,word\n1,a\n2,b\n,c\n").unwrap();
        let message = complaint(folder, &["t.csv", "-c", change]);
        output(folder, &["t.csv", "-c", message.split_once("anew: ").expect(&message).1]);
        assert_eq!(
            fs::read_to_string(folder.join("t.csv")).unwrap(),
            format!("id,word\n{expected}")
        );
    }
}

#[test]
fn a_check_makes_no_database_and_a_script_with_no_commit_says_so() {
    let place = Place::new();
    let folder = place.0.path();
    let script = "CREATE TABLE t(n INT); BEGIN; INSERT INTO work.t VALUES (1)";
    output(folder, &["--check", "work.sipql", "-c", script, "-c", "ROLLBACK; ATTACH 'other'"]);
    assert!(complaint(folder, &["a.sipql", "b.sipql", "-c", ""]).contains("one database"));
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
    let outcome = run(folder, &["work.sipql", "-c", script]);
    assert!(String::from_utf8(outcome.stderr).unwrap().contains("rolled back"));
    assert_eq!(output(folder, &["work.sipql", "-c", "FROM t"]), "n\n");
}

#[test]
fn a_view_takes_no_column_and_no_name_from_the_folders_above_its_paths() {
    let place = Place::new();
    let home = place.0.path().join("x=5");
    fs::create_dir_all(home.join("d/year=2024")).unwrap();
    for name in ["a.csv", "d/year=2024/b.csv"] {
        fs::write(home.join(name), "x\n1\n").unwrap();
    }
    let database = place.path().display().to_string();
    for path in ["a.csv", "*.csv", "./*.csv", "d", "./d/*/*.csv", "../x=5/a.csv"] {
        let query = format!("FROM read_csv('{path}', filename => true)");
        let create = format!("CREATE OR REPLACE MATERIALIZED VIEW v AS {query}; {query}");
        let expected = output(&home, &[&database, "-c", &create]);
        assert_eq!(output(place.0.path(), &[&database, "-c", "FROM v"]), expected, "{path}");
    }
}
