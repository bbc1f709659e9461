//! Runs what a newcomer runs first: the programs under `examples/`.

#[path = "../../examples/session.rs"]
#[expect(dead_code, reason = "its `main` only prints")]
mod session;

/// A test that the example's `report` gives these lines.
macro_rules! example {
    ($name:ident at $path:literal gives $($line:literal),+ $(,)?) => {
        #[path = $path]
        #[expect(dead_code, reason = "its `main` only prints")]
        mod $name;

        #[test]
        fn $name() {
            assert_eq!($name::report().unwrap().join("\n"), [$($line),+].join("\n"));
        }
    };
}

example!(word_count at "../../examples/word_count.rs" gives "5 the", "3 a", "2 line");

example!(laziness at "../../examples/laziness.rs" gives
    "map `square`\n  filter `odd`\n    from_partitions `numbers`",
    "nothing has run so far",
    "read 1\ntest 1\nsquare 1\nread 2\ntest 2\nread 3\ntest 3\nsquare 3",
    "collected [1, 9]",
);

example!(inserts_and_deletes at "../../examples/inserts_and_deletes.rs" gives
    "jam: None",
    "tea: Some(400)",
    "the two days to day 1: [(\"tea\", Some(300))]",
    "the two days to day 2: [(\"tea\", Some(400))]",
    "the two days to day 3: [(\"tea\", Some(750))]",
);

example!(partitioned_join at "../../examples/partitioned_join.rs" gives
    "Bergen 15, Bergen 30, Oslo 5",
    "Lima 40, unknown 8",
);

example!(stream_join at "../../examples/stream_join.rs" gives
    "1s: []",
    "2s: [\"ada clicked tea\"]",
    "3s: [\"cy clicked oats\"]",
);

example!(sql_and_closures at "../../examples/sql_and_closures.rs" gives
    "BOOKS: 14 orders, 165 apart",
    "GARDEN: 13 orders, 161 apart",
    "GIFT: 13 orders, 168.25 apart",
    "TOOLS: 14 orders, 173.75 apart",
);

example!(own_functions at "../../examples/own_functions.rs" gives
    r#"["n", "square"] [Compare("n", GtEq, 10)] Some(3)"#,
    "[[5, 3]]",
);

example!(limits at "../../examples/limits.rs" gives
    "Cancelled: cancelled",
    "Timeout: the statement ran past its timeout of 50ms",
    "Memory: `aggregate` needs more than the memory limit of 1 MB",
    "Name: no column named `ranje`",
    "  line 1, column 8: did you mean `range`?",
);

#[path = "../../examples/saved_plan.rs"]
#[expect(dead_code, reason = "its `main` only prints")]
mod saved_plan;

#[test]
fn saved_plan_is_read_and_then_run_twice() {
    let lines = saved_plan::report().unwrap();
    let reads = r#"reads orders ["id", "placed"]"#;
    assert_eq!(lines[..4], ["gives id INTEGER", "takes since DATE", "takes most BIGINT", reads]);
    assert_eq!(lines[7..], ["25 rows since 2023-01-01", "23 rows since 2024-02-01"]);
}

#[path = "../../examples/axum_handler.rs"]
#[expect(dead_code, reason = "its `main` only listens")]
mod axum_handler;

#[tokio::test(flavor = "multi_thread")]
async fn axum_handler_shows_each_customer_its_own_orders() {
    use std::io::{Read, Write};

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, axum_handler::service().unwrap()).into_future());
    for (sql, status, text) in [
        ("SELECT DISTINCT customer FROM orders", "200", "\r\n{\"customer\":7}\n\r\n0\r\n"),
        ("SELECT tags FROM orders", "400", "no column named `tags`"),
        ("FROM 'examples/data/orders.csv'", "400", "examples/data/orders.csv: "),
    ] {
        let (mut client, mut answer) =
            (std::net::TcpStream::connect(address).unwrap(), String::new());
        let head = "POST /7/query HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length:";
        write!(client, "{head} {}\r\n\r\n{sql}", sql.len()).unwrap();
        client.read_to_string(&mut answer).unwrap();
        assert_eq!(answer.split(' ').nth(1), Some(status), "{answer}");
        assert!(answer.contains(text), "{answer}");
    }
}

#[test]
fn session_joins_a_file_to_batches() {
    let mut out = Vec::new();
    session::report(&mut out).unwrap();
    let expected = "tier,orders,total\ngold,6,797.25\nsilver,5,648.75\n";
    assert_eq!(String::from_utf8(out).unwrap(), expected);
}
