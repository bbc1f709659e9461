//! Four queries at once in one session, each stopped in its own way, and an error's fields.
//!
//! From the root of the repository: `cargo run --example limits`

use std::thread;
use std::time::Duration;

use sipql::{Result, Session};

const ENDLESS: &str = "SELECT sum(range) FROM range(1000000000000000)";

fn main() -> Result<()> {
    report().map(|lines| println!("{}", lines.join("\n")))
}

/// Cancels the query once it has read a million rows.
fn cancel_midway(session: &Session) -> Result<()> {
    let query = session.sql(ENDLESS)?;
    let (progress, cancel) = (query.progress(), query.cancel_handle());
    thread::spawn(move || {
        while progress.rows_read() < 1_000_000 {
            thread::sleep(Duration::from_millis(1));
        }
        cancel.cancel();
    });
    query.run().try_for_each(|batch| batch.map(drop))
}

pub fn report() -> Result<Vec<String>> {
    let session = Session::new();
    let hasty = session.with_timeout(Duration::from_millis(50));
    let frugal = session.with_memory_limit(1_000_000);
    let errors = thread::scope(|scope| {
        let running = [
            scope.spawn(|| cancel_midway(&session).err()),
            scope.spawn(|| hasty.execute(ENDLESS).err()),
            scope.spawn(|| frugal.execute("SELECT list(range) FROM range(1000000)").err()),
            scope.spawn(|| session.execute("SELECT ranje FROM range(3)").err()),
        ];
        Vec::from_iter(running.into_iter().filter_map(|thread| thread.join().ok()?))
    });
    let mut lines = Vec::new();
    for error in errors {
        lines.push(format!("{:?}: {}", error.kind(), error.message()));
        if let (Some(span), Some(hint)) = (error.span(), error.hint()) {
            lines.push(format!("  line {}, column {}: {hint}", span.line, span.column));
        }
    }
    Ok(lines)
}
