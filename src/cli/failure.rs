//! Why a statement or a command did not finish.

use std::{fmt, io};

use sipql::text::{closest, printable};

pub enum Failure {
    Statement(sipql::Error),
    Command { message: String, hint: Option<String> },
    Output(io::Error),
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self::Command { message: message.into(), hint: None }
    }

    pub fn with_hint(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Command { message: message.into(), hint: Some(hint.into()) }
    }

    /// For a `typed` name that is not among those `known`. `otherwise` is the hint if none is near.
    pub fn unknown<'a>(
        what: &str,
        typed: &str,
        known: impl IntoIterator<Item = &'a str>,
        otherwise: impl Into<String>,
    ) -> Self {
        let near = closest(typed, known).map(|near| format!("did you mean `{near}`?"));
        Self::with_hint(format!("no {what} named `{typed}`"), near.unwrap_or(otherwise.into()))
    }
}

impl From<sipql::Error> for Failure {
    fn from(error: sipql::Error) -> Self {
        Self::Statement(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        error.downcast().map_or_else(Self::Output, Self::Statement)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Statement(error) => error.fmt(f),
            Self::Command { message, hint } => {
                f.write_str(&printable(message))?;
                hint.iter().try_for_each(|hint| write!(f, "\nhint: {}", printable(hint)))
            }
            Self::Output(cause) => write!(f, "cannot write the result: {cause}"),
        }
    }
}
