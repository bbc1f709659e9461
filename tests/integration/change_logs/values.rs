//! The logical types.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{assert_refused, assert_rows, event, followed, log, sorted_rows, table, with_schema};

const VARIABLE: &str = r#""type":"struct","name":"io.debezium.data.VariableScaleDecimal""#;

fn logical(stored: &str, name: &str) -> String {
    format!(r#""type":"{stored}","name":"io.debezium.time.{name}""#)
}

fn decimal(precision: i32, scale: i32) -> String {
    let parameters = format!(r#"{{"scale":"{scale}","connect.decimal.precision":"{precision}"}}"#);
    format!(
        r#""type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{parameters}"#
    )
}

fn digits(number: i128) -> String {
    format!(r#""{}""#, STANDARD.encode(number.to_be_bytes()))
}

fn scaled(number: i128, scale: i32) -> String {
    format!(r#"{{"scale":{scale},"value":{}}}"#, digits(number))
}

/// An insert whose column `v` is described by `ty`.
fn insert(id: usize, ty: &str, value: &str) -> String {
    let fields = format!(r#"{{"field":"id","type":"int32"}},{{"field":"v",{ty}}}"#);
    with_schema(&fields, &event("c", &format!(r#""id":{id},"v":{value}"#), ""))
}

fn inserts(ty: &str, values: &[impl AsRef<str>]) -> Vec<String> {
    values.iter().enumerate().map(|(id, value)| insert(id, ty, value.as_ref())).collect()
}

/// Checks the type of `v`, and then its values in order.
#[track_caller]
fn assert_column(lines: &[String], expected: &str) {
    let column = "any_value(typeof(v)) || ': ' || string_agg(v::VARCHAR, ' | ' ORDER BY id)";
    let row = sorted_rows(&log(lines), &format!("SELECT {column} FROM {}", table("")));
    assert_eq!(row.trim_matches('"'), expected);
}

#[test]
fn decimals_of_variable_scale_keep_every_digit() {
    let values =
        [scaled(1_234_567_890_123_456_789, 2), scaled(-5, 3), scaled(12, -3), scaled(0, 9)];
    let expected = "DECIMAL(38,3): 12345678901234567.890 | -0.005 | 12000.000 | 0.000";
    assert_column(&inserts(VARIABLE, &values), expected);
    let bare = |(id, value)| event("c", &format!(r#""id":{id},"v":{value}"#), "");
    assert_column(&Vec::from_iter(values.iter().enumerate().map(bare)), expected);
}

#[test]
fn a_decimal_that_needs_more_than_38_digits_is_wide_or_text() {
    // Two to the power of 160, and its negation.
    let power = |sign: u8| STANDARD.encode([&[sign][..], &[0; 20]].concat());
    let values = [1, 0xff].map(|sign| format!(r#"{{"scale":1,"value":"{}"}}"#, power(sign)));
    let number = "146150163733090291820368483271628301965593254297.6";
    assert_column(&inserts(VARIABLE, &values), &format!("DECIMAL(76,1): {number} | -{number}"));

    let folder = log(&inserts(VARIABLE, &[scaled(1, -80), scaled(2, 0)]));
    let text = format!("1{} 2", "0".repeat(80));
    assert_eq!(sorted_rows(&folder, &format!("SELECT v FROM {}", table(""))), text);
    folder.assert_fails(&format!("SELECT max(v) FROM {}", table("")), &["unsettled", "DOUBLE"]);
}

#[test]
fn a_fixed_scale_may_be_negative_or_beyond_the_precision() {
    assert_column(&inserts(&decimal(5, -2), &[digits(-123)]), "DECIMAL(7,0): -12300");
    assert_column(&inserts(&decimal(2, 5), &[digits(12)]), "DECIMAL(5,5): .00012");
    assert_column(&inserts(&decimal(65, 2), &[digits(150)]), "DECIMAL(38,2): 1.50");
    assert_column(&inserts(&decimal(9, 2), &["1.5", "1E+2"]), "DECIMAL(9,2): 1.50 | 100.00");
}

#[test]
fn a_decimal_key_is_the_same_at_any_scale() {
    let line = |op, id: String, v| {
        let fields = format!(r#"{{"field":"id",{VARIABLE}}},{{"field":"v","type":"int32"}}"#);
        with_schema(&fields, &event(op, &format!(r#""id":{id},"v":{v}"#), ""))
    };
    let lines = [
        line("c", scaled(15, 1), 1),
        line("u", scaled(1500, 3), 2),
        line("c", scaled(1, -2), 3),
        line("d", scaled(100, 0), 4),
    ];
    assert_rows(&lines, "types => {'id': 'DECIMAL(4,1)'}", "1.5,2");
}

#[test]
fn nanoseconds_are_kept() {
    let stamps = inserts(&logical("int64", "NanoTimestamp"), &["1700000000000000100", "-1"]);
    let expected = "2023-11-14 22:13:20.0000001 | 1969-12-31 23:59:59.999999999";
    assert_column(&stamps, &format!("TIMESTAMP_NS: {expected}"));
    assert_column(&inserts(&logical("int64", "NanoTime"), &["1500"]), "TIME_NS: 00:00:00.0000015");
    let zoned =
        inserts(&logical("string", "ZonedTimestamp"), &[r#""2024-01-01T01:00:00.1234567+01:00""#]);
    assert_column(&zoned, "TIMESTAMPTZ_NS: 2024-01-01 00:00:00.1234567+00");

    let field = format!(r#"{{"field":"id",{}}}"#, logical("int64", "NanoTimestamp"));
    let line = |op, nanos| with_schema(&field, &event(op, &format!(r#""id":{nanos}"#), ""));
    let lines = [line("c", 100), line("c", 200), line("c", 300), line("d", 200)];
    assert_rows(&lines, "", "1970-01-01 00:00:00.0000001 1970-01-01 00:00:00.0000003");
}

#[test]
fn infinite_dates_and_timestamps_are_infinite() {
    let drivers = ["9223372036825200000", "-9223372036832400000"];
    let extremes = ["9223372036854775807", "-9223372036854775808"];
    for (stored, name, values) in [
        ("int64", "MicroTimestamp", drivers),
        ("int64", "MicroTimestamp", extremes),
        ("int64", "Timestamp", drivers),
        ("int64", "Timestamp", ["9223372036825200", "-9223372036832400"]),
        ("string", "ZonedTimestamp", [r#""infinity""#, r#""-infinity""#]),
        ("int32", "Date", ["-2147472692", "-2147472691"]),
        ("int32", "Date", ["2146033979", "-2147483648"]),
        ("int32", "Date", ["-622191234", "-625821272"]),
    ] {
        assert_rows(&inserts(&logical(stored, name), &values), "", "0,infinity 1,-infinity");
    }
    // Arrow's nanoseconds have no infinity, so it takes a cast to show one.
    let nanos = inserts(&logical("int64", "NanoTimestamp"), &extremes);
    assert_column(&nanos, "TIMESTAMP_NS: infinity | -infinity");
    assert_rows(&nanos, "types => {'v': 'TIMESTAMP'}", "0,infinity 1,-infinity");
}

#[test]
fn the_elements_of_arrays_are_decoded() {
    let array = |items: &str, value: &str| {
        inserts(&format!(r#""type":"array","items":{{{items}}}"#), &[value])
    };
    let days = array(&logical("int32", "Date"), "[1,null,-2147472692]");
    assert_column(&days, "DATE[]: [1970-01-02, NULL, infinity]");
    let stamps = array(&logical("int64", "MicroTimestamp"), "[1]");
    assert_column(&stamps, "TIMESTAMP[]: ['1970-01-01 00:00:00.000001']");
    assert_column(&array(&decimal(5, 2), &format!("[{}]", digits(150))), "DECIMAL(5,2)[]: [1.50]");
    let numbers = array(VARIABLE, &format!("[{},{}]", scaled(1, 0), scaled(1, 2)));
    assert_column(&numbers, "DECIMAL(38,2)[]: [1.00, 0.01]");
    let blobs = log(&array(r#""type":"bytes""#, r#"["YVwi/w=="]"#));
    assert_eq!(sorted_rows(&blobs, &format!("SELECT hex(v[1]) FROM {}", table(""))), "615C22FF");
}

#[test]
fn a_column_has_the_type_that_holds_those_of_all_its_schemas() {
    let narrow = insert(0, &decimal(4, 1), &digits(15));
    let wide = insert(1, &decimal(6, 3), &digits(1));
    for lines in [[narrow.clone(), wide.clone()], [wide, narrow.clone()]] {
        assert_column(&lines, "DECIMAL(6,3): 1.500 | 0.001");
    }
    let lines = [narrow, insert(1, &logical("int32", "Date"), "1")];
    assert_refused(&lines, "", &["line 2", "`v` changes from DECIMAL(4,1) to DATE", "types =>"]);
    assert_rows(&lines, "types => {'v': 'VARCHAR'}", "0,1.5 1,1970-01-02");
    let folder = log(&lines);
    assert_eq!(sorted_rows(&folder, &format!("SELECT id FROM {}", table(""))), "0 1");
    let sql = format!("SELECT id FROM {}", table("follow => true"));
    assert_eq!(followed(&folder, &sql).unwrap(), "0 1");
}

#[test]
fn a_value_that_is_not_of_its_type_is_refused() {
    for (ty, value) in [
        (decimal(5, 2), r#""""#.to_owned()),
        (decimal(5, 2), r#""not base64""#.to_owned()),
        (VARIABLE.to_owned(), scaled(1, i32::MIN)),
        (logical("int32", "Date"), "99999999999".to_owned()),
        (logical("int64", "Time"), i64::MAX.to_string()),
    ] {
        assert_refused(&[insert(0, &ty, &value)], "", &["line 1", "`v`", "is no encoded"]);
    }
}

#[test]
fn the_columns_are_known_though_no_row_is_left() {
    let lines = [event("c", r#""id":1,"v":1.5"#, ""), event("d", r#""id":1"#, "")];
    let sql = format!("SELECT count(*), sum(v) FROM {}", table(""));
    assert_eq!(sorted_rows(&log(&lines), &sql), "0,");
}

#[test]
fn one_column_of_many_is_not_mistaken_for_a_look_alike() {
    let rows = [
        r#""a":"v","v":1"#,
        r#""b":{"v":0},"v":2"#,
        r#""c\"v":0,"v":3"#,
        r#""\u0076":4"#,
        r#""d":"\"v\":0,","e":["v",0], "v" : 5 "#,
        r#""v":6,"f":[1,2]"#,
        r#""vv":0"#,
    ];
    let insert = |(id, row)| event("c", &format!(r#""id":{id},{row}"#), "");
    let folder = log(&Vec::from_iter(rows.iter().enumerate().map(insert)));
    let rows = sorted_rows(&folder, &format!("SELECT id, v FROM {}", table("")));
    assert_eq!(rows, "0,1 1,2 2,3 3,4 4,5 5,6 6,");
    let lists = format!("SELECT f, d FROM {} WHERE id IN (4, 5)", table(""));
    assert_eq!(sorted_rows(&folder, &lists), r#""[1, 2]", ,"""v"":0,""#);
}

#[test]
fn a_late_value_widens_a_column_that_has_no_schema() {
    for (values, expected) in [
        (["1", "9007199254740993", "0.5"], "JSON: 1 | 9007199254740993 | 0.5"),
        (["1", "2", "0.5"], "DOUBLE: 1.0 | 2.0 | 0.5"),
        (
            ["1", "9007199254740993", "9223372036854775808"],
            "HUGEINT: 1 | 9007199254740993 | 9223372036854775808",
        ),
    ] {
        let insert = |(id, value)| event("c", &format!(r#""id":{id},"v":{value}"#), "");
        assert_column(&Vec::from_iter(values.iter().enumerate().map(insert)), expected);
    }
}

#[test]
fn an_instant_is_the_same_key_however_it_is_written() {
    let field = format!(r#"{{"field":"id",{}}}"#, logical("string", "ZonedTimestamp"));
    let line =
        |op, time| with_schema(&field, &event(op, &format!(r#""id":"2024-01-01T{time}""#), ""));
    let lines = [line("c", "10:00:00Z"), line("c", "11:00:00Z"), line("d", "12:00:00.000+02:00")];
    assert_rows(&lines, "", "2024-01-01 11:00:00+00");
}

#[test]
fn a_column_that_is_renamed_between_files_is_refused_where_it_is_read() {
    let old = event("c", r#""id":1,"amt":10"#, "");
    let new = event("c", r#""id":2,"amount":5"#, "");
    let folder = crate::folder::Folder::of(&[("1.jsonl", old), ("2.jsonl", new)]);
    let sums = |options| format!("SELECT sum(amt), sum(amount) FROM {}", table(options));
    folder.assert_fails(&sums(""), &["2.jsonl", "`amt`", "`amount`", "union_by_name"]);
    assert_eq!(sorted_rows(&folder, &sums("union_by_name => true")), "10,5");
    assert_eq!(sorted_rows(&folder, &format!("SELECT sum(id) FROM {}", table(""))), "3");
}
