//! sipql: a SQL engine for the files people already have.

mod data;
mod error;
mod exec;
mod functions;
mod io;
pub mod pipeline;
mod plan;
mod session;
mod sql;

pub use arrow;
pub use error::{Error, ErrorKind, Result, Span};
pub use io::output::{Format, Writer};
pub use io::text;
pub use session::{Batches, Query, Session, SessionBuilder};
pub use sql::{Script, Statement};
