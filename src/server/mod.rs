//! `sipql serve`: queries over `http` and by the protocol of `postgres`, built on the library's
//! public API alone.
//!
//! The `listener` hands each connection to its protocol, behind a `guard` and any `tls`. A request
//! that needs the engine becomes one of the `jobs`, on a thread of its own. Its rows come by a
//! `feed`, and a `problem` is whatever fails.
//! The one thread that serves all connections never runs a query.
//!
//! `options` has the flags, and `init` runs the owner's script. Each request leaves a line in the
//! `log` and a count in the `metrics`. `peer` tells which user a client is, and `memory` gives free
//! memory back while the server is idle.

mod feed;
mod guard;
mod http;
mod init;
mod jobs;
mod listener;
mod log;
#[cfg(feature = "mimalloc")]
mod memory;
mod metrics;
mod options;
mod peer;
mod postgres;
mod problem;
mod tls;

use std::sync::Arc;

use self::guard::Guard;
use self::http::Bodies;
use self::jobs::Jobs;
use self::log::Log;
pub use self::options::Options;
use self::postgres::Postgres;
use self::tls::Tls;
use crate::process::Status;

/// What all requests share. None of them can change the session that the jobs start from.
struct Server {
    guard: Guard,
    tls: Option<Tls>,
    bodies: Bodies,
    jobs: Jobs,
    log: Arc<Log>,
    /// Those of `--table`, in their order.
    table_names: Vec<String>,
}

/// Serves until a signal comes. Fails with a message for what keeps it from starting.
pub fn run(options: &Options) -> Result<Status, String> {
    let token = options.token_file.as_deref().map(guard::read_token).transpose()?;
    let addresses = Vec::from_iter([options.listen].into_iter().chain(options.postgres));
    let guard = Guard::new(&addresses, token.as_deref(), options.any_user)?;
    let tls = options.tls_files().map(|(chain, key)| Tls::load(chain, key)).transpose()?;
    let session = options.open_session()?;
    let postgres = options.postgres.map(|address| {
        let postgres = Postgres::new(&session, token.as_deref(), tls.as_ref(), options)?;
        Ok::<_, String>((address, Arc::new(postgres)))
    });
    let postgres = postgres.transpose()?;
    let server = Server {
        guard,
        tls,
        bodies: Bodies::new(options.max_body),
        jobs: Jobs::new(
            session,
            options.max_queries.into(),
            options.most_continuous(),
            options.timeout,
        ),
        log: Log::start(options.quiet).map_err(|cause| format!("cannot start: {cause}"))?,
        table_names: options.tables.iter().map(|(name, _)| name.clone()).collect(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| format!("cannot start: {cause}"))?;
    let log = server.log.clone();
    let outcome = runtime.block_on(listener::serve(options.listen, postgres, Arc::new(server)));
    log.finish();
    outcome
}

/// The parts of a table's name as SQL.
fn quoted_path(parts: &[String]) -> String {
    Vec::from_iter(parts.iter().map(|part| format!("\"{}\"", part.replace('"', "\"\"")))).join(".")
}
