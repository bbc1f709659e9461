//! Carries a task's error to the driver, with its kind and its place, through a scheduler that may
//! keep nothing of it but some text among its own.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::data::wire::{pack, unpack};
use crate::pipeline::Cause;
use crate::text::printable;
use crate::{Error, ErrorKind, Span};

const OPENING: &str = "[sipql error ";
const CLOSING: char = ']';

/// Why a [`Task`](super::Task) failed. Its text has the message for people, and all the error for
/// the driver.
#[derive(Debug, Serialize, Deserialize)]
pub struct TaskError {
    kind: ErrorKind,
    message: String,
    span: Option<Span>,
    hint: Option<String>,
    path: Option<String>,
}

impl From<Error> for TaskError {
    fn from(error: Error) -> Self {
        Self {
            kind: error.kind(),
            message: error.message().to_owned(),
            span: error.span(),
            hint: error.hint().map(str::to_owned),
            path: error.path().map(str::to_owned),
        }
    }
}

impl From<TaskError> for Error {
    fn from(TaskError { kind, message, span, hint, path }: TaskError) -> Self {
        let error = Self::new(kind, message).at(span).with_hint(hint);
        match path {
            Some(path) => error.about_file(&path),
            None => error,
        }
    }
}

impl fmt::Display for TaskError {
    /// The packed form comes first, since the message may quote anything.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let packed = BASE64_STANDARD.encode(pack(self).map_err(|_| fmt::Error)?);
        write!(f, "{OPENING}{packed}{CLOSING} {}", printable(&self.message))
    }
}

impl std::error::Error for TaskError {}

/// The task's own error, if that is why the cluster failed.
pub(super) fn error_in(cause: Cause) -> Error {
    let text = cause.to_string();
    let packed = text.split_once(OPENING).and_then(|(_, rest)| rest.split_once(CLOSING));
    let own = packed.and_then(|(packed, _)| unpack(&BASE64_STANDARD.decode(packed).ok()?).ok());
    own.map_or_else(|| Error::caused_by(cause).within("the cluster"), |own: TaskError| own.into())
}
