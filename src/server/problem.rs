//! A failure as a client sees it: a status, and JSON with a kind, message, place and hint.

use std::io;

use axum::http::header::{CONNECTION, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use sipql::{Error, ErrorKind};

use super::http::json_response;

#[derive(Debug, Serialize)]
pub struct Problem {
    #[serde(skip)]
    pub status: StatusCode,
    pub kind: &'static str,
    pub message: String,
    pub line: Option<usize>,
    pub column: Option<usize>,
    pub hint: Option<String>,
    #[serde(skip_serializing_if = "<[String]>::is_empty")]
    pub notes: Box<[String]>,
}

#[derive(Serialize)]
struct Envelope<'a> {
    error: &'a Problem,
}

/// The kind of the problem that a response tells of.
#[derive(Clone, Copy)]
pub struct Failed(pub &'static str);

const BUSY: &str = "busy";
const STOPPING: &str = "stopping";

impl Problem {
    pub fn new(status: StatusCode, kind: &'static str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { status, kind, message, line: None, column: None, hint: None, notes: Box::default() }
    }

    /// For a fault in the HTTP request, as opposed to one in its SQL.
    pub fn request(status: StatusCode, message: impl Into<String>) -> Self {
        Self::new(status, "request", message)
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::request(StatusCode::BAD_REQUEST, message)
    }

    pub fn busy(message: impl Into<String>) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, BUSY, message).with_hint("try again shortly")
    }

    pub fn stopping() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, STOPPING, "the server is shutting down")
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Error::new(ErrorKind::Internal, message).into()
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Whether a table or a view is at fault, and not the request or the server.
    pub fn is_about_a_table(&self) -> bool {
        use ErrorKind::{Denied, File, Name, Type};
        [Denied, File, Name, Type].iter().any(|kind| self.kind == kind.name())
    }

    /// `{"error": {…}}` and a line end.
    pub fn to_json_line(&self) -> String {
        serde_json::to_string(&Envelope { error: self }).unwrap_or_default() + "\n"
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Syntax
            | ErrorKind::Name
            | ErrorKind::Type
            | ErrorKind::Unsupported
            | ErrorKind::Value
            | ErrorKind::File
            | ErrorKind::Limit => StatusCode::BAD_REQUEST,
            ErrorKind::Denied => StatusCode::FORBIDDEN,
            ErrorKind::Memory | ErrorKind::Timeout | ErrorKind::Cancelled => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let hint = match error.kind() {
            // A client cannot SET.
            ErrorKind::Memory => Some(
                "ask for less at a time; only the server's operator can give a query more room",
            ),
            _ => error.hint(),
        };
        Self {
            line: error.span().map(|span| span.line),
            column: error.span().map(|span| span.column),
            hint: hint.map(str::to_owned),
            notes: error.notes().into(),
            ..Self::new(status, error.kind().name(), error.message())
        }
    }
}

/// For a value that its format cannot hold, a `Writer` wraps the engine's error in one of I/O.
impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        error.downcast::<Error>().map_or_else(|other| Self::internal(other.to_string()), Self::from)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.status, json_response(self.to_json_line())).into_response();
        let header = match (self.status, self.kind) {
            (StatusCode::UNAUTHORIZED, _) => Some((WWW_AUTHENTICATE, "Bearer")),
            (_, BUSY) => Some((RETRY_AFTER, "1")),
            (StatusCode::PAYLOAD_TOO_LARGE | StatusCode::REQUEST_TIMEOUT, _) | (_, STOPPING) => {
                Some((CONNECTION, "close"))
            }
            _ => None,
        };
        let header = header.map(|(name, value)| (name, HeaderValue::from_static(value)));
        response.headers_mut().extend(header);
        response.extensions_mut().insert(Failed(self.kind));
        response
    }
}
