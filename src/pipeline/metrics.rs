//! The readings of each node of a pipeline, and the table that shows them, which SQL uses too.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::{Meter, Node, NodeMetrics, Pipeline};

/// The readings of a [measured](Pipeline::measured) pipeline, summed over its runs so far. They can
/// be read during a run. `Display` gives the table of `EXPLAIN ANALYZE`.
#[derive(Clone)]
pub struct Metrics {
    last: Option<Arc<Node>>,
    /// The meter of each node by its address, which `last` keeps alive.
    meters: Arc<HashMap<usize, Arc<Meter>>>,
}

fn address(node: &Arc<Node>) -> usize {
    Arc::as_ptr(node).addr()
}

impl Metrics {
    /// A node that was added later gets a meter that nobody reads.
    pub(super) fn meter(&self, node: &Arc<Node>) -> Arc<Meter> {
        self.meters.get(&address(node)).cloned().unwrap_or_default()
    }

    /// The readings of each node, in the order of [`explain`](Pipeline::explain): the last first.
    pub fn nodes(&self) -> Vec<NodeMetrics> {
        let lines = self.last.iter().flat_map(Node::lines).filter(|line| !line.is_repeat);
        lines.map(|line| self.meter(line.node).readings(line.node.name())).collect()
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut report = Report::new();
        for line in self.last.iter().flat_map(Node::lines) {
            let meter = (!line.is_repeat).then(|| self.meter(line.node));
            report.add(meter.as_deref(), &line.text);
        }
        f.write_str(&report.lines.join("\n"))
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.nodes().fmt(f)
    }
}

impl<T: Send + 'static> Pipeline<T> {
    /// This pipeline with a meter on each node so far, and their readings.
    /// Name the last node first.
    ///
    /// The clock is too slow to read for each element, so a measured node works on up to 1,024
    /// before the next node sees the first.
    ///
    /// ```
    /// let numbers = sipql::pipeline::Pipeline::from_iterator(|| 0..10);
    /// let (odd, metrics) = numbers.filter(|n| n % 2 == 1).name("odd").measured();
    /// odd.count()?;
    /// let last = &metrics.nodes()[0];
    /// assert_eq!((&*last.name, last.rows_in, last.rows_out), ("odd", 10, 5));
    /// # Ok::<(), sipql::Error>(())
    /// ```
    pub fn measured(&self) -> (Self, Metrics) {
        let lines = self.node.iter().flat_map(Node::lines);
        let meters = lines.map(|line| (address(line.node), Arc::default())).collect();
        let metrics = Metrics { last: self.node.clone(), meters: Arc::new(meters) };
        let mut measured = self.clone();
        measured.settings.metrics = Some(metrics.clone());
        (measured, metrics)
    }
}

/// A table with a line for each node.
pub(crate) struct Report {
    pub lines: Vec<String>,
}

impl Report {
    pub fn new() -> Self {
        let mut report = Self { lines: Vec::new() };
        report.push(["rows in", "rows out", "time", "memory"].map(str::to_owned), "node");
        report
    }

    pub fn add(&mut self, meter: Option<&Meter>, node: &str) {
        let cells = |NodeMetrics { rows_in, rows_out, time, peak_bytes, .. }| {
            [rows_in.to_string(), rows_out.to_string(), millis(time), size(peak_bytes)]
        };
        let readings = meter.map(|meter| meter.readings(String::new()));
        self.push(readings.map(cells).unwrap_or_default(), node);
    }

    pub fn add_time(&mut self, time: Duration, label: &str) {
        self.push([String::new(), String::new(), millis(time), String::new()], label);
    }

    fn push(&mut self, [rows_in, rows_out, time, memory]: [String; 4], node: &str) {
        self.lines.push(format!("{rows_in:>10} {rows_out:>10} {time:>10} {memory:>9}  {node}"));
    }
}

fn millis(time: Duration) -> String {
    format!("{:.1} ms", time.as_secs_f64() * 1e3)
}

fn size(bytes: usize) -> String {
    match bytes {
        0 => String::new(),
        1..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
