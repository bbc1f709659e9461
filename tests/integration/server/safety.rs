//! Who is answered, and what a query may touch.

use std::os::unix::fs::symlink;

use super::{Server, client, command, folder, query};

#[test]
fn a_web_page_cannot_drive_it() {
    let server = Server::start(&[]);
    let with =
        |old, new: &str| server.connect().send(query("SELECT 1", "").replace(old, new)).reply();
    for host in ["LOCALHOST:80", "127.0.0.1:1234", "[::1]:1234"] {
        assert_eq!(with("localhost", host).status, 200, "{host}");
    }
    for host in ["a.invalid", "localhost.a.invalid", "127.0.0.1.a.invalid", "a@localhost", ""] {
        with("localhost", host).assert_error(403, "denied");
    }
    with("Host: localhost\r\n", "").assert_error(403, "denied");
    for content_type in ["text/plain", "text/plain; application/json", "multipart/form-data"] {
        with("application/json", content_type).assert_error(415, "request");
    }
    assert_eq!(with("application/json", "application/json; charset=utf-8").status, 200);
    let preflight = with("POST", "OPTIONS");
    assert_eq!(preflight.status, 405);
    assert!(!preflight.headers.keys().any(|name| name.starts_with("access-control")));
}

#[test]
fn a_token_guards_all_but_health() {
    let server = Server::start(&["--token-file", "token"]);
    assert_eq!(server.get("/healthz", "").json()["status"], "ok");
    for path in ["/v1/tables", "/openapi.json", "/none"] {
        assert_eq!(server.get(path, "").headers["www-authenticate"], "Bearer");
    }
    let ask = |path, credentials: &str| {
        let header = format!("Authorization: {credentials}\r\n");
        server.connect().send(client::post(path, &header, r#"{"sql": "SELECT 1"}"#)).reply()
    };
    for path in ["/v1/query", "/v1/plan"] {
        for wrong in ["Bearer sesam", "Bearer sesame2", "Bearer ", "Basic sesame", "sesame"] {
            ask(path, wrong).assert_error(401, "unauthorized");
        }
        assert_eq!(ask(path, "bearer sesame").status, 200);
    }
}

#[test]
fn bad_options_are_usage_errors() {
    let folder = folder();
    for (options, mention) in [
        (&["--listen", "0.0.0.0:0"][..], "--token-file"),
        (&["--token-file", "blank"], "is empty"),
        (&["--token-file", "none"], "none"),
        (&["--token-file", "root/../root/word"], "under the root"),
        (&["--temp-dir", "none"], "no such folder"),
        (&["--table", "t=none.csv"], "no such file"),
        (&["--table", "t=/dev/stdin"], "standard input"),
        (&["-t", "t=trips.csv", "-t", "T=outside.csv"], "two tables"),
        (&["--timeout", "0"], "above zero"),
        (&["--max-queries", "0"], "--max-queries"),
    ] {
        let output = command(&folder, options).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && message.contains(mention), "{message}");
    }
}

#[test]
fn a_query_only_reads_and_only_under_the_root() {
    let server = Server::start(&["--table", "chosen=outside.csv"]);
    let (outside, root) =
        (server.folder.path().join("outside.csv"), server.folder.path().join("root"));
    symlink(&outside, root.join("link.csv")).unwrap();
    for path in ["../outside.csv", "../*.csv", "link.csv", outside.to_str().unwrap(), "/dev/stdin"]
    {
        server.query(&format!("FROM read_csv('{path}')")).assert_error(403, "denied");
        let body = serde_json::json!({"sql": "FROM $path", "params": {"path": path}});
        server.post("/v1/plan", "", &body.to_string()).assert_error(403, "denied");
    }
    for sql in [
        "COPY chosen TO 'out.csv'",
        "CREATE TABLE t (a INT)",
        "DROP TABLE chosen",
        "SET threads = 1",
    ] {
        server.query(sql).assert_error(403, "denied");
    }
    assert!(!root.join("out.csv").exists());
    assert_eq!(server.query("FROM chosen").rows(), "{\"word\":\"secret\"}\n");
    assert_eq!(server.query_with("SELECT $mine", r#"{"mine": 1}"#).status, 200);
    server.query("SELECT $mine").assert_error(400, "name");
}

#[test]
fn hidden_files_are_served_only_as_tables() {
    let server = Server::start(&[]);
    let root = server.folder.path().join("root");
    std::fs::create_dir(root.join(".git")).unwrap();
    for name in [".env", ".git/config.csv"] {
        std::fs::write(root.join(name), "key\nsecret\n").unwrap();
    }
    std::os::unix::fs::symlink(".env", root.join("link.csv")).unwrap();
    for path in [".env", ".nothing", ".git", ".git/config.csv", ".git/*", "a/../.env", "link.csv"] {
        server.query(&format!("FROM read_csv('{path}')")).assert_error(403, "denied");
    }
    for sql in ["FROM glob('.*')", "FROM glob('.g*/*')", "FROM '.e?v'", "FROM 'env'"] {
        let reply = server.query(sql);
        assert!(
            !reply.text().contains(".env") && !reply.text().contains("config"),
            "{}",
            reply.text()
        );
    }
    let named = Server::start(&["-t", "t=root/.named.csv"]);
    assert_eq!(named.query("FROM t").rows(), "{\"a\":1}\n");
}
