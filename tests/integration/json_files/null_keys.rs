//! Keys that are null in every record, and so pass as any type.

use super::{Files, LONG, repeated};

const ONLY_NULLS: &str = r#"{"id":1,"n":null,"l":[],"s":{"x":null}}"#;

#[test]
fn a_key_that_is_null_in_every_file_passes_as_any_type() {
    let files = Files::json(r#"{"n":null}"#).with("u.json", r#"{"n":null}"#);
    assert_eq!(files.rows("SELECT coalesce(sum(n), 0) AS n FROM '@/*.json'"), "n\n0\n");
}

#[test]
fn a_key_that_is_only_null_passes_as_any_type() {
    let files = Files::json(ONLY_NULLS);
    for key in ["n", "s.x", "l[1]", "n.inner"] {
        for (expr, expected) in [
            ("coalesce($, 'none')", "none"),
            ("coalesce($, 2) + 1", "3"),
            ("coalesce($, DATE '2024-02-29')", "2024-02-29"),
            ("$ IS DISTINCT FROM 'fragile'", "true"),
            ("($ > 1.5 OR $ < current_date OR $ LIKE 'a%' OR $) IS NULL", "true"),
            ("coalesce(sum($), 0)", "0"),
            ("lag($, 1, 'first') OVER ()", "first"),
            ("concat(upper($), year($), $ ->> 'a', json_type($), '.')", "."),
        ] {
            let sql = format!("SELECT {} AS v FROM '@/t.json'", expr.replace('$', key));
            assert_eq!(files.rows(&sql), format!("v\n{expected}\n"), "{sql}");
        }
    }
    let sql = "SELECT list_contains(l, 'a') AS has, list_append(l, 'a') AS l FROM '@/t.json'";
    assert_eq!(files.rows(sql), "has,l\nfalse,[a]\n");
    assert_eq!(files.rows("SELECT id FROM '@/t.json' WHERE l = '[]' AND l != '[1]'"), "id\n1\n");
    let sql = "SELECT n FROM '@/t.json' UNION ALL SELECT 10 UNION ALL SELECT 9 ORDER BY n LIMIT 1";
    assert_eq!(files.rows(sql), "n\n9\n");
    for format in ["jsonl", "parquet", "arrow"] {
        files.session.execute(&files.sql(&format!("COPY '@/t.json' TO '@/u.{format}'"))).unwrap();
        let (rows, _) = files.run(&format!("FROM '@/u.{format}'")).unwrap();
        assert_eq!(rows.trim_end(), ONLY_NULLS);
    }
}

#[test]
fn a_late_value_gives_a_null_key_its_type() {
    let files = Files::json(repeated(ONLY_NULLS, LONG) + r#"{"n":2.5,"l":[7],"s":{"x":"a"}}"#);
    for (expr, expected) in [("sum(n + 1)", "3.5"), ("sum(l[1])", "7"), ("max(upper(s.x))", "A")] {
        let sql = format!("SELECT {expr} AS v FROM '@/t.json'");
        assert_eq!(files.rows(&sql), format!("v\n{expected}\n"));
    }
}

#[test]
fn a_table_made_of_null_keys_takes_later_values() {
    let later = r#"{"id":2,"n":"late","l":[{"k":1}],"s":{"x":1.5}}"#;
    let files = Files::json(ONLY_NULLS).with("u.json", later);
    files.session.execute(&files.sql("CREATE TABLE t AS FROM '@/t.json'")).unwrap();
    assert_eq!(files.rows("SELECT coalesce(n, 'none') AS n FROM t"), "n\nnone\n");
    files.session.execute(&files.sql("INSERT INTO t FROM '@/u.json'")).unwrap();
    assert_eq!(files.run("FROM t").unwrap().0, format!("{ONLY_NULLS}\n{later}\n"));
}

#[test]
fn a_plan_that_has_a_null_key_as_json_still_runs() {
    let files = Files::json("{\"n\":1,\"l\":[1]}\n{\"n\":\"a\",\"l\":[\"a\"]}");
    let plan = files.session.plan(&files.sql("SELECT n, l FROM '@/t.json'")).unwrap();
    let files = files.with("t.json", ONLY_NULLS);
    let batch = plan.query(&files.session).unwrap().run().next().unwrap().unwrap();
    assert_eq!(batch.schema(), plan.schema());
}
