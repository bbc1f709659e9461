//! A plan as a typed tree that can be read and not changed, from
//! [`QueryPlan::root`](crate::QueryPlan::root).
//!
//! It is the plan after the optimiser, so a later release may give another for the same query. A
//! [`Node`] and an [`Expr`] are handles that borrow from the plan, and a [`Visitor`] walks them.
//!
//! ```
//! use sipql::tree::{Node, NodeKind};
//!
//! let session = sipql::Session::new();
//! session.register_file("orders", "examples/data/orders.csv")?;
//! let plan = session.plan("SELECT customer, sum(total) FROM orders WHERE total > 100 GROUP BY 1")?;
//!
//! let is_a_full_scan = |node: Node| match node.kind() {
//!     NodeKind::Scan { conditions, .. } => conditions.is_empty(),
//!     _ => false,
//! };
//! assert!(!plan.root()?.descendants().any(is_a_full_scan));
//! # Ok::<(), sipql::Error>(())
//! ```

mod expr;
mod node;
mod visitor;

use std::fmt;

use foldhash::HashMap;

pub use self::expr::{Column, Comparison, Expr, ExprKind};
pub use self::node::{Computed, JoinKind, Node, NodeKind, SortKey};
pub use self::visitor::{Flow, Visitor};
use crate::functions::Environment;
use crate::optimizer::Estimator;
use crate::pipeline::with_deep_stack;
use crate::plan::{Plan, no_source};

/// A copy of a plan that holds no table. It may be too deep to drop on an ordinary stack.
pub(super) struct Tree {
    root: Box<Plan>,
    /// By the address of each node.
    facts: HashMap<usize, Facts>,
}

/// What can be told of a node only while it has its tables.
struct Facts {
    estimated_rows: f64,
    description: String,
}

fn address(node: &Plan) -> usize {
    std::ptr::from_ref(node).addr()
}

impl Tree {
    /// It needs a deep stack.
    pub fn of(plan: &Plan, environment: &Environment) -> Self {
        let mut tree = Self { root: Box::new(plan.clone()), facts: HashMap::default() };
        add_facts(&mut tree.root, &mut Estimator::new(environment), &mut tree.facts);
        tree
    }

    pub fn root(&self) -> Node<'_> {
        Node { tree: self, plan: &self.root }
    }
}

/// Notes the facts of `node` and of those below it, and lets go of their tables. Gives its estimate.
fn add_facts(node: &mut Plan, estimator: &mut Estimator, facts: &mut HashMap<usize, Facts>) -> f64 {
    let cache = if let Plan::Cache { name, .. } = &node { Some(name.id) } else { None };
    let mut input_rows = Vec::new();
    for input in node.inputs_mut() {
        input_rows.push(add_facts(input, estimator, facts));
        // The shared plan is the first input, and the body needs its estimate.
        cache.into_iter().for_each(|name| estimator.note_cache(name, input_rows[0]));
    }
    let estimated_rows = estimator.rows(node, &input_rows);
    facts.insert(address(node), Facts { estimated_rows, description: node.steps().join("\n") });
    if let Plan::Scan(scan) = node {
        scan.source = no_source();
    }
    estimated_rows
}

impl Drop for Tree {
    fn drop(&mut self) {
        with_deep_stack(|| drop(self.root.take()));
    }
}

impl fmt::Debug for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tree").finish_non_exhaustive()
    }
}
