//! Files that grow, are rotated and appear, and Debezium's logs.

use std::fs;

use sipql::{Batches, Format, Session, Writer};

use super::{Tally, append, csv};
use crate::archives::{bzip2, tar};
use crate::faults::written;
use crate::file_sets::gzip;
use crate::folder::Folder;

struct Following(Batches);

impl Following {
    /// `~` in `sql` is the folder.
    fn start(folder: &Folder, sql: &str) -> Self {
        Self(Session::new().sql(&sql.replace('~', folder.path().to_str().unwrap())).unwrap().run())
    }

    /// The rows of the next micro-batch, with spaces between them.
    fn next(&mut self) -> String {
        Vec::from_iter(csv(&self.0.next().unwrap().unwrap()).lines().skip(1)).join(" ")
    }
}

#[test]
fn only_complete_records_are_consumed() {
    let folder = Folder::of(&[
        ("a.csv", "n,t\n1,one\n2,\"tw"),
        ("a.jsonl", "{\"n\":1}\n{\"n\":"),
        ("a.log", "one\ntw"),
    ]);
    for (table, file, first, rest, second) in [
        ("follow('~/a.csv')", "a.csv", "1,one", "o\nlines\"\n3,thr", "2,\"two lines\""),
        ("follow('~/a.jsonl')", "a.jsonl", "1", "2}\n{", "2"),
        (
            "(SELECT line FROM read_lines('~/a.log', follow => true))",
            "a.log",
            "one",
            "o\nthr",
            "two",
        ),
    ] {
        let mut following = Following::start(&folder, &format!("FROM {table}"));
        assert_eq!(following.next(), first);
        append(folder.path().join(file), rest);
        assert_eq!(following.next(), second);
    }
}

#[test]
fn an_arrow_stream_is_followed_message_by_message() {
    let [one, two] = ["SELECT 1 AS n", "SELECT 2 AS n"]
        .map(|sql| Session::new().execute(sql).unwrap().remove(0));
    let mut writer = Writer::new(Vec::new(), Format::Arrow, one.schema()).unwrap();
    writer.write(&one).and_then(|()| writer.write(&two)).unwrap();
    let bytes = writer.finish().unwrap();
    let (start, rest) = bytes.split_at(bytes.len() - 20);
    let folder = Folder::of(&[("a.arrows", start)]);
    let mut following = Following::start(&folder, "FROM follow('~/a.arrows')");
    assert_eq!(following.next(), "1");
    append(folder.path().join("a.arrows"), rest);
    assert_eq!(following.next(), "2");
}

#[test]
fn rotation_and_truncation_start_at_the_top_of_the_new_file() {
    let folder = Folder::of(&[("a.csv", "n\n1\n")]);
    let (path, mut following) =
        (folder.path().join("a.csv"), Following::start(&folder, "FROM follow('~/a.csv')"));
    assert_eq!(following.next(), "1");
    append(&path, "2\n");
    fs::rename(&path, folder.path().join("a.csv.1")).unwrap();
    append(&path, "n\n3\n");
    assert_eq!(following.next(), "2 3");
    fs::copy(&path, folder.path().join("a.csv.2")).unwrap();
    fs::write(&path, "n\n44\n55\n").unwrap();
    assert_eq!(following.next(), "44 55");
}

#[test]
fn a_pattern_picks_up_new_files_and_matches_their_columns_by_name() {
    let folder = Folder::of(&[("1.csv", "n,t\n1,a\n")]);
    let mut following = Following::start(&folder, "FROM follow('~/*.csv')");
    assert_eq!(following.next(), "1,a");
    append(folder.path().join("0.csv"), "t,n\nb,2\n");
    assert_eq!(following.next(), "2,b");
}

#[test]
fn repeated_names_in_a_later_file_are_matched_in_their_order() {
    let folder = Folder::of(&[("1.csv", "n,n,t\n1,x,a\n"), ("2.csv", "t,n,n\nb,2,y\n")]);
    assert_eq!(Following::start(&folder, "FROM follow('~/*.csv')").next(), "1,x,a 2,y,b");
}

#[test]
fn nested_keys_that_are_renamed_keep_their_values() {
    let folder = Folder::of(&[("a.jsonl", "{\"o\":[{\"a\":1,\"A\":2,\"\":3}],\"p\":{\"b\":4}}\n")]);
    let sql = "SELECT o[1].a, o[1].A_1, o[1].column2, p.b FROM follow('~/a.jsonl')";
    assert_eq!(Following::start(&folder, sql).next(), "1,2,3,4");
}

#[test]
fn a_whole_number_of_a_later_file_is_not_rounded() {
    let file = |value: &str| written(&format!("SELECT {value} AS c"), "a.parquet", "");
    let folder =
        Folder::of(&[("1.parquet", file("0.5::DOUBLE")), ("2.parquet", file("9007199254740993"))]);
    let mut following = Following::start(&folder, "FROM follow('~/*.parquet')");
    let error = following.0.next().unwrap().unwrap_err().to_string();
    assert!(error.contains("2.parquet") && error.contains("rounded"), "{error}");
}

#[test]
fn a_value_that_does_not_fit_is_an_error_with_its_place() {
    let folder = Folder::of(&[("a.csv", "n\n1\n2\n")]);
    let mut following = Following::start(&folder, "SELECT sum(n) FROM follow('~/a.csv')");
    assert_eq!(following.next(), "1,3");
    append(folder.path().join("a.csv"), "many\n");
    let error = following.0.next().unwrap().unwrap_err().to_string();
    assert!(["a.csv", "line 4", "many", "`n`"].iter().all(|part| error.contains(part)), "{error}");
}

#[test]
fn a_header_alone_counts_as_no_rows() {
    let folder = Folder::of(&[("a.csv", "n,t\n")]);
    let mut following = Following::start(&folder, "SELECT count(*) FROM follow('~/a.csv')");
    assert_eq!(following.next(), "1,0");
    append(folder.path().join("a.csv"), "1,a\n");
    assert_eq!(following.next(), "-1,0 1,1");
}

#[test]
fn once_closes_the_windows_takes_the_last_line_and_reports_late_rows() {
    let folder = Folder::of(&[(
        "a.csv",
        "ts\n2024-01-01 00:00:10\n2024-01-01 00:01:00\n2024-01-01 00:00:59\n2024-01-01 00:01:30",
    )]);
    let sql = format!(
        "SELECT minute(window_start), count(*) FROM tumble(follow('{}/a.csv'), ts, INTERVAL 1 MINUTE, lateness => '0 s') GROUP BY window_start",
        folder.path().display()
    );
    for rows in [1, 2, 100] {
        let (mut batches, mut tally) = (
            Session::builder().once(true).micro_batch_rows(rows).build().sql(&sql).unwrap().run(),
            Tally::default(),
        );
        batches.by_ref().for_each(|batch| tally.add(&csv(&batch.unwrap())));
        assert_eq!(tally, Tally::of("\n0,1\n1,2"));
        assert!(batches.notes()[0].starts_with("1 late row"), "{:?}", batches.notes());
    }
}

#[test]
fn a_watched_query_gives_the_ends_of_its_table_in_order() {
    let folder = Folder::of(&[("a.csv", "n\n1\n2\n2\n")]);
    for (sql, first, second) in [
        ("n FROM follow('~/a.csv') ORDER BY -n", "2 1", "3 0"),
        ("n, count(*) FROM follow('~/a.csv') GROUP BY n ORDER BY 2, 1", "1,1 2,2", "0,1 2,2"),
    ] {
        fs::write(folder.path().join("a.csv"), "n\n1\n2\n2\n").unwrap();
        let sql = format!("SELECT {sql}").replace('~', folder.path().to_str().unwrap());
        let mut watching = Following(Session::new().sql(&sql).unwrap().watch(1));
        assert_eq!(watching.next(), first);
        append(folder.path().join("a.csv"), "3\n0\n");
        assert_eq!(watching.next(), second);
        assert!(watching.0.rows_left_out() >= 2);
    }
}

#[test]
fn windows_and_bounded_joins_free_their_state() {
    let rows: String = (0..30_000).map(|n| format!("{n},{}\n", n % 7)).collect();
    let folder = Folder::of(&[("a.csv", format!("t,k\n{rows}"))]);
    let session = Session::builder().once(true).micro_batch_rows(200).memory_limit(400_000).build();
    session
        .execute(&format!(
            "CREATE VIEW a AS SELECT *, epoch_ms(t) AS ts FROM follow('{}/a.csv')",
            folder.path().display()
        ))
        .unwrap();
    let join = |rows: &str| {
        format!(
            "SELECT p.t FROM {rows} p JOIN {rows} q ON p.k = q.k AND q.ts = p.ts + INTERVAL 7 MILLISECOND"
        )
    };
    for (sql, rows) in [
        (
            "SELECT window_start, t, count(*) FROM hop(a, ts, '100 ms', '200 ms', lateness => '0 s') GROUP BY ALL"
                .to_owned(),
            60_000,
        ),
        ("SELECT t FROM session(a, ts, '5 ms', partition_by => [k], lateness => '0 s')".to_owned(), 30_000),
        (join("watermark(a, ts, lateness => '0 s')"), 29_993),
    ] {
        assert_eq!(
            session.execute(&sql).unwrap().iter().map(|batch| batch.num_rows()).sum::<usize>(),
            rows,
            "{sql}"
        );
    }
    assert!(session.execute(&join("a")).unwrap_err().message().contains("memory"));
}

#[test]
fn a_change_log_keeps_the_row_of_each_key() {
    let log = [
        r#"{"op":"r","after":{"id":9,"x":1,"note":"gone with the rest"}}"#,
        r#"{"op":"t"}"#,
        r#"{"payload":{"op":"c","after":{"id":1,"x":1,"note":"long"}}}"#,
        r#"{"op":"c","after":{"id":2,"x":1e17,"note":"b"}}"#,
        r#"{"op":"c","after":{"id":2,"x":1e17,"note":"b"}}"#,
        r#"{"op":"m","message":{}}"#,
        r#"{"op":"u","before":null,"after":{"id":1,"x":1,"note":"__debezium_unavailable_value"}}"#,
        "",
    ];
    let folder = Folder::of(&[("c.jsonl", log.join("\n"))]);
    assert_eq!(
        folder.rows("SELECT id, note FROM read_debezium('~/c.jsonl', key => ['id'])"),
        "id,note\n1,long\n2,b\n"
    );
    let mut following = Following::start(
        &folder,
        "SELECT count(*), sum(x) FROM read_debezium('~/c.jsonl', key => ['id'], follow => true)",
    );
    assert_eq!(following.next(), "1,2,1e+17");
    append(folder.path().join("c.jsonl"), "{\"op\":\"d\",\"before\":{\"id\":2}}\nnull\n");
    assert_eq!(following.next(), "-1,2,1e+17 1,1,1.0");
    append(folder.path().join("c.jsonl"), "{\"op\":\"d\",\"before\":{\"id\":1}}\n");
    assert_eq!(following.next(), "-1,1,1.0 1,0,");
}

#[test]
fn a_schema_decodes_dates_timestamps_and_decimals() {
    let fields = r#"{"field":"id","type":"int32"},{"field":"day","type":"int32","name":"io.debezium.time.Date"},
        {"field":"ms","type":"int64","name":"io.debezium.time.Timestamp"},{"field":"us","type":"int64","name":"io.debezium.time.MicroTimestamp"},
        {"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}"#.replace('\n', "");
    let event = |id, price| {
        let payload = format!(
            r#"{{"op":"c","after":{{"id":{id},"day":19723,"ms":1500,"us":1500,"price":"{price}"}}}}"#
        );
        format!(
            r#"{{"schema":{{"fields":[{{"field":"after","fields":[{fields}]}}]}},"payload":{payload}}}"#
        ) + "\n"
    };
    let folder = Folder::of(&[("c.jsonl", event(1, "BfY=") + &event(2, "/w=="))]);
    let times = "2024-01-01,1970-01-01 00:00:01.5,1970-01-01 00:00:00.0015";
    assert_eq!(
        folder.rows("FROM read_debezium('~/c.jsonl', key => ['id'])"),
        format!("id,day,ms,us,price\n1,{times},15.26\n2,{times},-0.01\n")
    );
}

#[test]
fn an_outer_join_with_a_table_keeps_the_order_of_the_log() {
    let folder = Folder::of(&[("a.csv", "n\n1\n2\n3\n4\n")]);
    let sql = "FROM follow('~/a.csv') LEFT JOIN (VALUES (4, 'd'), (2, 'b')) t(n, name) USING (n)";
    assert_eq!(Following::start(&folder, sql).next(), "1, 2,b 3, 4,d");
}

#[test]
fn a_pattern_may_mix_compressed_files_with_growing_ones() {
    let folder = Folder::of(&[("a.csv.gz", gzip("id,v\n1,5\n")), ("b.csv", b"id,v\n2,1".to_vec())]);
    let mut following = Following::start(&folder, "SELECT id, v FROM follow('~/*')");
    assert_eq!(following.next(), "1,5");
    append(folder.path().join("b.csv"), "00\n");
    append(folder.path().join("c.csv.gz"), gzip("v;other;id\n7;x;3"));
    assert_eq!([following.next(), following.next()], ["2,100", "3,7"]);
}

#[test]
fn bzip2_and_tar_files_are_followed_whole() {
    let folder = Folder::of(&[("a.csv.bz2", bzip2(b"id,v\n1,5\n"))]);
    let mut following = Following::start(&folder, "FROM follow('~/*')");
    assert_eq!(following.next(), "1,5");
    append(folder.path().join("b.tar"), tar("b.csv", "id,v\n2,6"));
    assert_eq!(following.next(), "2,6");
}

#[test]
fn a_first_record_may_be_longer_than_the_sample() {
    let folder = Folder::of(&[("a.jsonl", format!("{{\"a\":\"{}\"}}\n", "a".repeat(4_500_000)))]);
    assert_eq!(
        Following::start(&folder, "SELECT length(a) FROM follow('~/a.jsonl')").next(),
        "4500000"
    );
}

#[test]
fn a_key_is_the_same_however_json_spells_it() {
    let log = [
        r#"{"op":"c","after":{"a":"x/é","b":1.50}}"#,
        r#"{"op":"u","after":{"a":"x\/\u00e9","b":1.5}}"#,
    ];
    let folder = Folder::of(&[("c.jsonl.gz", gzip(&log.join("\n")))]);
    let sql =
        "SELECT count(*) FROM read_debezium('~/c.jsonl.gz', key => ['a', 'b'], follow => true)";
    assert_eq!(Following::start(&folder, sql).next(), "1,1");
}

#[test]
fn a_join_with_a_static_table_loses_no_row_when_memory_is_short() {
    let folder = Folder::of(&[("a.csv", "n\n1\n2\n3\n4\n5\n6\n")]);
    let path = folder.path().join("a.csv");
    let session = Session::builder().once(true).micro_batch_rows(2).build();
    session.execute("SET spill_threshold = '1B'").unwrap();
    let sql = format!("SELECT n FROM follow('{}') JOIN range(100) ON n = range", path.display());
    assert_eq!(crate::session::csv_of(&session, &sql).unwrap(), "n\n1\n2\n3\n4\n5\n6\n");
}
