//! Columns that widen, get their type late, appear, or are renamed.

use sipql::Session;

use super::job::{Job, suggested_calls};
use super::{append, csv};

/// After each file, `query` over `$` has given what it gives on all files, in one process and in many.
#[track_caller]
fn assert_keeps_up(files: &[(&str, &str)], query: &str) {
    let mut job = Job::new();
    let followed = query.replace('$', "follow('~/in/**/*.*')");
    let mut live = None;
    for (name, text) in files {
        job.deliver(&format!("in/{name}"), text);
        let expected = job.ask(&query.replace('$', "'~/in/**/*.*'"));
        assert_eq!(job.run(&followed), expected, "{query}, after {name}");
        live.get_or_insert_with(|| job.watch(&followed)).reaches(&expected);
    }
}

const QUERIES: &[&str] = &[
    "SELECT count(v), sum(v), avg(v), min(v), max(v), median(v), count(DISTINCT v), sum(DISTINCT v) FROM $",
    "SELECT k, first(v), last(v), mode(v), arg_max(k, v), round(stddev(v), 6), len(list(v)) FROM $ GROUP BY k",
    "SELECT v, count(*) FROM $ GROUP BY v",
    "SELECT sum(s), max(s), avg(s) FROM (SELECT sum(v) AS s FROM $ GROUP BY k)",
    "SELECT v FROM $ ORDER BY v DESC NULLS LAST LIMIT 2",
    "SELECT a.v, b.v FROM $ a JOIN $ b USING (k)",
    "SELECT v + 1 FROM $ WHERE v > 2",
];

#[test]
fn a_fraction_widens_a_whole_column_with_its_state() {
    for query in QUERIES {
        let csv = [
            ("1.csv", "k,v\n1,10\n1,2\n2,2\n"),
            ("2.csv", "k,v\n1,5.5\n2,2\n"),
            ("3.csv", "k,v\n2,7\n"),
        ];
        assert_keeps_up(&csv, query);
    }
    let json = [("1.jsonl", "{\"k\":1,\"v\":3}\n"), ("2.jsonl", "{\"k\":1,\"v\":0.5}\n")];
    assert_keeps_up(&json, QUERIES[0]);
}

#[test]
fn a_column_that_was_empty_gets_its_type_when_values_come() {
    for query in QUERIES {
        let files =
            [("1.csv", "k,v\n1,\n2,NA\n"), ("2.csv", "k,v\n1,10\n2,9\n"), ("3.csv", "k,v\n1,.5\n")];
        let mut job = Job::new();
        for (name, text) in files {
            job.deliver(&format!("in/{name}"), text);
            job.run(&query.replace('$', "follow('~/in/*')"));
        }
        let given = job.run(&query.replace('$', "follow('~/in/*')"));
        assert_eq!(given, job.ask(&query.replace('$', "'~/in/*'")), "{query}");
    }
    let json = [("1.jsonl", "{\"v\":null}\n"), ("2.jsonl", "{\"v\":\"b\"}\n{\"v\":\"a\"}\n")];
    assert_keeps_up(&json, "SELECT min(v), count(*) FROM $");
}

#[test]
fn windows_keep_their_panes_when_a_column_widens() {
    let mut job = Job::new();
    let sql = "SELECT hour(window_start), sum(v), max(v) FROM hop(follow('~/in/a.csv'), ts, '1 hour', '2 hours', \
               lateness => '0 s') GROUP BY window_start";
    job.write("in/a.csv", "ts,v\n2024-01-01 01:00:00,1\n2024-01-01 02:00:00,2\n");
    assert_eq!(job.run(sql), "0,1,1");
    append(job.path("in/a.csv"), "2024-01-01 02:30:00,0.5\n2024-01-01 09:00:00,0\n");
    assert_eq!(job.run(sql), "0,1,1 1,3.5,2 2,2.5,2");
}

#[test]
fn the_columns_of_a_change_log_widen_get_their_type_late_and_appear() {
    let table = "read_debezium('~/in/*', key => ['id'], follow => true)";
    let sums = format!("SELECT sum(v), max(w) FROM {table}");
    let copy = format!("COPY (FROM {table}) TO '~/out.jsonl'");
    let mut job = Job::new();
    let mut live = None;
    for (lsn, row, expected) in [
        (1, r#""id":1,"v":1,"w":null"#, "1,"),
        (2, r#""id":2,"v":2,"w":null"#, "3,"),
        (3, r#""id":1,"v":0.5,"w":7"#, "2.5,7"),
        (4, r#""id":2,"v":4,"w":9,"extra":true"#, "4.5,9"),
    ] {
        let event = format!(r#"{{"op":"u","after":{{{row}}},"source":{{"lsn":{lsn}}}}}"#);
        job.deliver(&format!("in/{lsn}.jsonl"), &event);
        assert_eq!(job.run(&sums), expected);
        job.attempt(&copy).unwrap();
        live.get_or_insert_with(|| job.watch(&sums)).reaches(expected);
    }
    let net = "SELECT id, v, w, extra FROM '~/out.jsonl' GROUP BY ALL HAVING sum(_diff) > 0";
    assert_eq!(job.ask(net), "1,0.5,7, 2,4,9,true");
    job.deliver("in/5.jsonl", r#"{"op":"u","after":{"id":1,"value":1,"w":1}}"#);
    job.assert_refused(&sums, &["5.jsonl", "`value`", "renamed"]);
}

#[test]
fn a_date_widens_to_a_timestamp() {
    let files = [("1.csv", "d\n2024-03-02\n"), ("2.csv", "d\n2024-03-01 10:00:00\n")];
    assert_keeps_up(&files, "SELECT day(max(d)), day(min(d)), count(DISTINCT d) FROM $");
    for call in [
        "first(d)",
        "last(d ORDER BY d)",
        "mode(d)",
        "median(d)",
        "arg_max(d, d)",
        "max(d, 2)[1]",
        "list(DISTINCT d ORDER BY d)[2]",
    ] {
        assert_keeps_up(&files, &format!("SELECT day({call}) FROM $"));
    }
}

#[test]
fn one_file_settles_the_spelling_of_the_others() {
    let files = [("1.csv", "d,v\n13/04/2024,1\n"), ("2.csv", "d,v\n03/04/2024,\"1,200.5\"\n")];
    assert_keeps_up(&files, "SELECT min(d), sum(v) FROM $");
    let mut job = Job::new();
    job.deliver("in/1.csv", "d\n03/04/2024\n");
    job.deliver("in/2.csv", "d\n13/04/2024\n");
    assert_eq!(job.run("SELECT min(d) FROM follow('~/in/*')"), "2024-04-03");
}

#[test]
fn files_may_differ_in_delimiter_order_title_and_format() {
    let files = [
        ("1.csv", "k,v\n1,1.5\n"),
        ("2.csv", "Report\n\nv;k\n2,25;2\n\nSource: tills\n"),
        ("3.jsonl", "{\"k\":3,\"v\":4}\n"),
        ("4.json", "[{\"k\":4,\"v\":8}]"),
    ];
    assert_keeps_up(&files, "SELECT k, v FROM $");
}

#[test]
fn folders_are_columns() {
    let files = [("day=9/a.csv", "v\n1\n"), ("day=10/a.csv", "v\n2\n")];
    assert_keeps_up(&files, "SELECT max(day), sum(v * day) FROM $");
}

#[test]
fn a_new_key_appears_where_the_output_can_hold_it() {
    let copy = |name: &str| format!("COPY (FROM follow('~/in/*')) TO '~/{name}'");
    let mut job = Job::new();
    job.deliver("in/1.jsonl", "{\"a\":1,\"o\":{\"x\":1}}\n");
    job.run(&[copy("out.jsonl"), copy("out.parquet"), copy("out.csv")].join(";"));
    job.deliver("in/2.jsonl", "{\"a\":2,\"o\":{\"x\":2,\"y\":3},\"b\":true}\n");
    job.run(&[copy("out.jsonl"), copy("out.parquet")].join(";"));
    for output in ["out.jsonl", "out.parquet"] {
        assert_eq!(job.ask(&format!("SELECT a, o.y, b FROM '~/{output}'")), "1,, 2,3,true");
    }
    job.assert_refused(&copy("out.csv"), &["out.csv", "`b`", "move it away"]);
    job.run(&copy("out.csv").replace("FROM", "SELECT a, o FROM"));
    assert_eq!(job.ask("SELECT a FROM '~/out.csv'"), "1 2");
    job.rename("out.csv", "shipped.csv");
    job.deliver("in/3.jsonl", "{\"a\":3,\"o\":null,\"b\":false}\n");
    job.run(&copy("out.csv"));
    assert_eq!(job.read("out.csv"), "a,o,b\n3,,false\n");
}

#[test]
fn rows_that_are_kept_gain_a_new_column() {
    let job = Job::new();
    let sql = "COPY (SELECT DISTINCT * FROM follow('~/in/*')) TO '~/out.jsonl'";
    job.deliver("in/1.csv", "a\n1\n");
    job.attempt(sql).unwrap();
    job.deliver("in/2.csv", "a,b\n1,\n1,x\n");
    job.attempt(sql).unwrap();
    assert_eq!(job.ask("FROM '~/out.jsonl'"), "1, 1,x");
}

#[test]
fn a_renamed_column_is_refused_where_it_is_used_and_the_hint_works() {
    for (old, new, column) in [
        (("1.csv", "id,amt\n1,10\n"), ("2.csv", "id,amount\n2,5\n"), "amt"),
        (("1.jsonl", "{\"amt\":10}\n"), ("2.jsonl", "{\"amount\":5}\n"), "amt"),
        (("1.jsonl", "{\"o\":{\"amt\":10}}\n"), ("2.jsonl", "{\"o\":{\"amount\":5}}\n"), "o.amt"),
    ] {
        let sum = |table: &str| format!("SELECT sum({column}), count(*) FROM {table}");
        let mut job = Job::new();
        job.deliver(&format!("in/{}", old.0), old.1);
        job.run(&sum("follow('~/in/*')"));
        job.deliver(&format!("in/{}", new.0), new.1);
        let error = job.assert_refused(&sum("follow('~/in/*')"), &[new.0, "amt", "amount"]);
        assert_eq!(job.run(&sum(&suggested_calls(&error)[0])), "10,2");
    }
}

#[test]
fn each_hint_for_a_value_that_does_not_fit_works_and_keeps_the_checkpoint() {
    for (first, later, query, results) in [
        ("v\n1\n", "v\ntbd\n2.5\n", "sum(v), count(*)", &["3.5,3", "3.5,2"][..]),
        ("v\n10\n", "v\n007\n10\n", "v, count(*)", &["007,1 10,2", "10,2"]),
        ("k,v\n1,1\n", "k,v\n1,2\n1,2,3\n1,4\n", "sum(v)", &["7"]),
        ("v\n2024-01-01\n", "v\n03/04/2024\n", "count(v)", &["2", "2", "1"]),
    ] {
        for (choice, result) in results.iter().enumerate() {
            let sql = |table: &str| format!("SELECT {query} FROM {table} GROUP BY ALL");
            let mut job = Job::new();
            job.deliver("in/1.csv", first);
            job.run(&sql("follow('~/in/*')"));
            job.remove("in/1.csv");
            job.deliver("in/2.csv", later);
            let error = job.assert_refused(&sql("follow('~/in/*')"), &["2.csv", "line"]);
            assert_eq!(job.run(&sql(&suggested_calls(&error)[choice])), *result, "{error}");
        }
    }
}

#[test]
fn a_column_does_not_widen_if_the_rows_so_far_would_have_given_other_results() {
    for query in ["v // 2", "concat(v, 'x')", "approx_count_distinct(v)"] {
        let sql = format!("SELECT {query} FROM follow('~/in/*')");
        let mut job = Job::new();
        job.deliver("in/1.csv", "v\n7\n");
        job.run(&sql);
        job.deliver("in/2.csv", "v\n0.5\n");
        job.assert_refused(&sql, &["BIGINT", "DOUBLE", "count again"]);
    }
}

#[test]
fn a_caller_keeps_the_schema_that_it_was_given() {
    let job = Job::new();
    job.deliver("in/1.csv", "n,late\n1,\n");
    let mut batches = Session::new().sql(&job.sql("FROM follow('~/in/*')")).unwrap().run();
    let schema = batches.next().unwrap().unwrap().schema();
    job.deliver("in/2.csv", "n,late\n2,5\n");
    let second = batches.next().unwrap().unwrap();
    assert_eq!((second.schema(), csv(&second).as_str()), (schema, "n,late\n2,5\n"));
    job.deliver("in/3.csv", "n,late\n2.5,5\n");
    let error = batches.next().unwrap().unwrap_err();
    assert!(error.message().contains("`n` has become DOUBLE"), "{error}");
}

#[test]
fn a_change_of_type_is_refused_if_the_rows_so_far_would_not_go_with_it() {
    for (first, later, query, cause) in [
        (
            "a,b\n2024-01-01,2024-01-03\n",
            "a,b\n2024-01-01,2024-01-03 10:00:00\n",
            "b - a",
            "count again",
        ),
        ("a\n9007199254740993\n", "a\n1.5\n", "a", "would round"),
    ] {
        let sql = format!("SELECT {query} FROM follow('~/in/*')");
        let mut job = Job::new();
        job.deliver("in/1.csv", first);
        job.run(&sql);
        job.deliver("in/2.csv", later);
        job.assert_refused(&sql, &[cause]);
    }
    let mut job = Job::new();
    job.deliver("in/1.csv", "a\n2024-01-01T10:00:00\n");
    job.run("SELECT DISTINCT a FROM follow('~/in/*')");
    let as_text = "SELECT DISTINCT a FROM follow('~/in/*', types => {'a': 'VARCHAR'})";
    job.assert_refused(as_text, &["TIMESTAMP", "count again"]);
}

#[test]
fn an_option_settles_a_column_that_a_checkpoint_has_as_unsettled() {
    let mut job = Job::new();
    job.deliver("in/1.csv", "d\n01/02/2024\n");
    job.run("FROM follow('~/in/*')");
    let sql = "FROM follow('~/in/*', dateformat => '%d/%m/%Y')";
    job.run(sql);
    job.deliver("in/2.csv", "d\n03/02/2024\n");
    assert_eq!(job.run(sql), "01/02/2024 2024-02-03");
}
