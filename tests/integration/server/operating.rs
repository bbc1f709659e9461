//! What whoever runs a server uses: its script, its log and its metrics.

use std::io::BufRead;

use serde_json::{Value, json};

use super::{FOLLOWING, Server, command, folder};

const JSON: &str = "Accept: application/json\r\n";

#[test]
fn the_script_defines_views_for_every_client() {
    let database = tempfile::tempdir().unwrap();
    let database = database.path().join("work.sipql");
    sipql::Session::builder().open(&database).unwrap();
    for more in [&[][..], &["--database", database.to_str().unwrap()]] {
        let server = Server::start(&[&["--init", "views.sql", "-t", "t=trips.csv"], more].concat());
        assert_eq!(server.query("SELECT doubled(total) AS n FROM totals").rows(), "{\"n\":76}\n");
        server.add_trip("Rome,1\n");
        assert_eq!(server.query("FROM totals").rows(), "{\"total\":40}\n");
        let tables: Value = serde_json::from_slice(&server.get("/v1/tables", "").body).unwrap();
        let names = tables["tables"].as_array().unwrap().iter().map(|table| &table["name"]);
        assert_eq!(Vec::from_iter(names), ["t", "fares", "totals"]);
    }
}

#[test]
fn a_script_that_cannot_serve_keeps_the_server_from_starting() {
    for (script, message) in [
        ("outside.sql", "no client could read `leak`"),
        ("broken.sql", "root/trips.csv: no such file\n 2 | CREATE VIEW"),
        ("missing.sql", "missing.sql: "),
    ] {
        let output =
            command(&folder(), &["--init", script, "--listen", "127.0.0.1:0"]).output().unwrap();
        let told = String::from_utf8(output.stderr).unwrap();
        assert!(told.contains(message), "{told}");
        assert_eq!(output.status.code(), Some(2));
    }
}

#[test]
fn json_is_one_document_unless_the_query_has_no_end() {
    let server = Server::start(&[]);
    let document =
        |sql| serde_json::from_slice::<Value>(&server.ask(sql, JSON).reply().body).unwrap();
    assert_eq!(
        document("SELECT fare FROM 'trips.csv'"),
        json!([{"fare": 12}, {"fare": 7}, {"fare": null}])
    );
    assert_eq!(document("FROM range(0)"), json!([]));
    assert_eq!(server.ask(FOLLOWING, JSON).head().headers["content-type"], "application/x-ndjson");
}

#[test]
fn each_request_is_logged_and_counted_with_none_of_its_values() {
    let mut server = Server::start(&["--token-file", "token"]);
    let token = "Authorization: Bearer sesame\r\n";
    server.ask("SELECT 'private'", token).reply();
    server.ask("SELECT 'private'::INT", token).reply();
    server.get("/private?key=private", token);
    server.get("/metrics", "").assert_error(401, "unauthorized");
    for expected in [
        "route=/v1/query status=200 outcome=ok",
        "route=/v1/query status=400 outcome=value",
        "route=- status=404 outcome=request",
        "route=/metrics status=401 outcome=unauthorized",
    ] {
        let mut line = String::new();
        server.messages.read_line(&mut line).unwrap();
        assert!(
            line.contains(&format!("Z client=127.0.0.1 protocol=http {expected} ms=")),
            "{line}"
        );
    }
    let metrics = String::from_utf8(server.get("/metrics", token).body).unwrap();
    for line in [
        r#"sipql_requests_total{protocol="http",route="/v1/query",outcome="value"} 1"#,
        r#"sipql_request_duration_seconds_bucket{protocol="http",route="/v1/query",le="+Inf"} 2"#,
        "sipql_log_lines_dropped_total 0",
    ] {
        assert!(metrics.lines().any(|own| own == line), "{metrics}");
    }
}

#[test]
fn a_log_that_nobody_reads_holds_up_no_client() {
    let server = Server::start(&[]);
    let mut connection = server.connect();
    // More lines than a pipe and the server's own queue hold.
    for _ in 0..6000 {
        assert_eq!(connection.send(super::client::get("/healthz", "")).reply().status, 200);
    }
    let metrics = String::from_utf8(server.get("/metrics", "").body).unwrap();
    assert!(!metrics.contains("sipql_log_lines_dropped_total 0"), "{metrics}");
}
