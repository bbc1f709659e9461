//! Why a request failed, in words that can be shown.
//!
//! The body of a server's error is never repeated, since S3 puts the session's token in it.

use std::{fmt, io};

use reqwest::{Response, StatusCode};

use crate::storage::disk::denied;

pub(super) type Attempt<T> = Result<T, Failure>;

#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub cause: Cause,
    message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Cause {
    Missing,
    /// By the server.
    Refused,
    /// By the session's policy.
    Denied,
    /// The bucket is in this region of S3.
    InRegion(String),
    /// The server is busy, or the connection broke.
    Transient,
    /// No connection could be made, or nothing came over it.
    Unreachable,
    Other,
}

impl Failure {
    pub fn new(cause: Cause, message: impl fmt::Display) -> Self {
        Self { cause, message: message.to_string() }
    }

    pub fn other(message: impl fmt::Display) -> Self {
        Self::new(Cause::Other, message)
    }

    pub fn missing() -> Self {
        Self::new(Cause::Missing, "no such file")
    }

    pub fn changed() -> Self {
        Self::other("the file changed while it was being read")
    }

    pub fn after_tries(self, tries: usize) -> Self {
        Self::new(self.cause, format_args!("{}, in {tries} tries", self.message))
    }

    /// For a `response` that is no success.
    pub async fn of_response(mut response: Response) -> Self {
        let status = response.status();
        let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let region = header("x-amz-bucket-region").filter(|region| is_a_word(region));
        let code = header("x-ms-error-code");
        let body = response.chunk().await.ok().flatten().unwrap_or_default();
        let code = code.or_else(|| error_code(&String::from_utf8_lossy(&body)));
        let code = code.filter(|code| is_a_word(code));
        let cause = match (status, region) {
            (StatusCode::PRECONDITION_FAILED, _) => return Self::changed(),
            (StatusCode::NOT_FOUND | StatusCode::GONE, _) => Cause::Missing,
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => Cause::Refused,
            (StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS, _) => Cause::Transient,
            (StatusCode::NOT_IMPLEMENTED, _) => Cause::Other,
            _ if status.is_server_error() => Cause::Transient,
            (_, Some(region)) => Cause::InRegion(region),
            _ => Cause::Other,
        };
        match code {
            Some(code) => Self::new(cause, format_args!("the server answered {status} ({code})")),
            None => Self::new(cause, format_args!("the server answered {status}")),
        }
    }
}

fn is_a_word(text: &str) -> bool {
    text.len() < 64 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// Such as `NoSuchBucket`, from the XML of an object store.
fn error_code(body: &str) -> Option<String> {
    Some(body.split_once("<Code>")?.1.split_once("</Code>")?.0.to_owned())
}

type AnyError = dyn std::error::Error + 'static;

fn chain(error: &AnyError) -> impl Iterator<Item = &AnyError> {
    std::iter::successors(Some(error), |error| error.source())
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let root = chain(&error).last().unwrap_or(&error);
        if error.is_connect() {
            Self::new(Cause::Unreachable, format_args!("the server cannot be reached: {root}"))
        } else if error.is_builder() {
            Self::other(root)
        } else {
            Self::new(Cause::Transient, format_args!("the connection broke: {root}"))
        }
    }
}

/// The library wraps the failures of our transport in errors that quote the request.
impl From<object_store::Error> for Failure {
    fn from(error: object_store::Error) -> Self {
        match chain(&error).find_map(|inner| inner.downcast_ref::<Self>()) {
            Some(own) => own.clone(),
            None if matches!(error, object_store::Error::NotFound { .. }) => Self::missing(),
            None => Self::other(chain(&error).last().unwrap_or(&error)),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::other(error)
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        let kind = match failure.cause {
            Cause::Denied => return denied(&failure.message),
            Cause::Missing => io::ErrorKind::NotFound,
            Cause::Refused => io::ErrorKind::PermissionDenied,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, failure)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
