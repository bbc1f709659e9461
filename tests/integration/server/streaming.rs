//! Results that take a while: failures midway, continuous queries, clients that leave, and the drain.

use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::Signal;
use sipql::arrow::ipc::reader::StreamReader;

use super::client::{self, Connection};
use super::{ARROW, CSV, ENDLESS, FOLLOWING, SILENT, Server, eventually, query};

pub const FAILS_LATE: &str =
    "SELECT CASE WHEN range < 200000 THEN range ELSE error('late') END AS n FROM range(300000)";

#[test]
fn a_failure_midway_never_looks_complete() {
    let server = Server::start(&["--threads", "1"]);
    let lines = server.query(FAILS_LATE);
    assert!(lines.assert_broken_off("value")["message"].as_str().unwrap().contains("late"));
    assert!(lines.text().starts_with("{\"n\":0}\n"));

    let csv = server.ask(FAILS_LATE, CSV).reply();
    assert!(csv.text().starts_with("n\n0\n") && !csv.is_complete);

    let arrow = server.ask(FAILS_LATE, ARROW).reply();
    let mut batches = StreamReader::try_new(&arrow.body[..], None).unwrap();
    assert!(batches.next().unwrap().is_ok() && batches.any(|batch| batch.is_err()));
    assert!(!arrow.is_complete);
}

#[test]
fn an_old_client_gets_all_or_nothing() {
    let server = Server::start(&["--threads", "1"]);
    let ask = |sql| server.connect().send(query(sql, CSV).replace("HTTP/1.1", "HTTP/1.0")).reply();
    assert_eq!(ask("SELECT 1 AS n").rows(), "n\n1\n");
    ask(FAILS_LATE).assert_error(400, "value");
    ask(ENDLESS).assert_error(505, "request");
    ask(FOLLOWING).assert_error(505, "request");
}

#[test]
fn a_continuous_query_outlasts_the_time_limit() {
    let server = Server::start(&["--timeout", "1"]);
    let mut follower = server.ask(&format!("{FOLLOWING} WHERE fare > 50"), CSV);
    assert_eq!(follower.head().status, 200);
    follower.expect("city\n");
    sleep(Duration::from_millis(2500));
    server.add_trip("Rome,99\n");
    follower.expect("Rome\n");
}

#[test]
fn a_client_that_leaves_frees_its_slot() {
    let server = Server::start(&["--max-queries", "1", "--timeout", "1000", "--threads", "1"]);
    for (sql, extra) in [(SILENT, ""), (ENDLESS, ""), (SILENT, "\r\n")] {
        let mut leaver = server.connect();
        leaver.send(query(sql, "") + extra);
        server.wait_until_full();
        drop(leaver);
        server.wait_for_a_slot();
    }
    let mut leaver = server.ask(FOLLOWING, "");
    assert_eq!(leaver.head().status, 200);
    drop(leaver);
    server.wait_for_the_status(FOLLOWING, 200);
}

#[test]
fn sigterm_drains() {
    let mut server = Server::start(&[]);
    let (mut idle, mut follower) = (server.connect(), server.ask(FOLLOWING, ""));
    // Too large for the sockets' buffers, so it runs for as long as it is not read.
    let mut download = server.ask(&format!("{ENDLESS} LIMIT 200000"), "");
    let (follower_head, download_head) = (follower.head(), download.head());
    assert_eq!(idle.send(client::get("/healthz", "")).reply().status, 200);

    server.signal(Signal::SIGTERM);
    follower.rest(follower_head).assert_broken_off("stopping");
    idle.send(query("SELECT 1", "")).reply().assert_error(503, "stopping");
    eventually("it stops accepting", || Connection::to(server.port).is_err());
    assert_eq!(download.rest(download_head).rows().lines().count(), 200_000);
    assert_eq!(server.exit_code(), Some(0));
}

#[test]
fn a_drain_waits_for_no_idle_or_stuck_client() {
    let mut server = Server::start(&["--timeout", "1"]);
    let (_idle, mut stuck) = (server.connect(), server.ask(ENDLESS, ""));
    assert_eq!(stuck.head().status, 200);
    server.signal(Signal::SIGINT);
    assert_eq!(server.exit_code(), Some(0));
}
