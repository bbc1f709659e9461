//! Reading JSON and text lines, from files and from pipes.

mod errors;
mod layout;
mod lines;
mod many_keys;
mod null_keys;
mod options;
mod random;
mod sets;
mod types;

use std::fs;

use sipql::{Format, Session, Writer};
use tempfile::TempDir;

use crate::session::csv_of;

/// A folder of files. `@` in a query stands for its path.
struct Files {
    session: Session,
    folder: TempDir,
}

impl Files {
    fn new() -> Self {
        Self { session: Session::builder().threads(3).build(), folder: TempDir::new().unwrap() }
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.folder.path().join(name), content).unwrap();
        self
    }

    /// The one file `t.json`.
    fn json(content: impl AsRef<[u8]>) -> Self {
        Self::new().with("t.json", content)
    }

    fn sql(&self, sql: &str) -> String {
        sql.replace('@', self.folder.path().to_str().unwrap())
    }

    #[track_caller]
    fn rows(&self, sql: &str) -> String {
        csv_of(&self.session, &self.sql(sql)).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// The result as JSON Lines, and the notes.
    fn run(&self, sql: &str) -> sipql::Result<(String, Vec<String>)> {
        let mut batches = self.session.sql(&self.sql(sql))?.run();
        let mut writer = Writer::new(Vec::new(), Format::Jsonl, batches.schema()?).unwrap();
        for batch in batches.by_ref() {
            writer.write(&batch?).unwrap();
        }
        Ok((String::from_utf8(writer.finish().unwrap()).unwrap(), batches.notes()))
    }

    #[track_caller]
    fn types(&self, table: &str) -> String {
        let sql = format!("SELECT string_agg(column_type, '; ') FROM (DESCRIBE FROM {table})");
        self.rows(&sql).lines().nth(1).unwrap().trim_matches('"').to_owned()
    }

    #[track_caller]
    fn assert_fails(&self, sql: &str, mentions: &[&str]) {
        let error = self.run(sql).expect_err("the query should fail");
        let text = format!("{} {}", error.message(), error.hint().unwrap_or_default());
        assert!(mentions.iter().all(|mention| text.contains(mention)), "{mentions:?}: {text}");
    }

    /// A named pipe that gives `content` once.
    #[cfg(unix)]
    fn with_pipe(self, name: &str, content: String) -> Self {
        let path = self.folder.path().join(name);
        assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
        std::thread::spawn(move || fs::write(path, content));
        self
    }
}

/// `record` as a line, so many times that they fill `bytes`. Spaces keep the lines few.
fn repeated(record: &str, bytes: usize) -> String {
    format!("{record:<999}\n").repeat(bytes / 1000)
}

/// More than the head of a file.
const LONG: usize = 600_000;
