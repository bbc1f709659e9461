//! The columns and types that records give, wherever in a file a value comes.

use super::{Files, LONG, repeated};

#[test]
fn a_type_holds_every_value_unchanged() {
    for (values, ty) in [
        ("true, null", "BOOLEAN"),
        ("1, 9007199254740993", "BIGINT"),
        ("1, 18446744073709551616", "HUGEINT"),
        ("1, 2.5, NaN, -Infinity", "DOUBLE"),
        ("9007199254740993, 2.5", "JSON"),
        ("1e999", "JSON"),
        ("1234567890123456789012345678901234567890", "JSON"),
        (r#""4410", "7002""#, "VARCHAR"),
        (r#""2024-02-29""#, "DATE"),
        (r#""2024-02-29", "2023-02-29""#, "VARCHAR"),
        (r#""2024-02-29", "2024-03-01T10:00:00""#, "TIMESTAMP"),
        (r#""2024-03-01T10:00:00Z""#, "TIMESTAMP WITH TIME ZONE"),
        (r#"1, "1""#, "JSON"),
        ("[], [1], [2.5]", "DOUBLE[]"),
        (r#"{"a":1}, {"b":[true]}, {}"#, "STRUCT(a BIGINT, b BOOLEAN[])"),
        ("{}", "JSON"),
    ] {
        let files = Files::json(format!("[{values}]"));
        assert_eq!(files.types("read_json('@/t.json', records => false)"), ty, "{values}");
    }
    let mixed = Files::json(r#"[9007199254740993, 2.50, "x", [ NaN, " " ]]"#);
    let expected = ["9007199254740993", "2.50", "\"x\"", "[\"NaN\",\" \"]"];
    let expected: String = expected.map(|value| format!("{{\"json\":{value}}}\n")).concat();
    assert_eq!(mixed.run("FROM '@/t.json'").unwrap().0, expected);
}

#[test]
fn keys_that_clash_keep_their_values() {
    let files = Files::json(r#"{"a":1,"A":2,"a":3,"":4,"s":{"x":5,"x":6}}"#);
    let (rows, notes) = files.run("FROM '@/t.json'").unwrap();
    assert_eq!(rows, "{\"a\":1,\"A_1\":2,\"a_2\":3,\"column3\":4,\"s\":{\"x\":5,\"x_1\":6}}\n");
    assert_eq!(notes.len(), 4, "{notes:?}");
    assert!(notes[3].contains("`s.x_1`"), "{notes:?}");
}

#[test]
fn a_late_surprise_gives_the_rows_of_an_early_one() {
    let usual = r#"{"n":1,"d":"2024-01-01","e":null,"s":{"a":1},"l":[{"x":1}]}"#;
    let sql = "FROM (SELECT DISTINCT * FROM '@/t.json') t ORDER BY t::VARCHAR";
    for odd in [
        r#"{"n":1.5}"#,
        r#"{"n":"one"}"#,
        r#"{"n":1,"n":2}"#,
        r#"{"N":2}"#,
        r#"{"d":"soon"}"#,
        r#"{"e":7}"#,
        r#"{"new":7}"#,
        r#"{"s":{"new":7}}"#,
        r#"{"s":3}"#,
        r#"{"l":[{"new":7}]}"#,
        "7",
    ] {
        // Leaving `e` out of the one makes the scan, not a doubt, find the surprise.
        for usual in [usual, &usual.replace("\"e\":null,", "")] {
            let early = Files::json(format!("{usual}\n{odd}\n")).rows(sql);
            assert_eq!(Files::json(repeated(usual, LONG) + odd).rows(sql), early, "{odd}");
        }
    }
}

#[test]
fn a_late_key_can_be_named() {
    let files = Files::json(repeated(r#"{"s":{"a":1}}"#, LONG) + r#"{"k":2,"s":{"b":3}}"#);
    assert_eq!(files.rows("SELECT sum(k) AS k FROM '@/t.json'"), "k\n2\n");
    assert_eq!(files.rows("SELECT sum(s.b) AS b FROM '@/t.json'"), "b\n3\n");
    files.assert_fails("SELECT nope FROM '@/t.json'", &["no column named `nope`"]);
}

#[test]
fn timestamps_keep_nine_digits_of_a_second() {
    let files = Files::json(
        r#"{"z":"2024-05-01T09:00:00.123456789+02:00","t":"2024-05-01T09:00:00.1234567"}
           {"z":"2024-05-01T08:00:00Z","t":"2024-05-02"}"#,
    );
    assert_eq!(files.types("'@/t.json'"), "TIMESTAMPTZ_NS; TIMESTAMP_NS");
    assert_eq!(
        files.rows("SELECT min(z) AS z, min(t) AS t FROM '@/t.json'"),
        "z,t\n2024-05-01 07:00:00.123456789+00,2024-05-01 09:00:00.1234567\n"
    );
}

#[test]
fn types_can_be_given() {
    let files =
        Files::json("{\"id\":\"7\",\"s\":{\"a\":1,\"b\":2},\"x\":1.50}\n{\"id\":\"z\",\"s\":{}}");
    let sql = "FROM read_json('@/t.json', columns => {'x': 'VARCHAR', 's': 'STRUCT(b TINYINT)', 'y': 'DATE'})";
    let (rows, notes) = files.run(sql).unwrap();
    assert_eq!(
        rows,
        "{\"x\":\"1.50\",\"s\":{\"b\":2},\"y\":null}\n{\"x\":null,\"s\":{\"b\":null},\"y\":null}\n"
    );
    assert!(notes[0].contains("no record has the key `y`"), "{notes:?}");
    let sql = "FROM read_json('@/t.json', types => {'ID': 'INTEGER'})";
    files.assert_fails(sql, &["t.json: line 2", "`id`", "\"z\"", "INTEGER"]);
    files.assert_fails("FROM read_json('@/t.json', colums => 1)", &["did you mean `columns`"]);
}

#[test]
fn half_a_surrogate_pair_is_the_replacement_character() {
    let files = Files::json(r#"{"k\udc00\u00e9":"\ud83c\n\ud83c\ud83c\udf3b\udf3b\"\ud83c"}"#);
    let expected = "{\"k\u{fffd}é\":\"\u{fffd}\\n\u{fffd}🌻\u{fffd}\\\"\u{fffd}\"}\n";
    assert_eq!(files.run("FROM '@/t.json'").unwrap().0, expected);
}

#[test]
fn a_listed_column_is_sought_in_the_whole_file() {
    let files = Files::json(repeated(r#"{"a":1}"#, LONG) + r#"{"id":7}"#);
    let table = "read_json('@/t.json', columns => {'ID': 'INT', 'absent': 'INT'})";
    let (rows, notes) = files.run(&format!("SELECT sum(id) AS n FROM {table}")).unwrap();
    assert_eq!(rows, "{\"n\":7}\n");
    assert!(matches!(&notes[..], [note] if note.contains("the key `absent`")), "{notes:?}");
}
