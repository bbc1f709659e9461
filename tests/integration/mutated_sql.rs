//! Fuzzes planning and execution with the statements of the grammar tests, a few tokens changed.
//! Any error is a fair answer but an internal one, which is also what a panic becomes.

use std::path::Path;
use std::sync::LazyLock;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use fastrand::Rng;
use regex::Regex;
use sipql::{CancelHandle, ErrorKind, Session};
use sqllogictest::{DefaultColumnType, Record, parse_file};

use crate::grammar::files_under;

/// For each file. The variable of this name sets another number.
const MUTANTS: usize = 12;

/// A mutant may have no end.
const PATIENCE: Duration = Duration::from_millis(300);

const EDGES: &[&str] = &[
    "NULL",
    "0",
    "-1",
    "''",
    "'é'",
    "[]",
    "[NULL]",
    "{a: NULL}",
    "*",
    "1e308",
    "'nan'::DOUBLE",
    "9223372036854775807",
    "-9223372036854775808",
    "2147483648",
    "99999999999999999999999999999999999999",
    "0.00000000000000000000000000000000001",
    "'infinity'::DATE",
    "'-infinity'::TIMESTAMP",
    "INTERVAL 2147483647 MONTH",
    "TRUE",
    "(SELECT NULL)",
    "'\\xff'::BLOB",
];

fn tokens(sql: &str) -> Vec<&str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"'[^']*'|"[^"]*"|[\w.]+|::|<=|>=|<>|->|:=|=>|\|\||\S"#).unwrap()
    });
    TOKEN.find_iter(sql).map(|found| found.as_str()).collect()
}

fn mutant<'a>(mut own: Vec<&'a str>, other: &[&'a str], rng: &mut Rng) -> String {
    for _ in 0..rng.usize(1..3) {
        let (place, from) = (rng.usize(..own.len()), rng.usize(..other.len()));
        let is_a_value = |token: &str| {
            token.starts_with(|c: char| c == '\'' || c.is_ascii_digit() || c.is_lowercase())
        };
        let value = (place..own.len()).find(|&place| is_a_value(own[place])).unwrap_or(place);
        match rng.u8(..8) {
            0..4 => own[value] = EDGES[rng.usize(..EDGES.len())],
            4 | 5 => {
                own[value] =
                    other[from..].iter().find(|token| is_a_value(token)).unwrap_or(&other[from])
            }
            6 if own.len() > 1 => drop(own.remove(place)),
            _ => {
                drop(own.splice(place..place, other[from..].iter().take(rng.usize(1..5)).copied()))
            }
        }
    }
    own.join(" ")
}

fn internal_error(session: &Session, sql: &str) -> Option<String> {
    let (cancel, (running, ended)) = (CancelHandle::default(), channel::<()>());
    let session = session.cancelled_by(cancel.clone());
    std::thread::spawn(move || {
        (ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout)).then(|| cancel.cancel())
    });
    let outcome =
        session.sql(sql).and_then(|query| query.run().try_for_each(|batch| batch.map(drop)));
    drop(running);
    outcome
        .err()
        .filter(|error| error.kind() == ErrorKind::Internal)
        .map(|error| format!("{sql}\n  {}", error.message()))
}

#[test]
fn no_mutant_of_a_query_causes_an_internal_error() {
    let mutants = std::env::var("MUTANTS").map_or(MUTANTS, |count| count.parse().unwrap());
    let (mut files, mut failures) = (files_under(Path::new("grammar-tests")), Vec::new());
    files.sort();
    for (file, seed) in files.iter().zip(0..) {
        let (session, mut rng, mut queries) = (
            Session::builder().threads(2).memory_limit(200_000_000).build(),
            Rng::with_seed(seed),
            Vec::new(),
        );
        for record in parse_file::<DefaultColumnType>(file).unwrap() {
            match record {
                Record::Statement { sql, .. } => drop(session.execute(&sql)),
                Record::Query { sql, .. } if !sql.contains("COPY") => queries.push(sql),
                _ => {}
            }
        }
        let queries = Vec::from_iter(queries.iter().map(|sql| tokens(sql)));
        for _ in 0..if queries.is_empty() { 0 } else { mutants } {
            let [own, other] = [(); 2].map(|()| &queries[rng.usize(..queries.len())]);
            failures.extend(internal_error(&session, &mutant(own.clone(), other, &mut rng)));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
