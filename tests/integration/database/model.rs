//! Random statements against a list of rows, in memory and on disk.

use std::collections::HashSet;

use fastrand::Rng;
use sipql::Session;

use super::{Place, rows, try_rows};

const CREATE: &str =
    "CREATE TABLE t(id BIGINT PRIMARY KEY, n BIGINT CHECK (n < 1000), word VARCHAR)";

#[derive(Clone)]
struct Row {
    id: i64,
    n: Option<i64>,
    word: String,
    /// It counts only while the table has the column.
    extra: Option<i64>,
}

#[derive(Clone, Default)]
struct Model {
    rows: Vec<Row>,
    has_extra: bool,
}

impl Model {
    fn keeps_its_rules(&self) -> bool {
        let ids = HashSet::<_>::from_iter(self.rows.iter().map(|row| row.id));
        ids.len() == self.rows.len() && self.rows.iter().all(|row| row.n.is_none_or(|n| n < 1000))
    }

    fn lines(&self, choice: &Choice) -> Vec<String> {
        let shown = |value: Option<i64>| value.map_or("NULL".to_owned(), |it| it.to_string());
        let line = |row: &Row| {
            let extra =
                if self.has_extra { format!("|{}", shown(row.extra)) } else { String::new() };
            format!("{}|{}|{}{extra}", row.id, shown(row.n), row.word)
        };
        self.rows.iter().filter(|row| (choice.holds)(row)).map(line).collect()
    }
}

type Holds = Box<dyn Fn(&Row) -> bool>;

/// A condition, as SQL and as Rust.
struct Choice {
    sql: String,
    holds: Holds,
}

fn choice(rng: &mut Rng, span: i64) -> Choice {
    let id = rng.i64(0..span);
    let end = id + rng.i64(0..span / 3);
    let step = rng.i64(2..40);
    let n = rng.i64(0..50);
    let (sql, holds): (_, Holds) = match rng.u8(0..7) {
        0 => (format!("id = {id}"), Box::new(move |row| row.id == id)),
        1 => (
            format!("id BETWEEN {id} AND {end}"),
            Box::new(move |row| (id..=end).contains(&row.id)),
        ),
        2 => (format!("id % {step} = 1"), Box::new(move |row| row.id % step == 1)),
        3 => (format!("n = {n}"), Box::new(move |row| row.n == Some(n))),
        4 => (
            format!("n IS NULL AND id > {id}"),
            Box::new(move |row| row.n.is_none() && row.id > id),
        ),
        5 => (
            format!("n > 100 AND id < {end}"),
            Box::new(move |row| row.n > Some(100) && row.id < end),
        ),
        _ => {
            let word = word_for(n);
            (format!("word = '{word}'"), Box::new(move |row| row.word == word))
        }
    };
    Choice { sql, holds }
}

fn word_for(number: i64) -> String {
    format!("a word that is long, {}", number % 23)
}

/// New rows: `count` ids from `first`, `step` apart.
fn proposed(rng: &mut Rng, span: i64) -> (String, Vec<Row>) {
    let first = rng.i64(0..2 * span);
    let count = if rng.bool() { rng.i64(1..4) } else { rng.i64(1..span / 4) };
    let step = rng.i64(1..4);
    let end = first + count * step;
    let sql = format!(
        "SELECT range AS id, range % 50 AS n, 'a word that is long, ' || range % 23 AS word
         FROM range({first}, {end}, {step})"
    );
    let row = |id| Row { id, n: Some(id % 50), word: word_for(id), extra: None };
    (sql, (first..end).step_by(step as usize).map(row).collect())
}

/// A statement, which it has applied to `model` with no regard for its rules.
fn statement(rng: &mut Rng, span: i64, model: &mut Model) -> String {
    let Choice { sql: condition, holds } = choice(rng, span);
    let (source, new) = proposed(rng, span);
    let new_ids = HashSet::<_>::from_iter(new.iter().map(|row| row.id));
    let old_ids = HashSet::<_>::from_iter(model.rows.iter().map(|row| row.id));
    let unmatched = new.iter().filter(|row| !old_ids.contains(&row.id)).cloned();
    let amount = rng.i64(1..400);
    let mut update =
        |change: &dyn Fn(&mut Row)| model.rows.iter_mut().filter(|it| holds(it)).for_each(change);
    match rng.u8(0..14) {
        0 | 1 => {
            update(&|row| row.n = row.n.map(|n| n + amount));
            format!("UPDATE t SET n = n + {amount} WHERE {condition}")
        }
        2 => {
            update(&|row| (row.n, row.word) = (None, word_for(amount)));
            format!("UPDATE t SET n = NULL, word = '{}' WHERE {condition}", word_for(amount))
        }
        3 => {
            update(&|row| row.id += amount * 50);
            format!("UPDATE t SET id = id + {} WHERE {condition}", amount * 50)
        }
        4 | 5 => {
            model.rows.retain(|row| !holds(row));
            format!("DELETE FROM t WHERE {condition}")
        }
        6 => {
            model.rows.retain(|row| !(new_ids.contains(&row.id) && row.id % 3 == 0));
            format!("DELETE FROM t USING ({source}) s, range(2) WHERE s.id = t.id AND s.id % 3 = 0")
        }
        7 => {
            model.rows.extend(new);
            format!("INSERT INTO t BY NAME {source}")
        }
        8 => {
            model.rows.extend(unmatched);
            format!("INSERT OR IGNORE INTO t BY NAME {source}")
        }
        9 => {
            let matched = model.rows.iter_mut().filter(|row| new_ids.contains(&row.id));
            matched.for_each(|row| row.n = Some(row.id % 50 + 1));
            model.rows.extend(unmatched);
            format!("INSERT INTO t BY NAME {source} ON CONFLICT DO UPDATE SET n = excluded.n + 1")
        }
        10 => {
            model.rows.retain(|row| !(new_ids.contains(&row.id) && row.n.is_none()));
            let matched = model.rows.iter_mut().filter(|row| new_ids.contains(&row.id));
            matched.for_each(|row| row.word = word_for(amount));
            model.rows.extend(unmatched.take(1).filter(|row| row.id == new[0].id));
            format!(
                "MERGE INTO t USING ({source}) s USING (id) WHEN MATCHED AND t.n IS NULL THEN DELETE
                 WHEN MATCHED THEN UPDATE SET word = '{}'
                 WHEN NOT MATCHED AND id = {} THEN INSERT BY NAME",
                word_for(amount),
                new[0].id
            )
        }
        11 | 12 if model.has_extra => {
            update(&|row| row.extra = row.n);
            format!("UPDATE t SET extra = n WHERE {condition}")
        }
        _ if model.has_extra && rng.bool() => {
            model.rows.iter_mut().for_each(|row| row.extra = row.extra.map(|extra| extra % 7));
            "ALTER TABLE t ALTER extra TYPE INTEGER USING extra % 7".to_owned()
        }
        _ => {
            model.has_extra = !model.has_extra;
            model.rows.iter_mut().for_each(|row| row.extra = None);
            format!(
                "ALTER TABLE t {}",
                if model.has_extra { "ADD extra BIGINT" } else { "DROP extra" }
            )
        }
    }
}

/// `span` is about how many rows the table has. With a `place`, it is often opened again.
fn play(seed: u64, span: i64, steps: usize, place: Option<&Place>) {
    let mut rng = Rng::with_seed(seed);
    // The low limit makes for many segments.
    let builder = || Session::builder().threads(4).memory_limit(6_000_000);
    let open = || {
        let session =
            place.map_or_else(Session::new, |place| builder().open(place.path()).unwrap());
        session.execute("SET batch_rows = 700").unwrap();
        session
    };
    let mut session = open();
    let start = |id| Row { id, n: Some(id % 50), word: word_for(id), extra: None };
    let mut model = Model { rows: (0..span).map(start).collect(), has_extra: false };
    let fill = format!(
        "SELECT range, range % 50, 'a word that is long, ' || range % 23 FROM range({span})"
    );
    session.execute(&format!("{CREATE}; INSERT INTO t {fill}")).unwrap();
    // What ROLLBACK would go back to.
    let mut committed = None;
    for step in 0..steps {
        let mut next = model.clone();
        let sql = statement(&mut rng, span, &mut next);
        let outcome = try_rows(&session, &sql);
        let context = format!("seed {seed}, step {step}: {sql}: {outcome:?}");
        assert_eq!(outcome.is_ok(), next.keeps_its_rules(), "{context}");
        if outcome.is_ok() {
            model = next;
        }
        match (committed.take(), rng.u8(0..8)) {
            (Some(before), chance) if outcome.is_err() || chance == 0 => {
                session.execute("ROLLBACK").unwrap();
                model = before;
            }
            (Some(_), 1..=3) => drop(session.execute("COMMIT").unwrap()),
            (Some(before), _) => committed = Some(before),
            (None, 0) => {
                session.execute("BEGIN").unwrap();
                committed = Some(model.clone());
            }
            (None, 1 | 2) if place.is_some() => session = open(),
            (None, 3) if rng.u8(0..3) == 0 => drop(session.execute("CHECKPOINT").unwrap()),
            (None, _) => {}
        }

        let everything = Choice { sql: "true".to_owned(), holds: Box::new(|_| true) };
        for choice in
            [choice(&mut rng, span)].into_iter().chain((step % 4 == 0).then_some(everything))
        {
            let found = rows(&session, &format!("FROM t WHERE {}", choice.sql));
            assert!(found == model.lines(&choice), "{context}, then {}", choice.sql);
        }
        let greatest = model.rows.iter().filter_map(|row| row.n).max();
        let totals = format!("{}|{}", model.rows.len(), greatest.unwrap_or(-1));
        assert_eq!(
            rows(&session, "SELECT count(*), coalesce(max(n), -1) FROM t"),
            [totals],
            "{context}"
        );
    }
}

#[test]
fn a_table_in_memory_agrees_with_the_model() {
    (0..4).for_each(|seed| play(seed, 60, 100, None));
    play(4, 10_000, 50, None);
}

#[test]
fn a_table_on_disk_agrees_with_the_model_after_each_reopening() {
    (10..13).for_each(|seed| play(seed, 60, 100, Some(&Place::new())));
    (13..15).for_each(|seed| play(seed, 10_000, 60, Some(&Place::new())));
}
