//! Under random changes, a materialised view gives just what its query gives.

use std::fs;

use fastrand::Rng;
use sipql::Session;

use super::{World, rows, try_rows};

const HEADER: &str = "id,shop,total,tags\n";

const TABLES: &str = "
    CREATE TABLE stock AS SELECT range AS id, range % 5 AS shop, range % 7 AS total, 'p q' AS tags
    FROM range(300)";

/// Each has the columns of [`HEADER`]. `v0` is a view that the others may read.
const SOURCES: &[&str] = &[
    "'@landing/*.csv'",
    "'@landing/*.csv'",
    "'@long.csv'",
    "'@events.jsonl'",
    "'@parts/*.parquet'",
    "stock",
    "v0",
    "(FROM '@landing/*.csv' WHERE total > 2)",
    "(FROM '@landing/*.csv' UNION ALL FROM stock)",
];

/// Over the sources `$a` and `$b`. The order of the rows is compared only after `-- in order`.
const QUERIES: &[&str] = &[
    "SELECT id, total * 2 FROM $a WHERE shop <> 1 -- in order",
    "SELECT id, unnest(string_split(tags, ' ')) FROM $a -- in order",
    "SELECT count(*) FROM $a",
    "SELECT count(DISTINCT shop), max(total), min(tags), median(total), sum(total) FROM $a",
    "SELECT shop, count(DISTINCT total), round(avg(total), 6), round(stddev(total), 6), bool_or(id > 9),
            histogram(total), count(*) FILTER (total > 3) FROM $a GROUP BY shop",
    "SELECT id, sum(total) FROM $a GROUP BY id HAVING count(*) > 1",
    "SELECT DISTINCT shop, tags FROM $a",
    "SELECT shop, first(id), list(total), string_agg(tags), arg_max(id, total) FROM $a GROUP BY shop",
    "SELECT shop, tags, count(*) FROM $a GROUP BY ROLLUP (shop, tags)",
    "SELECT id, total FROM $a ORDER BY total DESC LIMIT 7 -- in order",
    "SELECT id, total FROM $a ORDER BY total, id -- in order",
    "SELECT id FROM $a LIMIT 5 OFFSET 2 -- in order",
    "SELECT id, sum(total) OVER (PARTITION BY shop ORDER BY id) FROM $a",
    "SELECT region, sum(total) FROM $a JOIN '@shops.csv' USING (shop) GROUP BY region",
    "SELECT id, region FROM $a LEFT JOIN '@shops.csv' USING (shop)",
    "SELECT region, count(id) FROM '@shops.csv' LEFT JOIN $a USING (shop) GROUP BY region",
    "SELECT id, region FROM $a FULL JOIN '@shops.csv' USING (shop)",
    "SELECT id, total, region FROM $a JOIN '@shops.csv' USING (shop) ORDER BY ALL LIMIT 4 -- in order",
    "SELECT region, count(*), sum(a.total * b.total)
     FROM $a a JOIN $b b USING (id) JOIN '@shops.csv' s ON s.shop = a.shop GROUP BY region",
    "SELECT count(*) FROM $a WHERE id IN (SELECT id FROM $b WHERE total > 4)",
    "SELECT id, id NOT IN (SELECT id FROM $b) FROM $a",
    "SELECT id FROM $a a WHERE NOT EXISTS (FROM $b b WHERE b.id = a.id AND b.total > a.total)",
    "SELECT id FROM $a a WHERE total = (SELECT max(total) FROM $b b WHERE b.shop = a.shop)",
    "SELECT id FROM $a EXCEPT SELECT id FROM $b WHERE shop = 2",
    "WITH s AS MATERIALIZED (SELECT shop, sum(total) AS t FROM $a GROUP BY shop)
     SELECT x.shop, count(*) FROM s x JOIN s y ON y.t >= x.t GROUP BY ALL",
    "WITH RECURSIVE r(n) AS (SELECT 0 UNION SELECT shop + 1 FROM r JOIN $a ON shop = n) FROM r",
    "SELECT shop, sum(total) FROM $a WHERE id < year(now()) AND random() < 2 GROUP BY shop",
    "PIVOT (SELECT tags, shop, total FROM $a) ON shop USING sum(total)",
    "SELECT sum(100 // (total::BIGINT - 8)), max(tags::VARCHAR) FROM $a",
];

struct Game {
    world: World,
    rng: Rng,
    views: Vec<String>,
}

impl Game {
    fn new(seed: u64) -> Self {
        let mut game = Self { world: World::new(), rng: Rng::with_seed(seed), views: Vec::new() };
        fs::create_dir(game.world.path("parts")).unwrap();
        (0..3).for_each(|number| game.replace(&format!("landing/{number}.csv"), 20));
        // A debug build reads this one in parts.
        game.replace("long.csv", 18_000);
        game.world
            .write("events.jsonl", "{\"id\": 1, \"shop\": 1, \"total\": 1, \"tags\": \"p\"}\n");
        game.write_parquet();
        game.write_shops();
        game
    }

    fn lines(&mut self, count: usize) -> String {
        let rng = &mut self.rng;
        let line = |_| {
            let total = if rng.u8(0..20) == 0 { String::new() } else { rng.u8(0..8).to_string() };
            let tags = rng.choice(["p", "p q", "\"q, r\"", "red green blue"]).unwrap();
            format!("{},{},{total},{tags}\n", rng.usize(0..count.max(60)), rng.u8(0..5))
        };
        (0..count).map(line).collect()
    }

    fn replace(&mut self, name: &str, count: usize) {
        let text = HEADER.to_owned() + &self.lines(count);
        self.world.write("draft", &text);
        fs::rename(self.world.path("draft"), self.world.path(name)).unwrap();
    }

    fn write_shops(&mut self) {
        let line = |shop| format!("{shop},{}\n", self.rng.choice(["north", "south"]).unwrap());
        let lines: String = (1..6).map(line).collect();
        self.world.write("shops.csv", &format!("shop,region\n{lines}"));
    }

    fn write_parquet(&mut self) {
        let copy = format!(
            "COPY (SELECT range AS id, range % 4 AS shop, range % 6 AS total, 'q' AS tags FROM range({}))
             TO '@parts/{}.parquet'",
            self.rng.u8(1..50),
            self.rng.u8(0..3),
        );
        Session::new().execute(&self.world.sql(&copy)).unwrap();
    }

    /// Creates `v0`, and a view for each of `queries` over random sources.
    fn create(&mut self, session: &Session, queries: &[&str]) {
        session.execute(TABLES).unwrap();
        for query in ["FROM '@landing/*.csv' WHERE shop > 0 -- in order"].iter().chain(queries) {
            let mut source = || *self.rng.choice(SOURCES).unwrap();
            let query = self.world.sql(&query.replace("$a", source()).replace("$b", source()));
            let create = format!("CREATE MATERIALIZED VIEW v{} AS {query}", self.views.len());
            rows(session, &create);
            self.views.push(query);
        }
    }

    fn change(&mut self, session: &Session) {
        let landing = fs::read_dir(self.world.path("landing")).unwrap();
        let mut files = Vec::from_iter(landing.map(|file| file.unwrap().file_name()));
        files.sort();
        let small = format!("landing/{}", self.rng.choice(&files).unwrap().display());
        let file = if self.rng.bool() { &small } else { "long.csv" };
        let number = self.rng.u16(0..300);
        match self.rng.u8(0..14) {
            0 | 1 => {
                let lines = self.lines(5);
                self.world.append(file, &lines);
            }
            2 => self.replace(&format!("landing/{}.csv", number % 8), 10),
            3 if files.len() > 1 => fs::remove_file(self.world.path(&small)).unwrap(),
            4 | 5 => self.world.edit_in_place(file, |bytes| {
                let start = self.rng.usize(HEADER.len()..bytes.len());
                let digit = bytes[start..].iter_mut().find(|byte| byte.is_ascii_digit());
                digit.into_iter().for_each(|digit| *digit = self.rng.u8(b'1'..b'8'));
            }),
            6 => self.write_shops(),
            // A wider type, a word among numbers, and a value that one query fails on.
            7 => {
                let total = self.rng.choice(["2.5", "2.5", "tbd", "8"]).unwrap();
                self.world.append(file, &format!("7,1,{total},p\n{}", "1,1,1,p\n".repeat(3000)));
            }
            8 => self.replace(&small, 15),
            9 => self.write_parquet(),
            10 => {
                let line =
                    format!("{{\"id\": {number}, \"shop\": 2, \"total\": 3, \"tags\": \"q\"}}\n");
                self.world.append("events.jsonl", &line);
            }
            _ => {
                let statements = [
                    format!("UPDATE stock SET total = total + 1 WHERE id % 9 = {number} % 9"),
                    format!("UPDATE stock SET tags = 'r' WHERE id = {number}"),
                    format!("DELETE FROM stock WHERE id BETWEEN {number} AND {number} + 20"),
                    format!("INSERT INTO stock VALUES ({number}, 3, 4, 'q')"),
                    "ALTER TABLE stock DROP tags; ALTER TABLE stock ADD tags TEXT DEFAULT 's'"
                        .into(),
                    "CHECKPOINT".into(),
                ];
                session.execute(&self.rng.choice(statements).unwrap()).unwrap();
            }
        }
    }

    fn check(&self, session: &Session) {
        for (number, query) in self.views.iter().enumerate() {
            let outcome = |sql: &str| {
                let mut found = try_rows(session, sql).map_err(|error| error.kind())?;
                if !query.ends_with("in order") {
                    found.sort();
                }
                Ok(found)
            };
            let found: Result<_, sipql::ErrorKind> = outcome(&format!("FROM v{number}"));
            // With no view left in it.
            let plain = query.replace(" v0", &format!(" ({}\n)", self.views[0]));
            assert!(found == outcome(&plain), "v{number}: {query}");
            // A read that cannot keep the view runs its query, which would prove nothing.
            let refreshed = try_rows(session, &format!("REFRESH MATERIALIZED VIEW v{number}"));
            assert_eq!(refreshed.is_ok(), found.is_ok(), "{query}: {refreshed:?}");
        }
    }
}

fn play(seed: u64, open: impl Fn(&World) -> Session, before_a_read: impl Fn(&mut Game)) {
    let mut game = Game::new(seed);
    let queries = QUERIES.iter().copied().skip(seed as usize % 4).step_by(4);
    game.create(&open(&game.world), &Vec::from_iter(queries));
    for _ in 0..8 {
        let session = open(&game.world);
        (0..game.rng.u8(1..4)).for_each(|_| game.change(&session));
        before_a_read(&mut game);
        game.check(&session);
    }
}

/// `SIPQL_SEEDS=200` plays for longer.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("SIPQL_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn in_a_database() {
    seeds(4).for_each(|seed| play(seed, World::open, |_| ()));
}

#[test]
fn in_a_session_that_spills() {
    for seed in seeds(4) {
        let session = Session::builder().threads(2).build();
        session.execute("SET spill_threshold = '64KB'").unwrap();
        play(1000 + seed, |_| session.clone(), |_| ());
    }
}

#[cfg(all(feature = "cli", unix))]
#[test]
fn beside_readers_that_are_killed() {
    use std::process::{Command, Stdio};

    let kill_readers = |game: &mut Game| {
        let script: String =
            (0..game.views.len()).map(|number| format!("FROM v{number};")).collect();
        let start = |_| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_sipql"));
            command.arg(game.world.path("work.sipql")).args(["-c", &script]);
            command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
        };
        for mut reader in [0, 1].map(start) {
            std::thread::sleep(std::time::Duration::from_millis(game.rng.u64(10..150)));
            reader.kill().unwrap();
            reader.wait().unwrap();
        }
    };
    seeds(2).for_each(|seed| play(2000 + seed, World::open, kill_readers));
}
