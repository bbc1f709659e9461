//! `sipql serve`: queries over HTTP, built on the library's public API alone.
//!
//! The `listener` hands each `socket` to the `routes`, behind a `guard`. A `request` that needs the
//! engine becomes one of the `jobs`, on a thread of its own. There a `query` gets its `parameters`,
//! and sends its `rows` in the `media` type that was asked for. Other answers are `json`, as is the
//! `problem` for whatever fails. The one thread that serves all connections never calls the engine.
//!
//! `options` has the flags, `peer` tells which user a client is, and `memory` gives free memory
//! back while the server is idle.

mod guard;
mod jobs;
mod json;
mod listener;
mod media;
mod memory;
mod options;
mod parameters;
mod peer;
mod problem;
mod query;
mod request;
mod routes;
mod rows;
mod socket;

use std::sync::Arc;

use self::guard::Guard;
use self::jobs::Jobs;
pub use self::options::Options;
use self::request::Bodies;
use crate::process::Status;

/// What all requests share. None of them can change the session that the jobs start from.
struct Server {
    guard: Guard,
    bodies: Bodies,
    jobs: Jobs,
    table_names: Vec<String>,
    has_database: bool,
}

/// Serves until a signal comes. Fails with a message for what keeps it from starting.
pub fn run(options: &Options) -> Result<Status, String> {
    let server = Server {
        guard: Guard::new(options.listen, options.token_file.as_deref(), options.any_user)?,
        bodies: Bodies::new(options.max_body),
        jobs: Jobs::new(
            options.open_session()?,
            options.max_queries.into(),
            options.most_continuous(),
            options.timeout,
        ),
        table_names: options.tables.iter().map(|(name, _)| name.clone()).collect(),
        has_database: options.database.is_some(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime
        .and_then(|runtime| runtime.block_on(listener::serve(options.listen, Arc::new(server))))
        .map_err(|cause| format!("cannot listen on {}: {cause}", options.listen))
}
