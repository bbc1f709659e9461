//! Computes once those parts of a recursive step that are the same in every round, such as the scan
//! of a table of edges. A join holds such a part in memory, so that its hash table is built once
//! too.

use super::Context;
use crate::data::Type;
use crate::plan::{CacheName, Column, Expr, Join, JoinKind, Plan, Side};

pub(super) fn cache_invariants(plan: Plan, _context: &Context) -> Plan {
    let mut plan = plan.map_inputs(|input| cache_invariants(input, _context));
    let mut invariants = Vec::new();
    if let Plan::Recursive(recursive) = &mut plan {
        let (step, _) = &mut recursive.step;
        // Whatever the step shares within itself may change with the round too.
        let inner = step.nodes().filter_map(|node| match node {
            Plan::Cache { name, .. } => Some(name.clone()),
            Plan::Recursive(inner) => Some(inner.name.clone()),
            _ => None,
        });
        let varying: Vec<CacheName> = inner.chain([recursive.name.clone()]).collect();
        extract(step, &varying, &mut invariants);
    }
    invariants.into_iter().fold(plan, |body, (name, shared)| Plan::Cache {
        name,
        shared: Box::new(shared),
        body: Box::new(body),
    })
}

/// Replaces each largest part of `plan` that is the same in every round by a reader of a new cache,
/// and adds that cache to `invariants`.
fn extract(plan: &mut Plan, varying: &[CacheName], invariants: &mut Vec<(CacheName, Plan)>) {
    let varies = |node: &Plan| {
        matches!(node, Plan::Cached { name, .. } if varying.contains(name))
            || node.exprs().into_iter().any(Expr::is_volatile)
    };
    if plan.nodes().any(varies) {
        plan.inputs_mut().into_iter().for_each(|input| extract(input, varying, invariants));
        let is_invariant =
            |input: &Plan| matches!(input, Plan::Cached { name, .. } if !varying.contains(name));
        match plan {
            Plan::Join(join) if is_invariant(&join.right) => join.build = Side::Right,
            Plan::Join(join @ Join { kind: JoinKind::Inner, .. }) if is_invariant(&join.left) => {
                join.build = Side::Left;
            }
            _ => {}
        }
    } else if !matches!(plan, Plan::Cached { .. } | Plan::Values { .. }) {
        let name = Column::new("invariant", Type::Null);
        let reader = Plan::cached_as_is(&name, plan.columns());
        invariants.push((name, std::mem::replace(plan, reader)));
    }
}
