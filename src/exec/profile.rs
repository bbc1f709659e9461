//! What EXPLAIN ANALYZE shows: a meter for each node of a plan, and their readings as a table.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::pipeline::{Meter, Report};
use crate::plan::Plan;

/// A meter for each node. Nodes are known by their addresses, so the plan must not move while its
/// profile is in use. The default profile measures nothing.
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
        let mut report = Report::new();
        for (node, steps) in plan.nodes().zip(plan.explain_nodes()) {
            let mut meter = self.meter(node).map(Arc::as_ref);
            steps.iter().for_each(|step| report.add(meter.take(), step));
        }
        report.add_time(elapsed, "from start to end");
        report.lines
    }
}
