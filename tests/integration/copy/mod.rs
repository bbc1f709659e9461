//! COPY: what each format and option writes, and what a failure leaves.

mod for_spreadsheets;
#[cfg(all(unix, feature = "cli"))]
mod on_unix;

use std::fmt::Write as _;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::file::reader::{FileReader, SerializedFileReader};
use sipql::Session;
use sipql::arrow::array::{Array, DurationNanosecondArray, FixedSizeBinaryArray, RecordBatch};
use sipql::arrow::datatypes::{Field, Schema};
use sipql::arrow::ipc::reader::{FileReader as IpcFileReader, StreamReader};
use tempfile::TempDir;

use crate::session::csv_of;

/// A session and a folder of its own. In SQL, `'@/x'` is the path of `x` in that folder.
struct Desk {
    session: Session,
    folder: TempDir,
}

impl Desk {
    fn new() -> Self {
        Self { session: Session::builder().threads(3).build(), folder: TempDir::new().unwrap() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn placed(&self, sql: &str) -> String {
        sql.replace("'@/", &format!("'{}/", self.folder.path().display()))
    }

    #[track_caller]
    fn run(&self, sql: &str) {
        self.session.execute(&self.placed(sql)).unwrap_or_else(|error| panic!("{error}"));
    }

    #[track_caller]
    fn rows(&self, sql: &str) -> String {
        csv_of(&self.session, &self.placed(sql)).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    #[track_caller]
    fn assert_fails(&self, sql: &str, mention: &str) {
        let error = self.session.execute(&self.placed(sql)).expect_err(sql);
        let message = format!("{} {}", error.message(), error.hint().unwrap_or_default());
        assert!(message.contains(mention), "{sql}: {message}");
    }

    #[track_caller]
    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The text that `query` gives in a file called `name`.
    #[track_caller]
    fn written(&self, query: &str, name: &str, options: &str) -> String {
        self.run(&format!("COPY ({query}) TO '@/{name}' {options}"));
        self.text(name)
    }

    /// Every file and empty folder, hidden ones too.
    fn files(&self) -> Vec<String> {
        fn leaves(path: &Path) -> Vec<PathBuf> {
            let entries = fs::read_dir(path).into_iter().flatten();
            let below: Vec<_> = entries.flat_map(|entry| leaves(&entry.unwrap().path())).collect();
            if below.is_empty() { vec![path.to_owned()] } else { below }
        }
        let name = |path: &PathBuf| path.strip_prefix(&self.folder).unwrap().display().to_string();
        let mut names: Vec<_> = leaves(self.folder.path()).iter().map(name).collect();
        names.retain(|name| !name.is_empty());
        names.sort();
        names
    }
}

const PEOPLE: &str = r#"FROM (VALUES (1, 'a"b\c'), (2, ''), (3, 'NA'), (4, NULL)) t(id, name)"#;

/// Fails at its last row, long after the first are written.
const FAILS_LATE: &str = "SELECT range % 2 AS k, (CASE range WHEN 99999 THEN 'x' ELSE '1' END)::INT AS n FROM range(100000)";

#[test]
fn the_extension_or_an_option_chooses_the_format() {
    let (desk, query) = (Desk::new(), "FROM (VALUES (1, 'a,b'), (2, NULL)) t(n, s)");
    let lines = "{\"n\":1,\"s\":\"a,b\"}\n{\"n\":2,\"s\":null}\n";
    let array = "[{\"n\":1,\"s\":\"a,b\"},\n{\"n\":2,\"s\":null}]\n";
    for (name, options, expected) in [
        ("x.csv", "", "n,s\n1,\"a,b\"\n2,\n"),
        ("x.txt", "", "n,s\n1,\"a,b\"\n2,\n"),
        ("x.TSV", "", "n\ts\n1\ta,b\n2\t\n"),
        ("x.json", "", array),
        ("x.json", "(ARRAY false)", lines),
        ("x.ndjson", "", lines),
        ("x.jsonl", "(FORMAT json)", lines),
        ("x.csv", "WITH (FORMAT 'JSON')", array),
        ("x.txt", "WITH DELIMITER AS '|' CSV HEADER", "n|s\n1|a,b\n2|\n"),
    ] {
        assert_eq!(desk.written(query, name, options), expected, "{name} {options}");
    }
    desk.run(&format!("CREATE TABLE t AS {query}; COPY t (s, n) TO '@/t.csv'"));
    assert_eq!(desk.text("t.csv"), "s,n\n\"a,b\",1\n,2\n");
    assert_eq!(desk.written("SELECT 1 a, 2 a WHERE false", "x.csv", ""), "a,a_1\n");
    assert_eq!(desk.written("VALUES (1, 2)", "x.csv", "(HEADER = false)"), "1,2\n");
    assert_eq!(desk.written("SELECT 1 WHERE false", "x.json", ""), "[]\n");
}

#[test]
fn csv_options_shape_the_fields() {
    let desk = Desk::new();
    for (options, expected) in [
        (r"ESCAPE '\'", r#"id,name/1,"a\"b\\c"/2,""/3,NA/4,/"#),
        ("NULL 'NA', HEADER false", r#"1,"a""b\c"/2,""/3,"NA"/4,NA/"#),
        ("NULLSTR '3', HEADER 0", r#"1,"a""b\c"/2,""/"3",NA/4,3/"#),
        ("FORCE_QUOTE *", r#""id","name"/"1","a""b\c"/"2",""/"3","NA"/"4",/"#),
        ("FORCE_QUOTE (ID), SEP '||'", r#"id||name/"1"||"a""b\c"/"2"||""/"3"||NA/"4"||/"#),
        ("QUOTE '''', DELIM ';'", r#"id;name/1;a"b\c/2;''/3;NA/4;/"#),
        ("QUOTE ''", r#"id,name/1,a"b\c/2,/3,NA/4,/"#),
    ] {
        let text = desk.written(PEOPLE, "x.csv", &format!("({options})"));
        assert_eq!(text.replace('\n', "/"), expected, "{options}");
    }
    assert_eq!(desk.written("SELECT 1.5 a, 2 b", "x.csv", "(SEP '.')"), "a.b\n\"1.5\".2\n");
    let times = "SELECT DATE '2024-03-01' d, TIMESTAMP '2024-03-01 14:30' t, NULL::DATE n";
    let formats = "(DATEFORMAT '%b %-d, %Y', TIMESTAMPFORMAT '%H.%M')";
    assert_eq!(desk.written(times, "x.csv", formats), "d,t,n\n\"Mar 1, 2024\",14.30,\n");
    let object = "{\"d\":\"Mar 1, 2024\",\"t\":\"14.30\",\"n\":null}\n";
    assert_eq!(desk.written(times, "x.jsonl", formats), object);
}

#[test]
fn formulas_are_escaped_in_text_only_and_on_request() {
    let desk = Desk::new();
    let query = r#"SELECT '=1,2' "=a", '+x' b, '-1' c, '@y' d, -1 e, 'a=b' f"#;
    let escaped = "'=a,b,c,d,e,f\n\"'=1,2\",'+x,'-1,'@y,-1,a=b\n";
    assert_eq!(desk.written(query, "x.csv", "(ESCAPE_FORMULAS)"), escaped);
    assert_eq!(desk.written(query, "x.csv", ""), escaped.replace('\'', ""));
}

#[test]
fn mistakes_are_refused_and_write_nothing() {
    let desk = Desk::new();
    for (rest, mention) in [
        ("'@/x.csv' (HEADR)", "did you mean `header`"),
        ("'@/x' (FORMAT parqet)", "did you mean `parquet`"),
        ("'@/x.parquet' (HEADER)", "does not apply to parquet"),
        ("'@/x.csv' (COMPRESSION snappy)", "one of auto"),
        ("'@/x.csv' (HEADER, HEADER)", "twice"),
        ("'@/x.csv' (SEP ';', DELIM ';')", "one option"),
        ("'@/x.csv' (SEP '')", "one or more characters"),
        ("'@/x.csv' (SEP '\"')", "must differ"),
        ("'@/x.csv' (QUOTE 'é')", "one ASCII character"),
        ("'@/x.csv' (NULL 'a,b')", "cannot hold the delimiter"),
        ("'@/x.csv' (DATEFORMAT '%Q')", "unknown specifier"),
        ("'@/x.csv' (FORCE_QUOTE (nam))", "did you mean `name`"),
        ("'@/x.parquet' (ROW_GROUP_SIZE 0)", "whole number"),
        ("'@/x' (PARTITION_BY (id, name))", "leaves no column"),
        ("'@/x.ods'", "not supported"),
        ("'@/x.parquet.gz'", "COMPRESSION"),
        ("'@/no/x.csv'", "there is no folder"),
        ("'@/'", "a folder"),
        ("5", "must be text"),
        ("", "then a path"),
    ] {
        desk.assert_fails(&format!("COPY ({PEOPLE}) TO {rest}"), mention);
    }
    desk.assert_fails("COPY (SELECT INTERVAL 1 MICROSECOND) TO '@/x.parquet'", "cannot hold");
    desk.session.sql(&desk.placed("COPY (SELECT 1) TO '@/x.csv'")).unwrap().check().unwrap();
    assert_eq!(desk.files(), [""; 0]);
}

#[test]
fn compressed_text_is_the_plain_text() {
    let desk = Desk::new();
    for (rows, format) in [(300_000, "json"), (10, "csv"), (0, "json"), (0, "jsonl")] {
        let query = format!("FROM range({rows})");
        let plain = desk.written(&query, &format!("x.{format}"), "");
        desk.run(&format!("COPY ({query}) TO '@/x.{format}.gz'"));
        desk.run(&format!("COPY ({query}) TO '@/z' (FORMAT {format}, COMPRESSION zstd)"));
        let (gzip, mut text) =
            (fs::read(desk.path(&format!("x.{format}.gz"))).unwrap(), String::new());
        flate2::read::MultiGzDecoder::new(&*gzip).read_to_string(&mut text).unwrap();
        assert!(!gzip.is_empty() && text == plain, "{rows} rows of {format}");
        let text = zstd::decode_all(&*fs::read(desk.path("z")).unwrap()).unwrap();
        assert!(text == plain.as_bytes(), "{rows} rows of {format}");
    }
}

#[test]
fn arrow_and_parquet_suit_their_own_libraries() {
    let desk = Desk::new();
    desk.run(
        "CREATE VIEW v AS FROM range(70000);
         COPY v TO '@/x.arrow' (COMPRESSION lz4); COPY v TO '@/x.arrows';
         COPY v TO '@/x.parquet' (ROW_GROUP_SIZE 30000, COMPRESSION zstd)",
    );
    let open = |name| fs::File::open(desk.path(name)).unwrap();
    let file = IpcFileReader::try_new(open("x.arrow"), None).unwrap().map(Result::unwrap);
    let stream = StreamReader::try_new(open("x.arrows"), None).unwrap().map(Result::unwrap);
    let batches: Vec<_> = file.collect();
    assert_eq!(Vec::from_iter(batches.iter().map(|batch| batch.num_rows())), [65_536, 4_464]);
    assert!(stream.eq(batches));
    let parquet = SerializedFileReader::new(open("x.parquet")).unwrap();
    let groups = parquet.metadata().row_groups();
    assert_eq!(
        Vec::from_iter(groups.iter().map(|group| group.num_rows())),
        [30_000, 30_000, 10_000]
    );
    assert!(groups[0].column(0).compression().to_string().starts_with("ZSTD"));
}

/// Makes the table `t`, of awkward values in a random order.
fn random_table(desk: &Desk, seed: u64) {
    const BITS: &[&str] = &[
        "a",
        "Ω",
        "🦀",
        ",",
        ";",
        "\t",
        "\"",
        "''",
        "\\",
        "\n",
        "\r\n",
        " ",
        "NULL",
        "=",
        "a longer run of text",
    ];
    let mut random = fastrand::Rng::with_seed(seed);
    let mut sql = format!(
        "SET batch_rows = {}; CREATE OR REPLACE TABLE t
         (id BIGINT, s VARCHAR, x DOUBLE, b BOOLEAN, d DATE, ts TIMESTAMP);
         INSERT INTO t VALUES (0, 'text', 0.5, true, '2024-02-29', '2024-02-29 01:02:03')",
        random.usize(1..100)
    );
    for _ in 0..random.usize(..200) {
        let text: String =
            (0..random.usize(..5)).map(|_| BITS[random.usize(..BITS.len())]).collect();
        let cells = [
            format!("'{}'", random.i64(..)),
            format!("'{text}'"),
            format!("'{:e}'", (random.f64() - 0.5) * 10_f64.powi(random.i32(-20..20))),
            random.bool().to_string(),
            format!("DATE '1970-01-01' + {}", random.i32(-90_000..90_000)),
            format!("make_timestamp({})", random.i64(-1 << 52..1 << 52)),
        ];
        let cells = cells.map(|cell| if random.u8(..8) == 0 { "NULL".to_owned() } else { cell });
        write!(sql, ", ({})", cells.join(", ")).unwrap();
    }
    desk.run(&sql);
}

#[test]
fn random_rows_come_back_from_every_format() {
    let desk = Desk::new();
    for seed in 0..8 {
        random_table(&desk, seed);
        let expected = desk.rows("FROM t");
        for name in [
            "x.csv",
            "x.tsv",
            "x.csv.gz",
            "x.json",
            "x.jsonl.zst",
            "x.arrow",
            "x.arrows",
            "x.parquet",
        ] {
            desk.run(&format!("COPY t TO '@/{name}'"));
            assert_eq!(desk.rows(&format!("FROM '@/{name}'")), expected, "seed {seed}, {name}");
        }
    }
}

#[test]
fn every_type_comes_back_from_arrow_and_parquet() {
    let desk = Desk::new();
    desk.run(
        r"CREATE TABLE t AS SELECT i::TINYINT a, i::UBIGINT b, i::FLOAT c, (i / 4)::DECIMAL(30, 2) d,
            '\xFF'::BLOB e, TIME '01:02:03' f, TIMESTAMPTZ '2024-03-01 12:00:00+02' g, '[1]'::JSON h,
            INTERVAL '1 month 2 days 3.5 seconds' j, [[i, NULL], NULL, []] k, map(['x'], [i]) l,
            CASE i WHEN 1 THEN {'every': [INTERVAL 1 DAY, NULL]} END m
          FROM range(5) r(i)",
    );
    let types = |table: &str| desk.rows(&format!("SELECT column_type FROM (DESCRIBE {table})"));
    for (name, options) in [("x.arrow", "COMPRESSION zstd"), ("x.parquet", "ROW_GROUP_SIZE 2")] {
        desk.run(&format!("COPY t TO '@/{name}' ({options})"));
        assert_eq!(desk.rows(&format!("FROM '@/{name}'")), desk.rows("FROM t"), "{name}");
        assert_eq!(types(&format!("'@/{name}'")), types("t"), "{name}");
    }
}

#[test]
fn types_from_other_files_come_back_from_parquet() {
    let desk = Desk::new();
    let uuids = FixedSizeBinaryArray::try_from_iter([[7; 16]].into_iter()).unwrap();
    let uuid = Field::new("u", uuids.data_type().clone(), true)
        .with_metadata([("ARROW:extension:name", "arrow.uuid")]);
    let spans = DurationNanosecondArray::from(vec![-1_000_000_001]);
    let span = Field::new("d", spans.data_type().clone(), true);
    let schema = Arc::new(Schema::new(vec![uuid, span]));
    let batch = RecordBatch::try_new(schema.clone(), vec![Arc::new(uuids), Arc::new(spans)]);
    desk.session.register_batches("t", schema, batch).unwrap();
    for columns in ["u", "*, [d] l, map(['k'], [u]) m, INTERVAL 1 DAY i"] {
        let query = format!("SELECT {columns} FROM t");
        desk.run(&format!("COPY ({query}) TO '@/x.parquet'"));
        assert_eq!(desk.rows("FROM '@/x.parquet'"), desk.rows(&query));
    }
}

#[test]
fn intervals_keep_their_months_and_their_nanoseconds() {
    let desk = Desk::new();
    let spans = ["-00:00:00.000000001", "00:00:00", "30 days", "1 month 00:00:00.000001001"];
    let rows = format!("SELECT unnest({spans:?})::CALENDAR_INTERVAL_NS AS i").replace('"', "'");
    desk.run(&format!("COPY ({rows} ORDER BY i DESC) TO '@/x.arrow'"));
    assert_eq!(desk.rows("FROM '@/x.arrow' ORDER BY i"), format!("i\n{}\n", spans.join("\n")));
    assert_eq!(desk.rows("FROM '@/x.arrow' WHERE i = INTERVAL 1 MONTH"), "i\n30 days\n");
    let sum = desk.rows("SELECT DATE '2024-01-31' + max(i) AS d FROM '@/x.arrow'");
    assert_eq!(sum, "d\n2024-02-29 00:00:00.000001\n");
}

#[test]
fn copy_from_matches_json_keys_by_name() {
    let desk = Desk::new();
    fs::write(desk.path("in.jsonl"), r#"{"b": 2, "other": 3, "a": 1}"#).unwrap();
    desk.run("CREATE TABLE t (a INT, b INT); COPY t FROM '@/in.jsonl'");
    assert_eq!(desk.rows("FROM t"), "a,b\n1,2\n");
}

#[test]
fn copy_from_reads_json_as_the_types_of_the_table() {
    let desk = Desk::new();
    let records = r#"{"p": {"a": 1}, "T": "2024-01-01T09:00:00+02:00", "x": 123456789.123456789}
        {"p": {"b": 2}, "x": 0.2850000005}"#;
    fs::write(desk.path("in.jsonl"), records).unwrap();
    desk.run("CREATE TABLE t (p JSON, t VARCHAR, x DECIMAL(18, 9)); COPY t FROM '@/in.jsonl'");
    assert_eq!(
        desk.rows("SELECT len(json_keys(p)) AS n, t, x FROM t"),
        "n,t,x\n1,2024-01-01T09:00:00+02:00,123456789.123456789\n1,,0.285000001\n"
    );
}

#[test]
fn copy_from_passes_over_generated_columns() {
    let desk = Desk::new();
    fs::write(desk.path("in.csv"), "id,name\n4,fig\n").unwrap();
    desk.run("CREATE TABLE t (id INT, twice AS (id * 2), name TEXT); COPY t FROM '@/in.csv'");
    assert_eq!(desk.rows("FROM t"), "id,twice,name\n4,8,fig\n");
}

#[test]
fn copy_from_reads_fields_as_the_types_of_the_table() {
    let desk = Desk::new();
    fs::write(desk.path("in.csv"), "1.50;12345678901234567.89\n2.0;?\n").unwrap();
    desk.run(
        "CREATE TABLE t (n INT DEFAULT 7, code VARCHAR, price DECIMAL(20, 2));
         COPY t (code, price) FROM '@/in.csv' (FORMAT csv, DELIMITER ';', HEADER false, NULL '?');
         COPY t TO '@/t.arrow'; COPY t FROM '@/t.arrow'",
    );
    let rows = "7,1.50,12345678901234567.89\n7,2.0,\n";
    assert_eq!(desk.rows("FROM t"), format!("n,code,price\n{rows}{rows}"));
}

#[test]
fn a_failure_leaves_the_old_file_and_nothing_else() {
    let desk = Desk::new();
    for name in ["x.csv", "x.json.gz", "x.arrow", "x.parquet"] {
        fs::write(desk.path(name), "old").unwrap();
        desk.assert_fails(&format!("COPY ({FAILS_LATE}) TO '@/{name}'"), "'x'");
        assert_eq!((desk.text(name), desk.files()), ("old".to_owned(), vec![name.to_owned()]));
        fs::remove_file(desk.path(name)).unwrap();
    }
    desk.assert_fails(&format!("COPY ({FAILS_LATE}) TO '@/out' (PARTITION_BY k)"), "'x'");
    assert_eq!(desk.files(), [""; 0]);
}

#[test]
fn a_cancel_leaves_the_old_file() {
    let desk = Desk::new();
    fs::write(desk.path("x.parquet"), "old").unwrap();
    let sql = desk.placed("COPY (FROM range(1000000000000000)) TO '@/x.parquet'");
    let mut batches = desk.session.sql(&sql).unwrap().run();
    let cancel = batches.cancel_handle();
    let copying = std::thread::spawn(move || batches.next());
    std::thread::sleep(std::time::Duration::from_millis(100));
    cancel.cancel();
    assert_eq!(copying.join().unwrap().unwrap().unwrap_err().kind(), sipql::ErrorKind::Cancelled);
    assert_eq!((desk.text("x.parquet"), desk.files().len()), ("old".to_owned(), 1));
}

/// Numbers with one word among them, where no sample finds it.
fn with_a_late_word() -> String {
    let line = |id| format!("{id},{}\n", if id == 58_000 { "word" } else { "1.50" });
    std::iter::once("id,x\n".to_owned()).chain((0..100_000).map(line)).collect()
}

#[test]
fn a_query_may_replace_its_input_and_start_over_on_the_way() {
    let (desk, text) = (Desk::new(), with_a_late_word());
    fs::write(desk.path("x.csv"), &text).unwrap();
    assert!(desk.written("FROM '@/x.csv'", "x.csv", "(SEP ';')") == text.replace(',', ";"));
    assert_eq!(desk.files(), ["x.csv"]);
}

#[test]
fn partition_values_stay_in_their_folders() {
    let desk = Desk::new();
    desk.run(
        r#"COPY (SELECT unnest(['../x', 'a/b\ é', NULL, '', '..', '__HIVE_DEFAULT_PARTITION__']) "k/", 1 n)
           TO '@/out' (PARTITION_BY "k/")"#,
    );
    let values = [
        "%5F_HIVE_DEFAULT_PARTITION__",
        "..%2Fx",
        "..",
        "",
        "__HIVE_DEFAULT_PARTITION__",
        "a%2Fb%5C%20%C3%A9",
    ];
    assert_eq!(desk.files(), values.map(|value| format!("out/k%2F={value}/data_0.csv")));
    assert_eq!(desk.text("out/k%2F=../data_0.csv"), "n\n1\n");
    desk.run("COPY (SELECT unnest(['a/b', 'NULL', NULL]) k, 1 n) TO '@/back' (PARTITION_BY k)");
    assert_eq!(desk.rows("SELECT k FROM '@/back' ORDER BY k"), "k\nNULL\na/b\n\n");
    let too_long = "COPY (SELECT repeat('x', 300) k, 1) TO '@/long' (PARTITION_BY k)";
    desk.assert_fails(too_long, "the partition 'k=xxx");
}

#[test]
fn partitions_keep_their_rows_in_order_over_many_rounds() {
    let session = Session::builder().threads(2).memory_limit(1_000_000).build();
    let desk = Desk { session, ..Desk::new() };
    desk.run("CREATE VIEW v AS SELECT range % 2 a, range % 3 b, range n FROM range(60000)");
    for format in ["csv", "json", "arrow", "parquet"] {
        desk.run(&format!("COPY v TO '@/{format}' (FORMAT {format}, PARTITION_BY (b, a))"));
        let rows = desk.rows(&format!("SELECT n FROM '@/{format}/b=2/a=1/data_0.{format}'"));
        assert!(rows == desk.rows("SELECT n FROM v WHERE b = 2 AND a = 1"), "{format}");
    }
    assert_eq!(desk.files().len(), 24);
}

#[test]
fn a_folder_with_content_is_changed_only_on_request() {
    let desk = Desk::new();
    let copy =
        |k, options| format!("COPY (SELECT {k} k, 0 n) TO '@/out/' (PARTITION_BY k{options})");
    fs::create_dir(desk.path("out")).unwrap();
    desk.run(&copy(1, ""));
    desk.assert_fails(&copy(2, ""), "OVERWRITE");
    desk.assert_fails(
        &format!("COPY ({FAILS_LATE}) TO '@/out' (PARTITION_BY k, OVERWRITE)"),
        "'x'",
    );
    desk.run(&copy(2, ", OVERWRITE_OR_IGNORE, COMPRESSION gzip"));
    assert_eq!(desk.files(), ["out/k=1/data_0.csv", "out/k=2/data_0.csv.gz"]);
    desk.run(&copy(3, ", OVERWRITE, WRITE_PARTITION_COLUMNS"));
    assert_eq!(desk.files(), ["out/k=3/data_0.csv"]);
    assert_eq!(desk.text("out/k=3/data_0.csv"), "k,n\n3,0\n");
}

#[test]
fn a_partition_key_never_hides_its_folder() {
    let desk = Desk::new();
    desk.run(r#"COPY (SELECT 1 n, 2 ".k") TO '@/out' (PARTITION_BY ".k")"#);
    assert_eq!(desk.rows("FROM '@/out'"), "n,.k\n1,2\n");
}

#[test]
fn a_merge_that_cannot_be_finished_is_taken_back() {
    let desk = Desk::new();
    desk.run("COPY (SELECT 1 k, 'old' s) TO '@/out' (PARTITION_BY k)");
    fs::create_dir_all(desk.path("out/k=9/data_0.csv")).unwrap();
    let before = desk.files();
    let sql = "COPY (SELECT range k, 'new' s FROM range(10)) TO '@/out' (PARTITION_BY k, OVERWRITE_OR_IGNORE)";
    desk.assert_fails(sql, "k=9/data_0.csv");
    assert_eq!((desk.files(), desk.text("out/k=1/data_0.csv")), (before, "s\nold\n".to_owned()));
}

#[test]
fn the_extension_must_be_one_of_ours_or_of_plain_text() {
    let desk = Desk::new();
    for name in ["report.db", "a.csv.sqlite", "a.html.gz", "a.2024"] {
        desk.assert_fails(&format!("COPY (SELECT 1 a) TO '@/{name}'"), "FORMAT csv");
        assert!(!desk.path(name).exists());
    }
    for target in ["a.txt'", "a'", "report.db' (FORMAT csv)"] {
        desk.run(&format!("COPY (SELECT 1 a) TO '@/{target}"));
        assert_eq!(desk.text(target.split('\'').next().unwrap()), "a\n1\n");
    }
    desk.run("COPY (SELECT 1 k, 2 v) TO '@/v1.2' (PARTITION_BY k)");
    desk.run("COPY (SELECT 1 n, '*a*' s) TO '@/a.md'");
    assert_eq!(desk.text("a.md"), "| n | s |\n| ---: | --- |\n| 1 | \\*a\\* |\n");
}

#[test]
fn overwrite_removes_only_partitions_of_data_files() {
    let desk = Desk::new();
    let copy = "COPY (SELECT 1 k, 2 v) TO '@/out' (PARTITION_BY k, OVERWRITE)";
    desk.run(copy);
    let lookalikes = ["part-numbers.csv", "k=1/README.md", "k=1/config.json"];
    let others = ["notes.docx", "sales.csv", "k=1/thesis.tex", "photos/a.csv", ".git/HEAD"];
    for name in others.into_iter().chain(lookalikes) {
        let path = desk.path("out").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, "precious").unwrap();
        desk.assert_fails(copy, name.trim_end_matches("/a.csv").trim_end_matches("/HEAD"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "precious");
        fs::remove_file(&path).unwrap();
        _ = fs::remove_dir(path.parent().unwrap());
    }
    fs::write(desk.path("out/_SUCCESS"), "").unwrap();
    fs::write(desk.path("out/k=1/old.parquet"), "").unwrap();
    desk.run(copy);
    assert_eq!(desk.rows("FROM '@/out'"), "v,k\n2,1\n");
}

#[test]
fn the_draft_of_a_killed_copy_is_removed_by_the_next_and_one_in_use_is_not() {
    let desk = Desk::new();
    let [left, in_use] = [".sipql-left.tmp", ".sipql-busy.tmp"].map(|name| desk.path(name));
    fs::write(&left, "a\n1").unwrap();
    let held = fs::File::create(&in_use).unwrap();
    held.lock_shared().unwrap();
    desk.run("COPY (SELECT 1 a) TO '@/a.csv'");
    assert!(!left.exists() && in_use.exists());
}
