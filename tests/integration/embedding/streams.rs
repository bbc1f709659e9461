//! Results as async streams.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use futures_executor::block_on;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use sipql::extend::ScalarFunction;
use sipql::{ErrorKind, Format, Session};

use crate::folder::Folder;

#[test]
fn a_stream_has_the_batches_the_notes_and_the_errors() {
    let folder = Folder::of(&[("a.csv", "A title\n\nid,size\n1,2\n3,4\n")]);
    let session = Session::new();
    block_on(async {
        let mut stream =
            session.stream(&format!("FROM '{}/a.csv'", folder.path().display())).await.unwrap();
        assert_eq!(stream.schema().field(1).name(), "size");
        assert_eq!(stream.try_next().await.unwrap().unwrap().num_rows(), 2);
        assert!(stream.next().await.is_none() && stream.next().await.is_none());
        assert_eq!(stream.notes().len(), 1);

        let json = session
            .stream_as("FROM range(2)", Format::Json)
            .await
            .unwrap()
            .try_concat()
            .await
            .unwrap();
        let json: serde_json::Value = serde_json::from_slice(&json).unwrap();
        assert_eq!(json, serde_json::json!([{"range": 0}, {"range": 1}]));

        assert_eq!(session.stream("FROM nowhere").await.unwrap_err().kind(), ErrorKind::Name);
        let late =
            session.stream("SELECT 1 // (range - 900000) FROM range(1000000)").await.unwrap();
        let items = late.collect::<Vec<_>>().await;
        assert!(items[0].is_ok());
        assert_eq!(items.last().unwrap().as_ref().unwrap_err().kind(), ErrorKind::Value);
    });
}

#[test]
fn dropping_a_stream_or_its_future_stops_the_query() {
    for sql in [
        "SELECT max(tell(range)) FROM range(1000000000000000)",
        "FROM range(1000000000000000) WHERE tell(range) < 0",
    ] {
        // The channel closes when the last holder of the function, which is the query, has ended.
        let (sender, calls) = channel();
        let tell = move |n: i64| {
            if n == 0 {
                _ = sender.send(());
            }
            Ok(n)
        };
        let session = Session::builder().threads(1).build();
        session.register_scalar("tell", ScalarFunction::of_rows(tell).unwrap().volatile()).unwrap();
        let mut first = Box::pin(async move { session.stream(sql).await?.try_next().await });
        while calls.recv_timeout(Duration::from_millis(10)).is_err() {
            assert!((&mut first).now_or_never().is_none());
        }
        drop(first);
        assert_eq!(
            calls.recv_timeout(Duration::from_secs(60)),
            Err(RecvTimeoutError::Disconnected)
        );
    }
}
