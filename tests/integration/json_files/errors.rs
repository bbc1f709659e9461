//! Broken text, limits, and the hints that say what to do about them.

use super::{Files, LONG, repeated};

#[test]
fn broken_json_is_an_error_whichever_keys_are_used() {
    for broken in [
        &br#"{"a":1,"b":tru}"#[..],
        br#"{"a":1,"b":01}"#,
        br#"{"a":1,"b":"\x"}"#,
        br#"{"a":1,"b":"open}"#,
        br#"{"a":1,}"#,
        br#"{"a":1,"b":"#,
        br#"{"a":1} x"#,
        b"{\"a\":1,\"b\":\"\xff\"}",
        b"12 apples",
    ] {
        let good = repeated(r#"{"a":1}"#, LONG);
        let files = Files::json([good.as_bytes(), broken, b"\n{\"a\":1}\n"].concat());
        let option = if broken.is_ascii() { "ignore_errors" } else { "encoding" };
        files.assert_fails("SELECT sum(a) FROM '@/t.json'", &["t.json: line 601:", option]);
        let sql = "SELECT sum(a) AS n FROM read_json('@/t.json', ignore_errors => true)";
        let (rows, notes) = files.run(sql).unwrap();
        assert_eq!(rows, "{\"n\":601}\n");
        assert!(notes[0].contains("skipped 1 broken record,"), "{notes:?}");
    }
}

#[test]
fn ignoring_errors_skips_the_records_that_misfit_a_given_type() {
    let good = repeated(r#"{"a":1,"b":1,"c":[1]}"#, LONG);
    let bad = "{\"a\":\"x\",\"b\":0.5,\"other\":1}\n{\"b\":1,\"c\":[1,{}]}\n7\n";
    let files = Files::json(format!("{bad}{good}{bad}{{\"a\":\"2\",\"b\":1}}\n"));
    for option in ["types => {", "columns => {'b': 'BIGINT', "] {
        let given = format!("read_json('@/t.json', {option}'a': 'INT', 'c': 'INT[]'}}");
        files.assert_fails(&format!("FROM {given})"), &["t.json"]);
        let table = format!("{given}, ignore_errors => true)");
        for (total, expected) in [("count(*)", 601), ("sum(a)", 602), ("sum(b)", 601)] {
            let (rows, notes) = files.run(&format!("SELECT {total} AS n FROM {table}")).unwrap();
            assert_eq!(rows, format!("{{\"n\":{expected}}}\n"), "{total} {option}");
            assert!(notes[0].contains("skipped 6 "), "{notes:?}");
        }
        assert_eq!(
            files.rows(&format!("SELECT count(*) n FROM (DESCRIBE FROM {table})")),
            "n\n3\n"
        );
    }
}

#[test]
fn limits_are_named() {
    let nested =
        |depth: usize| format!("{{\"a\":{}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert_eq!(Files::json(nested(256)).rows("SELECT len(a) AS n FROM '@/t.json'"), "n\n1\n");
    Files::json(nested(257)).assert_fails("FROM '@/t.json'", &["256 levels"]);

    let keys = |count| (0..count).map(|key| format!("\"{key}\":0")).collect::<Vec<_>>().join(",");
    Files::json(format!("{{{}}}", keys(50_001))).assert_fails("FROM '@/t.json'", &["50,000"]);
    assert_eq!(Files::json(format!("{{\"a\":{{{}}}}}", keys(1_001))).types("'@/t.json'"), "JSON");

    let sql = "FROM read_json('@/t.json', maximum_object_size => 100)";
    for length in [100, LONG] {
        let files = Files::json(format!("1\n\"{}\"\n", "x".repeat(length)));
        files.assert_fails(sql, &["line 2", "maximum_object_size"]);
    }
}

#[cfg(unix)]
#[test]
fn a_misfit_on_a_pipe_names_its_remedy() {
    let piped = |odd: &str| Files::new().with_pipe("p", repeated(r#"{"n":1}"#, 4_700_000) + odd);
    let sql = "SELECT sum(n) AS n FROM '@/p'";
    piped(r#"{"n":1.5}"#).assert_fails(sql, &["p: line 4701", "`n`", "1.5", "{'n': 'DOUBLE'}"]);
    piped(r#"{"k":true}"#).assert_fails(sql, &["line 4701", "`k`", "true", "{'k': 'BOOLEAN'}"]);
    let sql = "SELECT sum(n) AS n, count(k) AS k FROM read_json('@/p', types => {'n': 'DOUBLE', 'k': 'BOOLEAN'})";
    assert_eq!(piped(r#"{"n":1.5,"k":true}"#).rows(sql), "n,k\n4701.5,1\n");
}

#[cfg(unix)]
#[test]
fn the_option_in_a_hint_can_be_pasted() {
    let head = repeated(r#"{"n":1,"z":"07","s":{"a":1,"e":null}}"#, 4_700_000);
    for (given, odd, expected) in [
        ("", r#"{"s":{"b":[]}}"#, "types => {'s': 'STRUCT(a BIGINT, e JSON, b JSON[])'}"),
        ("", r#"{"s":{"a":1,"A":2}}"#, "types => {'s': 'JSON'}"),
        ("", r#"{"it's":null}"#, "types => {'it''s': 'JSON'}"),
        ("", r#"{"k":1,"N":2}"#, "records => false, types => {'json': 'JSON'}"),
        ("", "7", "records => false, types => {'json': 'JSON'}"),
        (", types => {'z': 'INT'}", r#"{"n":0.5}"#, "types => {'z': 'INTEGER', 'n': 'DOUBLE'}"),
        (", columns => {'n': 'INT'}", r#"{"n":"x"}"#, "columns => {'n': 'JSON'}"),
        (
            ", columns => {'n': 'INT'}",
            r#"{"n":1,"n":2}"#,
            "records => false, types => {'json': 'JSON'}",
        ),
    ] {
        let piped = || Files::new().with_pipe("p", head.clone() + odd);
        let query =
            |options: &str| format!("SELECT count(COLUMNS(*)) FROM read_json('@/p'{options})");
        piped().assert_fails(&query(given), &["line 4701", expected]);
        piped().rows(&query(&format!(", {expected}")));
    }
}
