//! Computes once, in a map below the node, what a map or an aggregate would compute twice.
//!
//! Only parts that every row reaches count. One that a CASE or the like guards might fail on the
//! rows that the guard keeps from it.

use foldhash::HashMap;

use super::Context;
use crate::plan::{Column, Computed, Expr, ExprKind, ExprSet, Layout, Plan};

/// Comparing larger parts, each with all those inside it, would cost the square of their size.
const LARGEST_SHARED: usize = 64;

pub(super) fn share_expressions(plan: Plan, _context: &Context) -> Plan {
    let mut plan = plan.map_inputs(|input| share_expressions(input, _context));
    share_in(&mut plan);
    plan
}

fn share_in(plan: &mut Plan) {
    if !matches!(plan, Plan::Map { .. } | Plan::Aggregate { .. }) {
        return;
    }
    let mut tally = Tally::default();
    plan.exprs().into_iter().for_each(|expr| tally.count(expr));
    if !tally.counts.iter().any(|count| *count > 1) {
        return;
    }
    let mut shared: Vec<Computed> = Vec::new();
    // From a part's position in the tally to its place in `shared`.
    let mut places: HashMap<usize, usize> = HashMap::default();
    let mut column_for = |part: &Expr| {
        let position = tally.repeated(part)?;
        let place = *places.entry(position).or_insert_with(|| {
            shared.push((Column::for_operand(part), part.clone()));
            shared.len() - 1
        });
        let (column, _) = &shared[place];
        Some(column.expr())
    };
    plan.exprs_mut().into_iter().for_each(|expr| replace_parts(expr, &mut column_for));
    let read = Layout::read_by(plan.exprs()).columns;
    let added = Layout::new(shared.iter().map(|(column, _)| column.clone()).collect());
    let passed = read.iter().filter(|column| !added.has(column.id)).map(Column::passed);
    for input in plan.inputs_mut() {
        *input = input.take().map(passed.clone().chain(shared.drain(..)).collect());
        // The shared parts may have smaller ones in common.
        share_in(input);
    }
}

/// How many of the first operands of `expr` are computed for every row that reaches it.
fn always_computed(expr: &Expr) -> usize {
    match &expr.kind {
        ExprKind::Call(_)
        | ExprKind::CustomCall(_)
        | ExprKind::Cast(_)
        | ExprKind::Compare(_)
        | ExprKind::Not
        | ExprKind::IsNull
        | ExprKind::InList => expr.args.len(),
        ExprKind::And
        | ExprKind::Or
        | ExprKind::Case
        | ExprKind::Coalesce
        | ExprKind::Let
        | ExprKind::Lambda(_) => expr.args.len().min(1),
        // ORDER BY keys do not count: an aggregate that has no use for them never computes them.
        ExprKind::Aggregate(call) if !call.has_filter => {
            let (values, _order_keys, _) = call.split(&expr.args);
            values.len()
        }
        _ => 0,
    }
}

fn is_shareable(part: &Expr) -> bool {
    !part.args.is_empty()
        && !part.kind.needs_a_node()
        && part.nodes().nth(LARGEST_SHARED).is_none()
        && !part.is_volatile()
        && !part.is_constant()
}

fn replace_parts(expr: &mut Expr, column_for: &mut impl FnMut(&Expr) -> Option<Expr>) {
    if let Some(column) = column_for(expr) {
        *expr = column;
        return;
    }
    let count = always_computed(expr);
    expr.args[..count].iter_mut().for_each(|arg| replace_parts(arg, column_for));
}

/// How often each part is computed.
#[derive(Default)]
struct Tally {
    parts: ExprSet,
    counts: Vec<usize>,
}

impl Tally {
    fn count(&mut self, expr: &Expr) {
        if is_shareable(expr) {
            let position = self.parts.place(expr);
            self.counts.resize(self.parts.len(), 0);
            self.counts[position] += 1;
            if self.counts[position] > 1 {
                // It will be shared whole, so its own parts are not computed again.
                return;
            }
        }
        expr.args[..always_computed(expr)].iter().for_each(|arg| self.count(arg));
    }

    /// The position of `part`, if it is computed more than once.
    fn repeated(&self, part: &Expr) -> Option<usize> {
        if !is_shareable(part) {
            return None;
        }
        let position = self.parts.position(part)?;
        (self.counts[position] > 1).then_some(position)
    }
}
