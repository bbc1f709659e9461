//! A job that is run again and again over a folder, as cron would run it.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use sipql::{Batches, Session, SessionBuilder};
use tempfile::TempDir;

use super::{Tally, csv};
use crate::file_sets::gzip;

/// In SQL, `~` is its folder.
pub struct Job {
    folder: TempDir,
    /// What all its runs have given.
    given: Tally,
}

impl Job {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("in")).unwrap();
        Self { folder, given: Tally::default() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn sql(&self, sql: &str) -> String {
        sql.replace('~', self.folder.path().to_str().unwrap())
    }

    /// Puts a file in place by a rename, an hour old. One named `.gz` is compressed.
    pub fn deliver(&self, name: &str, text: &str) {
        let bytes = if name.ends_with(".gz") { gzip(text) } else { text.into() };
        self.write("draft", bytes);
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.rename("draft", name);
    }

    /// Writes over a file in place, an hour ago.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
        self.age(name);
    }

    pub fn age(&self, name: &str) {
        let file = File::options().write(true).open(self.path(name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    }

    pub fn rename(&self, old: &str, new: &str) {
        fs::rename(self.path(old), self.path(new)).unwrap();
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap().replace(&self.sql("~"), "~")
    }

    pub fn builder(&self) -> SessionBuilder {
        Session::builder().once(true).checkpoint(self.path("state"))
    }

    /// The changes of one run of a script as CSV, or its error and the hint.
    pub fn attempt(&self, script: &str) -> Result<Vec<String>, String> {
        let session = self.builder().build();
        let mut changes = Vec::new();
        for statement in sipql::Script::new(&self.sql(script)) {
            let mut run = || {
                let mut batches = session.statement(&statement)?.allow_widening().run();
                batches.try_for_each(|batch| batch.map(|batch| changes.push(csv(&batch))))
            };
            run().map_err(|error| {
                let hint = error.hint().unwrap_or_default();
                format!("{} | {hint}", error.message()).replace(&self.sql("~"), "~")
            })?;
        }
        Ok(changes)
    }

    /// Runs it, and gives the rows that all runs so far add up to. Whole numbers are spelled alike.
    #[track_caller]
    pub fn run(&mut self, script: &str) -> String {
        for change in self.attempt(script).unwrap_or_else(|error| panic!("{script}: {error}")) {
            self.given.add(&without_point_zero(&change));
        }
        self.given.text()
    }

    /// Gives the error, which must have all `mentions`.
    #[track_caller]
    pub fn assert_refused(&self, script: &str, mentions: &[&str]) -> String {
        let error = self.attempt(script).expect_err(script);
        assert!(mentions.iter().all(|it| error.contains(it)), "{mentions:?}: {error}");
        error
    }

    /// What a batch query gives, as [`run`](Self::run) spells it.
    #[track_caller]
    pub fn ask(&self, sql: &str) -> String {
        let mut rows = Tally::default();
        for batch in Session::new().execute(&self.sql(sql)).unwrap() {
            rows.add(&without_point_zero(&csv(&batch)));
        }
        rows.text().replace(&self.sql("~"), "~")
    }

    /// Starts it with no checkpoint, to run on.
    pub fn watch(&self, sql: &str) -> Live {
        let query = Session::new().with_timeout(Duration::from_secs(60)).sql(&self.sql(sql));
        Live { batches: query.unwrap().allow_widening().run(), given: Tally::default() }
    }
}

pub struct Live {
    batches: Batches,
    given: Tally,
}

impl Live {
    /// Takes micro-batches until they add up to `rows`.
    #[track_caller]
    pub fn reaches(&mut self, rows: &str) {
        while self.given.text() != rows {
            let change = self.batches.next().unwrap();
            let change = change.unwrap_or_else(|error| panic!("{error}, at {}", self.given.text()));
            self.given.add(&without_point_zero(&csv(&change)));
        }
    }
}

pub fn without_point_zero(csv: &str) -> String {
    csv.replace(".0,", ",").replace(".0\n", "\n")
}

/// Each `read_…(…)` call that an error's hint suggests.
pub fn suggested_calls(error: &str) -> Vec<String> {
    let (_, hint) = error.split_once(" | ").unwrap();
    let call = |(start, _)| {
        let rest: &str = &hint[start..];
        rest[..=rest.find(')').unwrap()].to_owned()
    };
    hint.match_indices("read_").map(call).collect()
}
