//! A result for async programs. The engine has no async code, so a thread of its own plans the
//! statement, and pulls each batch when the stream asks for it.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Poll, ready};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures_core::Stream;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::{Batches, Session};
use crate::pipeline::{CancelHandle, catching_panics, worker_thread};
use crate::{Error, Format, Result, Writer};

/// The result of a statement as a [`Stream`], from [`Session::stream`] or [`Session::stream_as`].
/// Dropping it cancels the statement. It works with any async runtime.
///
/// An error is its last item.
#[must_use = "a statement runs only as its stream is polled"]
pub struct ResultStream<T = RecordBatch> {
    requests: mpsc::Sender<()>,
    replies: UnboundedReceiver<Reply<T>>,
    is_waiting: bool,
    schema: SchemaRef,
    notes: Vec<String>,
    cancel: CancelHandle,
}

enum Reply<T> {
    Started(SchemaRef),
    Item(Result<T>),
    Ended { notes: Vec<String> },
}

/// What makes a stream's items of a statement's batches.
trait Items: Sized + 'static {
    type Item: Send + 'static;

    fn next(&mut self, batches: &mut Batches) -> Option<Result<Self::Item>>;
}

struct Plain;

impl Items for Plain {
    type Item = RecordBatch;

    fn next(&mut self, batches: &mut Batches) -> Option<Result<RecordBatch>> {
        batches.next()
    }
}

/// `None` once the output is complete.
struct Encoded(Option<Writer<Vec<u8>>>);

impl Items for Encoded {
    type Item = Vec<u8>;

    fn next(&mut self, batches: &mut Batches) -> Option<Result<Vec<u8>>> {
        let mut writer = self.0.take()?;
        let Some(batch) = batches.next() else { return Some(writer.finish().map_err(unwritten)) };
        Some(batch.and_then(|batch| {
            writer.write(&batch).map_err(unwritten)?;
            Ok(std::mem::take(self.0.insert(writer).output_mut()))
        }))
    }
}

/// A writer to memory fails only for a value that its format cannot hold.
fn unwritten(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(Error::internal)
}

impl Session {
    /// Plans `sql` and starts it, on another thread. It is ready once the columns are sure, so most
    /// failures come here and not in the stream. Dropping the future cancels the statement too.
    ///
    /// ```
    /// # futures_executor::block_on(async {
    /// use futures_util::TryStreamExt;
    ///
    /// let mut batches = sipql::Session::new().stream("FROM range(3)").await?;
    /// assert_eq!(batches.try_next().await?.map(|batch| batch.num_rows()), Some(3));
    /// # Ok::<(), sipql::Error>(()) }).unwrap();
    /// ```
    pub async fn stream(&self, sql: &str) -> Result<ResultStream> {
        ResultStream::start(self, sql, |_| Ok(Plain)).await
    }

    /// As [`stream`](Self::stream), as pieces of bytes in a `format`, such as an HTTP body takes.
    pub async fn stream_as(&self, sql: &str, format: Format) -> Result<ResultStream<Vec<u8>>> {
        let encoded = move |schema| {
            Ok(Encoded(Some(Writer::new(Vec::new(), format, schema).map_err(unwritten)?)))
        };
        ResultStream::start(self, sql, encoded).await
    }
}

impl<T: Send + 'static> ResultStream<T> {
    async fn start<I: Items<Item = T>>(
        session: &Session,
        sql: &str,
        items_for: impl FnOnce(SchemaRef) -> Result<I> + Send + 'static,
    ) -> Result<Self> {
        let cancel = session.overrides.cancel.child();
        let session = session.cancelled_by(cancel.clone());
        let sql = sql.to_owned();
        let (requests, requested) = mpsc::channel();
        let (replier, replies) = unbounded_channel();
        let work = move || {
            let reply = |reply| _ = replier.send(reply);
            let run = || {
                let mut batches = session.sql(&sql)?.run();
                let schema = batches.schema()?;
                let mut items = items_for(schema.clone())?;
                reply(Reply::Started(schema));
                // Nothing is pulled ahead, since a checkpoint takes that for delivered.
                while let Some(item) = requested.recv().ok().and_then(|()| items.next(&mut batches))
                {
                    reply(Reply::Item(Ok(item?)));
                }
                Ok(Reply::Ended { notes: batches.notes() })
            };
            reply(catching_panics(run).unwrap_or_else(|error| Reply::Item(Err(error))));
        };
        worker_thread().spawn(work).map_err(Error::internal)?;

        let schema = arrow::datatypes::Schema::empty().into();
        let mut stream =
            Self { requests, replies, is_waiting: false, schema, notes: Vec::new(), cancel };
        stream.schema = match poll_fn(|context| stream.replies.poll_recv(context)).await {
            Some(Reply::Started(schema)) => schema,
            Some(Reply::Item(Err(error))) => return Err(error),
            _ => return Err(Error::internal("the statement did not start")),
        };
        Ok(stream)
    }
}

impl<T> ResultStream<T> {
    /// The columns of the result.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The [readers' notes](Batches::notes), once the stream has ended.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

impl<T> Stream for ResultStream<T> {
    type Item = Result<T>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        if !std::mem::replace(&mut self.is_waiting, true) {
            // If the thread has ended, its last reply is waiting.
            _ = self.requests.send(());
        }
        let reply = ready!(self.replies.poll_recv(context));
        self.is_waiting = false;
        Poll::Ready(match reply {
            Some(Reply::Item(item)) => Some(item),
            Some(Reply::Ended { notes }) => {
                self.notes = notes;
                None
            }
            Some(Reply::Started(_)) | None => None,
        })
    }
}

impl<T> Drop for ResultStream<T> {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}
