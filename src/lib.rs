//! A SQL engine for the files people already have.
//!
//! A [`Session`] runs SQL over CSV, JSON, Parquet and Arrow files, and gives Arrow batches. It is
//! built on [`pipeline`], whose lazy, parallel nodes also take closures over any Rust type.
//!
//! # The way a query goes
//!
//! ```
//! use sipql::arrow::array::AsArray;
//! use sipql::arrow::datatypes::Int64Type;
//!
//! let session = sipql::Session::new();
//! session.register_file("orders", "examples/data/orders.csv")?;
//!
//! let query = session.sql("SELECT count(*) AS n FROM orders WHERE total > 100 + 100")?;
//! let plan = [
//!     "map count(*) AS n",
//!     "  aggregate combine: count(*)",
//!     "    aggregate accumulate: count(*)",
//!     "      scan orders [total] filter total > 200.0",
//! ];
//! assert_eq!(query.explain(), plan.join("\n"));
//!
//! let batch = query.run().next().expect("a count has a row")?;
//! assert_eq!(batch["n"].as_primitive::<Int64Type>().value(0), 1);
//! # Ok::<(), sipql::Error>(())
//! ```
//!
//! 1. `sql` parses the text and binds it. `orders` is sampled for its columns, `total` becomes a
//!    column id of type DOUBLE, and `count` is looked up in `functions`. WHERE becomes a `filter`
//!    node, the count an `aggregate`, and SELECT a `map`. A wrong name or type fails here.
//! 2. `optimizer` rewrites those nodes. It folds `100 + 100`, moves the filter into the scan, and
//!    drops the four columns that nothing reads. This is the [`Query`].
//! 3. `exec` compiles the plan into a [`Pipeline`](pipeline::Pipeline) of the batches that `data`
//!    defines. That too reads nothing.
//! 4. [`pipeline`] starts workers at the first `next` of [`Batches`]. Each claims pieces of the file,
//!    has `io` parse them, and accumulates a count of its own. The counts are then combined.
//!
//! `session` leads a statement through these stages, and starts it over if a type that was guessed
//! from the samples proves wrong.

#![warn(missing_debug_implementations, missing_docs)]

// The front ends use the public API alone, by the name that other programs know it by.
#[cfg(feature = "cli")]
extern crate self as sipql;

mod catalog;
#[cfg(feature = "cli")]
mod cli;
mod cluster;
mod data;
mod dml;
mod error;
mod eval;
mod exec;
mod functions;
mod io;
#[cfg(feature = "cli")]
mod lexer;
mod opaque;
mod optimizer;
pub mod pipeline;
mod plan;
#[cfg(feature = "cli")]
mod process;
mod redaction;
#[cfg(feature = "server")]
mod server;
mod session;
mod sql;
pub mod stages;
mod storage;
mod stream;
mod views;

pub use arrow;
#[cfg(feature = "cli")]
pub use cli::run_command;
pub use error::{Error, ErrorKind, Result, Span};
pub use io::output::{Format, Writer};
pub use io::{is_panic_handled, text};
pub use pipeline::{CancelHandle, Progress};
pub use session::{
    Batches, Lineage, PlannedTable, Policy, Query, QueryPlan, ResultStream, Session,
    SessionBuilder, SourceColumn, Value, extend, tree,
};
pub use sql::{Script, Statement};

// These have the code in the guides run as doctests.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/policies.md")]
struct PolicyGuide;

#[cfg(doctest)]
#[doc = include_str!("../docs/pipelines.md")]
struct PipelineGuide;
