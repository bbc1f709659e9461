//! What only a followed log does: types that widen, rows that wait, and checkpoints.

use std::fs;

use sipql::Session;

use super::{Followed, GAP, event, log, table, text_of, with_schema};
use crate::folder::Folder;

/// Follows the logs of `folder` from its checkpoint, once a file of these `lines` has been added.
fn resume(changes: &mut Followed, folder: &Folder, lines: &[String]) -> Result<String, String> {
    let count = fs::read_dir(folder.path()).unwrap().count();
    fs::write(folder.path().join(format!("more-{count}.jsonl")), text_of(lines)).unwrap();
    let builder = Session::builder().checkpoint(folder.path().join("checkpoint"));
    changes.run(folder, builder, &format!("FROM {}", table("follow => true")))?;
    Ok(changes.rows())
}

fn at(op: &str, row: &str, lsn: i32) -> String {
    event(op, row, &format!(r#""table":"a","lsn":{lsn}"#))
}

#[test]
fn a_row_waits_for_the_file_that_has_its_value() {
    let folder =
        log(&[at("c", r#""id":1,"v":10"#, 1), at("u", &format!(r#""id":2,"v":{GAP}"#), 3)]);
    let sql = format!("FROM {}", table("follow => true"));
    let sql = sql.replace('~', folder.path().to_str().unwrap());
    let mut running = Session::new().sql(&sql).unwrap().run();
    let mut changes = Followed::default();
    changes.add(&running.next().unwrap().unwrap());
    assert_eq!(changes.rows(), "1,10");
    assert!(running.notes()[0].contains("held back"), "{:?}", running.notes());
    fs::write(folder.path().join("late.jsonl"), text_of(&[at("c", r#""id":2,"v":20"#, 2)]))
        .unwrap();
    changes.add(&running.next().unwrap().unwrap());
    assert_eq!(changes.rows(), "1,10 2,20");
}

#[test]
fn a_checkpoint_keeps_positions_deletes_truncates_and_the_table() {
    let folder = log(&[
        r#"{"op":"t","source":{"lsn":2}}"#.to_owned(),
        at("u", r#""id":1,"v":10"#, 5),
        at("c", r#""id":2,"v":20"#, 6),
        at("d", r#""id":2"#, 7),
    ]);
    let mut changes = Followed::default();
    assert_eq!(resume(&mut changes, &folder, &[]).unwrap(), "1,10");
    let late = [
        at("c", r#""id":9,"v":90"#, 1),
        at("c", r#""id":1,"v":0"#, 4),
        at("c", r#""id":2,"v":20"#, 6),
        at("c", &format!(r#""id":3,"v":{GAP}"#), 7),
    ];
    assert_eq!(resume(&mut changes, &folder, &late).unwrap(), "1,10 3,20");
    let other = [event("c", r#""id":1,"v":0"#, r#""table":"b""#)];
    assert!(resume(&mut changes, &folder, &other).unwrap_err().contains("a, b"));
}

#[test]
fn a_decimal_of_variable_scale_has_room_and_is_never_rounded() {
    let fields = r#"{"field":"id","type":"int32"},
        {"field":"v","type":"struct","name":"io.debezium.data.VariableScaleDecimal"}"#;
    let line = |scale| {
        let row = format!(r#""id":1,"v":{{"scale":{scale},"value":"AQ=="}}"#);
        with_schema(fields, &event("u", &row, ""))
    };
    let folder = log(&[line(0)]);
    let mut changes = Followed::default();
    assert_eq!(resume(&mut changes, &folder, &[]).unwrap(), "1,1.000000000000000000");
    assert_eq!(resume(&mut changes, &folder, &[line(18)]).unwrap(), "1,0.000000000000000001");
    let error = resume(&mut changes, &folder, &[line(2), line(19)]).unwrap_err();
    assert!(error.contains("line 2") && error.contains("types =>"), "{error}");
}

#[test]
fn a_value_that_does_not_fit_is_refused_with_its_line() {
    let folder = log(&[at("c", r#""id":1,"v":1"#, 1)]);
    let mut changes = Followed::default();
    resume(&mut changes, &folder, &[]).unwrap();
    let lines = ["null".to_owned(), at("d", r#""id":1"#, 2), at("c", r#""id":2,"v":"x""#, 3)];
    let error = resume(&mut changes, &folder, &lines).unwrap_err();
    assert!(error.contains("line 3: column `v`") && error.contains("`types`"), "{error}");
}

#[test]
fn a_checkpoint_refuses_another_key() {
    let folder = log(&[at("c", r#""id":1,"v":1"#, 1)]);
    let mut changes = Followed::default();
    resume(&mut changes, &folder, &[]).unwrap();
    let builder = Session::builder().checkpoint(folder.path().join("checkpoint"));
    let sql = format!("FROM {}", table("follow => true").replace("'id'", "'v'"));
    let error = changes.run(&folder, builder, &sql).unwrap_err();
    assert!(error.contains("key => ['id']"), "{error}");
}

#[test]
fn a_checkpoint_goes_on_with_the_table_that_it_has_counted_and_no_other() {
    let folder = log(&[event("c", r#""id":1"#, r#""table":"orders""#)]);
    let mut changes = Followed::default();
    resume(&mut changes, &folder, &[]).unwrap();
    let other = [event("c", r#""id":2"#, r#""table":"customers""#)];
    assert!(resume(&mut changes, &folder, &other).unwrap_err().contains("table => 'orders'"));
    let mut pick = |name: &str| {
        let builder = Session::builder().checkpoint(folder.path().join("checkpoint"));
        let table = table(&format!("follow => true, table => '{name}'"));
        changes.run(&folder, builder, &format!("FROM {table}"))
    };
    assert!(pick("customers").unwrap_err().contains("table => ['orders']"));
    pick("orders").unwrap();
    assert_eq!(changes.rows(), "1");
}
