//! What is shown and stored of secrets and signed URLs. Real servers are in `tests/connectors`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use sipql::{ErrorKind, Policy, QueryPlan, Session};

/// The address of a server that gives one small table at any path, with no ranges or length.
fn server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            _ = client.write_all(b"HTTP/1.0 200 OK\r\n\r\nn\n7\n");
        }
    });
    address
}

#[test]
fn no_error_shows_a_secret_of_its_own_statement_or_of_another() {
    let scripts = [
        "CREATE SECRET (TYPE s3, KEY_ID 'id', SECRET 'hush'); SELECT nope",
        "CREATE SECRET (TYPE s3, KEY_ID 'id',\nSECRET 'hush'); SELECT nope",
        "CREATE SECRET (TYPE s3, KEY_ID 'id' SECRET 'hush')",
        "CREATE SECRET (TYPE s3, KEY_ID 'id', SECRET 'hush') 'hush'",
        "CREATE SECRET (TYPE s3, KEY_ID 'id', SECRET 'hush",
        "CREATE SECRET (TYPE s3, KEY_ID 'id', SECRT 'hush')",
        "CREATE SECRET (TYPE s3, KEY_ID 'id', SECRET 'hush'::INT)",
        "CREATE SECRET (TYPE s3, SECRET 'hush')",
        "CREATE PERSISTENT SECRET (TYPE s3, KEY_ID 'id', SECRET 'hush')",
        "CREATE SECRET (TYPE http, BEARER_TOKEN 'hush\n')",
        "FROM 's3://bucket/a.csv?s3_access_key_id=id&s3_secret_access_key=hush'",
        "FROM 'ftp://ann:hush@127.0.0.1/a.csv'",
        "FROM read_csv(1 'https://127.0.0.1/a.csv?sig=hush')",
    ];
    for script in scripts {
        let session = Session::new();
        let error = session.execute(script).err();
        let shown = format!("{0} {0:?}", error.expect(script));
        assert!(!shown.contains("hush"), "{shown}");
    }
}

#[test]
fn a_saved_plan_has_no_signature_and_says_so_when_it_is_run() {
    let url = format!("{}/a.csv?id=1&sig=hush", server());
    let session = Session::new();
    session.execute(&format!("CREATE VIEW v AS FROM '{url}'")).unwrap();
    let plan = session.plan(&format!("FROM v UNION ALL FROM read_csv('{url}')")).unwrap();
    assert!(plan.query(&session).unwrap().run().all(|batch| batch.is_ok()));
    assert!(!plan.save().contains("hush"));
    let failure = QueryPlan::load(&plan.save()).unwrap().query(&session).err().unwrap();
    assert!(failure.message().contains("make the URL a parameter"), "{failure}");
    let definitions =
        session.query::<String>("SELECT view_definition FROM information_schema.views");
    assert!(!definitions.collect().unwrap().concat().contains("hush"));
}

#[test]
fn a_restricted_session_opens_only_its_prefixes_and_the_programs_tables() {
    let address = server();
    let session = Session::new();
    session.register_file("own", format!("{address}/private/a.csv")).unwrap();
    let kind = |policy: &Policy, path: &str| {
        let sql = format!("FROM '{address}/{path}'");
        session.restricted(policy.clone()).execute(&sql).err().map(|error| error.kind())
    };
    let closed = Policy::no_files();
    let open = Policy::no_files().and_urls_under(&format!("{address}/pub/")).unwrap();
    assert_eq!(kind(&closed, "pub/a.csv"), Some(ErrorKind::Denied));
    assert_eq!(kind(&open, "pub/a.csv"), None);
    for path in ["private/a.csv", "pub/../private/a.csv", "private/*.csv", "private/a.zip/b.csv"] {
        assert_eq!(kind(&open, path), Some(ErrorKind::Denied), "{path}");
    }
    assert_eq!(session.restricted(closed).query::<i64>("FROM own").collect().unwrap(), [7]);
}

#[tokio::test]
async fn a_url_can_be_read_from_a_thread_of_another_runtime() {
    let sql = format!("FROM '{}/a.csv'", server());
    assert_eq!(Session::new().query::<i64>(&sql).collect().unwrap(), [7]);
}

#[test]
fn a_restricted_session_is_not_told_which_secrets_there_are() {
    let session = Session::new();
    session.execute("CREATE SECRET (TYPE s3, KEY_ID 'id', SECRET 'hush')").unwrap();
    let count = "SELECT assert_true(count(*) = 1) FROM duckdb_secrets()";
    session.execute(count).unwrap();
    let refusal = session.restricted(Policy::no_files()).execute(count).unwrap_err();
    assert!(refusal.to_string().contains("Assertion failed"), "{refusal}");
}
