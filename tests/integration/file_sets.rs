//! Archives, and several files as one table.

use std::io::{Cursor, Write};

use crate::folder::Folder;

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(content.as_bytes()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn archives_are_recognised_by_content_and_read_to_their_last_member() {
    let zstd = |text: &str| zstd::encode_all(text.as_bytes(), 1).unwrap();
    let folder = Folder::of(&[
        ("gzip", [gzip("n\n1\n"), gzip("2\n")].concat()),
        ("zstd", [zstd("n\n1\n"), zstd("2\n")].concat()),
        ("zip", zip(&[("__MACOSX/._n.csv", "junk"), ("n.csv", "n\n1\n2\n")])),
        ("two", zip(&[("a.csv", "n\n1\n"), ("b.csv", "n\n2\n")])),
    ]);
    for name in ["gzip", "zstd", "zip"] {
        assert_eq!(folder.rows(&format!("FROM '~/{name}'")), "n\n1\n2\n", "{name}");
    }
    folder.assert_fails("FROM '~/two'", &["2 files", "a.csv"]);
}

#[test]
fn a_late_value_widens_a_compressed_file_and_a_cut_one_is_an_error() {
    let rows: String = (0..50_000).map(|n| format!("{n},x\n")).collect();
    let whole = gzip(&format!("n,s\n{rows}0.5,x\n"));
    let folder =
        Folder::of(&[("whole.csv.gz", &whole[..]), ("cut.csv.gz", &whole[..whole.len() - 100])]);
    assert_eq!(folder.rows("SELECT sum(n) AS n FROM '~/whole.csv.gz'"), "n\n1249975000.5\n");
    folder
        .assert_fails("SELECT count(*) FROM '~/cut.csv.gz'", &["cut.csv.gz", "line", "truncated"]);
}

#[test]
fn files_are_matched_by_name_and_their_types_widened() {
    let folder = Folder::of(&[
        ("a.csv", "id,size,code,day\n1,2,1.50,\n"),
        ("b.csv", "Code,id,size,day,tip\nx7,2,0.5,2024-01-31,3\n"),
        ("empty.csv", ""),
    ]);
    let all = "id,size,code,day,tip\n1,2.0,1.50,,\n2,0.5,x7,2024-01-31,3\n";
    for paths in ["'~/*.csv'", "['~/a.csv', '~/b.csv']", "'~'"] {
        assert_eq!(folder.rows(&format!("FROM {paths}")), all, "{paths}");
    }
    assert_eq!(
        folder.rows("SELECT id FROM '~/*.csv' WHERE size < 1 AND year(day) = 2024"),
        "id\n2\n"
    );
    assert_eq!(
        folder.rows(
            "SELECT id, filename FROM read_csv('~/*.csv', filename => true) WHERE tip IS NULL"
        ),
        "id,filename\n1,~/a.csv\n"
    );
    folder.assert_fails(
        "FROM read_csv('~/*.csv', union_by_name => false)",
        &["b.csv", "union_by_name"],
    );
    folder.assert_fails("FROM '~/*.tsv'", &["no file matches"]);
}

#[test]
fn widening_across_files_rounds_no_id() {
    let folder = Folder::of(&[("a.csv", "n\n9007199254740993\n"), ("b.csv", "n\n0.5\n")]);
    folder.assert_fails("FROM '~/*.csv'", &["a.csv", "9007199254740993", "rounded"]);
}

#[test]
fn an_existing_file_beats_a_pattern() {
    let folder = Folder::of(&[("a[1].csv", "n\n1\n"), ("a1.csv", "n\n2\n")]);
    assert_eq!(folder.rows("FROM '~/a[1].csv'"), "n\n1\n");
}

#[test]
fn partition_folders_become_columns_and_are_pruned() {
    let rows = "1\n".repeat(50_000);
    let folder = Folder::of(&[
        ("year=2023/city=a%2Fb/part.csv", "n\n1\n".to_owned()),
        ("year=2024/city=NULL/part.csv", "n\n2\n".to_owned()),
        ("year=2025/city=c/part.csv", format!("n\n{rows}\"never closed\n{rows}")),
        ("_SUCCESS", "done".to_owned()),
    ]);
    assert_eq!(folder.rows("FROM '~' WHERE year < 2025"), "n,year,city\n1,2023,a/b\n2,2024,\n");
    folder.assert_fails("SELECT count(*) FROM '~'", &["year=2025", "never closed"]);
    assert_eq!(
        folder.rows("FROM read_csv('~/year=2023/*/*', hive_partitioning => false)"),
        "n\n1\n"
    );
}

#[test]
fn sniff_shows_the_decisions() {
    let folder = Folder::of(&[("t.csv.gz", gzip("a;b\n1;2,750\n"))]);
    let shown = folder.rows("FROM sniff('~/t.csv.gz')");
    for expected in ["compression,gzip", "column a,BIGINT", "column b,VARCHAR", "note,"] {
        assert!(shown.contains(expected), "{expected}: {shown}");
    }
}
