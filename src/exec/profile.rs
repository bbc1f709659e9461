//! What EXPLAIN ANALYZE shows: a meter for each node of a plan, and their readings as a table.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::pipeline::Meter;
use crate::plan::Plan;

/// Nodes are known by their addresses, so the plan must not move while this is in use. The default
/// measures nothing.
#[derive(Clone, Default)]
pub(crate) struct Profile {
    meters: Arc<HashMap<usize, Arc<Meter>>>,
}

fn address(node: &Plan) -> usize {
    std::ptr::from_ref(node).addr()
}

impl Profile {
    pub fn of(plan: &Plan) -> Self {
        Self {
            meters: Arc::new(plan.nodes().map(|node| (address(node), Arc::default())).collect()),
        }
    }

    pub(super) fn meter(&self, node: &Plan) -> Option<&Arc<Meter>> {
        self.meters.get(&address(node))
    }

    /// The meters of `original`, for the nodes of its `copy`.
    pub(super) fn for_copy(&self, original: &Plan, copy: &Plan) -> Self {
        let meter = |(own, copied)| Some((address(copied), self.meter(own)?.clone()));
        Self { meters: Arc::new(original.nodes().zip(copy.nodes()).map_while(meter).collect()) }
    }

    /// The lines of EXPLAIN, each after the readings of its node.
    pub fn report(&self, plan: &Plan, elapsed: Duration) -> Vec<String> {
        let line = |[rows, time, memory]: [&str; 3], node: &str| {
            format!("{rows:>11} {time:>10} {memory:>10}  {node}")
        };
        let millis = |time: Duration| format!("{:.1} ms", time.as_secs_f64() * 1e3);
        let mut lines = vec![line(["rows", "time", "memory"], "node")];
        for (node, steps) in plan.nodes().zip(plan.explain_nodes()) {
            let mut readings = self.meter(node).map(|meter| {
                [meter.rows().to_string(), millis(meter.time()), size(meter.peak_bytes())]
            });
            for step in steps {
                let readings = readings.take().unwrap_or_default();
                lines.push(line(readings.each_ref().map(String::as_str), &step));
            }
        }
        lines.push(line(["", &millis(elapsed), ""], "from start to end"));
        lines
    }
}

fn size(bytes: usize) -> String {
    match bytes {
        0 => String::new(),
        1..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
