//! Counts of what the server has done, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::Server;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The upper bounds of the histogram's buckets, in seconds.
const BUCKETS: [f64; 11] =
    [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0, f64::INFINITY];

/// Its labels are the server's own words, so there are few of them and none needs escaping.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RequestKind {
    pub protocol: &'static str,
    pub route: &'static str,
}

#[derive(Default)]
struct Requests {
    by_outcome: BTreeMap<&'static str, u64>,
    /// For each bucket, those that took no longer.
    within: [u64; BUCKETS.len()],
    seconds: f64,
}

#[derive(Default)]
pub struct Metrics {
    requests: Mutex<BTreeMap<RequestKind, Requests>>,
    dropped_lines: AtomicUsize,
    pub connections: AtomicUsize,
}

impl Metrics {
    pub fn count_request(&self, kind: RequestKind, outcome: &'static str, seconds: f64) {
        let mut all = self.requests.lock();
        let requests = all.entry(kind).or_default();
        *requests.by_outcome.entry(outcome).or_default() += 1;
        requests.seconds += seconds;
        for (count, bound) in requests.within.iter_mut().zip(BUCKETS) {
            *count += u64::from(seconds <= bound);
        }
    }

    pub fn count_dropped_line(&self) {
        self.dropped_lines.fetch_add(1, Ordering::Relaxed);
    }

    fn write_requests(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let all = self.requests.lock();
        let name = "sipql_requests_total";
        write_heading(f, name, "counter", "Requests that have ended.")?;
        for (kind, requests) in all.iter() {
            for (outcome, count) in &requests.by_outcome {
                writeln!(f, "{name}{{{kind},outcome=\"{outcome}\"}} {count}")?;
            }
        }
        let name = "sipql_request_duration_seconds";
        write_heading(f, name, "histogram", "From a request's start to its last row.")?;
        for (kind, Requests { within, seconds, .. }) in all.iter() {
            for (count, bound) in within.iter().zip(BUCKETS) {
                let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".to_owned() };
                writeln!(f, "{name}_bucket{{{kind},le=\"{bound}\"}} {count}")?;
            }
            writeln!(f, "{name}_sum{{{kind}}} {seconds}")?;
            writeln!(f, "{name}_count{{{kind}}} {}", within[BUCKETS.len() - 1])?;
        }
        Ok(())
    }
}

impl Display for RequestKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "protocol=\"{}\",route=\"{}\"", self.protocol, self.route)
    }
}

fn write_heading(f: &mut Formatter<'_>, name: &str, kind: &str, help: &str) -> fmt::Result {
    writeln!(f, "# HELP {name} {help}\n# TYPE {name} {kind}")
}

pub fn report(Server { log, jobs, .. }: &Server) -> impl Display {
    fmt::from_fn(move |f| {
        let metrics = &log.metrics;
        metrics.write_requests(f)?;
        let mut write = |name: &str, kind: &str, help: &str, value: usize| {
            write_heading(f, name, kind, help)?;
            writeln!(f, "{name} {value}")
        };
        let connections = metrics.connections.load(Ordering::Relaxed);
        let dropped_lines = metrics.dropped_lines.load(Ordering::Relaxed);
        write("sipql_connections", "gauge", "Open connections.", connections)?;
        write(
            "sipql_queries_running",
            "gauge",
            "Queries that hold a slot.",
            *jobs.running().borrow(),
        )?;
        write(
            "sipql_column_cache_bytes",
            "gauge",
            "Parsed columns that are kept.",
            jobs.cached_bytes(),
        )?;
        write(
            "sipql_log_lines_dropped_total",
            "counter",
            "Lines that found no reader.",
            dropped_lines,
        )
    })
}
