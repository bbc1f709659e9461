//! After every micro-batch, the changes so far add up to the batch query on the input so far.
//!
//! `a` and `b` are logs, `l` and `r` change logs, and `s` is static. All have the same columns. Each
//! query is run once as it is, and once by a new session for each step, which goes on from a checkpoint.

use std::path::Path;

use fastrand::Rng;
use sipql::{Session, SessionBuilder};
use tempfile::TempDir;

use super::{Tally, append, csv};

/// For each query. `LAW_SEEDS=50 cargo test law` tries more.
const SEEDS: u64 = 1;
const STEPS: usize = 6;
const TYPES: &str =
    "{'id': 'BIGINT', 'k': 'BIGINT', 'v': 'BIGINT', 'x': 'DOUBLE', 'w': 'VARCHAR', 't': 'BIGINT'}";

/// As JSON.
fn values(rng: &mut Rng, id: i64, time: i64) -> [String; 6] {
    let x = ["0.0", "-0.0", "0.25", "1.5", "-2.75", "100.125"][rng.usize(..6)];
    let w = ["a", "b", "a-b", "a text that is too long to be inline"][rng.usize(..4)];
    let mut values = [
        id.to_string(),
        rng.i32(0..5).to_string(),
        rng.i32(-2..6).to_string(),
        x.into(),
        format!("\"{w}\""),
        time.to_string(),
    ];
    values[1..].iter_mut().filter(|_| rng.u8(..9) == 0).for_each(|value| *value = "null".into());
    values
}

struct Inputs {
    folder: TempDir,
    rng: Rng,
    next_id: i64,
    time: i64,
}

impl Inputs {
    fn new(seed: u64) -> Self {
        let mut inputs = Self {
            folder: TempDir::new().unwrap(),
            rng: Rng::with_seed(seed),
            next_id: 0,
            time: 100,
        };
        ["a", "b", "s"]
            .iter()
            .for_each(|name| append(inputs.path().join(format!("{name}.csv")), "id,k,v,x,w,t\n"));
        (0..6).for_each(|_| inputs.add_row("s.csv"));
        inputs
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    fn add_row(&mut self, file: &str) {
        (self.next_id, self.time) = (self.next_id + 1, self.time + self.rng.i64(0..3));
        let time = self.time - self.rng.i64(0..3) * self.rng.i64(0..8);
        append(
            self.folder.path().join(file),
            values(&mut self.rng, self.next_id, time).join(",").replace("null", "") + "\n",
        );
    }

    fn add_event(&mut self, file: &str, may_remove: bool) {
        let id = self.rng.i64(0..12);
        let members =
            ["id", "k", "v", "x", "w", "t"].iter().zip(values(&mut self.rng, id, self.time));
        let row =
            Vec::from_iter(members.map(|(name, value)| format!("\"{name}\":{value}"))).join(",");
        let event = match self.rng.u8(..40) {
            0 if may_remove => r#"{"op":"t"}"#.to_owned(),
            1..14 if may_remove => format!(r#"{{"op":"d","before":{{"id":{id}}}}}"#),
            _ => format!(r#"{{"op":"u","before":null,"after":{{{row}}}}}"#),
        };
        append(self.path().join(file), event + "\n");
    }

    fn grow(&mut self, is_first: bool) {
        for (log, changes) in [("a.csv", "l.jsonl"), ("b.csv", "r.jsonl")] {
            (0..self.rng.u8(1..9)).for_each(|_| self.add_row(log));
            (0..self.rng.u8(1..9)).for_each(|_| self.add_event(changes, !is_first));
        }
    }

    /// It has the views that `query` names. If it does not follow, the windows are the closed
    /// ones, less the late rows.
    fn session(&self, builder: SessionBuilder, follows: bool, query: &str) -> Session {
        let (session, folder) = (builder.threads(1).build(), self.path().display());
        let view = |name: &str, sql: String| {
            if name == "a" || name == "b" || query.split([' ', ')', ',']).any(|word| word == name) {
                session.execute(&format!("CREATE VIEW {name} AS {sql}")).unwrap();
            }
        };
        for (name, follows) in [("a", follows), ("b", follows), ("s", false)] {
            view(
                name,
                format!(
                    "FROM read_csv('{folder}/{name}.csv', header => true, columns => {TYPES}, follow => {follows})"
                ),
            );
        }
        for name in ["l", "r"] {
            view(
                name,
                format!(
                    "FROM read_debezium('{folder}/{name}.jsonl', key => ['id'], types => {TYPES}, follow => {follows})"
                ),
            );
        }
        for (name, function, log, spans, first_end, closes) in [
            ("tumbled", "tumble", "a", ", '6 s'", "t // 6 * 6 + 6", "<="),
            ("tumbled_b", "tumble", "b", ", '6 s'", "t // 6 * 6 + 6", "<="),
            ("hopped", "hop", "a", ", '4 s', '10 s'", "(t - 10) // 4 * 4 + 14", "<="),
            ("sampled", "hop", "a", ", '6 s', '4 s'", "(t - 4) // 6 * 6 + 10", "<="),
            ("visits", "session", "a", ", '3 s', partition_by => [k]", "t + 1", "<"),
            ("marked", "watermark", "a", "", "t + 1", ""),
            ("marked_b", "watermark", "b", "", "t + 1", ""),
        ] {
            let windows = |rows: &str| {
                format!(
                    "FROM {function}((SELECT *, epoch_ms(t * 1000) AS ts FROM {log} {rows}), ts{spans}, lateness => '4 s')"
                )
            };
            let on_time = format!(
                "QUALIFY {first_end} > coalesce(max(t) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) - 4"
            );
            view(
                name,
                match closes {
                    _ if follows => windows(""),
                    "" => windows(&on_time),
                    _ => format!(
                        "{} WHERE epoch(window_end) {closes} (SELECT max(t) - 4 FROM {log})",
                        windows(&on_time)
                    ),
                },
            );
        }
        session
    }
}

fn check_one(sql: &str, seed: u64) {
    let mut inputs = Inputs::new(seed);
    inputs.grow(true);
    let (batch, checkpoint) =
        (inputs.session(Session::builder(), false, sql), inputs.path().join("checkpoint"));
    let mut running = inputs.session(Session::builder(), true, sql).sql(sql).unwrap().run();
    let (mut live, mut resumed) = (Tally::default(), Tally::default());
    for step in 0..STEPS {
        let mut expected = Tally::default();
        batch.execute(sql).unwrap().iter().for_each(|rows| expected.add(&csv(rows)));
        if let Some(change) = running.next() {
            let change = csv(&change.unwrap());
            let rows = |weight| {
                Vec::from_iter(change.lines().filter_map(|line| line.strip_prefix(weight)))
            };
            assert!(
                !change.starts_with("_diff")
                    || !rows("1,").iter().any(|row| rows("-1,").contains(row)),
                "not consolidated: {change}"
            );
            live.add(&change);
        }
        assert_eq!(live.rounded_rows(), expected.rounded_rows(), "seed {seed}, step {step}: {sql}");

        let builder = Session::builder()
            .once(true)
            .checkpoint(&checkpoint)
            .micro_batch_rows(inputs.rng.usize(1..7));
        inputs
            .session(builder, true, sql)
            .execute(sql)
            .unwrap()
            .iter()
            .for_each(|change| resumed.add(&csv(change)));
        assert_eq!(
            resumed.rounded_rows(),
            expected.rounded_rows(),
            "resumed, seed {seed}, step {step}: {sql}"
        );
        inputs.grow(false);
    }
}

/// `$1` and `$2` stand for two logs, and then for two change logs.
fn check(queries: &[&str]) {
    let seeds = std::env::var("LAW_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    for (query, number) in queries.iter().zip(0..) {
        let mut forms = Vec::from(
            [("a", "b"), ("l", "r")].map(|(one, two)| query.replace("$1", one).replace("$2", two)),
        );
        forms.dedup();
        for sql in forms {
            println!("{sql}");
            (0..seeds).for_each(|seed| check_one(&sql, 1000 * number + seed));
        }
    }
}

#[test]
fn rows_one_at_a_time() {
    check(&[
        "SELECT k, v * 2, upper(w) FROM $1 WHERE v > 0",
        "SELECT id, part FROM $1, unnest(string_split(w, '-')) t(part)",
        "SELECT k FROM $1 UNION ALL SELECT v FROM $2 UNION ALL SELECT k FROM s",
        "SELECT DISTINCT k, w FROM $1",
        "SELECT k FROM $1 UNION SELECT v FROM l",
        "SELECT k FROM $1 EXCEPT SELECT v FROM $2",
        "SELECT k FROM $1 INTERSECT SELECT v FROM $2",
        "FROM a LIMIT 9 OFFSET 3",
    ]);
}

#[test]
fn aggregates() {
    check(&[
        "SELECT count(*), count(v), sum(v), avg(v), sum(x), avg(x), min(w), max(x) FROM $1 WHERE k = 1",
        "SELECT k, w, count(*), sum(v) FILTER (x > 0), min(v), max(w), bool_and(v > 0) FROM $1 GROUP BY ALL",
        "SELECT x, count(*) FROM $1 GROUP BY x HAVING count(*) > 1",
        "SELECT k, median(v), quantile_disc(w, [0.2, 0.9]), mad(x), stddev(x), bit_or(v) FROM $1 GROUP BY k",
        "SELECT k, count(DISTINCT w), sum(DISTINCT x), median(DISTINCT v) FROM $1 GROUP BY k",
        "SELECT k, list(v ORDER BY id), arg_max(w, id), max([v, k]), histogram(v) FROM $1 GROUP BY k",
        "SELECT k, first(v), last(w), string_agg(w, '|'), list(DISTINCT v ORDER BY v) FROM a GROUP BY k",
        "SELECT n, count(*), max(total) FROM (SELECT count(*) AS n, sum(v) AS total FROM $1 GROUP BY k) GROUP BY n",
        "SELECT k, w, sum(v) FROM $1 GROUP BY ROLLUP (k, w)",
    ]);
}

#[test]
fn joins_of_two_streams() {
    for kind in ["", "LEFT", "RIGHT", "FULL"] {
        check(&[
            &format!("SELECT p.v, q.w FROM $1 p {kind} JOIN $2 q ON p.k = q.k"),
            &format!(
                "SELECT p.id, q.id FROM a p {kind} JOIN $1 q ON p.x IS NOT DISTINCT FROM q.x AND p.v < q.v AND q.k > 0"
            ),
        ]);
    }
}

#[test]
fn joins_with_a_table() {
    for kind in ["", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"] {
        check(&[
            &format!("FROM $1 p {kind} JOIN s q ON p.k = q.k"),
            &format!("FROM s p {kind} JOIN l q ON p.v < q.v"),
        ]);
    }
    check(&[
        "WITH t AS (FROM s WHERE k > 0) SELECT a.id, t.id FROM a LEFT JOIN t USING (k) WHERE a.v NOT IN (SELECT k FROM t)",
    ]);
}

#[test]
fn subqueries() {
    check(&[
        "SELECT id FROM $1 WHERE k IN (SELECT v FROM $2)",
        "SELECT id FROM $1 WHERE k NOT IN (SELECT v FROM $2 WHERE k = 1)",
        "SELECT id, (k, v) IN (SELECT k, v FROM $2), v IN (SELECT v FROM $2 q WHERE q.k = p.k) FROM $1 p",
        "SELECT id FROM $1 p WHERE NOT EXISTS (FROM $2 q WHERE q.k = p.k AND q.v > p.v)",
        "SELECT id, EXISTS (FROM $2 WHERE v = 5) FROM $1",
        "SELECT id, (SELECT count(*) FROM $2 q WHERE q.k = p.k) FROM $1 p",
        "WITH n AS (SELECT k, count(*) AS c FROM $1 GROUP BY k) SELECT k, c / (SELECT sum(c) FROM n) FROM n",
    ]);
}

#[test]
fn order_and_leaders() {
    check(&[
        "SELECT w FROM $1 ORDER BY v",
        "SELECT id, w FROM $1 ORDER BY v DESC, id LIMIT 3 OFFSET 1",
        "SELECT id FROM a ORDER BY k LIMIT 4",
        "SELECT k, count(*) FROM $1 GROUP BY k ORDER BY 2 DESC, 1 LIMIT 2",
        "SELECT id, row_number() OVER (PARTITION BY k ORDER BY x, id) AS n FROM $1 QUALIFY n <= 2",
        "SELECT id, rank() OVER (PARTITION BY k ORDER BY v) AS n FROM $1 QUALIFY n < 3",
        "SELECT id FROM $1 QUALIFY dense_rank() OVER (ORDER BY w DESC) = 2",
        "SELECT DISTINCT ON (k) k, id FROM $1 ORDER BY k, id DESC",
    ]);
}

#[test]
fn time_windows() {
    for windows in ["tumbled", "hopped", "sampled", "visits"] {
        check(&[
            &format!("FROM {windows}"),
            &format!(
                "SELECT window_start, window_end, k, count(*), sum(v) FROM {windows} WHERE v > -2 GROUP BY ALL"
            ),
            &format!(
                "SELECT window_end, max(w), sum(x), median(v), list(id ORDER BY id) FROM {windows} GROUP BY ALL"
            ),
            &format!("SELECT window_end, max(window_end - ts) FROM {windows} GROUP BY ALL"),
        ]);
    }
    check(&[
        "SELECT k, count(*) FROM hopped GROUP BY k",
        "SELECT window_end, list(window_end - ts) FROM hopped GROUP BY ALL",
        "SELECT window_start, id, sum(v) OVER (PARTITION BY window_start ORDER BY id) FROM tumbled",
        "SELECT p.id, q.id FROM tumbled p FULL JOIN tumbled_b q USING (window_start, k)",
        "SELECT p.id, q.id FROM marked p LEFT JOIN marked_b q ON p.k = q.k AND q.ts BETWEEN p.ts AND p.ts + INTERVAL 9 SECOND",
        "SELECT p.id, q.id FROM marked p JOIN marked_b q ON p.ts - q.ts < INTERVAL 5 SECOND AND p.ts >= q.ts",
    ]);
}

#[test]
fn time_windows_with_no_lateness() {
    let timed = "(SELECT *, epoch_ms(t * 1000) AS ts FROM $1)";
    for windows in [
        format!("tumble({timed}, ts, '6 s')"),
        format!("hop({timed}, ts, '4 s', '10 s')"),
        format!("session({timed}, ts, '2 s', partition_by => [k])"),
    ] {
        check(&[
            &format!("SELECT id, window_start, window_end FROM {windows}"),
            &format!(
                "SELECT window_start, k, count(*), max(w) FROM {windows} WHERE v > -2 GROUP BY ALL"
            ),
            &format!("SELECT id, sum(v) OVER (PARTITION BY window_end ORDER BY id) FROM {windows}"),
        ]);
    }
}

#[test]
fn only_a_query_that_can_take_rows_back_has_weights() {
    let mut inputs = Inputs::new(0);
    inputs.grow(true);
    let session = inputs.session(Session::builder(), true, "l s hopped visits");
    for (sql, has_weights) in [
        ("SELECT DISTINCT k FROM a ORDER BY k", false),
        ("FROM a JOIN b USING (k) LEFT JOIN s ON s.v = a.v", false),
        ("FROM a WHERE k IN (SELECT v FROM b)", false),
        ("SELECT window_start, count(*) FROM hopped GROUP BY ALL", false),
        ("SELECT window_start, k, count(*) FROM visits GROUP BY ALL", false),
        ("SELECT count(*) FROM a", true),
        ("FROM a LEFT JOIN b USING (k)", true),
        ("FROM a ORDER BY k LIMIT 1", true),
        ("FROM l", true),
    ] {
        assert_eq!(
            session.sql(sql).unwrap().schema().field(0).name() == "_diff",
            has_weights,
            "{sql}"
        );
    }
}

#[test]
fn anything_else_is_refused_by_name_when_it_is_planned() {
    let mut inputs = Inputs::new(0);
    inputs.grow(true);
    let session = inputs.session(Session::builder(), true, "l s hopped visits");
    for (sql, name) in [
        ("SELECT lag(v) OVER (ORDER BY id) FROM a", "`lag`"),
        ("SELECT rank() OVER (ORDER BY id) FROM a", "`rank`"),
        ("FROM a JOIN b ON a.v < b.v", "no equality"),
        ("SELECT random() FROM l", "random()"),
        ("SELECT list(v) FROM l", "`list`"),
        ("FROM l LIMIT 1", "LIMIT"),
        ("SELECT list(id) FROM hopped", "`list`"),
        ("FROM tumble(visits, ts, '5 s', lateness => '0 s')", "no fixed order"),
        (
            "FROM tumble((SELECT epoch_ms(t) AS ts FROM l), ts, '1 s', lateness => '0 s')",
            "time window",
        ),
        (
            "WITH RECURSIVE c(n) AS (SELECT k FROM a UNION SELECT n - 1 FROM c WHERE n > 0) FROM c",
            "RECURSIVE",
        ),
        ("CREATE TABLE copy AS FROM a", "CREATE TABLE"),
        ("COPY a TO 'out.json'", "JSON array"),
    ] {
        let error = session.sql(sql).expect_err(sql);
        assert!(
            error.kind() == sipql::ErrorKind::Unsupported && error.message().contains(name),
            "{sql}: {error}"
        );
    }
}
