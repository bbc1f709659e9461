//! Values that an update left out because it did not change them.

use super::{
    GAP, assert_refused, assert_rows, assert_rows_in_any_order, event, followed, log, sorted_rows,
    table, with_schema,
};

fn at(op: &str, id: i32, big: &str, lsn: i32) -> String {
    event(op, &format!(r#""id":{id},"big":{big}"#), &format!(r#""lsn":{lsn}"#))
}

#[test]
fn the_placeholder_keeps_the_old_value_in_every_form() {
    let text = GAP.trim_matches('"');
    let base64 = r#""X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==""#;
    let hex = String::from_iter(text.bytes().map(|byte| format!("{byte:02x}")));
    let array_of = |items: &str| format!(r#""type":"array","items":{{{items}}}"#);
    let uuid = r#"["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]"#;
    let point = r#"{"wkb":"AQEAACDmEAAAAAAA/IPXl8EAAAD8g9eXwQ==","srid":4326}"#;
    let string = r#""type":"string""#;
    let bytes = r#""type":"bytes""#;
    let date = r#""type":"int32","name":"io.debezium.time.Date""#;
    for (ty, value, placeholder) in [
        (string.to_owned(), r#""a""#, GAP.to_owned()),
        (string.to_owned(), r#""61""#, format!(r#""{hex}""#)),
        (string.to_owned(), r#""{}""#, format!(r#""{{\"{text}\":\"{text}\"}}""#)),
        (bytes.to_owned(), r#""YQ==""#, base64.to_owned()),
        (array_of(string), r#"["a"]"#, format!("[{GAP}]")),
        (array_of(string), r#"["a"]"#, uuid.to_owned()),
        (array_of(bytes), r#"["YQ=="]"#, format!("[{base64}]")),
        (array_of(r#""type":"int64""#), "[95]", format!("{:?}", text.as_bytes())),
        (array_of(date), "[1]", format!("{:?}", text.as_bytes())),
        (r#""type":"map""#.to_owned(), r#"{"k":"v"}"#, format!("{{{GAP}:{GAP}}}")),
        (r#""type":"struct""#.to_owned(), r#"{"wkb":"AA==","srid":1}"#, point.to_owned()),
    ] {
        let fields = format!(r#"{{"field":"id","type":"int32"}},{{"field":"big",{ty}}}"#);
        let bare = [at("c", 1, value, 1), at("u", 1, &placeholder, 2)];
        for lines in [bare.clone().map(|line| with_schema(&fields, &line)), bare] {
            let expected = sorted_rows(&log(&lines[..1]), &format!("FROM {}", table("")));
            assert_rows_in_any_order(&lines, &expected);
        }
    }
}

#[test]
fn a_value_that_only_contains_the_placeholder_is_a_value() {
    let lines = [at("c", 1, r#"["a"]"#, 1), at("u", 1, &format!(r#"[{GAP},"b"]"#), 2)];
    assert_rows(&lines, "", r#"1,"[__debezium_unavailable_value, b]""#);
}

#[test]
fn the_placeholder_can_be_another_text() {
    let lines = [at("c", 1, r#""a""#, 1), at("u", 1, r#""?""#, 2)];
    assert_rows(&lines, "placeholder => '?'", "1,a");
}

#[test]
fn the_value_is_that_of_the_latest_event_before_that_has_it() {
    let lines = [at("c", 1, "10", 1), at("u", 1, "20", 2), at("u", 1, GAP, 3), at("u", 1, GAP, 4)];
    assert_rows_in_any_order(&lines, "1,20");
}

#[test]
fn a_value_follows_its_row_to_a_new_key() {
    let lines =
        [at("c", 1, "10", 1), at("u", 1, "20", 2), at("d", 1, "null", 3), at("c", 2, GAP, 3)];
    assert_rows_in_any_order(&lines, "2,20");
    let update = format!(r#"{{"op":"u","before":{{"id":1}},"after":{{"id":2,"big":{GAP}}}}}"#);
    assert_rows(&[event("c", r#""id":1,"big":10"#, ""), update], "", "2,10");
}

#[test]
fn two_rows_can_swap_their_keys_and_be_replayed() {
    let mut lines = vec![at("c", 1, "10", 1), at("c", 2, "20", 2)];
    for (old, new, lsn) in [(1, 0, 3), (2, 1, 4), (0, 2, 5)] {
        lines.extend([at("d", old, "null", lsn), at("c", new, GAP, lsn)]);
    }
    assert_rows(&lines, "", "1,20 2,10");
    assert_rows(&[&lines[..], &lines[1..]].concat(), "", "1,20 2,10");
}

#[test]
fn a_full_before_has_the_value_and_an_empty_one_does_not() {
    let update = |old: &str| {
        format!(r#"{{"op":"u","before":{{"id":1,"big":{old}}},"after":{{"id":1,"big":{GAP}}}}}"#)
    };
    assert_rows(&[update(r#""a""#)], "", "1,a");
    assert_rows(&[event("c", r#""id":1,"big":"b""#, ""), update(r#""""#)], "", "1,b");
}

#[test]
fn an_unknown_value_fails_only_a_query_that_reads_its_column() {
    let no_snapshot = vec![at("c", 1, "10", 1), at("u", 2, GAP, 2)];
    let unrelated_delete =
        vec![at("c", 1, "10", 1), at("c", 3, "30", 2), at("d", 3, "null", 3), at("c", 2, GAP, 4)];
    let earlier_row =
        vec![at("c", 1, "10", 1), at("c", 2, "30", 2), at("d", 2, "null", 3), at("u", 2, GAP, 5)];
    for lines in [no_snapshot, unrelated_delete, earlier_row] {
        assert_refused(&lines, "", &["`big`", "key 2", "unavailable => 'null'"]);
        assert_rows(&lines, "unavailable => 'null'", "1,10 2,");
        let folder = log(&lines);
        assert_eq!(sorted_rows(&folder, &format!("SELECT id FROM {}", table(""))), "1 2");
        let sql = format!("SELECT id FROM {}", table("follow => true"));
        assert_eq!(followed(&folder, &sql).unwrap(), "1 2");
    }
}
