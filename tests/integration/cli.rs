//! The real binary in a pipeline: flags, formats, scripts and exit statuses.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

const TRIPS: &str = "city,fare\nOslo,12\nLima,7\nOslo,\n";

/// Queries that outlast any test: one prints nothing, and the other never stops printing.
pub const ENDLESS_QUERY: &str = "SELECT max(range % 7) FROM range(1000000000000000);";
const ENDLESS_RESULT: &str = "FROM range(1000000000000000)";

/// A folder to run in, which holds `trips.csv` and takes the REPL's history.
pub struct Folder(pub TempDir);

struct Outcome {
    status: i32,
    stdout: Vec<u8>,
    stderr: String,
}

impl Outcome {
    fn text(&self) -> &str {
        str::from_utf8(&self.stdout).unwrap()
    }
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap()).with("trips.csv", TRIPS)
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.0.path().join(name), content).unwrap();
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sipql"));
        command.args(arguments).current_dir(&self.0).env("XDG_STATE_HOME", self.0.path());
        // The start-up file of whoever runs the tests must have no say.
        command.env("HOME", self.0.path());
        command
    }

    fn start(&self, arguments: &[&str]) -> Child {
        let mut command = self.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn feed(&self, arguments: &[&str], input: &[u8]) -> Outcome {
        let mut child = self.start(arguments);
        child.stdin.take().unwrap().write_all(input).unwrap();
        outcome(child)
    }

    fn run(&self, arguments: &[&str]) -> Outcome {
        self.feed(arguments, b"")
    }

    /// The output of a run that must succeed quietly.
    #[track_caller]
    fn output(&self, arguments: &[&str]) -> String {
        let outcome = self.run(arguments);
        assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
        outcome.text().to_owned()
    }
}

fn outcome(child: Child) -> Outcome {
    let output = child.wait_with_output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    Outcome { status: output.status.code().unwrap(), stdout: output.stdout, stderr }
}

/// Starts a query with no end, and waits until it is printing.
fn start_printing(folder: &Folder, format: &str) -> (Child, impl BufRead + use<>) {
    let mut child = folder.start(&["-c", ENDLESS_RESULT, "-c", "FROM missing", "--format", format]);
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    assert!(!stdout.fill_buf().unwrap().is_empty());
    (child, stdout)
}

#[test]
fn one_flag_gives_the_encoding_of_every_file() {
    let folder = Folder::new().with("towns.csv", b"town\nWroc\xb3aw\n");
    for table in ["'towns.csv'", "follow('towns.csv')"] {
        let sql = format!("FROM {table}");
        let rows = folder.output(&["--once", "--encoding", "windows-1250", "-c", &sql]);
        assert_eq!(rows, "town\nWrocław\n");
    }
    assert_eq!(folder.run(&["--encoding", "morse", "-c", "SELECT 1"]).status, 2);
}

#[test]
fn notes_are_shown_when_a_statement_fails() {
    let folder = Folder::new().with("report.csv", format!("Trips in May\n\n{TRIPS}"));
    for sql in ["SELECT trips FROM 'report.csv'", "SELECT city::INT FROM 'report.csv'"] {
        let Outcome { status, stderr, .. } = folder.run(&["-c", sql]);
        assert!(status == 1 && stderr.contains("note: report.csv: skipped 2 lines"), "{stderr}");
    }
}

#[test]
fn files_become_tables() {
    let sql = "SELECT sum(trips.fare) AS total FROM trips JOIN t USING (fare)";
    let limits = ["--threads", "1", "--memory-limit", "512MB", "--temp-dir", "."];
    let arguments = [&["trips.csv", "-t", "t=trips.csv", "-c", sql], &limits[..]].concat();
    assert_eq!(Folder::new().output(&arguments), "total\n19\n");
}

#[test]
fn scripts_run_in_the_order_given_and_share_a_session() {
    let folder = Folder::new().with("a.sql", "INSERT INTO t VALUES (1)").with("b", "FROM t;");
    let arguments = ["-c", "CREATE TABLE t (n INT)", "-f", "b", "a.sql", "-c", "FROM t"];
    assert_eq!(folder.output(&arguments), "n\nn\n1\n");
}

#[test]
fn a_parameter_is_a_value_and_never_sql() {
    let output = Folder::new().output(&["-p", "v='; FROM t --=", "-c", "SELECT $v AS v"]);
    assert_eq!(output, "v\n'; FROM t --=\n");
}

#[test]
fn each_format_prints_the_result() {
    let table = "\
┌─────────┬─────────┐
│       n │ t       │
│ INTEGER │ VARCHAR │
├─────────┼─────────┤
│       1 │ NULL    │
│    NULL │ 'NULL'  │
│       3 │ a,\\tb   │
└─────────┴─────────┘
";
    let json = [r#"{"n":1,"t":null}"#, r#"{"n":null,"t":"NULL"}"#, r#"{"n":3,"t":"a,\tb"}"#];
    let markdown =
        "| n | t |\n| ---: | --- |\n| 1 | *NULL* |\n| *NULL* | NULL |\n| 3 | a,\\\\tb |\n";
    let sql = "FROM (VALUES (1, NULL), (NULL, 'NULL'), (3, 'a,\tb')) v(n, t)";
    for (format, expected) in [
        ("table", table),
        ("csv", "n,t\n1,\n,NULL\n3,\"a,\tb\"\n"),
        ("tsv", "n\tt\n1\t\n\tNULL\n3\t\"a,\tb\"\n"),
        ("json", &format!("[{}]\n", json.join(",\n"))),
        ("jsonl", &(json.join("\n") + "\n")),
        ("markdown", markdown),
        (
            "record",
            "── row 1 ──\nn │ 1\nt │ NULL\n── row 2 ──\nn │ NULL\nt │ 'NULL'\n── row 3 ──\nn │ 3\nt │ a,\\tb\n",
        ),
    ] {
        assert_eq!(Folder::new().output(&["-c", sql, "--format", format]), expected);
    }
}

#[test]
fn arrow_output_reads_back_from_a_file_and_from_a_pipe() {
    let stream = Folder::new().run(&["-c", "FROM 'trips.csv'", "--format", "arrow"]).stdout;
    let folder = Folder::new().with("copy.arrow", &stream);
    assert_eq!(folder.output(&["copy.arrow", "-c", "FROM copy"]), TRIPS);
    assert_eq!(folder.feed(&["-c", "FROM stdin"], &stream).text(), TRIPS);
}

#[test]
fn a_piped_table_is_complete() {
    let sql =
        "SELECT range AS n, repeat('x', CASE range WHEN 0 THEN 300 ELSE 1 END) FROM range(30000)";
    let table = Folder::new().output(&["-c", sql, "--format", "table"]);
    assert_eq!(table.lines().count(), 30_000 + 5);
    assert!(table.contains(&"x".repeat(300)) && table.contains(" 29999 │"));
    let width = |line: &str| line.chars().count();
    assert_eq!(table.lines().map(width).min(), table.lines().map(width).max());
}

#[test]
fn a_piped_table_keeps_all_of_a_huge_cell() {
    let sql = "SELECT repeat('語', 70000) AS t";
    let table = Folder::new().output(&["-c", sql, "--format", "table"]);
    assert_eq!(table.matches('語').count(), 70_000);
}

#[test]
fn explain_has_no_frame_in_the_table_format() {
    let plan = Folder::new().output(&["-c", "EXPLAIN FROM 'trips.csv'", "--format", "table"]);
    assert!(plan.contains("trips.csv") && !plan.contains('┌'), "{plan}");
}

#[test]
fn standard_input_is_the_script_unless_another_is_given() {
    let folder = Folder::new();
    assert_eq!(folder.feed(&[], b"SELECT ';' AS a; -- ;\nSELECT 2 AS b").text(), "a\n;\nb\n2\n");
    assert_eq!(folder.feed(&["-c", "FROM stdin"], TRIPS.as_bytes()).text(), TRIPS);
}

#[test]
fn the_first_failure_stops_a_script_and_is_placed_in_it() {
    let script =
        "\u{feff}#!/usr/bin/env sipql\r\nSELECT 1 AS a;\r\nSELECT citty FROM trips;\r\nSELECT 2;";
    let outcome =
        Folder::new().with("s.sql", script).run(&["trips.csv", "s.sql", "-c", "SELECT 3"]);
    assert_eq!((outcome.status, outcome.text()), (1, "a\n1\n"));
    assert!(outcome.stderr.starts_with("error: s.sql:3:8: "), "{}", outcome.stderr);
    assert!(outcome.stderr.contains("^^^^^") && outcome.stderr.contains("`city`"));
}

#[test]
fn keep_going_runs_past_errors_and_still_fails() {
    let script = b"SELEC 1;\nSELECT 'x'::INT;\nSELECT 3 AS c;";
    let outcome = Folder::new().feed(&["--keep-going"], script);
    assert_eq!((outcome.status, outcome.text()), (1, "c\n3\n"));
    for place in ["error: <stdin>:1:", "error: <stdin>:2:"] {
        assert!(outcome.stderr.contains(place), "{}", outcome.stderr);
    }
}

#[test]
fn check_follows_the_tables_of_a_script_and_runs_nothing() {
    let (folder, create) = (Folder::new(), "CREATE TABLE t AS FROM 'trips.csv'");
    let valid = ["--check", "-c", create, "-c", "SELECT fare FROM t", "-c", ENDLESS_QUERY];
    assert_eq!(folder.output(&valid), "");
    assert_eq!(folder.run(&["--check", "-c", create, "-c", "SELECT tip FROM t"]).status, 1);
}

#[test]
fn check_follows_the_files_that_a_script_would_write() {
    let script = "SET VARIABLE source = 'trips' || '.csv';
        COPY (SELECT fare AS paid FROM read_csv(getvariable('source'))) TO 'out.parquet';
        .output report.csv
        SELECT sum(paid) FROM './out.parquet';";
    let folder = Folder::new();
    assert_eq!(folder.output(&["--check", "-c", script]), "");
    assert_eq!(
        folder.run(&["--check", "-c", script, "-c", "SELECT fare FROM 'out.parquet'"]).status,
        1
    );
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
}

#[test]
fn a_parameter_takes_its_type_from_its_use() {
    let sql = "SELECT $n + 1 AS a, $n || '!' AS b, $day > DATE '2024-01-01' AS c, fare
               FROM $file WHERE fare > $n LIMIT $most";
    let values = ["-pn=08", "-pday=2024-02-01", "-pfile=trips.csv", "-pmost=1"];
    let output = Folder::new().output(&[&["-c", sql], &values[..]].concat());
    assert_eq!(output, "a,b,c,fare\n9,08!,true,12\n");
}

#[test]
fn a_parameter_that_spells_a_number_is_neither_rounded_nor_ordered_as_text() {
    let sql = "SELECT count(*) FILTER (range > $x) AS a, count(*) FILTER (range IN ($x, 7)) AS b,
               $nine < $ten AS c, greatest($nine, $ten) AS d, concat($nine, $ten) AS e FROM range(4)";
    let output = Folder::new().output(&["-px=1.5", "-pnine=9", "-pten=10", "-c", sql]);
    assert_eq!(output, "a,b,c,d,e\n2,0,true,10,910\n");
}

#[test]
fn a_missing_parameter_is_found_in_a_script_that_is_read() {
    let folder = Folder::new().with("inner.sql", "SELECT $n");
    let outcome = folder.run(&["-c", "COPY (SELECT 1) TO 'out.csv';\n.read inner.sql"]);
    assert!(outcome.stderr.starts_with("error: inner.sql:1:8"), "{}", outcome.stderr);
    assert!(!folder.0.path().join("out.csv").exists());
}

#[test]
fn check_follows_patterns_and_partitions_and_sees_a_wrong_mode() {
    let script = "COPY (FROM 'trips.csv') TO 'parts' (FORMAT parquet, PARTITION_BY (city));
        COPY (SELECT 1 AS n) TO 'a1.csv';
        SELECT fare FROM 'parts/*/*.parquet'; SELECT n FROM 'a*.csv';";
    let folder = Folder::new();
    assert_eq!(folder.output(&["--check", "-c", script]), "");
    assert_eq!(folder.run(&["--check", "-c", ".mode nonsense"]).status, 1);
}

#[test]
fn output_refuses_a_file_whose_name_promises_another_format() {
    let folder = Folder::new();
    let outcome = folder.run(&["-c", ".output out.parquet\nSELECT 1"]);
    assert!(outcome.stderr.contains("hint: COPY"), "{}", outcome.stderr);
    assert!(!folder.0.path().join("out.parquet").exists());
    assert_eq!(folder.run(&["-c", ".output report.db\nSELECT 1"]).status, 1);
}

#[test]
fn a_missing_parameter_stops_a_script_before_it_starts() {
    let folder = Folder::new().with("s.sql", "SELECT '$a';\nSELECT 1; -- $b\nSELECT $c;");
    let outcome = folder.run(&["--keep-going", "-c", "COPY (SELECT 1) TO 'out.csv'", "s.sql"]);
    assert_eq!((outcome.status, outcome.text()), (1, ""));
    assert!(
        outcome.stderr.starts_with("error: s.sql:3:8: the parameter `$c`"),
        "{}",
        outcome.stderr
    );
    assert!(!folder.0.path().join("out.csv").exists());
}

#[test]
fn commands_work_in_a_script() {
    let script =
        "SELECT\n.5 + 1 AS a; -- c\n.mode jsonl\n.read inner.sql\nFROM _;\n.quit\nSELECT 3;";
    let folder =
        Folder::new().with("inner.sql", "SELECT 2 AS b").with("loop.sql", ".read loop.sql");
    assert_eq!(folder.output(&["-c", script]), "a\n1.5\n{\"b\":2}\n{\"b\":2}\n");
    for (script, cause) in [
        (".read loop.sql", "loop.sql:1:1: scripts read each other"),
        ("\n  .tabels", "<stdin>:2:3: no command named `.tabels`\nhint: did you mean `.tables`?"),
        (".read iner.sql", "did you mean 'inner.sql'?"),
    ] {
        let outcome = folder.feed(&[], script.as_bytes());
        assert!(outcome.status == 1 && outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}

#[test]
fn output_replaces_a_file_only_with_a_whole_result() {
    let folder = Folder::new();
    let content = || fs::read_to_string(folder.0.path().join("trips.csv")).unwrap();
    assert_eq!(folder.run(&["-c", ".output trips.csv\nSELECT 'x'::INT"]).status, 1);
    assert_eq!(content(), TRIPS);
    let script = ".output trips.csv\nSELECT max(fare) AS m FROM 'trips.csv';\nSELECT 1 AS a;\n.output\nSELECT 2 AS b";
    assert_eq!(folder.output(&["-c", script]), "b\n2\n");
    assert_eq!(content(), "m\n12\na\n1\n");
}

#[test]
fn changes_never_replace_a_file_that_their_query_reads() {
    let folder = Folder::new();
    let content = |name| fs::read_to_string(folder.0.path().join(name)).ok();
    fs::write(folder.0.path().join("least.csv"), "n\n10\n").unwrap();
    let above = "SELECT fare FROM follow('trips*.csv') JOIN 'least.csv' ON fare > n";
    for target in ["trips.csv", "./trips.csv", "trips2.csv", "least.csv"] {
        let before = content(target);
        for script in
            [format!(".output {target}\n{above}"), format!("COPY ({above}) TO '{target}'")]
        {
            let outcome = folder.run(&["--once", "-c", &script]);
            assert_eq!(outcome.status, 1);
            assert!(outcome.stderr.contains("cannot write a file that"), "{}", outcome.stderr);
            assert_eq!(content(target), before);
        }
    }
    folder.output(&["--once", "-c", &format!(".output dear.csv\n{above}")]);
    assert_eq!(content("dear.csv").unwrap(), "fare\n12\n");
}

#[test]
fn errors_teach() {
    for (sql, hint) in [
        ("selct 1", "did you mean `SELECT`"),
        ("FROM trips WHERE city = \"JFK\"", "single quotes: 'JFK'"),
        ("FROM 'trisp.csv'", "did you mean 'trips.csv'?"),
        ("FROM trisp", "did you mean `trips`?"),
        ("SELECT lenght(city) FROM trips", "did you mean `length`?"),
        ("SELECT list_transfrom([1], 2)", "did you mean `list_transform`?"),
        ("FROM raed_csv('trips.csv')", "did you mean `read_csv`?"),
        ("FROM read_csv('trips.csv', heder => true)", "did you mean `header`?"),
        ("SELECT upper(fare) FROM trips", "upper(VARCHAR) -> VARCHAR"),
    ] {
        let outcome = Folder::new().run(&["trips.csv", "-c", sql]);
        assert!(outcome.stderr.contains(hint), "{}", outcome.stderr);
    }
}

#[test]
fn piped_output_ignores_the_locale_the_time_zone_and_forced_colour() {
    let sql = "SELECT 1.5 AS n, TIMESTAMPTZ '2024-07-01 12:00:00' AS t, NULL AS x; .help upper";
    let settings = [("TZ", "Asia/Tokyo"), ("LC_ALL", "de_DE.UTF-8"), ("CLICOLOR_FORCE", "1")];
    for format in ["csv", "table", "record"] {
        let (folder, arguments) = (Folder::new(), ["-c", sql, "--format", format]);
        let abroad = folder.command(&arguments).envs(settings).output().unwrap().stdout;
        assert_eq!(String::from_utf8(abroad).unwrap(), folder.output(&arguments));
        assert!(folder.output(&arguments).contains("12:00:00+00"));
    }
}

#[test]
fn shell_completions_know_the_options() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(Folder::new().output(&["--completions", shell]).contains("keep-going"), "{shell}");
    }
}

#[test]
fn bad_usage_runs_nothing_and_exits_with_2() {
    let folder = Folder::new().with("latin1.sql", b"SELECT 1;\nSELECT '\xe9';");
    for (arguments, cause) in [
        (&["--nonsense"][..], "--nonsense"),
        (&["--format", "xml"], "xml"),
        (&["--threads", "0"], "--threads"),
        (&["--memory-limit", "lots"], "512MB"),
        (&["-t", "trips.csv"], "`=`"),
        (&["missing.csv"], "missing.csv"),
        (&["-f", "missing.sql"], "missing.sql"),
        (&["latin1.sql"], "latin1.sql:2"),
        (&["trips.csv", "-t", "TRIPS=trips.csv"], "would both be"),
        (&["-p", "n=1", "-p", "N=2"], "given twice"),
    ] {
        let outcome = folder.run(&[&["-c", "SELECT 1"], arguments].concat());
        assert_eq!((outcome.status, outcome.text()), (2, ""), "{arguments:?}");
        assert!(outcome.stderr.starts_with("error: ") && outcome.stderr.contains(cause));
    }
}

#[test]
fn help_has_examples() {
    assert!(Folder::new().output(&["--help"]).contains("Examples:\n  sipql -c"));
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    for format in ["csv", "json", "arrow", "table"] {
        let (child, stdout) = start_printing(&Folder::new(), format);
        drop(stdout);
        let outcome = outcome(child);
        assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""), "{format}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_failure() {
    let (folder, full) =
        (Folder::new(), fs::File::options().write(true).open("/dev/full").unwrap());
    let child = folder.command(&["-c", "SELECT 1"]).stdout(full).stderr(Stdio::piped()).spawn();
    let outcome = outcome(child.unwrap());
    assert_eq!(outcome.status, 1);
    assert!(outcome.stderr.starts_with("error: cannot write the result"));
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_a_script_with_130() {
    use nix::sys::signal;
    use nix::unistd::Pid;

    let (child, _unread) = start_printing(&Folder::new(), "csv");
    signal::kill(Pid::from_raw(child.id() as i32), signal::SIGINT).unwrap();
    assert_eq!(outcome(child).status, 130);
}

#[test]
fn a_path_may_start_at_the_home_folder() {
    let (folder, home) =
        (Folder::new(), Folder::new().with("count.sql", "SELECT count(*) FROM '~/*.csv'"));
    let script =
        "COPY (FROM '~/trips.csv' LIMIT 1) TO '~/one.csv';\n.output ~/count.txt\n.read ~/count.sql";
    let status = folder.command(&["-c", script]).env("HOME", home.0.path()).status().unwrap();
    assert!(status.success());
    assert_eq!(fs::read_to_string(home.0.path().join("count.txt")).unwrap(), "count_star()\n4\n");
}

#[test]
fn a_copy_to_standard_output_is_marked_by_its_first_rows() {
    let folder = Folder::new();
    let rows = "VALUES ('tea', 1), ('jam', 2), ('Total', 3)";
    let copy = format!("COPY (FROM ({rows}) t(item, n)) TO '/dev/stdout'");
    let written = folder.command(&["-c", &copy]).output().unwrap().stdout;
    std::fs::write(folder.0.path().join("back.csv"), written).unwrap();
    let count = folder.command(&["-c", "SELECT count(*) AS n FROM 'back.csv'"]).output().unwrap();
    assert_eq!(count.stdout, b"n\n3\n");
}

#[test]
fn an_argument_that_matches_no_file_is_an_error() {
    for (argument, mention) in [
        ("select count(*) from trips", "put -c before it"),
        ("SELECT 1", "put -c before it"),
        ("sales-*.csv", "no file matches"),
    ] {
        let outcome = Folder::new().feed(&["trips.csv", argument], b"");
        assert!(outcome.status == 2 && outcome.stderr.contains(mention), "{}", outcome.stderr);
    }
    assert_eq!(Folder::new().feed(&["-t", "t=trip?.csv"], b"FROM t").status, 0);
}

#[test]
fn the_rows_of_a_query_that_fails_late_cannot_be_taken_for_its_result() {
    let sql = "SELECT if(range < 500000, range, error('late')) AS n FROM range(600000)";
    for format in ["csv", "tsv", "json", "jsonl", "arrow"] {
        let folder = Folder::new();
        let outcome = folder.feed(&["--format", format, "-c", sql], b"");
        assert!(outcome.status == 1 && outcome.stdout.len() > 1000, "{}", outcome.stderr);
        let name = format!("part.{format}");
        let count = format!("SELECT count(n) FROM '{name}'");
        let reread = folder.with(&name, outcome.stdout).feed(&["-c", &count], b"");
        assert_eq!(reread.status, 1, "{format}: {}", reread.text());
    }
}

#[test]
fn the_flags_of_duckdb_work() {
    let folder = Folder::new();
    let sql = "SELECT 1 AS a, NULL AS b";
    assert_eq!(folder.output(&["-jsonlines", "-c", sql]), "{\"a\":1,\"b\":null}\n");
    assert_eq!(folder.output(&["-csv", "-noheader", "-nullvalue", "NA", "-s", sql]), "1,NA\n");
}

#[test]
fn once_takes_one_result_and_import_creates_or_appends() {
    let script = ".import trips.csv t\n.import trips.csv t\n.once count.csv\n\
                  SELECT count(*) AS n FROM t;\nSELECT n + 1 AS m FROM 'count.csv';";
    let folder = Folder::new().with("a.sql", script);
    let outcome = folder.run(&["a.sql"]);
    assert_eq!((outcome.status, outcome.text()), (0, "m\n7\n"), "{}", outcome.stderr);
}

#[test]
fn a_database_stays_open_when_the_folder_changes() {
    let script = ".open work.sipql\nCREATE TYPE size AS ENUM ('s', 'm', 'l');\n.cd inner\n\
                  CREATE TABLE t AS SELECT x::size AS x FROM 'sizes.csv';";
    let folder = Folder::new().with("a.sql", script);
    fs::create_dir(folder.0.path().join("inner")).unwrap();
    let folder = folder.with("inner/sizes.csv", "x\nl\ns\nm\n");
    let outcome = folder.run(&["a.sql"]);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    let sql = "FROM t WHERE x > 's'::size ORDER BY x";
    assert_eq!(folder.output(&["work.sipql", "-c", sql]), "x\nm\nl\n");
}

#[test]
fn output_goes_where_it_was_named_when_the_folder_changes() {
    let folder = Folder::new().with("a.sql", ".output out.csv\n.cd inner\nSELECT 1 AS a;");
    fs::create_dir(folder.0.path().join("inner")).unwrap();
    assert_eq!(folder.run(&["a.sql"]).status, 0);
    assert_eq!(fs::read_to_string(folder.0.path().join("out.csv")).unwrap(), "a\n1\n");
}

#[test]
fn a_script_with_defaults_refuses_a_parameter_that_it_never_uses() {
    let folder = Folder::new().with("a.sql", ".default least=10\nSELECT $least + 1 AS n;");
    assert_eq!(folder.output(&["a.sql"]), "n\n11\n");
    assert_eq!(folder.output(&["a.sql", "-p", "least=1"]), "n\n2\n");
    let outcome = folder.run(&["a.sql", "-p", "laest=1"]);
    assert!(outcome.status != 0 && outcome.stdout.is_empty() && outcome.stderr.contains("laest"));
}

#[test]
fn a_parameter_can_be_a_list() {
    let sql = "SELECT fare FROM 'trips.csv' WHERE fare IN $fares";
    assert_eq!(Folder::new().output(&["-p", "fares[]=7,8", "-c", sql]), "fare\n7\n");
}

#[test]
fn a_start_up_file_runs_first() {
    let folder = Folder::new().with("start.sql", "CREATE MACRO one() AS 1;\n.headers off\n");
    assert_eq!(folder.output(&["--init", "start.sql", "-c", "SELECT one()"]), "1\n");
}

#[test]
fn a_hint_names_only_what_is_near() {
    let hint = |sql| Folder::new().run(&["-c", sql]).stderr.contains("did you mean");
    assert!(hint("SELECT price FROM (SELECT 1 AS unit_price_in_euros)"));
    assert!(!hint("SELECT age FROM (SELECT 1 AS percentage)"));
}

#[cfg(unix)]
#[test]
fn shell_runs_a_command_in_its_turn_and_its_failure_stops_the_script() {
    let folder = Folder::new();
    let script = ".shell printf 'n\\n42\\n' > made.csv\nFROM 'made.csv';\n.shell echo done";
    assert_eq!(folder.output(&["-c", script]), "n\n42\ndone\n");
    let failed = folder.run(&["-c", ".shell exit 3\nSELECT 1;"]);
    assert_eq!((failed.status, failed.text()), (1, ""));
    assert!(failed.stderr.contains("exit status: 3"), "{}", failed.stderr);
}

#[test]
fn the_hint_of_a_failed_import_gives_types_once() {
    let script = "CREATE TABLE t (city INT, fare INT);\n.import trips.csv t";
    let stderr = Folder::new().run(&["-c", script]).stderr;
    let call = "read_csv('trips.csv', types => {'fare': 'INTEGER', 'city': 'VARCHAR'})";
    assert!(stderr.contains(call), "{stderr}");
}

#[cfg(unix)]
#[test]
fn a_pipe_gives_both_its_rows_and_its_rejects() {
    let script = "SELECT sum(a) AS a FROM read_csv('/dev/stdin', types => ['INT'], \
                  store_rejects => true); SELECT line, csv_line FROM reject_errors";
    let outcome = Folder::new().feed(&["-c", script], b"a,b\n1,2\nx,3\n4,5\n");
    assert_eq!(outcome.text(), "a\n5\nline,csv_line\n3,\"x,3\"\n", "{}", outcome.stderr);
}
