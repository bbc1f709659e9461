//! A writer that is killed, or finds its disk full, leaves its last commit whole.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use sipql::Session;

use super::{Place, rows};

const BANK: &str = "
    CREATE TABLE accounts AS SELECT range AS id, 0::BIGINT AS balance FROM range(20000);
    CREATE TABLE payments(round BIGINT, amount BIGINT, note VARCHAR)";

/// Both tables tell how much was paid.
const AUDIT: &str = "
    SELECT (SELECT sum(balance) FROM accounts) = coalesce(sum(amount), 0), coalesce(max(round), 0)
    FROM payments";

/// Each round prints its number once it is committed. Some write files, and some only the catalog.
fn script(first_round: usize, rng: &mut fastrand::Rng) -> String {
    let round = |round| {
        let count = *rng.choice(&[1, 1, 30, 3000, 9000]).unwrap();
        let ending = if rng.u8(0..6) == 0 { "CHECKPOINT;" } else { "" };
        format!(
            "BEGIN; UPDATE accounts SET balance = balance + 1 WHERE id < {count};
             INSERT INTO payments SELECT {round}, 1, repeat('x', 20) FROM range({count});
             COMMIT; SELECT {round} AS round; {ending}\n"
        )
    };
    (first_round..first_round + 200).map(round).collect()
}

fn last_round(session: &Session) -> usize {
    let audit = rows(session, AUDIT).remove(0);
    audit.strip_prefix("true|").expect("the tables disagree").parse().unwrap()
}

#[test]
fn a_writer_is_killed_at_random_beside_a_reader() {
    let place = Place::with(BANK);
    let script_path = place.0.path().join("pay.sql");
    let is_over = AtomicBool::new(false);
    let mut rng = fastrand::Rng::with_seed(1);
    let watch = || {
        let reader = Session::builder().threads(1).open_read_only(place.path()).unwrap();
        let mut seen = 0;
        while !is_over.load(Ordering::Relaxed) {
            let round = last_round(&reader);
            assert!(std::mem::replace(&mut seen, round) <= round);
        }
    };
    let kill_writers = || {
        let mut done = 0;
        for _ in 0..25 {
            fs::write(&script_path, script(done + 1, &mut rng)).unwrap();
            let mut command = Command::new(env!("CARGO_BIN_EXE_sipql"));
            command.arg(place.path()).arg(&script_path).stdout(Stdio::piped());
            let mut writer = command.spawn().unwrap();
            let lines = BufReader::new(writer.stdout.take().unwrap()).lines();
            let mut rounds = lines.filter_map(|line| line.unwrap().parse::<usize>().ok());
            let early = rounds.by_ref().take(rng.usize(0..3)).last();
            thread::sleep(Duration::from_micros(rng.u64(0..60_000)));
            writer.kill().unwrap();
            assert_eq!(writer.wait().unwrap().code(), None, "it ended by itself");
            let acknowledged = rounds.last().or(early).unwrap_or(done);
            done = last_round(&place.open());
            assert!((acknowledged..=acknowledged + 1).contains(&done), "{acknowledged}, {done}");
        }
    };
    thread::scope(|scope| {
        scope.spawn(watch);
        let outcome = scope.spawn(kill_writers).join();
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });

    let session = place.open();
    let listed = "CHECKPOINT; FROM table_files('accounts') UNION ALL FROM table_files('payments')";
    let in_use = rows(&session, listed).len();
    assert_eq!(place.data_files().len(), in_use);
}

#[test]
fn the_next_writer_removes_what_a_killed_one_left() {
    let place = Place::with(BANK);
    let before = place.data_files();
    fs::write(place.path().join("data/00000000000000ab.parquet"), "half").unwrap();
    place.open().execute("FROM accounts").unwrap();
    assert_eq!(place.data_files().len(), before.len() + 1);
    place.open().execute("CREATE SEQUENCE s").unwrap();
    assert_eq!(place.data_files(), before);
}

/// A limit on the size of files stands in for the end of the disk, at one point after another.
#[test]
fn a_full_disk_is_an_error_that_loses_nothing() {
    let place = Place::with(BANK);
    let mut failures = 0;
    for blocks in [1, 40, 70, 90, 150, 400] {
        let before = last_round(&place.open());
        let rounds = script(before + 1, &mut fastrand::Rng::with_seed(blocks));
        let first_few = Vec::from_iter(rounds.split_inclusive("round;").take(12)).concat();
        let limited = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\"");
        let mut command = Command::new("sh");
        command.args(["-c", &limited, "sh", env!("CARGO_BIN_EXE_sipql")]).arg(place.path());
        let output = command.args(["-c", &first_few]).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() || message.contains("work.sipql: "), "{message}");
        assert!(!message.contains("damaged"), "{message}");
        failures += usize::from(!output.status.success());
        let acknowledged = String::from_utf8(output.stdout).unwrap().matches("round").count();
        assert_eq!(last_round(&place.open()), before + acknowledged, "{blocks}: {message}");
    }
    assert!(failures >= 4, "{failures}");
}
