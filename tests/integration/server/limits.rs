//! The limits on bodies, time, memory and queries at once.

use super::{ENDLESS, FOLLOWING, SILENT, Server, query};

#[test]
fn a_large_body_is_refused_however_it_is_sent() {
    let server = Server::start(&["--max-body", "100"]);
    let padded = |bytes: usize| format!(r#"{{"sql": "SELECT 1"}}{}"#, " ".repeat(bytes - 19));
    assert_eq!(server.post("/v1/query", "", &padded(100)).status, 200);
    server.post("/v1/query", "", &padded(101)).assert_error(413, "limit");
    server.post("/v1/plan", "", &padded(20 << 20)).assert_error(413, "limit");

    let head = "POST /v1/query HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n";
    let announced = format!("{head}Content-Length: 999999999999\r\n\r\n");
    server.connect().send(announced).reply().assert_error(413, "limit");
    let chunks = format!("40\r\n{}\r\n", padded(64)).repeat(2);
    let chunked = format!("{head}Transfer-Encoding: chunked\r\n\r\n{chunks}");
    server.connect().send(chunked).reply().assert_error(413, "limit");
}

#[test]
fn a_query_has_only_so_long() {
    let server = Server::start(&["--timeout", "1", "--max-queries", "1", "--threads", "1"]);
    server.query(SILENT).assert_error(503, "timeout");
    server.wait_for_a_slot();
    server.query("FROM range(1000000000000000)").assert_broken_off("timeout");
}

#[test]
fn a_query_has_its_share_of_the_memory() {
    let server =
        Server::start(&["--memory-limit", "40MB", "--max-queries", "3", "--max-continuous", "1"]);
    let error =
        server.query("SELECT len(list(range)) FROM range(100000000)").assert_error(503, "memory");
    assert!(error["message"].as_str().unwrap().contains("10 MB"), "{error}");
    assert!(!error["hint"].as_str().unwrap().contains("--"), "{error}");
}

#[test]
fn all_that_plans_needs_a_slot() {
    let server = Server::start(&["--max-queries", "1"]);
    let mut holder = server.ask(ENDLESS, "");
    assert_eq!(holder.head().status, 200);
    let refused = server.post("/v1/plan", "", r#"{"sql": "SELECT 1"}"#);
    refused.assert_error(429, "busy");
    assert_eq!(refused.headers["retry-after"], "1");
    server.get("/v1/tables", "").assert_error(429, "busy");
    assert_eq!(server.get("/healthz", "").status, 200);
}

#[test]
fn a_client_that_stops_reading_loses_its_slot() {
    let server = Server::start(&["--max-queries", "1", "--timeout", "1"]);
    server.add_trip(&"Rome,1\n".repeat(5000));
    let follows = "SELECT repeat(city, 2000) FROM follow('trips.csv')";
    for (sql, next) in [(ENDLESS, "SELECT 1"), (follows, FOLLOWING)] {
        let mut stuck = server.ask(sql, "");
        let head = stuck.head();
        assert_eq!(head.status, 200);
        server.wait_for_the_status(next, 200);
        assert!(!stuck.rest(head).is_complete);
    }
}

#[test]
fn a_slow_sender_holds_no_slot_and_is_dropped() {
    let server = Server::start(&["--max-queries", "1"]);
    let (request, mut in_head, mut in_body) =
        (query("SELECT 1", ""), server.connect(), server.connect());
    in_head.send(&request[..30]);
    in_body.send(&request[..request.len() - 1]);
    assert_eq!(server.query("SELECT 1").status, 200);
    in_body.reply().assert_error(408, "request");
    assert_eq!(in_head.line(), None);
}

#[test]
fn continuous_queries_have_slots_of_their_own() {
    let server = Server::start(&["--max-queries", "1", "--max-continuous", "2"]);
    let follow = || {
        let mut connection = server.ask(FOLLOWING, "");
        assert_eq!(connection.head().status, 200);
        connection
    };
    let _both = [follow(), follow()];
    server.query(FOLLOWING).assert_error(429, "busy");
    assert_eq!(server.query("SELECT 1 AS a").rows(), "{\"a\":1}\n");
}
