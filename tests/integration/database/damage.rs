//! What is no database, or no whole one, is refused and left as it is.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use sipql::{ErrorKind, Session};

use super::{Place, contents, rows, try_rows};

const TABLE: &str =
    "CREATE TABLE t AS SELECT range AS id, md5(range::VARCHAR) AS code FROM range(9000)";

#[track_caller]
fn assert_refused(place: &Place, mention: &str) {
    let before = contents(place.0.path());
    let error = Session::builder().open(place.path()).expect_err(mention);
    assert_eq!(error.kind(), ErrorKind::File, "{error}");
    assert!(error.message().contains(mention), "{error}");
    assert!(contents(place.0.path()) == before, "{error}");
}

fn tamper(place: &Place, sql: &str) {
    Connection::open(place.path().join("catalog.sqlite")).unwrap().execute_batch(sql).unwrap();
}

fn cut(path: &Path, length: u64) {
    fs::File::options().write(true).open(path).unwrap().set_len(length).unwrap();
}

#[test]
fn a_file_or_a_folder_of_other_things_is_no_database() {
    let place = Place::new();
    fs::write(place.path(), "a,b\n").unwrap();
    assert_refused(&place, "this is a file");
    fs::remove_file(place.path()).unwrap();
    fs::create_dir(place.path()).unwrap();
    fs::write(place.path().join("notes.txt"), "mine").unwrap();
    assert_refused(&place, "no sipql database");
    tamper(&place, "CREATE TABLE another_programs(a)");
    assert_refused(&place, "no sipql database");
}

#[test]
fn an_empty_folder_becomes_one_but_not_for_a_reader() {
    let place = Place::new();
    assert!(Session::builder().open_read_only(place.path()).is_err());
    assert!(!place.path().exists());
    fs::create_dir(place.path()).unwrap();
    assert_eq!(rows(&place.open(), "CREATE TABLE t AS SELECT 1; FROM t"), ["1"]);
}

#[test]
fn a_later_format_is_refused() {
    let place = Place::with(TABLE);
    tamper(&place, "PRAGMA user_version = 2");
    assert_refused(&place, "format 2");
}

#[test]
fn a_damaged_catalog_or_a_lost_file_is_refused() {
    let catalog = |place: &Place| place.path().join("catalog.sqlite");
    let harms: [&dyn Fn(&Place); 7] = [
        &|place| cut(&catalog(place), 0),
        &|place| cut(&catalog(place), 9000),
        &|place| fs::write(catalog(place), [7; 9000]).unwrap(),
        &|place| tamper(place, "DROP TABLE pieces"),
        &|place| {
            tamper(place, "UPDATE objects SET definition = replace(definition, 'code', 'coda')")
        },
        &|place| fs::remove_file(&place.data_files()[0]).unwrap(),
        &|place| cut(&place.data_files()[0], 100),
    ];
    for harm in harms {
        let place = Place::with(TABLE);
        harm(&place);
        assert_refused(&place, "damaged");
    }
}

#[test]
fn a_changed_byte_of_a_file_never_gives_other_rows() {
    let place = Place::with(TABLE);
    let file = place.data_files().remove(0);
    let whole = fs::read(&file).unwrap();
    for at in (0..whole.len()).step_by(whole.len() / 30) {
        let mut bytes = whole.clone();
        bytes[at] ^= 4;
        fs::write(&file, bytes).unwrap();
        let error = try_rows(&place.open(), "SELECT sum(id), max(lower(code)) FROM t").unwrap_err();
        assert!(error.message().contains("damaged"), "at {at}: {error}");
    }
}
