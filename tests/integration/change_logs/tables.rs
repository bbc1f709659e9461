//! Logs with events of several tables.

use super::{assert_refused, assert_rows, event, log, table};

fn insert(schema: &str, table: &str, row: &str) -> String {
    let source = format!(r#""name":"eu","db":"shop","schema":"{schema}","table":"{table}""#);
    event("c", row, &source)
}

#[test]
fn several_tables_are_named_until_one_is_picked() {
    let lines = [
        insert("public", "notes", r#""text":"has no id""#),
        insert("public", "orders", r#""id":1,"total":9"#),
        insert("public", "customers", r#""id":1,"name":"Ada""#),
        r#"{"op":"t","source":{"schema":"public","table":"customers"}}"#.to_owned(),
    ];
    assert_refused(&lines, "", &["3 tables: customers, notes, orders", "table => '"]);
    for name in ["orders", "ORDERS", "public.orders", "shop.public.orders", "eu.public.orders"] {
        assert_rows(&lines, &format!("table => '{name}'"), "1,9");
    }
    let sql = format!("FROM {}", table("table => 'order'"));
    log(&lines).assert_fails(&sql, &["no event of `order`", "did you mean `orders`"]);
}

#[test]
fn a_table_far_into_the_log_is_named_before_a_bad_event() {
    let mut lines = vec![insert("public", "notes", r#""text":"has no id""#); 5000];
    lines.push(insert("public", "orders", r#""id":1"#));
    log(&lines).assert_fails(&format!("FROM {}", table("")), &["notes, orders"]);
}

#[test]
fn a_name_in_two_schemas_needs_its_schema() {
    let lines = [insert("a", "orders", r#""id":1"#), insert("b", "orders", r#""id":2"#)];
    assert_refused(&lines, "", &["a.orders, b.orders"]);
    assert_refused(&lines, "table => 'orders'", &["a.orders, b.orders", "table => 'a.orders'"]);
    assert_rows(&lines, "table => 'b.orders'", "2");
    assert_rows(&lines, "table => ['a.orders', 'b.orders']", "1 2");
}

#[test]
fn names_that_differ_in_case_are_picked_in_quotes() {
    let lines = [insert("a", "Orders", r#""id":1"#), insert("a", "orders", r#""id":2"#)];
    assert_refused(&lines, "table => 'orders'", &[r#"table => '"Orders"'"#]);
    assert_rows(&lines, r#"table => '"Orders"'"#, "1");
}

#[test]
fn what_cannot_be_told_apart_is_refused() {
    assert_refused(&[event("c", r#""id":1"#, "")], "table => 'a'", &["line 1", "names no table"]);
    let lines = [insert("s", "a", r#""id":1"#), r#"{"op":"t","source":{"table":"b"}}"#.to_owned()];
    assert_refused(&lines, "table => ['a', 'b']", &["line 2", "truncated"]);
}
