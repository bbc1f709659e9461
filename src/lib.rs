//! sipql: a SQL engine for the files people already have.

mod data;
mod error;
mod functions;
mod io;

pub use arrow;
pub use error::{Error, ErrorKind, Result, Span};
pub use io::output::{Format, Writer};
pub use io::text;
