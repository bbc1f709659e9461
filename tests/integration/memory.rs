//! Queries that need more than the memory limit: they spill, or else fail by name.

use sipql::Session;
use tempfile::TempDir;

use crate::session::csv_of;

const ENDLESS: &str = "range(1000000000000000)";

/// `k` has one value in half the rows, and `u` is unique but for some NULLs.
fn rows(count: usize) -> String {
    format!(
        "CREATE VIEW t AS SELECT range AS id, CASE WHEN range % 2 = 0 THEN 0 ELSE range * 7919 % 101 END AS k,
         CASE WHEN range % 53 > 0 THEN range * 7919 % {count} END AS u, nullif(range * 31 % 17, 3) AS v,
         'some text that is too long to be inline ' || range % 89 AS w FROM range({count})"
    )
}

/// The same rows, in any order, with these `settings` as with none.
fn assert_unchanged_by(settings: &str, count: usize, queries: &[impl AsRef<str>]) {
    let [free, bound] = ["", settings].map(|settings| {
        let session = Session::builder().threads(2).build();
        session.execute(&format!("{}; {settings}", rows(count))).map(|_| session).unwrap()
    });
    for sql in queries.iter().map(AsRef::as_ref) {
        let sql = format!("SELECT count(*), sum(hash(result)) FROM ({sql}) result");
        assert_eq!(
            csv_of(&bound, &sql).map_err(|error| error.to_string()),
            Ok(csv_of(&free, &sql).unwrap()),
            "{sql}"
        );
    }
}

#[test]
fn aggregates_joins_sorts_and_windows_finish_within_a_limit_that_their_input_exceeds() {
    let queries = [
        "SELECT u, w, count(*), max(v) FROM t GROUP BY ALL",
        "SELECT k, median(id), count(DISTINCT w || u), count(*) FROM t GROUP BY k",
        "SELECT median(id), count(DISTINCT w || u), sum(DISTINCT id) FROM t",
        "SELECT u // 2, list(w ORDER BY id) FROM t WHERE u IS NOT NULL GROUP BY 1",
        "SELECT a.w, b.w FROM t a FULL JOIN t b ON a.u = b.id",
        "SELECT id, k IN (SELECT k FROM t b WHERE b.w || b.id > a.w) FROM (FROM t LIMIT 2) a",
        "FROM (FROM t ORDER BY k, w) OFFSET 20000",
        "FROM t ORDER BY k, w LIMIT 30000",
        "SELECT w, rank() OVER (PARTITION BY k ORDER BY v), lag(w) OVER (PARTITION BY k ORDER BY v, id) FROM t",
    ];
    let limit = "SET batch_rows = 256; SET memory_limit = '3MB'";
    assert_unchanged_by(limit, 40_000, &queries);
    let session = Session::new();
    session.execute(&format!("{}; {limit}; SET spill_threshold = '1GB'", rows(40_000))).unwrap();
    assert!(session.execute(queries[6]).unwrap_err().message().contains("`sort`"));
}

const FORCED: &str = "SET batch_rows = 64; SET spill_threshold = '1B'";

#[test]
fn a_join_that_spills_keeps_the_order_of_a_sorted_input() {
    let sorted = "(FROM t ORDER BY w, id DESC) a";
    let queries = [
        format!("SELECT list(id) FROM {sorted} WHERE id IN (SELECT u FROM t)"),
        format!(
            "SELECT list(id) FROM {sorted} WHERE id NOT IN (SELECT 2 * id FROM t UNION ALL SELECT -id FROM t)"
        ),
        format!(
            "FROM (SELECT id, (SELECT max(v) FROM t b WHERE b.id < a.k) FROM {sorted}) LIMIT 5"
        ),
    ];
    assert_unchanged_by(FORCED, 500, &queries);
}

#[test]
fn wide_rows_spill_before_they_pass_the_limit() {
    let wide = "SELECT id % 50, median(id), length(max(w)) FROM (SELECT id, repeat(w, 100) AS w FROM t) GROUP BY 1";
    assert_unchanged_by("SET batch_rows = 4; SET memory_limit = '2MB'", 2000, &[wide]);
}

#[test]
fn every_kind_of_join_survives_a_key_that_has_half_the_rows() {
    let mut queries = Vec::new();
    for (few, many) in [("a", "b"), ("b", "a")] {
        let tables =
            format!("WITH {few} AS (FROM t WHERE id % 97 = 0 OR id < 9), {many} AS (FROM t)");
        for kind in ["", "LEFT", "FULL", "SEMI", "ANTI"] {
            queries.push(format!("{tables} FROM a {kind} JOIN b ON a.k = b.k AND a.v < b.v"));
            queries.push(format!("{tables} FROM a {kind} JOIN b USING (k)"));
        }
        queries.push(format!("{tables} SELECT id, u + 1 IN (SELECT u FROM b WHERE b.k = a.k AND w > ''), (SELECT w FROM b WHERE b.id = a.u) FROM a"));
    }
    assert_unchanged_by(&format!("{FORCED}; SET optimizer = false"), 1200, &queries);
}

#[test]
fn every_kind_of_frame_survives_a_partition_that_stays_on_the_disk() {
    let by_row = [
        "ROWS 3 PRECEDING",
        "ROWS UNBOUNDED PRECEDING",
        "ROWS BETWEEN 90 PRECEDING AND id % 70 FOLLOWING EXCLUDE CURRENT ROW",
        "ROWS BETWEEN 5 FOLLOWING AND UNBOUNDED FOLLOWING",
    ];
    let by_peers = [
        "",
        "RANGE BETWEEN 4 PRECEDING AND 1 FOLLOWING",
        "GROUPS BETWEEN 1 FOLLOWING AND 3 FOLLOWING",
        "RANGE CURRENT ROW EXCLUDE TIES",
    ];
    let windows = by_row
        .map(|frame| format!("PARTITION BY k ORDER BY u, id {frame}"))
        .into_iter()
        .chain(by_peers.map(|frame| format!("PARTITION BY k ORDER BY v DESC {frame}")));
    let calls = [
        "row_number()",
        "dense_rank()",
        "cume_dist()",
        "ntile(7)",
        "lag(w, 20, 'none')",
        "lead(v IGNORE NULLS)",
        "nth_value(v, 9 IGNORE NULLS)",
        "last_value(id)",
        "sum(v)",
        "count(*) FILTER (v > 5)",
        "arg_max(w, v)",
        "median(u)",
        "count(DISTINCT u)",
    ];
    let calls = calls.map(|call| format!("{call} OVER w")).join(", ");
    let queries = Vec::from_iter(
        windows
            .chain([String::new()])
            .map(|window| format!("SELECT id, {calls} FROM t WINDOW w AS ({window})")),
    );
    assert_unchanged_by(FORCED, 400, &queries);
}

#[test]
fn what_cannot_spill_fails_by_name_and_the_session_goes_on() {
    let session = Session::builder().threads(2).memory_limit(2_000_000).build();
    for (sql, name) in [
        (format!("CREATE TABLE t AS FROM {ENDLESS}, range(10)"), "table"),
        (
            "WITH RECURSIVE r(n) AS (FROM range(9000) UNION ALL SELECT n + i FROM r, range(9000) t(i)) SELECT max(n) FROM r".to_owned(),
            "recursive",
        ),
        // Each seed would fit if the table of its keys were not counted.
        (
            "WITH RECURSIVE r(n) AS (SELECT range * 7919 FROM range(100000) UNION SELECT n FROM r) SELECT max(n) FROM r".to_owned(),
            "recursive",
        ),
        (
            "WITH RECURSIVE r(n) USING KEY (n) AS (FROM range(30000) UNION SELECT n FROM r) SELECT max(n) FROM r".to_owned(),
            "recursive",
        ),
        ("SELECT rank(ORDER BY -range) OVER () FROM range(400000)".to_owned(), "window"),
        ("SELECT list(range) FROM range(1000000)".to_owned(), "aggregate"),
        ("SELECT repeat('x', 500000000)".to_owned(), "repeat"),
        ("SELECT len(range(range * 1000000)) FROM range(90, 91)".to_owned(), "range"),
        ("SELECT range(100000) AS long, range FROM range(8000)".to_owned(), "expression"),
    ] {
        let error = session.execute(&sql).unwrap_err();
        assert_eq!(
            error.message(),
            format!("`{name}` needs more than the memory limit of 2 MB"),
            "{sql}"
        );
    }
    assert_eq!(
        csv_of(&session, "SELECT count(*) AS n FROM range(1000000) WHERE range % 2 = 0").unwrap(),
        "n\n500000\n"
    );
}

#[test]
fn tables_count_for_as_long_as_they_last() {
    let session = Session::builder().memory_limit(2_000_000).build();
    let create = |name| session.execute(&format!("CREATE TABLE {name} AS FROM range(150000)"));
    create("a").unwrap();
    assert!(create("b").unwrap_err().message().contains("`table`"));
    session.execute("DROP TABLE a").and_then(|_| create("b")).unwrap();
}

#[test]
fn spill_files_have_no_name_while_they_are_in_use() {
    let folder = TempDir::new().unwrap();
    let sorted = |folder| {
        let session = Session::builder().temp_dir(folder).build();
        session
            .execute(FORCED)
            .and_then(|_| session.sql("FROM range(5000) ORDER BY -range"))
            .unwrap()
            .run()
    };
    let mut batches = sorted(folder.path().to_owned());
    batches.next().unwrap().unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    let error = sorted(folder.path().join("missing")).next().unwrap().unwrap_err();
    assert!(error.message().contains("missing: rows cannot be spilled here"), "{error}");
}

#[cfg(all(feature = "cli", unix))]
#[test]
fn a_disk_that_fills_while_spilling_is_an_error_and_the_script_can_go_on() {
    let script = format!("FROM {ENDLESS} ORDER BY -range; SELECT 42 AS n");
    let mut command = std::process::Command::new("sh");
    command.args([
        "-c",
        r#"trap '' XFSZ; ulimit -f 64; "$0" --keep-going --memory-limit 2MB -c "$1""#,
        env!("CARGO_BIN_EXE_sipql"),
        &script,
    ]);
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        output.stdout.ends_with(b"n\n42\n")
            && String::from_utf8_lossy(&output.stderr).contains("temporary folder")
    );
}

#[test]
fn a_long_row_is_repeated_a_few_times_in_each_batch() {
    let session = Session::builder().threads(1).build();
    let long = "SELECT 0 AS k, list(range) AS l, repeat('x', 800000) AS s FROM range(100000)";
    session.execute(&format!("CREATE TABLE long AS {long}")).unwrap();
    for (sql, rows) in [
        ("SELECT l, unnest(range(50)) FROM long", 50),
        ("SELECT s, unnest(range(50)) FROM long", 50),
        ("SELECT range, l FROM range(50), long", 50),
        ("SELECT range, {'l': [l]} FROM range(50) JOIN long ON k < range", 49),
        ("SELECT range, l FROM range(50) JOIN long ON k = range // 40", 40),
        ("SELECT range, l FROM range(50) LEFT JOIN long ON k = range // 40", 50),
    ] {
        let batches = session.sql(sql).unwrap().run();
        let sizes = Vec::from_iter(batches.map(|batch| batch.unwrap().num_rows()));
        assert_eq!(sizes.iter().sum::<usize>(), rows, "{sql}");
        assert!(sizes.iter().all(|size| *size < 25), "{sql}: {sizes:?}");
    }
    let found = "SELECT count(*) AS n FROM range(-20, 30) r
                 WHERE EXISTS (FROM long WHERE list_contains(l, r.range))";
    assert_eq!(csv_of(&session, found).unwrap(), "n\n30\n");
}

fn limited_to(megabytes: usize) -> Session {
    Session::builder().threads(2).memory_limit(megabytes * 1_000_000).build()
}

#[track_caller]
fn assert_out_of_memory(session: &Session, sql: &str, named: &str) {
    let error = session.execute(sql).expect_err(sql);
    assert_eq!(error.kind(), sipql::ErrorKind::Memory, "{error}");
    assert!(error.message().contains(named), "{error}");
}

#[test]
fn many_distinct_aggregates_and_large_states_spill() {
    let each = |call: &str| Vec::from_iter((1..=40).map(|n| format!("{call}id * {n})"))).join(", ");
    let queries = [
        format!("SELECT {} FROM t", each("count(DISTINCT ")),
        format!("SELECT {} FROM t GROUP BY id % 2", each("median(")),
        "SELECT histogram(id, range(1000))[999] FROM t WHERE id < 3000 GROUP BY id".to_owned(),
    ];
    assert_unchanged_by("SET memory_limit = '16MB'", 40_000, &queries);
}

#[test]
fn the_check_of_a_key_spills_and_the_variables_count() {
    let session = limited_to(4);
    session.execute("CREATE TABLE keyed(a BIGINT PRIMARY KEY)").unwrap();
    session.execute("INSERT INTO keyed SELECT range * 7919 FROM range(200000)").unwrap();
    let error = session.execute("INSERT INTO keyed VALUES (1), (7919)").unwrap_err();
    assert!(error.message().contains("(a) = (7919)"), "{error}");
    assert_out_of_memory(
        &session,
        "INSERT INTO keyed SELECT -1 - range FROM range(400000)",
        "table",
    );

    let session = limited_to(4);
    let set = |name: &str| format!("SET VARIABLE {name} = repeat('{name}', 2500000)");
    session.execute(&set("a")).unwrap();
    assert_out_of_memory(&session, &set("b"), "table");
}

#[test]
fn a_function_whose_parts_take_far_more_than_its_argument_is_refused() {
    let array = "'[' || repeat('1,', 1100000) || '1]'";
    let many_texts = Vec::from_iter((0..50).map(|n| format!("repeat('a', 500 + range % 2 + {n})")));
    for (call, named) in [
        ("string_split(repeat('a', 1100000), '')".to_owned(), "string_split"),
        ("split_part(repeat(',', 1100000), ',', 3)".to_owned(), "split_part"),
        ("parse_path(repeat('a/', 1100000))".to_owned(), "parse_path"),
        ("'a' LIKE repeat('_%', 100000)".to_owned(), "~~"),
        ("damerau_levenshtein(repeat('a', 2000), repeat('b', 2000))".to_owned(), "damerau"),
        (format!("({array})::INTEGER[]"), "expression"),
        (format!("json_set({array}, '$[0]', '2')"), "json_set"),
        (format!("json_extract({array}, '$[*]')"), "json_extract"),
        (format!("list_zip({})", ["range(100000)"; 60].join(", ")), "list_zip"),
        ("string_agg('a', repeat('b', 30000)) FROM range(1000)".to_owned(), "aggregate"),
        (format!("{} FROM range(8192)", many_texts.join(", ")), "expression"),
        ("[repeat('a', 1000) || x for x in range(20000)]".to_owned(), "expression"),
    ] {
        assert_out_of_memory(&limited_to(16), &format!("SELECT {call}"), named);
    }
}

#[test]
fn long_runs_in_arrow_are_read_in_parts_or_refused() {
    use std::sync::Arc;

    use sipql::arrow::array::{Array, ArrayRef, Int32Array, ListArray, RecordBatch, RunArray};
    use sipql::arrow::buffer::OffsetBuffer;
    use sipql::arrow::datatypes::Field;

    let run = |value: ArrayRef, rows: i32| -> ArrayRef {
        Arc::new(RunArray::try_new(&Int32Array::from(vec![rows]), &value).unwrap())
    };
    let list = |elements: ArrayRef| -> ArrayRef {
        let item = Field::new("item", elements.data_type().clone(), true);
        let offsets = OffsetBuffer::from_lengths([elements.len()]);
        Arc::new(ListArray::new(item.into(), offsets, elements, None))
    };
    let folder = TempDir::new().unwrap();
    let query_of = |column: ArrayRef| {
        let batch = RecordBatch::try_from_iter([("x", column)]).unwrap();
        let path = folder.path().join("runs.arrow");
        let file = std::fs::File::create(&path).unwrap();
        let mut writer =
            sipql::arrow::ipc::writer::FileWriter::try_new(file, &batch.schema()).unwrap();
        writer.write(&batch).and_then(|()| writer.finish()).unwrap();
        format!("SELECT sum(len(x)) AS n FROM '{}'", path.display())
    };
    let thousand = list(Arc::new(Int32Array::from_iter_values(0..1000)));
    assert_eq!(csv_of(&limited_to(16), &query_of(run(thousand, 5000))).unwrap(), "n\n5000000\n");
    let one_huge_row = list(run(Arc::new(Int32Array::from(vec![1])), 50_000_000));
    assert_out_of_memory(&limited_to(16), &query_of(one_huge_row), "read_arrow");
}

#[test]
fn the_copies_that_finish_one_large_group_count() {
    let sql = "SELECT length(string_agg(repeat('x', 1000) || range)) FROM range(25000)";
    assert_out_of_memory(&limited_to(50), sql, "aggregate");
    limited_to(150).execute(sql).unwrap();
}
