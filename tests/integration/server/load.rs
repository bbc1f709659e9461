//! Many clients at once, some of them rude: no answer is wrong, and nothing is left behind.
#![cfg(target_os = "linux")]

use std::fs;
use std::thread::{scope, sleep};
use std::time::Duration;

use super::client::Reply;
use super::streaming::FAILS_LATE;
use super::{CSV, ENDLESS, FOLLOWING, SILENT, Server, eventually, query};

const CLIENTS: usize = 64;
const KINDS: usize = 10;
const PAUSE: Duration = Duration::from_millis(30);

/// For the allocator's own records, and code that only the load has run.
const SLACK_KB: usize = 16 << 10;

#[derive(Debug)]
struct Usage {
    threads: usize,
    descriptors: usize,
    memory_kb: usize,
}

fn usage(server: &Server) -> Usage {
    let process = format!("/proc/{}", server.process.id());
    let status = fs::read_to_string(format!("{process}/status")).unwrap();
    let field = |name: &str| {
        let value = status.lines().find_map(|line| line.strip_prefix(name))?;
        value.split_whitespace().next()?.parse().ok()
    };
    Usage {
        threads: field("Threads:").unwrap(),
        descriptors: fs::read_dir(format!("{process}/fd")).unwrap().count(),
        memory_kb: field("RssAnon:").or_else(|| field("VmRSS:")).unwrap(),
    }
}

/// A client that is told to come back does so.
fn served(ask: impl Fn() -> Reply) -> Reply {
    let mut reply = Reply::default();
    eventually("a request is served", || {
        reply = ask();
        reply.status != 429
    });
    reply
}

/// One request, whose right answer depends on `n`, so that no other request's will pass for it.
fn act(server: &Server, kind: usize, n: usize) {
    let params = format!(r#"{{"n": {n}}}"#);
    match kind {
        0 => {
            let sql = "SELECT sum(fare) + $n AS n FROM 'trips.csv'";
            assert_eq!(served(|| server.query_with(sql, &params)).json()["n"], 19 + n);
        }
        1 => {
            let sql = "SELECT count(DISTINCT range) AS n FROM range(20000 + $n)";
            assert_eq!(served(|| server.query_with(sql, &params)).json()["n"], 20_000 + n);
        }
        2 => {
            let error = served(|| server.query(&format!("SELECT c{n}"))).assert_error(400, "name");
            assert_eq!(error["message"], format!("no column named `c{n}`"));
        }
        3 => _ = served(|| server.query("FROM '../outside.csv'")).assert_error(403, "denied"),
        4 => _ = server.post("/v1/query", "", "{\"sql").assert_error(400, "request"),
        5 => {
            let request = query(&format!("FROM range({n}, {n} + 20000)"), CSV);
            let slowly = || {
                let mut connection = server.connect();
                for piece in request.as_bytes().chunks(50) {
                    connection.send(piece);
                    sleep(PAUSE);
                }
                let head = connection.head();
                sleep(PAUSE);
                connection.rest(head)
            };
            let rows = String::from_iter((n..n + 20_000).map(|n| format!("{n}\n")));
            assert!(served(slowly).rows() == format!("range\n{rows}"), "the rows from {n}");
        }
        6 => match served(|| server.query(FAILS_LATE)) {
            // Another worker may get to the failure before the first rows are sent.
            early if early.status != 200 => _ = early.assert_error(400, "value"),
            late => _ = late.assert_broken_off("value"),
        },
        7 => {
            let _abandoned = server.ask(SILENT, "");
            sleep(PAUSE);
        }
        _ => {
            let sql = if kind == 8 { ENDLESS } else { FOLLOWING };
            assert_eq!(served(|| server.ask(sql, "").head()).status, 200);
        }
    }
}

#[test]
fn a_mixed_load_gets_no_wrong_answer_and_leaves_nothing_behind() {
    let server = &Server::start(&["--threads", "2", "--timeout", "1000"]);
    let before = usage(server);
    scope(|scope| {
        for client in 0..CLIENTS {
            let turns = (client * KINDS + client..).take(KINDS / 2);
            scope.spawn(move || turns.for_each(|n| act(server, n % KINDS, n)));
        }
    });
    let busy = usage(server);
    eventually(&format!("the server goes from {busy:?} back to {before:?}"), || {
        let now = usage(server);
        (now.threads, now.descriptors) == (before.threads, before.descriptors)
            && now.memory_kb <= before.memory_kb + SLACK_KB
    });
    println!("before: {before:?}, at the end: {busy:?}, after: {:?}", usage(server));
    act(server, 0, 1);
}
