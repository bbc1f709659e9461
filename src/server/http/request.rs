//! The body of a POST: read within limits of size and time, and checked before it takes a slot.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use sipql::{ErrorKind, Session};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;

use super::{media, parameters};
use crate::server::Server;
use crate::server::listener::SENDING_TIME;
use crate::server::problem::Problem;

/// All bodies together may be as large as this many of the largest.
const BODIES_HELD: usize = 128;

const SHAPE: &str = r#"send an object such as {"sql": "SELECT $n + 1", "params": {"n": 2}}"#;

/// The limits on the bodies that the server holds.
pub struct Bodies {
    largest: usize,
    /// A permit is a byte.
    room: Arc<Semaphore>,
}

/// The body of a request to run or to plan a query.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub sql: String,
    params: Option<Box<RawValue>>,
    /// The share of [`Bodies::room`] that is held until the question is dropped.
    #[serde(skip)]
    _room: Option<OwnedSemaphorePermit>,
}

impl Bodies {
    pub fn new(largest: usize) -> Self {
        let room = largest.saturating_mul(BODIES_HELD).min(Semaphore::MAX_PERMITS);
        Self { largest, room: Arc::new(Semaphore::new(room)) }
    }

    async fn read(&self, mut body: Body) -> Result<Question, Problem> {
        let mut bytes = Vec::new();
        let mut held = self.room_for(0)?;
        self.check_size(usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX))?;
        while let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await {
            let broken = |cause| Problem::bad_request(format!("the body is broken: {cause}"));
            let piece = frame.map_err(broken)?.into_data().unwrap_or_default();
            self.check_size(bytes.len() + piece.len())?;
            held.merge(self.room_for(piece.len())?);
            bytes.extend_from_slice(&piece);
        }
        Ok(Question { _room: Some(held), ..Question::parse(&bytes)? })
    }

    fn check_size(&self, bytes: usize) -> Result<(), Problem> {
        if bytes <= self.largest {
            return Ok(());
        }
        let message = format!("the body is larger than the limit of {} bytes", self.largest);
        Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, ErrorKind::Limit.name(), message))
    }

    fn room_for(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Problem> {
        let permit = self.room.clone().try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX));
        permit.map_err(|_| Problem::busy("the server holds as many requests as it may"))
    }
}

impl Question {
    fn parse(body: &[u8]) -> Result<Self, Problem> {
        let refuse = |message: String| Problem::bad_request(message).with_hint(SHAPE);
        // Serde would also take a struct from an array.
        if !body.trim_ascii_start().starts_with(b"{") {
            return Err(refuse("the body is not a JSON object".to_owned()));
        }
        let question: Self =
            serde_json::from_slice(body).map_err(|cause| refuse(format!("the body: {cause}")))?;
        match &question.params {
            Some(params) if !params.get().starts_with('{') => {
                Err(refuse("`params` is not an object".to_owned()))
            }
            _ => Ok(question),
        }
    }

    /// `session` with the parameters. That may take a while, so it is for a job to call.
    pub fn bind(&self, session: Session) -> Result<Session, Problem> {
        match &self.params {
            Some(params) => parameters::bind(session, params),
            None => Ok(session),
        }
    }
}

impl FromRequest<Arc<Server>> for Question {
    type Rejection = Problem;

    async fn from_request(request: Request, server: &Arc<Server>) -> Result<Self, Problem> {
        media::require_json(request.headers())?;
        tokio::select! {
            question = server.bodies.read(request.into_body()) => question,
            () = server.jobs.draining() => Err(Problem::stopping()),
            () = sleep(SENDING_TIME) => {
                let message = format!("the body did not arrive within {SENDING_TIME:?}");
                Err(Problem::request(StatusCode::REQUEST_TIMEOUT, message))
            }
        }
    }
}
