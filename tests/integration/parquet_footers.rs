//! The functions that describe Parquet files from their footers.

use sipql::Session;

use crate::folder::Folder;

/// Has `t.parquet`, with two row groups.
fn folder() -> Folder {
    let folder = Folder::of::<&str>(&[]);
    let rows = "SELECT range::INT AS id, nullif(range % 2, 0)::DECIMAL(5, 2) AS price, \
                {'name': 'x'} AS who FROM range(3000)";
    let path = folder.path().join("t.parquet");
    let copy = format!("COPY ({rows}) TO '{}' (row_group_size 2048)", path.display());
    Session::new().execute(&copy).unwrap();
    folder
}

#[test]
fn parquet_schema_has_a_row_for_each_element() {
    let sql = "SELECT name, type, num_children, scale, precision \
               FROM parquet_schema('~/t.parquet') OFFSET 1";
    assert_eq!(
        folder().rows(sql),
        "name,type,num_children,scale,precision\n\
         id,INT32,,,\nprice,INT32,,2,5\nwho,,1,,\nname,BYTE_ARRAY,,,\n"
    );
}

#[test]
fn parquet_metadata_has_the_statistics_of_each_column_chunk() {
    let folder = folder();
    let sql = "SELECT row_group_id AS g, num_values AS n, stats_min AS min, stats_max AS max, \
               stats_null_count AS nulls FROM parquet_metadata('~/*.parquet') WHERE column_id < 2";
    assert_eq!(
        folder.rows(sql),
        "g,n,min,max,nulls\n\
         0,2048,0,2047,0\n0,2048,1.00,1.00,1024\n1,952,2048,2999,0\n1,952,1.00,1.00,476\n"
    );
    let sql = "SELECT num_rows, num_row_groups FROM parquet_file_metadata('~/t.parquet')";
    assert_eq!(folder.rows(sql), "num_rows,num_row_groups\n3000,2\n");
}

#[test]
fn another_format_has_no_footer() {
    Folder::of(&[("t.csv", "a,b\n1,2\n3,4\n")])
        .assert_fails("FROM parquet_schema('~/t.csv')", &["t.csv", "Parquet"]);
}
