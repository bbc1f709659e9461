//! A session that keeps parsed columns answers as one that keeps none, whatever happens to the files.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sipql::{Format, Session, Writer};
use tempfile::TempDir;

/// After this long, a file's times are trusted to show the next change.
const SETTLING: Duration = Duration::from_millis(2100);

fn caching(bytes: usize) -> Session {
    let session = Session::builder().threads(2).column_cache(bytes).build();
    session.execute("SET batch_rows = 200").unwrap();
    session.expecting_more(true)
}

/// The rows and the notes, or the error.
fn outcome(session: &Session, sql: &str) -> Result<(String, Vec<String>), String> {
    let run = || -> sipql::Result<_> {
        let mut batches = session.sql(sql)?.run();
        let mut writer = Writer::new(Vec::new(), Format::Csv, batches.schema()?).unwrap();
        batches.try_for_each(|batch| batch.map(|batch| writer.write(&batch).unwrap()))?;
        Ok((String::from_utf8(writer.finish().unwrap()).unwrap(), batches.notes().to_vec()))
    };
    run().map_err(|error| error.message().to_owned())
}

/// A file in one of the formats, whose rows have an id, a kind, an amount and a remark.
struct Table {
    path: PathBuf,
    is_json: bool,
    rows: usize,
}

impl Table {
    fn new(path: PathBuf, rows: usize, rng: &mut fastrand::Rng) -> Self {
        let is_json = path.to_string_lossy().contains(".jsonl");
        fs::write(&path, if is_json { "" } else { "id,kind,amount,remark\n" }).unwrap();
        let mut table = Self { path, is_json, rows: 0 };
        table.append(rows, "7", rng);
        table
    }

    /// The last of the rows has this `amount`.
    fn append(&mut self, rows: usize, amount: &str, rng: &mut fastrand::Rng) {
        let mut text = String::new();
        for id in self.rows..self.rows + rows {
            let kind = ["red", "green", "a rather long kind"][rng.usize(..3)];
            let usual = rng.u32(100..1000).to_string();
            let amount = if id + 1 == self.rows + rows { amount } else { &usual };
            let remark = "word ".repeat(rng.usize(1..30));
            text += &match (self.is_json, rng.u8(..40)) {
                (true, 0) => format!("{{\"id\": {id}}}\n"),
                (true, _) => format!(
                    "{{\"id\": {id}, \"kind\": \"{kind}\", \"amount\": {amount}, \"remark\": \"{remark}\"}}\n"
                ),
                (false, 0) => format!("{id},,,\"two\nlines\"\n"),
                (false, _) => format!("{id},{kind},{amount},{remark}{id}\n"),
            };
        }
        self.rows += rows;
        self.add(&text);
    }

    fn add(&self, text: &str) {
        File::options().append(true).open(&self.path).unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// Changes one digit, and leaves the length and the time of the last change as they were.
    fn edit_in_place(&self, rng: &mut fastrand::Rng) {
        let modified = fs::metadata(&self.path).unwrap().modified().unwrap();
        let mut bytes = fs::read(&self.path).unwrap();
        let from = rng.usize(..bytes.len() * 9 / 10);
        let digit = bytes[from..].iter_mut().find(|byte| (b'1'..=b'9').contains(byte)).unwrap();
        *digit = if *digit == b'9' { b'1' } else { *digit + 1 };
        fs::write(&self.path, bytes).unwrap();
        File::options().write(true).open(&self.path).unwrap().set_modified(modified).unwrap();
    }

    fn change(&mut self, rng: &mut fastrand::Rng) {
        match rng.u8(..12) {
            0..=2 => self.append(rng.usize(1..400), "5", rng),
            3 => self.append(300, "2.5", rng),
            4 if self.is_json => self.add("{\"id\": 1, \"extra\": true}\n"),
            4 => self.add("id,kind,amount,remark\n1,red,1,again\n"),
            5..=7 => self.edit_in_place(rng),
            8 => {
                self.edit_in_place(rng);
                self.append(50, "5", rng);
            }
            9 => {
                let text = fs::read_to_string(&self.path).unwrap();
                fs::write(&self.path, &text[..rng.usize(text.len() * 3 / 4..text.len())]).unwrap();
            }
            _ => {
                let draft = self.path.with_file_name(if self.is_json { "d.jsonl" } else { "d" });
                self.rows = Self::new(draft.clone(), 1500, rng).rows;
                fs::rename(draft, &self.path).unwrap();
            }
        }
    }
}

fn queries(path: &Path) -> Vec<String> {
    let queries = [
        "SELECT count(*) FROM ?",
        "SELECT kind, sum(amount), max(id) FROM ? GROUP BY kind ORDER BY kind",
        "SELECT sum(id), sum(length(remark)) FROM ? WHERE kind LIKE '%re%' OR kind IS NULL",
        "FROM ? WHERE id BETWEEN 700 AND 705 OR id > 1490",
        "SELECT id, amount FROM ? ORDER BY amount DESC, id LIMIT 3",
        "SELECT count(*), sum(b.amount) FROM ? a JOIN ? b ON a.id = b.amount WHERE a.id < 300",
    ];
    queries.iter().map(|sql| sql.replace('?', &format!("'{}'", path.display()))).collect()
}

#[test]
fn files_that_change_between_queries() {
    for seed in 0..8 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let folder = TempDir::new().unwrap();
        let extension = ["csv", "jsonl"][seed as usize % 2];
        let mut table = Table::new(folder.path().join(format!("a.{extension}")), 1500, &mut rng);
        Table::new(folder.path().join(format!("b.{extension}")), 800, &mut rng);
        let name = if seed % 4 < 2 { "a" } else { "*" };
        let queries = queries(&folder.path().join(format!("{name}.{extension}")));
        // The last have room for only a part of a file.
        let cached = caching(if seed < 6 { 1 << 30 } else { 100_000 });
        let plain = caching(0);
        for step in 0..30 {
            if rng.bool() {
                table.change(&mut rng);
            }
            let sql = &queries[rng.usize(..queries.len())];
            assert_eq!(
                outcome(&cached, sql),
                outcome(&plain, sql),
                "seed {seed}, step {step}: {sql}"
            );
        }
        assert!(cached.cached_bytes() > 0 && plain.cached_bytes() == 0);
    }
}

#[test]
fn old_files_are_trusted_until_they_change_in_any_way() {
    let mut rng = fastrand::Rng::with_seed(0);
    let folder = TempDir::new().unwrap();
    let tables =
        ["a.csv", "a.jsonl"].map(|name| Table::new(folder.path().join(name), 1500, &mut rng));
    tables[0].add("id,kind,amount,remark\n1,red,1.5,again\n");
    let packed = folder.path().join("a.csv.gz");
    let copy = format!("COPY (FROM '{}') TO '{}'", tables[0].path.display(), packed.display());
    Session::new().execute(&copy).unwrap();
    std::thread::sleep(SETTLING);

    let cached = caching(1 << 30);
    let compare = |path: &Path| {
        for sql in queries(path).iter().cycle().take(12) {
            assert_eq!(outcome(&cached, sql), outcome(&caching(0), sql), "{sql}");
        }
    };
    compare(&packed);
    for table in &tables {
        compare(&table.path);
        // Blocks whose bounds rule them out are not read.
        let query = cached.sql(&format!("FROM '{}' WHERE id = 700", table.path.display())).unwrap();
        let progress = query.progress();
        assert_eq!(query.run().map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 1);
        assert!(progress.rows_read() < 1500 * 2, "{}", progress.rows_read());
        (0..20).for_each(|_| table.edit_in_place(&mut rng));
        compare(&table.path);
    }
}

#[test]
fn a_file_that_grew_is_parsed_from_near_its_old_end() {
    for name in ["a.csv", "a.jsonl"] {
        let mut rng = fastrand::Rng::with_seed(0);
        let folder = TempDir::new().unwrap();
        let mut table = Table::new(folder.path().join(name), 4000, &mut rng);
        let session = caching(1 << 30);
        let sql = format!("SELECT count(*) FROM '{}' WHERE id >= 3990", table.path.display());
        session.execute(&sql).unwrap();
        table.append(100, "5", &mut rng);
        let query = session.sql(&sql).unwrap();
        let progress = query.progress();
        query.run().for_each(|batch| drop(batch.unwrap()));
        // The old rows are in blocks, and those that cannot match are passed over.
        assert!(progress.rows_read() < 1000, "{name}: {}", progress.rows_read());
        assert!(outcome(&session, &sql).unwrap().0.ends_with("\n110\n"));
    }
}

#[test]
fn a_statement_that_may_be_the_only_one_keeps_nothing() {
    let folder = TempDir::new().unwrap();
    let table = Table::new(folder.path().join("a.csv"), 2000, &mut fastrand::Rng::with_seed(0));
    let query = format!("FROM '{}'", table.path.display());
    let keeps = |session: &Session, sql: &str| {
        session.execute(sql).unwrap();
        session.cached_bytes() > 100_000
    };
    let session = Session::new();
    assert!(!keeps(&session, &query));
    assert!(!keeps(&session.expecting_more(false), &query));
    assert!(keeps(&session, &query));
    assert!(!keeps(&session, "SET column_cache = false; SELECT 1"));

    let session = Session::new().expecting_more(true);
    assert!(!keeps(&session, &format!("CREATE TABLE t AS {query}")));
    assert!(keeps(&Session::new().expecting_more(true), &query));
}

#[test]
fn the_cache_is_bounded_and_gives_way_to_a_query() {
    let folder = TempDir::new().unwrap();
    let table = Table::new(folder.path().join("a.csv"), 40_000, &mut fastrand::Rng::with_seed(0));
    let session = Session::builder().threads(1).memory_limit(8 << 20).build().expecting_more(true);
    session.execute(&format!("SELECT max(remark) FROM '{}'", table.path.display())).unwrap();
    assert!((1 << 20..=2 << 20).contains(&session.cached_bytes()), "{}", session.cached_bytes());
    session.execute("SELECT count(DISTINCT i * 1000) FROM range(300000) t(i)").unwrap();
    assert_eq!(session.cached_bytes(), 0);
}
