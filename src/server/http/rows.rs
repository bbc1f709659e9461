//! The body of a result, which ends as a complete HTTP response only if its query succeeded.
//!
//! After a failure it signals that in the result's own format, and has the connection closed with
//! the final chunk missing.

use std::convert::Infallible;
use std::fmt::Write;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::{Bytes, HttpBody};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use hyper::body::Frame;
use sipql::Format;

use super::media::Media;
use super::socket::Abort;
use crate::server::feed::{Feed, Next, Notes};
use crate::server::log::{Entry, OK};
use crate::server::problem::Problem;

pub const NOTES: HeaderName = HeaderName::from_static("sipql-notes");

/// Proxies refuse a response whose headers pass 4 KB.
const MOST_NOTE_BYTES: usize = 2000;

pub enum Piece {
    /// The query has got far enough to be called a success.
    Start(Start),
    Data(Bytes),
}

pub struct Start {
    pub media: Media,
    pub notes: Notes,
}

/// A result that is sent in one piece.
pub struct Whole {
    pub bytes: Vec<u8>,
    pub notes: Notes,
}

pub struct Rows {
    feed: Feed<Piece>,
    /// Known from the start of the rows.
    format: Option<Format>,
    abort: Abort,
    entry: Arc<Entry>,
    stage: Stage,
}

enum Stage {
    Flowing,
    Complete,
    Failed,
}

impl Rows {
    pub fn new(feed: Feed<Piece>, abort: Abort, entry: Arc<Entry>) -> Self {
        Self { feed, format: None, abort, entry, stage: Stage::Flowing }
    }

    /// Waits until the query has started well.
    pub async fn start(&mut self) -> Result<Start, Problem> {
        match poll_fn(|context| self.poll_piece(context)).await {
            Next::Piece(Piece::Start(start)) => {
                self.format = Some(start.media.format);
                Ok(start)
            }
            Next::End(Err(problem)) => Err(problem),
            _ => Err(Problem::internal("internal error: the result has no start")),
        }
    }

    /// All the rest, unless that is more than `most_bytes`.
    pub async fn whole(mut self, most_bytes: usize) -> Result<Option<Whole>, Problem> {
        let mut whole = Vec::new();
        while whole.len() <= most_bytes {
            match poll_fn(|context| self.poll_piece(context)).await {
                Next::Piece(Piece::Start(_)) => {}
                Next::Piece(Piece::Data(bytes)) => whole.extend_from_slice(&bytes),
                Next::End(outcome) => return Ok(Some(Whole { bytes: whole, notes: outcome? })),
            }
        }
        Ok(None)
    }

    fn poll_piece(&mut self, context: &mut Context<'_>) -> Poll<Next<Piece>> {
        let next = ready!(self.feed.poll_next(context));
        if let Next::End(outcome) = &next {
            self.entry.set_outcome(outcome.as_ref().map_or_else(|problem| problem.kind, |_| OK));
        }
        Poll::Ready(next)
    }

    /// The last bytes of a body that failed.
    fn failure_marker(&self, problem: &Problem) -> Bytes {
        match self.format {
            Some(Format::Jsonl) | None => problem.to_json_line().into(),
            Some(other) => Bytes::from_static(other.unfinished_mark()),
        }
    }
}

impl HttpBody for Rows {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let frame = match self.stage {
            Stage::Complete => None,
            // An error here would have hyper drop what it has not yet written.
            Stage::Failed => {
                self.abort.once_flushed();
                return Poll::Pending;
            }
            Stage::Flowing => match ready!(self.poll_piece(context)) {
                Next::Piece(Piece::Start(_)) => Some(Frame::data(Bytes::new())),
                Next::Piece(Piece::Data(bytes)) => Some(Frame::data(bytes)),
                Next::End(Ok(notes)) => {
                    self.stage = Stage::Complete;
                    notes_field(&notes).map(|field| Frame::trailers(HeaderMap::from_iter([field])))
                }
                Next::End(Err(problem)) => {
                    self.stage = Stage::Failed;
                    // So that a flush is sure to follow.
                    context.waker().wake_by_ref();
                    Some(Frame::data(self.failure_marker(&problem)))
                }
            },
        };
        Poll::Ready(frame.map(Ok))
    }
}

/// As many of `notes` as fit, as a JSON array in ASCII.
pub fn notes_field(notes: &[String]) -> Option<(HeaderName, HeaderValue)> {
    let mut fitting = Vec::new();
    let mut bytes = 0;
    for note in notes {
        let json = ascii_json(note);
        if bytes + json.len() < MOST_NOTE_BYTES {
            bytes += json.len() + 1;
            fitting.push(json);
        }
    }
    if fitting.is_empty() {
        return None;
    }
    let array = format!("[{}]", fitting.join(","));
    Some((NOTES, array.try_into().ok()?))
}

fn ascii_json(text: &str) -> String {
    let mut ascii = String::new();
    for unit in serde_json::Value::from(text).to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') => ascii.push(byte.into()),
            _ => _ = write!(ascii, "\\u{unit:04x}"),
        }
    }
    ascii
}
