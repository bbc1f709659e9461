//! A stage that is still being built: a plan, and how its rows are spread over tasks.

use crate::cluster::program::Piece;
use crate::plan::{ColumnSet, Expr, Plan, Received};

#[derive(Clone)]
pub(super) struct Fragment {
    pub plan: Plan,
    /// For each task, its piece of each scan, in the order of the plan's nodes.
    pub tasks: Vec<Vec<Piece>>,
    /// A row is in the task that the hash of any of these picks. An inner join leaves several.
    pub keys: Vec<Vec<Expr>>,
    /// An estimate.
    pub rows: f64,
    /// Whether its rows are in the order of an ORDER BY.
    pub is_sorted: bool,
    /// Whether nothing is shuffled to it, and a task with no splits would give no row.
    pub is_only_of_splits: bool,
    /// The caches that it reads which exist only within a task, as the rounds of a recursion do.
    pub local_caches: ColumnSet,
}

impl Fragment {
    pub fn leaf(plan: Plan, tasks: Vec<Vec<Piece>>) -> Self {
        Self {
            plan,
            tasks,
            keys: Default::default(),
            rows: 1.0,
            is_sorted: false,
            is_only_of_splits: false,
            local_caches: Default::default(),
        }
    }

    pub fn receiving(received: Received, tasks: usize, rows: f64) -> Self {
        let is_sorted = received.is_sorted;
        Self { rows, is_sorted, ..Self::leaf(Plan::Received(received), vec![Vec::new(); tasks]) }
    }

    pub fn is_single(&self) -> bool {
        self.tasks.len() == 1
    }

    /// `node` in each task of its `inputs`, which have the same number.
    pub fn of(mut node: Plan, inputs: Vec<Self>) -> Self {
        let is_sorted = match node {
            Plan::Sort { .. } => true,
            Plan::Limit { .. } | Plan::Join(_) => inputs[0].is_sorted,
            _ => false,
        };
        let mut tasks = vec![Vec::new(); inputs.first().map_or(1, |first| first.tasks.len())];
        let mut local_caches = ColumnSet::default();
        for (husk, input) in node.inputs_mut().into_iter().zip(inputs) {
            *husk = input.plan;
            tasks.iter_mut().zip(input.tasks).for_each(|(all, own)| all.extend(own));
            local_caches.extend(input.local_caches);
        }
        match &node {
            Plan::Cache { name, .. } => _ = local_caches.remove(&name.id),
            Plan::Recursive(recursion) => _ = local_caches.remove(&recursion.name.id),
            _ => {}
        }
        Self { is_sorted, local_caches, ..Self::leaf(node, tasks) }
    }

    /// Under a `node` that takes each row by itself.
    pub fn under(self, node: Plan) -> Self {
        Self { plan: node.map_inputs(only(self.plan)), ..self }
    }

    /// A union of `inputs` that are only of splits, with the tasks of them all.
    pub fn in_turn(node: Plan, mut inputs: Vec<Self>) -> Self {
        let all = inputs.iter().map(|input| input.tasks.len()).sum::<usize>();
        let mut before = 0;
        for Self { tasks, .. } in &mut inputs {
            let idle = vec![Piece::Batches(Vec::new()); tasks[0].len()];
            let own = tasks.len();
            tasks.splice(..0, vec![idle.clone(); before]);
            tasks.resize(all, idle);
            before += own;
        }
        Self { is_only_of_splits: true, ..Self::of(node, inputs) }
    }
}

fn only(mut input: Plan) -> impl FnMut(Plan) -> Plan {
    move |_| input.take()
}
