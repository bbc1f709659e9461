//! The engine's errors as `sipql.Error`. One can be made and carried without the GIL.

use std::error::Error;

use arrow::error::ArrowError;
use pyo3::prelude::*;
use sipql::ErrorKind;
use sipql::text::printable;

use crate::callback::Raised;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub enum Failure {
    Engine(sipql::Error),
    /// Such as KeyboardInterrupt.
    Python(PyErr),
}

impl Failure {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::Engine(sipql::Error::new(kind, message))
    }

    pub fn hinted(kind: ErrorKind, message: impl Into<String>, hint: &str) -> Self {
        Self::Engine(sipql::Error::new(kind, message).with_hint(hint.to_owned()))
    }

    /// Says which column or parameter the error is about.
    pub fn within(self, place: &str) -> Self {
        match self {
            Self::Engine(error) => {
                let placed =
                    sipql::Error::new(error.kind(), format!("{place}: {}", error.message()));
                Self::Engine(placed.with_hint(error.hint().map(str::to_owned)))
            }
            python => python,
        }
    }
}

impl From<sipql::Error> for Failure {
    fn from(error: sipql::Error) -> Self {
        Self::Engine(error)
    }
}

/// Arrow's errors here are about the user's data.
impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        Self::new(ErrorKind::Value, error.to_string())
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        let error = match failure {
            Failure::Python(error) => return error,
            Failure::Engine(error) => error,
        };
        // A callback that was cut short has not failed by itself.
        let stop = error.source().and_then(|source| source.downcast_ref::<sipql::Error>());
        let stop = stop.filter(|it| matches!(it.kind(), ErrorKind::Cancelled | ErrorKind::Timeout));
        let error = stop.unwrap_or(&error);
        let notes = error.notes().iter().map(|note| format!("\nnote: {}", printable(note)));
        let text = error.to_string() + &notes.collect::<String>();
        let hint = error.hint().map(str::to_owned);
        let (line, column) = error.span().map(|span| (span.line, span.column)).unzip();
        let raised = error.source().and_then(|source| source.downcast_ref::<Raised>());
        Python::attach(|py| {
            let parts = (text, error.kind().name(), error.message(), line, column, hint);
            let module = py.import("sipql._error");
            match module.and_then(|module| module.call_method1("error_of", parts)) {
                Ok(exception) => {
                    let exception = PyErr::from_value(exception);
                    if let Some(raised) = raised {
                        exception.set_cause(py, Some(raised.exception.clone_ref(py)));
                    }
                    exception
                }
                Err(other) => other,
            }
        })
    }
}
