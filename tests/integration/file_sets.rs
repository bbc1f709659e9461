//! Archives, and several files as one table.

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;

use sipql::Session;

use crate::faults::written;
use crate::folder::Folder;

pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

pub fn zip(files: &[(&str, &str)]) -> Vec<u8> {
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
        ("blank.csv", "\u{feff}\r\n"),
    ]);
    let all = "id,size,code,day,tip\n1,2.0,1.50,,\n2,0.5,x7,2024-01-31,3\n";
    for paths in ["'~/*.csv'", "['~/a.csv', '~/b.csv']", "'~'"] {
        assert_eq!(folder.rows(&format!("FROM {paths}")), all, "{paths}");
    }
    let product = "SELECT x.id, [y.id] AS l FROM ['~/a.csv'] x, ['~/b.csv'] y ORDER BY 1, [2]";
    assert_eq!(folder.rows(product), "id,l\n1,[2]\n");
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
fn no_whole_number_of_any_type_or_depth_is_rounded_across_files() {
    for (whole, fraction) in [
        ("#::UBIGINT", "0.5::DOUBLE"),
        ("#::HUGEINT", "0.5::DOUBLE"),
        ("[#]", "[0.5::DOUBLE]"),
        ("{'x': 'a', 'n': #}", "{'n': 0.5::DOUBLE, 'x': 'b'}"),
        ("MAP {'n': #}", "MAP {'n': 0.5::DOUBLE}"),
    ] {
        let file = |value: &str| written(&format!("SELECT {value} AS c"), "a.parquet", "");
        let folder = |number: &str| {
            let whole = file(&whole.replace('#', number));
            Folder::of(&[("a.parquet", whole), ("b.parquet", file(fraction))])
        };
        assert!(folder("9007199254740992").rows("FROM '~'").contains("9007199254740992"));
        folder("9007199254740993").assert_fails("FROM '~'", &["a.parquet", "rounded"]);
    }
}

#[test]
fn an_existing_file_beats_a_pattern() {
    let folder = Folder::of(&[("a[1].csv", "n\n1\n"), ("a1.csv", "n\n2\n")]);
    assert_eq!(folder.rows("FROM '~/a[1].csv'"), "n\n1\n");
}

#[test]
fn a_folder_is_its_data_files_at_any_depth() {
    let folder = Folder::of(&[
        ("_a[1]/_k=1/data.csv.gz", gzip("n\n1\n")),
        ("_a[1]/_k=1/empty.csv.gz", gzip("")),
        ("_a[1]/_temporary/0/data.csv.gz", gzip("n\n2\n")),
    ]);
    for path in ["", "/", "/./", "/_k=1/**", "/_k=*/*.gz"] {
        assert_eq!(folder.rows(&format!("FROM '~/_a[1]{path}'")), "n,_k\n1,1\n", "{path}");
    }
    folder.assert_fails("FROM '~/*/*/empty*'", &["empty.csv.gz", "is empty"]);
    folder.assert_fails("FROM '~/*/../*/*.gz'", &["`..` cannot follow a wildcard"]);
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
    assert_eq!(folder.rows("FROM '~' WHERE year < 2025"), "n,year,city\n1,2023,a/b\n2,2024,NULL\n");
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

#[test]
fn a_late_key_in_a_pruned_file_is_a_column_of_the_star() {
    let long = format!("{{\"n\":1,\"pad\":\"{}\"}}\n", "x".repeat(1_000)).repeat(600);
    let folder = Folder::of(&[
        ("k=1/a.jsonl", format!("{long}{{\"n\":1,\"late\":true}}\n")),
        ("k=2/a.jsonl", "{\"n\":2}\n".to_owned()),
    ]);
    assert_eq!(folder.rows("FROM '~' WHERE k = 2"), "n,pad,late,k\n2,,,2\n");
    fs::write(folder.path().join("k=1/a.jsonl"), format!("{long}broken\n")).unwrap();
    assert_eq!(folder.rows("SELECT n FROM '~' WHERE k = 2"), "n\n2\n");
}

#[cfg(all(unix, feature = "cli"))]
#[test]
fn a_set_may_have_more_files_than_the_process_has_descriptors() {
    let folder = Folder::of(&[("seed.zip", zip(&[("n.csv", "n\n1\n")]))]);
    let mut names = vec!["seed.zip".to_owned()];
    for extension in ["csv", "csv.gz", "jsonl", "arrow", "arrows", "parquet"] {
        let name = names.push_mut(format!("seed.{extension}"));
        let sql = format!("COPY (SELECT 1 n) TO '{}'", folder.path().join(name).display());
        Session::builder().build().execute(&sql).unwrap();
    }
    for (copy, name) in (1..40).flat_map(|copy| names.iter().map(move |name| (copy, name))) {
        fs::copy(folder.path().join(name), folder.path().join(format!("{copy}{name}"))).unwrap();
    }
    let script = r#"ulimit -n 32; "$0" --threads 3 -c "SELECT sum(n) AS n FROM '.'""#;
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_sipql")]).current_dir(folder.path());
    let output = shell.output().unwrap();
    assert_eq!(output.stdout, b"n\n280\n", "{}", String::from_utf8_lossy(&output.stderr));
}

/// The rows, or the error, of `count` files of which one meets `change` once all are opened.
fn count_after(count: usize, change: impl Fn(&Path)) -> Result<usize, String> {
    let names: Vec<_> = (0..count).map(|number| format!("{number}.csv")).collect();
    let folder = Folder::of(&Vec::from_iter(names.iter().map(|name| (&**name, "n\n1\n2\n"))));
    let session = Session::builder().build();
    let query = session.sql(&format!("FROM '{}'", folder.path().display())).unwrap();
    change(&folder.path().join("0.csv"));
    let rows = query.run().map(|batch| batch.map(|batch| batch.num_rows()));
    rows.sum::<sipql::Result<usize>>().map_err(|error| error.message().to_owned())
}

#[test]
fn a_file_that_changes_once_it_is_opened_is_an_error_unless_it_only_grew() {
    let rewrite = |text: &'static str| {
        move |path: &Path| {
            fs::write(path, text).unwrap();
            let file = fs::File::options().write(true).open(path).unwrap();
            file.set_modified(std::time::UNIX_EPOCH).unwrap();
        }
    };
    let assert_fails = |outcome: Result<usize, String>, how: &str| {
        let error = outcome.unwrap_err();
        assert!(error.contains("0.csv") && error.contains(how), "{error}");
    };
    for count in [1, 40] {
        assert_eq!(count_after(count, rewrite("n\n1\n2\n3\n")), Ok(2 * count));
        assert_fails(count_after(count, rewrite("n\n1\n")), "shrank");
        assert_fails(count_after(count, rewrite("m\n3\n4\n")), "changed");
        assert_fails(count_after(count, rewrite("n\n1000000\n")), "changed");
    }
    for count in if cfg!(unix) { &[1, 40][..] } else { &[40] } {
        assert_fails(count_after(*count, |path| fs::remove_file(path).unwrap()), "removed");
        let replace = |path: &Path| {
            fs::copy(path, path.with_extension("new")).unwrap();
            fs::rename(path.with_extension("new"), path).unwrap();
        };
        assert_fails(count_after(*count, replace), "replaced");
    }
}

#[test]
fn glob_lists_the_files_that_are_there() {
    let folder = Folder::of(&[("b.csv", ""), ("a.csv", "n\n"), ("c.txt", "")]);
    let listed = |patterns| folder.run(&format!("FROM glob({patterns})")).unwrap().0;
    assert_eq!(listed("'~/*.csv'"), "file\n~/a.csv\n~/b.csv\n");
    assert_eq!(listed("['~/c.txt', '~/none.txt', '~/*.json']"), "file\n~/c.txt\n");
}

#[test]
fn asking_for_filename_does_not_repeat_a_note() {
    let folder = Folder::of(&[("titled.csv", "Sales so far\n\na,b\n1,2\n3,4\n")]);
    let (_, notes) = folder.run("SELECT filename, a FROM '~/titled.csv'").unwrap();
    assert_eq!(notes.len(), 1, "{notes:?}");
}

#[test]
fn an_infinite_timestamp_of_nanoseconds_is_shown_and_stored() {
    let folder = Folder::of(&[("unused", "")]);
    let query = "SELECT unnest(['infinity', '-infinity'])::TIMESTAMP_NS AS t";
    assert_eq!(folder.rows(query), "t\ninfinity\n-infinity\n");
    for path in ["~/t.parquet", "~/t.arrow"] {
        folder.rows(&format!("COPY ({query}) TO '{path}'"));
        assert_eq!(folder.rows(&format!("FROM '{path}' WHERE t > '2263-01-01'")), "t\ninfinity\n");
    }
}

#[test]
fn a_view_whose_files_are_gone_is_still_listed() {
    let folder = Folder::of(&[("a.csv", "n\n1\n")]);
    let session = sipql::Session::new();
    let path = folder.path().join("a.csv");
    session.execute(&format!("CREATE VIEW v AS FROM '{}'", path.display())).unwrap();
    std::fs::remove_file(path).unwrap();
    let listed = crate::session::csv_of(&session, "SELECT name FROM (SHOW ALL TABLES)");
    assert_eq!(listed.unwrap(), "name\nv\n");
}
