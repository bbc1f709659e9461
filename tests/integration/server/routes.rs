//! What each route answers, to good requests and to bad ones.

use std::fs;

use serde_json::{Value, json};
use sipql::arrow::ipc::reader::StreamReader;

use super::{ARROW, CSV, Server, TRIPS, client};

#[test]
fn accept_picks_the_format() {
    let server = Server::start(&[]);
    let lines = server.query("FROM 'trips.csv' LIMIT 1");
    assert_eq!(lines.rows(), "{\"city\":\"Oslo\",\"fare\":12}\n");
    assert_eq!(server.ask("FROM 'trips.csv'", CSV).reply().rows(), TRIPS);
    assert_eq!(server.ask("FROM 'trips.csv' WHERE false", CSV).reply().rows(), "city,fare\n");
    assert_eq!(server.query("FROM 'trips.csv' WHERE false").rows(), "");

    let arrow = server.ask("FROM range(100000)", ARROW).reply();
    let batches = StreamReader::try_new(&arrow.body[..], None).unwrap();
    assert_eq!(batches.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 100_000);

    let ask = |accept: &str| server.ask("SELECT 1", &format!("Accept: {accept}\r\n")).reply();
    for (accept, expected) in [
        ("*/*", "application/x-ndjson"),
        ("application/jsonl", "application/jsonl"),
        ("*/*, TEXT/CSV", "text/csv"),
        ("application/json", "application/json"),
        ("text/*", "text/csv"),
        ("text/csv;q=0.5, application/x-ndjson;q=0.9", "application/x-ndjson"),
        ("application/*;q=0, */*", "text/csv"),
    ] {
        assert!(ask(accept).headers["content-type"].starts_with(expected), "{accept}");
    }
    ask("text/html, text/csv;q=0").assert_error(406, "request");
}

#[test]
fn a_guessed_type_widens() {
    let server = Server::start(&[]);
    let line = |n| if n == 312_345 { "many\n".to_owned() } else { format!("{n}\n") };
    let text = format!("n\n{}", String::from_iter((0..700_000).map(line)));
    fs::write(server.folder.path().join("root/late.csv"), &text).unwrap();
    assert!(server.ask("FROM 'late.csv'", CSV).reply().rows() == text);
}

#[test]
fn parameters_keep_their_values() {
    let server = Server::start(&[]);
    for json in [
        "-123456789012345678901234567890",
        "0.100000000000000000001",
        "\"'; DROP TABLE t; --\"",
        "true",
        "null",
        "[]",
        r#"{"z":[1,null],"a":{"b":"c"}}"#,
    ] {
        let reply = server.query_with("SELECT $v AS v", &format!("{{\"v\": {json} }}"));
        assert_eq!(reply.rows(), format!("{{\"v\":{json}}}\n"));
    }
    server.query_with("SELECT $v", r#"{"v": 1, "V": 2}"#).assert_error(400, "request");
    server.query_with("SELECT $v", r#"{"v": [1, {"a": 1}]}"#).assert_error(400, "type");
    let deep = format!("{{\"v\": {}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    server.query_with("SELECT $v", &deep).assert_error(400, "limit");
    let missing = server.query_with("SELECT $v", "null").assert_error(400, "name");
    assert!(missing["message"].as_str().unwrap().ends_with("has no value"), "{missing}");
}

#[test]
fn errors_have_a_status_and_a_place() {
    let server = Server::start(&[]);
    let error = server.query("SELECT\n  citty FROM 'trips.csv'").assert_error(400, "name");
    assert_eq!((&error["line"], &error["column"]), (&json!(2), &json!(3)));
    assert_eq!(error["hint"], "did you mean `city`?");
    server.query("SELEC 1").assert_error(400, "syntax");
    server.query("SELECT 1; SELECT 2").assert_error(400, "syntax");
    server.query("FROM 'none.csv'").assert_error(400, "file");
    server.query("SELECT city::INT FROM 'trips.csv'").assert_error(400, "value");
    for body in [
        "",
        "{",
        "{}",
        r#"["SELECT 1", {}]"#,
        r#"{"sql": 1}"#,
        r#"{"sql": "SELECT 1", "threads": 9}"#,
        r#"{"sql": "SELECT 1", "params": [1]}"#,
    ] {
        server.post("/v1/query", "", body).assert_error(400, "request");
    }
    server.get("/v2", "").assert_error(404, "request");
    let wrong_method = server.get("/v1/query", "");
    wrong_method.assert_error(405, "request");
    assert_eq!(wrong_method.headers["allow"], "POST");
}

#[test]
fn a_plan_runs_nothing() {
    let server = Server::start(&["--table", "trips=trips.csv"]);
    let plan = |sql| server.post("/v1/plan", "", &json!({"sql": sql}).to_string()).json();
    let described = plan("SELECT city::INT AS n FROM trips WHERE fare > $least");
    assert_eq!(described["schema"], json!([{"name": "n", "type": "INTEGER"}]));
    assert_eq!(described["parameters"], json!([{"name": "least", "type": "BIGINT"}]));
    assert_eq!(described["tables"], json!([{"name": "trips", "columns": ["city", "fare"]}]));
    assert!(plan(super::SILENT)["plan"].as_str().unwrap().contains("aggregate"));
}

#[test]
fn tables_are_listed_even_if_one_is_gone() {
    let server = Server::start(&["-t", "a\"b=outside.csv", "-t", "trips=trips.csv"]);
    fs::remove_file(server.folder.path().join("root/trips.csv")).unwrap();
    let tables = server.get("/v1/tables", "").json()["tables"].take();
    assert_eq!(
        tables[0],
        json!({"name": "a\"b", "columns": [{"name": "word", "type": "VARCHAR"}]})
    );
    assert_eq!(tables[1]["error"]["kind"], "file");
}

#[test]
fn every_route_of_the_openapi_document_answers() {
    let server = Server::start(&[]);
    let document = server.get("/openapi.json", "").json();
    assert_eq!(document["info"]["version"], env!("CARGO_PKG_VERSION"));
    let example = document["components"]["schemas"]["Question"]["examples"][0].to_string();
    let (paths, mut connection) = (document["paths"].as_object().unwrap(), server.connect());
    assert_eq!(paths.len(), 6);
    for (path, methods) in paths {
        let request = match methods.get("post") {
            Some(_) => client::post(path, "", &example),
            None => client::get(path, ""),
        };
        let reply = connection.send(request).reply();
        assert_eq!(reply.status, 200, "{path}");
        assert!(path == "/metrics" || reply.json().is_object(), "{path}");
    }
}

#[test]
fn notes_come_in_a_header_and_a_trailer() {
    let server = Server::start(&[]);
    let name = "tïtled.csv";
    let root = server.folder.path().join("root");
    fs::rename(root.join("titled.csv"), root.join(name)).unwrap();
    let reply = server.ask(&format!("FROM '{name}'"), "TE: trailers\r\n").reply();
    assert_eq!(reply.rows().lines().count(), 2);
    for fields in [&reply.headers, &reply.trailers] {
        let notes: Value = serde_json::from_str(&fields["sipql-notes"]).unwrap();
        assert!(fields["sipql-notes"].is_ascii() && notes[0].as_str().unwrap().contains(name));
    }
}

#[test]
fn the_request_in_the_manual_gives_rows() {
    let (_, rest) = include_str!("../../../docs/server.md").split_once("-d '").unwrap();
    let orders = format!("orders={}/examples/data/orders.csv", env!("CARGO_MANIFEST_DIR"));
    let reply = Server::start(&["--table", &orders]).post(
        "/v1/query",
        "",
        rest.split_once('\'').unwrap().0,
    );
    assert!(reply.rows().starts_with("{\"id\":1,\"total\":108.5}\n"));
}

#[test]
fn a_database_is_served_while_another_process_writes_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("work.sipql");
    let writer = sipql::Session::builder().open(&path).unwrap();
    writer
        .execute("CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS n; CREATE SEQUENCE ids")
        .unwrap();
    let server = Server::start(&["--database", path.to_str().unwrap()]);
    let before = server.query("FROM s.t").rows().to_owned();
    writer.execute("UPDATE s.t SET n = 2; CREATE VIEW outside AS FROM 'Cargo.toml'").unwrap();
    assert_eq!(server.query("FROM s.t").rows(), before.replace('1', "2"));
    writer.execute("CREATE MATERIALIZED VIEW total AS SELECT max(n) AS n FROM s.t").unwrap();
    writer.execute("UPDATE s.t SET n = 3").unwrap();
    assert_eq!(server.query("FROM total").rows(), before.replace('1', "3"));
    let tables = server.get("/v1/tables", "").json();
    assert_eq!(tables["tables"][0]["error"]["kind"], "denied");
    assert_eq!(tables["tables"][2]["name"], "s.t");
    let changes = ["DELETE FROM s.t", "SELECT nextval('ids')", "SELECT setval('ids', 1)", "BEGIN"];
    for sql in changes.into_iter().chain(["FROM table_files('s.t')"]) {
        server.query(sql).assert_error(403, "denied");
    }
}
