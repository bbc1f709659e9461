//! Chooses the order of inner joins, and for every join the smaller side to hold in memory.
//!
//! The order is greedy: of the pairs that a condition connects, join the one that gives the fewest
//! rows, and repeat. A cross product is made only when no condition connects anything. A semi join
//! above inner joins goes down to the table that it tests, if it drops most of its rows.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Context;
use super::estimate::Estimator;
use crate::plan::{ColumnId, Expr, Join, JoinKind, Plan, Side};

pub(super) fn order_joins(plan: Plan, context: &Context) -> Plan {
    if !plan.nodes().any(|node| matches!(node, Plan::Join(_))) {
        return plan;
    }
    order(plan, &mut Estimator::new(context.environment)).plan
}

struct Estimated {
    plan: Plan,
    rows: f64,
}

/// A semi join goes first if it is thought to leave at most this share of its table.
const SELECTIVE_SEMI_JOIN: f64 = 0.3;

fn order(plan: Plan, estimator: &mut Estimator) -> Estimated {
    match plan {
        Plan::Join(semi) if matches!(semi.kind, JoinKind::Semi) && is_reorderable(&semi.left) => {
            order_below_semi_join(semi, estimator)
        }
        joins if is_reorderable(&joins) => {
            let (tables, conditions) = ordered_tables(joins, estimator);
            join_greedily(tables, conditions, estimator)
        }
        barrier @ Plan::Barrier { .. } => {
            let was_blind = std::mem::replace(&mut estimator.is_blind, true);
            let ordered = order_inputs(barrier, estimator);
            estimator.is_blind = was_blind;
            ordered
        }
        other => order_inputs(other, estimator),
    }
}

/// The inputs of a tree of inner joins, and all its conditions.
fn ordered_tables(joins: Plan, estimator: &mut Estimator) -> (Vec<Estimated>, Vec<Expr>) {
    let mut tables = Vec::new();
    let mut conditions = Vec::new();
    flatten(joins, &mut tables, &mut conditions);
    (tables.into_iter().map(|table| order(table, estimator)).collect(), conditions)
}

fn order_below_semi_join(semi: Join, estimator: &mut Estimator) -> Estimated {
    let (mut tables, conditions) = ordered_tables(*semi.left, estimator);
    let right = order(*semi.right, estimator);
    let tests = semi.conditions;
    // A test that can fail must not meet the rows that the joins would have dropped.
    let can_move = !tests.iter().any(|test| test.can_fail() || test.is_volatile());
    let has_tested_columns = |table: &Estimated| {
        let columns = &table.plan.column_ids() | &right.plan.column_ids();
        tests.iter().all(|test| test.reads_only(&columns))
    };
    let mut loses_most_rows = |table: &Estimated| {
        right.rows < table.rows
            && estimator.join(table.rows, right.rows, tests.iter())
                <= table.rows * SELECTIVE_SEMI_JOIN
    };
    let tested = tables
        .iter()
        .position(|table| can_move && has_tested_columns(table) && loses_most_rows(table));
    let semi_join = |left: Estimated, estimator: &mut Estimator| {
        let plan = left.plan.join(JoinKind::Semi, right.plan, tests);
        estimated(plan, &[left.rows, right.rows], estimator)
    };
    let Some(place) = tested else {
        return semi_join(join_greedily(tables, conditions, estimator), estimator);
    };
    let table = semi_join(tables.remove(place), estimator);
    tables.insert(place, table);
    join_greedily(tables, conditions, estimator)
}

fn order_inputs(mut plan: Plan, estimator: &mut Estimator) -> Estimated {
    let cache = if let Plan::Cache { name, .. } = &plan { Some(name.id) } else { None };
    let mut input_rows = Vec::new();
    for input in plan.inputs_mut() {
        let Estimated { plan, rows } = order(input.take(), estimator);
        *input = plan;
        input_rows.push(rows);
        // The shared plan is the first input, and the body needs its estimate.
        if let Some(name) = cache {
            estimator.note_cache(name, input_rows[0]);
        }
    }
    estimated(plan, &input_rows, estimator)
}

/// `plan` with its estimate. If it is a join, its smaller input becomes the build side.
fn estimated(mut plan: Plan, input_rows: &[f64], estimator: &mut Estimator) -> Estimated {
    if let Plan::Join(join) = &mut plan
        && may_build_the_left(join)
        && input_rows[0] < input_rows[1]
    {
        join.build = Side::Left;
    }
    Estimated { rows: estimator.rows(&plan, input_rows), plan }
}

fn may_build_the_left(join: &Join) -> bool {
    match join.kind {
        JoinKind::Mark { .. } | JoinKind::Single => false,
        // A probe row stops at its first match, where a build row would meet all of its own.
        JoinKind::Semi | JoinKind::Anti => join.conditions.iter().any(Expr::is_equality),
        JoinKind::Inner | JoinKind::Left | JoinKind::Full => true,
    }
}

fn is_reorderable(plan: &Plan) -> bool {
    let Plan::Join(Join { kind: JoinKind::Inner, conditions, .. }) = plan else { return false };
    !conditions.iter().any(Expr::is_volatile)
}

fn flatten(plan: Plan, tables: &mut Vec<Plan>, conditions: &mut Vec<Expr>) {
    match plan {
        Plan::Join(_) if !is_reorderable(&plan) => tables.push(plan),
        Plan::Join(join) => {
            flatten(*join.left, tables, conditions);
            flatten(*join.right, tables, conditions);
            conditions.extend(join.conditions);
        }
        table => tables.push(table),
    }
}

/// A condition, and the parts that it reads, in ascending order. A part is a table, or the join of
/// several, and has the number of the first of them.
struct Edge {
    condition: Expr,
    parts: Vec<usize>,
}

/// A join that could be made next.
struct Candidate {
    parts: [usize; 2],
    has_equality: bool,
    rows: f64,
}

/// Of the pairs of parts that a condition connects, the one whose join gives the fewest rows.
fn best_candidate(
    parts: &BTreeMap<usize, Estimated>,
    edges: &[Edge],
    estimator: &mut Estimator,
) -> Option<Candidate> {
    let mut connected: BTreeMap<[usize; 2], Vec<&Expr>> = BTreeMap::new();
    for edge in edges {
        if let [a, b] = edge.parts[..] {
            connected.entry([a, b]).or_default().push(&edge.condition);
        }
    }
    if connected.is_empty() {
        connected.insert(smallest_pair(parts, edges), Vec::new());
    }
    let candidates = connected.into_iter().map(|([a, b], conditions)| Candidate {
        parts: [a, b],
        has_equality: conditions.iter().any(|condition| condition.is_equality()),
        rows: estimator.join(parts[&a].rows, parts[&b].rows, conditions.into_iter()),
    });
    // A join with no equality may compare every pair, however few it keeps, so it comes last.
    candidates.min_by(|x, y| y.has_equality.cmp(&x.has_equality).then(x.rows.total_cmp(&y.rows)))
}

fn join_greedily(
    tables: Vec<Estimated>,
    conditions: Vec<Expr>,
    estimator: &mut Estimator,
) -> Estimated {
    let owned = |(index, table): (usize, &Estimated)| {
        table.plan.column_ids().into_iter().map(move |id| (id, index))
    };
    let owners: HashMap<ColumnId, usize> = tables.iter().enumerate().flat_map(owned).collect();
    let edge = |condition: Expr| {
        let parts = condition.column_ids().filter_map(|id| owners.get(&id).copied()).collect();
        Edge { parts: ascending(parts), condition }
    };
    let mut edges: Vec<Edge> = conditions.into_iter().map(edge).collect();
    let mut parts: BTreeMap<usize, Estimated> = tables.into_iter().enumerate().collect();
    while parts.len() > 1 {
        let Some(best) = best_candidate(&parts, &edges, estimator) else { break };
        let [a, b] = best.parts;
        let (Some(first), Some(second)) = (parts.remove(&a), parts.remove(&b)) else { break };
        for edge in edges.iter_mut().filter(|edge| edge.parts.contains(&b)) {
            let merged = edge.parts.iter().map(|&part| if part == b { a } else { part });
            edge.parts = ascending(merged.collect());
        }
        let met = edges.extract_if(.., |edge| edge.parts.iter().all(|&part| part == a));
        let conditions = met.map(|edge| edge.condition).collect();
        let (probe, build) =
            if first.rows < second.rows { (second, first) } else { (first, second) };
        let plan = probe.plan.join(JoinKind::Inner, build.plan, conditions);
        parts.insert(a, Estimated { plan, rows: best.rows });
    }
    parts.into_values().next().unwrap_or(Estimated { plan: Plan::unit(), rows: 1.0 })
}

fn ascending(mut parts: Vec<usize>) -> Vec<usize> {
    parts.sort_unstable();
    parts.dedup();
    parts
}

/// The parts for a cross product, when no condition connects just two. They are the smallest of
/// those that a condition on more parts reads, or else the smallest of all.
fn smallest_pair(parts: &BTreeMap<usize, Estimated>, edges: &[Edge]) -> [usize; 2] {
    let awaited = edges.iter().find(|edge| edge.parts.len() > 2);
    let mut candidates =
        awaited.map_or_else(|| parts.keys().copied().collect(), |edge| edge.parts.clone());
    candidates.sort_by(|a, b| parts[a].rows.total_cmp(&parts[b].rows));
    [candidates[0].min(candidates[1]), candidates[0].max(candidates[1])]
}
