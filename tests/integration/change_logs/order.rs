//! The order of events, by each connector's position.

use super::{assert_rows, assert_rows_in_any_order, event, sorted_rows, table, text_of};
use crate::folder::Folder;

/// Checks that of two events of one key, the one with the `later` source wins.
#[track_caller]
fn assert_order((earlier_op, earlier): (&str, &str), (later_op, later): (&str, &str)) {
    let old = event(earlier_op, r#""id":1,"v":"old""#, earlier);
    let new = event(later_op, r#""id":1,"v":"new""#, later);
    assert_rows_in_any_order(&[old, new], "1,new");
}

/// Checks that updates with these `sources` are in ascending order.
#[track_caller]
fn assert_ascending(sources: &[String]) {
    sources.windows(2).for_each(|pair| assert_order(("u", &pair[0]), ("u", &pair[1])));
}

#[test]
fn postgresql_is_ordered_by_lsn_and_not_by_time() {
    assert_order(("u", r#""lsn":99,"ts_ms":2"#), ("u", r#""lsn":100,"ts_ms":1"#));
    assert_order(("u", r#""lsn":"99""#), ("u", r#""lsn":18446744073709551615"#));
}

#[test]
fn a_transaction_that_was_open_during_a_snapshot_comes_after_it() {
    let snapshot = ("r", r#""lsn":500,"sequence":"[null,\"500\"]","ts_ms":10"#);
    assert_order(snapshot, ("u", r#""lsn":450,"sequence":"[\"520\",\"450\"]""#));
    assert_order(snapshot, ("u", r#""lsn":450,"sequence":"[null,\"450\"]","ts_ms":11"#));
    assert_order(("r", r#""scn":"500""#), ("u", r#""scn":"450","commit_scn":"510""#));
}

#[test]
fn a_later_snapshot_replaces_what_was_streamed() {
    let streamed = ("u", r#""lsn":450,"sequence":"[\"400\",\"450\"]","ts_ms":5"#);
    assert_order(streamed, ("r", r#""lsn":500,"sequence":"[null,\"500\"]","ts_ms":10"#));
    let incremental = r#""lsn":null,"sequence":"[\"460\",\"470\"]","snapshot":"incremental""#;
    assert_order(streamed, ("r", incremental));
    assert_order(("r", incremental), ("u", r#""lsn":480"#));
}

#[test]
fn a_snapshot_precedes_the_change_at_its_offset() {
    let offset = r#""file":"binlog.000003","pos":154,"row":0"#;
    assert_order(("r", offset), ("u", offset));
    assert_order(("c", &format!(r#"{offset},"snapshot":"true""#)), ("u", offset));
    assert_order(("r", r#""lsn":null"#), ("u", r#""lsn":1"#));
}

#[test]
fn a_binlog_is_ordered_by_the_number_of_its_file() {
    let at = |file, pos, row| format!(r#""file":"mysql-bin.{file}","pos":{pos},"row":{row}"#);
    let sources = [at("999999", 900, 1), at("999999", 900, 2), at("999999", 1000, 0)];
    assert_ascending(&sources);
    assert_ascending(&[at("999999", 1000, 0), at("1000000", 4, 0)]);
}

#[test]
fn after_a_failover_the_time_decides() {
    let before = r#""server_id":1,"file":"bin.000900","pos":4,"ts_ms":1000"#;
    assert_order(("u", before), ("u", r#""server_id":2,"file":"bin.000002","pos":4,"ts_ms":2000"#));
    assert_order(("u", before), ("u", r#""server_id":1,"file":"new.000002","pos":4,"ts_ms":2000"#));
}

#[test]
fn sql_server_and_db2_are_ordered_by_commit_and_then_by_change() {
    let at = |commit, change, serial| {
        format!(
            r#""commit_lsn":"00000027:{commit}:0005","change_lsn":"00000027:{change}:0001",
               "event_serial_no":{serial}"#
        )
        .replace('\n', "")
    };
    assert_ascending(&[
        at("00000009", "00000007", 1),
        at("00000009", "00000007", 2),
        at("00000009", "00000008", 1),
        at("0000000a", "00000002", 1),
    ]);
    let snapshot = r#""commit_lsn":"00000027:00000009:0005","change_lsn":null"#;
    assert_order(("r", snapshot), ("u", &at("0000000a", "00000002", 1)));
    let db2 = |commit, change| {
        format!(
            r#""commit_lsn":"00000000:00001a2b:{commit:016x}","change_lsn":"0:0:{change:016x}""#
        )
    };
    assert_ascending(&[db2(15, 9), db2(15, 10), db2(16, 3)]);
}

#[test]
fn oracle_is_ordered_by_commit_scn_and_redo_record() {
    let at = |commit, scn, record, ssn| {
        format!(
            r#""commit_scn":"{commit}","scn":"{scn}","rs_id":"0x0000a1.{record}.0010","ssn":{ssn}"#
        )
    };
    assert_ascending(&[
        at(999, 990, "0002f4c9", 0),
        at(999, 990, "0002f4ca", 0),
        at(999, 990, "0002f4ca", 1),
        at(999, 991, "00000001", 0),
        at(1000, 980, "00000001", 0),
    ]);
}

#[test]
fn mongodb_is_ordered_by_second_and_ordinal() {
    let at = |millis, ord| format!(r#""ts_ms":{millis},"ord":{ord}"#);
    assert_ascending(&[at(1000, 9), at(1000, 10), at(2000, 1)]);
}

#[test]
fn a_tie_goes_by_the_transaction_and_then_by_the_time_of_sending() {
    for member in [r#""transaction":{"total_order":#}"#, r#""ts_ms":#"#] {
        let line = |number: &str| {
            let member = member.replace('#', number);
            format!(
                r#"{{"op":"u","after":{{"id":1,"v":{number}}},"source":{{"scn":"7"}},{member}}}"#
            )
        };
        assert_rows_in_any_order(&[line("9"), line("10")], "1,10");
    }
}

#[test]
fn an_incremental_snapshot_with_no_offset_stands_where_it_was_sent() {
    let line = |op, v, source, sent| {
        format!(
            r#"{{"op":"{op}","after":{{"id":1,"v":{v}}},"source":{{{source}}},"ts_ms":{sent}}}"#
        )
    };
    let first = line("u", 1, r#""commit_lsn":"01:01","ts_ms":1"#, 10);
    let read = line("r", 2, r#""snapshot":"incremental","ts_ms":20"#, 20);
    // The stream lags, so this was committed before the snapshot's time.
    let lagging = line("u", 3, r#""commit_lsn":"01:02","ts_ms":19"#, 21);
    assert_rows_in_any_order(&[first.clone(), read.clone(), lagging], "1,3");
    let replayed = line("u", 1, r#""commit_lsn":"01:01","ts_ms":1"#, 30);
    assert_rows(&[first, read, replayed], "", "1,2");
}

#[test]
fn a_replay_brings_back_no_deleted_or_truncated_row() {
    let at = |op, id, lsn| event(op, &format!(r#""id":{id}"#), &format!(r#""lsn":{lsn}"#));
    assert_rows_in_any_order(&[at("c", 1, 1), at("d", 1, 2), at("c", 1, 1), at("c", 2, 3)], "2");
    let truncate = r#"{"op":"t","source":{"lsn":5}}"#.to_owned();
    assert_rows_in_any_order(&[at("c", 1, 4), truncate.clone(), at("c", 2, 6), truncate], "2");
}

#[test]
fn events_with_no_position_go_by_the_numbers_in_the_names_of_their_files() {
    let part = |v: i32| {
        (format!("part-{v}.jsonl"), text_of(&[event("u", &format!(r#""id":1,"v":{v}"#), "")]))
    };
    let parts = Vec::from_iter((1..=40).map(part));
    let folder = Folder::of(&Vec::from_iter(parts.iter().map(|(name, text)| (&**name, text))));
    assert_eq!(sorted_rows(&folder, &format!("FROM {}", table(""))), "1,40");
    let listed = "FROM read_debezium(['~/part-10.jsonl', '~/part-9.jsonl'], key => ['id'])";
    assert_eq!(sorted_rows(&folder, listed), "1,9");
}
