//! What a job sends while it runs, and then its outcome.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use sipql::Session;
use tokio::sync::mpsc;

use super::jobs::{Job, Jobs, Supervision};
use super::problem::Problem;

/// How far a query gets ahead of its connection.
const PIECES_AHEAD: usize = 2;

/// What the readers did that one may not expect.
pub type Notes = Vec<String>;

pub enum Next<P> {
    Piece(P),
    End(Result<Notes, Problem>),
}

/// Dropping it stops the job.
pub struct Feed<P> {
    pieces: mpsc::Receiver<P>,
    job: Job<Notes>,
    outcome: Option<Result<Notes, Problem>>,
}

/// The job's end of a feed.
pub struct Feeder<'a, P> {
    pieces: mpsc::Sender<P>,
    pub supervision: &'a Supervision,
}

impl<P: Send + 'static> Feed<P> {
    /// Waits for a slot, and starts `work` on a new thread.
    pub async fn start(
        jobs: &Jobs,
        work: impl FnOnce(Session, &Feeder<P>) -> Result<Notes, Problem> + Send + 'static,
    ) -> Result<Self, Problem> {
        let (sender, pieces) = mpsc::channel(PIECES_AHEAD);
        let starting = jobs.start(move |session, supervision| {
            work(session, &Feeder { pieces: sender, supervision })
        });
        Ok(Self { pieces, job: starting.await?, outcome: None })
    }

    /// All that the job has sent comes before its outcome, which comes even if its thread is stuck.
    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Next<P>> {
        if self.outcome.is_none()
            && let Poll::Ready(outcome) = Pin::new(&mut self.job).poll(context)
        {
            self.outcome = Some(outcome);
            self.pieces.close();
        }
        if let Some(piece) = ready!(self.pieces.poll_recv(context)) {
            return Poll::Ready(Next::Piece(piece));
        }
        self.outcome.take().map_or(Poll::Pending, |outcome| Poll::Ready(Next::End(outcome)))
    }

    pub async fn next(&mut self) -> Next<P> {
        std::future::poll_fn(|context| self.poll_next(context)).await
    }
}

impl<P> Feeder<'_, P> {
    /// Blocks while the client is behind, and so holds up the query.
    pub fn send(&self, piece: P) -> io::Result<()> {
        let sent = self.supervision.wait_for(self.pieces.send(piece)).and_then(Result::ok);
        sent.ok_or_else(|| io::ErrorKind::BrokenPipe.into())
    }
}
