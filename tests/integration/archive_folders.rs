//! A zip or a tar of several files, read as a folder.

use std::io::{Cursor, Write};

use sipql::{ErrorKind, Policy, Session};
use tar::EntryType;
use zip::write::SimpleFileOptions;

use crate::archives::{TAR_PACKINGS, gzip, tar_of_entries};
use crate::faults::written;
use crate::folder::Folder;

type Files<'a> = &'a [(&'a str, &'a [u8])];

fn zip_of(files: Files) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// `files` in each kind of archive, with its name.
fn archives_of(files: Files) -> Vec<(String, Vec<u8>)> {
    let entries = files.iter().map(|&(name, content)| (EntryType::Regular, name, content));
    let tar = tar_of_entries(&Vec::from_iter(entries));
    let tars = TAR_PACKINGS.map(|(extension, pack)| (format!("x.{extension}"), pack(&tar)));
    [("x.zip".to_owned(), zip_of(files))].into_iter().chain(tars).collect()
}

#[test]
fn patterns_folders_and_partitions_work_as_on_a_disk() {
    let packed = gzip(b"n\n3\n");
    let files: Files = &[
        ("b.csv", b"n\n2\n"),
        ("a.csv", b"n\n1\n"),
        ("t/day=1/c.csv.gz", &packed),
        ("t/day=2/d.jsonl", b"{\"n\": 4}\n"),
        ("t/_SUCCESS", b""),
        ("t/.hidden.csv", b"n\n9\n"),
        ("__MACOSX/._a.csv", b"junk"),
    ];
    for (name, bytes) in archives_of(files) {
        let folder = Folder::of(&[(&name, bytes)]);
        let rows = |path: &str| folder.rows(&format!("FROM '~/{name}{path}'"));
        assert_eq!(rows("/*.csv"), "n\n1\n2\n", "{name}");
        assert_eq!(rows("/b.csv"), "n\n2\n");
        assert_eq!(rows("/t"), "n,day\n3,1\n4,2\n");
        assert_eq!(rows(""), "n\n1\n2\n3\n4\n");
        assert_eq!(
            folder.rows(&format!("FROM glob('~/{name}/**/d.*')")),
            format!("file\n~/{name}/t/day=2/d.jsonl\n")
        );
        folder.assert_fails(&format!("FROM '~/{name}/a.cvs'"), &["no such file", "a.csv"]);
        folder.assert_fails(&format!("COPY (SELECT 1) TO '~/{name}/e.csv'"), &["archive"]);
    }
}

#[test]
fn a_pattern_reaches_into_many_archives_and_real_folders() {
    let one = zip_of(&[("a.csv", b"n\n1\n"), ("b.csv", b"n\n2\n")]);
    let other = zip_of(&[("a.csv", b"n\n3\n")]);
    let folder = Folder::of(&[("1.zip", one), ("2.zip", other), ("3.zip/a.csv", b"n\n4\n".into())]);
    assert_eq!(folder.rows("SELECT sum(n) AS n FROM '~/*.zip/*.csv'"), "n\n10\n");
    assert_eq!(folder.rows("FROM '~/3.zip/a.csv'"), "n\n4\n");
    folder.assert_fails("FROM '~/*.zip'", &["2 files", "*.zip/*"]);
}

#[test]
fn a_format_that_is_read_from_its_end_works_inside_one() {
    let parquet = written("SELECT 7 AS n", "a.parquet", "");
    for (name, bytes) in archives_of(&[("a.parquet", &parquet), ("b.parquet", &parquet)]) {
        let sql = format!("FROM '~/{name}/*.parquet'");
        assert_eq!(Folder::of(&[(&name, bytes)]).rows(&sql), "n\n7\n7\n");
    }
}

#[test]
fn a_cut_or_damaged_archive_gives_no_rows() {
    let rows = String::from_iter((0..2000).map(|n| format!("{}\n", n * 7919 % 10007)));
    let text = format!("n\n{rows}");
    for (name, bytes) in archives_of(&[("a.csv", text.as_bytes()), ("b.csv", text.as_bytes())]) {
        let sql = format!("SELECT count(*) FROM '~/{name}/*.csv'");
        Folder::of(&[(&name, &bytes[..bytes.len() * 3 / 4])]).assert_fails(&sql, &["damaged"]);
        if name != "x.tar" && name != "x.tar.zst" {
            let mut flipped = bytes.clone();
            flipped[bytes.len() / 4] ^= 4;
            Folder::of(&[(&name, flipped)]).assert_fails(&sql, &[&name]);
        }
    }
}

#[test]
fn a_view_sees_a_new_archive_in_the_place_of_the_old() {
    let with = |text: &[u8]| zip_of(&[("a.csv", text), ("b.csv", b"n\n1\n")]);
    let folder = Folder::of(&[("x.zip", with(b"n\n2\n"))]);
    let path = folder.path().join("x.zip");
    let session = Session::new();
    let sum = format!("SELECT sum(n)::BIGINT FROM '{}/*.csv'", path.display());
    session.execute(&format!("CREATE MATERIALIZED VIEW v AS {sum}")).unwrap();
    std::fs::write(&path, with(b"n\n5\n")).unwrap();
    assert_eq!(session.query::<i64>("FROM v").collect().unwrap(), [6]);
}

#[test]
fn a_policy_holds_for_the_archive() {
    let zip = zip_of(&[("a.csv", b"n\n1\n"), ("../b.csv", b"n\n2\n")]);
    let folder = Folder::of(&[("open/x.zip", &zip), ("x.zip", &zip)]);
    let guest = Session::new().restricted(Policy::files_under(folder.path().join("open")).unwrap());
    assert_eq!(guest.query::<i64>("FROM 'x.zip/*'").collect().unwrap(), [1, 2]);
    assert_eq!(guest.sql("FROM '../x.zip/a.csv'").err().unwrap().kind(), ErrorKind::Denied);
}
