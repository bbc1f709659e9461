//! Objects with too many keys for a struct.

use super::{Files, LONG, repeated};

/// 1,200 records, each with `shared` and a key of its own in the object `fields`.
fn many_keys(shared: impl Fn(usize) -> String) -> String {
    (0..1_200).map(|n| format!("{{\"fields\":{{{},\"k{n}\":{n}}}}}\n", shared(n))).collect()
}

#[test]
fn the_map_inference_threshold_chooses_between_struct_and_map() {
    let with =
        |threshold: i32| format!("read_json('@/t.json', map_inference_threshold => {threshold})");
    let files = Files::json(r#"{"id":1,"o":{"a":1,"b":2.5},"mixed":{"a":1,"b":"x"}}"#);
    let mixed = "STRUCT(a BIGINT, b VARCHAR)";
    assert_eq!(files.types(&with(2)), format!("BIGINT; MAP(VARCHAR, DOUBLE); {mixed}"));
    assert_eq!(files.types(&with(3)), format!("BIGINT; STRUCT(a BIGINT, b DOUBLE); {mixed}"));
    files.assert_fails(&format!("FROM {}", with(-2)), &["a number of keys, or -1"]);
    let records = Files::json(r#"{"a":1,"b":2}"#);
    assert_eq!(records.rows(&format!("SELECT json['b'] AS b FROM {}", with(2))), "b\n2\n");
    Files::json(r#"{"a":1,"a":2}"#).assert_fails(&format!("FROM {}", with(2)), &["repeated"]);

    let files = Files::json(many_keys(|_| r#""n":1"#.to_owned()));
    let sql = format!("SELECT sum(n), sum(k1199) FROM (SELECT unnest(fields) FROM {})", with(-1));
    assert_eq!(files.rows(&sql), "sum(n),sum(k1199)\n1200,1199\n");

    // The keys outgrow the limit at different places for each worker, and a fraction comes last.
    let padded = many_keys(|_| format!("\"n\":1{:999}", ""));
    let files = Files::json(padded + r#"{"fields":{"n":0.5}}"#);
    assert_eq!(files.types(&with(200)), "MAP(VARCHAR, DOUBLE)");
    let sql = format!("SELECT sum(fields.n) AS n FROM {}", with(200));
    assert_eq!(files.rows(&sql), "n\n1200.5\n");
}

fn wide_log() -> String {
    many_keys(|n| {
        let level = if n % 100 == 0 { "warn" } else { "info" };
        let odd = if n == 0 { "true" } else { "1" };
        format!(r#""level":"{level}","ms":{n},"at":{{"day":"2024-02-29"}},"odd":{odd}"#)
    })
}

#[test]
fn a_member_of_an_object_with_many_keys_has_its_own_type() {
    let files = Files::json(wide_log()).with("u.json", r#"{"fields":{"ms":0.5}}"#);
    files.session.execute(&files.sql("CREATE VIEW v AS FROM '@/t.json'")).unwrap();
    for (sql, expected) in [
        ("SELECT count(*) FROM '@/t.json' WHERE fields.level = 'warn'", "12"),
        ("SELECT fields['level'] FROM '@/t.json' GROUP BY 1 ORDER BY count(*) LIMIT 1", "warn"),
        ("SELECT max(fields.ms) FROM v", "1199"),
        ("WITH w AS (SELECT fields AS f FROM v) SELECT sum(f.ms + f.k7) FROM w", "14"),
        ("SELECT max(a.day + 1) FROM (SELECT fields.at AS a FROM v)", "2024-03-01"),
        ("SELECT coalesce(max(fields.absent), 'none') FROM v", "none"),
        ("SELECT sum(fields.ms) FROM '@/*.json'", "719400.5"),
        ("SELECT sum(json.fields.ms) FROM read_json('@/t.json', records => false)", "719400"),
        // The object itself, and a member of mixed kinds, are JSON.
        ("SELECT typeof(fields) || typeof(fields.odd) FROM v LIMIT 1", "JSONJSON"),
        ("SELECT max(len(json_keys(fields)) + (fields ->> 'ms')::INT) FROM v", "1204"),
        ("SELECT typeof(fields.ms) FROM (FROM v UNION ALL SELECT '{}'::JSON) LIMIT 1", "JSON"),
    ] {
        assert_eq!(files.rows(sql).lines().nth(1), Some(expected), "{sql}");
    }
}

#[test]
fn many_keys_may_come_late_or_be_those_of_the_records() {
    let files = Files::json(repeated(r#"{"fields":{"ms":1}}"#, LONG) + &wide_log());
    assert_eq!(files.rows("SELECT sum(fields.ms) AS n FROM '@/t.json'"), "n\n720000\n");

    let records: String = (0..1_200).map(|n| format!("{{\"ms\":{n},\"k{n}\":\"x\"}}\n")).collect();
    let files = Files::json(records);
    assert_eq!(files.rows("SELECT max(ms) AS n FROM '@/t.json'"), "n\n1199\n");
    let sql = "SELECT max(json.ms) AS n FROM read_json('@/t.json', records => false)";
    assert_eq!(files.rows(sql), "n\n1199\n");
}

#[cfg(unix)]
#[test]
fn a_member_of_many_keys_has_its_type_on_a_pipe() {
    let files = Files::new().with_pipe("p", wide_log());
    assert_eq!(files.rows("SELECT max(fields.ms) AS n FROM '@/p'"), "n\n1199\n");
}
