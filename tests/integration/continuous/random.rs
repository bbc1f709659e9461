//! The real binary, through random deliveries, drift and kills. Its outputs must add up to the batch
//! query over all records that were delivered.

use std::process::Command;
use std::time::Duration;

use fastrand::Rng;

use super::job::{Job, without_point_zero};
use super::{Tally, append};

/// `LANDING_SEEDS=200 cargo test random_deliveries` tries more.
const SEEDS: u64 = 3;
const EVENTS: usize = 14;

const SUMMARY: &str =
    "SELECT k, count(*) AS n, sum(v) AS total, max(late) AS most FROM $ GROUP BY k";
const ROWS: &str = "SELECT id, k, v FROM $";

struct World {
    job: Job,
    rng: Rng,
    /// Each file that is there, with its text.
    files: Vec<(String, String)>,
    /// Those that have been through a whole run since they last changed, and so may be cleared out.
    settled: Vec<String>,
    names: usize,
    records: String,
    count: usize,
}

impl World {
    /// Later ones may have fractions, and values in a column that was empty.
    fn rows(&mut self) -> String {
        let mut rows = String::new();
        for _ in 0..self.rng.usize(1..40) {
            self.count += 1;
            let has_drifted = self.count > 60 && self.rng.u8(..20) == 0;
            let fraction = if has_drifted && self.rng.bool() { ".25" } else { "" };
            let late = if has_drifted { self.rng.u8(..).to_string() } else { String::new() };
            rows += &format!(
                "{},{},{}{fraction},{late}\n",
                self.count,
                self.rng.u8(..4),
                self.rng.u8(..)
            );
        }
        self.records += &rows;
        rows
    }

    fn new_text(&mut self) -> String {
        format!("id,k,v,late\n{}", self.rows())
    }

    fn add(&mut self, name: String, text: String) {
        self.job.deliver(&name, &text);
        self.files.push((name, text));
    }

    fn event(&mut self) {
        self.names += 1;
        if self.files.is_empty() || self.rng.u8(..5) == 0 {
            let text = self.new_text();
            return self.add(format!("in/file{}.csv", self.names), text);
        }
        let (name, text) = self.files.swap_remove(self.rng.usize(..self.files.len()));
        let was_settled = self.settled.contains(&name);
        self.settled.retain(|settled| *settled != name);
        let is_plain = name.ends_with(".csv");
        let rotated = format!("{name}.{}", self.names);
        match self.rng.u8(..8) {
            0 if was_settled => self.job.remove(&name),
            1 => self.add(name, text),
            2 if is_plain => {
                let rows = self.rows();
                append(self.job.path(&name), &rows);
                self.files.push((name, text + &rows));
            }
            3 if is_plain => {
                self.job.rename(&name, &rotated);
                self.files.push((rotated, text));
                let text = self.new_text();
                self.add(name, text);
            }
            4 if is_plain => {
                self.add(rotated, text);
                let text = self.new_text();
                self.job.write(&name, &text);
                self.files.push((name, text));
            }
            5 if !name.ends_with(".gz") => {
                self.add(
                    format!("{name}.gz").replace(".csv.gz", &format!(".csv.{}.gz", self.names)),
                    text,
                );
                self.job.remove(&name);
            }
            _ => {
                let rows = self.rows();
                self.add(name, text + &rows);
            }
        }
    }

    fn command(&self, flags: &[&str]) -> Command {
        let copy = |query: &str, to: &str| {
            format!("COPY ({}) TO {to};", query.replace('$', "follow('in/*')"))
        };
        let script = [
            copy(ROWS, "'rows.csv'"),
            copy(SUMMARY, "'summary.csv'"),
            copy(ROWS, "'lake' (FORMAT parquet, PARTITION_BY k)"),
        ];
        let mut command = Command::new(env!("CARGO_BIN_EXE_sipql"));
        command.args(["--checkpoint", "state", "-c", &script.concat()]).args(flags);
        command.current_dir(self.job.path(""));
        command
    }

    fn run_and_kill(&mut self) {
        let flags: &[&str] =
            if self.rng.bool() { &["--once", "--batch-rows", "1"] } else { &["--batch-rows", "3"] };
        let mut run = self.command(flags).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(self.rng.u64(..300)));
        run.kill().unwrap();
        assert!(run.wait().unwrap().code().is_none_or(|code| code == 0));
    }

    fn run_and_check(&mut self, seed: u64) {
        let output = self.command(&["--once"]).output().unwrap();
        assert!(
            output.status.success(),
            "seed {seed}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        self.settled = self.files.iter().map(|(name, _)| name.clone()).collect();
        let job = &self.job;
        job.write("all.csv", &self.records);
        let all = "read_csv('~/all.csv', columns => {'id': 'INT', 'k': 'INT', 'v': 'DOUBLE', 'late': 'INT'})";
        let written = |name: &str| Tally::of(&without_point_zero(&job.read(name))).text();
        let rows = job.ask(&ROWS.replace('$', all));
        assert_eq!(written("rows.csv"), rows, "seed {seed}");
        assert_eq!(job.ask(&ROWS.replace('$', "'~/lake'")), rows, "seed {seed}");
        assert_eq!(written("summary.csv"), job.ask(&SUMMARY.replace('$', all)), "seed {seed}");
    }
}

#[test]
fn random_deliveries_drift_and_kills_add_up_to_the_batch_answer() {
    let seeds = std::env::var("LANDING_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut world = World {
            job: Job::new(),
            rng: Rng::with_seed(seed),
            files: Vec::new(),
            settled: Vec::new(),
            names: 0,
            records: String::new(),
            count: 0,
        };
        for _ in 0..EVENTS {
            world.event();
            match world.rng.u8(..4) {
                0 => world.run_and_kill(),
                1 => world.run_and_check(seed),
                _ => {}
            }
        }
        world.run_and_check(seed);
    }
}
