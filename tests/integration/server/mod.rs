//! `sipql serve`, as a process that listens on loopback.

mod client;
mod limits;
mod load;
mod operating;
mod routes;
mod safety;
mod streaming;

use std::fs::OpenOptions;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use self::client::{Connection, Reply};
use crate::folder::Folder;

const TRIPS: &str = "city,fare\nOslo,12\nLima,7\nOslo,\n";

const VIEWS: &str = "
    CREATE MACRO doubled(n) AS n * 2;
    CREATE VIEW fares AS SELECT city, doubled(fare) AS fare FROM 'trips.csv';
    CREATE MATERIALIZED VIEW totals AS SELECT sum(fare) AS total FROM fares;";

/// Queries that outlast any test: one gives nothing, one never stops giving, and one waits.
const SILENT: &str = "SELECT max(range % 7) FROM range(1000000000000000)";
const ENDLESS: &str = "SELECT range AS n, repeat('x', 200) AS filler FROM range(1000000000000000)";
const FOLLOWING: &str = "SELECT city FROM follow('trips.csv')";

const ARROW: &str = "Accept: application/vnd.apache.arrow.stream\r\n";
const CSV: &str = "Accept: text/csv\r\n";

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

struct Server {
    process: Child,
    port: u16,
    folder: Folder,
    messages: BufReader<ChildStderr>,
}

/// The working directory of a server, whose root is `root` in there.
fn folder() -> Folder {
    Folder::of(&[
        ("root/trips.csv", TRIPS),
        ("root/titled.csv", "Größen für 2024\n\nid,size\n1,2\n3,4\n"),
        ("root/.named.csv", "a\n1\n"),
        ("outside.csv", "word\nsecret\n"),
        ("token", "sesame\n"),
        ("root/word", "sesame\n"),
        ("blank", " \n"),
        ("views.sql", VIEWS),
        ("outside.sql", "CREATE VIEW leak AS FROM '../outside.csv'"),
        ("broken.sql", "SELECT 1;\nCREATE VIEW v AS FROM 'root/trips.csv'"),
    ])
}

fn command(folder: &Folder, options: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sipql"));
    command.args(["serve", "--root", "root"]).args(options).current_dir(folder.path());
    command.stdin(Stdio::null()).stderr(Stdio::piped());
    command
}

impl Server {
    fn start(options: &[&str]) -> Self {
        let folder = folder();
        let mut process =
            command(&folder, options).args(["--listen", "127.0.0.1:0"]).spawn().unwrap();
        let (mut messages, mut line) =
            (BufReader::new(process.stderr.take().unwrap()), String::new());
        messages.read_line(&mut line).unwrap();
        let port = line.trim().strip_prefix("listening on http://127.0.0.1:").expect(&line);
        Self { process, port: port.parse().unwrap(), folder, messages }
    }

    fn connect(&self) -> Connection {
        Connection::to(self.port).unwrap()
    }

    fn get(&self, path: &str, headers: &str) -> Reply {
        self.connect().send(client::get(path, headers)).reply()
    }

    fn post(&self, path: &str, headers: &str, body: &str) -> Reply {
        self.connect().send(client::post(path, headers, body)).reply()
    }

    /// Sends a query, and reads nothing yet.
    fn ask(&self, sql: &str, headers: &str) -> Connection {
        let mut connection = self.connect();
        connection.send(query(sql, headers));
        connection
    }

    fn wait_for_the_status(&self, sql: &str, status: u16) {
        let deadline = std::time::Instant::now() + PATIENCE;
        while self.ask(sql, "").head().status != status {
            assert!(std::time::Instant::now() < deadline, "{sql} never got {status}");
        }
    }

    fn query(&self, sql: &str) -> Reply {
        self.ask(sql, "").reply()
    }

    fn query_with(&self, sql: &str, params: &str) -> Reply {
        self.post(
            "/v1/query",
            "",
            &format!(r#"{{"sql": {}, "params": {params}}}"#, Value::from(sql)),
        )
    }

    fn add_trip(&self, line: &str) {
        let path = self.folder.path().join("root/trips.csv");
        OpenOptions::new().append(true).open(path).unwrap().write_all(line.as_bytes()).unwrap();
    }

    fn wait_until_full(&self) {
        eventually("every slot is taken", || self.query("SELECT 1").status == 429);
    }

    fn wait_for_a_slot(&self) {
        eventually("a slot is free", || self.query("SELECT 1").status == 200);
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.id() as i32), signal).unwrap();
    }

    fn exit_code(&mut self) -> Option<i32> {
        eventually("the server exits", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap().code()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn query(sql: &str, headers: &str) -> String {
    client::post("/v1/query", headers, &json!({"sql": sql}).to_string())
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never happened that {what}");
        sleep(Duration::from_millis(20));
    }
}
