//! Several files read as one table.

use super::{Files, LONG, repeated};

#[test]
fn several_files_read_as_one() {
    let parts = [
        "".to_owned(),
        r#"{"l":[],"s":{"a":true,"d":"2024-01-01T10:00:00"},"k":1}"#.to_owned(),
        repeated(r#"{"l":[1],"s":{"a":1,"d":"soon"}}"#, LONG) + r#"{"k":9007199254740993,"z":1}"#,
        repeated(r#"{"k":2}"#, LONG) + r#"{"k":2.5}"#,
    ];
    let files = Files::json(parts.join("\n")).with("9.part", "[]");
    let files = parts
        .iter()
        .enumerate()
        .fold(files, |files, (number, part)| files.with(&format!("{number}.part"), part));
    for query in ["FROM (SELECT DISTINCT * FROM $) t ORDER BY t::VARCHAR", "FROM $ WHERE z = 1"] {
        let of = |table| files.run(&query.replace('$', table)).unwrap();
        assert_eq!(of("read_json('@/*.part', union_by_name => true)"), of("'@/t.json'"));
    }
}

#[test]
fn beside_a_csv_values_widen_to_text_as_written() {
    let files = Files::json(r#"{"a":1.50,"b":null}"#).with("u.csv", "a,b\nx,2\n");
    assert_eq!(files.rows("FROM '@/*'"), "a,b\n1.50,\nx,2\n");
    assert_eq!(files.types("'@/*'"), "VARCHAR; BIGINT");
}
