//! What one file of a set, or the folders around it, mean for the others.

use crate::folder::Folder;

#[test]
fn a_column_that_looks_renamed_is_an_error_to_use() {
    for (extension, reader, old, new) in [
        ("csv", "read_csv", "shop,paid\nA,5\n", "shop,total\nB,7\n"),
        ("jsonl", "read_json", r#"{"shop":"A","paid":5}"#, r#"{"shop":"B","total":7}"#),
    ] {
        let folder =
            Folder::of(&[(&format!("1.{extension}"), old), (&format!("2.{extension}"), new)]);
        for column in ["paid", "total", "*"] {
            let sql = format!("SELECT {column} FROM '~/*'");
            folder.assert_fails(&sql, &["`paid`", "`total`", "union_by_name => true"]);
        }
        assert_eq!(folder.rows("SELECT shop FROM '~/*'"), "shop\nA\nB\n");
        let both = folder.rows(&format!("FROM {reader}('~/*', union_by_name => true)"));
        assert_eq!(both, "shop,paid,total\nA,5,\nB,,7\n");
    }
}

#[test]
fn a_column_that_was_added_is_null_in_the_older_files() {
    let folder = Folder::of(&[("1.csv", "shop,paid\nA,5\n"), ("2.csv", "paid,tip,shop\n7,1,B\n")]);
    assert_eq!(folder.rows("FROM '~/*'"), "shop,paid,tip\nA,5,\nB,7,1\n");
}

#[test]
fn one_file_settles_the_spelling_of_those_that_leave_it_open() {
    let open = ("1.csv", "day;n\n03/04/2024;1,250\n");
    let day_first = ("2.csv", "day;n\n25/04/2024;0,5\n");
    let folder = Folder::of(&[open, day_first]);
    assert_eq!(folder.rows("FROM '~/*'"), "day,n\n2024-04-03,1.25\n2024-04-25,0.5\n");
    let at_odds = Folder::of(&[open, day_first, ("3.csv", "day;n\n04/26/2024;2\n")]);
    at_odds.assert_fails("SELECT max(day) FROM '~/*'", &["`day` is unsettled"]);
}

#[test]
fn a_stray_word_in_one_file_unsettles_the_column_of_the_set() {
    let folder = Folder::of(&[("1.csv", "id,n\n1,9\n2,12\n"), ("2.csv", "id,n\n3,tbd\n")]);
    folder.assert_fails("SELECT max(n) FROM '~/*'", &["2.csv", "`n` is unsettled"]);
}

#[test]
fn the_value_of_a_folder_holds_for_its_files() {
    let folder = Folder::of(&[("bed=A/1.csv", "n,bed\n1,A\n"), ("bed=NULL/2.csv", "n\n2\n")]);
    assert_eq!(folder.rows("SELECT n, bed FROM '~' WHERE bed IS NOT NULL"), "n,bed\n1,A\n2,NULL\n");
}

#[test]
fn no_wildcard_enters_the_folder_of_an_unfinished_job() {
    let folder = Folder::of(&[("a/1.csv", "n\n1\n"), ("_temporary/2.csv", "n\n2\n")]);
    for pattern in ["**/*.csv", "*/*.csv"] {
        assert_eq!(folder.rows(&format!("FROM '~/{pattern}'")), "n\n1\n");
    }
    assert_eq!(folder.rows("FROM '~/_temporary/*.csv'"), "n\n2\n");
}

/// A folder with a Parquet file of one row in `data`, and these others.
fn beside_parquet(others: &[(&str, &str)]) -> Folder {
    let folder = Folder::of(&[others, &[("data/.keep", "")]].concat());
    let path = folder.path().join("data/1.parquet");
    sipql::Session::new()
        .execute(&format!("COPY (SELECT 1 AS n) TO '{}'", path.display()))
        .unwrap();
    folder
}

#[test]
fn an_empty_parquet_file_in_a_set_is_an_error() {
    beside_parquet(&[("data/2.parquet", "")])
        .assert_fails("FROM '~/data'", &["2.parquet", "empty"]);
    assert_eq!(beside_parquet(&[("data/_SUCCESS", "")]).rows("FROM '~/data/*'"), "n\n1\n");
}

#[test]
fn a_table_with_a_log_is_refused_by_name() {
    for (log, name) in [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")] {
        let folder = beside_parquet(&[(log, "{}")]);
        for path in ["~", "~/data/*.parquet"] {
            folder.assert_fails(&format!("FROM '{path}'"), &[name]);
        }
        assert_eq!(folder.rows("FROM '~/data/1.parquet'"), "n\n1\n");
    }
}

#[test]
fn a_stray_word_among_numbered_folders_unsettles_their_column() {
    let folder =
        Folder::of(&["v=9/f.csv", "v=100/f.csv", "v=lost/f.csv"].map(|path| (path, "n\n1\n")));
    folder.assert_fails("SELECT max(v) FROM '~'", &["v=lost", "`v` is unsettled"]);
}

#[test]
fn a_field_that_looks_renamed_is_refused_and_one_that_was_added_is_not() {
    let folder = Folder::of(&[
        ("1.jsonl", r#"{"id":1,"order":{"shop":"a","amt":5}}"#),
        ("2.jsonl", r#"{"id":2,"order":{"shop":"a","amount":7}}"#),
        ("3.jsonl", r#"{"id":3,"order":{"shop":"a","amount":1,"tip":2}}"#),
    ]);
    for name in ["1", "2"] {
        folder.rows(&format!("COPY (FROM '~/{name}.jsonl') TO '~/{name}.parquet'"));
    }
    for files in ["[12].jsonl", "*.parquet"] {
        let sql = format!("SELECT sum(\"order\".amt) FROM '~/{files}'");
        folder.assert_fails(&sql, &["`order.amount`", "`order.amt`", "union_by_name"]);
        assert_eq!(folder.rows(&format!("SELECT sum(id) AS s FROM '~/{files}'")), "s\n3\n");
    }
    assert_eq!(folder.rows("SELECT sum(\"order\".tip) AS s FROM '~/[23].jsonl'"), "s\n2\n");
}
