//! Queries that are cut into stages. The grammar tests run that way too, and `python/tests` on Spark.

mod unruly;

use std::fs;
use std::ops::Range;
use std::sync::Arc;

use sipql::extend::ScalarFunction;
use sipql::pipeline::{Cause, Pipeline};
use sipql::stages::{Cluster, Stage, Task};
use sipql::{CancelHandle, ErrorKind, Session};

pub use self::unruly::Unruly;
use crate::file_sets::zip;
use crate::folder::Folder;
use crate::session::csv_of;

fn on_a_cluster(settings: &str) -> Session {
    let session = Session::new();
    session.execute(settings).unwrap();
    session.on_cluster(Unruly::new())
}

/// `~` is the folder. Gives the rows.
#[track_caller]
fn assert_same(settings: &str, folder: &Folder, sql: &str) -> String {
    let sql = sql.replace('~', folder.path().to_str().unwrap());
    let rows =
        csv_of(&on_a_cluster(settings), &sql).unwrap_or_else(|error| panic!("{sql}: {error}"));
    assert!(rows == csv_of(&Session::new(), &sql).unwrap(), "{settings}; {sql}");
    rows
}

fn lines(header: &str, count: usize, line: impl Fn(usize) -> String) -> String {
    [header.to_owned()].into_iter().chain((0..count).map(line)).map(|line| line + "\n").collect()
}

fn sales() -> Folder {
    let sale = |n| format!("{n},{},{}.5,item number {}", n * 7919 % 500, n % 90, n % 13);
    Folder::of(&[
        ("sales.csv", lines("id,shop,price,item", 6000, sale)),
        ("shops.csv", lines("shop,city", 450, |n| format!("{n},city {}", n % 7))),
    ])
}

#[test]
fn explain_shows_where_the_plan_is_cut() {
    let (folder, session) =
        (sales(), on_a_cluster("SET split_size = '64KB'; SET broadcast_threshold = '30KB'"));
    for name in ["sales", "shops"] {
        session.register_file(name, folder.path().join(format!("{name}.csv"))).unwrap();
    }
    let stages = |sql: &str| {
        let plan = session.sql(sql).unwrap().explain();
        Vec::from_iter(plan.lines().filter(|line| line.starts_with("stage")).map(String::from))
    };
    let sql = "SELECT city, sum(price) FROM sales JOIN shops USING (shop) GROUP BY city";
    let plan = [
        "stage 3: a single task, the result",
        "  map city, sum(price)",
        "    aggregate combine by city: sum(price)",
        "      receive stage 2 [city, sum(price)]",
        "stage 2: 3 tasks, gathered",
        "  aggregate accumulate by city: sum(price)",
        "    join inner on shop = shop (builds the second)",
        "      scan sales [shop, price] filter dynamic_filter(shop by shop)",
        "      receive stage 1 [shop, city]",
        "stage 1: a single task, broadcast",
        "  scan shops [shop, city]",
    ];
    assert_eq!(session.sql(sql).unwrap().explain(), plan.join("\n"));
    assert_eq!(
        stages(
            "SELECT id, max(item) FROM sales JOIN (SELECT range AS id FROM range(90000)) USING (id) GROUP BY id"
        ),
        [
            "stage 3: 3 tasks, the result",
            "stage 2: 3 tasks, hashed by id to 3",
            "stage 1: 3 tasks, hashed by id to 3"
        ]
    );
    assert_eq!(
        stages("SELECT rank() OVER (PARTITION BY shop ORDER BY id) FROM sales"),
        ["stage 2: 3 tasks, the result", "stage 1: 3 tasks, hashed by shop to 3"]
    );
    assert_eq!(
        stages("SELECT rank() OVER (ORDER BY id) FROM sales"),
        ["stage 2: a single task, the result", "stage 1: 3 tasks, gathered"]
    );
    assert_eq!(
        stages("FROM sales ORDER BY price"),
        [
            "stage 4: 3 tasks, the result",
            "stage 3: 3 tasks, in ranges of price to 3",
            "stage 2: 3 tasks, sampled for ranges",
            "stage 1: 3 tasks, kept",
        ]
    );
}

#[test]
fn rows_keep_their_order_through_any_exchange_and_any_spill() {
    let folder = sales();
    for settings in [
        "",
        "SET broadcast_threshold = '1B'",
        "SET broadcast_threshold = '1B'; SET spill_threshold = '1B'",
    ] {
        for sql in [
            "FROM '~/sales.csv' WHERE id % 3 = 0",
            "FROM '~/sales.csv' LIMIT 5 OFFSET 4000",
            "FROM '~/sales.csv' ORDER BY item DESC",
            "FROM '~/sales.csv' ORDER BY price LIMIT 70",
            "SELECT shop, list(id), first(item), median(price) FROM '~/sales.csv' GROUP BY 1 ORDER BY 1",
            "SELECT id, lag(id) OVER (PARTITION BY shop) FROM '~/sales.csv' ORDER BY id",
            "SELECT id FROM '~/sales.csv' UNION ALL SELECT shop FROM '~/shops.csv'",
            "SELECT id FROM '~/sales.csv' UNION ALL SELECT count(*) FROM '~/shops.csv'",
            "FROM '~/sales.csv' FULL JOIN '~/shops.csv' USING (shop) ORDER BY id",
        ] {
            assert_same(&format!("SET split_size = '20KB'; {settings}"), &folder, sql);
        }
    }
}

#[test]
fn sums_of_doubles_and_random_numbers_are_the_same_each_time_that_they_are_computed() {
    let session = on_a_cluster("SET split_size = '1KB'; SET broadcast_threshold = '1B'");
    let sums = "(SELECT range % 50 AS k, sum(1 / (range + 1)) AS s FROM range(9000) GROUP BY k)";
    let sql = format!("SELECT count(*) AS n FROM {sums} a JOIN {sums} b USING (k, s)");
    assert_eq!(csv_of(&session, &sql).unwrap(), "n\n50\n");
    let sql = "SELECT sum(n) AS n FROM (SELECT count(*) AS n FROM (FROM range(9000) LIMIT 8000), range(2) GROUP BY floor(random() * 90))";
    assert_eq!(csv_of(&session, sql).unwrap(), "n\n16000\n");
    let sql = "SELECT count(DISTINCT r) AS n FROM (SELECT random() AS r FROM range(9000) ORDER BY random())";
    assert_eq!(csv_of(&session, sql).unwrap(), "n\n9000\n");
}

#[test]
fn a_csv_file_is_split_exactly_whatever_its_quotes_hold() {
    // What is inside the quotes looks like rows, and is longer than any look back.
    let inside = |rows| lines("", rows, |n| format!("{n},fake"));
    for (rows_inside, records, split) in [(2, 3000, "3KB"), (20_000, 4, "100KB")] {
        for ending in ["\n", "\r\n"] {
            let record = |n| {
                if n < 4 {
                    format!("{n},plain")
                } else {
                    format!("{n},\"{}\"", inside(rows_inside))
                }
            };
            let text = lines("id,text", records + 4, record).replace('\n', ending);
            let folder = Folder::of(&[("a.csv", text)]);
            for sql in [
                "SELECT id, len(text) FROM '~/a.csv'",
                "SELECT count(*) FROM read_csv('~/a.csv', ignore_errors => true)",
            ] {
                assert_same(&format!("SET split_size = '{split}'"), &folder, sql);
            }
        }
    }
}

#[test]
fn a_type_that_widens_in_one_split_widens_for_all() {
    let late = |odd: &'static str| {
        move |n: usize| if n == 31_234 { odd.to_owned() } else { n.to_string() }
    };
    let json = |n| {
        if n == 31_234 {
            r#"{"n": 0.5, "late": true}"#.to_owned()
        } else {
            format!(r#"{{"n": {n}}}"#)
        }
    };
    let folder = Folder::of(&[
        ("fraction.csv", lines("n", 90_000, late("0.5"))),
        ("set/1.csv", lines("n", 10, late(""))),
        ("set/2.csv", lines("n", 90_000, late("007"))),
        ("json/1.jsonl", lines(r#"{"n": 1}"#, 10, json)),
        ("json/2.jsonl", lines(r#"{"n": 1}"#, 40_000, json)),
    ]);
    let same = |sql| assert_same("SET split_size = '100KB'", &folder, sql);
    assert_eq!(
        same("SELECT typeof(max(n)) AS t, min(n) FILTER (n > 0) AS m FROM '~/fraction.csv'"),
        "t,m\nDOUBLE,0.5\n"
    );
    assert_eq!(same("SELECT count(*) AS n FROM '~/set' WHERE n = '007'"), "n\n1\n");
    assert_eq!(same("SELECT sum(n) FILTER (late) AS n FROM '~/json'"), "n\n0.5\n");
    same("FROM '~/fraction.csv'");
    same("DESCRIBE '~/set'");
}

#[test]
fn a_member_of_an_object_with_many_keys_has_its_type() {
    let record = |n| format!(r#"{{"f": {{"ms": {n}, "k{n}": "x"}}}}"#);
    let folder = Folder::of(&[
        ("log/1.jsonl", lines(r#"{"f": {"ms": 0.5}}"#, 10, record)),
        ("log/2.jsonl", lines(r#"{"f": null}"#, 1_500, record)),
    ]);
    let sql = "SELECT min(f.ms) FILTER (f.ms > 0) AS least FROM '~/log'";
    assert_eq!(assert_same("SET split_size = '20KB'", &folder, sql), "least\n0.5\n");
}

#[test]
fn every_format_is_read_and_written_in_parts() {
    let (folder, settings) = (sales(), "SET split_size = '20KB'");
    let run = |session: &Session, sql: &str| {
        session.execute(&sql.replace('~', folder.path().to_str().unwrap()))
    };
    let all = folder.rows("FROM '~/sales.csv'");
    for (name, options) in
        [("a.parquet", "(ROW_GROUP_SIZE 500)"), ("a.arrow", ""), ("a.jsonl", ""), ("a.csv.gz", "")]
    {
        run(&Session::new(), &format!("COPY (FROM '~/sales.csv') TO '~/{name}' {options}"))
            .unwrap();
        assert_same(settings, &folder, &format!("FROM '~/{name}' WHERE id BETWEEN 2900 AND 4100"));
        run(&on_a_cluster(settings), &format!("COPY (FROM '~/sales.csv') TO '~/parts-{name}'"))
            .unwrap();
        assert_eq!(fs::read_dir(folder.path().join(format!("parts-{name}"))).unwrap().count(), 9);
        assert!(assert_same(settings, &folder, &format!("FROM '~/parts-{name}'")) == all, "{name}");
    }
    run(&Session::new(), "COPY (FROM '~/sales.csv') TO '~/hive' (PARTITION_BY item)").unwrap();
    assert_same(
        settings,
        &folder,
        "FROM read_csv('~/hive', filename => true) WHERE item LIKE '%2'",
    );
    assert_same(settings, &folder, "SELECT count(*) FROM '~/hive' WHERE item = 'none'");
}

#[test]
fn a_folder_appears_only_on_success_and_an_old_one_is_kept() {
    let (folder, session) = (sales(), on_a_cluster("SET split_size = '20KB'"));
    let copy = |value: &str, options: &str| {
        let sql = format!("COPY (SELECT {value} AS n FROM '~/sales.csv') TO '~/out' {options}");
        session.execute(&sql.replace('~', folder.path().to_str().unwrap()))
    };
    assert_eq!(copy("1 // (id - 5000)", "").unwrap_err().kind(), ErrorKind::Value);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    copy("1", "").unwrap();
    assert!(copy("2", "").unwrap_err().message().ends_with("the folder is not empty"));
    copy("1 // (id - 5000)", "(OVERWRITE)").unwrap_err();
    assert_eq!(folder.rows("SELECT sum(n) AS n FROM '~/out'"), "n\n6000\n");
    copy("2", "(OVERWRITE)").unwrap();
    assert_eq!(folder.rows("SELECT sum(n) AS n FROM '~/out'"), "n\n12000\n");
}

#[test]
fn the_driver_holds_little_however_wrong_the_estimates_are() {
    let cluster = Unruly::new();
    let session = Session::new().on_cluster(cluster.clone());
    session.execute("SET split_size = '1KB'; SET broadcast_threshold = '10KB'").unwrap();
    let thought_small =
        "(SELECT unnest(range(range * 9000, range * 9000 + 9000)) AS n FROM range(20))";
    let sql = format!("SELECT count(*) AS c FROM range(200000) JOIN {thought_small} ON range = n");
    assert!(session.sql(&sql).unwrap().explain().contains("broadcast"));
    assert_eq!(csv_of(&session, &sql).unwrap(), "c\n180000\n");
    let sql = format!("FROM {thought_small}");
    assert!(csv_of(&session, &sql).unwrap() == csv_of(&Session::new(), &sql).unwrap());
    assert!(*cluster.most_collected.lock().unwrap() < 100_000);
}

#[test]
fn errors_and_notes_reach_the_driver_whole() {
    let row =
        |odd: &'static str| move |n| if n == 20_000 { odd.to_owned() } else { format!("{n},x") };
    let folder = Folder::of(&[
        ("short.csv", lines("a,b", 50_000, row("7"))),
        ("long.csv", lines("a,b", 50_000, row("7,x,y"))),
    ]);
    let (session, root) = (on_a_cluster("SET split_size = '100KB'"), folder.path().display());
    for sql in [
        format!("SELECT max(a) FROM '{root}/long.csv'"),
        format!("SELECT\n sum(1 // (a - 9)) FROM '{root}/short.csv'"),
    ] {
        let [there, here] = [&session, &Session::new()]
            .map(|session| format!("{:?}", csv_of(session, &sql).unwrap_err()));
        assert_eq!(there, here);
    }
    let mut batches = session
        .sql(&format!("SELECT max(b) FROM '{root}/short.csv' GROUP BY a % 2"))
        .unwrap()
        .run();
    batches.try_for_each(|batch| batch.map(drop)).unwrap();
    assert!(
        batches.notes()[0].contains("padded 1 short row with NULL on line 20002"),
        "{:?}",
        batches.notes()
    );
}

#[test]
fn a_file_that_changes_after_it_was_cut_is_an_error() {
    let (folder, session) = (sales(), on_a_cluster("SET split_size = '20KB'"));
    let path = folder.path().join("sales.csv");
    let query = session.sql(&format!("SELECT count(*) FROM '{}'", path.display())).unwrap();
    fs::write(&path, fs::read_to_string(&path).unwrap() + "1,2,3.5,more\n").unwrap();
    let error = query.run().next().unwrap().unwrap_err();
    assert!(
        error.message().ends_with("the file is not as it was when the query was planned"),
        "{error}"
    );
}

#[test]
fn what_cannot_be_sent_is_refused_by_name() {
    let session = on_a_cluster("SET threads = 1");
    session.register_scalar("own", ScalarFunction::of_rows(|n: i64| Ok(n)).unwrap()).unwrap();
    session.register_pipeline("made", &Pipeline::from_vec(vec![1_i64])).unwrap();
    for (sql, what) in [
        ("SELECT own(range) FROM range(3)", "on a cluster, the program's own function `own`"),
        ("FROM made", "on a cluster, a database's or the program's own table `made`"),
        ("FROM follow('examples/data/access.csv')", "a continuous query on a cluster"),
        (
            "FROM read_debezium('examples/data/stock.jsonl', key => ['id'])",
            "`read_debezium` on a cluster",
        ),
        ("EXPLAIN ANALYZE FROM range(3)", "EXPLAIN ANALYZE on a cluster"),
        ("COPY (SELECT 1 a, 2 b) TO 'out' (PARTITION_BY a)", "PARTITION_BY on a cluster"),
        ("COPY (SELECT 1) TO 'out' (OVERWRITE_OR_IGNORE)", "OVERWRITE_OR_IGNORE on a cluster"),
        ("COPY (SELECT 1) TO '/dev/stdout'", "COPY to a pipe on a cluster"),
    ] {
        assert_eq!(session.sql(sql).err().unwrap().message(), format!("{what} is not supported"));
    }
}

#[test]
fn each_source_is_read_on_a_cluster_or_refused_by_name() {
    let commit = r#"{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}
{"metaData":{"id":"1","format":{"provider":"parquet","options":{}},"partitionColumns":[],"configuration":{},"schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"n\",\"type\":\"long\",\"nullable\":true,\"metadata\":{}}]}"}}"#;
    let folder = Folder::of(&[
        ("both.zip", zip(&[("a.csv", "n\n1\n"), ("b.csv", "n\n2\n")])),
        ("bad.csv", "n\n1\ntwo\n".into()),
        ("lake/_delta_log/00000000000000000000.json", commit.into()),
    ]);
    folder.rows("COPY (FROM range(3) t(n)) TO '~/book.xlsx'");
    folder.rows("COPY (FROM range(3) t(n)) TO '~/n.parquet'");
    let database = rusqlite::Connection::open(folder.path().join("app.db")).unwrap();
    database.execute_batch("CREATE TABLE t (n); INSERT INTO t VALUES (1)").unwrap();

    let session = on_a_cluster("SET split_size = '16B'");
    let answer = |source: &str| {
        let source = source.replace('~', folder.path().to_str().unwrap());
        let rows = csv_of(&session, &format!("SELECT count(*) AS n FROM {source}"));
        rows.unwrap_or_else(|error| error.message().to_owned())
    };
    let answers = [
        ("'~/book.xlsx'", "n\n3\n"),
        ("'~/both.zip/*.csv'", "n\n2\n"),
        ("read_csv('~/bad.csv', types => ['INTEGER'], store_rejects => true)", "n\n1\n"),
        ("reject_errors", "n\n1\n"),
        ("parquet_metadata('~/n.parquet')", "`parquet_metadata` on a cluster is not supported"),
        ("read_text('~/bad.csv')", "`read_text` on a cluster is not supported"),
        ("'~/lake'", "`delta_scan` on a cluster is not supported"),
        ("sqlite_scan('~/app.db', 't')", "`sqlite_scan` on a cluster is not supported"),
    ];
    assert_eq!(answers.map(|(source, _)| answer(source)), answers.map(|(_, expected)| expected));
}

#[test]
fn an_executor_of_another_version_says_so() {
    struct Newer;
    impl Cluster for Newer {
        fn parallelism(&self) -> usize {
            1
        }

        fn run(
            &self,
            stage: &Arc<Stage>,
            _: Range<usize>,
            _: &CancelHandle,
        ) -> Result<Vec<Vec<u8>>, Cause> {
            let program = [b"sipql 9", &stage.program()["sipql ".len()..]].concat();
            Task::open(&program, &stage.tasks()[0], usize::MAX, ".".as_ref())?;
            Ok(Vec::new())
        }
    }
    let error = Session::new().on_cluster(Arc::new(Newer)).execute("SELECT 1").unwrap_err();
    assert!(
        error.message().starts_with("the driver has sipql 9")
            && error.message().contains("but an executor has")
    );
}
