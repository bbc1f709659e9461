//! The body of a result, which ends as a complete HTTP response only if its query succeeded.
//!
//! After a failure it signals that in the result's own format, and has the connection closed with
//! the final chunk missing.

use std::convert::Infallible;
use std::fmt::Write;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::{Bytes, HttpBody};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use hyper::body::Frame;
use sipql::Format;
use tokio::sync::mpsc;

use super::jobs::Job;
use super::problem::Problem;
use super::socket::Abort;

pub const NOTES: HeaderName = HeaderName::from_static("sipql-notes");

/// Proxies refuse a response whose headers pass 4 KB.
const MOST_NOTE_BYTES: usize = 2000;

type Notes = Vec<String>;

pub enum Piece {
    /// The query has got far enough to be called a success.
    Start(Notes),
    Data(Bytes),
    End(Result<Notes, Problem>),
}

/// A result that is sent in one piece.
pub struct Whole {
    pub bytes: Vec<u8>,
    pub notes: Notes,
}

pub struct Rows {
    pieces: mpsc::Receiver<Piece>,
    job: Job<Notes>,
    outcome: Option<Result<Notes, Problem>>,
    format: Format,
    abort: Abort,
    stage: Stage,
}

enum Stage {
    Flowing,
    Complete,
    Failed,
}

impl Rows {
    pub fn new(
        pieces: mpsc::Receiver<Piece>,
        job: Job<Notes>,
        format: Format,
        abort: Abort,
    ) -> Self {
        Self { pieces, job, outcome: None, format, abort, stage: Stage::Flowing }
    }

    /// Waits until the query has started well, and gives the notes so far.
    pub async fn start(&mut self) -> Result<Notes, Problem> {
        match poll_fn(|context| self.poll_piece(context)).await {
            Piece::Start(notes) => Ok(notes),
            Piece::End(Err(problem)) => Err(problem),
            _ => Err(Problem::internal("internal error: the result has no start")),
        }
    }

    /// All the rest, unless that is more than `most_bytes`.
    pub async fn whole(mut self, most_bytes: usize) -> Result<Option<Whole>, Problem> {
        let mut whole = Vec::new();
        while whole.len() <= most_bytes {
            match poll_fn(|context| self.poll_piece(context)).await {
                Piece::Start(_) => {}
                Piece::Data(bytes) => whole.extend_from_slice(&bytes),
                Piece::End(outcome) => return Ok(Some(Whole { bytes: whole, notes: outcome? })),
            }
        }
        Ok(None)
    }

    /// All that the job has sent comes before its outcome, which comes even if its thread is stuck.
    fn poll_piece(&mut self, context: &mut Context<'_>) -> Poll<Piece> {
        if self.outcome.is_none()
            && let Poll::Ready(outcome) = Pin::new(&mut self.job).poll(context)
        {
            self.outcome = Some(outcome);
            self.pieces.close();
        }
        if let Some(piece) = ready!(self.pieces.poll_recv(context)) {
            return Poll::Ready(piece);
        }
        match self.outcome.take() {
            Some(outcome) => Poll::Ready(Piece::End(outcome)),
            None => Poll::Pending,
        }
    }

    /// The last bytes of a body that failed.
    fn failure_marker(&self, problem: &Problem) -> Bytes {
        match self.format {
            Format::Jsonl => problem.to_json_line().into(),
            other => Bytes::from_static(other.unfinished_mark()),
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
                Piece::Start(_) => Some(Frame::data(Bytes::new())),
                Piece::Data(bytes) => Some(Frame::data(bytes)),
                Piece::End(Ok(notes)) => {
                    self.stage = Stage::Complete;
                    notes_field(&notes).map(|field| Frame::trailers(HeaderMap::from_iter([field])))
                }
                Piece::End(Err(problem)) => {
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
